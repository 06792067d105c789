"""A report's tables and words, as plain text that each format lays out and escapes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from floorplan_bench.leaderboard.suites import Suite
from floorplan_bench.leaderboard.verification import abridged
from floorplan_bench.report.figures import SCORINGS, Figures, gap_to, part_of
from floorplan_bench.report.sources import Rejected
from floorplan_bench.report.standings import AgentStanding, SuiteBoard
from floorplan_bench.text import printable
from floorplan_env.measures import OBJECTIVES

TITLE = "Floorplan leaderboard"
PREFACE = (
    "Every case was regraded from its placement. Results rank by legal rate, then by goals met, "
    "then by the interquartile mean (IQM) of their cases' quality. Seconds are the median for a "
    "case, self-reported and from differing machines."
)
MARK = "†"  # after the name of a result that has a footnote
NONE = "-"
MANY_CASES = 10  # in a stratum, for an interval to be taken at its word


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    words: int  # how many columns hold text, before those of figures
    notes: Sequence[str] = ()


def about(suite: Suite) -> str:
    return f"{suite.about}: {len(suite.cases):,} cases, with {suite.seconds:g} s for each."


def name_of(standing: AgentStanding) -> str:
    return f"{standing.label} {MARK}" if standing.marks else standing.label


def value_text(value: float | None, objective: str) -> str:
    return NONE if value is None else SCORINGS[objective].value_format.format(value)


def seconds_text(seconds: float | None) -> str:
    if seconds is None:
        return NONE
    return f"{seconds:,.0f}" if seconds >= 100 else f"{round(seconds, 4):.3g}"


def tables_of(board: SuiteBoard) -> list[Table]:
    """The ranking, then any breakdown by design, then any published figures."""
    return [_ranking(board), *_parts(board), *_published(board)]


def rejections(rejected: Sequence[Rejected]) -> Table:
    rows = []
    for file, faults in rejected:
        for index, fault in enumerate(abridged(faults)):
            rows.append(["" if index else printable(file), printable(fault)])
    return Table("Rejected, and left out of the ranking", ["file", "fault"], rows, words=2)


def _ranking(board: SuiteBoard) -> Table:
    cells = [_cells(standing.figures, board.suite) for standing in board.standings]
    rows = [
        [str(standing.rank), name_of(standing), *own.values()]
        for standing, own in zip(board.standings, cells, strict=True)
    ]
    notes = [f"{name_of(one)}: {'; '.join(one.marks)}." for one in board.standings if one.marks]
    return Table("Ranking", ["#", "agent", *cells[0]], rows, 2, [*notes, *_method(board)])


def _cells(figures: Figures, suite: Suite) -> dict[str, str]:
    cells = {"legal": f"{figures.legal:,}/{figures.cases:,}"}
    if figures.met is not None:
        cells["goals met"] = f"{figures.met:,}/{figures.cases:,}"
    cells["IQM"] = f"{figures.iqm:.4f}"
    if figures.interval:
        cells["95% interval"] = "{:.4f}-{:.4f}".format(*figures.interval)
    if reference := gap_to(suite):
        style = "z.4f" if OBJECTIVES[suite.objective].higher_is_better else "+z,.1%"
        cells[f"gap to {reference}"] = NONE if figures.gap is None else format(figures.gap, style)
    if suite.has_goals:
        cells["median slack"] = value_text(figures.median, suite.objective)
    return cells | {"seconds (self-reported)": seconds_text(figures.median_seconds)}


def _method(board: SuiteBoard) -> Iterator[str]:
    """Notes that say how quality, gaps and intervals are worked out."""
    suite = board.suite
    first = board.standings[0]
    quality = f"Quality is {SCORINGS[suite.objective].quality_text}; an illegal or lost case has 0."
    if gap_to(suite):
        quality += " The gap is the mean over legal cases."
    proven = [problem.name for problem in suite.problems if problem.proven]
    if 0 < len(proven) < len(suite.problems):
        quality += f" The best known is the proven optimum of {' and '.join(proven)}."
    yield quality
    fewest = min(figures.cases for figures in first.parts.values())
    if first.figures.interval is None:
        yield "With one run of each design there is no interval."
        return
    if len(suite.seeds) > 1:
        resampled = "seeds of each design"
    else:
        resampled = "designs of each kind" if len(first.parts) > 1 else "designs"
    note = f"The bootstrap interval resamples the {resampled}."
    if fewest < MANY_CASES:
        note += f" With as few as {fewest}, it tends to be too narrow, and means little."
    yield note


def shows_values(suite: Suite) -> bool:
    """Whether each part is one design, whose own figure means something."""
    return all(part_of(problem) == problem.name for problem in suite.problems)


def _parts(board: SuiteBoard) -> Iterator[Table]:
    """The table that breaks results down by design, or by kind of design, if there is one."""
    suite = board.suite
    names = list(board.standings[0].parts)
    if len(names) == 1 and not shows_values(suite):
        return
    rows = [
        [name_of(standing), *(_part(standing.parts[name], suite) for name in names)]
        for standing in board.standings
    ]
    if not shows_values(suite):
        what = f"Gap to the {gap_to(suite)}" if gap_to(suite) else "IQM"
        yield Table(f"{what}, by kind of design", ["agent", *names], rows, 1)
        return
    rows.append(
        [f"({gap_to(suite)})", *(value_text(p.best, suite.objective) for p in suite.problems)]
    )
    what = SCORINGS[suite.objective].label
    title = f"Median {what} of legal runs" if len(suite.seeds) > 1 else what[0].upper() + what[1:]
    variants = [
        f"{p.variant}{f' in the {p.view} view' if p.view else ''} ({p.die[0]:,g} x {p.die[1]:,g})"
        for p in suite.problems
        if p.variant
    ]
    notes = [f"Files and dies: {', '.join(variants)}."] if variants else []
    yield Table(f"{title}, by design", ["agent", *_designs(suite)], rows, 1, notes)


def _designs(suite: Suite) -> list[str]:
    return [problem.name.removeprefix(f"{suite.name}:") for problem in suite.problems]


def _part(figures: Figures, suite: Suite) -> str:
    if not figures.legal:
        return "lost" if figures.lost == figures.cases else "illegal"
    if shows_values(suite):
        text = value_text(figures.median, suite.objective)
    else:
        text = f"{figures.iqm if figures.gap is None else figures.gap:z.4f}"
    if figures.legal < figures.cases:
        text += f" ({figures.legal}/{figures.cases} legal)"
    return text


def _published(board: SuiteBoard) -> Iterator[Table]:
    if not board.published:
        return
    objective = board.suite.objective
    names = [problem.name for problem in board.suite.problems]
    yield Table(
        f"Published {SCORINGS[objective].label}, not ranked",
        ["published", *_designs(board.suite)],
        [
            [one.name, *(value_text(one.values.get(name), objective) for name in names)]
            for one in board.published
        ],
        1,
        [f"{one.name}. {one.credit}" for one in board.published],
    )
