"""Reads UPF commands into power domains."""

import posixpath
from dataclasses import replace

from floorplan_env import Domain
from floorplan_env.errors import InputError, suggestion
from floorplan_env.limits import MAX_MACROS
from planner_wrapper.readers.arguments import Arguments, TclResult, Word, numeric
from planner_wrapper.readers.objects import UNKNOWN, parse_objects
from planner_wrapper.readers.session import Command, TclSession

_DOMAIN_VALUED = """elements exclude_elements scope supply available_supplies define_func_type
    boundary_supplies subdomains"""


class UpfReader:
    """Collects the power domains of a UPF file."""

    def __init__(self, session: TclSession) -> None:
        self._session = session
        self._notes = session.notes
        self._scope = "/"
        self._root = "/"  # of the file in hand, which is its scope if it was loaded into one
        self._bare: set[str] = set()  # domains that have their scope only for want of elements
        self.domains: dict[str, Domain] = {}
        self.commands: dict[str, Command] = {
            "create_power_domain": self._create,
            "add_domain_elements": self._add,
            "set_domain_area": self._area,
            "set_scope": self._set_scope,
            "load_upf": self._load,
            "find_objects": self._find,
        }

    def _full(self, name: str, scope: str | None = None) -> str:
        """An instance's path from the top, which is `.`."""
        start = self._root if name.startswith("/") else scope or self._scope
        return posixpath.normpath(posixpath.join(start, name.lstrip("/"))).lstrip("/") or "."

    def _absolute(self, name: str) -> str:
        return posixpath.normpath(f"/{self._full(name)}")

    def _set_scope(self, words: list[Word]) -> TclResult:
        """Prefix the names that follow, as in `cpu/PD_RAM`."""
        before = self._scope
        self._scope = self._absolute(words[0].strip() if words else "/")
        return posixpath.normpath(f"/{posixpath.relpath(before, self._root)}")

    def _load(self, words: list[Word]) -> None:
        """Evaluate another UPF file, whose names `-scope` prefixes."""
        given = Arguments(words, "scope version", "hide_globals")
        outer = (self._scope, self._root)
        path = self._session.find(given.report_unknown(self._notes, 1).first("the file to load"))
        if given.has("scope"):
            self._root = self._absolute(given.required("scope").strip())
            self._scope = self._root
        try:
            self._session.source(path)
        finally:
            self._scope, self._root = outer

    def _find(self, words: list[Word]) -> TclResult:
        """Find the instances of one scope by a pattern. Any other search finds nothing."""
        given = Arguments(words, "pattern object_type transitive", "exact")
        scope = given.first("the scope")
        is_transitive = (given.get("transitive") or "false").lower() != "false"
        object_type = given.get("object_type") or "inst"
        if given.unknown_options or is_transitive or object_type != "inst":
            return UNKNOWN
        return [posixpath.join(scope, given.required("pattern"))]

    def _elements(self, given: Arguments) -> list[str]:
        objects = parse_objects(given.words("elements"))
        if any(one.kind == "unknown" for one in objects):
            reason = "only the netlist has some of its elements"
            self._notes.drop("not_modelled", reason, "list them")
            self._notes.warn(f"{reason}; list them")
        if given.words("exclude_elements"):
            message = "-exclude_elements has no effect: they stay unless another domain lists them"
            self._notes.warn(message)
            self._notes.note("not_modelled", "-exclude_elements", f"{message}; list the others")
        return [self._full(one.pattern) for one in objects if one.kind != "unknown"]

    def _named(self, name: str) -> Domain:
        if (full := self._full(name.strip())) not in self.domains:
            raise InputError(
                f"there is no domain {full!r:.100}{suggestion(full, [*self.domains])}; create it "
                "above this line"
            )
        return self.domains[full]

    def _extend(self, domain: Domain, elements: list[str]) -> None:
        if elements and domain.name in self._bare:
            self._bare.remove(domain.name)
            domain = replace(domain, elements=())
        every = tuple(dict.fromkeys((*domain.elements, *elements)))
        self.domains[domain.name] = replace(domain, elements=every)

    def _create(self, words: list[Word]) -> TclResult:
        """Create a power domain with its elements, or `-update` one."""
        given = Arguments(words, _DOMAIN_VALUED, "include_scope update atomic simulation_only")
        short = given.report_unknown(self._notes, 1).first("the domain's name").strip()
        if not short or given.positional:
            raise InputError("give the domain one name, and put its elements in -elements {...}")
        scope = self._absolute(given.get("scope") or ".")
        name = self._full(short, scope)
        elements = self._elements(given)
        if name in self.domains and not given.has("update"):
            raise InputError(f"the domain {name!r:.100} exists; give -update, or another name")
        if len(self.domains) >= MAX_MACROS:
            raise InputError(f"more than {MAX_MACROS:,} domains, the limit; merge some")
        if given.has("include_scope") or not given.has("elements", "update"):
            elements.insert(0, self._full(".", scope))
        self._extend(self.domains.get(name) or Domain(name, ()), elements)
        if not given.has("include_scope", "elements", "update"):
            self._bare.add(name)
        return short

    def _add(self, words: list[Word]) -> None:
        """Add elements to a power domain."""
        given = Arguments(words, "elements", "").report_unknown(self._notes, 1)
        self._extend(self._named(given.first("the domain's name")), self._elements(given))

    def _area(self, words: list[Word]) -> None:
        """Give a power domain its area, as `-area {LEFT BOTTOM RIGHT TOP}`."""
        given = Arguments(words, "area", "").report_unknown(self._notes, 1)
        domain = self._named(given.first("the domain's name"))
        corners = [numeric("a corner", word) for word in given.required("area").words]
        if len(corners) != 4 or corners[2] <= corners[0] or corners[3] <= corners[1]:
            raise InputError("-area is not a rectangle; give {LEFT BOTTOM RIGHT TOP}")
        if domain.rectangles:
            self._notes.warn(f"this area of {domain.name!r} replaces an earlier one")
        x, y, right, top = corners
        self.domains[domain.name] = replace(domain, rectangles=((x, y, right - x, top - y),))
