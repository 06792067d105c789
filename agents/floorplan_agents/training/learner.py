"""MaskablePPO on a task, one update at a time.

An update plays one whole episode in every environment, and takes its random numbers from the seed
and its own number. So a checkpoint needs neither episodes nor generators to resume exactly.
"""

from contextlib import closing
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger

from floorplan_agents.learned.episodes import Episodes
from floorplan_agents.learned.settings import GROUP, Settings
from floorplan_agents.task import Task
from floorplan_agents.training.actor_critic import ActorCritic
from floorplan_agents.training.groups import GroupBuffer, Groups
from floorplan_env.envs.options import design_options, stated
from floorplan_env.errors import InputError

STEPS_PER_UPDATE, MINIBATCH = 3_072, 512
TIER_EPOCHS, DESIGN_EPOCHS = 2, 3
ENTROPY_SCALE = {"list": 1.0, "grid": 0.1}  # a grid has thousands of bad cells to spread over
SHORT_EPISODE = 32  # in longer ones, the same entropy a step drowns what each step adds
# Usually and at most: the bytes of an update's inputs, and the numbers in a minibatch's layer.
STORED, MOST_STORED = 2**26, 2**30
HIDDEN, MOST_HIDDEN = 2**21, 2**25


class Learner:
    def __init__(self, task: Task, settings: Settings, device: str, threads: int) -> None:
        self._settings, self._logger, network = settings, Logger(None, []), settings.network()
        self._ease = 1.0
        length = sum(macro.fixed is None for macro in task.design.macros)
        envs, minibatch = _sizes(task, settings, length)
        scale = ENTROPY_SCALE[settings.head] * min(1, SHORT_EPISODE / length)
        self._entropy = settings.entropy * scale
        options = environment_options(task, settings) | {"threads": threads}
        self.episodes = Episodes(network.head, task.tier, options, envs, GROUP)
        self.steps_per_update = length * envs
        self._model = MaskablePPO(
            ActorCritic,
            Groups(self.episodes, settings.objective),
            learning_rate=lambda _: settings.learning_rate * self._ease,
            n_steps=length,
            batch_size=minibatch,
            n_epochs=settings.epochs or (TIER_EPOCHS if task.tier else DESIGN_EPOCHS),
            gamma=1.0,
            gae_lambda=settings.gae_lambda,
            rollout_buffer_class=GroupBuffer,
            policy_kwargs={"network": network, "episodes": self.episodes},
            seed=self._seed_of(0),
            device=_device(device),
        )
        self._model.set_logger(self._logger)
        assert isinstance(self._model.policy, ActorCritic)
        self.networks = self._model.policy

    def _seed_of(self, update: int) -> int:
        return int(np.random.SeedSequence([self._settings.seed, update]).generate_state(1)[0])

    def update(self, number: int) -> dict[str, float]:
        """Carry out update `number`, counted from 1, and give its figures."""
        self._ease = 1 / (1 + (number - 1) * self.steps_per_update / self._settings.decay_steps)
        self._model.ent_coef = self._entropy * self._ease
        self._model.set_random_seed(self._seed_of(number))
        self._model.learn(self.steps_per_update, log_interval=None)  # type: ignore[arg-type]
        losses = self._logger.name_to_value
        return figures_of(self.episodes, "episode") | {
            key: float(losses[key]) for key in losses if key != "train/n_updates"
        }


def figures_of(episodes: Episodes, group: str) -> dict[str, float]:
    keys = (key for key in episodes.results if key != "violations")
    return {f"{group}/{key}": float(episodes.results[key].mean()) for key in keys}


def environment_options(task: Task, settings: Settings) -> dict[str, Any]:
    options = stated(settings.model_dump(include={"objective", "order", "orientations"}))
    if task.tier is None:
        return design_options(task.design, grid=settings.grid, **options)
    if settings.grid is not None or task.shaping.keys() - {"intent"}:
        raise InputError(
            f"the {task.tier} tier has its own die and grid; to change them, "
            f"train on one design, such as {task.tier}:7"
        )
    return options | stated({"intent": task.design.intent})


def _sizes(task: Task, settings: Settings, length: int) -> tuple[int, int]:
    """The episodes in an update, and the steps in a minibatch."""
    network = settings.network()
    with closing(Episodes(network.head, task.tier, environment_options(task, settings), 1)) as one:
        inputs = one.reset()
    stored = length * sum(array.nbytes for array in inputs.values())
    hidden = inputs["allowed"].size * network.width
    envs = settings.envs or _groups(min(STEPS_PER_UPDATE // length, STORED // stored))
    minibatch = settings.minibatch or _groups(min(MINIBATCH, HIDDEN // hidden))
    if envs * stored > MOST_STORED or max(envs, minibatch) * hidden > MOST_HIDDEN:
        raise InputError(
            f"updates of {envs:,} episodes in minibatches of {minibatch:,} steps would take over "
            "4 GiB; lower envs, minibatch or width, or give the grid head a coarser grid"
        )
    return envs, minibatch


def _groups(count: int) -> int:
    return max(1, round(count / GROUP)) * GROUP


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
