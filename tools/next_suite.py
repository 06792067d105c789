"""Write a suite's next version, with the best known values that its results have improved.

    python tools/next_suite.py SUITE [RESULT...]

It regrades the suite's baselines and the given results, which may be of any version with the same
cases. The new file's SHA-256 goes into `tests/samples/suites.json`.
"""

import hashlib
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from floorplan_bench.leaderboard import suites
from floorplan_bench.leaderboard.suites import Suite, suite_named, suite_text
from floorplan_bench.leaderboard.verification import Regraded, verify
from floorplan_bench.report.figures import value_of
from floorplan_bench.report.sources import ResultFile, baselines_on, gather
from floorplan_env.errors import InputError
from floorplan_env.measures import OBJECTIVES

CHECKSUMS = Path(__file__).parents[1] / "tests/samples/suites.json"
ROUNDING = 1e-6  # some best values are rounded by this share, so a smaller gain is none


def legal_cases(suite: Suite, paths: Sequence[Path]) -> Iterator[tuple[ResultFile, Regraded]]:
    given, rejected = gather(paths)
    for file, faults in rejected:
        raise InputError(f"{file}: {faults[0]}")
    for source in (*baselines_on(suite), *given):
        checked = verify(source.result, trusts_cells=source.baseline)
        if checked.faults:
            raise InputError(f"{source.file}: {checked.faults[0]}; leave it out")
        if checked.suite.name != suite.name or not checked.suite.has_cases_of(
            suite.on_tier(checked.suite.tier)
        ):
            raise InputError(f"{source.file}: has other cases than {suite.title}; leave it out")
        yield from ((source, case) for case in checked.cases if case.entry.legal)


def records(suite: Suite, paths: Sequence[Path]) -> dict[str, tuple[float, str]]:
    """By design, the value that beats the suite's best known one, and the file that holds it."""
    sign = -1 if OBJECTIVES[suite.objective].higher_is_better else 1
    problems = {problem.name: problem for problem in suite.problems}
    best = {name: problem.best for name, problem in problems.items()}
    found = {}
    for source, case in legal_cases(suite, paths):
        name = case.entry.design
        value = value_of(case, suite.objective)
        if (old := best[name]) is None or sign * (old - value) <= ROUNDING * abs(old):
            continue
        if problems[name].proven:
            raise InputError(f"{source.file}: beats the proven optimum of {name}; find the fault")
        best[name] = value
        found[name] = value, source.file
    return found


def write_next(name: str, paths: Sequence[Path]) -> Path | None:
    """The new file, or None if no value has improved."""
    suite = suite_named(suite_named(name).name)
    if not (improved := records(suite, paths)):
        return None
    fields = json.loads((suites.FOLDER / f"{suite.title}.json").read_bytes())
    for row in (row for row in fields["designs"] if row["name"] in improved):
        value, file = improved[row["name"]]
        print(f"{row['name']}: {row['best']!r} becomes {value!r}, from {file}")
        row["best"] = value
    content = suite_text(fields).encode()
    path = suites.FOLDER / f"{suite.name}-v{suite.version + 1}.json"
    path.write_bytes(content)
    checksums = json.loads(CHECKSUMS.read_bytes())
    checksums[path.name] = hashlib.sha256(content).hexdigest()
    CHECKSUMS.write_text(json.dumps(checksums, indent=1, sort_keys=True) + "\n")
    return path


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        written = write_next(sys.argv[1], [Path(word) for word in sys.argv[2:]])
    except InputError as error:
        sys.exit(f"error: {error}")
    print(f"Wrote {written}" if written else "No best known value has improved.")
