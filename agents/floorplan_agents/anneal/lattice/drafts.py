"""Drafts as the starts of cycles that only shorten wires.

Annealing moves one macro at a time, so it freezes the overall arrangement early and by chance. A
draft's descent moves all at once. It finds a better one, and leaves the details to annealing.
"""

import math
from threading import Event

import numpy as np

from floorplan_agents.anneal.budget import ChainBudget
from floorplan_agents.anneal.lattice.model import LatticeModel
from floorplan_agents.drafting import is_draftable
from floorplan_agents.drafting.descent import Descent
from floorplan_agents.drafting.schedule import WIRES
from floorplan_agents.drafting.tables import DraftTables
from floorplan_agents.rough import LARGE
from floorplan_env.kernels.records import Array

FEWEST_MACROS = 45  # with fewer, annealing alone does about as well
MOST_OBSTACLES = 0.1  # for each macro. More of them jam a draft
DRAFT_SHARE = 0.45  # of a cycle, at most
LATEST_SHARE = 0.7  # after which one whose iterations are too slow for that is cut off
MOVES_PER_STEP = 0.6  # that take as long as one macro's step in an iteration of the descent
FEWEST_ITERATIONS = 200  # below which a draft is not worth its moves
MOST_ITERATIONS = 8_000
MOST_CARE = 2.0  # for a draft's rough start, in which order takes longer to cross a wider design


def suits_drafts(model: LatticeModel) -> bool:
    """A draft places all macros that can move, and knows neither constraints nor held clusters."""
    design = model.design
    return (
        not (model.costs.area or model.start.macros or design.clusters or design.constraints)
        and len(model.macros) == sum(not macro.fixed for macro in design.macros)
        and len(model.macros) >= FEWEST_MACROS
        and len(model.obstacles) <= MOST_OBSTACLES * len(model.macros)
        and len(model.problem.nets) > 0
        and is_draftable(design)
    )


class DraftMaker:
    """Makes a new draft for each cycle. Chains may share one."""

    def __init__(self, model: LatticeModel) -> None:
        self._model = model
        self._tables = DraftTables(model.design)
        self._moves_per_iteration = MOVES_PER_STEP * len(model.macros)
        self._care = min(math.sqrt(len(model.macros) / LARGE), MOST_CARE)

    def fits(self, budget: ChainBudget, share: float) -> bool:
        """Whether a cycle of this share of the budget is long enough to begin with a draft."""
        return self._iterations(budget, share) >= FEWEST_ITERATIONS

    def bodies(
        self, random: np.random.Generator, budget: ChainBudget, share: float, stop: Event
    ) -> Array:
        """A new draft, for a cycle of this share of the budget. Its macros overlap a little."""
        deadline = budget.deadline.at(budget.used + DRAFT_SHARE * share)
        latest = budget.deadline.at(budget.used + LATEST_SHARE * share)
        iterations = MOST_ITERATIONS
        if not deadline.limited:
            iterations = min(iterations, self._iterations(budget, share))
            budget.moves_made += round(iterations * self._moves_per_iteration)
        descent = Descent(self._tables, WIRES, int(random.integers(2**63)), self._care)
        descent.run(iterations, deadline, gives_up=lambda: stop.is_set() or latest.passed)
        return self._model.bodies(descent.placement())

    def _iterations(self, budget: ChainBudget, share: float) -> int:
        return round(DRAFT_SHARE * share * budget.moves / self._moves_per_iteration)
