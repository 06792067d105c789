"""What an option is: when it may start, what it takes and gives, and what is expected of it."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from threading import Event
from typing import TYPE_CHECKING, Any

import floorplan_env as fe
from planner_wrapper.goals.resolved import EvaluatedPlacement, ResolvedGoal
from planner_wrapper.options.searches import Searches

if TYPE_CHECKING:
    from floorplan_agents.groups import Groups

TOOLS = ("timing", "placement", "clock")
ALIASES = {"iSTA": "timing", "iPL": "placement", "iCTS": "clock"}
VERIFY = "verify"  # the option that holds a placement to the whole goal
ROLL_BACK = "roll-back"  # the environment's own action, whose name no option may have
MAX_WORK = 10**15
MAX_COUNT = 10**6  # of the paths or macros that an input may ask for


@dataclass(frozen=True, eq=False)
class Situation:
    """The state that an option starts from.

    `mission` is the goal with its limits, and `standing` the current placement, evaluated against
    that. `facts` has the latest of each earlier output.

    With `macros_only`, the result's file holds no clusters. A placement is then judged with its
    clusters placed anew around its macros, so moving them gains nothing.
    """

    mission: ResolvedGoal
    standing: EvaluatedPlacement
    facts: Mapping[str, Any] = field(default_factory=dict)
    macros_only: bool = False
    searches: Searches = field(default_factory=Searches)

    @cached_property
    def arrays(self) -> "Groups":
        """The arrays of macros that built-in options keep whole."""
        return () if self.metrics["violations"] else self.searches.arrays_in(self.placement)

    @property
    def placement(self) -> fe.Placement:
        return self.standing.placement

    @property
    def metrics(self) -> Mapping[str, float]:
        return self.standing.metrics

    @property
    def design(self) -> fe.Design:
        return self.mission.design


@dataclass(frozen=True, eq=False)
class Call:
    """One run of an option, which should end within `work`.

    Once `cancelled` is set it should return its best so far at once, and that is kept.
    """

    situation: Situation
    inputs: Mapping[str, Any]  # every one that the option declares
    work: int
    seed: int
    cancelled: Event = field(default_factory=Event)
    seconds: float = math.inf  # until the run's time limit cancels it
    began: float = field(default_factory=time.monotonic)  # from when `seconds` counts


@dataclass(frozen=True, eq=False)
class Outcome:
    """What an option's `run` returns: any new placement, and its outputs.

    `outputs` are plain JSON values. `duration` is the work done, by default all of it.
    """

    placement: fe.Placement | None = None
    outputs: Mapping[str, Any] = field(default_factory=dict)
    duration: int | None = None


def _always(_: Situation) -> bool:
    """Always."""
    return True


@dataclass(frozen=True, eq=False)
class Option:
    """A tool that a plan's step calls, and an option in the sense of hierarchical RL.

    `run` is the inner policy, from a call to an `Outcome`. The call has `inputs`, `work`, `seed`,
    the `seconds` that the run has left, the event `cancelled` and the `situation`. `starts` says
    whether the option may start in a situation, which has the `placement`, its `standing.metrics`,
    the goal's limits as `mission`, and earlier outputs as `facts`.

    `inputs` gives each input's default, which fixes its type, and `outputs` each output's type.
    `needs` names outputs that an earlier option must have given. An option that `improves` any
    objective moves macros, and may stand in for another that improves the same. `expects` holds
    conditions on its effect, such as `violations == 0`, which the critic checks.

    `work` is its usual budget, or a function from a design to that. A call counts as hung
    `patience_sec` after several times its work. `prepare` loads whatever is slow; it counts towards
    the run's time, but not towards the patience.

    A user's option runs in a child process that lasts for the run. After a kill or a crash, the
    next call gets a new one, which runs `prepare` again. If `starts` gives no answer, the option is
    skipped from then on; if `work` gives none, the run ends.
    """

    name: str
    run: Callable[[Call], Outcome]
    tool: str = "placement"
    starts: Callable[[Situation], bool] = _always
    inputs: Mapping[str, Any] = field(default_factory=dict)
    outputs: Mapping[str, type] = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    improves: tuple[str, ...] = ()
    expects: tuple[str, ...] = ()
    work: int | Callable[[fe.Design], int] = 100_000
    patience_sec: float = 60.0
    prepare: Callable[[Situation], None] | None = None
    summary: str = ""
