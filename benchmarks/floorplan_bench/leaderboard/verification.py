"""Regrading a result with the plain checker, on the suite's own designs and intent."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from floorplan_bench.leaderboard.plain import proxy, score, slack
from floorplan_bench.leaderboard.result import Entry, Result, cell_figures
from floorplan_bench.leaderboard.suites import Case, Suite, SuiteCorner, SuiteDesign
from floorplan_env import Design, Placement
from floorplan_env.errors import InputError
from floorplan_env.formats import native
from floorplan_env.formats.document import check_header
from floorplan_env.measures import OBJECTIVES
from floorplan_env.proxy.cost import evaluator_of

TOLERANCE = 1e-9  # of a figure, or of 1 if that is more
SLACK_TOLERANCE_PS = 1e-6
CELL_TOLERANCE = 0.03  # another build of Coloquinte rounds otherwise, and so ends elsewhere
SHOWN_FAULTS = 20
_FIGURES = (
    *("score", "legal", "violations", "hpwl", "area"),
    *("proxy", "cells", "floorset", "slack_ps", "met"),
)


class Regraded(NamedTuple):
    """`entry` has the checker's figures in place of the claimed ones."""

    case: Case
    entry: Entry
    placement: Placement | None


class Verification(NamedTuple):
    result: Result
    suite: Suite
    cases: list[Regraded]  # in the suite's order, and all of them if there is no fault
    faults: list[str]

    def regraded(self) -> Result:
        return self.result.model_copy(update={"cases": [case.entry for case in self.cases]})


def verify(result: Result, trusts_cells: bool = False) -> Verification:
    """Regrade every case, and list where the result is incomplete or states something false.

    With `trusts_cells`, the figures after cell placement, which take minutes, are taken as stated.
    """
    suite = result.its_suite()
    faults = list(_missing_or_extra_cases(result, suite))
    regraded = []
    if result.intent not in (None, suite.intent):
        faults.append("was run under another intent than the suite's")
    entries = {entry.key: entry for entry in result.cases}
    for key, case in suite.cases.items():
        if key not in entries:
            continue
        claimed = entries[key]
        design = case.problem.design
        label = _label(key, suite)
        try:
            placement = _placement(claimed, case, design)
        except InputError as error:
            faults.append(f"{label}: {error}")
            continue
        found = figures_of(placement, case, suite.objective)
        if suite.places_cells and placement and found["legal"]:
            found["cells"] = claimed.cells if trusts_cells else cell_figures(placement)
        faults += [f"{label}: {fault}" for fault in _differences(claimed, found)]
        regraded.append(Regraded(case, claimed.model_copy(update=found), placement))
    return Verification(result, suite, regraded, faults)


def abridged(faults: list[str]) -> list[str]:
    """The first faults, and how many more there are."""
    more = len(faults) - SHOWN_FAULTS
    return [*faults[:SHOWN_FAULTS], f"and {more:,} more"] if more > 0 else faults


def _label(key: tuple[str, int], suite: Suite) -> str:
    name, seed = key
    return f"{name:.60}" if suite.seeds == (seed,) else f"{name:.60}, seed {seed}"


def _missing_or_extra_cases(result: Result, suite: Suite) -> Iterator[str]:
    counts = Counter(entry.key for entry in result.cases)
    for key, count in counts.items():
        if key not in suite.cases:
            yield f"{_label(key, suite)}: is no case of {suite.title}"
        elif count > 1:
            yield f"{_label(key, suite)}: is repeated"
    yield from (f"{_label(key, suite)}: is missing" for key in suite.cases if key not in counts)


def _placement(entry: Entry, case: Case, design: Design) -> Placement | None:
    intents = (None, design.intent and design.intent.hash)
    if entry.design_hash not in (None, case.problem.design_hash):
        raise InputError("was run on another design of this name")
    if entry.intent not in intents or (entry.placement or {}).get("intent") not in intents:
        raise InputError("was run under another intent than the suite's")
    if entry.placement is None:
        return None
    if entry.lost is not None:
        raise InputError("is lost, and yet has a placement")
    document = {"format": native.PLACEMENT_FORMAT, "version": 1} | entry.placement
    fields = check_header(document, native.PLACEMENT_FORMAT, native.PLACEMENT_VERSION)
    return native.placement_of(fields, design)


def figures_of(placement: Placement | None, case: Case, objective: str) -> dict[str, Any]:
    """All of `_FIGURES`, with None for those that do not apply."""
    found: dict[str, Any] = dict.fromkeys(_FIGURES)
    if placement is None:
        return found | {"score": 0.0, "legal": False}
    found |= score.figures(placement)
    design = placement.design
    problem = case.problem
    if design.contest:
        found["floorset"] = score.floorset_cost(placement)
    if problem.congestion_budget or (OBJECTIVES[objective].reports_proxy and design.routing):
        found["proxy"] = proxy.cost(placement, evaluator_of(design).routing).terms
    if problem.limits and (own := design.timing) and own.wire_delay_ns:
        period = period_of(problem)
        found["slack_ps"] = min(
            slack.worst_slack_ps(placement, period, one.wire_scale * own.wire_delay_ns, one.scale)
            for one in problem.corners or [SuiteCorner("own")]
        )
        closed = found["slack_ps"] >= -1e3 * period * TOLERANCE
        found["met"] = found["legal"] and closed and keeps_budgets(problem, found)
    return found


def period_of(problem: SuiteDesign) -> float:
    """In nanoseconds, of a design that has a goal."""
    timing = problem.design.timing
    assert timing
    assert timing.period_ns
    return problem.period_ns or timing.period_ns


def keeps_budgets(problem: SuiteDesign, figures: Mapping[str, Any]) -> bool:
    """By an entry's `area`, `hpwl` and `proxy`."""
    values = {"area": figures["area"]}
    if problem.power_budget and (timing := problem.design.timing):
        own = math.fsum(macro.power_mw for macro in problem.design.macros)
        wires = figures["hpwl"] * (timing.wire_energy_pj or 0) / period_of(problem)
        values["power_mw"] = own + wires
    if problem.congestion_budget:
        values["congestion"] = figures["proxy"]["congestion"]
    return all(values[name] <= most * (1 + TOLERANCE) for name, most in problem.limits.items())


def _differences(entry: Entry, found: dict[str, Any]) -> Iterator[str]:
    if entry.legal and found["violations"]:
        yield f"claims to be legal, but has {found['violations']:,} violation(s)"
        return
    pairs = []
    for name in _FIGURES:
        claim = getattr(entry, name)
        if isinstance(claim, dict):
            parts = found[name] or {}
            pairs += [(f"{name} {key:.20}", value, parts.get(key)) for key, value in claim.items()]
        else:
            pairs.append((name, claim, found[name]))
    for name, claim, own in pairs:
        tolerance = SLACK_TOLERANCE_PS if name == "slack_ps" else TOLERANCE
        share = CELL_TOLERANCE if name.startswith("cells") else TOLERANCE
        if claim is None:
            continue
        if own is None:
            yield f"claims {name} {claim!r}, and this case has none"
        elif not math.isclose(claim, own, rel_tol=share, abs_tol=tolerance):
            yield f"claims {name} {claim!r}, but it is {own!r}"
