"""Checks a placement against an intent: its legality, and every limit in every corner."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from floorplan_env.grader import Grade, grade
from floorplan_env.model.binding import with_intent
from floorplan_env.model.checks import check_type
from floorplan_env.model.design import Design, cached_on
from floorplan_env.model.intent import Intent
from floorplan_env.model.placement import Placement
from floorplan_env.timing.defaults import (
    MEGAHERTZ,
    goals_of,
    has_cell_paths,
    stated_corners,
    waivers_of,
)
from floorplan_env.timing.limits import GRACE, LIMITS, Limit, limits_of, provable_limits_of
from floorplan_env.timing.power import power_terms
from floorplan_env.timing.report import (
    PICO,
    TimingReport,
    analyse_timing,
    finite,
    longest_wire,
    optimistic_slack_ps,
)
from floorplan_env.timing.timer import timer_of
from floorplan_env.timing.unchecked import (
    FREQUENCY,
    is_estimate,
    open_items,
    unchecked_of,
    why_unknown,
)

__all__ = ["Check", "CheckStatus", "Verdict", "verify", "why_unknown"]

CheckStatus = Literal["met", "missed", "unknown"]


class Check(NamedTuple):
    """One limit. `margin` is the share of it that is left, and negative if `value` passes it.

    An `estimated` value rests on placeholders, and is never `met`.
    """

    name: str
    kind: str  # "constraint" or "goal"
    value: float
    limit: float
    unit: str
    margin: float
    status: CheckStatus
    estimated: bool = False

    @property
    def met(self) -> bool:
        return self.status == "met"

    @property
    def shortfall(self) -> float:
        """The share by which the value passes the limit, even if it is an estimate."""
        return -self.margin if -self.margin > GRACE else 0.0

    def summary(self) -> dict[str, Any]:
        figures = {"value": finite(self.value), "margin": finite(self.margin), "met": self.met}
        return self._asdict() | figures


@dataclass(frozen=True)
class Verdict:
    """Whether a placement meets an intent, with the figures behind that.

    `intent` is the hash of the intent's version, and `complete` says whether it is free of gaps.

    Each of `checks` has a `name`, `kind`, `value`, `limit`, `unit`, `status`, `met`, `estimated`
    and `margin`. The margin is the share of the limit that is left, or for `clock_period` and
    `frequency`, a share of the shortest period.

    - `clock_period` counts maximum delays too. With no clock in the intent the design's own counts,
      and with neither there is no such check.
    - `max_transition` is that of the longest wire, and needs `wire_transition_ns`.
    - `frequency` is 1 / (shortest period - worst slack). Where some path has more or less than one
      such period, the target must be the clock's own frequency.

    `unchecked` says what was not checked and what to supply. Those of its entries that the owner
    has waived are also in `waived`, and any other makes the verdict unknown at best. `ignored` has
    the constraints that were left out as they only loosen, and so may be why a slack is negative.
    """

    intent: str | None
    complete: bool
    grade: Grade
    timing: TimingReport = field(repr=False)
    power_mw: float
    checks: tuple[Check, ...]
    unchecked: tuple[str, ...] = ()
    waived: tuple[str, ...] = ()
    power_estimated: bool = False
    ignored: tuple[str, ...] = ()

    @property
    def status(self) -> CheckStatus:
        """`met` if the placement is legal and every constraint and goal was checked and holds."""
        return self._status_of(self.checks)

    @property
    def constraints_status(self) -> CheckStatus:
        """The status without the goals."""
        return self._status_of(check for check in self.checks if check.kind == "constraint")

    def _status_of(self, checks: Iterable[Check]) -> CheckStatus:
        statuses = {check.status for check in checks}
        if not self.grade.legal or "missed" in statuses:
            return "missed"
        if "unknown" in statuses or len(self.unchecked) > len(self.waived):
            return "unknown"
        return "met"

    @property
    def met(self) -> bool:
        return self.status == "met"

    @property
    def constraints_met(self) -> bool:
        return self.constraints_status == "met"

    @property
    def shortfall(self) -> float:
        """The sum of the checks' shortfalls. It includes estimates, so it can guide a search."""
        return math.fsum(check.shortfall for check in self.checks)

    def summary(self) -> dict[str, Any]:
        """What `floorplan score --json` adds for a design with an intent or a clock."""
        figures = {
            "timing": self.timing.summary(),
            "power_mw": self.power_mw,
            "power_estimated": self.power_estimated,
        }
        if self.intent is None:
            return figures
        return {
            "intent": self.intent,
            "complete": self.complete,
            "status": self.status,
            "met": self.met,
            "constraints_met": self.constraints_met,
            "checks": [check.summary() for check in self.checks],
            "unchecked": list(self.unchecked),
            "waived": list(self.waived),
            "ignored": list(self.ignored),
            **figures,
        }


