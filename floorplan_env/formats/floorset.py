"""FloorSet-Lite cases, and solutions in the form of the ICCAD 2026 contest.

A case is `litedata_N.pth`, with `litelabel_N.pth` beside it. Of the label's reference layout, only
the fixed shapes and the preplaced positions are kept.
"""

import io
import json
import math
import re
from pathlib import Path
from typing import Any, NotRequired

import numpy as np
from pydantic import ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict

from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.files import exists, name_of, read_bytes, read_text
from floorplan_env.formats.document import loaded, validate
from floorplan_env.limits import check_size
from floorplan_env.model.contest import SIDES, Contest
from floorplan_env.model.design import Design
from floorplan_env.model.geometry import Floats, geometry, swapped
from floorplan_env.model.parts import Die, Macro, Net, Pin, Position, Terminal
from floorplan_env.model.placement import Placement

AREA, FIXED_SHAPE, PREPLACED, SAME_SHAPE, ABUTTING, BOUNDARY = range(6)  # a block's columns
PADDING = -1  # in the first column of a row that is not used
METRICS = 8  # the area is the first, and the wirelengths are the last two
# The contest has neither. They are what the environments and the other placers work within.
ASPECT = (1 / 3, 3.0)  # as in FloorSet's own layouts
MOST_UTILISATION = 0.7
_UNTURNED = ("N",)


def read_design(path: Path) -> Design:
    label_path = label_of(path)
    data = _load(path)
    if not exists(label_path):
        raise InputError(
            f"{label_path}: missing, and it holds the fixed shapes; put it beside {path.name}"
        )
    label = _load(label_path)
    with errors_prefixed(path):
        blocks, between, to_pins, pins = map(_rows, _case(data, 4), (6, 3, 3, 2), _DATA_PARTS)
        blocks = blocks[blocks[:, AREA] != PADDING]
        check_size(len(blocks), 2 * (len(between) + len(to_pins)))
    with errors_prefixed(label_path):
        metrics, outlines = _reference(label, len(blocks))
    with errors_prefixed(path):
        macros = list(map(_macro, range(len(blocks)), blocks, outlines))
        terminals = [Terminal(f"p{i}", x, y) for i, (x, y) in enumerate(pins.tolist())]
        return Design(
            name=_name(path),
            die=_die(macros, pins),
            macros=tuple(macros),
            nets=(*_nets(between, macros, macros), *_nets(to_pins, terminals, macros)),
            terminals=tuple(terminals),
            contest=_contest(macros, blocks, metrics),
        )


def label_of(path: Path) -> Path:
    """The label that belongs to a data file."""
    name, count = re.subn(
        "(?i)data", lambda found: "LABEL" if found[0].isupper() else "label", path.name, count=1
    )
    if not count:
        raise InputError(
            f"{path}: not the data of a FloorSet case; give litedata_1.pth, "
            "with litelabel_1.pth beside it"
        )
    return path.with_name(name)


def _name(path: Path) -> str:
    """Every published case's file has the same name, and its folder tells them apart."""
    found = re.fullmatch(r"config_(\d+)", path.resolve().parent.name)
    is_published = found and name_of(path).lower() == "litedata_1"
    return f"floorset-{found[1]}" if found and is_published else name_of(path)


def _load(path: Path) -> Any:
    try:
        import torch
    except ImportError:
        raise InputError(
            f"{path}: reading a FloorSet case needs torch; install floorplan-env[train]"
        ) from None
    content = io.BytesIO(read_bytes(path))
    try:
        return torch.load(content, map_location="cpu", weights_only=True)
    except Exception:  # a damaged file raises nearly any kind
        raise InputError(
            f"{path}: is damaged, or holds more than tensors and lists; "
            "give a whole file of FloorSet-Lite"
        ) from None


_DATA_PARTS = ("blocks", "block-to-block wires", "pin-to-block wires", "pins")


def _case(content: Any, parts: int) -> list[Any]:
    is_list = isinstance(content, list | tuple) and len(content) == 1
    if not (is_list and isinstance(content[0], list | tuple) and len(content[0]) == parts):
        raise InputError(
            f"does not hold one case of {parts} parts; give a validation case of FloorSet-Lite"
        )
    return list(content[0])


