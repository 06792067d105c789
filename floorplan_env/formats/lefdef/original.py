"""What a design keeps of its DEF, to read placements of it and to write it again."""

from dataclasses import dataclass
from typing import NamedTuple

from floorplan_env.formats.lefdef.def_file import STATUSES, Component
from floorplan_env.formats.lefdef.shapes import Box
from floorplan_env.formats.lefdef.technology import Technology
from floorplan_env.formats.lefdef.words import Span, Words
from floorplan_env.model.design import Design, source_of
from floorplan_env.model.geometry import Floats


class Statement(NamedTuple):
    """Where a component's placement stands in the decoded text."""

    component: Component
    clause: tuple[Span, ...]  # each word, from the status on; none if there is no such clause
    end: int  # of the statement's last word


@dataclass(frozen=True, eq=False)
class OriginalDef:
    """The DEF that a design was read from."""

    content: bytes
    units: float  # to a micron
    statements: dict[str, Statement]  # by macro
    cells: dict[str, int]  # the movable ones, numbered
    cell_sizes: Floats  # (cells, 2)
    cell_corners: Floats  # (cells, 2), in the file's microns; NaN where unplaced
    others: frozenset[str]  # the remaining components
    spacers: tuple[str, ...]  # those of them that only fill the gaps between the cells
    small_masters: frozenset[str]  # all in the LEFs that make no macro
    not_blocks: frozenset[str]  # the macros whose masters have another CLASS than BLOCK
    rows: Box | None  # around them all, in the file's microns
    technology: Technology


def original_def(design: Design) -> OriginalDef | None:
    source = source_of(design)
    return source.notes if source and isinstance(source.notes, OriginalDef) else None


def freed_unasked(design: Design) -> list[str]:
    """The macros that the DEF fixes and that only the macros view has freed."""
    source = source_of(design)
    original = original_def(design)
    if design.view != "macros" or not (source and original) or source.move_fixed:
        return []
    fixed = {name for name, statement in original.statements.items() if statement.component.fixed}
    return [macro.name for macro in design.macros if macro.name in fixed and macro.fixed is None]


def statement_of(words: Words, component: Component) -> Statement:
    spans = list(words.spans(component.start))
    stated = [words.text[a:b].upper() for a, b in spans] + ["+"]
    first = next(
        (i for i in range(4, len(spans)) if stated[i - 1] == "+" and stated[i] in STATUSES), 0
    )
    clause = spans[first : stated.index("+", first)] if first else []
    return Statement(component, tuple(clause), spans[-1][1])
