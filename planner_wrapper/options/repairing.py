"""Options that legalise and compact."""

import floorplan_env as fe
from floorplan_env.formats.lefdef.margins import with_margins
from planner_wrapper.options import costs
from planner_wrapper.options.contract import Call, Option, Outcome
from planner_wrapper.options.moving import LEGAL, PATIENCE_SEC, load_kernels, outcome, seconds_for
from planner_wrapper.options.refining import within_bounds
from planner_wrapper.options.selection import is_refinable


def _legalise(call: Call) -> Outcome:
    from floorplan_agents.repair import legalise  # Numba is slow to load

    legal = legalise(call.situation.placement, seconds=seconds_for(call))
    return outcome(call, within_bounds(call, legal, call.work // 2))


def _compact(call: Call) -> Outcome:
    from floorplan_agents.repair import compact

    start = with_margins(call.situation.placement)
    return outcome(call, [compact(start, seconds=seconds_for(call))])


def _work(design: fe.Design) -> int:
    return 3 * costs.reading(design) + len(design.macros) ** 2


LEGALISE = Option(
    "legalise",
    _legalise,
    starts=lambda situation: situation.standing.metrics["violations"] > 0,
    outputs={"moved": int},
    improves=("legality",),
    expects=LEGAL,
    work=lambda design: 10 * _work(design),
    patience_sec=5 * PATIENCE_SEC,
    prepare=load_kernels,
    summary="Remove violations with small moves",
)
COMPACT = Option(
    "compact",
    _compact,
    starts=is_refinable,
    outputs={"moved": int},
    improves=("area",),
    expects=LEGAL,
    work=_work,
    patience_sec=PATIENCE_SEC,
    prepare=load_kernels,
    summary="Slide the macros left and down",
)
