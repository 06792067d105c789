"""The batched environment against Gymnasium's own vector environments and wrappers."""

import copy
import pickle
import re
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from pytest import approx  # noqa: PT013

import floorplan_env as fe
from support.designs import ALL_KEYS, TIER_IDS, assert_same, random_design
from support.episodes import play_together, singles

EASY, HARD, DESIGN = "Floorplan/Easy-v0", "Floorplan/Hard-v0", "Floorplan/Design-v0"
TASKS = [
    *({"id": env_id} for env_id in TIER_IDS),
    {"id": EASY, "action_mode": "coordinates", "reward_mode": "terminal", "order": "connected"},
    {"id": EASY, "reference": True, "objective": "hpwl", "obs_keys": ["hint"]},
    {"id": DESIGN, "design": random_design(np.random.default_rng(2)), "obs_keys": ALL_KEYS},
]


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("task", TASKS)
def test_a_batch_equals_single_environments(task, mode):
    is_threaded = (TASKS.index(task) + list(AutoresetMode).index(mode)) % 2
    batch = {"threads": 3, "copy": False} if is_threaded else {}
    ours = gym.make_vec(num_envs=5, autoreset_mode=mode, **task, **batch)
    theirs = singles(5, mode, **task)
    assert ours.metadata["autoreset_mode"] is mode
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    play_together(ours, theirs, 30, mode)
    assert ours.placements == theirs.get_attr("placement")
    assert ours.snapshot() == theirs.call("snapshot")
    assert_same(ours.action_masks(), np.stack(theirs.call("action_masks")))
    ours.close()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_batch_of_expert_designs(mode):
    task = {"id": "Floorplan/Expert-v0", "obs_keys": ["macros", "netlist", "pin_offsets"]}
    ours = gym.make_vec(num_envs=5, autoreset_mode=mode, threads=3, **task)
    play_together(ours, singles(5, mode, **task), 70, mode)
    ours.close()


def test_a_batch_of_several_blocks():
    play_together(gym.make_vec(EASY, 37, threads=2), singles(37, id=EASY), 12)


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_async_vector_env(context):
    theirs = singles(2, kind="async", context=context, id=HARD)
    play_together(gym.make_vec(HARD, 2), theirs, 30)
    theirs.close()


@pytest.mark.parametrize(
    ("mode", "wrap"),
    [
        (AutoresetMode.NEXT_STEP, wrappers.DictInfoToList),
        (AutoresetMode.SAME_STEP, wrappers.DictInfoToList),
        (AutoresetMode.NEXT_STEP, wrappers.NormalizeReward),
        (AutoresetMode.SAME_STEP, lambda envs: wrappers.ClipReward(envs, 0, 0.5)),
        (AutoresetMode.NEXT_STEP, wrappers.FlattenObservation),
        (AutoresetMode.NEXT_STEP, lambda envs: wrappers.FilterObservation(envs, ["hint"])),
    ],
)
def test_wrappers(mode, wrap):
    ours, theirs = wrap(gym.make_vec(EASY, 3, autoreset_mode=mode)), wrap(singles(3, mode, id=EASY))
    assert_same(ours.reset(seed=0), theirs.reset(seed=0))
    for step in range(10):
        actions = np.array([0, 7, 50]) * step
        assert_same(ours.step(actions), theirs.step(actions))


@pytest.mark.parametrize("limit", [1, 3, 4, 5, -1])
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("options", [{}, {"action_mode": "candidates", "objective": "timing"}])
def test_max_episode_steps_truncates_as_a_time_limit_does(options, mode, limit):
    task = {"id": EASY, "max_episode_steps": limit, **options}
    ours, theirs = gym.make_vec(num_envs=3, autoreset_mode=mode, **task), singles(3, mode, **task)
    assert_same(ours.reset(seed=5), theirs.reset(seed=5))
    truncations = 0
    for step in range(14):
        actions = ours.action_masks().argmax(axis=1)
        result = ours.step(actions)
        assert_same(result, theirs.step(actions))
        truncations += result[3].sum()
        mask = (result[2] | result[3]) & (mode is AutoresetMode.DISABLED)
        mask[1] |= step == 1
        if mask.any():
            assert_same(*(e.reset(options={"reset_mask": mask.copy()}) for e in (ours, theirs)))
    assert (truncations > 0) == (limit in (1, 3, 4))


def test_a_restored_episode_keeps_its_count_of_steps():
    envs = gym.make_vec(EASY, 1, autoreset_mode="Disabled", max_episode_steps=2)
    envs.reset(seed=0)
    envs.step([0])
    snapshots = envs.snapshot()
    envs.reset(seed=0)
    envs.restore(snapshots)
    assert envs.step([7])[3].tolist() == [True]
    with pytest.raises(fe.FloorplanError, match="has ended"):
        envs.step([50])
    with pytest.raises(fe.FloorplanError, match="max_episode_steps is 0"):
        gym.make_vec(EASY, 1, max_episode_steps=0)


