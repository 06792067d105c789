"""The script by which a plan's repeating step uses the options for large designs."""

from typing import ClassVar

from floorplan_agents.protocols import EnvOptions, Observation
from planner_wrapper.execution import candidates
from planner_wrapper.execution.candidates import EFFORTS, SLOTS, SUBJECTS, Slot
from planner_wrapper.learned.networks import VERIFY_ACTION, is_finished
from planner_wrapper.options.targets import PATHS, REGION
from planner_wrapper.plans.drafting import USUAL_OPTIONS

DRAFTS_SHARE = 0.3  # of the work that is left, that several drafts may take


class ScriptedPolicy:
    """A policy of `Options-v1` that places coarse to fine once, and then refines parts.

    It repeats a candidate while that gains, and else takes the next in turn.
    """

    env_options: ClassVar[EnvOptions] = {"candidates": True}

    def __init__(self) -> None:
        self._turn = 0

    def act(self, observation: Observation) -> int:
        mask = observation["action_mask"]
        first = len(mask) - candidates.COUNT
        if is_finished(observation):
            return VERIFY_ACTION
        progress = observation["progress"]
        wanted = [
            name for i, name in enumerate(SUBJECTS) if progress[i] or progress[len(SUBJECTS) + i]
        ]

        def row_of(slot: Slot, effort: float = 1.0) -> int:
            return SLOTS.index(slot) * len(EFFORTS) + EFFORTS.index(effort)

        def column(row: int, name: str) -> float:
            return float(observation["candidates"][row, candidates.column(name)])

        draft = Slot("coarse-to-fine", number=3.0)
        if mask[first + row_of(draft)] and not column(row_of(draft), "option_calls"):
            several = row_of(draft, EFFORTS[-1])
            fits = column(several, "share_of_left") <= DRAFTS_SHARE
            return first + (several if fits else row_of(draft))

        turns = [Slot("refine-part"), Slot("refine-part", PATHS, 2), Slot("refine-part", REGION, 0)]
        turns += [Slot("refine-part"), Slot("move-cluster")]
        if "timing" not in wanted:
            turns += [Slot(USUAL_OPTIONS[name]) for name in wanted]
        rows = ([row_of(slot), row_of(slot, EFFORTS[0])] for slot in turns)
        allowed = [min(pair, key=lambda row: -mask[first + row]) for pair in rows]
        allowed = [row for row in allowed if mask[first + row]]
        if not allowed:  # the placement is illegal, or nothing can move
            return int(mask.argmax())
        is_idle = progress[2 * len(SUBJECTS) + list(candidates.PROGRESS).index("idle")] > 0
        self._turn += int(is_idle)
        return first + allowed[self._turn % len(allowed)]
