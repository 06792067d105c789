"""Batches of the planner's environments, whose steps run side by side on threads."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.vector import SyncVectorEnv

from floorplan_env.errors import InputError
from floorplan_env.kernels.records import Array
from floorplan_env.limits import checked_int
from planner_wrapper.execution.env import OptionsEnv
from planner_wrapper.execution.part_env import PartEnv
from planner_wrapper.options.searches import MAX_THREADS

MAX_ENVS = 4_096


class _Prefetched(gym.Wrapper[Any, Any, Any, Any]):
    """Gives the result of a step or a reset that is already `running`, if there is one."""

    running: Future[Any] | None = None

    def _result(self, otherwise: Callable[[], Any]) -> Any:
        running, self.running = self.running, None
        return running.result() if running else otherwise()

    def step(self, action: Any) -> Any:
        return self._result(partial(self.env.step, action))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return self._result(partial(self.env.reset, seed=seed, options=options))


class ThreadedVectorEnv(SyncVectorEnv):
    """`num_envs` episodes, of which `workers` step at once: by default, one for each core.

    The kernels release the interpreter's lock, so threads suffice, and the results do not depend
    on how many there are. An episode that has ended is reset by the next step.
    """

    single: ClassVar[type[OptionsEnv | PartEnv]]

    def __init__(self, num_envs: int = 1, workers: int | None = None, **options: Any) -> None:
        count = checked_int("num_envs", num_envs, 1, MAX_ENVS)
        workers = min(os.cpu_count() or 1, MAX_THREADS) if workers is None else workers
        self._pool = ThreadPoolExecutor(checked_int("workers", workers, 1, MAX_THREADS), "episode")
        self._singles = [self.single(**options) for _ in range(count)]
        self._wrappers = [_Prefetched(env) for env in self._singles]
        super().__init__([partial(self._wrappers.__getitem__, i) for i in range(count)])

    def action_masks(self) -> Array:
        return np.stack([env.action_masks() for env in self._singles])

    def step(self, actions: Any) -> Any:
        if np.shape(actions) != (self.num_envs,):
            raise InputError(f"the actions are {actions!r:.60}; give {self.num_envs}, in a row")
        checked = [env.checked(one) for env, one in zip(self._singles, actions, strict=True)]
        for wrapper, action, has_ended in zip(
            self._wrappers, checked, self._autoreset_envs, strict=True
        ):
            env = wrapper.env
            wrapper.running = self._pool.submit(
                env.reset if has_ended else partial(env.step, action)
            )
        try:
            return super().step(actions)
        finally:  # after an error, no episode is left running
            for wrapper in self._wrappers:
                if running := wrapper.running:
                    wrapper.running = None
                    running.exception()

    def close_extras(self, **kwargs: Any) -> None:
        self._pool.shutdown()
        super().close_extras(**kwargs)


class OptionsVectorEnv(ThreadedVectorEnv):
    """`num_envs` episodes of `OptionsEnv`, of which `workers` step at once, on threads."""

    single = OptionsEnv


class PartVectorEnv(ThreadedVectorEnv):
    """`num_envs` episodes of `PartEnv`, of which `workers` step at once, on threads."""

    single = PartEnv
