"""Quality against time: greedy, the shipped policies and the annealer on the same designs."""

import io
import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

from floorplan_agents import as_placer, load_agent
from floorplan_agents.task import EVALUATION_SEED
from floorplan_env import Design, Placement, grade, load_design
from floorplan_env.errors import needs_extra

with needs_extra("train"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullFormatter

REFERENCE_MOVES = 5_000_000  # of the annealer, whose HPWL the others' is divided by


class Panel(NamedTuple):
    """Some designs, and the seconds that the agents which take a budget get on each."""

    title: str
    designs: tuple[str, ...]
    objective: str
    budgets: tuple[float, ...]


PANELS = {
    "real": Panel(
        "five real designs",
        ("gsrc:n100", "gsrc:n300", "mcnc:ami49", "reduced:ibm01", "reduced:ariane133"),
        "hpwl",
        (0.1, 0.5, 2.5, 10),
    ),
    "large": Panel(
        "six chips of 300 to 2,000 macros",
        tuple(
            f"chip:{EVALUATION_SEED + index}:{macros}"
            for index, macros in enumerate((300, 500, 700, 1_000, 1_500, 2_000))
        ),
        "hpwl",
        (1, 2.5, 5),
    ),
    "hard": Panel(
        "40 designs of Hard",
        tuple(f"hard:{EVALUATION_SEED + index}" for index in range(40)),
        "score",
        (0.01, 0.04, 0.15, 0.6),
    ),
}
# Those that stop by themselves: an agent's name, and its options.
SINGLE_RUNS: dict[str, tuple[str, dict[str, Any]]] = {
    "greedy": ("greedy", {}),
    "pretrained --no-draft": ("pretrained", {"draft": False}),
    "draft": ("draft", {}),
    "greedy --draft": ("greedy", {"draft": True}),
    "pretrained": ("pretrained", {}),
}
SEARCHES = ("pretrained", "pretrained+anneal", "anneal")
WARM_UP_SECONDS = 0.2


class Point(NamedTuple):
    """One agent at one budget. `values` has a mean over the seeds for each design."""

    agent: str
    budget: float | None
    seconds: float  # that it took, as a geometric mean
    quality: float  # the geometric mean of the HPWL over the reference's, or the mean score
    legal_rate: float
    values: list[float]


def measure(panel: Panel, seeds: int, progress: Callable[[float, str], None]) -> list[Point]:
    designs = [load_design(name) for name in panel.designs]
    runs: list[tuple[str, str, dict[str, Any], float | None]] = [
        *((label, name, options, None) for label, (name, options) in SINGLE_RUNS.items()),
        *((name, name, {}, budget) for name in SEARCHES for budget in panel.budgets),
    ]
    references = None
    if panel.objective == "hpwl":
        progress(0.0, "the reference")
        annealer = as_placer(load_agent("anneal", moves=REFERENCE_MOVES))
        references = [
            _value(annealer.place(one, objective="hpwl", seconds=None, seed=0), "hpwl")
            for one in designs
        ]
    points = []
    for done, (label, name, options, budget) in enumerate(runs):
        progress(done / len(runs), label)
        placer = as_placer(load_agent(name), **options)
        place = partial(placer.place, objective=panel.objective, seconds=budget)
        place(designs[0], seed=0, seconds=budget and WARM_UP_SECONDS)  # which loads its kernels
        trials = [[_timed(place, design, seed) for seed in range(seeds)] for design in designs]
        values = [fmean(_value(one, panel.objective) for one, _ in own) for own in trials]
        quality = fmean(values)
        if references:
            quality = geometric_mean(a / b for a, b in zip(values, references, strict=True))
        placements, times = zip(*(trial for own in trials for trial in own), strict=True)
        legal_rate = fmean(grade(one.design, one).legal for one in placements)
        points.append(Point(label, budget, geometric_mean(times), quality, legal_rate, values))
    return points


def _timed(place: Callable[..., Placement], design: Design, seed: int) -> tuple[Placement, float]:
    began = time.perf_counter()
    placement = place(design, seed=seed)
    return placement, time.perf_counter() - began


def _value(placement: Placement, objective: str) -> float:
    return float(getattr(grade(placement.design, placement), objective))


_COLOURS = {"pretrained": "#1f5fa8", "anneal": "#555555", "pretrained+anneal": "#d9822b"}
_MARKERS = dict(zip(SINGLE_RUNS, "sv^Do", strict=True))
_SINGLE_COLOURS = dict(
    zip(SINGLE_RUNS, ("#8a5a44", "#7fa8d8", "#2e8b57", "#8fbf5f", "#1f5fa8"), strict=True)
)


def plot(results: Sequence[tuple[Panel, Sequence[Point]]]) -> bytes:
    """A PNG with a column for each panel."""
    figure = Figure(figsize=(max(4.3 * len(results), 8), 4.8), dpi=100, layout="constrained")
    panels = figure.subplots(1, len(results), squeeze=False)[0]
    for axes, (panel, points) in zip(panels, results, strict=True):
        _draw(axes, panel, points)
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, frameon=False, loc="outside lower center", ncols=4)
    image = io.BytesIO()
    figure.savefig(image, format="png")
    return image.getvalue()


def _draw(axes: Axes, panel: Panel, points: Sequence[Point]) -> None:
    for one in points:
        if one.budget is None:
            style = {"color": _SINGLE_COLOURS[one.agent], "label": one.agent, "ms": 7, "zorder": 3}
            axes.plot(one.seconds, one.quality, _MARKERS[one.agent], **style)  # type: ignore[arg-type]
        if one.legal_rate < 1:
            note = f"{1 - one.legal_rate:.0%} illegal"
            axes.annotate(note, (one.seconds, one.quality), (6, 4), textcoords="offset points")
    for name in SEARCHES:
        own = [one for one in points if one.agent == name and one.budget]
        seconds = [one.seconds for one in own]
        qualities = [one.quality for one in own]
        axes.plot(seconds, qualities, ".-", color=_COLOURS[name], label=f"{name} --seconds")
    is_hpwl = panel.objective == "hpwl"
    axes.set(title=panel.title, xscale="log", xlabel="seconds")
    axes.set_ylabel("HPWL over the annealer's (lower is better)" if is_hpwl else "mean score")
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xticks(panel.budgets)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
