"""The owner's bounds on proposals and on scripts' files, and what is approved without a person.

Percentages count from the value in the stored files, never from the current one, so that many
small steps go no farther than one.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from floorplan_env.errors import InputError
from floorplan_env.model.checks import check_optional
from planner_wrapper.intent.values import Value, is_same, shown


@dataclass(frozen=True)
class PolicyRule:
    """The owner's limits on one constraint or goal, for one `target` or, with None, for all."""

    constraint: str
    target: str | None
    minimum: float | None
    maximum: float | None
    max_change_pct: float | None
    auto_approve_pct: float | None
    owner: str

    def __post_init__(self) -> None:
        check_optional(self, 0.0, "max_change_pct", "auto_approve_pct")
        if self.minimum is not None and self.maximum is not None and self.minimum > self.maximum:
            raise InputError("the minimum is above the maximum; swap them")

    @property
    def limits(self) -> dict[str, float]:
        keys = ("minimum", "maximum", "max_change_pct", "auto_approve_pct")
        return {key: value for key in keys if (value := getattr(self, key)) is not None}

    @property
    def is_bound(self) -> bool:
        """Whether it limits the value, and does not only say what is approved at once."""
        return bool(self.limits.keys() - {"auto_approve_pct"})

    def breach(self, value: Value, stored: Iterable[Value], unit: str) -> str | None:
        """Why a value is out of bounds, if it is."""
        if value is None:
            return "the owner bounds it, so it cannot be removed" if self.is_bound else None
        if self.minimum is not None and value < self.minimum:
            return f"{shown(value, unit)} is below the minimum, {shown(self.minimum, unit)}"
        if self.maximum is not None and value > self.maximum:
            return f"{shown(value, unit)} is above the maximum, {shown(self.maximum, unit)}"
        for own in stored:
            if self.max_change_pct is not None and not _is_near(value, own, self.max_change_pct):
                return (
                    f"{shown(value, unit)} is not within {self.max_change_pct:g}% of "
                    f"the value in the owner's files, {shown(own, unit)}"
                )
        return None


def approves(rules: Iterable[PolicyRule], value: Value, stored: Iterable[Value]) -> bool:
    """Whether some rule allows approval without a person, and the strictest such allows this."""
    shares = [rule.auto_approve_pct for rule in rules if rule.auto_approve_pct is not None]
    return bool(shares) and all(_is_near(value, own, min(shares)) for own in stored)


def _is_near(value: Value, stored: Value, percent: float) -> bool:
    if value is None or stored is None:
        return False
    change = abs(value - stored)
    allowed = abs(stored) * percent / 100
    return bool(change <= allowed) or is_same(change, allowed)
