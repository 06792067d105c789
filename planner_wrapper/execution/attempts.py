"""One call of an option's `run`, and the check of what it returns."""

import json
import time
from typing import NamedTuple

import floorplan_env as fe
from floorplan_env.errors import InputError
from floorplan_env.limits import checked_int
from floorplan_env.loading import completed
from floorplan_env.model.placement import on_design
from planner_wrapper.options.contract import MAX_WORK, Call, Option, Outcome

CRASHED = "crashed"
HUNG = "hung"
INVALID = "invalid"
CUT_OFF = "out of time"  # the run's time limit came first, which is no fault of the tool
LONGEST_ERROR = 1_000  # characters


class ToolJob(NamedTuple):
    """An option, the call to make of it, and the seconds after which that counts as hung."""

    option: Option
    call: Call
    timeout_sec: float


class ToolAttempt(NamedTuple):
    """What came of a call: its outcome, and any `fault` with its `error`.

    The outcome is empty after a fault, unless the call was cancelled and gave its best so far.
    """

    outcome: Outcome
    seconds: float
    fault: str | None = None
    error: str = ""


def attempt(option: Option, call: Call) -> ToolAttempt:
    """Run the option. Whatever it raises becomes a fault."""
    start = time.perf_counter()
    fault = CRASHED
    try:
        outcome = option.run(call)
        fault = INVALID
        return ToolAttempt(_checked(option, call, outcome), time.perf_counter() - start)
    except BaseException as error:
        ours = isinstance(error, fe.FloorplanError)
        text = str(error) if ours else f"{type(error).__name__}: {error}"
        return ToolAttempt(Outcome(), time.perf_counter() - start, fault, text[:LONGEST_ERROR])


def _checked(option: Option, call: Call, outcome: object) -> Outcome:
    """Hold an outcome to the option's contract, and put it in the form that a trace keeps."""
    design = call.situation.design
    if not isinstance(outcome, Outcome):
        raise InputError(f"gave {outcome!r:.60}; return an Outcome")
    outputs = json.loads(json.dumps(dict(outcome.outputs), allow_nan=False))
    if outputs.keys() != option.outputs.keys():
        raise InputError(
            f"gave the outputs {sorted(outputs)}, and declares {sorted(option.outputs)}"
        )
    for name, kind in option.outputs.items():
        if not isinstance(outputs[name], float | int if kind is float else kind):
            raise InputError(f"gave {outputs[name]!r:.60} as {name}, and declares {kind.__name__}")
    placement = outcome.placement
    if placement is not None:
        if not option.improves:
            raise InputError("gave a placement, and declares no objective that it improves")
        if not isinstance(placement, fe.Placement):
            raise InputError(f"gave {placement!r:.60} as its placement; give a Placement")
        placement = completed(on_design(placement, design))
    duration = call.work if outcome.duration is None else outcome.duration
    return Outcome(placement, outputs, checked_int("duration", duration, 0, MAX_WORK))
