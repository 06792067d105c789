"""The reference tasks, generated designs, and the recorded episodes that pin each `-v0`."""

import hashlib
import json

import gymnasium as gym
import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import floorplan_env as fe
from support.designs import ALL_KEYS

TASKS = {
    "easy": (20, "4x3 5x2 3x4 2x3", "AB CD"),
    "medium": (30, "6x4 5x5 4x3 3x6 7x2 2x4 5x3", "ABC BD CEF DG AEG"),
    "hard": (
        40,
        "8x5 6x6 5x4 4x7 7x3 3x5 6x4 4x4 5x6 3x3 7x5 2x8",
        "ABC BDE CF DGH EI FGJ HIK JKL ADL BFIK",
    ),
}
HASHES = {
    "easy": "dcff89db051aeb2f",
    "medium": "d0f72855fd3090df",
    "hard": "f0221ed0f1071b09",
    "easy:0": "198bf1625d7f7812",
    "medium:7": "4c3246cf1f2503c1",
    "hard:7": "82bad47ba9cc4e8b",
    "hard:4294967296": "82ce761dd00e8549",
    "expert": "8c0d996407096350",
    "expert:7": "be5a338ceccd54e8",
    "expert:4294967296": "e5de00c03930b9fd",
    "expert:7:8": "3286949ba6a4d601",
    "expert:7:1000": "1fbe87979c8c0696",
}
IDS = [env_id for env_id, spec in gym.registry.items() if ":FloorplanEnv" in str(spec.entry_point)]


def make(tier, **options):
    return gym.make(f"Floorplan/{tier.title()}-v0", **options)


@pytest.mark.parametrize("tier", TASKS)
def test_reference_tasks(tier):
    design, (side, sizes, nets) = fe.load_design(tier), TASKS[tier]
    assert (design.die, design.pitch) == (fe.Die(side, side), 1)
    assert " ".join(f"{macro.width:g}x{macro.height:g}" for macro in design.macros) == sizes
    assert design.nets == tuple(fe.Net([fe.Pin(name) for name in net]) for net in nets.split())
    env = make(tier, reference=True)
    for seed in (None, 7, None):
        env.reset(seed=seed)
        assert env.design == design


@pytest.mark.parametrize("tier", TASKS)
def test_generated_designs_have_their_reference_tasks_measures(tier):
    reference = fe.load_design(tier)
    designs = [fe.load_design(f"{tier}:{seed}") for seed in range(100)]
    assert len({design.hash for design in designs}) == 100
    for design in designs:
        assert (design.die, design.pitch) == (reference.die, 1)
        assert [len(set(n.pins)) for n in design.nets] == [len(n.pins) for n in reference.nets]
        names = [macro.name for macro in design.macros]
        assert names == [macro.name for macro in reference.macros]
        assert {pin.node for net in design.nets for pin in net.pins} == set(names)
    for side in ("width", "height"):
        known = [int(getattr(macro, side)) for macro in reference.macros]
        drawn = {getattr(macro, side) for design in designs for macro in design.macros}
        assert drawn == set(range(min(known), max(known) + 1))


@pytest.mark.parametrize("tier", TASKS)
def test_generated_designs_are_solved_by_the_first_legal_cell(tier):
    envs = gym.make_vec(f"Floorplan/{tier.title()}-v0", 1000, obs_keys=["action_mask"])
    observation, _ = envs.reset(seed=0)
    for _ in TASKS[tier][1].split():
        observation, _, _, _, info = envs.step(observation["action_mask"].argmax(axis=1))
    assert info["legal"].all()


@pytest.mark.parametrize("name", HASHES)
def test_pinned_designs(name):
    assert fe.load_design(name).hash[:16] == HASHES[name]


@pytest.mark.parametrize("seed", [7, 2**64 - 1])
@pytest.mark.parametrize("tier", [*TASKS, "expert"])
def test_a_seed_names_the_design_that_is_played(tier, seed):
    env, name = make(tier), f"{tier}:{seed}"
    observation, _ = env.reset(seed=seed)
    assert env.design == fe.load_design(name)
    expected, _ = gym.make("Floorplan/Design-v0", design=name, order="given").reset()
    for key, array in expected.items():
        np.testing.assert_array_equal(observation[key], array)


def drawn_seeds(env):
    return [env.reset() and int(env.design.name.partition(":")[2]) for _ in range(20)]


def test_unseeded_resets_draw_no_evaluation_design():
    first, second = drawn_seeds(make("hard")), drawn_seeds(make("hard"))
    assert len({*first, *second}) == 40
    assert min(first + second) >= 2**32


def test_a_seed_decides_later_resets_whatever_came_before():
    fresh, used = make("hard"), make("hard")
    used.reset()
    for env in (fresh, used):
        env.reset(seed=7)
    seeds = drawn_seeds(fresh)
    assert seeds == drawn_seeds(used)
    assert min(seeds) >= 2**32


def replay(env_id, options, seed, actions):
    """What a recording holds. Float observations are kept as sums weighted by position."""
    env = gym.make(env_id, obs_keys=ALL_KEYS, **options)
    observations, rewards, endings = [env.reset(seed=seed)[0]], [], []
    for action in actions:
        observation, reward, terminated, _, info = env.step(action)
        observations.append(observation)
        rewards.append(reward)
        if terminated:
            endings.append(info | {"design": env.design.hash[:16]})
            observations.append(env.reset()[0])
    digest, sums = hashlib.sha256(), {}
    for key in ALL_KEYS:
        values = np.stack([observation[key] for observation in observations]).ravel()
        if values.dtype == np.int8:
            digest.update(values.tobytes())
        else:
            sums[key] = float(values @ (1.0 + np.arange(values.size) % 97))
    return {"rewards": rewards, "endings": endings, "digest": digest.hexdigest(), "sums": sums}


@pytest.mark.parametrize("env_id", IDS)
def test_recorded_episodes(env_id, samples, monkeypatch):
    """A change that fails here needs a new version of the id, not a new recording."""
    monkeypatch.chdir(samples)
    name = env_id.partition("/")[2].lower()
    recordings = json.loads((samples / "episodes" / f"{name}.json").read_text())
    assert len(recordings) >= 2
    for recorded in recordings:
        found = replay(env_id, recorded["options"], recorded["seed"], recorded["actions"])
        assert found["rewards"] == approx(recorded["rewards"], abs=1e-12)
        assert found["endings"] == [approx(info, abs=1e-9) for info in recorded["endings"]]
        assert found["digest"] == recorded["digest"]
        assert found["sums"] == approx(recorded["sums"], rel=1e-5)
