"""Commands that train and evaluate agents: `train`, `train-options` and `eval`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from floorplan_cli.options import (
    AgentName,
    Budget,
    Grid,
    Json,
    Moves,
    Objective,
    Order,
    Orientations,
    Reference,
    Samples,
    TaskName,
    Terms,
    Threads,
    shaped,
)
from floorplan_cli.output import (
    INTERRUPTED,
    Bar,
    figure,
    print_fields,
    print_json,
    print_table,
    running_agent,
    tell,
)
from floorplan_cli.results import (
    ESTIMATE,
    intent_text,
    llm_usage,
    print_unchecked,
    routing_text,
    usage_lines,
)
from floorplan_env import Intent, Routing, load_design
from floorplan_env.catalogue.entries import file_of, is_catalogued
from floorplan_env.loading import DesignSource, Shaping, is_named

if TYPE_CHECKING:
    from floorplan_agents.training import Update


@shaped
def train(
    task: TaskName,
    shaping: Shaping,
    out: Annotated[
        Path | None, Option(help="The run's folder.", show_default="runs/TASK-N")
    ] = None,
    config: Annotated[
        Path | None, Option(help="A TOML file of settings. Options given here win over it.")
    ] = None,
    start: Annotated[
        str | None,
        Option(
            "--start",
            "--from",
            help="Begin with the weights of pretrained, pretrained:TIER, or a checkpoint.",
            show_default="from scratch",
        ),
    ] = None,
    head: Annotated[
        str | None,
        Option(
            metavar="list|grid",
            help="Score a short list of positions, or every cell, which wants a GPU.",
            show_default="list",
        ),
    ] = None,
    steps: Annotated[
        int | None,
        Option(help="Stop when the run has this many.", show_default="1,000,000 without --seconds"),
    ] = None,
    seconds: Annotated[float | None, Option(help="Stop after training this long.")] = None,
    seed: Annotated[int | None, Option(help="The run's seed.", show_default="0")] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on from --out, or from the task's last run.")
    ] = False,
    device: Annotated[
        str | None,
        Option(help="cpu, cuda, cuda:1, mps or auto. Only the CPU is tested.", show_default="cpu"),
    ] = None,
    threads: Annotated[
        int | None, Option(help="For torch and the engine.", show_default="1")
    ] = None,
    envs: Annotated[
        int | None,
        Option(help="Episodes in each update: a multiple of 8.", show_default="3,000 steps' worth"),
    ] = None,
    checkpoint_every: Annotated[
        int | None,
        Option(metavar="STEPS", help="How often to keep a checkpoint.", show_default="250,000"),
    ] = None,
    as_json: Json = False,
    reference: Reference = False,
    objective: Objective = None,
    grid: Grid = None,
    order: Order = None,
    orientations: Orientations = None,
) -> None:
    """Train a policy with MaskablePPO, then compare it with random and greedy.

    Its JSON has the keys of `eval`, and `steps`, `checkpoint`, `curve`,
    `placement`, `picture` and `baselines`.
    """
    from floorplan_agents import training

    updates: list[Update] = []

    def report(update: "Update") -> None:
        if not updates:
            where = f"from step {update.steps:,}" if update.steps else "anew"
            tell(f"Training {where}. To watch: tensorboard --logdir {update.folder}")
        updates[:] = [update]
        bar.update(update.share_done, _progress_note(update))

    try:
        with Bar("training", logged=True) as bar:
            folder = training.train(
                task,
                out,
                config=config,
                resume=resume,
                progress=report,
                start=start,
                head=head,
                steps=steps,
                seconds=seconds,
                seed=seed,
                device=device,
                threads=threads,
                envs=envs,
                checkpoint_every=checkpoint_every,
                reference=reference or None,
                objective=objective,
                grid=grid,
                order=order,
                orientations=orientations,
                **shaping,
            )
    except KeyboardInterrupt:
        if updates:
            tell(f"Interrupted. To go on, add: --resume --out {updates[0].folder}")
        raise typer.Exit(INTERRUPTED) from None
    if not updates[0].figures:
        tell("The run already had its steps; give a larger --steps, or --seconds, to train more.")
    _print_comparison(task, folder, shaping.get("intent"), as_json)


def _progress_note(update: "Update") -> str:
    if not (figures := update.figures):
        return ""
    # Episodes report the proxy cost and the slack only where those matter.
    lead = next(key for key in ("proxy", "wns_ps", "score") if f"episode/{key}" in figures)
    return (
        f"{update.steps:,} steps  {lead} {figures[f'episode/{lead}']:.4f}  "
        f"hpwl {figure(round(figures['episode/hpwl']))}"
    )


def _print_comparison(task: str, folder: Path, intent: Intent | None, as_json: bool) -> None:
    """Evaluate the policy beside the baselines, and print that."""
    from floorplan_agents.learned.checkpoint import LATEST, load_checkpoint
    from floorplan_agents.training.folder import CURVE, PICTURE, PLACEMENT, compare_with_baselines

    run = load_checkpoint(folder).run
    with Bar("evaluating") as bar:
        results = compare_with_baselines(folder, task, intent, bar.count)
    names = {"checkpoint": LATEST, "curve": CURVE, "placement": PLACEMENT, "picture": PICTURE}
    files: dict[str, object] = {key: str(folder / name) for key, name in names.items()}
    if as_json:
        print_json({**results.pop("trained"), "steps": run.steps, **files, "baselines": results})
        return
    _print_evaluations(task, results, "" if run.design_hash else "unseen designs")
    print()
    print_fields({"steps": f"{run.steps:,}", **files})


def train_options(
    out: Annotated[Path, Option(help="The .safetensors file to write.")],
    steps: Annotated[int, Option(help="Calls of options.")] = 20_000,
    seed: Annotated[int, Option(help="The run's seed.")] = 0,
    processes: Annotated[int, Option(help="Environments side by side.")] = 1,
) -> None:
    """Train a policy over the planner's options with MaskablePPO, on soc designs."""
    from planner_wrapper.learned import training

    with Bar("training", logged=True) as bar:
        training.train_options(
            out, steps=steps, seed=seed, processes=processes, progress=bar.update
        )
    tell(f"Wrote {out}")


