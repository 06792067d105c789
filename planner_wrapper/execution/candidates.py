"""The candidates of `Options-v1`: each is an option, a target and an effort, with a description."""

import math
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from floorplan_agents.anneal.parts import PartSearch, features
from floorplan_agents.protocols import Observation
from floorplan_env.measures import Rank
from floorplan_env.model.geometry import Floats
from planner_wrapper.execution.episode import OptionRequest, OptionsEpisode, ReviewedCall
from planner_wrapper.goals.metrics import GOAL_SUBJECTS
from planner_wrapper.goals.resolved import EvaluatedPlacement
from planner_wrapper.options import targets
from planner_wrapper.options.hierarchical import COARSE_TO_FINE, HIERARCHICAL_NAMES, REFINE_PART
from planner_wrapper.options.targets import ALL, PATHS, REGION, SUBSYSTEM, Target


class Slot(NamedTuple):
    """An option and a kind of target. With each of `EFFORTS`, it makes one candidate.

    `number` is a count of paths, a place among the subsystems or regions from the most urgent on,
    or the `timing_weight` of `coarse-to-fine`.
    """

    option: str
    kind: str = ALL
    number: float = 0

    def __str__(self) -> str:
        if self.kind == ALL:
            return f"all, with a timing weight of {self.number:g}" if self.number else ALL
        return (
            f"{self.number:g} paths" if self.kind == PATHS else f"{self.kind} {self.number + 1:g}"
        )


# The order of these two tables is that of the actions, which trained policies rely on.
SLOTS = (
    Slot("coarse-to-fine", number=1.5),
    Slot("coarse-to-fine", number=3.0),
    Slot("coarse-to-fine", number=6.0),
    Slot("refine-part"),
    Slot("refine-part", PATHS, 2),
    Slot("refine-part", PATHS, 10),
    Slot("refine-part", SUBSYSTEM, 0),
    Slot("refine-part", SUBSYSTEM, 1),
    Slot("refine-part", REGION, 0),
    Slot("refine-part", REGION, 1),
    Slot("move-cluster"),
    Slot("move-cluster", PATHS, 10),
    Slot("refine-wirelength"),
    Slot("refine-critical"),
    Slot("refine-congestion"),
    Slot("refine-area"),
    Slot("anneal"),
)
EFFORTS = (0.5, 1.0, 3.0)  # times the option's usual work
COUNT = len(SLOTS) * len(EFFORTS)
OPTIONS = tuple(dict.fromkeys(slot.option for slot in SLOTS))

SUBJECTS = ("timing", "wirelength", "area", "power", "congestion")
# The columns of a row of `candidates`, after a flag for each of `OPTIONS` and `targets.KINDS`.
COLUMNS = {
    "number": "its count of paths, its place among subsystems or regions, or its timing weight",
    "effort": "its effort",
    "work": "its work, over that of a usual `refine-part`",
    "share_of_left": "its share of the work that is left",
    "bodies": "the share of the movable bodies that are in its target, or 0 if it is not offered",
    "urgency": "their share in all that the goal lacks",
    "failures": "the work that they have cost in vain, over the design's mean",
    "gain": "the gain of its last call at any effort, for that call's work",
    "idle": "its calls since it last gained",
    "option_gain": "`gain`, of its option on any target",
    "option_idle": "`idle`, of its option on any target",
    "option_calls": "all the calls of its option",
}
# The entries of `progress`, after the shortfall in each of `SUBJECTS` and a flag for each that is
# to be optimised with no threshold.
PROGRESS = {
    "met": "whether the goal is met",
    "left": "the work that is left, in usual calls of `refine-part`",
    "spent": "the work that is spent, likewise",
    "bodies": "the number of movable bodies",
    "wire": "the mean distance from a pin to the rest of its net, in sides of a macro",
    "late_bodies": "the share of the bodies that are on late paths",
    "failures": "the mean work that a body has cost since it last gained",
    "coverage": "the share of the die that macros cover",
    "cells": "the share of the bodies that are cell clusters",
    "arrays": "the share that are in arrays",
    "gain": "the gain of the last call, for its work",
    "idle": "the calls since one gained",
}
WIDTH = len(OPTIONS) + len(targets.KINDS) + len(COLUMNS)
PROGRESS_WIDTH = 2 * len(SUBJECTS) + len(PROGRESS)

AMPLE_CALLS = 60.0  # of `refine-part` that are left, from which more change no observation
FLAT_CALLS = 4.0  # the most work of a flat option, for each unit of effort, in such calls
NEAR = 0.002  # the shortfall, or the change of the loss, below which `potential` grows no steeper
LOSS_SCALE = 20.0

