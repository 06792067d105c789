"""A training run, from its options to its last checkpoint.

`train` checks its input, sets the run up, and repeats `_Trainer.update` until the budget is spent.
`ppo.py` holds the learning algorithm, and `folder.py` the files that a run writes.
"""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits
from torch.utils.tensorboard import SummaryWriter

from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.catalogue import find_checkpoint
from floorplan_agents.deadline import NEVER, clock
from floorplan_agents.feasibility import check_fits
from floorplan_agents.learned.checkpoint import LEARNER, Checkpoint, Run, load_checkpoint
from floorplan_agents.learned.episodes import Episodes
from floorplan_agents.learned.settings import ACTION_OPTIONS, DEFAULT_OBJECTIVE, Settings
from floorplan_agents.option_search import OptionSearch, best_of, should_search
from floorplan_agents.placing import check_worth_placing
from floorplan_agents.pretrained import tier_for
from floorplan_agents.protocols import EnvOptions
from floorplan_agents.rollout import Rollout
from floorplan_agents.task import Task
from floorplan_agents.training.folder import (
    CURVE_ARRAY,
    SETTINGS,
    RunOutputs,
    check_folder,
    curve_of,
    default_folder,
    extend_curve,
    locked_folder,
    save_progress,
)
from floorplan_agents.training.options import TrainingOptions, gather
from floorplan_agents.training.ppo import Learner, environment_options, figures_of
from floorplan_env import Design, Intent, Placement
from floorplan_env.envs.grid import default_cells
from floorplan_env.envs.options import default_order
from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.files import StrPath, as_path
from floorplan_env.kernels.records import Array
from floorplan_env.loading import DesignSource
from floorplan_env.measures import Rank, episode_objective

