"""A design and stand-in options whose every move a test can script."""

import os
import pickle
import tempfile
from dataclasses import replace
from types import SimpleNamespace

import floorplan_env as fe
from planner_wrapper import Goal, Option, Outcome, Planner

# A unit of wire takes 10 ps of a 100 ps clock. With b at x, slack is 100 - 10 x and area 2 x + 4.
PAIR = fe.Design(
    "pair",
    fe.Die(40, 40),
    [fe.Macro("a", 2, 2), fe.Macro("b", 2, 2)],
    [fe.Net([fe.Pin("a"), fe.Pin("b")])],
    timing=fe.DesignTiming(period_ns=0.1, wire_delay_ns=0.01),
    generated=True,
)
GOAL = Goal("Optimize timing", {"area_budget_pct": 5.0}, {"timing_slack_ps": 0})


def at(x, y=0, design=PAIR):
    return fe.Placement(design, {"a": fe.Position(0, 0), "b": fe.Position(x, y)})


START = at(20)


class Log:
    """A list that a tool's process appends to, and that outlives the process."""

    def __init__(self):
        self._file = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115

    def __del__(self):
        self._file.close()

    def append(self, item):
        self._file.write(pickle.dumps(item).hex().encode() + b"\n")

    def _lines(self):
        return os.pread(self._file.fileno(), 1 << 26, 0).split()

    def __len__(self):
        return len(self._lines())

    def __getitem__(self, index):
        return pickle.loads(bytes.fromhex(self._lines()[index].decode()))


def scripted(name, *acts, **fields):
    """Each act is where b goes, or a function of the call. The last is repeated."""
    calls = Log()

    def run(call):
        calls.append(SimpleNamespace(placement=call.situation.placement, seed=call.seed))
        act = acts[min(len(calls), len(acts)) - 1]
        return (
            act(call) if callable(act) else Outcome(at(*act) if isinstance(act, tuple) else at(act))
        )

    option = Option(name, run, **{"improves": ("timing",), "work": 100, **fields})
    return option, calls


def planner_with(*acts, recovery=True, others=(), **fields):
    """Its only option for timing does these, as the built-in ones cannot start."""
    from planner_wrapper.options.library import library

    option, calls = scripted("refine-critical", *acts, **fields)
    if_unplaced = library()["place"].starts  # built in, so asking it takes no process
    idle = [
        replace(one, starts=if_unplaced, prepare=None)
        for one in library().values()
        if one.improves and one.name != "legalise"
    ]
    return Planner([*idle, option, *others], recovery=recovery), calls


def crash(call):
    raise RuntimeError("out of licences")


def log_of(result, outcome):
    return [entry.strategy for entry in result.recovery_log if entry.outcome == outcome]
