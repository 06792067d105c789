"""The table of tiers, and the names of their designs.

A tier is one row of `TIERS`. The environment ids, the commands, the window, the server and its
page all read that table.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from string import ascii_uppercase

from floorplan_env.errors import InputError
from floorplan_env.limits import MAX_GRID, MAX_MACROS, MAX_SEED, checked_int
from floorplan_env.model.design import Design
from floorplan_env.model.parts import Die, Macro, Net, Pin

FEWEST_PLANTED = 8  # macros
# With less of the die for each macro, the planted rectangle may not cut into enough pieces.
LEAST_AREA_PER_PLANTED_MACRO = 48

# The tiers have a few hundred different parts, and checking them is most of the work of a design.
_macro = cache(Macro)
_pin = cache(Pin)


@cache
def macro_name(index: int) -> str:
    """Macros are named as a spreadsheet's columns are.

    >>> [macro_name(index) for index in (0, 25, 26, 27)]
    ['A', 'Z', 'AA', 'AB']
    """
    before, letter = divmod(index, len(ascii_uppercase))
    return (macro_name(before - 1) if before else "") + ascii_uppercase[letter]


@dataclass(frozen=True)
class BaseTier:
    """`name` is a lower-case word, and `side` that of the square die, in cells."""

    name: str
    side: int

    def __post_init__(self) -> None:
        if not re.fullmatch("[a-z][a-z0-9]*", self.name):
            raise InputError(f"a tier's name is {self.name!r}; give one lower-case word")
        checked_int(f"the side of the {self.name} tier", self.side, 1, MAX_GRID)


@dataclass(frozen=True)
class Tier(BaseTier):
    """A reference task. Generated designs share its die, its range of sizes and its nets' degrees.

    - `sizes` has a `WIDTHxHEIGHT` for each of the macros A to Z, AA, AB and so on.
    - `nets` has a word for each net: `ABC`, or `A-B-AA` if a macro's name is longer than a letter.
    - `best_known` is the highest score that anyone has reached on the reference task.
    """

    sizes: str
    nets: str
    best_known: float | None = None

    @cached_property
    def reference(self) -> Design:
        sizes = [[int(side) for side in size.split("x")] for size in self.sizes.split()]
        nets = [net.split("-") if "-" in net else list(net) for net in self.nets.split()]
        # The generator's kernel relies on both of these.
        if any(len(set(net)) < len(net) for net in nets):
            raise InputError(f"a net of the {self.name} tier repeats a macro; write A-AA, not AAA")
        wired = {name for net in nets for name in net}
        for name in map(macro_name, range(len(sizes))):
            if name not in wired:
                raise InputError(f"{name} is on no net of the {self.name} tier; add it to one")
        return self.design(self.name, sizes, nets)

    def design(
        self, name: str, sizes: Iterable[Sequence[float]], nets: Iterable[Iterable[str]]
    ) -> Design:
        """A design on this tier's die."""
        return Design(
            name,
            Die(self.side, self.side),
            tuple(_macro(macro_name(i), width, height) for i, (width, height) in enumerate(sizes)),
            tuple(Net(tuple(map(_pin, net))) for net in nets),
            pitch=1,
            generated=True,
        )


@dataclass(frozen=True)
class PlantedTier(BaseTier):
    """Designs built around an optimal placement. The reference task is that of seed 0."""

    macros: int

    def __post_init__(self) -> None:
        super().__post_init__()
        most = min(MAX_MACROS, self.side**2 // LEAST_AREA_PER_PLANTED_MACRO)
        if not FEWEST_PLANTED <= self.macros <= most:
            raise InputError(
                f"the {self.name} tier has {self.macros} macros on a side of {self.side}; give at "
                f"least {FEWEST_PLANTED}, and {LEAST_AREA_PER_PLANTED_MACRO} cells for each"
            )

    def side_for(self, macros: int) -> int:
        """The side of the die that has as much area for each macro as the tier's own."""
        return math.isqrt(self.side**2 * macros // self.macros)

    def parse(self, source: str) -> tuple[str, int, int]:
        """The usual spelling, the seed and the macro count of `NAME[:SEED[:MACROS]]`."""
        _, *numbers = source.split(":", 2)
        if not numbers:
            return self.name, 0, self.macros
        seed = parse_seed(source, numbers[0])
        macros = parse_count(source, numbers[1], FEWEST_PLANTED) if numbers[1:] else self.macros
        suffix = "" if macros == self.macros else f":{macros}"
        return f"{self.name}:{seed}{suffix}", seed, macros


_ROWS: list[Tier | PlantedTier] = [
    # The exact solver proves the best known scores of these two optimal.
    Tier("easy", side=20, sizes="4x3 5x2 3x4 2x3", nets="AB CD", best_known=0.945125),
    Tier(
        "medium",
        side=30,
        sizes="6x4 5x5 4x3 3x6 7x2 2x4 5x3",
        nets="ABC BD CEF DG AEG",
        best_known=0.907202,
    ),
    Tier(
        "hard",
        side=40,
        sizes="8x5 6x6 5x4 4x7 7x3 3x5 6x4 4x4 5x6 3x3 7x5 2x8",
        nets="ABC BDE CF DGH EI FGJ HIK JKL ADL BFIK",
        best_known=0.891870,
    ),
    PlantedTier("expert", side=64, macros=32),
]
TIERS = {tier.name: tier for tier in _ROWS}
DEFAULT_TIER = "easy"


def parse_seed(source: str, word: str) -> int:
    if not 0 <= (seed := natural(word)) <= MAX_SEED:
        tier = source.partition(":")[0].lower()
        raise InputError(f"{source}: give a seed from 0 to 2^64 - 1, as in {tier}:7")
    return seed


def parse_count(source: str, word: str, fewest: int) -> int:
    if not fewest <= (macros := natural(word)) <= MAX_MACROS:
        tier = source.partition(":")[0].lower()
        raise InputError(
            f"{source}: give from {fewest} to {MAX_MACROS:,} macros after the seed, "
            f"as in {tier}:7:1000"
        )
    return macros


def natural(word: str) -> int:
    """The number that the digits spell, or -1."""
    return int(word) if word.isdecimal() and len(word) <= 20 else -1
