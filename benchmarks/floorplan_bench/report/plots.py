"""The layout of a board's two plots, which `plots.html.jinja` draws as SVG.

Every x is in per cent of the plot's width, so that text keeps its size on a phone. Every y is in
pixels from the top.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from floorplan_bench.report.standings import AgentStanding, SuiteBoard
from floorplan_bench.report.tables import name_of, seconds_text

# In pixels.
ROW_HEIGHT = 40
TOP_MARGIN = 12
PLOT_HEIGHT = 230
X_AXIS_HEIGHT = 44
LINE_HEIGHT = 14
LETTER_WIDTH = 6.6
PHONE_WIDTH = 320  # of the narrowest plot
MARKER_RADIUS = 5
CALLOUT_GAP = 12  # from a marker's centre to its name

# In per cent.
SIDE_MARGIN = 5
Y_AXIS_WIDTH = 14

SHORTEST_SECONDS = 1e-4  # the resolution of a result's times
SHORTEST_AXIS = 0.002  # of quality


class PlotAxis(NamedTuple):
    ticks: list[float]
    labels: list[str]

    def share(self, value: float) -> float:
        """How far the value lies from the first tick to the last."""
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def linear_axis(values: Sequence[float]) -> PlotAxis:
    """At most six round ticks around values that are not negative."""
    low = min(values)
    high = max(values)
    span = max(high - low, SHORTEST_AXIS)
    unit = 10.0 ** math.floor(math.log10(span / 4))
    step = next(unit * factor for factor in (1, 2, 5, 10) if span <= 4 * unit * factor)
    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    ticks = [step * index for index in range(first, last + 1)]
    decimals = max(0, -math.floor(math.log10(step)))
    return PlotAxis(ticks, [f"{tick:.{decimals}f}" for tick in ticks])


def log_axis(powers: Sequence[float]) -> PlotAxis:
    """Whole powers of ten, around the logarithms given."""
    first = math.floor(min(powers))
    decades = max(math.ceil(max(powers)) - first, 1)
    step = math.ceil(decades / 5)
    ticks = [float(power) for power in range(first, first + decades + step, step)]
    return PlotAxis(ticks, [f"{10**tick:g}" for tick in ticks])


class Tick(NamedTuple):
    at: float
    label: str


class Frame(NamedTuple):
    """The rectangle that holds a plot's data, and its x axis."""

    axis: PlotAxis
    left: int
    bottom: int
    right: int = 100 - SIDE_MARGIN
    top: int = TOP_MARGIN

    @property
    def height(self) -> int:
        """Of the whole plot."""
        return self.bottom + X_AXIS_HEIGHT

    @property
    def x_ticks(self) -> list[Tick]:
        return list(map(Tick, map(self.x_of, self.axis.ticks), self.axis.labels))

    def x_of(self, value: float) -> float:
        return round(self.left + (self.right - self.left) * self.axis.share(value), 2)


class Marker(NamedTuple):
    """One result. `low` and `high` are the ends of its interval, along the axis of quality."""

    standing: AgentStanding
    name: str
    x: float
    y: float
    low: float
    high: float

    @property
    def kind(self) -> str:
        return kind_of(self.standing)

    @property
    def overall(self) -> float:
        return self.standing.figures.overall

    @property
    def tooltip(self) -> str:
        text = f"{self.standing.label}: {self.overall:.4f}"
        seconds = self.standing.figures.median_seconds
        return text if seconds is None else f"{text} in {seconds_text(seconds)} s"


class Callout(NamedTuple):
    """Where a marker's name stands, in pixels from the marker."""

    marker: Marker
    side: int  # 1 for the right, and -1 for the left
    dy: int

    @property
    def dx(self) -> int:
        return self.side * CALLOUT_GAP


class IntervalPlot(NamedTuple):
    frame: Frame
    markers: list[Marker]


class TimePlot(NamedTuple):
    frame: Frame
    markers: list[Marker]
    y_ticks: list[Tick]
    budget_x: float
    callouts: list[Callout]


