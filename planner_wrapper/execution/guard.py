"""Calls of options, side by side and each with a deadline.

Each runs in a thread of its own, as the kernels release the GIL. All that it is given is immutable,
so one that hangs can be abandoned.
"""

import ctypes
import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Thread
from typing import NamedTuple

import floorplan_env as fe
from floorplan_env.errors import InputError
from floorplan_env.limits import whole
from floorplan_env.loading import completed
from floorplan_env.model.placement import on_design
from planner_wrapper.options.contract import Call, Option, Outcome

CRASHED, HUNG, INVALID = "crashed", "hung", "invalid"
LONG_WAIT_SEC = 0.1


class Job(NamedTuple):
    option: Option
    call: Call
    timeout_sec: float


class Attempt(NamedTuple):
    """Either an outcome that keeps the option's contract, or a `fault` and its `error`."""

    outcome: Outcome
    seconds: float
    fault: str | None = None
    error: str = ""


class _Abandoned(BaseException):
    """Raised inside a hung call, so that a loop in Python stops taking the processor."""


@contextmanager
def blamed(option: Option, part: str) -> Iterator[None]:
    """An error outside an option's `run` is a fault of its definition, which no retry mends."""
    try:
        yield
    except Exception as error:
        raise InputError(
            f"the option {option.name!r}: its {part} gave {type(error).__name__}: {error}; "
            "correct that function"
        ) from error


def attempt_all(jobs: Sequence[Job]) -> list[Attempt]:
    found: dict[int, Attempt] = {}
    start = time.perf_counter()
    threads = [
        Thread(target=_work, args=(job, i, found), name=job.option.name, daemon=True)
        for i, job in enumerate(jobs)
    ]
    hung: dict[int, Attempt] = {}
    try:
        for thread in threads:
            thread.start()
        for i in sorted(range(len(jobs)), key=lambda i: jobs[i].timeout_sec):
            threads[i].join(max(0.0, start + jobs[i].timeout_sec - time.perf_counter()))
            while i not in found and _was_compiling():
                threads[i].join(jobs[i].timeout_sec)
            if i not in found:
                error = f"gave no answer within {jobs[i].timeout_sec:.3g} s"
                hung[i] = Attempt(Outcome(), time.perf_counter() - start, HUNG, error)
                _abandon(jobs[i], threads[i])
    except BaseException:
        for job, thread in zip(jobs, threads, strict=True):
            _abandon(job, thread)
        raise
    return [hung.get(i) or found[i] for i in range(len(jobs))]


def _was_compiling() -> bool:
    """Wait for any kernel that is being compiled, which is no hang."""
    from numba.core.compiler_lock import global_compiler_lock

    start = time.perf_counter()
    with global_compiler_lock:
        return time.perf_counter() - start > LONG_WAIT_SEC


def _abandon(job: Job, thread: Thread) -> None:
    job.call.cancelled.set()
    if thread.is_alive():
        target, error = ctypes.c_ulong(thread.ident or 0), ctypes.py_object(_Abandoned)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(target, error)


def _work(job: Job, index: int, found: dict[int, Attempt]) -> None:
    start, fault = time.perf_counter(), CRASHED
    try:
        try:
            outcome = job.option.run(job.call)
            fault = INVALID
            found[index] = Attempt(_checked(job, outcome), time.perf_counter() - start)
        except BaseException as error:
            ours = isinstance(error, fe.FloorplanError)
            text = str(error) if ours else f"{type(error).__name__}: {error}"
            found[index] = Attempt(Outcome(), time.perf_counter() - start, fault, text[:1_000])
    except _Abandoned:
        pass


def _checked(job: Job, outcome: object) -> Outcome:
    """On the mission's own design, with the outputs as a trace will give them back."""
    option, design = job.option, job.call.situation.mission.design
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
    duration = job.call.work if outcome.duration is None else outcome.duration
    return Outcome(placement, outputs, whole("duration", duration, 0, 10**15))
