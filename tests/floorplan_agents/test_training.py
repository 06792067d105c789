"""Training runs, their settings and their folders."""

import io
import json
import shutil
import time
import tomllib
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import floorplan_env as fe
from floorplan_agents import as_placer, evaluate, load_agent
from floorplan_agents.learned.checkpoint import LATEST, Run, load_checkpoint
from floorplan_agents.learned.policy import LearnedPolicy
from floorplan_agents.learned.settings import Settings
from floorplan_agents.task import Task
from floorplan_agents.training import train
from floorplan_agents.training.experience import TaskBatches
from floorplan_agents.training.folder import Baseline, curve_of, extend_curve, plot_curve
from floorplan_agents.training.options import gather
from floorplan_agents.training.ppo import Learner
from floorplan_env.measures import OBJECTIVES, extended, measure
from support.floorset_case import write_case
from support.shortcuts import skip_finer_grids, skip_pictures

SMALL = {"envs": 16, "seed": 3}  # on easy, 64 steps an update


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    skip_pictures(monkeypatch)


def test_training_passes_greedy_on_unseen_designs(tmp_path):
    scores = []
    train("hard", tmp_path, steps=15_000, progress=lambda u: scores.append(u.figures))
    assert scores[1]["validation/score"] < scores[-1]["validation/score"] - 0.015
    trained, greedy = (
        evaluate(agent, "hard", episodes=50, seed=1_000) for agent in (tmp_path, "greedy")
    )
    assert trained.legal_rate == 1
    assert trained.mean_score > greedy.mean_score + 0.01


def test_training_learns_on_a_real_benchmark(data, tmp_path, monkeypatch):
    skip_finer_grids(monkeypatch)
    path, updates = data / "gsrc/hard/n30.blocks", []
    train(
        path,
        tmp_path,
        steps=7_000,
        envs=32,
        objective="hpwl",
        draft=False,
        progress=updates.append,
    )
    assert updates[-1].figures["episode/hpwl"] < 0.99 * updates[1].figures["episode/hpwl"]
    trained, greedy = (evaluate(agent, path, objective="hpwl") for agent in (tmp_path, "greedy"))
    assert trained.legal_rate == 1
    assert trained.grades[0].hpwl < 0.99 * greedy.grades[0].hpwl


def test_a_real_design_is_trained_under_the_options_that_suit_it(data, tmp_path):
    design = fe.load_design(data / "peers" / "ibm01-macros.json")
    folder = train(design, tmp_path / "run", steps=1, envs=8, draft=False)
    settings = load_checkpoint(folder).run.settings
    assert (settings.objective, settings.order) == ("hpwl", "connected")
    assert evaluate(folder, design).grades[0].hpwl < 175_000  # in `area` order, over 600,000


def test_a_die_that_greedy_cannot_pack_is_trained_largest_first(tmp_path):
    macros = [fe.Macro(name, 4.1, 4.1) for name in "abcde"]
    design = fe.Design("five", fe.Die(12, 12), macros, [fe.Net([fe.Pin("a"), fe.Pin("e")])])
    settings = load_checkpoint(train(design, tmp_path, steps=1, envs=8, draft=False)).run.settings
    assert (settings.order, settings.grid) == ("area", 1_024)


def test_a_checkpoint_that_names_no_order_keeps_that_of_design_v0(tmp_path, monkeypatch):
    skip_finer_grids(monkeypatch)
    design = replace(fe.load_design("hard:7"), name="chip", generated=False)
    folder = train(design, tmp_path / "run", steps=1, envs=8, order="area", objective="score")
    stated = load_checkpoint(folder)
    settings = stated.run.settings.model_copy(update={"order": None})
    unstated = replace(stated, run=stated.run.model_copy(update={"settings": settings}))
    played = as_placer(LearnedPolicy(unstated)).place(design)
    assert list(played.macros.items()) == list(
        as_placer(LearnedPolicy(stated)).place(design).macros.items()
    )


def test_on_one_design_a_later_checkpoint_is_never_worse(tmp_path):
    train("hard:1", tmp_path, steps=2_000, checkpoint_every=1, learning_rate=0.05, **SMALL)
    saved = sorted(tmp_path.glob("checkpoints/*"))
    scores = [evaluate(path, "hard:1").mean_score for path in saved]
    assert scores == sorted(scores)
    assert 1 < len(set(scores)) < len(scores)


def learner_on(source, threads=1, **settings):
    settings = Settings(**settings)
    batches = TaskBatches(Task.load(source, False, {}), settings, threads)
    return Learner(batches, settings, "cpu", threads)


