"""Training on sets of designs, with held-out ones, and playing the exact short list."""

import shutil
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import floorplan_env as fe
from floorplan_agents import as_placer, evaluate, load_agent
from floorplan_agents.learned.checkpoint import LATEST, load_checkpoint
from floorplan_agents.learned.settings import GROUP, Settings
from floorplan_agents.task import Task, TaskSet
from floorplan_agents.training import train
from floorplan_agents.training.experience import SetBatches
from floorplan_agents.training.ppo import Learner
from floorplan_env.errors import InputError
from support.shortcuts import skip_pictures

SMALL = {"envs": 16, "width": 8, "seed": 3}


@pytest.fixture(autouse=True)
def few_designs_of_a_family(monkeypatch):
    monkeypatch.setattr("floorplan_agents.training.validation.FAMILY_DESIGNS", (2, 2))


@pytest.fixture
def no_pictures(monkeypatch):
    skip_pictures(monkeypatch)


def learner_on(sources, held_out=(), **settings):
    tasks = TaskSet.load(sources, False, {})
    settings = Settings(exact=True, **SMALL | settings)
    return Learner(SetBatches(tasks, TaskSet(held_out), settings), settings, "cpu", 1)


def test_a_policy_gains_on_designs_that_it_never_saw(tmp_path, no_pictures):
    updates = []
    held_out = ["hard:1", "hard:2", "hard:3", "hard:4"]
    train(["medium", "hard"], tmp_path, held_out=held_out, steps=9_000, progress=updates.append)
    assert updates[-1].figures["held_out/legal"] == 1
    assert updates[-1].figures["held_out/gain"] > 0.01
    assert updates[-1].figures["held_out/gain"] > updates[1].figures["held_out/gain"]


def test_each_design_counts_alike_and_no_step_is_padding():
    learner = learner_on(["chip:1:10", "chip:2:40"], objective="hpwl")
    rollouts = learner.play(1)
    designs = [fe.load_design(name) for name in ("chip:1:10", "chip:2:40")]
    movable = [[macro.fixed is None for macro in design.macros] for design in designs]
    small, large = map(sum, movable)
    assert learner.steps_per_update == GROUP * (small + large)
    parts = [
        part for one in learner.minibatches(rollouts, np.random.default_rng(0)) for part in one
    ]
    weights = []
    for rollout, flags in zip(rollouts, movable, strict=True):
        assert (rollout.inputs["macro"] == np.flatnonzero(np.sort(flags))[:, None]).all()
        own = [part for part in parts if part.rollout is rollout]
        assert sorted(np.concatenate([part.rows for part in own])) == list(range(sum(flags)))
        weights.append(sum(part.weight * len(part.rows) for part in own) * rollout.advantages.std())
    assert weights[0] == pytest.approx(weights[1], rel=1e-4)


def test_every_member_gets_its_turn_and_a_held_out_design_is_drawn_again():
    def played(learner, updates):
        names = []
        for number in updates:
            names += [one.episodes.placement(0).design.name for one in learner.play(number)]
        return names

    names = played(learner_on(["easy:1", "easy:2", "easy"]), (1, 2, 3))
    assert names[:2] == names[3:5] == ["easy:1", "easy:2"]
    assert names[2] != names[5]
    drawn = Task.load(replace(fe.load_design(names[2]), name="copy"), False, {})
    assert names[2] not in played(learner_on(["easy:1", "easy:2", "easy"], (drawn,)), (1, 2))


def test_a_run_is_the_same_however_it_is_cut_and_whatever_is_held_out(folder, no_pictures):
    fe.save_design(fe.load_design("medium:1"), "held.json")
    tasks = ["chip::10-14", "easy:1"]
    train(tasks, "whole", held_out="held.json", steps=700, **SMALL)
    train(tasks, "cut", held_out=[Path("held.json")], steps=300, **SMALL)
    train(tasks, "cut", steps=700, resume=True)
    train(tasks, "again", config="whole/settings.toml")
    whole = Path("whole", LATEST).read_bytes()
    assert whole == Path("cut", LATEST).read_bytes() == Path("again", LATEST).read_bytes()

    other = load_checkpoint(train(tasks, "other", held_out="hard", steps=700, **SMALL))
    arrays = load_checkpoint(Path("whole")).arrays
    assert len(arrays["gains"]) > 1
    assert all((other.arrays[name] == arrays[name]).all() for name in arrays.keys() - {"gains"})

    with pytest.raises(InputError, match=r"held out medium:1 .*, not hard; hold out the same"):
        train(tasks, "cut", held_out="hard", resume=True)
    with pytest.raises(InputError, match=r"was on chip::10-14, easy:1 .*, not on chip::10-14;"):
        train(tasks[0], "cut", resume=True)


