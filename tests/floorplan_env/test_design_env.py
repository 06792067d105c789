"""`Design-v1`: its actions, orders, sets of designs, netlist and refusals."""

import pickle
from copy import deepcopy
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import floorplan_env as fe
from floorplan_env.measures import measure
from support.designs import assert_same, legal_actions

DESIGN = "Floorplan/Design-v1"
MIXED = ["easy:1", "expert:3", "hard:2", "soc:1:24"]
MODES = ["discrete", "coordinates", "candidates", "exact", "continuous"]


def two_blocks(**parts):
    macros = [fe.Macro("a", 4, 3), fe.Macro.soft("b", 8, (0.5, 2))]
    nets = [fe.Net([fe.Pin("a", 1, 0), fe.Pin("b", 0.5, 0, relative=True), fe.Pin("t")], 2, "n")]
    return fe.Design("two", fe.Die(10, 8), macros, nets, [fe.Terminal("t", 10, 2)], **parts)


def play_first_candidates(env, seed=0):
    env.reset(seed=seed)
    total = 0.0
    terminated = False
    while not terminated:
        _, reward, terminated, _, info = env.step(0)
        total += reward
    return total, info


@pytest.mark.parametrize("order", [None, "agent"])
@pytest.mark.parametrize("action_mode", MODES)
def test_gymnasiums_checker(action_mode, order):
    if (action_mode, order) == ("coordinates", "agent"):
        with pytest.raises(fe.FloorplanError, match="coordinates cannot name a macro"):
            gym.make(DESIGN, design=MIXED, action_mode=action_mode, order=order)
        return
    env = gym.make(DESIGN, design=MIXED, action_mode=action_mode, order=order, grid=16)
    check_env(env, skip_render_check=True)


def test_without_a_design_it_plays_generated_chips():
    env = gym.make(DESIGN)
    assert env.reset(seed=7)[1]["design"] == env.design.name == "chip:7:32"


def test_a_macro_abuts_what_is_in_its_way_in_the_shape_that_was_named():
    env = gym.make(DESIGN, design=two_blocks(), action_mode="exact", order="given")
    env.reset()
    *_, info = env.step({"position": (0.33, 0.25), "orientation": 4})
    assert not info["clamped"]
    *_, info = env.step({"position": (0.5, 0.25), "aspect": 0})
    a, b = env.placement.macros.values()
    assert (a.x, a.y, a.orientation) == (pytest.approx(1.3), 0.5, "FN")
    assert (b.x, b.y, b.width, b.height) == pytest.approx((5.3, 0, 2, 4))
    assert (info["clamped"], info["legal"]) == (True, True)


def test_a_soft_block_is_reshaped_where_a_square_does_not_fit():
    design = fe.Design("flat", fe.Die(13, 7), [fe.Macro.soft("s", 64, (1 / 3, 3))])
    for action_mode in ("discrete", "candidates"):
        env = gym.make(DESIGN, design=design, action_mode=action_mode)
        assert play_first_candidates(env)[1]["legal"]


def test_defaults_are_those_of_the_commands():
    env = gym.make(DESIGN, design=["hard:1", "soc:1", two_blocks()])
    objectives = [env.reset(seed=seed) and env.objective for seed in range(3)]
    assert objectives == ["score", "timing", "hpwl"]
    env.reset(seed=0)
    assert env.netlist.macro_names[:12] == tuple("ABCDEFGHIJKL")


def test_an_order_of_names_comes_first_and_the_rest_largest_first():
    env = gym.make(DESIGN, design="easy", action_mode="candidates", order=["C", "A"])
    play_first_candidates(env)
    rest = sorted("BD", key=lambda name: -env.design.macros["ABCD".index(name)].area)
    assert list(env.placement.macros) == ["C", "A", *rest]
    with pytest.raises(fe.FloorplanError, match="names 'Z', which is no macro"):
        gym.make(DESIGN, design="easy", order=["Z"])


