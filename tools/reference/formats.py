"""The reference page on files: JSON fields, other formats, limits and the catalogue."""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any, get_args, get_origin, get_type_hints

from typing_extensions import get_original_bases, is_typeddict

from floorplan_env import limits
from floorplan_env.catalogue.entries import in_rows
from floorplan_env.formats.native import schema
from floorplan_env.model.orientation import CODES, X_SIGNS, Y_SIGNS, is_turned
from reference import table

# Each of these modules of `floorplan_env.formats` says in its docstring what it reads and writes.
FORMAT_MODULES = {
    "Bookshelf floorplans": "bookshelf",
    "Bookshelf placements": "pl",
    "Course solutions": "solution",
    "Placement sets": "ispd",
    "Circuit Training": "ct",
    "LEF and DEF": "lefdef",
    "Margins for routing": "lefdef.margins",
    "OpenROAD": "openroad",
}
JSON_TYPES = {float: "number", str: "string", bool: "boolean", type(None): "null"}
FIELD_COMMENT = re.compile(r"^    (\w+): .*  # (.*)$", re.MULTILINE)


def object_name(fields: Any) -> str:
    return str(fields.__name__).lstrip("_")


def type_text(hint: Any) -> str:
    if is_typeddict(hint):
        return f"[{object_name(hint)}](#{object_name(hint).lower()})"
    if get_origin(hint) is list:
        return f"list of {type_text(get_args(hint)[0])}"
    if get_origin(hint) is dict:
        return "object"
    return " or ".join(map(type_text, get_args(hint))) or JSON_TYPES[hint]


def objects_in(hint: Any) -> Iterator[Any]:
    """The type itself, if it is a JSON object, and all the objects inside it."""
    if is_typeddict(hint):
        yield hint
    for inner in get_type_hints(hint).values() if is_typeddict(hint) else get_args(hint):
        yield from objects_in(inner)


def field_comments(fields: Any) -> dict[str, str]:
    comments = dict(FIELD_COMMENT.findall(inspect.getsource(fields)))
    for base in filter(is_typeddict, get_original_bases(fields)):
        comments |= field_comments(base)
    return comments


def json_sections() -> Iterator[str]:
    for fields in dict.fromkeys([*objects_in(schema._Design), *objects_in(schema._Placement)]):
        comments = field_comments(fields)
        rows = []
        for name, hint in get_type_hints(fields).items():
            required = "yes" if name in fields.__required_keys__ else "no"
            rows.append((f"`{name}`", type_text(hint), required, comments.get(name, "")))
        yield f"### {object_name(fields)}"
        yield fields.__doc__ or ""
        yield table(("Field", "Type", "Required", "Notes"), rows)


def orientation_row(orientation: str) -> tuple[str, str, str]:
    x, y = ("dy", "dx") if is_turned(orientation) else ("dx", "dy")
    x_sign = "-" if X_SIGNS[CODES[orientation]] < 0 else ""
    y_sign = "-" if Y_SIGNS[CODES[orientation]] < 0 else ""
    sides = "swapped" if is_turned(orientation) else "kept"
    return f"`{orientation}`", f"`({x_sign}{x}, {y_sign}{y})`", sides


def formats_page() -> Iterator[str]:
    yield "# Files and designs"
    yield "## JSON fields"
    yield (
        "Unknown fields, repeated fields and quoted numbers are refused. Fields may be in any "
        "letter case, and `//`, `#` and `/* */` comments are passed over."
    )
    yield from json_sections()

    yield "## Other formats"
    yield "Files are UTF-8, but a comment in these formats may be in another encoding."
    for title, module in FORMAT_MODULES.items():
        yield f"### {title}"
        yield inspect.getdoc(import_module(f"floorplan_env.formats.{module}")) or ""

    yield "## Orientations"
    yield table(
        ("Orientation", "A pin at (dx, dy) from the centre moves to", "Width and height"),
        map(orientation_row, CODES),
    )

    yield "## Limits"
    bounds = {
        "macros": f"{limits.MAX_MACROS:,}",
        "pins": f"{limits.MAX_PINS:,}",
        "one file, decompressed": f"{limits.MAX_TEXT_BYTES / 2**30:g} GiB",
        "the magnitude of any number": f"{limits.LARGEST:g}",
        "a size or an area": f"at least {limits.SMALLEST:g}",
        "cells along a side of an environment's grid": f"{limits.MAX_GRID:,}",
        "a batch of observations, masks or state": f"{limits.MAX_BATCH_BYTES / 2**30:g} GiB",
    }
    yield table(("What", "Limit"), bounds.items())

    yield "## Catalogue"
    yield table(
        ("Name", "Design", "File", "Published placements"),
        (
            (f"`{title}`", first.about, f"`{first.variant}`", ", ".join(first.placement_names))
            for title, (first, *_) in in_rows().items()
        ),
    )
