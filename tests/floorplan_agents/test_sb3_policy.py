"""A Stable-Baselines3 model as an agent plays as it does in its own environment."""

import json
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers import FlattenObservation
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.vec_env import SubprocVecEnv, VecMonitor, VecNormalize

import floorplan_env as fe
from floorplan_agents import SB3Policy, as_placer
from floorplan_env.sb3 import FloorplanVecEnv
from support.paths import ROOT

EASY, DESIGN = "floorplan_env:Floorplan/Easy-v0", "Floorplan/Design-v0"
DESIGN_V1 = "Floorplan/Design-v1"


def untrained(algorithm, envs):
    policy = "MultiInputLstmPolicy" if algorithm is RecurrentPPO else "MultiInputPolicy"
    sizes = {"buffer_size": 16} if algorithm is DQN else {"n_steps": 64}
    return algorithm(policy, envs, policy_kwargs={"net_arch": [8]}, seed=0, device="cpu", **sizes)


def reloaded(model, **options):
    model.save("model.zip")
    return type(model).load("model.zip", device="cpu", **options)


def own_episode(model, env, normalise=lambda observation: observation):
    """What the model places of `easy:7`, through SB3's own `predict`."""
    (observation, _), ended, state = env.reset(seed=7), False, None
    while not ended:
        masks = {"action_masks": env.unwrapped.action_masks()} if type(model) is MaskablePPO else {}
        action, state = model.predict(normalise(observation), state, deterministic=True, **masks)
        observation, _, ended, _, _ = env.step(action)
    return env.unwrapped.placement.macros


def placed(policy, design="easy:7", seed=0):
    placer = as_placer(policy)
    return placer.place(fe.load_design(design), objective="score", seconds=None, seed=seed).macros


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        (MaskablePPO, {"action_mode": "candidates"}),
        (MaskablePPO, {"action_mode": "candidates", "obs_keys": ["hint"], "orientations": "all"}),
        (MaskablePPO, {"obs_keys": ["occupancy"], "orientations": "fixed"}),
        (PPO, {"action_mode": "coordinates", "obs_keys": ["macros"], "orientations": "flip"}),
        (A2C, {}),
        (DQN, {"action_mode": "candidates"}),
        (RecurrentPPO, {"action_mode": "candidates"}),
    ],
)
def test_a_model_plays_as_in_its_own_environment(algorithm, options, folder):
    model = untrained(algorithm, FloorplanVecEnv(EASY, 2, **options))
    expected = own_episode(model, gym.make(EASY, **options))
    assert placed(SB3Policy(model)) == expected
    assert placed(SB3Policy(reloaded(model))) == expected


@pytest.mark.parametrize(
    "batch",
    [
        lambda options: VecMonitor(FloorplanVecEnv(DESIGN, 2, **options)),
        lambda options: gym.make(DESIGN, **options),
        lambda options: SubprocVecEnv([partial(gym.make, DESIGN, **options)], "fork"),
    ],
)
def test_options_that_no_space_shows_come_from_the_environment_or_keywords(batch, folder):
    hidden = {"order": "connected", "objective": "hpwl", "orientations": "all", "grid": 10}
    shown = {"action_mode": "candidates", "obs_keys": ("action_mask", "candidates")}
    model = untrained(MaskablePPO, batch({"design": "easy:7", **hidden, **shown}))
    assert SB3Policy(model).env_options == shown | hidden
    assert SB3Policy(model, order="area").env_options["order"] == "area"
    assert SB3Policy(reloaded(model)).env_options == shown
    assert SB3Policy(reloaded(model), **hidden).env_options == shown | hidden
    model.get_env().close()


def oblong():
    """A design on a die that is not square, with fewer macros than Medium's."""
    macros = [fe.Macro(name, 2 + i, 3) for i, name in enumerate("abcde")]
    nets = [fe.Net([fe.Pin(a), fe.Pin(b)]) for a, b in ("ab", "bc", "ce", "ad")]
    return fe.Design("oblong", fe.Die(24, 12), macros, nets)


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        (MaskablePPO, {"action_mode": "candidates"}),
        (MaskablePPO, {"action_mode": "candidates", "order": "agent"}),
        (MaskablePPO, {"action_mode": "discrete", "grid": 8}),
        (MaskablePPO, {"grid": 6, "order": "agent", "orientations": "flip"}),
        (MaskablePPO, {"grid": 2, "order": "agent", "obs_keys": ["occupancy", "macros"]}),
        (PPO, {"action_mode": "coordinates", "grid": 8}),
        (PPO, {"action_mode": "continuous"}),
        (PPO, {"action_mode": "continuous", "order": "agent"}),
    ],
)
def test_a_model_of_a_set_plays_an_unseen_design_as_in_its_own_environment(
    algorithm, options, folder
):
    options = {"design": ["easy:1", "medium:2"], "order": "area", "objective": "score", **options}
    model = untrained(algorithm, FloorplanVecEnv(DESIGN_V1, 2, **options))
    unseen = oblong()
    most = model.get_env().get_attr("options")[0].max_macros
    env = gym.make(DESIGN_V1, **options | {"design": lambda _: unseen, "max_macros": most})
    expected = own_episode(model, env)
    assert placed(SB3Policy(model), unseen) == expected
    hidden = {} if options["order"] == "agent" else {"order": "area"}
    assert placed(SB3Policy(reloaded(model), **hidden), unseen) == expected


