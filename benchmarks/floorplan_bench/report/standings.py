"""Results, regraded and ranked on one board for each version of a suite, and for each tier."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from floorplan_bench.leaderboard.suites import NAMES, Suite, suite_named
from floorplan_bench.leaderboard.verification import Regraded, Verification, verify
from floorplan_bench.report.figures import (
    SCORINGS,
    Figures,
    Overall,
    figures_of,
    gap_to,
    marks_of,
    parts_of,
)
from floorplan_bench.report.published import PUBLISHED, Published
from floorplan_bench.report.sources import Rejected, ResultFile, baselines_on, gather
from floorplan_bench.text import printable
from floorplan_env.errors import InputError

_DIGITS = 9  # means that agree so far share a rank


@dataclass(frozen=True)
class AgentStanding:
    """One result's row on a board."""

    rank: int
    label: str  # the agent's name, and no other standing's on its board
    source: ResultFile
    figures: Figures
    parts: dict[str, Figures]  # by design, or by kind of generated design
    marks: list[str]  # footnotes
    cases: list[Regraded]


@dataclass(frozen=True)
class SuiteBoard:
    """The ranking on one version of a suite, or on one tier of that. It may be empty."""

    suite: Suite
    standings: list[AgentStanding]

    @property
    def published(self) -> list[Published]:
        return PUBLISHED.get(self.suite.name, [])

    @property
    def overall(self) -> Overall:
        return SCORINGS[self.suite.objective].overall


@dataclass(frozen=True)
class Report:
    boards: list[SuiteBoard]
    rejected: list[Rejected]


def report_of(
    paths: Sequence[Path], baselines: bool = False, suites: Sequence[Suite] = ()
) -> Report:
    """Each of `suites` gets a board even without a result, for its published figures."""
    sources, rejected = gather(paths)
    if baselines:
        wanted = [*suites, *(source.result.its_suite() for source in sources)]
        if not (paths or suites):
            wanted = [suite for suite in map(suite_named, NAMES) if not suite.needs_download]
        sources += [source for suite in dict.fromkeys(wanted) for source in baselines_on(suite)]
    if not (sources or rejected or suites):
        raise InputError(
            "there is nothing to report; name results, as `bench run` writes them, or a --suite"
        )
    verified: dict[Suite, list[tuple[ResultFile, Verification]]] = {suite: [] for suite in suites}
    for source in sources:
        checked = verify(source.result, trusts_cells=source.baseline)
        if checked.faults:
            rejected.append(Rejected(source.file, checked.faults))
        else:
            verified.setdefault(checked.suite, []).append((source, checked))
    in_order = sorted(verified, key=lambda one: (NAMES.index(one.name), -one.version, one.title))
    return Report([_board(suite, verified[suite]) for suite in in_order], rejected)


def _merit(figures: Figures, overall: Overall) -> tuple[float, ...]:
    """What results rank by. Higher is better."""
    mean = round(figures.overall, _DIGITS)
    return (-mean,) if overall.is_cost else (figures.legal, figures.met or 0, mean)


def _board(suite: Suite, results: list[tuple[ResultFile, Verification]]) -> SuiteBoard:
    labels = _labels([source for source, _ in results])
    totals = [figures_of(checked.cases, suite.objective) for _, checked in results]
    sort_keys = [_merit(figures, SCORINGS[suite.objective].overall) for figures in totals]
    standings = []
    for index, (source, checked) in enumerate(results):
        parts = parts_of(checked.cases)
        standing = AgentStanding(
            rank=1 + sum(other > sort_keys[index] for other in sort_keys),
            label=labels[index],
            source=source,
            figures=totals[index],
            parts={name: figures_of(cases, suite.objective) for name, cases in parts.items()},
            marks=list(marks_of(checked)),
            cases=checked.cases,
        )
        standings.append(standing)
    return SuiteBoard(
        suite, sorted(standings, key=lambda standing: (standing.rank, standing.label))
    )


def _labels(sources: list[ResultFile]) -> list[str]:
    """A distinct label for each: its agent's name, then if need be its file, path or number."""
    names = [" ".join(printable(source.result.agent).split()) or "unnamed" for source in sources]
    labels = names
    for endings in (
        ["baseline" if source.baseline else Path(source.file).name for source in sources],
        [source.file for source in sources],
    ):
        uses = Counter(labels)
        labels = [
            f"{name} ({printable(ending)})" if uses[label] > 1 else label
            for name, label, ending in zip(names, labels, endings, strict=True)
        ]
    if len(set(labels)) == len(labels):
        return labels
    return [f"{label} #{number}" for number, label in enumerate(labels, 1)]


def summary_of(report: Report) -> dict[str, Any]:
    suites = [
        {
            "suite": board.suite.name,
            "suite_version": board.suite.version,
            "tier": board.suite.tier,
            "objective": board.suite.objective,
            "gap_to": gap_to(board.suite),
            "results": [_summary(standing, board.overall) for standing in board.standings],
            "published": [published._asdict() for published in board.published],
        }
        for board in report.boards
    ]
    return {
        "verified": not report.rejected,
        "times": "self-reported",
        "suites": suites,
        "rejected": [rejected._asdict() for rejected in report.rejected],
    }


def _summary(standing: AgentStanding, overall: Overall) -> dict[str, Any]:
    def named(figures: Figures) -> dict[str, Any]:
        return {overall.key if k == "overall" else k: v for k, v in asdict(figures).items()}

    return {
        "rank": standing.rank,
        "agent": standing.source.result.agent,
        "label": standing.label,
        "file": standing.source.file,
        "baseline": standing.source.baseline,
        "own": standing.source.own,
        "legal_rate": standing.figures.legal_rate,
        **named(standing.figures),
        "marks": standing.marks,
        "parts": {name: named(figures) for name, figures in standing.parts.items()},
    }
