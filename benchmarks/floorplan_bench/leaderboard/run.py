"""Running an agent on a suite. Finished cases are kept beside the result, so a run can resume."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from floorplan_agents.locks import locked
from floorplan_bench import machine
from floorplan_bench.leaderboard.agent_process import files_of, play
from floorplan_bench.leaderboard.agent_spec import AgentSpec, is_planner
from floorplan_bench.leaderboard.result import Entry, Result, read_result, result_of, write_result
from floorplan_bench.leaderboard.suites import Suite
from floorplan_bench.leaderboard.workers import completed_batches
from floorplan_env.cells.standard import flat_netlist
from floorplan_env.errors import InputError, warn
from floorplan_env.files import check_writable


@contextmanager
def output_lock(out: Path) -> Iterator[None]:
    """Let one command at a time write a result or a sweep."""
    path = out / ".lock" if out.is_dir() else out.with_name(f".{out.name}.lock")
    remedy = "choose another --out"
    busy = f"another command is still writing it; stop that one, or {remedy}"
    with locked(path, out, busy, remedy):
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


# The fields in which a resumed run must agree with its first part, and the words for a difference.
_MUST_MATCH = {
    "suite": "another suite",
    "suite_version": "another version of the suite",
    "tier": "another tier",
    "agent": "another agent",
    "source": "another agent",
    "budget": "another budget",
    "versions": "another model, or other versions of the packages",
}


def partial_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.partial")


def with_agent_files(spec: AgentSpec, executor: Executor) -> AgentSpec:
    """The spec with the files of its `module:callable`, as a worker finds them."""
    if not spec.is_callable:
        return spec
    return replace(spec, files=executor.submit(partial(files_of, spec)).result())


def begin(suite: Suite, spec: AgentSpec, name: str | None, out: Path) -> Result:
    """A result with no cases, or with those of a run that was cut off."""
    draft = partial_path(out)
    check_writable(draft)
    if is_planner(spec.source) and not suite.has_goals:
        raise InputError(
            f"the planner takes goals, and {suite.name} has none; run it on goals or planning"
        )
    for problem in suite.problems:
        problem.check_files()
    if suite.places_cells:
        flat_netlist(suite.problems[0].design)  # which fails now if Coloquinte is missing
    fresh = result_of(
        suite,
        agent=spec.source if name is None else name,
        source=None if name is None else spec.source,
        checkpoint=spec.digest,
        budget=spec.budget,
        versions=machine.versions() | ({"model": spec.model} if spec.model else {}),
    )
    if not draft.exists():
        return fresh
    kept = read_result(draft)
    for field, other in _MUST_MATCH.items():
        if getattr(kept, field) != getattr(fresh, field):
            raise _of_another_run(draft, other)
    files = spec.files
    if files and kept.checkpoint is None and files.modified < draft.stat().st_mtime:
        # The first release kept no hash of these files, so only their dates can tell.
        warn(f"{draft}: if the agent's files have changed since that run began, remove this file")
    elif files and kept.checkpoint != fresh.checkpoint:
        raise InputError(
            f"{draft}: the agent's files ({', '.join(files.names):.200}) have changed since that "
            "run began; restore them, choose another --out, or remove this file to start afresh"
        )
    elif kept.checkpoint != fresh.checkpoint:
        raise _of_another_run(draft, "another checkpoint")
    return kept.model_copy(update={"checkpoint": fresh.checkpoint})


def _of_another_run(draft: Path, other: str) -> InputError:
    return InputError(
        f"{draft}: holds part of a run with {other}; give the command that began it, choose "
        "another --out, or remove the file"
    )


def run(
    result: Result,
    spec: AgentSpec,
    out: Path,
    executor: Executor,
    progress: Callable[[Result, list[Entry]], None],
) -> Result:
    """Play the cases that `result` lacks. `progress` is given the result, and its new entries."""
    suite = result.its_suite()
    entries = {entry.key: entry for entry in result.cases}
    jobs = [partial(play, spec, suite.title, key) for key in suite.cases if key not in entries]
    warned: set[str] = set()
    for batch in completed_batches(executor, jobs):
        entries |= {played.entry.key: played.entry for played in batch}
        hardware = dict.fromkeys([*result.hardware, *(played.machine for played in batch)])
        cases = [entries[key] for key in suite.cases if key in entries]
        result = result.model_copy(update={"cases": cases, "hardware": list(hardware)})
        write_result(result, partial_path(out))
        for message in (message for played in batch for message in played.warnings):
            if message not in warned:
                warned.add(message)
                warn(message)
        progress(result, [played.entry for played in batch])
    write_result(result, out)
    partial_path(out).unlink(missing_ok=True)
    return result
