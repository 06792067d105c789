"""A plan and its steps as frozen values, and the JSON file that holds one."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, NotRequired

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    InstanceOf,
    StrictBool,
    StrictStr,
    TypeAdapter,
    with_config,
)
from typing_extensions import TypedDict

from floorplan_env.errors import InputError, errors_prefixed, warn
from floorplan_env.files import StrPath, as_path, read_text, write_atomically
from floorplan_env.formats.document import check_header, dump, parse, validate
from floorplan_env.model.checks import check_type, set_frozen, tuple_of
from planner_wrapper.frozen import FieldRules, FrozenDict
from planner_wrapper.goals.conditions import Condition
from planner_wrapper.goals.goal import Goal
from planner_wrapper.goals.keys import describe_bound
from planner_wrapper.goals.stops import StopCriteria
from planner_wrapper.options.contract import Option
from planner_wrapper.workspace import checkpoint_of

FORMAT = "floorplan-plan"
VERSION = 1
VERDICTS = ("on-track", "deviation-detected", "goal-violated")


def names_of(what: str, given: Any) -> tuple[str, ...]:
    """Check a list of names. A single string stands for a list of one."""
    return tuple_of(str, what, [given] if isinstance(given, str) else given)


def _json_copy(what: str, given: Any) -> dict[str, Any]:
    """Copy a dict as JSON would give it back, refusing what JSON cannot hold."""
    try:
        copy: dict[str, Any] = json.loads(json.dumps({**given}, allow_nan=False))
    except (TypeError, ValueError, RecursionError):
        raise InputError(f"{what} is {given!r:.60}; give a dict of plain JSON values") from None
    return copy


@dataclass(frozen=True)
class Contract:
    """The names of the types that a step takes and gives, and what the critic `expects` of it."""

    inputs: Mapping[str, str] = field(default_factory=dict)
    outputs: Mapping[str, str] = field(default_factory=dict)
    expects: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for what in ("inputs", "outputs"):
            set_frozen(self, what, FrozenDict(_json_copy(what, getattr(self, what))))
        set_frozen(self, "expects", names_of("expects", self.expects))
        with errors_prefixed("expects"):
            for text in self.expects:
                Condition.parse(text)

    @classmethod
    def of(cls, option: Option) -> "Contract":
        return cls(
            {name: type(default).__name__ for name, default in option.inputs.items()},
            {name: kind.__name__ for name, kind in option.outputs.items()},
            option.expects,
        )

    def to_dict(self) -> dict[str, Any]:
        return {"inputs": {**self.inputs}, "outputs": {**self.outputs}, "expects": [*self.expects]}


def _printable(name: str) -> str:
    if not (name.strip() and name.isprintable()):
        raise ValueError("not a name")
    return name


_Name = Annotated[StrictStr, AfterValidator(_printable)]


class _StepRules(FieldRules):
    id: _Name = Field(description="a name")
    option: _Name = Field(description="a name")
    tool: _Name | None = Field(description="a name, or None")
    repeat: StrictBool = Field(description="True or False")
    contract: InstanceOf[Contract] | None = Field(description="a Contract, or None")


@dataclass(frozen=True)
class Step:
    """One call of an option, or with `repeat` as many as a soft stop allows.

    It waits for the steps that it `depends_on`, and is skipped unless `when` holds of the metrics
    and of those steps' outputs. Without a `tool` or a `contract`, the option's own count.
    """

    id: str
    option: str
    tool: str | None = None
    inputs: Mapping[str, Any] = field(default_factory=dict)
    depends_on: tuple[str, ...] = ()
    when: str | None = None
    repeat: bool = False
    contract: Contract | None = None

    def __post_init__(self) -> None:
        _StepRules.check(self)
        set_frozen(self, "inputs", FrozenDict(_json_copy("inputs", self.inputs)))
        set_frozen(self, "depends_on", names_of("depends_on", self.depends_on))
        if self.when is not None:
            with errors_prefixed("when"):
                set_frozen(self, "when", str(Condition.parse(self.when)))

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "option": self.option,
            "tool": self.tool,
            "inputs": _json_copy("inputs", self.inputs),
            "depends_on": list(self.depends_on),
            "when": self.when,
            "repeat": self.repeat,
            "contract": self.contract and self.contract.to_dict(),
        }


@dataclass(frozen=True)
class CriticBrief:
    """What the critic checks: `constraints` after each step, and `quality` too at the end."""

    constraints: tuple[str, ...]
    quality: tuple[str, ...]
    objectives: tuple[str, ...]  # for which no step may leave the placement worse
    expects: tuple[str, ...]  # as `step: condition`
    verdicts: tuple[str, ...] = VERDICTS

    def to_dict(self) -> dict[str, Any]:
        return {key: list(value) for key, value in vars(self).items()}


@dataclass(frozen=True)
class TypedPlan:
    """A goal, the steps that pursue it, and when to stop.

    `tools` limits the tools, and `design_snapshot` is `"current"` or `"checkpoint:NAME"`. A plan
    is checked before it runs.
    """

    goal: Goal
    steps: tuple[Step, ...]
    stop: StopCriteria = field(default_factory=StopCriteria)
    tools: tuple[str, ...] | None = None
    design_snapshot: str | None = None

    def __post_init__(self) -> None:
        check_type(Goal, "goal", self.goal)
        set_frozen(self, "steps", tuple_of(Step, "steps", self.steps))
        set_frozen(self, "stop", StopCriteria.of(self.stop))
        if self.tools is not None:
            set_frozen(self, "tools", names_of("tools", self.tools))
        checkpoint_of(self.design_snapshot)

    @property
    def result(self) -> "TypedPlan":
        """The plan itself, for code written against iEDA's interface."""
        return self

    @property
    def critic(self) -> CriticBrief:
        """What the critic checks. It is derived from the plan, so the two cannot disagree."""
        bounds = self.goal.bounds + self.stop.bounds
        hard = dict.fromkeys([*(describe_bound(b) for b in bounds if b.hard), "violations == 0"])
        return CriticBrief(
            tuple(hard),
            tuple(describe_bound(bound) for bound in bounds if not bound.hard),
            self.goal.objectives,
            tuple(f"{s.id}: {one}" for s in self.steps if s.contract for one in s.contract.expects),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": VERSION,
            "goal": self.goal.to_dict(),
            "steps": [step.to_dict() for step in self.steps],
            "stop": self.stop.to_dict(),
            "critic": self.critic.to_dict(),
            "tools": None if self.tools is None else list(self.tools),
            "design_snapshot": self.design_snapshot,
        }

    @staticmethod
    def from_dict(document: Mapping[str, Any]) -> "TypedPlan":
        """The plan that `to_dict` gave."""
        return _plan_from_json(check_header(_json_copy("the plan", document), FORMAT, VERSION))

    def save(self, path: StrPath) -> None:
        """Write the plan as JSON, atomically."""
        write_atomically(as_path(path), dump(FORMAT, VERSION, self.to_dict()).encode())

    @staticmethod
    def load(path: StrPath) -> "TypedPlan":
        """Read a plan that `save` wrote."""
        text = read_text(path := as_path(path))
        with errors_prefixed(path):
            return _plan_from_json(parse(text, FORMAT, VERSION))


