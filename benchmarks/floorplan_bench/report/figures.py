"""The statistics of one result, worked out from the checker's figures alone.

The interquartile mean and its stratified bootstrap interval follow Agarwal et al. (2021).
"""

import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from floorplan_bench.leaderboard.result import Entry
from floorplan_bench.leaderboard.suites import Suite, SuiteDesign
from floorplan_bench.leaderboard.verification import (
    Regraded,
    Verification,
    keeps_budgets,
    period_of,
)
from floorplan_env.contest import INFEASIBLE
from floorplan_env.measures import METRICS, OBJECTIVES

OVERRUN = 1.1  # of the suite's seconds, as a placer finishes its step when the time is up
RESAMPLES = 10_000  # of the bootstrap
BOOTSTRAP_SEED = 0


class Overall(NamedTuple):
    """How the qualities of a result's cases make one figure, by which it ranks."""

    key: str  # in JSON and CSV
    label: str
    ranking_text: str
    weight: Callable[[SuiteDesign], float] | None = None  # in a mean; None for the IQM
    lost: float = 0.0  # the quality of an illegal or lost case
    is_cost: bool = False  # then lower is better, and legality counts only through `lost`


IQM = Overall(
    key="iqm",
    label="IQM",
    ranking_text="legal rate, then by any goals met, then by the interquartile mean (IQM) of "
    "their cases' quality",
)
CONTEST_MEAN = Overall(
    key="weighted_cost",
    label="weighted cost",
    ranking_text="the mean of their cases' quality, weighted by exp(blocks / 12), of which lower "
    "is better",
    weight=lambda problem: problem.contest_weight,
    lost=INFEASIBLE,
    is_cost=True,
)


class Scoring(NamedTuple):
    """How the suites of one objective show a case's value, and turn it into a quality."""

    label: str
    value_format: str
    read: Callable[[Entry], float | None]
    quality: Callable[[float, Regraded], float]  # from the value of a legal case
    quality_text: str
    overall: Overall = IQM


def _best_over_cost(cost: float, regraded: Regraded) -> float:
    best = regraded.case.problem.best
    assert best
    return best / cost


def _share_of_frequency(slack_ps: float, regraded: Regraded) -> float:
    """The share of its clock's frequency that the placement reaches, or 0 over a budget."""
    problem = regraded.case.problem
    if not keeps_budgets(problem, vars(regraded.entry)):
        return 0.0
    period_ps = 1e3 * period_of(problem)
    return period_ps / (period_ps - min(slack_ps, 0))


# By the suite's objective. A new one needs a row only when a suite is ranked by it.
SCORINGS = {
    "score": Scoring(
        label=METRICS["score"].label,
        value_format="{:.6f}",
        read=lambda entry: entry.score,
        quality=lambda score, _: score,
        quality_text="the score",
    ),
    "hpwl": Scoring(
        label="HPWL",  # as published results name it
        value_format="{:,.0f}",
        read=lambda entry: entry.hpwl,
        quality=_best_over_cost,
        quality_text="best known HPWL / HPWL",
    ),
    "proxy": Scoring(
        label=METRICS["proxy"].label,
        value_format="{:.4f}",
        read=lambda entry: (entry.proxy or {}).get("total"),
        quality=_best_over_cost,
        quality_text="best known proxy cost / proxy cost",
    ),
    "cells": Scoring(
        label="HPWL with cells",
        value_format="{:,.0f}",
        read=lambda entry: (entry.cells or {}).get("hpwl"),
        quality=_best_over_cost,
        quality_text="best known HPWL / HPWL, both after cell placement",
    ),
    "floorset": Scoring(
        label=METRICS["floorset"].label,
        value_format="{:.4f}",
        read=lambda entry: entry.floorset,
        quality=lambda cost, _: cost,
        quality_text="the contest's cost, without its time factor",
        overall=CONTEST_MEAN,
    ),
    "timing": Scoring(
        label=METRICS["timing_slack_ps"].label,
        value_format="{:+z,.0f} ps",
        read=lambda entry: entry.slack_ps,
        quality=_share_of_frequency,
        quality_text="period / (period - worst slack), at most 1, and 0 over a budget",
    ),
}


@dataclass(frozen=True)
class Figures:
    """Statistics of some cases. `gap` and `median` are of the legal ones, and None without any."""

    cases: int
    legal: int
    lost: int
    met: int | None
    overall: float
    interval: tuple[float, float] | None
    gap: float | None  # the mean: a difference of scores, or a share of the best cost
    median: float | None  # of `value_of`
    median_seconds: float | None

    @property
    def legal_rate(self) -> float:
        return self.legal / self.cases


