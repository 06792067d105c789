import copy
import gzip
import hashlib
import json
import lzma
import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_bench import leaderboard
from floorplan_bench.leaderboard import suites
from floorplan_bench.leaderboard.plain import score, slack
from floorplan_bench.leaderboard.planner_agent import CONSTANT_OPTIONS, planner_named
from floorplan_bench.leaderboard.result import (
    graded_entry,
    read_result,
    result_of,
    summary_of,
    write_result,
)
from floorplan_bench.leaderboard.suites import NAMES, Case, suite_named
from floorplan_bench.leaderboard.verification import figures_of, verify
from floorplan_bench.report.figures import figures_of as figures_of_cases
from floorplan_env.catalogue.entries import ENTRIES, KnownCounts
from floorplan_env.catalogue.origins import origins
from floorplan_env.game.game import Game, Move
from floorplan_env.game.record import save_game
from floorplan_env.game.rivals import best_known
from floorplan_env.measures import measure
from planner_wrapper.execution.starts import greedy_start
from support import clustered
from support.cell_chip import on_a_grid, write_chip
from support.designs import random_design, scattered
from support.placement_sets import SMALL_SET

FOLDER = Path(leaderboard.__file__).parent
GENERATED = ("reference", "tiers", "expert", "goals", "planning")
AGENTS = {
    "random",
    "greedy",
    "draft",
    "ripup",
    "pretrained",
    "anneal",
    "pretrained+anneal",
    "exact",
}


def test_released_suites_never_change(samples):
    digests = json.loads((samples / "suites.json").read_text())
    files = FOLDER.glob("suites/*.json")
    assert {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files} == digests


def test_suites_say_what_they_need(printed):
    listed = printed("bench suites --json")["suites"]
    assert {one["suite"] for one in listed if not one["download"]} == set(GENERATED)
    tiers = printed("bench suites tiers-v1 --json")["designs"]
    assert len({design["hash"] for design in tiers}) == 300
    assert "expert:2000000" in printed("bench suites expert")


@pytest.mark.parametrize("name", ["reference", "expert"])
def test_best_known_scores_are_the_product_s(name):
    for problem in suite_named(name).problems:
        assert problem.best == pytest.approx(best_known(problem.design), abs=1e-12)


@pytest.mark.parametrize(
    "name", [name for name in NAMES if name not in ("planning", "chips", "maskplace", "floorset")]
)
def test_committed_baselines_verify(name, request, monkeypatch):
    if name not in GENERATED:
        monkeypatch.setenv("FLOORPLAN_DATA", str(request.getfixturevalue("data")))
    results = [read_result(path) for path in FOLDER.glob(f"baselines/{name}/*.json.gz")]
    assert {result.agent for result in results} >= AGENTS
    for result in results:
        assert result.its_suite().has_cases_of(suite_named(name))
        assert verify(result).faults == []
        assert result.budget.seconds == result.its_suite().seconds


def test_the_baselines_of_floorset_verify_on_the_cases_that_are_here(data, catalogue_data):
    suite = suite_named("floorset")
    here = {problem.name for problem in suite.problems if (data / problem.variant).exists()}
    assert len(here) >= 11
    results = [read_result(path) for path in FOLDER.glob("baselines/floorset/*.json.gz")]
    assert {result.agent for result in results} >= {"anneal", "greedy", "pretrained"}
    for result in results:
        assert [entry.key for entry in result.cases] == list(suite.cases)
        cases = [entry for entry in result.cases if entry.design in here]
        checked = verify(result.model_copy(update={"cases": cases}))
        assert len(checked.faults) == len(suite.cases) - len(here)
        assert all(fault.endswith("is missing") for fault in checked.faults)

    weights = [math.exp(int(entry.design.partition(":")[2]) / 12) for entry in cases]
    mean = sum(w * (e.floorset or 10) for w, e in zip(weights, cases, strict=True)) / sum(weights)
    assert summary_of(checked.regraded())["weighted_cost"] == pytest.approx(mean)
    assert figures_of_cases(checked.cases, "floorset").overall == pytest.approx(mean)
    flattered = cases[0].model_copy(update={"floorset": 0.99})
    assert (
        "claims floorset 0.99"
        in verify(result.model_copy(update={"cases": [flattered]})).faults[-1]
    )


