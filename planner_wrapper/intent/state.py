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
    """The files, overlays and waivers of one version, from which its intent is derived.

    Each of `overlays` comes with the name of the file that it amends. `waivers` pairs a corner
    with a gap, or `EVERY_CORNER` with an unchecked kind or key.
    """

    database: Database
    files: Mapping[str, StoredFile] = field(default_factory=dict)
    overlays: tuple[tuple[Overlay, str], ...] = ()
    waivers: frozenset[tuple[str, str]] = frozenset()
    _sealed: dict[str, fe.Intent] = field(init=False, default_factory=dict)

    def after(self, action: str, details: dict[str, Any]) -> "IntentState":
        """The state after an entry of the log. This evaluates no file."""
        if action == "store":
            files = {**self.files, details["name"]: StoredFile(self.database, details["blobs"])}
            return replace(self, files=files, overlays=self._overlays_after(details))
        if action == "approve":
            return self.with_overlay(Overlay._make(frozen(details["overlay"])), details["name"])
        rows = set(frozen(details["gaps"]))
        rows.update((EVERY_CORNER, key) for key in details.get("unchecked", ()))
        waivers = self.waivers | rows if action == "waive" else self.waivers - rows
        return replace(self, waivers=waivers)

    def _overlays_after(self, details: dict[str, Any]) -> tuple[tuple[Overlay, str], ...]:
        """The overlays left once a file is stored. An entry of schema 1 does not list them."""
        if "overlays" in details:
            return tuple(
                (Overlay._make(one), amended_file)
                for one, amended_file in frozen(details["overlays"])
            )
        return tuple(pair for pair in self.overlays if details["name"] not in _dropped_by(*pair))

    def with_file(self, name: str, file: StoredFile) -> "IntentState":
        """Add a file, and drop all overlays. `retained_overlays` says which to put back."""
        return replace(self, files={**self.files, name: file}, overlays=())

    def with_overlay(self, new: Overlay, amended_file: str | None = None) -> "IntentState":
        """Add an overlay, in the position of any that it replaces.

        One for every mode also replaces those for single modes, and a whole named constraint
        those for its lengths.
        """
        overlays = {
            old.key: (old, file)
            for old, file in self.overlays
            if old.key == new.key or new.mode or not new.covers(old)
        }
        overlays[new.key] = new, amended_file or self.file_amended_by(new)
        return replace(self, overlays=tuple(overlays.values()))

    def file_amended_by(self, overlay: Overlay) -> str:
        """The name of the file that states the value which an overlay changes."""
        if not SETTINGS[overlay.constraint].per_mode:
            return "floorplan"
        is_transition = overlay.constraint == "set_max_transition"
        if is_transition and floorplan_of(self.files).max_transition_ns:
            return "floorplan"
        modes = [mode.name for mode in modes_reached(self.current, overlay)]
        for one in self.scenarios.values():
            if one.source and one.corner.mode.clocks and one.corner.mode.name in modes:
                return one.source
        return "floorplan"

    def files_changed_since(self, earlier: "IntentState", overlay: Overlay) -> list[str]:
        """The names of the files that an overlay amends, and that differ from `earlier`."""
        names = sorted({self.file_amended_by(overlay), earlier.file_amended_by(overlay)})
        return [name for name in names if self._digests(name) != earlier._digests(name)]

    def _digests(self, name: str) -> dict[str, str] | None:
        return self.files[name].digests if name in self.files else None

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
        """The intent that the files state, without overlays."""
        return compose_intent(self.files, self.scenarios)

    @cached
    def current(self) -> fe.Intent:
        """The intent with every overlay applied."""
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
        """What each corner lacks that is not waived."""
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
        """The intent with its waivers, sealed with this version's hash."""
        if version not in self._sealed:
            self._sealed.setdefault(version, sealed(self.with_waivers(), version))
        return self._sealed[version]

    def warnings(self, name: str, before: "IntentState") -> list[str]:
        """The warnings about the file `name`, which has just been stored."""
        own: tuple[str, ...] = ()
        if name != "floorplan":
            own = self.files[name].reading.warnings
        elif floorplan_of(self.files) == floorplan_of({}):
            own = ("the floorplan file states nothing",)
        if clocks_of(before.stored) and not clocks_of(self.stored):
            own += (f"the new {name} file leaves the intent with no clock; check that it is whole",)
        return [*own, *unused_file_warnings(self.files, self.scenarios)]


def _dropped_by(overlay: Overlay, amended_file: str) -> set[str]:
    """The files whose storing dropped an overlay under schema 1, whatever they held."""
    others = {"set_max_transition": {"floorplan"}, "set_fence": {"upf"}}
    timing = {"sdc", "mmmc"} if SETTINGS[overlay.constraint].per_mode else set()
    return {amended_file} | timing | others.get(overlay.constraint, set())
