"""How a run ends: the exceptions that stop it early, and the result that it hands back."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import floorplan_env as fe
from floorplan_env.errors import FloorplanError
from planner_wrapper.plans.plan import TypedPlan

RUNNING = "running"
COMPLETED = "completed"
RECOVERED = "recovered"
FAILED = "failed"


class RunStopped(Exception):
    """The run cannot go on. The message is the reason."""


class BudgetSpent(RunStopped):
    """A budget has run out, which is no failure if the goal is met."""


class OptionUnresponsive(RunStopped, FloorplanError):
    """An option's `starts` or `work` gave no answer within its `patience_sec`."""


@dataclass(frozen=True)
class TraceEntry:
    """One call of a tool. `result` is `ok`, `skipped`, or what went wrong."""

    step: str
    option: str
    tool: str
    episode: int
    intent: str | None
    inputs: Mapping[str, Any]
    outputs: Mapping[str, Any]
    seconds: float
    duration: int
    result: str
    verdict: str
    evidence: tuple[str, ...]
    metrics: Mapping[str, float]
    estimated: tuple[str, ...] = ()  # the metrics that rest on placeholders


@dataclass(frozen=True)
class RecoveryEntry:
    """An alternative for a failure. `outcome` is `applied`, `rejected`, `pending` or `unused`."""

    step: str
    failure: str
    strategy: str
    description: str
    outcome: str
    reason: str
    proposal_id: str | None = None
    call: int = 0  # the number, from 1, of the trace's entry that it answers


@dataclass(frozen=True, eq=False)
class PlanResult:
    """How a run ended: its status, placement, metrics, steps and recoveries.

    `status` is `running`, `completed`, `recovered` or `failed`, and `reason` says why. `placement`
    keeps every hard constraint, and is None if none did. `checkpoint` is its name in the workspace.
    `goal_met`, `missed` and `metrics` are by the original goal and intent, whatever was `relaxed`.
    `start` and `baseline` are the starting placement and its metrics, which percentages count from.

    `verdict` is under the intent of the last episode, in all corners. `intent_status` is its
    status, and `unchecked` says what it could not check. `estimated` names the metrics that rest on
    placeholders, and `notes` the thresholds that have less effect than their words suggest.

    `execution_trace` has each call, with the critic's `verdict` and `evidence`. `recovery_log` has
    each alternative, with the number of the `call` that it answers, from 1. `runtime_sec`,
    `tool_sec` and `work` leave out loading and compiling.
    """

    status: str
    reason: str
    goal_met: bool
    placement: fe.Placement | None
    start: fe.Placement | None
    baseline: Mapping[str, float]
    metrics: Mapping[str, float]
    missed: tuple[str, ...]
    relaxed: tuple[str, ...]
    intent: str | None
    runtime_sec: float
    tool_sec: float
    work: int
    execution_trace: tuple[TraceEntry, ...] = field(repr=False)
    recovery_log: tuple[RecoveryEntry, ...] = field(repr=False)
    plan: TypedPlan = field(repr=False)
    trace_path: Path | None = None
    checkpoint: str | None = None
    notes: tuple[str, ...] = ()
    intent_status: str | None = None
    unchecked: tuple[str, ...] = ()
    estimated: tuple[str, ...] = ()

    @property
    def verdict(self) -> fe.Verdict | None:
        return fe.verify(self.placement) if self.placement else None

    def summary(self) -> dict[str, Any]:
        """The result as JSON values, without the plan and the placements."""
        hidden = ("plan", "placement", "start", "execution_trace", "recovery_log")
        fields = {key: value for key, value in vars(self).items() if key not in hidden}
        fields["trace_path"] = self.trace_path and str(self.trace_path)
        for key in ("execution_trace", "recovery_log"):
            fields[key] = [asdict(entry) for entry in getattr(self, key)]
        return fields
