"""`actions_for`: from a placement to the actions that play it."""

import gymnasium as gym
import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents import load_agent
from support.designs import chip, legal_actions

DESIGN = "Floorplan/Design-v1"


def annealed(design, objective, moves=50_000):
    return load_agent("anneal", moves=moves, threads=1).place(design, objective=objective)


def replayed(env, placement, **options):
    for action in fe.actions_for(env, placement, **options):
        assert env.action_space.contains(action)
        _, _, terminated, _, info = env.step(action)
    assert terminated
    return info


@pytest.mark.filterwarnings("ignore::floorplan_env.FloorplanWarning")
@pytest.mark.parametrize(
    "name",
    ["gsrc:n30", "gsrc:n100-course-soft", "mcnc:ami33", "reduced:ibm01", "reduced:ariane133"],
)
def test_the_annealers_placement_of_a_real_design_replays_exactly(name, catalogue_data):
    placement = annealed(fe.load_design(name), "hpwl")
    for action_mode, order in [("exact", "agent"), ("continuous", None)]:
        env = gym.make(DESIGN, design=placement.design, action_mode=action_mode, order=order)
        env.reset()
        info = replayed(env, placement)
        assert info["legal"]
        assert info["hpwl"] == pytest.approx(fe.grade(placement.design, placement).hpwl, rel=1e-9)


@pytest.mark.parametrize("action_mode", ["exact", "continuous"])
def test_halos_fences_and_a_pitch_replay(action_mode):
    placement = annealed(chip(np.random.default_rng(0), 40, 0.6, fenced=True), "hpwl")
    env = gym.make(DESIGN, design=placement.design, action_mode=action_mode)
    env.reset()
    assert replayed(env, placement)["legal"]
    for name, at in env.placement.macros.items():
        wanted = placement.macros[name]
        assert (at.x, at.y, at.orientation) == (
            pytest.approx(wanted.x),
            pytest.approx(wanted.y),
            wanted.orientation,
        )


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("Floorplan/Hard-v0", {}),
        ("Floorplan/Hard-v0", {"action_mode": "coordinates", "order": "area"}),
        (DESIGN, {"design": ["easy", "hard:7"], "grid": 40}),
        (DESIGN, {"design": "hard:7", "order": "agent"}),
        (DESIGN, {"design": "hard:7", "order": "agent", "action_mode": "candidates"}),
    ],
)
def test_whole_number_actions_give_the_same_score(env_id, options):
    placement = annealed(fe.load_design("hard:7"), "score")
    env = gym.make(env_id, **options)
    env.reset(seed=7)
    score = fe.grade(placement.design, placement).score
    assert replayed(env, placement)["score"] == pytest.approx(score)


@pytest.mark.parametrize(
    ("env_id", "options"), [("Floorplan/Hard-v0", {}), (DESIGN, {"design": "hard:7"})]
)
def test_an_episode_of_the_short_list_is_found_again(env_id, options):
    env = gym.make(env_id, action_mode="candidates", **options)
    observation, _ = env.reset(seed=7)
    rng = np.random.default_rng(0)
    for _ in range(12):
        observation, *_, info = env.step(legal_actions(observation["action_mask"], rng))
    placement = env.placement
    env.reset(seed=7)
    assert replayed(env, placement)["score"] == pytest.approx(info["score"])


@pytest.mark.parametrize("action_mode", ["discrete", "candidates", "exact"])
def test_what_no_action_gives_is_refused_unless_the_nearest_will_do(action_mode):
    design = fe.load_design("easy")
    heap = fe.Placement(design, {macro.name: fe.Position(3, 3) for macro in design.macros})
    env = gym.make(DESIGN, design=design, action_mode=action_mode)
    env.reset()
    with pytest.raises(
        fe.FloorplanError, match=r"no action puts '[AB]' at \(3, 3\).*overlaps.*nearest=True"
    ):
        fe.actions_for(env, heap)
    assert not env.placement.macros
    assert replayed(env, heap, nearest=True)["legal"]


def test_the_nearest_on_the_short_list_keeps_most_of_a_placements_worth():
    placement = annealed(fe.load_design("expert:1"), "hpwl")
    env = gym.make(
        DESIGN, design="expert:1", action_mode="candidates", order="agent", objective="hpwl"
    )
    env.reset()
    hpwl = fe.grade(placement.design, placement).hpwl
    assert hpwl < replayed(env, placement, nearest=True)["hpwl"] < 1.6 * hpwl


def test_other_designs_and_other_moments_are_refused():
    placement = annealed(fe.load_design("easy:1"), "score", 1_000)
    env = gym.make("Floorplan/Easy-v0")
    env.reset(seed=2)
    with pytest.raises(fe.FloorplanError, match="placement is of easy:1"):
        fe.actions_for(env, placement)
    env.reset(seed=1)
    with pytest.raises(fe.FloorplanError, match="no position for 'A'"):
        fe.actions_for(env, fe.Placement(placement.design, {}))
    env.step(0)
    with pytest.raises(fe.FloorplanError, match="call reset"):
        fe.actions_for(env, placement)
    inner = gym.make(DESIGN, design="easy:1", action_mode="continuous")
    with pytest.raises(fe.FloorplanError, match="a wrapper changes the actions"):
        fe.actions_for(gym.wrappers.RescaleAction(inner, np.float64(0), np.float64(1)), placement)
    with pytest.raises(fe.FloorplanError, match="no single environment"):
        fe.actions_for(gym.make_vec("Floorplan/Easy-v0", 2), placement)
