"""The `Planner`, which turns a goal in words into a plan, and executes a plan on a design."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import floorplan_env as fe
from floorplan_env.errors import InputError, check_choice
from floorplan_env.files import StrPath, as_path
from floorplan_env.limits import MAX_SEED, checked_int
from floorplan_env.loading import DesignSource
from floorplan_env.model.placement import on_design
from floorplan_env.outputs import check_outside_workspace
from planner_wrapper.execution.result import FAILED, PlanResult
from planner_wrapper.goals.goal import Goal
from planner_wrapper.goals.stops import StopCriteria
from planner_wrapper.goals.thresholds import check_thresholds
from planner_wrapper.options.contract import Option
from planner_wrapper.options.library import library
from planner_wrapper.options.read_back import any_holds_only_macros
from planner_wrapper.options.searches import MAX_THREADS
from planner_wrapper.plans.checking import check_plan
from planner_wrapper.plans.drafting import draft
from planner_wrapper.plans.plan import TypedPlan
from planner_wrapper.workspace import Workspace

if TYPE_CHECKING:
    from floorplan_agents import Policy

POLICY_NAMES = ("auto", "plan", "learned", "random")
FOR_LARGE = ("auto", "plan")


class Planner:
    """Drafts plans from goals, and executes them.

    `options` are the user's own, which replace built-in ones of the same name.

    `policy` chooses the options of a plan's repeating steps. `"learned"`, `"random"`, a
    `.safetensors` file or a `Policy` of the options environment always does. `"auto"` and `"plan"`
    take the steps as written, unless the design has 80 movable macros or arrays. There, `"auto"` is
    the learned policy and `"plan"` a script, for each built-in refining step that states no inputs.

    With more `threads`, parts that do not touch are refined side by side. Built-in options keep a
    chip's arrays of macros whole, unless `keep_arrays` is false. Without `recovery`, the first
    failure ends a run.
    """

    def __init__(
        self,
        options: Iterable[Option] = (),
        *,
        policy: "str | Policy" = "auto",
        recovery: bool = True,
        threads: int = 1,
        keep_arrays: bool = True,
    ) -> None:
        self._options = library(options)
        self._policy = _checked_policy(policy)
        self._recovery = recovery
        self._threads = checked_int("threads", threads, 1, MAX_THREADS)
        self._keep_arrays = keep_arrays
        self._latest: PlanResult | None = None

    def register(self, option: Option) -> None:
        """Add an option, or replace the one of the same name."""
        self._options = library([*self._options.values(), option])

    def plan(
        self,
        goal: Goal | str,
        *,
        constraints: Mapping[str, Any] | None = None,
        tool_capabilities: Iterable[str] | None = None,
        design_snapshot: str | None = None,
        stop: StopCriteria | Mapping[str, Any] | None = None,
    ) -> TypedPlan:
        """Draft and check a plan for the goal. It needs no design, so one plan serves any.

        `tool_capabilities` limits it to some of the tools `timing`, `placement` and `clock`, also
        called `iSTA`, `iPL` and `iCTS`. Naming `clock` adds a skew estimate to a timing plan. A
        user's option can stand in for a tool that is left out, and `verify` is always allowed.
        """
        return draft(goal, self._options, constraints, tool_capabilities, design_snapshot, stop)

    def execute(
        self,
        plan: TypedPlan,
        db: Workspace | fe.Placement | DesignSource,
        *,
        placement: fe.Placement | None = None,
        policy: "str | Policy | None" = None,
        seed: int = 0,
        trace: StrPath | None = None,
        resume: bool = False,
        progress: Callable[[PlanResult], None] | None = None,
        deliver_to: Iterable[StrPath] = (),
    ) -> PlanResult:
        """Run a plan from `placement`, the plan's snapshot, the workspace's placement, or nothing.

        A workspace keeps the trace and the result, which becomes its placement unless the run
        failed. `resume` goes on with the `trace` file, or with the workspace's last run.
        `progress` is given the result so far, after each step. `deliver_to` names the files that
        the caller will save the result to, so that it is judged as they will hold it.

        Built-in options shorten their work to end within the plan's `runtime_sec`, which counts the
        time in `progress`. A call that nears it is cancelled, and has 1.5 s, or 15% of the limit if
        that is less, to give its best so far. After that, a user's option or policy is killed.
        """
        from planner_wrapper.execution.journal import trace_lock  # Numba is slow to load
        from planner_wrapper.execution.plan_run import PlanRun, RunSettings

        check_plan(plan, self._options)
        workspace = db if isinstance(db, Workspace) else None
        start = _start(plan, db, placement)
        if not resume:  # a resumed run has the intent that it began with
            check_thresholds(start.design, plan.goal.bounds + plan.stop.bounds)
        seed = checked_int("seed", seed, 0, MAX_SEED)
        policy = self._policy if policy is None else _checked_policy(policy)
        loaded = _load_policy(policy, seed)
        if not (progress is None or callable(progress)):
            raise InputError(f"progress is {progress!r:.60}; give a function of the result so far")

        def report_progress(result: PlanResult) -> None:
            self._latest = result
            if progress:
                progress(result)

        paths = [deliver_to] if isinstance(deliver_to, str | os.PathLike) else deliver_to
        macros_only = any_holds_only_macros(paths)
        settings = RunSettings(
            options=self._options.values(),
            policy=loaded,
            isolate_policy=not _is_built_in_policy(loaded),
            for_large=isinstance(policy, str) and policy in FOR_LARGE,
            threads=self._threads,
            keep_arrays=self._keep_arrays,
            recovery=self._recovery,
            seed=seed,
            progress=report_progress,
            macros_only=macros_only,
        )
        store = workspace.store.for_agent("planner") if workspace else None
        path = _trace(workspace, trace, resume)
        with trace_lock(path) if path else nullcontext():
            if path and path.exists() and not resume:
                raise InputError(
                    f"{path}: already exists; resume that run, or name another trace file"
                )
            plan_run = PlanRun(plan, start, store, settings, path, resume)
            result = plan_run.execute()
            if end := plan_run.repeated_end:
                result = replace(result, checkpoint=end.get("checkpoint"))
            else:
                if workspace and result.placement:
                    current = result.status != FAILED
                    name = workspace.save_checkpoint(result.placement, current=current)
                    result = replace(result, checkpoint=name)
                plan_run.close(result)
        self._latest = result
        return result

    def status(self, run: Workspace | StrPath | None = None) -> dict[str, Any]:
        """Summarise the run of a trace file, a workspace's last run, or this planner's last.

        A run that was killed has the status `failed`.
        """
        from planner_wrapper.execution.journal import status_of  # Numba is slow to load

        if run is not None:
            return status_of(_last_trace(run) if isinstance(run, Workspace) else as_path(run))
        if self._latest is None:
            raise InputError("this planner has run nothing; execute a plan, or name a workspace")
        return self._latest.summary()


def _start(plan: TypedPlan, db: Any, given: fe.Placement | None) -> fe.Placement:
    """The starting placement, on the design with the intent that the run will keep to."""
    if given is not None and not isinstance(given, fe.Placement):
        raise InputError(f"placement is {given!r:.60}; give a Placement")
    if isinstance(db, Workspace):
        design = db.design_under_intent()
        given = given or db.snapshot(plan.design_snapshot)
    elif plan.design_snapshot not in (None, "current"):
        raise InputError(f"the plan starts from {plan.design_snapshot}; give a Workspace as db")
    elif isinstance(db, fe.Placement):
        design = db.design
        given = given or db
    else:
        design = fe.load_design(db)
    return on_design(given, design) if given else fe.Placement(design, {})


def _trace(workspace: Workspace | None, trace: StrPath | None, resume: bool) -> Path | None:
    """The file that the run's trace is written to or resumed from, if there is one."""
    if trace is None:
        if workspace:
            return _last_trace(workspace) if resume else workspace.new_trace()
        if resume:
            raise InputError("there is no run to resume; give its trace file, or a Workspace as db")
        return None
    path = as_path(trace)
    if not resume:
        check_outside_workspace(path)
    if resume and not path.exists():
        raise InputError(f"{path}: no such trace; check the path, or start a new run")
    return path


