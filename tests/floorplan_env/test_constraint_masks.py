"""Placement constraints in the environments, held to the plain checker."""

from dataclasses import replace
from itertools import product

import gymnasium as gym
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import floorplan_env as fe
from floorplan_bench.leaderboard.plain.score import figures
from support.constrained_designs import VARIANTS, assert_legal, small_chip

MASKED = {
    "grid": ("Design-v0", {}),
    "grid list": ("Design-v0", {"action_mode": "candidates"}),
    "cells": ("Design-v1", {"action_mode": "discrete", "grid": 40}),
    "list": ("Design-v1", {"action_mode": "candidates"}),
    "list, keeping room": ("Design-v1", {"action_mode": "candidates", "keep_room": "all"}),
}


def make(name, design, **options):
    return gym.make(gym.spec(f"Floorplan/{name}"), design=design, **options).unwrapped


def broken(env):
    return figures(env.placement, running=True)["violations"]


@pytest.mark.parametrize(
    ("variant", "mode", "order"),
    [(*pair, ("area", "given")[i % 2]) for i, pair in enumerate(product(VARIANTS, MASKED))],
)
def test_allowed_actions_break_nothing(variant, mode, order):
    name, options = MASKED[mode]
    env = make(name, small_chip(**VARIANTS[variant]), order=order, **options)
    random = np.random.default_rng(0)
    finished = 0
    for _ in range(4):
        _, info = env.reset()
        done = False
        while not done and not info["dead_end"]:
            action = random.choice(np.flatnonzero(env.action_masks()))
            _, _, done, _, info = env.step(action)
        assert broken(env) == 0  # no later macro could mend what an earlier one broke
        finished += done
    assert finished >= 2


@pytest.mark.parametrize("variant", VARIANTS)
def test_exact_actions_land_where_nothing_breaks(variant):
    env = make(
        "Design-v1", small_chip(**VARIANTS[variant]), action_mode="exact", orientations="all"
    )
    env.action_space.seed(0)
    env.reset()
    done = False
    while not done:
        _, _, done, _, info = env.step(env.action_space.sample())
    assert info["legal"]
    assert_legal(env.placement)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_grid_counts_what_unmasked_actions_break(variant):
    env = make("Design-v0", small_chip(**VARIANTS[variant]))
    env.action_space.seed(0)
    for _ in range(2):
        env.reset()
        done = False
        while not done:
            _, _, done, _, info = env.step(env.action_space.sample())
        assert info["violations"] == broken(env) == fe.grade(env.design, env.placement).violations
        assert info["violations"] > 10


def test_the_grids_mask_is_just_the_legal_cells():
    """Apart from arrays, for which it looks ahead, and abutting groups, which grow from one."""
    kept = [one for one in small_chip().constraints if one.kind not in ("array", "abutting")]
    whole = small_chip(kept)
    env = make("Design-v0", replace(whole, nets=()), order="given", orientations="fixed")
    random = np.random.default_rng(1)
    sampled = np.random.default_rng(0).random((40, 40)) < 0.05
    env.reset()
    waiting = [macro for macro in whole.macros if not macro.fixed]
    for macro in waiting:
        mask = env.action_masks().reshape(40, 40)
        if macro.name in ("phy", "spare1", "io1"):
            # Every cell at which the mask changes, and a sample of the others.
            around = sliding_window_view(np.pad(mask, 1, "edge"), (3, 3))
            at_border = (around[..., 1, :] != mask[..., None]).any(axis=2)
            at_border |= (around[..., 1] != mask[..., None]).any(axis=2)
            for y, x in np.argwhere(at_border | sampled).tolist():
                tried = {**env.placement.macros, macro.name: fe.Position(x, y)}
                assert mask[y, x] == figures(fe.Placement(whole, tried), running=True)["legal"]
        env.step(random.choice(np.flatnonzero(mask)))


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("mode", ["neighbours", "exact"])
def test_refining_moves_macros_and_stays_legal(variant, mode):
    env = make("Refine-v0", small_chip(**VARIANTS[variant]), action_mode=mode, steps=80)
    env.action_space.seed(0)
    env.reset(seed=0)
    before = env.placement.macros
    moved = set()
    for _ in range(80):
        env.step(env.action_space.sample())
        if (macros := env.placement.macros) != before:
            assert broken(env) == 0
            moved |= {name for name, at in macros.items() if at != before[name]}
            before = macros
    assert any(name.startswith(("core", "io")) for name in moved)


def test_a_tier_refuses_what_depends_on_sizes():
    intent = fe.Intent(fe.Constraints(placement=[fe.OnEdge("west", "A", "left")]))
    with pytest.raises(
        fe.FloorplanError, match="edge constraint 'west' depends on the macros' sizes"
    ):
        gym.make("Floorplan/Easy-v0", intent=intent)