def _numbers(tensor: Any, what: str) -> Floats:
    check_size(pins=math.prod(getattr(tensor, "shape", ())) // 3)  # it may repeat one stored number
    try:
        numbers: Floats = tensor.detach().double().numpy()
    except (AttributeError, RuntimeError, TypeError):
        raise InputError(f"its {what} are not a plain tensor; give a FloorSet-Lite case") from None
    if not np.isfinite(numbers).all():
        raise InputError(f"its {what} are not all finite numbers; correct them")
    return numbers


def _rows(tensor: Any, columns: int, what: str) -> Floats:
    rows = _numbers(tensor, what)
    if rows.size and rows.shape[1:] != (columns,):
        raise InputError(f"its {what} have the shape {rows.shape}; give rows of {columns} numbers")
    return rows.reshape(-1, columns)


def _reference(label: Any, count: int) -> tuple[Floats, list[Floats]]:
    """Its metrics, and the corners of each block's polygon."""
    tensor, polygons = _case(label, 2)
    metrics = _numbers(tensor, "metrics")
    if not isinstance(polygons, list | tuple):
        polygons = list(polygons) if _numbers(polygons, "polygons").ndim else []
    if metrics.shape != (METRICS,) or len(polygons) != count:
        raise InputError(
            f"does not have {METRICS} metrics and {count} polygons; give the case's own label"
        )
    outlines = [_rows(polygon, 2, "polygons") for polygon in polygons]
    return metrics, [points[points[:, 0] != PADDING] for points in outlines]


def _macro(index: int, block: Floats, outline: Floats) -> Macro:
    name = f"b{index}"
    with errors_prefixed(f"block {index}"):
        if not (block[FIXED_SHAPE] or block[PREPLACED]):
            return Macro.soft(name, float(block[AREA]), ASPECT, _UNTURNED)
        if not len(outline):
            raise InputError("has a fixed shape, but no polygon in the label; add one")
        fixed = Position(*outline.min(axis=0).tolist()) if block[PREPLACED] else None
        width, height = np.ptp(outline, axis=0).tolist()
        return Macro(name, width, height, _UNTURNED, fixed)


def _nets(wires: Floats, sources: list[Macro] | list[Terminal], macros: list[Macro]) -> list[Net]:
    wires = wires[wires[:, 0] != PADDING]
    ends = wires[:, :2]
    if (wrong := (ends % 1 > 0) | (ends < 0) | (ends >= (len(sources), len(macros)))).any():
        raise InputError(f"a wire ends at number {ends[wrong][0]:g}, and there is none; correct it")
    starts = [Pin(source.name) for source in sources]
    stops = [Pin(macro.name) for macro in macros]
    return [Net((starts[int(i)], stops[int(j)]), weight) for i, j, weight in wires.tolist()]


def _die(macros: list[Macro], pins: Floats) -> Die:
    """From the origin around the pins and the preplaced blocks, enlarged to leave some room."""
    area = math.fsum(macro.area for macro in macros) / MOST_UTILISATION
    corners = [(m.fixed.x + m.width, m.fixed.y + m.height) for m in macros if m.fixed]
    size = np.vstack([pins, *corners]).max(axis=0, initial=math.sqrt(area) / 2)
    size *= max(1.0, math.sqrt(area / size.prod())) if area else 1.0
    return Die(*np.ceil(np.maximum(size, 1.0)).tolist())


def _contest(macros: list[Macro], blocks: Floats, metrics: Floats) -> Contest:
    codes = blocks[:, SAME_SHAPE:]
    if (codes % 1 > 0).any() or (codes < 0).any() or (blocks[:, BOUNDARY] >= 2 ** len(SIDES)).any():
        raise InputError(
            "a group is not a whole number from 0, or a boundary not one from 0 to 15; correct it"
        )

    def groups(column: int) -> tuple[tuple[str, ...], ...]:
        numbers = blocks[:, column]
        return tuple(
            tuple(macros[i].name for i in np.flatnonzero(numbers == number))
            for number in np.unique(numbers[numbers > 0])
        )

    boundary = [
        (macro.name, tuple(side for bit, side in enumerate(SIDES) if int(code) >> bit & 1))
        for macro, code in zip(macros, blocks[:, BOUNDARY], strict=True)
        if code
    ]
    return Contest(
        reference_hpwl=float(metrics[-2:].sum()),
        reference_area=float(metrics[0]),
        boundary=tuple(boundary),
        abutting=groups(ABUTTING),
        same_shape=groups(SAME_SHAPE),
    )


@with_config(ConfigDict(strict=True))
class _Solution(TypedDict):
    positions: list[list[float]] | None


@with_config(ConfigDict(strict=True))
class _Solutions(TypedDict):
    """What the contest's evaluator saves: the solutions alone, or its results."""

    solutions: NotRequired[list[_Solution]]
    test_results: NotRequired[list[_Solution]]


_SOLUTION = TypeAdapter(_Solution)
_SOLUTIONS = TypeAdapter(_Solutions)


def is_solution(document: Any) -> bool:
    """Whether parsed JSON is one solution or several, and not a file of ours."""
    keys = document.keys() if isinstance(document, dict) else set()
    return "format" not in keys and bool(keys & {"positions", *_Solutions.__annotations__})


def read_placement(path: Path, design: Design) -> Placement:
    text = read_text(path)
    with errors_prefixed(path):
        return placement_in(loaded(text, "FloorSet solution"), design)


def placement_in(document: Any, design: Design) -> Placement:
    """Of several solutions, it takes the one that has the design's number of blocks."""
    count = len(design.macros)
    if is_solution(document) and "positions" not in document:
        listed = validate(_SOLUTIONS, document)
        solutions = listed.get("solutions", []) + listed.get("test_results", [])
        fitting = [one for one in solutions if len(one["positions"] or ()) == count]
        if len(fitting) != 1:
            raise InputError(f"has {len(fitting)} solutions of {count} blocks; give it exactly one")
        document = fitting[0]
    rows = validate(_SOLUTION, document)["positions"] or []
    if len(rows) != count:
        raise InputError(
            f"has {len(rows)} positions, and {design.name} has {count} blocks; "
            "give the solution of this case"
        )
    positions = {}
    for index, (macro, row) in enumerate(zip(design.macros, rows, strict=True)):
        with errors_prefixed(f"positions[{index}]"):
            if len(row) != 4:
                raise InputError(f"has {len(row)} numbers; give [x, y, width, height]")
            positions[macro.name] = Position(row[0], row[1], "N", row[2], row[3])
    return Placement(design, positions)


def check_design(design: Design) -> None:
    if design.contest is None:
        raise InputError(f"{design.name} is no FloorSet case; end the name in plain .json")


def placement_text(placement: Placement) -> str:
    design = placement.design
    check_design(design)
    nodes = geometry(placement)
    count = len(design.macros)
    if not nodes.placed[:count].all():
        raise InputError("a FloorSet solution has every block; place them all, or write .json")
    rows = np.hstack([nodes.low, swapped(nodes.shape, nodes.orientation)])[:count]
    return (
        '{"positions": [\n' + ",\n".join(f" {json.dumps(row)}" for row in rows.tolist()) + "\n]}\n"
    )