@shaped
def evaluate(
    task: TaskName,
    agent: AgentName,
    shaping: Shaping,
    episodes: Annotated[
        int | None, Option(help="How many seeds.", show_default="100 in a tier, else 1")
    ] = None,
    seed: Annotated[int, Option(help="The first seed, of the designs and of the agent.")] = 0,
    seconds: Budget = None,
    moves: Moves = None,
    threads: Threads = None,
    samples: Samples = None,
    as_json: Json = False,
    reference: Reference = False,
    objective: Objective = None,
    term: Terms = None,
    grid: Grid = None,
    order: Order = None,
    orientations: Orientations = None,
) -> None:
    """Evaluate an agent on the seeds K, K + 1, ...

    `floorplan_agents.Evaluation.summary` lists the keys of its JSON.
    """
    from floorplan_agents import evaluation
    from floorplan_agents.catalogue import load_agent, load_terms
    from floorplan_agents.placing import check_worth_placing

    source: DesignSource = task
    if not (reference or is_named(task)):
        source = load_design(task, **shaping)
        shaping = Shaping()
        check_worth_placing(source, objective, has_terms=bool(term))
    with running_agent(agent, term), Bar("evaluating") as bar:
        terms = load_terms(term)
        loaded = load_agent(agent, moves=moves, threads=threads, samples=samples, terms=terms)
        with llm_usage(loaded) as usage:
            result = evaluation.evaluate(
                loaded,
                source,
                episodes=episodes,
                seed=seed,
                seconds=seconds,
                reference=reference,
                objective=objective,
                grid=grid,
                order=order,
                orientations=orientations,
                progress=bar.count,
                **shaping,
            )
    summary = result.summary() | usage
    if as_json:
        print_json(summary)
    else:
        _print_evaluations(task, {agent: summary})
        if "llm" in summary:
            print()
            print_fields(usage_lines(summary["llm"]))


def _print_evaluations(task: str, summaries: dict[str, dict[str, Any]], note: str = "") -> None:
    first = next(iter(summaries.values()))
    seed = first["seed"]
    count = first["episodes"]
    seeds = f"seeds {seed:,} to {seed + count - 1:,}" if count > 1 else f"seed {seed:,}"
    title = f"{task} ({file_of(task)[1]})" if is_catalogued(task) else task
    view = f"{first['view']} view" if "view" in first else ""
    intent = (
        f"intent {intent_text(first['intent'], first['complete'])}" if "intent" in first else ""
    )
    objective = f"objective {first['objective']}" if "objective" in first else ""
    print(", ".join(filter(None, (title, note, view, intent, objective, seeds))))
    print_table(
        ["agent", "legal", "mean score", "standard error", "mean hpwl", "mean area"]
        + ["gap to optimum"] * ("mean_gap" in first),
        [
            [
                name,
                f"{round(one['legal_rate'] * count):,} of {count:,}",
                f"{one['mean_score']:.4f}",
                "-" if count == 1 else f"{one['score_standard_error']:.4f}",
                figure(one["mean_hpwl"]),
                figure(one["mean_area"]),
                *([f"{one['mean_gap']:.4f}"] if "mean_gap" in first else []),
            ]
            for name, one in summaries.items()
        ],
    )
    if "mean_wns_ps" in first:
        _print_timing(summaries, count)
    if "mean_proxy" in first:
        parts = ("total", "wirelength", "density", "congestion")
        print(f"\nOn {routing_text(Routing(**first['routing']))}")
        print_table(
            ["agent", "mean proxy", *parts[1:]],
            [
                [name, *(f"{one['mean_proxy'][part]:.4f}" for part in parts)]
                for name, one in summaries.items()
            ],
        )


def _print_timing(summaries: dict[str, dict[str, Any]], count: int) -> None:
    *_, last = summaries.values()
    has_intent = "intent" in last
    slack_mark = ESTIMATE if last["timing_estimated"] else ""
    power_mark = ESTIMATE if last["power_estimated"] else ""
    header = ["agent", "intent met"] if has_intent else ["agent"]
    header += [f"mean worst slack{slack_mark}", f"total slack{slack_mark}", f"power{power_mark}"]
    rows = []
    for name, one in summaries.items():
        row = [name]
        if has_intent:
            row.append(f"{round(one['met_rate'] * count):,} of {count:,}")
        row.append("-" if one["mean_wns_ps"] is None else f"{one['mean_wns_ps']:+,.1f} ps")
        row.append(f"{one['mean_tns_ps']:,.1f} ps")
        row.append(f"{one['mean_power_mw']:,.4g} mW")
        rows.append(row)
    print()
    print_table(header, rows)
    print_unchecked(last.get("unchecked", ()), last.get("waived", ()))
