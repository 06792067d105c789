"""The designs that an environment plays: one, a list, or one for each seed."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from floorplan_env.cells.placer import with_missing_clusters
from floorplan_env.envs.exact.blueprints import blueprint_of
from floorplan_env.envs.grid import obstacles
from floorplan_env.envs.options import ORDERS, TIGHT_DIE, check_playable, usual_order
from floorplan_env.errors import InputError, errors_prefixed, suggestion
from floorplan_env.kernels.exact.exact_records import Blueprint
from floorplan_env.kernels.records import GIVEN
from floorplan_env.loading import DesignSource, Shaping, load_design, load_placement
from floorplan_env.measures import Objective, episode_objective, for_kernels, objective_named
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.design import Design
from floorplan_env.model.fences import uncovered
from floorplan_env.model.orientation import CODES, oriented
from floorplan_env.model.placement import Placement, is_whole, on_design
from floorplan_env.model.terms import Term

# In `Refine-v0`, a placement stands for its design and the start on it.
OneDesign = DesignSource | Placement
DesignSet = OneDesign | Iterable[OneDesign] | Callable[[int], OneDesign]
Start = Placement | str | os.PathLike[str] | Callable[[Design, int], Placement]


@runtime_checkable
class ArrayGenerator(Protocol):
    """A function from a seed to a design that can also skip the `Design`, which is slow to build.

    Its designs have no clusters, clock or intent.
    """

    most_macros: int

    def __call__(self, seed: int) -> Design: ...

    def name_of(self, seed: int) -> str: ...

    def blueprint(self, seed: int) -> Blueprint: ...


class Problem:
    """A design with its start, its order and its objective. `make_start` is called only on need."""

    def __init__(
        self,
        name: str,
        blueprint: Blueprint,
        order: int,
        objective: str,
        terms: tuple[Term, ...],
        make_start: Callable[[], Placement],
    ) -> None:
        self.name = name
        self.blueprint = blueprint
        self.order = order
        self.objective, self.terms = for_kernels(objective, terms)
        self.intent_hash: str | None = None
        self.has_clusters = False
        self.lacks_clusters = False  # whether the start's own are only a rough guess
        self._make_start = make_start

    @cached_property
    def start(self) -> Placement:
        """The placement before the first step, with every cluster."""
        return self._make_start()

    @property
    def design(self) -> Design:
        return self.start.design

    def start_from(self, start: Placement) -> None:
        self.start = start
        self.blueprint = blueprint_of(start)
        self.lacks_clusters = False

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
    start: Start | None = None

    def problem(self, source: OneDesign, seed: int = 0) -> Problem:
        given = self._start(source, seed)
        start = with_missing_clusters(given)
        design = start.design
        with errors_prefixed(design.name):
            check_playable(design, self.orientations)
            order, listed = self._order(design)
            blueprint = blueprint_of(start, listed)
            _check_fits(design, blueprint)
        objective = self.objective or episode_objective(design)
        problem = Problem(
            design.name, blueprint, order, objective, self.terms, partial(_same, start)
        )
        problem.intent_hash = design.intent.hash if design.intent else None
        problem.has_clusters = bool(design.clusters)
        problem.lacks_clusters = start is not given and not is_whole(given)
        return problem

    def drawn(self, function: Callable[[int], OneDesign], seed: int, is_direct: bool) -> Problem:
        """The function's design of this seed. `is_direct` is what `can_skip_designs` said."""
        if not is_direct:
            return self.problem(function(seed), seed)
        generator: Any = function
        blueprint = generator.blueprint(seed)
        order = self.order if self.order in ORDERS else _usual_order(blueprint)
        return Problem(
            generator.name_of(seed),
            blueprint,
            ORDERS[str(order)],
            self.objective or "hpwl",
            self.terms,
            partial(_empty_placement, generator, seed),
        )

    def can_skip_designs(self, function: object) -> bool:
        """Whether it makes blueprints, and these options need nothing more of its designs."""
        is_plain = not (self.shaping or self.start or isinstance(self.order, tuple))
        return is_plain and self.orientations != "fixed" and isinstance(function, ArrayGenerator)

    def _start(self, source: OneDesign, seed: int) -> Placement:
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
            raise InputError(f"the start is {given!r:.60}; give a Placement, or its file")
        if given is not None:
            check_same_macros(given, design)
        return on_design(given or Placement(design, {}), design)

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


