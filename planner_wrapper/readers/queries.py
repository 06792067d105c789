"""SDC's commands that find objects, answered from the file alone."""

import re
from functools import partial

from floorplan_env.model.patterns import is_wild, matches
from planner_wrapper.readers.arguments import Arguments, TclResult, Word
from planner_wrapper.readers.clocks import ClockCommands
from planner_wrapper.readers.objects import (
    PORTS,
    UNKNOWN,
    ObjectPattern,
    parse_objects,
    without,
)
from planner_wrapper.readers.session import Command, TclSession
from planner_wrapper.readers.units import Units, without_noise

_TERM = re.compile(r"(\w+)(=~|!~|==|!=)([^=~!|&]+)")
_IS_CLOCK = "is_(?:on_clock_network|clock_network|clock_source|clock)"
_NO_CLOCK = re.compile(f"!{_IS_CLOCK}|{_IS_CLOCK}(?:==(?:false|0)|!=(?:true|1))", re.IGNORECASE)
_SIDES = {"in": "input", "input": "input", "out": "output", "output": "output"}
_NETLIST = """all_registers all_fanin all_fanout all_connected all_instances all_macro_cells
    get_libs get_lib_cells get_lib_pins get_lib_cell get_lib_pin get_timing_arcs get_db""".split()  # noqa: SIM905
# Tcl's own loop, so that the body sees the caller's variables.
PROCEDURES = """
proc foreach_in_collection {name objects body} {tailcall foreach $name $objects $body}
proc append_to_collection {args} {
    set args [lsearch -all -inline -not -exact $args -unique]
    upvar 1 [lindex $args 0] objects
    lappend objects {*}[concat {*}[lrange $args 1 end]]
}
"""


class PortNames:
    """The ports that a file names.

    A file that looks through `all_inputs` is read a second time, with those ports `listed`.
    """

    def __init__(self, listed: tuple[str, ...] = ()) -> None:
        self.listed = listed
        self.asked = False
        self.guessed = False  # whether the file took a pattern for a name
        self.named: dict[str, None] = {}


