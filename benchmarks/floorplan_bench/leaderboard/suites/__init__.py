"""The suites. Each version is a file here, which never changes once it is released."""

import json
import math
import re
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from floorplan_env import Constraints, Corner, Design, Goals, Intent, Mode, load_design
from floorplan_env.catalogue.origins import has_checksum
from floorplan_env.catalogue.store import fetch
from floorplan_env.errors import InputError, suggestion
from floorplan_env.loading import tier_of
from floorplan_env.model.binding import without_intent
from floorplan_env.model.checks import content_hash

NAMES = (
    *("reference", "tiers", "expert", "gsrc", "mcnc", "macros", "maskplace", "proxy", "chips"),
    *("floorset", "goals", "planning"),
)
FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class SuiteCorner:
    """Every delay is multiplied by `scale`, and those of wires by `wire_scale` too."""

    name: str
    scale: float = 1.0
    wire_scale: float = 1.0


@dataclass(frozen=True)
class SuiteDesign:
    """A design, as `load_design` takes it. `best` is by the suite's objective.

    Its `hash` fixes it, or else the `checksums` of its files in the catalogue.
    """

    name: str
    hash: str | None = None  # without the intent
    die: tuple[float, float] | None = None
    variant: str | None = None  # its file, if it is not generated
    checksums: tuple[tuple[str, str], ...] = ()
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

    @property
    def design_hash(self) -> str:
        """That of the design without its intent, which may take loading it."""
        return self.hash or without_intent(self.design).hash

    @property
    def tier(self) -> str | None:
        tier = tier_of(self.name)
        return tier.name if tier else None

    @property
    def contest_weight(self) -> float:
        """That of a FloorSet case in the mean cost."""
        return math.exp(len(self.design.macros) / 12)

    def check_files(self) -> None:
        """Download any of the files that `checksums` fixes, and refuse one that differs."""
        if not self.checksums:
            return
        folder = fetch([file for file, _ in self.checksums], set())
        for file, checksum in self.checksums:
            if not has_checksum(folder / file, checksum):
                raise InputError(
                    f"{folder / file}: is not the file that the suite fixes for {self.name}; "
                    "remove it, so that the published one is downloaded"
                )


@lru_cache(maxsize=512)
def _design(problem: SuiteDesign) -> Design:
    problem.check_files()
    design = load_design(
        problem.name, dead_space=problem.dead_space, view=problem.view, halo=problem.halo
    )
    if problem.hash not in (None, design.hash):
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
    tier: str | None = None  # set if `problems` are only those of one tier

    @property
    def title(self) -> str:
        return f"{self.name}-v{self.version}" + (f":{self.tier}" if self.tier else "")

    def on_tier(self, tier: str | None) -> "Suite":
        """The part of the suite whose designs are of this tier. None gives all of it."""
        if tier is None:
            return self
        tiers = list(dict.fromkeys(problem.tier for problem in self.problems if problem.tier))
        if len(tiers) < 2:
            raise InputError(f"{self.title} is not divided into tiers; name it without one")
        if tier not in tiers:
            raise InputError(
                f"{self.title} has no tier {tier!r:.60}; choose from {', '.join(tiers)}"
            )
        return replace(self, problems=tuple(p for p in self.problems if p.tier == tier), tier=tier)

    def has_cases_of(self, other: "Suite") -> bool:
        """Whether a result on one is a result on the other, as only their best values differ."""

        def cases(suite: Suite) -> object:
            problems = [replace(problem, best=None, proven=False) for problem in suite.problems]
            return suite.name, suite.objective, suite.seconds, suite.seeds, problems

        return cases(self) == cases(other)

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
    """`tiers-v1`, or `tiers` for the latest version. `tiers:hard` is one tier of that."""
    whole, colon, tier = title.strip().lower().partition(":")
    name, version = re.split(r"-v(?=\d{1,9}$)|$", whole, maxsplit=1)
    if name not in NAMES:
        raise InputError(
            f"no suite is named {title!r:.60}{suggestion(name, list(NAMES))}; "
            f"choose from {', '.join(NAMES)}"
        )
    latest = len(list(FOLDER.glob(f"{name}-v*.json")))
    if not 1 <= int(version or latest) <= latest:
        raise InputError(f"{name} has no version {version}, and the latest here is {latest}")
    return _suite(name, int(version or latest)).on_tier(tier if colon else None)


@cache
def _suite(name: str, version: int) -> Suite:
    fields = json.loads((FOLDER / f"{name}-v{version}.json").read_bytes())
    corners = tuple(SuiteCorner(**row) for row in fields.get("corners", ()))
    problems = tuple(_problem(row, corners) for row in fields["designs"])
    return Suite(
        name=name,
        version=version,
        about=fields["about"],
        objective=fields["objective"],
        seconds=fields["seconds"],
        seeds=tuple(fields["seeds"]),
        problems=problems,
    )


def _problem(row: dict[str, Any], corners: tuple[SuiteCorner, ...]) -> SuiteDesign:
    die = tuple(row["die"]) if "die" in row else None
    checksums = tuple(row.get("checksums", {}).items())
    return replace(SuiteDesign(**row), die=die, checksums=checksums, corners=corners)


def suite_text(fields: dict[str, Any]) -> str:
    """A suite's file, with a line for each of its `designs`."""
    head = [f" {json.dumps(k)}: {json.dumps(v)},\n" for k, v in fields.items() if k != "designs"]
    designs = ",\n".join(f"  {json.dumps(row)}" for row in fields["designs"])
    return f'{{\n{"".join(head)} "designs": [\n{designs}\n ]\n}}\n'
