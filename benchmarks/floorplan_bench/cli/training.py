"""The `train` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import floorplan_env as fe
from floorplan_bench.cli.evaluation import evaluate_with_bar, print_results
from floorplan_bench.cli.options import (
    DeadSpace,
    Grid,
    Json,
    Objective,
    Order,
    Orientations,
    Reference,
    TaskName,
)
from floorplan_bench.cli.output import Bar, figure, print_json, tell

if TYPE_CHECKING:
    from floorplan_agents.training import Update

EVALUATION_SEED = 1_000_000
INTERRUPTED = 130


def train(
    task: TaskName,
    out: Annotated[
        Path | None, Option(help="The run's folder.", show_default="runs/TASK-N")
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
    device: Annotated[str, Option(help="cpu, cuda, cuda:1, mps or auto.")] = "cpu",
    threads: Annotated[int, Option(help="For torch and for the engine.")] = 1,
    envs: Annotated[
        int | None, Option(help="Episodes in each update.", show_default="about 3,000 steps' worth")
    ] = None,
    checkpoint_every: Annotated[
        int, Option(metavar="STEPS", help="How often to keep a numbered checkpoint.")
    ] = 250_000,
    as_json: Json = False,
    dead_space: DeadSpace = None,
    reference: Reference = False,
    objective: Objective = None,
    grid: Grid = None,
    order: Order = None,
    orientations: Orientations = None,
) -> None:
    """Train a policy with MaskablePPO, then compare it with random and greedy."""
    from floorplan_agents import training

    updates: list[Update] = []

    def report(update: "Update") -> None:
        if not updates:
            start = f"from step {update.steps:,}" if update.steps else "anew"
            tell(f"Training {start}. To watch: tensorboard --logdir {update.folder}")
        updates[:] = [update]
        bar.update(update.share_done, _note(update))

    design = {"dead_space": dead_space, "reference": reference}
    try:
        with Bar("training", logged=True) as bar:
            folder = training.train(
                task,
                out,
                steps=steps,
                seconds=seconds,
                resume=resume,
                reference=reference,
                dead_space=dead_space,
                device=device,
                threads=threads,
                checkpoint_every=checkpoint_every,
                progress=report,
                seed=seed,
                envs=envs,
                objective=objective,
                grid=grid,
                order=order,
                orientations=orientations,
            )
    except KeyboardInterrupt:
        if updates and updates[0].steps:
            tell(f"Interrupted. To go on, add: --resume --out {updates[0].folder}")
        raise typer.Exit(INTERRUPTED) from None
    if not updates[0].figures:
        tell("The run already had its steps; give a larger --steps, or --seconds, to train more.")
    _conclude(task, folder, design, as_json)


def _note(update: "Update") -> str:
    if not (figures := update.figures):
        return ""
    return (
        f"{update.steps:,} steps  score {figures['episode/score']:.4f}  "
        f"hpwl {figure(round(figures['episode/hpwl']))}"
    )


def _conclude(task: str, folder: Path, design: dict[str, Any], as_json: bool) -> None:
    """Evaluate the policy beside the baselines under its own options, and draw a placement."""
    from floorplan_agents import as_placer, load_agent
    from floorplan_agents.learned.checkpoint import LATEST, load_checkpoint
    from floorplan_agents.task import Task
    from floorplan_env.drawing import save_picture

    run = load_checkpoint(folder).run
    options = run.settings.model_dump(include={"objective", "grid", "order", "orientations"})
    agents: dict[str, str | Path] = {"trained": folder, "greedy": "greedy", "random": "random"}
    results = {
        name: evaluate_with_bar(agent, task, seed=EVALUATION_SEED, **design, **options)
        for name, agent in agents.items()
    }
    placement = as_placer(load_agent(folder)).place(
        Task.load(task, **design).design_of(EVALUATION_SEED),
        objective=run.settings.objective,
        seconds=None,
        seed=EVALUATION_SEED,
    )
    files = {"checkpoint": folder / LATEST}
    files |= {"placement": folder / "placement.json", "picture": folder / "placement.png"}
    fe.save_placement(placement, files["placement"])
    save_picture(placement, files["picture"])

    if as_json:
        paths = {name: str(path) for name, path in files.items()}
        print_json({**results.pop("trained"), "steps": run.steps, **paths, "baselines": results})
        return
    print_results(task if run.design_hash else f"{task}, unseen designs", results)
    print(f"\ncheckpoint  {files['checkpoint']} ({run.steps:,} steps)")
    print(f"picture     {files['picture']} ({placement.design.name})")
