"""Figures that describe a design, for generated chips beside public benchmarks."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import floorplan_env as fe
from floorplan_env.model.design import PinTable, pin_table

# Each with the dead space that it is usually placed at, if that is not its own die's.
BENCHMARKS: dict[str, float | None] = {
    "gsrc:n30": 0.15,
    "gsrc:n300": 0.15,
    "mcnc:xerox": None,
    "mcnc:ami49": None,
    "ibm:ibm01": None,
    "reduced:ibm01": None,
    "reduced:ariane133": None,
}
PERCENTILES = (0, 10, 50, 90, 100)
LARGEST_BISECTED = 3_000  # macros; the eigenvectors of more take minutes


class Statistics(NamedTuple):
    """The names that are also settings of `ChipGenerator` mean the same. None does not apply."""

    macros: float
    utilisation: float
    die_aspect: float
    size_spread: float
    largest_share: float  # of the macros' area
    macro_aspect: float | None  # the median of the hard macros' long sides over their short ones
    repeats: float
    fixed: float
    soft: float
    nets_per_macro: float
    pins_per_macro: float
    net_degree: float | None
    two_pin_nets: float | None
    three_pin_nets: float | None
    larger_nets: float | None
    largest_net: float | None
    parallel_nets: float | None  # the share of nets that join the same macros as an earlier one
    terminals: float | None
    pad_ring: float | None
    pin_offsets: float | None
    rent_exponent: float | None


def statistics_of(design: fe.Design) -> Statistics:
    macros = design.macros
    count = len(macros)
    die = design.die
    pins = pin_table(design)
    areas = np.array([macro.area for macro in macros])
    hard = [(macro.width, macro.height) for macro in macros if macro.aspect is None]
    degrees = np.bincount(pins.net)
    on_macro = pins.node < count
    on_terminal = pins.node >= count + len(design.clusters)
    reach = [max(pad.x / die.width, pad.y / die.height) for pad in design.terminals]
    return Statistics(
        macros=count,
        utilisation=design.macro_area / (die.width * die.height),
        die_aspect=die.width / die.height,
        size_spread=float(np.log(areas).std()),
        largest_share=float(areas.max() / areas.sum()),
        macro_aspect=float(np.median([max(s) / min(s) for s in hard])) if hard else None,
        repeats=sum(alike for alike in Counter(hard).values() if alike > 1) / count,
        fixed=sum(macro.fixed is not None for macro in macros) / count,
        soft=1 - len(hard) / count,
        nets_per_macro=len(degrees) / count,
        pins_per_macro=int(on_macro.sum()) / count,
        net_degree=_mean(degrees),
        two_pin_nets=_mean(degrees == 2),
        three_pin_nets=_mean(degrees == 3),
        larger_nets=_mean(degrees > 3),
        largest_net=max(degrees.tolist(), default=None),
        parallel_nets=_parallel_nets(pins, count),
        terminals=_mean(np.bincount(pins.net, on_terminal) > 0),
        pad_ring=max(reach, default=None),
        pin_offsets=_pin_offsets(design, pins),
        rent_exponent=rent_exponent(design),
    )


def _mean(values: NDArray[np.generic]) -> float | None:
    return float(values.astype(float).mean()) if len(values) else None


def _parallel_nets(pins: PinTable, macros: int) -> float | None:
    """Among the nets that join two macros or more."""
    nets = [frozenset(n[n < macros].tolist()) for n in np.split(pins.node, pins.starts[1:])]
    joining = [net for net in nets if len(net) > 1]
    return 1 - len(set(joining)) / len(joining) if joining else None


def _pin_offsets(design: fe.Design, pins: PinTable) -> float | None:
    """How far the macros' pins are from their centres on average, where 1 is the edge."""
    on_macro = pins.node < len(design.macros)
    sizes = np.array([(macro.width, macro.height) for macro in design.macros])
    units = np.where(pins.relative[on_macro, None], 1.0, sizes[pins.node[on_macro]])
    return _mean(2 * np.abs(pins.offset[on_macro] / units).max(axis=1))


def rent_exponent(design: fe.Design) -> float | None:
    """The p of Rent's rule: a group of g macros has about g^p nets that leave it.

    It is near 1 for random nets, and lower for local ones. Groups come from spectral bisection,
    down to single macros, and the fit leaves out halves, which few nets can leave.
    """
    pins = pin_table(design)
    count = len(design.macros)
    if count > LARGEST_BISECTED:
        return None
    ties = _ties(pins, count)
    groups = [np.arange(count)]
    points = []
    while len(groups) < count:
        groups = [half for group in groups for half in _halves(group, ties)]
        if len(groups) > 2 and (leaving := _leaving_nets(pins, groups)):
            points.append((count / len(groups), leaving / len(groups)))
    if len(points) < 2:
        return None
    log_sizes, log_nets = np.log(points).T
    return float(np.polyfit(log_sizes, log_nets, 1)[0])


def _ties(pins: PinTable, macros: int) -> NDArray[np.float64]:
    """The clique model: a net on k macros ties each pair of them by 1 / (k - 1)."""
    ties = np.zeros((macros, macros))
    for nodes in np.split(pins.node, pins.starts[1:]):
        joined = np.unique(nodes[nodes < macros])
        ties[np.ix_(joined, joined)] += 1 / max(len(joined) - 1, 1)
    np.fill_diagonal(ties, 0)
    return ties


def _halves(group: NDArray[np.intp], ties: NDArray[np.float64]) -> list[NDArray[np.intp]]:
    if len(group) == 1:
        return [group]
    # A slight tie between all pairs keeps a few loose macros from deciding the cut.
    inner = ties[np.ix_(group, group)]
    inner += 0.1 * inner.mean() + 1e-9
    scale = 1 / np.sqrt(inner.sum(axis=1))
    fiedler = np.linalg.eigh(scale[:, None] * inner * scale)[1][:, -2] * scale
    return np.array_split(group[np.argsort(fiedler)], 2)


def _leaving_nets(pins: PinTable, groups: list[NDArray[np.intp]]) -> int:
    """Summed over the groups. Terminals are outside them all."""
    outside = len(groups)
    group_of = np.full(max(pins.node.max(initial=0) + 1, sum(map(len, groups))), outside)
    for number, group in enumerate(groups):
        group_of[group] = number
    net, group = np.divmod(np.unique(pins.net * (outside + 1) + group_of[pins.node]), outside + 1)
    return int(((np.bincount(net)[net] > 1) & (group != outside)).sum())


def percentiles_of(designs: Iterable[Statistics]) -> dict[str, list[float] | None]:
    """Each figure's `PERCENTILES`, over the designs that it applies to."""
    ranges: dict[str, list[float] | None] = {}
    for name, column in zip(Statistics._fields, zip(*designs, strict=True), strict=True):
        values = [value for value in column if value is not None]
        ranges[name] = np.percentile(values, PERCENTILES).tolist() if values else None
    return ranges
