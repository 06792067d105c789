"""Picture files: PNG, SVG, and a GIF of the macros arriving. The extension chooses the format."""

import io
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from floorplan_env.drawing import palette
from floorplan_env.drawing.critical import MAX_PATHS
from floorplan_env.drawing.heat import SHADES, TITLES, Heat, heat_of
from floorplan_env.drawing.layout import lay_out
from floorplan_env.drawing.raster import rasterise
from floorplan_env.drawing.scene import compose
from floorplan_env.drawing.shapes import Colour, Scene
from floorplan_env.drawing.status import waiting
from floorplan_env.drawing.svg import svg_document
from floorplan_env.errors import InputError, check_choice
from floorplan_env.files import StrPath, as_path, check_writable, write_atomically
from floorplan_env.limits import checked_int
from floorplan_env.model.placement import Placement

MIN_SIZE = 200
MAX_SIZE = 4_096

# Of a GIF:
MIN_STEPS = 4
MAX_STEPS = 50
MAX_WORK = 150_000  # macros drawn over all steps, where ten pins count as one
MAX_PIXELS = 150_000_000
RUN_MS = 6_000
SLOWEST_MS = 500
HOLD_MS = 3_000


def save_picture(
    placement: Placement,
    path: StrPath,
    *,
    size: int = 1_000,
    nets: bool | None = None,
    heat: str | None = None,
    paths: int | None = None,
) -> None:
    """Draw a placement as `.png`, `.svg` or `.gif`, atomically.

    `size` is the longer side in pixels, from 200 to 4,096; both sides round to even numbers. Macros
    that a placement leaves out wait in a tray, so `Placement(design, {})` shows a design. A GIF
    shows the macros arriving in the placement's order. Macros whose names have a `/` hierarchy are
    coloured by it, and a dark bar marks each edge that has pins.

    `heat` is `"density"` or `"congestion"`: that map of the proxy cost, under the macros' outlines.
    The map is of the cells, if `place_cells` has placed them. Nets are drawn by default, except
    with cells or a heat map.

    `paths` is how many critical paths to draw, up to 100. By default it is three if the design or
    its intent has a clock and every macro is placed, except over a heat map.
    """
    if not isinstance(placement, Placement):
        raise InputError(
            f"placement is {placement!r:.60}; give a Placement, or Placement(design, {{}}) for none"
        )
    size = checked_int("size", size, MIN_SIZE, MAX_SIZE)
    if not isinstance(nets, bool | None):
        raise InputError(f"nets is {nets!r:.60}; give True or False")
    if heat is not None:
        check_choice("heat", heat, TITLES)
    if paths is not None:
        paths = checked_int("paths", paths, 0, MAX_PATHS)
    elif heat:
        paths = 0
    check_picture_path(path)
    path = as_path(path)
    nets = heat is None and placement.cells is None if nets is None else nets
    picture = _Picture(placement, size, nets, heat_of(placement, heat) if heat else None, paths)
    write_atomically(path, _FORMATS[path.suffix.lower()](picture))


def check_picture_path(path: StrPath) -> None:
    """Refuse now a path that `save_picture` would refuse later."""
    path = as_path(path)
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: not a picture format; end the name in .png, .svg or .gif")
    check_writable(path)


class _Picture(NamedTuple):
    """The checked arguments of `save_picture`."""

    placement: Placement
    size: int
    nets: bool
    heat: Heat | None
    paths: int | None

    def scene(self) -> Scene:
        layout = lay_out(self.placement, self.size, with_tray=bool(waiting(self.placement)))
        return compose(self.placement, layout, nets=self.nets, heat=self.heat, paths=self.paths)


def _png(picture: _Picture) -> bytes:
    stream = io.BytesIO()
    rasterise(picture.scene(), samples=3 if picture.size <= 2_000 else 2).save(stream, "PNG")
    return stream.getvalue()


def _svg(picture: _Picture) -> bytes:
    return svg_document(picture.scene())


def _gif(picture: _Picture) -> bytes:
    """The first frame has only fixed macros; the last, which is held, adds clusters and paths."""
    placement = picture.placement
    design = placement.design
    layout = lay_out(placement, picture.size, with_tray=True)
    fixed = {macro.name for macro in design.macros if macro.fixed is not None}
    start = [(name, at) for name, at in placement.macros.items() if name in fixed]
    arriving = [(name, at) for name, at in placement.macros.items() if name not in fixed]
    work = len(design.macros) + len(design.terminals) + design.pin_count // 10
    affordable = min(MAX_STEPS, MAX_WORK // work, MAX_PIXELS // (layout.width * layout.height))
    steps = min(len(arriving), max(MIN_STEPS, affordable))

    def frame(step: int) -> Image.Image:
        shown = placement
        paths = picture.paths
        if step < steps:
            macros = dict(start + arriving[: len(arriving) * step // steps])
            shown = replace(placement, macros=macros, clusters={})
            paths = 0
        return rasterise(compose(shown, layout, nets=picture.nets, heat=picture.heat, paths=paths))

    flat_colours = list(palette.COLOURS)
    if picture.heat:
        flat_colours += SHADES
    if picture.paths or design.timing or design.intent:
        flat_colours += palette.TIMING_COLOURS
    if design.constraints:
        flat_colours += palette.CONSTRAINT
    samples = {step: frame(step) for step in {steps // 2, steps}}
    colours = gif_palette(list(samples.values()), flat_colours)
    first, *others = (
        (samples.get(step) or frame(step)).quantize(palette=colours, dither=Image.Dither.NONE)
        for step in range(steps + 1)
    )
    pause = min(SLOWEST_MS, RUN_MS // max(steps, 1) // 10 * 10)
    stream = io.BytesIO()
    first.save(
        stream,
        "GIF",
        save_all=True,
        append_images=others,
        duration=[pause] * steps + [HOLD_MS] if steps else HOLD_MS,
        loop=0,
        palette=bytes(colours.getpalette() or ()),
        optimize=True,
    )
    return stream.getvalue()


def gif_palette(samples: list[Image.Image], exact: list[Colour]) -> Image.Image:
    """One palette for every frame: the flat colours exactly, and the blends that samples show."""
    flat = np.array([colour[:3] for colour in exact])
    seen = [colour for image in samples for _, colour in image.getcolors(2**24) or ()]
    distinct = Image.fromarray(np.unique(np.array(seen, np.uint8), axis=0)[None])
    blends = np.reshape(distinct.quantize(255 - len(flat)).getpalette() or (), (-1, 3))
    # Pillow matches colours coarsely, and would take a near blend for a flat colour.
    blends = blends[np.linalg.norm(blends[:, None] - flat, axis=2).min(axis=1) > 11]
    colours = Image.new("P", (1, 1))
    colours.putpalette(np.unique(np.vstack([flat, blends]), axis=0).astype(np.uint8).tobytes())
    return colours


_FORMATS = {".png": _png, ".svg": _svg, ".gif": _gif}
