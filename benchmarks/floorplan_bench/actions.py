"""Which placements the actions of `Design-v1` can play, and what those of `Refine-v0` gain."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from floorplan_agents.anneal import AnnealPlacer
from floorplan_agents.task import EVALUATION_SEED
from floorplan_env import Design, Placement, actions_for, grade, load_design
from floorplan_env.catalogue.entries import ENTRIES
from floorplan_env.envs.options import ORDERS
from floorplan_env.envs.registration import DESIGN_V1, REFINE_V0
from floorplan_env.model.orientation import oriented

REPLAYED = [name for name in ENTRIES if name.startswith(("gsrc:", "mcnc:", "reduced:"))]
REFINED = [
    "gsrc:n100",
    "gsrc:n300",
    "mcnc:ami33",
    "mcnc:ami49",
    "reduced:ibm01",
    "reduced:ariane133",
]
GROUP = 6  # the most macros that a step lifts


class ReplayResult(NamedTuple):
    """An annealed placement, beside what its exact actions build."""

    design: str
    hpwl: float
    legal: bool
    replayed_legal: bool
    hpwl_error: float  # as a share of `hpwl`


class ListedShares(NamedTuple):
    """The shares of the annealer's episodes and moves that the short list plays in an order."""

    order: str
    episodes: float
    moves: float


class RefinementGains(NamedTuple):
    """The shares of a start's HPWL that random actions save, one macro or a group at a time."""

    design: str
    start: str
    hpwl: float
    legal: bool
    single_gain: float
    group_gain: float
    refined_legal: bool  # after both


def annealed(name: str, moves: int) -> Placement:
    return AnnealPlacer(moves=moves).place(load_design(name), objective="hpwl")


def annealed_hard(episodes: int, moves: int) -> list[Placement]:
    """Of the designs on which agents are evaluated."""
    seeds = range(EVALUATION_SEED, EVALUATION_SEED + episodes)
    return [AnnealPlacer(moves=moves).place(load_design(f"hard:{seed}")) for seed in seeds]


def replay(name: str, placement: Placement) -> ReplayResult:
    wanted = grade(placement.design, placement)
    built = grade(placement.design, _played(placement, action_mode="exact"))
    error = abs(built.hpwl / wanted.hpwl - 1)
    return ReplayResult(name, wanted.hpwl, wanted.legal, built.legal, error)


def listed_shares(placements: Sequence[Placement]) -> Iterator[ListedShares]:
    """Where a position is not listed, the nearest one is played, and the episode goes on."""
    for order in (*ORDERS, "agent"):
        hits = [
            _hits(placement, _played(placement, action_mode="candidates", order=order))
            for placement in placements
        ]
        episodes = sum(map(all, hits)) / len(hits)
        yield ListedShares(order, episodes, sum(map(sum, hits)) / sum(map(len, hits)))


def _played(placement: Placement, **options: Any) -> Placement:
    env: Any = gym.make(DESIGN_V1, design=placement.design, **options)
    env.reset(seed=0)
    for action in actions_for(env, placement, nearest=True):
        env.step(action)
    played: Placement = env.unwrapped.placement
    return played


def _hits(wanted: Placement, played: Placement) -> list[bool]:
    """For each macro, whether it has the wanted outline."""
    misses = np.abs(np.subtract(_outlines(wanted), _outlines(played))).max(axis=1)
    return [miss <= wanted.design.tolerance for miss in misses.tolist()]


def _outlines(placement: Placement) -> list[tuple[float, ...]]:
    positions = ((macro, placement.macros[macro.name]) for macro in placement.design.macros)
    return [
        (at.x, at.y, *oriented(at.width or macro.width, at.height or macro.height, at.orientation))
        for macro, at in positions
    ]


def refinements(name: str, placement: Placement, steps: int) -> Iterator[RefinementGains]:
    """From the built-in rule's own greedy placement, and from this annealed one."""
    design = placement.design
    for label, start in (("greedy", _greedy(design)), ("annealed", placement)):
        before = grade(design, start)
        single, group = (grade(design, _refined(start, size, steps)) for size in (1, GROUP))
        yield RefinementGains(
            design=name,
            start=label,
            hpwl=before.hpwl,
            legal=before.legal,
            single_gain=1 - single.hpwl / before.hpwl,
            group_gain=1 - group.hpwl / before.hpwl,
            refined_legal=single.legal and group.legal,
        )


def _greedy(design: Design) -> Placement:
    env: Any = gym.make(REFINE_V0, design=design, objective="hpwl")
    env.reset(seed=0)
    start: Placement = env.unwrapped.placement
    return start


def _refined(start: Placement, max_group: int, steps: int) -> Placement:
    env: Any = gym.make(
        REFINE_V0, start=start, steps=steps, max_group=max_group, accept="better", objective="hpwl"
    )
    env.reset(seed=0)
    for action in np.random.default_rng(0).integers(env.action_space.nvec, size=(steps, 2)):
        env.step(action)
    best: Placement = env.unwrapped.best
    return best
