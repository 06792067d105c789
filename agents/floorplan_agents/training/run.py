"""A training run, from its options to its last checkpoint.

`train` checks its input, sets the run up, and repeats `_Trainer.update` until the budget is spent.
`ppo.py` holds the learning algorithm, and `folder.py` the files that a run writes. `set_ppo.py` and
`validation.py` add what a run on a set of designs needs.
"""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from threadpoolctl import threadpool_limits
from torch.utils.tensorboard import SummaryWriter

from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.catalogue import find_checkpoint
from floorplan_agents.deadline import NEVER, clock
from floorplan_agents.learned.checkpoint import (
    LEARNER,
    Checkpoint,
    Run,
    RunDesign,
    load_checkpoint,
    save_checkpoint,
)
from floorplan_agents.learned.episodes import Episodes
from floorplan_agents.learned.settings import ACTION_OPTIONS, DEFAULT_OBJECTIVE, Settings
from floorplan_agents.option_search import OptionSearch, best_of, should_search
from floorplan_agents.placing import check_worth_placing
from floorplan_agents.pretrained import tier_for
from floorplan_agents.protocols import EnvOptions
from floorplan_agents.rollout import Rollout
from floorplan_agents.task import VALIDATION_SEED, Task, TaskSet, TaskSource, sources_of
from floorplan_agents.training.folder import (
    CURVE,
    CURVE_ARRAY,
    POLICY,
    SETTINGS,
    RunOutputs,
    RunRecord,
    check_folder,
    curve_of,
    default_folder,
    extend_curve,
    locked_folder,
    save_progress,
)
from floorplan_agents.training.options import TrainingOptions, gather
from floorplan_agents.training.ppo import BaseLearner, Learner, environment_options, figures_of
from floorplan_agents.training.set_ppo import SetLearner
from floorplan_agents.training.validation import GAINS_ARRAY, Validation, members_of
from floorplan_env import Design, Intent, Placement
from floorplan_env.envs.grid import default_cells
from floorplan_env.envs.options import ORDERS, default_order
from floorplan_env.errors import InputError, check_choice, errors_prefixed
from floorplan_env.files import StrPath, as_path, write_atomically
from floorplan_env.kernels.records import Array
from floorplan_env.measures import Rank, episode_objective
from floorplan_env.model.feasibility import check_fits

OUTPUT_SECONDS = 30.0  # between two writings of the pictures
CLOSE_ENOUGH = 0.01  # a finer grid slows training, so it must gain more than this share
MIXED_OBJECTIVE = "hpwl"  # of a set whose designs' usual objectives differ
VALIDATION_DESIGNS = {"list": 32, "grid": 8}  # by head


@dataclass(frozen=True)
class Update:
    """Where a run stands. `figures` are the last update's TensorBoard scalars, if it had one."""

    folder: Path
    steps: int
    share_done: float
    figures: dict[str, float]


