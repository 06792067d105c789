"""The look-ahead of `Design-v1`, judged by the grader."""

import copy
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import floorplan_env as fe
from floorplan_env.errors import InputError

DESIGN = "Floorplan/Design-v1"


def tight(seed, **settings):
    return fe.generate(seed, macros=14, utilisation=0.85, **settings)


def make(design, keep_room="all", **options):
    options = {"action_mode": "candidates", "order": "connected"} | options
    return gym.make(DESIGN, design=design, keep_room=keep_room, **options).unwrapped


def is_legal_after(env, choose):
    observation, _ = env.reset(seed=0)
    done = False
    while not done:
        observation, _, done, _, _ = env.step(choose(observation))
    return fe.grade(env.placement.design, env.placement).legal


def at_random(seed):
    random = np.random.default_rng(seed)
    return lambda observation: random.choice(np.flatnonzero(observation["action_mask"]))


def fenced_with_halos(seed):
    design = fe.generate(seed, macros=14, utilisation=0.62, fixed=0, soft=0, size_spread=0.3)
    small = min(design.macros, key=lambda macro: macro.area)
    side = 1.5 * max(small.width, small.height)
    macros = [replace(one, fence="corner") if one is small else one for one in design.macros]
    design = replace(design, macros=macros, fences=[fe.Fence("corner", [(0, 0, side, side)])])
    return fe.load_design(design, halo=design.die.width / 70)


@pytest.mark.parametrize("order", ["connected", "given", "agent"])
@pytest.mark.parametrize("family", [tight, fenced_with_halos])
def test_any_choice_from_the_list_ends_legally(family, order):
    designs = [family(seed) for seed in range(12)]
    legal = {
        keep_room: [
            is_legal_after(make(design, keep_room, order=order), at_random(seed))
            for seed, design in enumerate(designs)
        ]
        for keep_room in ("none", "all")
    }
    assert all(legal["all"])
    assert sum(legal["none"]) < len(designs) / 2


def test_exact_actions_keep_the_plan_with_soft_blocks():
    for seed in range(12):
        env = make(tight(seed, soft=0.5), "first", action_mode="exact")
        assert is_legal_after(env, lambda observation: observation["candidate_actions"][0])


def test_a_roomy_die_keeps_its_whole_list():
    design = fe.generate(0, macros=14, utilisation=0.1, size_spread=0.2)
    plain, kept = make(design, "none"), make(design)
    observations = plain.reset()[0], kept.reset()[0]
    for _ in range(5):
        np.testing.assert_equal(*observations)
        observations = plain.step(0)[0], kept.step(0)[0]


def test_a_design_with_no_packing_plays_as_usual():
    design = fe.Design("five", fe.Die(11, 11), [fe.Macro(name, 4, 4) for name in "abcde"], [])
    envs = make(design, "none"), make(design)
    assert not any(is_legal_after(env, lambda _: 0) for env in envs)
    assert envs[0].placement == envs[1].placement


def test_copies_and_masks_agree_with_the_episode():
    for seed in range(6):
        env = make(tight(seed))
        choose = at_random(seed)
        observation, _ = env.reset()
        done = False
        while not done:
            assert (env.action_masks() == observation["action_mask"]).all()
            twin = copy.deepcopy(env)
            action = choose(observation)
            observation, _, done, _, _ = env.step(action)
            np.testing.assert_equal(twin.step(action)[0], observation)


def test_a_batch_plays_as_single_environments_do():
    designs = [tight(0), fe.generate(1, macros=25, utilisation=0.85), tight(2)]
    options = {"design": designs, "action_mode": "candidates", "keep_room": "all"}
    native = gym.make_vec(DESIGN, 3, threads=2, **options)
    apart = gym.make_vec(DESIGN, 3, vectorization_mode="sync", **options)
    observation, _ = native.reset(seed=0)
    np.testing.assert_equal(observation, apart.reset(seed=0)[0])
    for _ in range(60):
        last = observation["action_mask"].sum(axis=1) - 1
        observation, _, done, _, info = native.step(last)
        np.testing.assert_equal(observation, apart.step(last)[0])
        assert not done.any() or info["legal"][done].all()
    native.close()


def test_the_grid_has_no_list_to_filter():
    with pytest.raises(InputError, match='use action_mode="candidates"'):
        make("easy", action_mode="discrete")
