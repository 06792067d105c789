"""Creates an environment's viewer. The drawing package is imported only if one is needed."""

from collections.abc import Callable
from typing import Any, Protocol

from gymnasium.envs.registration import load_env_creator

from floorplan_env.errors import check_choice
from floorplan_env.model.placement import Placement

METADATA: dict[str, Any] = {"render_modes": ["rgb_array", "human", "ansi"], "render_fps": 8}


class Viewer(Protocol):
    def render(self, placement: Placement) -> Any: ...

    def close(self) -> None: ...


def make_viewer(mode: str | None) -> Viewer | None:
    if mode is None:
        return None
    check_choice("render_mode", mode, METADATA["render_modes"])
    create: Callable[..., Any] = load_env_creator("floorplan_env.drawing.viewer:Viewer")
    viewer: Viewer = create(mode, METADATA["render_fps"])
    return viewer