class QueryCommands:
    """Collections are lists of patterns, as there is no netlist.

    They work with `foreach`, `lsearch`, and filters on name, direction and
    `is_on_clock_network==false`. `all_inputs` has one entry for all the ports that the file does
    not name, so its length says nothing of the design. Queries that need the netlist, such as
    `-of_objects`, `-hierarchical`, `-regexp` and `all_registers`, select nothing. A constraint that
    rests on one is unchecked, unless it only loosens.
    """

    def __init__(
        self, session: TclSession, units: Units, clocks: ClockCommands, ports: PortNames
    ) -> None:
        self._notes = session.notes
        self._units = units
        self._clocks = clocks
        self._ports = ports
        self._design = "top"
        session.sandbox.do("::eval", PROCEDURES)
        self.commands: dict[str, Command] = {
            "all_inputs": partial(self._all, "input"),
            "all_outputs": partial(self._all, "output"),
            "all_clocks": lambda _: self._get_clocks([]),
            "get_clocks": self._get_clocks,
            "get_clock": self._get_clocks,
            "current_design": self._current_design,
            "get_designs": lambda _: self._current_design([]),
            "remove_from_collection": self._remove,
            "delete_from_list": self._remove,
            "add_to_collection": lambda words: Arguments(words, flags="unique").objects(),
            "filter_collection": self._filter_collection,
            "sizeof_collection": lambda words: str(len(Arguments(words).objects())),
            **dict.fromkeys(("get_object_name", "get_full_name", "get_name"), self._names),
            **dict.fromkeys(("get_attribute", "get_property"), self._attribute),
            **dict.fromkeys(_NETLIST, lambda _: UNKNOWN),
        }
        for kind in ("port", "cell", "pin", "net"):
            self.commands |= dict.fromkeys(
                (f"get_{kind}", f"get_{kind}s"), partial(self._get, kind)
            )

    def _current_design(self, words: list[Word]) -> TclResult:
        self._design = next((one.pattern for one in parse_objects(words)), self._design)
        return ObjectPattern("design", self._design).word

    def _all(self, kind: str, words: list[Word]) -> TclResult:
        given = Arguments(words, flags="no_clocks exclude_clock_ports")
        if given.unknown_options:
            return UNKNOWN
        self._ports.asked = True
        clocks = self._clocks.sources() if given.has("no_clocks", "exclude_clock_ports") else []
        listed = [ObjectPattern("port", name) for name in self._ports.listed if name not in clocks]
        rest = ObjectPattern(kind, "*", tuple(dict.fromkeys((*clocks, *self._ports.listed))))
        return [one.word for one in (*listed, rest)]

    def _get(self, kind: str, words: list[Word]) -> TclResult:
        given = Arguments(words, "filter of_objects", "quiet hierarchical regexp nocase exact")
        if given.unknown_options or given.has("of_objects", "hierarchical", "regexp", "nocase"):
            return UNKNOWN
        found = [
            one._replace(kind=one.kind or kind)
            if one.kind in ("", kind) or (kind == "port" and one.kind in PORTS)
            else ObjectPattern("unknown", "")
            for one in parse_objects(given.objects() if given.positional else ["*"])
        ]
        for condition in given.every("filter"):
            found = _filtered(found, condition, self._clocks.sources())
        names = [one.pattern for one in found if one.kind == "port" and one.pattern != "*"]
        self._ports.named |= dict.fromkeys(names)
        return [one.word for one in found]

    def _get_clocks(self, words: list[Word]) -> TclResult:
        given = Arguments(words, flags="quiet include_generated_clocks")
        objects = parse_objects(given.objects() if given.positional else ["*"])
        if given.unknown_options or any(one.kind not in ("", "clock") for one in objects):
            return UNKNOWN
        names: list[str] = []
        for one in objects:
            found = self._clocks.matching(one.pattern)
            names += found
            if not found and given.positional and not given.has("quiet"):
                self._notes.lose_clock(one.pattern)
        if given.has("include_generated_clocks"):
            names = self._clocks.with_generated(names)
        return [ObjectPattern("clock", name).word for name in dict.fromkeys(names)]

    def _remove(self, words: list[Word]) -> TclResult:
        given = Arguments(words, flags="")
        objects = parse_objects(given.first("the collection").words)
        if given.unknown_options:
            return UNKNOWN
        return [one.word for one in without(objects, parse_objects(given.objects()))]

    def _filter_collection(self, words: list[Word]) -> TclResult:
        given = Arguments(words, flags="")
        objects = parse_objects(given.first("the collection").words)
        condition = given.first("the filter")
        if given.unknown_options:
            return UNKNOWN
        return [one.word for one in _filtered(objects, condition, self._clocks.sources())]

    def _names(self, words: list[Word]) -> TclResult:
        objects = parse_objects(Arguments(words).objects())
        vague = [one for one in objects if is_wild(one.pattern) or one.kind == "unknown"]
        if vague:
            self._ports.guessed = True
            self._notes.guess(
                self._notes.command,
                "names that only the netlist has are asked for, so tests on them may go wrong; "
                "choose ports with get_ports and a pattern",
            )
        names = [one.word if one in vague else one.pattern for one in objects]
        return names[0] if len(names) == 1 else names

    def _attribute(self, words: list[Word]) -> TclResult:
        given = Arguments(words, "object_type class", "quiet")
        objects = given.first("the object")
        name = given.first("the attribute")
        if name in ("name", "full_name"):
            return self._names([objects])
        clocks = self._clocks.among(parse_objects(objects.words))
        if clocks and name == "sources":
            return [ObjectPattern("port", source).word for source in self._clocks.sources(clocks)]
        if clocks and name == "period" and (waveform := self._clocks.waveform(clocks[0])):
            return repr(without_noise(waveform.period / self._units.ns))
        message = f"the attribute {name!r:.60} is not known without the netlist; give its value"
        self._notes.guess(self._notes.command, message)
        return UNKNOWN


def _filtered(
    objects: list[ObjectPattern], condition: str, clock_sources: list[str]
) -> list[ObjectPattern]:
    """Apply a `-filter` on name, direction and being no clock's port, joined by `&&`."""
    for text in re.sub(r'[\s"()@{}]', "", condition).split("&&"):
        term = _TERM.fullmatch(text)
        key, sign, value = term.groups() if term else ("", "", "")
        if key in ("name", "full_name") and sign[0] == "!":
            objects = without(objects, [ObjectPattern("", value)])
        elif key in ("name", "full_name"):
            objects = [one for each in objects for one in _narrowed(each, value)]
        elif key.endswith("direction") and sign[0] == "=" and value in _SIDES:
            if any(one.kind not in PORTS for one in objects):
                return parse_objects([UNKNOWN])
            side = _SIDES[value]
            objects = [one._replace(kind=side) for one in objects if one.kind in ("port", side)]
        elif _NO_CLOCK.fullmatch(text) and all(one.kind in PORTS for one in objects):
            objects = without(objects, [ObjectPattern("port", source) for source in clock_sources])
        else:
            return parse_objects([UNKNOWN])
    return objects


def _narrowed(one: ObjectPattern, pattern: str) -> list[ObjectPattern]:
    if one.pattern == "*":
        return [one._replace(pattern=pattern)]
    if is_wild(one.pattern) or one.kind == "unknown":
        return parse_objects([UNKNOWN])
    return [one] if matches(one.pattern, pattern) else []
