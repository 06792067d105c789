"""A DEF and its LEFs as a chip, in microns from the corner of the core."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from floorplan_env.errors import InputError, errors_prefixed, warn
from floorplan_env.files import KEEP_BYTES, decoded, name_of, read_bytes
from floorplan_env.formats.lefdef.core import Core, core_of, rows_of, span_of
from floorplan_env.formats.lefdef.def_file import Component, DefFile
from floorplan_env.formats.lefdef.def_parser import parse_def
from floorplan_env.formats.lefdef.lef import LefLibrary, lefs_beside, read_library
from floorplan_env.formats.lefdef.nets import NOWHERE, wires_of
from floorplan_env.formats.lefdef.original import OriginalDef, statement_of
from floorplan_env.formats.lefdef.regions import (
    fence_of_components,
    fences_of,
    with_exclusive_fences_cut_out,
)
from floorplan_env.formats.lefdef.roles import Instance, Role, masters_of, role_of
from floorplan_env.formats.lefdef.shapes import Box, bounding_box
from floorplan_env.formats.lefdef.technology import routing_of, technology_of, wire_rc_of
from floorplan_env.formats.lefdef.words import Words
from floorplan_env.formats.names import NameIndex
from floorplan_env.limits import check_size
from floorplan_env.model.chip import Chip
from floorplan_env.model.contradictions import warn_of_fixed_overlaps
from floorplan_env.model.design import Design
from floorplan_env.model.geometry import Floats
from floorplan_env.model.parts import NO_HALO, Blockage, Die, Macro, Position, Terminal
from floorplan_env.model.standard_cells import CellRows, StandardCells
from floorplan_env.model.unchecked import Unchecked, some_of


def read_chip(path: Path, lef: Sequence[Path] = ()) -> Chip:
    """Read a DEF with the LEFs in `lef`, or else with those beside it."""
    content = read_bytes(path)
    lefs = list(dict.fromkeys(lef)) or lefs_beside(path)
    library = read_library(lefs)
    def_file = parse_def(Words(path, decoded(content, path, KEEP_BYTES)))
    units = units_of(def_file, library.units, "the LEF's")
    cell_rows = rows_of(def_file, library, units)
    rows = cell_rows.boxes
    roles = _roles(def_file, library, rows / units, units)
    masters = masters_of(def_file, library, lefs, user_named=bool(lef))
    kinds = {name: (master, roles[master.name]) for name, master in masters.items()}
    instances = [Instance(c, *kinds[c.master]) for c in def_file.components.values()]

    blocks = _macro_instances(def_file, instances)
    cells = [i for i in instances if i.role is Role.CELL and not i.component.fixed]
    numbers = {cell.component.name: number for number, cell in enumerate(cells)}
    others = [i for i in instances if i.role is not Role.MACRO and i.component.name not in numbers]
    movable = [box for block in blocks if not block.component.fixed and (box := block.box(units))]
    core = core_of(def_file, library, units, rows, movable)
    fences = fence_of_components(def_file, numbers)
    macros = [_macro(def_file, core, block, fences.get(block.component.name)) for block in blocks]
    io_pins = _io_terminals(def_file, core)
    fixed_terminals = _fixed_terminals(def_file, core, others)
    blockages = [
        *core.notches,
        *_hard_blockages(def_file, macros),
        *_occupied(def_file, core, others),
    ]
    fence_list = fences_of(def_file, core)
    with errors_prefixed(path):
        die = Die(core.box.width / units, core.box.height / units)
        frame = Design(
            def_file.name or name_of(path),
            die,
            tuple(macros),
            terminals=(*io_pins.values(), *fixed_terminals),
            blockages=tuple(Blockage(*core.rectangle(box)) for box in blockages),
            pitch=core.step / units,
            fences=fence_list,
            routing=routing_of(def_file, library, units, die, [block.master for block in blocks]),
            origin=(core.box.left / units, core.box.bottom / units),
            wire_rc=wire_rc_of(library),
            unchecked=_unplaced_as_unchecked(def_file, io_pins, others),
        )
        frame = with_exclusive_fences_cut_out(frame)
    _warn_of_outlines(library, blocks)
    warn_of_fixed_overlaps(frame, path)

    names = [*(m.name for m in frame.macros), *(t.name for t in frame.terminals), *numbers]
    node = {name: number for number, name in enumerate(names)}
    nodes = np.array([node.get(name, NOWHERE) for name in def_file.components], np.int64)
    wires = wires_of(def_file, instances, nodes, {pin: node[t.name] for pin, t in io_pins.items()})
    block_masters = {block.component.name: block.master for block in blocks}
    original = OriginalDef(
        content=content,
        units=units,
        statements={b.component.name: statement_of(def_file.words, b.component) for b in blocks},
        cells=numbers,
        cell_sizes=np.array([(c.master.width, c.master.height) for c in cells]).reshape(-1, 2),
        cell_corners=corners_of((cell.component for cell in cells), units),
        others=frozenset(other.component.name for other in others),
        spacers=tuple(i.component.name for i in others if _is_spacer(i)),
        small_masters=frozenset(name for name, role in roles.items() if role is not Role.MACRO),
        not_blocks=frozenset(b.component.name for b in blocks if b.master.kind[:1] != ("BLOCK",)),
        rows=span_of(rows / units) if len(rows) else None,
        technology=technology_of(def_file, library, units, block_masters, io_pins),
    )
    standard = _standard_cells(original, cell_rows, instances)
    return Chip(frame, standard, wires, (path, *lefs), original)


def _is_spacer(instance: Instance) -> bool:
    return instance.role is Role.FILLER and not instance.component.fixed


def _standard_cells(
    original: OriginalDef, rows: CellRows, instances: list[Instance]
) -> StandardCells:
    """The movable cells, with the rows, hard halos and fixed taps that say where they may stand."""
    units = original.units
    in_microns = rows._replace(boxes=rows.boxes / units, site_widths=rows.site_widths / units)
    halos = {
        component.name: tuple(side / units for side in component.halo)
        for component, _, role in instances
        if role is Role.MACRO and component.halo and not component.halo_is_soft
    }
    taps = (i for i in instances if i.role is Role.FILLER and i.component.fixed)
    fillers = [box for tap in taps if (box := tap.box(units))]
    boxes = np.array(fillers, np.float64).reshape(-1, 4) / units
    return StandardCells(original.cell_sizes, in_microns if len(rows.boxes) else None, halos, boxes)


def units_of(def_file: DefFile, usual: float | None, whose: str) -> float:
    """The DEF's database units to a micron, or else `usual`, with a warning."""
    if def_file.units:
        return def_file.units
    path = def_file.words.path
    remedy = "add a line such as UNITS DISTANCE MICRONS 2000 ;"
    if not usual or usual < 1:
        raise InputError(f"{path}: states no units; {remedy}")
    warn(f"{path}: states no units, so {whose} {usual:g} to a micron are used; {remedy}")
    return usual


