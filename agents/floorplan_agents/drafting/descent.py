"""One run of the draft's kernel: its start, its pace, and the contest between its lanes."""

import math
from collections.abc import Callable

import numpy as np

from floorplan_agents.deadline import NEVER, Deadline, clock
from floorplan_agents.drafting import draft_records as records
from floorplan_agents.drafting.draft_records import ENTRIES, TURNED, UPRIGHT, Drafts, Forces
from floorplan_agents.drafting.relaxation import relax
from floorplan_agents.drafting.schedule import Schedule
from floorplan_agents.drafting.tables import DraftTables
from floorplan_agents.rough import LARGE, Springs, spread_evenly
from floorplan_env import Placement
from floorplan_env.kernels.jit import LazyKernel
from floorplan_env.kernels.records import Array
from floorplan_env.kernels.simd import LANES
from floorplan_env.model.orientation import X_SIGNS, Y_SIGNS
from floorplan_env.model.score import AREA_WEIGHT, COMPACTNESS_WEIGHT, HPWL_WEIGHT, PACKING_WEIGHT

STAGES = 20  # after each, the pace is set anew and the worst lane may be replaced
FEWEST_ITERATIONS = 2 * STAGES
MOST_BATCH = 50  # iterations in one call of the kernel
USUAL_MOVERS = 100  # for which a schedule states its first step
NEAR_PER_MOVER = 128  # pairs that there is room for at first
NOISE_NUMBERS = 4_096
USUAL_PACKING = 0.9  # the share of their outline that the macros of a good placement fill
NO_WIRES_PRESSURE = 1.0
# The first stages have the most overlaps, so the others take about this share of their time.
LATER_COST = 0.7
# The rough global placement that a large design starts from.
TURNS = 20  # of pulling and spreading
PULLS = 10
SPREADING_SHARE = 0.3  # of the time, at most

_relax = LazyKernel(relax)
# By whether it is turned, mirrored in x, and mirrored in y.
_CODES = np.zeros((2, 2, 2), np.int64)
for _code, (_x, _y) in enumerate(zip(X_SIGNS, Y_SIGNS, strict=True)):
    _CODES[_code & 1, int(_x < 0), int(_y < 0)] = _code


