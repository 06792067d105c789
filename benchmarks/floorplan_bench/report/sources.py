"""The results that a report shows: those in files and folders, and the baselines."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from floorplan_bench import leaderboard
from floorplan_bench.leaderboard.result import FORMAT, Result, read_result
from floorplan_bench.leaderboard.suites import Suite
from floorplan_env.errors import InputError
from floorplan_env.files import kind_of, read_text
from floorplan_env.formats.document import format_in

BASELINES = Path(leaderboard.__file__).with_name("baselines")


class ResultFile(NamedTuple):
    file: str
    result: Result
    baseline: bool = False
    own: bool = False  # the reader's, which is one that is named as a file


class Rejected(NamedTuple):
    file: str
    faults: list[str]


def gather(paths: Sequence[Path]) -> tuple[list[ResultFile], list[Rejected]]:
    """Read the results in these files and folders. A file counts once, however often it is named.

    A named file must be a result. A folder's other JSON is passed over, and what is broken there
    is rejected, so that one entrant cannot stop the report.
    """
    found: dict[str, ResultFile | Rejected] = {}
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
            found[os.path.realpath(path)] = ResultFile(str(path), read_result(path), own=True)
        elif held := list(_folder(path)):
            for one in held:
                found.setdefault(os.path.realpath(one.file), one)
        else:
            raise InputError(f"{path}: holds no result; name the folder of the .json files")
    return (
        [one for one in found.values() if isinstance(one, ResultFile)],
        [one for one in found.values() if isinstance(one, Rejected)],
    )


def baselines_on(suite: Suite) -> Iterator[ResultFile]:
    """The built-in agents' results. One file serves every version and tier that has its cases."""
    for path in sorted((BASELINES / suite.name).glob("*.json.gz")):
        if result := read_result(path).moved_to(suite):
            yield ResultFile(f"baselines/{suite.name}/{path.name}", result, baseline=True)


def _folder(folder: Path) -> Iterator[ResultFile | Rejected]:
    for path in sorted(folder.glob("[!.]*")):
        if kind_of(path) != ".json" or not path.is_file():
            continue
        try:
            if format_in(read_text(path), path, FORMAT) == FORMAT:
                yield ResultFile(str(path), read_result(path))
        except InputError as error:
            yield Rejected(str(path), [str(error).removeprefix(f"{path}: ")])
