"""How a run on a set stands against greedy, on each of its training and held-out designs.

Designs differ in their units, so they are compared by *gain*: the share of greedy's objective by
which the policy is better. Nothing here changes what is learned, or which weights are kept.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.deadline import NEVER
from floorplan_agents.learned.checkpoint import Checkpoint, load_checkpoint
from floorplan_agents.learned.episodes import Episodes
from floorplan_agents.learned.policy import LearnedPolicy
from floorplan_agents.learned.settings import Settings
from floorplan_agents.placing import place
from floorplan_agents.rollout import Rollout, as_placer
from floorplan_agents.task import EVALUATION_SEED, VALIDATION_SEED, Task, TaskSet, TaskSource
from floorplan_agents.training.folder import (
    MOST_CURVE_POINTS,
    PLACEMENTS,
    SETTINGS,
    file_stem,
    png_of,
    stored_curve,
    style_curve,
)
from floorplan_agents.training.options import gather
from floorplan_env import Design, Intent, save_placement
from floorplan_env.drawing import save_picture
from floorplan_env.kernels.records import Array
from floorplan_env.measures import Rank, rank

# A family is judged on as many designs as have about so many macros, within `FAMILY_DESIGNS`.
VALIDATION_MACROS = 500
COMPARISON_MACROS = 3_000
FAMILY_DESIGNS = (3, 100)
TRAINING_PER_VALIDATION = 6  # steps of training for each step of validation, at the least
GAINS_ARRAY = "gains"  # the learning curve, in the checkpoint
MOST_LABELS = 10  # in a legend


class Member(NamedTuple):
    """A design or a family of a run."""

    name: str
    task: Task
    is_held_out: bool

    @property
    def group(self) -> str:
        """Where TensorBoard shows it."""
        return "held_out" if self.is_held_out else "validation"

    def seeds(self, first: int, macros: int) -> range:
        fewest, most = FAMILY_DESIGNS
        count = min(max(macros // self.task.most_macros, fewest), most) if self.task.family else 1
        return range(first, first + count)


def members_of(trained: TaskSet, held_out: TaskSet) -> list[Member]:
    both = TaskSet(trained.tasks + held_out.tasks)
    return [
        Member(name, task, index >= len(trained.tasks))
        for index, (name, task) in enumerate(zip(both.names, both.tasks, strict=True))
    ]


@dataclass(frozen=True)
class MemberResult:
    """An agent's results on a member's designs."""

    mean: float  # of the objective
    legal_rate: float
    met_rate: float  # legal, and within any intent

    @classmethod
    def of(cls, ranks: Sequence[Rank], settings: Settings) -> "MemberResult":
        mean = settings.metric.loss(fmean(one.loss for one in ranks))  # `loss` undoes itself
        return cls(mean, fmean(one.legal for one in ranks), fmean(one.met for one in ranks))


def gain_of(ranks: Sequence[Rank], greedy: Sequence[Rank]) -> float:
    """The mean of the designs' gains, so that a large design counts no more than a small one."""
    pairs = zip(ranks, greedy, strict=True)
    return fmean((base.loss - own.loss) / (abs(base.loss) or 1.0) for own, base in pairs)


