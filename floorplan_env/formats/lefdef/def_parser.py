"""Reading a DEF's statements and sections into a `DefFile`."""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import pairwise

from floorplan_env.errors import InputError, check_choice, suggestion, warn
from floorplan_env.formats.lefdef.def_file import (
    STATUSES,
    Component,
    DefBlockage,
    DefFile,
    DefGroup,
    DefRegion,
    DefRow,
    IoPin,
    Location,
    TrackPattern,
)
from floorplan_env.formats.lefdef.lef import SUPPLIES, StepPattern, positive, step_pattern
from floorplan_env.formats.lefdef.shapes import (
    Box,
    Point,
    bounding_box,
    boxes_of,
    points_of,
    turned,
)
from floorplan_env.formats.lefdef.words import Words, cut_short, malformed
from floorplan_env.formats.lines import to_number
from floorplan_env.limits import check_size, checked_float
from floorplan_env.model.orientation import ORIENTATIONS

_UNREAD_SECTIONS = (
    *("VIAS", "STYLES", "NONDEFAULTRULES", "PINPROPERTIES", "SLOTS", "FILLS", "SCANCHAINS"),
    *("PROPERTYDEFINITIONS", "ASSERTIONS", "CONSTRAINTS", "IOTIMINGS", "DEFAULTCAP"),
    *("FLOORPLANCONSTRAINTS", "TIMINGDISABLES", "PARTITIONS"),
)
_UNREAD_STATEMENTS = (
    *("VERSION", "DIVIDERCHAR", "BUSBITCHARS", "NAMESCASESENSITIVE", "TECHNOLOGY", "GCELLGRID"),
    *("COMPONENTMASKSHIFT", "ARRAY", "FLOORPLAN", "CANPLACE", "CANNOTOCCUPY", "SITE"),
)
_UNREAD_OF_COMPONENT = (
    *("EEQMASTER", "SOURCE", "MASKSHIFT", "ROUTEHALO", "WEIGHT", "PROPERTY", "GENERATE"),
    *("FOREIGN", "PINPROPERTY", "ORIENTATION"),
)
_IN_SECTION = frozenset("-")
_SUPPLY = re.compile(r"\+\s*USE\s+(?:POWER|GROUND)\b", re.IGNORECASE)


def parse_def(words: Words, only: Collection[str] | None = None) -> DefFile:
    """Parse a whole DEF, or `only` some of its sections."""
    def_file = DefFile(words)
    with words.reading():
        while (keyword := words.begin()) != "END":
            if not keyword:
                raise cut_short("before END DESIGN")
            if keyword in _SECTIONS and (only is None or keyword in only):
                _section(def_file, keyword)
            elif keyword in _SECTIONS or keyword in _UNREAD_SECTIONS:
                for _ in words.until_end(keyword, keyword):
                    words.skip()
            elif keyword in _STATEMENTS:
                _STATEMENTS[keyword](def_file, words.rest(_IN_DESIGN))
            elif keyword in _UNREAD_STATEMENTS:
                words.rest(_IN_DESIGN)
            elif keyword in ("HISTORY", "BEGINEXT"):
                words.skip_past(";" if keyword == "HISTORY" else r"\bENDEXT\b", keyword)
            elif keyword != ";":
                raise InputError(
                    f"{keyword!r:.60} begins no DEF statement"
                    f"{suggestion(keyword[:60], sorted(_IN_DESIGN))}; "
                    "correct it, or put # before a remark"
                )
        if (name := words.word()).upper() != "DESIGN":
            raise InputError(f"END {name:.60} closes nothing; remove it or restore its start")
    if words.begin() not in ("", ";"):
        warn(f"{words.where(words.start)}: what follows END DESIGN is not read")
    return def_file