OUTPUT_SECONDS = 30.0  # between two writings of the pictures
CLOSE_ENOUGH = 0.01  # a finer grid slows training, so it must gain more than this share
VALIDATION_SEED = 2**63  # past the seeds of training, and far from those of any evaluation
VALIDATION_DESIGNS = {"list": 32, "grid": 8}  # by head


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

    `options` are those of `floorplan train` and the training settings, and win over those in the
    TOML file `config`. Without an order, a real design gets the order, grid and orientations under
    which greedy does best. A `start` checkpoint brings its head and width, and unless they are
    given, its objective, order and orientations, and on its own design its grid.

    It stops once the run has `steps` steps in all, or after `seconds` of this call. With neither,
    it stops at a million steps. On one machine and thread count, the same settings and steps give
    the same checkpoint, byte for byte, however often the run was resumed.

    A resumed run takes what is not given from its own settings file, but for `intent`, which must
    be given again. It may change `steps`, `seconds`, `device`, `threads` and `checkpoint_every`. To
    resume from a numbered checkpoint, copy it into a new folder as `checkpoint.safetensors`.

    Training draws design seeds from 2^32 to 2^62. The curve's 32 validation designs, or 8 for the
    grid head, start at 2^63. So an evaluation's seeds are never seen.
    """
    if isinstance(options.get("start"), os.PathLike):
        options["start"] = os.fspath(options["start"])
    asked = gather(None if config is None else as_path(config), options)
    asked, loaded, folder = _resolve(task, out, asked, resume, intent)
    if not resume:
        named = "objective" in asked.model_fields_set
        check_worth_placing(loaded.design, asked.objective if named else None)
    check_fits(Placement(loaded.design, {}))

    with ExitStack() as cleanup:
        limit_threads(asked.threads, cleanup)
        trainer = _Trainer(loaded, asked, folder, resume, cleanup)
        started = clock()
        written = started
        update_seconds = 0.0
        figures: dict[str, float] = {}
        try:
            while True:
                steps = trainer.checkpoint.run.steps
                # Stop at the end of the update that is nearest to the budget, before or after it.
                seconds = clock() - started + update_seconds / 2 if figures else 0.0
                share = asked.share_done(steps, seconds)
                if progress:
                    progress(Update(folder, steps, share, figures))
                if share >= 1:
                    break
                if clock() - written > OUTPUT_SECONDS:
                    trainer.outputs.write(trainer.checkpoint)
                    written = clock()
                update_started = clock()
                figures = trainer.update()
                update_seconds = clock() - update_started
        except KeyboardInterrupt:
            trainer.outputs.write(trainer.checkpoint)
            raise
        trainer.outputs.write(trainer.checkpoint)
        trainer.outputs.finish(trainer.checkpoint.run)
    return folder


def _resolve(
    source: DesignSource,
    out: StrPath | None,
    asked: TrainingOptions,
    resume: bool,
    intent: Intent | None,
) -> tuple[TrainingOptions, Task, Path]:
    """A run's options, task and folder. A resumed run's options are filled in from its folder."""
    task = None
    given_shaping = asked.shaping()
    if out is None:
        task = asked.task(source, intent)
        name = f"{task.design.name}_reference" if asked.reference else task.design.name
        out = default_folder(name, resume)
    folder = as_path(out)
    check_folder(folder, resume)
    if resume and (folder / SETTINGS).exists():
        given = asked.model_dump(exclude_unset=True) | {"reference": asked.reference}
        asked = gather(folder / SETTINGS, given)
    if task is None or asked.shaping() != given_shaping:
        task = asked.task(source, intent)
    return asked, task, folder


def limit_threads(threads: int, cleanup: ExitStack) -> None:
    """Give torch so many threads, and NumPy one, until `cleanup` closes."""
    cleanup.callback(torch.set_num_threads, torch.get_num_threads())
    torch.set_num_threads(threads)
    cleanup.enter_context(threadpool_limits(1, "blas"))  # NumPy's idle threads would spin


class _Trainer:
    """A run in progress: its learner, its latest checkpoint and its files."""

    def __init__(
        self, task: Task, options: TrainingOptions, folder: Path, resume: bool, cleanup: ExitStack
    ) -> None:
        self._folder = folder
        self._checkpoint_every = options.checkpoint_every
        if resume:
            self._resume(task, options, cleanup)
        else:
            self._start(task, options, cleanup)
        run = self.checkpoint.run
        self.outputs = RunOutputs(folder, task, options, run, self._selector.seeds)

        # Nothing is written until all input has passed, and then the checkpoint comes first.
        cleanup.enter_context(locked_folder(folder))
        save_progress(self.checkpoint, folder, numbered=False)
        self.outputs.begin(run)
        self.outputs.keep_best_of(self._selector.episodes)
        # An absolute path, as TensorBoard takes one with "://" in it for an address.
        logs = str((folder / "tensorboard").resolve())
        self._tensorboard = cleanup.enter_context(SummaryWriter(logs, purge_step=run.steps + 1))

    def _start(self, task: Task, options: TrainingOptions, cleanup: ExitStack) -> None:
        settings, start = _starting_point(task, options.settings())
        self._learner = Learner(task, settings, options.device, options.threads)
        cleanup.callback(self._learner.episodes.close)
        if start:
            self._learner.policy.load_weights(start.arrays)
        learned = self._learner.policy.arrays()
        weights = {name.removeprefix(LEARNER): array for name, array in learned.items()}
        self._selector = WeightSelector(task, settings, weights)
        self.checkpoint = Checkpoint(_new_run(task, settings), learned | self._selector.weights)

    def _resume(self, task: Task, options: TrainingOptions, cleanup: ExitStack) -> None:
        self.checkpoint = _load_to_resume(self._folder, _new_run(task, options.settings()))
        settings = self.checkpoint.run.settings
        self._learner = Learner(task, settings, options.device, options.threads)
        cleanup.callback(self._learner.episodes.close)
        with errors_prefixed(self._folder):
            self._learner.policy.restore(self.checkpoint.arrays)
            curve_of(self.checkpoint.arrays)  # which refuses a damaged one
        self._selector = WeightSelector(task, settings, self.checkpoint.arrays)

    def update(self) -> dict[str, float]:
        """Learn from one batch of episodes, validate, log, and save a checkpoint."""
        before = self.checkpoint.run
        steps = before.steps + self._learner.steps_per_update
        run = before.model_copy(update={"steps": steps, "updates": before.updates + 1})
        batches = (self._learner.episodes, self._selector.episodes)
        stepping_before = sum(episodes.seconds for episodes in batches)
        started = time.perf_counter()

        figures = self._learner.update(run.updates)
        learned = self._learner.policy.arrays()
        self._selector.consider(learned, run.updates)
        figures |= figures_of(self._selector.episodes, "validation")

        seconds = time.perf_counter() - started
        stepping = sum(episodes.seconds for episodes in batches) - stepping_before
        figures["time/steps_per_second"] = self._learner.steps_per_update / seconds
        figures["time/environment_share"] = stepping / seconds
        for name, value in figures.items():
            self._tensorboard.add_scalar(name, value, steps)
        self._tensorboard.flush()

        for episodes in batches:
            self.outputs.keep_best_of(episodes)
        curve = extend_curve(curve_of(self.checkpoint.arrays), run, figures)
        checkpoint = Checkpoint(run, learned | self._selector.weights | {CURVE_ARRAY: curve})
        numbered = steps // self._checkpoint_every > before.steps // self._checkpoint_every
        save_progress(checkpoint, self._folder, numbered)
        self.checkpoint = checkpoint
        return figures


class WeightSelector:
    """Chooses the weights that a checkpoint plays with, and validates them.

    On a tier they are a running mean of the learner's. On one design they are those that placed it
    best: the result there is a single episode, which one changed move can spoil while the mean of
    the sampled episodes still rises.
    """

    def __init__(self, task: Task, settings: Settings, weights: dict[str, Array]) -> None:
        self._network = settings.network()
        self._objective = settings.objective
        self._averages = task.tier is not None
        count = VALIDATION_DESIGNS[settings.head] if task.tier else 1
        self.seeds = range(VALIDATION_SEED, VALIDATION_SEED + count)
        options = environment_options(task, settings)
        self.episodes = Episodes(self._network.head, task.tier, options, count)
        self.weights = {name: weights[name] for name in self._network.shapes}
        self._rank = self._validate(self.weights)

    def consider(self, learned: dict[str, Array], updates: int) -> None:
        """Take in the learner's arrays after so many updates, and play the validation episodes."""
        latest = {name: learned[LEARNER + name] for name in self.weights}
        if self._averages:
            rate = max(0.01, 8 / (updates + 7))  # 1 at the first update, and then falling
            latest = {k: mean + rate * (latest[k] - mean) for k, mean in self.weights.items()}
        rank = self._validate(latest)
        if self._averages or rank <= self._rank:
            self.weights = latest
            self._rank = rank

    def _validate(self, weights: dict[str, Array]) -> Rank:
        self.episodes.play(self._network, weights, self.seeds)
        rank, _ = self.episodes.best(self._objective)
        return rank


