"""Designs and placements by name or path. A file's extension chooses its format.

Readers and the generator are imported on use: pydantic and Numba are slow to load.
"""

from pathlib import Path

from floorplan_env.errors import InputError, located
from floorplan_env.files import StrPath, as_path, check_writable, write_atomically
from floorplan_env.model.design import Design, with_dead_space
from floorplan_env.model.parts import tuple_of
from floorplan_env.model.placement import Placement
from floorplan_env.model.tiers import TIERS, PlantedTier, Tier, parse_seed

DesignSource = Design | StrPath

_SOLUTIONS = (".floorplan", ".rpt", ".out")


def load_design(source: DesignSource, *, dead_space: float | None = None) -> Design:
    """Load a file, a reference task (`hard`) or a generated design (`hard:7`).

    A file ends in `.json`, `.blocks`, `.hardblocks`, `.softblocks` or `.block`.
    `expert:7:1000` is the Expert design of seed 7 with 1,000 macros.
    `dead_space=R` replaces the die with the square of side sqrt(macro area x (1 + R)).
    """
    design = _design(source)
    return design if dead_space is None else with_dead_space(design, dead_space)


def tier_of(source: DesignSource) -> Tier | PlantedTier | None:
    """The tier of a name such as `hard` or `hard:7`."""
    return TIERS.get(source.partition(":")[0].lower()) if isinstance(source, str) else None


def _design(source: DesignSource) -> Design:
    if isinstance(source, Design):
        return source
    if tier := tier_of(source):
        return _of_tier(tier, str(source))

    path = as_path(source)
    match path.suffix.lower():
        case ".json":
            from floorplan_env.formats import native

            return native.read_design(path)
        case ".blocks" | ".hardblocks" | ".softblocks":
            from floorplan_env.formats import bookshelf

            return bookshelf.read_design(path)
        case ".block":
            from floorplan_env.formats import block

            return block.read_design(path)
    raise InputError(
        f"{path}: not a design; give a .json, .blocks, .hardblocks, .softblocks or .block file, "
        f"a reference task ({', '.join(TIERS)}) or a generated design such as hard:7"
    )


def _of_tier(tier: Tier | PlantedTier, source: str) -> Design:
    if isinstance(tier, PlantedTier):
        name, seed, macros = tier.parse(source)
        from floorplan_env.kernels.expert import planted

        return planted(name, seed, macros).design
    _, colon, word = source.partition(":")
    if not colon:
        return tier.reference()
    seed = parse_seed(source, word)
    from floorplan_env.kernels.generator import generated_design

    return generated_design(tier, seed)


def save_design(design: Design, path: StrPath) -> None:
    """Write a design as JSON, atomically."""
    from floorplan_env.formats import native

    tuple_of(Design, "design", [design])
    path = as_path(path)
    if path.suffix.lower() != ".json":
        raise InputError(f"{path}: designs are written as JSON; end the name in .json")
    write_atomically(path, native.design_text(design).encode())


def load_placement(path: StrPath, design: Design) -> Placement:
    """Read a `.json`, `.pl`, `.floorplan`, `.rpt` or `.out` placement of `design`."""
    from floorplan_env.formats import native, pl, solution

    tuple_of(Design, "design", [design])
    path = as_path(path)
    readers = {".json": native, ".pl": pl} | dict.fromkeys(_SOLUTIONS, solution)
    if path.suffix.lower() not in readers:
        raise InputError(
            f"{path}: not a placement format; end the name in .json or .pl, or for a course "
            f"solution in one of {', '.join(_SOLUTIONS)}"
        )
    placement: Placement = readers[path.suffix.lower()].read_placement(path, design)
    return placement


def save_placement(placement: Placement, path: StrPath) -> None:
    """Write a `.json` or `.pl` placement, atomically."""
    from floorplan_env.formats import native, pl

    tuple_of(Placement, "placement", [placement])
    path = as_path(path)
    writer = pl if _is_pl(path) else native
    with located(path):
        text = writer.placement_text(placement)
    write_atomically(path, text.encode())


def check_placement_path(path: Path) -> None:
    """Refuse now a path that `save_placement` would refuse later."""
    _is_pl(path)
    check_writable(as_path(path))


def _is_pl(path: Path) -> bool:
    if path.suffix.lower() in _SOLUTIONS:
        raise InputError(
            f"{path}: {path.suffix} files are read but not written; end the name in .json or .pl"
        )
    if path.suffix.lower() not in (".json", ".pl"):
        raise InputError(f"{path}: not a placement format; end the name in .json or .pl")
    return path.suffix.lower() == ".pl"
