"""The planner, and the design intent that it works under and cannot edit.

Importing the package registers `Floorplan/Options-v0`. The names below and those of `readers` are
public; other modules are internal.
"""

import gymnasium as _gym

from planner_wrapper.execution.result import PlanResult
from planner_wrapper.goals.goal import Goal
from planner_wrapper.goals.stops import StopCriteria
from planner_wrapper.intent.records import AuditEntry, IntentProposal, IntentVersion
from planner_wrapper.intent.store import IntentStore
from planner_wrapper.options.contract import Option, Outcome
from planner_wrapper.options.placing import placing_option
from planner_wrapper.options.subenv import sub_environment
from planner_wrapper.pinning import PinIntent
from planner_wrapper.planner import Planner
from planner_wrapper.plans.plan import Step, TypedPlan
from planner_wrapper.workspace import Workspace

__all__ = [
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
    "placing_option",
    "sub_environment",
]

_gym.register(
    "Floorplan/Options-v0",
    entry_point="planner_wrapper.execution.env:OptionsEnv",
    order_enforce=False,
    disable_env_checker=True,
)
