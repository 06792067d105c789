"""One run of the global placer: the arrays of `kernel`, in the design's own units outside."""

import math
from typing import NamedTuple

import numpy as np

from floorplan_env.cells.estimate import kernel
from floorplan_env.cells.estimate.coarsening import Nets
from floorplan_env.kernels.jit import LazyKernel
from floorplan_env.model.geometry import Flags, Floats

MOMENTUM = 0.85
DAMPING = 0.5
SETTLING = 15  # steps with a low enough overflow, after which it stops
MOST_STEPS = 10_000

_descend = LazyKernel(kernel.descend)


class Schedule(NamedTuple):
    """How the bodies' repulsion rises, and how the wirelength is rounded meanwhile."""

    first_repulsion: float  # for wires of total weight 1, over the bodies' area to the power 1.5
    growth: float  # in each step
    enough_overflow: float  # the share of the bodies' area that may lie past capacity
    least_smoothing: float  # in bins
    smoothing_per_overflow: float


class Bins:
    """The finest map of the pyramid. Each of its sides has a power of two of bins."""

    def __init__(self, die: Floats, across: int) -> None:
        self.die = die
        wanted = across * np.sqrt(die / die[::-1])
        self.counts = 2 ** np.rint(np.log2(wanted)).clip(2, 10).astype(np.int64)
        self.size = die / self.counts
        self.unit = math.sqrt(self.size.prod())

    def shares(self, axis: int, starts: Floats, stops: Floats) -> Floats:
        """A row for each interval: the share that it covers of each column, or of each row."""
        edges = np.arange(self.counts[axis] + 1)
        side = self.size[axis]
        return np.diff(edges.clip(starts[:, None] / side, stops[:, None] / side))

    def fill(self, centres: Floats, areas: Floats) -> Floats:
        """(rows, columns): the share of each bin that squares of these areas fill."""
        half = np.sqrt(areas)[:, None] / 2
        x, y = (self.shares(k, (centres - half)[:, k], (centres + half)[:, k]) for k in (0, 1))
        return y.T @ x

    def cover(self, low: Floats, high: Floats) -> Floats:
        """(rows, columns): the share of each bin that these rectangles cover, at most all."""
        x, y = (self.shares(axis, low[:, axis], high[:, axis]) for axis in (0, 1))
        covered: Floats = np.einsum("ij,ik->jk", y, x).clip(max=1)
        return covered


class Descent:
    """Moves the `moving` nodes from their `centres` until they fit what is not `taken`.

    `bounds` is (nodes, 2, 2): the least and the greatest centre of each node.
    """

    def __init__(
        self,
        bins: Bins,
        nets: Nets,
        centres: Floats,
        sizes: Floats,
        bounds: Floats,
        moving: Flags,
        taken: Floats,
        schedule: Schedule,
    ) -> None:
        self._unit = bins.unit
        self._order = np.argsort(~moving, kind="stable")
        self._place = np.argsort(self._order)
        sizes = sizes[self._order] / self._unit
        spread = sizes.clip(bins.size / self._unit, bins.die / self._unit)
        self._bodies = np.zeros(len(centres), kernel.BODY)
        self._bodies["width"], self._bodies["height"] = spread.T
        self._bodies["thickness"] = sizes.prod(axis=1) / spread.prod(axis=1)
        least, most = bounds[self._order].transpose(1, 2, 0) / self._unit
        self._bodies["least_x"], self._bodies["least_y"] = least
        self._bodies["most_x"], self._bodies["most_y"] = most
        self._bodies["x"], self._bodies["y"] = centres[self._order].T / self._unit

        degrees = nets.degrees
        table = np.zeros(len(degrees), kernel.NET)
        table["stop"] = np.cumsum(degrees)
        table["first"] = table["stop"] - degrees
        table["weight"] = nets.weights / (nets.weights.sum() or 1.0)
        self._netlist = kernel.Netlist(table, np.zeros(len(nets.node), kernel.PIN))
        self._netlist.pins["body"] = self._place[nets.node]
        self._netlist.pins["dx"], self._netlist.pins["dy"] = nets.offset.T / self._unit
        self._pyramid = _pyramid(taken)

        self._plans = np.zeros(1, kernel.PLAN)
        self.plan = self._plans[0]
        self.plan.movers = np.count_nonzero(moving)
        self.plan.bin_width, self.plan.bin_height = bins.size / self._unit
        self.plan.area = max(sizes[: self.plan.movers].prod(axis=1).sum(), 1e-9)
        self.plan.repulsion = schedule.first_repulsion / self.plan.area**1.5
        self.plan.growth = schedule.growth
        self.plan.momentum = MOMENTUM
        self.plan.damping = DAMPING
        self.plan.enough_overflow = schedule.enough_overflow
        self.plan.settling = SETTLING
        self.plan.least_smoothing = schedule.least_smoothing
        self.plan.smoothing_per_overflow = schedule.smoothing_per_overflow

    @property
    def centres(self) -> Floats:
        pairs = np.column_stack([self._bodies["x"], self._bodies["y"]]).astype(np.float64)
        return pairs[self._place] * self._unit

    @property
    def is_done(self) -> bool:
        return bool(self.plan.settled >= self.plan.settling)

    def run(self, steps: int = MOST_STEPS) -> None:
        self.plan.steps = steps
        _descend(self._plans, self._bodies, self._netlist, self._pyramid, 0)


def _pyramid(taken: Floats) -> kernel.Pyramid:
    shapes = np.array(taken.shape) >> np.arange(int(math.log2(min(taken.shape))))[:, None]
    sizes = shapes.prod(axis=1)
    levels = np.zeros(len(shapes), kernel.LEVEL)
    levels["first"] = np.cumsum(sizes) - sizes
    levels["rows"], levels["columns"] = shapes.T
    return kernel.Pyramid(
        levels=levels,
        fixed=np.array(taken.ravel() - 1, np.float32),
        excess=np.zeros(sizes.sum(), np.float32),
        potential=np.zeros(sizes.sum(), np.float32),
        between=np.zeros(taken.shape[1] + 2, np.float32),
    )
