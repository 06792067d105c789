"""The reference page of the leaderboard's suites and result files."""

from collections.abc import Iterator

from pydantic import BaseModel

from floorplan_bench.leaderboard.result import Entry, Result
from floorplan_bench.leaderboard.suites import NAMES, suite_named
from reference import table


def leaderboard_page() -> Iterator[str]:
    yield "# Suites and results"
    yield "## Suites"
    rows = [
        "| Suite | Designs | Objective | Cases | Seeds | Seconds a case | Download |",
        "|---|---|---|---|---|---|---|",
    ]
    for suite in map(suite_named, NAMES):
        download = "yes" if suite.needs_download else "no"
        rows.append(
            f"| `{suite.title}` | {suite.about} | `{suite.objective}` | {len(suite.cases)} "
            f"| {len(suite.seeds)} | {suite.seconds:g} | {download} |"
        )
    yield "\n".join(rows)
    yield (
        "`floorplan bench suites SUITE` lists a suite's designs, with their hashes. Generated "
        "designs have seeds from 2,000,000, which training never draws. An area budget of `goals` "
        "is 5% over the area of greedy's placement for the score."
    )
    yield "## Result files"
    yield _fields_table(Result)
    yield "Each of `cases` has these fields. Every claim about its placement is verified."
    yield _fields_table(Entry)


def _fields_table(model: type[BaseModel]) -> str:
    rows = [
        (f"`{name}`", "yes" if field.is_required() else "no", field.description)
        for name, field in model.model_fields.items()
    ]
    return table(("Field", "Required", "Holds"), rows)
