"""What the Expert tier adds to the engine: planted designs, and each score's gap to the optimum.

Its generator is a kernel of its own, which the other tiers neither compile nor call.
"""

from collections.abc import Callable

import numpy as np

from floorplan_env.envs.options import Options
from floorplan_env.grader import grade
from floorplan_env.kernels.jit import compile_entry
from floorplan_env.kernels.layout import Output, Rules, Scratch, State, Tiling, Work
from floorplan_env.kernels.planted import make_tiling, renew
from floorplan_env.model.binding import bare
from floorplan_env.planted import planted_placement

_kernel: Callable[..., None] | None = None


class Optima:
    """Stands in for the compiled `advance`, and keeps `gaps` up to date."""

    def __init__(self, advance: Callable[..., None], options: Options, count: int) -> None:
        solution = planted_placement(bare(options.design))
        assert solution is not None
        self._advance = advance
        self._scores = np.full(count, grade(solution.design, solution).score)
        self._tilings: dict[int, Tiling] = {}  # by each thread's first environment
        self.gaps = np.zeros(count)

    def __call__(
        self, rules: Rules, state: State, scratch: Scratch, output: Output, work: Work
    ) -> None:
        global _kernel
        if rules.varies:
            if work.start not in self._tilings:
                self._tilings[work.start] = make_tiling(len(scratch.source.macros), rules.x.cells)
            arguments = rules, state, scratch, (self._tilings[work.start], self._scores), work
            _kernel = _kernel or compile_entry(renew, arguments)
            _kernel(*arguments)
        self._advance(rules, state, scratch, output, work)
        share = slice(work.start, work.stop)
        # The two scores are summed in different orders, so an optimal one may differ by a bit.
        np.maximum(self._scores[share] - state.episodes["score"][share], 0.0, out=self.gaps[share])
