"""The learned policies of both levels: their files, their training, and the shipped ones."""

import shutil
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import floorplan_env as fe
from floorplan_bench import planning as bench
from planner_wrapper import Goal, Planner, load_policy
from planner_wrapper.learned.networks import forward, layers_in
from planner_wrapper.learned.policy import read_file
from planner_wrapper.options.library import library
from planner_wrapper.training import problems, run
from planner_wrapper.training.learner import Learner, first_arrays
from planner_wrapper.training.rollouts import CALL_WIDTH, Choices, Rollout

V0 = "planner_wrapper:Floorplan/Options-v0"
V1 = "planner_wrapper:Floorplan/Options-v1"
CLOSE = Goal("Optimize timing", {"area_budget_pct": 5.0}, {"timing_slack_ps": -20})
SHORTER = Goal("Optimize timing", quality={"timing_slack_ps": -2, "hpwl": 112_000})


@pytest.fixture
def small_problems(monkeypatch):
    monkeypatch.setattr(problems, "MACROS", (24, 30))
    monkeypatch.setattr(problems, "MOST_WORK", 120_000)
    monkeypatch.setattr(run, "EPISODES", 2)
    monkeypatch.setattr("planner_wrapper.training.learner.FITS", 5)


def test_training_is_seeded_and_resumes_where_it_stopped(folder, small_problems):
    def interrupt(share, note):
        raise KeyboardInterrupt

    run.train_options("whole.safetensors", steps=14)
    with pytest.raises(KeyboardInterrupt):
        run.train_options("cut.safetensors", steps=14, progress=interrupt)
    assert read_file("cut.safetensors")[1]["steps"] < 14
    with pytest.raises(fe.FloorplanError, match="is a run with the seed 0"):
        run.train_options("cut.safetensors", steps=14, seed=1, resume=True)
    with pytest.raises(fe.FloorplanError, match="holds an unfinished run"):
        run.train_options("cut.safetensors", steps=14)
    run.train_options("cut.safetensors", resume=True)
    assert (folder / "cut.safetensors").read_bytes() == (folder / "whole.safetensors").read_bytes()
    assert (folder / "cut.curve.png").read_bytes().startswith(b"\x89PNG")

    result = Planner(policy="cut.safetensors").execute(Planner().plan(CLOSE), "soc:7:30")
    assert result.placement


def test_an_update_favours_what_was_worth_more_at_both_levels():
    random = np.random.default_rng(0)

    # At both levels, it pays to choose what has 1 as its first input.
    bodies = np.zeros((200, 4, 20), np.float32)
    bodies[:, 0, 0] = 1
    actions = random.integers(40, size=200)
    inner = Choices(bodies, np.ones((200, 40), np.int8), actions, np.where(actions < 10, 1, -0.3))
    # A call that pays only through the next one, whose state it changes, must count too.
    calls = np.zeros((100, 2, CALL_WIDTH), np.float32)
    calls[:50, 0, 0] = calls[:50, 1, -3] = calls[:50, 1, -2] = calls[:, 1, -1] = 1
    learner = Learner(first_arrays(0))
    learner.update([Rollout(calls.reshape(200, -1), inner, False, True, 0.0)], 0.0, random)

    def scores(prefix, inputs):
        return forward(layers_in(learner.arrays(), prefix), inputs).mean(axis=1)

    paying, other = scores("inner.", bodies[0, :2])
    assert paying > other
    paying, other = scores("outer.", calls[[0, -1], 0, :-2])
    assert paying - other == pytest.approx(1, abs=0.3)


def test_files_that_cannot_be_played_or_resumed_are_refused(folder, samples):
    (folder / "junk.safetensors").write_bytes(b"nonsense")
    with pytest.raises(fe.FloorplanError, match="no policy over options"):
        load_policy("junk.safetensors")
    old = shutil.copy(samples / "options-policy-v1.safetensors", folder)
    with pytest.raises(fe.FloorplanError, match="no run to resume"):
        run.train_options(old, resume=True)


def test_a_released_policy_plays_as_it_did(samples):
    path = samples / "options-policy-v1.safetensors"
    env, policy = gym.make(V0), load_policy(path)
    assert env.unwrapped.action_names[policy.act(env.reset(seed=7)[0])] == "refine-wirelength"
    planner = Planner(policy=path)
    result = planner.execute(planner.plan("WNS >= -100 ps"), env.unwrapped.placement)
    assert result.goal_met


def test_a_policy_of_version_2_plays_both_levels(samples):
    policy = load_policy(samples / "options-policy-v2.safetensors")
    env = gym.make(V1, design="soc:7:30", **policy.env_options)
    seen, _ = env.reset(seed=0)
    assert seen["action_mask"][policy.act(seen)]
    part = gym.make("planner_wrapper:Floorplan/Part-v0", design="soc:7:30")
    seen, _ = part.reset(seed=0)
    assert seen["action_mask"][policy.inner.act(seen)]


def test_the_shipped_policy_beats_random_options():
    cases = [bench.case_of("soc:{}:120", seed, CLOSE) for seed in range(1_000_000, 1_000_003)]
    learned, random = (
        sum(bench.planned(case, Planner(policy=name), "work <= 400000").met for case in cases)
        for name in ("learned", "random")
    )
    assert learned > random


@pytest.mark.parametrize(
    ("name", "source", "goal"),
    [("refine-critical", "soc:{}", CLOSE), ("refine-part", "soc:{}:90", SHORTER)],
)
def test_a_tool_that_fails_at_random_is_recovered_from(name, source, goal):
    case = bench.case_of(source, 1_000_000, goal)
    planner = Planner([bench.faulty(replace(library()[name], patience_sec=0.5), 0)])
    runs = [
        bench.planned(case._replace(seed=seed), planner, "tool_calls <= 99") for seed in range(2)
    ]
    assert [(one.met, one.broken) for one in runs] == [(True, False)] * 2
    assert "recovered" in {one.status for one in runs}


def test_the_shipped_policy_legalises_and_needs_no_nets():
    design = replace(fe.load_design("soc:7"), nets=())
    heap = fe.Placement(design, {macro.name: fe.Position(0, 0) for macro in design.macros})
    env = gym.make(V1, placement=heap, goal="minimise area").unwrapped
    policy = load_policy()
    seen, _ = env.reset(seed=0)
    action = policy.act(seen)
    assert env.request_of(action).option == "legalise"
    seen, *_ = env.step(action)
    assert library()[env.request_of(policy.act(seen)).option].improves
    with pytest.raises(fe.FloorplanError, match="play Floorplan/Options-v1"):
        policy.act(gym.make(V0).reset(seed=0)[0])
