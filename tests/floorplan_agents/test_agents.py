"""The baselines, rollouts, evaluation, and agents by name."""

import re
from collections import Counter
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents import as_placer, evaluate, load_agent
from floorplan_agents.placing import place
from support.designs import random_design


class Corner:
    """A policy that sees the default keys, and takes the first allowed action."""

    def act(self, observation):
        assert set(observation) == {"occupancy", "action_mask", "hint", "netlist", "macros"}
        return observation["action_mask"].argmax()


class Pile:
    """A placer that puts every macro at the origin."""

    def __init__(self):
        self.calls = []

    def place(self, design, *, objective, seconds, seed):
        self.calls.append((design.name, objective, seconds, seed))
        return fe.Placement(design, {macro.name: fe.Position(0, 0) for macro in design.macros})


@pytest.mark.parametrize("objective", ["score", "hpwl"])
@pytest.mark.parametrize("seed", range(6))
def test_greedy_takes_the_best_of_all_allowed_steps(objective, seed):
    greedy = load_agent("greedy")
    design = random_design(np.random.default_rng(seed))
    options = {"grid": 9, "objective": objective, "obs_keys": greedy.obs_keys}
    env = gym.make("Floorplan/Design-v0", design=design, **options)
    (observation, _), terminated = env.reset(), False
    while not terminated:
        here, rewards = env.snapshot(), []
        for action in np.flatnonzero(observation["action_mask"]):
            rewards.append(env.step(action)[1])
            env.restore(here)
        observation, reward, terminated, _, _ = env.step(greedy.act(observation))
        assert reward == pytest.approx(max(rewards), abs=1e-6)


def test_random_draws_evenly_from_the_mask():
    policy, observation = load_agent("random"), {"action_mask": np.array([0, 1, 0, 1, 1], np.int8)}
    counts = Counter(policy.act(observation) for _ in range(900))
    assert set(counts) == {1, 3, 4}
    assert min(counts.values()) > 250


def test_a_policy_names_the_key_that_it_lacks():
    with pytest.raises(fe.FloorplanError, match=r"'action_reward'.*obs_keys"):
        load_agent("greedy").act(gym.make("Floorplan/Easy-v0").reset()[0])


@pytest.mark.parametrize("tier", ["easy", "medium", "hard"])
def test_evaluation_plays_the_tiers_own_episodes(tier):
    env, expected = gym.make(f"Floorplan/{tier.capitalize()}-v0"), []
    for seed in (7, 8, 9):
        (observation, _), terminated = env.reset(seed=seed), False
        while not terminated:
            observation, _, terminated, _, info = env.step(Corner().act(observation))
        expected.append(info["score"])
    result = evaluate(Corner(), tier, episodes=3, seed=7)
    assert [grade.score for grade in result.grades] == pytest.approx(expected)
    assert result.mean_score == pytest.approx(np.mean(expected))
    error = np.std(expected, ddof=1) / 3**0.5
    assert result.summary()["score_standard_error"] == pytest.approx(error)


def test_an_episode_depends_on_its_seed_alone():
    grades = evaluate("random", "hard:1", episodes=3, seed=4).grades
    assert len(set(grades)) == 3
    assert evaluate("random", "hard:1", seed=6).grades == grades[2:]


def test_greedy_beats_random():
    greedy, random = (evaluate(name, "hard", episodes=20) for name in ("greedy", "random"))
    assert greedy.legal_rate == random.legal_rate == 1
    assert greedy.mean_score > random.mean_score + 0.15


def test_a_placer_gets_each_design_and_is_graded():
    pile = Pile()
    result = evaluate(pile, "easy", episodes=2, seed=5, objective="hpwl", seconds=3)
    assert pile.calls == [("easy:5", "hpwl", 3, 5), ("easy:6", "hpwl", 3, 6)]
    assert (result.legal_rate, result.grades[0].violations) == (0, 6)
    evaluate(pile, "easy", episodes=1, reference=True)
    assert pile.calls[-1] == ("easy", "score", None, 0)


def test_only_a_tiers_design_keeps_its_order():
    def order(design, **options):
        placer = as_placer(Corner(), **options)
        return "".join(placer.place(design, objective="score", seconds=None, seed=0).macros)

    easy = fe.load_design("easy")
    assert order(easy) == "ABCD"
    assert order(easy, order="area") == order(replace(easy, nets=())) == "ACBD"


def test_a_placer_gets_a_start_only_if_it_declares_that_it_takes_one():
    class Keeper:
        takes_start = True

        def place(self, design, *, objective, seconds, seed, start, movable):
            return start

    start = as_placer(Corner()).place(design := fe.load_design("easy"))
    assert place(Keeper(), design, "score", None, 0, start=start) == start
    with pytest.raises(fe.FloorplanError, match=r"takes no --start.*takes_start = True"):
        place(Pile(), design, "score", None, 0, start=start)


def test_environment_options_warn_on_a_placer():
    with pytest.warns(fe.FloorplanWarning, match="grid has no effect"):
        as_placer(Pile(), grid=32)


def test_a_callable_makes_the_agent():
    assert isinstance(load_agent("test_agents:Pile"), Pile)


@pytest.mark.parametrize(
    ("agent", "options", "message"),
    [
        ("gready", {}, "did you mean 'greedy'"),
        ("", {}, "no agent or file"),
        ("absent_module:make", {}, "No module named 'absent_module'"),
        ("test_agents:absent", {}, "no attribute 'absent'"),
        ("math:pi", {}, "not callable"),
        ("builtins:dict", {}, "gave {}; return an object with act"),
        ("test_agents:random_design", {}, "with no arguments"),
        (Corner, {}, "give an instance"),
        (3, {}, "not an agent"),
        ("greedy", {"episodes": 0}, "episodes is 0"),
        ("greedy", {"seed": -1}, "seed is -1"),
        ("greedy", {"seconds": float("nan")}, "seconds is nan"),
        ("greedy", {"objective": "speed"}, "objective is 'speed'"),
    ],
)
def test_bad_agents_and_options(agent, options, message):
    with pytest.raises(fe.FloorplanError, match=re.escape(message)):
        evaluate(agent, "easy", **options)


def test_a_placer_must_return_a_placement():
    class Forgetful:
        def place(self, design, **_):
            pass

    with pytest.raises(fe.FloorplanError, match="gave None; return a Placement"):
        evaluate(Forgetful(), "easy")


def test_a_placer_must_place_the_design_that_it_is_given():
    class Stubborn:
        def place(self, design, **_):
            return fe.Placement(fe.load_design("easy:9"), {})

    with pytest.raises(fe.FloorplanError, match="placed 'easy:9'; return one of 'easy:0'"):
        evaluate(Stubborn(), "easy")
