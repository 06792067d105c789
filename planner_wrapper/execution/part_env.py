"""`Floorplan/Part-v0`: the sub-environment that the inner policy of `refine-part` plays."""

from collections.abc import Callable
from typing import Any, Unpack

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import floorplan_env as fe
from floorplan_agents.anneal.parts import FEATURES, STEPS
from floorplan_agents.protocols import Observation
from floorplan_agents.task import TaskSource
from floorplan_env.errors import EpisodeError, InputError
from floorplan_env.kernels.records import Array
from floorplan_env.limits import MAX_SEED, checked_int
from floorplan_env.loading import Shaping
from floorplan_env.model.placement import on_design
from planner_wrapper.execution.env import MAX_CALLS, checked_action
from planner_wrapper.execution.starts import Starts
from planner_wrapper.goals.goal import Goal
from planner_wrapper.options.contract import Situation
from planner_wrapper.options.hierarchical import REFINE_PART
from planner_wrapper.options.part import FEATURE_LIMIT, ROWS, Part
from planner_wrapper.options.read_back import is_from_def
from planner_wrapper.options.searches import Searches, StepResult
from planner_wrapper.options.targets import Target, drawn_target

NO_STEP = StepResult(0.0, 0.0, 0.0)


class PartEnv(gym.Env[Observation, Any]):
    """Improve one part of a whole placement, by choosing where and how to anneal it.

    `design`, `placement`, `goal`, `keep_arrays` and `shaping` are as for `Options-v1`. A part is a
    view of the whole design, so a reset copies nothing. Each reset draws a subsystem, a region or
    some critical paths, or takes `options={"target": ...}` in the form that `refine-part` takes.

    The placement carries over from part to part. It starts afresh, on a new design if there are
    several, at a reset with a seed, after `parts` episodes, and once the goal is met.

    **Action.** `10 * row + kind`: make one kind of step around the body in that row. A step anneals
    the nearest bodies of the part, after any move of a whole cluster, and is kept only if it gains.
    A masked action changes nothing.

    **Observation.**

    - `bodies` (32, 20): the features of the part's macros and cell clusters, and zeros below them.
      A larger part shows its 16 most urgent bodies, and 16 others at random.
    - `action_mask` (320,): which steps each row allows.

    **Reward.** The exact fall in the whole placement's cost. That is the sum of the shares by which
    it misses the bounds of the goal and of the intent, plus a tenth of the goal's objectives.

    **Ending.** The episode terminates when the goal is met and has nothing else to optimise, and is
    truncated after `max_steps` steps.

    **Info.** The `target`, whether the goal is `met`, the step's `duration` in units of work, and
    its `gain` in a smoother cost of what the goal lacks, a denser signal than the reward.
    """

    metadata = {"render_modes": []}  # noqa: RUF012

    def __init__(
        self,
        design: TaskSource = "soc::200",
        placement: fe.Placement | None = None,
        goal: Goal | str | None = None,
        max_steps: int = 16,
        parts: int = 64,
        keep_arrays: bool = True,
        **shaping: Unpack[Shaping],
    ) -> None:
        self._starts = Starts(design, placement, goal, shaping)
        self._searches = Searches(keeps_arrays=keep_arrays)
        self.max_steps = checked_int("max_steps", max_steps, 1, MAX_CALLS)
        self._parts = checked_int("parts", parts, 1, MAX_CALLS)
        self._parts_left = 0
        self._steps_left = 0
        self._part: Part | None = None
        self.action_space = spaces.Discrete(ROWS * len(STEPS))
        shape = ROWS, len(FEATURES)
        self.observation_space = spaces.Dict(  # type: ignore[assignment]
            bodies=spaces.Box(-FEATURE_LIMIT, FEATURE_LIMIT, shape, np.float32),
            action_mask=spaces.Box(0, 1, (ROWS * len(STEPS),), np.int8),
        )

    def follow_intent(self, current_intent: Callable[[], fe.Intent]) -> None:
        """Ask for the intent whenever the placement starts afresh. `PinIntent` calls this."""
        self._starts.current_intent = current_intent

    @property
    def part(self) -> Part:
        if self._part is None:
            raise EpisodeError("the environment has not been reset; call reset() first")
        return self._part

    @property
    def design(self) -> fe.Design:
        return self.part.goal.design

    @property
    def placement(self) -> fe.Placement:
        """The whole placement, as it now stands."""
        return on_design(self.part.search.placement, self.design)

    @property
    def names(self) -> list[str]:
        """The names of the bodies in the rows of the last observation."""
        bodies = self.design.macros + self.design.clusters
        return [bodies[row].name for row in self.part.rows]

    def action_masks(self) -> Array:
        return self.part.mask.copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        if options and options.keys() != {"target"}:
            raise InputError(f"reset takes only the option 'target', not {options!r:.60}")
        super().reset(seed=None if seed is None else checked_int("seed", seed, 0, MAX_SEED))
        if seed is None and self._parts_left and not self.part.is_done:
            search = self.part.search
            goal = self.part.goal
            parts_left = self._parts_left
        else:
            goal, first, drawn = self._starts.draw(self, seed)
            if not REFINE_PART.starts(Situation(goal, first)):
                raise InputError(
                    f"{goal.design.name}: has no part to refine; give a legal placement of a "
                    "design that has nets and a movable macro"
                )
            search = self._searches.new_search(goal, first.placement, is_from_def(goal.design))
            search.seed(drawn)
            parts_left = self._parts
        if options:
            target = Target.parse(options["target"], goal.design)
        else:
            target = drawn_target(search, self.np_random)
        if not (bodies := target.bodies(search)).any():
            raise InputError(f"nothing can move in the target {target}; choose another")
        self._target = str(target)
        self._part = Part(search, goal, bodies, target.region)
        self._parts_left = parts_left - 1
        self._steps_left = self.max_steps
        return self._part.observe(), self._info(NO_STEP)

    def checked(self, action: Any) -> int:
        """The action as an index, or an `InputError` if it is out of range."""
        return checked_action(action, ROWS * len(STEPS))

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        part = self.part
        if not self._steps_left:
            raise EpisodeError("the episode has ended; call reset() before the next step")
        index = self.checked(action)
        result = part.step(index) if part.mask[index] else NO_STEP
        terminated = part.is_done
        self._steps_left = 0 if terminated else self._steps_left - 1
        truncated = not (terminated or self._steps_left)
        return part.observe(), result.reward, terminated, truncated, self._info(result)

    def _info(self, result: StepResult) -> dict[str, Any]:
        info = {"target": self._target, "met": self.part.rank.met}
        info |= {"duration": round(result.work), "gain": result.gain}
        intent = self.design.intent
        return info | ({"intent": intent.hash} if intent else {})
