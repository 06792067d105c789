"""What a report shows: results in files and folders, the baselines, and published figures."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from floorplan_bench import leaderboard
from floorplan_bench.leaderboard.result import FORMAT, Result, read_result
from floorplan_bench.leaderboard.suites import NAMES, suite_named
from floorplan_env.errors import InputError
from floorplan_env.files import kind_of, read_text
from floorplan_env.formats.document import format_in

BASELINES = Path(leaderboard.__file__).with_name("baselines")


class ResultFile(NamedTuple):
    file: str
    result: Result
    baseline: bool = False


class Rejected(NamedTuple):
    file: str
    faults: list[str]


def gather(paths: Sequence[Path], baselines: bool) -> tuple[list[ResultFile], list[Rejected]]:
    """Read the results in these files and folders. A file counts once, however often it is named.

    A named file must be a result. A folder's other JSON is passed over, and what is broken there
    is rejected, so that one entrant cannot stop the report.
    """
    found: dict[str, ResultFile | Rejected] = {}
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
            found.setdefault(os.path.realpath(path), ResultFile(str(path), read_result(path)))
        elif held := list(_folder(path)):
            found |= {os.path.realpath(one.file): one for one in held}
        else:
            raise InputError(f"{path}: holds no result; name the folder of the .json files")
    if baselines:
        given = {one.result.its_suite() for one in found.values() if isinstance(one, ResultFile)}
        offline = {suite for suite in map(suite_named, NAMES) if not suite.needs_download}
        for suite in given if paths else offline:
            for path in sorted((BASELINES / suite.name).glob("*.json.gz")):
                if (result := read_result(path)).suite_version == suite.version:
                    file = f"baselines/{suite.name}/{path.name}"
                    found[os.path.realpath(path)] = ResultFile(file, result, baseline=True)
    if not found:
        raise InputError("there is nothing to report; name results, as `bench run` writes them")
    return (
        [one for one in found.values() if isinstance(one, ResultFile)],
        [one for one in found.values() if isinstance(one, Rejected)],
    )


def _folder(folder: Path) -> Iterator[ResultFile | Rejected]:
    for path in sorted(folder.glob("[!.]*")):
        if kind_of(path) != ".json" or not path.is_file():
            continue
        try:
            if format_in(read_text(path), path, FORMAT) == FORMAT:
                yield ResultFile(str(path), read_result(path))
        except InputError as error:
            yield Rejected(str(path), [str(error).removeprefix(f"{path}: ")])


class Published(NamedTuple):
    """Figures that others have published on a suite's designs. They are never ranked."""

    name: str
    source: str
    variant: str
    values: dict[str, float]  # by design, in the suite's objective

    @property
    def credit(self) -> str:
        return f"Source: {self.source}. Variant: {self.variant}."


PUBLISHED = {
    "gsrc-v1": [
        Published(
            "NTHU course, best",
            "the best of a published table of results in a course at National Tsing Hua "
            "University; its runs took 386, 710 and 927 s on another machine",
            "hard blocks with the course pads, at 15% dead space; the course rounds centres down "
            "to whole numbers",
            {"gsrc:n100-course": 194_369, "gsrc:n200-course": 354_107, "gsrc:n300-course": 491_069},
        )
    ],
    "mcnc-v1": [
        Published(
            "Sequence pair",
            "output_pa2 in the repository mirkat1206/Sequence-Pair-Floorplanner, commit 36012ae",
            "the course outlines and nets; its cost is half area and half HPWL",
            {
                "mcnc:apte-course": 997_334,
                "mcnc:xerox-course": 686_979,
                "mcnc:hp-course": 314_478,
                "mcnc:ami33-course": 124_551.5,
                "mcnc:ami49-course": 1_892_576,
            },
        )
    ],
    "proxy-v1": [
        Published(
            "Supplied placement",
            "legalized.plc in the repository TILOS-AI-Institute/MacroPlacement, commit 20eddb6",
            "Ariane in NanGate45, with 133 macros and 782 clusters, on 24 x 21 bins",
            {"ct:ariane133": 0.6859},
        )
    ],
}
