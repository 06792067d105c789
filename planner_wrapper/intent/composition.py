"""Combines the SDC, UPF, MMMC and floorplan files into one intent."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import floorplan_env as fe
from floorplan_env.errors import InputError, suggestion
from floorplan_env.model.clocks import DEFAULT_CLOCK, with_sole_clock
from floorplan_env.model.unchecked import Unchecked
from planner_wrapper import readers
from planner_wrapper.intent.files import StoredFile
from planner_wrapper.intent.floorplan import FloorplanFile
from planner_wrapper.intent.overlays import with_constraints

Files = Mapping[str, StoredFile]

_UNUSED_SDC = "the sdc file has no effect, as every view has SDC files of its own"
_RENAME_REMEDY = "correct the name, or store a floorplan file without it first"


def floorplan_of(files: Files) -> FloorplanFile:
    return files["floorplan"].floorplan if "floorplan" in files else FloorplanFile(fe.Intent(), {})


def scenarios_of(files: Files) -> dict[str, readers.Scenario]:
    """The scenario of each corner. With no views, the floorplan file may name the corners."""
    sdc, mmmc = (files[name].reading if name in files else None for name in ("sdc", "mmmc"))
    found = {one.name: one for one in readers.scenarios(sdc, mmmc)}
    named = floorplan_of(files).corners
    views = [view.name for view in mmmc.views] if mmmc else []
    if named and not views:
        return dict.fromkeys(named, found["default"])
    for name in named:
        if name not in views:
            raise InputError(
                f"the floorplan file has corners.{name}, and the MMMC file has no such view"
                f"{suggestion(name, views)}; {_RENAME_REMEDY}"
            )
    return found


def compose_intent(files: Files, scenarios: Mapping[str, readers.Scenario]) -> fe.Intent:
    floorplan = floorplan_of(files)
    corners = [_corner(name, one.corner, floorplan) for name, one in scenarios.items()]
    intent = with_constraints(floorplan.intent, corners=corners, domains=_domains(files, floorplan))
    unchecked = [
        item for name in readers.KINDS if name in files for item in files[name].reading.unchecked
    ]
    unchecked += [item for one in scenarios.values() for item in one.unchecked]
    unchecked += _overruled(files, scenarios)
    return replace(intent, unchecked=tuple(dict.fromkeys(unchecked)))


def has_unused_sdc(files: Files, scenarios: Mapping[str, readers.Scenario]) -> bool:
    return "sdc" in files and all(one.source != "sdc" for one in scenarios.values())


def _overruled(files: Files, scenarios: Mapping[str, readers.Scenario]) -> Iterator[Unchecked]:
    """List as unchecked each stored constraint that another file displaces."""
    if has_unused_sdc(files, scenarios):
        yield Unchecked("not_timed", "sdc", f"{_UNUSED_SDC}; add it to a mode, or waive it")
    period = floorplan_of(files).period_ns
    modes = [one.corner.mode for one in scenarios.values() if one.corner.mode.clocks]
    if period and any(period < mode.main_clock.period_ns for mode in modes):
        message = (
            "the floorplan file's clock_period_ns is tighter than the SDC's clock, which counts"
        )
        yield Unchecked("not_timed", "clock_period_ns", f"{message}; state the period in the SDC")


def _corner(name: str, corner: fe.Corner, floorplan: FloorplanFile) -> fe.Corner:
    mode = corner.mode
    stated = floorplan.corners.get(name, {})
    if floorplan.period_ns and not mode.clocks:
        mode = with_sole_clock(mode, DEFAULT_CLOCK, floorplan.period_ns)
    limit = min(filter(None, [mode.max_transition_ns, floorplan.max_transition_ns]), default=None)
    scale = stated.get("scale", 1.0)
    return replace(
        corner,
        name=name,
        mode=replace(mode, max_transition_ns=limit),
        scale=corner.scale * scale,
        wire_scale=corner.wire_scale * stated.get("wire_scale", 1.0),
        setup_scale=corner.setup_scale and corner.setup_scale * scale,
        priority=stated.get("priority", corner.priority),
    )


def _domains(files: Files, floorplan: FloorplanFile) -> list[fe.Domain]:
    own = readers.domains(files["upf"].reading) if "upf" in files else ()
    domains = {domain.name: domain for domain in own}
    for area in floorplan.intent.constraints.domains:
        if area.elements and area.name in domains:
            raise InputError(
                f"both the floorplan and the UPF file give the macros of the domain {area.name!r}; "
                "take macros out of the floorplan file"
            )
        if not area.elements and area.name not in domains:
            raise InputError(
                f"the floorplan file gives an area to the domain {area.name!r}, and no UPF "
                f"file has it{suggestion(area.name, list(domains))}; store the UPF file that does, "
                f"list its macros, {_RENAME_REMEDY}"
            )
        domains[area.name] = replace(domains.get(area.name, area), rectangles=area.rectangles)
    return list(domains.values())


def unused_file_warnings(files: Files, scenarios: Mapping[str, readers.Scenario]) -> list[str]:
    """Warnings of what another file overrules."""
    found = []
    floorplan = floorplan_of(files)
    if has_unused_sdc(files, scenarios):
        found.append(_UNUSED_SDC)
    if floorplan.period_ns and all(one.corner.mode.clocks for one in scenarios.values()):
        found.append("the floorplan file's clock_period_ns has no effect, as the SDC has clocks")
    return found
