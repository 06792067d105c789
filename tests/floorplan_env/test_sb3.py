"""Stable-Baselines3: its checker, and our `VecEnv` against its own."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor

import floorplan_env as fe
from floorplan_env.sb3 import FloorplanVecEnv
from support.designs import assert_same, legal_actions

EASY, DESIGN = "floorplan_env:Floorplan/Easy-v0", "Floorplan/Design-v0"
DESIGN_V1, REFINE = "Floorplan/Design-v1", "Floorplan/Refine-v0"
MIXED = ["easy:1", "medium:2", "hard:3"]
EXACT_TASKS = [
    *(
        pytest.param(
            DESIGN_V1, {"action_mode": mode, "order": order, "grid": 8}, id=f"{mode}-{order}"
        )
        for mode in ("candidates", "discrete", "continuous")
        for order in (None, "agent")
    ),
    *(
        pytest.param(REFINE, {"action_mode": mode, "steps": 5}, id=mode)
        for mode in ("neighbours", "group")
    ),
]
IDS = [env_id for env_id, spec in gym.registry.items() if ":FloorplanEnv" in str(spec.entry_point)]


# The checker takes any array of more than one dimension for an image.
@pytest.mark.filterwarnings("ignore:.*(image|unconventional shape|minimal resolution)")
@pytest.mark.parametrize("action_mode", ["discrete", "coordinates"])
@pytest.mark.parametrize("env_id", IDS)
def test_sb3s_checker(env_id, action_mode, samples):
    options = {"design": samples / "bookshelf/tiny.blocks"} if env_id == DESIGN else {}
    check_env(gym.make(env_id, action_mode=action_mode, **options))


@pytest.mark.filterwarnings("ignore:.*(image|unconventional shape|minimal resolution)")
@pytest.mark.parametrize("design", ["hard:3", MIXED], ids=["one", "mixed"])
@pytest.mark.parametrize(("env_id", "options"), EXACT_TASKS)
def test_sb3s_checker_in_exact_coordinates(env_id, options, design):
    check_env(gym.make(env_id, design=design, **options))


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


def twins(env_id, **options):
    """Our `VecEnv` and SB3's, of three environments each and seeded alike."""
    make = partial(gym.make, env_id, **options)
    both = FloorplanVecEnv(env_id, 3, **options), DummyVecEnv([make] * 3)
    for envs in both:
        envs.seed(4)
    return both


def play_alike(ours, theirs, steps):
    """Take the same random actions in both, and give the last `info` of each episode."""
    ours.action_space.seed(0)
    endings = []
    for _ in range(steps):
        if not isinstance(ours.action_space, gym.spaces.Box):
            assert_same(get_action_masks(ours), get_action_masks(theirs))
        actions = np.array([ours.action_space.sample() for _ in range(ours.num_envs)])
        observation, rewards, done, infos = theirs.step(actions)
        assert_same(ours.step(actions), (observation, rewards, done, infos))
        assert ours.reset_infos == theirs.reset_infos
        endings += [info for info in infos if "terminal_observation" in info]
    return endings


@pytest.mark.parametrize(("env_id", "options"), EXACT_TASKS)
def test_it_equals_sb3s_own_on_a_set_of_designs(env_id, options):
    ours, theirs = twins(env_id, design=MIXED, **options)
    assert_same(ours.reset(), theirs.reset())
    assert {info["design"] for info in play_alike(ours, theirs, 25)} == set(MIXED)
    for name in ("design", "placement", *["best"] * (env_id == REFINE)):
        assert ours.get_attr(name, [2, 0]) == theirs.get_attr(name, [2, 0])
    names = [netlist.macro_names for netlist in theirs.get_attr("netlist")]
    assert [netlist.macro_names for netlist in ours.get_attr("netlist")] == names
    assert VecMonitor(ours).netlist is ours.vector_env.netlist


