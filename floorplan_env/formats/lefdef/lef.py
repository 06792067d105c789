"""LEF files: masters with their pins, sites, routing layers and the manufacturing grid."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from floorplan_env.errors import InputError
from floorplan_env.files import KEEP_BYTES, kind_of, name_of, read_text
from floorplan_env.formats.lefdef.shapes import (
    TOLERANCE,
    Box,
    Point,
    bounding_box,
    boxes_of,
    covers,
    points_of,
    polygon_area,
)
from floorplan_env.formats.lefdef.words import Words, cut_short, malformed
from floorplan_env.formats.lines import to_number
from floorplan_env.limits import SMALLEST, checked_float
from floorplan_env.model.delays import WireRC
from floorplan_env.model.orientation import SYMMETRIES, allowed_by

SUPPLIES = ("POWER", "GROUND")
_CLASSES = ("BLOCK", "CORE", "COVER", "ENDCAP", "PAD", "RING")
_NAMED_BLOCKS = ("VIA", "VIARULE", "NONDEFAULTRULE", "ARRAY")
_PLAIN_BLOCKS = ("PROPERTYDEFINITIONS", "SPACING", "IRDROP", "NOISETABLE", "CORRECTIONTABLE")
# What would be lost in a statement that lacks its semicolon.
_IN_LIBRARY = frozenset(["END", "LAYER", "MACRO", "MANUFACTURINGGRID", "SITE", "UNITS"])
# What shows that the END before it names nothing.
_AFTER_BLOCK = _IN_LIBRARY | frozenset(_NAMED_BLOCKS)
_IN_LAYER = frozenset(["DIRECTION", "END", "PITCH", "TYPE"])
_ELECTRICAL = ("WIDTH", "RESISTANCE", "CAPACITANCE", "EDGECAPACITANCE")
_IN_MACRO = frozenset(["CLASS", "END", "OBS", "ORIGIN", "PIN", "SIZE", "SYMMETRY"])
_IN_PIN = frozenset(["DIRECTION", "END", "PORT", "USE"])
_IN_PORT = frozenset(["END", "LAYER", "POLYGON", "RECT"])


class PinShape(NamedTuple):
    layer: str  # in lower case
    box: Box  # from the master's lower-left corner


class MasterPin(NamedTuple):
    offset: Point  # of the middle of its shapes, from the master's centre
    role: str | None  # as a `Pin` has it
    supply: bool
    shapes: tuple[PinShape, ...]  # the largest on each of its layers


class Master(NamedTuple):
    name: str
    kind: tuple[str, ...]  # the words of its CLASS
    width: float
    height: float
    orientations: tuple[str, ...]
    pins: dict[str, MasterPin]
    obstructed: dict[str, float]  # the area on each layer, by its name in lower case
    is_rectangle: bool  # false if its shapes on an OVERLAP layer leave out part of its SIZE

    @property
    def signal_shapes(self) -> list[PinShape]:
        return [shape for pin in self.pins.values() if not pin.supply for shape in pin.shapes]

    def holds(self, pin: MasterPin) -> bool:
        x, y = pin.offset
        return abs(x) <= self.width / 2 + TOLERANCE and abs(y) <= self.height / 2 + TOLERANCE


class _Shape(NamedTuple):
    """A RECT, POLYGON, PATH or VIA, which ITERATE may repeat."""

    layer: str
    points: list[Point]  # of its first copy, and then of its last if it is repeated
    area: float  # of all its copies
    corners: int  # how many points one copy has


class StepPattern(NamedTuple):
    """`DO COLUMNS BY ROWS STEP DX DY`, which repeats a shape or a site."""

    columns: float = 1.0
    rows: float = 1.0
    dx: float = 0.0
    dy: float = 0.0


class Site(NamedTuple):
    size: Point
    for_pads: bool


class Layer(NamedTuple):
    horizontal: bool
    pitch: float | None
    offset: float | None  # of its tracks from the origin
    rc: WireRC | None  # of a micron of wire at the layer's usual width


@dataclass
class LefLibrary:
    """Several LEFs as one. The first definition of a name counts."""

    masters: dict[str, Master] = field(default_factory=dict)
    sites: dict[str, Site] = field(default_factory=dict)
    layers: dict[str, Layer] = field(default_factory=dict)  # lowest first, in lower case
    grids: set[float] = field(default_factory=set)
    units: float | None = None
    defined_in: dict[str, Path] = field(default_factory=dict)  # the file of each master
    redefined_in: dict[str, Path] = field(default_factory=dict)  # one that defines it differently
    overlap_layers: set[str] = field(default_factory=lambda: {"overlap"})
    # Of masters that cannot be used: the file, the place in it, and the reason.
    faults: dict[str, tuple[Words, int, str]] = field(default_factory=dict)


def lefs_beside(path: Path) -> list[Path]:
    """Every LEF in a DEF's folder, its namesake first."""
    found = [
        other
        for other in path.parent.glob("[!.]*")
        if kind_of(other) in (".lef", ".tlef") and other.is_file()
    ]
    return sorted(found, key=lambda other: (name_of(other) != name_of(path), other.name))


