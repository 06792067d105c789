"""The script by which a plan's repeating step uses the options for large designs."""

from typing import ClassVar

from floorplan_agents.protocols import EnvOptions, Observation
from planner_wrapper.execution import candidates
from planner_wrapper.execution.candidates import EFFORTS, PROGRESS, SLOTS, SUBJECTS, Slot, column
from planner_wrapper.learned.networks import VERIFY_ACTION, is_finished, last_resort
from planner_wrapper.options.targets import PATHS, REGION
from planner_wrapper.plans.drafting import USUAL_OPTIONS

DRAFT = Slot("coarse-to-fine", number=3.0)
DRAFTS_SHARE = 0.3  # of the work that is left, that several drafts may take
TURNS = (
    Slot("refine-part"),
    Slot("refine-part", PATHS, 2),
    Slot("refine-part", REGION, 0),
    Slot("refine-part"),
    Slot("move-cluster"),
)
_IDLE = 2 * len(SUBJECTS) + list(PROGRESS).index("idle")


class ScriptedPolicy:
    """A policy of `Options-v1` that places coarse to fine once, and then refines parts.

    It repeats a candidate while that gains, and else takes the next in turn. Once timing is
    closed, the usual option for whatever else is wanted gets a turn too.
    """

    env_options: ClassVar[EnvOptions] = {"candidates": True}

    def __init__(self) -> None:
        self._turn = 0

    def act(self, observation: Observation) -> int:
        if is_finished(observation):
            return VERIFY_ACTION
        first = len(observation["action_mask"]) - candidates.COUNT
        mask = observation["action_mask"][first:]
        rows = observation["candidates"]
        if mask[_row(DRAFT)] and not rows[_row(DRAFT), column("option_calls")]:
            several = _row(DRAFT, EFFORTS[-1])
            fits = rows[several, column("share_of_left")] <= DRAFTS_SHARE
            return first + (several if fits else _row(DRAFT))

        progress = observation["progress"]
        is_wanted = progress[: 2 * len(SUBJECTS)].reshape(2, -1).sum(axis=0)
        wanted = [name for name, flag in zip(SUBJECTS, is_wanted, strict=True) if flag]
        turns = list(TURNS)
        if "timing" not in wanted:
            turns += [Slot(USUAL_OPTIONS[name]) for name in wanted]
        usual = [_row(slot) if mask[_row(slot)] else _row(slot, EFFORTS[0]) for slot in turns]
        if not (allowed := [row for row in usual if mask[row]]):
            return last_resort(observation["action_mask"])
        self._turn += int(progress[_IDLE] > 0)
        return first + allowed[self._turn % len(allowed)]


def _row(slot: Slot, effort: float = 1.0) -> int:
    return SLOTS.index(slot) * len(EFFORTS) + EFFORTS.index(effort)