@pytest.mark.parametrize(
    ("env_id", "options", "kinds"),
    [
        (EASY, {"max_episode_steps": 3}, {True}),
        (DESIGN_V1, {"max_episode_steps": 4, "design": MIXED, "grid": 8}, {True, False}),
        (REFINE, {"max_episode_steps": 3, "design": MIXED}, {True}),
    ],
)
def test_a_truncated_episode_says_so_and_has_no_grade(env_id, options, kinds):
    ours, theirs = twins(env_id, **options)
    assert_same(ours.reset(), theirs.reset())
    endings = play_alike(ours, theirs, 12)
    assert {info["TimeLimit.truncated"] for info in endings} == kinds
    assert all(("legal" in info) != info["TimeLimit.truncated"] for info in endings)


def test_only_a_design_with_a_clock_reports_its_slack():
    ours, theirs = twins(DESIGN_V1, design=["soc:3:24", "hard:3"], action_mode="candidates")
    assert_same(ours.reset(), theirs.reset())
    endings = {info["design"]: "wns_ps" in info for info in play_alike(ours, theirs, 24)}
    assert endings == {"soc:3:24": True, "hard:3": False}


def test_reset_options_choose_designs_once():
    for envs in twins(DESIGN_V1, design=MIXED, action_mode="candidates"):
        envs.set_options([{"design": "hard:9"}, {}, {"design": 2}])
        envs.reset()
        assert [info["design"] for info in envs.reset_infos] == ["hard:9", "hard:3", "hard:3"]
        envs.seed(0)
        envs.reset()
        assert [info["design"] for info in envs.reset_infos] == MIXED


def test_reset_options_choose_a_start():
    design = fe.load_design("easy:5")
    row = {macro.name: fe.Position(0, 5 * i) for i, macro in enumerate(design.macros)}
    for envs in twins(REFINE, design=MIXED):
        envs.set_options({"start": fe.Placement(design, row)})
        envs.reset()
        assert [placement.macros for placement in envs.get_attr("placement")] == [row] * 3


def test_a_curriculum_changes_the_designs_of_later_episodes():
    ours, theirs = twins(DESIGN_V1, design="easy:1", max_macros=12, action_mode="candidates")
    assert_same(ours.reset(), theirs.reset())
    for envs in (ours, theirs):
        envs.env_method("draw_from", ["hard:3"])
    played = [info["design"] for info in play_alike(ours, theirs, 16)]
    assert played == ["easy:1"] * 3 + ["hard:3"] * 3


@pytest.mark.parametrize(("env_id", "options"), EXACT_TASKS)
def test_ppo_learns_the_same_as_under_make_vec_env(env_id, options):
    algorithm = PPO if options["action_mode"] == "continuous" else MaskablePPO
    settings = {"n_steps": 16, "batch_size": 32, "n_epochs": 1, "policy_kwargs": {"net_arch": [8]}}
    options = {"design": MIXED, **options}
    ours, theirs = (
        algorithm("MultiInputPolicy", envs, seed=0, device="cpu", **settings).learn(64)
        for envs in (
            VecMonitor(FloorplanVecEnv(env_id, 2, **options)),
            make_vec_env(partial(gym.make, env_id, **options), 2),
        )
    )
    assert len(ours.ep_info_buffer) == len(theirs.ep_info_buffer) > 0
    torch.testing.assert_close(ours.policy.state_dict(), theirs.policy.state_dict())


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


def reset_with(envs, **options):
    envs.set_options(options)
    envs.reset()


def of_easy(env_id, **options):
    return FloorplanVecEnv(env_id, 2, design="easy", **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: of_easy(DESIGN_V1, action_mode="exact"), 'use "continuous" in Design-v1'),
        (lambda: of_easy(REFINE, action_mode="exact"), '"group" in Refine-v0'),
        (lambda: of_easy(DESIGN_V1, action_mode="continuous").action_masks(), "plain PPO"),
        (lambda: of_easy(DESIGN_V1).env_method("draw_from", "easy", indices=0), "one set"),
        (lambda: reset_with(of_easy(DESIGN_V1), desing=0), "has no option 'desing'"),
        (lambda: reset_with(of_easy(DESIGN_V1), reset_mask=True), "leave out reset_mask"),
        (lambda: reset_with(FloorplanVecEnv(EASY), design=0), "takes no options"),
        (lambda: FloorplanVecEnv(EASY).draw_from("easy"), "use Floorplan/Design-v1"),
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