def test_the_agent_picks_a_macro_and_then_its_place_under_one_mask():
    env = gym.make(DESIGN, design="easy", action_mode="candidates", order="agent")
    observation, _ = env.reset()
    for row in (2, 0, 3, 1):
        waiting = np.flatnonzero(observation["macro_mask"])
        assert np.flatnonzero(observation["action_mask"]).tolist() == (32 + waiting).tolist()
        observation, reward, *_ = env.step(32 + row)
        assert (reward, observation["macros"][:, 5].argmax()) == (0, row)
        assert not observation["action_mask"][32:].any()
        observation, _, terminated, *_ = env.step(0)
    assert terminated
    assert list(env.placement.macros) == list("CADB")


def test_picking_a_placed_macro_takes_the_next_and_says_so():
    env = gym.make(DESIGN, design="easy", action_mode="exact", order="agent")
    env.reset()
    clamped = [env.step({"macro": 1, "position": (x, 0.5)})[4]["clamped"] for x in (0.2, 0.8)]
    assert (list(env.placement.macros), clamped) == (["B", "A"], [False, True])


@pytest.mark.parametrize("autoreset_mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("designs", [MIXED, lambda seed: MIXED[seed % 4]])
def test_a_mixed_batch_is_its_single_environments(designs, autoreset_mode):
    options = {"design": designs, "action_mode": "candidates", "max_macros": 40}
    options["obs_keys"] = ["action_mask", "macros", "candidates", "progress", "wirelength"]
    native = gym.make_vec(DESIGN, 5, autoreset_mode=autoreset_mode, threads=2, **options)
    plain = gym.make_vec(DESIGN, 5, "sync", {"autoreset_mode": autoreset_mode}, **options)
    rng = np.random.default_rng(0)
    observation, info = native.reset(seed=4)
    assert_same(observation, plain.reset(seed=4)[0])
    assert info["design"].tolist() == [*MIXED, MIXED[0]]
    assert not observation["macros"][0, 4:].any()
    for _ in range(45):
        actions = legal_actions(observation["action_mask"], rng)
        ours, theirs = native.step(actions), plain.step(actions)
        assert_same(ours[:4], theirs[:4])
        final, expected = (step[4].get("final_info", step[4]) for step in (ours, theirs))
        assert_same(final, {key: expected[key] for key in final})
        assert final.keys() == expected.keys()
        observation = ours[0]


def test_a_reset_picks_a_design_once():
    env = gym.make(DESIGN, design=MIXED)
    choices = [2, np.int64(1), "easy:1", two_blocks(), lambda seed: f"medium:{seed}"]
    names = [env.reset(seed=9, options={"design": one})[1]["design"] for one in choices]
    assert names == ["hard:2", "expert:3", "easy:1", "two", "medium:9"]
    assert {env.reset()[1]["design"] for _ in range(40)} == set(MIXED)
    envs = gym.make_vec(DESIGN, 3, design=np.array(MIXED))
    _, info = envs.reset(options={"design": np.array([2, 1, 0])})
    assert info["design"].tolist() == MIXED[2::-1]


def test_a_name_picks_the_design_that_was_listed_by_it():
    with_halo = fe.load_design("hard:7", halo=1)
    env = gym.make(DESIGN, design=[with_halo, "hard:7"])
    env.reset(options={"design": "hard:7"})
    assert env.design != with_halo
    env = gym.make(DESIGN, design=[with_halo, fe.load_design("hard:7")])
    with pytest.raises(fe.FloorplanError, match=r"at \[0, 1\] of the list are all named"):
        env.reset(options={"design": "hard:7"})


def test_a_flat_designs_grid_covers_all_of_a_tall_one():
    flat, tall = (fe.Design("d", fe.Die(*die), [fe.Macro("a", 2, 2)]) for die in ((8, 4), (4, 8)))
    env = gym.make(DESIGN, design=flat, orientations="fixed")
    observation, _ = env.reset(options={"design": tall})
    assert observation["action_mask"].reshape(4, 8).tolist() == [[1, 1, 0, 0, 0, 0, 0, 0]] * 4
    corner = fe.Placement(tall, {"a": fe.Position(2, 6)})
    env.step(*fe.actions_for(env, corner))
    assert env.placement == corner


def test_a_function_gets_seeds_that_numpy_takes_and_evaluation_does_not_use():
    seeds = []
    env = gym.make(DESIGN, design=lambda seed: seeds.append(seed) or "easy", grid=4)
    env.reset(seed=7)
    for _ in range(30):  # enough to outgrow the tables
        env.reset()
    assert seeds[:2] == [0, 7]
    assert all(2**31 <= seed < 2**32 for seed in seeds[2:])


def test_a_curriculum_changes_later_episodes_and_not_those_under_way():
    envs = gym.make_vec(
        DESIGN, 2, design=["easy:1", "medium:1"], action_mode="candidates", max_macros=12
    )
    envs.reset(seed=0)
    envs.step([0, 0])
    envs.draw_from(lambda seed: "hard:5")
    names = [envs.step([0, 0])[4]["design"].tolist() for _ in range(7)]
    assert names[2:4] == [["easy:1", "medium:1"], ["hard:5", "medium:1"]]
    assert names[-1] == ["hard:5", "hard:5"]


def test_a_refused_reset_changes_nothing():
    env = gym.make(DESIGN, design=["easy:1", "hard:3", "medium:2"], action_mode="candidates")
    env.reset(seed=1)
    env.step(0)
    twin = deepcopy(env)
    with pytest.raises(fe.FloorplanError, match=r"32 macros.*max_macros=32"):
        env.reset(seed=9, options={"design": "expert:1"})
    assert_same(env.step(1), twin.step(1))
    assert [env.reset()[1] for _ in range(8)] == [twin.reset()[1] for _ in range(8)]


@pytest.mark.parametrize("order", [None, "agent"])
def test_snapshots_and_pickles_return_to_the_same_future(order):
    env = gym.make(DESIGN, design=MIXED, action_mode="candidates", order=order)
    env.reset(seed=3)
    for action in (37, 2, 40, 1, 33) if order else (1, 2, 3):
        env.step(action)
    snapshot, copy = env.snapshot(), pickle.loads(pickle.dumps(env))
    future = [env.step(1) for _ in range(17)] + [env.reset()]
    env.restore(snapshot)
    for other in (env, copy):
        assert_same(future, [other.step(1) for _ in range(17)] + [other.reset()])
    with pytest.raises(fe.FloorplanError, match="with the same options"):
        gym.make(DESIGN, design=MIXED).restore(snapshot)


def test_the_netlist_is_sparse_shared_and_named():
    env = gym.make(DESIGN, design=two_blocks(), order=["b"], max_macros=3)
    netlist = env.netlist
    assert (netlist.macro_names, netlist.net_names) == (("b", "a", None), ("n",))
    assert netlist.pin_index.tolist() == [[1, 0], [0, 0]]
    assert netlist.pin_offsets.tolist() == [[0.25, 0], [0.5, 0]]
    assert (netlist.terminal_nets.tolist(), netlist.terminal_positions.tolist()) == (
        [0],
        [[1, 0.25]],
    )
    assert (netlist.edge_index.tolist(), netlist.edge_weight.tolist()) == ([[0, 1], [1, 0]], [2, 2])
    np.testing.assert_allclose(netlist.aspects, [[0.5, 2], [4 / 3, 4 / 3], [0, 0]])
    env.reset()
    env.step(0)
    assert env.netlist is netlist


def test_a_batchs_netlist_gives_each_episodes_wirelength():
    options = {"action_mode": "candidates", "orientations": "fixed", "obs_keys": ["macros"]}
    envs = gym.make_vec(DESIGN, 3, design=["expert:1", "expert:2:20"], **options)
    envs.reset(seed=0)
    for _ in range(20):
        observation, *_ = envs.step([0, 0, 0])
    netlist = envs.netlist
    macros = observation["macros"].reshape(-1, 6)[netlist.pin_index[0]]
    pins = macros[:, 2:4] + macros[:, :2] * (0.5 + netlist.pin_offsets)
    nets = np.flatnonzero(netlist.net_batch == 1)
    spans = [np.ptp(pins[netlist.pin_index[1] == net], axis=0).sum() for net in nets]
    expected = fe.grade(envs.designs[1], envs.placement(1)).hpwl / envs.designs[1].die.width
    assert netlist.net_weights[nets] @ spans == pytest.approx(expected, rel=1e-5)
    assert netlist.macro_batch.tolist() == [0] * 32 + [1] * 32 + [2] * 32
    assert envs.netlist is netlist


def test_dense_observations_are_those_of_the_grid():
    options = {
        "design": "soc:2",
        "order": "area",
        "obs_keys": ["netlist", "terminal_pull", "macros"],
    }
    ours, grids = (gym.make(name, **options).reset()[0] for name in (DESIGN, "Floorplan/Design-v0"))
    for key in grids:
        np.testing.assert_allclose(ours[key], grids[key], atol=1e-6)


@pytest.mark.parametrize("reward_mode", ["dense", "terminal"])
@pytest.mark.parametrize("objective", ["score", "proxy", "timing"])
def test_the_return_is_the_whole_objective_with_clusters_and_terms(objective, reward_mode):
    def height(placement):
        return sum(at.y for at in placement.macros.values()) / 1000

    clusters = [fe.Cluster("c", 1, 1)]
    design = two_blocks(clusters=clusters, timing=fe.DesignTiming(1.0, 0.1))
    design = replace(design, nets=[*design.nets, fe.Net([fe.Pin("c"), fe.Pin("a")])])
    options = {"objective": objective, "terms": [height], "reward_mode": reward_mode}
    env = gym.make(DESIGN, design=design, action_mode="candidates", **options)
    total, info = play_first_candidates(env)
    measured = measure(env.placement)
    sign = 1 if objective == "score" else -1
    assert total == pytest.approx(sign * measured[objective] - height(env.placement))
    assert (info["hpwl"], info[objective]) == pytest.approx((measured["hpwl"], measured[objective]))


@pytest.mark.parametrize(("area", "met"), [(1600, True), (100, False)])
def test_an_intent_binds_landings_and_charges_for_a_miss(area, met):
    fence = fe.Region(fe.Fence("right", [(20, 0, 20, 40)]), macros=["A", "B"])
    intent = fe.Intent(fe.Constraints(regions=[fence]), fe.Goals(area=area))
    env = gym.make(DESIGN, design="hard:7", action_mode="candidates", intent=intent)
    total, info = play_first_candidates(env)
    assert min(env.placement.macros[name].x for name in "AB") >= 20
    assert (info["met"], fe.verify(env.placement).met, info["intent"]) == (met, met, intent.hash)
    assert (info["penalty"] == 0) == met
    assert total == pytest.approx(info["score"] - info["penalty"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": []}, "empty list"),
        ({"design": {"easy", "hard"}}, "give sorted"),
        ({"design": [3]}, "give a Design"),
        ({"design": "hard:1", "max_macros": 5}, "max_macros=12"),
        ({"design": two_blocks(blockages=[fe.Blockage(0, 0, 8, 8)])}, "area|does not fit"),
        ({"design": fe.Design("d", fe.Die(3, 3), [fe.Macro("a", 4, 1)])}, "does not fit the die"),
        ({"design": "hard:1", "halo": 5}, "need an area of"),
        ({"design": "easy", "action_mod": "exact"}, "did you mean 'action_mode'"),
        ({"design": "easy", "order": ["A", "A"]}, "each once"),
        ({"design": "easy", "objective": "area"}, "objective is 'area'"),
        ({"design": "expert:0:2000", "num_envs": 100_000}, "past the limit of 4 GiB"),
    ],
)
def test_what_cannot_be_played_is_refused(options, message):
    with pytest.raises(fe.FloorplanError, match=message):
        gym.make_vec(DESIGN, **options)


@pytest.mark.parametrize(
    "action",
    [
        3,
        {},
        {"position": (0.5,)},
        {"position": np.array([0.5, np.nan]), "orientation": 0, "aspect": np.zeros(1)},
        {"position": np.zeros(2), "orientation": 8, "aspect": np.zeros(1)},
        {"position": np.zeros(2), "orientation": 0.5},
        {"position": np.zeros(2), "macro": 0},
        np.full(4, -1.0),
    ],
)
def test_a_malformed_exact_action_is_refused_and_places_nothing(action):
    env = gym.make(DESIGN, design="easy", action_mode="exact")
    env.reset()
    with pytest.raises(fe.FloorplanError, match="; give "):
        env.step(action)
    assert not env.placement.macros
