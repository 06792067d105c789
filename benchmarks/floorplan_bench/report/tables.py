"""A report's tables and words, as plain text that each format lays out and escapes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from floorplan_bench.leaderboard.suites import Suite, SuiteDesign
from floorplan_bench.leaderboard.verification import abridged
from floorplan_bench.report.figures import SCORINGS, Figures, gap_to, part_of
from floorplan_bench.report.sources import Rejected
from floorplan_bench.report.standings import AgentStanding, SuiteBoard
from floorplan_bench.text import printable
from floorplan_env.measures import OBJECTIVES

TITLE = "Floorplan leaderboard"
PREFACE = (
    "Every case was regraded from its placement. Seconds are the median for a case, self-reported "
    "and from differing machines."
)
OWN = "(yours)"  # after the name of the reader's result
MARK = "†"  # after the name of a result that has a footnote
NONE = "-"
MANY_CASES = 10  # in a stratum, for an interval to be taken at its word


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    words: int  # how many columns hold text, before those of figures
    notes: Sequence[str] = ()
    own_rows: Sequence[int] = ()  # the reader's


def about(suite: Suite) -> str:
    part = f", of which only {suite.tier.capitalize()}" if suite.tier else ""
    cases = f"{len(suite.cases):,} cases" if len(suite.cases) > 1 else "one case"
    return f"{suite.about}{part}: {cases}, with {suite.seconds:g} s for each."


def name_of(standing: AgentStanding, label: str | None = None) -> str:
    """Its label, or that shorter one, with the marks that follow it."""
    marks = [OWN] * standing.source.own + [MARK] * bool(standing.marks)
    return " ".join([label or standing.label, *marks])


def _own_rows(board: SuiteBoard) -> list[int]:
    return [row for row, standing in enumerate(board.standings) if standing.source.own]


def value_text(value: float | None, objective: str) -> str:
    return NONE if value is None else SCORINGS[objective].value_format.format(value)


def seconds_text(seconds: float | None) -> str:
    if seconds is None:
        return NONE
    return f"{seconds:,.0f}" if seconds >= 100 else f"{round(seconds, 4):.3g}"


def tables_of(board: SuiteBoard) -> list[Table]:
    """The ranking, then any breakdown by design, then any published figures."""
    if not board.standings:
        return [Table("Ranking", [], [], 0, ["There is no result to rank."]), *_published(board)]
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
    header = ["#", "agent", *cells[0]]
    return Table("Ranking", header, rows, 2, [*notes, *_method(board)], _own_rows(board))


def _cells(figures: Figures, suite: Suite) -> dict[str, str]:
    cells = {"legal": f"{figures.legal:,}/{figures.cases:,}"}
    if figures.met is not None:
        cells["goals met"] = f"{figures.met:,}/{figures.cases:,}"
    cells[SCORINGS[suite.objective].overall.label] = f"{figures.overall:.4f}"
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
    quality = (
        f"Results rank by {board.overall.ranking_text}. Quality is "
        f"{SCORINGS[suite.objective].quality_text}; an illegal or lost case has "
        f"{board.overall.lost:g}."
    )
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
        what = f"Gap to the {gap_to(suite)}" if gap_to(suite) else board.overall.label
        yield Table(f"{what}, by kind of design", ["agent", *names], rows, 1, (), _own_rows(board))
        return
    rows.append(
        [f"({gap_to(suite)})", *(value_text(p.best, suite.objective) for p in suite.problems)]
    )
    what = SCORINGS[suite.objective].label
    title = f"Median {what} of legal runs" if len(suite.seeds) > 1 else what[0].upper() + what[1:]
    variants = [_variant(problem) for problem in suite.problems if problem.variant]
    notes = [f"Files and dies: {', '.join(variants)}."] if variants else []
    header = ["agent", *_short_names(names, suite)]
    yield Table(f"{title}, by design", header, rows, 1, notes, _own_rows(board))


def _variant(problem: SuiteDesign) -> str:
    view = f" in the {problem.view} view" if problem.view else ""
    die = " ({:,g} x {:,g})".format(*problem.die) if problem.die else ""
    return f"{problem.variant}{view}{die}"


def _short_names(names: list[str], suite: Suite) -> list[str]:
    return [name.removeprefix(f"{suite.name}:") for name in names]


def _part(figures: Figures, suite: Suite) -> str:
    if not figures.legal:
        return "lost" if figures.lost == figures.cases else "illegal"
    if shows_values(suite):
        text = value_text(figures.median, suite.objective)
    else:
        text = f"{figures.overall if figures.gap is None else figures.gap:z.4f}"
    if figures.legal < figures.cases:
        text += f" ({figures.legal}/{figures.cases} legal)"
    return text


def _published(board: SuiteBoard) -> Iterator[Table]:
    """A column for each design that has a published figure, and one for any overall figures."""
    if not (published := board.published):
        return
    suite = board.suite
    names = [p.name for p in suite.problems if any(p.name in one.values for one in published)]
    has_overall = any(one.overall is not None for one in published)
    credited = defaultdict(list)
    rows = []
    for one in published:
        overall = NONE if one.overall is None else f"{one.overall:g}"
        values = [value_text(one.values.get(name), suite.objective) for name in names]
        rows.append([one.name, *[overall] * has_overall, *values])
        credited[one.credit].append(one.name)
    notes = [f"{', '.join(named)}. {credit}" for credit, named in credited.items()]
    header = ["published", *[board.overall.label] * has_overall, *_short_names(names, suite)]
    yield Table(f"Published {SCORINGS[suite.objective].label}, not ranked", header, rows, 1, notes)
