"""How well the model of cell placement, and the proxy cost, rank a chip's placements."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

import floorplan_env as fe
from floorplan_agents import as_placer, load_agent
from floorplan_agents.placing import place
from floorplan_env.cells.standard import flat_netlist
from floorplan_env.measures import measure
from floorplan_env.model.design import source_of

SWAPPED_SHARES = (0.1, 0.2, 0.4, 0.7)  # of the supplied placement's macros
# The annealer's objectives, each with its number of seeds and its moves.
ANNEALED = {
    "tidy": (4, 600_000),
    "proxy": (3, 600_000),
    "hpwl": (3, 600_000),
    "cells": (12, 16_000_000),
}
# Coloquinte runs again on these of the placements, with this seed and effort.
REPEATED = (0, 6, 12)
OTHER_SEED = 1
OTHER_EFFORT = 3


class Supplied:
    """A placer that gives the positions that came with a chip's own files."""

    def place(self, design: fe.Design, **_: object) -> fe.Placement:
        source = source_of(design)
        assert source
        return fe.load_placement(source.files[0], design)


class Trial(NamedTuple):
    """One placement's figures."""

    source: str
    hpwl: float  # after Coloquinte
    repeated_hpwl: float | None
    estimate: float
    proxy: float  # with the clusters placed anew, as an environment has it


class Agreement(NamedTuple):
    """Rank correlations with Coloquinte's wirelength, over one chip's trials."""

    name: str
    model: float
    proxy: float
    model_on_better_half: float
    proxy_on_better_half: float
    median_ratio: float  # of the model's wirelength to Coloquinte's
    repeated: float
    largest_change: float  # between Coloquinte's two runs


def trials_of(name: str, halo: float) -> list[Callable[[], Trial]]:
    design = fe.load_design(name, halo=halo)
    flat_netlist(design)
    made = enumerate(varied(design))
    return [partial(_trial, source, make, i in REPEATED) for i, (source, make) in made]


def varied(design: fe.Design) -> Iterator[tuple[str, Callable[[], fe.Placement]]]:
    """Thirty ways to place a chip, from the best to the worst."""
    supplied = Supplied().place(design)
    yield "supplied", lambda: supplied
    for share in SWAPPED_SHARES:
        yield "swapped", partial(_swapped, supplied, share)
    for agent, seed in (("greedy", 0), ("random", 0), ("random", 1)):
        yield agent, partial(place, as_placer(load_agent(agent)), design, "hpwl", None, seed)
    for objective, (seeds, moves) in ANNEALED.items():
        annealer = as_placer(load_agent("anneal", moves=moves))
        for seed in range(seeds):
            yield objective, partial(place, annealer, design, objective, None, seed)


def _swapped(placement: fe.Placement, share: float) -> fe.Placement:
    """With this share of each size's macros moved round to one another's places."""
    random = np.random.default_rng(0)
    sizes: dict[tuple[float, float], list[str]] = {}
    for macro in placement.design.macros:
        if not macro.fixed:
            sizes.setdefault((macro.width, macro.height), []).append(macro.name)
    positions = dict(placement.macros)
    for names in sizes.values():
        chosen = random.permutation(names)[: round(share * len(names))].tolist()
        for name, other in zip(chosen, np.roll(chosen, 1).tolist(), strict=True):
            positions[name] = placement.macros[other]
    return fe.Placement(placement.design, positions, placement.clusters)


def _trial(source: str, make: Callable[[], fe.Placement], repeats: bool) -> Trial:
    placement = make()
    repeated = _real_hpwl(placement, OTHER_EFFORT, OTHER_SEED) if repeats else None
    measured = measure(fe.place_clusters(placement))
    return Trial(source, _real_hpwl(placement), repeated, measured["cells"], measured["proxy"])


def _real_hpwl(placement: fe.Placement, effort: int = 1, seed: int = 0) -> float:
    cells = fe.place_cells(placement, effort=effort, seed=seed).cells
    assert cells
    return cells.hpwl


def agreement(name: str, trials: Sequence[Trial]) -> Agreement:
    def correlation(some: Sequence[Trial], figure: str) -> float:
        return rank_correlation([t.hpwl for t in some], [getattr(t, figure) for t in some])

    better = sorted(trials, key=lambda trial: trial.hpwl)[: len(trials) // 2]
    repeats = [trial for trial in trials if trial.repeated_hpwl]
    return Agreement(
        name=name,
        model=correlation(trials, "estimate"),
        proxy=correlation(trials, "proxy"),
        model_on_better_half=correlation(better, "estimate"),
        proxy_on_better_half=correlation(better, "proxy"),
        median_ratio=statistics.median(trial.estimate / trial.hpwl for trial in trials),
        repeated=correlation(repeats, "repeated_hpwl"),
        largest_change=max(abs((t.repeated_hpwl or 0.0) / t.hpwl - 1) for t in repeats),
    )


def rank_correlation(one: Sequence[float], other: Sequence[float]) -> float:
    """Spearman's, where equal values share their mean rank.

    >>> round(rank_correlation([1, 2, 3, 4], [10, 30, 20, 40]), 6)
    0.8
    """

    def ranks(values: Sequence[float]) -> list[float]:
        ordered = np.sort(values)
        return list(ordered.searchsorted(values) + ordered.searchsorted(values, "right"))

    return float(np.corrcoef(ranks(one), ranks(other))[0, 1])
