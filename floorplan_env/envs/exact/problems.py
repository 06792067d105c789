"""The designs that an environment plays: one, a list, or one for each seed."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from floorplan_env.cells.placer import with_missing_clusters
from floorplan_env.contest import check_within_bounds
from floorplan_env.envs.exact.blueprints import blueprint_of
from floorplan_env.envs.options import ORDERS, TIGHT_DIE, check_playable, usual_order
from floorplan_env.errors import InputError, errors_prefixed, suggestion
from floorplan_env.kernels.exact.records import Blueprint
from floorplan_env.kernels.records import GIVEN
from floorplan_env.loading import DesignSource, Shaping, load_design, load_placement
from floorplan_env.measures import (
    Objective,
    check_objective,
    episode_objective,
    for_kernels,
    objective_named,
)
from floorplan_env.model.design import Design, deferral_of
from floorplan_env.model.feasibility import check_fits
from floorplan_env.model.placement import Placement, is_whole, on_design
from floorplan_env.model.terms import Term

# In `Refine-v0`, a placement stands for its design and the start on it.
OneDesign = DesignSource | Placement
DesignSet = OneDesign | Iterable[OneDesign] | Callable[[int], OneDesign]
Start = Placement | str | os.PathLike[str] | Callable[[Design, int], Placement]


class Problem:
    """A design with its start, its order and its objective."""

    def __init__(
        self,
        design: Design,
        blueprint: Blueprint,
        order: int,
        objective: str,
        terms: tuple[Term, ...],
    ) -> None:
        self.design = design
        self.name = design.name
        self.blueprint = blueprint
        self.order = order
        check_objective(objective, design)
        self.objective, self.terms = for_kernels(objective, terms)
        self.intent_hash = design.intent.hash if design.intent else None
        self.has_clusters = bool(design.clusters)
        self.lacks_clusters = False  # whether the start's own are only a rough guess

    @cached_property
    def start(self) -> Placement:
        """The placement before the first step, with every cluster."""
        return Placement(self.design, {})

    def start_from(self, start: Placement) -> None:
        self.start = start
        self.blueprint = blueprint_of(start)
        self.lacks_clusters = False

    def as_draft(self) -> None:
        """Have the macros of the start wait where it has them. Its clusters stay."""
        header = self.blueprint.header.copy()
        header["drafted"] = True
        self.blueprint = self.blueprint._replace(header=header)
        self.start = Placement(self.design, {}, self.start.clusters)

    @property
    def rewarded(self) -> Objective:
        """What the rewards pay for, apart from `terms`."""
        return objective_named(self.objective)

    @property
    def is_timed(self) -> bool:
        return self.intent_hash is not None or self.rewarded.reports_timing


class Recipe(NamedTuple):
    """The options that turn a design into a `Problem`. None leaves a choice to each design."""

    shaping: Shaping
    order: str | tuple[str, ...] | None
    orientations: str
    objective: str | None
    terms: tuple[Term, ...]
    refines: bool = False
    start: Start | None = None  # in `Design-v1`, the draft

    def problem(self, source: OneDesign, seed: int = 0) -> Problem:
        design, given = self._design_and_start(source, seed)
        deferral = deferral_of(design)
        can_turn = self.orientations in ("rotate", "all")
        if deferral and can_turn and given is None and not isinstance(self.order, tuple):
            return self._generated_problem(design, deferral.blueprint)

        given = on_design(given or Placement(design, {}), design)
        with errors_prefixed(design.name):
            check_playable(design, self.orientations, reshapes=True)
            check_fits(given if self.refines else Placement(design, {}))
            if self.refines:
                check_within_bounds(given)
            order, listed = self._order(design)
        start = with_missing_clusters(given)
        objective = self.objective or episode_objective(design)
        problem = Problem(design, blueprint_of(start, listed), order, objective, self.terms)
        problem.start = start
        problem.lacks_clusters = start is not given and not is_whole(given)
        if self.start is not None and not self.refines:
            problem.as_draft()
        return problem

    def _generated_problem(self, design: Design, blueprint: Blueprint) -> Problem:
        """Without reading the design's parts. It is known to fit, and its objective is the HPWL."""
        order = ORDERS.get(str(self.order))
        if order is None:
            order = ORDERS[_usual_order(blueprint)]
        own = blueprint._replace(macros=blueprint.macros.copy())  # which `prepare` writes to
        return Problem(design, own, order, self.objective or "hpwl", self.terms)

    def _design_and_start(self, source: OneDesign, seed: int) -> tuple[Design, Placement | None]:
        given = self.start
        if isinstance(source, Placement) and self.refines:
            given = source
            source = source.design
        if not isinstance(source, Design | str | os.PathLike):
            raise InputError(
                f"a design is {source!r:.60}; give a Design, a file or a name, or a list of them"
            )
        design = load_design(source, **self.shaping)
        if callable(given):
            given = given(design, seed)
        if isinstance(given, str | os.PathLike):
            given = load_placement(given, design)
        if not isinstance(given, Placement | None):
            name = "start" if self.refines else "draft"
            raise InputError(f"the {name} is {given!r:.60}; give a Placement, or its file")
        if given is not None:
            check_same_macros(given, design)
        return design, given

    def _order(self, design: Design) -> tuple[int, list[int] | None]:
        """The kernel's rule, and the macros in the order in which it is given them."""
        if not isinstance(self.order, tuple):
            return ORDERS[self.order if self.order in ORDERS else usual_order(design)], None
        indices = {macro.name: i for i, macro in enumerate(design.macros)}
        for name in self.order:
            if name not in indices:
                raise InputError(
                    f"the order names {name!r}, which is no macro{suggestion(name, list(indices))}"
                )
        named = [indices.pop(name) for name in self.order]
        return GIVEN, named + sorted(indices.values(), key=lambda i: -design.macros[i].area)


