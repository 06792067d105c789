"""Commands that read designs and placements: `info`, `score`, `show` and `convert`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import floorplan_env as fe
from floorplan_cli.delivery import Delivery, with_placed_cells
from floorplan_cli.options import PLACEMENT, Cells, DesignName, Json, Outputs, shaped
from floorplan_cli.output import figure, print_fields, print_json, tell
from floorplan_cli.results import report_grade, routing_text
from floorplan_env.catalogue.entries import file_of, is_catalogued
from floorplan_env.errors import InputError, check_choice
from floorplan_env.files import as_path, kind_of, unzipped
from floorplan_env.loading import Shaping, check_design_path, files_of
from floorplan_env.model.design import source_of
from floorplan_env.outputs import DESIGN_KINDS, PICTURE_KINDS, PLC, check_output
from floorplan_env.timing.defaults import corners_of, is_clocked, is_combinational


@shaped
def info(source: DesignName, shaping: Shaping, as_json: Json = False) -> None:
    """Describe a design."""
    design = fe.load_design(source, **shaping)
    if as_json:
        print_json(_description(design))
    else:
        print_fields(_description_lines(source, design))


def _description(design: fe.Design) -> dict[str, Any]:
    chip = source_of(design)
    corners = corners_of(design) if is_clocked(design) else []
    clocks = sorted({(c.period_ns, c.name) for corner in corners for c in corner.mode.clocks})
    return {
        "name": design.name,
        "macros": len(design.macros),
        "fixed_macros": sum(macro.fixed is not None for macro in design.macros),
        "soft_macros": sum(macro.aspect is not None for macro in design.macros),
        "terminals": len(design.terminals),
        "blockages": len(design.blockages),
        "clusters": len(design.clusters),
        "cells": len(chip.cluster_of) if chip else 0,
        "fences": len(design.fences),
        "constraints": len(design.constraints),
        "halos": sum(any(macro.halo) for macro in design.macros),
        "nets": len(design.nets),
        "pins": design.pin_count,
        "macro_area": design.macro_area,
        "die": {"width": design.die.width, "height": design.die.height},
        "pitch": design.pitch,
        "origin": design.origin,
        "view": design.view,
        "combinational_macros": sum(map(is_combinational, design.macros)),
        "clocks": [{"name": name, "period_ns": period} for period, name in clocks],
        "corners": [corner.name for corner in corners],
        "intent": design.intent and design.intent.hash,
        "routing": design.routing and asdict(design.routing),
        **({"contest": asdict(design.contest)} if design.contest else {}),
        "hash": design.hash,
    }


def _description_lines(source: str, design: fe.Design) -> dict[str, object]:
    """The description as people read it, without the lines that the design has nothing for."""
    facts = _description(design)
    lines: dict[str, object] = {"name": design.name}
    if is_catalogued(source):
        lines["variant"] = file_of(source)[1]
    if design.view:
        lines["view"] = design.view

    die = f"{figure(design.die.width)} x {figure(design.die.height)}"
    if any(design.origin):
        die += " at ({}, {})".format(*map(figure, design.origin))
    if design.pitch:
        die += f", pitch {design.pitch:g}"
    lines["die"] = die

    kinds = f"{facts['fixed_macros']:,} fixed, {facts['soft_macros']:,} soft"
    if facts["combinational_macros"]:
        kinds += f", {facts['combinational_macros']:,} combinational"
    lines["macros"] = f"{facts['macros']:,} ({kinds})"
    share = design.macro_area / (design.die.width * design.die.height)
    lines["macro area"] = f"{figure(design.macro_area)} ({share:.1%} of the die)"
    lines |= {key: f"{facts[key]:,}" for key in ("nets", "pins", "terminals")}
    optional = ("blockages", "fences", "constraints", "halos", "cells", "clusters")
    lines |= {key: f"{facts[key]:,}" for key in optional if facts[key]}

    if contest := design.contest:
        lines["reference"] = (
            f"hpwl {figure(contest.reference_hpwl)}, area {figure(contest.reference_area)}"
        )
        lines["soft rules"] = (
            f"boundary {len(contest.boundary):,}, abutting groups {len(contest.abutting):,}, "
            f"same-shape groups {len(contest.same_shape):,}"
        )
    if design.routing:
        lines["routing"] = routing_text(design.routing)
    if facts["clocks"]:
        lines["clocks"] = ", ".join(f"{c['name']} {c['period_ns']:g} ns" for c in facts["clocks"])
    if len(facts["corners"]) > 1:
        lines["corners"] = f"{len(facts['corners']):,}"
    if design.intent:
        lines["intent"] = design.intent.hash + ("" if design.intent.complete else ", incomplete")
    lines["hash"] = design.hash
    return lines


@shaped
def score(
    source: DesignName,
    placement: Annotated[str, PLACEMENT],
    shaping: Shaping,
    proxy: Annotated[
        bool, Option("--proxy", help="Give the proxy cost, as a chip's result always does.")
    ] = False,
    timing: Annotated[
        bool, Option("--timing", help="Give slacks and power, as a clocked design's result does.")
    ] = False,
    cells: Cells = False,
    out: Outputs = None,
    as_json: Json = False,
) -> None:
    """Grade a placement. With --store, verify it against the intent, in all corners.

    Its JSON has `legal`, `violations`, `hpwl`, `area` and `score`. Expert adds
    `optimal_score` and `gap`. A chip adds `view`, and a chip or --proxy adds
    `proxy` and `routing`. A clock or --timing adds `timing`, `power_mw` and
    `power_estimated`, --cells adds `cells`, and --store adds the verdict's
    keys. With --out, the figures are those of the file that is written.
    """
    design = fe.load_design(source, **shaping)
    placed = fe.load_placement(placement, design)
    delivery = Delivery(out, source, design, [placement], cells)
    report_grade(source, delivery.write(placed), as_json, proxy, timing)


@shaped
def show(
    source: DesignName,
    placement: Annotated[str | None, PLACEMENT] = None,
    *,
    out: Annotated[Path, Option(help="The picture to write: .png, .svg or .gif.")],
    size: Annotated[int | None, Option(help="The picture's longer side, in pixels.")] = None,
    nets: Annotated[
        bool | None,
        Option(help="Draw the nets.", show_default="unless there are cells or a heat map"),
    ] = None,
    heat: Annotated[
        str | None,
        Option(
            metavar="density|congestion",
            help="Draw this map of the proxy cost. Congestion is of a bin's busier direction.",
        ),
    ] = None,
    paths: Annotated[
        int | None,
        Option(
            help="Draw the paths to so many endpoints of least slack.",
            show_default="3 if there is a clock",
        ),
    ] = None,
    cells: Cells = False,
    shaping: Shaping,
) -> None:
    """Draw a design, or a placement of it. A GIF shows the macros arriving in order.

    Macros are blue, or coloured by their modules if their names have a
    hierarchy, and then a dark bar marks each edge with pins. Soft blocks are
    teal, fixed macros slate, and clusters and cells yellow. A combinational macro
    has a white middle. A wedge marks the corner that is lower left in
    orientation N, and points along that bottom edge. Macros that are not placed
    lie in a tray beside the die.

    A macro in a violation is pale red, and the overlap, or the part off the die,
    is solid red.

    Blockages are hatched in grey, terminals are black diamonds, and halos are
    pale blue rims. A fence has a violet frame. A power domain, or an exclusive
    fence whose name starts with PD_, has a magenta one. Constraints are brown.

    A net is a star of lines, and past 12,000 pins a sample is drawn. Critical
    paths are orange arrows, of which the worst is the darkest and the first ten
    are tagged.

    Only an SVG has tooltips, and names outside ASCII. A GIF has at most 51
    frames.
    """
    from floorplan_env.drawing import check_picture_path, save_picture
    from floorplan_env.drawing.heat import TITLES

    check_picture_path(out)
    if heat is not None:
        check_choice("heat", heat, TITLES)
    design = fe.load_design(source, **shaping)
    check_output(out, PICTURE_KINDS[out.suffix.lower()], files_of(source, design), [placement])
    placed = fe.Placement(design, {}) if placement is None else fe.load_placement(placement, design)
    if (heat or paths or cells) and placement is None:
        if any(macro.fixed is None for macro in design.macros):
            what = "a heat map" if heat else "a critical path" if paths else "a picture of cells"
            raise InputError(f"{what} is of a placement; name one after the design")
        placed = fe.place_clusters(placed)
    if cells:
        placed = with_placed_cells(placed)
    sized = {} if size is None else {"size": size}
    save_picture(placed, out, nets=nets, heat=heat, paths=paths, **sized)
    tell(f"Wrote {out}")


@shaped
def convert(
    source: DesignName,
    target: Annotated[
        Path | None, Argument(metavar="[OUT]", help="The same as --out.", show_default=False)
    ] = None,
    *,
    out: Annotated[
        Path | None, Option(help="The design to write: .json or .pb.txt, with .gz if you like.")
    ] = None,
    shaping: Shaping,
) -> None:
    """Write a design, as its options shape it, in our JSON or for Circuit Training."""
    if not (path := out or target) or (out and target):
        raise InputError("name one file to write, as in --out design.json")
    check_design_path(as_path(path))
    design = fe.load_design(source, **shaping)
    design_files = files_of(source, design)
    check_output(path, DESIGN_KINDS[kind_of(path)], design_files)
    netlist = kind_of(path) != ".json"
    if netlist:
        stem = unzipped(path).name[: -len(kind_of(path))]
        check_output(path.with_name(f"{stem}.initial.plc"), PLC, design_files)
    fe.save_design(design, path)
    view = f", in the {design.view} view" if design.view else ""
    tell(f"Wrote {path}{' and a .plc beside it' * netlist}{view}")
