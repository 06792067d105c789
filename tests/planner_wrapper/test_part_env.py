"""`Floorplan/Part-v0`: a view of a whole placement, whose reward is the whole's exact gain."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import floorplan_env as fe
from floorplan_env.measures import measure
from planner_wrapper import Goal, load_policy
from planner_wrapper.execution.starts import greedy_start
from planner_wrapper.goals.resolved import cost_of
from support.clustered import small_chip

ID = "planner_wrapper:Floorplan/Part-v0"


def under_corners(name, **goals):
    design = fe.load_design(name)
    mode = fe.Mode.single(design.timing.period_ns)
    corners = fe.Corner("a", mode, 1.01, 0.7), fe.Corner("b", mode, 0.95, 1.4)
    return fe.load_design(design, intent=fe.Intent(fe.Constraints(corners), fe.Goals(**goals)))


def any_allowed(seen, random):
    return random.choice(np.flatnonzero(seen["action_mask"]))


def test_it_conforms():
    check_env(gym.make(ID, design="soc::30").unwrapped, skip_render_check=True)


@pytest.mark.parametrize(
    ("design", "goal"),
    [
        (lambda: "soc:3:60", "WNS >= 0 ps, no more than 2% area increase"),
        (lambda: under_corners("soc:4:60", power_mw=1), "optimise timing"),
        (lambda: "soc:5:40", "reduce congestion by 30%, without hurting timing"),
        (lambda: fe.generate(2, macros=40, utilisation=0.6, fixed=0.1), "minimise area"),
        (lambda: small_chip(np.random.default_rng(0)), "minimise wirelength"),
    ],
)
def test_each_reward_is_the_whole_placement_s_gain(design, goal):
    env = gym.make(ID, design=design(), goal=goal, max_steps=5, keep_arrays=False).unwrapped
    random = np.random.default_rng(0)
    seen, _ = env.reset(seed=0)
    before = first = env.part.goal.evaluate(env.placement)
    for _ in range(18):
        seen, reward, terminated, truncated, _ = env.step(any_allowed(seen, random))
        after = env.part.goal.evaluate(env.placement)
        assert reward == pytest.approx(cost_of(before.rank) - cost_of(after.rank), abs=2e-5)
        assert not after.newly_broken(before)
        before = after
        if truncated:
            seen, _ = env.reset()
        assert not terminated
    assert before.rank < first.rank


def test_each_reset_draws_another_part_of_the_same_placement():
    env = gym.make(ID, design="soc::100", parts=12).unwrapped
    targets = [env.reset(seed=7)[1]["target"]]
    search = env.part.search
    targets += [env.reset()[1]["target"] for _ in range(11)]
    assert env.part.search is search
    assert {target.partition(":")[0] for target in targets} == {"paths", "subsystem", "region"}
    assert len(set(targets)) > 8
    env.reset()
    assert env.design.name != "soc:7:100"


def test_only_the_part_moves():
    env = gym.make(ID, design="soc:7:100", max_steps=12).unwrapped
    seen, _ = env.reset(seed=0, options={"target": "subsystem:cpu/fetch"})
    start = env.placement
    macros = env.design.macros
    part = {macro.name for macro, is_in in zip(macros, env.part.bodies, strict=True) if is_in}
    assert "cpu/fetch" in part
    assert set(env.names) <= part
    assert len(part) < len(macros)
    inner = load_policy().inner
    for _ in range(12):
        seen, _, _, truncated, _ = env.step(inner.act(seen))
    moved = {name for name, at in env.placement.macros.items() if start.macros[name] != at}
    assert truncated
    assert set() < moved <= part
    assert fe.grade(env.design, env.placement).legal


def test_it_ends_when_the_goal_is_met_and_then_starts_afresh():
    start = greedy_start(fe.load_design("soc:7"), None)
    goal = Goal("reduce wirelength", quality={"hpwl": 0.99 * measure(start)["hpwl"]})
    env = gym.make(ID, placement=start, goal=goal, max_steps=50).unwrapped
    seen, _ = env.reset(seed=0, options={"target": "all"})
    random = np.random.default_rng(0)
    terminated = False
    while not terminated:
        seen, _, terminated, _, info = env.step(any_allowed(seen, random))
    assert info["met"]
    with pytest.raises(fe.FloorplanError, match="has ended"):
        env.step(0)
    env.reset()
    assert env.placement.macros == start.macros


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "subsystem:cpu/fetc"}, "did you mean 'cpu/fetch'"),
        ({"target": "region:0,0,-1,5"}, "give all, paths:COUNT"),
        ({"target": "region:0,0,1,1"}, "nothing can move"),
        ({"target": "paths:0"}, "give all"),
        ({"part": "all"}, "only the option 'target'"),
    ],
)
def test_a_bad_target_is_refused(options, message):
    with pytest.raises(fe.FloorplanError, match=message):
        gym.make(ID, design="soc:7").reset(options=options)