def test_the_baselines_of_chips_verify_and_the_model_is_near_their_real_figures(catalogue_data):
    """On the smallest chip, as loading and regrading all three takes a minute."""
    results = {path.name: read_result(path) for path in FOLDER.glob("baselines/chips/*.json.gz")}
    assert {result.agent for result in results.values()} == {"supplied", "anneal", "greedy"}
    for result in results.values():
        assert len(result.cases) == 3
        checked = verify(result.model_copy(update={"cases": result.cases[:1]}), trusts_cells=True)
        assert all(fault.endswith("is missing") for fault in checked.faults)
        (case,) = checked.cases
        assert measure(case.placement)["cells"] == pytest.approx(case.entry.cells["hpwl"], rel=0.1)


def test_chips_are_ranked_and_verified_by_real_cell_placement(folder, monkeypatch, call):
    design = fe.load_design(write_chip(folder), halo=0.5)
    problem = suites.SuiteDesign("chip.def", design.hash, (100, 80), halo=0.5, best=2_000)
    suite = replace(suite_named("chips"), problems=(problem,))
    monkeypatch.setattr(suites, "_suite", lambda *_: suite)
    placement = on_a_grid(problem.design)
    entry = graded_entry(suite.cases["chip.def", 0], suite, placement)
    real = fe.place_cells(placement).cells.hpwl
    assert entry.cells["hpwl"] == real
    for name, share in (("near", 0.99), ("false", 0.9)):
        claimed = entry.model_copy(update={"cells": {"hpwl": share * real}})
        write_result(result_of(suite, agent="mine", cases=[claimed]), folder / f"{name}.json")
    report = json.loads(call("bench report near.json false.json --json")[1])
    ((standing,), (rejected,)) = report["suites"][0]["results"], report["rejected"]
    assert (standing["median"], standing["iqm"]) == (real, 2_000 / real)
    assert [fault[:27] for fault in rejected["faults"]] == ["chip.def: claims cells hpwl"]


def test_maskplace_fixes_the_catalogues_files():
    for problem in suite_named("maskplace").problems:
        files = ENTRIES[problem.name].files
        assert problem.checksums == tuple((file, origins()[file].checksum) for file in files)


@pytest.mark.filterwarnings("ignore:.*differs from the published file")
def test_a_suite_may_fix_a_design_by_its_files(folder, monkeypatch, call, printed):
    suite = suite_named("maskplace")
    first = suite.problems[0]
    monkeypatch.setenv("FLOORPLAN_DATA", str(folder))
    monkeypatch.setitem(ENTRIES, first.name, ENTRIES[first.name]._replace(counts=KnownCounts()))
    checksums = []
    for file, _ in first.checksums:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_bytes(content := lzma.compress(SMALL_SET[file.split(".")[1]].encode()))
        checksums.append((file, hashlib.sha256(content).hexdigest()))
    status, _, err = call("bench run maskplace --agent greedy --out r.json")
    assert (status, "adaptec1.nodes.xz: is not the file that the suite fixes" in err) == (2, True)

    problem = replace(first, checksums=tuple(checksums))
    suite = replace(suite, problems=(problem,), seeds=(0,))
    monkeypatch.setattr(suites, "_suite", lambda *_: suite)
    for x, is_on_the_grid in ((200, True), (201, False)):
        macros = {"ram": fe.Position(0, 0), "rom": fe.Position(x, 0), "pad": fe.Position(0, 300)}
        entry = graded_entry(Case(problem, 0), suite, fe.Placement(problem.design, macros))
        assert (entry.design_hash, entry.legal) == (problem.design.hash, is_on_the_grid)
        write_result(result_of(suite, agent="mine", cases=[entry]), folder / f"{x}.json")
    (board,) = printed("bench report 200.json 201.json --json")["suites"]
    assert [one["legal"] for one in board["results"]] == [1, 0]
    assert "adaptec1.nodes.xz in the maskplace view" in " ".join(
        printed("bench report 200.json").split()
    )


def test_every_goal_of_planning_is_reachable():
    checked = verify(read_result(FOLDER / "baselines/planning/long-search.json.gz"))
    assert checked.faults == []
    assert [case.entry.met for case in checked.cases] == [True] * 48
    limits = Counter(metric for problem in checked.suite.problems for metric in problem.limits)
    assert limits == {"area": 16, "power_mw": 16, "congestion": 16}


def test_planning_s_baselines_have_every_constant_option_and_verify():
    """Each on a few cases, as regrading all of them takes a minute."""
    results = [read_result(path) for path in sorted(FOLDER.glob("baselines/planning/*.json.gz"))]
    wanted = {"anneal", "planner:plan", "planner:learned"}
    assert {one.agent for one in results} >= wanted | {f"planner:{n}" for n in CONSTANT_OPTIONS}
    for number, result in enumerate(results):
        assert len(result.cases) == 48
        some = result.model_copy(update={"cases": result.cases[number % 12 :: 12]})
        assert all(fault.endswith("is missing") for fault in verify(some).faults)


