"""MaskablePPO on a task, one update at a time.

An update plays one whole episode in every environment, and takes its random numbers from the seed
and its own number. So a checkpoint needs neither episodes nor generators to resume exactly.
"""

from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger

from floorplan_agents.learned.settings import Settings
from floorplan_agents.learned.shortlist import FEATURES, LENGTH, OBS_KEYS
from floorplan_agents.task import Task, design_options
from floorplan_agents.training.actor_critic import ActorCritic
from floorplan_agents.training.groups import GROUP, Groups
from floorplan_env.envs.registration import env_id
from floorplan_env.errors import InputError
from floorplan_env.limits import MAX_BATCH_BYTES
from floorplan_env.sb3 import FloorplanVecEnv

STEPS_PER_UPDATE = 3_072
OBSERVATION_BYTES = 2**28  # what a batch may take when its size is ours to choose


class Learner:
    def __init__(self, task: Task, settings: Settings, device: str, threads: int) -> None:
        self.seed, self.logger = settings.seed, Logger(None, [])
        length = sum(macro.fixed is None for macro in task.design.macros)
        self.groups = Groups(_make_envs(task, settings, length, threads), task.tier is None)
        self.steps_per_update = length * self.groups.num_envs
        minibatches = min(settings.minibatches, self.steps_per_update // 2)
        self.model = MaskablePPO(
            ActorCritic,
            self.groups,
            learning_rate=settings.learning_rate,
            n_steps=length,
            batch_size=_batch_size(self.steps_per_update, minibatches),
            n_epochs=settings.epochs,
            gamma=1.0,
            gae_lambda=settings.gae_lambda,
            ent_coef=settings.entropy,
            seed=self._seed_of(0),
            device=_device(device),
        )
        self.model.set_logger(self.logger)
        assert isinstance(self.model.policy, ActorCritic)
        self.networks = self.model.policy

    def _seed_of(self, update: int) -> int:
        return int(np.random.SeedSequence([self.seed, update]).generate_state(1)[0])

    def update(self, number: int) -> dict[str, float]:
        """Carry out update `number`, counted from 1, and give its figures."""
        self.model.set_random_seed(self._seed_of(number))
        self.model.learn(self.steps_per_update, log_interval=None)  # type: ignore[arg-type]
        results = self.groups.results
        figures = {
            f"episode/{key}": float(np.mean([result[key] for result in results]))
            for key in ("score", "legal", "hpwl", "area")
        }
        losses = self.logger.name_to_value
        return figures | {key: float(losses[key]) for key in losses if key != "train/n_updates"}


def _make_envs(task: Task, settings: Settings, length: int, threads: int) -> FloorplanVecEnv:
    options: dict[str, Any] = settings.model_dump(include={"objective", "order", "orientations"})
    if task.tier is None:
        options = design_options(task.design, grid=settings.grid, **options)
    elif settings.grid is not None or task.dead_space is not None:
        raise InputError(
            f"the {task.tier} tier has its own die and grid; to change them, "
            f"train on one design, such as {task.tier}:7"
        )

    def make(count: int) -> FloorplanVecEnv:
        return FloorplanVecEnv(
            env_id(task.tier), count, obs_keys=OBS_KEYS, threads=threads, **options
        )

    count = settings.envs
    if count is None:
        size = sum(array.nbytes for array in make(1).vector_env.reset()[0].values())
        count = min(STEPS_PER_UPDATE // length, OBSERVATION_BYTES // size)
        count = max(1, count // GROUP) * GROUP
    if count * length * LENGTH * FEATURES * 4 > MAX_BATCH_BYTES:
        raise InputError(f"an update of {count:,} episodes would take over 4 GiB; use fewer envs")
    return make(count)


def _batch_size(steps: int, minibatches: int) -> int:
    """PPO divides by a minibatch's deviation, so the last one must not be a single step."""
    size = -(-steps // minibatches)
    while steps % size == 1:
        size += 1
    return size


def _device(name: str) -> torch.device:
    """SB3 would fall back to the CPU without a word."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError, TypeError):
        raise InputError(
            f"torch cannot use the device {name!r} here; choose cpu, auto, or a GPU that it sees"
        ) from None
    return device
