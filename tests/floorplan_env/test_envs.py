"""The single environment: the libraries' checkers, every option, its state and its errors."""

import copy
import inspect
import json
import pickle
import re
import subprocess
import sys
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pytest import approx  # noqa: PT013

import floorplan_env as fe
from floorplan_env.envs.options import CHOICES, OPTION_NAMES
from floorplan_env.envs.single import FloorplanEnv
from floorplan_env.envs.snapshot import Snapshot
from floorplan_env.envs.vector import FloorplanVectorEnv
from floorplan_env.kernels.records import Output
from support.designs import ALL_KEYS, assert_same, legal_actions

EASY, HARD, DESIGN = "Floorplan/Easy-v0", "Floorplan/Hard-v0", "Floorplan/Design-v0"
IDS = [env_id for env_id, spec in gym.registry.items() if ":FloorplanEnv" in str(spec.entry_point)]
WORKED_CASE = [0, 4, 60, 63]


def design_of(die, *sizes, **parts):
    macros = [fe.Macro(f"m{i}", *size) for i, size in enumerate(sizes)]
    return fe.Design("d", fe.Die(*die), macros, **parts)


def worked_case(actions=WORKED_CASE, **options):
    env = gym.make(EASY, reference=True, **options)
    env.reset()
    return [env.step(action) for action in actions]


def play(env, steps):
    """Seeded legal steps, with a reset after each ending, and all that they returned."""
    rng, results = np.random.default_rng(0), []
    for _ in range(steps):
        results.append(env.step(legal_actions(env.action_masks(), rng)))
        if results[-1][2]:
            results.append(env.reset())
    return results


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("action_mode", ["discrete", "coordinates"])
@pytest.mark.parametrize("env_id", IDS)
def test_gymnasiums_checker(env_id, action_mode, samples):
    options = {"design": samples / "bookshelf/tiny.blocks"} if env_id == DESIGN else {}
    env = gym.make(env_id, action_mode=action_mode, obs_keys=ALL_KEYS, **options)
    check_env(env, skip_render_check=action_mode == "coordinates")


