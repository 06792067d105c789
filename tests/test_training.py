"""The short list, training, and checkpoints."""

import json
import pickle
import shutil

import gymnasium as gym
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import floorplan_env as fe
from designs import legal_actions, random_design
from floorplan_agents import as_placer, evaluate, load_agent
from floorplan_agents.learned import shortlist
from floorplan_agents.learned.checkpoint import LATEST
from floorplan_agents.learned.settings import Settings
from floorplan_agents.task import Task
from floorplan_agents.training import train
from floorplan_agents.training.learner import Learner

SMALL = {"envs": 16, "seed": 3}  # on easy, 64 steps an update


def plain_candidates(observation):
    shape = observation["hint"].shape
    mask, reward = (observation[key].reshape(shape) for key in ("action_mask", "action_reward"))

    def rests(allowed, values, i):
        if i in (0, len(values) - 1) or not allowed[i - 1 : i + 2].all():
            return True
        return values[i] == values[i - 1 : i + 2].max() > values[i - 1 : i + 2].min()

    found = [
        np.ravel_multi_index((o, y, x), shape)
        for o, y, x in np.argwhere(mask)
        if rests(mask[o, y], reward[o, y], x) and rests(mask[o, :, x], reward[o, :, x], y)
    ]
    return sorted(found, key=lambda action: -reward.flat[action])[: shortlist.LENGTH]


