"""False paths, multicycle paths and clock groups. One that a `Mode` cannot express is left out."""

from dataclasses import replace
from itertools import product

from floorplan_env import Crossing, Mode, PortDelay
from floorplan_env.errors import InputError
from planner_wrapper.readers.arguments import Arguments, Word, numeric
from planner_wrapper.readers.clocks import HOLD_ONLY, Clocks
from planner_wrapper.readers.notes import Notes
from planner_wrapper.readers.objects import Objects, is_wild, merged, parsed
from planner_wrapper.readers.queries import PortNames
from planner_wrapper.readers.session import Command

_NARROWER = (
    "through",
    "rise_through",
    "fall_through",
    "rise_from",
    "fall_from",
    "rise_to",
    "fall_to",
)
_VALUED = " ".join(("from", "to", "comment", *_NARROWER))
_FLAGS = "setup hold rise fall start end reset_path"
MAX_WILDCARDS = 256
INEXACT = "its paths cannot be told apart without the netlist, so they stay timed"
Pair = tuple[str | None, str | None]


class Exceptions:
    def __init__(self, notes: Notes, clocks: Clocks, ports: PortNames) -> None:
        self._notes, self._clocks, self._ports = notes, clocks, ports
        self._wildcards: set[str] = set()
        self._false: dict[Pair, None] = {}
        self._cycles: dict[Pair, int] = {}
        self._ceilings: dict[Pair, int] = {}  # from those left out, which could override the rest
        self._untimed: dict[str, list[Objects]] = {"from": [], "to": []}
        self._groups: dict[tuple[frozenset[str], ...], None] = {}
        self.commands: dict[str, Command] = {
            "set_false_path": self._false_path,
            "set_multicycle_path": self._multicycle,
            "set_clock_groups": self._clock_groups,
            "set_max_delay": self._max_delay,
            **dict.fromkeys(("reset_path", "unset_path_exceptions"), lambda _: self._reset()),
        }

    def _reset(self) -> None:
        self._notes.warn("the paths that are reset are not known, so no earlier exception counts")
        self._false, self._cycles, self._untimed = {}, {}, {"from": [], "to": []}

    def _end(self, given: Arguments, end: str) -> list[str | None] | None:
        """The clocks at one end, where `[None]` is any. None if it has anything else."""
        if not given.has(end):
            return [None]
        found = [self._clocks.among([one]) for one in parsed(given.words(end))]
        return [name for names in found for name in names] if found and all(found) else None

    def _is_plain(self, given: Arguments) -> bool:
        one_edge = given.only("rise", "fall") or given.only("fall", "rise")
        narrower = given.has(*_NARROWER) or one_edge or given.strange or given.rest
        return given.has("from", "to") and not narrower

    def _false_path(self, words: list[Word]) -> None:
        given = Arguments(words, _VALUED, _FLAGS)
        starts, ends = self._end(given, "from"), self._end(given, "to")
        if given.only("hold", "setup"):
            self._notes.skip(HOLD_ONLY)
        elif not self._is_plain(given):
            self._notes.skip(INEXACT)
        elif starts and ends:
            self._false |= dict.fromkeys(product(starts, ends))
        elif given.has("from") and given.has("to"):
            self._notes.skip(INEXACT)
        else:
            end = "from" if given.has("from") else "to"
            objects = merged(parsed(given.words(end)))
            if not (objects and all([self._untime(end, one) for one in objects])):  # noqa: C419
                self._notes.skip(INEXACT)

    def _untime(self, end: str, one: Objects) -> bool:
        if names := self._clocks.among([one]):
            self._false |= {
                ((name, None) if end == "from" else (None, name)): None for name in names
            }
            return True
        if one.kind in ("port", "input" if end == "from" else "output"):
            exact = not one.excluded or (
                end == "from" and {*one.excluded} <= {*self._clocks.sources()}
            )
            if is_wild(one.pattern):
                self._wildcards.add(one.pattern)
                exact &= not self._ports.guessed and len(self._wildcards) <= MAX_WILDCARDS
        else:
            # Any other wildcard could match ports too, or reach across levels of the hierarchy.
            stem = one.pattern.removesuffix("*") if "/" in one.pattern else one.pattern
            exact = one.kind in ("", "cell") and not is_wild(stem) and not one.excluded
        if exact:
            self._untimed[end].append(one)
        return exact

    def _multicycle(self, words: list[Word]) -> None:
        given = Arguments(words, _VALUED, _FLAGS)
        cycles = numeric("the number of cycles", given.first("the number of cycles"))
        if given.only("hold", "setup"):
            self._notes.skip(HOLD_ONLY)
            return
        if not cycles.is_integer() or cycles > 1_000_000:
            raise InputError(f"the number of cycles is {cycles:g}; give a small whole number")
        if given.has("reset_path"):
            self._reset()
        starts, ends = self._end(given, "from"), self._end(given, "to")
        pairs = list(product(starts or [None], ends or [None]))
        exact = starts and ends and self._is_plain(given) and cycles >= 1
        if exact and (not given.has("start") or all(map(self._same_period, pairs))):
            for pair in pairs:
                self._cycles.pop(pair, None)
                self._cycles[pair] = int(cycles)
            return
        if cycles < 1:
            self._notes.skip("a path has at least one cycle here", loosens=True)
        else:
            self._notes.skip(INEXACT)
        self._cap(pairs, 1 if given.has("start") else max(1, int(cycles)))

    def _max_delay(self, words: list[Word]) -> None:
        given = Arguments(words, _VALUED, _FLAGS)
        if given.has("reset_path"):
            self._reset()
        self._notes.skip("limits on single paths are not modelled", loosens=True)
        starts, ends = self._end(given, "from"), self._end(given, "to")
        self._cap(list(product(starts or [None], ends or [None])), 1)

    def _cap(self, pairs: list[Pair], cycles: int) -> None:
        self._ceilings |= {pair: min(cycles, self._ceilings.get(pair, cycles)) for pair in pairs}

    def _same_period(self, pair: Pair) -> bool:
        first, second = map(self._clocks.shape, pair)
        return bool(first and second and first.period == second.period)

    def _clock_groups(self, words: list[Word]) -> None:
        flags = "asynchronous logically_exclusive physically_exclusive exclusive allow_paths"
        given = Arguments(words, "name group comment", flags).checked()
        given.required("group")
        groups = [parsed(group.words) for group in given.every("group")]
        lost = [one for group in groups for one in group if not self._clocks.among([one])]
        for one in lost:
            self._notes.warn(f"set_clock_groups finds no clock {one.pattern or '?'!r:.100}")
        if given.has("allow_paths"):
            self._notes.skip("-allow_paths keeps them timed")
        elif lost and len(groups) == 1:
            self._notes.skip(INEXACT)
        else:
            self._groups[tuple(frozenset(self._clocks.among(group)) for group in groups)] = None

    def applied(self, mode: Mode) -> Mode:
        names = [clock.name for clock in mode.clocks]
        cut: dict[str, set[str]] = {name: set() for name in names}
        for groups in self._groups:
            sides = groups if len(groups) > 1 else (groups[0], frozenset(names) - groups[0])
            every = set().union(*sides)
            for name in every & cut.keys():
                cut[name] |= every.difference(*(side for side in sides if name in side))
        false = [*self._false, *((a, b) for a, b in product(names, names) if b in cut[a])]
        cycles = {pair: self._capped(pair, count) for pair, count in self._cycles.items()}
        known = {None, *names}
        crossings = [
            Crossing(pair[0], pair[1], count)
            for pair, count in (cycles | dict.fromkeys(false, 0)).items()
            if known.issuperset(pair)
        ]
        starts, inputs = _untimed(self._untimed["from"], mode.input_delays)
        ends, outputs = _untimed(self._untimed["to"], mode.output_delays)
        mode = replace(mode, input_delays=inputs, output_delays=outputs, crossings=tuple(crossings))
        return replace(mode, untimed_from=starts, untimed_to=ends)

    def _capped(self, pair: Pair, cycles: int) -> int:
        sides = [[None, *self._clocks.defined] if name is None else [None, name] for name in pair]
        least = min(self._ceilings.get((a, b), cycles) for a, b in product(*sides))
        if least < cycles:
            self._notes.warn(
                f"the multicycle path from {pair[0] or 'any clock'} to {pair[1] or 'any clock'} "
                f"gets {least} of its {cycles} cycles, as an exception that is left out may cut it"
            )
        return min(least, cycles)


def _untimed(
    objects: list[Objects], delays: tuple[PortDelay, ...]
) -> tuple[tuple[str, ...], tuple[PortDelay, ...]]:
    """A wildcard for ports could match macros too. Those ports lose their delays instead."""
    wild = {o.pattern: None for o in objects if o.kind not in ("", "cell") and is_wild(o.pattern)}
    names = tuple(dict.fromkeys(one.pattern for one in objects if one.pattern not in wild))
    return names, tuple(replace(one, excluded=(*one.excluded, *wild)) for one in delays)
