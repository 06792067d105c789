"""MaskablePPO on `Floorplan/Options-v0`, with a new `soc` design for each episode."""

from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import Any

import gymnasium as gym
import numpy as np

from floorplan_agents.protocols import Observation, Progress
from floorplan_agents.task import DRAWN_SEEDS
from floorplan_env.errors import needs_extra
from floorplan_env.files import StrPath, as_path
from floorplan_env.kernels.records import Array
from floorplan_env.limits import checked_int
from floorplan_env.outputs import FileKind, check_output
from planner_wrapper.execution.env import USUAL_GOAL, OptionsEnv
from planner_wrapper.goals.goal import Goal
from planner_wrapper.learned.policy import FORMAT, OptionsPolicy, features

ROLLOUT = 256
MINIBATCH = 64
EPOCHS = 8
LEARNING_RATE = 0.002
ENTROPY = 0.005
GAE_LAMBDA = 0.8
# The ranges from which each episode draws its slack to reach, and its units of work.
SLACKS_PS = (-50, 20)
BUDGETS = (60_000, 400_000)


class _Features(gym.ObservationWrapper[Array, Any, Observation]):
    """Flattens observations and, if the goal `varies`, draws a slack and a budget at each reset."""

    def __init__(self, env: OptionsEnv, varies: bool) -> None:
        super().__init__(env)
        self._own = env
        self._varies = varies
        self._random = np.random.default_rng(0)
        self._actions = len(env.action_names)
        self.action_masks = env.action_masks
        shape = self.observation(env.observation_space.sample()).shape
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, shape, np.float32)

    def observation(self, observation: Observation) -> Array:
        return features(observation, self._actions)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, Any]:
        """Reset with a seed from a range that no evaluation uses."""
        if self._varies:
            self._random = self._random if seed is None else np.random.default_rng(seed)
            quality = {"timing_slack_ps": self._random.uniform(*SLACKS_PS)}
            self._own.goal = Goal(USUAL_GOAL.target, USUAL_GOAL.constraints, quality)
            self._own.budget = round(self._random.uniform(*BUDGETS))
        return super().reset(seed=None if seed is None else DRAWN_SEEDS[0] + seed)


def _make(options: dict[str, Any]) -> gym.Env[Array, Any]:
    return _Features(OptionsEnv(**options), not options.keys() & {"goal", "budget"})


def train_options(
    out: StrPath,
    *,
    steps: int = 20_000,
    seed: int = 0,
    processes: int = 1,
    progress: Progress | None = None,
    **options: Any,
) -> OptionsPolicy:
    """Train for so many calls of options, and keep the policy in `out` after each update.

    Further keywords are those of the environment. With no `goal` or `budget` among them, each
    episode draws its own slack to reach and its own budget.
    """
    with needs_extra("train"):
        import torch
        from sb3_contrib import MaskablePPO
        from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor

    path = as_path(out)
    check_output(path, FileKind("a policy over options", FORMAT))
    steps = checked_int("steps", steps, 1, 10**12)
    seed = checked_int("seed", seed, 0, 2**31)
    processes = checked_int("processes", processes, 1, 64)
    makers: list[Callable[[], Any]] = [partial(_make, options)] * processes
    envs = VecMonitor((SubprocVecEnv if processes > 1 else DummyVecEnv)(makers), None, ("met",))
    threads = torch.get_num_threads()
    rollout = max(2, min(ROLLOUT, steps) // processes)
    torch.set_num_threads(1)
    done = 0
    try:
        model = MaskablePPO(
            "MlpPolicy",
            envs,
            learning_rate=lambda _: LEARNING_RATE * max(0.1, 1 - done / steps),
            n_steps=rollout,
            batch_size=min(MINIBATCH, rollout * processes),
            n_epochs=EPOCHS,
            gamma=1.0,
            gae_lambda=GAE_LAMBDA,
            ent_coef=ENTROPY,
            seed=seed,
            device="cpu",
        )
        while done < steps:
            model.learn(rollout * processes, reset_num_timesteps=False)
            done = model.num_timesteps
            linear = [*list(model.policy.mlp_extractor.policy_net)[::2], model.policy.action_net]
            arrays = [[p.detach().numpy().copy() for p in layer.parameters()] for layer in linear]
            policy = OptionsPolicy([(weight, bias) for weight, bias in arrays])
            policy.save(path, steps=done, seed=seed, processes=processes)
            if progress and (ended := model.ep_info_buffer):
                mean_return = fmean(episode["r"] for episode in ended)
                met = fmean(episode["met"] for episode in ended)
                progress(done / steps, f"return {mean_return:.3f}, goal met {met:.0%}")
    finally:
        torch.set_num_threads(threads)
        envs.close()
    return policy
