"""Where an option works: on all, on some critical paths, on a subsystem or in a region."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import floorplan_env as fe
from floorplan_env.errors import InputError, suggestion
from floorplan_env.model.design import cached_on
from floorplan_env.model.geometry import Flags, Floats
from floorplan_env.model.tiers import natural

if TYPE_CHECKING:
    from floorplan_agents.anneal.parts import PartSearch

ALL = "all"
PATHS = "paths"
SUBSYSTEM = "subsystem"
REGION = "region"
KINDS = (ALL, PATHS, SUBSYSTEM, REGION)
REACH = 2.5  # in sides of a mean macro: bodies this near to a path or a subsystem move with it
REGION_BODIES = 48
MOST_CORE = 64  # bodies, around which others are gathered
_FORMS = "all, paths:COUNT, subsystem:MACRO or region:X,Y,WIDTH,HEIGHT"


@dataclass(frozen=True)
class Target:
    """`str` gives the form that `parse` reads, and that an option's `target` input takes."""

    kind: str = ALL
    paths: int = 0
    macro: str = ""
    box: tuple[float, ...] = ()  # x, y, width and height

    def __str__(self) -> str:
        value = self.macro or self.paths or ",".join(f"{number:.6g}" for number in self.box)
        return f"{self.kind}:{value}" if value else self.kind

    @classmethod
    def parse(cls, text: object, design: fe.Design) -> "Target":
        kind, colon, value = (word.strip() for word in str(text).partition(":"))
        kind = kind.lower()
        if kind == ALL and not colon:
            return cls()
        if kind == PATHS and natural(value) > 0:
            return cls(PATHS, paths=natural(value))
        if kind == SUBSYSTEM and value:
            if value not in (places := cached_on(design, _places)):
                raise InputError(
                    f"no macro is named {value!r:.60}{suggestion(value, list(places))}"
                )
            return cls(SUBSYSTEM, macro=value)
        if kind == REGION and (box := _box(value)):
            return cls(REGION, box=box)
        raise InputError(f"the target is {text!r:.60}; give {_FORMS}")

    @property
    def region(self) -> Floats | None:
        """The low and high corners that macros must stay between, if any."""
        if not self.box:
            return None
        x, y, width, height = self.box
        return np.array([[x, y], [x + width, y + height]])

    def bodies(self, search: "PartSearch") -> Flags:
        """For each macro and then each cell cluster, whether it may move."""
        if (region := self.region) is not None:
            return search.inside(region)
        if self.kind == ALL:
            return search.movable
        if self.kind == SUBSYSTEM:
            core = search.clusters[cached_on(search.design, _places)[self.macro]]
        else:
            slacks = search.criticality.slacks.by_node[: len(search.bodies)]
            timed = np.unique(slacks[slacks < np.inf].round(9))
            least = timed[: self.paths].max(initial=-np.inf)
            core = np.flatnonzero(slacks <= least + 1e-9)
        x, y = search.centres
        around = core[:MOST_CORE, None]
        distances = np.maximum(np.abs(x - x[around]), np.abs(y - y[around]))
        near: Flags = distances.min(axis=0, initial=np.inf) <= REACH * search.side
        near[core] = True
        return near & search.movable


def region_around(search: "PartSearch", body: int) -> Target:
    """A square that holds about `REGION_BODIES` macros, and this one."""
    half = math.sqrt(REGION_BODIES / max(search.coverage, 0.1)) * search.side / 2
    half = max(half, *search.bodies[["width", "height"]][body].tolist())
    x, y = (centres[body] for centres in search.centres)
    box = (x - half, y - half, 2 * half, 2 * half)
    return Target(REGION, box=tuple(float(f"{at:.6g}") for at in box))


def drawn_target(search: "PartSearch", random: np.random.Generator) -> Target:
    """The subsystem or the region of any macro that can move, or some paths that are late."""
    movable = np.flatnonzero(search.movable[: search.macros])
    body = int(movable[random.integers(len(movable))])
    kind = random.integers(3 if search.prices.wanted.timing else 2)
    if kind == 2 and (paths := Target(PATHS, int(random.integers(1, 11)))).bodies(search).any():
        return paths
    if kind == 1:
        return region_around(search, body)
    return Target(SUBSYSTEM, macro=search.design.macros[body].name)


def _places(design: fe.Design) -> dict[str, int]:
    return {macro.name: i for i, macro in enumerate(design.macros)}


def _box(text: str) -> tuple[float, ...] | None:
    try:
        box = tuple(map(float, text.split(",")))
    except ValueError:
        return None
    is_box = len(box) == 4 and all(map(math.isfinite, box)) and min(box[2:]) > 0
    return box if is_box else None
