"""The options that a planner has, and the tools that it may use."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from floorplan_env.errors import InputError, check_choice, located, suggestion
from floorplan_env.limits import SMALLEST, number, whole
from floorplan_env.model.checks import tuple_of
from planner_wrapper.goals.conditions import Condition
from planner_wrapper.goals.metrics import GOAL_METRICS, GOAL_SUBJECTS
from planner_wrapper.goals.stops import GAINS
from planner_wrapper.options import analysing, placing, refining, repairing
from planner_wrapper.options.contract import ALIASES, ROLL_BACK, TOOLS, Option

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
    repairing.LEGALISE,
    repairing.COMPACT,
    analysing.ANALYSE_TIMING,
    analysing.ESTIMATE_SKEW,
    analysing.VERIFY,
)
_NAME = re.compile(r"[A-Za-z][\w-]{0,63}", re.ASCII)
_TYPES = (bool, int, float, str, list, dict)


def library(extra: Iterable[Option] = ()) -> dict[str, Option]:
    """The built-in options, and then these. One of the same name takes the other's place."""
    options = {option.name: option for option in BUILT_IN}
    for option in tuple_of(Option, "options", extra):
        if option not in BUILT_IN:
            with located(f"the option {option.name!r:.70}"):
                _check(option)
        options[option.name] = option
    return options


def is_built_in(function: Callable[..., Any]) -> bool:
    """Whether it is the `run`, `starts`, `work` or `prepare` of a built-in option."""
    return any(
        function is own
        for option in BUILT_IN
        for own in (option.run, option.starts, option.work, option.prepare)
    )


def allowed_tools(names: Iterable[str] | None) -> frozenset[str]:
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
    if not (isinstance(option.name, str) and _NAME.fullmatch(option.name)):
        raise InputError("its name is not a word; use up to 64 letters, digits, - and _")
    if option.name == ROLL_BACK:
        raise InputError("that is the name of the environment's own action; choose another")
    check_choice("tool", option.tool, TOOLS)
    for key in ("run", "starts", *(("prepare",) if option.prepare is not None else ())):
        if not callable(getattr(option, key)):
            raise InputError(f"{key} is {getattr(option, key)!r:.60}; give a function")
    if not callable(option.work):
        whole("work", option.work, 1, 10**15)
    number("patience_sec", option.patience_sec, SMALLEST)
    for key in ("needs", "improves", "expects"):
        if isinstance(listed := getattr(option, key), str):
            raise InputError(f"{key} is {listed!r:.60}; give a tuple, as in ({listed!r:.60},)")
        tuple_of(str, key, listed)
    for objective in option.improves:
        check_choice("what it improves", objective, GOAL_SUBJECTS)
    _check_values(option)


def _check_values(option: Option) -> None:
    for key in ("inputs", "outputs"):
        if not isinstance(given := getattr(option, key), Mapping):
            raise InputError(f"{key} is {given!r:.60}; give a dict")
        tuple_of(str, f"the names of its {key}", given)
    kinds = ", ".join(kind.__name__ for kind in _TYPES)
    for name, default in option.inputs.items():
        if not isinstance(default, _TYPES):
            raise InputError(f"the input {name} is {default!r:.60}; give a default of {kinds}")
    for name, kind in option.outputs.items():
        if kind not in _TYPES:
            raise InputError(f"the output {name} is {kind!r:.60}; give one of the types {kinds}")
    numbers = [name for name, kind in option.outputs.items() if kind in (bool, int, float)]
    known = [*GOAL_METRICS, *GAINS, *numbers]
    for text in option.expects:
        if (name := Condition.parse(text).name) not in known:
            raise InputError(
                f"it expects {text!r}, and nothing gives {name}{suggestion(name, known)}; "
                "name a metric, a gain or one of its numeric outputs"
            )
