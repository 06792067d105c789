"""`Animation`, which records the calls of a run that change its placement."""

from typing import NamedTuple

import floorplan_env as fe
from floorplan_env.errors import InputError
from floorplan_env.files import StrPath, as_path, write_atomically
from floorplan_env.outputs import PICTURE_KINDS, check_output
from planner_wrapper.execution.result import PlanResult, TraceEntry

MOST_CALLS = 30  # that are shown
MOST_MACROS = 60_000  # over all the calls that are shown
FEWEST_CALLS = 4


class _Move(NamedTuple):
    """A call that changed the best placement."""

    number: int
    entry: TraceEntry
    before: fe.Placement
    after: fe.Placement


class Animation:
    """Records a run, when it is given to `Planner.execute` as `progress`.

    Each call that improves the placement gets two frames: its part in pale amber, and then the
    macros that it has moved in strong amber. Of more than 30 such calls, or fewer on a design of
    over 2,000 macros, the first ones and every few of the rest are shown.
    """

    def __init__(self) -> None:
        self._moves: list[_Move] = []
        self._latest: fe.Placement | None = None
        self._stride = 1  # one in so many moves is kept
        self._count = 0

    def __call__(self, result: PlanResult) -> None:
        before = self._latest or result.start
        after = result.placement
        if after is None:
            return
        self._latest = after
        if before is None or before is after or before.macros == after.macros:
            return
        most = max(FEWEST_CALLS, min(MOST_CALLS, MOST_MACROS // len(after.design.macros)))
        self._count += 1
        if self._count % self._stride == 0:
            trace = result.execution_trace
            self._moves += [_Move(len(trace), entry, before, after) for entry in trace[-1:]]
        if len(self._moves) > most:
            del self._moves[most // 2 :: 2]
            self._stride *= 2

    def save(self, path: StrPath, size: int = 800) -> None:
        """Write the GIF, with a picture whose longer side has `size` pixels."""
        from planner_wrapper.report.frames import gif_of  # Pillow is slow to load

        if as_path(path).suffix.lower() != ".gif":
            raise InputError(f"{path}: an animation is a GIF; end the name in .gif")
        check_output(path, PICTURE_KINDS[".gif"])
        if self._latest is None:
            raise InputError("no placement is recorded; give this to Planner.execute as progress")
        write_atomically(as_path(path), gif_of(self._moves, self._latest, size))