class Validation:
    """Plays each member's designs once, as greedy did, after every `interval` updates.

    A row of its curve has the updates, the steps, each member's gain and each one's legal rate.
    """

    def __init__(self, members: list[Member], settings: Settings, steps_per_update: int) -> None:
        self._members = members
        self._settings = settings
        self._network = settings.network()
        self._episodes: list[list[Episodes]] = []
        self._greedy: list[list[Rank]] = []
        options = settings.portable_options()
        for member in members:
            seeds = member.seeds(VALIDATION_SEED, VALIDATION_MACROS)
            designs = [member.task.design_of(seed) for seed in seeds]
            self._episodes.append(
                [Episodes(self._network.head, None, options | {"design": d}, 1) for d in designs]
            )
            self._greedy.append([self._greedy_rank(design) for design in designs])
        steps = sum(one.length for own in self._episodes for one in own)
        self.interval = math.ceil(TRAINING_PER_VALIDATION * steps / steps_per_update)

    def _greedy_rank(self, design: Design) -> Rank:
        options = self._settings.portable_options() | {"obs_keys": GreedyPolicy.obs_keys}
        placement = Rollout(GreedyPolicy(), {}).play(design, options, 0, NEVER)
        return rank(placement, self._settings.objective)

    def curve_of(self, arrays: dict[str, Array]) -> Array:
        return stored_curve(arrays, GAINS_ARRAY, 2 + 2 * len(self._members))

    def validate(self, checkpoint: Checkpoint) -> tuple[Array, dict[str, float]]:
        """The checkpoint's curve with one more row, and the TensorBoard scalars of that."""
        run = checkpoint.run
        figures = {}
        gains = []
        legal_rates = []
        for member, own, greedy in zip(self._members, self._episodes, self._greedy, strict=True):
            ranks = [self._play(episodes, checkpoint) for episodes in own]
            outcome = MemberResult.of(ranks, run.settings)
            gains.append(gain_of(ranks, greedy))
            legal_rates.append(outcome.legal_rate)
            prefix = f"{member.group}/{member.name}"
            figures[f"{prefix}/{run.settings.objective}"] = outcome.mean
            figures[f"{prefix}/greedy"] = MemberResult.of(greedy, run.settings).mean
            figures[f"{prefix}/gain"] = gains[-1]
            figures[f"{prefix}/legal"] = outcome.legal_rate
        row = [run.updates, run.steps, *gains, *legal_rates]
        curve = np.vstack([self.curve_of(checkpoint.arrays), row])
        stride = 1 << (run.updates // self.interval // MOST_CURVE_POINTS).bit_length()
        figures |= self.latest(curve)
        return curve[curve[:, 0] % (stride * self.interval) == 0], figures

    def _play(self, episodes: Episodes, checkpoint: Checkpoint) -> Rank:
        episodes.play(self._network, checkpoint.arrays)
        return episodes.best(self._settings.objective)[0]

    def _columns(self, curve: Array) -> tuple[Array, Array, Array]:
        """The steps, and a column for each member of its gains and of its legal rates."""
        gains, legal_rates = np.split(curve[:, 2:], 2, axis=1)
        return curve[:, 1], gains, legal_rates

    def _groups(self) -> dict[str, list[int]]:
        groups: dict[str, list[int]] = {}
        for index, member in enumerate(self._members):
            groups.setdefault(member.group, []).append(index)
        return groups

    def latest(self, curve: Array) -> dict[str, float]:
        """The mean gain and legal rate of the training members, and of the held-out ones."""
        _, gains, legal_rates = self._columns(curve)
        return {
            f"{group}/{name}": float(values[-1, indices].mean())
            for group, indices in self._groups().items()
            for name, values in (("gain", gains), ("legal", legal_rates))
            if len(values)
        }

    def save_placements(self, checkpoint: Checkpoint, folder: Path) -> None:
        """Write the policy's placement of each member, or of one of a family, and its picture."""
        stems: list[str] = []
        for member, (episodes, *_) in zip(self._members, self._episodes, strict=True):
            self._play(episodes, checkpoint)
            placement = episodes.placement(0)
            stem = file_stem(placement.design.name if member.task.family else member.name)
            stems.append(f"{stem}-{len(stems) + 1}" if stem in stems else stem)
            save_placement(placement, folder / PLACEMENTS / f"{stems[-1]}.json")
            save_picture(placement, folder / PLACEMENTS / f"{stems[-1]}.png")

    def plot(self, checkpoint: Checkpoint) -> bytes:
        """The curve as a PNG: the training members, and beside them the held-out ones."""
        curve = self.curve_of(checkpoint.arrays)
        groups = self._groups()
        titles = {"validation": "trained on", "held_out": "held out"}
        figure = Figure(figsize=(4 + 3.5 * len(groups), 4.8), dpi=110, layout="constrained")
        panels = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
        for axes, (group, indices) in zip(panels, groups.items(), strict=True):
            self._plot_group(axes, curve, indices)
            axes.set_title(titles[group])
        panels[0].set_ylabel(f"{self._settings.metric.label}: gain over greedy")
        panels[0].yaxis.set_major_formatter(PercentFormatter(1))
        return png_of(figure)

    def _plot_group(self, axes: Axes, curve: Array, indices: list[int]) -> None:
        """Illegal results are marked, as their objective may look the better."""
        steps, gains, legal_rates = self._columns(curve)
        style = ".-" if len(steps) < 30 else "-"
        for index in indices:
            is_legal = all(one.legal for one in self._greedy[index])
            label = self._members[index].name + ("" if is_legal else " (greedy not legal)")
            label = label.replace("$", r"\$") if len(indices) <= MOST_LABELS else ""
            axes.plot(steps, gains[:, index], style, lw=1.2, label=label)
        if len(indices) > 1:
            axes.plot(steps, gains[:, indices].mean(axis=1), color="black", lw=2, label="mean")
        rows, columns = np.nonzero(legal_rates[:, indices] < 1)
        if len(rows):
            illegal = gains[:, indices][rows, columns]
            axes.plot(steps[rows], illegal, "x", color="#c62828", ms=4, label="not all legal")
        axes.axhline(0, color="#555555", ls="--", lw=1, label="greedy")
        style_curve(axes)
        axes.legend(
            frameon=False,
            fontsize="small",
            ncols=2,
            loc="upper center",
            bbox_to_anchor=(0.5, -0.15),
        )


@dataclass(frozen=True)
class Comparison:
    """A run's policy beside greedy, on one of its designs or families."""

    name: str
    held_out: bool
    episodes: int
    trained: MemberResult
    greedy: MemberResult
    gain: float


def compare_with_greedy(
    folder: Path,
    task: TaskSource,
    intent: Intent | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[Comparison]:
    """Place a run's designs as `place` does, and a family's on seeds that the run never met."""
    checkpoint = load_checkpoint(folder)
    settings = checkpoint.run.settings
    options = gather(folder / SETTINGS, {})
    members = members_of(options.tasks(task, intent), options.held_out_tasks(None, intent))
    policies = LearnedPolicy(checkpoint), GreedyPolicy()
    placers = [as_placer(policy, **settings.action_options()) for policy in policies]
    objective = settings.objective
    comparisons = []
    for done, member in enumerate(members):
        if progress:
            progress(done, len(members))
        seeds = member.seeds(EVALUATION_SEED, COMPARISON_MACROS)
        designs = [member.task.design_of(seed) for seed in seeds]
        trained, greedy = (
            [rank(place(placer, one, objective, None, 0), objective) for one in designs]
            for placer in placers
        )
        outcomes = MemberResult.of(trained, settings), MemberResult.of(greedy, settings)
        comparisons.append(
            Comparison(
                member.name, member.is_held_out, len(seeds), *outcomes, gain_of(trained, greedy)
            )
        )
    return comparisons