# The shape of a plan's JSON file.
_strict = with_config(ConfigDict(strict=True, extra="forbid", defer_build=True))


@_strict
class _GoalJson(TypedDict):
    target: str
    constraints: NotRequired[dict[str, float] | None]
    quality: NotRequired[dict[str, float] | None]


@_strict
class _ContractJson(TypedDict, total=False):
    inputs: dict[str, str]
    outputs: dict[str, str]
    expects: list[str]


@_strict
class _StepJson(TypedDict):
    id: str
    option: str
    tool: NotRequired[str | None]
    inputs: NotRequired[dict[str, Any]]
    depends_on: NotRequired[list[str]]
    when: NotRequired[str | None]
    repeat: NotRequired[bool]
    contract: NotRequired[_ContractJson | None]


@_strict
class _PlanJson(TypedDict):
    goal: _GoalJson
    steps: list[_StepJson]
    stop: NotRequired[dict[str, Any] | None]
    critic: NotRequired[dict[str, list[str]]]
    tools: NotRequired[list[str] | None]
    design_snapshot: NotRequired[str | None]


_PLAN_JSON = TypeAdapter(_PlanJson)


def _plan_from_json(raw: dict[str, Any]) -> TypedPlan:
    fields = validate(_PLAN_JSON, raw)
    with errors_prefixed("goal"):
        goal = Goal(**fields["goal"])
    with errors_prefixed("stop"):
        stop = StopCriteria.of(fields.get("stop"))
    steps = tuple(_step_from_json(i, {**row}) for i, row in enumerate(fields["steps"]))
    tools = None if (names := fields.get("tools")) is None else tuple(names)
    plan = TypedPlan(goal, steps, stop, tools, fields.get("design_snapshot"))
    if fields.get("critic") not in (None, plan.critic.to_dict()):
        warn("the plan's critic follows from its goal, stops and steps, and is made anew from them")
    return plan


def _step_from_json(index: int, row: dict[str, Any]) -> Step:
    with errors_prefixed(f"steps[{index}]"):
        if row.get("contract") is not None:
            row["contract"] = Contract(**row["contract"])
        return Step(**row)
