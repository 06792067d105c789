"""Parses the names of generated designs: `soc`, `soc:SEED` and `soc:SEED:MACROS`."""

from floorplan_env.model.tiers import parse_count, parse_seed

SOC = "soc"
FEWEST_MACROS = 24


def is_soc(source: object) -> bool:
    """Whether it is `soc`, `soc:7` or `soc:7:1000`, well formed or not."""
    return isinstance(source, str) and source.partition(":")[0].lower() == SOC


def parse_soc(source: str) -> tuple[int, int | None]:
    """The seed, and the macro count if one is given."""
    _, *words = source.split(":", 2)
    seed = parse_seed(source, words[0]) if words else 0
    return seed, parse_count(source, words[1], FEWEST_MACROS) if words[1:] else None
