"""Checks a plan against the options that it calls, before it runs."""

from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from floorplan_env.errors import InputError, errors_prefixed, suggestion
from planner_wrapper.goals.conditions import Condition
from planner_wrapper.goals.metrics import GOAL_METRICS
from planner_wrapper.goals.stops import GAINS
from planner_wrapper.options.contract import VERIFY, Option
from planner_wrapper.options.library import allowed_tools
from planner_wrapper.plans.plan import Contract, Step, TypedPlan

MAX_STEPS = 1000


def check_plan(plan: TypedPlan, options: Mapping[str, Option]) -> None:
    """Refuse unknown names, cycles, missing tools, and inputs or contracts that do not fit."""
    if not isinstance(plan, TypedPlan):
        raise InputError(f"the plan is {plan!r:.60}; give what planner.plan() returns")
    if not 0 < len(plan.steps) <= MAX_STEPS:
        raise InputError(f"the plan has {len(plan.steps):,} steps; give 1 to {MAX_STEPS:,}")
    tools = allowed_tools(plan.tools)
    steps = {step.id: step for step in plan.steps}
    for step in plan.steps:
        with errors_prefixed(f"step {step.id!r}"):
            if steps[step.id] is not step or plan.steps.count(step) > 1:
                raise InputError("two steps have this id; rename one")
            _check_known("the option", step.option, options)
            for other in step.depends_on:
                _check_known("the dependency", other, steps)

    given: dict[str, dict[str, type]] = {}  # by each step and those before it
    for step in _in_dependency_order(plan.steps, steps):
        option = options[step.option]
        earlier = {name: kind for other in step.depends_on for name, kind in given[other].items()}
        with errors_prefixed(f"step {step.id!r}"):
            _check_tool(step, option, tools)
            _check_inputs(step, option)
            _check_needs(option, earlier, options)
            if step.when:
                _check_known(
                    "in when, the name", Condition.parse(step.when).name, _comparable_names(earlier)
                )
            if step.contract:
                _check_contract(step.contract, option)
        given[step.id] = {**earlier, **option.outputs}


def _check_known(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        remedy = f"choose from {', '.join(known):.400}" if known else "remove it"
        raise InputError(f"{what} {name!r} is unknown{suggestion(name, list(known))}; {remedy}")


def _in_dependency_order(steps: Sequence[Step], by_id: Mapping[str, Step]) -> list[Step]:
    try:
        order = TopologicalSorter({step.id: step.depends_on for step in steps}).static_order()
        return [by_id[name] for name in order]
    except CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise InputError(f"steps wait for each other, {cycle}; remove a dependency") from None


def _check_tool(step: Step, option: Option, tools: Collection[str]) -> None:
    if step.tool is not None and allowed_tools([step.tool]) != {option.tool}:
        raise InputError(f"{option.name} is of the {option.tool} tool, not {step.tool}; correct it")
    if option.tool not in tools and option.name != VERIFY:
        raise InputError(f"it needs the {option.tool} tool; add that to the tool capabilities")


def _check_inputs(step: Step, option: Option) -> None:
    for name, value in step.inputs.items():
        _check_known("the input", name, option.inputs)
        if not _fits(value, default := option.inputs[name]):
            raise InputError(
                f"the input {name} is {value!r:.60}; give a value of the type "
                f"{type(default).__name__}, such as {default!r:.60}"
            )


def _fits(value: Any, default: Any) -> bool:
    return type(value) is type(default) or (type(value), type(default)) == (int, float)


def _check_needs(option: Option, earlier: Collection[str], options: Mapping[str, Option]) -> None:
    for fact in option.needs:
        if fact not in earlier:
            givers = [other.name for other in options.values() if fact in other.outputs]
            raise InputError(
                f"{option.name} needs {fact}, which no step before it gives; "
                f"make it depend on a step of {' or '.join(givers) or 'an option that does'}"
            )


def _comparable_names(outputs: Mapping[str, type]) -> list[str]:
    """The names that a condition can compare."""
    return [
        *GOAL_METRICS,
        *(name for name, kind in outputs.items() if issubclass(kind, int | float)),
    ]


def _check_contract(contract: Contract, option: Option) -> None:
    actual = Contract.of(option)
    for what in ("inputs", "outputs"):
        kinds = {name.lower(): kind for name, kind in getattr(actual, what).items()}
        for name, kind in getattr(contract, what).items():
            if kinds.get(name.lower()) != kind:
                raise InputError(
                    f"its contract has the {what[:-1]} {name} of the type {kind}, and "
                    f"{option.name} has not; correct the contract, or plan again"
                )
    for text in contract.expects:
        known = [*_comparable_names(option.outputs), *GAINS]
        _check_known("in expects, the name", Condition.parse(text).name, known)
