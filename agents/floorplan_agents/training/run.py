"""A training run, from its options to its last checkpoint."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits
from torch.utils.tensorboard import SummaryWriter

from floorplan_agents.deadline import clock
from floorplan_agents.feasibility import check_fits
from floorplan_agents.learned.checkpoint import LEARNER, Checkpoint
from floorplan_agents.placeable import check_worth_placing
from floorplan_agents.task import Task
from floorplan_agents.training import curve, origin
from floorplan_agents.training.champion import Champion
from floorplan_agents.training.folder import SETTINGS, check_folder, claim, default_folder, keep
from floorplan_agents.training.learner import Learner, figures_of
from floorplan_agents.training.options import Options, gather
from floorplan_agents.training.report import Report
from floorplan_env import Intent, Placement
from floorplan_env.errors import located
from floorplan_env.files import StrPath, as_path
from floorplan_env.loading import DesignSource

REPORT_SECONDS = 30.0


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
    config: StrPath | None = None,
    resume: bool = False,
    progress: Callable[[Update], None] | None = None,
    intent: Intent | None = None,
    **options: Any,
) -> Path:
    """Train on a tier's generated designs or on one design, and give the run's folder.

    `options` are the settings of `docs/training.md`, and win over those in the TOML file `config`.
    It stops once the run has `steps` steps in all, or after `seconds` of this call. With neither,
    it stops at a million steps. On one machine and thread count, the same settings and steps give
    the same checkpoint, byte for byte, however often the run was resumed. A resumed run takes what
    is not given from its own settings file, but for `intent`, which must be given again.
    """
    if isinstance(options.get("start"), os.PathLike):
        options["start"] = os.fspath(options["start"])
    asked = gather(None if config is None else as_path(config), options)
    chosen, shaping = None, asked.shaping()
    if out is None:
        chosen = asked.task(task, intent)
        out = default_folder(chosen.design.name + "_reference" * asked.reference, resume)
    folder = as_path(out)
    check_folder(folder, resume)
    if resume and (folder / SETTINGS).exists():
        given = asked.model_dump(exclude_unset=True) | {"reference": asked.reference}
        asked = gather(folder / SETTINGS, given)
    if chosen is None or shaping != asked.shaping():
        chosen = asked.task(task, intent)
    if not resume:
        named = "objective" in asked.model_fields_set
        check_worth_placing(chosen.design, asked.objective if named else None)
    check_fits(Placement(chosen.design, {}))

    with ExitStack() as cleanup:
        limit_threads(asked.threads, cleanup)
        run = _Run(chosen, asked, folder, resume, cleanup)
        start = reported = clock()
        last_update = 0.0  # its seconds
        figures: dict[str, float] = {}
        try:
            while True:
                steps = run.checkpoint.run.steps
                # Stop at the end of the update that is nearest to the budget, before or after it.
                seconds = clock() - start + last_update / 2 if figures else 0.0
                share = asked.share_done(steps, seconds)
                if progress:
                    progress(Update(folder, steps, share, figures))
                if share >= 1:
                    break
                if clock() - reported > REPORT_SECONDS:
                    run.report.write(run.checkpoint)
                    reported = clock()
                began = clock()
                figures = run.update()
                last_update = clock() - began
        except KeyboardInterrupt:
            run.report.write(run.checkpoint)
            raise
        run.report.write(run.checkpoint)
        run.report.finish(run.checkpoint.run)
    return folder


def limit_threads(threads: int, cleanup: ExitStack) -> None:
    cleanup.callback(torch.set_num_threads, torch.get_num_threads())
    torch.set_num_threads(threads)
    cleanup.enter_context(threadpool_limits(1, "blas"))  # NumPy's idle threads would spin


class _Run:
    """Nothing is written until all input has passed, and then the checkpoint comes first."""

    def __init__(
        self, task: Task, options: Options, folder: Path, resume: bool, cleanup: ExitStack
    ) -> None:
        settings, start, saved = options.settings(), None, None
        if resume:
            saved = origin.resumed(folder, origin.new_run(task, settings))
        else:
            settings, start = origin.starting_point(task, settings)
        run = saved.run if saved else origin.new_run(task, settings)
        self._learner = learner = Learner(task, run.settings, options.device, options.threads)
        cleanup.callback(learner.episodes.close)
        if start:
            learner.networks.adopt(start.arrays)
        with located(folder):
            if saved:
                learner.networks.restore(saved.arrays)
            self._curve = curve.curve_of(saved.arrays if saved else {})
        learned = learner.networks.arrays()
        first = {name.removeprefix(LEARNER): array for name, array in learned.items()}
        self._champion = Champion(task, run.settings, saved.arrays if saved else first)
        self.checkpoint = saved or Checkpoint(run, learned | self._champion.weights)
        self.report = Report(folder, task, options, run, self._champion.seeds)
        self._folder, self._every = folder, options.checkpoint_every

        cleanup.enter_context(claim(folder))
        keep(self.checkpoint, folder, numbered=False)
        self.report.begin(run)
        self.report.watch(self._champion.episodes)
        # An absolute path, as TensorBoard takes one with "://" in it for an address.
        logs = str((folder / "tensorboard").resolve())
        self._board = cleanup.enter_context(SummaryWriter(logs, purge_step=run.steps + 1))

    def update(self) -> dict[str, float]:
        learner, champion, before = self._learner, self._champion, self.checkpoint.run
        start, batches = time.perf_counter(), (learner.episodes, champion.episodes)
        stepping = sum(episodes.seconds for episodes in batches)
        steps, updates = before.steps + learner.steps_per_update, before.updates + 1
        run = before.model_copy(update={"steps": steps, "updates": updates})

        figures = learner.update(updates)
        learned = learner.networks.arrays()
        champion.consider(learned, updates)
        figures |= figures_of(champion.episodes, "validation")
        seconds = time.perf_counter() - start
        figures["time/steps_per_second"] = learner.steps_per_update / seconds
        figures["time/environment_share"] = (sum(e.seconds for e in batches) - stepping) / seconds

        for name, value in figures.items():
            self._board.add_scalar(name, value, steps)
        self._board.flush()
        for episodes in batches:
            self.report.watch(episodes)
        self._curve = curve.extended(self._curve, run, figures)
        checkpoint = Checkpoint(run, learned | champion.weights | {curve.NAME: self._curve})
        keep(checkpoint, self._folder, steps // self._every > before.steps // self._every)
        self.checkpoint = checkpoint
        return figures
