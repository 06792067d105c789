"""The contract as plain loops, sharing no code with the grader or the kernels."""

import math
from itertools import combinations, pairwise, product

import numpy as np

TURNS = {
    "N": lambda a, b: (a, b),
    "W": lambda a, b: (-b, a),
    "S": lambda a, b: (-a, -b),
    "E": lambda a, b: (b, -a),
    "FN": lambda a, b: (-a, b),
    "FW": lambda a, b: (b, a),
    "FS": lambda a, b: (a, -b),
    "FE": lambda a, b: (-b, -a),
}
OFFERED = {"rotate": ["N", "W"], "fixed": ["N"], "flip": ["N", "FN", "FS", "S"], "all": list(TURNS)}


def size(macro, orientation):
    return tuple(abs(side) for side in TURNS[orientation](macro.width, macro.height))


def outline(macro, at):
    x, y, orientation = at
    width, height = size(macro, orientation)
    return x, y, x + width, y + height


def padded(macro, at):
    """The outline with its halo, whose corners turn as pins do."""
    left, bottom, right, top = outline(macro, at)
    x, y = (left + right) / 2, (bottom + top) / 2
    low = TURNS[at[2]](-macro.width / 2 - macro.halo[0], -macro.height / 2 - macro.halo[1])
    high = TURNS[at[2]](macro.width / 2 + macro.halo[2], macro.height / 2 + macro.halo[3])
    (left, right), (bottom, top) = (sorted(pair) for pair in zip(low, high, strict=True))
    return x + left, y + bottom, x + right, y + top


def astray(design, macro, box, gap):
    """Whether an outline on the die leaves its fence, or with none enters an exclusive one."""
    fences = [f for f in design.fences if (f.name == macro.fence if macro.fence else f.exclusive)]
    parts = [(x, y, x + w, y + h) for fence in fences for x, y, w, h in fence.rectangles]
    if not macro.fence:
        return any(overlap(box, part, gap) for part in parts)
    xs, ys = (sorted({b[k] for b in [box, *parts] for k in (axis, axis + 2)}) for axis in (0, 1))
    pieces = [(a, b, c, d) for (a, c), (b, d) in product(pairwise(xs), pairwise(ys))]
    return any(
        overlap(piece, box, gap) and not any(overlap(piece, part, 0) for part in parts)
        for piece in pieces
    )


def overlap(a, b, gap):
    return min(a[2], b[2]) - max(a[0], b[0]) > gap and min(a[3], b[3]) - max(a[1], b[1]) > gap


def blockages(design):
    return [(b.x, b.y, b.x + b.width, b.y + b.height) for b in design.blockages]


def fixed(design):
    return {m.name: (m.fixed.x, m.fixed.y, m.fixed.orientation) for m in design.macros if m.fixed}


def scale(design):
    return 0.4 * (design.die.width + design.die.height) * sum(net.weight for net in design.nets)


def hpwl(design, placed):
    """`placed` maps names to (x, y, orientation), fixed macros included."""
    macros = {macro.name: macro for macro in design.macros}
    terminals = {terminal.name: terminal for terminal in design.terminals}
    total = 0.0
    for net in design.nets:
        points = []
        for pin in net.pins:
            if pin.node in terminals:
                dx, dy = (0, 0) if pin.relative else (pin.dx, pin.dy)
                points.append((terminals[pin.node].x + dx, terminals[pin.node].y + dy))
            elif pin.node in placed:
                macro = macros[pin.node]
                left, bottom, right, top = outline(macro, placed[pin.node])
                a, b = (
                    (pin.dx * macro.width, pin.dy * macro.height)
                    if pin.relative
                    else (pin.dx, pin.dy)
                )
                dx, dy = TURNS[placed[pin.node][2]](a, b)
                points.append(((left + right) / 2 + dx, (bottom + top) / 2 + dy))
        for axis in zip(*points, strict=True):
            total += net.weight * (max(axis) - min(axis))
    return total