_OF_TARGET = ("bodies", "urgency", "failures")
_FLAGS = np.array(
    [[s.option == n for n in OPTIONS] + [s.kind == k for k in targets.KINDS] for s in SLOTS]
)
# A draft cannot be cut short. The shortest refinement is offered however little work is left.
_IS_LONG_ENOUGH = np.array(
    [[e >= 1 or s.option != "coarse-to-fine" for e in EFFORTS] for s in SLOTS]
)
_IS_LAST_RESORT = np.array([[e < 1 and s.option == "refine-part" for e in EFFORTS] for s in SLOTS])


def column(name: str) -> int:
    """The place in a row of one of `COLUMNS`."""
    return WIDTH - len(COLUMNS) + list(COLUMNS).index(name)


def potential(rank: Rank, is_open_ended: bool = False) -> float:
    """Rises by about 1 whenever what the goal lacks falls by the factor e."""
    lacking = min(rank.violations, 1) + rank.constraints + rank.goals
    return -math.log1p(lacking / NEAR) - LOSS_SCALE * is_open_ended * math.asinh(rank.loss)


class History:
    """The gains and counts of calls so far, by slot and by option. None stands for any option."""

    def __init__(self) -> None:
        self.slots = np.zeros((len(SLOTS), 2))  # the last gain, and the calls since one gained
        self.options = {name: np.zeros(3) for name in (*OPTIONS, None)}  # those, and all calls


class Candidates:
    """Describes the candidates of one episode, and remembers what came of each."""

    def __init__(self, episode: OptionsEpisode, history: History) -> None:
        self._episode = episode
        self._targets = [Target()] * len(SLOTS)
        self._slots = history.slots
        self._options = history.options
        self.mask = np.zeros(COUNT, np.int8)

    @cached_property
    def _own_works(self) -> Floats:
        """The usual work of each slot's option."""
        works = {name: self._episode.work_of(OptionRequest(name)) for name in OPTIONS}
        return np.array([max(1, works[slot.option]) for slot in SLOTS], np.float64)

    @cached_property
    def _usual_work(self) -> float:
        return float(self._own_works[SLOTS.index(Slot(REFINE_PART.name))])

    @cached_property
    def _works(self) -> Floats:
        """The work of each slot for an effort of 1."""
        is_flat = [slot.option not in HIERARCHICAL_NAMES for slot in SLOTS]
        most = np.where(is_flat, FLAT_CALLS * self._usual_work, math.inf)
        return np.minimum(self._own_works, most)

    def request(self, row: int) -> OptionRequest:
        """The option, inputs and effort of a row of the last observation."""
        i, effort = divmod(row, len(EFFORTS))
        slot = SLOTS[i]
        inputs: dict[str, object] = {}
        if slot.option == COARSE_TO_FINE.name:
            inputs["timing_weight"] = slot.number
        elif slot.option in HIERARCHICAL_NAMES:
            inputs["target"] = str(self._targets[i])
        share = float(self._works[i] / self._own_works[i])
        return OptionRequest(slot.option, inputs, EFFORTS[effort] * share, slot=i)

    def record(
        self, request: OptionRequest, before: EvaluatedPlacement, call: ReviewedCall
    ) -> None:
        is_open_ended = bool(self._episode.goal.open_ended)
        gain = potential(call.after.rank, is_open_ended) - potential(before.rank, is_open_ended)
        rate = math.asinh(10 * max(gain, 0.0) * self._usual_work / max(call.duration, 1)) / 2
        rows = [self._options[None], self._options.get(request.option, np.zeros(3))]
        if request.slot is not None:
            rows.append(self._slots[request.slot])
        for row in rows:
            row[0] = rate
            row[1] = 0 if gain > NEAR else row[1] + 1
            row[2:] += 1

    def observe(self, startable: Collection[str], work_left: float) -> Observation:
        """`candidates` and `progress`. It also sets `mask`, given the options that may start."""
        episode = self._episode
        situation = episode.situation
        parts = np.zeros((len(SLOTS), len(_OF_TARGET)))  # all zero for a slot that is not offered
        progress = np.zeros(PROGRESS_WIDTH, np.float32)
        left = min(max(work_left, 1.0), AMPLE_CALLS * self._usual_work)
        progress[: 2 * len(SUBJECTS) + 1] = self._lacking()
        found: dict[tuple[str, float], Target] = {(ALL, 0): Target()}
        described: dict[Target, tuple[float, ...]] = {Target(): (1.0, 1.0, 0.0)}
        if REFINE_PART.starts(situation):
            searches = situation.searches
            with searches.lent(episode.goal, situation.placement, situation.macros_only) as search:
                urgency = features.urgencies(search) * search.movable
                progress[2 * len(SUBJECTS) + 1 :] = self._progress(search, left)
                found |= _targets(search, urgency)
                described = {one: _describe(one, search, urgency) for one in {*found.values()}}
        for i, slot in enumerate(SLOTS):
            target = found.get((slot.kind, 0 if slot.kind == ALL else slot.number))
            if target and slot.option in startable:
                self._targets[i] = target
                parts[i] = described[target]

        works = np.outer(self._works, EFFORTS)
        fits = (works <= left) & _IS_LONG_ENOUGH
        self.mask = ((fits | _IS_LAST_RESORT) & (parts[:, :1] > 0)).astype(np.int8).ravel()
        options = np.array([self._options[slot.option] for slot in SLOTS])
        columns = {
            "number": np.log1p([[slot.number] for slot in SLOTS]),
            "effort": np.log(EFFORTS),
            "work": np.log(works.clip(min=1) / self._usual_work),
            "share_of_left": np.minimum(works / left, 2.0),
            **dict(zip(_OF_TARGET, parts.T[..., None], strict=True)),
            "gain": self._slots[:, :1],
            "idle": np.log1p(self._slots[:, 1:]),
            "option_gain": options[:, :1],
            "option_idle": np.log1p(options[:, 1:2]),
            "option_calls": np.log1p(options[:, 2:]) / 2,
        }
        rows = np.empty((len(SLOTS), len(EFFORTS), WIDTH), np.float32)
        rows[..., : -len(COLUMNS)] = _FLAGS[:, None]
        for name, values in columns.items():
            rows[..., column(name)] = values
        return {"candidates": rows.reshape(COUNT, WIDTH), "progress": progress}

    def _lacking(self) -> list[float]:
        """The entries of `progress` up to `met`, which need no search."""
        episode = self._episode
        goal = episode.goal
        shortfalls = dict.fromkeys(GOAL_SUBJECTS.values(), 0.0)
        for bound in goal.bounds:
            metric = bound.metric if bound.metric in shortfalls else "timing_slack_ps"
            shortfalls[metric] += max(0.0, -episode.now.margins[bound.name])
        return [
            *(math.log1p(shortfalls[GOAL_SUBJECTS[name]] / NEAR) / 3 for name in SUBJECTS),
            *(name in goal.open_ended for name in SUBJECTS),
            episode.now.met,
        ]

    def _progress(self, search: PartSearch, left: float) -> list[float]:
        pulls = search.pulls
        gain, idle, _ = self._options[None]
        return [
            math.log1p(left / self._usual_work) / 2,
            math.log1p(min(self._episode.work / self._usual_work, AMPLE_CALLS)) / 2,
            math.log(search.movable.sum() / 200),
            math.log1p(
                pulls["force"] @ pulls["length"] / (pulls["force"].sum() or 1) / search.side
            ),
            float((features.late_wires(search) > 0).mean()),
            math.log1p(search.failures.mean() / features.FAILURE_WORK) / 2,
            search.coverage,
            1 - search.macros / len(search.bodies),
            float(search.in_array.mean()),
            gain,
            math.log1p(idle),
        ]


