"""REGIONS and GROUPS as fences."""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from floorplan_env.errors import InputError, suggestion, warn
from floorplan_env.formats.lefdef.core import Core
from floorplan_env.formats.lefdef.def_file import DefFile, DefRegion
from floorplan_env.formats.names import NameIndex, spellings_of, unescaped
from floorplan_env.model.design import Design
from floorplan_env.model.fences import corners_of, room_of
from floorplan_env.model.parts import Fence


def fences_of(def_file: DefFile, core: Core) -> tuple[Fence, ...]:
    fences = []
    guides = list[DefRegion]()
    for name, region in def_file.regions.items():
        if region.kind == "GUIDE":
            guides.append(region)
            continue
        with def_file.words.located(region.start):
            rectangles = tuple(map(core.rectangle, region.boxes))
            fences.append(Fence(name, rectangles, exclusive=region.kind == "FENCE"))
    if guides:
        warn(
            f"{def_file.words.where(guides[0].start)}: {len(guides):,} regions of TYPE GUIDE bind "
            "nothing and are left out; use TYPE FENCE to hold macros in them"
        )
    return tuple(fences)


def with_exclusive_fences_cut_out(design: Design) -> Design:
    """The design with each macro's region cut back from every TYPE FENCE that is not its own.

    A region that lies wholly inside such a fence belongs to it.
    """
    fences = {fence.name: fence for fence in design.fences}
    rooms = {}
    for name in dict.fromkeys(macro.fence for macro in design.macros if macro.fence):
        others = {key: one for key, one in fences.items() if not _encloses(one, fences[name])}
        rooms[name] = room_of(design, others | {name: fences[name]}, (name,))
    if all(room.name == name for name, room in rooms.items()):
        return design
    macros = [replace(m, fence=rooms[m.fence].name) if m.fence else m for m in design.macros]
    fences |= {room.name: room for room in rooms.values()}
    return replace(design, macros=tuple(macros), fences=tuple(fences.values()))


def _encloses(outer: Fence, inner: Fence) -> bool:
    low, high = corners_of(inner)
    lows, highs = corners_of(outer)
    inside = ((lows[:, None] <= low) & (high <= highs[:, None])).all(axis=2)
    return bool(inside.any(axis=0).all())


def fence_of_components(def_file: DefFile, cells: Collection[str]) -> dict[str, str]:
    """The name of the fence of each component that has one."""
    words = def_file.words
    regions = spellings_of(def_file.regions)
    fences: dict[str, str] = {}
    for start, name, wanted in _members(def_file):
        if (region := regions.find(wanted)) is None:
            raise InputError(
                f"{words.where(start, wanted)}: no region is named {wanted!r}"
                f"{suggestion(wanted, list(def_file.regions))}; "
                "add it to REGIONS or correct the name"
            )
        if def_file.regions[region].kind != "GUIDE" and fences.setdefault(name, region) != region:
            raise InputError(
                f"{words.where(start)}: {name!r} belongs to the regions {fences[name]!r} and "
                f"{region!r}; take it out of one"
            )
    if free := sum(name in cells for name in fences):
        warn(f"{words.path}: fences hold only macros, so {free:,} cells may stray from theirs")
    return fences


def _members(def_file: DefFile) -> Iterator[tuple[int, str, str]]:
    """Each statement that binds a component, that component, and its region."""
    words = def_file.words
    components = NameIndex(def_file.components)
    yield from ((c.start, c.name, c.region) for c in def_file.components.values() if c.region)
    ordered = sorted((unescaped(name), name) for name in def_file.components if def_file.groups)
    unmatched = []
    for start, members, region in def_file.groups:
        for member in members:
            if component := components.find(member):
                yield start, component.name, region
            elif "*" not in member and "%" not in member:
                raise InputError(
                    f"{words.where(start, member)}: no component is named {member!r}"
                    f"{suggestion(member, list(def_file.components))}; correct the group"
                )
            elif names := _matching(unescaped(member), ordered):
                yield from ((start, name, region) for name in names)
            else:
                unmatched.append((start, member))
    if unmatched:
        warn(
            f"{words.where(*unmatched[0])}: {len(unmatched):,} patterns of GROUPS match no "
            f"component, first {unmatched[0][1]!r}"
        )


def _matching(pattern: str, ordered: list[tuple[str, str]]) -> list[str]:
    """`*` is any characters and `%` is any one. Brackets are part of a name."""
    stem = pattern.replace("%", "*").partition("*")[0]
    near = ordered[bisect_left(ordered, (stem,)) : bisect_left(ordered, (stem + "\U0010ffff",))]
    pattern = pattern.replace("[", "[[]").replace("?", "[?]").replace("%", "?")
    return [name for bare, name in near if fnmatchcase(bare, pattern)]
