"""What a placer that proves bounds can claim of a design that it placed with routing margins."""

import math
from typing import Any

from floorplan_agents.deadline import Deadline
from floorplan_agents.exact.placer import DEFAULT_SECONDS, PROOF_GAP
from floorplan_agents.placing import place
from floorplan_agents.protocols import Placer
from floorplan_env import Design, Placement
from floorplan_env.formats.lefdef.margins import with_margins
from floorplan_env.measures import measure

BOUND_SHARE = 0.25  # of the time on a DEF, for a bound that ignores the margins


class Proof:
    """A bound found with margins does not hold for the user's design, so it is found without."""

    def __init__(self, placer: Placer) -> None:
        self._placer: Any = placer
        self._bound: float | None = None

    def prepare(
        self, design: Design, objective: str, seconds: float | None, seed: int
    ) -> float | None:
        """Call this before placing, and then place in the seconds that it gives."""
        if with_margins(Placement(design, {})).design is design:
            return seconds
        budget = DEFAULT_SECONDS if seconds is None else seconds
        deadline = Deadline(budget)
        place(self._placer, design, objective, BOUND_SHARE * budget, seed)
        self._bound = self._placer.report["bound"]
        return max(deadline.left, (1 - BOUND_SHARE) * budget)

    @property
    def is_proven_with_margins(self) -> bool:
        return bool(self._placer.report.get("proven"))

    def summary(self, placement: Placement) -> dict[str, Any]:
        """`proven`, `bound` and `pitch`, for the placement as it is delivered."""
        report = self._placer.report
        claims = {key: report[key] for key in ("proven", "bound", "pitch") if key in report}
        if self._bound is None or not claims:
            return claims
        measured = measure(placement)
        at_bound = math.isclose(measured[report["objective"]], self._bound, rel_tol=PROOF_GAP)
        return claims | {"proven": measured.grade.legal and at_bound, "bound": self._bound}
