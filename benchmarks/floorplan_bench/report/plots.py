"""A board's two plots as inline SVG. Widths are in per cent, so text keeps its size on a phone."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from itertools import product
from typing import NamedTuple

from floorplan_bench.report.standings import Board, Standing
from floorplan_bench.report.tables import MARK, seconds_text

ROW, TOP, HEIGHT, AXIS = 40, 12, 230, 44  # pixels
LINE, LETTER, PHONE = 14, 6.6, 320  # a label's height, a letter's width and the narrowest plot's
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
    return Axis(ticks, [f"{tick:.{max(0, -math.floor(math.log10(step)))}f}" for tick in ticks])


def log_axis(powers: Sequence[float]) -> Axis:
    """Whole powers of ten, around the logarithms given."""
    first = math.floor(min(powers))
    decades = max(math.ceil(max(powers)) - first, 1)
    step = math.ceil(decades / 5)
    ticks = [float(power) for power in range(first, first + decades + step, step)]
    return Axis(ticks, [f"{10**tick:g}" for tick in ticks])


def interval_plot(board: Board) -> str:
    """A bar for each interval, and a stroke across it for the mean."""
    count = len(board.standings)
    axis, pitch = _quality_axis(board.standings), max(ROW, (TOP + HEIGHT) // max(count, 3))
    shapes = _uprights(axis, TOP, pitch * count, "IQM of quality")
    for row, standing in enumerate(board.standings):
        low, x, high = (_across(axis, value) for value in _reach(standing))
        y = pitch * row + pitch // 2 + 9
        shapes += [
            f'<text x="0" y="{y - 13}" class="name">{escape(_label(standing, 34))}</text>',
            f'<text x="100%" y="{y - 13}" text-anchor="end">{standing.figures.iqm:.4f}</text>',
            f'<line class="track" x1="0" x2="100%" y1="{y}" y2="{y}"/>',
            _marker(
                standing,
                f'<line class="reach" x1="{low}%" x2="{high}%" y1="{y}" y2="{y}"/>'
                f'<line class="mean" x1="{x}%" x2="{x}%" y1="{y - 8}" y2="{y + 8}"/>',
            ),
        ]
    return _svg(shapes, pitch * count + AXIS, "Each result's interquartile mean and interval")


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
    points, markers = [], []
    for standing, power in timed:
        x, (low, y, high) = _across(across, power, left=14), map(height, _reach(standing))
        reach = f'<line class="reach" x1="{x}%" x2="{x}%" y1="{low}" y2="{high}"/>'
        markers.append(_marker(standing, f'{reach}<circle cx="{x}%" cy="{y}" r="4.5"/>'))
        points.append((_label(standing, 18), x, y))
    shapes += [*_callouts(points), *reversed(markers)]
    return _svg(shapes, bottom + AXIS, "Interquartile mean against time")


def _callouts(points: list[tuple[str, float, float]]) -> Iterator[str]:
    """Each point's name at the nearest place that is free even on a phone, if there is one."""
    taken = [(x * PHONE / 100 - 5, x * PHONE / 100 + 5, y) for _, x, y in points]
    places = sorted(product(range(-5 * LINE, 5 * LINE + 1), (1, -1)), key=lambda p: abs(p[0]))
    for text, x, y in points:
        for dy, side in places:
            start, end = sorted(x * PHONE / 100 + side * d for d in (12, 12 + LETTER * len(text)))
            inside = start > 0.13 * PHONE and end < PHONE and TOP / 2 <= y + dy <= TOP + HEIGHT
            near = (at for left, right, at in taken if left < end and start < right)
            if inside and all(abs(y + dy - at) >= LINE for at in near):
                taken.append((start, end, y + dy))
                yield (
                    f'<svg x="{x}%" y="{y}" overflow="visible">'
                    f'<path class="leader" d="M0 0L{side * 7} {dy}h{side * 3}"/>'
                    f'<text class="name" x="{side * 12}" y="{dy + 4}" '
                    f'text-anchor="{"start" if side > 0 else "end"}">{escape(text)}</text></svg>'
                )
                break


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


def _marker(standing: Standing, shapes: str) -> str:
    tip = f"{standing.label}: IQM {standing.figures.iqm:.4f}"
    if (seconds := standing.figures.median_seconds) is not None:
        tip += f" in {seconds_text(seconds)} s"
    return f'<g class="{kind_of(standing)}"><title>{escape(tip)}</title>{shapes}</g>'


def _svg(shapes: list[str], height: float, label: str) -> str:
    opening = f'<svg width="100%" height="{height}" role="img" aria-label="{label}">'
    return "\n".join([opening, *shapes, "</svg>"])
