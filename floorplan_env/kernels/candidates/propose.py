"""The entry: a list for each environment, from the state that `advance` left."""

from floorplan_env.kernels.candidates.features import describe
from floorplan_env.kernels.candidates.layout import FEATURES, LENGTH, ShortLists
from floorplan_env.kernels.candidates.outlook import find_pull, find_rooms, measure
from floorplan_env.kernels.candidates.selection import select
from floorplan_env.kernels.candidates.surroundings import wall_in
from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.layout import Rules, Scratch, State, Work
from floorplan_env.kernels.prepare import design_row
from floorplan_env.kernels.simd import LANES, short_loops, splat, store


@kernel
def propose(rules: Rules, state: State, scratch: Scratch, lists: ShortLists, work: Work) -> None:
    short_loops()
    buffers = lists.buffers
    designs = state.designs
    for e in range(work.start, work.stop):
        episode = state.episodes[e]
        d = design_row(rules, e)
        count = 0
        if not episode.done:
            slots = designs.slots[d]
            s = signed(episode.cursor)
            measure(rules, slots, episode, buffers.outlook[0])
            find_pull(rules, slots, designs.links[d], state.boxes[e], s, buffers)
            count = select(rules, state, e, d, scratch, buffers)

        actions = lists.actions[e]
        actions[0] = 0  # once the episode has ended any action serves, and no list is empty
        for k in range(count):
            entry = buffers.entries[k]
            actions[k] = (entry.o * rules.y.cells + entry.y) * rules.x.cells + entry.x
        for k in range(max(1, count), LENGTH):
            actions[k] = -1

        if lists.features.size:
            out = lists.features[e * LENGTH * FEATURES :]
            if count:
                find_rooms(rules, state, e, d, scratch, buffers)
                wall_in(rules, state.taken[e], buffers.walled)
                describe(rules, state, e, d, buffers, count, out)
            for at in range(count * FEATURES, LENGTH * FEATURES, LANES):
                store(out, at, splat(0.0))
