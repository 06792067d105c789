"""An episode as plain loops over the leaderboard's checker, sharing no code with the kernels."""

import math
from collections import namedtuple
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from floorplan_bench.leaderboard.plain.score import figures, is_astray
from floorplan_bench.leaderboard.plain.shapes import TURNS, bodies_of, body_of, overlap, wirelength

OFFERED = {"rotate": ["N", "W"], "fixed": ["N"], "flip": ["N", "FN", "FS", "S"], "all": list(TURNS)}

At = namedtuple("At", "x y orientation width height", defaults=(None, None))
Standing = namedtuple("Standing", "design macros clusters")  # a placement, with nothing checked


def size(macro, orientation):
    return tuple(abs(side) for side in TURNS[orientation](macro.width, macro.height))


def outline(macro, at):
    return body_of(macro, At(*at)).box


def padded(macro, at):
    return body_of(macro, At(*at)).padded(macro.halo)


def blockages(design):
    return [(b.x, b.y, b.x + b.width, b.y + b.height) for b in design.blockages]


def fixed(design):
    return {m.name: (m.fixed.x, m.fixed.y, m.fixed.orientation) for m in design.macros if m.fixed}


def scale(design):
    return 0.4 * (design.die.width + design.die.height) * sum(net.weight for net in design.nets)


def standing(design, placed):
    """`placed` maps names to (x, y, orientation)."""
    return Standing(design, {name: At(*at) for name, at in placed.items()}, {})


def hpwl(design, placed):
    bodies = bodies_of(standing(design, placed))
    absent = fixed(design).keys() - placed.keys()
    return wirelength(design.nets, {n: body for n, body in bodies.items() if n not in absent})


def running(design, placed):
    return figures(standing(design, placed), running=True)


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
                strips = sliding_window_view(self.taken, rows, axis=0).sum(axis=-1)
                covered = sliding_window_view(strips, columns, axis=1).sum(axis=-1)
                overlaps[o, : last_y + 1, : last_x + 1] = covered[: last_y + 1, : last_x + 1]
        free = overlaps == 0
        if self.design.fences or any(any(macro.halo) for macro in self.order):
            others = [padded(m, self.placed[m.name]) for m in self.order[: len(self.placed)]]
            for o, y, x in np.argwhere(free).tolist():
                free[o, y, x] = self.clear((self.edge(x), self.edge(y), self.offered[o]), others)
        return (free if free.any() else overlaps == overlaps.min()).ravel(), not free.any()

    def clear(self, at, others):
        """Whether halos and fences let the current macro stand here."""
        body = body_of(self.macro, At(*at))
        own = body.padded(self.macro.halo)
        return not (
            any(overlap(own, other, self.gap) for other in others)
            or is_astray(self.design, self.macro, body.box, self.gap)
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

    @cached_property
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
