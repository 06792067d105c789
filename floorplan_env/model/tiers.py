"""The tiers. Each is its reference task, whose measures its generated designs share."""

from collections.abc import Iterable, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from floorplan_env.model.design import Design
from floorplan_env.model.parts import Die, Macro, Net, Pin


class Tier(NamedTuple):
    name: str
    side: int
    sizes: str
    nets: str

    def design(
        self, name: str, sizes: Iterable[Sequence[float]], nets: Iterable[Iterable[str]]
    ) -> Design:
        """A design on this tier's die, with macros A, B, C, ..."""
        return Design(
            name,
            Die(self.side, self.side),
            tuple(Macro(ascii_uppercase[i], w, h) for i, (w, h) in enumerate(sizes)),
            tuple(Net(tuple(Pin(macro) for macro in net)) for net in nets),
            pitch=1,
        )

    def reference(self) -> Design:
        sizes = [[int(side) for side in size.split("x")] for size in self.sizes.split()]
        return self.design(self.name, sizes, self.nets.split())


TIERS = {
    tier.name: tier
    for tier in (
        Tier("easy", 20, "4x3 5x2 3x4 2x3", "AB CD"),
        Tier("medium", 30, "6x4 5x5 4x3 3x6 7x2 2x4 5x3", "ABC BD CEF DG AEG"),
        Tier(
            "hard",
            40,
            "8x5 6x6 5x4 4x7 7x3 3x5 6x4 4x4 5x6 3x3 7x5 2x8",
            "ABC BDE CF DGH EI FGJ HIK JKL ADL BFIK",
        ),
    )
}
