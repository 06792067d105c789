"""Placing a chip's real standard cells around its macros with Coloquinte, and measuring them."""

import os
import pickle
import sys
import tempfile
from importlib import import_module

import numpy as np

from floorplan_env.cells.circuit import Circuit
from floorplan_env.cells.rows import free_rows
from floorplan_env.errors import InputError, needs_extra, warn
from floorplan_env.limits import checked_int
from floorplan_env.model.design import Design, node_names, source_of
from floorplan_env.model.geometry import Floats, Geometry, Ints, geometry, oriented_offsets
from floorplan_env.model.placement import Placement, is_whole, with_cells
from floorplan_env.model.standard_cells import CellRows, FlatNetlist, PlacedCells
from floorplan_env.processes import ProcessEnded, Program
from floorplan_env.proxy.cost import evaluator_of

MOST_EFFORT = 9
# Coloquinte multiplies a cell's sides in 32 bits, so its unit of length must not be too fine.
UNITS_PER_ROW = 1_000  # about


def flat_netlist(design: Design) -> FlatNetlist:
    """The design's cells, if it has any and Coloquinte is there to place them."""
    source = source_of(design)
    if source is None or source.netlist is None:
        if design.clusters:
            raise InputError(
                f"{design.name}: has no standard cells to place, only clusters of them; "
                "give the flat netlist or the DEF that they were made from, or leave out --cells"
            )
        raise InputError(f"{design.name}: has no standard cells to place; leave out --cells")
    if lost := sorted(set(source.netlist.names) - set(node_names(design))):
        raise InputError(
            f"{design.name}: lacks {lost[0]!r}, to which its cells are wired; load it from its files"
        )
    with needs_extra("cells"):
        import_module("coloquinte")
    return source.netlist


def place_cells(placement: Placement, effort: int, seed: int, legalise: bool) -> Placement:
    effort = checked_int("effort", effort, 1, MOST_EFFORT)
    seed = checked_int("seed", seed, 0, 2**31 - 1)
    design = placement.design
    netlist = flat_netlist(design)
    if not is_whole(placement):
        raise InputError(
            f"{design.name}: some macros have no position; place them before the cells"
        )
    if design.fences:
        warn(f"{design.name}: its cells are placed without regard to its fences")
    rows = free_rows(placement, netlist.cells)
    _check_room(design, netlist, rows)
    unit = _unit(rows)
    fixed = _fixed_nodes(placement, netlist)
    circuit = _circuit(netlist, fixed, rows, unit, effort, seed, legalise)
    corners, orientations = _run(design, circuit)
    if legalise:
        corners = _on_sites(corners, circuit.rows, np.rint(rows.site_widths / unit))
    cells = _measured(design, netlist, fixed, corners * unit, orientations, legalise)
    return with_cells(placement, cells)


def _check_room(design: Design, netlist: FlatNetlist, rows: CellRows) -> None:
    needed = netlist.cells.areas.sum()
    room = (rows.boxes[:, 2:] - rows.boxes[:, :2]).prod(axis=1).sum()
    if needed > room:
        raise InputError(
            f"{design.name}: its cells need an area of {needed:,.6g}, and the rows that the macros "
            f"leave have {room:,.6g}; enlarge the die"
        )


def _unit(rows: CellRows) -> float:
    """A length of which a row's height is a whole multiple, and a site's width too if it can be."""
    height = rows.boxes[0, 3] - rows.boxes[0, 1]
    counts = np.arange(UNITS_PER_ROW, 4 * UNITS_PER_ROW)
    sites = counts * rows.site_widths[0] / height
    return float(height / counts[np.argmin(abs(sites - np.rint(sites)).round(6))])


def _fixed_nodes(placement: Placement, netlist: FlatNetlist) -> Geometry:
    """The macros and terminals, as the flat netlist numbers them."""
    numbers = {name: number for number, name in enumerate(node_names(placement.design))}
    order = [numbers[name] for name in netlist.names]
    return Geometry._make(column[order] for column in geometry(placement))


