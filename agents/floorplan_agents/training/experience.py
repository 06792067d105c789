"""The episodes that an update learns from: on which designs, how many, and with what rewards.

An update plays a few batches of episodes. On a set, each batch has one design, so nothing is
padded. The learner's rewards are shaped, and are not those of the environment.
"""

import math
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from floorplan_agents.learned.episodes import Episodes, episode_length
from floorplan_agents.learned.settings import GROUP, Settings
from floorplan_agents.protocols import Observation
from floorplan_agents.task import DRAWN_SEEDS, Task, TaskSet
from floorplan_env import Design
from floorplan_env.envs.options import design_options, without_none
from floorplan_env.errors import InputError
from floorplan_env.kernels.records import Array
from floorplan_env.measures import for_kernels
from floorplan_env.model.score import AREA_WEIGHT, COMPACTNESS_WEIGHT, HPWL_WEIGHT, PACKING_WEIGHT

STEPS_PER_UPDATE = 3_072
MINIBATCH = 512
USUAL_INPUT_BYTES = 2**26  # of an update
MOST_INPUT_BYTES = 2**30
USUAL_ACTIVATIONS = 2**21  # in one layer, for a minibatch
MOST_ACTIVATIONS = 2**25
SET_DESIGNS = 4  # in an update by default, so that no one of them steers it
ENOUGH_DESIGNS = 8  # past these, each design gets more episodes, which is faster than more designs
SET_EPISODES = 32  # on each design by default. With fewer, a step's fixed costs dominate
MOST_EPISODES = 128  # in a batch. Each part of a minibatch encodes all of its batch's designs
NETLIST_ENTRIES = 2**22  # in all batches together, as each keeps a copy


