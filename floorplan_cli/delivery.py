"""The files that a command writes: checked before its work, and read back after it."""

import os
import warnings
from collections.abc import Sequence
from math import isclose
from pathlib import Path

import floorplan_env as fe
from floorplan_cli.output import figure, tell
from floorplan_env.errors import InputError
from floorplan_env.files import StrPath, as_path, kind_of
from floorplan_env.formats.lefdef.original import original_def
from floorplan_env.formats.lefdef.snapping import on_tracks, warn_of_pins_off_tracks
from floorplan_env.loading import check_placement_path, files_of, is_for_a_flow, is_read_back
from floorplan_env.model.placement import is_whole, with_cells
from floorplan_env.outputs import PICTURE_KINDS, check_output, check_placement_output


class Delivery:
    """Placement files and pictures. Making one refuses any that should not be written.

    `inputs` are the files that the command reads, besides those of the design. With `cells`, the
    standard cells are placed before anything is written.
    """

    def __init__(
        self,
        outputs: Sequence[Path] | None,
        source: str,
        design: fe.Design,
        inputs: Sequence[StrPath | None] = (),
        cells: bool = False,
    ) -> None:
        self._cells = cells
        if cells:
            _cell_count(design)  # which refuses a design that has none
        design_files = files_of(source, design)
        distinct = {os.path.realpath(as_path(out)): out for out in outputs or ()}.values()
        self._pictures = [out for out in distinct if out.suffix.lower() in PICTURE_KINDS]
        self._files = [out for out in distinct if out not in self._pictures]
        self.withheld: list[Path] = []
        for out in self._files:
            check_placement_path(out, design, PICTURE_KINDS)
            check_placement_output(out, design_files, inputs)
        for out in self._pictures:
            check_output(out, PICTURE_KINDS[out.suffix.lower()], design_files, inputs)
        scripts = [out for out in self._files if kind_of(out) == ".tcl"]
        if scripts and design.view and original_def(design) is None:
            tell(
                f"{design.name} was not read from a DEF, so {scripts[0]} cannot put its pins on "
                "tracks. Place the DEF, or leave channels with --halo and snap them in your flow."
            )

    def write(self, placement: fe.Placement) -> fe.Placement:
        """Write them all, and give the placement as the first that can be read holds it.

        With a DEF or a script among them, all hold the placement with its pins on tracks. If it is
        illegal, those two kinds are `withheld`. A file that fails does not stop the others.
        """
        files = self._files
        if any(map(is_for_a_flow, files)):
            snapped = on_tracks(placement)
            if _is_buildable(snapped):
                placement = snapped
                warn_of_pins_off_tracks(snapped)
            else:
                self.withheld = list(filter(is_for_a_flow, files))
                for out in self.withheld:
                    stale = " The file there is from before." * out.exists()
                    tell(f"Did not write {out}, as the placement is not legal.{stale}")
                files = [out for out in files if out not in self.withheld]
        cell_fault = None
        if self._cells:
            try:
                placement = with_placed_cells(placement, ".def" in map(kind_of, files))
            except InputError as error:  # the macros' placement is still worth keeping
                cell_fault = error
            except KeyboardInterrupt:
                tell("Interrupted; going on without the cells.")
        faults = []
        for out in files:
            try:
                fe.save_placement(placement, out)
                tell(f"Wrote {out}")
            except InputError as error:
                faults.append(str(error))
        if faults:
            raise InputError(". ".join(faults))
        held = {out: _read_back(out, placement) for out in files if is_read_back(out)}
        if first := next(iter(held.values()), None):
            placement = with_cells(first, placement.cells) if placement.cells else first
        if len(held) > 1:
            _tell_differences(held)
        for out in self._pictures:
            from floorplan_env.drawing import save_picture

            save_picture(placement, out)
            tell(f"Wrote {out}")
        if cell_fault:
            raise cell_fault
        return placement


def with_placed_cells(placement: fe.Placement, legalise: bool = False) -> fe.Placement:
    """Place the standard cells too, unless a macro has no position."""
    count = _cell_count(placement.design)
    if not is_whole(placement):
        tell("The cells are not placed, as some macros have no position.")
        return placement
    tell(f"Placing {count:,} cells with Coloquinte.")
    return fe.place_cells(placement, legalise=legalise)


def _cell_count(design: fe.Design) -> int:
    from floorplan_env.cells.standard import flat_netlist  # Numba is slow to load

    return len(flat_netlist(design).cells.sizes)


def _is_buildable(placement: fe.Placement) -> bool:
    """Whether its macros are legal. A flow places the cells itself."""
    offenders = fe.grade(placement.design, placement).offenders
    return not any(macro.name in offenders for macro in placement.design.macros)


def _read_back(path: Path, written: fe.Placement) -> fe.Placement:
    """Read the file, and restore the macros' order of placing, which some formats lose."""
    with warnings.catch_warnings():  # a copy of the user's file would repeat its warnings
        warnings.simplefilter("ignore", fe.FloorplanWarning)
        read = fe.load_placement(path, written.design)
    macros = {name: read.macros[name] for name in written.macros if name in read.macros}
    return fe.Placement(read.design, {**macros, **read.macros}, read.clusters)


def _tell_differences(held: dict[Path, fe.Placement]) -> None:
    (first, result), *others = ((path, fe.grade(one.design, one)) for path, one in held.items())
    for path, other in others:
        if other.legal != result.legal or not isclose(other.hpwl, result.hpwl, rel_tol=1e-4):
            tell(
                f"The figures are those of {first}. Read back, {path} is "
                f"{'legal' if other.legal else 'ILLEGAL'} with hpwl {figure(other.hpwl)}, as the "
                "two formats do not hold the same of a placement."
            )