@pytest.mark.parametrize(("task", "weight"), [("easy:1", 0.2), ("expert:0:64", 0.1)])
def test_long_episodes_get_a_smaller_entropy_bonus(task, weight):
    figures = learner_on(task, envs=8, entropy=0.2).update(1, 0)
    others = figures["train/policy_gradient_loss"] + figures["train/value_loss"] / 2
    bonus = figures["train/loss"] - others
    assert bonus == pytest.approx(weight * figures["train/entropy_loss"], rel=1e-4)


def test_only_the_trained_weights_change():
    learner = learner_on("easy", **SMALL)
    learner._network.trained = ("shortcut", "value")
    before = dict(learner.optimiser.weights)
    learner.update(1, 0)
    after = learner.optimiser.weights
    assert {name for name in before if (before[name] != after[name]).any()} == {"shortcut", "value"}


@pytest.mark.parametrize("threads", [1, 2])
def test_training_never_meets_an_evaluation_design(threads):
    rollouts = learner_on("easy", threads, **SMALL).play(1)
    assert len(rollouts) == threads
    batches = [rollout.episodes for rollout in rollouts]
    seeds = [int(one.placement(e).design.name[5:]) for one in batches for e in range(one.count)]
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
    time.sleep(1 - time.time() % 1)  # TensorBoard misorders a second's files: its 10 precedes 9
    train(task, tmp_path / "cut", steps=256, resume=True)
    train(task, tmp_path / "other", steps=256, envs=16, seed=4)

    assert (tmp_path / "whole" / LATEST).read_bytes() == (tmp_path / "cut" / LATEST).read_bytes()
    ours, other = (safetensors.numpy.load_file(tmp_path / n / LATEST) for n in ("whole", "other"))
    assert not np.allclose(ours["first"], other["first"])
    logs = EventAccumulator(str(tmp_path / "cut/tensorboard")).Reload()
    assert [event.step for event in logs.Scalars("episode/score")] == [64, 128, 192, 256]


def test_a_bare_resume_keeps_the_budget_the_die_and_the_comments(tmp_path):
    def interrupt(update):
        if update.steps == 64:
            raise KeyboardInterrupt

    options = {"steps": 192, "checkpoint_every": 64, "dead_space": 2.0, **SMALL}
    with pytest.raises(KeyboardInterrupt):
        train("easy:1", tmp_path, progress=interrupt, **options)
    train("easy:1", tmp_path, resume=True)
    assert len(list(tmp_path.glob("checkpoints/*"))) == 3
    with pytest.warns(fe.FloorplanWarning, match="trained on another easy:1"):
        evaluate(tmp_path, "easy:1")

    path = tmp_path / "settings.toml"
    edited = "# my notes\n" + path.read_text().replace("steps = 192", "steps = 256  # longer")
    path.write_text(edited)
    train("easy:1", tmp_path, resume=True)
    assert (load_checkpoint(tmp_path).run.steps, path.read_text()) == (256, edited)


def test_two_trainers_never_share_a_folder(tmp_path):
    def intrude(update):
        with pytest.raises(fe.FloorplanError, match="still training"):
            train("easy", tmp_path, steps=640, resume=True)
        seen.append(load_checkpoint(tmp_path).run.steps)

    seen = []
    train("easy", tmp_path, steps=64, progress=intrude, envs=np.int64(16))
    assert seen == [0, 64]


def test_a_design_that_cannot_fit_is_refused_before_training(tmp_path):
    design = fe.Design("over", fe.Die(8, 8), [fe.Macro(name, 7, 7) for name in "ab"])
    with pytest.raises(fe.FloorplanError, match="need an area of 98"):
        train(design, tmp_path / "run", steps=1)
    assert not list(tmp_path.iterdir())


def test_a_start_brings_its_options_unless_others_are_given(tmp_path):
    def settings_after(task, **options):
        folder = train(task, tmp_path / task[-1], steps=1, start=first, **SMALL, **options)
        settings = load_checkpoint(folder).run.settings
        return settings.objective, settings.order, settings.grid

    first = tmp_path / "first"
    train("easy:1", first, steps=1, objective="hpwl", order="area", grid=10, **SMALL)
    assert settings_after("easy:1") == ("hpwl", "area", 10)
    assert settings_after("easy:2", objective="score") == ("score", "area", None)


