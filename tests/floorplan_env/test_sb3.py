"""Stable-Baselines3: its checker, and our `VecEnv` against its own."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor

import floorplan_env as fe
from floorplan_env.sb3 import FloorplanVecEnv
from support.designs import assert_same, legal_actions

EASY, DESIGN = "floorplan_env:Floorplan/Easy-v0", "Floorplan/Design-v0"
IDS = [env_id for env_id, spec in gym.registry.items() if ":FloorplanEnv" in str(spec.entry_point)]


# The checker takes any array of more than one dimension for an image.
@pytest.mark.filterwarnings("ignore:.*(image|unconventional shape|minimal resolution)")
@pytest.mark.parametrize("action_mode", ["discrete", "coordinates"])
@pytest.mark.parametrize("env_id", IDS)
def test_sb3s_checker(env_id, action_mode, samples):
    options = {"design": samples / "bookshelf/tiny.blocks"} if env_id == DESIGN else {}
    check_env(gym.make(env_id, action_mode=action_mode, **options))


@pytest.mark.parametrize("kind", [DummyVecEnv, partial(SubprocVecEnv, start_method="fork")])
def test_it_equals_sb3s_own(kind):
    ours, theirs = FloorplanVecEnv(EASY, 3), kind([partial(gym.make, EASY)] * 3)
    assert ours.seed(4) == theirs.seed(4)
    rng = np.random.default_rng(0)
    for _ in range(2):
        assert_same(ours.reset(), theirs.reset())
        for step in range(10):
            masks = get_action_masks(ours)
            assert_same(masks, get_action_masks(theirs))
            actions = rng.integers(800, size=3) if step % 3 else legal_actions(masks, rng)
            observation, rewards, done, infos = theirs.step(actions)
            assert_same(ours.step(actions), (observation, rewards.astype(np.float32), done, infos))
            assert list(ours.reset_infos) == list(theirs.reset_infos)
    for name in ("design", "observation_space", "action_space", "render_mode"):
        assert ours.get_attr(name, [2, 0]) == theirs.get_attr(name, [2, 0])
    assert ours.env_method("snapshot", indices=1) == theirs.env_method("snapshot", indices=1)
    theirs.close()


def test_expert_reports_its_gap():
    make = partial(gym.make, "Floorplan/Expert-v0")
    ours, theirs = FloorplanVecEnv("Floorplan/Expert-v0", 2), DummyVecEnv([make] * 2)
    for envs in (ours, theirs):
        envs.seed(0)
        envs.reset()
    for step in range(32):
        infos, expected = (envs.step(np.full(2, 99 * step))[3] for envs in (ours, theirs))
    assert_same(infos, expected)
    assert infos[0]["gap"] + infos[0]["score"] == pytest.approx(0.9361165)


def test_maskable_ppo_learns_the_same_on_both():
    def train(envs):
        model = MaskablePPO(
            "MultiInputPolicy",
            VecMonitor(envs),
            n_steps=8,
            batch_size=32,
            n_epochs=1,
            policy_kwargs={"net_arch": [8]},
            seed=0,
            device="cpu",
        )
        return model.learn(64)

    ours, theirs = (
        train(FloorplanVecEnv(EASY, 4)),
        train(DummyVecEnv([partial(gym.make, EASY)] * 4)),
    )
    assert [(episode["l"], episode["r"] > 0.5) for episode in ours.ep_info_buffer] == [
        (4, True)
    ] * 16
    torch.testing.assert_close(ours.policy.state_dict(), theirs.policy.state_dict())


def test_unseeded_environments_play_different_designs():
    envs = FloorplanVecEnv(EASY, 4)
    envs.reset()
    assert len({design.name for design in envs.get_attr("design")}) == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FloorplanVecEnv(EASY, copy=False), "leave out copy"),
        (lambda: FloorplanVecEnv(EASY, autoreset_mode="NextStep"), "leave out autoreset_mode"),
        (lambda: FloorplanVecEnv(EASY, action_mode="coordinates").action_masks(), "cannot mask"),
        (lambda: FloorplanVecEnv(EASY).step(np.array([0])), "has not been reset"),
        (lambda: FloorplanVecEnv(EASY).set_attr("order", "area"), "cannot be set"),
        (lambda: FloorplanVecEnv(EASY).env_method("restore"), "acts on the whole batch"),
    ],
)
def test_misuse(call, message):
    with pytest.raises(fe.FloorplanError, match=message):
        call()
