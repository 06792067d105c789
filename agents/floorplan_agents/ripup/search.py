"""A chain of rip-up steps, on its own copy of a `Refine-v0` episode."""

from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from floorplan_agents.ripup.kernels import records, steps
from floorplan_agents.ripup.kernels.records import (
    HIDDEN,
    MOST_MEMBERS,
    OPTIONS,
    Tables,
    Trace,
    Weights,
)
from floorplan_agents.ripup.weights import zero_weights
from floorplan_env import Placement
from floorplan_env.envs.exact.refine_env import EpisodeArrays
from floorplan_env.errors import InputError
from floorplan_env.kernels.exact import moves, short_list, space, wiring
from floorplan_env.kernels.exact import records as exact
from floorplan_env.kernels.jit import LazyKernel
from floorplan_env.kernels.records import BOX, Array
from floorplan_env.kernels.simd import LANES
from floorplan_env.limits import checked_float, checked_int

_advance = LazyKernel(steps.advance, also=(exact, moves, short_list, space, wiring))
_NO_MOVES = np.zeros(0, exact.MOVE)
LEAST_WEIGHT = 0.01  # of the mean: what a macro with no wires counts as having
LEAST_GAIN = 1e-6  # in units of cost: what a cycle has to gain, to count as having improved
FIRST_ROOM = 0.25  # the free share of a macro's surroundings, until they have been seen
LOG_LIMIT = 3.0  # of the logarithms that the network sees


class RandomGroups(NamedTuple):
    """How groups are drawn with no network. The defaults did best on generated chips.

    A group has from `fewest` to `most` macros. The other fields are shares of all groups.
    """

    fewest: int = 2
    most: int = 4
    far_share: float = 0.3  # those that send a macro towards its best place
    twin_share: float = 0.1  # those that hold two macros of about the same size, however far apart
    corner_share: float = 0.3  # those that are put back in corners of the free space
    displace_share: float = 0.2  # those whose first macro is sent to the second's place

    def checked(self) -> "RandomGroups":
        checked_int("fewest", self.fewest, 1, MOST_MEMBERS)
        checked_int("most", self.most, self.fewest, MOST_MEMBERS)
        for name in self._fields[2:]:
            if checked_float(name, share := getattr(self, name), 0.0) > 1:
                raise InputError(f"{name} is {share!r}; give a share from 0 to 1")
        return self


# The search cools in cycles, each from the best placement so far, and longer than the one before.
# Some designs gain from heat, and others lose a packing that they never find again. So a cycle
# begins hotter than the last if that one improved on the best, and otherwise cooler. Temperatures
# are in the chain's unit of cost.
FIRST_TEMPERATURE = 0.1
LAST_TEMPERATURE = 0.015
WARMING = 2.0
COOLING = 0.4
FIRST_SWEEPS = 60.0  # steps for each macro, in the first cycle
CYCLE_GROWTH = 1.3
NOISE = 3.0  # the most that is added to the cost of a place, in temperatures


@dataclass
class Cycle:
    heat: float  # its first temperature
    length: float  # in steps
    first_share: float = 0.0  # of the budget, that was used before it
    first_gain: float = 0.0
    done: int = 0

    def progress(self, share: float) -> float:
        """From 0 to 1. It takes the rest of the budget, if that is too little for another cycle."""
        of_rest = (share - self.first_share) / (1 - self.first_share)
        return of_rest if self.done < 2 * self.length * of_rest else self.done / self.length


def new_trace(rows: int) -> Trace:
    return Trace(
        steps=np.zeros(rows, records.STEP),
        seeds=np.zeros((rows, records.SEEDS, records.SEED_INPUTS), np.float32),
        options=np.zeros((rows, OPTIONS, records.OPTION_INPUTS), np.float32),
        groups=np.zeros((rows, MOST_MEMBERS, records.GROUP_INPUTS), np.float32),
        pairs=np.zeros((rows, MOST_MEMBERS, OPTIONS, records.PAIR_INPUTS), np.float32),
        allowed=np.zeros((rows, MOST_MEMBERS, OPTIONS), np.bool_),
        picked=np.zeros((rows, MOST_MEMBERS), np.int64),
    )


