"""Designs and placements by name or path. A file's extension chooses its format.

Readers and the generator are imported on use: pydantic and Numba are slow to load.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, TypedDict

from floorplan_env.catalogue.entries import CatalogueEntry, file_of, is_catalogued
from floorplan_env.catalogue.store import path_of, published_paths
from floorplan_env.cells import place_clusters
from floorplan_env.cells.views import (
    design_of,
    in_view,
    not_a_placement_set,
    on_grid,
    reduced_to_hard_macros,
    view_and_grid,
    with_macros_freed,
)
from floorplan_env.chips import is_chip_name, named_chip
from floorplan_env.errors import InputError, errors_prefixed, warn
from floorplan_env.files import (
    KEEP_BYTES,
    StrPath,
    as_path,
    beside,
    check_writable,
    kind_of,
    placement_kind,
    write_atomically,
)
from floorplan_env.model.binding import with_intent, without_intent
from floorplan_env.model.checks import check_type
from floorplan_env.model.chip import Chip
from floorplan_env.model.design import (
    MASKPLACE,
    Design,
    masters_of,
    node_names,
    source_of,
    with_dead_space,
    with_halo,
)
from floorplan_env.model.intent import Intent
from floorplan_env.model.placement import Placement, is_whole
from floorplan_env.model.tiers import TIERS, PlantedTier, Tier, parse_seed
from floorplan_env.model.unchecked import Unchecked
from floorplan_env.soc import is_soc, parse_soc
from floorplan_env.soc.generator import reference_placement

DesignSource = Design | StrPath


class Shaping(TypedDict, total=False):
    """The keyword arguments of `load_design`, for functions that pass them on to it."""

    dead_space: float | None
    lef: StrPath | Iterable[StrPath] | None
    lib: StrPath | Iterable[StrPath] | None
    plc: StrPath | None
    view: str | None
    move_fixed: bool | None
    halo: float | Sequence[float] | None
    clusters: int | None
    intent: Intent | None


# The module of `formats` for each extension. One of `_CHIPS` has `read_chip`, not `read_design`.
_DESIGNS = {
    ".json": "native",
    ".blocks": "bookshelf",
    ".hardblocks": "bookshelf",
    ".softblocks": "bookshelf",
    ".block": "bookshelf",
    ".pth": "floorset",
}
_CHIPS = {".def": "lefdef", ".pb.txt": "ct", ".pbtxt": "ct", ".aux": "ispd", ".nodes": "ispd"}
_COMPANIONS = {
    ".block": (".nets",),
    **dict.fromkeys((".blocks", ".hardblocks", ".softblocks"), (".nets", ".pl")),
}
_SOLUTIONS = dict.fromkeys((".floorplan", ".rpt", ".out"), "solution")
_NETLISTS = {kind: name for kind, name in _CHIPS.items() if name == "ct"}
_PLACEMENTS = {
    ".json": "native",
    ".pl": "pl",
    ".def": "lefdef",
    ".plc": "ct",
    ".floorset.json": "floorset",
}
_UNDIRECTED = Unchecked(
    "guessed",
    "drivers",
    "each net's first pin is taken for its driver, as these files name none; if so, waive this",
)
_WRITTEN = _PLACEMENTS | {".tcl": "openroad"}


def _format_module(name: str) -> ModuleType:
    return import_module(f"floorplan_env.formats.{name}")


def _alternatives(kinds: Iterable[str]) -> str:
    *most, last = kinds
    return f"{', '.join(most)} or {last}"


def load_design(
    source: DesignSource,
    *,
    dead_space: float | None = None,
    lef: StrPath | Iterable[StrPath] | None = None,
    lib: StrPath | Iterable[StrPath] | None = None,
    plc: StrPath | None = None,
    view: str | None = None,
    move_fixed: bool | None = None,
    halo: float | Sequence[float] | None = None,
    clusters: int | None = None,
    intent: Intent | None = None,
) -> Design:
    """Load a file, a reference task (`hard`), a generated design (`hard:7`) or `gsrc:n100`.

    `expert:7:1000` is the Expert design of seed 7 with 1,000 macros. `soc:7` has a clock.
    `chip:7:200` is `generate(7, macros=200)`, and `chip:7` has 100 macros. Write `./gsrc:x.json`
    for a file whose name looks like one of the catalogue.

    - `dead_space=R` replaces the die with the square of side sqrt(macro area x (1 + R)), rounded
      down if every stated macro size and soft area is whole. Terminals do not move.
    - `lef` names a DEF's LEF files, and `plc` a Circuit Training netlist's `.plc`.
    - `lib` names Liberty files, which give the macros their delays and power.
    - `view` is `"clustered"`, which groups standard cells into so many `clusters`, or `"macros"`,
      which drops them and keeps only the nets on two macros or more. `"maskplace"` reduces a
      Bookshelf placement set as the RL papers do, on a grid of 224, and `"maskplace:448"` on 448.
    - `move_fixed` says whether the fixed macros are freed. By default, only `view="macros"` does.
      The die then grows to hold those that were fixed outside it.
    - `halo` gives every hard macro a margin at least this wide, so a channel is twice that.
      A pair gives the widths in x and in y, which turn with the macro.
    - `intent` is applied last, in place of any that the design had.
    """
    if isinstance(source, Design) and source.intent:
        options = dead_space, lef, lib, plc, view, move_fixed, halo, clusters
        if all(given is None for given in options):
            return with_intent(source, intent or source.intent)
        intent = intent or source.intent
        source = without_intent(source)
    if not isinstance(move_fixed, bool | None):
        raise InputError(f"move_fixed is {move_fixed!r:.60}; give True or False")
    lefs = _paths(lef)
    entry = file_of(str(source))[0] if is_catalogued(source) else None
    view, grid = view_and_grid(entry.view if entry and view is None else view)
    if entry:
        source = path_of(str(source))
        lefs = (*(source.with_name(Path(file).name) for file in entry.lefs), *lefs)
    read = _read(source, {"lef": lefs, "plc": None if plc is None else path_of(plc)}, view)
    if entry:
        _check_counts(entry, read, source)
    if entry and entry.reduced:
        read = reduced_to_hard_macros(read, f"{entry.name.partition(':')[2]}-reduced")
    keep_fixed = move_fixed is False
    if isinstance(read, Chip):
        design = design_of(read, view or "clustered", clusters, keep_fixed)
    elif clusters is not None:
        raise InputError(f"{read.name}: has no standard cells to group; leave out clusters")
    elif view == MASKPLACE:
        design = on_grid(read, grid, keep_fixed)
    else:
        design = read if view is None else in_view(read, view, keep_fixed)
    if design.contest and (view or move_fixed):  # it is then another problem than the contest's
        design = replace(design, contest=None)
    if move_fixed:
        design = with_macros_freed(design)
        if files := source_of(design):
            design = replace(design, _source=replace(files, move_fixed=True))
    design = design if dead_space is None else with_dead_space(design, dead_space)
    design = design if halo is None else with_halo(design, halo)
    design = _with_libraries(design, _paths(lib))
    return design if intent is None else with_intent(design, intent)


def _check_counts(entry: CatalogueEntry, read: Design | Chip, path: DesignSource) -> None:
    """Hold a placement set to its published counts. The papers' view must have them."""
    if isinstance(read, Chip):
        nodes = len(node_names(read.frame)) + len(read.cells.sizes)
        wrong = entry.counts.mismatches(nodes=nodes, nets=len(read.wires.degrees))
    else:
        wrong = entry.counts.mismatches(macros=len(read.macros), nets_between_macros=len(read.nets))
    if not wrong:
        return
    message = f"{entry.name}: has {' and '.join(wrong)}, so it is not the design of the papers"
    if not isinstance(read, Chip):
        raise InputError(f"{message}; to use it anyway, give {path} with --view {MASKPLACE}")
    warn(f"{message}, and results will not compare")