def check_same_macros(placement: Placement, design: Design) -> None:
    """Refuse another design's placement. A die, a halo or an intent of its own is no matter."""

    def sizes(of: Design) -> list[tuple[str, float, float]]:
        return [(macro.name, macro.width, macro.height) for macro in of.macros]

    if placement.design is not design and sizes(placement.design) != sizes(design):
        raise InputError(
            f"the placement is of {placement.design.name}, and the episode is on {design.name}; "
            "give a placement of that design"
        )


def _usual_order(blueprint: Blueprint) -> str:
    """`usual_order`, for a design with no halos or blockages."""
    areas = blueprint.macros["area"]
    fixed = float(areas @ blueprint.macros["fixed"])
    die = blueprint.header["width"].item() * blueprint.header["height"].item()
    is_tight = float(np.add.reduce(areas)) - fixed > TIGHT_DIE * (die - fixed)
    return "area" if is_tight or not len(blueprint.weights) else "connected"


def as_list(designs: Any) -> list[Any] | None:
    """Any collection of designs, or of places on their list. None for a single one."""
    if isinstance(designs, np.ndarray):
        designs = designs.tolist()
    if isinstance(designs, set | frozenset):
        raise InputError("design is a set, whose order changes between runs; give sorted(designs)")
    is_one = isinstance(designs, str | bytes) or not isinstance(designs, Iterable)
    return None if is_one else list(designs)


class DesignDraws:
    """The `design` option. A list's designs are all `resident`, and a function's come by `draw`."""

    def __init__(self, designs: DesignSet, recipe: Recipe) -> None:
        self.recipe = recipe
        self.function = designs if callable(designs) else None
        self.listed: list[Any] = []
        self.resident: list[Problem] = []
        if self.function:
            return
        listed = as_list(designs)
        self.listed = [designs] if listed is None else listed
        if not self.listed:
            raise InputError("design is an empty list; give at least one design")
        self.resident = [recipe.problem(one) for one in self.listed]

    @property
    def is_drawn(self) -> bool:
        """Whether each episode needs a `Problem` of its own."""
        return self.function is not None or callable(self.recipe.start)

    def draw(self, seed: int) -> Problem:
        if self.function:
            return self.recipe.problem(self.function(seed), seed)
        return self._member(seed % len(self.listed), seed)

    def _member(self, index: int, seed: int) -> Problem:
        """The list's design at that place. A start that is a function makes it anew each time."""
        if self.is_drawn:
            return self.recipe.problem(self.listed[index], seed)
        return self.resident[index]

    def chosen(self, choice: Any, seed: int) -> Problem:
        """What `reset(options={"design": choice})` plays: a list's member, or any other design."""
        if callable(choice):
            return self.recipe.problem(choice(seed), seed)
        index = self._index_of(choice)
        return self.recipe.problem(choice, seed) if index is None else self._member(index, seed)

    def _index_of(self, choice: Any) -> int | None:
        if isinstance(choice, int | np.integer):
            if not 0 <= choice < len(self.listed):
                raise InputError(
                    f"design is {choice}, and the environment has a list of {len(self.listed)}; "
                    "give a place on that list, or a design"
                )
            return int(choice)
        is_name = isinstance(choice, str | os.PathLike)
        for index, given in enumerate(self.listed):
            if choice is given or (is_name and choice == given):
                return index
        matches = [
            index
            for index, problem in enumerate(self.resident)
            if choice is problem.design or (is_name and choice == problem.name)
        ]
        if is_name and len(matches) > 1:
            raise InputError(
                f"those at {matches} of the list are all named {choice!r}; give a place on it"
            )
        return matches[0] if matches else None
