"""What a DEF states, in its own database units. Each `start` is a statement's place in the text."""

from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from floorplan_env.formats.lefdef.lef import StepPattern
from floorplan_env.formats.lefdef.shapes import Box, Point
from floorplan_env.formats.lefdef.words import Words

STATUSES = ("PLACED", "FIXED", "COVER", "UNPLACED")


class Location(NamedTuple):
    x: float
    y: float
    orientation: str


class Component(NamedTuple):
    start: int
    name: str
    master: str
    location: Location | None
    fixed: bool
    halo: tuple[float, ...]
    region: str | None
    halo_is_soft: bool = False  # whether cells may stand in it


class IoPin(NamedTuple):
    start: int
    net: str | None
    corners: list[Point]  # of its shapes; none if it is unplaced
    role: str  # as a `Pin` has it
    supply: bool


class DefRow(NamedTuple):
    start: int
    site: str
    location: Location
    sites: StepPattern


class TrackPattern(NamedTuple):
    """Evenly spaced tracks, in database units."""

    first: float
    tracks: float
    step: float


class DefBlockage(NamedTuple):
    """An entry of BLOCKAGES."""

    start: int
    kind: str  # hard, soft or routing
    component: str | None
    boxes: list[Box]


class DefRegion(NamedTuple):
    start: int
    kind: str | None
    boxes: list[Box]


class DefGroup(NamedTuple):
    start: int
    members: list[str]
    region: str


@dataclass
class DefNets:
    """NETS in flat arrays. Names are numbered as they come, and looked up once all is read."""

    names: list[str] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    degrees: list[int] = field(default_factory=list)
    owners: "array[int]" = field(default_factory=lambda: array("q"))  # for each pin
    pins: "array[int]" = field(default_factory=lambda: array("q"))
    owner_numbers: dict[str, int] = field(default_factory=lambda: defaultdict(count().__next__))
    pin_numbers: dict[str, int] = field(default_factory=lambda: defaultdict(count().__next__))
    supplies: set[str] = field(default_factory=set)  # names of power and ground nets


@dataclass
class DefFile:
    """A parsed DEF."""

    words: Words
    name: str | None = None
    units: float | None = None  # to a micron
    outline: list[Point] = field(default_factory=list)
    rows: list[DefRow] = field(default_factory=list)
    # By layer, and by whether they run horizontally.
    tracks: dict[tuple[str, bool], list[TrackPattern]] = field(default_factory=dict)
    components: dict[str, Component] = field(default_factory=dict)
    io_pins: dict[str, IoPin] = field(default_factory=dict)
    blockages: list[DefBlockage] = field(default_factory=list)
    regions: dict[str, DefRegion] = field(default_factory=dict)
    groups: list[DefGroup] = field(default_factory=list)
    netlist: DefNets = field(default_factory=DefNets)