def _with_libraries(design: Design, paths: tuple[Path, ...]) -> Design:
    """Add Liberty files, which come before any libraries that the design has."""
    if not paths:
        return design
    if not any(masters_of(design)):
        raise InputError(
            f"{design.name}: its macros have no masters to look up in a Liberty file; leave out "
            "--lib, and state their delays as timing.models in a floorplan file"
        )
    libraries = [_format_module("liberty").read_liberty(path) for path in paths]
    return replace(design, libraries=tuple(dict.fromkeys((*libraries, *design.libraries))))


def _paths(paths: StrPath | Iterable[StrPath] | None) -> tuple[Path, ...]:
    if paths is None:
        return ()
    if isinstance(paths, str | os.PathLike) or not isinstance(paths, Iterable):
        return (path_of(paths),)
    return tuple(map(path_of, paths))


def files_of(source: DesignSource, design: Design) -> tuple[Path, ...]:
    """The files that `design` was loaded from, as `source`, and its others in the catalogue."""
    if chip := source_of(design):
        return *chip.files, *published_paths(source)
    if isinstance(source, Design) or is_named(source):
        return ()
    path = path_of(source)
    if kind_of(path) == ".pth":
        return path, _format_module("floorset").label_of(path), *published_paths(source)
    suffixes = _COMPANIONS.get(kind_of(path), ())
    return path, *(beside(path, suffix) for suffix in suffixes), *published_paths(source)


