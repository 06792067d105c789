"""Scenario reduction: fewer corners for a search to time, chosen from measured slacks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

import floorplan_env as fe
from floorplan_env.errors import InputError, check_choice, suggestion
from floorplan_env.limits import MAX_SEED, checked_float, checked_int
from floorplan_env.model.binding import with_intent
from floorplan_env.model.checks import tuple_of
from floorplan_env.model.geometry import Floats, geometry
from floorplan_env.timing.report import PICO

MODES = ("worst-case", "representative", "full")
CORRELATION = 0.95
SAMPLES = 16


class SlackError(NamedTuple):
    """How much better the kept corners look than all do, which is never negative."""

    wns_mean_ps: float
    wns_max_ps: float
    tns_mean_ps: float
    tns_max_ps: float
    endpoint_max_ps: float  # of the endpoints that the kept corners time
    untimed_endpoints: int  # those that only other corners time


@dataclass(frozen=True)
class Reduction:
    """The corners that were kept, and the error in slack that leaving out the others makes.

    `clusters` gives each kept corner those that it stands for, and `weights` their priority.

    `intent` is focused on the kept corners. `error` is measured on `tested_on` placements, which
    had no part in the choice if they were `held_out`.
    """

    mode: str
    intent: fe.Intent
    clusters: Mapping[str, tuple[str, ...]]
    weights: Mapping[str, float]
    error: SlackError
    chosen_on: int
    tested_on: int
    held_out: bool

    @property
    def corners(self) -> tuple[str, ...]:
        return tuple(self.clusters)

    def summary(self) -> dict[str, Any]:
        plain = {"intent": self.intent.hash, "error": self.error._asdict()}
        return {"corners": self.corners} | vars(self) | plain


def reduce_corners(
    intent: fe.Intent,
    placements: fe.Design | fe.Placement | Iterable[fe.Placement],
    mode: str,
    priorities: Mapping[str, float],
    correlation: float,
    seed: int,
) -> Reduction:
    from floorplan_env.timing.timer import node_table, timer_of  # Numba is slow to load

    check_choice("mode", mode, MODES)
    if checked_float("correlation", correlation, 0.0) > 1:
        raise InputError(f"correlation is {correlation!r}; give a number from 0 to 1")
    placed = _placements(intent, placements, checked_int("seed", seed, 0, MAX_SEED))
    timer = timer_of(placed[0].design)
    names = [corner.name for corner in timer.corners]
    weights = _weights(timer.corners, priorities)
    # By placement, corner and endpoint.
    slacks = PICO * np.array([timer(node_table(geometry(one))).slacks for one in placed])
    slacks = slacks[:, :, np.isfinite(slacks).any(axis=(0, 1))]
    if not slacks.size:
        raise InputError(f"{placed[0].design.name}: no path is timed; check its nets and clocks")
    choosing = slacks[::2]
    testing = slacks[1::2] if len(slacks) > 1 else slacks

    all_corners = list(range(len(names)))
    if mode == "full":
        groups = {corner: [corner] for corner in all_corners}
    elif mode == "worst-case":
        groups = {_worst_corner(choosing, all_corners): all_corners}
    else:
        clusters = _clusters(choosing, weights, correlation)
        groups = {_representative(choosing, weights, members): members for members in clusters}
    kept = sorted(groups)
    return Reduction(
        mode=mode,
        intent=intent.focused(names[c] for c in kept) if len(kept) < len(names) else intent,
        clusters={names[c]: tuple(names[member] for member in sorted(groups[c])) for c in kept},
        weights={names[c]: float(weights[groups[c]].sum() / weights.sum()) for c in kept},
        error=_error(testing, kept),
        chosen_on=len(choosing),
        tested_on=len(testing),
        held_out=len(slacks) > 1,
    )


def _placements(intent: fe.Intent, given: Any, seed: int) -> list[fe.Placement]:
    if isinstance(given, fe.Design):
        design = with_intent(given, intent)
        random = np.random.default_rng(seed)
        return [_scattered(design, random) for _ in range(SAMPLES)]
    listed = [given] if isinstance(given, fe.Placement) else given
    if not (listed := tuple_of(fe.Placement, "placements", listed)):
        raise InputError("no placement is given; give some, or a design")
    if len({with_intent(one.design, None).hash for one in listed}) > 1:
        raise InputError("the placements are of several designs; give those of one")
    design = with_intent(listed[0].design, intent)
    return [replace(one, design=design) for one in listed]


def _scattered(design: fe.Design, random: np.random.Generator) -> fe.Placement:
    def anywhere(node: fe.Macro | fe.Cluster) -> fe.Position:
        room = design.die.width - node.width, design.die.height - node.height
        return fe.Position(*(random.random(2) * room).tolist())

    macros = {macro.name: anywhere(macro) for macro in design.macros if macro.fixed is None}
    return fe.Placement(design, macros, {one.name: anywhere(one) for one in design.clusters})


def _weights(corners: Iterable[fe.Corner], priorities: Mapping[str, float]) -> Floats:
    weights = {corner.name: corner.priority for corner in corners}
    for name, priority in priorities.items():
        if name not in weights:
            raise InputError(
                f"no corner is named {name!r}{suggestion(str(name), list(weights))}; "
                f"choose from {', '.join(weights)}"
            )
        weights[name] = checked_float(f"the priority of {name}", priority, 0.0)
    if not any(weights.values()):
        raise InputError("every corner's priority is 0; raise at least one")
    return np.array(list(weights.values()))


def _worst_corner(slacks: Floats, members: list[int]) -> int:
    return members[int(slacks[:, members].min(axis=2).mean(axis=0).argmin())]


def _representative(slacks: Floats, weights: Floats, members: list[int]) -> int:
    """A cluster's representative: of its corners of highest priority, the one of least slack."""
    return _worst_corner(slacks, [c for c in members if weights[c] == weights[members].max()])


