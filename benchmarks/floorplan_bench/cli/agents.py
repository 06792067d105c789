"""Commands that run an agent: `place` and `eval`."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import floorplan_env as fe
from floorplan_bench.cli.options import (
    AgentName,
    Budget,
    DeadSpace,
    DesignName,
    Grid,
    Json,
    Objective,
    Order,
    Orientations,
    Reference,
    TaskName,
)
from floorplan_bench.cli.output import (
    Bar,
    figure,
    only_results_on_stdout,
    print_json,
    print_table,
    report_grade,
    tell,
)
from floorplan_env.errors import InputError
from floorplan_env.files import as_path
from floorplan_env.loading import check_placement_path


def place(
    source: DesignName,
    agent: AgentName = "greedy",
    out: Annotated[Path | None, Option(help="The placement to write: .json or .pl.")] = None,
    seconds: Budget = None,
    seed: Annotated[int, Option(help="The agent's seed.")] = 0,
    as_json: Json = False,
    dead_space: DeadSpace = None,
    objective: Objective = None,
    grid: Grid = None,
    order: Order = None,
    orientations: Orientations = None,
) -> None:
    """Place a design with an agent, and grade the result."""
    from floorplan_agents import as_placer, evaluation, load_agent
    from floorplan_agents.rollout import default_objective

    design = fe.load_design(source, dead_space=dead_space)
    if out is not None:
        check_placement_path(out)
        _check_not_the_design(as_path(out), as_path(source))
    with only_results_on_stdout():
        loaded = load_agent(agent)
        placer = as_placer(loaded, grid=grid, order=order, orientations=orientations)
        objective = default_objective(loaded) if objective is None else objective
        placement = evaluation.place(placer, design, objective, seconds, seed)
    if out is not None:
        fe.save_placement(placement, out)
        tell(f"Wrote {out}")
    report_grade(fe.grade(design, placement), as_json)


def _check_not_the_design(out: Path, source: Path) -> None:
    in_a_set = source.suffix.lower() == ".blocks" and out.suffix.lower() == ".pl"
    own = source.with_suffix(out.suffix) if in_a_set else source
    if os.path.realpath(own) == os.path.realpath(out) and out.exists():
        raise InputError(f"{out}: is a file of the design itself; choose another name")


def evaluate(
    task: TaskName,
    agent: AgentName,
    episodes: Annotated[
        int | None, Option(help="How many seeds.", show_default="100 in a tier, else 1")
    ] = None,
    seed: Annotated[int, Option(help="The first seed, of the designs and of the agent.")] = 0,
    seconds: Budget = None,
    as_json: Json = False,
    dead_space: DeadSpace = None,
    reference: Reference = False,
    objective: Objective = None,
    grid: Grid = None,
    order: Order = None,
    orientations: Orientations = None,
) -> None:
    """Evaluate an agent on the seeds K, K + 1, ..."""
    summary = evaluate_with_bar(
        agent,
        task,
        episodes=episodes,
        seed=seed,
        seconds=seconds,
        dead_space=dead_space,
        reference=reference,
        objective=objective,
        grid=grid,
        order=order,
        orientations=orientations,
    )
    if as_json:
        print_json(summary)
    else:
        print_results(task, {agent: summary})


def evaluate_with_bar(agent: str | Path, task: str, **options: Any) -> dict[str, Any]:
    import floorplan_agents

    with only_results_on_stdout(), Bar("evaluating") as bar:
        result = floorplan_agents.evaluate(
            agent, task, progress=lambda done, total: bar.update(done / total), **options
        )
    return result.summary()


def print_results(task: str, summaries: dict[str, dict[str, Any]]) -> None:
    first = next(iter(summaries.values()))
    seed, count = first["seed"], first["episodes"]
    seeds = f"seeds {seed:,} to {seed + count - 1:,}" if count > 1 else f"seed {seed:,}"
    print(f"{task}, {seeds}")
    print_table(
        ["agent", "legal", "mean score", "standard error", "mean hpwl", "mean area"],
        [
            [
                name,
                f"{round(one['legal_rate'] * count):,} of {count:,}",
                f"{one['mean_score']:.4f}",
                "-" if count == 1 else f"{one['score_standard_error']:.4f}",
                figure(one["mean_hpwl"]),
                figure(one["mean_area"]),
            ]
            for name, one in summaries.items()
        ],
    )
