"""The transition of `Refine-v0`: lift a group of macros, put it back, and keep the best so far.

A step has two halves. `settings.moves` moves the macros, and `settings.settles` pays the reward,
undoes the move or keeps it, and writes the observation. Where the kernel cannot work out the whole
objective, the engine runs them apart. In between, it writes into the episode the `extra` value that
the objective adds, the intent's `penalty`, and by how much it misses its `constraints` and `goals`.
"""

import math

import numpy as np

from floorplan_env.kernels.exact import moves, observation, space
from floorplan_env.kernels.exact.construct import NO_MACRO, next_command
from floorplan_env.kernels.exact.observation import part
from floorplan_env.kernels.exact.records import (
    EXACT,
    NEIGHBOURS,
    SKIP,
    Canvas,
    ExactOutput,
    ExactRules,
    ExactScratch,
    ExactState,
)
from floorplan_env.kernels.exact.short_list import select
from floorplan_env.kernels.generator import below, mix
from floorplan_env.kernels.jit import kernel, signed, subroutine
from floorplan_env.kernels.records import OBSERVE, REPLAY, RESTART, Array, Record, Work
from floorplan_env.kernels.simd import short_loops

# The episodes in `ExactState.earlier`, and how many they are.
BEFORE, FIRST, BEST, EARLIER = range(4)
NOISE = 1e-12  # a change of the objective that only rounding made


@kernel
def advance(
    rules: ExactRules, state: ExactState, scratch: ExactScratch, out: ExactOutput, work: Work
) -> None:
    """Carry out each environment's command, or one half of it."""
    short_loops()
    settings = rules.settings[0]
    for e in range(work.start, work.stop):
        command = work.commands[e]
        if settings.moves:
            command = next_command(rules, state.episodes[e], command)
        scratch.repeats[e] = SKIP
        if command == SKIP:
            continue
        design = rules.designs.headers[state.episodes[e].design]
        arrays = moves.arrays_of_canvas(rules.designs, design, state, e)
        canvas = Canvas(design, state.episodes[e], scratch.free[e - work.start], *arrays)
        if (
            settings.moves
            and command != OBSERVE
            and not _move(rules, state, canvas, scratch, e, command)
        ):
            scratch.repeats[e] = command if command >= 0 or command == REPLAY else RESTART
            scratch.overflowed[0] = True
        elif settings.settles:
            if command != OBSERVE and command != REPLAY:
                _settle(settings, state, canvas, scratch, e)
            _observe(settings, state, canvas, out, e)


@subroutine
def _move(
    rules: ExactRules,
    state: ExactState,
    canvas: Canvas,
    scratch: ExactScratch,
    e: int,
    command: int,
) -> bool:
    """False if the free space overflowed. Then the command has to be repeated."""
    short_loops()
    episode = canvas.episode
    before = state.earlier[e, BEFORE]
    if command < 0:
        _begin(state, canvas, scratch, e, command == REPLAY)
        return not episode.stale
    if episode.stale:
        space.rebuild(canvas, scratch.boxes)
    state.earlier[e, BEFORE] = episode

    actions = state.actions[e]
    lifted = state.lifted[e]
    mode = rules.settings[0].mode
    episode.clamped = episode.undone = False
    episode.lifted = 0
    if mode == NEIGHBOURS:
        _lift_neighbours(canvas, actions[0].macro, command + 1, lifted, scratch)
    else:
        for action in actions:
            _lift(canvas, action.macro, lifted, scratch)

    k = 0
    for move in lifted[: episode.lifted]:
        s = signed(move.slot)
        if mode == EXACT:
            while actions[k].macro != s:
                k += 1
            wanted = moves.pose_of_action(canvas, s, actions[k])
            pose = moves.land(canvas, s, wanted, scratch.boxes)
            episode.clamped |= moves.is_moved(canvas.design, wanted, pose)
            moves.put(canvas, s, pose, scratch.boxes)
        else:
            _put_by_rule(canvas, s, scratch, state.lists[e])
    moves.update_totals(canvas)
    episode.dead_end = episode.violations > before.violations
    if episode.stale:
        _undo(canvas, before, lifted, scratch)
        episode.stale = True
        return False
    episode.steps += 1
    return True


@kernel
def _begin(state: ExactState, canvas: Canvas, scratch: ExactScratch, e: int, replays: bool) -> None:
    """From the design's start, whose missing macros the rule places, or from a snapshot.

    A snapshot has its moves in `state.lifted`, and its episode in `state.earlier`.
    """
    short_loops()
    design = canvas.design
    episode = canvas.episode
    moves.begin(canvas, scratch)
    episode.current = NO_MACRO
    for s in range(design.fixed, design.macros):
        if replays:
            moves.put(canvas, s, moves.pose_of_move(state.lifted[e, s]), scratch.boxes)
        elif canvas.slots[s].placed:
            moves.put(canvas, s, moves.starting_pose(canvas.slots[s]), scratch.boxes)
    for s in range(design.fixed, design.macros):
        if not canvas.moves[s].placed:
            _put_by_rule(canvas, s, scratch, state.lists[e])
    moves.update_totals(canvas)
    if replays:
        saved = state.earlier[e, BEFORE]
        saved.free = episode.free
        saved.stale = episode.stale
        state.episodes[e] = saved