def _section(def_file: DefFile, name: str) -> None:
    words = def_file.words
    read = _SECTIONS[name]
    found = 0
    opening = words.start
    stated = "".join(words.rest(_IN_SECTION | {"END"}))
    for first in words.until_end(name, name):
        if first != "-":
            raise InputError(
                f"{first!r:.60} comes inside {name}; begin each entry with a dash and a space, "
                f"and close the section with END {name}"
            )
        read(def_file)
        found += 1
    if stated and stated.lstrip("0") != str(found).lstrip("0"):
        warn(f"{words.where(opening)}: {name} says {stated:.20}, but the section holds {found}")


def _entry(words: Words, section: str) -> tuple[list[str], list[tuple[str, list[str]]]]:
    """An entry's opening words, then the keyword and words of each clause after a `+`."""
    rest = words.rest(_IN_SECTION)
    if "END" in rest and ("END", section) in pairwise(rest):
        raise InputError(f"the statement runs on into END {section}; end it with a semicolon")
    marks = [0] * rest.count("+")
    for i in range(len(marks)):
        marks[i] = rest.index("+", marks[i - 1] + 1 if i else 0)
    marks.append(len(rest))
    if not marks[0]:
        raise InputError(f"an entry of {section} has no name; put one after the dash")
    clauses = [(rest[a + 1].upper(), rest[a + 2 : b]) for a, b in pairwise(marks) if b > a + 1]
    return rest[: marks[0]], clauses


def _design(def_file: DefFile, rest: list[str]) -> None:
    if len(rest) != 1:
        raise malformed("DESIGN", rest, "DESIGN NAME ;")
    def_file.name = rest[0]


def _units(def_file: DefFile, rest: list[str]) -> None:
    if [word.upper() for word in rest[:-1]] != ["DISTANCE", "MICRONS"]:
        raise malformed("UNITS", rest, "UNITS DISTANCE MICRONS 2000 ;")
    def_file.units = checked_float("UNITS", to_number("UNITS", rest[-1]), 1.0)


def _die_area(def_file: DefFile, rest: list[str]) -> None:
    points = points_of(rest, 2)
    def_file.outline = bounding_box(points).corners if len(points) == 2 else points
    boxes_of(def_file.outline)  # too many corners are refused here, with the line


def _row(def_file: DefFile, rest: list[str]) -> None:
    rest = rest[: rest.index("+")] if "+" in rest else rest
    if len(rest) < 5:
        raise malformed("ROW", rest, "ROW NAME SITE X Y ORIENTATION DO 100 BY 1 STEP X Y ;")
    pattern = step_pattern(rest[5:]) if rest[5:] else StepPattern()
    location = _location("ROW", ["(", *rest[2:4], ")", rest[4]])
    if pattern.columns and pattern.rows:
        def_file.rows.append(DefRow(def_file.words.start, rest[1], location, pattern))


def _tracks(def_file: DefFile, rest: list[str]) -> None:
    upper = [word.upper() for word in rest]
    if len(rest) < 6 or upper[:5:2] not in (["X", "DO", "STEP"], ["Y", "DO", "STEP"]):
        raise malformed("TRACKS", rest, "TRACKS X START DO COUNT STEP SPACE LAYER NAME ;")
    pattern = TrackPattern(*(to_number("a number of TRACKS", word) for word in rest[1:6:2]))
    horizontal = upper[0] == "Y"
    for layer in rest[upper.index("LAYER") + 1 :] if "LAYER" in upper else ():
        def_file.tracks.setdefault((layer.lower(), horizontal), []).append(pattern)


def _location(keyword: str, rest: list[str]) -> Location:
    if len(rest) != 5 or rest[0] != "(" or rest[3] != ")":
        raise malformed(keyword, rest, f"{keyword} ( X Y ) ORIENTATION")
    check_choice("the orientation", orientation := rest[4].upper(), ORIENTATIONS)
    return Location(to_number("x", rest[1]), to_number("y", rest[2]), orientation)


