"""What a run's status and figures promise about the placement that it delivers."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents.anneal import AnnealPlacer
from floorplan_env.formats.lefdef.snapping import on_tracks
from floorplan_env.model.unchecked import Unchecked
from planner_wrapper import Goal, Option, Outcome, Planner, Step, TypedPlan, Workspace
from planner_wrapper.execution.starts import greedy_start
from planner_wrapper.goals.metrics import goal_metrics
from planner_wrapper.options.read_back import read_back
from support.clustered import small_chip
from support.planning import GOAL, PAIR, START, at, crash, log_of, planner_with

pytestmark = pytest.mark.filterwarnings("ignore::floorplan_env.FloorplanWarning")

CLOCK = b"create_clock -name clk -period %g [get_ports clk]"
BRIEF = "--hard 'work <= 100000'"


def run(planner, db=START, goal=GOAL, stop=None, **options):
    return planner.execute(planner.plan(goal, stop=stop), db, **options)


def under(intent, x=20, design=PAIR):
    return at(x, design=fe.load_design(design, intent=intent))


def results_of(result):
    return [(entry.option, entry.result) for entry in result.execution_trace]


@pytest.fixture
def chip(folder, samples):
    """A DEF with standard cells, and `start.def`: a legal placement of it."""
    shutil.copytree(samples / "lefdef", folder, dirs_exist_ok=True)
    design = fe.load_design("soc.def")
    placed = AnnealPlacer(moves=2_000).place(design, objective="tidy")
    fe.save_placement(placed, "start.def")
    fe.save_placement(placed, "start.json")
    return design


@pytest.mark.parametrize("goal", ["optimize timing", "analyse timing", "WNS >= -90 ps"])
def test_a_run_fails_while_a_constraint_of_the_intent_is_missed(goal):
    result = run(planner_with(15)[0], under(fe.Intent()), goal)
    assert (result.status, result.goal_met, result.intent_status) == ("failed", False, "missed")
    assert "intent.clock_period.required" in result.reason
    assert result.verdict.constraints_status == "missed"


@pytest.mark.parametrize("goal", ["minimise area", "area under 1000"])
def test_a_missed_constraint_is_worked_on_whatever_the_goal(goal):
    idle = Option("refine-area", lambda call: Outcome(), improves=("area",))
    planner, _ = planner_with(5, others=[idle])
    result = run(planner, under(fe.Intent()), goal)
    assert (result.status, log_of(result, "applied")[-1]) == ("recovered", "swap-tool")
    assert (result.placement.macros, result.verdict.status) == (at(5).macros, "met")


def test_a_missed_goal_of_the_intent_is_named_and_fails_nothing():
    result = run(planner_with(5)[0], under(fe.Intent(goals=fe.Goals(area=9))))
    assert (result.status, result.intent_status) == ("completed", "missed")
    assert result.reason == "the goal is met; the intent's goal for area is missed"


@pytest.mark.parametrize(("x", "status"), [(5, "unknown"), (15, "missed")])
def test_a_clock_that_rests_on_estimates_fails_without_recovery(x, status):
    start = under(fe.Intent(), design=replace(PAIR, generated=False))
    result = run(planner_with(x)[0], start, "optimize timing")
    assert (result.status, result.goal_met, result.intent_status) == ("failed", False, status)
    assert (result.placement.macros, result.recovery_log) == (at(x).macros, ())
    assert result.unchecked == result.verdict.unchecked
    assert "--lib" in result.reason
    assert ("clock_period is missed" in result.reason) == (status == "missed")

    verify = result.execution_trace[-1]
    assert (verify.verdict, verify.outputs["met"]) == ("deviation-detected", False)
    assert {"timing_slack_ps", "tns_ps"} <= set(result.summary()["estimated"])
    assert all(entry.estimated == result.estimated for entry in result.execution_trace)
    assert result.execution_trace[0].outputs["estimated"]
    assert result.execution_trace[1].evidence[0].endswith("(estimate)")


def test_a_line_of_the_intent_that_was_not_checked_fails_the_run():
    lost = Unchecked("not_modelled", "set_max_area", "set_max_area is not modelled")
    result = run(Planner(), under(fe.Intent(unchecked=(lost,)), 5), "minimise wirelength")
    assert (result.status, result.unchecked) == ("failed", (str(lost),))
    assert (result.estimated, result.recovery_log) == ((), ())


def test_nothing_is_proposed_while_the_constraints_are_unknown(folder):
    workspace = Workspace(replace(PAIR, generated=False), START, path="w")
    workspace.store.store("floorplan", b"constraints.clock_period_ns = 1")
    goal = Goal("reduce hpwl by 50%", {"area_budget_pct": 0})
    idle = Option("refine-wirelength", lambda call: Outcome(), improves=("wirelength",))
    result = run(planner_with(20, others=[idle])[0], workspace, goal)
    assert (result.status, workspace.store.proposals()) == ("failed", ())
    assert "constraints are unknown" in result.recovery_log[-1].reason


@pytest.mark.parametrize("goal", ["close timing at 10 GHz", "improve WNS by 50 ps"])
def test_a_slower_clock_is_not_proposed_for_a_goal_of_speed(folder, goal):
    workspace = Workspace(PAIR, START, path="w")
    result = run(planner_with(19)[0], workspace, goal)
    assert (result.status, workspace.store.proposals()) == ("failed", ())
    assert "asks for speed" in result.recovery_log[-1].reason


def test_no_clock_is_slowed_for_a_path_that_none_launches(folder):
    wire = fe.Net([fe.Pin("din"), fe.Pin("a")])
    design = replace(PAIR, terminals=[fe.Terminal("din", 40, 40)], nets=[*PAIR.nets, wire])
    workspace = Workspace(design, at(5, design=design), path="w")
    workspace.store.store(
        "sdc", b"create_clock -name clk -period 1\nset_max_delay 0.1 -from [get_ports din]"
    )
    result = run(planner_with(lambda call: Outcome())[0], workspace, "optimise timing")
    assert (result.status, result.intent_status) == ("failed", "missed")
    assert "intent.clock_period.required" in result.reason
    assert workspace.store.proposals() == ()


def test_an_unknown_clock_exits_with_1_as_score_does(call, chip, folder):
    (folder / "tight.sdc").write_bytes(CLOCK % 0.2)
    assert call("intent store tight.sdc --store s.db")[0] == 0
    command = f"plan 'optimise timing' soc.def {BRIEF} --store s.db --execute --out o.def"
    status, _, err = call(command)
    assert (status, call("score soc.def o.def --store s.db")[0]) == (1, 1)
    assert "the intent could not be checked" in err.splitlines()[-1]


@pytest.mark.parametrize("more", ["", "--execute --trace t.jsonl --out o.def"])
def test_a_threshold_that_cannot_be_checked_is_refused_before_any_work(call, chip, folder, more):
    before = set(folder.iterdir())
    status, _, err = call(f"plan 'close timing' soc.def {more}")
    assert (status, set(folder.iterdir())) == (2, before)
    assert "there is no clock" in err


@pytest.mark.parametrize("start", ["", "--placement start.def", "--placement start.json"])
@pytest.mark.parametrize("goal", ["minimise wirelength", "hpwl under 1e9"])
def test_the_figures_are_those_of_every_file(printed, chip, goal, start):
    files = ["o.def", "o.def.gz", "o.json", "o.pl", "o.plc"]
    outputs = " ".join(f"--out {name}" for name in files)
    result = printed(f"plan '{goal}' soc.def {start} {BRIEF} --execute --json {outputs}")
    for name in files:
        assert goal_metrics(fe.load_placement(name, chip)) == pytest.approx(
            result["metrics"], rel=1e-9
        )
    if start:
        assert result["baseline"] == goal_metrics(fe.load_placement(start.split()[1], chip))


def test_a_workspace_holds_what_its_def_will(printed, chip):
    printed("workspace create soc.def ws --json")
    result = printed(f"plan 'minimise wirelength' ws {BRIEF} --execute --json")
    printed("workspace show ws --out o.def --json")
    for placement in (fe.load_placement("o.def", chip), Workspace.open("ws").placement):
        assert goal_metrics(placement) == result["metrics"]


def test_moving_only_the_clusters_of_a_def_gains_nothing(chip):
    start = fe.load_placement("start.def", chip)
    moved = AnnealPlacer(moves=5_000).place(
        chip, objective="hpwl", start=fe.Placement(chip, start.macros), movable=[]
    )
    assert goal_metrics(moved)["hpwl"] < goal_metrics(start)["hpwl"]
    option = Option("refine-wirelength", lambda call: Outcome(moved), improves=("wirelength",))
    result = run(Planner([option]), start, "minimise wirelength")
    assert result.metrics == result.baseline


def test_read_back_agrees_with_the_def_itself(chip):
    rng, start = np.random.default_rng(0), fe.load_placement("start.def", chip)
    checked = 0
    for _ in range(30):
        name = str(rng.choice([macro.name for macro in chip.macros if not macro.fixed]))
        old = start.macros[name]
        dx, dy = chip.pitch * rng.integers(-60, 60, 2) + rng.uniform(-1, 1, 2) * chip.tolerance / 4
        macros = {**start.macros, name: replace(old, x=old.x + dx, y=old.y + dy)}
        placement = replace(start, macros=macros)
        if fe.grade(chip, placement).legal:
            fe.save_placement(on_tracks(placement), "o.def")
            assert read_back(placement) == fe.load_placement("o.def", chip)
            checked += 1
    assert checked >= 3


def test_a_def_keeps_its_own_cells_while_no_macro_moves(chip):
    design = fe.load_design("start.def", lef=["tech.lef", "parts.lef"])
    own = fe.load_placement("start.def", design)
    spread = fe.place_clusters(own)
    assert spread.clusters != own.clusters
    assert read_back(spread) == own


def test_a_tcl_script_is_judged_without_the_clusters_that_it_drops():
    start = greedy_start(small_chip(np.random.default_rng(0)), None)
    stop = {"hard": ["tool_calls <= 2"]}
    kept, dropped = (
        run(Planner(), start, "minimise wirelength", stop, deliver_to=[name]).placement
        for name in ("o.json", "o.tcl")
    )
    assert kept.clusters != fe.place_clusters(kept).clusters
    assert dropped.clusters == fe.place_clusters(dropped).clusters


def test_ariane_reads_back_as_reported(catalogue_data, folder):
    design = fe.load_design("lefdef:ct-ariane")
    result = run(Planner(), design, "optimise timing", {"hard": "work <= 400000"})
    fe.save_placement(result.placement, "o.def")
    assert goal_metrics(fe.load_placement("o.def", design)) == result.metrics
    assert "timing_slack_ps" in result.estimated


@pytest.mark.parametrize("policy", ["plan", "random"])
@pytest.mark.parametrize(
    "goal",
    [
        GOAL,
        "close timing",
        Goal("close timing", {"timing_slack_ps": 0}),
        "keep area under 100",
        "keep utilization under 70%",
        "hpwl under 9 and area under 100",
        "legalise",
    ],
)
def test_a_goal_that_is_already_met_changes_nothing(goal, policy):
    result = run(Planner(policy=policy), at(8), goal)
    assert (result.status, result.placement) == ("completed", at(8))
    called = {option for option, outcome in results_of(result) if outcome != "skipped"}
    assert called <= {"analyse-timing", "verify"}


def test_an_objective_with_no_threshold_is_still_optimised():
    result = run(Planner(), at(8), "minimise wirelength, keep area under 100")
    assert (result.status, result.metrics["hpwl"]) == ("completed", pytest.approx(2))


def test_a_met_goal_is_only_legalised():
    result = run(planner_with(crash)[0], at(1), "close timing")
    assert (result.status, results_of(result)[0]) == ("completed", ("legalise", "ok"))
    assert ("refine-critical", "skipped") in results_of(result)


def test_a_met_goal_leaves_the_workspaces_placement_as_it_is(chip, folder):
    workspace = Workspace(chip, "start.json", path="w")
    before = (folder / "w" / "placement.json").read_bytes()
    assert run(Planner(), workspace, "hpwl under 1e9").status == "completed"
    assert (folder / "w" / "placement.json").read_bytes() == before


def test_an_unplaced_design_starts_as_well_as_place_leaves_it():
    design = fe.load_design("easy")
    assert fe.grade(design, run(Planner(), design, "legalise").start).score == 0.945125
    assert fe.grade(design, greedy_start(design, None)).score < 0.945125


def test_the_first_placement_leaves_half_of_the_work():
    result = run(Planner(), "soc:7", "optimise timing", {"hard": ["work <= 400000"]})
    assert (result.execution_trace[0].duration, result.status) == (200_000, "completed")


def test_a_partial_start_keeps_the_macros_that_it_has():
    design = fe.load_design("hard:3")
    first = dict(list(greedy_start(design, None).macros.items())[:4])
    result = run(Planner(), fe.Placement(design, first), "legalise")
    assert result.status == "completed"
    assert first.items() <= result.placement.macros.items()


def test_a_workspaces_start_becomes_a_checkpoint_before_it_is_replaced(folder):
    workspace = Workspace(PAIR, START, path="w")
    assert run(planner_with(12)[0], workspace, "optimise timing").checkpoint == "v1"
    assert workspace.snapshot("checkpoint:start").macros == START.macros

    run(planner_with(9)[0], workspace)
    assert workspace.checkpoints() == ["start", "v1", "v2"]

    fe.save_placement(at(30), "w/placement.json")
    run(planner_with(7)[0], workspace, placement=at(25))
    assert workspace.snapshot("checkpoint:start-2").macros == at(30).macros


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_trace_resumes(samples, folder, version):
    lines = (samples / f"trace-v{version}.jsonl").read_text().splitlines(keepends=True)
    (folder / "t.jsonl").write_text("".join(lines[:4]))
    header = json.loads(lines[0])
    plan = TypedPlan.from_dict(header["plan"])
    result = planner_with(8)[0].execute(plan, START, trace="t.jsonl", resume=True)
    slacks = [entry.metrics["timing_slack_ps"] for entry in result.execution_trace]
    assert (result.status, slacks[:3]) == ("completed", pytest.approx([-100, -50, 20]))


def test_a_released_trace_resumes_under_its_goal_planned_anew(samples, folder):
    lines = (samples / "trace-v2.jsonl").read_text().splitlines(keepends=True)
    (folder / "t.jsonl").write_text("".join(lines[:4]))
    assert run(planner_with(8)[0], trace="t.jsonl", resume=True).status == "completed"


def test_a_slack_with_no_clock_is_an_estimate_in_every_part_of_the_result():
    steps = [Step("look", "analyse-timing"), Step("verify", "verify", depends_on=["look"])]
    unclocked = at(20, design=replace(PAIR, timing=fe.DesignTiming(wire_delay_ns=0.01)))
    result = Planner().execute(TypedPlan(Goal("optimise timing"), steps), unclocked)
    assert "timing_slack_ps" in result.estimated
    for entry in result.execution_trace:
        assert entry.outputs["estimated"]
        assert entry.evidence[0].endswith("(estimate)")


@pytest.mark.parametrize("expected", ["timing_slack_ps >= 1e6", "delta_timing_pct >= 90"])
def test_a_missed_expectation_labels_its_estimate(expected):
    planner, _ = planner_with(15, expects=(expected,), recovery=False)
    result = run(
        planner, at(20, design=replace(PAIR, generated=False, timing=None)), "optimise timing"
    )
    assert result.execution_trace[1].evidence[0].endswith("(estimate)")


@pytest.mark.parametrize(("budget", "binds"), [(1_599, True), (1_600, False)])
def test_an_area_goal_of_the_intent_that_cannot_bind_says_so(budget, binds):
    result = run(Planner(), under(fe.Intent(goals=fe.Goals(area=budget)), 5), "close timing")
    said = [note.partition(", as")[0] for note in result.notes]
    assert said == ([] if binds else ["intent.area: it cannot bind"])


def test_a_search_that_gains_nothing_moves_nothing(samples):
    top = samples / "cases" / "intent" / "top.def"
    start = fe.load_placement(top, fe.load_design(top))
    best = run(Planner(), start, "optimise timing").placement
    result = run(Planner(), best, "optimise timing", seed=1)
    assert result.metrics["timing_slack_ps"] == result.baseline["timing_slack_ps"]
    assert result.placement.macros == best.macros


def test_a_large_figure_is_told_without_an_exponent():
    result = run(Planner(), START, "WNS >= 2000 ns")
    assert "must be at least 2,000,000," in result.reason