@kernel
def _put_by_rule(canvas: Canvas, s: int, scratch: ExactScratch, entries: Array) -> None:
    """At the first place of the short list."""
    select(canvas, s, scratch, entries[:1])
    moves.put(canvas, s, moves.pose_of_entry(entries[0]), scratch.boxes)


@kernel
def _lift(canvas: Canvas, s: int, lifted: Array, scratch: ExactScratch) -> None:
    """Add a macro to the group. A fixed or padding row, or a repeat, is passed over."""
    episode = canvas.episode
    if canvas.design.fixed <= s < canvas.design.macros and canvas.moves[s].placed:
        lifted[episode.lifted] = canvas.moves[s]
        episode.lifted += 1
        moves.lift(canvas, s, scratch.boxes)


@kernel
def _lift_neighbours(
    canvas: Canvas, s: int, count: int, lifted: Array, scratch: ExactScratch
) -> None:
    """Lift a macro and those whose centres are nearest its outline, in a seeded random order."""
    short_loops()
    episode = canvas.episode
    _lift(canvas, s, lifted, scratch)
    episode.clamped = not episode.lifted
    seed = lifted[0]
    while 0 < episode.lifted < count and episode.placed:
        least = math.inf
        for other in canvas.moves[canvas.design.fixed :]:
            x = (other.left + other.right) / 2
            y = (other.bottom + other.top) / 2
            across = x - moves.clamp(x, seed.left, seed.right)
            up = y - moves.clamp(y, seed.bottom, seed.top)
            if other.placed and across * across + up * up < least:
                least = across * across + up * up
                s = signed(other.slot)
        _lift(canvas, s, lifted, scratch)

    stream = mix(mix(episode.design_seed) + np.uint64(episode.steps))
    spare = len(lifted) - 1
    for i in range(episode.lifted - 1, 0, -1):
        stream, j = below(stream, i + 1)
        lifted[spare] = lifted[i]
        lifted[i] = lifted[j]
        lifted[j] = lifted[spare]


@subroutine
def _undo(canvas: Canvas, before: Record, lifted: Array, scratch: ExactScratch) -> None:
    short_loops()
    episode = canvas.episode
    for move in lifted[: episode.lifted]:
        moves.lift(canvas, signed(move.slot), scratch.boxes)
    for move in lifted[: episode.lifted]:
        moves.put(canvas, signed(move.slot), moves.pose_of_move(move), scratch.boxes)
    # Sums that went there and back have gathered rounding.
    episode.hpwl = before.hpwl
    episode.placed_area = before.placed_area
    episode.extra = before.extra
    episode.penalty = before.penalty
    episode.constraints = before.constraints
    episode.goals = before.goals
    moves.update_totals(canvas)


@kernel
def _objective(design: Record, episode: Record) -> float:
    """Higher is better."""
    own = episode.score if design.scores else -episode.hpwl * design.inverse_scale
    return float(own + episode.extra)


@kernel
def _value(design: Record, episode: Record) -> float:
    """What rewards are the changes of. The score has its own price for violations."""
    return float(
        _objective(design, episode) - episode.penalty - episode.violations * (not design.scores)
    )


@kernel
def _ranks_before(design: Record, a: Record, b: Record, margin: float) -> bool:
    """As `measures.rank` orders placements, with a `margin` on the objective."""
    first = a.violations, a.constraints, a.goals, margin - _objective(design, a)
    return bool(first < (b.violations, b.constraints, b.goals, -_objective(design, b)))


@subroutine
def _settle(
    settings: Record, state: ExactState, canvas: Canvas, scratch: ExactScratch, e: int
) -> None:
    short_loops()
    design = canvas.design
    episode = canvas.episode
    earlier = state.earlier[e]
    if episode.steps == 0:
        earlier[FIRST] = episode
    else:
        before = earlier[BEFORE]
        is_worse = settings.only_better and _ranks_before(design, before, episode, NOISE)
        episode.undone = episode.dead_end or is_worse
        if episode.undone:
            _undo(canvas, before, state.lifted[e], scratch)
        episode.gain = _value(design, episode) - _value(design, earlier[FIRST])
        episode.done = episode.steps == settings.budget
        episode.reward = episode.gain - before.gain
        if settings.pays_at_end:
            episode.reward = episode.gain if episode.done else 0.0
        episode.improved = _ranks_before(design, episode, earlier[BEST], NOISE)
    if episode.improved or episode.steps == 0:
        earlier[BEST] = episode
        for s in range(design.macros):
            state.best[e, s] = canvas.moves[s]


@kernel
def _observe(settings: Record, state: ExactState, canvas: Canvas, out: ExactOutput, e: int) -> None:
    most = state.moves.shape[1]
    observation.observe_macros(canvas, out, e, canvas.episode.steps / settings.budget)
    observation.write_macro_mask(canvas, part(out.macro_mask, e, most), True)
    raster = observation.raster_of(settings, canvas.design)
    if out.occupancy.size:
        observation.write_occupancy(canvas, raster, part(out.occupancy, e, raster.size))