def corners_of(components: Iterable[Component | None], units: float) -> Floats:
    locations = [c.location[:2] if c and c.location else (math.nan, math.nan) for c in components]
    return np.array(locations, np.float64).reshape(-1, 2) / units


def _roles(def_file: DefFile, library: LefLibrary, rows: Floats, units: float) -> dict[str, Role]:
    """The role of every master. `rows` are in microns."""
    if len(rows):
        heights = Counter((rows[:, 2:] - rows[:, :2]).min(axis=1).round(6).tolist())
        row_height = heights.most_common(1)[0][0]
        width, height = rows[:, 2:].max(axis=0) - rows[:, :2].min(axis=0)
    else:
        row_height = min((m.height for m in library.masters.values() if m.height), default=math.inf)
        die = bounding_box(def_file.outline or [(0.0, 0.0)])
        width, height = die.width / units, die.height / units
    return {name: role_of(m, row_height, (width, height)) for name, m in library.masters.items()}


def _macro_instances(def_file: DefFile, instances: list[Instance]) -> list[Instance]:
    path = def_file.words.path
    blocks = [i for i in instances if i.role is Role.MACRO]
    if not blocks:
        raise InputError(
            f"{path}: none of its {len(instances):,} components is a macro; "
            "export the DEF with its macros, and give their masters CLASS BLOCK in the LEF"
        )
    with errors_prefixed(path):
        check_size(len(blocks))
    if guessed := [i for i in blocks if i.master.kind[:1] in ((), ("CORE",))]:
        warn(
            f"{def_file.words.where(guessed[0].component.start)}: {len(guessed):,} components are "
            f"too tall for cells and count as macros, first of {guessed[0].master.name!r}; "
            "give their masters CLASS BLOCK"
        )
    return blocks


def _warn_of_outlines(library: LefLibrary, blocks: list[Instance]) -> None:
    """Warn of macros whose outline or pins do not match their SIZE."""
    masters = {block.master.name: block.master for block in blocks}.values()
    if shaped := [master.name for master in masters if not master.is_rectangle]:
        warn(
            f"{library.defined_in[shaped[0]]}: the OVERLAP outline of {some_of(shaped)} is no "
            "rectangle, and counts as its whole box; a macro in its notch is an overlap here"
        )
    strays = [
        (master.name, name)
        for master in masters
        for name, pin in master.pins.items()
        if not pin.supply and not master.holds(pin)
    ]
    if strays:
        master, name = strays[0]
        warn(
            f"{library.defined_in[master]}: {len(strays):,} pins lie outside their macros, first "
            f"{name!r} of {master!r}; check its shapes against the macro's SIZE and ORIGIN"
        )


