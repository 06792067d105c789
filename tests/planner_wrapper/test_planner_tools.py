"""Users' tools: where they run, and that none outlasts a hard stop."""

import multiprocessing
import os
import re
import signal
import sys
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import gymnasium as gym
import psutil
import pytest

import floorplan_env as fe
from floorplan_agents.baselines import GreedyPolicy
from floorplan_env.errors import InputError
from planner_wrapper import Goal, Option, Outcome, Planner, Step, TypedPlan, placing_option
from planner_wrapper.execution import tool_process
from planner_wrapper.execution.starts import greedy_start
from planner_wrapper.options.library import library
from support.planning import GOAL, START, Log, at, log_of, planner_with

SHORT_RUN = {"hard": ["runtime_sec <= 1"]}
FOREVER = 10**6


def run(planner, stop=None, **options):
    return planner.execute(planner.plan(GOAL, stop=stop), START, **options)


def hold_the_gil(_):
    re.match(r"(a+)+$", "a" * 200 + "b")


def sleep(_):
    time.sleep(FOREVER)


def ignore_signals(_):
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    hold_the_gil(None)


def assert_ends(pid):
    """A process whose parent has died stays a zombie until something reaps it."""
    for _ in range(3_000):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.01)
    os.kill(pid, signal.SIGKILL)
    pytest.fail(f"process {pid} is still running")


def logging_pid(pids, function):
    def logged(argument):
        pids.append(os.getpid())
        return function(argument)

    return logged


def test_a_run_that_never_returns_is_killed_at_the_hard_stop():
    pids = Log()
    result = run(planner_with(15, logging_pid(pids, ignore_signals))[0], SHORT_RUN)
    assert (result.status, result.placement) == ("failed", at(15))
    assert "the budget of time, 1 s, is spent" in result.reason
    assert result.execution_trace[-1].result == "out of time"
    assert not psutil.pid_exists(pids[0])


@pytest.mark.parametrize("part", ["starts", "work", "prepare"])
def test_every_other_function_of_a_tool_is_killed_at_the_hard_stop(part):
    pids = Log()
    result = run(planner_with(5, **{part: logging_pid(pids, sleep)})[0], SHORT_RUN)
    assert (result.status, result.placement) == ("failed", START)
    assert f"spent, waiting for the option 'refine-critical': its {part}" in result.reason
    assert not psutil.pid_exists(pids[0])


@pytest.mark.parametrize("part", ["starts", "work"])
def test_a_function_that_outlasts_its_patience_is_asked_only_once(part):
    pids = Log()
    result = run(planner_with(5, patience_sec=0.5, **{part: logging_pid(pids, sleep)})[0])
    assert (result.status, len(pids)) == ("failed", 1)
    assert result.reason.count(f"its {part} gave no answer within 0.5 s") == 1


def test_a_policy_that_never_answers_is_killed_at_the_hard_stop():
    pids = Log()
    policy = SimpleNamespace(act=logging_pid(pids, hold_the_gil))
    result = run(Planner(policy=policy), SHORT_RUN)
    assert (result.status, result.placement) == ("failed", START)
    assert "spent, waiting for the policy" in result.reason
    assert not psutil.pid_exists(pids[0])


def test_a_policy_chooses_from_one_process_that_ends_with_the_run():
    pids = Log()
    critical = list(library()).index("refine-critical") + 1
    policy = SimpleNamespace(act=logging_pid(pids, lambda observation: critical))
    result = run(planner_with(15, 12, 5)[0], policy=policy)
    assert (result.status, result.placement) == ("completed", at(5))
    assert pids[0] == pids[2]
    assert not psutil.pid_exists(pids[0])


def test_an_error_in_a_policy_names_it():
    with pytest.raises(InputError, match="the policy: its act gave KeyError: 'slack'"):
        run(Planner(policy=SimpleNamespace(act=lambda observation: observation["slack"])))


def test_the_processes_that_a_tool_starts_are_killed_with_it():
    pids = Log()

    def start_and_wait(call):
        child = multiprocessing.get_context("fork").Process(target=sleep, args=(call,))
        child.start()
        pids.append(child.pid)
        child.join()

    result = run(planner_with(start_and_wait, 5, patience_sec=0.5)[0])
    assert (result.status, result.execution_trace[1].result) == ("recovered", "hung")
    assert_ends(pids[0])


def test_an_agent_that_an_input_names_is_killed_too(folder, monkeypatch):
    (folder / "slow_agent.py").write_text("import time\ndef make(): time.sleep(10**6)\n")
    monkeypatch.syspath_prepend(folder)
    steps = [Step("rip", "rip-up", inputs={"agent": "slow_agent:make"})]
    result = Planner().execute(TypedPlan(GOAL, steps, SHORT_RUN), START)
    assert (result.status, result.execution_trace[0].result) == ("failed", "out of time")
    assert "slow_agent" not in sys.modules


@pytest.mark.parametrize(
    ("end", "said"),
    [
        (lambda call: os.kill(os.getpid(), signal.SIGKILL), "ended by signal 9"),
        (lambda call: os._exit(3), "exited with status 3"),
        (lambda call: sys.exit(4), "SystemExit: 4"),
    ],
)
def test_a_tool_that_ends_its_process_is_recovered_from(end, said):
    result = run(planner_with(end, 5)[0])
    assert (result.status, log_of(result, "applied")) == ("recovered", ["roll-back"])
    assert said in result.execution_trace[1].evidence[0]


def test_a_hung_call_keeps_what_it_gives_when_cancelled():
    def until_cancelled(call):
        call.cancelled.wait()
        return Outcome(at(12))

    result = run(planner_with(until_cancelled, patience_sec=0.5, recovery=False)[0])
    assert (result.execution_trace[1].result, result.placement) == ("hung", at(12))
    assert "its best so far is kept" in result.reason


