"""The sites, in rows and columns, on which the macros of one family may stand."""

from typing import NamedTuple

import numpy as np

from floorplan_env import Design
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import FreeSpace, pitch_of, turned_halo, up_to_pitch
from floorplan_env.model.constraints import Channel
from floorplan_env.model.fences import Corners
from floorplan_env.model.geometry import Flags, Floats
from floorplan_env.model.orientation import CODES, ORIENTATIONS, X_SIGNS, Y_SIGNS, oriented
from floorplan_env.model.relations import relations_of

MOST_LINES = 96  # of sites, on each axis
NEARBY = 2  # sites, from a family's middle: its grid lines up with a macro that stands so near
MOST_STRETCH = 0.08  # by which the spacing grows, so that the sites reach from edge to edge


class Layout(NamedTuple):
    """The choices that make one set of grids of many. The pairs are for x and for y."""

    widening: Floats  # of the channels, as a share of the spacing
    from_far_edge: Flags  # whether the sites start at the right or the top
    least_family: int  # fewer like macros get no grid


class SiteGrid(NamedTuple):
    """A site holds a macro with its halo, in any flip. Flips are numbered as in the kernel."""

    xs: Floats  # the sites' lower-left corners
    ys: Floats
    size: Floats  # of a site
    outline: Floats  # the size of a macro
    orientations: tuple[str, ...]  # by flip
    insets: Floats  # (4, 2): by flip, from a site's corner to its macro's
    allowed: Flags  # (4, rows, columns)


def flips_of(orientation: str) -> tuple[str, ...]:
    """The orientations with the same outline, in the kernel's order."""
    turn = CODES[orientation] % 2
    signs = {(X_SIGNS[code], Y_SIGNS[code]): ORIENTATIONS[code] for code in range(turn, 8, 2)}
    return tuple(signs[x, y] for y in (1, -1) for x in (1, -1))


def site_grid(
    design: Design, index: int, layout: Layout, taken: Corners, middle: Floats
) -> SiteGrid | None:
    """For the macro at `index` and its like, around the halos that are `taken`, about `middle`.

    None if its keep-outs leave it no room unturned.
    """
    macro = design.macros[index]
    arrays = arrays_of(design)
    pitch = pitch_of(design)
    gap = design.tolerance / 2
    orientations = flips_of(macro.orientations[0])
    outline = np.array(oriented(macro.width, macro.height, orientations[0]))
    margin = _channel_width(design, index) / 2
    halos = np.array([turned_halo(macro.halo, o) for o in orientations])
    halos = up_to_pitch(halos.clip(min=margin), pitch, gap)
    insets = halos[:, :2]
    size = up_to_pitch(outline, pitch, gap) + halos[0, :2] + halos[0, 2:]

    zone = arrays.oriented_zones[macro.name][CODES[macro.orientations[0]]]
    (least,), (most,) = FreeSpace(design).ranges(np.array([zone]), outline[None])
    if not (least <= most).all():
        return None
    die = np.array([design.die.width, design.die.height])
    first, last = _ends(least - insets.min(axis=0), most - insets.max(axis=0), die - size, margin)
    origins = _flush_corner(taken, size, middle)
    xs, ys = (
        _line(first[k], last[k], size[k], layout.widening[k], layout.from_far_edge[k], pitch, at)
        for k, at in enumerate(origins)
    )
    xs, ys = (_nearest(line, middle[k]) for k, line in enumerate((xs, ys)))

    is_free = ~_meets(xs, ys, size, taken, gap)
    allowed = np.zeros((len(orientations), len(ys), len(xs)), np.bool_)
    for flip, (orientation, (dx, dy)) in enumerate(zip(orientations, insets, strict=True)):
        if orientation in macro.orientations:
            walls = np.hstack([arrays.blockages, arrays.walls_of(macro.name, orientation)])
            allowed[flip] = is_free & ~_meets(xs + dx, ys + dy, outline, tuple(walls), gap)
            on_die = [
                (line > -gap) & (line + outline[k] < die[k] + gap)
                for k, line in enumerate((xs + dx, ys + dy))
            ]
            allowed[flip] &= np.outer(on_die[1], on_die[0])
    return SiteGrid(xs, ys, size, outline, orientations, insets, allowed)


def _channel_width(design: Design, index: int) -> float:
    """The least that a constraint allows beside the macro."""
    bound = [one.constraint for one in relations_of(design) if index in one.macros]
    return max((one.width for one in bound if isinstance(one, Channel)), default=0.0)


def _ends(first: Floats, last: Floats, on_die: Floats, margin: float) -> tuple[Floats, Floats]:
    """The first and last site's corner: this margin inside the die, if there is a choice."""
    inner_first = first.clip(min=margin)
    inner_last = np.minimum(last, on_die - margin)
    has_room = inner_first <= inner_last
    last = np.maximum(first, last)
    return np.where(has_room, inner_first, first), np.where(has_room, inner_last, last)


def _flush_corner(taken: Corners, size: Floats, middle: Floats) -> list[float | None]:
    """The corner of a site beside the nearest box that is taken, and in line with it."""
    low, high = taken
    gaps = np.maximum(low - middle, middle - high) / size  # in sites
    if not len(gaps) or gaps.max(axis=1).min() > NEARBY:
        return [None, None]
    box = gaps.max(axis=1).argmin()
    corner: list[float | None] = []
    for axis in (0, 1):
        start, stop = low[box, axis], high[box, axis]
        is_beside = axis == gaps[box].argmax()
        choices = np.array([start - size[axis], stop] if is_beside else [start, stop - size[axis]])
        corner.append(choices[abs(choices + size[axis] / 2 - middle[axis]).argmin()])
    return corner


def _line(
    first: float,
    last: float,
    size: float,
    widening: float,
    from_far_edge: bool,
    pitch: float,
    through: float | None,
) -> Floats:
    """Sites' corners from `first` to `last` on one axis. One is at `through`, or else at an end."""
    spacing = size * (1 + widening)
    steps = int((last - first) / spacing + 1e-9)
    if through is None and steps and (last - first) / steps <= (1 + MOST_STRETCH) * spacing:
        spacing = (last - first) / steps
    if through is None:
        through = last if from_far_edge else first
    if pitch:
        spacing = max(size, spacing // pitch * pitch)
        through = (through / pitch + 1e-6) // 1 * pitch
    before = int(np.floor((through - first) / spacing + 1e-9))
    after = int(np.floor((last - through) / spacing + 1e-9))
    return through + spacing * np.arange(-before, after + 1)


def _nearest(line: Floats, middle: float) -> Floats:
    return np.sort(line[np.argsort(abs(line - middle))[:MOST_LINES]])


def _meets(xs: Floats, ys: Floats, size: Floats, walls: Corners, gap: float) -> Flags:
    """(rows, columns): whether a rectangle of that size at each corner reaches into a wall."""
    low, high = walls
    across, up = (
        (line[:, None] + size[k] > low[:, k] + gap) & (line[:, None] < high[:, k] - gap)
        for k, line in enumerate((xs, ys))
    )
    met: Flags = up.astype(np.float32) @ across.T.astype(np.float32) > 0
    return met
