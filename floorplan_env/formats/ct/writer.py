"""A design as a netlist and its initial `.plc`, spelt as TILOS's evaluator needs them."""

from collections.abc import Iterator
from pathlib import Path

from floorplan_env.errors import warn
from floorplan_env.files import check_writable, read_bytes, write_atomically
from floorplan_env.formats.ct.export import ExportedNode, exported_nodes, original_for
from floorplan_env.formats.ct.netlist import ALLOWED, FULL_NAME, OriginalNetlist, flips_of
from floorplan_env.formats.ct.placements import PlcTemplate, revised_plc
from floorplan_env.formats.ct.plc import Centre, decimal_text
from floorplan_env.formats.ct.protobuf import quoted
from floorplan_env.formats.ct.reader import OWN_PLC, USUAL_PLC, stem_of
from floorplan_env.model.design import Design, source_of
from floorplan_env.model.geometry import geometry
from floorplan_env.model.keep_outs import fence_keep_outs, keep_outs_of
from floorplan_env.model.parts import Die, Macro
from floorplan_env.model.placement import Placement

_TYPES = {
    "macro": "MACRO",
    "macro_pin": "MACRO_PIN",
    "cluster": "macro",
    "cluster_pin": "macro_pin",
    "port": "PORT",
}


def write_design(design: Design, path: Path) -> None:
    plc, title = _plc_for(path)
    check_writable(plc)
    parts = exported_nodes(design)
    start = _start(design)
    rows = revised_plc(PlcTemplate(original_for(design, parts), (0.0, 0.0), None), start)
    lines = [
        "# proto-file: tensorflow/core/framework/graph.proto\n",
        "# proto-message: tensorflow.GraphDef\n",
        "" if plc.name == USUAL_PLC else f"# {OWN_PLC}{plc.name}\n",
        *_nodes(parts, start),
    ]
    write_atomically(path, "".join(lines).encode())
    write_atomically(plc, (title + rows).encode())
    if lost := _unsupported_features(design):
        warn(f"{path}: the format has no place for {', '.join(lost)}; .json keeps everything")


def _plc_for(path: Path) -> tuple[Path, str]:
    """The path and first line of a netlist's `.plc`. Another netlist's is never replaced."""
    usual = path.with_name(USUAL_PLC)
    stem = stem_of(path)
    if stem.lower() == "netlist":
        title = f"# Written by floorplan-env for {path.name}\n"
        if not usual.exists() or read_bytes(usual).startswith(title.encode()):
            return usual, title
    return path.with_name(f"{stem}.initial.plc"), ""


def _start(design: Design) -> Placement:
    """The initial placement: as in the design's own netlist, or else in the middle of the die."""
    source = source_of(design)
    x, y = design.origin
    middle = Centre(design.die.width / 2, design.die.height / 2)
    known = {}
    if source and isinstance(original := source.notes, OriginalNetlist):
        for index, at in original.centres.items():
            if index in original.names:
                known[original.names[index]] = at._replace(x=at.x - x, y=at.y - y)
    macros = {
        m.name: m.fixed or known.get(m.name, middle).corner(m.width, m.height, m.orientations[0])
        for m in design.macros
    }
    clusters = {
        c.name: known.get(c.name, middle).corner(c.width, c.height) for c in design.clusters
    }
    return Placement(design, macros, clusters)


def _nodes(parts: list[ExportedNode], start: Placement) -> Iterator[str]:
    design = start.design
    nodes = geometry(start)
    names = [*start.macros, *start.clusters]
    centres = dict(zip(names, nodes.centres.tolist(), strict=False))
    macros = {macro.name: macro for macro in design.macros}
    for part in parts:
        attrs: dict[str, str | float] = {"type": _TYPES[part.kind]}
        a, b = part.pair
        if part.kind == "port":
            attrs |= {"side": _side(a, b, design.die), "x": a, "y": b}
        elif part.owner:
            x, y = centres[part.owner.full_name or ""]
            attrs |= {"macro_name": part.owner.name, "x_offset": a, "y_offset": b}
            attrs |= {"x": x + a, "y": y + b}
        else:
            x, y = centres[name := part.full_name or ""]
            attrs |= {"width": a, "height": b, "x": x, "y": y}
            if part.kind == "macro":
                attrs |= _orientations(macros[name], start.macros[name].orientation)
        if part.weight != 1:
            attrs["weight"] = part.weight
        if part.full_name and part.full_name != part.name:
            attrs[FULL_NAME] = part.full_name
        yield f"node {{\n  name: {quoted(part.name)}\n"
        yield from (f"  input: {quoted(name)}\n" for name in part.inputs)
        for key, value in attrs.items():
            if isinstance(value, str):
                field = f"placeholder: {quoted(value)}"
            else:
                field = f"f: {decimal_text(value)}"
            yield f'  attr {{\n    key: "{key}"\n    value {{\n      {field}\n    }}\n  }}\n'
        yield "}\n"


def _orientations(macro: Macro, first: str) -> dict[str, str]:
    """The netlist holds every macro as drawn, and the `.plc` turns it."""
    usual = macro.orientations == flips_of(first)
    return {"orientation": "N"} | ({} if usual else {ALLOWED: " ".join(macro.orientations)})


def _side(x: float, y: float, die: Die) -> str:
    gaps = {"LEFT": x, "RIGHT": die.width - x, "BOTTOM": y, "TOP": die.height - y}
    return min(gaps, key=gaps.__getitem__)


def _unsupported_features(design: Design) -> list[str]:
    clusters = {cluster.name for cluster in design.clusters}
    pins = (pin for net in design.nets for pin in net.pins)
    held = {
        "soft blocks (each is now hard, and as square as it may be)": any(
            macro.aspect for macro in design.macros
        ),
        "halos": any(any(macro.halo) for macro in design.macros),
        "fences": design.fences,
        "keep-outs": sum(not one.constraint for one in keep_outs_of(design))
        > len(list(fence_keep_outs(design))),
        **{constraint.title: True for constraint in design.constraints},
        "timing and power": design.timing or any(m.timing or m.power_mw for m in design.macros),
        "the pitch": design.pitch,
        "the die's origin": any(design.origin),
        "pin offsets on clusters": any(p.node in clusters and (p.dx or p.dy) for p in pins),
    }
    return [what for what, present in held.items() if present]
