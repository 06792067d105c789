"""MaskablePPO on a set of designs of any sizes, in `Design-v1`.

An update plays a few designs one after another, with a batch of episodes on each. So nothing is
padded. Each design then counts alike in the losses: its rewards and advantages are divided by their
own spread, which takes out its units, and its steps share the weight of one design between them.
"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from sb3_contrib.common.maskable.buffers import MaskableDictRolloutBufferSamples
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from torch import Tensor

from floorplan_agents.learned.episodes import Episodes, episode_length
from floorplan_agents.learned.graph import NetlistGraph
from floorplan_agents.learned.settings import GROUP, Settings
from floorplan_agents.protocols import Observation
from floorplan_agents.task import DRAWN_SEEDS, Task, TaskSet
from floorplan_agents.training.ppo import (
    TIER_EPOCHS,
    BaseLearner,
    GroupedRolloutBuffer,
    GroupedVecEnv,
    batch_sizes,
    entropy_share,
    figures_of,
)
from floorplan_env import Design
from floorplan_env.kernels.records import Array

FEWEST_TURNS = 4  # designs in an update by default, so that no one of them steers it
ENOUGH_TURNS = 8  # past these, each design gets more episodes, which is faster than more designs
LEAST_SPREAD = 1e-6  # below it, a design's episodes differ only by rounding


class SetLearner(BaseLearner):
    """Learns on designs and families, which take turns. It never draws a `held_out` design."""

    def __init__(self, tasks: TaskSet, held_out: TaskSet, settings: Settings, device: str) -> None:
        self._tasks = tasks.tasks
        self._held_out = [task.design for task in held_out.tasks if not task.family]
        self._settings = settings
        length = round(fmean(map(_longest_episode, self._tasks)))
        example = _episodes_on(self._tasks[0].design, settings, 1).reset()
        envs, minibatch = batch_sizes(example, settings, length, FEWEST_TURNS * GROUP)
        self._turns, self._width = _share_out(envs, is_fixed=settings.envs is not None)
        self._kept = [_episodes_on(task.design, settings, self._width) for task in self._tasks]
        self.steps_per_update = self._turns * self._width * length
        self.seconds = 0.0  # that the last update spent in the environments
        self._env = SequentialVecEnv(self._kept[0], settings.objective)
        super().__init__(
            self._env,
            settings,
            device,
            n_steps=minibatch,  # until an update's designs are known
            batch_size=minibatch,
            n_epochs=settings.epochs or TIER_EPOCHS,
            normalize_advantage=False,
            rollout_buffer_class=BalancedRolloutBuffer,
        )

    def update(self, number: int, steps_before: int) -> dict[str, float]:
        """Carry out update `number`, counted from 1, and give its figures."""
        random = np.random.default_rng([self._settings.seed, number])
        turns = range((number - 1) * self._turns, number * self._turns)
        batches = [self._batch_of(turn % len(self._tasks), random) for turn in turns]
        self._env.plan(batches)
        length = sum(self._env.lengths)
        self._model.n_steps = length
        self._model.rollout_buffer.buffer_size = length
        self.steps_per_update = length * self._width
        stepping_before = sum(batch.seconds for batch in set(batches))
        losses = self._learn(number, steps_before, self._settings.entropy)
        self.seconds = sum(batch.seconds for batch in set(batches)) - stepping_before
        return {name: fmean(values) for name, values in self._env.figures.items()} | losses

    def _batch_of(self, index: int, random: np.random.Generator) -> Episodes:
        task = self._tasks[index]
        if not task.family:
            return self._kept[index]
        while True:
            design = task.design_of(int(random.integers(*DRAWN_SEEDS)))
            alike = (one for one in self._held_out if len(one.macros) == len(design.macros))
            if all(one.hash != design.hash for one in alike):
                return _episodes_on(design, self._settings, self._width)


def _share_out(envs: int, is_fixed: bool) -> tuple[int, int]:
    """The designs in an update and the episodes on each: `envs` in all, or if not fixed, about."""
    groups = envs // GROUP
    each = max(1, groups // ENOUGH_TURNS)
    while is_fixed and groups % each:
        each -= 1
    return groups // each, each * GROUP


def _episodes_on(design: Design, settings: Settings, count: int) -> Episodes:
    options = settings.portable_options() | {"design": design}
    return Episodes(settings.network().head, None, options, count)


def _longest_episode(task: Task) -> int:
    return task.most_macros if task.family else episode_length(task.design)


class SequentialVecEnv(GroupedVecEnv):
    """Plays the batches of a `plan` one after another, each on its own design."""

    def __init__(self, example: Episodes, objective: str) -> None:
        self.plan([example])
        super().__init__(example, objective)

    def plan(self, batches: Sequence[Episodes]) -> None:
        """Set what is played from the next reset on."""
        self._batches = batches
        self.lengths = [batch.length for batch in batches]
        distinct = list(dict.fromkeys(batches))
        self._graphs = tuple(batch.graph for batch in distinct)
        rows = np.cumsum([0, *(graph.nodes.shape[1] for graph in self._graphs)])
        self._first_rows = dict(zip(distinct, rows.tolist(), strict=False))
        self.figures: dict[str, list[float]] = defaultdict(list)  # of each batch that has ended

    def graphs(self) -> tuple[NetlistGraph, ...]:
        return self._graphs

    def reset(self) -> Observation:
        return self._begin(0)

    def _begin(self, turn: int) -> Observation:
        self._turn = turn
        self._episodes = self._batches[turn]
        return super().reset()

    def step_wait(self) -> VecEnvStepReturn:
        inputs, rewards, ended, infos = super().step_wait()
        if ended[0]:
            for name, value in figures_of(self._episodes, "episode").items():
                self.figures[name].append(value)
            if self._turn + 1 < len(self._batches):
                inputs = self._begin(self._turn + 1)
        return inputs, rewards, ended, infos

    def _observe(self, inputs: Observation) -> Observation:
        length = self.lengths[self._turn]
        weight = np.full((self._episodes.count, 1), fmean(self.lengths) / length, np.float32)
        return super()._observe(inputs) | {
            "macro": inputs["macro"] + self._first_rows[self._episodes],
            "weight": weight,
            "entropy_weight": weight * entropy_share(length),
        }


class BalancedRolloutBuffer(GroupedRolloutBuffer):
    """Scales each design's rewards and advantages by its own spread and its `weight` input."""

    def compute_returns_and_advantage(self, last_values: Tensor, dones: Array) -> None:
        starts = np.flatnonzero(self.episode_starts[:, 0])[1:]
        for rewards in np.split(self.rewards, starts):
            rewards /= max(rewards.std() * len(rewards) ** 0.5, LEAST_SPREAD)
        super().compute_returns_and_advantage(last_values, dones)
        for advantages in np.split(self.advantages, starts):
            advantages /= max(advantages.std(), LEAST_SPREAD)
        self.advantages *= self.observations["weight"][..., 0]

    def _samples(self, chosen: Array) -> MaskableDictRolloutBufferSamples:
        """`ActorCritic` scales its values likewise, which weighs their squared error."""
        samples = super()._samples(chosen)
        weight: Any = samples.observations["weight"][:, 0]
        return samples._replace(returns=samples.returns * weight.sqrt())
