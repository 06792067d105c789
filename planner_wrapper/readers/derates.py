"""`set_timing_derate`, in an SDC or an MMMC file."""

from typing import NamedTuple

from planner_wrapper.readers.arguments import Arguments, positive
from planner_wrapper.readers.notes import ReaderNotes
from planner_wrapper.readers.objects import parse_objects

FLAGS = """early late min max rise fall clock data cell_delay net_delay cell_check static dynamic"""
_KINDS = ("cell_delay", "net_delay", "cell_check")
_EDGES = ("rise", "fall")
StatedDerates = dict[tuple[str, str], float]  # by kind and edge


class Derates(NamedTuple):
    """The derates of late data paths. Each is None if it is not stated."""

    cell_delay: float | None
    net_delay: float | None
    cell_check: float | None


def stated_derates(given: Arguments, notes: ReaderNotes) -> StatedDerates:
    """The derates that one command sets. One that is left out goes into the notes."""
    if given.unknown_options:
        notes.unknown(notes.command, f"the option {given.unknown_options[0]}")
        return {}
    value = positive("the derate", given.first("the derate"))
    if given.only("early", "late") or given.only("min", "max") or given.only("clock", "data"):
        notes.skip("clocks are ideal, and data paths are late")
        return {}
    if given.only("dynamic", "static"):
        reason = "crosstalk is not modelled"
    elif given.positional and {one.kind for one in parse_objects(given.objects())} != {"design"}:
        reason = "a corner has one scale for all its cells"
    else:
        kinds = [kind for kind in _KINDS if given.has(kind)] or _KINDS[:2]
        edges = [edge for edge in _EDGES if given.has(edge)] or _EDGES
        return {(kind, edge): value for kind in kinds for edge in edges}
    notes.drop("guessed", reason, "state it for the whole design")
    return {}


def derates_of(stated: StatedDerates, notes: ReaderNotes, where: str) -> Derates:
    """Merge the derates of rises and falls, which are not told apart: the larger counts."""
    found = []
    for kind in _KINDS:
        values = {stated.get((kind, edge), 1.0) for edge in _EDGES}
        if len(values) > 1:
            message = "rises and falls have different derates, and the larger counts for both"
            notes.guess("set_timing_derate", f"{message}; state one", where)
        found.append(max(values) if any((kind, edge) in stated for edge in _EDGES) else None)
    return Derates._make(found)