def test_import_is_light_and_registers():
    code = (
        "import sys, floorplan_env, gymnasium as gym; gym.spec('Floorplan/Hard-v0');"
        "print(sorted({'numba', 'torch', 'pygame', 'pydantic'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_default_spaces():
    env = gym.make(f"floorplan_env:{HARD}")
    assert env.action_space == gym.spaces.Discrete(3200)
    assert {key: (box.shape, box.dtype) for key, box in env.observation_space.items()} == {
        "occupancy": ((40, 40), np.int8),
        "action_mask": ((3200,), np.int8),
        "hint": ((2, 40, 40), np.float32),
        "netlist": ((12, 12), np.float32),
        "macros": ((12, 6), np.float32),
    }


def test_the_return_is_the_final_score():
    _, rewards, terminated, truncated, infos = zip(*worked_case(), strict=True)
    assert (terminated, truncated) == ((False, False, False, True), (False,) * 4)
    assert rewards[0] == approx(0.75 + 0.25 * (0.05 + 0.48 + 0.32 * (1 - 12 / 400)))
    assert sum(rewards) == approx(0.881090, abs=5e-7)
    assert infos[0] == {"clamped": False, "dead_end": False}
    final = {"legal": True, "violations": 0, "hpwl": 8, "area": 63, "score": approx(sum(rewards))}
    assert infos[-1] == infos[0] | final


@pytest.mark.parametrize(
    ("options", "actions", "rewards"),
    [
        ({"reward_mode": "terminal"}, WORKED_CASE, [0, 0, 0, 0.881090]),
        ({"objective": "hpwl"}, WORKED_CASE, [0, -5 / 32, 0, -3 / 32]),
        ({"objective": "hpwl"}, [0, 0, 0], [0, -1 - 1 / 32, -2]),
        ({"objective": "hpwl", "reward_mode": "terminal"}, WORKED_CASE, [0, 0, 0, -8 / 32]),
    ],
)
def test_rewards(options, actions, rewards):
    assert [step[1] for step in worked_case(actions, **options)] == approx(rewards, abs=5e-7)


def test_coordinates_are_the_same_actions():
    triples = [[1, 2, 1], (19, 0, False), np.array([0, 9, 0], np.uint8), [3, 3, True]]
    indices = [441, np.int32(19), np.array(180), np.uint64(463)]
    assert_same(worked_case(triples, action_mode="coordinates"), worked_case(indices))
    env = gym.make(DESIGN, design=design_of((8, 5), (1, 1)), action_mode="coordinates")
    assert env.action_space == gym.spaces.MultiDiscrete([8, 5, 2])


@pytest.mark.parametrize(
    ("orientations", "offered"),
    [(None, "N W"), ("fixed", "N"), ("flip", "N FN FS S"), ("all", "N W S E FN FW FS FE")],
)
def test_orientations(orientations, offered):
    env = gym.make(EASY, orientations=orientations)
    assert env.action_space.n == 400 * len(offered.split())
    for o, name in enumerate(offered.split()):
        env.reset(seed=0)
        env.step((o * 20 + 2) * 20 + 1)
        assert env.placement.macros == {"A": fe.Position(1, 2, name)}


@pytest.mark.parametrize(
    ("env_id", "options", "order"),
    [
        ("Floorplan/Medium-v0", {"reference": True}, "ABCDEFG"),
        ("Floorplan/Medium-v0", {"reference": True, "order": "area"}, "BADGECF"),
        (DESIGN, {"design": "easy"}, "ACBD"),
        (DESIGN, {"design": "medium", "order": "given"}, "ABCDEFG"),
    ],
)
def test_order(env_id, options, order):
    env = gym.make(env_id, **options)
    env.reset()
    for _ in order:
        env.step(0)
    assert "".join(env.placement.macros) == order


def test_connected_order_follows_net_weight():
    nets = [fe.Net([fe.Pin("m1"), fe.Pin("m0")]), fe.Net([fe.Pin("m1"), fe.Pin("m3")], 2)]
    design = design_of((9, 9), (2, 2), (4, 4), (3, 3), (1, 1), nets=nets)
    env = gym.make(DESIGN, design=design, order="connected")
    assert env.reset()[0]["macros"][:, 0] * 9 == approx([4, 1, 2, 3])


@pytest.mark.parametrize(
    ("design", "options", "shape"),
    [
        (design_of((40, 25), (3, 3)), {}, (25, 40)),
        (design_of((40, 25), (3.5, 3)), {}, (80, 128)),
        (design_of((200, 200), (3, 3)), {}, (128, 128)),
        (design_of((200, 200), (199, 199)), {}, (200, 200)),
        (design_of((512, 512), (510, 510)), {}, (256, 256)),
        (design_of((1024, 1024), (1022, 1022)), {}, (512, 512)),
        (design_of((1024, 1024), (1023, 1023)), {}, (512, 512)),
        (design_of((25, 40), (3, 3)), {"grid": 10}, (10, 7)),
        (design_of((40, 25), (10, 10)), {"dead_space": 0.5}, (12, 12)),
    ],
)
def test_grid(design, options, shape):
    assert gym.make(DESIGN, design=design, **options).observation_space["occupancy"].shape == shape


def test_obs_keys_change_no_value():
    everything = worked_case(obs_keys=ALL_KEYS)
    for key in ALL_KEYS:
        expected = [({key: step[0][key]}, *step[1:]) for step in everything]
        assert_same(worked_case(obs_keys=[key]), expected)


@pytest.mark.parametrize("count", [128, 129])
def test_the_netlist_is_on_by_default_up_to_128_macros(count):
    env = gym.make(DESIGN, design=design_of((20, 20), *[(1, 1)] * count))
    assert ("netlist" in env.reset()[0]) == (count == 128)


def test_clamping_and_dead_ends():
    env = gym.make(DESIGN, design=design_of((5, 3), (3, 3), (3, 3)), orientations="fixed")
    env.reset()
    observation, _, _, _, info = env.step(14)
    assert (info, env.placement.macros["m0"].x) == ({"clamped": True, "dead_end": True}, 2)
    assert np.flatnonzero(observation["action_mask"]).tolist() == [0]
    info = env.step(0)[4]
    assert (info["legal"], info["violations"], info["clamped"]) == (False, 1, False)


@pytest.mark.parametrize("steps", [0, 5, 12])
@pytest.mark.parametrize("options", [{"id": HARD}, {"id": DESIGN, "design": "hard:3"}])
def test_restore_returns_to_a_snapshot(options, steps):
    env, other = (gym.make(**options, obs_keys=ALL_KEYS) for _ in range(2))
    observation, _ = env.reset()
    for action in range(steps):
        observation = env.step(250 * action)[0]
    snapshot, placement = env.snapshot(), env.placement

    def future(env):
        return [env.reset() if steps == 12 else (), play(env, 30)]

    expected = future(env)
    for target in (env, other):
        assert_same(target.restore(snapshot), observation)
        assert (target.snapshot(), target.placement) == (snapshot, placement)
        assert_same(future(target), expected)


def test_version_1_snapshot(samples):
    env = gym.make(HARD)
    env.restore(Snapshot(**json.loads((samples / "snapshot-v1.json").read_text())))
    assert env.design == fe.load_design("hard:7")
    assert env.placement.macros == {"A": fe.Position(0, 0), "B": fe.Position(10, 2, "W")}
    env.reset()
    assert env.design.name == "hard:1797772404518060917"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task": "easy"}, "same design and options"),
        ({"version": 2}, "upgrade"),
        ({"design_seed": -1}, "design seed"),
        ({"actions": (3200,)}, "out of range"),
        ({"actions": (-1,)}, "out of range"),
        ({"actions": (0,) * 13}, "number of actions"),
        ({"actions": None}, "actions are None"),
    ],
)
def test_a_bad_snapshot_changes_nothing(changes, message):
    env = gym.make(HARD)
    env.reset(seed=1)
    snapshot = env.snapshot()
    with pytest.raises(fe.FloorplanError, match=message):
        env.restore(replace(snapshot, **changes))
    assert env.snapshot() == snapshot


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("options", [{"id": HARD}, {"id": DESIGN, "design": "hard:3"}])
def test_copies_play_on_alike(options, clone):
    env = clone(gym.make(**options))
    env.reset()
    play(env, 17)
    twin = clone(env)
    assert_same(play(env, 30), play(twin, 30))