def test_default_folders_count_up_and_resume_the_last(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fe.FloorplanError, match="no run of easy:1"):
        train("easy:1", resume=True)
    folders = [train("easy:1", steps=1, resume=again, **SMALL) for again in (False, False, True)]
    assert [str(folder) for folder in folders] == ["runs/easy_1-1", *["runs/easy_1-2"] * 2]
    assert str(train("easy", steps=1, reference=True, **SMALL)) == "runs/easy_reference-1"


def test_a_checkpoint_brings_its_options(tmp_path):
    def place(name, **options):
        placer = as_placer(load_agent(tmp_path), **options)
        return placer.place(fe.load_design(name), objective="hpwl", seconds=None, seed=0)

    train("easy", tmp_path, steps=1, envs=8, reference=True, grid=4, order="area", objective="hpwl")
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
    assert evaluate(run, "hard", episodes=5).mean_score == pytest.approx(0.841388, abs=1e-6)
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
        ("hard", {"resume": True, "seed": 9}, "has seed 0, and this asks for 9"),
        ("hard", {"resume": True, "order": "area"}, "has no order set, and this asks for 'area'"),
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
        ({"objective": "tidy"}, 'objective: is "tidy".*training takes score, hpwl, proxy, timing'),
        ({"learning_rat": 0.1}, "did you mean 'learning_rate'"),
        ({"seconds": 0}, "seconds: is 0"),
        ({"envs": 12}, "envs: is 12.*multiple of 8"),
        ({"envs": 65_536, "head": "grid"}, "over 4 GiB"),
        ({"start": "nowhere"}, "nowhere: no checkpoint"),
        ({"start": "pretrained", "head": "grid"}, "pretrained:easy has head list, not grid"),
        ({"start": "pretrained:hard", "width": 8}, r"has width \d+, not 8"),
    ],
)
def test_bad_settings_leave_no_folder(tmp_path, options, message):
    with pytest.raises(fe.FloorplanError, match=message):
        train("easy", tmp_path / "run", steps=1, **options)
    assert not list(tmp_path.iterdir())


def test_a_floorset_case_is_trained_for_its_own_cost(tmp_path, monkeypatch):
    skip_pictures(monkeypatch)
    updates = []
    case = write_case(tmp_path / "case")
    run = train(case, tmp_path / "run", steps=1, progress=updates.append, **SMALL)
    assert load_checkpoint(run).run.settings.objective == "floorset"
    best = fe.load_placement(run / "placement.json", fe.load_design(case))
    assert 1 <= measure(best)["floorset"] <= updates[-1].figures["validation/floorset"] + 1e-9


def test_training_learns_an_objective_with_a_cost_term(tmp_path, monkeypatch):
    def height(placement):
        return sum(at.y for at in placement.macros.values()) / 20

    monkeypatch.setitem(OBJECTIVES, "low", extended("hpwl", height))
    design = fe.load_design("easy:7")
    heights = {}
    for objective in ("hpwl", "low"):
        train(design, tmp_path / objective, steps=3_000, envs=64, objective=objective)
        policy = load_agent(tmp_path / objective)
        heights[objective] = height(as_placer(policy).place(design, objective=objective))
    assert heights["low"] <= 0.3 < heights["hpwl"]


def test_a_new_run_overwrites_no_file(tmp_path):
    (tmp_path / "settings.toml").write_text("seed = 1  # mine")
    with pytest.raises(fe.FloorplanError, match=r"would overwrite its settings\.toml"):
        train("easy", tmp_path, config=tmp_path / "settings.toml")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["seed = 1  # mine"]


def test_the_grid_head_learns(tmp_path):
    updates = []
    options = {"head": "grid", "width": 8, "envs": 32, "minibatch": 32, "learning_rate": 0.005}
    train("medium:1", tmp_path, steps=1_400, grid=15, progress=updates.append, **options)
    assert updates[-1].figures["episode/score"] > updates[1].figures["episode/score"] + 0.02
    assert evaluate(tmp_path, "easy", episodes=3).legal_rate == 1


def test_a_run_from_a_shipped_policy_begins_as_strong(tmp_path):
    updates = []
    train("hard:4", tmp_path, steps=1, start="pretrained", progress=updates.append, **SMALL)
    assert evaluate(tmp_path, "hard:4").mean_score >= evaluate("pretrained", "hard:4").mean_score
    assert updates[-1].figures["episode/score"] > evaluate("greedy", "hard:4").mean_score


