"""Episodes that each run under one version of a store."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import SyncVectorEnv, VectorEnv, VectorWrapper

from floorplan_env.errors import InputError
from planner_wrapper.intent.view import IntentView


class PinIntent(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Pins the store's head at each reset, so that a new version holds from the next episode.

    It also takes a vector environment, and gives a vector wrapper. A batch has one version at a
    time, which it pins whenever all its episodes begin together, as they do by themselves.
    A `FloorplanVecEnv` is pinned in place, and comes back as it is.
    """

    def __new__(cls, env: Any = None, store: Any = None) -> Any:
        if isinstance(env, VectorEnv):
            return _PinBatch(env, store)
        if isinstance(batch := getattr(env, "vector_env", None), VectorEnv):
            _follow(batch, store)
            return env
        return super().__new__(cls)

    def __init__(self, env: Any, store: IntentView) -> None:
        _follow(env, store)
        gym.utils.RecordConstructorArgs.__init__(self, store=store)
        gym.Wrapper.__init__(self, env)

    def action_masks(self) -> Any:
        return self.env.get_wrapper_attr("action_masks")()


class _PinBatch(VectorWrapper):
    def __init__(self, env: VectorEnv[Any, Any, Any], store: IntentView) -> None:
        _follow(env, store)
        super().__init__(env)

    def action_masks(self) -> Any:
        batch: Any = self.unwrapped
        if isinstance(batch, SyncVectorEnv):
            return np.stack(batch.call("action_masks"))
        return batch.action_masks()


def _follow(env: Any, store: IntentView) -> None:
    if not isinstance(store, IntentView):
        raise InputError(f"store is {store!r:.60}; give an IntentStore")
    inner = getattr(env, "unwrapped", None)
    envs: list[Any] = inner.envs if isinstance(inner, SyncVectorEnv) else [env]
    for one in envs:
        if not hasattr(getattr(one, "unwrapped", None), "follow_intent"):
            raise InputError(
                f"{one!r:.60} is no Floorplan environment of this process; "
                "for an AsyncVectorEnv, wrap each of its environments"
            )
        one.unwrapped.follow_intent(store.intent)
