"""Designs and placements as JSON, without what is left at its default."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from floorplan_env.formats.document import dump, plain
from floorplan_env.formats.native.schema import (
    BOX,
    DESIGN_FORMAT,
    DESIGN_VERSION,
    LIBRARY,
    PLACEMENT_FORMAT,
    PLACEMENT_VERSION,
    ROUTING,
)
from floorplan_env.model.checks import stated_fields
from floorplan_env.model.constraints import fields_of
from floorplan_env.model.design import Design, masters_of
from floorplan_env.model.orientation import ORIENTATIONS
from floorplan_env.model.parts import NO_HALO, Fence, Macro, Net, Pin, Position
from floorplan_env.model.placement import Placement


def design_text(design: Design) -> str:
    optional = {
        "pitch": design.pitch and plain(design.pitch),
        "clusters": [_row(c, "name width height") for c in design.clusters],
        "terminals": [_row(t, "name x y master") for t in design.terminals],
        "blockages": [_row(b, "x y width height") for b in design.blockages],
        "fences": [_fence_row(fence) for fence in design.fences],
        "routing": design.routing and _row(design.routing, " ".join(ROUTING)),
        "origin": any(design.origin) and dict(zip("xy", map(plain, design.origin), strict=True)),
    }
    if design.timing:
        optional["timing"] = _stated(design.timing)
    fields = {
        **_row(design, "name view"),
        "die": _row(design.die, "width height"),
        "macros": [_macro_row(macro) for macro in design.macros],
        **{key: value for key, value in optional.items() if value},
        "nets": [_net_row(net) for net in design.nets],
    }
    electrical = {
        "wire_rc": design.wire_rc and asdict(design.wire_rc),
        "unchecked": list(map(asdict, design.unchecked)),
        "libraries": [LIBRARY.dump_python(one, exclude_defaults=True) for one in design.libraries],
    }
    fields |= {key: value for key, value in electrical.items() if value}
    version = 2 if any(electrical.values()) or _has_names(design) else 1
    if design.constraints:
        fields["constraints"] = list(map(fields_of, design.constraints))
        version = 3
    if design.contest:
        boundary = [{"macro": name, "sides": sides} for name, sides in design.contest.boundary]
        fields["contest"] = asdict(design.contest) | {"boundary": boundary}
        version = DESIGN_VERSION
    return dump(DESIGN_FORMAT, version, fields)


def _has_names(design: Design) -> bool:
    """Whether it has masters, or pins with names or roles, which version 1 has no place for."""
    pins = (pin for net in design.nets for pin in net.pins)
    return any(masters_of(design)) or any(pin.name or pin.role for pin in pins)


def placement_text(placement: Placement) -> str:
    def rows(positions: Iterable[tuple[str, Position]]) -> list[dict[str, Any]]:
        return [
            {"name": name, **_row(at, "x y orientation width height")} for name, at in positions
        ]

    fields = {"design": placement.design.name, **_row(placement.design, "view")}
    if placement.design.intent:
        fields["intent"] = placement.design.intent.hash
    fields["macros"] = rows(placement.macros.items())
    if placement.clusters:
        fields["clusters"] = rows(placement.clusters.items())
    return dump(PLACEMENT_FORMAT, PLACEMENT_VERSION, fields)


def _row(part: object, keys: str) -> dict[str, Any]:
    """These fields of a part, without those that are None."""
    values = {key: getattr(part, key) for key in keys.split()}
    return {k: plain(v) if isinstance(v, float) else v for k, v in values.items() if v is not None}


def _macro_row(macro: Macro) -> dict[str, Any]:
    row = _row(macro, "name width height" if macro.aspect is None else "name area aspect")
    if macro.orientations != ORIENTATIONS:
        row["orientations"] = macro.orientations
    if macro.fixed:
        row["fixed"] = _row(macro.fixed, "x y orientation")
    if macro.halo != NO_HALO:
        row["halo"] = [plain(side) for side in macro.halo]
    if macro.timing:
        row["timing"] = _stated(macro.timing)
    return row | _row(macro, "fence power_mw master" if macro.power_mw else "fence master")


def _stated(part: object) -> dict[str, Any]:
    return _row(part, " ".join(stated_fields(part)))


def _fence_row(fence: Fence) -> dict[str, Any]:
    rectangles = [dict(zip(BOX, map(plain, r), strict=True)) for r in fence.rectangles]
    return {"name": fence.name, "rectangles": rectangles, "exclusive": fence.exclusive}


def _net_row(net: Net) -> dict[str, Any]:
    row = _row(net, "name" if net.weight == 1 else "name weight")
    return row | {"pins": [_pin_row(pin) for pin in net.pins]}


def _pin_row(pin: Pin) -> str | dict[str, Any]:
    """A plain pin at its node's centre is written as the node's name."""
    if pin.relative:
        return _row(pin, "node dx dy relative name role")
    if pin.dx or pin.dy or pin.name or pin.role:
        return _row(pin, "node dx dy name role")
    return pin.node
