"""The kernels against plain loops: mask, hint, reward and grade must all agree."""

from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import floorplan_env as fe
from floorplan_env.envs import stages
from floorplan_env.kernels.advance import advance
from support import naive
from support.designs import ALL_KEYS, TIER_IDS, bounded_design, legal_actions, random_design


def check_observation(env, observation, info, twin, rng):
    assert env.observation_space.contains(observation)
    np.testing.assert_array_equal(observation["occupancy"], twin.taken)
    np.testing.assert_allclose(observation["macros"], twin.macros(), atol=1e-6)
    np.testing.assert_allclose(observation["progress"], twin.progress(), rtol=1e-6, atol=1e-6)
    for key, table in twin.tables.items():
        np.testing.assert_allclose(observation[key], table, atol=1e-5)
    if twin.done:
        assert observation["action_mask"].all()
        assert not observation["hint"].any()
        return

    mask, dead_end = twin.mask()
    np.testing.assert_array_equal(observation["action_mask"], mask)
    np.testing.assert_array_equal(env.action_masks(), mask)
    assert info["dead_end"] == dead_end
    assert not observation["action_reward"][~mask].any()
    for action in [
        0,
        len(mask) - 1,
        *rng.choice(len(mask), 6),
        *rng.choice(np.flatnonzero(mask), 6),
    ]:
        trial = twin.trial(action)
        assert observation["hint"].flat[action] == approx(trial["hint"], rel=1e-6, abs=1e-12)
        if mask[action]:
            assert observation["action_reward"][action] == approx(trial["reward"], abs=1e-6)
            assert not trial["clamped"]
            assert dead_end or trial["grade"]["violations"] == twin.violations


def play_beside_twin(env, observation, info, twin, rng):
    """Play an episode, now and then against the mask, and count what it met."""
    met, wild = Counter(), rng.choice([0, 0.4])
    while True:
        check_observation(env, observation, info, twin, rng)
        if twin.done:
            break
        action = legal_actions(observation["action_mask"], rng)
        if rng.random() < wild:
            action = rng.integers(env.action_space.n)
        observation, reward, terminated, truncated, info = env.step(action)
        expected = twin.step(action)
        assert reward == approx(expected["reward"], abs=1e-12)
        assert (info["clamped"], terminated, truncated) == (expected["clamped"], twin.done, False)
        met.update(key for key in ("clamped", "dead_end") if info[key])

    final = {key: info[key] for key in expected["grade"]}
    assert final == approx(expected["grade"], abs=1e-9)
    assert fe.grade(env.design, env.placement).summary() == approx(final, abs=1e-9)
    assert list(env.placement.macros) == [macro.name for macro in twin.order if not macro.fixed]
    met["legal" if info["legal"] else "illegal"] += 1
    return met


def play_random_design(seed, grids, draw=random_design):
    rng = np.random.default_rng(seed)
    design = draw(rng)
    options = {
        "grid": int(rng.choice(grids)),
        "order": str(rng.choice(["given", "area", "connected"])),
        "orientations": str(rng.choice(list(naive.OFFERED))),
        "objective": str(rng.choice(["score", "hpwl"])),
    }
    env = gym.make("Floorplan/Design-v0", design=design, obs_keys=ALL_KEYS, **options)
    return play_beside_twin(env, *env.reset(), naive.Episode(design, **options), rng)


def play_tier(env_id, seed, order):
    env = gym.make(env_id, order=order, obs_keys=ALL_KEYS)
    env.reset(seed=seed)
    start = env.reset()
    twin = naive.Episode(env.design, env.design.die.width, order)
    return play_beside_twin(env, *start, twin, np.random.default_rng(seed))


def test_small_grids():
    met = sum((play_random_design(seed, range(1, 42)) for seed in range(200)), Counter())
    assert min(met[key] for key in ("legal", "illegal", "clamped", "dead_end")) > 20


