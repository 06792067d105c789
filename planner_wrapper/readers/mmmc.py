"""Reads multi-mode, multi-corner commands into analysis views and the modes that they time."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

from floorplan_env.errors import InputError, suggestion
from floorplan_env.formats.liberty import read_liberty
from floorplan_env.model.checks import check_name
from floorplan_env.model.intent import MAX_CORNERS
from floorplan_env.model.liberty import Library
from floorplan_env.model.unchecked import Unchecked, some_of
from planner_wrapper.readers.arguments import Arguments, TclResult, Word, positive
from planner_wrapper.readers.queries import PortNames
from planner_wrapper.readers.reading import AnalysisView, ModeReading, Reading
from planner_wrapper.readers.sdc import (
    DERATE_FLAGS,
    UNIT_COMMANDS,
    SdcReader,
    StatedDerates,
    derates_of,
    stated_derates,
)
from planner_wrapper.readers.session import Command, LocatedError, TclSession
from planner_wrapper.readers.units import Units

_EXTRACTION_FILES = ("cap_table", "qx_tech_file", "qrc_tech")
_FILE_LISTS = {"library_set": "timing", "constraint_mode": "sdc_files"}
# For each kind of thing, the options that matter.
_OPTIONS = {
    "library_set": ["timing"],
    "rc_corner": [
        *_EXTRACTION_FILES,
        "preRoute_res",
        "preRoute_cap",
        "pre_route_res",
        "pre_route_cap",
    ],
    "timing_condition": ["library_sets"],
    "delay_corner": [
        f"{when}{kind}"
        for kind in ("library_set", "rc_corner", "timing_condition")
        for when in ("", "late_")
    ],
    "constraint_mode": ["sdc_files"],
    "analysis_view": ["constraint_mode", "delay_corner", "latency_file"],
}
# Options for hold timing, routed wires, clock wires and noise, and the temperature at which
# extraction files are read.
_IRRELEVANT = """early_library_set early_rc_corner early_timing_condition early_opcond
    early_opcond_library T temperature postRoute_res postRoute_cap postRoute_xcap postRoute_clkres
    postRoute_clkcap preRoute_clkres preRoute_clkcap post_route_res post_route_cap
    post_route_cross_cap post_route_clock_res post_route_clock_cap pre_route_clock_res
    pre_route_clock_cap si si_enabled opcond_library late_opcond_library"""
_UNMODELLED = """opcond late_opcond aocv socv irdrop_file irdrop_data late_irdrop_file power_domain
    ilm_sdc_files tcl_vars"""
OptionValues = dict[str, list[str]]


class MmmcReader:
    """Collects library sets, corners, modes and views, which `finish` puts into a reading."""

    def __init__(
        self, session: TclSession, units: Units, ports: PortNames, libraries: Mapping[Path, Library]
    ) -> None:
        self._session = session
        self._notes = session.notes
        self._units = units
        self._ports = ports
        self._made: dict[str, dict[str, OptionValues]] = {kind: {} for kind in _OPTIONS}
        # By kind and name: where a thing was last set, and the files that it names.
        self._places: dict[tuple[str, str | None], str] = {}
        self._paths: dict[tuple[str, str], list[Path]] = {}
        self._given = libraries
        self._libraries: dict[Path, Library | None] = dict(libraries)
        self._last_derate = ""
        self._active: dict[str, list[str]] = {}
        self._derates: dict[str, StatedDerates] = {}  # by delay corner, with "" for all
        self.commands: dict[str, Command] = {
            **{f"create_{kind}": partial(self._make, kind, False) for kind in _OPTIONS},
            **{f"update_{kind}": partial(self._make, kind, True) for kind in _OPTIONS},
            **{f"all_{kind}s": partial(self._all, kind) for kind in _OPTIONS},
            **dict.fromkeys(UNIT_COMMANDS, units.declare),
            "set_analysis_view": self._activate,
            "set_timing_derate": self._derate,
        }

    def _all(self, kind: str, words: list[Word]) -> TclResult:
        """List the names that have been created."""
        return list(self._made[kind])

    def _check(self, kind: str, names: list[str]) -> list[str]:
        for name in names:
            if name not in self._made[kind]:
                raise InputError(
                    f"there is no {kind.replace('_', ' ')} {name!r:.100}"
                    f"{suggestion(name, [*self._made[kind]])}; create it above this line"
                )
        return names

    def _arguments(self, words: list[Word], valued: str, flags: str = "") -> Arguments:
        given = Arguments(words, valued, flags)
        return given.report_unknown(self._notes, 0 if given.has("name") else 1)

    def _make(self, kind: str, update: bool, words: list[Word]) -> TclResult:
        """Create or update a library set, a corner, a mode or an analysis view.

        A library set's `-timing` files give its macros' delays and power, and its mode's time unit.
        They must end in `.lib` or `.lib.gz`, and lie in the folders that may be read. An RC
        corner's `-preRoute_res` and `-preRoute_cap` scale its wires. A mode's `-sdc_files` give its
        constraints, and a missing one is an error. Capacitance tables, QRC files, `-opcond`,
        `-aocv` and `-latency_file` are unchecked.
        """
        valued = " ".join(("name", *_OPTIONS[kind], _IRRELEVANT, _UNMODELLED))
        given = self._arguments(words, valued)
        made = self._made[kind]
        for option in filter(given.has, _UNMODELLED.split()):
            self._notes.guess(f"-{option}", f"-{option} is not modelled, and is left out; waive it")
        name = (given.get("name") or given.first("-name")).strip()
        check_name(name)
        if update:
            self._check(kind, [name])
        elif name in made:
            raise InputError(f"{name!r:.100} exists; rename it, or use update_{kind}")
        elif len(made) >= MAX_CORNERS:
            raise InputError(f"more than {MAX_CORNERS} of them, the limit; leave some out")
        fields = made.setdefault(name, {})
        for option in _OPTIONS[kind]:
            if given.has(option):
                items = [item for word in given.every(option) for item in word.items]
                if (named := option.removeprefix("late_").removesuffix("s")) in _OPTIONS:
                    if any("@" in item for item in items):
                        message = "one power domain's own libraries are left out; use one set"
                        self._notes.guess(f"-{option}", message)
                    items = self._check(named, [item for item in items if "@" not in item])
                fields[option] = items
            if kind == "analysis_view" and option in _OPTIONS and len(fields.get(option, ())) != 1:
                raise InputError(f"the view {name!r:.100} needs one -{option}; give it")
        self._places[kind, name] = self._notes.where()
        if kind in _FILE_LISTS and given.has(_FILE_LISTS[kind]):
            self._paths[kind, name] = list(map(self._session.find, fields[_FILE_LISTS[kind]]))
        return name

    def _activate(self, words: list[Word]) -> None:
        """Time only these views, and all of them for setup."""
        given = self._arguments(words, "setup hold leakage dynamic inactive drv", "update_timing")
        for check in filter(given.has, ("setup", "hold")):
            names = [item for word in given.every(check) for item in word.items]
            self._active[check] = self._check("analysis_view", names)

    def _derate(self, words: list[Word]) -> None:
        """Scale delay corners, in place of their SDC's derates. A larger one there is unchecked."""
        given = Arguments(words, "delay_corner", DERATE_FLAGS)
        corners = self._check("delay_corner", given.words("delay_corner"))
        stated = stated_derates(given, self._notes)
        self._last_derate = self._notes.where()
        for corner in corners or ["", *self._derates]:
            self._derates[corner] = self._derates.get(corner, self._derates.get("", {})) | stated

    def finish(self, reading: Reading) -> Reading:
        own = self._notes.take_unchecked()
        views = tuple(map(self._view, self._made["analysis_view"]))
        if idle := [view.name for view in views if not view.active]:
            self._notes.warn(f"set_analysis_view leaves out {', '.join(idle):.300}: not timed")
        if not views:
            message = "no analysis view is created, so there is one corner, default"
            self._notes.warn(message)
            own += (Unchecked("not_timed", "views", f"the MMMC file has no effect: {message}"),)
        libraries = {one.sha256: one for one in self._libraries.values() if one}
        modes = tuple(self._mode(name, views, libraries) for name in self._made["constraint_mode"])
        used = {digest: libraries[digest] for view in views for digest in view.library_hashes}
        return replace(
            reading, views=views, modes=modes, libraries=tuple(used.values()), unchecked=own
        )

    def _view(self, name: str) -> AnalysisView:
        fields = self._made["analysis_view"][name]
        active = {one for names in self._active.values() for one in names}
        is_active = not active or name in active
        (mode,) = fields["constraint_mode"]
        (corner,) = fields["delay_corner"]
        parts = self._made["delay_corner"][corner]
        late = {kind: parts.get(f"late_{kind}") or parts.get(kind, []) for kind in _OPTIONS}
        of_conditions = self._option_values("timing_condition", late["timing_condition"])
        sets = late["library_set"] + of_conditions
        rc_corner = next(iter(late["rc_corner"]), None)
        rc = self._made["rc_corner"].get(rc_corner or "", {})
        stated = self._derates.get(corner, self._derates.get("", {}))
        scales = derates_of(stated, self._notes, self._last_derate)
        if files := [file for option in _EXTRACTION_FILES for file in rc.get(option, ())]:
            message = (
                f"the RC corner {rc_corner} is in {some_of(files)}, which is not read, so its "
                "wires are the LEF's; give it -preRoute_res and -preRoute_cap, and waive this"
            )
            self._notes.note(
                "libraries", str(rc_corner), message, self._places["rc_corner", rc_corner]
            )
        if fields.get("latency_file"):
            message = f"the -latency_file of the view {name} is not read; add it to its -sdc_files"
            self._notes.guess("-latency_file", message, self._places["analysis_view", name])
        libraries = self._libraries_of(sets) if is_active else []
        return AnalysisView(
            name,
            mode,
            corner,
            is_active,
            rc_corner,
            libraries=tuple(self._option_values("library_set", sets)),
            cell_derate=scales.cell_delay,
            net_derate=scales.net_delay,
            check_derate=scales.cell_check,
            library_hashes=tuple(library.sha256 for library in libraries),
            rc_scale=(_factor(rc, "res"), _factor(rc, "cap")),
            unchecked=self._notes.take_unchecked(),
        )

    def _libraries_of(self, sets: list[str]) -> list[Library]:
        """The libraries of these sets, and then the given ones that no set names."""
        found = []
        for name in sets:
            paths = self._paths.get(("library_set", name), [])
            found += [library for path in paths if (library := self._library(path))]
            if unread := [path.name for path in paths if not self._library(path)]:
                message = (
                    f"the library set {name} is not read, for want of {some_of(unread)}; store "
                    "this file again with --lib for each"
                )
                self._notes.note("libraries", name, message, self._places["library_set", name])
        named = {path.name for paths in self._paths.values() for path in paths}
        others = [library for path, library in self._given.items() if path.name not in named]
        return list(dict.fromkeys(found + others))

    def _library(self, path: Path) -> Library | None:
        """Read a library, or else take the given file of the same name, if there is one."""
        if path not in self._libraries:
            folders = self._session.folders
            alike = [one for one in self._given if one.name == path.name]
            if not folders.refusal(path, (".lib",)) and folders.kind(path):
                self._session.sandbox.allow(path.stat().st_size)
                self._libraries[path] = read_liberty(path)
            elif len(alike) == 1:
                self._libraries[path] = self._given[alike[0]]
            else:
                self._libraries[path] = None
        return self._libraries[path]

    def _option_values(self, kind: str, names: list[str]) -> list[str]:
        """The values of a kind's one option."""
        (option,) = _OPTIONS[kind]
        return [one for name in names for one in self._made[kind].get(name, {}).get(option, [])]

    def _mode(
        self, name: str, views: tuple[AnalysisView, ...], libraries: dict[str, Library]
    ) -> ModeReading:
        """Evaluate a mode's SDC files, which share the interpreter as they do in a tool."""
        session = self._session
        written = tuple(self._option_values("constraint_mode", [name]))
        paths = self._paths.get(("constraint_mode", name), [])
        problems = [] if paths else ["names no SDC file; give it -sdc_files"]
        for one, path in zip(written, paths, strict=True):
            absent = None if session.folders.kind(path) else "is not there; restore it"
            if problem := session.folders.refusal(path) or absent:
                problems.append(f"has {one:.200}, which {problem}")
        if problems:
            where = self._places["constraint_mode", name]
            raise LocatedError(f"{where}: the mode {name!r} {problems[0]}")

        units = copy(self._units)
        firsts = [view.library_hashes[:1] for view in views if view.mode == name]
        own = [libraries[digest] for first in firsts for digest in first]
        for library in own:
            units.follow(library)
        if units.origin == "library" and len({library.time_unit_ns for library in own}) > 1:
            message = f"the libraries of the mode {name} differ in their unit; give --time-unit"
            self._notes.guess("time_unit", message, self._places["constraint_mode", name])
        sdc = SdcReader(session, units, self._ports)
        session.use(sdc.commands)
        for path in paths:
            session.source(path)
        return sdc.finish(name, written)


def _factor(rc: OptionValues, what: str) -> float:
    """An RC corner's factor on resistance or capacitance before routing, in either spelling."""
    stated = rc.get(f"preRoute_{what}") or rc.get(f"pre_route_{what}") or ["1"]
    return positive(f"-preRoute_{what}", stated[0])
