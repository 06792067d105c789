"""`ChipGenerator` and `generate`. The kernels are imported on use: Numba is slow to load."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any

from floorplan_env.chips import settings
from floorplan_env.errors import InputError, suggestion
from floorplan_env.kernels.records import Array
from floorplan_env.limits import MAX_SEED, checked_int
from floorplan_env.model.checks import content_hash, set_frozen
from floorplan_env.model.design import Deferral, Design, deferred
from floorplan_env.model.parts import Die
from floorplan_env.model.placement import Placement
from floorplan_env.model.tiers import natural, parse_seed

if TYPE_CHECKING:
    from floorplan_env.chips.kernel import Drawn

CHIP = "chip"
Count = int | tuple[int, int] | range
Number = float | tuple[float, float]
_GOLDEN = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio, which spreads seeds evenly


@dataclass(frozen=True, repr=False)
class ChipGenerator:
    """A function from a seed to a realistic design, which is known to have a legal placement.

    Give it to `Floorplan/Design-v1` as `design=`, for a new design in each episode. Seeds go from
    0 to 2^64 - 1, and mean the same design on every platform.

    A setting is a number, or a pair `(least, most)` from which each design draws evenly. One that
    is left out is drawn from the seed, within what public benchmarks have. Shares are met to the
    nearest macro or net.

    - `macros`: from 10 to 2,000. It may also be a `range`.
    - `utilisation`: the macros' share of the die, from 0.05 to 0.85.
    - `die_aspect`: the die's width over its height, from 0.25 to 4.
    - `size_spread`: the standard deviation of the natural logarithm of the macros' areas, up to 2.
      Near 0, some macros that are no memories have the same shape by chance.
    - `repeats`: the share of macros that are memories, each with the shape of at least one other.
    - `fixed`: the share of macros that are fixed, up to 0.5.
    - `soft`: the share that are soft blocks, which are neither memories nor fixed.
    - `orientations`: how many each macro allows: 8, 4 for no quarter turns, or 1.
    - `nets_per_macro`: from 1 to 25.
    - `net_degree`: the mean number of pins on a net, from 2 to 8.
    - `buses`: the share of nets that join the same macros as the net before, up to 0.9. There are
      fewer if need be, as each macro drives a net of its own.
    - `hierarchy`: the levels of modules, up to 5, which show in names such as `u1/u0/ram17`.
      L levels need 4 x 2^L macros.
    - `locality`: of the nets with no terminal, the share that stay inside one innermost module.
      Of the rest, about that share stay inside a module of the next level, and so on.
    - `terminals`: the share of nets that end at a terminal of their own, up to 0.8.
    - `pad_ring`: the size of the rectangle that the terminals lie on, from 1 to 2 times the die's.
      They share their lower-left corner, as when `dead_space` shrinks a benchmark's die.
    - `pin_offsets`: where pins lie, from 0 at a macro's centre to 1 on its edge.

    >>> chips = ChipGenerator(macros=(20, 50), utilisation=0.8, fixed=0)
    >>> design = chips(7)
    >>> round(design.macro_area / (design.die.width * design.die.height), 2)
    0.8
    """

    macros: Count = settings.USUAL_MACROS
    _: KW_ONLY
    utilisation: Number | None = None
    die_aspect: Number | None = None
    size_spread: Number | None = None
    repeats: Number | None = None
    fixed: Number | None = None
    soft: Number | None = None
    orientations: int | None = None
    nets_per_macro: Number | None = None
    net_degree: Number | None = None
    buses: Number | None = None
    hierarchy: Count | None = None
    locality: Number | None = None
    terminals: Number | None = None
    pad_ring: Number | None = None
    pin_offsets: Number | None = None

    def __post_init__(self) -> None:
        for name, value in {"macros": self.macros, **self._given()}.items():
            set_frozen(self, name, settings.checked(name, value))
        settings.check_together(self._given(), self._counts[0])

    def __repr__(self) -> str:
        given = "".join(f", {name}={value}" for name, value in self._given().items())
        return f"ChipGenerator(macros={self.macros}{given})"

    def __call__(self, seed: int) -> Design:
        from floorplan_env.chips.assembly import design_from

        name = self.name_of(seed)
        drawn = self._draw(seed)
        die = Die(drawn.plan["width"].item(), drawn.plan["height"].item())
        return deferred(name, die, Deferral(drawn.blueprint, partial(design_from, name, drawn)))

    @property
    def most_macros(self) -> int:
        """The macros of its largest design."""
        return self._counts[1]

    def name_of(self, seed: int) -> str:
        """`chip:SEED:MACROS`, which `load_design` takes, unless a setting is given.

        It is then `chip-SEED-MACROS-` and a digest of the settings.
        """
        seed = _checked_seed(seed)
        if self._digest:
            return f"{CHIP}-{seed}-{self._count(seed)}-{self._digest}"
        return f"{CHIP}:{seed}:{self._count(seed)}"

    def legal_placement(self, seed: int) -> Placement:
        """The placement that this seed's design was built around. Its wires are not short."""
        from floorplan_env.chips.assembly import placement_from

        return placement_from(self.name_of(seed), self._draw(seed))

    def _draw(self, seed: int) -> "Drawn":
        from floorplan_env.chips.kernel import draw

        seed = _checked_seed(seed)
        return draw(seed, self._count(seed), self._quantiles)

    def _count(self, seed: int) -> int:
        fewest, most = self._counts
        return fewest + ((seed * _GOLDEN & MAX_SEED) * (most - fewest + 1) >> 64)

    def _given(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in settings.SETTINGS}
        return {name: value for name, value in values.items() if value is not None}

    @cached_property
    def _counts(self) -> tuple[int, int]:
        return settings.bounds_of("macros", self.macros)

    @cached_property
    def _quantiles(self) -> Array:
        return settings.quantiles_of(self._given())

    @cached_property
    def _digest(self) -> str:
        return content_hash(self._given())[:6] if self._given() else ""


def _checked_seed(seed: int) -> int:
    is_plain = type(seed) is int and 0 <= seed <= MAX_SEED
    return seed if is_plain else checked_int("seed", seed, 0, MAX_SEED)


def generate(seed: int, macros: Count = settings.USUAL_MACROS, **given: Number | None) -> Design:
    """A realistic design: `ChipGenerator(macros, **given)(seed)`, which explains the settings.

    >>> generate(7, macros=50).name
    'chip:7:50'
    """
    if name := next((name for name in given if name not in settings.SETTINGS), None):
        raise InputError(
            f"there is no setting {name!r}{suggestion(name, list(settings.SETTINGS))}; "
            f"give any of {', '.join(settings.SETTINGS)}"
        )
    return _first_equal(ChipGenerator(macros, **given))(seed)  # type: ignore[arg-type]


@lru_cache
def _first_equal(generator: ChipGenerator) -> ChipGenerator:
    """The one that has already worked out its tables."""
    return generator


def is_chip_name(source: object) -> bool:
    """Whether it is `chip:7` or `chip:7:100`, well formed or not."""
    return isinstance(source, str) and source.lower().startswith(f"{CHIP}:")


def named_chip(source: str) -> Design:
    _, word, *count = source.split(":", 2)
    seed = parse_seed(source, word)
    macros = natural(count[0]) if count else settings.USUAL_MACROS
    if not settings.FEWEST_MACROS <= macros <= settings.MOST_MACROS:
        raise InputError(
            f"{source}: give from {settings.FEWEST_MACROS} to {settings.MOST_MACROS:,} macros "
            f"after the seed, as in {CHIP}:7:100"
        )
    return generate(seed, macros)
