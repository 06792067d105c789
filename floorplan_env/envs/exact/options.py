"""The options of `Design-v1` and `Refine-v0`, checked and with their defaults filled in."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from floorplan_env.chips import ChipGenerator
from floorplan_env.envs.exact.problems import DesignDraws, DesignSet, Recipe
from floorplan_env.envs.grid import DEFAULT_GRIDS, default_cells, make_grid
from floorplan_env.envs.options import (
    CHOICES,
    GRID_MODES,
    MAX_STEPS,
    ORDERS,
    ORIENTATION_SETS,
    check_names,
    checked_keys,
    shaping_among,
    without_none,
)
from floorplan_env.errors import InputError, check_choice
from floorplan_env.kernels.exact.records import ExactOutput
from floorplan_env.limits import MAX_GRID, MAX_MACROS, checked_int
from floorplan_env.loading import Shaping, load_design
from floorplan_env.measures import rewarded_objectives
from floorplan_env.model.intent import Intent
from floorplan_env.model.terms import checked_terms

_LIST_KEYS = ("progress", "candidates")
# Each action mode's default observation. The first mode is the default.
DESIGN_MODES = {
    **dict.fromkeys(GRID_MODES, ("occupancy", "action_mask", "hint", "macros")),
    "candidates": ("action_mask", *_LIST_KEYS),
    "exact": ("macros", *_LIST_KEYS, "candidate_actions"),
    "continuous": ("macros", *_LIST_KEYS),
}
REFINE_KEYS = ("macros", "macro_mask", "progress", "wirelength")
REFINE_MODES = dict.fromkeys(("neighbours", "group", "exact"), REFINE_KEYS)
_ALL_REFINE_KEYS = (*REFINE_KEYS, "occupancy", "netlist", "terminal_pull")

DEFAULT_MACROS = 32  # of the generated chips that are played if no design is given
LEAST_ROWS_FOR_A_FUNCTION = 256
DEFAULT_STEPS = 1_000
DEFAULT_GROUP = 8
MAX_GROUP = 1_024

_COMMON = (
    *("design", "max_macros", "grid", "orientations", "action_mode", "obs_keys"),
    *("objective", "terms", "reward_mode", *Shaping.__annotations__),
)
_OWN: dict[str, tuple[str, ...]] = {
    "Design-v1": ("order", "keep_room", "draft"),
    "Refine-v0": ("start", "steps", "max_group", "accept"),
}


@dataclass(frozen=True)
class ExactOptions:
    """The keyword arguments of `DesignEnv` or `RefineEnv`, which explain them, after `resolve`."""

    designs: DesignDraws
    max_macros: int
    grid: int
    rows: int  # of the grid, with its padding
    columns: int
    action_mode: str
    obs_keys: tuple[str, ...]
    reward_mode: str
    steps: int
    max_group: int
    accept: str
    keep_room: str

    @property
    def order(self) -> str | tuple[str, ...] | None:
        return self.designs.recipe.order

    @property
    def orientations(self) -> str:
        return self.designs.recipe.orientations

    @property
    def objective(self) -> str | None:
        return self.designs.recipe.objective

    @property
    def has_draft(self) -> bool:
        recipe = self.designs.recipe
        return recipe.start is not None and not recipe.refines

    @property
    def intent(self) -> Intent | None:
        return self.designs.recipe.shaping.get("intent")

    @property
    def task(self) -> str:
        """What a snapshot needs to be the same."""
        kind = f"{self.steps} steps" if self.designs.recipe.refines else f"order {self.order}"
        intent = f", intent {self.intent.hash[:12]}" if self.intent else ""
        return f"{self.action_mode}, {kind}, orientations {self.orientations}{intent}"

    def with_intent(self, intent: Intent) -> "ExactOptions":
        recipe = self.designs.recipe
        recipe = recipe._replace(shaping={**recipe.shaping, "intent": intent})
        return replace(
            self, designs=DesignDraws(self.designs.function or self.designs.listed, recipe)
        )


def keywords_among(arguments: dict[str, Any]) -> dict[str, Any]:
    """From a constructor's `locals()`, those that `resolve` takes."""
    known = set(_COMMON).union(*_OWN.values())
    own = {name: value for name, value in arguments.items() if name in known}
    shaping: dict[str, Any] = arguments["shaping"]
    return own | shaping


