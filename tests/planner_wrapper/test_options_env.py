"""`Floorplan/Options-v0`, and the policies that are trained in it."""

from dataclasses import replace

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env
from planner_wrapper.learned.training import train_options
from stable_baselines3.common.env_checker import check_env as check_for_sb3

import floorplan_env as fe
from floorplan_bench import planning as bench
from planner_wrapper import IntentStore, PinIntent, Planner
from planner_wrapper.learned.policy import OptionsPolicy
from planner_wrapper.options.library import library
from support.planning import GOAL, START, at, scripted

ID = "planner_wrapper:Floorplan/Options-v0"


def make(*acts, **options):
    env = gym.make(ID, placement=START, goal=GOAL, options=[scripted("mine", *acts)[0]], **options)
    return env, env.unwrapped.action_names.index


def test_it_conforms_and_draws_unseen_designs():
    env = gym.make(ID).unwrapped
    check_env(env, skip_render_check=True)
    check_for_sb3(env, warn=False)
    env.reset(seed=7)
    assert env.design.name == "soc:7"
    env.reset()
    assert int(env.design.name.removeprefix("soc:")) >= 2**32


def test_an_episode():
    env, index = make(15, 1, 5, budget=10**6)
    seen, _ = env.reset(seed=0)
    assert (seen["action_mask"][0], seen["margins"][1, 0]) == (0, pytest.approx(-1))
    seen, reward, _, _, info = env.step(index("mine"))
    assert reward == pytest.approx(0.5 + 0.1 * 0.505 - 0.5 * 100 / 10**6)
    assert (info["duration"], info["verdict"], info["met"]) == (100, "on-track", False)
    assert not env.step(index("verify"))[2]

    seen, reward, _, _, info = env.step(index("mine"))
    assert (seen["critic"].tolist(), seen["action_mask"][0]) == ([0, 0, 1], 1)
    assert (reward, env.unwrapped.placement) == (pytest.approx(-0.05005), at(15))
    assert env.step(0)[0]["margins"][0].min() >= 0
    env.step(index("mine"))
    _, reward, terminated, _, info = env.step(index("verify"))
    assert (terminated, reward > 0.9, info["timing_slack_ps"]) == (True, True, pytest.approx(50))
    with pytest.raises(fe.FloorplanError, match="has ended"):
        env.step(0)


def test_budgets_truncate_and_masked_actions_do_nothing():
    env, index = make(15, budget=150, tool_capabilities=["iPL"])
    assert not env.reset()[0]["action_mask"][index("estimate-skew")]
    assert env.step(index("estimate-skew"))[4]["duration"] == 0
    assert not env.step(index("mine"))[3]
    seen, _, _, truncated, info = env.step(index("mine"))
    assert (truncated, info["duration"], seen["budget"][0]) == (True, 50, 0)
    env.reset()
    with pytest.raises(fe.FloorplanError, match="the action is 99"):
        env.step(99)


def test_the_intent_is_frozen_until_the_next_reset(folder):
    store = IntentStore("s.db")
    env = PinIntent(make(15)[0], store)
    first = env.reset()[1]["intent"]
    second = store.store("floorplan", b"constraints.clock_period_ns = 9").hash
    assert (env.step(0)[4]["intent"], env.reset()[1]["intent"]) == (first, second)
    assert env.unwrapped.episode.best.met


def test_a_policy_of_ones_own_drives_a_plan():
    option, calls = scripted("mine", 5)

    class Mine:
        def act(self, observation):
            names = make(1)[0].unwrapped.action_names
            return names.index("verify" if observation["standing"][0] else "mine")

    planner = Planner([option], policy=Mine())
    result = planner.execute(planner.plan(GOAL), START)
    assert (result.status, result.placement, len(calls)) == ("completed", at(5), 1)


def test_training_is_seeded_and_its_file_plays(folder):
    for name in "ab":
        train_options(f"{name}.safetensors", steps=8, budget=30_000)
    assert (folder / "a.safetensors").read_bytes() == (folder / "b.safetensors").read_bytes()
    seen, _ = gym.make(ID).reset(seed=1)
    assert seen["action_mask"][OptionsPolicy.load("a.safetensors").act(seen)]
    (folder / "b.safetensors").write_bytes(b"nonsense")
    with pytest.raises(fe.FloorplanError, match="no policy over options"):
        OptionsPolicy.load("b.safetensors")


def test_the_shipped_policy_beats_random_options():
    cases = list(bench.reachable(4))
    learned, random = (
        sum(bench.at_budget(case, name, 100_000, -50).met for case in cases)
        for name in ("learned", "random")
    )
    assert learned > random


def test_a_tool_that_fails_at_random_is_recovered_from():
    (case,) = bench.reachable(1)
    option = bench.faulty(replace(library()["refine-critical"], patience_sec=0.5), 0)
    runs = [bench.planned(case._replace(seed=seed), Planner([option])) for seed in range(4)]
    assert [(run.met, run.broken) for run in runs] == [(True, False)] * 4
    assert "recovered" in {run.status for run in runs}


def test_a_released_policy_plays_as_it_did(samples):
    env, policy = gym.make(ID), OptionsPolicy.load(samples / "options-policy-v1.safetensors")
    assert env.unwrapped.action_names[policy.act(env.reset(seed=7)[0])] == "refine-wirelength"
