"""A goal as the user states it, and the objectives and bounds that it is parsed into."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.model.checks import set_frozen
from planner_wrapper.frozen import FrozenDict
from planner_wrapper.goals.keys import (
    GOAL_SUBJECT_OF,
    SLACK,
    Basis,
    bound_of,
    describe_bound,
    key_for,
    key_of,
    strictness,
)
from planner_wrapper.goals.metrics import Bound
from planner_wrapper.goals.parsing import FORMS, parse


@dataclass(frozen=True, init=False)
class Goal:
    """What a run should reach. `target` is in English, or the small language of the manual.

    No result breaks `constraints`, and `quality` is what it must reach. Either may repeat the
    target, but not contradict it. `objectives` has what is to be improved, the main thing first,
    which includes the metric of each quality. `analyses` has what is only to be reported.
    """

    target: str
    constraints: Mapping[str, float]
    quality: Mapping[str, float]
    objectives: tuple[str, ...] = field(init=False, repr=False)
    bounds: tuple[Bound, ...] = field(init=False, repr=False)
    analyses: tuple[str, ...] = field(init=False, repr=False)

    def __init__(
        self,
        target: str,
        constraints: Mapping[str, float] | None = None,
        quality: Mapping[str, float] | None = None,
    ) -> None:
        meanings = parse(target)
        set_frozen(self, "target", target)

        bounds = [bound for meaning in meanings for bound in meaning.bounds]
        for what, given in (("constraints", constraints), ("quality", quality)):
            values = _checked_limits(what, given)
            set_frozen(self, what, values)
            bounds += [bound_of(key, values[key], what == "constraints") for key in values]
        if any(meaning.closes for meaning in meanings) and not any(map(_defines_closure, bounds)):
            bounds.append(Bound(SLACK, SLACK, 0.0))

        analyses = [name for meaning in meanings for name in meaning.analyses]
        objectives = [name for meaning in meanings for name in meaning.objectives]
        objectives += [GOAL_SUBJECT_OF[bound.metric] for bound in bounds if not bound.hard]
        if not (objectives or analyses):
            objectives = [GOAL_SUBJECT_OF[b.metric] for b in bounds if not key_for(b).is_budget]
        if not (objectives or analyses):
            raise InputError(
                f"the goal {target!r:.80} names nothing to improve; "
                f"add a clause like: {'; '.join(FORMS[:3])}"
            )
        set_frozen(self, "objectives", tuple(dict.fromkeys(objectives)))
        set_frozen(self, "bounds", _with_slack_at_clock(_merged(bounds)))
        set_frozen(self, "analyses", tuple(dict.fromkeys(analyses)))

    def constrained(self, constraints: Mapping[str, float] | None) -> "Goal":
        """A copy of the goal with these constraints added."""
        more = _checked_limits("constraints", constraints).items()
        both = _without_conflicts([*self.constraints.items(), *more])
        return Goal(self.target, both, self.quality) if more else self

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "constraints": dict(self.constraints),
            "quality": dict(self.quality),
        }


def _defines_closure(bound: Bound) -> bool:
    """Whether "close timing" is to reach this bound, in place of a slack of 0."""
    if key_for(bound).basis is Basis.CLOCK:
        return not bound.hard
    return bound.name == SLACK and (bound.limit >= 0 or not bound.hard)


def _with_slack_at_clock(bounds: tuple[Bound, ...]) -> tuple[Bound, ...]:
    """In "800 MHz with 50 ps of slack", the slack is the one to have at that frequency."""
    slack = next((bound for bound in bounds if bound.name == SLACK), None)
    if slack is None:
        return bounds
    clocks = [
        bound
        for bound in bounds
        if key_for(bound).basis is Basis.CLOCK
        and (slack.limit > 0 or not (bound.hard or slack.hard))
    ]
    if clocks and not slack.hard:
        bounds = tuple(bound for bound in bounds if bound is not slack)
    return tuple(replace(b, slack_ps=slack.limit) if b in clocks else b for b in bounds)


def _checked_limits(what: str, given: Any) -> FrozenDict:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{what} is {given!r:.60}; give a dict, such as {{'area_budget_pct': 5}}")
    with errors_prefixed(what):
        pairs = [(key_of(name), value) for name, value in (given or {}).items()]
        for key, value in pairs:
            bound_of(key, value, hard=True)
        return _without_conflicts((key, float(value)) for key, value in pairs)


def _without_conflicts(pairs: Iterable[tuple[str, float]]) -> FrozenDict:
    values: dict[str, float] = {}
    for key, value in pairs:
        if values.setdefault(key, value) != value:
            raise InputError(f"{key} is given as both {values[key]:g} and {value:g}; give one")
    return FrozenDict(values)


def _merged(bounds: Iterable[Bound]) -> tuple[Bound, ...]:
    """One of each name, except that a quality may ask for more than its constraint does."""
    found: dict[tuple[str, bool], Bound] = {}
    for bound in bounds:
        if (other := found.setdefault((bound.name, bound.hard), bound)) != bound:
            raise _conflict(other, bound)
    for name in [name for name, hard in found if hard and (name, False) in found]:
        constraint = found[name, True]
        quality = found[name, False]
        if quality.limit == constraint.limit:
            del found[name, False]
        elif strictness(quality) > strictness(constraint):
            found[name, True] = replace(constraint, name=f"constraints.{name}")
        else:
            raise _conflict(constraint, quality)
    return tuple(found.values())


def _conflict(one: Bound, other: Bound) -> InputError:
    return InputError(
        f"the goal says both {describe_bound(one)} and {describe_bound(other)}; "
        "make them agree, or drop one"
    )


def stated_objectives(goal: Goal) -> frozenset[str]:
    """The objectives that the goal asks to optimise.

    "Keep area under 100" also makes the area an objective, but asks only that the limit holds.
    """
    meanings = (meaning for meaning in parse(goal.target) if not meaning.closes)
    return frozenset(name for meaning in meanings for name in meaning.objectives)