def running(design, placed):
    """The grade, with macros still to come not counted as violations."""
    width, height = design.die.width, design.die.height
    gap = 1e-9 * max(width, height)
    present = [macro for macro in design.macros if macro.name in placed]
    boxes = {macro.name: outline(macro, placed[macro.name]) for macro in present}
    violations = sum(
        overlap(padded(a, placed[a.name]), padded(b, placed[b.name]), gap)
        for a, b in combinations(present, 2)
        if not (a.fixed and b.fixed)
    )
    moved = [macro for macro in present if not macro.fixed]
    for macro in moved:
        box, pitch = boxes[macro.name], design.pitch
        violations += bool(
            min(box[:2]) < -gap
            or box[2] > width + gap
            or box[3] > height + gap
            or any(overlap(box, other, gap) for other in blockages(design))
            or astray(design, macro, box, gap)
            or placed[macro.name][2] not in macro.orientations
            or (pitch and any(abs(v - round(v / pitch) * pitch) > gap for v in box[:2]))
        )
    area = max([0] + [boxes[m.name][2] for m in moved]) * max(
        [0] + [boxes[m.name][3] for m in moved]
    )
    r_area = (
        0.2 * len(moved) / sum(not macro.fixed for macro in design.macros)
        + 0.48 * (min(1, sum(macro.area for macro in moved) / area) if area else 0)
        + 0.32 * max(0, 1 - area / (width * height))
    )
    length = hpwl(design, placed)
    r_hpwl = max(0, 1 - length / scale(design)) if scale(design) else 1
    score = 0.5 * max(0, 1 - violations / 2) + (0.1 if violations else 1) * (r_hpwl + r_area) / 4
    return {
        "legal": not violations,
        "violations": violations,
        "hpwl": length,
        "area": area,
        "score": score,
    }


def placing_order(design, order):
    done = [macro for macro in design.macros if macro.fixed]
    left = [macro for macro in design.macros if not macro.fixed]

    def rank(macro):
        nodes = [({pin.node for pin in net.pins}, net.weight) for net in design.nets]
        earlier = {other.name for other in done}
        pull = sum(weight for names, weight in nodes if macro.name in names and names & earlier)
        return (pull if order == "connected" else 0, macro.area if order != "given" else 0)

    while left:
        done.append(max(left, key=rank))
        left.remove(done[-1])
    return done


