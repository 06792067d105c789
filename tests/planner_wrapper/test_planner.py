"""Executing plans: the critic, recovery, stops, and resuming."""

import json
import multiprocessing
import os
import signal
import time
from dataclasses import replace

import pytest

import floorplan_env as fe
from planner_wrapper import (
    Goal,
    IntentStore,
    Outcome,
    Planner,
    Step,
    StopCriteria,
    Workspace,
)
from planner_wrapper.execution.starts import greedy_start
from support.planning import GOAL, PAIR, START, at, crash, log_of, planner_with, scripted


def run(planner, db=START, goal=GOAL, stop=None, **options):
    return planner.execute(planner.plan(goal, stop=stop), db, **options)


def test_the_example_places_a_design_and_meets_its_goal():
    goal = Goal(
        target="Optimize critical-path timing, no more than 5% area increase",
        constraints={"area_budget_pct": 5.0},
        quality={"timing_slack_ps": -50},
    )
    planner, seen = Planner(), []
    plan = planner.plan(goal)
    result = planner.execute(plan, db=fe.load_design("soc:7"), progress=seen.append)
    assert [step.id for step in plan.steps] == ["sta-analyze", "resize-critical", "verify"]
    assert (result.status in ("completed", "recovered"), result.goal_met) == (True, True)
    verdict, start = fe.verify(result.placement), fe.verify(result.start)
    assert (verdict.grade.legal, verdict.timing.wns_ps >= -50) == (True, True)
    assert verdict.grade.area <= 1.05 * start.grade.area
    steps = [entry.step for entry in result.execution_trace]
    assert list(dict.fromkeys(steps)) == ["place", "sta-analyze", "resize-critical", "verify"]
    assert {one.status for one in seen} == {"running"}
    assert json.loads(json.dumps(planner.status(), allow_nan=False))["status"] == result.status


def test_a_met_goal_with_little_left_to_gain_stops():
    planner, calls = planner_with(15, 9, 8.95, 2)
    result = run(planner)
    assert (result.status, len(calls), result.placement) == ("completed", 3, at(8.95))
    assert {entry.verdict for entry in result.execution_trace} == {"on-track"}
    assert "from -100 to -50" in result.execution_trace[1].evidence[0]


def test_idle_rounds_stop_a_goal_that_has_no_threshold():
    planner, calls = planner_with(15, 14.9, 14.8, 2)
    stop = StopCriteria(soft=["delta_timing_pct < 2"], rounds=2)
    assert (run(planner, goal="optimize timing", stop=stop).status, len(calls)) == ("completed", 3)


def sleep(call):
    time.sleep(10**6)