@pytest.mark.parametrize(
    ("action_mode", "actions", "message"),
    [
        (
            "discrete",
            [-1, 800, 2**63, 2**70, 1.0, True, "1", None, [1], np.float32(1), np.int8(-1)],
            "is not an integer from 0 to 799",
        ),
        (
            "coordinates",
            [0, [0, 0], [20, 0, 0], [0, -1, 0], [0, 0, 2], [0.0, 0, 0], [0, [0], 0], {"x": 0}],
            "is not three integers [x, y, o] from [0, 0, 0] to [19, 19, 1]",
        ),
    ],
)
def test_a_bad_action_changes_nothing(action_mode, actions, message):
    env = gym.make(EASY, action_mode=action_mode)
    env.reset(seed=0)
    for action in actions:
        with pytest.raises(fe.FloorplanError, match=re.escape(message)):
            env.step(action)
    assert env.snapshot().actions == ()


def test_calls_out_of_order():
    env = gym.make(EASY)
    for call in (lambda: env.step(0), env.action_masks, env.snapshot, lambda: env.design):
        with pytest.raises(gym.error.ResetNeeded, match="has not been reset"):
            call()
    env.reset()
    for action in WORKED_CASE:
        env.step(action)
    for ended in (env, copy.deepcopy(env)):
        with pytest.raises(fe.FloorplanError, match="has ended; call reset"):
            ended.step(0)


@pytest.mark.parametrize(
    "arguments", [{"seed": -1}, {"seed": 1.5}, {"seed": 2**64}, {"options": {"design": "easy"}}]
)
def test_bad_resets(arguments):
    with pytest.raises(fe.FloorplanError, match=next(iter(arguments))):
        gym.make(EASY).reset(**arguments)


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        (EASY, {"ordre": "area"}, "no option 'ordre' (did you mean 'order'?)"),
        (EASY, {"grid": 10}, "the easy tier has no option 'grid'"),
        (EASY, {"order": "size"}, "choose from given, area, connected"),
        (EASY, {"orientations": ["N"]}, "choose from rotate, fixed, flip, all"),
        (EASY, {"action_mode": "xy"}, "choose from discrete, coordinates"),
        (EASY, {"objective": "area"}, "choose from score, hpwl"),
        (EASY, {"reward_mode": "sparse"}, "reward_mode is 'sparse'"),
        (EASY, {"reference": "no"}, "give True or False"),
        (EASY, {"obs_keys": "hint"}, "give a list"),
        (EASY, {"obs_keys": []}, "give a list"),
        (EASY, {"obs_keys": ["mask"]}, "an observation key is 'mask'"),
        (DESIGN, {}, "needs a design"),
        (DESIGN, {"design": "easy", "grid": 0}, "from 1 to 1,024"),
        (DESIGN, {"design": "easy", "grid": 1025}, "from 1 to 1,024"),
        (DESIGN, {"design": design_of((4, 4), (5, 1))}, "'m0' (5 x 1) does not fit the die"),
        (DESIGN, {"design": design_of((4, 4), (1, 1, ["S"]))}, 'use orientations="all"'),
        (DESIGN, {"design": design_of((4, 4), (1, 1, ["N"], fe.Position(0, 0)))}, "is fixed"),
        (DESIGN, {"design": "easy", "terms": len}, "give a list of functions"),
    ],
)
def test_bad_options(env_id, options, message):
    with pytest.raises(fe.FloorplanError, match=re.escape(message)):
        gym.make(env_id, **options)


def test_help_shows_every_option_of_both_constructors():
    def keywords(constructor):
        parameters = inspect.signature(constructor).parameters.values()
        return {p.name: p for p in parameters if p.kind is p.KEYWORD_ONLY}

    single = keywords(FloorplanEnv.__init__)
    assert single == keywords(FloorplanVectorEnv.__init__)
    assert single.keys() == OPTION_NAMES
    for name, values in CHOICES.items():
        assert single[name].default == (None if name == "orientations" else values[0])
    for name in (*OPTION_NAMES, *Output._fields):
        assert f"`{name}" in FloorplanEnv.__init__.__doc__


def test_a_followed_intent_holds_from_the_next_reset():
    intents = [fe.Intent()]
    env = gym.make(EASY).unwrapped
    env.follow_intent(lambda: intents[-1])
    assert env.reset()[1]["intent"] == intents[0].hash
    intents.append(fe.Intent(goals=fe.Goals(power_mw=5)))
    assert env.step(0)[4]["intent"] == intents[0].hash
    assert env.reset()[1]["intent"] == intents[1].hash != intents[0].hash
