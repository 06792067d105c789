"""The options that a planner has, and the tools that it may use."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field, StrictStr

from floorplan_env.errors import InputError, check_choice, errors_prefixed, suggestion
from floorplan_env.limits import SMALLEST, checked_float, checked_int
from floorplan_env.model.checks import tuple_of
from planner_wrapper.frozen import FieldRules
from planner_wrapper.goals.conditions import Condition
from planner_wrapper.goals.metrics import GOAL_METRICS, GOAL_SUBJECTS
from planner_wrapper.goals.stops import GAINS
from planner_wrapper.options import analysing, hierarchical, placing, refining
from planner_wrapper.options.contract import ALIASES, MAX_WORK, ROLL_BACK, TOOLS, Option

# The order is that of the environment's actions, which trained policies rely on.
BUILT_IN = (
    placing.PLACE,
    analysing.CLUSTER_NETLIST,
    placing.PLACE_CLUSTER,
    placing.RIP_UP,
    refining.REFINE_WIRELENGTH,
    refining.REFINE_CRITICAL,
    refining.REFINE_CONGESTION,
    refining.REFINE_AREA,
    refining.ANNEAL,
    refining.LEGALISE,
    refining.COMPACT,
    analysing.ANALYSE_TIMING,
    analysing.ESTIMATE_SKEW,
    analysing.VERIFY,
    *hierarchical.HIERARCHICAL,
)
_BUILT_IN_FUNCTIONS = {
    id(function) for one in BUILT_IN for function in (one.run, one.starts, one.work, one.prepare)
}
_TYPES = (bool, int, float, str, list, dict)
_TYPE_NAMES = ", ".join(kind.__name__ for kind in _TYPES)
_Function = Annotated[Callable[..., Any], Field(description="a function")]
_Strings = Annotated[
    Sequence[StrictStr] | set[StrictStr], Field(description="a tuple of strings, as in ('timing',)")
]


class _OptionRules(FieldRules):
    name: StrictStr = Field(
        pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}$",
        description="one word of up to 64 letters, digits, - and _",
    )
    run: _Function
    starts: _Function
    prepare: Callable[..., Any] | None = Field(description="a function, or None")
    needs: _Strings
    improves: _Strings
    expects: _Strings
    inputs: Mapping[StrictStr, Any] = Field(description="a dict of defaults, by name")
    outputs: Mapping[StrictStr, Any] = Field(description="a dict of types, by name")


def library(extra: Iterable[Option] = ()) -> dict[str, Option]:
    """All options by name: the built-in ones, then `extra`, which replace any of the same name."""
    options = {option.name: option for option in BUILT_IN}
    for option in tuple_of(Option, "options", extra):
        if option not in BUILT_IN:
            with errors_prefixed(f"the option {option.name!r:.70}"):
                _check(option)
        options[option.name] = option
    return options


def is_built_in(function: Callable[..., Any]) -> bool:
    """Whether it is the `run`, `starts`, `work` or `prepare` of a built-in option."""
    return id(function) in _BUILT_IN_FUNCTIONS


def allowed_tools(names: Iterable[str] | None) -> frozenset[str]:
    """The tools that these names or iEDA aliases stand for. None allows every tool."""
    if names is None:
        return frozenset(TOOLS)
    if isinstance(names, str):
        raise InputError(f"the tool capabilities are {names!r:.60}; give a list of tools")
    spellings = {**{tool: tool for tool in TOOLS}, **ALIASES}
    known = {name.lower(): tool for name, tool in spellings.items()}
    for name in (given := tuple_of(str, "the tool capabilities", names)):
        if name.lower() not in known:
            raise InputError(
                f"no tool is named {name!r:.60}{suggestion(name, list(spellings))}; "
                f"the tools are {', '.join(spellings)}"
            )
    return frozenset(known[name.lower()] for name in given)


def _check(option: Option) -> None:
    """Refuse a user's option that is malformed, before any run depends on it."""
    _OptionRules.check(option)
    if option.name == ROLL_BACK:
        raise InputError("that is the name of the environment's own action; choose another")
    check_choice("tool", option.tool, TOOLS)
    if not callable(option.work):
        checked_int("work", option.work, 1, MAX_WORK)
    checked_float("patience_sec", option.patience_sec, SMALLEST)
    for objective in option.improves:
        check_choice("what it improves", objective, GOAL_SUBJECTS)
    _check_value_types(option)
    _check_expects(option)


def _check_value_types(option: Option) -> None:
    """Inputs and outputs must be JSON values, as a trace records them."""
    for name, default in option.inputs.items():
        if not isinstance(default, _TYPES):
            raise InputError(
                f"the input {name} is {default!r:.60}; give a default of {_TYPE_NAMES}"
            )
    for name, kind in option.outputs.items():
        if kind not in _TYPES:
            raise InputError(
                f"the output {name} is {kind!r:.60}; give one of the types {_TYPE_NAMES}"
            )


def _check_expects(option: Option) -> None:
    numbers = [name for name, kind in option.outputs.items() if kind in (bool, int, float)]
    known = [*GOAL_METRICS, *GAINS, *numbers]
    for text in option.expects:
        if (name := Condition.parse(text).name) not in known:
            raise InputError(
                f"it expects {text!r}, and nothing gives {name}{suggestion(name, known)}; "
                "name a metric, a gain or one of its numeric outputs"
            )
