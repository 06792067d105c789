"""A colour for each macro by its place in the hierarchy, so that related modules look related."""

from collections.abc import Iterator
from colorsys import hls_to_rgb
from itertools import cycle

from floorplan_env.drawing import palette
from floorplan_env.drawing.palette import Style
from floorplan_env.drawing.shapes import Colour
from floorplan_env.model.design import Design, cached_on
from floorplan_env.model.hierarchy import Module, hierarchy_of

# In degrees: from green through blue to violet, well clear of red and of yellow.
FIRST_HUE = 115.0
LAST_HUE = 295.0
SPREAD = 0.7  # the share of a module's range of hues that its children take. The rest parts them
LIGHTNESSES = (0.80, 0.66, 0.73)  # of fills, in turn, which tell neighbouring hues apart
EDGE_LIGHTNESS = 0.30
SATURATION = 0.55
LISTED_SHARE = 0.15  # of the macros, that a module needs to be in the legend


def hierarchy_styles(design: Design) -> dict[int, Style]:
    """By a macro's place in the design. It is empty if the names are flat."""
    return cached_on(design, _styles)


def module_keys(design: Design) -> list[tuple[str, Style]]:
    """For the legend: the large top modules, or else the first and the last of many small ones."""
    styles = hierarchy_styles(design)
    modules = _modules(design).children
    large = [one for one in modules if len(one.macros) >= LISTED_SHARE * len(styles)]
    keys = []
    for module in large or (modules[0], modules[-1]):
        macros = [i for leaf in module.leaves() for i in leaf.macros]
        keys.append((module.name, styles[macros[len(macros) // 2]]))
    return keys


def _modules(design: Design) -> Module:
    """A FloorSet case has no hierarchy, so its abutting groups take the colours."""
    if design.contest is None:
        return hierarchy_of(design)
    places = {macro.name: i for i, macro in enumerate(design.macros)}
    groups = [tuple(places[name] for name in group) for group in design.contest.abutting]
    children = tuple(Module(f"group {k}", group, ()) for k, group in enumerate(groups, 1))
    return Module("", tuple(i for group in groups for i in group), children)


def _styles(design: Design) -> dict[int, Style]:
    top = _modules(design)
    if not top.children:
        return {}
    styles: dict[int, Style] = {}
    hues = _hues(top, FIRST_HUE, LAST_HUE)
    for (leaf, hue), lightness in zip(hues, cycle(LIGHTNESSES)):
        style = Style(_colour(hue, lightness), _colour(hue, EDGE_LIGHTNESS), palette.INK)
        styles |= dict.fromkeys(leaf.macros, style)
    return styles


def _hues(module: Module, first: float, last: float) -> Iterator[tuple[Module, float]]:
    """Each child gets a part of the range, by the root of its number of macros."""
    if not module.children:
        yield module, (first + last) / 2
        return
    weights = [len(child.macros) ** 0.5 for child in module.children]
    gap = (1 - SPREAD) * (last - first) / max(len(weights) - 1, 1)
    per_weight = SPREAD * (last - first) / sum(weights)
    for child, weight in zip(module.children, weights, strict=True):
        yield from _hues(child, first, first + weight * per_weight)
        first += weight * per_weight + gap


def _colour(hue: float, lightness: float) -> Colour:
    return Colour(*(round(255 * part) for part in hls_to_rgb(hue / 360, lightness, SATURATION)))
