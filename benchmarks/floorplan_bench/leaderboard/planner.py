"""The planner as a placer, for the `goals` suite."""

import floorplan_env as fe
from planner_wrapper import Goal, Planner, StopCriteria

GOAL = Goal("Optimize critical-path timing", quality={"timing_slack_ps": 0})


class PlanningPlacer:
    """Closes timing within the area that the design's intent allows, from an empty die."""

    def __init__(self, policy: str) -> None:
        self._planner = Planner(policy=policy)

    def place(
        self, design: fe.Design, *, objective: str, seconds: float | None, seed: int
    ) -> fe.Placement:
        plan = self._planner.plan(GOAL, stop=StopCriteria(hard=[f"runtime_sec <= {seconds}"]))
        result = self._planner.execute(plan, design, seed=seed)
        return result.placement or result.start or fe.Placement(design, {})
