"""Creates an environment's viewer. The drawing package is imported only if one is needed."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from gymnasium.envs.registration import load_env_creator

from floorplan_env.errors import check_choice
from floorplan_env.model.placement import Placement

METADATA: dict[str, Any] = {"render_modes": ["rgb_array", "human", "ansi"], "render_fps": 8}


class Refinement(NamedTuple):
    """How far an episode of `Refine-v0` has come. Gains count from its start, as returns do."""

    lifted: Placement  # the last step's macros, where they were before it
    undone: bool  # whether they were put back there
    steps: int
    budget: int
    objective: str
    gain: float
    best_gain: float
    best_hpwl: float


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