@pytest.mark.parametrize("metric", ["area", "power_mw", "congestion"])
def test_a_goal_is_missed_just_over_its_budget_or_under_its_period(metric):
    checked = read_result(FOLDER / "baselines/planning/long-search.json.gz")
    cases = checked.its_suite().cases
    entry = next(one for one in checked.cases if metric in cases[one.key].problem.limits)
    problem = cases[entry.key].problem
    macros = verify(checked.model_copy(update={"cases": [entry]})).cases[0].placement.macros
    value = measure(fe.Placement(problem.design, macros))[metric]
    field = f"{metric.removesuffix('_mw')}_budget"
    changes = [
        ({field: value * 1.000001}, True),
        ({field: value * 0.999999}, False),
        ({"period_ns": problem.period_ns - 0.01, field: 2 * value}, False),
    ]
    for change, is_met in changes:
        case = Case(replace(problem, **change), 0)
        placement = fe.Placement(case.problem.design, macros)
        plain = figures_of(placement, case, "timing")
        graded = graded_entry(case, checked.its_suite(), placement)
        assert (plain["met"], graded.met) == (is_met, is_met)
        assert plain["slack_ps"] == pytest.approx(graded.slack_ps, abs=1e-6)


@pytest.mark.parametrize("name", ["refine-area", "place-cluster", "coarse-to-fine"])
def test_a_constant_agent_calls_only_its_option(name):
    placer = planner_named(name)
    plan = placer.plan(seconds=600)
    plan = replace(plan, stop=replace(plan.stop, hard=["tool_calls <= 4"]))
    start = greedy_start(fe.load_design("soc:3:80"), None)
    result = placer.planner.execute(plan, start)
    assert {entry.option for entry in result.execution_trace} - {"cluster-netlist"} == {name}


@pytest.mark.parametrize("seed", range(40))
def test_the_checker_agrees_with_the_grader(seed):
    rng = np.random.default_rng(seed)
    placement = scattered(clustered.with_clusters(random_design(rng), rng), rng)
    graded = fe.grade(placement.design, placement).summary()
    assert score.figures(placement) == pytest.approx(graded)


@pytest.mark.parametrize("seed", range(5))
def test_the_checker_agrees_with_the_timer(seed):
    design = fe.load_design(f"soc:{seed}")
    placement = scattered(design, np.random.default_rng(seed))
    worst = slack.worst_slack_ps(placement, design.timing.period_ns, design.timing.wire_delay_ns)
    assert worst == pytest.approx(fe.verify(placement).timing.wns_ps, abs=1e-6)


@pytest.fixture
def result(samples):
    return json.loads((samples / "result-v1.json").read_text())


@pytest.fixture
def faults(call):
    def faults(result):
        Path("r.json").write_text(json.dumps(result))
        status, out, _ = call("bench verify r.json --json")
        found = json.loads(out)["results"][0]["faults"]
        assert status == bool(found)
        return " | ".join(found)

    return faults


def test_the_sample_verifies(printed, samples):
    out = printed(f"bench verify {samples / 'result-v1.json'}")
    assert "3 of 3 legal, mean score 0.8902; times are self-reported" in out


def test_a_result_needs_only_designs_placements_and_scores(result, faults):
    cases = [
        {key: case[key] for key in ("design", "placement", "score")} for case in result["cases"]
    ]
    head = {key: result[key] for key in ("format", "version", "suite", "agent")}
    assert not faults(head | {"cases": cases})


def test_a_result_may_be_spelt_loosely(result, printed):
    Path("r.json").write_text(json.dumps(result | {"suite": " Reference ", "suite_version": 1.0}))
    verdict = printed("bench verify r.json --json")["results"][0]
    assert (verdict["suite"], verdict["suite_version"]) == ("reference", 1)


