"""Picture files. The extension chooses the format."""

import io
from pathlib import Path

from floorplan_env.drawing.animation import gif
from floorplan_env.drawing.critical import MAX_PATHS
from floorplan_env.drawing.heat import TITLES, Heat, heat_of
from floorplan_env.drawing.layout import lay_out
from floorplan_env.drawing.raster import rasterise
from floorplan_env.drawing.scene import compose
from floorplan_env.drawing.shapes import Scene
from floorplan_env.drawing.status import waiting
from floorplan_env.drawing.svg import svg_document
from floorplan_env.errors import InputError, check_choice
from floorplan_env.files import StrPath, as_path, check_writable, write_atomically
from floorplan_env.limits import checked_int
from floorplan_env.model.placement import Placement

MIN_SIZE = 200
MAX_SIZE = 4_096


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
    shows the macros arriving in the placement's order.

    `heat` is `"density"` or `"congestion"`: that map of the proxy cost, under the macros' outlines.
    Nets are drawn by default, except over a heat map.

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
    path = _checked(path)
    nets = heat is None if nets is None else nets
    draw = _FORMATS[path.suffix.lower()]
    shades = heat_of(placement, heat) if heat else None
    write_atomically(path, draw(placement, size, nets, shades, paths))


def check_picture_path(path: StrPath) -> None:
    """Refuse now a path that `save_picture` would refuse later."""
    _checked(path)


def _checked(path: StrPath) -> Path:
    path = as_path(path)
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: not a picture format; end the name in .png, .svg or .gif")
    check_writable(path)
    return path


def _still(
    placement: Placement, size: int, nets: bool, heat: Heat | None, paths: int | None
) -> Scene:
    layout = lay_out(placement, size, with_tray=bool(waiting(placement)))
    return compose(placement, layout, nets=nets, heat=heat, paths=paths)


def _png(
    placement: Placement, size: int, nets: bool, heat: Heat | None, paths: int | None
) -> bytes:
    stream = io.BytesIO()
    scene = _still(placement, size, nets, heat, paths)
    rasterise(scene, samples=3 if size <= 2_000 else 2).save(stream, "PNG")
    return stream.getvalue()


def _svg(
    placement: Placement, size: int, nets: bool, heat: Heat | None, paths: int | None
) -> bytes:
    return svg_document(_still(placement, size, nets, heat, paths))


_FORMATS = {".png": _png, ".svg": _svg, ".gif": gif}
