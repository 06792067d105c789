"""From a goal to its steps."""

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
    goal = goal.constrained(constraints) if isinstance(goal, Goal) else Goal(goal, constraints)
    tools = None if tool_capabilities is None else names_of("tool_capabilities", tool_capabilities)
    stop = StopCriteria.of(stop)
    soft = stop.soft or [f"delta_{name}_pct < {LEAST_GAIN_PCT}" for name in goal.objectives]
    stop = StopCriteria(stop.hard, soft, stop.rounds, stop.settled_pct)
    plan = TypedPlan(goal, _Draft(options, tools).steps_for(goal), stop, tools, design_snapshot)
    check_plan(plan, options)
    return plan


class _Draft:
    """Legalise, analyse, improve and verify. The steps of each stage run side by side."""

    def __init__(self, options: Mapping[str, Option], tools: tuple[str, ...] | None) -> None:
        self._options = options
        self._allowed = allowed_tools(tools)
        self._given = {tool: name for name in tools or () for tool in allowed_tools([name])}
        self._steps: dict[str, Step] = {}  # by option

    def steps_for(self, goal: Goal) -> tuple[Step, ...]:
        movers = {name: self._mover(name) for name in goal.objectives}
        timed = "timing" in goal.objectives
        before: list[str] = []
        if legaliser := movers.pop("legality", None):
            before = [self._add(legaliser, before, ILLEGAL, repeat=True)]
        elif movers and not timed and not self._lacks("legalise"):
            before = [self._add("legalise", before, ILLEGAL)]

        analyses = []
        if "timing" in goal.analyses or (timed and not self._lacks("analyse-timing")):
            analyses.append(self._required("analyse-timing", "analysing timing"))
        if "skew" in goal.analyses or (timed and "clock" in self._given):
            analyses.append(self._required("estimate-skew", "estimating clock skew"))
        before = [self._add(name, before) for name in analyses] or before

        needed = [giver for name in movers.values() for giver in self._givers(name)]
        before += [self._add(name, before) for name in needed if name not in self._steps]
        before = [self._add(name, before, repeat=True) for name in movers.values()] or before
        self._add(VERIFY, before)
        return tuple(self._steps.values())

    def _add(
        self, name: str, after: list[str], when: str | None = None, repeat: bool = False
    ) -> str:
        """The id of the option's step, which comes after those that give what it needs."""
        if name not in self._steps:
            option = self._options[name]
            givers = [self._add(g, after) for g in self._givers(name)]
            self._steps[name] = Step(
                _IDS.get(name, name) if _IDS.get(name) not in self._options else name,
                name,
                self._given.get(option.tool, option.tool),
                depends_on=tuple(dict.fromkeys([*after, *givers])),
                when=when,
                repeat=repeat,
                contract=Contract.of(option),
            )
        return self._steps[name].id

    def _mover(self, objective: str) -> str:
        """The usual option, or else one of the user's that improves the same."""
        usual = USUAL_OPTIONS[objective]
        built_in = library()
        own = [o for o in self._options.values() if o.name not in built_in]
        blind = objective == "timing" and "timing" not in self._allowed
        if not (blind or self._lacks(usual)):
            return usual
        for option in own:
            if objective in option.improves and not self._lacks(option.name):
                return option.name
        lacking = self._lacks(usual) | ({"timing"} if blind else set())
        raise _missing(f"improving {objective}", lacking)

    def _required(self, name: str, purpose: str) -> str:
        if lacking := self._lacks(name):
            raise _missing(purpose, lacking)
        return name

    def _givers(self, name: str) -> list[str]:
        """For each thing that an option needs, the first option to give it, if possible allowed."""
        givers = []
        for fact in self._options[name].needs:
            able = [o for o in self._options.values() if fact in o.outputs and o.name != name]
            if not able:
                raise InputError(f"{name} needs {fact}, which no option gives; register one")
            givers.append(min(able, key=lambda o: (o.name == VERIFY, o.tool not in self._allowed)))
        return [giver.name for giver in givers]

    def _lacks(self, name: str, waiting: tuple[str, ...] = ()) -> frozenset[str]:
        """The tools that the option and its givers need, and that are not allowed."""
        if name in waiting:
            raise InputError(f"{' and '.join(waiting)} need each other's outputs; change one")
        own = frozenset([self._options[name].tool]) - self._allowed
        return own.union(*(self._lacks(giver, (*waiting, name)) for giver in self._givers(name)))


def _missing(purpose: str, tools: Iterable[str]) -> InputError:
    aliases = {tool: f" ({alias})" for alias, tool in ALIASES.items()}
    named = " and ".join(f"the {tool} tool{aliases.get(tool, '')}" for tool in sorted(tools))
    return InputError(f"{purpose} needs {named}; add that to tool_capabilities")
