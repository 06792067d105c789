"""`floorplan demos`: an agent's episodes as a Minari data set."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from floorplan_cli.options import (
    TIER_NAMES,
    AgentName,
    Budget,
    Draft,
    Json,
    Moves,
    Objective,
    Reference,
    Samples,
    Terms,
    Threads,
    shaped,
)
from floorplan_cli.output import (
    FAILED,
    INTERRUPTED,
    Bar,
    print_fields,
    print_json,
    running_agent,
    tell,
)
from floorplan_cli.results import llm_usage, usage_lines
from floorplan_env.loading import Shaping

_ENVIRONMENT = "Environment"
_DATA_SET = "Data set"


@shaped
def demos(
    tasks: Annotated[
        list[str],
        Argument(
            metavar="TASK",
            help=f"{TIER_NAMES}, soc or chip, for a new design each episode; or any design. "
            "Several take turns.",
        ),
    ],
    shaping: Shaping,
    agent: AgentName = "anneal",
    episodes: Annotated[
        int | None,
        Option(help="How many seeds.", show_default="100 in a family, else 1 for each design"),
    ] = None,
    seed: Annotated[int, Option(help="The first seed, of the designs and of the agent.")] = 0,
    seconds: Budget = None,
    moves: Moves = None,
    threads: Threads = None,
    samples: Samples = None,
    as_json: Json = False,
    dataset_id: Annotated[
        str | None,
        Option(
            "--id",
            metavar="NAME[-vN]",
            help="The data set's id. With no version, it takes the first free one.",
            show_default="floorplan/TASK/AGENT",
            rich_help_panel=_DATA_SET,
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            help="The folder of data sets.",
            show_default="MINARI_DATASETS_PATH, or ~/.minari/datasets",
            rich_help_panel=_DATA_SET,
        ),
    ] = None,
    author: Annotated[
        str | None, Option(help="A name to store as its author.", rich_help_panel=_DATA_SET)
    ] = None,
    nearest: Annotated[
        bool,
        Option(
            "--nearest",
            help="Where a placement is illegal or no actions play it, store the nearest legal "
            "episode, marked as such. Without this, its seed is skipped.",
            rich_help_panel=_DATA_SET,
        ),
    ] = False,
    reference: Reference = False,
    objective: Objective = None,
    term: Terms = None,
    action_mode: Annotated[
        str,
        Option(
            metavar="MODE",
            help="exact, which plays any legal placement; continuous, the same as one Box; "
            "candidates, for the short list; or discrete or coordinates, on the grid.",
            rich_help_panel=_ENVIRONMENT,
        ),
    ] = "exact",
    order: Annotated[
        str | None,
        Option(
            metavar="given|area|connected|agent",
            help="The order of placing. With agent, the actions also pick each macro.",
            show_default="agent for candidates, else chosen for the design",
            rich_help_panel=_ENVIRONMENT,
        ),
    ] = None,
    orientations: Annotated[
        str | None,
        Option(
            metavar="rotate|fixed|flip|all",
            help="The orientations that actions offer.",
            show_default="rotate on the grid, else all",
            rich_help_panel=_ENVIRONMENT,
        ),
    ] = None,
    grid: Annotated[
        int | None,
        Option(
            help="Cells along the die's longer side.",
            show_default="chosen for one design, else 128",
            rich_help_panel=_ENVIRONMENT,
        ),
    ] = None,
    draft: Draft = None,
    obs_keys: Annotated[
        str | None,
        Option(
            metavar="KEY,KEY,...",
            help="The observations to store.",
            show_default="those of the action mode",
            rich_help_panel=_ENVIRONMENT,
        ),
    ] = None,
) -> None:
    """Record an agent's placements as episodes of Design-v1, in a Minari data set.

    Ctrl-C or an error keeps the finished episodes. The exit status is 1 if every
    seed was skipped. Its JSON has `id`, `path`, `load`, `episodes`, `steps`,
    `nearest`, `skipped` and `interrupted`.
    """
    from floorplan_agents.demos import record_demos

    with running_agent(agent, term), Bar("recording", logged=True) as bar, _stoppable():
        result = record_demos(
            agent,
            tasks,
            episodes=episodes,
            seed=seed,
            dataset_id=dataset_id,
            out=out,
            author=author,
            seconds=seconds,
            moves=moves,
            threads=threads,
            samples=samples,
            objective=objective,
            terms=term,
            reference=reference,
            action_mode=action_mode,
            order=order,
            orientations=orientations,
            grid=grid,
            draft=draft,
            obs_keys=None if obs_keys is None else obs_keys.replace(",", " ").split(),
            nearest=nearest,
            progress=lambda done, total: bar.update(done / total, f"{done:,} of {total:,} seeds"),
            **shaping,
        )
        if not result.interrupted:
            bar.update(1.0)
    with llm_usage(result.agent) as usage:
        load = result.path and f"minari.MinariDataset({str(result.path / 'data')!r})"
    if result.id and out is None:
        load = f"minari.load_dataset({result.id!r})"
    if result.interrupted:
        tell("Interrupted; the finished episodes are kept." if result.id else "Interrupted.")
    if not result.id:
        tell("No episode was stored, so no data set was written.")
    if as_json:
        print_json(result.summary() | {"load": load} | usage)
    elif result.id:
        counts = {
            "episodes": result.episodes,
            "steps": result.steps,
            "nearest": result.nearest,
            "skipped": len(result.skipped),
        }
        print_fields(
            {"id": result.id, "folder": result.path}
            | {name: f"{count:,}" for name, count in counts.items() if count}
            | (usage_lines(usage["llm"]) if usage else {})
            | {"load with": load}
        )
    if result.interrupted or not result.id:
        raise Exit(INTERRUPTED if result.interrupted else FAILED)


@contextmanager
def _stoppable() -> Iterator[None]:
    """A scheduler's SIGTERM, or a closed terminal, ends the run as Ctrl-C does."""
    from floorplan_agents.demos_writer import STOP_SIGNALS

    fatal = [stop for stop in STOP_SIGNALS if signal.getsignal(stop) == signal.SIG_DFL]
    for stop in fatal:
        signal.signal(stop, signal.default_int_handler)
    try:
        yield
    finally:
        for stop in fatal:
            signal.signal(stop, signal.SIG_DFL)
