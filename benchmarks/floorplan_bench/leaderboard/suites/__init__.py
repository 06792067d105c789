"""The suites. Each version is a file here, which never changes once it is released."""

import json
import re
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from floorplan_env import Design, Goals, Intent, load_design
from floorplan_env.errors import InputError, suggestion
from floorplan_env.model.checks import content_hash

NAMES = ("reference", "tiers", "expert", "gsrc", "mcnc", "macros", "proxy", "goals")
_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class SuiteDesign:
    """A design, as `load_design` takes it. `best` is by the suite's objective."""

    name: str
    hash: str  # without the intent
    die: tuple[float, float]
    variant: str | None = None  # its file, if it is not generated
    dead_space: float | None = None
    view: str | None = None
    area_budget: float | None = None  # the intent: close timing within this area
    best: float | None = None
    proven: bool = False  # that nothing beats `best`

    @property
    def intent(self) -> Intent | None:
        return None if self.area_budget is None else Intent(goals=Goals(area=self.area_budget))

    @property
    def design(self) -> Design:
        return _design(self)


@lru_cache(maxsize=512)
def _design(problem: SuiteDesign) -> Design:
    design = load_design(problem.name, dead_space=problem.dead_space, view=problem.view)
    if design.hash != problem.hash:
        raise InputError(
            f"{problem.name}: is not the design that the suite fixes; remove {problem.variant} and "
            "its companions from FLOORPLAN_DATA, so that the published files are downloaded"
        )
    return load_design(design, intent=problem.intent)


class Case(NamedTuple):
    problem: SuiteDesign
    seed: int  # the agent's


@dataclass(frozen=True)
class Suite:
    name: str
    version: int
    about: str
    objective: str  # one of `OBJECTIVES`
    seconds: float  # for each case, on one core
    seeds: tuple[int, ...]
    problems: tuple[SuiteDesign, ...] = field(repr=False)

    @property
    def title(self) -> str:
        return f"{self.name}-v{self.version}"

    @property
    def needs_download(self) -> bool:
        return any(problem.variant for problem in self.problems)

    @property
    def has_goals(self) -> bool:
        """Whether its designs have an intent to meet: timing closure within an area budget."""
        return any(problem.area_budget is not None for problem in self.problems)

    @cached_property
    def cases(self) -> dict[tuple[str, int], Case]:
        """By the design's name and the seed."""
        return {(p.name, seed): Case(p, seed) for p in self.problems for seed in self.seeds}

    @cached_property
    def intent(self) -> str | None:
        """One hash for those of all its designs' intents."""
        hashes = [intent.hash for problem in self.problems if (intent := problem.intent)]
        return content_hash(hashes) if hashes else None


def suite_named(title: str) -> Suite:
    """`tiers-v1`, or `tiers` for the latest version."""
    name, version = re.split(r"-v(?=\d{1,9}$)|$", title.strip().lower(), maxsplit=1)
    if name not in NAMES:
        raise InputError(
            f"no suite is named {title!r:.60}{suggestion(name, list(NAMES))}; "
            f"choose from {', '.join(NAMES)}"
        )
    latest = len(list(_FOLDER.glob(f"{name}-v*.json")))
    if not 1 <= int(version or latest) <= latest:
        raise InputError(f"{name} has no version {version}, and the latest here is {latest}")
    return _suite(name, int(version or latest))


@cache
def _suite(name: str, version: int) -> Suite:
    fields = json.loads((_FOLDER / f"{name}-v{version}.json").read_bytes())
    problems = tuple(SuiteDesign(**row | {"die": tuple(row["die"])}) for row in fields["designs"])
    return Suite(
        name=name,
        version=version,
        about=fields["about"],
        objective=fields["objective"],
        seconds=fields["seconds"],
        seeds=tuple(fields["seeds"]),
        problems=problems,
    )
