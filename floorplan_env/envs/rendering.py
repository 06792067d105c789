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
    def render(
        self, placement: Placement, next_macro: str | None, refinement: Refinement | None
    ) -> Any: ...

    def close(self) -> None: ...


def make_viewer(mode: str | None, reset_options: tuple[str, ...]) -> Viewer | None:
    """If a reset may choose the design, all frames have one shape, whatever the die."""
    if mode is None:
        return None
    check_choice("render_mode", mode, METADATA["render_modes"])
    create: Callable[..., Any] = load_env_creator("floorplan_env.drawing.viewer:Viewer")
    viewer: Viewer = create(mode, METADATA["render_fps"], "design" in reset_options)
    return viewer