def _component(def_file: DefFile) -> None:
    head, clauses = _entry(def_file.words, "COMPONENTS")
    if len(head) != 2:
        raise malformed("-", head, "- NAME MASTER + PLACED ( X Y ) ORIENTATION ;")
    name, master = head
    if name in def_file.components:
        raise InputError(f"a second component is named {name!r}; rename or remove one")
    status = None
    location = None
    region = None
    halo: tuple[float, ...] = ()
    is_soft = False
    for keyword, rest in clauses:
        if keyword in STATUSES:
            if status:
                raise InputError(f"{name!r} is both {status} and {keyword}; remove one")
            status = keyword
            location = None if keyword == "UNPLACED" else _location(keyword, rest)
        elif keyword == "HALO":
            sides = [word for word in rest if word.upper() != "SOFT"]
            is_soft = len(sides) < len(rest)
            if len(sides) != 4:
                raise malformed(keyword, rest, "HALO LEFT BOTTOM RIGHT TOP")
            halo = tuple(checked_float("a halo", to_number("a halo", side), 0.0) for side in sides)
        elif keyword == "REGION":
            region = _region_name(def_file, rest)
        elif keyword not in _UNREAD_OF_COMPONENT:
            known = [*STATUSES, "HALO", "REGION", *_UNREAD_OF_COMPONENT]
            raise InputError(
                f"a component has no + {keyword:.60}{suggestion(keyword[:60], known)}; "
                "correct or remove it"
            )
    fixed = status in ("FIXED", "COVER")
    start = def_file.words.start
    def_file.components[name] = Component(
        start, name, master, location, fixed, halo, region, is_soft
    )


def _region_name(def_file: DefFile, rest: list[str]) -> str:
    """Early DEF gives a region's corners in place of its name."""
    if len(rest) == 1:
        return rest[0]
    name = " ".join(rest)
    def_file.regions.setdefault(name, DefRegion(def_file.words.start, None, _rectangles(rest)))
    return name


def _io_pin(def_file: DefFile) -> None:
    head, clauses = _entry(def_file.words, "PINS")
    if len(head) != 1:
        raise malformed("-", head, "- NAME + NET NET + FIXED ( X Y ) ORIENTATION ;")
    stated = {keyword: "".join(rest[:1]) for keyword, rest in clauses}
    direction = stated.get("DIRECTION", "").upper()
    supply = stated.get("USE", "").upper() in SUPPLIES
    role = {"INPUT": "driver", "OUTPUT": "sink"}.get(direction, "bidirectional")
    pin = IoPin(def_file.words.start, stated.get("NET"), [], role, supply)
    corners = def_file.io_pins.setdefault(head[0], pin).corners
    location = None
    shapes: list[Point] = []
    for keyword, rest in [*clauses, ("PORT", [])]:
        if keyword in ("PLACED", "FIXED", "COVER"):
            location = _location(keyword, rest)
        elif keyword in ("LAYER", "POLYGON", "VIA") and "(" in rest:
            shapes += points_of(rest[rest.index("(") :])
        elif keyword == "PORT":  # which ends the port before it
            if location:
                offsets = (turned(point, location.orientation) for point in shapes or [(0.0, 0.0)])
                corners += [(location.x + x, location.y + y) for x, y in offsets]
            location = None
            shapes = []


def _net(def_file: DefFile) -> None:
    (name, *joined), clauses = _entry(def_file.words, "NETS")
    if clauses and clauses[0][0] == "SYNTHESIZED":  # the one clause that comes in parentheses
        for keyword, rest in clauses:
            joined += rest if keyword == "SYNTHESIZED" else []
    degree = len(joined) // 4
    netlist = def_file.netlist
    weight = 1.0
    if len(joined) % 4 or joined[::4].count("(") + joined[3::4].count(")") != 2 * degree:
        raise malformed("-", [name, *joined], "- NAME ( COMPONENT PIN ) ( PIN NAME ) ;")
    for keyword, rest in clauses:
        if keyword == "WEIGHT":
            weight = to_number(keyword, " ".join(rest)) and positive(keyword, rest[0])
        elif keyword == "USE" and "".join(rest).upper() in SUPPLIES:
            netlist.supplies.add(name)
            return
    check_size(pins=len(netlist.pins) + degree)
    netlist.names.append(name)
    netlist.starts.append(def_file.words.start)
    netlist.weights.append(weight)
    netlist.degrees.append(degree)
    netlist.owners.extend(map(netlist.owner_numbers.__getitem__, joined[1::4]))
    netlist.pins.extend(map(netlist.pin_numbers.__getitem__, joined[2::4]))


