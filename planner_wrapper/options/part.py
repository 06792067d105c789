"""A part: the view of a whole search that an inner policy plays. `Part-v0` is built on it."""

import numpy as np

from floorplan_agents.anneal.parts import FEATURES, STEPS, PartSearch, describe, urgencies
from floorplan_agents.anneal.parts.steps import JUMP
from floorplan_agents.protocols import Observation
from floorplan_env.measures import Rank
from floorplan_env.model.geometry import Flags, Floats
from planner_wrapper.goals.resolved import ResolvedGoal, cost_of
from planner_wrapper.options.searches import StepResult

ROWS = 32  # bodies in an observation
FEATURE_LIMIT = 10.0
MOVES_CLUSTER = np.array([kind.moves_cluster for kind in STEPS])
_IS_JUMP = np.array([kind.move == JUMP for kind in STEPS])
# The search sums in single precision, so it takes these figures to be worse by a share.
_ROUNDING = {"hpwl": 1e-7, "power_mw": 1e-7, "congestion": 1e-5}


class Part:
    """Lets only some `bodies` of the search move, inside any `region`, by some `kinds` of step.

    It copies nothing of the design. `rank` is that of the whole placement, and `best` holds the
    bodies of the best so far, or None while that is the start.
    """

    def __init__(
        self,
        search: PartSearch,
        goal: ResolvedGoal,
        bodies: Flags,
        region: Floats | None = None,
        kinds: Flags | None = None,
    ) -> None:
        self.search = search
        self.bodies = bodies
        self.goal = goal
        self._region = region
        self._kinds = np.ones(len(STEPS), np.bool_) if kinds is None else kinds
        self._members = np.flatnonzero(bodies)
        self.rows = self._members[:0]  # the bodies of the last observation
        self.mask = np.zeros(ROWS * len(STEPS), np.int8)
        self.first_rank = rank_of(search, goal)
        self.rank = self.first_rank
        self.best_rank = self.first_rank
        self.best: np.ndarray | None = None

    @property
    def is_done(self) -> bool:
        """Whether the goal is met, and has nothing to optimise beyond its thresholds."""
        return self.rank.met and not self.goal.open_ended

    def observe(self) -> Observation:
        """A larger part than `ROWS` shows its most urgent bodies, and as many others at random."""
        search = self.search
        rows = self._members
        if len(rows) > ROWS:
            draws = search.random.random(len(rows))
            keys = urgencies(search)[rows] * (1 + draws / 2)
            keys /= np.sqrt(1 + search.failures[rows] / (search.failures.mean() or 1.0))
            draws[np.argpartition(keys, -ROWS // 2)[-ROWS // 2 :]] = 2
            rows = rows[np.argpartition(draws, -ROWS)[-ROWS:]]
        self.rows = rows
        features = np.zeros((ROWS, len(FEATURES)), np.float32)
        features[: len(rows)] = describe(search, rows).clip(-FEATURE_LIMIT, FEATURE_LIMIT)
        mask = np.zeros((ROWS, len(STEPS)), np.int8)
        is_cells = (rows >= search.macros)[:, None]
        is_barred = (is_cells & MOVES_CLUSTER) | (search.in_array[rows, None] & _IS_JUMP)
        mask[: len(rows)] = self._kinds & ~is_barred
        self.mask = mask.ravel()
        return {"bodies": features, "action_mask": self.mask.copy()}

    def step(self, action: int) -> StepResult:
        """Make one step of the last observation. Its reward is the fall in the whole cost.

        A step is taken back if it adds to a missed constraint, or misses a goal that was met.
        """
        search = self.search
        row, kind = divmod(action, len(STEPS))
        before = self.rank
        began = search.work
        if search.step(int(self.rows[row]), STEPS[kind], self.bodies, self._region):
            after = rank_of(search, self.goal)
            if after.constraints > before.constraints or (before.met and not after.met):
                search.undo()
            else:
                self.rank = after
            if self.rank < self.best_rank:
                self.best_rank = self.rank
                self.best = search.bodies.copy()
        result = StepResult(cost_of(before) - cost_of(self.rank), search.gain, search.work - began)
        search.reprice_if_due()
        return result


def rank_of(search: PartSearch, goal: ResolvedGoal) -> Rank:
    """The goal's rank of the placement that the search holds."""
    figures = search.figures.items()
    return goal.rank_of({name: value * (1 + _ROUNDING.get(name, 0.0)) for name, value in figures})
