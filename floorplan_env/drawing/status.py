"""What a picture says of a placement, finished or not."""

from typing import NamedTuple

from floorplan_env.grader import grade
from floorplan_env.loading import is_chip
from floorplan_env.model.placement import Placement
from floorplan_env.proxy.cost import ProxyCost, proxy_cost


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


def _proxy(cost: ProxyCost) -> str:
    return (
        f"proxy {cost.total:.4f} · wirelength {cost.wirelength:.4f} · "
        f"density {cost.density:.4f} · congestion {cost.congestion:.4f}"
    )


def _illegal(violations: int) -> str:
    return f"ILLEGAL: {counted(violations, 'violation')}"


def counted(count: int, kind: str) -> str:
    return f"{count:,} {kind}{'s' * (count != 1)}"


def figure(value: float) -> str:
    """A number short enough for a caption."""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:,.5g}"
