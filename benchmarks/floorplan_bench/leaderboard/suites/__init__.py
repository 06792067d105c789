"""The suites. Each version is a file here, which never changes once it is released."""

import json
import re
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from floorplan_env import Constraints, Corner, Design, Goals, Intent, Mode, load_design
from floorplan_env.errors import InputError, suggestion
from floorplan_env.model.checks import content_hash

NAMES = (
    *("reference", "tiers", "expert", "gsrc", "mcnc", "macros", "proxy", "chips"),
    *("goals", "planning"),
)
_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class SuiteCorner:
    """Every delay is multiplied by `scale`, and those of wires by `wire_scale` too."""

    name: str
    scale: float = 1.0
    wire_scale: float = 1.0


@dataclass(frozen=True)
class SuiteDesign:
    """A design, as `load_design` takes it. `best` is by the suite's objective."""

    name: str
    hash: str  # without the intent
    die: tuple[float, float]
    variant: str | None = None  # its file, if it is not generated
    dead_space: float | None = None
    view: str | None = None
    halo: float | None = None
    # The goal: close timing within these budgets. All but the congestion's are in the intent.
    area_budget: float | None = None
    power_budget: float | None = None
    congestion_budget: float | None = None
    period_ns: float | None = None  # of the corners
    corners: tuple[SuiteCorner, ...] = ()
    best: float | None = None
    proven: bool = False  # that nothing beats `best`

    @property
    def limits(self) -> dict[str, float]:
        """Its budgets, by the names of `measures.METRICS`."""
        budgets = {
            "area": self.area_budget,
            "power_mw": self.power_budget,
            "congestion": self.congestion_budget,
        }
        return {metric: limit for metric, limit in budgets.items() if limit is not None}

    @property
    def intent(self) -> Intent | None:
        if not self.limits:
            return None
        corners: tuple[Corner, ...] = ()
        if self.period_ns:
            mode = Mode.single(self.period_ns)
            corners = tuple(
                Corner(one.name, mode, one.scale, one.wire_scale) for one in self.corners
            )
        return Intent(
            Constraints(corners), Goals(area=self.area_budget, power_mw=self.power_budget)
        )

    @property
    def design(self) -> Design:
        return _design(self)


@lru_cache(maxsize=512)
def _design(problem: SuiteDesign) -> Design:
    design = load_design(
        problem.name, dead_space=problem.dead_space, view=problem.view, halo=problem.halo
    )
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
    def places_cells(self) -> bool:
        """Whether it is ranked after real cell placement, of which its objective is an estimate."""
        return self.objective == "cells"

    @property
    def has_goals(self) -> bool:
        """Whether its designs have an intent to meet: timing closure within a budget."""
        return any(problem.limits for problem in self.problems)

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
    corners = tuple(SuiteCorner(**row) for row in fields.get("corners", ()))
    problems = tuple(
        SuiteDesign(**row | {"die": tuple(row["die"])}, corners=corners)
        for row in fields["designs"]
    )
    return Suite(
        name=name,
        version=version,
        about=fields["about"],
        objective=fields["objective"],
        seconds=fields["seconds"],
        seeds=tuple(fields["seeds"]),
        problems=problems,
    )