def test_the_command_shows_held_out_designs_beside_greedy(call, printed):
    command = "train easy:1 medium:1 --held-out hard:1 --start pretrained --envs 64 --steps 500"
    status, out, err = call(f"{command} --out run")
    assert status == 0
    assert "held out +" in err
    assert [line.split()[:3] for line in out.splitlines() if line.startswith("hard:1")] == [
        ["hard:1", "held", "out"]
    ]
    assert Path("run/curve.png").read_bytes().startswith(b"\x89PNG")

    row = printed(f"{command} --out run --resume --json")["designs"][-1]
    played = printed("eval hard:1 --agent run --json")["mean_score"]
    greedy = printed("eval hard:1 --agent greedy --draft --json")
    assert (row["trained"]["mean"], row["greedy"]["mean"]) == (played, greedy["mean_score"])
    assert row["gain"] == pytest.approx(played / greedy["mean_score"] - 1)
    design = fe.load_design("hard:1")
    assert fe.grade(design, fe.load_placement("run/placements/hard_1.json", design)).score == played
    events = EventAccumulator("run/tensorboard").Reload()
    assert events.Scalars("held_out/hard:1/gain")[-1].value == pytest.approx(row["gain"], abs=1e-6)


def test_one_design_trains_in_exact_mode_and_a_start_brings_that(tmp_path, no_pictures):
    first = train("chip:1:10", tmp_path / "first", exact=True, steps=1, **SMALL)
    design = fe.load_design("chip:1:10")
    best = fe.load_placement(first / "placement.json", design)
    run = load_checkpoint(first).run
    assert (run.design_hash, run.settings.grid, run.designs) == (design.hash, None, ())
    assert fe.grade(design, best).hpwl <= evaluate(first, design).grades[0].hpwl
    second = train("chip:2:10", tmp_path / "second", start=first, steps=1, envs=8)
    assert load_checkpoint(second).run.settings.exact


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"held_out": "easy:2"}, "easy:2 is given twice, so it cannot be held out"),
        ({"exact": False}, "a grid plays only a tier or one design"),
        ({"head": "grid"}, "use the list head"),
        ({"grid": 32}, "leave out grid"),
        ({"order": "agent"}, "order"),
        ({"envs": 65_536}, "lower envs"),
    ],
)
def test_a_set_refuses_what_it_cannot_play_and_writes_nothing(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        train(["easy:1", "easy:2"], tmp_path / "run", steps=1, **options)
    assert not (tmp_path / "run").exists()


def test_a_policy_steps_through_a_padded_design_as_it_places_it():
    design = fe.generate(1, 14, soft=0.3, fixed=0.2)
    policy = load_agent("pretrained")
    options = {"order": "area", "action_mode": "candidates", "obs_keys": policy.obs_keys}
    with gym.make("Floorplan/Design-v1", design=design, max_macros=40, **options) as env:
        observation, _ = env.reset(seed=0)
        terminated = False
        while not terminated:
            observation, _, terminated, _, _ = env.step(policy.act(observation))
        stepped = env.unwrapped.placement
    assert stepped == as_placer(policy, env="Design-v1", order="area", draft=False).place(design)
    assert stepped != as_placer(policy, order="area", draft=False).place(design)


def test_after_a_dead_end_a_policy_keeps_room():
    policy = load_agent("pretrained")
    options = {"order": "connected", "action_mode": "candidates", "obs_keys": policy.obs_keys}

    def is_dead_end(design):
        with gym.make("Floorplan/Design-v1", design=design, **options) as env:
            observation, info = env.reset(seed=0)
            while "legal" not in info:
                observation, _, _, _, info = env.step(policy.act(observation))
        return not info["legal"]

    tight = fe.ChipGenerator(25, utilisation=0.85, fixed=0, soft=0)
    design = next(filter(is_dead_end, map(tight, range(10))))
    assert evaluate(policy, design, env="Design-v1", order="connected", draft=False).legal_rate == 1


def test_a_stored_run_on_a_set_plays_and_resumes(samples, tmp_path, no_pictures):
    shutil.copy(samples / "checkpoint-v1-set.safetensors", tmp_path / LATEST)
    assert load_agent(tmp_path).env_options_for(fe.load_design("hard:5"))["env"] == "Design-v1"
    on_the_grid = evaluate(tmp_path, "hard:5", env="Design-v0")
    assert on_the_grid.mean_score == pytest.approx(0.816359, abs=1e-6)
    before = load_checkpoint(tmp_path).run
    train(["easy", "medium:1"], tmp_path, held_out="hard:1", steps=before.steps + 1, resume=True)
    assert load_checkpoint(tmp_path).run.updates == before.updates + 1
