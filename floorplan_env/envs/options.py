"""An environment's options, checked and with their defaults filled in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

from floorplan_env.cells.placer import with_missing_clusters
from floorplan_env.envs.grid import default_cells, utilisation
from floorplan_env.errors import InputError, check_choice, errors_prefixed, suggestion, warn
from floorplan_env.kernels.records import BY_AREA, BY_CONNECTION, GIVEN, Output
from floorplan_env.limits import MAX_GRID, checked_int
from floorplan_env.loading import Shaping, is_of_a_tier, load_design
from floorplan_env.measures import (
    Objective,
    check_objective,
    for_kernels,
    objective_named,
    rewarded_objectives,
)
from floorplan_env.model.binding import with_intent
from floorplan_env.model.conflicts import check_constraints
from floorplan_env.model.constraints import MacroArray, OnEdge, SameShape
from floorplan_env.model.design import MASKPLACE, Design, own_grid
from floorplan_env.model.intent import Intent
from floorplan_env.model.orientation import ORIENTATIONS, oriented
from floorplan_env.model.placement import Placement
from floorplan_env.model.terms import Term, checked_terms
from floorplan_env.model.tiers import TIERS, PlantedTier, Tier

ORDERS = {"given": GIVEN, "area": BY_AREA, "connected": BY_CONNECTION}
ORIENTATION_SETS = {
    "rotate": ("N", "W"),
    "fixed": ("N",),
    "flip": ("N", "FN", "FS", "S"),
    "all": ORIENTATIONS,
}
DEFAULT_KEYS = ("occupancy", "action_mask", "hint", "netlist", "macros")
CANDIDATE_KEYS = ("action_mask", "progress", "candidates")
RESULT_KEYS = ("legal", "violations", "hpwl", "area", "score")  # of an episode's last `info`
GRID_MODES = ("discrete", "coordinates")  # the action modes whose actions are cells
MAX_STEPS = 2**31  # of an episode of `Refine-v0`
MOST_MACROS_WITH_NETLIST = 128
TIGHT_DIE = 0.8  # a utilisation

# The first choice is the default.
CHOICES = {
    "orientations": tuple(ORIENTATION_SETS),
    "action_mode": (*GRID_MODES, "candidates"),
    "reward_mode": ("dense", "terminal"),
}

# The defaults that make an environment MaskPlace's, whose order is that of the design's macros.
_MASKPLACE_OPTIONS = {"order": "given", "orientations": "fixed", "objective": "hpwl"}

FILE_OPTIONS = ("lef", "lib", "plc")  # those of `load_design` that name files
_TIER_OPTIONS = ("reference", "intent")
_DESIGN_OPTIONS = ("design", "grid", *Shaping.__annotations__)
_COMMON_OPTIONS = ("order", "obs_keys", "objective", "terms", *CHOICES)
OPTION_NAMES = frozenset(("tier", *_TIER_OPTIONS, *_DESIGN_OPTIONS, *_COMMON_OPTIONS))


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `FloorplanEnv`, which explains them, after `resolve`."""

    design: Design  # for generated designs, their tier's reference task
    generates: Tier | PlantedTier | None  # the tier that draws a design at each reset
    grid: int
    order: str
    obs_keys: tuple[str, ...]
    orientations: str
    action_mode: str
    objective: str  # one that the kernels know
    reward_mode: str
    planted: bool  # whether the optimal score is known
    terms: tuple[Term, ...] = ()

    @cached_property
    def start(self) -> Placement:
        """The placement before the first step: fixed macros, terminals and clusters."""
        return with_missing_clusters(Placement(self.design, {}))

    @property
    def rewarded(self) -> Objective:
        """What the rewards pay for, apart from `terms`."""
        return objective_named(self.objective)

    @property
    def intent(self) -> Intent | None:
        return self.design.intent

    @property
    def task(self) -> str:
        """The design and the options that give actions their meaning, as snapshots store them."""
        source = self.generates.name if self.generates else self.design.hash[:16]
        source += f", intent {self.design.intent.hash[:12]}" if self.design.intent else ""
        return f"{source}, grid {self.grid}, order {self.order}, orientations {self.orientations}"

    def with_intent(self, intent: Intent) -> "Options":
        """These options under another intent. The grid stays, and so do the spaces."""
        design = with_intent(self.design, intent)
        _check_design(design, self.orientations, self.generates is not None)
        return replace(self, design=design)


def design_options(design: Design, **given: Any) -> dict[str, Any]:
    """Options for `Design-v0`, under which a tier's design plays as it does in its tier."""
    return {"design": design, "order": default_order(design), **without_none(given)}


def default_order(design: Design) -> str:
    """The default placing order of the design's own environment: its tier's, or `Design-v0`."""
    return "given" if design.view == MASKPLACE or is_of_a_tier(design) else "area"


def usual_order(design: Design) -> str:
    """The placing order that suits a single attempt.

    It is by connection, except on a tight die, where large macros that come late find no room.
    """
    has_own_order = design.generated or design.view == MASKPLACE
    if has_own_order or not design.nets or utilisation(design) > TIGHT_DIE:
        return default_order(design)
    return "connected"


def without_none(options: dict[str, Any]) -> dict[str, Any]:
    """Without those that are None, which stands for an option's default."""
    return {name: value for name, value in options.items() if value is not None}


