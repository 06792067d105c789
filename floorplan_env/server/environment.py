"""One client's episodes."""

from contextvars import ContextVar
from importlib.metadata import version
from typing import Any
from uuid import uuid4

import orjson

from floorplan_env.envs.single import FloorplanEnv
from floorplan_env.errors import EpisodeError
from floorplan_env.game.game import OBS_KEYS, Game
from floorplan_env.game.observations import RULES, Observer
from floorplan_env.server.messages import (
    FloorplanAction,
    FloorplanObservation,
    FloorplanState,
    Reset,
    checked_reset,
)
from floorplan_env.server.openenv_core import Environment, EnvironmentMetadata

NAME = "floorplan"
# The environment of the WebSocket whose asyncio task is running, from its first reset on.
CURRENT: ContextVar["FloorplanEnvironment | None"] = ContextVar("environment")


class FloorplanEnvironment(Environment[FloorplanAction, FloorplanObservation, FloorplanState]):
    """One client's game, as OpenEnv serves it.

    A reward is the change in running score. A call that raises has changed nothing.
    """

    SUPPORTS_CONCURRENT_SESSIONS = True
    REQUIRES_SINGLE_THREAD_EXECUTOR = True  # or each client would get a thread to be created in

    def __init__(self) -> None:
        super().__init__()
        self._asked = Reset()
        self._episode_id: str | None = None
        self._observer: Observer | None = None
        self._envs: dict[tuple[str, bool], FloorplanEnv] = {}

    def reset(self, /, *_: Any, **arguments: Any) -> FloorplanObservation:
        asked = checked_reset(arguments)
        reference = asked.seed is None
        kind = asked.task, reference
        if kind not in self._envs:
            self._envs[kind] = FloorplanEnv(tier=asked.task, reference=reference, obs_keys=OBS_KEYS)
        self._observer = Observer(Game(self._envs[kind], asked.seed))
        self._asked = asked
        self._episode_id = asked.episode_id or str(uuid4())
        return _observation(self._observer, 0.0)

    def step(self, action: FloorplanAction, *_: Any, **__: Any) -> FloorplanObservation:
        if self._observer is None:
            raise EpisodeError(
                "this connection has no episode; send a reset first. "
                "An episode does not outlast a connection that was lost or left idle"
            )
        game = self._observer.game
        if game.done:
            raise EpisodeError("the episode has ended; send a reset before the next step")
        return _observation(self._observer, game.step(action.move))

    def reply_to(self, action: FloorplanAction) -> str | None:
        """OpenEnv's reply to a step, without its models. None for a step that it must refuse."""
        if self._observer is None or self._observer.game.done:
            return None
        reward = self._observer.game.step(action.move)
        fields = self._observer.observation()
        metadata = {key: value for key, value in fields["metadata"].items() if key != "occupancy"}
        done = self._observer.game.done
        data = {"observation": fields, "reward": reward, "done": done, "metadata": metadata}
        return orjson.dumps({"type": "observation", "data": data}).decode()

    # Handing these to a thread, as OpenEnv otherwise would, takes longer than they do.
    async def reset_async(self, /, *_: Any, **arguments: Any) -> FloorplanObservation:
        CURRENT.set(self)
        return self.reset(**arguments)

    async def step_async(self, action: FloorplanAction, *_: Any, **__: Any) -> FloorplanObservation:
        return self.step(action)

    @property
    def state(self) -> FloorplanState:
        if self._observer is None:
            return FloorplanState()
        parts = self._observer.game.parts
        count = len(self._observer.game.played)
        return FloorplanState(
            episode_id=self._episode_id,
            step_count=count,
            task_name=self._asked.task,
            placed_count=count,
            total_overlap_count=parts.violations,
            current_bounding_area=parts.area,
            current_wirelength=parts.hpwl,
        )

    def get_metadata(self) -> EnvironmentMetadata:
        return EnvironmentMetadata(name=NAME, description=RULES, version=version("floorplan-env"))


def _observation(observer: Observer, reward: float) -> FloorplanObservation:
    fields = observer.observation()
    grid = fields["metadata"].pop("occupancy")
    return FloorplanObservation(**fields, occupancy=grid, reward=reward, done=observer.game.done)
