"""What a policy sees of each body. All is relative, so that one policy serves every design."""

import numpy as np

from floorplan_agents.anneal.parts.search import PartSearch
from floorplan_env.kernels.records import Array
from floorplan_env.model.geometry import Floats, Ints

# Lengths are in sides of a mean macro. A trained policy relies on the order and on the meaning.
FEATURES = {
    "lateness": "how late its worst path is, as a share of the worst of all",
    "is_worst": "from 1 on the worst path, to 0 a little wire away from it",
    "late_wire": "the wire that its worst path must lose, or negated that it may gain",
    "wire": "the mean distance from its pins to the rest of their nets",
    "pull": "how far those nets pull it in one direction",
    "force": "the weight of its nets, over a mean macro's",
    "congestion": "by how much its bin passes the level that is priced",
    "overhang": "how far it reaches past the outline that the area allows",
    "side": "its size",
    "is_cells": "whether it is a cluster of cells",
    "in_array": "whether it is in an array",
    "failures": "the work that it has cost since it last gained",
    "wants_timing": "whether the slack is still to be improved",
    "wants_wires": "the same for the wirelength or the power",
    "wants_congestion": "the same for the congestion",
    "wants_area": "the same for the area",
    "free_wires": "whether the wirelength has room to grow",
    "worst_late_wire": "the wire that the worst path of all must lose",
    "usual_failures": "the mean of `failures` over the design",
    "coverage": "the share of the die that macros cover",
}
NEAR_WORST = 0.05  # of a side of wire
WIRE_SCALE = 10.0
CONGESTION_SCALE = 10.0
FAILURE_WORK = 300.0


def late_wires(search: PartSearch) -> Floats:
    """For each body, the sides of wire that its worst path must lose. At least -1."""
    prices = search.prices
    if prices.wanted_slack == -np.inf:
        return np.full(len(search.bodies), -1.0)
    slacks = search.criticality.slacks.by_node[: len(search.bodies)]
    late: Floats = np.maximum((prices.wanted_slack - slacks) / prices.side_delay, -1.0)
    return late


def congestion_excesses(search: PartSearch) -> Floats:
    """For each body, the share by which its bin passes the level that is priced."""
    chain = search.chain
    if not chain.weights.congestion:
        return np.zeros(len(search.bodies))
    evaluator = search.evaluator
    ratios = evaluator.planes(chain.state.demand[chain.status["demand_side"]]).max(axis=0)
    bins = evaluator.grid[0]
    x, y = search.centres
    columns = np.clip(x / bins["width"], 0, bins["columns"] - 1).astype(np.int64)
    rows = np.clip(y / bins["height"], 0, bins["rows"] - 1).astype(np.int64)
    excesses: Floats = ratios[rows, columns] / (chain.status["demand_level"] or 1.0) - 1
    return excesses


def urgencies(search: PartSearch) -> Floats:
    """For each body, a rough share from 0 to 1 in each figure that is missed, summed."""
    prices = search.prices
    urgency = np.zeros(len(search.bodies))
    parts = (
        (prices.wanted.timing, late_wires),
        (prices.wanted.congestion, congestion_excesses),
        (prices.wanted.area, _overhangs),
        (prices.wanted.wires, _wire_costs),
    )
    for is_wanted, shares_of in parts:
        if is_wanted:
            shares = np.maximum(shares_of(search), 0.0)
            urgency += shares / (shares.max() or 1.0)
    return urgency


def _overhangs(search: PartSearch) -> Floats:
    lengths = search.prices.overhangs(search.bodies) * search.movable
    lengths[search.macros :] = 0
    return lengths / search.side


def _wire_costs(search: PartSearch) -> Floats:
    costs: Floats = search.pulls["force"] * search.pulls["length"] * search.movable
    return costs


def describe(search: PartSearch, bodies: Ints) -> Array:
    """A row of `FEATURES` for each of these bodies."""
    prices = search.prices
    late = late_wires(search)
    worst = float(late.max())
    late = late[bodies]
    pulls = search.pulls[bodies]
    columns = (
        np.maximum(late, 0.0) / max(worst, 1e-9),
        np.exp((late - worst) / NEAR_WORST) * (worst > 0),
        np.arcsinh(WIRE_SCALE * late) / 2,
        np.log1p(pulls["length"] / search.side),
        np.log1p(np.hypot(pulls["x"], pulls["y"]) / search.side),
        np.log1p(pulls["force"] / search.force),
        np.arcsinh(CONGESTION_SCALE * congestion_excesses(search)[bodies]) / 2,
        np.arcsinh(WIRE_SCALE * _overhangs(search)[bodies]) / 2 if prices.wanted.area else 0.0,
        np.log(search.sides[bodies] / search.side),
        bodies >= search.macros,
        search.in_array[bodies],
        np.log1p(search.failures[bodies] / FAILURE_WORK) / 2,
        prices.wanted.timing,
        prices.wanted.wires,
        prices.wanted.congestion,
        prices.wanted.area,
        prices.stiffness > 1,
        np.arcsinh(WIRE_SCALE * worst) / 2,
        np.log1p(search.failures.mean() / FAILURE_WORK) / 2,
        search.coverage,
    )
    rows = np.empty((len(bodies), len(FEATURES)), np.float32)
    for number, column in enumerate(columns):
        rows[:, number] = column
    return rows
