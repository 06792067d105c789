import hashlib
import json
import shlex
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import safetensors.numpy

import floorplan_env as fe
from floorplan_agents import Interrupted, deadline
from floorplan_agents.ripup import RandomGroups, RipUpPlacer, RipUpPolicy, weights
from floorplan_agents.ripup.search import RipUpChain, new_trace
from floorplan_env.envs.exact.refine_env import RefineEnv, arrays_in
from floorplan_env.measures import rank
from floorplan_env.model.score import HPWL_WEIGHT
from support.designs import bounded_design, chip, random_design, scattered

SOURCES = ("pretrained", "random")


def begun(design, **options):
    env = RefineEnv(design=design, **{"objective": "hpwl"} | options)
    env.reset(seed=0)
    return env


def hpwl(placement):
    return fe.grade(placement.design, placement).hpwl


@pytest.fixture(scope="module")
def start():
    return begun("chip:1:50").placement


@pytest.mark.parametrize(("source", "objective"), [("pretrained", "score"), ("random", "hpwl")])
def test_the_search_stays_legal_and_counts_its_gain_as_the_grader_does(source, objective):
    rng = np.random.default_rng(0)
    designs = [make(rng) for make in (random_design, bounded_design) for _ in range(25)]
    designs += [chip(rng, 40, 0.5, fenced=True), fe.generate(3, 60, soft=0.5, utilisation=0.7)]
    gained = 0
    for design in designs:
        try:
            env = begun(design, objective=objective)
        except fe.FloorplanError:
            continue
        before = fe.grade(design, env.placement)
        if not before.legal:
            continue
        search = RipUpChain(arrays_in(env), RipUpPolicy(source).chooser, seed=0)
        for share in (0.0, 0.5, 0.9):
            search.anneal(200, share)
        after = fe.grade(design, search.best)
        assert after.legal, after.reasons
        scale = design.hpwl_scale or 1.0
        if objective == "hpwl":
            assert search.gain == pytest.approx((before.hpwl - after.hpwl) / scale, abs=1e-7)
        elif max(before.hpwl, after.hpwl) < scale:
            assert search.gain * HPWL_WEIGHT == pytest.approx(after.score - before.score, abs=1e-7)
        gained += search.gain > 0
    assert gained > 8


def test_the_shipped_policy_beats_an_untrained_one_and_random_groups():
    gains = np.zeros(3)
    for seed in range(6):
        arrays = arrays_in(begun(f"chip:{seed}:100"))
        choosers = weights.shipped_weights(), weights.zero_weights(), RandomGroups()
        for i, chooser in enumerate(choosers):
            search = RipUpChain(arrays, chooser, seed)
            for share in np.arange(10) / 10:
                search.anneal(300, share)
            gains[i] += search.gain
    assert gains[0] > 1.1 * gains[1:].max()


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("orientations", ["all", "rotate"])
def test_the_policy_plays_the_plain_environment_through_resets(source, orientations):
    policy = RipUpPolicy(source)
    designs = ["chip:1:50", fe.generate(3, 30, soft=0.5)]
    env = gym.make(
        "Floorplan/Refine-v0",
        design=designs,
        steps=200,
        orientations=orientations,
        **policy.env_options,
    )
    policy.attach(env)
    for seed in (0, 0, 1):
        observation, first = env.reset(seed=seed)
        for _ in range(200):
            action = policy.act(observation)
            assert action in env.action_space
            observation, _, _, _, info = env.step(action)
            assert not info["dead_end"]
            assert not info["clamped"]
        assert info["best_hpwl"] < 0.98 * first["hpwl"]


def test_the_policy_says_what_environment_it_needs():
    policy = RipUpPolicy()
    with pytest.raises(fe.FloorplanError, match=r"attach\(env\)"):
        policy.act({})
    for name in ("Floorplan/Refine-v0", "Floorplan/Easy-v0"):
        with pytest.raises(fe.FloorplanError, match="env_options"):
            policy.attach(gym.make(name))


def test_moves_give_the_same_placement_for_the_same_seed(start):
    placer = RipUpPlacer(moves=2_000)
    first, again, other = (
        placer.place(start.design, objective="hpwl", seed=seed, start=start) for seed in (1, 1, 2)
    )
    assert first.macros == again.macros != other.macros
    assert hpwl(first) < 0.9 * hpwl(start)


@pytest.mark.parametrize(
    ("name", "objective", "intent"),
    [
        ("hard:7", "score", None),
        ("hard:7", "hpwl", fe.Intent(goals=fe.Goals(area=480))),
        ("chip:1:20", "proxy", None),
        ("soc:1", "timing", None),
    ],
)
def test_every_objective_of_the_environment_improves(name, objective, intent):
    design = fe.load_design(name, intent=intent)
    start = begun(design).placement
    best = RipUpPlacer(moves=10_000).place(design, objective=objective, start=start)
    assert rank(best, objective) < rank(start, objective)
    again = RipUpPlacer(moves=200).place(design, objective=objective, start=best)
    assert rank(again, objective) <= rank(best, objective)


def test_a_start_may_be_missing_partial_or_illegal():
    design = fe.load_design("chip:2:30")
    heap = scattered(design, np.random.default_rng(0))
    partial = fe.Placement(design, dict(list(heap.macros.items())[:3]))
    assert not fe.grade(design, heap).legal
    for start in (None, partial, heap):
        best = RipUpPlacer(moves=200).place(design, objective="hpwl", start=start)
        assert fe.grade(design, best).legal


