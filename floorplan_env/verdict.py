"""The final word on a placement under an intent, in all of its corners."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from floorplan_env.grader import Grade, grade
from floorplan_env.model.binding import bound
from floorplan_env.model.checks import tuple_of
from floorplan_env.model.design import derived
from floorplan_env.model.intent import Goals, Intent
from floorplan_env.model.placement import Placement
from floorplan_env.timing.report import (
    GRACE,
    PICO,
    TimingReport,
    analyse_timing,
    finite,
    longest_wire,
)
from floorplan_env.timing.unchecked import unchecked


class Check(NamedTuple):
    """One limit. `margin` is the share of it that is left, and negative if it is missed."""

    name: str
    kind: str  # "constraint" or "goal"
    value: float
    limit: float
    unit: str
    margin: float
    met: bool

    def summary(self) -> dict[str, Any]:
        return self._asdict() | {"value": finite(self.value), "margin": finite(self.margin)}


@dataclass(frozen=True)
class Verdict:
    """`intent` is the hash of the version that it holds for, and `complete` that version's flag."""

    intent: str | None
    complete: bool
    grade: Grade
    timing: TimingReport = field(repr=False)
    power_mw: float
    checks: tuple[Check, ...]
    unchecked: tuple[str, ...] = ()  # what the intent asks that has no hold on this design

    @property
    def met(self) -> bool:
        """Legal, and within every constraint and goal."""
        return self.constraints_met and all(check.met for check in self.checks)

    @property
    def constraints_met(self) -> bool:
        return self.grade.legal and all(c.met for c in self.checks if c.kind == "constraint")

    @property
    def shortfall(self) -> float:
        """The sum of the shares by which checks are missed."""
        return math.fsum(-check.margin for check in self.checks if not check.met)

    def summary(self) -> dict[str, Any]:
        """What `floorplan score --json` adds for a design with an intent or a clock."""
        figures = {"timing": self.timing.summary(), "power_mw": self.power_mw}
        if self.intent is None:
            return figures
        flags = {
            key: getattr(self, key) for key in ("intent", "complete", "met", "constraints_met")
        }
        checks = [check.summary() for check in self.checks]
        return {**flags, "checks": checks, "unchecked": list(self.unchecked), **figures}


def verify(placement: Placement, intent: Intent | None = None) -> Verdict:
    """Grade and time a placement against this intent, or else against its design's own."""
    tuple_of(Placement, "placement", [placement])
    from floorplan_env.timing.costs import excesses  # Numba is slow to load
    from floorplan_env.timing.limits import MEGAHERTZ, limits_of
    from floorplan_env.timing.timer import timer_of

    if intent is not None:
        placement = replace(placement, design=bound(placement.design, intent))
    design, intent = placement.design, placement.design.intent
    result, timing = grade(design, placement), analyse_timing(placement)
    limits, timer = derived(design, limits_of)[0], timer_of(design)
    goals, worst, longest = intent.goals if intent else Goals(), timing.wns_ps, longest_wire(timing)
    power = float(limits.own_power + limits.power_per_length * result.hpwl)
    cycle = timer.period - worst / PICO
    frequency = MEGAHERTZ / cycle if cycle > 0 else math.inf
    rows = [
        ("clock_period", "constraint", worst, finite(float(limits.slack)), "ps of slack"),
        (
            "max_transition",
            "constraint",
            longest * timer.transition_per_length,
            timer.max_transition if timer.transition_per_length else None,
            "ns",
        ),
        ("frequency", "goal", frequency, goals.frequency_mhz, "MHz"),
        ("area", "goal", result.area, goals.area, ""),
        ("power", "goal", power, goals.power_mw, "mW"),
    ]
    shares = map(float, excesses(limits, worst / PICO, longest, result.area, result.hpwl))
    checks = tuple(
        Check(name, kind, value, limit, unit, 0.0 - excess, excess <= GRACE)
        for (name, kind, value, limit, unit), excess in zip(rows, shares, strict=True)
        if limit is not None
    )
    notes = derived(design, unchecked)
    if math.isinf(worst) and math.isfinite(limits.slack):
        notes += ("the clock period, as no path is timed",)
    version, complete = (intent.hash, intent.complete) if intent else (None, True)
    return Verdict(version, complete, result, timing, power, checks, notes)
