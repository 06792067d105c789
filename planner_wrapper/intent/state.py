"""All of the intent at one moment: files, overlays and waivers. It is worked out when asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import floorplan_env as fe
from floorplan_env.model.intent import sealed
from planner_wrapper import readers
from planner_wrapper.intent.composition import (
    compose_intent,
    floorplan_of,
    scenarios_of,
    unused_file_warnings,
)
from planner_wrapper.intent.database import Database, cached
from planner_wrapper.intent.files import StoredFile
from planner_wrapper.intent.overlays import (
    SETTINGS,
    Masters,
    Overlay,
    apply_overlay,
    clocks_of,
    modes_reached,
)
from planner_wrapper.intent.values import frozen

_PARTS = {"clock": "clocks", "input_delay": "input_delays", "output_delay": "output_delays"}
EVERY_CORNER = "every corner"


@dataclass(frozen=True, eq=False)
class IntentState:
    """Each of `overlays` comes with the name of the file that it amends.

    `waivers` pairs a corner with a gap, or `EVERY_CORNER` with an unchecked kind or key.
    """

    database: Database
    files: Mapping[str, StoredFile] = field(default_factory=dict)
    overlays: tuple[tuple[Overlay, str], ...] = ()
    waivers: frozenset[tuple[str, str]] = frozenset()
    _sealed: dict[str, fe.Intent] = field(init=False, default_factory=dict)

    def after(self, action: str, details: dict[str, Any]) -> "IntentState":
        """What an entry of the log makes of it. This evaluates nothing."""
        if action == "store":
            files = {**self.files, details["name"]: StoredFile(self.database, details["blobs"])}
            return replace(self, files=files, overlays=self._overlays_after(details))
        if action == "approve":
            return self.with_overlay(Overlay._make(frozen(details["overlay"])), details["name"])
        rows = set(frozen(details["gaps"]))
        rows.update((EVERY_CORNER, key) for key in details.get("unchecked", ()))
        return replace(
            self, waivers=self.waivers | rows if action == "waive" else self.waivers - rows
        )

    def _overlays_after(self, details: dict[str, Any]) -> tuple[tuple[Overlay, str], ...]:
        """Those that stand once a file is stored. An entry of schema 1 does not list them."""
        if "overlays" in details:
            return tuple((Overlay._make(one), home) for one, home in frozen(details["overlays"]))
        return tuple(pair for pair in self.overlays if details["name"] not in _dropped_by(*pair))

    def with_file(self, name: str, file: StoredFile) -> "IntentState":
        """With no overlays, as `overlay_retention.py` decides which of them stand."""
        return replace(self, files={**self.files, name: file}, overlays=())

    def with_overlay(self, new: Overlay, home: str | None = None) -> "IntentState":
        """It takes the place in line of the one that it replaces."""
        overlays = {
            old[:3]: (old, own)
            for old, own in self.overlays
            if not (old[:2] == new[:2] and old.mode and not new.mode)
        }
        overlays[new[:3]] = new, home or self.file_amended_by(new)
        return replace(self, overlays=tuple(overlays.values()))

    def file_amended_by(self, overlay: Overlay) -> str:
        """The file that states what it changes."""
        limited = overlay.constraint == "set_max_transition"
        if SETTINGS[overlay.constraint].timed and not (
            limited and floorplan_of(self.files).max_transition_ns
        ):
            modes = [mode.name for mode in modes_reached(self.current, overlay)]
            for one in self.scenarios.values():
                if one.source and one.corner.mode.clocks and one.corner.mode.name in modes:
                    return one.source
        return "floorplan"

    def replaced(self, earlier: "IntentState", overlay: Overlay) -> list[str]:
        """The file beneath an overlay, if it is not the `earlier` one."""
        return [
            name
            for name in sorted({self.file_amended_by(overlay), earlier.file_amended_by(overlay)})
            if len({str(name in s.files and s.files[name].digests) for s in (self, earlier)}) > 1
        ]

    @cached
    def scenarios(self) -> dict[str, readers.Scenario]:
        return scenarios_of(self.files)

    @cached
    def masters(self) -> Masters:
        return {
            one.corner.mode.name: {g.name: g.master for g in one.generated if g.master}
            for one in self.scenarios.values()
        }

    @cached
    def stored(self) -> fe.Intent:
        """As the files have it."""
        return compose_intent(self.files, self.scenarios)

    @cached
    def current(self) -> fe.Intent:
        intent = self.stored
        for overlay, _ in self.overlays:
            intent = apply_overlay(intent, overlay, self.masters)
        return intent

    @cached
    def gaps(self) -> dict[str, tuple[str, ...]]:
        """What each corner lacks, whether or not that is waived."""
        gaps = {}
        for corner in self.current.constraints.corners:
            mode = corner.mode
            lacking = set(self.scenarios[corner.name].missing)
            stated = {
                overlay.constraint.removeprefix("set_")
                for overlay, _ in self.overlays
                if overlay.value is not None and overlay.mode in (None, mode.name)
            }
            for item, part in _PARTS.items():
                before = getattr(self.scenarios[corner.name].corner.mode, part)
                if getattr(mode, part) and item in {"clock", *stated}:
                    lacking.discard(item)
                elif before and not getattr(mode, part):
                    lacking.add(item)
            gaps[corner.name] = tuple(item for item in readers.NEEDS if item in lacking)
        return gaps

    @cached
    def open_gaps(self) -> dict[str, list[str]]:
        return {
            corner: own
            for corner, items in self.gaps.items()
            if (own := [item for item in items if (corner, item) not in self.waivers])
        }

    @cached
    def unchecked_waivers(self) -> tuple[str, ...]:
        """The kinds and keys of unchecked things that the owner accepts."""
        return tuple(sorted(item for _, item in self.waivers if item not in readers.NEEDS))

    def with_waivers(self) -> fe.Intent:
        """The intent that verdicts go by, but without a version's hash."""
        return replace(self.current, complete=not self.open_gaps, waivers=self.unchecked_waivers)

    def intent(self, version: str) -> fe.Intent:
        if version not in self._sealed:
            self._sealed.setdefault(version, sealed(self.with_waivers(), version))
        return self._sealed[version]

    def warnings(self, name: str, before: "IntentState") -> list[str]:
        """Of the file `name`, which has just been stored."""
        own: tuple[str, ...] = ()
        if name != "floorplan":
            own = self.files[name].reading.warnings
        elif floorplan_of(self.files) == floorplan_of({}):
            own = ("the floorplan file states nothing",)
        if clocks_of(before.stored) and not clocks_of(self.stored):
            own += (f"the new {name} file leaves the intent with no clock; check that it is whole",)
        return [*own, *unused_file_warnings(self.files, self.scenarios)]


def _dropped_by(overlay: Overlay, home: str) -> set[str]:
    """The files whose storing dropped an overlay under schema 1, whatever they held."""
    others = {"set_max_transition": {"floorplan"}, "set_fence": {"upf"}}
    timing = {"sdc", "mmmc"} if SETTINGS[overlay.constraint].timed else set()
    return {home} | timing | others.get(overlay.constraint, set())