def _clusters(slacks: Floats, weights: Floats, correlation: float) -> list[list[int]]:
    """Cluster the corners by complete linkage, on the correlation of their slacks.

    A corner of twice the mean priority needs its partners twice as close.
    """
    series = slacks.transpose(1, 0, 2).reshape(len(weights), -1)
    distances = (1 - _correlations(series)) * np.maximum.outer(weights, weights) / weights.mean()
    timed = np.unique(np.isfinite(series), axis=0, return_inverse=True)[1].ravel()
    # No corner stands for endpoints that it does not time.
    distances[timed[:, None] != timed] = np.inf
    np.fill_diagonal(distances, np.inf)
    clusters = {corner: [corner] for corner in range(len(weights))}
    while distances.min() <= 1 - correlation + 1e-12:
        first, second = divmod(int(distances.argmin()), len(distances))
        clusters[first] += clusters.pop(second)
        distances[first] = distances[:, first] = np.maximum(distances[first], distances[second])
        distances[second] = distances[:, second] = np.inf
    return list(clusters.values())


def _correlations(series: Floats) -> Floats:
    """Pearson's correlations of the rows' finite values. Constant rows match only each other."""
    timed = np.isfinite(series)
    values = np.where(timed, series, 0.0)
    mean = values.sum(axis=1, keepdims=True) / np.maximum(timed.sum(axis=1, keepdims=True), 1)
    centred = np.where(timed, values - mean, 0.0)
    length = np.linalg.norm(centred, axis=1)
    flat = length < 1e-6
    unit = centred / np.where(flat, np.inf, length)[:, None]
    return np.where(flat[:, None] & flat, 1.0, unit @ unit.T)


def _error(slacks: Floats, kept: list[int]) -> SlackError:
    full = slacks.min(axis=1)
    reduced = slacks[:, kept].min(axis=1)
    seen = np.isfinite(reduced[0])
    wns = reduced.min(axis=1) - full.min(axis=1)
    totals = np.minimum(slacks, 0.0).sum(axis=2)
    tns = totals[:, kept].min(axis=1) - totals.min(axis=1)
    endpoint = (reduced[:, seen] - full[:, seen]).max()
    return SlackError(
        wns_mean_ps=float(wns.mean()),
        wns_max_ps=float(wns.max()),
        tns_mean_ps=float(tns.mean()),
        tns_max_ps=float(tns.max()),
        endpoint_max_ps=float(endpoint),
        untimed_endpoints=int((~seen).sum()),
    )
