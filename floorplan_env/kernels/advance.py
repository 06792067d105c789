"""The one transition, for a single environment and for a batch."""

from floorplan_env.kernels.generator import draw_design_seed, generate
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.observation import observe
from floorplan_env.kernels.prepare import design_row, prepare
from floorplan_env.kernels.records import (
    OBSERVE,
    PREPARE,
    REPLAY,
    RESET,
    Output,
    Rules,
    Scratch,
    State,
    Work,
)
from floorplan_env.kernels.simd import prefetch, short_loops
from floorplan_env.kernels.transition import begin, place

# So many environments' episodes stay in cache from their commands to their observations.
BLOCK = 16


@kernel
def advance(rules: Rules, state: State, scratch: Scratch, out: Output, work: Work) -> None:
    """Carry out each environment's command, and write its observation."""
    short_loops()
    for first in range(work.start, work.stop, BLOCK):
        start = max(0, first)  # which tells the compiler that no index is negative
        stop = min(first + BLOCK, work.stop)
        for e in range(start, stop):
            if e + 1 < work.stop:
                _fetch_ahead(state, e + 1, design_row(rules, e + 1))
            _carry_out(rules, state, scratch, e, work.commands[e])
        observe(rules, state, scratch, out, start, stop)


@kernel
def _carry_out(rules: Rules, state: State, scratch: Scratch, e: int, command: int) -> None:
    short_loops()
    episode = state.episodes[e]
    d = design_row(rules, e)
    generated = rules.size_ranges.size > 0
    if command >= 0 and episode.done:
        command = RESET
    stop = signed(episode.cursor) + (command >= 0)
    if command < OBSERVE:
        if command == RESET:
            draw_design_seed(episode)
        if generated:
            generate(episode.design_seed, rules.size_ranges, scratch.source)
        if generated or command == PREPARE:
            prepare(rules, state.designs, d, scratch)
        begin(rules, state, e, d, scratch.source.macros)
        if command != REPLAY:
            stop = signed(episode.cursor)
    while episode.cursor < stop:
        action = command if command >= 0 else signed(state.moves[e, episode.cursor].action)
        place(rules, state, e, d, action, scratch.spans)


@kernel
def _fetch_ahead(state: State, e: int, d: int) -> None:
    """Start loading what the next step reads: a batch of observations pushes it out of cache."""
    designs = state.designs
    episode = state.episodes[e]
    prefetch(designs.slots[d], episode.cursor, 2)
    prefetch(designs.footprints[d], 2 * episode.cursor, 1)
    prefetch(designs.links[d], episode.link, 5)
    prefetch(designs.netlist[d], 0, 9)
    prefetch(state.moves[e], episode.cursor, 1)
    prefetch(state.rows[e], 0, 5)
    prefetch(state.boxes[e], 0, 5)
    prefetch(state.taken[e], 0, 6)
    prefetch(state.episodes, e + 1, 2)