def options_among(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a constructor's arguments that `resolve` takes, and that are not None."""
    return without_none({name: value for name, value in arguments.items() if name in OPTION_NAMES})


def check_names(owner: str, names: Iterable[str], known: list[str]) -> None:
    """Refuse an option that `owner` does not have, and suggest the nearest."""
    for name in names:
        if name not in known:
            raise InputError(
                f"{owner} has no option {name!r}{suggestion(str(name), known)}; "
                f"it takes {', '.join(known)}"
            )


def shaping_among(given: Mapping[str, Any]) -> Shaping:
    """The options that go to `load_design`."""
    return cast(Shaping, {name: given[name] for name in Shaping.__annotations__ if name in given})


def resolve(tier: str | None = None, **given: Any) -> Options:
    """Check the keyword arguments of `gym.make`. `tier` comes from the registration."""
    known = [*(_TIER_OPTIONS if tier else _DESIGN_OPTIONS), *_COMMON_OPTIONS]
    check_names(f"the {tier} tier" if tier else "Design-v0", given, known)
    given = without_none(given)
    for name, values in (CHOICES | {"order": tuple(ORDERS)}).items():
        check_choice(name, given.get(name, values[0]), values)

    generates = None
    if tier:
        check_choice("tier", tier, TIERS)
        if given.get("reference", False) not in (True, False):
            raise InputError(f"reference is {given['reference']!r}; give True or False")
        design = load_design(tier, intent=given.get("intent"))
        grid = TIERS[tier].side
        generates = None if given.get("reference") else TIERS[tier]
    elif "design" in given:
        design = load_design(given["design"], **shaping_among(given))
        grid = _checked_grid(design, given.get("grid"))
        if design.view == MASKPLACE:
            given = _MASKPLACE_OPTIONS | given
        elif design.contest:
            given = {"objective": "floorset"} | given
    else:
        raise InputError('Design-v0 needs a design; pass design="chip.json" or design="hard:7"')
    choices = {name: given.get(name, values[0]) for name, values in CHOICES.items()}
    _check_design(design, choices["orientations"], generates is not None)
    usual = CANDIDATE_KEYS if choices["action_mode"] == "candidates" else None
    keys = _checked_obs_keys(given.get("obs_keys", usual), design)
    objective = given.get("objective", "score")
    check_choice("objective", objective, rewarded_objectives())
    check_objective(objective, design)
    objective, terms = for_kernels(objective, checked_terms(given.get("terms")))
    return Options(
        design=design,
        generates=generates,
        grid=grid,
        order=given.get("order", "given" if tier else "area"),
        obs_keys=keys,
        objective=objective,
        planted=isinstance(TIERS.get(tier or ""), PlantedTier),
        terms=terms,
        **choices,
    )


def _checked_grid(design: Design, given: Any) -> int:
    own = own_grid(design)
    if given is None:
        return own or default_cells(design)
    grid = checked_int("grid", given, 1, MAX_GRID)
    if own and own % grid:
        warn(
            f"{design.name}: its macros stand on a grid of {own}, to which the {grid} cells are "
            f'rounded; to change that too, load it with view="{MASKPLACE}:{grid}"'
        )
    return grid


def _checked_obs_keys(keys: Any, design: Design) -> tuple[str, ...]:
    if keys is None:
        small = len(design.macros) <= MOST_MACROS_WITH_NETLIST
        return tuple(key for key in DEFAULT_KEYS if small or key != "netlist")
    return checked_keys(keys, Output._fields)


def checked_keys(keys: Any, known: tuple[str, ...]) -> tuple[str, ...]:
    """`obs_keys`, in the order of `known`."""
    if isinstance(keys, str) or not isinstance(keys, Iterable) or not (listed := list(keys)):
        raise InputError(f'obs_keys is {keys!r}; give a list such as ["action_mask", "hint"]')
    for key in listed:
        check_choice("an observation key", key, known)
    return tuple(key for key in known if key in listed)


def _check_design(design: Design, orientations: str, generated: bool) -> None:
    check_constraints(design)
    with errors_prefixed(design.name):
        check_playable(design, orientations)
        for constraint in design.constraints if generated else ():
            if isinstance(constraint, OnEdge | MacroArray | SameShape):
                raise InputError(
                    f"{constraint.title} depends on the macros' sizes, which change at each reset; "
                    "use Design-v0 or reference=True"
                )
        for macro in design.macros if generated else ():
            if macro.fixed or (macro.timing and not macro.timing.registered):
                raise InputError(
                    f"the intent makes {macro.name!r} {'fixed' if macro.fixed else 'combinational'}"
                    ", but its size and nets change at each reset; use Design-v0 or reference=True"
                )


def check_playable(design: Design, orientations: str, reshapes: bool = False) -> None:
    """Refuse a macro that no action can put on the die. If the agent `reshapes`, soft ones may."""
    movable = [macro for macro in design.macros if not macro.fixed]
    if not movable:
        raise InputError("every macro is fixed, so there is nothing to place; free at least one")
    room = design.die.width + design.tolerance, design.die.height + design.tolerance
    for macro in movable:
        fits_either_way = max(macro.width, macro.height) <= min(room)
        if fits_either_way and "N" in macro.orientations:  # which every set offers
            continue
        sizes = {o: oriented(macro.width, macro.height, o) for o in macro.orientations}
        fitting = [o for o, size in sizes.items() if size[0] <= room[0] and size[1] <= room[1]]
        if reshapes and macro.aspect:
            fitting = list(macro.orientations)
        if not fitting:
            raise InputError(
                f"the macro {macro.name!r} ({macro.width:g} x {macro.height:g}) does not fit the "
                f"die ({design.die.width:g} x {design.die.height:g}); enlarge the die"
            )
        if not set(fitting) & set(ORIENTATION_SETS[orientations]):
            raise InputError(
                f"the macro {macro.name!r} can only stand as {' or '.join(fitting)}, which "
                f'orientations="{orientations}" does not offer; use orientations="all"'
            )
