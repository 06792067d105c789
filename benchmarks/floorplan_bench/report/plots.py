"""A board's two plots as inline SVG. Widths are in per cent, so text keeps its size on a phone."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from floorplan_bench.report.standings import Board, Standing
from floorplan_bench.report.tables import MARK, seconds_text

ROW, TOP, HEIGHT, AXIS = 38, 12, 230, 44  # pixels
LINE, LETTER = 14, 2.4  # a label's height in pixels, and a letter's width in per cent of a phone
QUICKEST = 1e-4  # seconds, the resolution of a result's times


class Axis(NamedTuple):
    ticks: list[float]
    labels: list[str]

    def share(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def linear_axis(values: Sequence[float]) -> Axis:
    """At most six round ticks around values that are not negative."""
    low, high = min(values), max(values)
    span = max(high - low, 0.002)
    unit = 10.0 ** math.floor(math.log10(span / 4))
    step = next(unit * factor for factor in (1, 2, 5, 10) if span <= 4 * unit * factor)
    first = math.floor(low / step)
    ticks = [step * i for i in range(first, max(math.ceil(high / step), first + 1) + 1)]
    return Axis(ticks, [f"{tick:.6g}" for tick in ticks])


def log_axis(powers: Sequence[float]) -> Axis:
    """Whole powers of ten, around the logarithms given."""
    first = math.floor(min(powers))
    decades = max(math.ceil(max(powers)) - first, 1)
    step = math.ceil(decades / 6)
    ticks = [float(power) for power in range(first, first + decades + step, step)]
    return Axis(ticks, [f"{10**tick:g}" for tick in ticks])


def interval_plot(board: Board) -> str:
    axis, bottom = _quality_axis(board.standings), ROW * len(board.standings) + 4
    shapes = _uprights(axis, 0, bottom, "IQM of quality")
    for row, standing in enumerate(board.standings):
        low, middle, high = (_across(axis, value) for value in _reach(standing))
        y = ROW * row + 28
        shapes += [
            f'<text x="0" y="{y - 12}" class="name">{escape(_label(standing, 40))}</text>',
            f'<line class="track" x1="0" x2="100%" y1="{y}" y2="{y}"/>',
            _point(standing, (low, y), (middle, y), (high, y)),
        ]
    return _svg(shapes, bottom + AXIS, "Each result's interquartile mean and interval")


def time_plot(board: Board) -> str | None:
    """None if no result states its times."""
    timed = [
        (standing, math.log10(max(seconds, QUICKEST)))
        for standing in board.standings
        if (seconds := standing.figures.median_seconds) is not None
    ]
    if not timed:
        return None
    budget, bottom = math.log10(board.suite.seconds), TOP + HEIGHT
    across = log_axis([budget, *(power for _, power in timed)])
    up = _quality_axis([standing for standing, _ in timed])

    def height(value: float) -> float:
        return round(bottom - HEIGHT * up.share(value), 1)

    shapes = _uprights(across, TOP, bottom, "median seconds a case, self-reported", left=14)
    for y, label in zip(map(height, up.ticks), up.labels, strict=True):
        shapes.append(f'<line class="grid" x1="14%" x2="95%" y1="{y}" y2="{y}"/>')
        shapes.append(f'<text x="14%" dx="-9" y="{y + 4}" text-anchor="end">{label}</text>')
    x = _across(across, budget, left=14)
    shapes.append(f'<line class="budget" x1="{x}%" x2="{x}%" y1="{TOP}" y2="{bottom}"/>')
    labels, taken = [], list[tuple[float, float, float]]()
    for standing, power in timed:
        x, text = _across(across, power, left=14), _label(standing, 18)
        low, y, high = map(height, _reach(standing))
        shapes.append(_point(standing, (x, low), (x, y), (x, high)))
        side, anchor = (1, "start") if x < 55 else (-1, "end")
        start, end = sorted((x, x + side * LETTER * (len(text) + 1)))
        free = (
            at
            for step in range(2 * len(timed))
            for at in (y + step * LINE / 2, y - step * LINE / 2)
            if TOP <= at <= bottom
            and not any(a < end and start < b and abs(at - c) < LINE for a, b, c in taken)
        )
        if (at := next(free, None)) is not None:
            taken.append((start, end, at))
            labels.append(
                f'<text class="name" x="{x}%" dx="{side * 10}" y="{at + 4:.1f}" '
                f'text-anchor="{anchor}">{escape(text)}</text>'
            )
    return _svg(shapes + labels, bottom + AXIS, "Interquartile mean against time")


def kind_of(standing: Standing) -> str:
    """The class that colours it."""
    if standing.figures.legal < standing.figures.cases:
        return "faulty"
    return "baseline" if standing.source.baseline else "entrant"


def _reach(standing: Standing) -> tuple[float, float, float]:
    mean = standing.figures.iqm
    low, high = standing.figures.interval or (mean, mean)
    return low, mean, high


def _quality_axis(standings: Sequence[Standing]) -> Axis:
    return linear_axis([value for standing in standings for value in _reach(standing)])


def _across(axis: Axis, value: float, left: float = 5) -> float:
    return round(left + (95 - left) * axis.share(value), 2)


def _label(standing: Standing, longest: int) -> str:
    """Cut in the middle, as namesakes differ at the end."""
    text, half = standing.label, longest // 2
    text = text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"
    return f"{text} {MARK}" if standing.marks else text


def _uprights(axis: Axis, top: float, bottom: float, title: str, left: float = 5) -> list[str]:
    shapes = [f'<text x="{(left + 95) / 2}%" y="{bottom + 38}" text-anchor="middle">{title}</text>']
    for tick, label in zip(axis.ticks, axis.labels, strict=True):
        x = _across(axis, tick, left)
        shapes.append(f'<line class="grid" x1="{x}%" x2="{x}%" y1="{top}" y2="{bottom}"/>')
        shapes.append(f'<text x="{x}%" y="{bottom + 19}" text-anchor="middle">{label}</text>')
    return shapes


def _point(standing: Standing, *places: tuple[float, float]) -> str:
    (x1, y1), (x, y), (x2, y2) = places
    tip = f"{standing.label}: IQM {standing.figures.iqm:.4f}"
    if (seconds := standing.figures.median_seconds) is not None:
        tip += f" in {seconds_text(seconds)} s"
    return (
        f'<g class="{kind_of(standing)}"><title>{escape(tip)}</title>'
        f'<line class="reach" x1="{x1}%" x2="{x2}%" y1="{y1}" y2="{y2}"/>'
        f'<circle cx="{x}%" cy="{y}" r="4.5"/></g>'
    )


def _svg(shapes: list[str], height: float, label: str) -> str:
    opening = f'<svg width="100%" height="{height}" role="img" aria-label="{label}">'
    return "\n".join([opening, *shapes, "</svg>"])