def interval_plot(board: SuiteBoard) -> IntervalPlot:
    """A row for each result, with its overall figure and interval."""
    count = len(board.standings)
    pitch = max(ROW_HEIGHT, (TOP_MARGIN + PLOT_HEIGHT) // max(count, 3))
    frame = Frame(_quality_axis(board.standings), left=SIDE_MARGIN, bottom=pitch * count)
    markers = []
    for row, standing in enumerate(board.standings):
        low, x, high = map(frame.x_of, _low_mean_high(standing))
        y = pitch * row + pitch // 2 + 9  # below the middle, as its name stands above it
        markers.append(Marker(standing, _shortened_name(standing, 34), x, y, low, high))
    return IntervalPlot(frame, markers)


def time_plot(board: SuiteBoard) -> TimePlot | None:
    """Quality against the logarithm of time. None if no result states its times."""
    timed = [
        (standing, math.log10(max(seconds, SHORTEST_SECONDS)))
        for standing in board.standings
        if (seconds := standing.figures.median_seconds) is not None
    ]
    if not timed:
        return None
    log_budget = math.log10(board.suite.seconds)
    time_axis = log_axis([log_budget, *(log_seconds for _, log_seconds in timed)])
    quality_axis = _quality_axis([standing for standing, _ in timed])
    frame = Frame(time_axis, left=Y_AXIS_WIDTH, bottom=TOP_MARGIN + PLOT_HEIGHT)

    def y_of(quality: float) -> float:
        return round(frame.bottom - PLOT_HEIGHT * quality_axis.share(quality), 1)

    markers = []
    for standing, log_seconds in timed:
        x = frame.x_of(log_seconds)
        low, y, high = map(y_of, _low_mean_high(standing))
        markers.append(Marker(standing, _shortened_name(standing, 18), x, y, low, high))
    y_ticks = list(map(Tick, map(y_of, quality_axis.ticks), quality_axis.labels))
    return TimePlot(frame, markers, y_ticks, frame.x_of(log_budget), list(_callouts(markers)))


class _Extent(NamedTuple):
    """What a marker or a name covers of one line, in pixels on the narrowest plot."""

    left: float
    right: float
    y: float

    @property
    def is_inside_plot(self) -> bool:
        fits_across = self.left > (Y_AXIS_WIDTH - 1) / 100 * PHONE_WIDTH
        fits_across = fits_across and self.right < PHONE_WIDTH
        return fits_across and TOP_MARGIN / 2 <= self.y <= TOP_MARGIN + PLOT_HEIGHT

    def overlaps(self, other: "_Extent") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and abs(self.y - other.y) < LINE_HEIGHT


def _callouts(markers: list[Marker]) -> Iterator[Callout]:
    """Each marker's name at the nearest place that is free even on a phone, if there is one."""
    centres = [marker.x * PHONE_WIDTH / 100 for marker in markers]
    taken = [
        _Extent(x - MARKER_RADIUS, x + MARKER_RADIUS, marker.y)
        for marker, x in zip(markers, centres, strict=True)
    ]
    nearest_first = sorted(range(-5 * LINE_HEIGHT, 5 * LINE_HEIGHT + 1), key=abs)
    for marker, x in zip(markers, centres, strict=True):
        reach = CALLOUT_GAP + LETTER_WIDTH * len(marker.name)
        for dy, side in product(nearest_first, (1, -1)):
            left, right = sorted((x + side * CALLOUT_GAP, x + side * reach))
            extent = _Extent(left, right, marker.y + dy)
            if extent.is_inside_plot and not any(map(extent.overlaps, taken)):
                taken.append(extent)
                yield Callout(marker, side, dy)
                break


def kind_of(standing: AgentStanding) -> str:
    """The CSS class that colours a result."""
    if standing.figures.legal < standing.figures.cases:
        return "faulty"
    return "baseline" if standing.source.baseline else "entrant"


def _low_mean_high(standing: AgentStanding) -> tuple[float, float, float]:
    mean = standing.figures.overall
    low, high = standing.figures.interval or (mean, mean)
    return low, mean, high


def _quality_axis(standings: Sequence[AgentStanding]) -> PlotAxis:
    return linear_axis([value for standing in standings for value in _low_mean_high(standing)])


def _shortened_name(standing: AgentStanding, longest: int) -> str:
    """Cut in the middle, since results of one agent differ at the end of their labels."""
    text = standing.label
    if len(text) > longest:
        half = longest // 2
        text = f"{text[: half - 1]}…{text[-half:]}"
    return name_of(standing, text)
