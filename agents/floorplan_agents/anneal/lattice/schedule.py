"""The stages of a cycle. One schedule serves every design, as all its numbers are relative.

| Field | Meaning |
|---|---|
| heat | the temperature, in the wire cost of moving a mean macro by its side |
| overlap | the share of the macros' area that prices steer the overlap to; 0 for none |
| penalty_gain | how much the penalty weight of a pair of macros grows in a round of overlap |
| penalty_decay | the share of that weight that is lost in every round |
| contact | what any overlap costs, however slight, in mean macro areas |
| price_rate, macro_rate | by how many powers of e the common price, and a macro's, can change |
| top_price | the common price's limit |
| range | how far swaps and jumps go, in mean sides |
| noise | the temperature of shifts, against that of other moves |
| stretch | by how much of its size an elastic outline can change |
"""

from typing import Any, NamedTuple

import numpy as np

from floorplan_agents.anneal.lattice.kernels.lattice_records import STAGE
from floorplan_env.kernels.records import Array


def _stage(**fields: Any) -> Array:
    """A `STAGE` record. A pair gives a field's first and last values."""
    stage = np.zeros(1, STAGE)
    for name, value in ({"penalty_decay": 0.02, "range": 2.0, "noise": 0.6} | fields).items():
        if isinstance(value, tuple):
            stage[f"{name}_from"], stage[f"{name}_to"] = value
        else:
            stage[name] = value
    return stage


class Schedule(NamedTuple):
    cool: Array  # the arrangement forms, while the overlap shrinks
    clear: Array  # the last overlaps go
    polish: Array  # the best legal moment sinks to a local optimum
    price: float  # the common price at the start
    cooling: float  # the first stage's share of the cycle


POLISHING = 0.02  # the last stage's share of the cycle
WARM_PRICE = 2.0  # the common price at a start that is worth keeping
POLISH_PRICE = 1e3

_COOL: dict[str, Any] = {
    "heat": (0.7, 0.04),
    "overlap": (0.15, 0.003),
    "penalty_gain": (0.01, 0.1),
    "price_rate": 50,
    "macro_rate": 17,
    "top_price": 30,
}
_CLEAR: dict[str, Any] = {
    "heat": (0.04, 0.01),
    "penalty_gain": (0.1, 0.3),
    "contact": (1e-3, 0.03),
    "price_rate": 3,
    "top_price": 300,
}
_POLISH = _stage(heat=(0.01, 1e-4), contact=(1, 1), top_price=POLISH_PRICE)

# On the whole die.
FIXED = Schedule(_stage(**_COOL), _stage(**_CLEAR), _POLISH, price=0.5, cooling=0.83)
# From a draft, whose arrangement is kept and whose overlaps are few.
_COOL_DRAFT: dict[str, Any] = {
    "heat": (0.13, 0.033),
    "overlap": (0.032, 0.0004),
    "penalty_gain": (0.015, 0.17),
    "price_rate": 30,
    "macro_rate": 1,
    "range": 0.7,
    "noise": 0.45,
}
_CLEAR_DRAFT: dict[str, Any] = {"heat": (0.033, 0.01), "penalty_gain": (0.2, 0.6), "price_rate": 6}
DRAFTED = Schedule(
    _stage(**_COOL | _COOL_DRAFT),
    _stage(**_CLEAR | _CLEAR_DRAFT),
    _POLISH,
    price=WARM_PRICE,
    cooling=0.81,
)
# Where area counts: prices stay low, and the outline gives way instead.
ELASTIC = Schedule(
    _stage(**_COOL | {"top_price": 4, "stretch": 1.0}),
    _stage(**_CLEAR, stretch=0.1),
    _POLISH,
    price=0.5,
    cooling=0.8,
)
# In a chosen outline with next to no room, where penalty weights do most of the work.
_PACK: dict[str, Any] = {
    "penalty_gain": (0.3, 0.3),
    "penalty_decay": 0.04,
    "top_price": 30,
}
PACKING = Schedule(
    _stage(**_PACK, heat=(0.4, 0.17)),
    _stage(**_PACK, heat=(0.17, 0.17), contact=(1e-3, 1e-3)),
    _POLISH,
    price=2.5,
    cooling=0.1,
)
# Legal at any cost, when time is up.
QUENCH = _stage(
    **_CLEAR | {"penalty_gain": (0.3, 1), "contact": (0.01, 1), "price_rate": 8, "stretch": 1.0}
)
