"""From multi-mode, multi-corner commands to analysis views and the modes that they time."""

import os
from copy import copy
from functools import partial
from pathlib import Path

from floorplan_env import Mode
from floorplan_env.errors import InputError, suggestion
from floorplan_env.model.checks import check_name
from floorplan_env.model.intent import MAX_CORNERS
from planner_wrapper.readers.arguments import Answer, Arguments, Word
from planner_wrapper.readers.queries import PortNames
from planner_wrapper.readers.reading import ModeReading, View
from planner_wrapper.readers.sdc import DERATE_FLAGS, UNIT_COMMANDS, Sdc, derates
from planner_wrapper.readers.session import Command, Session
from planner_wrapper.readers.units import Units

# For each kind of thing, the options that matter.
_OPTIONS = {
    "library_set": ["timing"],
    "rc_corner": [],
    "timing_condition": ["library_sets"],
    "delay_corner": [
        f"{when}{kind}"
        for kind in ("library_set", "rc_corner", "timing_condition")
        for when in ("", "late_")
    ],
    "constraint_mode": ["sdc_files"],
    "analysis_view": ["constraint_mode", "delay_corner"],
}
Fields = dict[str, list[str]]


class Mmmc:
    def __init__(self, session: Session, units: Units, ports: PortNames) -> None:
        self._session, self._notes, self._units, self._ports = session, session.notes, units, ports
        self._made: dict[str, dict[str, Fields]] = {kind: {} for kind in _OPTIONS}
        self._files: dict[str, tuple[str, list[Path]]] = {}  # by mode: where, and the paths
        self._active: dict[str, list[str]] = {}
        self._derates: dict[str, dict[str, float]] = {}  # by delay corner, with "" for all
        self.commands: dict[str, Command] = {
            **{f"create_{kind}": partial(self._make, kind, False) for kind in _OPTIONS},
            **{f"update_{kind}": partial(self._make, kind, True) for kind in _OPTIONS},
            **{f"all_{kind}s": partial(self._all, kind) for kind in _OPTIONS},
            **dict.fromkeys(UNIT_COMMANDS, units.declare),
            "set_analysis_view": self._activate,
            "set_timing_derate": self._derate,
        }

    def _all(self, kind: str, words: list[Word]) -> Answer:
        return list(self._made[kind])

    def _check(self, kind: str, names: list[str]) -> list[str]:
        for name in names:
            if name not in self._made[kind]:
                raise InputError(
                    f"there is no {kind.replace('_', ' ')} {name!r:.100}"
                    f"{suggestion(name, [*self._made[kind]])}; create it above this line"
                )
        return names

    def _make(self, kind: str, update: bool, words: list[Word]) -> Answer:
        given, made = Arguments(words, " ".join(("name", *_OPTIONS[kind]))), self._made[kind]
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
                    # DOMAIN@NAME is for one power domain.
                    items = self._check(named, [item for item in items if "@" not in item])
                fields[option] = items
            if kind == "analysis_view" and len(fields.get(option, ())) != 1:
                raise InputError(f"the view {name!r:.100} needs one -{option}; give it")
        if kind in ("library_set", "rc_corner"):
            self._notes.skip("libraries and RC data are not read: derates give a corner its scale")
        if given.has("sdc_files"):
            paths = [self._session.find(one) for one in fields["sdc_files"]]
            self._files[name] = (self._notes.where(), paths)
        return name

    def _activate(self, words: list[Word]) -> None:
        given = Arguments(words, "setup hold")
        for check in filter(given.has, ("setup", "hold")):
            names = [item for word in given.every(check) for item in word.items]
            self._active[check] = self._check("analysis_view", names)

    def _derate(self, words: list[Word]) -> None:
        given = Arguments(words, "delay_corner", DERATE_FLAGS)
        corners = self._check("delay_corner", given.words("delay_corner"))
        stated = derates(given, self._notes)
        for corner in corners or ["", *self._derates]:
            self._derates[corner] = self._derates.get(corner, self._derates.get("", {})) | stated

    def views(self) -> tuple[View, ...]:
        active = {name for names in self._active.values() for name in names}
        views = []
        for name, fields in self._made["analysis_view"].items():
            (mode,), (corner,) = fields["constraint_mode"], fields["delay_corner"]
            parts = self._made["delay_corner"][corner]
            late = {kind: parts.get(f"late_{kind}") or parts.get(kind, []) for kind in _OPTIONS}
            sets = late["library_set"] + self._of("timing_condition", late["timing_condition"])
            scale = self._derates.get(corner, self._derates.get("", {}))
            views.append(
                View(
                    name,
                    mode,
                    corner,
                    not active or name in active,
                    next(iter(late["rc_corner"]), None),
                    tuple(self._of("library_set", sets)),
                    scale.get("cell_delay"),
                    scale.get("net_delay"),
                )
            )
        if idle := [view.name for view in views if not view.active]:
            self._notes.warn(f"set_analysis_view leaves out {', '.join(idle):.300}: not timed")
        if not views:
            self._notes.warn("no analysis view is created, so there is one corner, default")
        return tuple(views)

    def _of(self, kind: str, names: list[str]) -> list[str]:
        """The values of a kind's one option."""
        (option,) = _OPTIONS[kind]
        return [one for name in names for one in self._made[kind].get(name, {}).get(option, [])]

    def modes(self) -> tuple[ModeReading, ...]:
        return tuple(map(self._mode, self._made["constraint_mode"]))

    def _mode(self, name: str) -> ModeReading:
        """Its files share the interpreter, as they do in a tool."""
        session, written = self._session, tuple(self._of("constraint_mode", [name]))
        where, paths = self._files.get(name, (None, []))
        problems = [] if paths else ["it names no file"]
        for one, path in zip(written, paths, strict=True):
            absent = None if os.path.exists(path) else "is not there"  # noqa: PTH110
            if problem := session.folders.refusal(path) or absent:
                problems.append(f"{one:.200} {problem}")
        if problems:
            self._notes.warn(
                f"the mode {name!r} takes the stored sdc, if there is one, as {problems[0]}", where
            )
            return ModeReading(Mode(name), sdc_files=written, found=False)
        sdc = Sdc(session, copy(self._units), self._ports)
        session.use(sdc.commands)
        for path in paths:
            session.source(path)
        return sdc.finished(name, written)