class Descent:
    """`LANES` drafts side by side. With a `schedule.pressure`, they pack at the origin.

    Each has a random start of its own. On a large design, where that would leave folds in the
    wiring for long, all start from one rough global placement. `care` multiplies its turns, and
    the pulls in each.
    """

    def __init__(
        self,
        tables: DraftTables,
        schedule: Schedule,
        seed: int | tuple[int, int],
        care: float = 1.0,
    ) -> None:
        self._care = care
        self._tables = tables
        self._schedule = schedule
        self.packs = schedule.pressure > 0
        random = np.random.default_rng(seed)
        self._random = random
        self._run = np.zeros(1, records.RUN)
        self._run["movers"] = tables.movers
        self._run["random"] = random.integers(2**63)
        self._run["die_width"], self._run["die_height"] = tables.die
        self._run["pressure"] = schedule.pressure and schedule.pressure * _area_cost(tables)

        self._constants = np.zeros(1, records.SCHEDULE)
        for name in records.SCHEDULE.names or ():
            self._constants[name] = getattr(schedule, name)
        self._constants["first_step"] *= (tables.movers / USUAL_MOVERS) ** schedule.step_power
        bodies = tables.netlist.bodies.copy()
        bodies["stride"] = (4 * bodies["quarter"]) ** schedule.stride_power
        self._netlist = tables.netlist._replace(bodies=bodies)
        self._drafts = self._scattered(random)
        self._forces = _new_forces(tables, random)

    def _scattered(self, random: np.random.Generator) -> Drafts:
        tables = self._tables
        schedule = self._schedule
        count = tables.movers
        movers = tables.netlist.bodies[:count]
        rows = dict.fromkeys(Drafts._fields, len(tables.netlist.bodies))
        rows |= dict.fromkeys(("mirrors", "matrix"), ENTRIES * count) | {"totals": records.TOTALS}
        drafts = Drafts(**{name: np.zeros((rows[name], LANES), np.float32) for name in rows})

        side = math.sqrt(tables.area / USUAL_PACKING)
        outline = np.minimum(tables.die, side) if schedule.pressure else tables.die
        drafts.totals[[records.RIGHT, records.TOP]] = outline[:, None] if schedule.pressure else 1e9
        drafts.totals[records.PRICE] = schedule.first_price * (1 + self._run["pressure"])
        drafts.totals[records.PRICE] *= (count / USUAL_MOVERS) ** schedule.price_power
        low, high = tables.obstacles.transpose(1, 2, 0)
        for axis, (centres, halves, half, first, last) in enumerate(
            (
                (drafts.x, drafts.half_width, "half_width", "left", "right"),
                (drafts.y, drafts.half_height, "half_height", "bottom", "top"),
            )
        ):
            least = movers[first][:, None]
            most = np.minimum(movers[last][:, None], least + outline[axis])
            reach = np.minimum(schedule.scatter * side, (most - least) / 2)
            centres[:count] = (least + most) / 2 + reach * random.uniform(-1, 1, (count, LANES))
            centres[count:] = (low[axis] + high[axis])[:, None] / 2
            halves[:count] = movers[half][:, None]
            halves[count:] = (high[axis] - low[axis])[:, None] / 2
        stiffness = movers["weight"] ** schedule.weight_power
        drafts.stiffness[:count] = (stiffness / (4 * movers["quarter"]) ** schedule.area_power)[
            :, None
        ]
        drafts.stiffness[count:] = schedule.obstacle_stiffness

        allowed = movers["allowed"]
        may_turn = allowed & TURNED > 0
        is_open = movers["is_soft"] | (may_turn & (allowed & UPRIGHT > 0))
        drafts.turn[:count] = np.where(is_open, 0.5, may_turn)[:, None]
        for code, (x, y) in enumerate(zip(X_SIGNS, Y_SIGNS, strict=True)):
            drafts.mirrors.reshape(count, ENTRIES, LANES)[allowed == 1 << code] = [
                [x],
                [x],
                [y],
                [y],
            ]
        return drafts

    def run(
        self,
        iterations: float,
        deadline: Deadline = NEVER,
        centres: Array | None = None,
        gives_up: Callable[[], bool] = lambda: False,
    ) -> None:
        """Take so many iterations, or fewer if they would pass the deadline.

        The movers start near their `centres`, in the design's units, if those are given. Once
        `gives_up` says so it ends at once, however much the movers still overlap.
        """
        run = self._run
        count = self._tables.movers
        if centres is not None:
            scatter = self._random.uniform(-0.5, 0.5, (2, count, LANES))
            starts = centres.T[:, :, None] / self._tables.unit + scatter
            self._drafts.x[:count], self._drafts.y[:count] = starts
        elif count >= LARGE and len(self._netlist.nets):
            self._spread(deadline.part(SPREADING_SHARE))
        planned = iterations
        batch = 1
        if deadline.limited:  # a short first stage measures the pace
            iterations = min(iterations, STAGES * STAGES)
        for stage in range(1, STAGES + 1):
            began = clock()
            run["pace"] = 1 / iterations
            while (progress := run["progress"][0]) < stage / STAGES:
                if gives_up():
                    return
                run["stop"] = min(stage / STAGES, progress + batch / iterations)
                self._iterate()
                batch = min(2 * batch, MOST_BATCH)
            if self._schedule.select_from <= stage / STAGES < 1:
                self._replace_worst()
            if deadline.limited and stage < STAGES:
                each = max(clock() - began, 1e-9) / (iterations / STAGES)
                each *= LATER_COST if 4 * stage < STAGES else 1.0
                affordable = deadline.left / each / (1 - stage / STAGES)
                iterations = max(min(planned, affordable), FEWEST_ITERATIONS)

    def _spread(self, deadline: Deadline) -> None:
        tables = self._tables
        count = tables.movers
        springs = _springs_of(tables)
        areas = 4.0 * tables.netlist.bodies["quarter"][:count]
        blocked = np.diff(tables.obstacles.clip(0, tables.die), axis=1).prod(axis=2).sum()
        share = min(1.0, (tables.area / USUAL_PACKING + blocked) / tables.die.prod())
        room = tables.die * math.sqrt(share)
        spare = 0.0 if self.packs else tables.die - room
        centres = spare / 2 + room * self._random.random((count, 2))
        for _ in range(round(TURNS * self._care)):
            springs.pull(centres, round(PULLS * self._care), deadline)
            corner = (np.average(centres, axis=0, weights=areas) - room / 2).clip(0, spare)
            centres = corner + spread_evenly(centres, areas, (room[0], room[1]))
            if deadline.passed:
                break
        self._drafts.x[:count] = centres[:, :1]
        self._drafts.y[:count] = centres[:, 1:]

    def _iterate(self) -> None:
        flat = Drafts(*(table.ravel() for table in self._drafts))
        while True:
            _relax(self._run, self._constants, self._netlist, flat, self._forces)
            if not self._run["has_overflowed"][0]:
                return
            self._forces = self._forces._replace(near=np.tile(self._forces.near, 2))

    def _costs(self) -> Array:
        totals = self._drafts.totals
        area = totals[records.RIGHT] * totals[records.TOP]
        overlap = totals[records.PRICE] * totals[records.OVERLAP] * self._tables.movers
        costs: Array = totals[records.WIRELENGTH] + self._run["pressure"] * area
        costs += self._schedule.overlap_cost * overlap
        return costs

    def _replace_worst(self) -> None:
        costs = self._costs()
        worst = costs.argmax()
        best = costs.argmin()
        for table in self._drafts:
            table[:, worst] = table[:, best]

    @property
    def overlap(self) -> float:
        """That of the best lane, as about a share of the movers' area."""
        return float(self._drafts.totals[records.OVERLAP, self._costs().argmin()])

    def placement(self) -> Placement:
        """That of the best lane. Macros may still overlap a little."""
        lane = self._costs().argmin()
        count = self._tables.movers
        own = Drafts(*(table[:, lane].astype(np.float64) for table in self._drafts))
        mirrors = own.mirrors.reshape(count, ENTRIES)
        is_turned = (own.turn[:count] > 0.5) & ~self._tables.netlist.bodies["is_soft"][:count]
        kinds = np.array([is_turned, mirrors[:, records.XX] < 0, mirrors[:, records.YY] < 0], int)
        centres = np.column_stack([own.x, own.y])[:count]
        aspects = (own.half_width / own.half_height)[:count]
        return self._tables.placement(centres, aspects, _CODES[tuple(kinds)])


