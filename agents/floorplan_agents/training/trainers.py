"""One update of a run and its validation: on one task, or on a set of designs."""

import time
from abc import ABC, abstractmethod
from contextlib import ExitStack
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from floorplan_agents.learned.checkpoint import LEARNER, Checkpoint, Run, save_checkpoint
from floorplan_agents.learned.episodes import Episodes
from floorplan_agents.learned.settings import Settings
from floorplan_agents.task import VALIDATION_SEED, Task
from floorplan_agents.training.experience import SetBatches, TaskBatches, environment_options
from floorplan_agents.training.folder import (
    CURVE,
    CURVE_ARRAY,
    POLICY,
    RunOutputs,
    RunRecord,
    curve_of,
    extend_curve,
    locked_folder,
    save_progress,
)
from floorplan_agents.training.options import TrainingOptions
from floorplan_agents.training.ppo import Learner, figures_of
from floorplan_agents.training.start import RunTasks
from floorplan_agents.training.validation import GAINS_ARRAY, Validation, members_of
from floorplan_env.errors import errors_prefixed
from floorplan_env.files import write_atomically
from floorplan_env.kernels.records import Array
from floorplan_env.measures import Rank

VALIDATION_DESIGNS = {"list": 32, "grid": 8}  # by head


class Trainer(ABC):
    """A run in progress: its learner, its latest checkpoint and its files."""

    checkpoint: Checkpoint

    def __init__(
        self,
        tasks: RunTasks,
        settings: Settings,
        options: TrainingOptions,
        folder: Path,
        cleanup: ExitStack,
    ) -> None:
        self._tasks = tasks
        self._options = options
        self._folder = folder
        self._cleanup = cleanup
        self._learner = Learner(self._batches(settings), settings, options.device, options.threads)
        cleanup.callback(self._learner.close)

    @abstractmethod
    def _batches(self, settings: Settings) -> TaskBatches | SetBatches: ...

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
        optimiser = self._learner.optimiser
        if start and resume:
            with errors_prefixed(self._folder):
                optimiser.restore(start.arrays)
                curve_of(start.arrays)  # which refuses a damaged one
        else:
            if start:
                given = start.for_play().arrays  # which may lack those for a draft, or have them
                optimiser.weights |= {n: given[n] for n in optimiser.weights if n in given}
            start = Checkpoint(run, optimiser.arrays() | optimiser.weights)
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


class TaskTrainer(Trainer):
    """A run on a tier or on one design, which is validated after every update."""

    def _batches(self, settings: Settings) -> TaskBatches:
        return TaskBatches(self._tasks.first, settings, self._options.threads)

    def _prepare(self, checkpoint: Checkpoint) -> Checkpoint:
        task = self._tasks.first
        self._selector = WeightSelector(task, checkpoint.run.settings, checkpoint.arrays)
        self._outputs = RunOutputs(self._folder, task, checkpoint.run, self._selector.seeds)
        return checkpoint

    def begin(self, run: Run, start: Checkpoint | None, resume: bool) -> None:
        super().begin(run, start, resume)
        self._outputs.keep_best_of(self._selector.episodes)

    def _advance(self, before: Checkpoint) -> tuple[Checkpoint, dict[str, float], float]:
        stepping_before = self._selector.episodes.seconds
        figures = self._learner.update(before.run.updates + 1, before.run.steps)
        run = self._updated(before.run)
        learned = self._learner.optimiser.arrays()
        self._selector.consider(learned, run.updates)
        figures |= figures_of(self._selector.episodes, "validation")
        stepping = self._learner.seconds + self._selector.episodes.seconds - stepping_before

        for episodes in (*self._learner.played, self._selector.episodes):
            self._outputs.keep_best_of(episodes)
        curve = extend_curve(curve_of(before.arrays), run, figures)
        arrays = learned | self._selector.weights | {CURVE_ARRAY: curve}
        return Checkpoint(run, arrays), figures, stepping

    def write_outputs(self, is_last: bool) -> None:
        self._outputs.write(self.checkpoint)


class SetTrainer(Trainer):
    """A run on a set. It plays with a running mean of the learner's weights, as a tier's does."""

    def _batches(self, settings: Settings) -> SetBatches:
        return SetBatches(*self._tasks, settings)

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
        learned = self._learner.optimiser.arrays()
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
        if self._averages:
            latest = _running_mean(self.weights, learned, updates)
        else:
            latest = {name: learned[LEARNER + name] for name in self.weights}
        rank = self._validate(latest)
        if self._averages or rank <= self._rank:
            self.weights = latest
            self._rank = rank

    def _validate(self, weights: dict[str, Array]) -> Rank:
        self.episodes.play(self._network, weights, self.seeds)
        rank, _ = self.episodes.best(self._objective)
        return rank
