"""The lines of text that describe a run or a workspace, for every interface."""

from collections.abc import Callable
from typing import Any

from planner_wrapper.execution.result import PlanResult, RecoveryEntry, TraceEntry
from planner_wrapper.options.targets import ALL
from planner_wrapper.workspace import Workspace

LONGEST_TARGET = 64
NOTHING = "No placement keeps every hard constraint."


def contents(workspace: Workspace) -> dict[str, Any]:
    """What a workspace holds, as JSON values."""
    design = workspace.design
    return {
        "design": design.name,
        "macros": len(design.macros),
        "nets": len(design.nets),
        "placed": workspace.placement is not None,
        "checkpoints": list(workspace.checkpoints()),
        "runs": len(workspace.traces()),
        "intent": workspace.store.head,
    }


def outcome(result: PlanResult) -> str:
    return f"{result.status}: {result.reason}"


def remarks(result: PlanResult) -> list[str]:
    """What was missed, noted, relaxed or left for a person, beyond what the reason says."""
    pending = {e.proposal_id: e.description for e in result.recovery_log if e.outcome == "pending"}
    return [
        *(f"missed: {miss}" for miss in result.missed if miss not in result.reason),
        *result.notes,
        *(f"relaxed: {change}" for change in result.relaxed),
        *(f"proposed as {key}: {change}" for key, change in pending.items()),
    ]


def step_line(entry: TraceEntry) -> str:
    target = str(entry.inputs.get("target", ALL))
    if len(target) > LONGEST_TARGET:  # a chip's names differ at their ends
        target = f"{target.partition(':')[0]:.20}:...{target[-LONGEST_TARGET // 2 :]}"
    call = entry.option if target == ALL else f"{entry.option} on {target}"
    name = entry.step if entry.step == call else f"{entry.step} ({call})"
    verdict = "skipped" if entry.result == "skipped" else entry.verdict
    return f"{name}, {entry.seconds:.2f} s, {verdict}: {'; '.join(entry.evidence)}"


def recovery_line(entry: RecoveryEntry) -> str:
    why = f" ({entry.reason})" if entry.reason else ""
    return f"  recovery from {entry.failure}, {entry.outcome}: {entry.description}{why}"


class ProgressReporter:
    """A `progress` callback that passes `say` one line for each new step and recovery."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._steps = 0
        self._recoveries = 0

    def __call__(self, result: PlanResult) -> None:
        for step in result.execution_trace[self._steps :]:
            self._say(step_line(step))
        for entry in result.recovery_log[self._recoveries :]:
            if entry.outcome != "unused":
                self._say(recovery_line(entry))
        self._steps = len(result.execution_trace)
        self._recoveries = len(result.recovery_log)