def resolve(name: str, arguments: Mapping[str, Any]) -> ExactOptions:
    """Check the keyword arguments of the environment of this name."""
    known = [*_OWN[name], *_COMMON]
    check_names(name, arguments, known)
    given = without_none(dict(arguments))
    refines = "start" in known
    modes = REFINE_MODES if refines else DESIGN_MODES
    mode = _choice(given, "action_mode", modes)
    orientations = given.get("orientations", "rotate" if mode in GRID_MODES else "all")
    check_choice("orientations", orientations, ORIENTATION_SETS)
    if "objective" in given:
        check_choice("objective", given["objective"], rewarded_objectives())
    order = _checked_order(given.get("order"), mode)
    recipe = Recipe(
        shaping=shaping_among(given),
        order=order,
        orientations=orientations,
        objective=given.get("objective"),
        terms=checked_terms(given.get("terms")),
        refines=refines,
        start=given.get("start" if refines else "draft"),
    )
    usual_keys = modes[mode] + (("macros", "macro_mask") if order == "agent" else ())
    usual_keys += ("draft_features",) if "draft" in given else ()
    keys = checked_keys(
        given.get("obs_keys", usual_keys), _ALL_REFINE_KEYS if refines else ExactOutput._fields
    )
    reward_mode = _choice(given, "reward_mode", CHOICES["reward_mode"])
    steps = checked_int("steps", given.get("steps", DEFAULT_STEPS), 1, MAX_STEPS)
    max_group = checked_int("max_group", given.get("max_group", DEFAULT_GROUP), 1, MAX_GROUP)
    keep_room = _checked_keep_room(given, mode)
    accept = _choice(given, "accept", ("always", "better"))
    designs = DesignDraws(_given_designs(given), recipe)  # slow, so after the other checks
    grid, rows, columns = _grid(designs, given.get("grid"))
    return ExactOptions(
        designs=designs,
        max_macros=_most_macros(designs, given.get("max_macros")),
        grid=grid,
        rows=rows,
        columns=columns,
        action_mode=mode,
        obs_keys=keys,
        reward_mode=reward_mode,
        steps=steps,
        max_group=max_group,
        accept=accept,
        keep_room=keep_room,
    )


def _choice(given: dict[str, Any], name: str, choices: Iterable[str]) -> str:
    """The first choice is the default."""
    listed = list(choices)
    value: str = given.get(name, listed[0])
    check_choice(name, value, listed)
    return value


def _checked_keep_room(given: dict[str, Any], mode: str) -> str:
    keep_room = _choice(given, "keep_room", ("none", "first", "all"))
    if keep_room != "none" and mode in GRID_MODES:
        raise InputError(
            'keep_room filters the short list; use action_mode="candidates" or "exact"'
        )
    if "draft" in given and mode in GRID_MODES:
        raise InputError('a draft is in exact positions; use action_mode="candidates" or "exact"')
    if "draft" in given and keep_room != "none":
        raise InputError("keep_room would plan anew what the draft has planned; give one of them")
    return keep_room


def _checked_order(order: Any, mode: str) -> str | tuple[str, ...] | None:
    if order is None:
        return None
    if isinstance(order, str) or not isinstance(order, Iterable):
        check_choice("order", order, (*ORDERS, "agent"))
        if order == "agent" and mode == "coordinates":
            raise InputError(
                'coordinates cannot name a macro; use action_mode="discrete" or "exact"'
            )
        return str(order)
    names = tuple(order)
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise InputError(f"order is {order!r:.60}; give a list of macros' names, each once")
    return names


def _given_designs(given: dict[str, Any]) -> DesignSet:
    if "design" in given:
        designs: DesignSet = given["design"]
        return designs
    name = "start" if "start" in given else "draft"
    start: Any = given.get(name)
    if hasattr(start, "design"):
        return load_design(start.design)
    if name == "start" and isinstance(start, list | tuple):
        raise InputError("start is a list; give the placements as design=, each with its own start")
    if isinstance(start, str | os.PathLike):
        raise InputError(f"the {name} is a file, so its design is needed; pass design= too")
    return ChipGenerator(macros=DEFAULT_MACROS)


def _grid(designs: DesignDraws, cells: Any) -> tuple[int, int, int]:
    """The cells along a die's longer side, and the rows and columns that hold every design's."""
    is_padded = isinstance(cells, tuple | list) and len(cells) == 2 and cells[0] == cells[1]
    if cells is not None:
        cells = checked_int("grid", cells[0] if is_padded else cells, 1, MAX_GRID)
    if is_padded or len(designs.resident) != 1:
        cells = cells or DEFAULT_GRIDS[0]
        return cells, cells, cells
    design = designs.resident[0].design
    cells = cells or default_cells(design)
    grid = make_grid(design, cells)
    return cells, grid.y.cells, grid.x.cells


def _most_macros(designs: DesignDraws, given: Any) -> int:
    if given is not None:
        return checked_int("max_macros", given, 1, MAX_MACROS)
    if isinstance(designs.function, ChipGenerator):
        return designs.function.most_macros
    if designs.function:
        first = len(designs.draw(0).blueprint.macros)
        return min(max(2 * first, LEAST_ROWS_FOR_A_FUNCTION), MAX_MACROS)
    return max(len(problem.blueprint.macros) for problem in designs.resident)
