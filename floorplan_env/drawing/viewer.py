"""What an environment's `render` calls: it gives an array, plain text or a window."""

import textwrap
from string import ascii_letters
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from floorplan_env.drawing.layout import Layout, lay_out, lay_out_frame
from floorplan_env.drawing.raster import rasterise
from floorplan_env.drawing.scene import compose
from floorplan_env.drawing.status import overlap_regions, refining, status_of
from floorplan_env.model.design import Design
from floorplan_env.model.geometry import Floats, blockage_corners, geometry
from floorplan_env.model.parts import Position
from floorplan_env.model.placement import Placement

if TYPE_CHECKING:
    from floorplan_env.drawing.window import Window
    from floorplan_env.envs.rendering import Refinement

SIZE = 800
TRAY_SHARE = 0.5

# Of the text picture, which has two characters to a square cell:
COLUMNS = 80
ROWS = 40
MAX_NAMES = 26
FREE = "."
CLUSTER = ":"
BLOCKAGE = "#"
OVERLAP = "!"
TERMINAL = "*"


class Viewer:
    """Renders placements as `rgb_array`, `ansi` or `human`.

    A frame's shape depends only on the die and what is fixed around it, or with `one_shape` on
    neither, so it is the same in all of an environment's episodes. After the user closes the
    window, `human` draws nothing until `close` is called. A copy or an unpickled viewer opens its
    own window.
    """

    def __init__(self, mode: str, fps: float, one_shape: bool = False) -> None:
        self.mode = mode
        self.fps = fps
        self.one_shape = one_shape
        self._window: Window | None = None
        self._laid_out: tuple[Design, Layout] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Viewer, (self.mode, self.fps, self.one_shape)

    def render(
        self,
        placement: Placement,
        next_macro: str | None = None,
        refinement: "Refinement | None" = None,
    ) -> NDArray[np.uint8] | str | None:
        if self.mode == "ansi":
            return text_picture(placement, next_macro, refinement)
        if self._window and self._window.dismissed:
            return None
        layout = self._layout(placement.design, with_tray=refinement is None)
        scene = compose(
            placement, layout, next_macro=next_macro, refinement=refinement, hierarchy=False
        )
        image = rasterise(scene)
        if self.mode == "rgb_array":
            return np.array(image)
        if self._window is None:
            from floorplan_env.drawing.window import Window

            self._window = Window(self.fps)
        self._window.show(image, f"floorplan: {placement.design.name}")
        return None

    def _layout(self, design: Design, with_tray: bool) -> Layout:
        if self._laid_out is None or self._laid_out[0] is not design:
            if self.one_shape:
                layout = lay_out_frame(design, SIZE, TRAY_SHARE * with_tray)
            else:
                layout = lay_out(Placement(design, {}), SIZE, with_tray=with_tray, share=TRAY_SHARE)
            self._laid_out = design, layout
        return self._laid_out[1]

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None


def text_picture(
    placement: Placement, next_macro: str | None = None, refinement: "Refinement | None" = None
) -> str:
    """The caption, the die with y up, and a key. A small whole-number die has a row to a unit."""
    design = placement.design
    nodes = geometry(placement)
    status = status_of(placement)
    if refinement:
        status = refining(status, refinement)
    die = np.array([design.die.width, design.die.height])
    scale = ROWS / die.max()
    if 1 < scale <= 5 and not (die % 1).any():
        scale = 1.0
    shape = np.fmax(1, np.round(die * scale * (COLUMNS / ROWS, 1))).astype(int)
    cells = np.pad(np.full(shape[::-1], FREE), 1, constant_values="|")
    cells[[0, -1]] = "-"
    cells[:: shape[1] + 1, :: shape[0] + 1] = "+"

    def paint(rects: Floats, marks: str) -> None:
        """Whatever is on the die takes at least a cell."""
        for i in np.flatnonzero(((rects[:, :2] < die) & (rects[:, 2:] > 0)).all(axis=1)):
            low, high = (rects[i].reshape(2, 2).clip(0, die) / die * shape + 0.5).astype(int)
            left, bottom = low = np.fmin(low, shape - 1)
            right, top = np.fmax(high, low + 1)
            cells[bottom + 1 : top + 1, left + 1 : right + 1] = marks[i % len(marks)]

    macros = len(design.macros)
    count = len(design.macros) + len(design.clusters)
    rects = np.hstack([nodes.low, nodes.high])
    letters = _letters(design)
    paint(rects[macros:count], CLUSTER)
    paint(np.hstack(blockage_corners(design)), BLOCKAGE)
    paint(rects[:macros], letters)
    paint(overlap_regions(design, nodes, status.offenders, np.append([0, 0], die)), OVERLAP)
    for point in nodes.low[count:]:
        x, y = np.where(point <= 0, 0, 1 + point.clip(0, die) / die * shape).astype(int)
        cells[y, x] = TERMINAL

    kinds = {CLUSTER: "cluster", BLOCKAGE: "blockage", OVERLAP: "overlap", TERMINAL: "terminal"}
    key = [f"{mark}={kind}" for mark, kind in kinds.items() if mark in cells]
    if macros <= MAX_NAMES:
        key += [
            f"{letter}={macro.name}{'(fixed)' * (macro.fixed is not None)}"
            for letter, macro, placed in zip(letters, design.macros, nodes.placed, strict=False)
            if placed and (letter != macro.name or macro.fixed is not None)
        ]
    lines = [f"{status.verdict} | {design.name}", status.figures.replace("·", "|")]
    lines += ["".join(row) for row in cells[::-1]]
    lines += textwrap.wrap("  ".join(key), COLUMNS)
    if status.offenders:
        lines.append(textwrap.shorten(f"at fault: {', '.join(sorted(status.offenders))}", COLUMNS))
    lines += [
        f"next: {macro.name}, {macro.width:g} x {macro.height:g}{', soft' * bool(macro.aspect)}"
        for macro in design.macros
        if macro.name == next_macro
    ]
    if refinement:
        lines += _moves_in_words(refinement.lifted, placement)
    return "\n".join(lines) + "\n"


def _moves_in_words(lifted: Placement, placement: Placement) -> list[str]:
    def words(at: Position) -> str:
        shape = f" {at.width:g} x {at.height:g}" if at.width else ""
        return f"({at.x:g}, {at.y:g}) {at.orientation}{shape}"

    lines = []
    for name, before in lifted.macros.items():
        now = placement.macros[name]
        where = "stayed at" if now == before else f"moved from {words(before)} to"
        lines.append(f"{name} {where} {words(now)}")
    return lines


def _letters(design: Design) -> str:
    """The macros' own names if all are letters; otherwise the alphabet, repeated as needed."""
    names = [macro.name for macro in design.macros]
    if all(len(name) == 1 and name in ascii_letters for name in names):
        return "".join(names)
    return "".join(ascii_letters[i % len(ascii_letters)] for i in range(len(names)))
