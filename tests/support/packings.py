"""Designs and placements to legalise."""

from dataclasses import replace

import numpy as np

import floorplan_env as fe
from floorplan_env.model.geometry import geometry


def violations(placement):
    return fe.grade(placement.design, placement).violations


def heap(design):
    return fe.Placement(design, {macro.name: fe.Position(0, 0) for macro in design.macros})


def squares(names, side=4, die=(20, 20), **parts):
    macros = [fe.Macro(name, side, side) for name in names]
    return fe.Design("squares", fe.Die(*die), macros, **parts)


def displacement(a, b):
    """The mean Manhattan distance between the macros' centres."""
    first, second = ((g.low + g.high)[: len(a.design.macros)] / 2 for g in map(geometry, (a, b)))
    return abs(first - second).sum(axis=1).mean()


def jittered(placement, reach, rng):
    shifts = rng.uniform(-reach, reach, (len(placement.macros), 2))
    rows = zip(placement.macros.items(), shifts, strict=True)
    macros = {name: replace(at, x=at.x + dx, y=at.y + dy) for (name, at), (dx, dy) in rows}
    return fe.Placement(placement.design, macros)


def sliced(count, fill, rng, pitch=None, fixed=0.0):
    """A legal placement, cut from a die of side 1,000. Some pieces are fixed, or blockages."""
    pieces = [np.array([0.0, 0.0, 1000.0, 1000.0])]
    while len(pieces) < count:
        piece = pieces.pop(0)
        axis = int(piece[3] > piece[2])
        other, cut = piece.copy(), round(piece[2 + axis] * rng.uniform(0.3, 0.7))
        piece[2 + axis] = cut
        other[[axis, 2 + axis]] += cut, -cut
        pieces += [piece, other]
    macros, blockages, positions = [], [], {}
    for i, (x, y, *size) in enumerate(pieces):
        width, height = np.multiply(size, fill**0.5)
        draw = rng.random()
        if draw < fixed / 2:
            blockages.append(fe.Blockage(x, y, width, height))
        else:
            positions[f"m{i}"] = at = fe.Position(x, y)
            macros.append(fe.Macro(f"m{i}", width, height, fixed=at if draw < fixed else None))
    design = fe.Design("sliced", fe.Die(1000, 1000), macros, blockages=blockages, pitch=pitch)
    return fe.Placement(design, positions)