def is_chip(design: Design) -> bool:
    """Whether it came from a chip's files, or states its routing: its results have a proxy cost."""
    return bool(design.view or design.routing)


def tier_of(source: DesignSource) -> Tier | PlantedTier | None:
    """The tier of a name such as `hard` or `hard:7`."""
    return TIERS.get(source.partition(":")[0].lower()) if isinstance(source, str) else None


def is_named(source: DesignSource) -> bool:
    """Whether it names a reference task or a generated design, which need no file."""
    return bool(tier_of(source) or is_soc(source) or is_chip_name(source))


def is_generated(design: Design) -> bool:
    """Whether its name alone gives it, apart from any intent."""
    try:
        return is_named(design.name) and load_design(design.name) == without_intent(design)
    except InputError:
        return False


def is_of_a_tier(design: Design) -> bool:
    return tier_of(design.name) is not None and is_generated(design)


def _read(source: DesignSource, companions: dict[str, Any], view: str | None) -> Design | Chip:
    kind = "" if isinstance(source, Design) or is_named(source) else kind_of(as_path(source))
    given = {name: value for name, value in companions.items() if value}
    for name, owner, what in (("lef", "lefdef", "a DEF"), ("plc", "ct", "a .pb.txt netlist")):
        if name in given and _CHIPS.get(kind) != owner:
            raise InputError(f"{source}: is not {what}, so it takes no {name}; leave out --{name}")

    if isinstance(source, Design):
        return source
    if tier := tier_of(source):
        return _tier_design(tier, str(source))
    if is_soc(source):
        return reference_placement(*parse_soc(str(source))).design
    if is_chip_name(source):
        return named_chip(str(source))
    path = as_path(source)
    if kind in _CHIPS and view == MASKPLACE:
        if _CHIPS[kind] != "ispd":
            raise not_a_placement_set(path)
        reduced: Design = _format_module("ispd.maskplace").read_design(path)
        return reduced
    if kind in _CHIPS:
        chip: Chip = _format_module(_CHIPS[kind]).read_chip(path, **given)
        return chip
    if kind in _DESIGNS:
        design: Design = _format_module(_DESIGNS[kind]).read_design(path)
        if _DESIGNS[kind] != "native":
            return replace(design, unchecked=(_UNDIRECTED,))
        # A generated chip stands in for a real design, and is treated as one.
        is_marked = not is_chip_name(design.name) and is_generated(design)
        return replace(design, generated=True) if is_marked else design
    raise InputError(
        f"{path}: not a design; give a {_alternatives(_DESIGNS | _CHIPS)} file, "
        f"a reference task ({', '.join(TIERS)}), a generated design such as hard:7, soc:7 or "
        "chip:7, or a catalogue name such as gsrc:n100"
    )


def _tier_design(tier: Tier | PlantedTier, source: str) -> Design:
    if isinstance(tier, PlantedTier):
        name, seed, macros = tier.parse(source)
        from floorplan_env.kernels.planted import planted

        return planted(name, seed, macros, tier.side_for(macros)).design
    _, colon, word = source.partition(":")
    if not colon:
        return tier.reference
    seed = parse_seed(source, word)
    from floorplan_env.kernels.generator import generated_design

    return generated_design(tier, seed)


def save_design(design: Design, path: StrPath) -> None:
    """Write a design as `.json`, or as a Circuit Training `.pb.txt`, atomically."""
    check_type(Design, "design", design)
    path = as_path(path)
    check_design_path(path)
    if design.intent:
        warn(f"{path}: holds the design without its intent, which stays in the store")
        design = without_intent(design)
    if kind_of(path) == ".json":
        write_atomically(path, _format_module("native").design_text(design).encode())
    else:
        _format_module("ct").write_design(design, path)


