"""The critical paths as arrows, and the caption's words on timing and intent."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from floorplan_env.drawing import palette
from floorplan_env.drawing.layout import Layout
from floorplan_env.drawing.lettering import SMALLEST_LABEL, text_width
from floorplan_env.drawing.shapes import Box, Lines, Polygon, Rect, Shape, Text
from floorplan_env.model.geometry import Floats
from floorplan_env.model.placement import Placement
from floorplan_env.timing.defaults import is_clocked
from floorplan_env.timing.report import TimingPath
from floorplan_env.verdict import Verdict, verify

USUAL_PATHS = 3
MAX_PATHS = 100
MAX_TAGS = 10


class TimingNotes(NamedTuple):
    """The caption's line on timing and intent, whether they are missed, and the paths to draw."""

    words: str = ""
    missed: bool = False
    paths: tuple[TimingPath, ...] = ()


def timing_notes_of(placement: Placement, finished: bool, count: int | None) -> TimingNotes:
    """Without a `count`, only a finished placement of a design with a clock is timed."""
    design = placement.design
    intent = design.intent
    clocked = is_clocked(design)
    version = f"intent {intent.hash[:12]}" if intent else ""
    is_judged = finished and bool(clocked or intent)
    if not (count or is_judged):
        return TimingNotes(version)
    verdict = verify(placement)
    words = []
    if is_judged:
        words.append(f"{version or 'timing'} {_outcome(verdict)}")
    if clocked or count:
        words.append(("" if finished else "so far: ") + _slacks(verdict, clocked))
    if version and not finished:
        words.append(version)
    if count is None:
        count = USUAL_PATHS if clocked else 0
    return TimingNotes(" · ".join(words), finished and not verdict.met, verdict.timing.paths(count))


def _outcome(verdict: Verdict) -> str:
    missed = [check.name.replace("_", " ") for check in verdict.checks if check.status == "missed"]
    reasons = ["illegal"] * (not verdict.grade.legal) + (missed if verdict.intent else [])
    outcome = {"met": "met", "missed": "NOT met", "unknown": "UNKNOWN"}[verdict.status]
    outcome += f" ({', '.join(reasons)})" if reasons else ""
    return outcome + ("" if verdict.complete else ", incomplete")


def _slacks(verdict: Verdict, clocked: bool) -> str:
    timing = verdict.timing
    if math.isinf(timing.wns_ps):
        return "no path is timed"
    clock = f"{'' if clocked else 'assumed '}clock {timing.period_ns:.4g} ns"
    total = f"{round(timing.tns_ps):,} ps"
    worst = f"{'estimated ' * timing.estimated}worst slack {_signed(timing.wns_ps)}"
    return f"{worst} · total negative {total} · {clock}"


def _signed(picoseconds: float) -> str:
    return f"{picoseconds:+,.{0 if abs(picoseconds) >= 1 else 1}f} ps"


def arrows(paths: tuple[TimingPath, ...], layout: Layout) -> Iterator[Shape]:
    """The paths' arrows, with the worst darkest and on top. Inside a macro they are thin."""
    unit = layout.unit
    for rank, path in reversed(list(enumerate(paths))):
        colour = palette.PATH if rank else palette.WORST_PATH
        line = (2.6 if rank else 3.8) * unit
        wires = _wires(path, layout)
        inside = _pixels([(a.end, b.start) for a, b in pairwise(path.hops)], layout)
        yield Lines(wires, palette.PAPER, line + 2.4 * unit)
        yield Lines(inside, colour, 0.4 * line)
        yield Lines(wires, colour, line)
        for x, y in wires[:1, :2].tolist():
            yield Box(Rect(x, y, x, y).grown(1.5 * line), colour, radius=1.5 * line)
        for x, y, to_x, to_y in wires.tolist():
            if (length := math.hypot(to_x - x, to_y - y)) > 2 * line:
                dx = line * (to_x - x) / length
                dy = line * (to_y - y) / length
                back_x = to_x - 3.5 * dx
                back_y = to_y - 3.5 * dy
                wings = [(back_x + side * dy, back_y - side * dx) for side in (-1.8, 1.8)]
                yield Polygon(((to_x + dx, to_y + dy), *wings), colour)


def tags(paths: tuple[TimingPath, ...], labels: list[Shape], layout: Layout) -> Iterator[Shape]:
    """Each path's rank and slack, where it hides no other tag, and a label only if it must."""
    size = max(SMALLEST_LABEL, 13 * layout.unit)
    panel = layout.panel
    names = [_extent(label) for label in labels if paths and isinstance(label, Text)]
    taken: list[Rect] = []
    for rank, path in enumerate(paths[:MAX_TAGS]):
        text = f"{rank + 1}: {_signed(path.slack_ps)}"
        half_width = text_width(text, size) / 2 + 0.4 * size
        half_height = 0.75 * size
        rects = []
        for x, y in _tag_positions(_wires(path, layout), size):
            x = min(max(x, panel.left + half_width), panel.right - half_width)
            y = min(max(y, panel.top + half_height), panel.bottom - half_height)
            rects.append(Rect(x - half_width, y - half_height, x + half_width, y + half_height))
        if free := [rect for rect in rects if not any(map(rect.overlaps, taken))]:
            rect = min(free, key=lambda rect: any(map(rect.overlaps, names)))
            taken.append(rect)
            colour = palette.PATH if rank else palette.WORST_PATH
            title = f"{' -> '.join(path.nodes)}, in the corner {path.corner}"
            yield Box(rect, palette.PAPER, colour, 1.5 * layout.unit, 0.3 * size, title)
            yield Text(text, rect.left + half_width, rect.top + half_height, size, palette.INK)


def _tag_positions(wires: Floats, size: float) -> Iterator[tuple[float, float]]:
    """Places for a path's tag, on its longest wires first, and just above short ones."""
    lengths = np.hypot(*(wires[:, 2:] - wires[:, :2]).T)
    for i in np.argsort(-lengths, kind="stable"):
        for share in (0.5, 0.7, 0.3):
            x, y = (wires[i, :2] * (1 - share) + wires[i, 2:] * share).tolist()
            yield x, y - (1.4 * size if lengths[i] < 8 * size else 0.0)


def _extent(text: Text) -> Rect:
    sides = text_width(text.text, text.size) / 2, text.size / 2
    across, up = sides[::-1] if text.turned else sides
    return Rect(text.x - across, text.y - up, text.x + across, text.y + up)


def _wires(path: TimingPath, layout: Layout) -> Floats:
    return _pixels([(hop.start, hop.end) for hop in path.hops], layout)


def _pixels(pairs: list[tuple[tuple[float, float], ...]], layout: Layout) -> Floats:
    """The segments whose ends are both placed."""
    ends = layout.points(np.reshape(pairs, (-1, 2))).reshape(-1, 4)
    return ends[~np.isnan(ends).any(axis=1)]