def _circuit(
    netlist: FlatNetlist,
    fixed: Geometry,
    rows: CellRows,
    unit: float,
    effort: int,
    seed: int,
    legalises: bool,
) -> Circuit:
    def whole(lengths: Floats) -> Ints:
        return np.rint(lengths / unit).astype(np.int64)

    wires = netlist.wires
    sizes = netlist.cells.sizes
    first_cell = len(netlist.names)
    on_cell = wires.node >= first_cell
    cell = wires.node[on_cell] - first_cell
    node = wires.node[~on_cell]
    offsets = wires.offset.copy()
    offsets[on_cell] += sizes[cell] / 2
    offsets[~on_cell] = fixed.centres[node] + oriented_offsets(
        offsets[~on_cell], fixed.orientation[node]
    )
    boxes = whole(rows.boxes)
    height = boxes[0, 3] - boxes[0, 1]
    boxes[:, 3] = boxes[:, 1] + height
    # A cell takes whole sites and whole rows.
    steps = np.array([max(whole(rows.site_widths[0]), 1), height])
    taken = np.ceil(whole(sizes) / steps).clip(min=1).astype(np.int64) * steps
    return Circuit(
        sizes=taken,
        rows=np.column_stack([boxes, rows.orientations]),
        degrees=wires.degrees,
        weights=wires.weights,
        pin_cells=np.where(on_cell, wires.node - first_cell, len(sizes)),
        pin_offsets=whole(offsets),
        effort=effort,
        seed=seed,
        legalises=legalises,
    )


def _run(design: Design, circuit: Circuit) -> tuple[Ints, Ints]:
    """The cells' corners and orientations."""
    command = [sys.executable, "-P", "-m", f"{__package__}.coloquinte_main"]
    with tempfile.TemporaryFile() as log:
        program = Program(command, env=os.environ, stderr=log)
        try:
            program.send(pickle.dumps(circuit))
            outcome, *values = program.receive()
        except ProcessEnded as ended:
            outcome, values = "failed", [str(ended)]
        finally:
            program.kill()
    if outcome == "failed":
        raise InputError(
            f"{design.name}: Coloquinte could not place the cells: {values[0]}; "
            "check that the macros leave the rows room for the widest and tallest of them"
        )
    xs, ys, orientations = np.array(values, np.int64)
    return np.column_stack([xs, ys]), orientations


def _on_sites(corners: Ints, rows: Ints, site_widths: Floats) -> Floats:
    """Each cell moved left onto a site. As all are whole sites wide, none comes to overlap."""
    order = np.lexsort((rows[:, 0], rows[:, 1]))
    span = rows[:, 2].max() - rows[:, 0].min() + 1
    keys = rows[order, 1] * span + rows[order, 0]
    row = order[np.searchsorted(keys, corners[:, 1] * span + corners[:, 0], "right") - 1]
    excess = (corners[:, 0] - rows[row, 0]) % site_widths[row]
    return np.column_stack([corners[:, 0] - excess, corners[:, 1]])


def _measured(
    design: Design,
    netlist: FlatNetlist,
    fixed: Geometry,
    corners: Floats,
    orientations: Ints,
    legalised: bool,
) -> PlacedCells:
    sizes = netlist.cells.sizes
    cells = Geometry(corners, corners + sizes, sizes, orientations)
    nodes = Geometry._make(map(np.concatenate, zip(fixed, cells, strict=True)))
    hpwl, cost = evaluator_of(design).of_flat(netlist.wires, nodes)
    return PlacedCells(
        hpwl=hpwl,
        density=cost.density,
        congestion=cost.congestion,
        legalised=legalised,
        corners=corners,
        orientations=orientations,
        sizes=sizes,
        density_map=cost.density_map,
        congestion_map=cost.congestion_map,
    )
