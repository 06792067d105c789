"""What a picture says of a placement, finished or not: its verdict, figures and overlaps."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from floorplan_env.contest import FloorSetCost, floorset_cost
from floorplan_env.grader import grade
from floorplan_env.loading import is_chip
from floorplan_env.model.design import Design
from floorplan_env.model.fences import rectangles_of
from floorplan_env.model.geometry import Floats, Geometry, Ints, blockage_corners, halo_corners
from floorplan_env.model.placement import Placement
from floorplan_env.proxy.cost import ProxyCost, proxy_cost

if TYPE_CHECKING:
    from floorplan_env.envs.rendering import Refinement

MAX_EDGES = 1_024


class Status(NamedTuple):
    """The caption's verdict and figures. Macros still to place do not count as violations."""

    verdict: str
    figures: str
    violations: int
    offenders: frozenset[str]
    finished: bool


def waiting(placement: Placement) -> list[str]:
    """The movable macros that have no position."""
    macros = placement.design.macros
    return [m.name for m in macros if m.fixed is None and m.name not in placement.macros]


def status_of(placement: Placement, proxy: bool = False) -> Status:
    """A finished chip has the proxy cost, and with `proxy` any finished design has."""
    design = placement.design
    result = grade(design, placement)
    movable = sum(macro.fixed is None for macro in design.macros)
    to_come = waiting(placement)
    placed = movable - len(to_come)
    figures = f"hpwl {figure(result.hpwl)} · area {figure(result.area)}"
    if not to_come:
        verdict = "legal" if result.legal else _illegal(result.violations)
        figures += f" · score {result.score:.6f}"
        if proxy or is_chip(design):
            figures = f"hpwl {figure(result.hpwl)} · {_proxy(proxy_cost(placement))}"
        elif design.contest:
            figures = f"hpwl {figure(result.hpwl)} · {_floorset(floorset_cost(placement))}"
        if cells := placement.cells:
            figures = (
                f"with {counted(len(cells.sizes), 'cell')}: hpwl {figure(cells.hpwl)} · "
                f"density {cells.density:.4f} · congestion {cells.congestion:.4f}"
            )
        return Status(verdict, figures, result.violations, result.offenders, True)

    to_come += [c.name for c in design.clusters if c.name not in placement.clusters]
    violations = result.violations - len(to_come)
    verdict = f"{placed:,} of {movable:,} placed"
    if violations:
        verdict = f"{_illegal(violations)}, {verdict}"
    if placed:
        figures = f"so far: {figures}"
    else:
        share = design.macro_area / (design.die.width * design.die.height)
        figures = (
            f"macro area {figure(design.macro_area)} · {figure(round(100 * share, 1))}% of the die"
        )
    return Status(verdict, figures, violations, result.offenders.difference(to_come), False)


def refining(status: Status, refinement: "Refinement") -> Status:
    """The status with the step, and with the best placement's figures after the present one's."""
    verdict = f"{status.verdict}, step {refinement.steps:,} of {refinement.budget:,}"
    shown = ("hpwl", refinement.objective)
    present = [part for part in status.figures.split(" · ") if part.startswith(shown)]
    figures = (
        f"{' · '.join(present)} · gain {refinement.gain:+.4f} · "
        f"best: hpwl {figure(refinement.best_hpwl)}, gain {refinement.best_gain:+.4f}"
    )
    return status._replace(verdict=verdict, figures=figures + " · undone" * refinement.undone)


def _proxy(cost: ProxyCost) -> str:
    return (
        f"proxy {cost.total:.4f} · wirelength {cost.wirelength:.4f} · "
        f"density {cost.density:.4f} · congestion {cost.congestion:.4f}"
    )


def _floorset(cost: FloorSetCost) -> str:
    return (
        f"floorset {cost.cost:.4f} · hpwl gap {cost.hpwl_gap:+.1%} · "
        f"area gap {cost.area_gap:+.1%} · {cost.violations} of {cost.most_violations} rules missed"
    )


def _illegal(violations: int) -> str:
    return f"ILLEGAL: {counted(violations, 'violation')}"


def counted(count: int, kind: str) -> str:
    return f"{count:,} {kind}{'s' * (count != 1)}"


def figure(value: float) -> str:
    """A number short enough for a caption."""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:,.5g}"


def overlap_regions(
    design: Design, nodes: Geometry, offenders: frozenset[str], view: Floats
) -> Floats:
    """Where offending macros lie on each other (halos included), on blockages or off the die.

    The result is disjoint rectangles within `view`, each as its low and high corners: (n, 4).
    Cover is counted on the grid of the offenders' edges, so the cost does not grow with the
    number of pairs. Past `MAX_EDGES` edges on an axis, they round to an even grid.
    """
    chosen = [i for i, macro in enumerate(design.macros) if macro.name in offenders]
    if not chosen:
        return np.empty((0, 4))
    is_fixed = np.array([design.macros[i].fixed is not None for i in chosen])
    outlines = np.hstack([nodes.low[chosen], nodes.high[chosen]])
    with_halos = np.hstack(halo_corners(design, nodes))[chosen]
    groups = {
        "movable": outlines[~is_fixed],
        "obstacles": np.vstack([outlines[is_fixed], np.hstack(blockage_corners(design))]),
        "die": np.array([[0.0, 0.0, design.die.width, design.die.height]]),
        "halos": with_halos[~is_fixed],
        "fixed halos": with_halos[is_fixed],
    }
    if design.contest:  # whose blocks may stand anywhere
        groups["die"] = view[None]
    bounds = np.tile(view[:2], 2), np.tile(view[2:], 2)
    groups = {name: rects.clip(*bounds) for name, rects in groups.items()}

    every_rect = np.vstack(list(groups.values()))
    xs, ys = (_edges(every_rect[:, axis::2], design.tolerance) for axis in (0, 1))
    cover = {name: _cover(rects, xs, ys) for name, rects in groups.items()}
    # A cell of the die has room for one thing, and a cell off it for none.
    outlines_clash = (cover["movable"] > 0) & (cover["movable"] + cover["obstacles"] > cover["die"])
    halos_clash = (cover["halos"] > 0) & (cover["halos"] + cover["fixed halos"] > 1)
    left, bottom, right, top = rectangles_of(outlines_clash | halos_clash).T
    return np.column_stack([xs[left], ys[bottom], xs[right], ys[top]])


def _edges(values: Floats, tolerance: float) -> Floats:
    edges = np.unique(values)
    edges = edges[np.diff(edges, prepend=-np.inf) > tolerance]
    return edges if len(edges) <= MAX_EDGES else np.linspace(edges[0], edges[-1], MAX_EDGES)


def _cover(rects: Floats, xs: Floats, ys: Floats) -> Ints:
    """How many rectangles cover each cell, by row and column."""
    left, right = np.searchsorted((xs[1:] + xs[:-1]) / 2, rects[:, 0::2]).T
    bottom, top = np.searchsorted((ys[1:] + ys[:-1]) / 2, rects[:, 1::2]).T
    steps = np.zeros((len(ys), len(xs)), np.int64)
    np.add.at(steps, (bottom, left), 1)
    np.add.at(steps, (bottom, right), -1)
    np.add.at(steps, (top, left), -1)
    np.add.at(steps, (top, right), 1)
    return steps.cumsum(axis=0).cumsum(axis=1)[:-1, :-1]
