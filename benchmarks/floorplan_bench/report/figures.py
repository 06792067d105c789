"""What a report says of one result, from the checker's figures alone."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from floorplan_bench.leaderboard.suites import Problem, Suite
from floorplan_bench.leaderboard.verification import TOLERANCE, Regraded, Verification
from floorplan_bench.report.statistics import interval, iqm

OVERRUN = 1.1  # of the suite's seconds, as a placer finishes its step when the time is up


@dataclass(frozen=True)
class Figures:
    """Of some cases. `gap` and `median` are of the legal ones, and None if there is none."""

    cases: int
    legal: int
    lost: int
    met: int | None
    iqm: float
    interval: tuple[float, float] | None
    gap: float | None  # the mean: a difference of scores, or a share of the best cost
    median: float | None  # of `value_of`
    median_seconds: float | None

    @property
    def legal_rate(self) -> float:
        return self.legal / self.cases


def part_of(problem: Problem) -> str:
    """A real design's name, or a generated design's without its seed."""
    return re.sub(r":\d+(?=:|$)", "", problem.name, count=1)


def parts_of(cases: Sequence[Regraded]) -> dict[str, list[Regraded]]:
    parts = defaultdict(list)
    for regraded in cases:
        parts[part_of(regraded.case.problem)].append(regraded)
    return dict(parts)


def gap_to(suite: Suite) -> str | None:
    if any(problem.best is None for problem in suite.problems):
        return None
    return "optimum" if all(problem.proven for problem in suite.problems) else "best known"


def value_of(regraded: Regraded, objective: str) -> float:
    """A placement's score, HPWL, proxy cost or worst slack in picoseconds."""
    entry = regraded.entry
    total = (entry.proxy or {}).get("total")
    values = {"score": entry.score, "hpwl": entry.hpwl, "proxy": total, "timing": entry.slack_ps}
    value = values[objective]
    assert value is not None
    return value


def quality_of(regraded: Regraded, objective: str) -> float:
    """Higher is better, and an illegal or lost case has 0."""
    entry, problem = regraded.entry, regraded.case.problem
    if not entry.legal:
        return 0.0
    value = value_of(regraded, objective)
    if objective == "score":
        return value
    if objective != "timing":
        assert problem.best
        return problem.best / value
    timing = problem.design.timing
    assert timing
    assert timing.period_ns
    assert problem.area_budget
    if (entry.area or 0) > problem.area_budget * (1 + TOLERANCE):
        return 0.0
    period_ps = 1e3 * timing.period_ns
    return period_ps / (period_ps - min(value, 0))


def figures_of(cases: Sequence[Regraded], objective: str) -> Figures:
    strata = [[quality_of(one, objective) for one in part] for part in parts_of(cases).values()]
    legal = [(value_of(one, objective), one.case.problem.best) for one in cases if one.entry.legal]
    gaps = [best - v if objective == "score" else v / best - 1 for v, best in legal if best]
    seconds = [one.entry.seconds for one in cases if one.entry.seconds is not None]
    return Figures(
        cases=len(cases),
        legal=len(legal),
        lost=sum(one.placement is None for one in cases),
        met=sum(bool(one.entry.met) for one in cases) if objective == "timing" else None,
        iqm=iqm([quality for stratum in strata for quality in stratum]),
        interval=interval(strata),
        gap=statistics.fmean(gaps) if gaps else None,
        median=statistics.median(value for value, _ in legal) if legal else None,
        median_seconds=statistics.median(seconds) if seconds else None,
    )


def marks_of(checked: Verification) -> Iterator[str]:
    """What a result had that the suite does not give, by its own account."""
    result, allowed = checked.result, checked.suite.seconds
    if (budget := result.budget.seconds or 0) > allowed:
        yield f"a budget of {budget:,g} s a case, where the suite gives {allowed:g} s"
    if over := [s for entry in result.cases if (s := entry.seconds or 0) > OVERRUN * allowed]:
        yield f"{len(over):,} case(s) took more than {allowed:g} s, up to {max(over):,.1f} s"
    if assists := sum(entry.assists or 0 for entry in result.cases):
        yield f"human games with {assists:,} assist(s): hints, or moves left to an agent"
