"""`Refine-v0`: its starts, actions, rewards and best placement."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import floorplan_env as fe
from floorplan_agents import as_placer, load_agent
from floorplan_env.measures import measure, rank
from support.designs import assert_same

REFINE = "Floorplan/Refine-v0"
MODES = ["neighbours", "group", "exact"]


def random_placement(design, seed=0):
    return as_placer(load_agent("random")).place(design, objective="hpwl", seed=seed)


def moved(before, after):
    return {name for name in after.macros if after.macros[name] != before.macros[name]}


@pytest.mark.parametrize("action_mode", MODES)
def test_gymnasiums_checker(action_mode):
    env = gym.make(REFINE, design=["hard:1", "soc:1:24"], action_mode=action_mode, steps=5)
    check_env(env, skip_render_check=True)


def test_a_start_is_a_placement_a_file_a_function_or_the_rules_own(tmp_path):
    design = fe.load_design("hard:7")
    start = random_placement(design, 3)
    fe.save_placement(start, tmp_path / "start.json")
    for options in (
        {"start": start},
        {"design": [start]},
        {"design": "hard:7", "start": tmp_path / "start.json"},
        {"design": "hard:7", "start": random_placement},
    ):
        env = gym.make(REFINE, **options)
        env.reset(seed=3)
        assert env.placement == env.best == start
    env = gym.make(REFINE, design="hard:7")
    env.reset()
    assert fe.grade(design, env.placement).score > 0.8
    env.reset(options={"start": start})
    assert env.placement == start
    with pytest.raises(fe.FloorplanError, match="placement is of hard:7"):
        gym.make(REFINE, design="hard:8", start=start)


def test_the_rules_own_start_is_legal_on_tight_dies():
    chips = fe.ChipGenerator(macros=24, utilisation=0.85)
    envs = gym.make_vec(REFINE, 12, design=chips, steps=2)
    envs.reset(seed=0)
    for _ in range(2):
        assert all(fe.grade(start.design, start).legal for start in envs.placements)
        for _ in range(3):
            envs.step(envs.action_space.sample())


def test_the_rules_own_start_has_its_clusters_around_its_macros(catalogue_data):
    env = gym.make(REFINE, design="ct:toy_macro_stdcell", objective="hpwl")
    guessed = env.netlist
    _, info = env.reset()
    assert env.placement == fe.place_clusters(env.placement)
    assert env.netlist.terminal_positions.tolist() != guessed.terminal_positions.tolist()
    assert info["hpwl"] == pytest.approx(fe.grade(env.design, env.placement).hpwl)


def test_an_illegal_start_is_mended_for_a_reward_of_one_a_violation():
    design = fe.load_design("easy")
    heap = fe.Placement(design, {macro.name: fe.Position(0, 0) for macro in design.macros[:3]})
    env = gym.make(REFINE, start=heap, objective="hpwl", action_mode="group", steps=1)
    _, first = env.reset()
    assert fe.grade(design, env.placement).violations == 3
    _, reward, terminated, _, info = env.step([0, 1, 2, 3])
    assert (terminated, info["legal"], info["best_legal"]) == (True, True, True)
    assert reward == pytest.approx(3 - (info["hpwl"] - first["hpwl"]) / design.hpwl_scale)


def test_only_the_group_moves_and_a_group_may_swap():
    start = random_placement(fe.load_design("expert:1"))
    env = gym.make(REFINE, start=start, action_mode="group", objective="hpwl")
    env.reset()
    env.step([])
    assert env.placement == start
    env.step([3, 32, 5, 3])
    assert moved(start, env.placement) == {env.netlist.macro_names[row] for row in (3, 5)}

    squares = [fe.Macro(name, 1, 1) for name in "ab"]
    design = fe.Design("full", fe.Die(2, 1), squares)
    env = gym.make(REFINE, design=design, action_mode="exact")
    env.reset()
    env.step({"macro": [0, 1], "position": [(0.75, 0.5), (0.25, 0.5)]})
    assert [at.x for at in env.placement.macros.values()] == [1, 0]


def test_neighbours_are_the_nearest():
    macros = [fe.Macro(f"m{x}", 1, 1) for x in (0, 10, 12, 15, 30)]
    nets = [fe.Net([fe.Pin(macro.name), fe.Pin("t")]) for macro in macros]
    design = fe.Design("row", fe.Die(40, 40), macros, nets, [fe.Terminal("t", 40, 40)])
    start = fe.Placement(design, {m.name: fe.Position(int(m.name[1:]), 0) for m in macros})
    env = gym.make(REFINE, start=start)
    env.reset()
    env.step([env.netlist.macro_names.index("m12"), 2])
    assert moved(start, env.placement) == {"m10", "m12", "m15"}


@pytest.mark.parametrize("accept", ["always", "better"])
@pytest.mark.parametrize("objective", ["hpwl", "score", "proxy", "timing"])
def test_each_reward_is_the_objectives_change_and_the_best_is_kept(objective, accept):
    def height(placement):
        return sum(at.y for at in placement.macros.values()) / 1e5

    def worth(placement):
        figure = measure(placement)[objective]
        scale = {"hpwl": -1 / placement.design.hpwl_scale, "score": 1}.get(objective, -1)
        return scale * figure - height(placement)

    options = {"objective": objective, "accept": accept, "terms": [height], "steps": 40}
    env = gym.make(REFINE, design="soc:1:24", **options)
    env.action_space.seed(0)
    env.reset(seed=0)
    worths = [worth(env.placement)]
    rewards = []
    for _ in range(40):
        _, reward, terminated, _, info = env.step(env.action_space.sample())
        worths.append(worth(env.placement))
        rewards.append(reward)
    np.testing.assert_allclose(rewards, np.diff(worths), atol=1e-9)
    assert (min(rewards) < -1e-9) == (accept == "always")
    assert worth(env.best) == pytest.approx(max(worths))
    assert info["best_gain"] == pytest.approx(max(worths) - worths[0])
    assert (terminated, info["terms"]) == (True, pytest.approx(height(env.placement)))


def test_under_an_intent_the_best_is_by_rank_and_a_miss_is_charged():
    design = fe.load_design("hard:7", intent=fe.Intent(goals=fe.Goals(area=480)))
    env = gym.make(REFINE, start=random_placement(design), objective="hpwl", steps=150)
    env.action_space.seed(0)
    _, first = env.reset(seed=0)
    seen = [env.placement]
    total = 0.0
    for _ in range(150):
        _, reward, _, _, info = env.step(env.action_space.sample())
        seen.append(env.placement)
        total += reward
    assert rank(env.best, "hpwl") == pytest.approx(min(rank(one, "hpwl") for one in seen))
    assert rank(env.best, "hpwl").loss > min(rank(one, "hpwl").loss for one in seen)
    assert info["shortfall"] == pytest.approx(fe.verify(env.placement).shortfall)
    shortfall = fe.verify(seen[0]).shortfall
    first_penalty = 0.1 + 0.4 * shortfall / (shortfall + 0.25)
    wires = (first["hpwl"] - info["hpwl"]) / design.hpwl_scale
    assert total == pytest.approx(wires + first_penalty - info["penalty"])


@pytest.mark.parametrize("action_mode", MODES)
def test_a_mixed_batch_is_its_single_environments(action_mode):
    options = {"design": ["easy:1", "soc:1:24", "expert:3"], "action_mode": action_mode, "steps": 7}
    native = gym.make_vec(REFINE, 4, threads=2, **options)
    plain = gym.make_vec(REFINE, 4, "sync", **options)
    native.action_space.seed(0)
    assert_same(native.reset(seed=0)[0], plain.reset(seed=0)[0])
    for _ in range(20):
        actions = native.action_space.sample()
        assert_same(native.step(actions), plain.step(actions))
    assert_same(native.action_masks(), np.stack(plain.call("action_masks")))
    assert native.bests == plain.get_attr("best")


def test_an_episode_has_its_hpwl_on_the_step_at_which_another_ends():
    envs = gym.make_vec(REFINE, 2, design="hard:7", steps=2)
    actions = np.zeros((2, 2), int)
    envs.reset(seed=0)
    envs.step(actions)
    envs.reset(options={"reset_mask": np.array([True, False])})
    _, _, terminated, _, info = envs.step(actions)
    assert terminated.tolist() == [False, True]
    assert info["hpwl"].tolist() == [fe.grade(one.design, one).hpwl for one in envs.placements]


def test_snapshots_and_pickles_return_to_the_same_future():
    env = gym.make(REFINE, design="soc:1:24", steps=12)
    env.action_space.seed(0)
    env.reset(seed=0)
    actions = [env.action_space.sample() for _ in range(12)]
    for action in actions[:5]:
        env.step(action)
    snapshot, copy = env.snapshot(), pickle.loads(pickle.dumps(env))
    future = [env.step(action) for action in actions[5:]]
    best = env.best.macros
    env.restore(snapshot)
    for other in (env, copy):
        assert_same(future, [other.step(action) for action in actions[5:]])
        assert other.best.macros == best


@pytest.mark.parametrize(
    ("action_mode", "action"),
    [
        ("neighbours", 3),
        ("neighbours", [4, 0]),
        ("neighbours", [0, 8]),
        ("neighbours", [0.0, 1]),
        ("group", [1, [2, 3]]),
        ("group", [0] * 9),
        ("exact", {"position": [(0, 0)]}),
        ("exact", {"macro": [0, 1], "position": [(0, 0)]}),
    ],
)
def test_a_malformed_action_is_refused(action_mode, action):
    env = gym.make(REFINE, design="easy", action_mode=action_mode)
    env.reset()
    with pytest.raises(fe.FloorplanError, match="; give "):
        env.step(action)
