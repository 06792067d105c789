"""Timing for a batch of episodes: the timing objective's rewards, and each episode's verdict."""

import math
from typing import NamedTuple

import numpy as np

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
from floorplan_env.model.design import cached_on
from floorplan_env.model.geometry import geometry
from floorplan_env.model.placement import Placement
from floorplan_env.timing.costs import (
    WIRE_WEIGHT,
    excesses,
    missed_by,
    penalty_of,
    shortfall_of,
    timing_cost,
    worst_slack,
)
from floorplan_env.timing.graph import Times, TimingGraph
from floorplan_env.timing.kernel import find_lengths, propagate
from floorplan_env.timing.limits import is_limited, limits_of, provable_limits_of
from floorplan_env.timing.report import PICO
from floorplan_env.timing.timer import node_table, optimistic_timer_of, search_timer_of, timer_of
from floorplan_env.timing.unchecked import open_items

# The `shortfall` is that of the `constraints` and of the `goals` together.
# `paid` is what these kernels have added to the episode's return so far.
RESULT = record(
    f8="wns_ps tns_ps power_mw timing shortfall constraints goals penalty paid", bool="met"
)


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


def episode_timing(start: Placement, results: Array, rewards: bool) -> EpisodeTiming:
    """One thread's timing graphs and working memory."""
    design = start.design
    timer = timer_of(design)
    focus = search_timer_of(design)
    optimistic = optimistic_timer_of(design) if is_limited(design) else timer
    arcs = timer.graph.arcs.copy()
    times = timer.times()
    optimistic_times = optimistic.times()._replace(lengths=times.lengths)
    return EpisodeTiming(
        graph=timer.graph._replace(arcs=arcs),
        times=times,
        focus=focus.graph._replace(arcs=focus.graph.arcs.copy()),
        focus_times=focus.times(),
        optimistic=optimistic.graph._replace(arcs=arcs),
        optimistic_times=times if optimistic is timer else optimistic_times,
        nodes=node_table(geometry(start)),
        drivers=np.zeros(len(design.nets), np.int64),
        limits=cached_on(design, limits_of),
        provable_limits=cached_on(design, provable_limits_of),
        results=results,
        rewards=rewards,
        has_optimistic=optimistic is not timer,
        penalises=is_limited(design),
        checked=not open_items(design),
    )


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
def time_moves(
    timing: EpisodeTiming, episodes: Array, moves: Array, indices: Array, e: int
) -> None:
    """Time one exact episode, and check its limits. `indices` gives each move's macro.

    The result's `timing` has no wirelength term yet.
    """
    short_loops()
    for s in range(len(indices)):
        node = timing.nodes[indices[s]]
        move = moves[e, s]
        node.x = (move.left + move.right) / 2 if move.placed else math.nan
        node.y = (move.bottom + move.top) / 2
        node.orientation = move.orientation
        if move.placed:
            node.width = move.width
            node.height = move.height
    find_lengths(timing.graph.arcs, timing.nodes, timing.times.lengths)
    propagate(timing.graph, timing.times)
    timing.results[e].timing = timing_cost(timing.times.totals, timing.limits[0].period)
    _check_limits(timing, episodes[e], timing.results[e])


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
    over = excesses(limits, worst, longest, episode.area, episode.hpwl)
    result.constraints = missed_by(over.clock_period) + missed_by(over.max_transition)
    result.goals = missed_by(over.frequency) + missed_by(over.area) + missed_by(over.power)
    result.met = episode.legal and result.shortfall == 0 and timing.checked
    proven = 0.0
    if result.shortfall > 0:
        if timing.has_optimistic:
            propagate(timing.optimistic, timing.optimistic_times)
        best = worst_slack(timing.optimistic_times.totals)
        proven = shortfall_of(timing.provable_limits[0], best, longest, episode.area, episode.hpwl)
    result.penalty = penalty_of(proven, episode.legal) if timing.penalises else 0.0
