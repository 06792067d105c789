"""The option `keep_room` of `Design-v1`: each thread's plans, and their part of a snapshot."""

import numpy as np

from floorplan_env.envs.engine import check_memory
from floorplan_env.envs.memory import ArraySpecs
from floorplan_env.kernels.candidates import columns, features
from floorplan_env.kernels.exact import records, reserve
from floorplan_env.kernels.exact.records import ExactOutput, ExactRules, ExactScratch, ExactState
from floorplan_env.kernels.exact.reserve import Lookahead, Plans
from floorplan_env.kernels.jit import LazyKernel
from floorplan_env.kernels.records import BOX, Array, Work

OTHER_CANDIDATES = 64  # that are tried when none of the short list keeps room
SAVED = ("headers", "moves", "padded")  # the rest of a plan follows from these


class RoomKeeper:
    """Filters the short lists of one thread's environments, after each call of their kernel."""

    kernel = LazyKernel(reserve.keep_room, also=(columns, features))

    def __init__(self, keep_room: str, work: Work, most: int, observations: ArraySpecs) -> None:
        self._environments = range(work.start, work.stop)
        self._wanted = 1 if keep_room == "first" else columns.LENGTH
        rows = len(self._environments) + 1
        specs: ArraySpecs = {
            "headers": ((rows,), reserve.PLAN),
            "moves": ((rows, most), records.MOVE),
            "padded": ((rows, most), BOX),
            "free": ((rows, 0), BOX),
            "before": ((rows, 0), BOX),
            "sorted": ((rows, reserve.SORTINGS, most), np.int64),
            "offers": ((rows, columns.LENGTH), reserve.OFFER),
        }
        check_memory(observations, specs)
        self._plans = Plans(**{key: np.zeros(*spec) for key, spec in specs.items()})
        self._lookahead: Lookahead | None = None

    def run(
        self,
        rules: ExactRules,
        state: ExactState,
        scratch: ExactScratch,
        out: ExactOutput,
        work: Work,
    ) -> None:
        if self._lookahead is None or self._lookahead.scratch is not scratch:
            self._lookahead = self._grown_to(scratch)
        self.kernel(rules, state, self._lookahead, out, work)

    def _grown_to(self, scratch: ExactScratch) -> Lookahead:
        """With as much room for free rectangles as the engine now has."""
        boxes = scratch.free.shape[1]
        for name in ("free", "before"):
            old = getattr(self._plans, name)
            grown = np.zeros((len(old), boxes), BOX)
            grown[:, : old.shape[1]] = old
            self._plans = self._plans._replace(**{name: grown})
        most = self._plans.moves.shape[1]
        return Lookahead(
            scratch=scratch,
            plans=self._plans,
            boxes=np.zeros((records.BOX_ROWS, boxes), BOX),
            queue=np.zeros(most + 1, np.int64),
            keys=np.zeros(most),
            others=np.zeros(OTHER_CANDIDATES, records.ENTRY),
            wanted=self._wanted,
        )

    def saved(self, e: int) -> dict[str, Array]:
        """Environment `e`'s plan, for a snapshot. It is empty if that is another thread's."""
        if e not in self._environments:
            return {}
        row = self._environments.index(e)
        return {f"plan_{name}": getattr(self._plans, name)[row : row + 1] for name in SAVED}

    def load(self, e: int, arrays: dict[str, Array]) -> None:
        """A snapshot may have no plan, or one with other padding."""
        if e not in self._environments:
            return
        row = self._environments.index(e)
        plans = self._plans
        plans.headers["found"][row] = False
        if "plan_headers" in arrays:
            most = min(plans.moves.shape[1], arrays["plan_moves"].shape[1])
            plans.headers[row] = arrays["plan_headers"][0]
            plans.moves[row, :most] = arrays["plan_moves"][0, :most]
            plans.padded[row, :most] = arrays["plan_padded"][0, :most]
