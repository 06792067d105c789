"""Commands that read designs and placements: `info`, `score` and `show`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import floorplan_env as fe
from floorplan_bench.cli.options import PLACEMENT, DeadSpace, DesignName, Json
from floorplan_bench.cli.output import figure, print_fields, print_json, report_grade, tell


def info(source: DesignName, dead_space: DeadSpace = None, as_json: Json = False) -> None:
    """Describe a design."""
    design = fe.load_design(source, dead_space=dead_space)
    die = design.die
    fixed = sum(macro.fixed is not None for macro in design.macros)
    soft = sum(macro.aspect is not None for macro in design.macros)
    counts = {
        "macros": len(design.macros),
        "fixed_macros": fixed,
        "soft_macros": soft,
        "terminals": len(design.terminals),
        "blockages": len(design.blockages),
        "clusters": len(design.clusters),
        "nets": len(design.nets),
        "pins": design.pin_count,
    }
    if as_json:
        sizes = {"macro_area": design.macro_area, "die": {"width": die.width, "height": die.height}}
        print_json(
            {"name": design.name, **counts, **sizes, "pitch": design.pitch, "hash": design.hash}
        )
        return
    pitch = f", pitch {design.pitch:g}" if design.pitch else ""
    share = design.macro_area / (die.width * die.height)
    print_fields(
        {
            "name": design.name,
            "die": f"{figure(die.width)} x {figure(die.height)}{pitch}",
            "macros": f"{len(design.macros):,} ({fixed:,} fixed, {soft:,} soft)",
            "macro area": f"{figure(design.macro_area)} ({share:.1%} of the die)",
            **{key: f"{counts[key]:,}" for key in ("nets", "pins", "terminals")},
            **{key: f"{counts[key]:,}" for key in ("blockages", "clusters") if counts[key]},
            "hash": design.hash,
        }
    )


def score(
    source: DesignName,
    placement: Annotated[str, PLACEMENT],
    dead_space: DeadSpace = None,
    as_json: Json = False,
) -> None:
    """Grade a placement."""
    design = fe.load_design(source, dead_space=dead_space)
    report_grade(fe.load_placement(placement, design), as_json)


def show(
    source: DesignName,
    placement: Annotated[str | None, PLACEMENT] = None,
    *,
    out: Annotated[Path, Option(help="The picture to write: .png, .svg or .gif.")],
    size: Annotated[int | None, Option(help="The picture's longer side, in pixels.")] = None,
    nets: Annotated[bool, Option(help="Draw the nets.")] = True,
    dead_space: DeadSpace = None,
) -> None:
    """Draw a design, or a placement of it. A GIF shows the macros arriving in order."""
    from floorplan_env.drawing import check_picture_path, save_picture

    check_picture_path(out)
    design = fe.load_design(source, dead_space=dead_space)
    placed = fe.Placement(design, {}) if placement is None else fe.load_placement(placement, design)
    save_picture(placed, out, nets=nets, **({} if size is None else {"size": size}))
    tell(f"Wrote {out}")