FAULTS = {
    "crashed": (crash, "deviation-detected", "out of licences"),
    "hung": (sleep, "deviation-detected", "did not finish"),
    "invalid": (lambda call: "done", "deviation-detected", "return an Outcome"),
    "broke a constraint": (1, "goal-violated", "a overlaps b"),
    "fell short": (20.4, "deviation-detected", "worse"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_seen_and_recovered_from_or_else_ends_the_run(fault, monkeypatch):
    monkeypatch.setattr("planner_wrapper.execution.tool_runner.GRACE_SEC", 0.01)
    act, verdict, evidence = FAULTS[fault]
    patience = 0.5 if fault == "hung" else 60
    planner, calls = planner_with(act, 5, patience_sec=patience)
    result = run(planner)
    entry = result.execution_trace[1]
    assert (entry.result, entry.verdict, evidence in entry.evidence[0]) == (fault, verdict, True)
    assert (result.status, result.placement) == ("recovered", at(5))
    assert calls[1].placement == START
    assert log_of(result, "applied") == ["roll-back"]
    assert {"swap-tool", "relax-goal"} <= set(log_of(result, "rejected"))

    result = run(
        planner_with(
            15, act if fault != "fell short" else 16, recovery=False, patience_sec=patience
        )[0]
    )
    assert (result.status, result.placement, result.recovery_log) == ("failed", at(15), ())
    assert evidence in result.reason


def test_better_timing_at_the_price_of_the_area_budget_is_never_returned():
    result = run(planner_with((5, 5))[0])
    assert (result.status, result.placement) == ("failed", START)
    assert "area_budget_pct" in result.reason
    assert log_of(result, "applied") == ["roll-back"] * 3 + ["adjust-parameters"] * 2


def test_a_tool_cannot_pass_by_loosening_its_design():
    loose = replace(PAIR, timing=fe.DesignTiming(period_ns=9))
    result = run(planner_with(lambda call: Outcome(at(19, design=loose)))[0])
    assert (result.status, result.metrics["timing_slack_ps"]) == ("failed", pytest.approx(-90))


def test_a_broken_tool_is_swapped_but_only_within_the_capabilities():
    planner, _ = planner_with(crash, others=[scripted("spare", 5, tool="clock")[0]])
    result = run(planner)
    assert (result.status, log_of(result, "applied")[-1]) == ("recovered", "swap-tool")
    result = planner.execute(planner.plan(GOAL, tool_capabilities=["iSTA", "iPL"]), START)
    assert result.status == "failed"
    assert any("capabilities" in entry.reason for entry in result.recovery_log)


def test_a_stall_gets_more_work():
    planner, _ = planner_with(lambda call: Outcome(at(5 if call.work > 100 else 15)))
    result = run(planner)
    assert (result.status, log_of(result, "applied")) == ("recovered", ["adjust-parameters"])


@pytest.mark.parametrize("hard", ["tool_calls <= 3", "work <= 9000000", "runtime_sec <= 2"])
def test_a_spent_budget_gives_the_best_checkpoint(hard, monkeypatch):
    monkeypatch.setattr("planner_wrapper.execution.executor.GRACE_SHARE", 0.5)

    def slow(call):
        call.cancelled.wait(60 if "runtime" in hard else 0)
        return Outcome(at(14), duration=10**7)

    result = run(planner_with(15, slow, 2)[0], stop={"hard": [hard]})
    assert (result.status, "is spent" in result.reason) == ("failed", True)
    assert result.placement == at(14)
    assert "timing_slack_ps is" in result.missed[0]
    assert result.execution_trace[-1].result == ("out of time" if "runtime" in hard else "ok")


def test_an_impossible_goal_fails_at_its_first_stall_with_its_proof():
    planner, calls = planner_with(2)
    result = run(planner, goal=Goal("optimize timing", quality={"timing_slack_ps": 101}))
    assert (result.status, len(calls), "had no length" in result.reason) == ("failed", 4, True)
    assert (result.placement, log_of(result, "applied")) == (at(2), [])


def test_only_a_relaxation_that_could_help_is_proposed(folder):
    goal = Goal("optimize timing", {"area_budget_pct": 1}, {"timing_slack_ps": 101})
    workspace = Workspace(PAIR, START, path="w")
    assert run(planner_with(2)[0], workspace, goal).intent is None
    assert [one.constraint for one in workspace.store.proposals()] == ["set_clock_period"]
    run(planner_with(2)[0], workspace, goal)
    assert [one.new_value for one in workspace.store.proposals()] == [pytest.approx(0.121)]


def test_relaxing_never_tightens_the_intent_or_gets_round_a_hard_stop(folder):
    workspace = Workspace(PAIR, START, path="w")
    workspace.store.store("floorplan", b"goals.area_budget = 99")
    result = run(planner_with(roomy)[0], workspace, RELAXABLE, {"hard": ["power_mw <= 1"]})
    reasons = " ".join(entry.reason for entry in result.recovery_log)
    assert ("already allows" in reasons, "power_mw forbids" in reasons) == (True, True)
    assert workspace.store.proposals() == ()


@pytest.mark.parametrize(
    ("fields", "stop"),
    [
        ({}, None),
        ({"recovery": False}, None),
        ({"starts": lambda _: False}, None),
        ({}, {"hard": ["runtime_sec <= 0.001"]}),
    ],
)
def test_a_goal_with_no_threshold_fails_if_nothing_worked_on_it(fields, stop):
    result = run(planner_with(crash, **fields)[0], goal="optimize timing", stop=stop)
    assert (result.status, result.goal_met) == ("failed", False)
    assert "no step has worked on the timing" in result.reason


@pytest.mark.parametrize("part", ["starts", "work", "prepare"])
def test_an_error_in_an_options_definition_names_it(part):
    with pytest.raises(fe.FloorplanError, match=f"'refine-critical': its {part} gave RuntimeError"):
        run(planner_with(5, **{part: crash})[0])


def test_a_tool_cannot_write_its_own_metrics():
    def forge(call):
        call.situation.standing.metrics["timing_slack_ps"] = 0.0

    assert run(planner_with(forge, recovery=False)[0]).metrics["timing_slack_ps"] == -100


def test_placing_first_needs_the_placement_tool():
    planner = Planner()
    with pytest.raises(fe.FloorplanError, match="allow the placement tool"):
        planner.execute(planner.plan("analyse timing", tool_capabilities=["iSTA"]), PAIR)


def test_resuming_a_finished_run_changes_nothing(folder):
    workspace = Workspace(PAIR, START, path="w")
    first = run(planner_with(9)[0], workspace)
    run(planner_with(3)[0], workspace, "optimize timing")
    again = run(planner_with(crash)[0], workspace, trace=first.trace_path, resume=True)
    assert (again.checkpoint, again.placement) == (first.checkpoint, first.placement)
    assert (workspace.checkpoints(), workspace.placement.macros) == (
        ["start", "v1", "v2"],
        at(3).macros,
    )


def test_no_placement_is_returned_if_none_keeps_the_hard_constraints():
    result = run(planner_with(15)[0], goal=Goal("optimize timing", {"area": 10}))
    assert (result.status, result.placement) == ("failed", None)


def test_an_illegal_start_is_legalised():
    result = run(planner_with(lambda call: Outcome())[0], at(1), "optimize timing")
    assert (result.status, result.verdict.grade.legal) == ("completed", True)


def test_parallel_steps_overlap_and_conditions_choose():
    meeting = multiprocessing.Barrier(2, timeout=20)

    def together(x):
        return lambda call: (meeting.wait(), Outcome(at(x)))[1]

    others = [
        scripted(name, act)[0] for name, act in (("p", together(8)), ("q", together(6)), ("r", 3))
    ]
    planner, _ = planner_with(crash, others=others)
    steps = [
        Step("p", "p"),
        Step("q", "q"),
        Step("r", "r", depends_on=("p", "q"), when="timing_slack_ps < 0"),
        Step("verify", "verify", depends_on=("r",)),
    ]
    result = planner.execute(replace(planner.plan(GOAL), steps=steps), START)
    assert (result.status, result.placement) == ("completed", at(6))
    assert [entry.result for entry in result.execution_trace] == ["ok", "ok", "skipped", "ok"]


def roomy(call):
    """It closes timing with 6% more area, if that is allowed."""
    fits = call.situation.mission.limit("area") >= 47.52
    return Outcome(at(6.4, 3.55) if fits else None)


RELAXABLE = Goal("Optimize timing", {"area_budget_pct": 5.0}, {"timing_slack_ps": -10})


def test_relaxing_waits_for_a_person_and_reports_against_the_original_goal(folder):
    workspace, (planner, _) = Workspace(PAIR, START, path="w"), planner_with(roomy)
    waiting = run(planner, workspace, RELAXABLE)
    (proposal,) = IntentStore(db=workspace).proposals()
    assert (waiting.status, log_of(waiting, "pending")) == ("failed", ["relax-goal"])
    assert (proposal.actor, proposal.proposal_id in waiting.reason) == ("agent", True)
    assert run(planner, workspace, RELAXABLE, resume=True).status == "failed"

    version = workspace.store.approve(proposal)
    result = run(planner, workspace, RELAXABLE, resume=True)
    assert (result.status, result.goal_met, result.intent) == ("recovered", False, version.hash)
    assert result.missed[0].startswith("area_budget_pct")
    episodes = {(entry.episode, entry.intent) for entry in result.execution_trace}
    assert episodes == {(1, waiting.intent), (2, version.hash)}
    assert len(workspace.store.proposals()) == 1
    assert workspace.placement.macros == at(6.4, 3.55).macros
    status = planner.status(workspace)
    assert (status["status"], len(status["execution_trace"])) == (
        "recovered",
        len(result.execution_trace),
    )
    assert "applied" in [e["outcome"] for e in status["recovery_log"] if e["proposal_id"]]


def test_a_hard_stop_is_never_relaxed(folder):
    stop = {"hard": ["area_budget_pct <= 5.0"]}
    result = run(planner_with(roomy)[0], Workspace(PAIR, START, path="w"), RELAXABLE, stop)
    (area, *_) = (entry for entry in result.recovery_log if "area" in entry.description)
    assert (area.outcome, area.reason) == ("rejected", "the hard stop area_budget_pct forbids it")


def test_the_owners_policy_refuses_one_relaxation_and_approves_another(folder):
    workspace = Workspace(PAIR, START, path="w")
    workspace.store.store("floorplan", b"constraints.clock_period_ns = 0.1")
    workspace.store.set_policy("set_area_budget", maximum=1)
    workspace.store.set_policy("set_clock_period", auto_approve_pct=10)
    result = run(
        planner_with(10.3)[0],
        workspace,
        Goal("optimize timing", {"area": 25}, {"timing_slack_ps": 0}),
    )
    outcomes = [(e.outcome, e.description.split()[0]) for e in result.recovery_log if e.proposal_id]
    assert outcomes == [("rejected", "raise"), ("applied", "slow")]
    assert (result.status, result.goal_met, result.verdict.met) == ("recovered", False, True)
    assert result.metrics["timing_slack_ps"] == pytest.approx(-3)


def test_a_version_stored_during_a_run_does_not_reach_it(folder):
    workspace = Workspace(PAIR, START, path="w")
    frozen = workspace.store.store("floorplan", b"constraints.clock_period_ns = 0.1").hash

    def meddle(call):
        workspace.store.store("floorplan", b"constraints.clock_period_ns = 9")
        return Outcome(at(19))

    result = run(planner_with(meddle, 19, recovery=False)[0], workspace)
    assert (result.status, result.intent) == ("failed", frozen)
    assert workspace.placement.macros == START.macros


def test_a_killed_run_resumes_where_it_was(folder):
    trace = folder / "trace.jsonl"
    doomed, _ = planner_with(17, crash, 14, lambda call: os.kill(os.getppid(), signal.SIGKILL))
    killed = multiprocessing.get_context("fork").Process(target=lambda: run(doomed, trace=trace))
    killed.start()
    killed.join()
    assert (killed.exitcode, Planner().status(trace)["status"]) == (-9, "failed")
    with trace.open("a") as stream:
        stream.write('{"kind": "ans')

    planner, calls = planner_with(8)
    result = run(planner, trace=trace, resume=True)
    whole_planner, whole_calls = planner_with(17, crash, 14, 8)
    whole = run(whole_planner)
    assert (calls[0].placement, calls[0].seed) == (at(14), whole_calls[3].seed)
    assert (result.status, result.recovery_log) == ("recovered", whole.recovery_log)
    untimed = [[replace(e, seconds=0) for e in one.execution_trace] for one in (result, whole)]
    assert untimed[0] == untimed[1]
    assert len(planner.status(trace)["execution_trace"]) == len(whole.execution_trace)


def test_a_trace_is_running_only_while_its_run_is_alive(folder):
    seen = []

    def look_and_stop(_):
        seen.append(Planner().status("t.jsonl")["status"])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(planner_with(5)[0], trace="t.jsonl", progress=look_and_stop)
    assert seen == ["running"]
    assert Planner().status("t.jsonl")["reason"] == "the run was cut off; resume it"


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_trace_opens(samples, version):
    status = Planner().status(samples / f"trace-v{version}.jsonl")
    assert (status["status"], status["execution_trace"][2]["result"]) == ("recovered", "crashed")


def test_a_trace_is_never_overwritten_or_resumed_by_another_run(folder):
    planner, _ = planner_with(5)
    run(planner, trace="t.jsonl")
    before = (folder / "t.jsonl").read_bytes()
    for message, options in {
        "already exists": {},
        "another plan": {"goal": "optimize timing", "resume": True},
        "another seed": {"seed": 1, "resume": True},
        "another design": {"db": "easy", "resume": True},
    }.items():
        with pytest.raises(fe.FloorplanError, match=message):
            run(planner, trace="t.jsonl", **options)
    assert (folder / "t.jsonl").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "goal", "metric"),
    [
        ("gsrc/hard/n100.blocks", "minimise wirelength, no more than 5% area increase", "hpwl"),
        ("ct/ariane133_ng45/netlist.pb.txt.gz", "optimize timing", "timing_slack_ps"),
    ],
)
def test_real_designs(data, name, goal, metric):
    start = greedy_start(fe.load_design(data / name), None)
    result = run(Planner(), start, goal, {"hard": ["work <= 600000"]})
    assert (result.status, result.verdict.grade.legal) == ("completed", True)
    gain = result.metrics[metric] - result.baseline[metric]
    assert gain < 0 if metric == "hpwl" else gain > 0
