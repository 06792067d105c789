"""A training run, from its settings to its last checkpoint."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter
from torch.utils.tensorboard import SummaryWriter

from floorplan_agents.learned.checkpoint import Run, load_checkpoint
from floorplan_agents.learned.settings import Settings
from floorplan_agents.task import Task, stated
from floorplan_agents.training.champion import Champion
from floorplan_agents.training.folder import check_folder, default_folder, keep, make_folder
from floorplan_agents.training.learner import Learner
from floorplan_env.errors import InputError, located
from floorplan_env.files import StrPath, as_path
from floorplan_env.formats.document import validate
from floorplan_env.limits import SMALLEST, number, whole
from floorplan_env.loading import DesignSource

DEFAULT_STEPS = 1_000_000
MAX_STEPS = 10**15


@dataclass(frozen=True)
class Update:
    """Where a run stands. `figures` are the last update's TensorBoard scalars, if it had one."""

    folder: Path
    steps: int
    share_done: float
    figures: dict[str, float]


def train(
    task: DesignSource,
    out: StrPath | None = None,
    *,
    steps: int | None = None,
    seconds: float | None = None,
    resume: bool = False,
    reference: bool = False,
    dead_space: float | None = None,
    device: str = "cpu",
    threads: int = 1,
    checkpoint_every: int = 250_000,
    progress: Callable[[Update], None] | None = None,
    **settings: Any,
) -> Path:
    """Train on a tier's generated designs or on one design, and give the run's folder.

    It stops once the run has `steps` steps in all, or after `seconds` of this call. With neither,
    it stops at a million steps. `settings` are `seed`, `objective`, `grid`, `order`,
    `orientations`, `envs`, `learning_rate`, `epochs`, `minibatches`, `gae_lambda` and `entropy`.
    On one machine and thread count, the same settings and steps give the same checkpoint, byte
    for byte, however often the run was resumed.
    """
    if steps is None:
        steps = DEFAULT_STEPS if seconds is None else MAX_STEPS
    steps = whole("steps", steps, 1, MAX_STEPS)
    seconds = float("inf") if seconds is None else number("seconds", seconds, SMALLEST)
    threads = whole("threads", threads, 1, 1_024)
    checkpoint_every = whole("checkpoint_every", checkpoint_every, 1, MAX_STEPS)
    given = validate(TypeAdapter(Settings), stated(settings))
    chosen = Task.load(task, reference, dead_space)
    design_hash = None if chosen.tier else chosen.design.hash
    run = Run(task=chosen.design.name, design_hash=design_hash, settings=given, steps=0, updates=0)

    folder = default_folder(run.task, resume) if out is None else as_path(out)
    check_folder(folder, resume)
    if saved := load_checkpoint(folder) if resume else None:
        with located(folder):
            _check_same(saved.run, run)
        run = saved.run

    with ExitStack() as cleanup:
        cleanup.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
        learner = Learner(chosen, run.settings, device, threads)
        cleanup.callback(learner.groups.close)
        if saved:
            with located(folder):
                learner.networks.restore(saved.arrays)
        champion = Champion(chosen, saved)
        make_folder(folder)
        # An absolute path, as TensorBoard takes one with "://" in it for an address.
        logs = str((folder / "tensorboard").resolve())
        board = cleanup.enter_context(SummaryWriter(logs, purge_step=run.steps + 1, flush_secs=5))

        start, figures = time.perf_counter(), dict[str, float]()
        while True:
            before = time.perf_counter()
            share = max(run.steps / steps, (before - start) / seconds if figures else 0.0)
            if progress:
                progress(Update(folder, run.steps, min(share, 1.0), figures))
            if share >= 1:
                return folder
            figures = learner.update(run.updates + 1)
            figures["time/steps_per_second"] = learner.steps_per_update / (
                time.perf_counter() - before
            )
            total = run.steps + learner.steps_per_update
            numbered = total // checkpoint_every > run.steps // checkpoint_every
            run = run.model_copy(update={"steps": total, "updates": run.updates + 1})
            checkpoint = champion.checkpoint(run, learner.networks.arrays())
            for name, value in figures.items():
                board.add_scalar(name, value, total)
            board.flush()
            keep(checkpoint, folder, numbered)


def _check_same(saved: Run, asked: Run) -> None:
    if saved.design_hash != asked.design_hash or not (
        saved.design_hash or saved.task == asked.task
    ):
        raise InputError(
            f"the run was on {_task_text(saved)}, not on {_task_text(asked)}; "
            "give the same design and design options, or start a new run"
        )
    for name in sorted(asked.settings.model_fields_set):
        was, now = getattr(saved.settings, name), getattr(asked.settings, name)
        if was != now:
            raise InputError(
                f"the run has {'the default ' + name if was is None else f'{name} {was}'}, "
                f"not {now}; leave {name} out to resume it, or start a new run"
            )


def _task_text(run: Run) -> str:
    if run.design_hash is None:
        return f"the {run.task} tier"
    return f"the design {run.task!r} (hash {run.design_hash[:8]})"