@pytest.mark.parametrize("seed", range(25))
def test_the_short_list_against_plain_loops(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    options = {
        "grid": int(rng.integers(1, 16)),
        "orientations": str(rng.choice(["rotate", "fixed", "flip", "all"])),
        "objective": str(rng.choice(["score", "hpwl"])),
    }
    design = random_design(rng)
    env = gym.make("Floorplan/Design-v0", design=design, obs_keys=shortlist.OBS_KEYS, **options)
    (observation, _), terminated = env.reset(), False
    while not terminated:
        batch = {key: array[None] for key, array in observation.items()}
        actions, features = shortlist.shortlist(batch)
        assert actions[actions >= 0].tolist() == plain_candidates(observation)
        assert actions[0, 0] == load_agent("greedy").act(observation)
        with monkeypatch.context() as patch:  # as Python, a read out of bounds raises
            patch.setattr(shortlist, "_compiled", lambda: shortlist._fill)
            np.testing.assert_allclose(shortlist.shortlist(batch).features, features, atol=1e-3)
        assert np.isfinite(features).all()
        observation, _, terminated, _, _ = env.step(legal_actions(observation["action_mask"], rng))


def test_the_short_list_refuses_shapes_that_disagree():
    observation, _ = gym.make_vec("Floorplan/Easy-v0", 2, obs_keys=shortlist.OBS_KEYS).reset()
    for key, array in observation.items():
        with pytest.raises(fe.FloorplanError, match="shapes do not agree"):
            shortlist.shortlist(observation | {key: array[:, 1:]})


def test_training_passes_greedy_on_unseen_designs(tmp_path):
    scores = []
    train("hard", tmp_path, steps=45_000, progress=lambda u: scores.append(u.figures))
    assert scores[1]["episode/score"] < 0.7 < 0.8 < scores[-1]["episode/score"]
    trained, greedy = (evaluate(agent, "hard", seed=1_000) for agent in (tmp_path, "greedy"))
    assert trained.legal_rate == 1
    assert trained.mean_score > greedy.mean_score + 0.01


def test_training_learns_on_a_real_benchmark(data, tmp_path):
    path, updates = data / "gsrc/hard/n100.blocks", []
    train(path, tmp_path, steps=20_000, objective="hpwl", progress=updates.append)
    assert updates[-1].figures["episode/hpwl"] < 0.85 * updates[1].figures["episode/hpwl"]
    assert evaluate(tmp_path, path).legal_rate == 1


def test_on_one_design_a_later_checkpoint_is_never_worse(tmp_path):
    train("hard:1", tmp_path, steps=3_000, checkpoint_every=1, learning_rate=0.05, **SMALL)
    saved = sorted(tmp_path.glob("checkpoints/*"))
    scores = [evaluate(path, "hard:1").mean_score for path in saved]
    assert scores == sorted(scores)
    assert 1 < len(set(scores)) < len(scores)


def test_training_never_meets_an_evaluation_design():
    learner = Learner(Task.load("easy", False, None), Settings(**SMALL), "cpu", 1)
    learner.groups.reset()
    seeds = [int(design.name[5:]) for design in learner.groups.get_attr("design")]
    assert min(seeds) >= 2**32
    assert seeds == [seeds[0]] * 8 + [seeds[8]] * 8 != [seeds[0]] * 16


@pytest.mark.parametrize("task", ["easy", "easy:1"])
def test_a_seed_gives_the_same_bytes_however_the_run_is_cut(tmp_path, task):
    def interrupt(update):
        if update.steps == 128:
            raise KeyboardInterrupt

    train(task, tmp_path / "whole", steps=256, checkpoint_every=128, **SMALL)
    with pytest.raises(KeyboardInterrupt):
        train(task, tmp_path / "cut", steps=256, progress=interrupt, **SMALL)
    halfway = (tmp_path / "whole/checkpoints/step-000000128.safetensors").read_bytes()
    assert (tmp_path / "cut" / LATEST).read_bytes() == halfway
    train(task, tmp_path / "cut", steps=256, resume=True)
    train(task, tmp_path / "other", steps=256, envs=16, seed=4)

    assert (tmp_path / "whole" / LATEST).read_bytes() == (tmp_path / "cut" / LATEST).read_bytes()
    ours, other = (safetensors.numpy.load_file(tmp_path / n / LATEST) for n in ("whole", "other"))
    assert not np.allclose(ours["actor_weight_0"], other["actor_weight_0"])
    logs = EventAccumulator(str(tmp_path / "cut/tensorboard")).Reload()
    assert [event.step for event in logs.Scalars("episode/score")] == [64, 128, 192, 256]


def test_default_folders_count_up_and_resume_the_last(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fe.FloorplanError, match="no run of easy:1"):
        train("easy:1", resume=True)
    folders = [train("easy:1", steps=1, resume=again, **SMALL) for again in (False, False, True)]
    assert [str(folder) for folder in folders] == ["runs/easy_1-1", *["runs/easy_1-2"] * 2]


def test_a_checkpoint_brings_its_options(tmp_path):
    def place(name, **options):
        placer = as_placer(load_agent(tmp_path), **options)
        return placer.place(fe.load_design(name), objective="hpwl", seconds=None, seed=0)

    train("easy", tmp_path, steps=1, reference=True, grid=4, order="area", objective="hpwl")
    assert "".join(place("easy").macros) == "ACBD"
    assert "".join(place("easy", order="given").macros) == "ABCD"
    assert place("easy") == place("easy", grid=4) != place("easy", grid=20)
    assert place("hard") == place("hard", grid=40)
    with pytest.warns(fe.FloorplanWarning, match="trained for hpwl, not for score"):
        evaluate(tmp_path, "easy:1", objective="score")


@pytest.fixture
def run(samples, tmp_path):
    shutil.copy(samples / "checkpoint-v1.safetensors", tmp_path / LATEST)
    return tmp_path


def test_version_1_checkpoints_act_and_resume(run):
    assert evaluate(run, "hard", episodes=5).mean_score == pytest.approx(0.837631, abs=1e-6)
    updates = []
    train("hard", run, steps=61_440 + 1, resume=True, progress=updates.append)
    assert updates[-1].steps == 61_440 + 3_072
    assert updates[-1].figures["episode/score"] > 0.8


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("hard", {}, "already holds a run"),
        ("easy", {"resume": True}, "was on the hard tier, not on the easy tier"),
        ("hard", {"resume": True, "reference": True}, "not on the design 'hard'"),
        ("hard", {"resume": True, "seed": 9}, "has seed 0, not 9"),
        ("hard", {"resume": True, "order": "area"}, "has the default order, not area"),
        ("hard", {"resume": True, "device": "cuda:99"}, "cannot use the device"),
        ("hard", {"resume": True, "device": "gpu"}, "cannot use the device"),
    ],
)
def test_a_refused_run_changes_nothing(run, task, options, message):
    before = (run / LATEST).read_bytes()
    with pytest.raises(fe.FloorplanError, match=message):
        train(task, run, steps=1, **options)
    assert [path.read_bytes() for path in run.iterdir()] == [before]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resume": True}, "holds no checkpoint"),
        ({"grid": 10}, "has its own die and grid"),
        ({"order": "size"}, "order is 'size'"),
        ({"objective": "speed"}, "objective"),
        ({"learning_rat": 0.1}, "learning_rat: unknown field"),
        ({"seconds": 0}, "seconds is 0"),
        ({"envs": 1}, "envs: is 1"),
    ],
)
def test_bad_settings_leave_no_folder(tmp_path, options, message):
    with pytest.raises(fe.FloorplanError, match=message):
        train("easy", tmp_path / "run", steps=1, **options)
    assert not list(tmp_path.iterdir())


def rewritten(path, fields=None, **arrays):
    with safetensors.safe_open(path, "numpy") as file:
        description = json.loads(file.metadata()["floorplan"]) | (fields or {})
    arrays = safetensors.numpy.load_file(path) | arrays
    return safetensors.numpy.save(arrays, {"floorplan": json.dumps(description)})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: b"", "not a whole checkpoint"),
        (lambda path: path.read_bytes()[:-10], "not a whole checkpoint"),
        (lambda path: pickle.dumps({"policy": 1}), "pickled ones are never opened"),
        (lambda path: safetensors.numpy.save({"w": np.ones(1)}), "floorplan-checkpoint"),
        (lambda path: rewritten(path, {"version": 2}), "upgrade"),
        (lambda path: rewritten(path, {"policy": "later-9"}), "upgrade"),
        (lambda path: rewritten(path, {"steps": -1}), "steps"),
        (lambda path: rewritten(path, actor_bias_2=np.float32([np.nan])), "actor_bias_2"),
        (lambda path: rewritten(path, actor_bias_2=np.float32([1, 2])), "actor_bias_2"),
    ],
)
def test_damaged_checkpoints(run, damage, message):
    (run / LATEST).write_bytes(damage(run / LATEST))
    with pytest.raises(fe.FloorplanError, match=f"{LATEST}.*{message}"):
        load_agent(run)