def test_only_spaces_with_a_row_for_each_macro_limit_the_design():
    def model(mode):
        return untrained(PPO, FloorplanVecEnv(DESIGN_V1, design="easy:1", action_mode=mode))

    assert len(placed(SB3Policy(model("candidates")), "hard:7")) == 12
    with pytest.raises(fe.FloorplanError, match="has 12 macros, and the spaces have rows for 4"):
        placed(SB3Policy(model("continuous")), "hard:7")


def test_a_model_keeps_the_look_ahead_that_it_learnt_with(folder):
    envs = FloorplanVecEnv(DESIGN_V1, design="easy:1", action_mode="candidates", keep_room="all")
    model = untrained(MaskablePPO, envs)
    assert SB3Policy(model).env_options["keep_room"] == "all"
    assert SB3Policy(reloaded(model), keep_room="all").env_options["keep_room"] == "all"


def test_an_environment_that_no_space_shows_is_a_keyword(folder):
    options = {"design": "easy:1", "action_mode": "candidates", "obs_keys": ["candidates"]}
    model = untrained(MaskablePPO, FloorplanVecEnv(DESIGN_V1, **options))
    assert SB3Policy(model).env_options["env"] == "Design-v1"
    assert SB3Policy(reloaded(model), env="Design-v1").env_options["env"] == "Design-v1"
    with pytest.raises(fe.FloorplanError, match="Design-v1"):
        SB3Policy(model, env="Design-v2")


@pytest.mark.parametrize("options", [{}, {"action_mode": "group", "max_group": 3}])
def test_a_model_that_refines_is_refused(options, folder):
    envs = FloorplanVecEnv("Floorplan/Refine-v0", design="easy:1", **options)
    with pytest.raises(fe.FloorplanError, match="learnt on Refine-v0"):
        SB3Policy(reloaded(untrained(MaskablePPO, envs)))


def test_a_tiers_own_order_and_objective_stay_behind():
    usual = untrained(MaskablePPO, FloorplanVecEnv(EASY, 2, action_mode="candidates"))
    assert SB3Policy(usual).env_options.keys().isdisjoint({"order", "objective"})
    chosen = untrained(MaskablePPO, FloorplanVecEnv(EASY, 2, order="area"))
    assert SB3Policy(chosen).env_options["order"] == "area"


def test_only_a_model_of_the_short_list_plays_every_design():
    model = untrained(MaskablePPO, FloorplanVecEnv(EASY, action_mode="candidates"))
    assert "grid" not in SB3Policy(model).env_options
    assert len(placed(SB3Policy(model), "hard:7")) == 12
    with pytest.raises(fe.FloorplanError, match=r"of shape \(4, .*action_mode=.candidates"):
        placed(SB3Policy(untrained(MaskablePPO, FloorplanVecEnv(EASY))), "hard:7")


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_normalised_observations(algorithm, folder):
    make = partial(FloorplanVecEnv, EASY, action_mode="candidates")
    envs = VecNormalize(make())
    model = untrained(algorithm, envs).learn(64)
    env = gym.make(EASY, action_mode="candidates")
    expected = own_episode(model, env, envs.normalize_obs)
    assert expected != own_episode(model, env)
    count = envs.obs_rms["progress"].count
    assert placed(SB3Policy(model)) == expected
    assert envs.obs_rms["progress"].count == count

    with pytest.raises(fe.FloorplanError, match="trained under VecNormalize"):
        SB3Policy(reloaded(model))
    envs.save("statistics.pkl")
    whole = reloaded(model, env=VecNormalize.load("statistics.pkl", make()))
    assert placed(SB3Policy(whole)) == expected
    assert len(placed(SB3Policy(reloaded(untrained(algorithm, make()).learn(64))))) == 4


def test_drawn_actions_follow_the_seed_and_leave_torchs_generator_alone():
    policy = SB3Policy(untrained(MaskablePPO, FloorplanVecEnv(EASY)), deterministic=False)
    before = torch.get_rng_state()
    assert placed(policy, seed=1) == placed(policy, seed=1) != placed(policy, seed=2)
    assert np.array_equal(before, torch.get_rng_state())


def test_what_is_no_model_of_these_environments_is_refused():
    with pytest.raises(fe.FloorplanError, match="load one with its own class"):
        SB3Policy("model.zip")
    with pytest.raises(fe.FloorplanError, match="train a MultiInputPolicy"):
        SB3Policy(PPO("MlpPolicy", FlattenObservation(gym.make(EASY)), device="cpu"))


def test_importing_it_loads_neither_torch_nor_sb3():
    code = "import sys; from floorplan_agents import SB3Policy; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "stable_baselines3"}.intersection(modules)


def test_the_docs_model_enters_the_leaderboard(printed):
    page = (ROOT / "docs/algorithms.md").read_text()
    training, module, command = re.findall(r"^```\w+\n(.*?)^```", page, re.M | re.S)[:3]
    brief = re.sub(r"(?m)^(before|assert).*", "", training).replace("5_000", "1")
    exec(brief, trained := {})  # that it learns is checked with the page's other examples
    Path("my_agent.py").write_text(module)
    printed(f"{command.removeprefix('floorplan ')} --jobs 1")
    cases = json.loads(Path("mine.json").read_text())["cases"]
    assert [case["legal"] for case in cases] == [True] * 3
    env = gym.make("Floorplan/Hard-v0", reference=True, action_mode="candidates")
    own_episode(trained["model"], env)
    assert cases[2]["score"] == fe.grade(env.unwrapped.design, env.unwrapped.placement).score
    assert printed("bench verify mine.json --json")["verified"]
