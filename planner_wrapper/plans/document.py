"""Reading a plan's JSON."""

from typing import Any, NotRequired

from pydantic import ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict

from floorplan_env.errors import located, warn
from floorplan_env.formats.document import check_header, parse, validate
from planner_wrapper.goals.goal import Goal
from planner_wrapper.goals.stops import StopCriteria
from planner_wrapper.plans.plan import FORMAT, VERSION, Contract, Step, TypedPlan

_strict = with_config(ConfigDict(strict=True, extra="forbid"))


@_strict
class _Goal(TypedDict):
    target: str
    constraints: NotRequired[dict[str, float] | None]
    quality: NotRequired[dict[str, float] | None]


@_strict
class _Contract(TypedDict, total=False):
    inputs: dict[str, str]
    outputs: dict[str, str]
    expects: list[str]


@_strict
class _Step(TypedDict):
    id: str
    option: str
    tool: NotRequired[str | None]
    inputs: NotRequired[dict[str, Any]]
    depends_on: NotRequired[list[str]]
    when: NotRequired[str | None]
    repeat: NotRequired[bool]
    contract: NotRequired[_Contract | None]


@_strict
class _Plan(TypedDict):
    goal: _Goal
    steps: list[_Step]
    stop: NotRequired[dict[str, Any] | None]
    critic: NotRequired[dict[str, list[str]]]
    tools: NotRequired[list[str] | None]
    design_snapshot: NotRequired[str | None]


_PLAN = TypeAdapter(_Plan)


def from_text(text: str) -> TypedPlan:
    return _plan(parse(text, FORMAT, VERSION))


def from_dict(document: dict[str, Any]) -> TypedPlan:
    return _plan(check_header(document, FORMAT, VERSION))


def _plan(raw: dict[str, Any]) -> TypedPlan:
    fields = validate(_PLAN, raw)
    with located("goal"):
        goal = Goal(**fields["goal"])
    with located("stop"):
        stop = StopCriteria.of(fields.get("stop"))
    steps = tuple(_step(i, {**row}) for i, row in enumerate(fields["steps"]))
    tools = None if (names := fields.get("tools")) is None else tuple(names)
    plan = TypedPlan(goal, steps, stop, tools, fields.get("design_snapshot"))
    if fields.get("critic") not in (None, plan.critic.to_dict()):
        warn("the plan's critic follows from its goal, stops and steps, and is made anew from them")
    return plan


def _step(index: int, row: dict[str, Any]) -> Step:
    with located(f"steps[{index}]"):
        if row.get("contract") is not None:
            row["contract"] = Contract(**row["contract"])
        return Step(**row)
