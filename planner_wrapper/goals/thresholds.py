"""A goal's thresholds on one design: whether each can be checked, and the limit that it sets."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import floorplan_env as fe
from floorplan_env.errors import InputError
from floorplan_env.files import kind_of
from floorplan_env.model.design import source_of
from floorplan_env.soc import SOC
from floorplan_env.timing.defaults import is_clocked
from floorplan_env.timing.limits import GRACE
from floorplan_env.timing.report import PICO
from floorplan_env.timing.unchecked import FREQUENCY, frequency_gaps
from floorplan_env.verdict import why_unknown
from planner_wrapper.goals.keys import (
    SLACK,
    UTILIZATION,
    Basis,
    describe_bound,
    key_for,
    plain_name,
)
from planner_wrapper.goals.metrics import SLACKS, Bound, formatted, higher_is_better

MEGAHERTZ_PS = 1e6  # the product of a frequency in MHz and its period in ps
MICRON_FORMATS = (".def", ".pb.txt")
LISTED_REASONS = 3
_NO_CLOCK = "there is no clock; store an SDC with create_clock in the design's intent"
_USE_ESTIMATES = {
    "timing": "To be guided by estimates, give no threshold, as in 'optimise timing'",
    "power": "To be guided by estimates, give no threshold, as in 'minimise power'",
}


def check_thresholds(
    design: fe.Design, bounds: Iterable[Bound], baseline: Mapping[str, float] | None = None
) -> None:
    """Refuse a bound that no placement of this design could be shown to meet.

    It needs no placement, so a run can call it before any work. With the start's metrics as
    `baseline`, it also knows the clock that a gain in fmax asks for.
    """
    for bound in bounds:
        if why := _why_uncheckable(design, bound):
            raise InputError(f"{describe_bound(bound)} cannot be checked on {design.name}: {why}")
        if bound.metric == UTILIZATION and (used := utilization_pct(design)) > bound.limit + GRACE:
            raise InputError(
                f"{describe_bound(bound)} cannot be met: the macros and cells of {design.name} "
                f"fill {used:.4g}% of its die, and no placement changes that; enlarge the die"
            )
        if why := _why_too_fast(design, bound, baseline):
            raise InputError(f"{describe_bound(bound)} cannot be met on {design.name}: {why}")


def _why_too_fast(
    design: fe.Design, bound: Bound, baseline: Mapping[str, float] | None
) -> str | None:
    """Which library forbids the clock that the bound asks for, if any does."""
    basis = key_for(bound).basis
    if basis is Basis.CLOCK:
        target_ps = _target_period_ps(bound)
    elif basis is Basis.FMAX_CHANGE and baseline:
        target_ps = period_ps(design) - _limit(bound, design, baseline)
    else:
        return None
    gaps = frequency_gaps(design, target_ps / PICO)
    return next((gap.message for gap in gaps if gap.key != FREQUENCY), None)


def _why_uncheckable(design: fe.Design, bound: Bound) -> str | None:
    if key_for(bound).microns and not is_in_microns(design):
        return (
            "its lengths are not known to be microns; give the number without a unit, in the "
            "design's own, or load the chip from its DEF"
        )
    if bound.metric in SLACKS:
        return _why_no_slack(design) or _why_no_frequency(design, bound)
    if bound.metric == "power_mw":
        return _why_unknown_figure(design, "power")
    if bound.metric == "transition_ns":
        return _why_no_transition(design)
    assumed_capacity = source_of(design) is not None and design.routing is None
    if bound.metric == "congestion" and assumed_capacity and not bound.relative:
        return "its files state no routing capacity; give them one, or a change in percent"
    if bound.metric == UTILIZATION and design.view == "macros":
        return "the macros view leaves out the standard cells; use the clustered view"
    return None


def _why_no_slack(design: fe.Design) -> str | None:
    if not is_clocked(design):
        return f"{_NO_CLOCK}. {_USE_ESTIMATES['timing']}"
    return _why_unknown_figure(design, "timing")


def _why_unknown_figure(design: fe.Design, figure: str) -> str | None:
    reasons = why_unknown(design, figure)
    return f"{_listed(reasons)}. {_USE_ESTIMATES[figure]}" if reasons else None


def _listed(reasons: Sequence[str]) -> str:
    rest = len(reasons) - LISTED_REASONS
    more = f"; and {rest:,} more" if rest > 0 else ""
    return "; ".join(reasons[:LISTED_REASONS]) + more


def _why_no_frequency(design: fe.Design, bound: Bound) -> str | None:
    """Why the slack cannot tell whether the bound's frequency is met, if it cannot.

    The worst slack tells of another frequency only if every path has one whole cycle.
    """
    basis = key_for(bound).basis
    if basis is Basis.FMAX_CHANGE:
        periods_ps = [0.0, math.inf]  # it may come to a period on either side of the clock's
    elif basis is not Basis.CLOCK:
        return None
    elif _has_stated_clock(design) and _target_period_ps(bound) >= period_ps(design):
        return None  # the intent's own clocks are what must be met
    else:
        periods_ps = [_target_period_ps(bound)]
    gaps = (gap for period in periods_ps for gap in frequency_gaps(design, period / PICO))
    if not any(gap.key == FREQUENCY for gap in gaps):
        return None
    return (
        "not every path has one cycle of its fastest clock, so its slack gives no frequency; "
        "change the clock with `floorplan intent propose` and then close timing, or give a slack"
    )


def _why_no_transition(design: fe.Design) -> str | None:
    verdict = fe.verify(fe.Placement(design, {}))
    statuses = [check.status for check in verdict.checks if check.name == "max_transition"]
    if not statuses:
        return (
            "transitions are measured only if the intent has a set_max_transition, and the wires "
            "a wire_transition_ns; store what is missing"
        )
    if "unknown" in statuses:
        return _listed([line for line in verdict.unchecked if line not in verdict.waived])
    return None


def is_in_microns(design: fe.Design) -> bool:
    """Whether it was read from a format whose lengths are microns, or generated in them."""
    if source := source_of(design):
        return kind_of(source.files[0]) in MICRON_FORMATS
    return design.generated and design.name.startswith(f"{SOC}:")


def utilization_pct(design: fe.Design) -> float:
    """The share of the die that the macros and the cell clusters fill."""
    cells = math.fsum(cluster.width * cluster.height for cluster in design.clusters)
    return 100 * (design.macro_area + cells) / (design.die.width * design.die.height)


def period_ps(design: fe.Design) -> float:
    """The shortest period that a macro runs on."""
    from floorplan_env.timing.timer import timer_of  # Numba is slow to load

    return PICO * timer_of(design).period


def _target_period_ps(bound: Bound) -> float:
    """The period that a bound on the clock asks for."""
    is_period = plain_name(bound) == "period_ns"
    return PICO * bound.limit if is_period else MEGAHERTZ_PS / bound.limit


def _has_stated_clock(design: fe.Design) -> bool:
    """Whether a frozen intent holds the design to a clock."""
    return design.intent is not None and is_clocked(design)


def absolute(bound: Bound, design: fe.Design, baseline: Mapping[str, float]) -> Bound:
    """The same bound, with its limit in its metric's unit. `baseline` has the start's metrics."""
    return replace(bound, limit=_limit(bound, design, baseline), relative=False, slack_ps=0.0)


def _limit(bound: Bound, design: fe.Design, baseline: Mapping[str, float]) -> float:
    key = key_for(bound)
    if key.basis is Basis.VALUE:
        return bound.limit
    start = baseline[bound.metric]
    if key.basis is Basis.PERCENT:
        return start * (1 + bound.limit / 100)
    if key.basis is Basis.CHANGE:
        rises = key.floor == higher_is_better(bound.metric)
        return start + bound.limit if rises else start - bound.limit
    period = period_ps(design)
    if key.basis is Basis.FMAX_CHANGE:
        cycle = period - start
        in_percent = plain_name(bound) == "fmax_gain_pct"
        gain = bound.limit / 100 if in_percent else bound.limit * cycle / MEGAHERTZ_PS
        return period - cycle / (1 + gain)
    if _target_period_ps(bound) > period and _has_stated_clock(design):
        return max(0.0, period - _target_period_ps(bound) + bound.slack_ps)
    return period - _target_period_ps(bound) + bound.slack_ps


def caveats(
    design: fe.Design, bounds: Iterable[Bound], baseline: Mapping[str, float]
) -> dict[str, str]:
    """By a bound's name, why it has less effect on this design than its words suggest.

    The intent's own area goal counts among the bounds.
    """
    if design.intent and design.intent.goals.area:
        bounds = [*bounds, Bound("intent.area", "area", design.intent.goals.area)]
    found = {}
    for bound in bounds:
        if bound.metric == UTILIZATION:
            found[bound.name] = "no placement changes utilisation"
        elif bound.metric == "area":
            limit = _limit(bound, design, baseline)
            if limit >= (most := largest_area(design)):
                found[bound.name] = (
                    f"it cannot bind, as it allows an area of {formatted(limit)} and no legal "
                    f"placement takes more than {formatted(most)}"
                )
        elif bound.metric == SLACK and key_for(bound).basis is Basis.CLOCK:
            own = period_ps(design)
            if _has_stated_clock(design) and _target_period_ps(bound) > own * (1 + GRACE):
                found[bound.name] = (
                    f"the intent's clock of {MEGAHERTZ_PS / own:,.6g} MHz is faster, and must "
                    "still be met; to slow it, use `floorplan intent propose`"
                )
    return found


def largest_area(design: fe.Design) -> float:
    """The most `area` that a legal placement can have: up to the corner of the die or fences."""
    corners = {
        fence.name: (
            max(x + width for x, _, width, _ in fence.rectangles),
            max(y + height for _, y, _, height in fence.rectangles),
        )
        for fence in design.fences
    }
    die = design.die
    reaches = [
        corners[macro.fence] if macro.fence else (die.width, die.height)
        for macro in design.macros
        if macro.fixed is None
    ]
    right = max((x for x, _ in reaches), default=0.0)
    top = max((y for _, y in reaches), default=0.0)
    return min(right, die.width) * min(top, die.height)