class Episode:
    def __init__(self, design, grid, order="given", orientations="rotate", objective="score"):
        self.design, self.objective, self.offered = design, objective, OFFERED[orientations]
        self.die = design.die.width, design.die.height
        self.cell, self.gap = max(self.die) / grid, 1e-9 * max(self.die)
        self.columns, self.rows = (math.ceil(side / self.cell - 1e-9) for side in self.die)
        self.order = placing_order(design, order)
        self.placed = fixed(design)
        self.score, self.violations, self.gain = 0.0, 0, 0.0

        self.taken = np.zeros((self.rows, self.columns), np.int8)
        obstacles = blockages(design) + [
            outline(m, self.placed[m.name]) for m in self.order if m.fixed
        ]
        for left, bottom, right, top in obstacles:
            box = max(left, 0), max(bottom, 0), min(right, self.die[0]), min(top, self.die[1])
            if min(box[2] - box[0], box[3] - box[1]) <= self.gap:
                continue
            for y, x in np.ndindex(self.taken.shape):
                across = self.edge(x + 1) > box[0] + self.gap and self.edge(x) < box[2] - self.gap
                up = self.edge(y + 1) > box[1] + self.gap and self.edge(y) < box[3] - self.gap
                self.taken[y, x] |= across and up

    @property
    def done(self):
        return len(self.placed) == len(self.order)

    @property
    def macro(self):
        return self.order[len(self.placed)]

    def edge(self, i):
        pitch = self.design.pitch
        return math.floor(i * self.cell / pitch + 1e-9) * pitch if pitch else i * self.cell

    def spans(self, orientation):
        """For each axis, the footprint in cells and the last cell on the die, or -1."""
        for side, limit, count in zip(
            size(self.macro, orientation), self.die, (self.columns, self.rows), strict=True
        ):
            pitch = self.design.pitch
            needed = math.ceil(side / pitch - 1e-9) * pitch if pitch else side
            cells = min(count, math.ceil(needed / self.cell - 1e-9))
            fits = [i for i in range(count - cells + 1) if self.edge(i) + side <= limit + self.gap]
            yield cells, max(fits, default=-1)

    def mask(self):
        """The mask, and whether this is a dead end."""
        overlaps = np.full((len(self.offered), self.rows, self.columns), np.inf)
        for o, orientation in enumerate(self.offered):
            (columns, last_x), (rows, last_y) = self.spans(orientation)
            if orientation in self.macro.orientations:
                for y, x in np.ndindex(last_y + 1, last_x + 1):
                    overlaps[o, y, x] = self.taken[y : y + rows, x : x + columns].sum()
        free = overlaps == 0
        if self.design.fences or any(any(macro.halo) for macro in self.order):
            for o, y, x in np.argwhere(free):
                free[o, y, x] = self.clear((self.edge(x), self.edge(y), self.offered[o]))
        return (free if free.any() else overlaps == overlaps.min()).ravel(), not free.any()

    def clear(self, at):
        """Whether halos and fences let the current macro stand here."""
        own, others = padded(self.macro, at), self.order[: len(self.placed)]
        return not (
            any(overlap(own, padded(m, self.placed[m.name]), self.gap) for m in others)
            or astray(self.design, self.macro, outline(self.macro, at), self.gap)
        )

    def trial(self, action):
        o, y, x = np.unravel_index(action, (len(self.offered), self.rows, self.columns))
        (columns, last_x), (rows, last_y) = self.spans(self.offered[o])
        cell_x, cell_y = max(0, min(x, last_x)), max(0, min(y, last_y))
        placed = {
            **self.placed,
            self.macro.name: (self.edge(cell_x), self.edge(cell_y), self.offered[o]),
        }
        grade = running(self.design, placed)
        hint = (grade["hpwl"] - hpwl(self.design, self.placed)) / (scale(self.design) or 1)
        reward = grade["score"] - self.score
        if self.objective == "hpwl":
            reward = -hint - (grade["violations"] - self.violations)
        cells = np.s_[cell_y : cell_y + rows, cell_x : cell_x + columns]
        clamped = (cell_x, cell_y) != (x, y)
        return {
            "placed": placed,
            "grade": grade,
            "hint": hint,
            "reward": reward,
            "cells": cells,
            "clamped": clamped,
        }

    def step(self, action):
        result = self.trial(action)
        self.placed = result["placed"]
        self.score, self.violations = result["grade"]["score"], result["grade"]["violations"]
        self.gain += result["reward"]
        self.taken[result["cells"]] = 1
        return result

    def macros(self):
        rows = []
        for macro in self.order:
            x, y, orientation = self.placed.get(macro.name, (0, 0, "N"))
            shares = np.array([size(macro, orientation), (x, y)]) / self.die
            rows.append(
                [*shares.ravel(), macro.name in self.placed, not self.done and macro is self.macro]
            )
        return np.array(rows)

    def progress(self):
        moved = [m for m in self.order if m.name in self.placed and not m.fixed]
        corners = [outline(m, self.placed[m.name])[2:] for m in moved]
        return [
            len(moved) / sum(not m.fixed for m in self.order),
            *np.max([(0, 0), *corners], axis=0) / self.die,
            sum(m.area for m in moved) / math.prod(self.die),
            hpwl(self.design, self.placed) / (scale(self.design) or 1),
            self.violations,
            self.gain,
        ]

    def tables(self):
        """The observations that stay the same all episode."""
        slots = {macro.name: slot for slot, macro in enumerate(self.order)}
        terminals = {terminal.name: terminal for terminal in self.design.terminals}
        count = len(slots)
        netlist, offsets = np.zeros((count, count)), np.zeros((count, count, 2))
        total, pulled, towards = np.zeros(count), np.zeros(count), np.zeros((count, 2))
        for net in self.design.nets:
            members = {pin.node for pin in net.pins if pin.node in slots}
            ends = [
                np.add(
                    (terminals[p.node].x, terminals[p.node].y), 0 if p.relative else (p.dx, p.dy)
                )
                for p in net.pins
                if p.node in terminals
            ]
            for name in members:
                i = slots[name]
                shape = self.order[i].width, self.order[i].height
                own = [
                    np.divide((p.dx, p.dy), 1 if p.relative else shape)
                    for p in net.pins
                    if p.node == name
                ]
                middle = (np.min(own, axis=0) + np.max(own, axis=0)) / 2
                total[i] += net.weight
                if ends:
                    pulled[i] += net.weight
                    towards[i] += net.weight * np.mean(ends, axis=0) / self.die
                for other in members - {name}:
                    netlist[i, slots[other]] += net.weight / (len(members) - 1)
                    offsets[i, slots[other]] += middle * net.weight / (len(members) - 1)

        def over(a, b):
            return a / np.where(b > 0, b, 1)

        return {
            "netlist": over(netlist, netlist.max()),
            "pin_offsets": over(offsets, netlist[..., None]),
            "terminal_pull": np.column_stack([over(pulled, total), over(towards, pulled[:, None])]),
        }