def test_halos_and_fences():
    games = [(seed, range(1, 24)) for seed in range(120)] + [(1, [65]), (2, [70]), (3, [129])]
    met = sum((play_random_design(*game, bounded_design) for game in games), Counter())
    assert min(met[key] for key in ("legal", "illegal", "clamped", "dead_end")) > 15


@pytest.mark.parametrize("grid", [63, 64, 65, 100, 128, 129, 200])
def test_rows_of_several_words(grid):
    met = sum((play_random_design(seed, [grid]) for seed in range(grid, grid + 3)), Counter())
    assert met["legal"] + met["illegal"] == 3


@pytest.mark.parametrize("order", ["given", "area", "connected"])
@pytest.mark.parametrize("env_id", TIER_IDS)
def test_tiers(env_id, order):
    assert sum((play_tier(env_id, seed, order) for seed in range(4)), Counter())["legal"] > 0


@pytest.mark.parametrize(("seed", "order"), [(0, "given"), (1, "connected")])
def test_expert(seed, order):
    met = play_tier("Floorplan/Expert-v0", seed, order)
    assert met["legal"] + met["illegal"] == 1


def test_uncompiled_kernels_stay_in_bounds(monkeypatch):
    """As plain Python, a vector that reaches past its array raises IndexError."""
    monkeypatch.setattr(stages._advance, "compiled", advance)
    with np.errstate(over="ignore", invalid="ignore"):
        met = sum((play_random_design(seed, range(1, 18)) for seed in range(25)), Counter())
        met += play_random_design(1, [65]) + play_random_design(2, [41])
        for seed in range(10):
            met += play_random_design(seed, range(1, 18), bounded_design)
        met += play_tier("Floorplan/Easy-v0", 0, "connected")
    assert min(met[key] for key in ("legal", "illegal", "clamped", "dead_end")) > 0


@pytest.mark.parametrize("grid", [1, 3, 7, 8, 9, 40, 41, 63, 64, 65, 130])
@pytest.mark.parametrize("die", [(50, 50), (50, 1), (1, 50), (50, 13)])
def test_nothing_is_written_outside_an_observation(grid, die):
    macros = [fe.Macro(name, 1, 1) for name in "abc"]
    design = fe.Design("strip", fe.Die(*die), macros, [fe.Net([fe.Pin("a"), fe.Pin("b")])])
    env = gym.make("Floorplan/Design-v0", design=design, grid=grid, obs_keys=ALL_KEYS)
    expected, _ = env.reset()
    padded = {key: np.full(array.size + 256, 77, array.dtype) for key, array in expected.items()}
    env._engine.run(env._engine.output_of({key: array[128:-128] for key, array in padded.items()}))
    for key, array in padded.items():
        np.testing.assert_array_equal(array, np.pad(expected[key].ravel(), 128, constant_values=77))


@pytest.mark.filterwarnings("ignore::floorplan_env.FloorplanWarning")
@pytest.mark.parametrize(
    "path",
    [
        "gsrc/hard/n100.blocks",
        "mcnc/hard/ami49.blocks",
        "mcnc/soft/ami33.blocks",
        "peers/ariane133-macros.json",
    ],
)
def test_hints_add_up_to_the_graded_hpwl_on_real_designs(data, path):
    env = gym.make("Floorplan/Design-v0", design=data / path, orientations="all", objective="hpwl")
    design, rng = env.design, np.random.default_rng(0)
    total = naive.hpwl(design, {}) / naive.scale(design)
    (observation, _), terminated = env.reset(), False
    while not terminated:
        action = rng.choice(np.flatnonzero(observation["action_mask"])[:500])
        total += float(observation["hint"].flat[action])
        observation, _, terminated, _, info = env.step(action)
    grade = fe.grade(design, env.placement)
    assert grade.legal
    assert grade.summary() == approx({key: info[key] for key in grade.summary()}, rel=1e-12)
    assert total * naive.scale(design) == approx(grade.hpwl, rel=1e-6)