def _special_net(def_file: DefFile) -> None:
    name = def_file.words.word()
    if _SUPPLY.search(def_file.words.skip()):
        def_file.netlist.supplies.add(name)


def _rectangles(rest: list[str]) -> list[Box]:
    points = points_of(rest, 2)
    boxes = [bounding_box(pair) for pair in zip(points[::2], points[1::2], strict=False)]
    if len(points) % 2 or not all(box.area for box in boxes):
        raise InputError(
            f"{' '.join(rest)!r:.80} is not a list of rectangles; give two opposite corners of each"
        )
    return boxes


def _blockage(def_file: DefFile) -> None:
    rest = def_file.words.rest(_IN_SECTION)
    upper = [word.upper() for word in rest]
    if upper[:1] not in (["PLACEMENT"], ["LAYER"]):
        raise malformed("-", rest, "- PLACEMENT RECT ( X Y ) ( X Y ) ;")
    options = {upper[i + 1]: "".join(rest[i + 2 : i + 3]) for i in _places(upper[:-1], "+")}
    boxes: list[Box] = []
    kind = "routing" if upper[0] == "LAYER" else "hard"
    if kind == "hard":
        marks = list(_places(upper, "RECT", "POLYGON"))
        if not marks:
            raise malformed("-", rest, "- PLACEMENT RECT ( X Y ) ( X Y ) ;")
        for a, b in pairwise([*marks, len(rest)]):
            shape = rest[a + 1 : b]
            points = points_of(shape[: shape.index("+")] if "+" in shape else shape, 2)
            boxes += [bounding_box(points)] if upper[a] == "RECT" else boxes_of(points)
        if "SOFT" in options or to_number("PARTIAL", options.get("PARTIAL", "0")):
            kind = "soft"
    component = options.get("COMPONENT")
    def_file.blockages.append(DefBlockage(def_file.words.start, kind, component, boxes))


def _places(words: list[str], *wanted: str) -> Iterator[int]:
    return (i for i, word in enumerate(words) if word in wanted)


def _region(def_file: DefFile) -> None:
    (name, *corners), clauses = _entry(def_file.words, "REGIONS")
    if name in def_file.regions:
        raise InputError(f"a second region is named {name!r}; rename or remove one")
    kind = next((" ".join(rest).upper() for keyword, rest in clauses if keyword == "TYPE"), None)
    if kind is not None:
        check_choice("TYPE", kind, ("FENCE", "GUIDE"))
    def_file.regions[name] = DefRegion(def_file.words.start, kind, _rectangles(corners))


def _group(def_file: DefFile) -> None:
    (_, *members), clauses = _entry(def_file.words, "GROUPS")
    for keyword, rest in clauses:
        if keyword == "REGION":
            region = _region_name(def_file, rest)
            def_file.groups.append(DefGroup(def_file.words.start, members, region))


_STATEMENTS: dict[str, Callable[[DefFile, list[str]], None]] = {
    "DESIGN": _design,
    "UNITS": _units,
    "DIEAREA": _die_area,
    "ROW": _row,
    "TRACKS": _tracks,
}
_SECTIONS: dict[str, Callable[[DefFile], None]] = {
    "COMPONENTS": _component,
    "PINS": _io_pin,
    "NETS": _net,
    "SPECIALNETS": _special_net,
    "BLOCKAGES": _blockage,
    "REGIONS": _region,
    "GROUPS": _group,
}
_IN_DESIGN = frozenset([*_STATEMENTS, *_SECTIONS, "END"])
