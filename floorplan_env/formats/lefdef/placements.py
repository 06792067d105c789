"""A DEF as a placement, and the user's own DEF with the placements in it exchanged."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from floorplan_env.errors import InputError, errors_prefixed, suggestion, warn
from floorplan_env.files import KEEP_BYTES, decoded, read_text
from floorplan_env.formats.cells import clusters_around
from floorplan_env.formats.lefdef.def_file import Component, DefFile, Location
from floorplan_env.formats.lefdef.def_parser import parse_def
from floorplan_env.formats.lefdef.original import (
    OriginalDef,
    Statement,
    freed_unasked,
    original_def,
    statement_of,
)
from floorplan_env.formats.lefdef.reader import corners_of, units_of
from floorplan_env.formats.lefdef.snapping import chip_positions, location_of
from floorplan_env.formats.lefdef.words import Span, Words
from floorplan_env.formats.names import loose, spellings_of
from floorplan_env.model.design import Design
from floorplan_env.model.geometry import swapped
from floorplan_env.model.orientation import CODES, ORIENTATIONS
from floorplan_env.model.parts import Position
from floorplan_env.model.placement import Placement
from floorplan_env.model.standard_cells import PlacedCells


def read_placement(path: Path, design: Design) -> Placement:
    def_file = parse_def(Words(path, read_text(path, KEEP_BYTES)), ["COMPONENTS"])
    original = original_def(design)
    units = units_of(def_file, original.units if original else None, "the design's")
    macros, cells = _macros_and_cells(def_file, design, original)
    positions = {}
    for name, component in macros.items():
        if at := component.location:
            x = round(at.x / units - design.origin[0], 10)
            y = round(at.y / units - design.origin[1], 10)
            with def_file.words.located(component.start):
                positions[name] = Position(x, y, at.orientation)
    if not original or not design.clusters or _cells_are_stale(original, macros, cells, units):
        return Placement(design, positions)
    with errors_prefixed(path):
        return Placement(design, positions, _clusters(design, original, cells, units))


def _macros_and_cells(
    def_file: DefFile, design: Design, original: OriginalDef | None
) -> tuple[dict[str, Component], list[Component | None]]:
    """The component of each macro by name, and of each cell by number."""
    words = def_file.words
    macro_names = [macro.name for macro in design.macros]
    numbers = original.cells if original else {}
    macros = dict[str, Component]()
    rest = original.others if original else (terminal.name for terminal in design.terminals)
    names = spellings_of([*macro_names, *numbers, *rest])
    cells: list[Component | None] = [None] * len(numbers)
    wanted = set(macro_names)
    unknown = []
    for component in def_file.components.values():
        if (name := names.find(component.name)) is None:
            unknown.append(component)
        elif name in numbers:
            cells[numbers[name]] = component
        elif name in wanted and macros.setdefault(name, component) is not component:
            raise InputError(f"{words.where(component.start)}: {name!r} comes twice; remove one")

    for name, component in macros.items():
        statement = original.statements.get(name) if original else None
        if statement and loose(statement.component.master) != loose(component.master):
            raise InputError(
                f"{words.where(component.start)}: {name!r} is a {component.master} here and a "
                f"{statement.component.master} in the design; check that the file belongs to it"
            )
    large = {component.master for component in macros.values()}
    for start, name, master, *_ in unknown:
        if original:
            is_macro = master not in original.small_masters
        else:
            is_macro = master in large or not macros
        if is_macro:
            raise InputError(
                f"{words.where(start)}: the design has no macro {name!r}"
                f"{suggestion(name, macro_names)}; check that the file belongs to this design, "
                f"and that the design was read with the LEF of {master}"
            )
    if unknown and (original or design.view is None):
        warn(
            f"{words.where(unknown[0].start)}: {len(unknown):,} cells are not in the design "
            f"and are left out, first {unknown[0].name!r}"
        )
    return macros, cells


def _cells_are_stale(
    original: OriginalDef, macros: dict[str, Component], cells: list[Component | None], units: float
) -> bool:
    """Whether macros have moved and no cell has, as in a DEF that we wrote."""
    statements = (original.statements.get(name) for name in macros)
    before = [statement.component if statement else None for statement in statements]
    pairs = (
        (corners_of(before, original.units), corners_of(macros.values(), units)),
        (original.cell_corners, corners_of(cells, units)),
    )
    same_macros, same_cells = (np.array_equal(a, b, equal_nan=True) for a, b in pairs)
    return same_cells and not same_macros


def _clusters(
    design: Design, original: OriginalDef, cells: list[Component | None], units: float
) -> dict[str, Position]:
    """Each cluster that has placed cells, at their centre of area."""
    locations = (cell.location if cell else None for cell in cells)
    codes = np.array([CODES[at.orientation] if at else 0 for at in locations], np.int64)
    centres = corners_of(cells, units) + swapped(original.cell_sizes, codes) / 2 - design.origin
    return clusters_around(design, centres, original.cell_sizes.prod(axis=1))


def check_design(design: Design) -> OriginalDef:
    if (original := original_def(design)) is None:
        raise InputError(
            f"a DEF is written as a copy of the design's own, and {design.name} was not read from "
            "one; give the DEF as the design, or write .json or .tcl"
        )
    if unknown := next((m.name for m in design.macros if m.name not in original.statements), None):
        raise InputError(f"the design's DEF has no macro {unknown!r}; write .json instead")
    return original


def placement_text(placement: Placement) -> str:
    original = check_design(placement.design)
    positions = chip_positions(placement)
    edits = list[tuple[Span, str]]()
    missing = []
    for macro in placement.design.macros:
        statement = original.statements[macro.name]
        location = None
        if at := positions.get(macro.name):
            location = location_of(at, original.units)
        else:
            missing.append(macro.name)
        edits += _edits(statement, location, macro.fixed is not None)
    if missing:
        warn(
            f"{len(missing):,} macros have no position and are left UNPLACED, first {missing[0]!r}"
        )
    for name in freed_unasked(placement.design):
        at = positions.get(name)
        if original.statements[name].component.location != (at and location_of(at, original.units)):
            warn(
                f"the DEF is written with FIXED macros moved, first {name!r}; load the design "
                "with move_fixed=False to keep them, or with move_fixed=True if they may move"
            )
            break
    if placement.cells:
        edits += _cell_edits(placement.design, original, placement.cells)
    return _edited(original.content.decode(errors=KEEP_BYTES), sorted(edits))


def _cell_edits(
    design: Design, original: OriginalDef, cells: PlacedCells
) -> Iterator[tuple[Span, str]]:
    if not cells.legalised:
        raise InputError("a DEF takes only cells that stand in rows; place them with legalise=True")
    path = Path(design.name)
    words = Words(path, decoded(original.content, path, KEEP_BYTES))
    components = parse_def(words, ["COMPONENTS"]).components
    corners = np.rint((cells.corners + design.origin) * original.units).astype(np.int64).tolist()
    for name, number in original.cells.items():
        x, y = corners[number]
        location = Location(x, y, ORIENTATIONS[cells.orientations[number]])
        yield from _edits(statement_of(words, components[name]), location, fixed=False)
    if spacers := [components[name] for name in original.spacers if components[name].location]:
        warn(f"{len(spacers):,} filler cells are left UNPLACED; fill the rows again in your flow")
    for spacer in spacers:
        yield from _edits(statement_of(words, spacer), None, fixed=False)


def _edits(
    statement: Statement, location: Location | None, fixed: bool
) -> Iterator[tuple[Span, str]]:
    """The replacements that move a macro, word by word, so line breaks and comments stay."""
    if location and statement.component.location:
        status, _, x, y, _, orientation = statement.clause
        if fixed and not statement.component.fixed:
            yield status, "FIXED"
        if location != statement.component.location:
            yield from zip((x, y, orientation), map(str, location), strict=True)
        return
    if location is None and statement.component.location is None:
        return
    placed = "FIXED" if fixed else "PLACED"
    clause = (
        f"{placed} ( {location.x} {location.y} ) {location.orientation}" if location else "UNPLACED"
    )
    if statement.clause:
        yield statement.clause[0], clause
        yield from ((span, "") for span in statement.clause[1:])
    else:
        yield (statement.end, statement.end), f" + {clause}"


def _edited(original: str, edits: list[tuple[Span, str]]) -> str:
    """Apply edits whose spans count neither a byte-order mark nor the CR of a CRLF."""
    mark = original.startswith("\ufeff")
    returns = [end.start() - i - mark for i, end in enumerate(re.finditer("\r\n", original))]
    pieces = []
    done = 0
    for span, text in edits:
        start, stop = (at + mark + bisect_left(returns, at) for at in span)
        pieces += [original[done:start], text]
        done = stop
    return "".join([*pieces, original[done:]])
