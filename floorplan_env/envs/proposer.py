"""What the short list adds to the engine: its observations, and the actions that it stands for."""

from collections.abc import Callable

import numpy as np

from floorplan_env.kernels.candidates.layout import (
    LENGTH,
    CandidateScratch,
    ShortLists,
    make_candidate_scratch,
)
from floorplan_env.kernels.candidates.propose import propose
from floorplan_env.kernels.jit import compile_entry
from floorplan_env.kernels.layout import Array, Output, Rules, Scratch, State, Work

_kernel: Callable[..., None] | None = None


class Proposer:
    """Stands in for the compiled `advance`. With `numbered`, actions are places on the list."""

    def __init__(self, advance: Callable[..., None], listed: Array, numbered: bool) -> None:
        self._advance, self._listed, self._numbered = advance, listed, numbered
        self._buffers: dict[int, CandidateScratch] = {}  # by each thread's first environment

    def __call__(
        self, rules: Rules, state: State, scratch: Scratch, output: Output, work: Work
    ) -> None:
        global _kernel
        mask = output.action_mask
        cells = output._replace(action_mask=mask[:0]) if self._numbered else output
        self._advance(rules, state, scratch, cells, work)

        if work.start not in self._buffers:
            self._buffers[work.start] = make_candidate_scratch(rules)
        lists = ShortLists(self._buffers[work.start], self._listed, output.candidates)
        _kernel = _kernel or compile_entry(propose, (rules, state, scratch, lists, work))
        _kernel(rules, state, scratch, lists, work)

        share = slice(work.start, work.stop)
        actions = self._listed[share]
        if self._numbered:
            actions = np.where(actions < 0, -1, np.arange(LENGTH))
            if mask.size:
                mask.reshape(-1, LENGTH)[share] = actions >= 0
        if output.candidate_actions.size:
            output.candidate_actions.reshape(-1, LENGTH)[share] = actions
