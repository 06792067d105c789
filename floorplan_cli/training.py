"""The `train` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from floorplan_cli.evaluation import print_results
from floorplan_cli.options import (
    Grid,
    Json,
    Objective,
    Order,
    Orientations,
    Reference,
    TaskName,
)
from floorplan_cli.output import INTERRUPTED, Bar, figure, print_fields, print_json, tell
from floorplan_cli.shaping import shaped
from floorplan_env import Intent
from floorplan_env.files import as_path
from floorplan_env.loading import Shaping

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
        str | None, Option(help="cpu, cuda, cuda:1, mps or auto.", show_default="cpu")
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
    """Train a policy with MaskablePPO, then compare it with random and greedy."""
    from floorplan_agents import training
    from floorplan_agents.training.options import gather

    updates: list[Update] = []

    def report(update: "Update") -> None:
        if not updates:
            where = f"from step {update.steps:,}" if update.steps else "anew"
            tell(f"Training {where}. To watch: tensorboard --logdir {update.folder}")
        updates[:] = [update]
        bar.update(update.share_done, _note(update))

    intent = shaping.pop("intent", None)
    flags = {
        "start": start,
        "head": head,
        "steps": steps,
        "seconds": seconds,
        "seed": seed,
        "device": device,
        "threads": threads,
        "envs": envs,
        "checkpoint_every": checkpoint_every,
        **shaping,
        "reference": reference or None,
        "objective": objective,
        "grid": grid,
        "order": order,
        "orientations": orientations,
    }
    options = gather(config and as_path(config), flags).model_dump(exclude_unset=True)
    try:
        with Bar("training", logged=True) as bar:
            folder = training.train(
                task, out, resume=resume, progress=report, intent=intent, **options
            )
    except KeyboardInterrupt:
        if updates:
            tell(f"Interrupted. To go on, add: --resume --out {updates[0].folder}")
        raise typer.Exit(INTERRUPTED) from None
    if not updates[0].figures:
        tell("The run already had its steps; give a larger --steps, or --seconds, to train more.")
    _conclude(task, folder, intent, as_json)


def _note(update: "Update") -> str:
    if not (figures := update.figures):
        return ""
    # Episodes report the proxy cost and the slack only where those matter.
    lead = next(key for key in ("proxy", "wns_ps", "score") if f"episode/{key}" in figures)
    return (
        f"{update.steps:,} steps  {lead} {figures[f'episode/{lead}']:.4f}  "
        f"hpwl {figure(round(figures['episode/hpwl']))}"
    )


def _conclude(task: str, folder: Path, intent: Intent | None, as_json: bool) -> None:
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
    print_results(task, results, "" if run.design_hash else "unseen designs")
    print()
    print_fields({"steps": f"{run.steps:,}", **files})