def read_library(paths: Sequence[Path]) -> LefLibrary:
    library = LefLibrary()
    for path in paths:
        words = Words(path, read_text(path, KEEP_BYTES))
        with words.reading():
            _read(words, library)
    return library


def _read(words: Words, library: LefLibrary) -> None:
    if not (keyword := words.begin()):
        raise InputError("the file is empty; copy or export it again")
    while keyword:
        if keyword == "MACRO":
            _add_master(words, library)
        elif keyword == "SITE":
            _site(words, words.word(), library)
        elif keyword == "LAYER":
            _layer(words, words.word(), library)
        elif keyword == "UNITS":
            for inner in words.until_end("UNITS", "UNITS"):
                rest = words.rest(_IN_LIBRARY)
                if inner == "DATABASE" and library.units is None:
                    library.units = positive("DATABASE MICRONS", " ".join(rest[1:]))
        elif keyword == "MANUFACTURINGGRID":
            grid = to_number(keyword, " ".join(words.rest(_IN_LIBRARY)))
            library.grids.add(checked_float(keyword, grid, 0.0))
        elif keyword in _NAMED_BLOCKS:
            _skip_block(words, keyword, words.word())
        elif keyword in _PLAIN_BLOCKS:
            _skip_block(words, keyword, keyword)
        elif keyword == "BEGINEXT":
            words.skip_past(r"\bENDEXT\b", keyword)
        elif keyword == "END":  # libraries that were joined into one file go on after it
            if (name := words.word()).upper() != "LIBRARY":
                raise InputError(f"END {name:.60} closes nothing; remove it or restore its start")
        elif keyword in ("DESIGN", "DIEAREA", "COMPONENTS"):
            raise InputError("this is a DEF, not a LEF; give --lef the libraries that it uses")
        elif keyword != ";":
            words.rest(_IN_LIBRARY)
        keyword = words.begin()


def positive(what: str, word: str) -> float:
    return checked_float(what, to_number(what, word), SMALLEST)


def _skip_block(words: Words, keyword: str, name: str) -> None:
    opening = words.start
    before = ""
    while (word := words.begin()) != name.upper() or before != "END":
        if not word:
            words.start = opening
            raise cut_short(f"inside this {keyword}, with no END {name}")
        if before == "END" and word in _AFTER_BLOCK and keyword != "TIMING":
            words.at = words.start
            return
        before = word


def _size(rest: list[str]) -> Point:
    if len(rest) != 3 or rest[1].upper() != "BY":
        raise malformed("SIZE", rest, "SIZE WIDTH BY HEIGHT ;")
    width, height = (checked_float("SIZE", to_number("SIZE", word), 0.0) for word in rest[::2])
    return width, height


def _site(words: Words, name: str, library: LefLibrary) -> None:
    size = None
    for_pads = False
    for keyword in words.until_end(f"SITE {name}", name, _AFTER_BLOCK):
        rest = words.rest(_IN_MACRO)
        if keyword == "SIZE":
            size = _size(rest)
        elif keyword == "CLASS":
            for_pads = "PAD" in map(str.upper, rest)
    if size and all(size):
        library.sites.setdefault(name, Site(size, for_pads))


