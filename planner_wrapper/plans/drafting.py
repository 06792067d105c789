"""Drafts a plan's steps from a goal."""

from collections.abc import Iterable, Mapping
from typing import Any

from floorplan_env.errors import InputError
from planner_wrapper.goals.goal import Goal
from planner_wrapper.goals.stops import StopCriteria
from planner_wrapper.options.contract import ALIASES, VERIFY, Option
from planner_wrapper.options.library import allowed_tools, library
from planner_wrapper.plans.checking import check_plan
from planner_wrapper.plans.plan import Contract, Step, TypedPlan, names_of

LEAST_GAIN_PCT = 0.5
ILLEGAL = "violations > 0"
USUAL_OPTIONS = {
    "timing": "refine-critical",
    "wirelength": "refine-wirelength",
    "power": "refine-wirelength",
    "area": "refine-area",
    "congestion": "refine-congestion",
    "legality": "legalise",
}
_IDS = {"analyse-timing": "sta-analyze", "refine-critical": "resize-critical"}  # as in iEDA


def draft(
    goal: Goal | str,
    options: Mapping[str, Option],
    constraints: Mapping[str, Any] | None = None,
    tool_capabilities: Iterable[str] | None = None,
    design_snapshot: str | None = None,
    stop: StopCriteria | Mapping[str, Any] | None = None,
) -> TypedPlan:
    """Make a checked plan. With no soft stop given, a step ends when it gains too little."""
    goal = goal.constrained(constraints) if isinstance(goal, Goal) else Goal(goal, constraints)
    tools = None if tool_capabilities is None else names_of("tool_capabilities", tool_capabilities)
    stop = StopCriteria.of(stop)
    soft = stop.soft or [f"delta_{name}_pct < {LEAST_GAIN_PCT}" for name in goal.objectives]
    stop = StopCriteria(stop.hard, soft, stop.rounds, stop.settled_pct)
    plan = TypedPlan(
        goal, _StepBuilder(options, tools).steps_for(goal), stop, tools, design_snapshot
    )
    check_plan(plan, options)
    return plan


class _StepBuilder:
    """Builds the stages legalise, analyse, improve and verify. A stage's steps run side by side."""

    def __init__(self, options: Mapping[str, Option], tools: tuple[str, ...] | None) -> None:
        self._options = options
        self._allowed = allowed_tools(tools)
        self._spellings = {tool: name for name in tools or () for tool in allowed_tools([name])}
        self._steps: dict[str, Step] = {}  # by option

    def steps_for(self, goal: Goal) -> tuple[Step, ...]:
        improvers = {name: self._improving_option(name) for name in goal.objectives}
        timed = "timing" in goal.objectives
        before: list[str] = []
        if legaliser := improvers.pop("legality", None):
            before = [self._add(legaliser, before, ILLEGAL, repeat=True)]
        elif improvers and not timed and not self._missing_tools("legalise"):
            before = [self._add("legalise", before, ILLEGAL)]

        analyses = []
        if "timing" in goal.analyses or (timed and not self._missing_tools("analyse-timing")):
            analyses.append(self._required("analyse-timing", "analysing timing"))
        if "skew" in goal.analyses or (timed and "clock" in self._spellings):
            analyses.append(self._required("estimate-skew", "estimating clock skew"))
        before = [self._add(name, before) for name in analyses] or before

        needed = [provider for name in improvers.values() for provider in self._providers(name)]
        before += [self._add(name, before) for name in needed if name not in self._steps]
        before = [self._add(name, before, repeat=True) for name in improvers.values()] or before
        self._add(VERIFY, before)
        return tuple(self._steps.values())

    def _add(
        self, name: str, after: list[str], when: str | None = None, repeat: bool = False
    ) -> str:
        """Add the option's step, after those that provide what it needs, and return its id."""
        if name not in self._steps:
            option = self._options[name]
            providers = [self._add(g, after) for g in self._providers(name)]
            self._steps[name] = Step(
                _IDS.get(name, name) if _IDS.get(name) not in self._options else name,
                name,
                self._spellings.get(option.tool, option.tool),
                depends_on=tuple(dict.fromkeys([*after, *providers])),
                when=when,
                repeat=repeat,
                contract=Contract.of(option),
            )
        return self._steps[name].id

    def _improving_option(self, objective: str) -> str:
        """The usual option, or else one of the user's that improves the same."""
        usual = USUAL_OPTIONS[objective]
        built_in = library()
        own = [o for o in self._options.values() if o.name not in built_in]
        lacks_timer = objective == "timing" and "timing" not in self._allowed
        if not (lacks_timer or self._missing_tools(usual)):
            return usual
        for option in own:
            if objective in option.improves and not self._missing_tools(option.name):
                return option.name
        lacking = self._missing_tools(usual) | ({"timing"} if lacks_timer else set())
        raise _missing_tools_error(f"improving {objective}", lacking)

    def _required(self, name: str, purpose: str) -> str:
        if lacking := self._missing_tools(name):
            raise _missing_tools_error(purpose, lacking)
        return name

    def _providers(self, name: str) -> list[str]:
        """For each output that an option needs, the option to provide it, an allowed one if any."""
        providers = []
        for fact in self._options[name].needs:
            able = [o for o in self._options.values() if fact in o.outputs and o.name != name]
            if not able:
                raise InputError(f"{name} needs {fact}, which no option gives; register one")
            providers.append(
                min(able, key=lambda o: (o.name == VERIFY, o.tool not in self._allowed))
            )
        return [provider.name for provider in providers]

    def _missing_tools(self, name: str, waiting: tuple[str, ...] = ()) -> frozenset[str]:
        """The tools that the option and its providers need, and that are not allowed."""
        if name in waiting:
            raise InputError(f"{' and '.join(waiting)} need each other's outputs; change one")
        own = frozenset([self._options[name].tool]) - self._allowed
        return own.union(
            *(self._missing_tools(provider, (*waiting, name)) for provider in self._providers(name))
        )


def _missing_tools_error(purpose: str, tools: Iterable[str]) -> InputError:
    aliases = {tool: f" ({alias})" for alias, tool in ALIASES.items()}
    named = " and ".join(f"the {tool} tool{aliases.get(tool, '')}" for tool in sorted(tools))
    return InputError(f"{purpose} needs {named}; add that to tool_capabilities")
