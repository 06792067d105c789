"""The planner as an agent of the suites that have goals."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from floorplan_env import Design, Placement
from floorplan_env.errors import check_choice
from planner_wrapper import Goal, Planner, Step, StopCriteria, TypedPlan
from planner_wrapper.options.library import BUILT_IN, library
from planner_wrapper.planner import POLICY_NAMES

# Those that can be repeated on a legal placement.
CONSTANT_OPTIONS = tuple(one.name for one in BUILT_IN if set(one.improves) - {"legality"})
UNENDING = 10**6  # calls or rounds, so that only the time ends a run


@dataclass
class PlanningPlacer:
    """From an empty die, it closes timing within the limits. With an `option`, it repeats that."""

    planner: Planner
    option: str | None = None
    limits: Mapping[str, float] = field(default_factory=dict)

    def set_limits(self, limits: Mapping[str, float]) -> None:
        self.limits = limits

    def plan(self, seconds: float | None) -> TypedPlan:
        goal = Goal("Optimize critical-path timing", quality={"timing_slack_ps": 0, **self.limits})
        hard = [f"runtime_sec <= {seconds}", f"tool_calls <= {UNENDING}"]
        if self.option is None:
            return self.planner.plan(goal, stop=StopCriteria(hard))
        option = library()[self.option]
        before = [Step("groups", "cluster-netlist")] if option.needs else []
        after = tuple(step.id for step in before)
        # A step that states its inputs is run as it is written.
        step = Step(option.name, option.name, inputs=option.inputs, depends_on=after, repeat=True)
        return TypedPlan(goal, (*before, step), StopCriteria(hard, rounds=UNENDING))

    def place(
        self, design: Design, *, objective: str, seconds: float | None, seed: int
    ) -> Placement:
        result = self.planner.execute(self.plan(seconds), design, seed=seed)
        return result.placement or result.start or Placement(design, {})


def planner_named(name: str) -> PlanningPlacer:
    """By what follows `planner:`, which is a policy, a constant option, or nothing."""
    if name in CONSTANT_OPTIONS:
        return PlanningPlacer(Planner(policy="plan", recovery=False), name)
    if name:
        check_choice("what follows planner:", name, (*POLICY_NAMES, *CONSTANT_OPTIONS))
    return PlanningPlacer(Planner(policy=name) if name else Planner())