class TaskBatches:
    """The batches of a run on a tier or on one design: at least one for each thread."""

    def __init__(self, task: Task, settings: Settings, threads: int) -> None:
        head = settings.network().head
        length = episode_length(task.design)
        options = environment_options(task, settings)
        example = Episodes(head, task.tier, options, 1).reset()
        envs, self.minibatch = batch_sizes(example, settings, length, GROUP)
        wanted = max(threads, math.ceil(envs / MOST_EPISODES))
        self.count = min(wanted, envs // GROUP, max(1, NETLIST_ENTRIES // length**2))
        self.usual_steps = envs * length
        self._batches = [
            Episodes(head, task.tier, options, len(groups) * GROUP, GROUP)
            for groups in np.array_split(np.arange(envs // GROUP), self.count)
        ]

    def batch(self, update: int, index: int, random: np.random.Generator) -> Episodes:
        return self._batches[index]


class SetBatches:
    """Those of a run on designs and families, which take turns. None has a `held_out` design."""

    def __init__(self, tasks: TaskSet, held_out: TaskSet, settings: Settings) -> None:
        self._tasks = tasks.tasks
        self._held_out = [task.design for task in held_out.tasks if not task.family]
        self._settings = settings
        length = round(fmean(map(_longest_episode, self._tasks)))
        example = self._episodes_on(self._tasks[0].design, 1).reset()
        envs, self.minibatch = batch_sizes(example, settings, length, SET_DESIGNS * SET_EPISODES)
        self.count, self._width = _share_out(envs, is_fixed=settings.envs is not None)
        self.usual_steps = self.count * self._width * length
        # A design that has several turns in an update needs a batch for each.
        self._kept = {
            (member, 0): self._episodes_on(task.design, self._width)
            for member, task in enumerate(self._tasks)
        }

    def batch(self, update: int, index: int, random: np.random.Generator) -> Episodes:
        """Batch `index` of an update, which is counted from 1."""
        member = ((update - 1) * self.count + index) % len(self._tasks)
        task = self._tasks[member]
        if task.family:
            return self._episodes_on(self._draw(task, random), self._width)
        key = member, index // len(self._tasks)
        if key not in self._kept:
            self._kept[key] = self._episodes_on(task.design, self._width)
        return self._kept[key]

    def _draw(self, task: Task, random: np.random.Generator) -> Design:
        while True:
            design = task.design_of(int(random.integers(*DRAWN_SEEDS)))
            alike = (one for one in self._held_out if len(one.macros) == len(design.macros))
            if all(one.hash != design.hash for one in alike):
                return design

    def _episodes_on(self, design: Design, count: int) -> Episodes:
        options = self._settings.portable_options() | {"design": design}
        return Episodes(self._settings.network().head, None, options, count)


def _share_out(envs: int, is_fixed: bool) -> tuple[int, int]:
    """The designs in an update and the episodes on each: `envs` in all, or if not fixed, about."""
    groups = envs // GROUP
    each = max(1, min(groups // SET_DESIGNS, SET_EPISODES // GROUP), groups // ENOUGH_DESIGNS)
    while is_fixed and groups % each:
        each -= 1
    return groups // each, each * GROUP


def _longest_episode(task: Task) -> int:
    return task.most_macros if task.family else episode_length(task.design)


def environment_options(task: Task, settings: Settings) -> dict[str, Any]:
    options = settings.portable_options()
    if settings.exact:
        return options | {"design": task.design}
    if task.tier is None:
        return design_options(task.design, grid=settings.grid, **options)
    if settings.grid is not None or task.shaping.keys() - {"intent"}:
        raise InputError(
            f"the {task.tier} tier has its own die and grid; to change them, "
            f"train on one design, such as {task.tier}:7"
        )
    return options | without_none({"intent": task.design.intent})


def batch_sizes(
    inputs: Observation, settings: Settings, length: int, fewest_envs: int
) -> tuple[int, int]:
    """The episodes in an update, and the steps in a minibatch, from one episode's `inputs`."""
    network = settings.network()
    input_bytes = length * sum(array.nbytes for array in inputs.values())
    activations = inputs["allowed"].size * network.width
    usual = min(STEPS_PER_UPDATE // length, USUAL_INPUT_BYTES // input_bytes)
    fewest = min(fewest_envs, MOST_INPUT_BYTES // input_bytes // GROUP * GROUP)
    envs = settings.envs or _whole_groups(max(usual, fewest))
    minibatch = settings.minibatch or _whole_groups(
        min(MINIBATCH, USUAL_ACTIVATIONS // activations)
    )
    if (
        envs * input_bytes > MOST_INPUT_BYTES
        or max(envs, minibatch) * activations > MOST_ACTIVATIONS
    ):
        raise InputError(
            f"updates of {envs:,} episodes in minibatches of {minibatch:,} steps would take over "
            "4 GiB; lower envs, minibatch or width, or give the grid head a coarser grid"
        )
    return envs, minibatch


def _whole_groups(count: int) -> int:
    return max(1, round(count / GROUP)) * GROUP


# A step's reward is the rise in a *potential*: the objective so far, less a cost of violations.
VIOLATION_COST = 0.1  # of the first. The score's own 0.6 would drown all else
PROXY_WIRES = 0.4  # the proxy cost's wirelength over hpwl / scale


class ProgressColumns(NamedTuple):
    """The columns of the `progress` observation. Lengths and areas are shares of the die's."""

    share_placed: Array
    right: Array
    top: Array
    placed_area: Array
    scaled_hpwl: Array
    violations: Array
    dense_return: Array


Results = dict[str, Array]  # of the episodes, and empty until they end


def _add_score(potential: Array, progress: ProgressColumns, results: Results) -> None:
    potential -= results.get("penalty", 0.0)
    if results:  # before the end, area swings to no purpose
        area = progress.right * progress.top
        packing = np.minimum(1, progress.placed_area / area)
        compactness = np.maximum(0, 1 - area)
        potential += AREA_WEIGHT * (PACKING_WEIGHT * packing + COMPACTNESS_WEIGHT * compactness)
    potential -= HPWL_WEIGHT * np.minimum(1, progress.scaled_hpwl)


def _add_hpwl(potential: Array, progress: ProgressColumns, results: Results) -> None:
    potential -= results.get("penalty", 0.0)
    potential -= progress.scaled_hpwl


def _add_proxy(potential: Array, progress: ProgressColumns, results: Results) -> None:
    """Before the end, only the proxy cost's wirelength is known."""
    potential -= results.get("penalty", 0.0)
    potential -= results.get("proxy", PROXY_WIRES * progress.scaled_hpwl)


def _add_return(potential: Array, progress: ProgressColumns, results: Results) -> None:
    """The environment's own return, without what it charges for violations."""
    potential += progress.dense_return + progress.violations


# What adds an objective's share to the potential. Any other takes the environment's return.
POTENTIALS = {"score": _add_score, "hpwl": _add_hpwl, "proxy": _add_proxy}


def potential_of(episodes: Episodes, objective: str) -> Array:
    progress = ProgressColumns(*episodes.observation["progress"].T)
    potential: Array = -VIOLATION_COST * np.sqrt(progress.violations)
    base, _ = for_kernels(objective)
    POTENTIALS.get(base, _add_return)(potential, progress, episodes.results)
    potential -= episodes.results.get("terms", 0.0)
    return potential