def _last_trace(workspace: Workspace) -> Path:
    if not (traces := workspace.traces()):
        raise InputError(f"{workspace.path}: has no run yet; execute a plan in it")
    return traces[-1]


def _checked_policy(policy: Any) -> "str | Policy":
    """Check that it is a `Policy`, a known name or a file's name, without reading the file."""
    if callable(getattr(policy, "act", None)):
        return cast("Policy", policy)
    if not (isinstance(policy, os.PathLike) or str(policy).endswith(".safetensors")):
        check_choice("policy", policy, POLICY_NAMES)
    return str(policy)


def _load_policy(policy: "str | Policy", seed: int) -> "Policy":
    from floorplan_agents.baselines import RandomPolicy  # Numba is slow to load
    from planner_wrapper.execution.script import ScriptedPolicy
    from planner_wrapper.learned.policy import load_policy

    if policy == "plan":
        policy = ScriptedPolicy()
    elif policy == "random":
        policy = RandomPolicy()
    elif isinstance(policy, str):
        policy = load_policy("learned" if policy == "auto" else policy)
    if _is_built_in_policy(policy) and (reset := getattr(policy, "reset", None)):
        reset(seed)
    return policy


def _is_built_in_policy(policy: "Policy") -> bool:
    """Whether the policy runs only this package's code. A subclass may not."""
    from floorplan_agents.baselines import RandomPolicy  # Numba is slow to load
    from planner_wrapper.execution.script import ScriptedPolicy
    from planner_wrapper.learned.networks import FlatPolicy, HierarchicalPolicy

    return type(policy) in (RandomPolicy, ScriptedPolicy, FlatPolicy, HierarchicalPolicy)