def _new_run(task: Task, settings: Settings) -> Run:
    design = task.design
    return Run(
        task=design.name,
        design_hash=None if task.tier else design.hash,
        settings=settings,
        steps=0,
        updates=0,
        intent=design.intent.hash if design.intent else None,
    )


def _starting_point(task: Task, settings: Settings) -> tuple[Settings, Checkpoint | None]:
    """A new run's settings with the open ones chosen, and any checkpoint that `start` names."""
    given = "objective" in settings.model_fields_set
    settings, start = _inherit_from_start(task, settings)
    if not given and settings.objective == DEFAULT_OBJECTIVE:
        settings = settings.model_copy(update={"objective": episode_objective(task.design)})
    return settings.model_copy(update=_best_options(task.design, settings)), start


def _best_options(design: Design, settings: Settings) -> EnvOptions:
    """The order, grid and orientations under which greedy does best, where those are left open."""
    options = settings.action_options()
    if not should_search(design, options):
        return {}
    if settings.head == "grid":  # its cost grows with the number of actions
        options = {"grid": default_cells(design), "orientations": "rotate"} | options
    options["obs_keys"] = GreedyPolicy.obs_keys
    play = partial(Rollout(GreedyPolicy(), {}).play, design, seed=0, cutoff=NEVER)
    search = OptionSearch(play, design, settings.objective, options, NEVER)
    search.improve()
    best = best_of(search.episodes)
    if best.rank.legal:
        enough = best.rank._replace(loss=best.rank.loss + CLOSE_ENOUGH * abs(best.rank.loss))
        chosen = next(one for one in search.episodes if one.rank <= enough).options
    else:  # the most room to learn a legal placement: largest first, on the finest grid tried
        chosen = search.episodes[-1].options | {"order": "area"}
    return {name: chosen[name] for name in ACTION_OPTIONS}


def _inherit_from_start(task: Task, settings: Settings) -> tuple[Settings, Checkpoint | None]:
    """The checkpoint that `start` names, whose network and options fill in the settings."""
    if (name := settings.start) is None:
        return settings, None
    if name.lower() == "pretrained":
        name = f"pretrained:{tier_for(len(task.design.macros))}"
    start = find_checkpoint(name)
    theirs = {"head": start.run.settings.head, "width": start.run.settings.network().width}
    for key in settings.model_fields_set & theirs.keys():
        if getattr(settings, key) != theirs[key]:
            raise InputError(
                f"{name} has {key} {theirs[key]}, not {getattr(settings, key)}; "
                f"leave {key} out, or train from scratch"
            )
    options = {"objective", "order", "orientations"}
    if start.run.design_hash == task.design.hash and task.tier is None:
        options.add("grid")
    inherited = start.run.settings.model_dump(include=options - settings.model_fields_set)
    if start.run.design_hash and "order" in inherited and not task.design.generated:
        inherited["order"] = inherited["order"] or default_order(task.design)
    return settings.model_copy(update=theirs | inherited), start


def _load_to_resume(folder: Path, asked: Run) -> Checkpoint:
    """The folder's checkpoint, if it is of the run that is asked for."""
    checkpoint = load_checkpoint(folder)
    saved = checkpoint.run
    with errors_prefixed(folder):
        if saved.intent != asked.intent:
            had = f"the intent {saved.intent[:12]}" if saved.intent else "no intent"
            remedy = "give that version (--store, --intent)" if saved.intent else "give none"
            raise InputError(f"the run was under {had}; {remedy}, or start a new run")
        if (saved.design_hash or saved.task) != (asked.design_hash or asked.task):
            raise InputError(
                f"the run was on {_task_text(saved)}, not on {_task_text(asked)}; "
                "give the same design and design options, or start a new run"
            )
        for name in sorted(asked.settings.model_fields_set):
            was, now = getattr(saved.settings, name), getattr(asked.settings, name)
            if was != now:
                had = f"no {name} set" if was is None else f"{name} {was!r}"
                raise InputError(
                    f"the run has {had}, and this asks for {now!r}; "
                    f"leave {name} out to resume it, or start a new run"
                )
    return checkpoint


def _task_text(run: Run) -> str:
    if run.design_hash is None:
        return f"the {run.task} tier"
    return f"the design {run.task!r} (hash {run.design_hash[:8]})"
