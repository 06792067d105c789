"""Writing an exact episode's observation. Rows and cells past its design's own are padding."""

from typing import NamedTuple

import numpy as np

from floorplan_env.kernels.exact import moves, space, wiring
from floorplan_env.kernels.exact.records import (
    SPANS,
    Canvas,
    ExactOutput,
    ExactRules,
    ExactScratch,
    Pose,
    Rect,
)
from floorplan_env.kernels.exact.space import SLACK, U
from floorplan_env.kernels.exact.wiring import NETS_ONLY, X, Y, cost_at
from floorplan_env.kernels.jit import kernel, signed, subroutine
from floorplan_env.kernels.observation import write_progress
from floorplan_env.kernels.records import CURRENT, PROGRESS, ROW, Array, Record
from floorplan_env.kernels.simd import short_loops
from floorplan_env.kernels.wires import oriented_size

PULL_COLUMNS = 3  # of `terminal_pull`: the share of weight, x and y
ACTION_COLUMNS = 4  # of an exact action in `candidate_actions`: x, y, orientation and aspect


@kernel
def part(out: Array, e: int, size: int) -> Array:
    """Environment `e`'s part of a flat observation. It is empty if that is not asked for."""
    return out[e * size : (e + 1) * size]


@subroutine
def fill(out: Array, value: int) -> None:
    for i in range(len(out)):
        out[i] = value