def _layer(words: Words, name: str, library: LefLibrary) -> None:
    stated: dict[str, str] = {}
    lengths: dict[str, list[float]] = {}
    electrical: dict[str, list[str]] = {}
    for keyword in words.until_end(f"LAYER {name}", name, _AFTER_BLOCK):
        if keyword in ("PITCH", "OFFSET"):
            lengths[keyword] = [to_number(keyword, word) for word in words.rest(_IN_LAYER)]
        elif keyword in ("TYPE", "DIRECTION"):
            stated[keyword] = " ".join(words.rest(_IN_LAYER)).upper()
        elif keyword in _ELECTRICAL:  # a later WIDTH is a row of a table
            electrical.setdefault(keyword, words.rest(_IN_LAYER))
        else:
            words.skip()
    if stated.get("TYPE") == "OVERLAP":
        library.overlap_layers.add(name.lower())
    if stated.get("TYPE") == "ROUTING" and stated.get("DIRECTION") in ("HORIZONTAL", "VERTICAL"):
        horizontal = stated["DIRECTION"] == "HORIZONTAL"
        which = -1 if horizontal else 0  # of two lengths, the first is in x
        across = {keyword: values[which] for keyword, values in lengths.items() if values}
        pitch = across["PITCH"] if across.get("PITCH", 0.0) > 0 else None
        layer = Layer(horizontal, pitch, across.get("OFFSET"), _wire_rc(electrical))
        library.layers.setdefault(name.lower(), layer)


def _wire_rc(stated: dict[str, list[str]]) -> WireRC | None:
    """LEF gives ohms a square, picofarads a square micron, and picofarads a micron of edge."""
    values = {}
    for keyword, rest in stated.items():
        with suppress(InputError):  # a piecewise-linear value counts as none
            values[keyword] = checked_float(keyword, to_number(keyword, "".join(rest[-1:])), 0.0)
    width = values.get("WIDTH")
    if not width or "RESISTANCE" not in values or "CAPACITANCE" not in values:
        return None
    capacitance = values["CAPACITANCE"] * width + 2 * values.get("EDGECAPACITANCE", 0.0)
    return WireRC(values["RESISTANCE"] / width / 1e3, capacitance)


def _add_master(words: Words, library: LefLibrary) -> None:
    name = words.word()
    if (master := _master(words, name, library)) is None:
        return
    library.defined_in.setdefault(name, words.path)
    if library.masters.setdefault(name, master) != master:
        library.redefined_in[name] = words.path


def _master(words: Words, name: str, library: LefLibrary) -> Master | None:
    """Parse a MACRO. A faulty one gives None, and is an error only if a component uses it."""
    opening = words.start
    faults: list[tuple[int, object]] = []
    outline: list[Box] = []
    kind = []
    symmetry = []
    size = None
    origin = (0.0, 0.0)
    stated: dict[str, set[str]] = defaultdict(set)  # each pin's DIRECTION and USE
    shapes: dict[str, list[PinShape]] = defaultdict(list)
    obstructed: dict[str, float] = defaultdict(float)
    for keyword in words.until_end(f"MACRO {name}", name, _AFTER_BLOCK):
        if keyword == "PIN":
            pin = words.word()
            _pin(words, pin, stated[pin], shapes[pin])
        elif keyword == "OBS":
            for layer, points, area, _ in _shapes(words, f"the OBS of {name}"):
                obstructed[layer] += area
                if layer in library.overlap_layers:
                    outline += boxes_of(points) if points[2:] else [bounding_box(points)]
        elif keyword == "DENSITY":
            for _ in words.until_end(keyword):
                words.skip()
        elif keyword == "TIMING":
            _skip_block(words, keyword, keyword)
        elif keyword == "MACRO":
            raise InputError(f"MACRO {name} is still open; close it with END {name}")
        elif keyword == "SIZE":
            size = _size(words.rest(_IN_MACRO))
        elif keyword == "ORIGIN":
            origin = points_of(words.rest(_IN_MACRO))[0]
        elif keyword == "CLASS":
            kind = [word.upper() for word in words.rest(_IN_MACRO)]
            if not kind or kind[0] not in _CLASSES:
                form = f"CLASS and one of {', '.join(_CLASSES)}"
                faults.append((words.start, malformed(keyword, kind, form)))
        elif keyword == "SYMMETRY":
            symmetry += [word.upper() for word in words.rest(_IN_MACRO)]
            if not set(SYMMETRIES).issuperset(symmetry):
                form = "SYMMETRY and any of X, Y and R90"
                faults.append((words.start, malformed(keyword, symmetry, form)))
        else:
            words.rest(_IN_MACRO)
    if size is None or faults:
        unsized = opening, f"MACRO {name} has no size; add SIZE WIDTH BY HEIGHT ;"
        start, fault = faults[0] if faults else unsized
        library.faults.setdefault(name, (words, start, str(fault)))
        return None

    pins = {}
    for pin, drawn in shapes.items():
        offset = 0.0, 0.0
        if drawn:
            x, y = bounding_box(corner for _, box in drawn for corner in (box[:2], box[2:])).centre
            offset = x + origin[0] - size[0] / 2, y + origin[1] - size[1] / 2
        supply = not stated[pin].isdisjoint(SUPPLIES)
        pins[pin] = MasterPin(offset, _role(stated[pin]), supply, _largest(drawn, origin))
    whole = Box(-origin[0], -origin[1], size[0] - origin[0], size[1] - origin[1])
    is_rectangle = not outline or covers(outline, whole)
    width, height = size
    return Master(
        name=name,
        kind=tuple(kind),
        width=width,
        height=height,
        orientations=allowed_by(symmetry),
        pins=pins,
        obstructed=dict(obstructed),
        is_rectangle=is_rectangle,
    )


