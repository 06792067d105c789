"""The short list against plain loops, and as an action mode."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pytest import approx  # noqa: PT013

import floorplan_env as fe
from floorplan_env.envs import stages
from floorplan_env.kernels.candidates.selection import propose
from support.designs import ALL_KEYS, assert_same, legal_actions, random_design

KEYS = [*ALL_KEYS, "candidates", "candidate_actions"]
HARD, DESIGN = "Floorplan/Hard-v0", "Floorplan/Design-v0"


def resting(mask):
    """The allowed cells that can go no further in some direction, on each axis."""
    padded = np.pad(mask, ((0, 0), (1, 1), (1, 1)))
    across = ~(padded[:, 1:-1, :-2] & padded[:, 1:-1, 2:])
    up = ~(padded[:, :-2, 1:-1] & padded[:, 2:, 1:-1])
    return mask & across & up


def check_list(observation, macros):
    actions, features = observation["candidate_actions"], observation["candidates"]
    count = (actions >= 0).sum()
    actions, listed = actions[:count], features[:count]
    assert len(set(actions)) == count > 0
    assert observation["action_mask"][actions].all()
    assert listed[:, 39].all()
    assert not features[count:].any()
    if count < 32:
        mask = observation["action_mask"].reshape(observation["hint"].shape) != 0
        assert set(np.flatnonzero(resting(mask))) <= set(actions)
    rewards = observation["action_reward"][actions].astype(float)
    regret = np.minimum(4, (rewards.max() - rewards) * macros * 10)
    assert listed[:, 3] == approx(regret, abs=1e-3)
    if not listed[:, 7:9].any():  # with no pull, the order is that of reward
        assert (np.diff(rewards) <= 1e-6).all()


@pytest.mark.parametrize("seed", range(16))
def test_lists_of_random_designs_compiled_and_not(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    design = random_design(rng)
    options = {
        "grid": int(rng.choice([1, 7, 15, 64, 70, 130])),
        "orientations": str(rng.choice(["rotate", "fixed", "flip", "all"])),
        "objective": str(rng.choice(["score", "hpwl"])),
    }
    env = gym.make(DESIGN, design=design, obs_keys=KEYS, **options).unwrapped
    (observation, _), terminated = env.reset(), False
    while not terminated:
        assert env.observation_space.contains(observation)
        check_list(observation, sum(not macro.fixed for macro in design.macros))
        with monkeypatch.context() as patch:  # as Python, a read out of bounds raises
            patch.setattr(stages._propose, "compiled", propose)
            plain = env.restore(env.snapshot())
        assert_same(plain["candidate_actions"], observation["candidate_actions"])
        np.testing.assert_allclose(plain["candidates"], observation["candidates"], atol=1e-5)
        observation, _, terminated, _, _ = env.step(legal_actions(observation["action_mask"], rng))
    assert observation["candidate_actions"].tolist() == [0] + [-1] * 31
    assert not observation["candidates"].any()


def gaps(taken, x, y, width, height):
    """From each cell of the left, right, lower and upper side to the next thing, or the edge."""
    lines = (
        [taken[row, :x][::-1] for row in range(y, y + height)],
        [taken[row, x + width :] for row in range(y, y + height)],
        [taken[:y, column][::-1] for column in range(x, x + width)],
        [taken[y + height :, column] for column in range(x, x + width)],
    )
    return [np.array([np.append(line, 1).argmax() for line in side]) for side in lines]


@pytest.mark.parametrize(
    ("source", "dead_space"), [("hard:3", None), ("expert:1", 0.05), ("expert:2:60", None)]
)
def test_features_against_the_grid(source, dead_space):
    design, rng = fe.load_design(source, dead_space=dead_space), np.random.default_rng(0)
    env = gym.make(DESIGN, design=design, order="given", obs_keys=KEYS).unwrapped
    side, unit = int(design.die.width), (design.macro_area / len(design.macros)) ** 0.5
    observation, _ = env.reset()
    blocking = set()
    for step, macro in enumerate(design.macros[:-1]):
        to_come, reach = design.macros[step + 1 :], round(unit)
        narrow = min(reach, *(min(other.width, other.height) for other in to_come))
        largest = max(to_come, key=lambda other: other.area)
        k = rng.integers((observation["candidate_actions"] >= 0).sum())
        action, found = observation["candidate_actions"][k], observation["candidates"][k]
        o, y, x = np.unravel_index(action, (2, side, side))
        width, height = np.array([macro.width, macro.height], int)[[o, 1 - o]]
        sides = gaps(observation["occupancy"], x, y, width, height)
        assert found[:2] * side == approx([x + width / 2, y + height / 2])
        assert found[18:20] * unit == approx(np.minimum([width, height], 4 * unit))
        assert found[20:24] == approx([np.mean(gap == 0) for gap in sides])
        assert found[24:28] == approx([np.minimum(gap, reach).mean() / reach for gap in sides])
        wasted = sum(gap[gap < narrow].sum() for gap in sides)
        assert found[28] == approx(min(4, 4 * wasted / unit**2))

        observation, *_ = env.step(action)
        shape = int(largest.width), int(largest.height)
        fits = any(
            not np.lib.stride_tricks.sliding_window_view(observation["occupancy"], turned)
            .any(axis=(2, 3))
            .all()
            for turned in (shape, shape[::-1])
        )
        assert (found[29] > 0) == fits
        blocking.add(fits)
    assert blocking == ({True, False} if dead_space else {True})


def test_a_neighbour_still_to_come_pulls_towards_its_other_net():
    macros = [fe.Macro("a", 2, 2), fe.Macro("b", 2, 2)]
    nets = [fe.Net([fe.Pin("a"), fe.Pin("b")]), fe.Net([fe.Pin("b"), fe.Pin("pad")])]
    design = fe.Design("chain", fe.Die(20, 20), macros, nets, [fe.Terminal("pad", 15, 6)])
    env = gym.make(DESIGN, design=design, objective="hpwl", action_mode="candidates")
    candidates = env.reset()[0]["candidates"]
    assert candidates[0, :2] * 20 == approx([15, 6])
    assert candidates[0, 6] == 0 < candidates[2, 6]


def test_a_place_on_the_list_is_the_action_that_it_lists():
    numbered = gym.make_vec(HARD, 9, action_mode="candidates", obs_keys=KEYS, threads=2)
    plain, rng = gym.make_vec(HARD, 9, obs_keys=KEYS), np.random.default_rng(0)
    ours, theirs = numbered.reset(seed=0)[0], plain.reset(seed=0)[0]
    for _ in range(30):
        cells = theirs["candidate_actions"]
        assert_same(ours["candidates"], theirs["candidates"])
        assert_same(ours["action_mask"], (cells >= 0).astype(np.int8))
        assert_same(ours["action_mask"], numbered.action_masks())
        assert_same(ours["candidate_actions"], np.where(cells < 0, -1, np.arange(32)))
        places = rng.integers(32, size=9)
        listed = cells[np.arange(9), places]
        ours, *outcome = numbered.step(places)
        theirs, *expected = plain.step(np.where(listed < 0, cells[:, 0], listed))
        assert_same(outcome, expected)
    assert numbered.snapshot() == plain.snapshot()


@pytest.mark.parametrize("tier", ["Easy", "Expert"])
def test_the_action_mode_conforms_and_pickles(tier):
    env = gym.make(f"Floorplan/{tier}-v0", action_mode="candidates").unwrapped
    check_env(env, skip_render_check=True)
    env.reset(seed=1)
    env.step(1)
    assert_same(pickle.loads(pickle.dumps(env)).step(2), env.step(2))
    with pytest.raises(fe.FloorplanError, match="from 0 to 31"):
        env.step(32)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_batch_gives_what_single_environments_do(mode):
    options = {"id": "Floorplan/Easy-v0", "num_envs": 3, "action_mode": "candidates"}
    native = gym.make_vec(**options, autoreset_mode=mode)
    sync = gym.make_vec(
        **options, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}
    )
    assert_same(native.reset(seed=4)[0], sync.reset(seed=4)[0])
    for actions in np.random.default_rng(0).integers(8, size=(11, 3)):
        assert_same(native.step(actions)[:4], sync.step(actions)[:4])
