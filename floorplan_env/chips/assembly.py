"""From the generator's arrays to a `Design`, and to its known legal placement."""

from collections import deque
from collections.abc import Iterable
from dataclasses import fields
from itertools import pairwise, repeat
from typing import Any, TypeVar

import numpy as np

from floorplan_env.chips.kernel import Drawn
from floorplan_env.kernels.exact.records import TERMINAL
from floorplan_env.kernels.jit import collector_paused
from floorplan_env.model.design import Design
from floorplan_env.model.orientation import ORIENTATIONS
from floorplan_env.model.parts import Die, Macro, Net, Pin, Position, Terminal
from floorplan_env.model.placement import Placement

Part = TypeVar("Part", Macro, Net, Pin, Terminal)


@collector_paused()
def design_from(name: str, drawn: Drawn) -> Design:
    plan = drawn.plan[0]
    macros = _macros(drawn)
    rows = drawn.blueprint.pins
    is_terminal = rows["macro"] == TERMINAL
    pads = [f"pad{i}" for i in range(plan.terminals)]
    x, y = (rows[axis][is_terminal].tolist() for axis in ("dx", "dy"))
    terminals = _parts(Terminal, len(pads), name=pads, x=x, y=y)

    names = np.array([*(macro.name for macro in macros), *pads], object)
    nodes = np.where(is_terminal, len(macros) + np.cumsum(is_terminal) - 1, rows["macro"])
    if plan.pin_offsets:
        dx, dy = (np.where(is_terminal, 0.0, rows[axis]).tolist() for axis in ("dx", "dy"))
        relative = rows["relative"].tolist()
        pins = _parts(Pin, len(rows), node=names[nodes].tolist(), dx=dx, dy=dy, relative=relative)
    else:
        centres = _parts(Pin, len(names), node=names.tolist())
        pins = tuple(map(centres.__getitem__, nodes.tolist()))
    starts = np.searchsorted(rows["net"], np.arange(plan.nets + 1)).tolist()
    nets = _parts(Net, plan.nets, pins=[pins[first:stop] for first, stop in pairwise(starts)])
    return Design(name, Die(float(plan.width), float(plan.height)), macros, nets, terminals)


def placement_from(name: str, drawn: Drawn) -> Placement:
    design = design_from(name, drawn)
    sites = drawn.sites[:-1][["x", "y", "orientation", "width", "height"]].tolist()
    positions = {
        macro.name: Position(x, y, ORIENTATIONS[code], width, height)
        for macro, (x, y, code, width, height) in zip(design.macros, sites, strict=True)
        if not macro.fixed
    }
    return Placement(design, positions)


def _macros(drawn: Drawn) -> tuple[Macro, ...]:
    rows = drawn.blueprint.macros
    allowed = int(drawn.plan[0].allowed)
    orientations = tuple(name for code, name in enumerate(ORIENTATIONS) if allowed >> code & 1)
    places = rows[["fixed", "x", "y", "orientation"]].tolist()
    shapes = rows[["area", "least_aspect", "most_aspect"]].tolist()
    return _parts(
        Macro,
        len(rows),
        name=_names(drawn),
        width=rows["width"].tolist(),
        height=rows["height"].tolist(),
        orientations=repeat(orientations),
        fixed=[Position(x, y, ORIENTATIONS[o]) if fixed else None for fixed, x, y, o in places],
        soft_area=[area if most else None for area, _, most in shapes],
        aspect=[(least, most) if most else None for _, least, most in shapes],
    )


def _names(drawn: Drawn) -> list[str]:
    """Such as `u1/u0/ram17`: the macro's modules from the top down, its kind, and its number."""
    plan = drawn.plan[0]
    paths = [""]
    for _ in range(plan.levels):
        paths = [f"{path}u{part}/" for path in paths for part in range(plan.fanout)]
    is_soft = drawn.blueprint.macros["most_aspect"] > 0
    kinds = np.where(drawn.sites["repeated"][:-1], "ram", np.where(is_soft, "logic", "block"))
    count = len(kinds)
    return [f"{paths[i * len(paths) // count]}{kind}{i}" for i, kind in enumerate(kinds.tolist())]


def _parts(kind: type[Part], count: int, **columns: Iterable[Any]) -> tuple[Part, ...]:
    """Parts from a column for each field.

    Their own checks are slow and are skipped, so the values must be as those would leave them.
    """
    parts = tuple(map(object.__new__, repeat(kind, count)))
    for field in fields(kind):
        values = columns.get(field.name, repeat(field.default))
        deque(map(getattr(kind, field.name).__set__, parts, values), maxlen=0)
    return parts
