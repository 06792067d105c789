"""The positions of a macro that put its signal pins on their layers' tracks."""

import math
from typing import NamedTuple

import numpy as np

from floorplan_env.formats.lefdef.def_file import TrackPattern
from floorplan_env.formats.lefdef.lef import Master
from floorplan_env.formats.lefdef.original import original_def
from floorplan_env.model.design import Design, cached_on
from floorplan_env.model.geometry import Floats, Ints, oriented_offsets
from floorplan_env.model.orientation import CODES, oriented

MOST_TRACKS_AWAY = 50  # the furthest that a macro is moved for its own pins
MOST_PHASES = 64  # of the pins against one pattern of tracks; the commonest are tried
MOST_TRACKS = 2_000_000  # of one pattern across the die; a finer one is ignored
DIGITS = 4  # of a database unit, beyond which a difference is a rounding error


class Alignment(NamedTuple):
    """Where one master's pins meet tracks, in one orientation and axis, in steps of the pitch."""

    positions: Ints  # ascending: each one of the lower-left corner that has a pin on a track
    aligned: Ints  # how many pins each position has on tracks
    pins: int  # how many pins lie on layers whose tracks fix this coordinate
    period: int  # after which the layers' tracks repeat

    @property
    def most(self) -> int:
        return int(self.aligned.max(initial=0))

    def aligned_at(self, position: int) -> int:
        start, stop = self.positions.searchsorted([position, position + 1])
        return int(self.aligned[start:stop].sum())

    def most_near(self, position: int) -> int:
        """The most pins that a move of at most one period puts on tracks."""
        window = [position - self.period, position + self.period + 1]
        start, stop = self.positions.searchsorted(window)
        return int(self.aligned[start:stop].max(initial=0))


class Alignments:
    """The alignments of a design's macros, each worked out when it is first asked for."""

    def __init__(self, design: Design) -> None:
        original = original_def(design)
        assert original is not None
        assert design.pitch is not None
        self._technology = original.technology
        self._units = original.units
        self._step = design.pitch * original.units
        self._origin = np.multiply(design.origin, original.units)
        self._die = np.multiply((design.die.width, design.die.height), original.units)
        self._known: dict[tuple[str, str, int], Alignment] = {}

    def of(self, macro: str, orientation: str, axis: int) -> Alignment:
        if (master := self._technology.masters.get(macro)) is None:
            return Alignment(np.zeros(0, np.int64), np.zeros(0, np.int64), 0, 0)
        key = master.name, orientation, axis
        if key not in self._known:
            self._known[key] = self._alignment(master, orientation, axis)
        return self._known[key]

    def _alignment(self, master: Master, orientation: str, axis: int) -> Alignment:
        low = float(self._origin[axis])
        high = low + float(self._die[axis])
        candidates = [np.zeros((2, 0))]
        steps = []
        pins = 0
        for layer, tracks in self._technology.tracks.items():
            centres = _pin_centres(master, layer, orientation)[:, axis]
            if tracks.axis != axis or not len(centres):
                continue
            pins += len(centres)
            offsets = np.sort((centres * self._units).round(DIGITS))
            for pattern in tracks.patterns:
                if (high - low) / pattern.step <= MOST_TRACKS:
                    steps.append(round(pattern.step))
                    candidates += _candidate_corners(offsets, pattern, low, high)
        corners, counts = np.hstack(candidates)
        # A pin whose centre is off the manufacturing grid comes as near as the grid allows.
        on_grid = np.floor((corners - low) / self._step + 0.5 + 1e-6).astype(np.int64)
        positions, which = np.unique(on_grid, return_inverse=True)
        aligned = np.bincount(which, counts, len(positions)).astype(np.int64).clip(max=pins)
        period = min(math.lcm(*steps), MOST_TRACKS_AWAY * max(steps, default=0))
        return Alignment(positions, aligned, pins, math.ceil(period / self._step - 1e-6))


def alignments_of(design: Design) -> Alignments | None:
    """None unless the design's files give tracks for some macro's pins."""
    original = original_def(design)
    known = original and original.technology.tracks and design.pitch
    return cached_on(design, Alignments) if known else None


def _pin_centres(master: Master, layer: str, orientation: str) -> Floats:
    """(pins, 2), from the lower-left corner of the oriented outline."""
    centres = [shape.box.centre for shape in master.signal_shapes if shape.layer == layer]
    offsets = np.reshape(centres, (-1, 2)) - (master.width / 2, master.height / 2)
    turned = oriented_offsets(offsets, np.full(len(offsets), CODES[orientation]))
    moved: Floats = turned + np.divide(oriented(master.width, master.height, orientation), 2)
    return moved


def _candidate_corners(
    offsets: Floats, pattern: TrackPattern, low: float, high: float
) -> list[Floats]:
    """For each group of pins that meet the tracks together, two rows.

    The first has each corner between `low` and `high` that puts the group in phase, and the second
    how many of its pins then lie between the first track and the last.
    """
    first, tracks, step = pattern
    last = first + (tracks - 1) * step
    phases = (offsets % step).round(DIGITS) % step
    distinct, sizes = np.unique(phases, return_counts=True)
    found = []
    for phase in distinct[np.argsort(-sizes, kind="stable")[:MOST_PHASES]].tolist():
        group = offsets[phases == phase]
        lowest = low + (first - phase - low) % step - step
        corners = np.arange(lowest, high + step, step)
        before_last = group.searchsorted(last + step / 2 - corners)
        counts = before_last - group.searchsorted(first - step / 2 - corners)
        found.append(np.vstack([corners, counts])[:, counts > 0])
    return found
