"""What an environment's `render` calls."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from floorplan_env.drawing.layout import Layout, lay_out
from floorplan_env.drawing.raster import rasterise
from floorplan_env.drawing.scene import compose
from floorplan_env.drawing.terminal import text_picture
from floorplan_env.model.design import Design
from floorplan_env.model.placement import Placement

if TYPE_CHECKING:
    from floorplan_env.drawing.window import Window

SIZE = 800
TRAY_SHARE = 0.5


class Viewer:
    """Renders placements as `rgb_array`, `ansi` or `human`.

    A frame's shape depends only on the die and what is fixed around it, so it is the same in all
    of an environment's episodes. After the user closes the window, `human` draws nothing until
    `close` is called. A copy or an unpickled viewer opens its own window.
    """

    def __init__(self, mode: str, fps: float) -> None:
        self.mode = mode
        self.fps = fps
        self._window: Window | None = None
        self._laid_out: tuple[Design, Layout] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Viewer, (self.mode, self.fps)

    def render(self, placement: Placement) -> NDArray[np.uint8] | str | None:
        if self.mode == "ansi":
            return text_picture(placement)
        if self.mode == "rgb_array":
            return np.array(self._image(placement))
        if self._window is None:
            from floorplan_env.drawing.window import Window

            self._window = Window(self.fps)
        if not self._window.dismissed:
            self._window.show(self._image(placement), f"floorplan: {placement.design.name}")
        return None

    def _image(self, placement: Placement) -> Image.Image:
        design = placement.design
        if self._laid_out is None or self._laid_out[0] is not design:
            layout = lay_out(Placement(design, {}), SIZE, with_tray=True, share=TRAY_SHARE)
            self._laid_out = design, layout
        return rasterise(compose(placement, self._laid_out[1]))

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None
