"""The commands that train policies: `train` and `train-options`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from floorplan_cli.evaluation import print_evaluations
from floorplan_cli.options import (
    Grid,
    Json,
    Objective,
    Order,
    Orientations,
    Reference,
    shaped,
)
from floorplan_cli.output import (
    INTERRUPTED,
    Bar,
    figure,
    print_fields,
    print_json,
    print_table,
    tell,
)
from floorplan_env import Intent
from floorplan_env.errors import needs_extra
from floorplan_env.loading import Shaping

if TYPE_CHECKING:
    from floorplan_agents.learned.checkpoint import Run
    from floorplan_agents.training import Update
    from floorplan_agents.training.validation import Comparison


@shaped
def train(
    task: Annotated[
        list[str],
        Argument(
            metavar="TASK...",
            help="Designs, or families with a new design each time: a tier, soc, chip, or by their "
            "macros chip::100 or chip::20-100.",
        ),
    ],
    shaping: Shaping,
    held_out: Annotated[
        list[str] | None,
        Option(
            metavar="TASK",
            help="A design or family to watch beside greedy. It is never trained on, and never "
            "chooses the weights. May be repeated.",
        ),
    ] = None,
    exact: Annotated[
        bool | None,
        Option(
            "--exact/--no-exact",
            help="Play the exact short list of Design-v1, and not a grid.",
            show_default="unless on a tier or one design alone",
        ),
    ] = None,
    draft: Annotated[
        bool | None,
        Option(
            "--draft/--no-draft",
            help="Place against an analytical draft, on the exact short list.",
            show_default="on real designs and chips, unless the actions are given",
        ),
    ] = None,
    frozen: Annotated[
        bool,
        Option(
            "--frozen",
            help="Train only the weights for the draft, and keep how --start plays without one.",
        ),
    ] = False,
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
        int | None, Option(help="Each plays and learns from its own episodes.", show_default="2")
    ] = None,
    envs: Annotated[
        int | None,
        Option(
            help="Episodes in each update: a multiple of 8.",
            show_default="3,000 steps' worth, and on a set at least 128",
        ),
    ] = None,
    minibatch: Annotated[
        int | None, Option(help="Steps in a minibatch: a multiple of 8.", show_default="up to 512")
    ] = None,
    width: Annotated[
        int | None, Option(help="Of the head's layers.", show_default="64, or 16 for the grid head")
    ] = None,
    learning_rate: Annotated[
        float | None, Option(help="At the start.", show_default="0.008")
    ] = None,
    entropy: Annotated[
        float | None, Option(help="The entropy bonus at the start.", show_default="0.2")
    ] = None,
    decay_steps: Annotated[
        int | None,
        Option(
            help="The learning rate and the entropy bonus are divided by 1 + steps / this.",
            show_default="2,000,000",
        ),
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
    """Train a policy with PPO, then compare it with random and greedy.

    Its JSON has the keys of `eval`, and `steps`, `checkpoint`, `curve`,
    `placement`, `picture` and `baselines`. On a set it has `objective`,
    `designs`, `steps`, `checkpoint`, `curve` and `placements`.
    """
    from floorplan_agents import training
    from floorplan_agents.learned.checkpoint import load_checkpoint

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
                held_out=held_out or None,
                exact=exact,
                draft=draft,
                frozen=frozen or None,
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
                minibatch=minibatch,
                width=width,
                learning_rate=learning_rate,
                entropy=entropy,
                decay_steps=decay_steps,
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
    run = load_checkpoint(folder).run
    if run.designs:
        _print_gains(task, folder, run, shaping.get("intent"), as_json)
    else:
        _print_comparison(task[0], folder, run, shaping.get("intent"), as_json)


def _progress_note(update: "Update") -> str:
    if not (figures := update.figures):
        return ""
    if "validation/gain" in figures:
        gains = (
            f"{label} {figures[f'{group}/gain']:+.1%}"
            + (" (not all legal)" if figures[f"{group}/legal"] < 1 else "")
            for group, label in (("validation", "trained"), ("held_out", "held out"))
            if f"{group}/gain" in figures
        )
        return f"{update.steps:,} steps  gain over greedy: {', '.join(gains)}"
    # Episodes report the proxy cost and the slack only where those matter.
    leads = ("floorset", "proxy", "cells", "wns_ps", "score")
    lead = next(key for key in leads if f"episode/{key}" in figures)
    return (
        f"{update.steps:,} steps  {lead} {figures[f'episode/{lead}']:.4f}  "
        f"hpwl {figure(round(figures['episode/hpwl']))}"
    )


def _print_comparison(
    task: str, folder: Path, run: "Run", intent: Intent | None, as_json: bool
) -> None:
    """Evaluate the policy beside the baselines, and print that."""
    from floorplan_agents.learned.checkpoint import LATEST
    from floorplan_agents.training.folder import CURVE, PICTURE, PLACEMENT, compare_with_baselines

    with Bar("evaluating") as bar:
        results = compare_with_baselines(folder, task, intent, bar.count)
    names = {"checkpoint": LATEST, "curve": CURVE, "placement": PLACEMENT, "picture": PICTURE}
    files: dict[str, object] = {key: str(folder / name) for key, name in names.items()}
    if as_json:
        print_json({**results.pop("trained"), "steps": run.steps, **files, "baselines": results})
        return
    print_evaluations(task, results, "" if run.design_hash else "unseen designs")
    print()
    print_fields({"steps": f"{run.steps:,}", **files})


def _print_gains(
    tasks: list[str], folder: Path, run: "Run", intent: Intent | None, as_json: bool
) -> None:
    """Evaluate the policy of a run on a set beside greedy, and print a row for each design."""
    from floorplan_agents.learned.checkpoint import LATEST
    from floorplan_agents.training.folder import CURVE, PLACEMENTS
    from floorplan_agents.training.validation import compare_with_greedy

    with Bar("evaluating") as bar:
        rows = compare_with_greedy(folder, tasks, intent, bar.count)
    names = {"checkpoint": LATEST, "curve": CURVE, "placements": PLACEMENTS}
    files: dict[str, object] = {key: str(folder / name) for key, name in names.items()}
    objective = run.settings.objective
    if as_json:
        designs = [asdict(row) for row in rows]
        print_json({"objective": objective, "designs": designs, "steps": run.steps, **files})
        return
    drafted = ", against a draft" if run.settings.draft else ""
    print(f"objective {objective}, on the exact short list{drafted}")
    rates = ["legal"] if intent is None else ["legal", "met"]
    header = ["design", "set", "trained", "greedy", "gain"]
    header += [f"{agent} {rate}" for rate in rates for agent in ("trained", "greedy")]
    print_table(header, [_gain_row(row, rates) for row in rows])
    if run.held_out:
        print("Held-out designs were not trained on, and did not choose the weights.")
    print()
    print_fields({"steps": f"{run.steps:,}", **files})


def _gain_row(row: "Comparison", rates: list[str]) -> list[str]:
    outcomes = row.trained, row.greedy
    counts = (getattr(one, f"{rate}_rate") * row.episodes for rate in rates for one in outcomes)
    return [
        row.name,
        "held out" if row.held_out else "training",
        *(f"{one.mean:.4f}" if abs(one.mean) < 100 else f"{one.mean:,.0f}" for one in outcomes),
        f"{row.gain:+.1%}",
        *(f"{round(count):,} of {row.episodes:,}" for count in counts),
    ]


def train_options(
    out: Annotated[Path, Option(help="The .safetensors file to write. Its curve goes beside it.")],
    steps: Annotated[
        int | None, Option(help="Calls of options, in all.", show_default="24000, or the run's")
    ] = None,
    seed: Annotated[int | None, Option(help="The run's seed.", show_default="0")] = None,
    processes: Annotated[int, Option(help="Episodes side by side.")] = 1,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
) -> None:
    """Train the planner's policy over options, and the inner policy of its parts, together.

    Every episode has a new generated design, goal and budget. A core makes
    300 to 600 calls a minute.
    """
    with needs_extra("train"):
        from planner_wrapper.training import run

    try:
        with Bar("training", logged=True) as bar:
            run.train_options(
                out, steps=steps, seed=seed, processes=processes, resume=resume, progress=bar.update
            )
    except KeyboardInterrupt:
        tell("Interrupted. To go on from the last update, add --resume")
        raise typer.Exit(INTERRUPTED) from None
    tell(f"Wrote {out} and {run.curve_path(out)}")