def _describe(target: Target, search: PartSearch, urgency: Floats) -> tuple[float, ...]:
    """A target's values in the columns `bodies`, `urgency` and `failures`."""
    bodies = target.bodies(search)
    count = int(np.count_nonzero(bodies))
    failures = float(search.failures @ bodies) / max(count, 1)
    return (
        count / np.count_nonzero(search.movable),
        float(urgency @ bodies / (urgency.sum() or 1.0)),
        math.asinh(math.log((failures + 1) / (search.failures.mean() + 1))),
    )


def _targets(search: PartSearch, urgency: Floats) -> dict[tuple[str, float], Target]:
    """Each slot's target, by kind and number. Subsystems and regions surround urgent macros."""
    found: dict[tuple[str, float], Target] = {}
    if search.prices.wanted.timing:
        found |= {(PATHS, n): Target(PATHS, int(n)) for _, kind, n in SLOTS if kind == PATHS}
    weights = urgency / np.sqrt(1 + search.failures / (search.failures.mean() or 1.0))
    weights = np.where(search.movable, weights, -1.0)[: search.macros]
    x, y = search.centres
    for number in range(2):
        if weights[body := int(weights.argmax())] < 0:
            break
        found[SUBSYSTEM, number] = Target(SUBSYSTEM, macro=search.design.macros[body].name)
        found[REGION, number] = region = targets.region_around(search, body)
        is_near = np.maximum(np.abs(x - x[body]), np.abs(y - y[body])) < region.box[2] / 2
        weights[is_near[: search.macros]] = -1.0
    return found
