"""The orientations and shapes that a macro may take, nearest to the one it has first."""

import math
from functools import lru_cache

from floorplan_env import Cluster, Design, Macro, Position
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import turned_halo
from floorplan_env.model.orientation import CODES, is_turned, oriented
from floorplan_env.model.parts import Halo

SOFT_RATIOS = 7  # aspect ratios that a soft block tries

Shape = tuple[float, float] | tuple[None, None]  # a soft block's, as in orientation N
# By the fields of a `FORM`, with the design's number for the zone: what gives that form.
Forms = dict[tuple[float, ...], tuple[str, Shape]]


def outline(macro: Macro | Cluster, at: Position) -> tuple[float, float]:
    return oriented(at.width or macro.width, at.height or macro.height, at.orientation)


def forms_of(design: Design, macro: Macro, at: Position) -> Forms:
    """The distinct legal forms that fit the die."""
    die = design.die
    gap = design.tolerance / 2
    zones = arrays_of(design).oriented_zones[macro.name]
    gains_nothing_by_turning = (
        macro.aspect and math.isclose(math.prod(macro.aspect), 1) and len(set(zones)) == 1
    )
    found: Forms = {}
    for orientation, halo in _orientations(macro.orientations, macro.halo, zones, at.orientation):
        zone = zones[CODES[orientation]]
        for shape in _shapes(design, macro, at, orientation):
            width, height = oriented(shape[0] or macro.width, shape[1] or macro.height, orientation)
            if width <= die.width + gap and height <= die.height + gap:
                found.setdefault((width, height, *halo, zone), (orientation, shape))
        if found and gains_nothing_by_turning:
            break
    return found


@lru_cache(1_024)
def _orientations(
    allowed: tuple[str, ...], halo: Halo, zones: tuple[int, ...], now: str
) -> list[tuple[str, Halo]]:
    """Those that keep the outline, then those that turn it: one for each halo and zone."""

    def change(orientation: str) -> tuple[bool, bool, bool]:
        mirrors = orientation.startswith("F") != now.startswith("F")
        return is_turned(orientation) != is_turned(now), orientation != now, mirrors

    found: dict[object, tuple[str, Halo]] = {}
    for orientation in sorted(allowed, key=change):
        turned = turned_halo(halo, orientation)
        key = is_turned(orientation), turned, zones[CODES[orientation]]
        found.setdefault(key, (orientation, turned))
    return list(found.values())


def _shapes(design: Design, macro: Macro, at: Position, orientation: str) -> list[Shape]:
    if macro.aspect is None:
        return [(None, None)]
    area = macro.area
    gap = design.tolerance
    width, height = oriented(*outline(macro, at), orientation)
    across, up = oriented(design.die.width, design.die.height, orientation)
    low, high = macro.aspect
    valid = (
        (width + gap) * (height + gap) >= area
        and width + gap >= low * (height - gap)
        and width - gap <= high * (height + gap)
    )
    # The range of ratios is narrowed to those that fit the die.
    low, high = max(low, min(high, area / up**2)), min(high, max(low, across**2 / area))
    ratios = [low * (high / low) ** (k / (SOFT_RATIOS - 1)) for k in range(SOFT_RATIOS)]
    widths = [math.sqrt(area * r) for r in (min(max(width / height, low), high), *ratios)]
    shapes = [(w, area / w) for w in widths]
    if pitch := design.pitch:  # a side that is a multiple of the pitch wastes nothing
        sides = {max(1, round(side / pitch)) * pitch for shape in shapes for side in shape}
        whole = [shape for s in sorted(sides) for shape in ((s, area / s), (area / s, s))]
        whole = [(w, h) for w, h in whole if low <= w / h <= high]
        whole.sort(key=lambda shape: math.prod(math.ceil(s / pitch - 1e-9) for s in shape))
        shapes += whole[:SOFT_RATIOS]
    if valid and not math.isclose(width, shapes[0][0]):
        return [(width, height), *shapes]
    return [(width, height) if valid else shapes[0], *shapes[1:]]