def test_episode_statistics():
    envs = wrappers.RecordEpisodeStatistics(gym.make_vec(EASY, 3))
    envs.reset(seed=0)
    for step in range(9):
        info = envs.step(np.array([0, 7, 50]) * step)[4]
    assert info["episode"]["r"] == approx(info["score"])
    assert info["episode"]["l"].tolist() == [4, 4, 4]


@pytest.mark.parametrize("fresh", [True, False])
def test_observations_are_fresh_unless_asked_otherwise(fresh):
    envs = gym.make_vec(EASY, 2, copy=fresh)
    first, second = envs.reset(seed=0)[0], envs.step([0, 0])[0]
    assert {np.shares_memory(first[key], second[key]) for key in first} == {not fresh}


def test_seeds():
    envs = gym.make_vec(HARD, 3)
    envs.reset(seed=[9, None, 2**64 - 1])
    first, drawn, last = (int(design.name[5:]) for design in envs.designs)
    assert (first, drawn >= 2**32, last) == (9, True, 2**64 - 1)
    envs.reset(seed=7, options={"reset_mask": np.array([False, True, False])})
    assert [design.name for design in envs.designs][:2] == ["hard:9", "hard:8"]


def test_unseeded_environments_all_play_different_designs():
    batches = [gym.make_vec(HARD, 4) for _ in range(2)]
    for envs in batches:
        envs.reset()
    assert len({design.hash for envs in batches for design in envs.designs}) == 8


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_copies_and_snapshots_play_on_alike(clone):
    envs, restored = (gym.make_vec(EASY, 3, threads=2, copy=False) for _ in range(2))
    envs.reset()
    observation = envs.step([1, 2, 3])[0]
    twin = clone(envs)
    assert_same(restored.restore(envs.snapshot()), observation)
    for step in range(12):
        actions = np.array([0, 7, 50]) * step
        expected = envs.step(actions)
        assert_same(twin.step(actions), expected)
        assert_same(restored.step(actions), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda envs: envs.step([0, 800]), "the action 800 of environment 1 is not an integer"),
        (lambda envs: envs.step([-1, 0]), "the action -1 of environment 0"),
        (lambda envs: envs.step([0.0, 1.0]), "in an array of shape (2,)"),
        (lambda envs: envs.step([0, 0, 0]), "in an array of shape (2,)"),
        (lambda envs: envs.step(0), "in an array of shape (2,)"),
        (lambda envs: envs.reset(seed=[1]), "1 seeds for 2 environments"),
        (lambda envs: envs.reset(seed=np.array(1)), "seed is array(1)"),
        (lambda envs: envs.reset(seed=2**64 - 1), "seed is"),
        (lambda envs: envs.reset(options={"mask": 1}), "no option 'mask'"),
        (lambda envs: envs.reset(options={"reset_mask": [0, 1]}), "a bool array"),
        (lambda envs: envs.restore(envs.snapshot()[:1]), "2 snapshots"),
        (lambda envs: envs.restore([replace(envs.snapshot()[0], stream=9), 0]), "not a snapshot"),
    ],
)
def test_a_bad_call_changes_nothing(call, message):
    envs = gym.make_vec(EASY, 2)
    envs.reset(seed=0)
    before = envs.snapshot()
    with pytest.raises(fe.FloorplanError, match=re.escape(message)):
        call(envs)
    assert envs.snapshot() == before


def test_calls_out_of_order():
    envs = gym.make_vec(EASY, 2, autoreset_mode="Disabled")
    with pytest.raises(fe.FloorplanError, match="has not been reset"):
        envs.step([0, 0])
    with pytest.raises(fe.FloorplanError, match="has not been reset"):
        envs.reset(options={"reset_mask": np.array([True, False])})
    envs.reset()
    for _ in range(4):
        envs.step([0, 0])
    with pytest.raises(fe.FloorplanError, match="environment 0 has ended"):
        envs.step([0, 0])


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_envs": 0}, "num_envs is 0"),
        ({"threads": 0}, "threads is 0"),
        ({"autoreset_mode": "never"}, "choose from NextStep, SameStep, Disabled"),
        ({"num_envs": 10**6}, "past the limit of 4 GiB; use fewer environments, a coarser grid"),
        ({"num_envs": 10**8, "obs_keys": ["progress"]}, "a batch of episodes would take"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(fe.FloorplanError, match=message):
        gym.make_vec(HARD, **options)


def test_masks_outside_the_observation_obey_the_limit():
    options = {"design": "easy", "grid": 1024, "orientations": "all", "obs_keys": ["macros"]}
    envs = gym.make_vec(DESIGN, 513, **options)
    envs.reset()
    with pytest.raises(fe.FloorplanError, match="masks would be past the limit of 4 GiB"):
        envs.action_masks()
