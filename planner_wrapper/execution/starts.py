"""The design, the placement and the goal that each episode of the planner's environments has."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym

import floorplan_env as fe
from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.repair import legalise
from floorplan_agents.rollout import Rollout
from floorplan_agents.task import DRAWN_SEEDS, TaskSet, TaskSource
from floorplan_env.errors import InputError
from floorplan_env.loading import Shaping, completed
from floorplan_env.model.placement import on_design
from floorplan_env.timing.defaults import is_clocked
from planner_wrapper.goals.goal import Goal
from planner_wrapper.goals.resolved import EvaluatedPlacement, ResolvedGoal

USUAL_GOAL = Goal(
    "Optimize critical-path timing", {"area_budget_pct": 5.0}, {"timing_slack_ps": -50}
)
UNCLOCKED_GOAL = Goal("Minimise wirelength")


class Start(NamedTuple):
    goal: ResolvedGoal
    first: EvaluatedPlacement
    seed: int  # for the episode's searches


class Starts:
    """Draws the starts of an environment, from the arguments that `OptionsEnv` describes."""

    def __init__(
        self,
        design: TaskSource,
        placement: fe.Placement | None,
        goal: Goal | str | None,
        shaping: Shaping,
    ) -> None:
        if unknown := sorted(shaping.keys() - Shaping.__optional_keys__):
            raise InputError(f"the environment has no option {unknown[0]!r}; see its docstring")
        if placement is not None and not isinstance(placement, fe.Placement):
            raise InputError(f"placement is {placement!r:.60}; give a Placement")
        source = design if placement is None else placement.design
        self._tasks = TaskSet.load(source, False, shaping)
        self._placements = {id(self._tasks.tasks[0]): placement}  # of the tasks of one design
        if goal is None:
            is_timed = all(is_clocked(task.design) for task in self._tasks.tasks)
            goal = USUAL_GOAL if is_timed else UNCLOCKED_GOAL
        self.goal = goal if isinstance(goal, Goal) else Goal(goal)
        self.current_intent: Callable[[], fe.Intent | None] = lambda: None

    def draw(self, env: gym.Env[Any, Any], seed: int | None) -> Start:
        """The design of this seed, or else of one from the environment's generator."""
        drawn = int(env.np_random.integers(*DRAWN_SEEDS))
        seed = drawn if seed is None else seed
        task = self._tasks.task_of(seed)
        design = fe.load_design(task.design_of(seed), intent=self.current_intent())
        start = greedy_start(design, self._placements.get(id(task)))
        if task.family is None:
            self._placements[id(task)] = start
        goal = ResolvedGoal.of(start, self.goal.objectives, self.goal.bounds)
        return Start(goal, goal.evaluate(start), drawn)


def greedy_start(design: fe.Design, given: fe.Placement | None) -> fe.Placement:
    """The given placement on this design, or else greedy's, legalised."""
    if given is not None:
        return completed(on_design(given, design))
    start = Rollout(GreedyPolicy(), options={}).place(design)
    return start if fe.grade(design, start).legal else legalise(start)
