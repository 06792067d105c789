"""Timing for a batch of episodes: the timing objective's rewards, and each episode's verdict."""

import math
from typing import NamedTuple

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.prepare import design_row
from floorplan_env.kernels.records import (
    GAIN,
    OBSERVE,
    PROGRESS,
    Array,
    Output,
    Record,
    Rules,
    State,
    Work,
    record,
)
from floorplan_env.kernels.simd import short_loops
from floorplan_env.timing.costs import (
    WIRE_WEIGHT,
    penalty_of,
    shortfall_of,
    timing_cost,
    worst_slack,
)
from floorplan_env.timing.graph import Times, TimingGraph
from floorplan_env.timing.kernel import find_lengths, propagate
from floorplan_env.timing.report import PICO

# `paid` is what these kernels have added to the episode's return so far.
RESULT = record(f8="wns_ps tns_ps power_mw timing shortfall penalty paid", bool="met")


class EpisodeTiming(NamedTuple):
    """The arrays that timing a batch needs. Threads share only the limits and `results`."""

    graph: TimingGraph  # of all corners, for the last step
    times: Times
    focus: TimingGraph  # of the corners that the intent focuses on, for the steps before
    focus_times: Times
    optimistic: TimingGraph  # to show that a limit is missed; it shares the arcs of `graph`
    optimistic_times: Times  # it shares the lengths of `times`
    nodes: Array
    drivers: Array  # for each net of a generated design, its first link
    limits: Array
    provable_limits: Array
    results: Array  # by environment
    rewards: bool  # whether timing is the objective
    has_optimistic: bool  # whether `optimistic` differs from `graph`
    penalises: bool  # whether an intent sets any limit
    checked: bool  # whether nothing is left unchecked


@kernel
def adjust_rewards(
    rules: Rules, state: State, timing: EpisodeTiming, out: Output, work: Work
) -> None:
    """Correct the rewards that `advance` has just given for wirelength.

    An episode's return becomes minus its timing cost, if that is the objective, and less a penalty
    if it misses a limit.
    """
    short_loops()
    for e in range(work.start, work.stop):
        episode = state.episodes[e]
        result = timing.results[e]
        if work.commands[e] == OBSERVE:
            continue
        if work.commands[e] < OBSERVE or episode.cursor == rules.fixed:
            result.paid = 0.0
        if episode.cursor == rules.fixed or not (episode.done or timing.rewards):
            continue
        graph = timing.graph if episode.done else timing.focus
        times = timing.times if episode.done else timing.focus_times
        _load_episode(rules, state, timing, graph.arcs, e)
        find_lengths(graph.arcs, timing.nodes, times.lengths)
        propagate(graph, times)

        wires = episode.hpwl * rules.inverse_scale
        result.timing = timing_cost(times.totals, timing.limits[0].period) + WIRE_WEIGHT * wires
        wire_cost_paid = wires - rules.start_hpwl * rules.inverse_scale
        due = wire_cost_paid - result.timing if timing.rewards else 0.0
        if episode.done:
            _check_limits(timing, episode, result)
            due -= result.penalty
        episode.gain += due - result.paid
        if episode.done or not rules.pays_at_end:
            episode.reward += due - result.paid
        result.paid = 0.0 if episode.done else due
        if len(out.progress):
            out.progress[e * PROGRESS + GAIN] = episode.gain


@kernel
def _load_episode(rules: Rules, state: State, timing: EpisodeTiming, arcs: Array, e: int) -> None:
    """Copy episode `e`'s positions into the nodes, and a generated design's nets into `arcs`."""
    short_loops()
    d = design_row(rules, e)
    slots = state.designs.slots[d]
    links = state.designs.links[d]
    for s in range(rules.fixed, len(slots)):
        node = timing.nodes[slots[s].macro]
        move = state.moves[e, s]
        placed = s < state.episodes[e].cursor
        node.x = (move.left + move.right) / 2 if placed else math.nan
        node.y = (move.bottom + move.top) / 2
        node.orientation = move.orientation
    if not rules.varies:
        return
    # A generated design has only registered macros, each with one pin on a net.
    for i in range(len(links)):
        if links[i].leads:
            timing.drivers[links[i].net] = i
    count = 0
    for i in range(len(links)):
        if not links[i].leads:
            arc = arcs[count]
            driver = links[timing.drivers[links[i].net]]
            sink = links[i]
            arc.source = driver.macro
            arc.source_dx = driver.left
            arc.source_dy = driver.bottom
            arc.sink = sink.macro
            arc.sink_dx = sink.left
            arc.sink_dy = sink.bottom
            arc.start = driver.macro
            arc.end = sink.macro
            count += 1


@kernel
def _check_limits(timing: EpisodeTiming, episode: Record, result: Record) -> None:
    """Record a finished episode's figures. Only a limit that is surely missed is penalised."""
    short_loops()
    limits = timing.limits[0]
    times = timing.times
    worst = worst_slack(times.totals)
    total = 0.0
    longest = 0.0
    for c in range(len(times.totals)):
        total = min(total, times.totals[c].total)
    for a in range(len(times.lengths)):
        longest = max(longest, times.lengths[a])
    result.wns_ps = PICO * worst
    result.tns_ps = PICO * total
    result.power_mw = limits.own_power + limits.power_per_length * episode.hpwl
    result.shortfall = shortfall_of(limits, worst, longest, episode.area, episode.hpwl)
    result.met = episode.legal and result.shortfall == 0 and timing.checked
    proven = 0.0
    if result.shortfall > 0:
        if timing.has_optimistic:
            propagate(timing.optimistic, timing.optimistic_times)
        best = worst_slack(timing.optimistic_times.totals)
        proven = shortfall_of(timing.provable_limits[0], best, longest, episode.area, episode.hpwl)
    result.penalty = penalty_of(proven, episode.legal) if timing.penalises else 0.0
