"""The planner, and the design intent that it works under and cannot edit.

Importing the package registers `Floorplan/Options-v1`, `Options-v0` and `Part-v0`. The names below
and those of `readers` are public; other modules are internal.
"""

import gymnasium as _gym

from planner_wrapper.execution.result import PlanResult
from planner_wrapper.goals.goal import Goal
from planner_wrapper.goals.stops import StopCriteria
from planner_wrapper.intent.records import AuditEntry, IntentProposal, IntentVersion
from planner_wrapper.intent.store import IntentStore
from planner_wrapper.learned.policy import load_policy
from planner_wrapper.options.contract import Option, Outcome
from planner_wrapper.options.placing import placing_option
from planner_wrapper.options.subenv import sub_environment
from planner_wrapper.pinning import PinIntent
from planner_wrapper.planner import Planner
from planner_wrapper.plans.plan import Step, TypedPlan
from planner_wrapper.report.animation import Animation
from planner_wrapper.workspace import Workspace

__all__ = [
    "Animation",
    "AuditEntry",
    "Goal",
    "IntentProposal",
    "IntentStore",
    "IntentVersion",
    "Option",
    "Outcome",
    "PinIntent",
    "PlanResult",
    "Planner",
    "Step",
    "StopCriteria",
    "TypedPlan",
    "Workspace",
    "load_policy",
    "placing_option",
    "sub_environment",
]

for _name, _single, _batch, _kwargs in (
    ("Options-v0", "env:OptionsEnv", "OptionsVectorEnv", {}),
    (
        "Options-v1",
        "env:OptionsEnv",
        "OptionsVectorEnv",
        {"design": "soc::200", "candidates": True, "budget": 1_000_000},
    ),
    ("Part-v0", "part_env:PartEnv", "PartVectorEnv", {}),
):
    _gym.register(
        f"Floorplan/{_name}",
        entry_point=f"planner_wrapper.execution.{_single}",
        vector_entry_point=f"planner_wrapper.execution.batched:{_batch}",
        kwargs=_kwargs,
        order_enforce=False,
        disable_env_checker=True,
    )
