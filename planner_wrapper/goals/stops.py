"""When a run stops."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from floorplan_env.errors import InputError, errors_prefixed, suggestion
from floorplan_env.limits import checked_float, checked_int
from floorplan_env.model.checks import set_frozen
from planner_wrapper.goals.conditions import Condition
from planner_wrapper.goals.keys import compared, key_of, strictness
from planner_wrapper.goals.metrics import GOAL_SUBJECTS, Bound

USUAL_BUDGETS = {"runtime_sec": 3600.0, "tool_calls": 200.0, "work": math.inf}
GAINS = tuple(f"delta_{name}_pct" for name in GOAL_SUBJECTS)
FIELDS = ("hard", "soft", "rounds", "settled_pct")

Conditions = str | Condition | Iterable[str | Condition] | None


@dataclass(frozen=True, init=False)
class StopCriteria:
    """When a run must stop, and when a repeating step has gained enough.

    `hard` conditions must stay true: budgets, such as `runtime_sec <= 60`, and constraints.
    A round is idle if every `soft` condition holds of its gains, such as `delta_timing_pct < 0.5`,
    and `rounds` idle ones in a row end a step. Once every threshold of the goal is met, so does
    one round that gains less than `settled_pct`. Gains are shares of the starting value, or for
    timing of the clock period. The budgets are `runtime_sec`, `tool_calls` and `work`.
    """

    hard: tuple[Condition, ...]
    soft: tuple[Condition, ...]
    rounds: int
    settled_pct: float
    bounds: tuple[Bound, ...] = field(init=False, repr=False)
    runtime_sec: float = field(init=False, repr=False)
    tool_calls: float = field(init=False, repr=False)
    work: float = field(init=False, repr=False)

    def __init__(
        self,
        hard: Conditions = (),
        soft: Conditions = (),
        rounds: float = 3,
        settled_pct: float = 1.0,
    ) -> None:
        with errors_prefixed("a hard stop"):
            set_frozen(self, "hard", tuple(map(_hard, _conditions(hard))))
            set_frozen(self, "bounds", _bounds(self.hard))
            for name, usual in USUAL_BUDGETS.items():
                given = (_budget(one) for one in self.hard if one.name == name)
                set_frozen(self, name, min(given, default=usual))
        with errors_prefixed("a soft stop"):
            set_frozen(self, "soft", tuple(map(_soft, _conditions(soft))))
        if isinstance(rounds, float) and rounds.is_integer():  # as JSON may have it
            rounds = int(rounds)
        set_frozen(self, "rounds", checked_int("rounds", rounds, 1, 10**6))
        set_frozen(self, "settled_pct", checked_float("settled_pct", settled_pct, 0.0))

    @classmethod
    def of(cls, given: "StopCriteria | Mapping[str, Any] | None") -> "StopCriteria":
        """Take the criteria as they are, from a dict of their fields, or the defaults for None."""
        if isinstance(given, StopCriteria):
            return given
        if given is not None and not isinstance(given, Mapping):
            raise InputError(
                f"stop is {given!r:.60}; give StopCriteria, or {{'hard': [...], 'soft': [...]}}"
            )
        for key in given or ():
            if key not in FIELDS:
                raise InputError(
                    f"stop has no field {key!r:.60}{suggestion(str(key), list(FIELDS))}; "
                    f"choose from {', '.join(FIELDS)}"
                )
        return cls(**(given or {}))

    def to_dict(self) -> dict[str, Any]:
        return {
            "hard": list(map(str, self.hard)),
            "soft": list(map(str, self.soft)),
            "rounds": self.rounds,
            "settled_pct": self.settled_pct,
        }


def _conditions(given: Any) -> list[Condition]:
    if isinstance(given, Mapping):
        raise InputError(f"is {given!r:.60}; give strings, as in ['runtime_sec <= 3600']")
    listed = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    return [] if given is None else [Condition.parse(one) for one in (given if listed else [given])]


def _hard(condition: Condition) -> Condition:
    if condition.name.lower() in GAINS:
        raise InputError(f"{condition} is about a round's gain; make it a soft stop")
    return replace(condition, name=key_of(condition.name, USUAL_BUDGETS))


def _budget(condition: Condition) -> float:
    name = condition.name
    value = condition.value
    if name != "runtime_sec":
        value = math.ceil(value) - 1 if condition.comparison == "<" else math.floor(value)
    if condition.comparison not in ("<", "<=") or value <= 0:
        raise InputError(
            f"{condition} is no budget; say what must stay true, as in '{name} <= 100'"
        )
    return float(value)


def _bounds(hard: Iterable[Condition]) -> tuple[Bound, ...]:
    """The strictest bound on each key, named `stop.KEY` so that the goal's own counts too."""
    strictest: dict[str, Bound] = {}
    for one in hard:
        if one.name in USUAL_BUDGETS:
            continue
        if one.comparison == "==" and one.name != "violations":
            raise InputError(f"{one} is no bound; give the worst value allowed, with <= or >=")
        bound = compared(one.name, one.comparison, one.value, hard=True)
        strictest[one.name] = max(bound, strictest.get(one.name, bound), key=strictness)
    return tuple(replace(bound, name=f"stop.{bound.name}") for bound in strictest.values())


def _soft(condition: Condition) -> Condition:
    name = condition.name.lower().replace("_hpwl_", "_wirelength_")
    if name not in GAINS:
        raise InputError(
            f"unknown name {condition.name!r}{suggestion(name, list(GAINS))}; choose from "
            f"{', '.join(GAINS)}, and make a budget or a constraint a hard stop"
        )
    if condition.comparison not in ("<", "<="):
        raise InputError(f"{condition} sets no least gain; give one as in '{name} < 0.5'")
    return replace(condition, name=name)
