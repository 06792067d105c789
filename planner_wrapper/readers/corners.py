"""Derives an intent's corners and power domains from readings."""

from dataclasses import dataclass, replace

from floorplan_env import Corner, Domain, Mode
from floorplan_env.model.unchecked import Unchecked
from planner_wrapper.readers.reading import AnalysisView, GeneratedClock, ModeReading, Reading


@dataclass(frozen=True, slots=True)
class Scenario:
    """A corner and what its mode lacks. `source` is the reading that the mode came from, if any."""

    corner: Corner
    missing: tuple[str, ...]
    source: str | None
    generated: tuple[GeneratedClock, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()

    @property
    def name(self) -> str:
        return self.corner.name


def scenarios(sdc: Reading | None, mmmc: Reading | None) -> tuple[Scenario, ...]:
    """The scenario of each active analysis view, or else one called `default`.

    A view has the constraints of its mode's own SDC files. Without views, the mode is `sdc`'s.
    """
    views = [view for view in mmmc.views if view.active] if mmmc else []
    own = {one.mode.name: one for one in mmmc.modes if one.found} if mmmc else {}
    read = {library.sha256: library for library in mmmc.libraries} if mmmc else {}
    result = []
    for view in views or [AnalysisView("default", "default", "default")]:
        source: str | None
        if views and view.mode in own:
            one = own[view.mode]
            source = "mmmc"
        elif sdc:
            one = sdc.modes[0]
            source = "sdc"
        else:
            one = ModeReading(Mode(view.mode))
            source = None
        cells = view.cell_derate or one.cell_derate
        nets = view.net_derate or one.net_derate
        checks = view.check_derate or one.check_derate
        libraries = sdc.libraries if sdc and source == "sdc" else ()
        corner = Corner(
            view.name,
            replace(one.mode, name=view.mode),
            scale=cells,
            wire_scale=nets / cells,
            setup_scale=None if checks == cells else checks,
            libraries=tuple(read[digest] for digest in view.library_hashes) + libraries,
            rc_scale=view.rc_scale,
        )
        unchecked = view.unchecked + one.unchecked + _displaced(view, one)
        result.append(Scenario(corner, one.missing, source, one.generated, unchecked))
    return tuple(result)


def _displaced(view: AnalysisView, mode: ModeReading) -> tuple[Unchecked, ...]:
    """List as a guess an MMMC derate that replaces a larger one of the SDC.

    In a flow, which of the two counts depends on the order of its script.
    """
    pairs = [
        (view.cell_derate, mode.cell_derate),
        (view.net_derate, mode.net_derate),
        (view.check_derate, mode.check_derate),
    ]
    if not any(own and own < stated != 1 for own, stated in pairs):
        return ()
    message = f"in {view.name}, the MMMC file's derate replaces a larger one in the SDC; keep one"
    return (Unchecked("guessed", "set_timing_derate", message),)


def domains(upf: Reading) -> tuple[Domain, ...]:
    """The power domains of a UPF file's reading."""
    return upf.domains
