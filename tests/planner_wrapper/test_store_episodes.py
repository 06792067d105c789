"""Episodes pinned to a store, and scenario reduction."""

import copy
import pickle
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import floorplan_env as fe
from floorplan_agents import as_placer, load_agent
from planner_wrapper import IntentStore, PinIntent
from support.intents import period, store_views

EASY, STEPS = "floorplan_env:Floorplan/Easy-v0", 4
FENCE = b"constraints.fences = [{name = 'west', macros = 'A', rectangles = [[0, 0, 8, 20]]}]"
CORNERS = b"""constraints.clock_period_ns = 1.2
corners.slow = {scale = 1.3}
corners.typical = {}
corners.fast = {scale = 0.8}
corners.cells = {scale = 2, wire_scale = 0.001}
"""


@pytest.fixture
def store(folder):
    store = IntentStore("intent.db")
    store.store("floorplan", FENCE)
    return store


def widen():
    """As another program would."""
    other = IntentStore("intent.db")
    return other.approve(other.propose("set_fence", [[0, 0, 20, 20]], "r", target="west")).hash


def rightmost(mask):
    return int((np.flatnonzero(mask) % 20).max())


def test_an_approval_takes_effect_at_the_next_reset_only(store):
    env, old = PinIntent(gym.make(EASY, reference=True), store.for_agent()), store.head
    infos = [env.reset(seed=0)[1]]
    new = widen()
    assert rightmost(env.action_masks()) == 5
    infos.append(env.step(12)[4])  # outside the old fence, and inside the new one
    infos += [env.step(int(env.action_masks().argmax()))[4] for _ in range(STEPS - 1)]
    assert {info["intent"] for info in infos} == {old}
    assert (infos[-1]["violations"], infos[-1]["complete"]) == (1, False)
    assert (env.reset()[1]["intent"], rightmost(env.action_masks())) == (new, 17)


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_a_batch_pins_when_it_begins_anew(store, mode):
    envs, old = PinIntent(gym.make_vec(EASY, 3, mode, reference=True), store), store.head
    assert isinstance(envs, gym.vector.VectorEnv)
    seen = [set(envs.reset(seed=0)[1]["intent"])]
    new = widen()
    seen += [set(envs.step(envs.action_masks().argmax(1))[4]["intent"]) for _ in range(STEPS + 1)]
    assert seen == [{old}] * (STEPS + 1) + [{new}]
    assert rightmost(envs.action_masks()[2]) == 17


def test_sb3(store):
    from floorplan_env.sb3 import FloorplanVecEnv

    envs, old = PinIntent(FloorplanVecEnv("Floorplan/Easy-v0", 2), store), store.head
    envs.reset()
    new = widen()
    seen = [envs.step(envs.action_masks().argmax(1))[3][0]["intent"] for _ in range(STEPS + 1)]
    assert seen == [old] * STEPS + [new]


@pytest.mark.filterwarnings("ignore:.*is different from the unwrapped")
def test_the_wrapper_is_an_ordinary_one(store):
    env = PinIntent(gym.make(EASY), store)
    check_env(env, skip_render_check=True)
    copies = [pickle.loads(pickle.dumps(env)), copy.deepcopy(env), gym.make(env.spec)]
    new = widen()
    assert [one.reset(seed=1)[1]["intent"] for one in copies] == [new] * 3
    with pytest.raises(fe.FloorplanError, match="no Floorplan environment"):
        PinIntent(gym.make("CartPole-v1"), store)
    with pytest.raises(fe.FloorplanError, match="give an IntentStore"):
        PinIntent(gym.make(EASY), store.intent())


@pytest.fixture(scope="module")
def placements():
    design, placer = fe.load_design("soc:1"), as_placer(load_agent("random"))
    return [placer.place(design, objective="hpwl", seconds=None, seed=seed) for seed in range(4)]


def test_reduction_groups_corners_whose_slacks_correlate(store, placements):
    store.store("floorplan", CORNERS)
    found = store.reduce(placements)
    assert found.clusters == {"slow": ("slow", "typical", "fast"), "cells": ("cells",)}
    assert found.weights == {"slow": 0.75, "cells": 0.25}
    assert (found.intent.focus, found.intent.hash) == (("slow", "cells"), store.head)
    assert (found.chosen_on, found.tested_on, found.held_out) == (2, 2, True)
    assert store.reduce(placements[0].design).clusters == found.clusters
    assert not store.reduce(placements[0]).held_out
    full = store.reduce(placements, "full")
    assert (len(full.corners), set(full.error), full.intent) == (4, {0}, store.intent())
    assert len(fe.verify(placements[0], found.intent).timing.corners) == 4


def test_the_error_is_that_of_the_held_out_placements(store, placements):
    store.store("floorplan", CORNERS)
    reports = [fe.verify(one, store.intent()).timing for one in placements]
    found = store.reduce(placements, priorities={"fast": 2}, correlation=0)
    assert found.corners == ("fast",)
    gaps = [report.corners["fast"].wns_ps - report.wns_ps for report in reports[1::2]]
    assert found.error[:2] == pytest.approx((np.mean(gaps), max(gaps)))
    assert found.error.tns_max_ps == pytest.approx(
        max(report.corners["fast"].tns_ps - report.tns_ps for report in reports[1::2])
    )
    assert min(gaps) > 0
    worst = min(reports[0].corners, key=lambda c: sum(r.corners[c].wns_ps for r in reports[::2]))
    assert store.reduce(placements, "worst-case").corners == (worst,)


def test_no_corner_stands_for_endpoints_that_it_does_not_time(store, folder, placements):
    store.store("floorplan", b"goals.area_budget = 1e9")
    store_views(store, folder)
    assert store.reduce(placements, correlation=0).corners == ("wc_cmax", "wc_scan")
    assert store.reduce(placements, "worst-case").error.untimed_endpoints > 0


def test_bad_reductions(store, placements):
    store.store("floorplan", period(1))
    other = replace(placements[0], design=replace(placements[0].design, nets=()))
    for given, more, message in [
        ([], {}, "no placement"),
        ([placements[0], other], {}, "several designs"),
        (other, {}, "no path is timed"),
        (placements, {"mode": "best"}, "choose from worst-case"),
        (placements, {"priorities": {"slow": 1}}, "no corner is named"),
        (placements, {"priorities": {"default": 0}}, "raise at least one"),
    ]:
        with pytest.raises(fe.FloorplanError, match=message):
            store.reduce(given, **more)