@subroutine
def _copy(source: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = source[i]


@subroutine
def observe_macros(canvas: Canvas, out: ExactOutput, e: int, share_done: float) -> None:
    """The observations that do not depend on the actions."""
    short_loops()
    design = canvas.design
    most = len(canvas.rows) // ROW
    if out.macros.size:
        rows = part(out.macros, e, most * ROW)
        _copy(canvas.rows, rows)
        if canvas.episode.current >= 0:
            rows[ROW * canvas.episode.current + CURRENT] = 1
    if out.progress.size:
        die = design.width, design.height
        write_progress(
            canvas.episode, share_done, die, design.inverse_scale, out.progress[e * PROGRESS :]
        )
    if out.wirelength.size:
        _write_wirelengths(canvas, part(out.wirelength, e, most))
    if out.netlist.size:
        _write_netlist(canvas, part(out.netlist, e, most * most), most)
    if out.terminal_pull.size:
        _write_terminal_pull(canvas, part(out.terminal_pull, e, most * PULL_COLUMNS))


@kernel
def write_macro_mask(canvas: Canvas, mask: Array, placed: bool) -> None:
    """Flag the movable macros that are placed, or those that are not."""
    fill(mask, 0)
    for s in range(canvas.design.fixed, min(len(mask), canvas.design.macros)):
        mask[U(s)] = canvas.moves[U(s)].placed == placed


@kernel
def _write_wirelengths(canvas: Canvas, out: Array) -> None:
    short_loops()
    fill(out, 0)
    for s in range(len(canvas.slots)):
        length = 0.0
        for i in range(canvas.slots[s].first, canvas.slots[s].stop):
            link = canvas.links[i]
            length += link.weight * wiring.half_perimeter(canvas.net_boxes[link.net])
        out[s] = length * canvas.design.inverse_scale


@kernel
def _write_netlist(canvas: Canvas, matrix: Array, most: int) -> None:
    short_loops()
    fill(matrix, 0)
    largest = np.float32(0)
    for net in canvas.nets:
        members = canvas.members[net.first : net.stop]
        share = np.float32(net.weight / max(1, len(members) - 1))
        for a in members:
            for b in members:
                at = signed(a.macro) * most + signed(b.macro)
                matrix[at] += share * (a.macro != b.macro)
                largest = max(largest, matrix[at])
    for i in range(canvas.design.macros * most if largest else 0):
        matrix[i] /= largest


@kernel
def _write_terminal_pull(canvas: Canvas, table: Array) -> None:
    short_loops()
    fill(table, 0)
    for s in range(len(canvas.slots)):
        weight = pulled = x = y = 0.0
        for i in range(canvas.slots[s].first, canvas.slots[s].stop):
            net = canvas.nets[canvas.links[i].net]
            weight += net.weight
            pulled += net.weight * net.has_terminal
            x += net.weight * net.terminal_x
            y += net.weight * net.terminal_y
        if pulled:
            row = table[PULL_COLUMNS * s :]
            row[0] = pulled / weight
            limit = moves.ROW_LIMIT
            row[1] = moves.clamp(x / pulled / canvas.design.width, -limit, limit)
            row[2] = moves.clamp(y / pulled / canvas.design.height, -limit, limit)


@kernel
def write_exact_action(canvas: Canvas, orientations: Array, entry: Record, out: Array) -> None:
    """The action that lands the current macro on a candidate."""
    short_loops()
    across, up = oriented_size(entry, entry.orientation)
    out[0] = min((entry.x + across / 2) / canvas.design.width, 1.0)
    out[1] = min((entry.y + up / 2) / canvas.design.height, 1.0)
    for o in range(len(orientations)):
        if orientations[o] == entry.orientation:
            out[2] = o
    out[3] = moves.share_of_shape(canvas.slots[canvas.episode.current], entry.width, entry.height)


class Raster(NamedTuple):
    """A design's grid of square cells, inside the one that is padded for all designs."""

    cell: float
    columns: int
    rows: int
    stride: int  # the columns with their padding
    size: int  # the cells with their padding


@kernel
def raster_of(settings: Record, design: Record) -> Raster:
    """On a grid that was cut to another design's die, the cells grow until they cover this one."""
    slack = SLACK * design.tolerance
    cell = max(design.width, design.height) / settings.cells
    if (
        design.width - slack > cell * settings.columns
        or design.height - slack > cell * settings.rows
    ):
        cell = max(design.width / settings.columns, design.height / settings.rows)
    columns = min(max(1, int(np.ceil((design.width - slack) / cell))), settings.columns)
    rows = min(max(1, int(np.ceil((design.height - slack) / cell))), settings.rows)
    return Raster(cell, columns, rows, settings.columns, settings.columns * settings.rows)


@kernel
def corner_of(design: Record, raster: Raster, line: int) -> float:
    """Where a column or a row begins."""
    return space.pitch_below(design, line * raster.cell)


@kernel
def _lines_below(design: Record, raster: Raster, at: float, lines: int) -> int:
    """How many columns or rows begin below a coordinate."""
    short_loops()
    count = int(moves.clamp(at / raster.cell, 0.0, lines))
    while count < lines and corner_of(design, raster, count) < at:
        count += 1
    return count


@subroutine
def _paint(design: Record, raster: Raster, box: Rect, value: int, out: Array) -> bool:
    """Set the cells whose corners lie in a box, and tell whether there are any."""
    left = _lines_below(design, raster, box.left, raster.columns)
    right = _lines_below(design, raster, box.right, raster.columns)
    bottom = _lines_below(design, raster, box.bottom, raster.rows)
    top = _lines_below(design, raster, box.top, raster.rows)
    for y in range(bottom, top if left < right else bottom):
        fill(out[y * raster.stride + left : y * raster.stride + right], value)
    return left < right and bottom < top


@kernel
def _reached_cells(design: Record, raster: Raster, box: Rect) -> Rect:
    """The corners of the cells that a box reaches into."""
    slack = SLACK * design.tolerance
    left = corner_of(design, raster, int(np.floor((box.left + slack) / raster.cell)))
    bottom = corner_of(design, raster, int(np.floor((box.bottom + slack) / raster.cell)))
    return Rect(left - slack, box.right - slack, bottom - slack, box.top - slack)


@subroutine
def write_occupancy(canvas: Canvas, raster: Raster, out: Array) -> None:
    """The padding counts as taken."""
    short_loops()
    design = canvas.design
    fill(out, 1)
    _paint(design, raster, Rect(-1.0, design.width, -1.0, design.height), 0, out)
    for move in canvas.moves:
        if move.placed:
            _paint(design, raster, _reached_cells(design, raster, space.box_of(move)), 1, out)
    for box in canvas.boxes[: design.blockages]:
        _paint(design, raster, _reached_cells(design, raster, space.box_of(box)), 1, out)


@subroutine
def write_cell_mask(
    rules: ExactRules, canvas: Canvas, raster: Raster, scratch: ExactScratch, out: Array
) -> None:
    """Allow the cells whose corners are legal, or if none is, those that hold a legal corner.

    At a dead end it allows the cell of least overlap.
    """
    short_loops()
    design = canvas.design
    slot = canvas.slots[canvas.episode.current]
    slack = SLACK * design.tolerance
    fill(out, 0)
    is_any_allowed = False
    for is_strict in (True, False):
        for o in range(len(rules.orientations)):
            pose = Pose(0.0, 0.0, rules.orientations[o], slot.width, slot.height)
            if not (slot.offered >> pose.orientation) & 1:
                continue
            for room in space.rooms_of(canvas, slot, pose.orientation):
                for span in space.spans_in(canvas, slot, room, pose, scratch.boxes[SPANS]):
                    box = space.widened(span, slack)
                    if not is_strict:
                        box = _reached_cells(design, raster, space.widened(span, 0.0))
                        box = Rect(box.left, span.right + slack, box.bottom, span.top + slack)
                    is_any_allowed |= _paint(design, raster, box, 1, out[o * raster.size :])
        if is_any_allowed:
            return
    wanted = Pose(0.0, 0.0, 0, slot.width, slot.height)
    pose, _ = moves.squeeze(canvas, canvas.episode.current, wanted, scratch.boxes)
    column = min(int(pose.x / raster.cell), raster.columns - 1)
    row = min(int(pose.y / raster.cell), raster.rows - 1)
    for o in range(len(rules.orientations)):
        out[o * raster.size + row * raster.stride + column] = (
            rules.orientations[o] == pose.orientation
        )


@subroutine
def write_hints(
    rules: ExactRules,
    canvas: Canvas,
    raster: Raster,
    scratch: ExactScratch,
    hints: Array,
    rewards: Array,
) -> None:
    """What the current macro adds at each cell's corner, and earns if that is legal.

    A corner from which it would reach off the die is pulled back first. Either array may be empty.
    """
    design = canvas.design
    s = canvas.episode.current
    slot = canvas.slots[s]
    fill(hints, 0)
    fill(rewards, 0)
    costs = scratch.columns
    for o in range(len(rules.orientations)):
        pose = Pose(0.0, 0.0, rules.orientations[o], slot.width, slot.height)
        across, up = oriented_size(pose, pose.orientation)
        last_x = max(0.0, space.pitch_below(design, design.width - across))
        last_y = max(0.0, space.pitch_below(design, design.height - up))
        profiles = wiring.profiles_of(canvas, s, pose, scratch.outlook[0], scratch.terms)
        for column in range(raster.columns):
            costs[column] = cost_at(
                profiles, X, NETS_ONLY, min(corner_of(design, raster, column), last_x)
            )
        for row in range(raster.rows):
            y = min(corner_of(design, raster, row), last_y)
            rise = profiles.own + cost_at(profiles, Y, NETS_ONLY, y)
            at = o * raster.size + row * raster.stride
            line = hints[at : at + raster.columns]
            for column in range(len(line)):
                line[column] = costs[column] + rise
            line = rewards[at : at + raster.columns]
            for column in range(len(line)):
                right = min(corner_of(design, raster, column), last_x) + across
                hint = costs[column] + rise
                line[column] = moves.reward_for(canvas, slot.area, right, y + up, hint, 0)