def train(
    task: TaskSource,
    out: StrPath | None = None,
    *,
    held_out: TaskSource | None = None,
    config: StrPath | None = None,
    resume: bool = False,
    progress: Callable[[Update], None] | None = None,
    intent: Intent | None = None,
    **options: Any,
) -> Path:
    """Train on a tier's generated designs, on one design or on a set, and give the run's folder.

    A set is a list of designs and families, or one family that is no tier. A family has a new
    design for each seed: a tier, `soc`, `chip`, `chip::100` or `chip::20-100` by its macros. A set
    is played on the exact short list of `Design-v1`, as is any task with `exact` or `held_out`. Its
    members take turns and count alike, whatever their sizes. Each has its usual order, and the
    objective is the one that suits them all, or else `hpwl`.

    `held_out` designs and families are never trained on, and never choose the weights: the run
    learns the same with any others. They are played beside greedy at each validation, which comes
    every few updates so that it takes about a sixth of the steps.

    `options` are those of `floorplan train` and the training settings, and win over those in the
    TOML file `config`. Without an order, a real design gets the order, grid and orientations under
    which greedy does best. A `start` checkpoint brings its head and width, and unless they are
    given, its objective, order and orientations, and on its own design its grid. One that was
    trained with `exact` brings that too.

    It stops once the run has `steps` steps in all, or after `seconds` of this call. With neither,
    it stops at a million steps. On one machine and thread count, the same settings and steps give
    the same checkpoint, byte for byte, however often the run was resumed.

    A resumed run takes what is not given from its own settings file, but for `intent` and any
    held-out `Design` objects, which must be given again. It may change `steps`, `seconds`,
    `device`, `threads` and `checkpoint_every`. To resume from a numbered checkpoint, copy it into a
    new folder as `checkpoint.safetensors`.

    Training draws design seeds from 2^32 to 2^62. The curve's 32 validation designs, or 8 for the
    grid head, start at 2^63. So an evaluation's seeds are never seen.
    """
    if isinstance(options.get("start"), os.PathLike):
        options["start"] = os.fspath(options["start"])
    if held_out is not None and not any(isinstance(one, Design) for one in sources_of(held_out)):
        options["held_out"] = sources_of(held_out)
        held_out = None
    asked = gather(None if config is None else as_path(config), options)
    asked, trained, folder = _resolve(task, out, asked, resume, intent)
    tasks = _Tasks(trained, asked.held_out_tasks(held_out, intent))
    tasks.held_out.check_apart_from(trained)
    if len(trained.tasks) == 1 and not tasks.held_out.tasks:
        asked.check_alone(tasks.first)
    objective = asked.objective if "objective" in asked.model_fields_set else None
    for one in (*trained.tasks, *tasks.held_out.tasks):
        if not resume:
            check_worth_placing(one.design, objective)
        check_fits(Placement(one.design, {}))

    with ExitStack() as cleanup:
        limit_threads(asked.threads, cleanup)
        trainer = _trainer(tasks, asked, folder, resume, cleanup)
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
                    trainer.write_outputs(is_last=False)
                    written = clock()
                update_started = clock()
                figures = trainer.update()
                update_seconds = clock() - update_started
        except KeyboardInterrupt:
            trainer.write_outputs(is_last=True)
            raise
        trainer.write_outputs(is_last=True)
        trainer.record.finish(trainer.checkpoint.run)
    return folder


def _resolve(
    source: TaskSource,
    out: StrPath | None,
    asked: TrainingOptions,
    resume: bool,
    intent: Intent | None,
) -> tuple[TrainingOptions, TaskSet, Path]:
    """A run's options, task and folder. A resumed run's options are filled in from its folder."""
    task = None
    given_shaping = asked.shaping()
    if out is None:
        task = asked.tasks(source, intent)
        name = _name_of(task)
        out = default_folder(f"{name}_reference" if asked.reference else name, resume)
    folder = as_path(out)
    check_folder(folder, resume)
    if resume and (folder / SETTINGS).exists():
        given = asked.model_dump(exclude_unset=True) | {"reference": asked.reference}
        asked = gather(folder / SETTINGS, given)
    if task is None or asked.shaping() != given_shaping:
        task = asked.tasks(source, intent)
    return asked, task, folder


def _name_of(tasks: TaskSet) -> str:
    """A run's name, which its folder and its checkpoint have."""
    first, *others = (task.family or task.design.name for task in tasks.tasks)
    if len(tasks.tasks) == 1 and tasks.tasks[0].tier:
        return tasks.tasks[0].design.name
    return f"{first} and {len(others)} more" if others else first


class _Tasks(NamedTuple):
    trained: TaskSet
    held_out: TaskSet

    @property
    def first(self) -> Task:
        return self.trained.tasks[0]

    @property
    def need_exact(self) -> bool:
        """Whether no environment on a grid plays them."""
        is_one = len(self.trained.tasks) == 1 and not self.held_out.tasks
        return not is_one or self.first.family != self.first.tier

    def are_set(self, settings: Settings) -> bool:
        return self.need_exact or (settings.exact and self.trained.has_family)


def limit_threads(threads: int, cleanup: ExitStack) -> None:
    """Give torch so many threads, and NumPy one, until `cleanup` closes."""
    cleanup.callback(torch.set_num_threads, torch.get_num_threads())
    torch.set_num_threads(threads)
    cleanup.enter_context(threadpool_limits(1, "blas"))  # NumPy's idle threads would spin


def _trainer(
    tasks: _Tasks, options: TrainingOptions, folder: Path, resume: bool, cleanup: ExitStack
) -> "_Trainer":
    """Set up a new run or a resumed one. `start` has the weights that it begins with, if any."""
    if resume:
        start: Checkpoint | None = _load_to_resume(folder, tasks, options.settings())
        assert start is not None
        run = start.run
    else:
        settings, start = _starting_point(tasks, options.settings())
        run = _new_run(tasks, settings)
    kind = _SetTrainer if run.designs else _TaskTrainer
    trainer = kind(tasks, run.settings, options, folder, cleanup)
    trainer.begin(run, start, resume)
    return trainer