def part_of(problem: SuiteDesign) -> str:
    """A real design's name, or a generated design's without its seed."""
    return re.sub(r":\d+(?=:|$)", "", problem.name, count=1)


def parts_of(cases: Sequence[Regraded]) -> dict[str, list[Regraded]]:
    parts = defaultdict(list)
    for regraded in cases:
        parts[part_of(regraded.case.problem)].append(regraded)
    return dict(parts)


def gap_to(suite: Suite) -> str | None:
    """What the suite's gaps are measured from, in words, if it has gaps."""
    if any(problem.best is None for problem in suite.problems):
        return None
    return "optimum" if all(problem.proven for problem in suite.problems) else "best known"


def value_of(regraded: Regraded, objective: str) -> float:
    """A placement's score, HPWL, proxy cost or worst slack in picoseconds."""
    value = SCORINGS[objective].read(regraded.entry)
    assert value is not None
    return value


def quality_of(regraded: Regraded, objective: str) -> float:
    """What a case adds to its result's overall figure."""
    if not regraded.entry.legal:
        return SCORINGS[objective].overall.lost
    return SCORINGS[objective].quality(value_of(regraded, objective), regraded)


def figures_of(cases: Sequence[Regraded], objective: str) -> Figures:
    parts = parts_of(cases).values()
    strata = [[quality_of(one, objective) for one in part] for part in parts]
    weight = SCORINGS[objective].overall.weight
    weights = [weight(one.case.problem) for part in parts for one in part] if weight else None
    legal = [one for one in cases if one.entry.legal]
    values = [value_of(one, objective) for one in legal]
    gaps = [
        _gap(value, best, objective)
        for one, value in zip(legal, values, strict=True)
        if (best := one.case.problem.best)
    ]
    seconds = [one.entry.seconds for one in cases if one.entry.seconds is not None]
    has_goals = any(one.case.problem.intent for one in cases)
    return Figures(
        cases=len(cases),
        legal=len(legal),
        lost=sum(one.placement is None for one in cases),
        met=sum(bool(one.entry.met) for one in cases) if has_goals else None,
        overall=float(mean_of(np.concatenate(strata), weights)),
        interval=interval(strata, weights),
        gap=statistics.fmean(gaps) if gaps else None,
        median=statistics.median(values) if values else None,
        median_seconds=statistics.median(seconds) if seconds else None,
    )


def _gap(value: float, best: float, objective: str) -> float:
    """How far a score falls short of the best, or by what share a cost exceeds it."""
    return best - value if OBJECTIVES[objective].higher_is_better else value / best - 1


def marks_of(checked: Verification) -> Iterator[str]:
    """Footnotes on the advantages that a result states: more time than the suite's, or help."""
    result = checked.result
    allowed = checked.suite.seconds
    if (budget := result.budget.seconds or 0) > allowed:
        yield f"a budget of {budget:,g} s a case, where the suite gives {allowed:g} s"
    if over := [s for entry in result.cases if (s := entry.seconds or 0) > OVERRUN * allowed]:
        yield f"{len(over):,} case(s) took more than {allowed:g} s, up to {max(over):,.1f} s"
    if assists := sum(entry.assists or 0 for entry in result.cases):
        yield f"human games with {assists:,} assist(s): hints, or moves left to an agent"


def interval(
    strata: Sequence[Sequence[float]], weights: Sequence[float] | None = None
) -> tuple[float, float] | None:
    """The 95% percentile interval of the pooled `mean_of`, resampling within each stratum.

    A stratum of one value says nothing of its spread, and then there is no interval.
    """
    if min(map(len, strata)) < 2:
        return None
    rng = np.random.default_rng(BOOTSTRAP_SEED)
    values = np.concatenate(strata)
    places = np.split(
        np.arange(len(values)), np.cumsum([len(one) for one in strata[:-1]], dtype=int)
    )
    drawn = np.hstack([rng.choice(own, (RESAMPLES, len(own))) for own in places])
    means = mean_of(values[drawn], None if weights is None else np.take(weights, drawn))
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


def mean_of(values: NDArray[np.float64], weights: ArrayLike | None) -> NDArray[np.float64]:
    """Along the last axis. Without weights, it leaves out each outer quarter, rounded down."""
    if weights is not None:
        return np.asarray(np.average(values, axis=-1, weights=np.asarray(weights)))
    count = values.shape[-1]
    return np.asarray(np.sort(values)[..., count // 4 : count - count // 4].mean(axis=-1))
