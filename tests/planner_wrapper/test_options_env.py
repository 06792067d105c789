"""`Floorplan/Options-v0` and `Options-v1`, one at a time and in batches."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_for_sb3

import floorplan_env as fe
from planner_wrapper import IntentStore, PinIntent, Planner, load_policy
from planner_wrapper.execution import candidates
from support.planning import GOAL, START, at, scripted

V1 = "planner_wrapper:Floorplan/Options-v1"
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


def test_v1_conforms_and_draws_large_designs():
    env = gym.make(V1, design="soc::30").unwrapped
    check_env(env, skip_render_check=True)
    env = gym.make(V1).unwrapped
    env.reset(seed=7)
    assert env.design.name == "soc:7:200"


def test_a_candidate_runs_its_option_on_its_target_with_its_effort():
    env = gym.make(V1, design="soc:7:60").unwrapped
    seen, _ = env.reset(seed=0)
    first = len(env.action_names)
    offered = first + np.flatnonzero(seen["action_mask"][first:])
    requests = [env.request_of(action) for action in offered]
    kinds = {str(request.inputs.get("target")).partition(":")[0] for request in requests}
    assert kinds == {"None", "all", "paths", "subsystem", "region"}

    action, request = next(
        pair for pair in zip(offered, requests, strict=True) if "region" in str(pair[1].inputs)
    )
    x, y, width, height = map(float, request.inputs["target"].partition(":")[2].split(","))
    before = env.placement
    seen, _, _, _, info = env.step(action)
    moved = [at for name, at in env.placement.macros.items() if before.macros[name] != at]
    assert moved
    assert all(x <= at.x <= x + width and y <= at.y <= y + height for at in moved)
    assert info["duration"] == env.episode.work_of(request) == 25_000
    assert seen["candidates"][action - first, candidates.column("option_calls")] > 0


def test_the_candidates_follow_a_roll_back():
    env = gym.make(V1, placement=START, goal=GOAL, options=[scripted("mine", 1)[0]]).unwrapped
    env.reset(seed=0)
    first = len(env.action_names)
    assert not env.step(env.action_names.index("mine"))[0]["action_mask"][first:].any()
    env.episode.roll_back()
    assert env.action_masks()[first:].any()
    env.close()


@pytest.mark.parametrize("subject", ["wirelength", "area", "congestion"])
def test_v1_serves_each_objective_on_a_design_with_no_clock(subject):
    design = fe.generate(3, macros=40, utilisation=0.5)
    env = gym.make(V1, design=design, goal=f"minimise {subject}", budget=100_000).unwrapped
    policy = load_policy()
    seen, _ = env.reset(seed=0)
    start = env.episode.best
    has_ended = False
    while not has_ended:
        seen, _, _, has_ended, _ = env.step(policy.act(seen))
    assert env.episode.best.rank < start.rank
    assert fe.grade(design, env.placement).legal


@pytest.mark.parametrize(
    ("name", "options"), [("Options-v1", {"budget": 60_000}), ("Part-v0", {"max_steps": 2})]
)
def test_a_batch_plays_as_its_episodes_would_one_by_one(name, options):
    def play(**how):
        env = gym.make_vec(
            f"planner_wrapper:Floorplan/{name}", 3, design="soc::30", **options, **how
        )
        seen, _ = env.reset(seed=5)
        rewards = []
        for _ in range(5):
            last = seen["action_mask"].shape[1] - 1
            actions = last - seen["action_mask"][:, ::-1].argmax(axis=1)
            seen, reward, _, _, _ = env.step(actions)
            rewards.append(reward.tolist())
        env.close()
        return rewards, seen["action_mask"].tolist()

    threaded = play(workers=3)
    assert threaded == play(vectorization_mode="sync")
    assert np.any(threaded[0])


def test_a_batch_refuses_a_bad_action_before_any_episode_steps():
    env = gym.make_vec(V1, 2, design="soc:7:30")
    env.reset(seed=0)
    with pytest.raises(fe.FloorplanError, match="the action is 999"):
        env.step([5, 999])
    with pytest.raises(fe.FloorplanError, match="give 2"):
        env.step([5])
    assert [episode.work for episode in env.get_attr("episode")] == [0, 0]
