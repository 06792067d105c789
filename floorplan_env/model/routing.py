"""The bins and routing resources that the proxy cost is measured on."""

from dataclasses import dataclass

from floorplan_env.limits import MAX_GRID, checked_float, checked_int
from floorplan_env.model.checks import check_numbers, set_frozen
from floorplan_env.model.parts import Die

BINS = 32  # along the die's longer side
SMOOTHING = 2


@dataclass(frozen=True, slots=True)
class Routing:
    """`columns` x `rows` bins over the die, and the routes that fit a unit of length.

    `horizontal` routes run left to right, so that many fit a unit of height. Over a macro, the
    `macro_` ones are taken. A bin's demand is shared with `smoothing` bins on either side.
    """

    columns: int
    rows: int
    horizontal: float
    vertical: float
    macro_horizontal: float
    macro_vertical: float
    smoothing: int = SMOOTHING

    def __post_init__(self) -> None:
        for name, least in (("columns", 1), ("rows", 1), ("smoothing", 0)):
            set_frozen(self, name, checked_int(name, getattr(self, name), least, MAX_GRID))
        check_numbers(self, positive=("horizontal", "vertical"))
        for name in ("macro_horizontal", "macro_vertical"):
            set_frozen(self, name, checked_float(name, getattr(self, name), 0.0))


def default_bins(die: Die) -> tuple[int, int]:
    """Columns and rows of nearly square bins."""
    side = max(die.width, die.height) / BINS
    return max(1, round(die.width / side)), max(1, round(die.height / side))
