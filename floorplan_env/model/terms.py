"""Cost terms that users write: plain functions of a finished placement."""

import math
from collections.abc import Callable, Iterable
from numbers import Real

from floorplan_env.errors import InputError
from floorplan_env.model.placement import Placement

Term = Callable[[Placement], float]


def checked_terms(terms: Iterable[Term] | None) -> tuple[Term, ...]:
    listed = tuple(terms) if isinstance(terms, Iterable) else None
    if terms is not None and (listed is None or not all(map(callable, listed))):
        raise InputError(
            f"terms is {terms!r:.60}; give a list of functions, each from a Placement to a cost"
        )
    return listed or ()


def cost_of(terms: tuple[Term, ...], placement: Placement) -> float:
    costs = [term(placement) for term in terms]
    for term, cost in zip(terms, costs, strict=True):
        if not isinstance(cost, Real) or not math.isfinite(cost):
            name = getattr(term, "__name__", repr(term))
            raise InputError(f"the cost term {name} gave {cost!r:.60}; return a finite number")
    return math.fsum(costs)