def _springs_of(tables: DraftTables) -> Springs:
    """A net's fixed pins count as one, at the middle of their box."""
    _, pins, nets = tables.netlist
    is_anchored = nets["left"] <= nets["right"]
    sizes = nets["stop"].astype(np.int64) - nets["first"] + is_anchored
    ends = nets["stop"][is_anchored].astype(np.int64)
    body = np.insert(pins["mover"].astype(np.int64), ends, tables.movers)
    anchors = np.zeros((2, len(body)))
    sums = np.array([nets["left"] + nets["right"], nets["bottom"] + nets["top"]])
    anchors[:, body == tables.movers] = sums[:, is_anchored] / 2
    return Springs(tables.movers, body, sizes, nets["weight"], anchors)


def _area_cost(tables: DraftTables) -> float:
    """What the score pays for a unit of the outline's area, in units of wire."""
    if not len(tables.netlist.nets):
        return NO_WIRES_PRESSURE
    packing = PACKING_WEIGHT * USUAL_PACKING**2 / tables.area
    per_area = AREA_WEIGHT * (packing + COMPACTNESS_WEIGHT / tables.die.prod())
    per_wire = HPWL_WEIGHT * tables.wire / tables.design.hpwl_scale
    return float(per_area / per_wire)


def _new_forces(tables: DraftTables, random: np.random.Generator) -> Forces:
    bodies, _, nets = tables.netlist
    pins = int((nets["stop"] - nets["first"]).max(initial=0))
    rows = dict.fromkeys(("x", "y", "stress_x", "stress_y", "overlap"), len(bodies))
    rows |= {"torque": ENTRIES * len(bodies), "pin_x": pins, "pin_y": pins}
    return Forces(
        **{name: np.zeros(count * LANES, np.float32) for name, count in rows.items()},
        near=np.zeros(NEAR_PER_MOVER * tables.movers + len(bodies), np.uint32),
        near_stops=np.zeros(tables.movers, np.int64),
        hulls=np.zeros((4, len(bodies) + LANES), np.float32),
        noise=random.standard_normal(NOISE_NUMBERS, np.float32),
    )
