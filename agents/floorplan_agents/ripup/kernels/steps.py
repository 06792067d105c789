"""The search's one entry: rip up and put back again and again, accepting as an annealer does."""

import math
from typing import NamedTuple

from floorplan_agents.ripup.kernels import choice, rebuild
from floorplan_agents.ripup.kernels.records import VISITS, Tables, Trace, Weights, idleness, uniform
from floorplan_env.kernels.exact import moves, space
from floorplan_env.kernels.exact.records import AllDesigns, Canvas, ExactScratch, ExactState
from floorplan_env.kernels.jit import kernel, subroutine
from floorplan_env.kernels.records import Array, Record
from floorplan_env.kernels.simd import short_loops

STUDY_INTERVAL = 3  # in steps: so often the next macro's note is renewed, even if no group has it
SUCCESS_MEMORY = 0.2  # the weight of the newest step in a seed's `success`
NEAR = 0.25  # in typical sides: so far around a macro's old place, tries are counted anew
JUMP = 0.5  # the least way to a new place, in the macro's own sides
MOST_IDLENESS = 16.0
MOST_TRAVEL = 2.0  # the way times the weight of the wires, in units of cost
ROUNDING = 1e-12  # a change of the cost that only rounding made


class Episode(NamedTuple):
    """A copy of one environment's arrays, and the `moves` to take over before the next step."""

    designs: AllDesigns
    state: ExactState
    moves: Array


@kernel
def advance(
    episode: Episode, scratch: ExactScratch, tables: Tables, weights: Weights, trace: Trace
) -> None:
    """Take `chain.steps` steps. If it `only_proposes`, undo all, and stop at one that moved."""
    short_loops()
    chain = tables.chain[0]
    state = episode.state
    design = episode.designs.headers[state.episodes[0].design]
    arrays = moves.arrays_of_canvas(episode.designs, design, state, 0)
    canvas = Canvas(design, state.episodes[0], scratch.free[0], *arrays)
    _follow(canvas, scratch, tables, episode.moves)
    for i in range(chain.steps):
        row = min(i, len(trace.steps) - 1)
        step = trace.steps[row]
        chain.turn += 1
        if chain.is_learned:
            if chain.turn % STUDY_INTERVAL == 0:
                due = tables.movable[chain.turn // STUDY_INTERVAL % len(tables.movable)]
                rebuild.study(canvas, scratch, tables, due)
            choice.choose_by_network(canvas, scratch, tables, weights, trace, row)
        else:
            choice.choose_at_random(canvas, scratch, tables)
        rebuild.rebuild(canvas, scratch, tables, step)
        step.has_moved &= step.change < math.inf
        if chain.is_traced:
            _count_jumps(tables, step)
        allowed = -chain.temperature * math.log(1 - uniform(chain))
        step.is_accepted = step.has_moved and step.change <= allowed + ROUNDING
        if step.is_accepted and not chain.only_proposes:
            _accept(canvas, tables, step)
            continue
        rebuild.undo(canvas, tables)
        _note_failure(tables)
        if chain.only_proposes and step.has_moved:
            return


@kernel
def _follow(canvas: Canvas, scratch: ExactScratch, tables: Tables, given: Array) -> None:
    """Stand the macros where `given` has them, and study those that it moves."""
    short_loops()
    moved = 0
    for s in range(len(given)):
        pose = moves.pose_of_move(given[s])
        if pose != moves.pose_of_move(canvas.moves[s]):
            rebuild.set_pose(canvas, tables, s, pose)
            tables.nearby[moved] = s
            moved += 1
    for s in tables.nearby[:moved]:
        tables.notes[s].tries = 0
        tables.notes[s].joins = 0
        rebuild.study(canvas, scratch, tables, s)


@subroutine
def _accept(canvas: Canvas, tables: Tables, step: Record) -> None:
    short_loops()
    chain = tables.chain[0]
    size = tables.group[0].count
    chain.cost += step.change
    if chain.cost < chain.least:
        chain.least = chain.cost
        chain.is_unsaved = True
    elif chain.is_unsaved:
        chain.is_unsaved = False
        for s in range(len(canvas.moves)):
            tables.best[s] = canvas.moves[s]
        for k in range(size):
            tables.best[tables.members[k]] = tables.before[k]
    if chain.is_learned:
        _note_success(canvas, tables)


@kernel
def _note_success(canvas: Canvas, tables: Tables) -> None:
    short_loops()
    chain = tables.chain[0]
    seed = tables.notes[tables.members[0]]
    seed.success += SUCCESS_MEMORY * (1 - seed.success)
    for k in range(tables.group[0].count):
        s = tables.members[k]
        note = tables.notes[s]
        before = tables.before[k]
        after = tables.after[k]
        if moves.pose_of_move(before) == moves.pose_of_move(after):
            continue
        note.cost -= rebuild.saving_at(tables.terms, note, space.box_of(after))
        note.tries = 0
        note.joins = 0
        if _way_from_known(tables, k) > JUMP * note.side:
            note.jumped = chain.turn
        x, y = rebuild.centre_of(before)
        if _way(after, x, y) > JUMP * note.side:
            tables.visited[s, note.visits % VISITS, 0] = x
            tables.visited[s, note.visits % VISITS, 1] = y
            note.visits += 1
        window = space.widened(before, NEAR * chain.side)
        for i in range(rebuild.scan(tables.edges, window, tables.nearby)):
            tables.notes[tables.nearby[i]].tries = 0
            tables.notes[tables.nearby[i]].joins = 0


@kernel
def _way(move: Record, x: float, y: float) -> float:
    own_x, own_y = rebuild.centre_of(move)
    return abs(own_x - x) + abs(own_y - y)


@kernel
def _way_from_known(tables: Tables, k: int) -> float:
    """How far the k-th member has come from the nearest of the places that it lately had."""
    short_loops()
    s = tables.members[k]
    x, y = rebuild.centre_of(tables.before[k])
    least = _way(tables.after[k], x, y)
    for i in range(min(tables.notes[s].visits, VISITS)):
        least = min(least, _way(tables.after[k], tables.visited[s, i, 0], tables.visited[s, i, 1]))
    return least


@kernel
def _count_jumps(tables: Tables, step: Record) -> None:
    """A jump to a new place counts the more, the heavier its wires and the rarer its jumps."""
    short_loops()
    chain = tables.chain[0]
    step.jumps = 0
    step.novelty = 0.0
    for k in range(tables.group[0].count * step.has_moved):
        note = tables.notes[tables.members[k]]
        way = _way_from_known(tables, k)
        if way > JUMP * note.side:
            travel = min(way * note.weight / chain.unit, MOST_TRAVEL)
            step.jumps += 1
            step.novelty += travel * min(idleness(chain, note), MOST_IDLENESS)


@kernel
def _note_failure(tables: Tables) -> None:
    seed = tables.notes[tables.members[0]]
    seed.tries += 1
    seed.success -= SUCCESS_MEMORY * seed.success
    for k in range(1, tables.group[0].count):
        tables.notes[tables.members[k]].joins += 1
