"""The one transition, for a single environment and for a batch."""

from floorplan_env.kernels.generator import draw_design_seed, generate
from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.layout import (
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
from floorplan_env.kernels.observation import observe
from floorplan_env.kernels.prepare import prepare
from floorplan_env.kernels.transition import begin, place


@kernel
def advance(rules: Rules, state: State, scratch: Scratch, out: Output, work: Work) -> None:
    """Carry out each environment's command, and write its observation."""
    designs, generated = state.designs, rules.recipe.size > 0
    for e in range(work.start, work.stop):
        d = e if generated else 0
        episode, command = state.episodes[e], work.commands[e]
        if command >= 0 and episode.done:
            command = RESET

        stop = episode.cursor
        if command >= 0:
            state.actions[e, stop] = command
            stop += 1
        elif command != OBSERVE:
            if command == RESET:
                draw_design_seed(episode)
            if generated:
                generate(
                    episode.design_seed, rules.recipe, designs.macros[d], designs.nets[d], designs.links[d]
                )
            if generated or command == PREPARE:
                prepare(rules, designs, d, scratch)
            begin(rules, state, e, d)
            if command != REPLAY:
                stop = episode.cursor
        while episode.cursor < stop:
            place(rules, state, e, d)
        observe(rules, state, e, d, scratch, out)