def check_design_path(path: Path) -> None:
    if kind_of(path) != ".json" and _CHIPS.get(kind_of(path)) != "ct":
        raise InputError(
            f"{path}: designs are written as JSON or for Circuit Training; "
            "end the name in .json or .pb.txt"
        )
    check_writable(path)


def load_placement(path: StrPath, design: Design) -> Placement:
    """Read a `.json`, `.pl`, `.def`, `.plc`, `.floorplan`, `.rpt` or `.out` placement, or a game.

    `.floorset.json` is a solution of FloorSet's contest.
    A file of the catalogue is named as in `ct:ariane133/legalized.plc`. The design's own `.pb.txt`
    gives the positions that came with it. If a file holds only a chip's macros, the clusters are
    placed around them. `u[0]` may stand for a name with escapes.
    """
    check_type(Design, "design", design)
    path = path_of(path)
    readers = _PLACEMENTS | _SOLUTIONS | _NETLISTS
    kind = placement_kind(path)
    if kind not in readers:
        raise InputError(
            f"{path}: not a placement format; end the name in {_alternatives(_PLACEMENTS)}, "
            f"or for a course solution in one of {', '.join(_SOLUTIONS)}"
        )
    placement: Placement = _format_module(readers[kind]).read_placement(path, design)
    # A DEF may place a few cells and not the rest. Our JSON means what it leaves out.
    return placement if placement.clusters and kind == ".json" else completed(placement)


def completed(placement: Placement) -> Placement:
    """Place a chip's missing clusters, once all its movable macros are placed."""
    design = placement.design
    if design.view is None or len(placement.clusters) == len(design.clusters):
        return placement
    if not is_whole(placement):
        return placement
    clusters = {**place_clusters(placement).clusters, **placement.clusters}
    return Placement(design, placement.macros, clusters)


def snap_to_tracks(placement: Placement) -> Placement:
    """The placement with its macros' signal pins on their layers' tracks. A legal one stays legal.

    Fixed macros stay, as do those that stand where the design's DEF has them. A warning names any
    other whose pins miss. Without tracks, macros only move onto the design's pitch.

    Tracks are the DEF's `TRACKS`, or else the layer's `PITCH` and `OFFSET`. A pin is aligned by the
    middle of its largest shape on each layer.
    """
    check_type(Placement, "placement", placement)
    snapping = _format_module("lefdef.snapping")
    snapped: Placement = snapping.on_tracks(placement)
    snapping.warn_of_pins_off_tracks(snapped)
    return snapped


def save_placement(placement: Placement, path: StrPath) -> None:
    """Write a `.json`, `.pl`, `.def`, `.plc`, `.tcl` or `.floorset.json` placement, atomically.

    Missing folders are made. In a DEF or a script, a position off the manufacturing grid moves to
    the nearest clear point of it.
    """
    check_type(Placement, "placement", placement)
    path = as_path(path)
    writer = _writer(path)
    with errors_prefixed(path):
        text = writer.placement_text(placement)
    write_atomically(path, text.encode(errors=KEEP_BYTES))


def check_placement_path(path: Path, design: Design, others: Iterable[str] = ()) -> None:
    """Refuse now a path that `save_placement` would refuse later, and offer `others` too."""
    writer = _writer(path, others)
    with errors_prefixed(path):
        if hasattr(writer, "check_design"):
            writer.check_design(design)
    if is_for_a_flow(path) and (names := _format_module("lefdef.original").freed_unasked(design)):
        raise InputError(
            f"{path}: would move macros that the DEF fixes, first {names[0]!r}, as the macros view "
            "frees them; load the design with --keep-fixed or --move-fixed, or write .json"
        )
    check_writable(as_path(path))


def is_for_a_flow(path: Path) -> bool:
    """Whether it is a DEF or an OpenROAD script, from which a chip is built."""
    return kind_of(path) in (".def", ".tcl")


def is_read_back(path: Path) -> bool:
    """Whether `load_placement` knows the path's format."""
    return kind_of(path) in _PLACEMENTS


def _writer(path: Path, others: Iterable[str] = ()) -> ModuleType:
    kind = placement_kind(path)
    remedy = f"end the name in {_alternatives([*_WRITTEN, *others])}"
    if kind in _SOLUTIONS:
        raise InputError(f"{path}: {kind} files are read but not written; {remedy}")
    if kind not in _WRITTEN:
        raise InputError(f"{path}: not a placement format; {remedy}")
    return _format_module(_WRITTEN[kind])
