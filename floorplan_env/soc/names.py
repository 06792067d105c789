"""The names of the designs."""

from floorplan_env.errors import InputError
from floorplan_env.limits import MAX_MACROS
from floorplan_env.model.tiers import natural, parse_seed

SOC = "soc"
FEWEST_MACROS = 24


def is_soc(source: object) -> bool:
    """Whether it is `soc`, `soc:7` or `soc:7:1000`, well formed or not."""
    return isinstance(source, str) and source.partition(":")[0].lower() == SOC


def parse_soc(source: str) -> tuple[int, int | None]:
    """The seed, and the macro count if one is given."""
    _, *words = source.split(":", 2)
    seed = parse_seed(source, words[0]) if words else 0
    if len(words) < 2:
        return seed, None
    if not FEWEST_MACROS <= (macros := natural(words[1])) <= MAX_MACROS:
        raise InputError(
            f"{source}: give from {FEWEST_MACROS} to {MAX_MACROS:,} macros after the seed, "
            f"as in {SOC}:7:1000"
        )
    return seed, macros