def test_a_folder_holds_what_repeats_the_run(tmp_path, monkeypatch):
    first, second = tmp_path / "first", tmp_path / "second"
    train("easy", first, seconds=0.1, entropy=0.02, order="area", **SMALL)
    monkeypatch.undo()  # this run draws its pictures
    train("easy", second, config=first / "settings.toml")
    for name in (LATEST, "policy.safetensors", "placement.json"):
        assert (first / name).read_bytes() == (second / name).read_bytes()
    ours, again = (tomllib.loads((run / "settings.toml").read_text()) for run in (first, second))
    assert ours == again
    assert ours["entropy"] == 0.02
    versions = json.loads((first / "versions.json").read_text())
    assert (versions["task"], versions["versions"]["numpy"]) == ("easy", np.__version__)
    assert evaluate(first / "policy.safetensors", "easy", episodes=5) == evaluate(
        first, "easy", episodes=5
    )
    for name in ("curve.png", "placement.png"):
        assert len(Image.open(second / name).getcolors(2**20)) > 10


def test_the_best_placement_outlasts_a_resumed_run(tmp_path):
    design, scores = fe.load_design("hard:1"), []

    def note(update):
        placement = fe.load_placement(tmp_path / "placement.json", design)
        scores.append(fe.grade(design, placement).score)

    train(design, tmp_path, steps=2_000, progress=note, **SMALL)
    train(design, tmp_path, steps=2_400, progress=note, resume=True)
    assert scores == sorted(scores)
    assert scores[0] < scores[-1] >= evaluate(tmp_path, design).mean_score


def test_a_long_curve_stays_short_and_even(monkeypatch):
    monkeypatch.setattr("floorplan_agents.training.folder.MOST_CURVE_POINTS", 8)
    points, figures = curve_of({}), {"episode/score": 0.5, "validation/score": 0.6}
    figures |= {"episode/legal": 0.5, "validation/legal": 0.0}
    for n in range(1, 51):
        run = Run(task="$a_", design_hash=None, settings=Settings(), steps=10 * n, updates=n)
        points = extend_curve(points, run, figures)
        assert 0 < len(points) <= 8
    assert points[:, 0].tolist() == [80, 160, 240, 320, 400, 480]
    assert (
        plot_curve(points, run.model_copy(update={"task": "$\\x$"}), Baseline(0.5, 1))[1:4]
        == b"PNG"
    )


def test_a_curve_marks_illegal_placements_in_red():
    def red(legal):
        run = Run(task="a", design_hash="0", settings=Settings(), steps=2, updates=2)
        points = np.array([[1, 0.5, 0.6, 1, 1], [2, 0.5, 0.7, 1, legal]])
        image = Image.open(io.BytesIO(plot_curve(points, run, Baseline(0.5, 1)))).convert("RGB")
        return (np.asarray(image) == (198, 40, 40)).all(axis=2).sum()

    assert red(legal=0) > red(legal=1) == 0


@pytest.mark.parametrize(
    "text",
    [
        'seed = 2\nsteps = 1000000\norder = "area"\nentropy = 0.0\n',
        "\ufeff# mine\r\nseed=2\r\n\r\nsteps = 1e6\r\norder = 'area'  # why\r\nentropy = 0",
    ],
)
def test_settings_as_people_type_them(tmp_path, text):
    (path := tmp_path / "a.toml").write_text(text, newline="")
    expected = {"seed": 2, "steps": 10**6, "order": "area", "entropy": 0}
    assert gather(path, {}).model_dump(exclude_unset=True) == expected
    given = gather(path, {"seed": 5, "seconds": 9, "order": None})
    assert (given.seed, given.steps, given.seconds, given.order) == (5, None, 9, "area")


def test_version_1_settings(samples):
    options = gather(samples / "settings-v1.toml", {})
    assert (options.steps, options.width, options.learning_rate) == (61_440, 16, 0.003)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 1\norder = area", "not valid TOML.*line 2"),
        ("learning-rate = 0.1", "did you mean 'learning_rate'"),
        ("[train]\nseed = 1", r"\[train\] is a table"),
        ('seed = "1"', "seed: is"),
        ("steps = 1.5", "steps: is 1.5"),
        ("entropy = nan", "entropy: is NaN"),
        ("seed = 2020-01-01", "seed: is"),
        ("version = 2", "upgrade"),
        ("seed = " + "[" * 9_999, "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_settings_files(tmp_path, text, message):
    (path := tmp_path / "a.toml").write_text(text)
    with pytest.raises(fe.FloorplanError, match=rf"a\.toml: .*{message}"):
        gather(path, {})