class _Trainer(ABC):
    """A run in progress: its learner, its latest checkpoint and its files."""

    checkpoint: Checkpoint
    _learner: BaseLearner

    def __init__(
        self,
        tasks: _Tasks,
        settings: Settings,
        options: TrainingOptions,
        folder: Path,
        cleanup: ExitStack,
    ) -> None:
        self._tasks = tasks
        self._options = options
        self._folder = folder
        self._cleanup = cleanup
        self._learner = self._new_learner(settings)

    @abstractmethod
    def _new_learner(self, settings: Settings) -> BaseLearner: ...

    @abstractmethod
    def _prepare(self, checkpoint: Checkpoint) -> Checkpoint:
        """Set up the validation, and give the checkpoint with what that adds to it."""

    @abstractmethod
    def _advance(self, before: Checkpoint) -> tuple[Checkpoint, dict[str, float], float]:
        """The next checkpoint, its figures, and the seconds that were spent in environments."""

    @abstractmethod
    def write_outputs(self, is_last: bool) -> None:
        """Write the pictures, and the policy without what only resuming needs."""

    def begin(self, run: Run, start: Checkpoint | None, resume: bool) -> None:
        policy = self._learner.policy
        if start and resume:
            with errors_prefixed(self._folder):
                policy.restore(start.arrays)
                curve_of(start.arrays)  # which refuses a damaged one
        else:
            if start:
                policy.load_weights(start.arrays)
            learned = policy.arrays()
            weights = {name: learned[LEARNER + name] for name in run.settings.network().shapes}
            start = Checkpoint(run, learned | weights)
        self.checkpoint = self._prepare(start)
        self.record = RunRecord(self._folder, self._options, run, self._tasks.first.design.view)

        # Nothing is written until all input has passed, and then the checkpoint comes first.
        self._cleanup.enter_context(locked_folder(self._folder))
        save_progress(self.checkpoint, self._folder, numbered=False)
        self.record.begin(run)
        # An absolute path, as TensorBoard takes one with "://" in it for an address.
        logs = str((self._folder / "tensorboard").resolve())
        writer = SummaryWriter(logs, purge_step=run.steps + 1)
        self._tensorboard = self._cleanup.enter_context(writer)

    def update(self) -> dict[str, float]:
        """Learn from one batch of episodes, validate, log, and save a checkpoint."""
        before = self.checkpoint.run.steps
        started = time.perf_counter()
        checkpoint, figures, stepping = self._advance(self.checkpoint)
        seconds = time.perf_counter() - started
        steps = checkpoint.run.steps
        figures["time/steps_per_second"] = (steps - before) / seconds
        figures["time/environment_share"] = stepping / seconds
        self._log(figures, steps)

        every = self._options.checkpoint_every
        save_progress(checkpoint, self._folder, numbered=steps // every > before // every)
        self.checkpoint = checkpoint
        return figures

    def _log(self, figures: dict[str, float], steps: int) -> None:
        for name, value in figures.items():
            self._tensorboard.add_scalar(name, value, steps)
        self._tensorboard.flush()

    def _updated(self, run: Run) -> Run:
        """The run after the update that the learner has just made."""
        steps = run.steps + self._learner.steps_per_update
        return run.model_copy(update={"steps": steps, "updates": run.updates + 1})


class _TaskTrainer(_Trainer):
    """A run on a tier or on one design, which is validated after every update."""

    _learner: Learner

    def _new_learner(self, settings: Settings) -> Learner:
        learner = Learner(self._tasks.first, settings, self._options.device, self._options.threads)
        self._cleanup.callback(learner.episodes.close)
        return learner

    def _prepare(self, checkpoint: Checkpoint) -> Checkpoint:
        task = self._tasks.first
        self._selector = WeightSelector(task, checkpoint.run.settings, checkpoint.arrays)
        self._outputs = RunOutputs(self._folder, task, checkpoint.run, self._selector.seeds)
        return checkpoint

    def begin(self, run: Run, start: Checkpoint | None, resume: bool) -> None:
        super().begin(run, start, resume)
        self._outputs.keep_best_of(self._selector.episodes)

    def _advance(self, before: Checkpoint) -> tuple[Checkpoint, dict[str, float], float]:
        batches = (self._learner.episodes, self._selector.episodes)
        stepping_before = sum(episodes.seconds for episodes in batches)
        figures = self._learner.update(before.run.updates + 1)
        run = self._updated(before.run)
        learned = self._learner.policy.arrays()
        self._selector.consider(learned, run.updates)
        figures |= figures_of(self._selector.episodes, "validation")
        stepping = sum(episodes.seconds for episodes in batches) - stepping_before

        for episodes in batches:
            self._outputs.keep_best_of(episodes)
        curve = extend_curve(curve_of(before.arrays), run, figures)
        arrays = learned | self._selector.weights | {CURVE_ARRAY: curve}
        return Checkpoint(run, arrays), figures, stepping

    def write_outputs(self, is_last: bool) -> None:
        self._outputs.write(self.checkpoint)


class _SetTrainer(_Trainer):
    """A run on a set. It plays with a running mean of the learner's weights, as a tier's does."""

    _learner: SetLearner

    def _new_learner(self, settings: Settings) -> SetLearner:
        return SetLearner(*self._tasks, settings, self._options.device)

    def _prepare(self, checkpoint: Checkpoint) -> Checkpoint:
        run = checkpoint.run
        members = members_of(*self._tasks)
        self._validation = Validation(members, run.settings, self._learner.steps_per_update)
        with errors_prefixed(self._folder):
            curve = self._validation.curve_of(checkpoint.arrays)
        self._latest = self._validation.latest(curve)
        return checkpoint if len(curve) else self._validated(checkpoint)[0]

    def _validated(self, checkpoint: Checkpoint) -> tuple[Checkpoint, dict[str, float]]:
        curve, figures = self._validation.validate(checkpoint)
        self._latest = figures
        return Checkpoint(checkpoint.run, checkpoint.arrays | {GAINS_ARRAY: curve}), figures

    def _advance(self, before: Checkpoint) -> tuple[Checkpoint, dict[str, float], float]:
        figures = self._learner.update(before.run.updates + 1, before.run.steps)
        run = self._updated(before.run)
        learned = self._learner.policy.arrays()
        weights = _running_mean(before.for_play().arrays, learned, run.updates)
        checkpoint = Checkpoint(run, before.arrays | learned | weights)
        if run.updates % self._validation.interval == 0:
            checkpoint, validated = self._validated(checkpoint)
            figures |= validated
        return checkpoint, figures, self._learner.seconds

    def update(self) -> dict[str, float]:
        """Between validations, the figures repeat those of the last."""
        figures = super().update()
        return self._latest | figures

    def write_outputs(self, is_last: bool) -> None:
        save_checkpoint(self.checkpoint.for_play(), self._folder / POLICY)
        write_atomically(self._folder / CURVE, self._validation.plot(self.checkpoint))
        if is_last:
            self._validation.save_placements(self.checkpoint, self._folder)


def _running_mean(
    means: dict[str, Array], learned: dict[str, Array], updates: int
) -> dict[str, Array]:
    """The mean weights, once they have taken in the learner's after so many updates."""
    rate = max(0.01, 8 / (updates + 7))  # 1 at the first update, and then falling
    return {name: mean + rate * (learned[LEARNER + name] - mean) for name, mean in means.items()}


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
            latest = _running_mean(self.weights, learned, updates)
        rank = self._validate(latest)
        if self._averages or rank <= self._rank:
            self.weights = latest
            self._rank = rank

    def _validate(self, weights: dict[str, Array]) -> Rank:
        self.episodes.play(self._network, weights, self.seeds)
        rank, _ = self.episodes.best(self._objective)
        return rank


def _new_run(tasks: _Tasks, settings: Settings) -> Run:
    design = tasks.first.design
    is_set = tasks.are_set(settings)
    return Run(
        task=_name_of(tasks.trained),
        design_hash=None if is_set or tasks.first.tier else design.hash,
        settings=settings,
        steps=0,
        updates=0,
        intent=design.intent.hash if design.intent else None,
        designs=_run_designs(tasks.trained) if is_set else (),
        held_out=_run_designs(tasks.held_out),
    )


def _run_designs(tasks: TaskSet) -> tuple[RunDesign, ...]:
    return tuple(
        RunDesign(name=task.name, hash=None if task.family else task.design.hash)
        for task in tasks.tasks
    )


def _starting_point(tasks: _Tasks, settings: Settings) -> tuple[Settings, Checkpoint | None]:
    """A new run's settings with the open ones chosen, and any checkpoint that `start` names."""
    given = "objective" in settings.model_fields_set
    if tasks.need_exact:
        if "exact" in settings.model_fields_set and not settings.exact:
            raise InputError(
                "a grid plays only a tier or one design, with none held out; leave exact unset"
            )
        settings = settings.model_copy(update={"exact": True})
    settings, start = _inherit_from_start(tasks, settings)
    if settings.exact:
        _check_exact(settings)
    if not given and settings.objective == DEFAULT_OBJECTIVE:
        usual = {episode_objective(task.design) for task in tasks.trained.tasks}
        objective = usual.pop() if len(usual) == 1 else MIXED_OBJECTIVE
        settings = settings.model_copy(update={"objective": objective})
    if tasks.are_set(settings):
        return settings, start
    return settings.model_copy(update=_best_options(tasks.first.design, settings)), start


def _check_exact(settings: Settings) -> None:
    if settings.head != "list" or settings.grid is not None:
        raise InputError(
            "sets of designs and exact play the short list, which has no grid; "
            "leave out grid, and use the list head"
        )
    if settings.order is not None:
        check_choice("order", settings.order, ORDERS)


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
    return {name: chosen[name] for name in ACTION_OPTIONS if name in chosen}


def _inherit_from_start(tasks: _Tasks, settings: Settings) -> tuple[Settings, Checkpoint | None]:
    """The checkpoint that `start` names, whose network and options fill in the settings."""
    if (name := settings.start) is None:
        return settings, None
    if name.lower() == "pretrained":
        name = f"pretrained:{tier_for(tasks.trained.most_macros)}"
    start = find_checkpoint(name)
    theirs = {"head": start.run.settings.head, "width": start.run.settings.network().width}
    for key in settings.model_fields_set & theirs.keys():
        if getattr(settings, key) != theirs[key]:
            raise InputError(
                f"{name} has {key} {theirs[key]}, not {getattr(settings, key)}; "
                f"leave {key} out, or train from scratch"
            )
    task = tasks.first
    options = {"objective", "order", "orientations"}
    if start.run.settings.exact:
        options.add("exact")
    if settings.exact and not start.run.settings.exact:  # what suited a grid need not suit it
        options = {"objective"}
    elif tasks.need_exact and start.run.design_hash:  # nor one design's order a set
        options.remove("order")
    elif start.run.design_hash == task.design.hash and task.tier is None:
        options.add("grid")
    inherited = start.run.settings.model_dump(include=options - settings.model_fields_set)
    if start.run.design_hash and "order" in inherited and not task.design.generated:
        inherited["order"] = inherited["order"] or default_order(task.design)
    return settings.model_copy(update=theirs | inherited), start


def _load_to_resume(folder: Path, tasks: _Tasks, settings: Settings) -> Checkpoint:
    """The folder's checkpoint, if it is of the run that is asked for."""
    checkpoint = load_checkpoint(folder)
    saved = checkpoint.run
    asked = _new_run(tasks, saved.settings)
    with errors_prefixed(folder):
        if saved.intent != asked.intent:
            had = f"the intent {saved.intent[:12]}" if saved.intent else "no intent"
            remedy = "give that version (--store, --intent)" if saved.intent else "give none"
            raise InputError(f"the run was under {had}; {remedy}, or start a new run")
        if _trained_on(saved) != _trained_on(asked):
            raise InputError(
                f"the run was on {_task_text(saved)}, not on {_task_text(asked)}; "
                "give the same design and design options, or start a new run"
            )
        if _identities(saved.held_out) != _identities(asked.held_out):
            raise InputError(
                f"the run held out {_names(saved.held_out)}, not {_names(asked.held_out)}; "
                "hold out the same designs, or start a new run"
            )
        for name in sorted(settings.model_fields_set):
            was, now = getattr(saved.settings, name), getattr(settings, name)
            if was != now:
                had = f"no {name} set" if was is None else f"{name} {was!r}"
                raise InputError(
                    f"the run has {had}, and this asks for {now!r}; "
                    f"leave {name} out to resume it, or start a new run"
                )
    return checkpoint


def _identities(designs: tuple[RunDesign, ...]) -> list[str]:
    return [design.hash or design.name for design in designs]


def _trained_on(run: Run) -> list[str]:
    return _identities(run.designs) or [run.design_hash or run.task]


def _names(designs: tuple[RunDesign, ...]) -> str:
    named = (f"{one.name} (hash {one.hash[:8]})" if one.hash else one.name for one in designs)
    return ", ".join(named) or "nothing"


def _task_text(run: Run) -> str:
    if run.designs:
        return _names(run.designs)
    if run.design_hash is None:
        return f"the {run.task} tier"
    return f"the design {run.task!r} (hash {run.design_hash[:8]})"
