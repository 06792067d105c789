"""Placing a chip's real standard cells around its macros with Coloquinte, and measuring them."""

import math
import os
import pickle
import sys
import tempfile
from functools import partial
from importlib import import_module
from importlib.metadata import version

import numpy as np

from floorplan_env.cells.cache import cached
from floorplan_env.cells.circuit import Circuit
from floorplan_env.cells.legalising import legalised
from floorplan_env.cells.rows import free_rows
from floorplan_env.errors import InputError, errors_prefixed, needs_extra, warn
from floorplan_env.limits import checked_int
from floorplan_env.model.design import Design, node_names, source_of
from floorplan_env.model.geometry import Floats, Geometry, Ints, geometry, oriented_offsets
from floorplan_env.model.placement import Placement, is_whole, with_cells
from floorplan_env.model.standard_cells import CellRows, FlatNetlist, PlacedCells, Wires
from floorplan_env.processes import ProcessEnded, Program
from floorplan_env.proxy.cost import evaluator_of

MOST_EFFORT = 9
LEGAL_DENSITY = 0.8  # of cells that are to be legalised, which needs gaps between them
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
            f"{design.name}: lacks {lost[0]!r}, to which its cells are wired; "
            "load it from its files"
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
    rows = free_rows(placement, netlist.cells, recuts=not legalise)
    fixed = _fixed_nodes(placement, netlist)
    sizes = netlist.cells.sizes
    utilisation = _utilisation(design, netlist, rows)
    widening = 1 / max(LEGAL_DENSITY, math.sqrt(utilisation)) if legalise else 1.0
    unit = _unit(rows)
    circuit = _circuit(netlist.wires, sizes * [widening, 1], fixed, rows, unit, effort, seed)
    method = f"coloquinte {version('coloquinte')} {len(circuit.sizes)} {len(circuit.rows)}"
    inputs = map(np.asarray, circuit)
    with errors_prefixed(design.name):
        found = cached("cells", method, inputs, len(sizes), partial(_run, circuit))
        corners = unit * found.astype(np.float64) + sizes * [widening - 1, 0] / 2
        orientations = np.zeros(len(sizes), np.int64)
        if legalise:
            corners, orientations = legalised(corners, sizes, rows)
    return with_cells(placement, _measured(design, netlist, fixed, corners, orientations, legalise))


def _utilisation(design: Design, netlist: FlatNetlist, rows: CellRows) -> float:
    """The share of the free rows that the cells fill. More than all is refused."""
    needed = netlist.cells.areas.sum()
    room = (rows.boxes[:, 2:] - rows.boxes[:, :2]).prod(axis=1).sum()
    if needed > room:
        raise InputError(
            f"{design.name}: its cells need an area of {needed:,.6g}, and the rows that the macros "
            f"leave have {room:,.6g}; enlarge the die"
        )
    return float(needed / room)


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
    wires: Wires,
    sizes: Floats,
    fixed: Geometry,
    rows: CellRows,
    unit: float,
    effort: int,
    seed: int,
) -> Circuit:
    def whole(lengths: Floats) -> Ints:
        return np.rint(lengths / unit).astype(np.int64)

    first_cell = len(fixed.low)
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
    taken = whole(sizes).clip(min=1)
    taken[:, 1] = np.ceil(taken[:, 1] / height) * height  # whole rows
    return Circuit(
        sizes=taken,
        rows=boxes,
        degrees=wires.degrees,
        weights=_whole_weights(wires.weights),
        pin_cells=np.where(on_cell, wires.node - first_cell, len(sizes)),
        pin_offsets=whole(offsets),
        effort=effort,
        seed=seed,
    )


def _whole_weights(weights: Floats) -> Ints:
    """Coloquinte drops a weight's fraction, and is tuned for weights of 1."""
    usual = np.median(weights[weights > 0]) if weights.any() else 1.0
    return np.where(weights > 0, np.rint(weights / usual).clip(1, 2**24), 0).astype(np.int64)


def _run(circuit: Circuit) -> Ints:
    """Each cell's lower-left corner."""
    command = [sys.executable, "-P", "-m", f"{__package__}.coloquinte_main"]
    with tempfile.TemporaryFile() as log:
        program = Program(command, env=os.environ, stderr=log)
        try:
            program.send(pickle.dumps(circuit))
            outcome, *values = program.receive()
        except ProcessEnded as ended:
            log.seek(0)
            last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            outcome, values = "failed", [f"{ended}, after printing {last!r:.200}"]
        finally:
            program.kill()
    if outcome == "failed":
        raise InputError(f"Coloquinte could not place the cells: {values[0]}")
    return np.column_stack(values)


def _measured(
    design: Design,
    netlist: FlatNetlist,
    fixed: Geometry,
    corners: Floats,
    orientations: Ints,
    is_legal: bool,
) -> PlacedCells:
    sizes = netlist.cells.sizes
    cells = Geometry(corners, corners + sizes, sizes, orientations)
    nodes = Geometry._make(map(np.concatenate, zip(fixed, cells, strict=True)))
    hpwl, cost = evaluator_of(design).of_flat(netlist.wires, nodes)
    return PlacedCells(
        hpwl=hpwl,
        density=cost.density,
        congestion=cost.congestion,
        legalised=is_legal,
        corners=corners,
        orientations=orientations,
        sizes=sizes,
        density_map=cost.density_map,
        congestion_map=cost.congestion_map,
    )