def _macro(def_file: DefFile, core: Core, block: Instance, fence: str | None) -> Macro:
    component = block.component
    master = block.master
    with def_file.words.located(component.start), errors_prefixed(f"a macro of {master.name!r}"):
        fixed = component.location if component.fixed else None
        left, bottom, right, top = (side / core.units for side in component.halo or NO_HALO)
        return Macro(
            component.name,
            master.width,
            master.height,
            master.orientations,
            Position(*core.point(fixed.x, fixed.y), fixed.orientation) if fixed else None,
            halo=(left, bottom, right, top),
            fence=fence,
            master=master.name,
        )


def _io_terminals(def_file: DefFile, core: Core) -> dict[str, Terminal]:
    """Each placed IO pin's terminal, whose name gains a prefix if a component has it too."""
    terminals = {}
    unplaced = []
    taken = {*def_file.components, *def_file.io_pins}
    for name, pin in def_file.io_pins.items():
        if pin.supply or pin.net in def_file.netlist.supplies:
            continue
        if not pin.corners:
            unplaced.append(name)
            continue
        own = name
        while name in def_file.components and own in taken:
            own = f"PIN:{own}"
        taken.add(own)
        with def_file.words.located(pin.start):
            terminals[name] = Terminal(own, *core.point(*bounding_box(pin.corners).centre))
    if unplaced:
        first = def_file.io_pins[unplaced[0]]
        warn(
            f"{def_file.words.where(first.start)}: {len(unplaced):,} IO pins "
            f"have no location and are left out, first {unplaced[0]!r}; "
            "place the pins first if they should pull on the macros"
        )
    return terminals


def _fixed_terminals(def_file: DefFile, core: Core, others: list[Instance]) -> list[Terminal]:
    """Fixed cells, pads and bumps that have a signal pin."""
    terminals = []
    unplaced = []
    for other in others:
        if other.role is Role.FILLER:
            continue
        if (box := other.box(core.units)) is None:
            unplaced.append(other.component)
        elif any(not pin.supply for pin in other.master.pins.values()):
            with def_file.words.located(other.component.start):
                x, y = core.point(*box.centre)
                terminals.append(Terminal(other.component.name, x, y, other.master.name))
    if unplaced:
        warn(
            f"{def_file.words.where(unplaced[0].start)}: {len(unplaced):,} pads have no location "
            f"and are left out, first {unplaced[0].name!r}; place them first"
        )
    return terminals


def _unplaced_as_unchecked(
    def_file: DefFile, ports: dict[str, Terminal], others: list[Instance]
) -> tuple[Unchecked, ...]:
    """The ports and pads that have no location, whose paths the design lacks."""
    supplies = def_file.netlist.supplies
    lost = [
        name
        for name, pin in def_file.io_pins.items()
        if name not in ports and not pin.supply and pin.net not in supplies
    ]
    unplaced = (other for other in others if other.component.location is None)
    lost += [other.component.name for other in unplaced if other.role is not Role.FILLER]
    if not lost:
        return ()
    message = f"paths at {some_of(lost)} are not timed, as they have no location; place them"
    return (Unchecked("not_timed", "unplaced", message),)


def _occupied(def_file: DefFile, core: Core, others: list[Instance]) -> list[Box]:
    """The boxes of the fixed cells and pads that lie in the core."""
    boxes = []
    fillers = []
    for other in others:
        box = other.box(core.units)
        if other.role is Role.FILLER and (not box or box.within(core.box).area):
            fillers.append(other.component)
        elif other.role in (Role.CELL, Role.PAD) and box and box.within(core.box).area:
            boxes.append(box)
    if fillers:
        warn(
            f"{def_file.words.where(fillers[0].start)}: {len(fillers):,} tap, end-cap and filler "
            f"cells are left out, first {fillers[0].name!r}; macros may cover them, so insert "
            "them again in your flow"
        )
    return boxes


def _hard_blockages(def_file: DefFile, macros: list[Macro]) -> list[Box]:
    """The hard placement blockages."""
    boxes = []
    by_name = NameIndex({macro.name: macro for macro in macros})
    left_out: dict[str, list[int]] = {}
    for start, kind, component, shapes in def_file.blockages:
        macro = by_name.find(component) if component else None
        if kind == "routing":
            why = "routing blockages are left out, as macros may stand under them"
        elif kind == "soft":
            why = "SOFT or PARTIAL blockages are left out, as they bind only cells"
        elif macro and not macro.fixed:
            why = "blockages of movable macros are left out; use a HALO, which moves with its macro"
        else:
            boxes += [box for box in shapes if box.area]
            continue
        left_out.setdefault(why, []).append(start)
    for why, starts in left_out.items():
        warn(f"{def_file.words.where(starts[0])}: {len(starts):,} {why}")
    return boxes