def _largest(shapes: list[PinShape], origin: Point) -> tuple[PinShape, ...]:
    """The first of the largest on each layer, moved by the master's ORIGIN."""
    largest: dict[str, Box] = {}
    for layer, box in shapes:
        if layer not in largest or box.area > largest[layer].area * (1 + TOLERANCE):
            largest[layer] = box
    return tuple(PinShape(layer, box.moved(*origin)) for layer, box in sorted(largest.items()))


def _role(stated: set[str]) -> str | None:
    """A pin's role, from the words of its DIRECTION and USE."""
    if "OUTPUT" in stated:
        return "driver"
    if not stated.isdisjoint(("INOUT", "FEEDTHRU")):
        return "bidirectional"
    if "CLOCK" in stated:
        return "clock"
    return "sink" if "INPUT" in stated else None


def _pin(words: Words, name: str, stated: set[str], shapes: list[PinShape]) -> None:
    for keyword in words.until_end(f"PIN {name}", name):
        if keyword == "PORT":
            for layer, points, _, corners in _shapes(words, f"a PORT of {name}"):
                shapes.append(PinShape(layer, bounding_box(points[:corners])))
                if points[corners:]:
                    shapes.append(PinShape(layer, bounding_box(points[corners:])))
        elif keyword == "PIN":
            raise InputError(f"PIN {name} is still open; close it with END {name}")
        elif keyword in ("DIRECTION", "USE"):
            stated.update(word.upper() for word in words.rest(_IN_PIN))
        else:
            words.rest(_IN_PIN)


def _shapes(words: Words, what: str) -> Iterator[_Shape]:
    layer = ""
    for keyword in words.until_end(what):
        rest = words.rest(_IN_PORT)
        if keyword == "LAYER":
            layer = "".join(rest[:1]).lower()
        elif keyword in ("RECT", "POLYGON", "PATH", "VIA"):
            yield _shape(layer, keyword, rest)
        elif keyword not in ("CLASS", "WIDTH", "PROPERTY"):
            raise InputError(f"{keyword:.60} comes inside {what}; close that with END")


def _shape(layer: str, keyword: str, rest: list[str]) -> _Shape:
    repeats = False
    while rest and (option := rest[0].upper()) in ("MASK", "ITERATE"):
        repeats |= option == "ITERATE"
        rest = rest[2 if option == "MASK" else 1 :]
    pattern = StepPattern()
    if repeats:
        pattern = step_pattern(rest[-7:])
        rest = rest[:-7]
    points = points_of(rest[:-1] if keyword == "VIA" else rest, 2 if keyword == "RECT" else 1)
    area = bounding_box(points).area if keyword == "RECT" else 0.0
    area = polygon_area(points) if keyword == "POLYGON" else area
    first_copy = len(points)
    if repeats:
        columns, rows, dx, dy = pattern
        points += [(x + (columns - 1) * dx, y + (rows - 1) * dy) for x, y in points]
    return _Shape(layer, points, area * pattern.columns * pattern.rows, first_copy)


def step_pattern(words: list[str]) -> StepPattern:
    frame = [word.upper() for word in words[:5:2]]
    if (len(words), frame) not in ((4, ["DO", "BY"]), (7, ["DO", "BY", "STEP"])):
        raise malformed("...", words, "DO COLUMNS BY ROWS STEP X Y")
    dx, dy = points_of(words[5:])[0] if words[5:] else (0.0, 0.0)
    columns, rows = (
        checked_float("a count", to_number("a count", word), 0.0) for word in words[1:4:2]
    )
    return StepPattern(columns, rows, dx, dy)
