"""Environments with clusters, the proxy cost, its maps and users' terms."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import floorplan_env as fe
from support import clustered
from support.designs import ALL_KEYS, assert_same, legal_actions, random_design
from support.episodes import leftward, play

DESIGN, KEYS = "Floorplan/Design-v0", [*ALL_KEYS, "density", "congestion"]
CHIP = clustered.small_chip(np.random.default_rng(0), macros=4, clusters=12)


@pytest.mark.parametrize("seed", range(36))
def test_the_return_the_info_and_the_maps_are_those_of_the_placement(seed):
    rng = np.random.default_rng(seed)
    design = clustered.with_clusters(random_design(rng), rng)
    objective, mode = ("score", "hpwl", "proxy")[seed % 3], ("dense", "terminal")[seed % 2]
    terms = [leftward] * (seed % 4 > 1)
    options = {"objective": objective, "reward_mode": mode, "terms": terms, "obs_keys": KEYS}
    env = gym.make(DESIGN, design=design, grid=12, **options).unwrapped
    env.reset()
    start, rewards = fe.grade(design, env.placement).hpwl, []
    for seen, reward, info in play(env, rng):  # noqa: B007
        cost = fe.proxy_cost(env.placement)
        np.testing.assert_allclose(seen["density"], cost.density_map, atol=1e-5)
        np.testing.assert_allclose(seen["congestion"], cost.congestion_map, atol=1e-5)
        assert seen in env.observation_space
        rewards.append(reward)

    placement, result = env.placement, fe.grade(design, env.placement)
    assert placement == fe.place_clusters(placement)
    assert {key: info[key] for key in result.summary()} == pytest.approx(result.summary())
    expected = {
        "score": result.score,
        "hpwl": (start - result.hpwl) / design.hpwl_scale - result.violations,
        "proxy": -cost.total - result.violations,
    }[objective] - len(terms) * leftward(placement)
    assert sum(rewards) == pytest.approx(expected)
    assert seen["progress"][6] == pytest.approx(expected, abs=1e-5)
    assert mode == "dense" or not any(rewards[:-1])
    assert info.get("proxy") == (pytest.approx(cost.total) if objective == "proxy" else None)


def test_hints_pull_macros_towards_their_clusters():
    env = gym.make(DESIGN, design=CHIP, grid=20, obs_keys=["hint"])
    assert np.ptp(env.reset()[0]["hint"]) > 0


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize(
    ("env_id", "given"), [(DESIGN, {"design": CHIP, "grid": 20}), ("Floorplan/Easy-v0", {})]
)
def test_a_batch_plays_as_single_environments_do(mode, env_id, given):
    options = given | {"objective": "proxy", "obs_keys": KEYS, "terms": [leftward]}
    ours = gym.make_vec(env_id, 3, threads=2, autoreset_mode=mode, **options)
    singles = [lambda: gym.make(env_id, **options)] * 3
    theirs, rng = gym.vector.SyncVectorEnv(singles, autoreset_mode=mode), np.random.default_rng(0)
    assert_same(step := ours.reset(seed=1), theirs.reset(seed=1))
    for _ in range(11):
        actions = legal_actions(step[0]["action_mask"], rng)
        assert_same(step := ours.step(actions), theirs.step(actions))


def test_an_ended_episode_is_restored_copied_and_observed_unchanged():
    options = {"design": CHIP, "grid": 20, "objective": "proxy", "obs_keys": KEYS}
    env, other = (gym.make(DESIGN, **options).unwrapped for _ in range(2))
    *_, (seen, _, _) = play(env, np.random.default_rng(0))
    env.action_masks()
    assert_same(other.restore(env.snapshot()), seen)
    assert env.placement == other.placement == copy.deepcopy(env).placement
    check_env(env, skip_render_check=True)


def test_design_options_shape_the_design():
    env = gym.make(DESIGN, design=CHIP, halo=2).unwrapped
    assert env.design == fe.load_design(CHIP, halo=2) != CHIP
    assert not gym.make(DESIGN, design=CHIP, view="macros").unwrapped.design.clusters


@pytest.mark.parametrize("value", [None, "1", float("nan"), np.ones(2)])
def test_a_term_must_give_a_finite_number(value):
    env = gym.make("Floorplan/Easy-v0", terms=[lambda placement: value])
    with pytest.raises(fe.FloorplanError, match="return a finite number"):
        list(play(env, np.random.default_rng(0)))


def test_a_term_that_fails_in_another_thread_is_heard():
    def picky(placement):
        return 1 / (placement.design.name != "easy:1")

    envs = gym.make_vec("Floorplan/Easy-v0", 2, threads=2, terms=[picky])
    envs.reset(seed=0)
    with pytest.raises(ZeroDivisionError):
        list(map(envs.step, np.zeros((9, 2), int)))
