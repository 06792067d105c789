"""Commands that read designs and placements: `info`, `score`, `show` and `convert`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import floorplan_env as fe
from floorplan_cli.options import PLACEMENT, DesignName, Json
from floorplan_cli.output import figure, print_fields, print_json, tell
from floorplan_cli.results import report_grade, routing_text
from floorplan_cli.shaping import shaped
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
    die, chip, routing = design.die, source_of(design), design.routing
    fixed = sum(macro.fixed is not None for macro in design.macros)
    soft = sum(macro.aspect is not None for macro in design.macros)
    counts = {
        "macros": len(design.macros),
        "fixed_macros": fixed,
        "soft_macros": soft,
        "terminals": len(design.terminals),
        "blockages": len(design.blockages),
        "clusters": len(design.clusters),
        "cells": len(chip.cluster_of) if chip else 0,
        "fences": len(design.fences),
        "halos": sum(any(macro.halo) for macro in design.macros),
        "nets": len(design.nets),
        "pins": design.pin_count,
    }
    through, intent = sum(map(is_combinational, design.macros)), design.intent
    corners = corners_of(design) if is_clocked(design) else []
    clocks = sorted({(c.period_ns, c.name) for corner in corners for c in corner.mode.clocks})
    if as_json:
        sizes = {"macro_area": design.macro_area, "die": {"width": die.width, "height": die.height}}
        frame = {"pitch": design.pitch, "origin": design.origin, "view": design.view}
        more = {"routing": routing and asdict(routing), "hash": design.hash}
        timing = {
            "combinational_macros": through,
            "clocks": [{"name": name, "period_ns": period} for period, name in clocks],
            "corners": [corner.name for corner in corners],
            "intent": intent and intent.hash,
        }
        print_json({"name": design.name, **counts, **sizes, **frame, **timing, **more})
        return
    pitch = f", pitch {design.pitch:g}" if design.pitch else ""
    origin = " at ({}, {})".format(*map(figure, design.origin)) if any(design.origin) else ""
    optional = ("blockages", "fences", "halos", "cells", "clusters")
    share = design.macro_area / (die.width * die.height)
    kinds = f"{fixed:,} fixed, {soft:,} soft" + f", {through:,} combinational" * bool(through)
    periods = ", ".join(f"{name} {period:g} ns" for period, name in clocks)
    print_fields(
        {
            "name": design.name,
            **({"variant": file_of(source)[1]} if is_catalogued(source) else {}),
            **({"view": design.view} if design.view else {}),
            "die": f"{figure(die.width)} x {figure(die.height)}{origin}{pitch}",
            "macros": f"{len(design.macros):,} ({kinds})",
            "macro area": f"{figure(design.macro_area)} ({share:.1%} of the die)",
            **{key: f"{counts[key]:,}" for key in ("nets", "pins", "terminals")},
            **{key: f"{counts[key]:,}" for key in optional if counts[key]},
            **({"routing": routing_text(routing)} if routing else {}),
            **({"clocks": periods} if clocks else {}),
            **({"corners": f"{len(corners):,}"} if len(corners) > 1 else {}),
            **({"intent": intent.hash + ", incomplete" * (not intent.complete)} if intent else {}),
            "hash": design.hash,
        }
    )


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
    as_json: Json = False,
) -> None:
    """Grade a placement. With --store, verify it against the intent, in all corners."""
    design = fe.load_design(source, **shaping)
    report_grade(source, fe.load_placement(placement, design), as_json, proxy, timing)


@shaped
def show(
    source: DesignName,
    placement: Annotated[str | None, PLACEMENT] = None,
    *,
    out: Annotated[Path, Option(help="The picture to write: .png, .svg or .gif.")],
    size: Annotated[int | None, Option(help="The picture's longer side, in pixels.")] = None,
    nets: Annotated[
        bool | None, Option(help="Draw the nets.", show_default="unless there is a heat map")
    ] = None,
    heat: Annotated[
        str | None,
        Option(metavar="density|congestion", help="Draw this map of the proxy cost."),
    ] = None,
    paths: Annotated[
        int | None,
        Option(help="Draw so many critical paths.", show_default="3 if there is a clock"),
    ] = None,
    shaping: Shaping,
) -> None:
    """Draw a design, or a placement of it. A GIF shows the macros arriving in order."""
    from floorplan_env.drawing import check_picture_path, save_picture
    from floorplan_env.drawing.heat import TITLES

    check_picture_path(out)
    if heat is not None:
        check_choice("heat", heat, TITLES)
    design = fe.load_design(source, **shaping)
    check_output(out, PICTURE_KINDS[out.suffix.lower()], files_of(source, design), [placement])
    placed = fe.Placement(design, {}) if placement is None else fe.load_placement(placement, design)
    if (heat or paths) and placement is None:
        if any(macro.fixed is None for macro in design.macros):
            what = "a heat map" if heat else "a critical path"
            raise InputError(f"{what} is of a placement; name one after the design")
        placed = fe.place_clusters(placed)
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