@pytest.mark.parametrize("objective", ["hpwl", "proxy"])
@pytest.mark.parametrize("count", [0, 20])
def test_only_the_movable_macros_move(start, objective, count):
    names = list(start.macros)[:count]
    placer = RipUpPlacer(moves=3_000)
    best = placer.place(start.design, objective=objective, start=start, movable=names)
    moved = {name for name, at in start.macros.items() if best.macros[name] != at}
    assert moved <= set(names)
    assert bool(moved) == bool(names)


def test_it_stops_at_the_deadline(start, monkeypatch):
    shares = []
    monkeypatch.setattr(deadline._STOPWATCH, "read", lambda: len(shares) / 10)
    placer = RipUpPlacer(progress=lambda share, note: shares.append(share))
    placer.place(start.design, objective="hpwl", seconds=2, start=start)
    assert len(shares) == 20
    assert shares == sorted(shares)


def test_ctrl_c_keeps_the_best_so_far(start):
    def interrupt(share, note):
        if share > 0.8:
            raise KeyboardInterrupt

    with pytest.raises(Interrupted) as stop:
        RipUpPlacer(moves=2_000, progress=interrupt).place(
            start.design, objective="hpwl", start=start
        )
    assert rank(stop.value.placement, "hpwl") < rank(start, "hpwl")


def test_bad_requests_name_the_remedy(start):
    with pytest.raises(fe.FloorplanError, match="choose from score, hpwl"):
        RipUpPlacer().place(start.design, objective="area")
    with pytest.raises(fe.FloorplanError, match="give one of them"):
        RipUpPlacer(moves=1).place(start.design, seconds=1)
    for groups in (RandomGroups(most=9), RandomGroups(3, 2), RandomGroups(far_share=2)):
        with pytest.raises(fe.FloorplanError, match="give a"):
            RipUpPolicy(groups)


def test_the_first_version_of_the_file_still_plays(samples, start):
    path = samples / "ripup-policy-v1.safetensors"
    assert weights.is_ripup_file(path)
    best = RipUpPlacer(path, moves=2_000).place(start.design, objective="hpwl", start=start)
    assert hpwl(best) < 0.9 * hpwl(start)


def test_other_files_are_refused(samples, tmp_path):
    arrays = weights.zero_weights()._asdict()
    header = {"format": weights.FORMAT, "version": 1}
    for name, changed, fields in (
        ("newer", {}, {"version": 2}),
        ("shape", {"seed": arrays["option"]}, {}),
        ("nan", {"seed": arrays["seed"] * np.nan}, {}),
    ):
        described = {"floorplan": json.dumps(header | fields)}
        safetensors.numpy.save_file(arrays | changed, tmp_path / name, described)
    for path, message, is_ours in (
        (tmp_path / "newer", "upgrade", True),
        (tmp_path / "shape", "has the shape", True),
        (tmp_path / "nan", "finite", True),
        (tmp_path / "missing", "train-ripup", False),
        (tmp_path, "train-ripup", False),
        (samples / "design-v1.json", "train-ripup", False),
        (samples / "checkpoint-v1.safetensors", weights.FORMAT, False),
    ):
        assert weights.is_ripup_file(path) == is_ours
        with pytest.raises(fe.FloorplanError, match=message):
            RipUpPolicy(path)


def test_the_shipped_policy_is_what_its_description_says():
    about = json.loads(weights.SHIPPED.with_suffix(".json").read_text())
    assert hashlib.sha256(weights.SHIPPED.read_bytes()).hexdigest() == about["sha256"]
    flags = shlex.split(about["command"])[2:]
    given = dict(zip(flags[::2], flags[1::2], strict=True))
    with safetensors.safe_open(weights.SHIPPED, "numpy") as file:
        run = json.loads(file.metadata()["floorplan"])
    assert (int(given["--moves"]), int(given["--seed"])) == (run["moves"], run["seed"])


def test_playing_needs_no_torch():
    code = (
        "import sys; sys.modules['torch'] = None\n"
        "from floorplan_agents.ripup import RipUpPlacer; RipUpPlacer()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_kernel_draws_as_the_learners_network_says():
    """Only then is the mean log-likelihood of its draws minus the learner's entropy."""
    import torch

    from floorplan_agents.ripup.training import choices_in

    own = weights.shipped_weights()
    trace = new_trace(4_000)
    RipUpChain(arrays_in(begun("chip:1:50")), own, seed=0).anneal(4_000, 0.0, trace)
    parameters = {name: torch.tensor(array) for name, array in own._asdict().items()}
    surprise = sum(choices_in(trace, parameters))
    assert abs(surprise.mean()) < 3.5 * surprise.std() / 4_000**0.5


def test_training_is_seeded_and_spares_other_files(tmp_path, monkeypatch):
    from floorplan_agents.ripup.training import train_ripup

    monkeypatch.setattr("floorplan_agents.ripup.training.MACROS", (10, 20))
    contents = []
    for seed in (0, 0, 1):
        train_ripup(tmp_path / "policy.safetensors", moves=5_000, seed=seed)
        assert weights.load_weights(tmp_path / "policy.safetensors").option_out.any()
        contents.append((tmp_path / "policy.safetensors").read_bytes())
    assert contents[0] == contents[1] != contents[2]
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(fe.FloorplanError, match="choose another name"):
        train_ripup(tmp_path / "notes", moves=1)