def verify(placement: Placement, intent: Intent | None = None) -> Verdict:
    """Grade and time a placement against this intent, or else against its design's own."""
    check_type(Placement, "placement", placement)
    if intent is not None:
        placement = replace(placement, design=with_intent(placement.design, intent))
    design = placement.design
    intent = design.intent
    result = grade(design, placement)
    timing = analyse_timing(placement)
    own_power, per_length = cached_on(design, power_terms)
    power = own_power + per_length * result.hpwl
    checks = _checks(placement, result, timing, power)

    items = unchecked_of(design)
    waived = tuple(str(item) for item in items if item.is_waived(waivers_of(design)))
    unchecked = tuple(map(str, items))
    if len(unchecked) == len(waived):
        unchecked += tuple(
            _too_close_message(check) for check in checks if check.status == "unknown"
        )
    ignored = (text for corner in stated_corners(design) for text in corner.mode.ignored)
    return Verdict(
        intent=intent.hash if intent else None,
        complete=intent.complete if intent else True,
        grade=result,
        timing=timing,
        power_mw=power,
        checks=checks,
        unchecked=unchecked,
        waived=waived,
        power_estimated=is_estimate(design, "power"),
        ignored=tuple(dict.fromkeys(ignored)),
    )


def _checks(
    placement: Placement, result: Grade, timing: TimingReport, power: float
) -> tuple[Check, ...]:
    """A limit is met if the pessimistic figure keeps it, and missed if the optimistic does not."""
    from floorplan_env.timing.costs import excesses  # Numba is slow to load

    design = placement.design
    figures = longest_wire(timing), result.area, result.hpwl
    pessimistic = excesses(cached_on(design, limits_of)[0], timing.wns_ps / PICO, *figures)
    optimistic = pessimistic
    if any(excess > GRACE for excess in pessimistic):
        provable = cached_on(design, provable_limits_of)[0]
        optimistic = excesses(provable, optimistic_slack_ps(timing) / PICO, *figures)

    readings = _readings(design, result, timing, power)
    checks = []
    for name, limit in LIMITS.items():
        value, threshold = readings[name]
        if threshold is None:
            continue
        excess = getattr(pessimistic, name)
        status: CheckStatus = "met"
        if getattr(optimistic, name) > GRACE:
            status = "missed"
        elif excess > GRACE or _has_unchecked(design, limit):
            status = "unknown"
        margin = float(0.0 - excess)  # never a negative zero
        estimated = limit.figure is not None and is_estimate(design, limit.figure)
        checks.append(
            Check(name, limit.kind, value, threshold, limit.unit, margin, status, estimated)
        )
    return tuple(checks)


def _readings(
    design: Design, result: Grade, timing: TimingReport, power: float
) -> dict[str, tuple[float, float | None]]:
    """For each limit, the placement's value and the threshold if one is set, in its own unit."""
    timer = timer_of(design)
    goals = goals_of(design)
    transition = longest_wire(timing) * timer.transition_per_length
    max_transition = timer.max_transition if timer.transition_per_length else None
    least_period = timer.period - timing.wns_ps / PICO
    frequency = MEGAHERTZ / least_period if least_period > 0 else math.inf
    return {
        "clock_period": (timing.wns_ps, finite(float(cached_on(design, limits_of)[0].slack))),
        "max_transition": (transition, max_transition),
        "frequency": (frequency, goals.frequency_mhz),
        "area": (result.area, goals.area),
        "power": (power, goals.power_mw),
    }


def _has_unchecked(design: Design, limit: Limit) -> bool:
    """Whether something that bears on this limit is unchecked, and not waived."""
    keys = {item.key for item in open_items(design)}
    if limit.name == "max_transition":
        return has_cell_paths(design) or "not_modelled:set_max_transition" in keys
    if limit.name == "frequency" and any(k.startswith((FREQUENCY, "clock_limit")) for k in keys):
        return True
    return limit.figure is not None and bool(open_items(design, limit.figure))


def _too_close_message(check: Check) -> str:
    return (
        f"the {check.name.replace('_', ' ')} is too close to call, as rises are not told from "
        "falls, nor the paths of some exceptions from others; time it in your flow"
    )
