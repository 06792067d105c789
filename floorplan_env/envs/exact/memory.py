"""The arrays of the exact engines: the episodes' state, and each thread's working memory."""

import numpy as np

from floorplan_env.envs.exact.options import ExactOptions
from floorplan_env.envs.memory import ArraySpecs
from floorplan_env.kernels.candidates.columns import LENGTH, OUTLOOK
from floorplan_env.kernels.exact import records
from floorplan_env.kernels.exact.records import SKIP, ExactScratch
from floorplan_env.kernels.exact.refine import EARLIER
from floorplan_env.kernels.exact.short_list import MOST_STOPS
from floorplan_env.kernels.exact.wiring import TERM_ROWS
from floorplan_env.kernels.records import BOX, ROW, Work
from floorplan_env.kernels.simd import LANES

FREE_PER_MACRO = 4  # free rectangles that there is room for at first


def state_specs(options: ExactOptions, count: int, nets: int) -> ArraySpecs:
    """The arrays of `ExactState`, for designs of up to so many nets."""
    most = options.max_macros
    refines = options.designs.recipe.refines
    group = options.max_group if refines else 1
    return {
        "episodes": ((count,), records.EPISODE),
        "actions": ((count, group), records.ACTION),
        "moves": ((count, most), records.MOVE),
        "padded": ((count, most), BOX),
        "sequence": ((count, most), np.int64),
        "rows": ((count, most * ROW), np.float32),
        "net_boxes": ((count, nets), BOX),
        "lists": ((count, LENGTH), records.ENTRY),
        "earlier": ((count, EARLIER), records.EPISODE),
        "lifted": ((count, max(most, group + 1)), records.MOVE),
        "best": ((count, most * refines), records.MOVE),
    }


def first_boxes(options: ExactOptions) -> int:
    return options.max_macros * FREE_PER_MACRO + LENGTH


class ThreadMemory:
    """One thread's `scratch`, which is replaced as the designs and their free space grow."""

    def __init__(self, options: ExactOptions, work: Work) -> None:
        self._options = options
        self._work = work
        self.scratch = self._new_scratch(first_boxes(options), 0)

    def make_room(self, boxes: int = 0, nets: int = 0) -> None:
        """For so many obstacles or free rectangles, and so many nets. The free space is kept."""
        old = self.scratch
        had = old.free.shape[1]
        if boxes > had or nets > len(old.waiting):
            self.scratch = self._new_scratch(max(boxes, had), max(nets, len(old.waiting)))
            self.scratch.free[:, :had] = old.free

    def _new_scratch(self, boxes: int, nets: int) -> ExactScratch:
        most = self._options.max_macros
        return ExactScratch(
            free=np.zeros((self._work.stop - self._work.start, boxes), BOX),
            boxes=np.zeros((records.BOX_ROWS, boxes), BOX),
            repeats=np.full(len(self._work.commands), SKIP),
            overflowed=np.zeros(1, np.bool_),
            terms=np.zeros((TERM_ROWS, nets + 2 * LANES)),
            stops=np.zeros((4, MOST_STOPS), records.STOP),
            outlook=np.zeros(1, OUTLOOK),
            ties=np.zeros(most),
            waiting=np.zeros(nets, np.int64),
            tied=np.zeros(most + 1, np.int64),
            columns=np.zeros(self._options.columns),
            trades=np.zeros(LENGTH + 1, records.TRADE),
            spare=np.zeros(1, records.ENTRY),
        )