def _same(start: Placement) -> Placement:
    return start


def _empty_placement(generator: ArrayGenerator, seed: int) -> Placement:
    return Placement(generator(seed), {})


def _usual_order(blueprint: Blueprint) -> str:
    """`usual_order`, for a design with no halos or blockages."""
    areas = blueprint.macros["area"]
    fixed = float(areas @ blueprint.macros["fixed"])
    die = blueprint.header["width"].item() * blueprint.header["height"].item()
    is_tight = float(np.add.reduce(areas)) - fixed > TIGHT_DIE * (die - fixed)
    return "area" if is_tight or not len(blueprint.weights) else "connected"


def _check_fits(design: Design, blueprint: Blueprint) -> None:
    """Refuse a design that surely has no legal placement."""
    needed = sum(macro.area for macro in design.macros if not macro.fixed)
    low, high = obstacles(design)
    room = design.die.width * design.die.height
    if needed > room - (high - low).prod(axis=1).sum():  # which counts their overlaps twice
        low, high = uncovered(low, high, design.die)
        room = (high - low).prod(axis=1).sum()
    if needed > room * (1 + 1e-6):
        raise InputError(
            f"the macros need an area of {needed:,.6g}, and the die has {room:,.6g} free; "
            "enlarge it, as with dead_space=0.15"
        )
    if not (design.blockages or arrays_of(design).has_walls):
        return
    boxes = blueprint.boxes
    sides = np.column_stack([boxes["right"] - boxes["left"], boxes["top"] - boxes["bottom"]])
    for body in blueprint.macros[
        ~blueprint.macros["fixed"] & (blueprint.macros["most_aspect"] == 0)
    ]:
        macro = design.macros[body["index"]]
        for orientation in macro.orientations:
            first, stop = blueprint.zones[body["zone"] + CODES[orientation]].tolist()
            size = oriented(macro.width, macro.height, orientation)
            if (sides[first:stop] + design.tolerance >= size).all(axis=1).any():
                break
        else:
            raise InputError(
                f"the macro {macro.name!r} ({macro.width:g} x {macro.height:g}) fits nowhere "
                "between the blockages and keep-outs; shrink those, or enlarge the die"
            )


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
        self.given: Any = designs
        self.function = designs if callable(designs) else None
        self.listed: list[Any] = []
        self.resident: list[Problem] = []
        if self.function:
            self._is_direct = recipe.can_skip_designs(self.function)
            return
        listed = as_list(designs)
        self.listed = self.given = [designs] if listed is None else listed
        if not self.listed:
            raise InputError("design is an empty list; give at least one design")
        self.resident = [recipe.problem(one) for one in self.listed]
        self._is_direct = False

    @property
    def is_drawn(self) -> bool:
        """Whether each episode needs a `Problem` of its own."""
        return self.function is not None or callable(self.recipe.start)

    def draw(self, seed: int) -> Problem:
        if self.function:
            return self.recipe.drawn(self.function, seed, self._is_direct)
        index = seed % len(self.listed)
        return (
            self.recipe.problem(self.listed[index], seed) if self.is_drawn else self.resident[index]
        )

    def chosen(self, choice: Any, seed: int) -> Problem:
        """What `reset(options={"design": choice})` plays: a list's member, or any other design."""
        if callable(choice):
            return self.recipe.drawn(choice, seed, self.recipe.can_skip_designs(choice))
        index = self._index_of(choice)
        if index is None or self.is_drawn:
            return self.recipe.problem(choice if index is None else self.listed[index], seed)
        return self.resident[index]

    def _index_of(self, choice: Any) -> int | None:
        if isinstance(choice, int | np.integer):
            if not 0 <= choice < len(self.listed):
                raise InputError(
                    f"design is {choice}, and the environment has a list of {len(self.listed)}; "
                    "give a place on that list, or a design"
                )
            return int(choice)
        for index, (given, problem) in enumerate(zip(self.listed, self.resident, strict=True)):
            is_named = isinstance(choice, str | os.PathLike) and choice in (given, problem.name)
            if is_named or choice is given or choice is problem.design:
                return index
        return None