def test_a_closure_keeps_its_state_and_what_prepare_loaded():
    lock, state = threading.Lock(), {}  # a lock cannot be pickled

    def step_closer(call):
        with lock:
            state["x"] -= 5
        return Outcome(at(max(2, state["x"])), {"pid": os.getpid()})

    def prepare(situation):
        state["x"] = situation.placement.macros["b"].x

    option = Option(
        "refine-critical", step_closer, outputs={"pid": int}, improves=("timing",), prepare=prepare
    )
    calls = run(Planner([option])).execution_trace[1:-1]
    assert [call.metrics["hpwl"] for call in calls] == [15, 10, 5, 2, 2]
    (pid,) = {call.outputs["pid"] for call in calls}
    assert not psutil.pid_exists(pid)


def test_a_lambda_runs_where_processes_are_not_forked(monkeypatch):
    monkeypatch.setattr(tool_process, "START_METHOD", "spawn")
    closed = at(5)
    option = Option("refine-critical", lambda call: Outcome(closed), improves=("timing",))
    result = run(Planner([option]))
    assert (result.status, result.placement) == ("completed", closed)


def test_a_torch_policy_plays_after_the_parent_has_used_its_threads():
    import torch

    class WithTorch(GreedyPolicy):
        def act(self, observation):
            torch.ones(10**6).sum()
            return super().act(observation)

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        torch.ones(10**6).sum()
        plan = TypedPlan(GOAL, [Step("mine", "mine")], {"hard": ["tool_calls <= 1"]})
        result = Planner([placing_option("mine", WithTorch())]).execute(plan, START)
    finally:
        torch.set_num_threads(threads)
    assert result.execution_trace[0].result == "ok"


def test_built_in_options_start_no_process(monkeypatch):
    monkeypatch.setattr(tool_process, "START_METHOD", "none at all")
    assert run(Planner()).status == "completed"


def test_a_tool_follows_the_design_from_one_episode_to_the_next():
    def name(call):
        return Outcome(outputs={"name": call.situation.placement.design.name})

    option = Option("name", name, outputs={"name": str})
    env = gym.make("planner_wrapper:Floorplan/Options-v0", options=[option]).unwrapped
    for seed in (1, 2):
        env.reset(seed=seed)
        env.step(env.action_names.index("name"))
        assert env.episode.facts["name"] == f"soc:{seed}"
    env.close()
    assert "name" not in [child.name for child in multiprocessing.active_children()]


def test_a_tool_runs_in_a_vector_environments_worker():
    option = Option("mine", lambda call: Outcome(at(5)), improves=("timing",))
    envs = gym.make_vec(
        "planner_wrapper:Floorplan/Options-v0",
        1,
        "async",
        {"context": "fork"},
        placement=START,
        goal=GOAL,
        options=[option],
    )
    try:
        envs.reset(seed=0)
        assert envs.step([envs.single_action_space.n - 1])[4]["met"].tolist() == [True]
    finally:
        envs.close()


def test_ctrl_c_ends_the_tool():
    pids = Log()

    def interrupt(call):
        os.kill(os.getppid(), signal.SIGINT)
        hold_the_gil(call)

    with pytest.raises(KeyboardInterrupt):
        run(planner_with(logging_pid(pids, interrupt))[0])
    assert not psutil.pid_exists(pids[0])


def test_a_trace_has_one_writer_and_a_killed_run_leaves_no_tool_behind(folder):
    trace, link = folder / "t.jsonl", folder / "link.jsonl"
    link.symlink_to(trace)
    context = multiprocessing.get_context("fork")
    pids, sender = context.Pipe(duplex=False)

    def stuck(call):
        sender.send(os.getpid())
        hold_the_gil(call)

    first = context.Process(target=lambda: run(planner_with(15, stuck)[0], trace=trace))
    first.start()
    sender.close()
    try:
        tool = pids.recv()
        written = trace.read_bytes()
        for path in (trace, link):
            with pytest.raises(fe.FloorplanError, match="another run is writing this trace"):
                run(planner_with(5)[0], trace=path, resume=True)
        assert trace.read_bytes() == written
    finally:
        first.kill()
        first.join()
    assert_ends(tool)
    assert run(planner_with(5)[0], trace=trace, resume=True).status == "completed"


@pytest.mark.parametrize("name", ["anneal", "place"])
def test_a_built_in_call_that_is_cut_off_keeps_its_best(name, monkeypatch):
    monkeypatch.setattr("planner_wrapper.execution.executor.WORK_PER_SECOND", 10**15)
    monkeypatch.setattr("planner_wrapper.execution.executor.GRACE_SHARE", 1.0)
    monkeypatch.setattr("planner_wrapper.execution.executor.GRACE_SEC", 57.8)
    monkeypatch.setattr("planner_wrapper.options.placing.SLOW_SECONDS_PER_WORK", 0)
    monkeypatch.setattr("planner_wrapper.options.moving.seconds_for", lambda _: None)
    endless = replace(library()[name], work=10**13)
    design = fe.load_design("hard:3")
    start = greedy_start(design, None) if name == "anneal" else fe.Placement(design, {})
    step = Step("anneal", "anneal", inputs={"heat": 0.0})
    goal = Goal("minimise wirelength")
    plan = TypedPlan(goal, [step], {"hard": ["runtime_sec <= 60"]})
    result = Planner([endless]).execute(plan, start)
    (entry,) = result.execution_trace
    assert (entry.result, "its best so far is kept" in entry.evidence[0]) == ("out of time", True)
    assert result.verdict.grade.legal
    assert result.status == ("completed" if name == "anneal" else "failed")