class RipUpChain:
    """Minimises the wirelength, or maximises the score if that is the episode's objective.

    It never adds a violation. It reads the weights in place, so that training may change them.
    """

    def __init__(
        self,
        arrays: EpisodeArrays,
        chooser: Weights | RandomGroups,
        seed: int,
        movable: Collection[str] | None = None,
    ) -> None:
        self.loaded = arrays.loaded
        self._designs = arrays.designs
        self._state = deepcopy(arrays.state)
        self._scratch = deepcopy(arrays.scratch)
        self._scratch.outlook[:] = 0  # no macro waits, so none pulls
        self._trace = new_trace(1)
        self._tables = _new_tables(arrays, movable)
        self._chain = self._tables.chain[0]
        self._chain.stream = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
        self._chain.is_learned = isinstance(chooser, Weights)
        self._weights = chooser if isinstance(chooser, Weights) else zero_weights()
        if isinstance(chooser, RandomGroups):
            for name, value in chooser._asdict().items():
                self._chain[name] = value
        length = FIRST_SWEEPS * max(self.movable, 1)
        self._cycle = Cycle(FIRST_TEMPERATURE, length)
        self._state.moves["left"] = np.nan  # so that the kernel takes over every macro
        self._call(0, arrays.moves, self._trace)

    @property
    def movable(self) -> int:
        return len(self._tables.movable)

    @property
    def unit(self) -> float:
        """The scaled HPWL that a typical macro would add if it moved away by its own size."""
        return float(self._chain.unit)

    @property
    def temperature(self) -> float:
        """That of the last steps, as a multiple of `unit`."""
        return float(self._chain.temperature) / self.unit

    @property
    def gain(self) -> float:
        """Of the best placement over the start, in scaled HPWL."""
        return -float(self._chain.least)

    @property
    def best(self) -> Placement:
        saved = self._tables.best
        present = self._state.moves[0, : len(saved)]
        return self.loaded.placement(present if self._chain.is_unsaved else saved)

    def anneal(self, count: int, share: float, trace: Trace | None = None) -> None:
        """Take so many steps, with this share of the budget used. `trace` needs a row for each."""
        if self._cycle.progress(share) >= 1:
            self._begin_cycle(share)
        cycle = self._cycle
        temperature = cycle.heat * (LAST_TEMPERATURE / cycle.heat) ** cycle.progress(share)
        self._chain.only_proposes = False
        self._chain.is_traced = trace is not None
        self._chain.temperature = temperature * self._chain.unit
        self._chain.noise = NOISE * self._chain.temperature
        self._call(count, _NO_MOVES, trace or self._trace)
        cycle.done += count

    def _begin_cycle(self, share: float) -> None:
        last = self._cycle
        has_improved = self.gain > last.first_gain + LEAST_GAIN * self.unit
        factor = WARMING if has_improved else COOLING
        heat = max(last.heat * factor, FIRST_TEMPERATURE)
        self._cycle = Cycle(heat, last.length * CYCLE_GROWTH, share, self.gain)
        if not self._chain.is_unsaved:
            self._call(0, self._tables.best, self._trace)
            self._chain.cost = self._chain.least

    def propose(self, moves: Array, tries: int) -> Array:
        """From these moves, the new ones of the first group that changes anything, in its order."""
        self._chain.only_proposes = True
        self._call(tries, moves, self._trace)
        tables = self._tables
        group = tables.after if self._trace.steps[0].has_moved else tables.before
        return group[: tables.group[0].count]

    def _call(self, count: int, moves: Array, trace: Trace) -> None:
        self._chain.steps = count if self.movable else 0
        episode = steps.Episode(self._designs, self._state, moves)
        _advance(episode, self._scratch, self._tables, self._weights, trace)


def _new_tables(arrays: EpisodeArrays, movable: Collection[str] | None) -> Tables:
    header = arrays.header
    slots = arrays.loaded.slots
    degrees = slots["stop"].astype(np.int64) - slots["first"]
    own = slice(header.first_link, header.first_link + degrees.sum())
    links = arrays.designs.links[own]
    members = arrays.designs.members[own]
    slot_of = np.repeat(np.arange(len(slots)), degrees)
    member_of = np.zeros(len(links), np.uint64)
    member_of[np.lexsort((slot_of, links["net"]))] = np.lexsort((members["macro"], members["net"]))

    notes = np.zeros(len(slots), records.NOTE)
    notes["is_movable"] = ~slots["fixed"]
    if movable is not None:
        macros = arrays.loaded.problem.design.macros
        notes["is_movable"] &= [macros[index].name in movable for index in slots["index"]]
    by_size = np.lexsort((slots["width"], slots["area"]))
    by_size = by_size[notes["is_movable"][by_size]]
    notes["by_size"][by_size] = np.arange(len(by_size))
    padded = degrees + LANES
    notes["first"] = np.cumsum(padded) - padded

    chain = np.zeros(1, records.CHAIN)
    weights = np.bincount(slot_of, links["weight"], len(slots)) * header.inverse_scale
    usual_weight = weights.mean() or 1 / (len(slots) * (header.width + header.height))
    notes["weight"] = np.maximum(weights, LEAST_WEIGHT * usual_weight)
    notes["side"] = np.sqrt(slots["area"])
    typical = by_size if len(by_size) else slice(None)
    chain["side"] = notes["side"][typical].mean()
    chain["macros"] = len(by_size)
    chain["unit"] = chain["side"] * usual_weight
    for name, ratios in (
        ("log_side", notes["side"] / chain["side"]),
        ("log_weight", notes["weight"] / usual_weight),
        ("log_aspect", np.maximum(slots["width"], slots["height"]) / notes["side"]),
    ):
        notes[name] = np.log(ratios).clip(-LOG_LIMIT, LOG_LIMIT)
    notes["room"] = FIRST_ROOM

    lanes = -(-len(slots) // LANES) * LANES
    return Tables(
        chain=chain,
        group=np.zeros(1, records.GROUP),
        notes=notes,
        terms=np.zeros((wiring.TERM_ROWS, padded.sum())),
        movable=by_size,
        pins=np.zeros(len(links), BOX),
        member_of=member_of,
        edges=np.repeat([*space.NOWHERE, 0.0], lanes).reshape(-1, lanes),
        visited=np.zeros((len(slots), records.VISITS, 2)),
        best=arrays.moves.copy(),
        members=np.zeros(MOST_MEMBERS + 1, np.int64),
        before=np.zeros(MOST_MEMBERS, exact.MOVE),
        after=np.zeros(MOST_MEMBERS, exact.MOVE),
        windows=np.zeros(MOST_MEMBERS + 1, BOX),
        nearby=np.zeros(lanes + 1, np.int64),
        options=np.zeros(OPTIONS, np.int64),
        values=np.zeros(OPTIONS),
        hidden=np.zeros((OPTIONS + 2, HIDDEN), np.float32),
    )