def overlap(case):
    first, second, *_ = case["placement"]["macros"]
    second.update(x=first["x"], y=first["y"])


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda r: r["cases"][0].update(score=r["cases"][0]["score"] + 1e-6), "claims score"),
        (lambda r: r["cases"][0].update(hpwl=5.0), "easy: claims hpwl 5.0, but it is 6.0"),
        (lambda r: r["cases"][0].update(slack_ps=5.0), "this case has none"),
        (lambda r: r["cases"].pop(), "hard: is missing"),
        (lambda r: r["cases"].append(r["cases"][0]), "easy: is repeated"),
        (lambda r: r["cases"][0].update(seed=1), "is no case of reference-v1"),
        (lambda r: r["cases"][0].update(design="/etc/design.json"), "is no case of"),
        (lambda r: overlap(r["cases"][1]), "medium: claims to be legal"),
        (lambda r: r["cases"][1]["placement"]["macros"].pop(), "claims to be legal"),
        (lambda r: r["cases"][1]["placement"]["macros"][0].update(x=0.5), "claims to be legal"),
        (lambda r: r["cases"][1]["placement"]["macros"][0].update(width=1, height=1), "medium"),
        (lambda r: r["cases"][1]["placement"]["macros"][0].update(name="Z"), "'Z'"),
        (lambda r: r["cases"][0].update(placement=None), "claims score"),
        (lambda r: r["cases"][0].update(lost="hung"), "yet has a placement"),
        (lambda r: r["cases"][0].update(design_hash="0" * 64), "another design"),
        (lambda r: r.update(tier="Hard"), "easy: is no case of reference-v1:hard"),
        (lambda r: r.update(intent="0" * 64), "another intent"),
    ],
)
def test_a_changed_result_is_rejected(result, faults, change, fault):
    change(result)
    assert fault in faults(result)


def test_an_illegal_placement_passes_if_it_says_so(result, faults):
    overlap(case := result["cases"][1])
    Path("p.json").write_text(json.dumps(case["placement"]))
    design = fe.load_design("medium")
    case.update(fe.grade(design, fe.load_placement("p.json", design)).summary())
    assert not case["legal"]
    assert not faults(result)


def test_goals_are_judged_by_the_suite_s_own_intent(faults):
    result = json.loads(gzip.decompress((FOLDER / "baselines/goals/greedy.json.gz").read_bytes()))
    missed = next(index for index, case in enumerate(result["cases"]) if not case["met"])
    for change, fault in [
        ({"met": True}, "claims met True, but it is False"),
        ({"slack_ps": 0.0}, "claims slack_ps"),
        ({"intent": "0" * 64}, "another intent"),
    ]:
        changed = copy.deepcopy(result)
        changed["cases"][missed].update(change)
        assert fault in faults(changed)


def test_verifying_never_loads_the_agent(result, faults):
    Path("planted.py").write_text("open('ran', 'w')")
    assert not faults(result | {"agent": "planted:make", "source": "planted:make"})
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade floorplan-env"),
        ({"suite": "../suites/reference"}, "no suite is named"),
        ({"suite_version": 99}, "has no version 99"),
        ({"tier": "expert"}, "has no tier 'expert'; choose from easy, medium, hard"),
        ({"times": "checked by the judges"}, "self-reported"),
        ({"cases": [{"design": "easy", "score": "1", "placement": None}]}, "cases[0].score"),
        ({"cases": [{"design": "easy", "score": float("nan"), "placement": None}]}, "finite"),
    ],
)
def test_a_malformed_result_is_bad_input(call, result, change, message):
    Path("r.json").write_text(json.dumps(result | change))
    status, out, err = call("bench verify r.json")
    assert (status, out) == (2, "")
    assert "r.json" in err
    assert message in err


def saved(name, moves, task="easy"):
    game = Game.of(fe.load_design(task))
    for index, (x, y) in enumerate(moves):
        game.step(Move(x, y), agent="greedy" if index == 3 else None)
    game.hints = 1
    save_game(game, name)


def test_games_are_entered_by_replaying_them(call, printed):
    moves = [(0, 0), (4, 0), (0, 3), (3, 3)]
    saved("easy.json", moves)
    printed("bench enter reference easy.json --name Ada --out r.json")
    result = read_result(Path("r.json"))
    easy, medium, _ = result.cases
    assert (result.agent, round(easy.score, 6), easy.assists) == ("Ada", 0.88109, 2)
    assert (medium.score, medium.lost) == (0, "not played")
    assert not verify(result).faults

    entered = printed("bench enter reference:easy easy.json --out easy-only.json --json")
    assert (entered["tier"], entered["cases"], entered["lost"]) == ("easy", 1, 0)
    assert "on reference-v1:easy, 1 of 1 legal" in printed("bench verify easy-only.json")

    saved("begun.json", moves[:2])
    saved("other.json", moves, "easy:5")
    for arguments, message in [
        ("easy.json easy.json --out r.json", "leave one out"),
        ("begun.json --out r.json", "is not finished"),
        ("other.json --out r.json", "is not one of reference-v1"),
        ("easy.json --out easy.json", "something other than a result"),
    ]:
        status, _, err = call(f"bench enter reference {arguments}")
        assert status == 2
        assert message in err
