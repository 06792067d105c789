"""Designs and placements from JSON, with errors that name the field."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from floorplan_env.errors import InputError, errors_prefixed, warn
from floorplan_env.files import name_of, read_text
from floorplan_env.formats import floorset
from floorplan_env.formats.document import check_header, format_of, loaded, parse, plain, validate
from floorplan_env.formats.lines import line_of
from floorplan_env.formats.names import spellings_of, unescaped
from floorplan_env.formats.native.schema import (
    BOX,
    DESIGN,
    DESIGN_FORMAT,
    DESIGN_VERSION,
    GAME_FORMAT,
    GAME_VERSION,
    LIBRARY,
    PLACEMENT,
    PLACEMENT_FORMAT,
    PLACEMENT_VERSION,
)
from floorplan_env.limits import check_size
from floorplan_env.model.checks import T
from floorplan_env.model.constraints import constraint_from, positions_from
from floorplan_env.model.contest import Contest
from floorplan_env.model.delays import DesignTiming, MacroTiming, WireRC
from floorplan_env.model.design import Design
from floorplan_env.model.orientation import ORIENTATIONS
from floorplan_env.model.parts import (
    Blockage,
    Cluster,
    Die,
    Fence,
    Macro,
    Net,
    Pin,
    Position,
    Terminal,
)
from floorplan_env.model.placement import Placement
from floorplan_env.model.routing import Routing
from floorplan_env.model.unchecked import Unchecked


def read_design(path: Path) -> Design:
    text = read_text(path)
    with errors_prefixed(path):
        return design_of(parse(text, DESIGN_FORMAT, DESIGN_VERSION), name_of(path), text)


def design_of(raw: dict[str, Any], name: str, text: str = "") -> Design:
    """The design in a document's fields. `name` is a default, and `text` gives errors a line."""
    _check_size(raw)
    fields = validate(DESIGN, raw)
    parts = (fields["macros"], fields.get("clusters", []), fields.get("terminals", []))
    known = {node["name"] for part in parts for node in part}
    pins = (pin["node"] for net in fields["nets"] for pin in net["pins"])
    with _with_line_number(text, (pin for pin in pins if pin not in known)):
        with errors_prefixed("die"):
            die = Die(**fields["die"])
        with errors_prefixed("routing"):
            routing = _routing(fields.get("routing"))
        with errors_prefixed("timing"):
            timing = DesignTiming(**fields["timing"]) if "timing" in fields else None
        with errors_prefixed("wire_rc"):
            wire_rc = WireRC(**fields["wire_rc"]) if "wire_rc" in fields else None
        with errors_prefixed("contest"):
            contest = _contest(**fields["contest"]) if "contest" in fields else None
        origin = fields.get("origin", {"x": 0.0, "y": 0.0})
        return Design(
            name=fields.get("name", name),
            die=die,
            macros=_build_each(fields, "macros", _macro),
            nets=_build_each(fields, "nets", _net),
            terminals=_build_each(fields, "terminals", Terminal),
            blockages=_build_each(fields, "blockages", Blockage),
            clusters=_build_each(fields, "clusters", Cluster),
            pitch=fields.get("pitch"),
            fences=_build_each(fields, "fences", _fence),
            routing=routing,
            origin=(origin["x"], origin["y"]),
            view=fields.get("view"),
            timing=timing,
            libraries=_build_each(fields, "libraries", lambda **row: validate(LIBRARY, row)),
            wire_rc=wire_rc,
            unchecked=_build_each(fields, "unchecked", Unchecked),
            constraints=_build_each(fields, "constraints", lambda **row: constraint_from(row)),
            contest=contest,
        )


def read_placement(path: Path, design: Design) -> Placement:
    """The placement in a placement file, in a saved game, or in FloorSet's solutions."""
    text = read_text(path)
    with errors_prefixed(path):
        document = loaded(text, PLACEMENT_FORMAT)
        if floorset.is_solution(document):
            return floorset.placement_in(document, design)
        if format_of(document) == GAME_FORMAT:
            fields = _placed_in(check_header(document, GAME_FORMAT, GAME_VERSION))
        else:
            fields = check_header(document, PLACEMENT_FORMAT, PLACEMENT_VERSION)
        placement = placement_of(fields, design, text)
    if (name := fields.get("design", design.name)) != design.name:
        warn(f"{path}: made for the design {name!r}, not {design.name!r}")
    if design.intent and (made := fields.get("intent")) and made != design.intent.hash:
        warn(f"{path}: made under the intent {made[:12]}, not {design.intent.hash[:12]}")
    return placement


def positions_in(text: str) -> dict[str, Position]:
    """The macros of a placement file, read without its design."""
    fields = validate(PLACEMENT, parse(text, PLACEMENT_FORMAT, PLACEMENT_VERSION))
    return positions_from(fields["macros"])


def _placed_in(game: dict[str, Any]) -> dict[str, Any]:
    rows = game.get("macros")
    for row in rows if isinstance(rows, list) else ():
        if isinstance(row, dict):
            row.pop("agent", None)
    return {key: game[key] for key in ("design", "intent", "macros") if key in game}


def placement_of(raw: dict[str, Any], design: Design, text: str = "") -> Placement:
    fields = validate(PLACEMENT, raw)
    macros = _positions(fields, "macros", design.macros)
    clusters = _positions(fields, "clusters", design.clusters)
    if design.view and (view := fields.get("view") or design.view) != design.view:
        raise InputError(
            f"made in the view {view!r}, and the design is in {design.view!r}; "
            "load the design with that view (--view)"
        )
    unknown = chain(_not_among(design.macros, macros), _not_among(design.clusters, clusters))
    with _with_line_number(text, unknown):
        return Placement(design, macros, clusters)


def _not_among(nodes: Iterable[Macro | Cluster], names: Iterable[str]) -> Iterator[str]:
    known = {node.name for node in nodes}
    yield from (name for name in names if name not in known)


@contextmanager
def _with_line_number(text: str, unknown: Iterator[str]) -> Iterator[None]:
    """Give an error about the first of these names the line that it first stands on."""
    try:
        yield
    except InputError as error:
        name = next(unknown, "")
        start = max(text.find(json.dumps(name, ensure_ascii=escaped)) for escaped in (True, False))
        if not name or start < 0 or repr(name) not in str(error):
            raise
        raise InputError(f"line {line_of(text, start)}: {error}") from None


def _check_size(raw: dict[str, Any]) -> None:
    """Refuse an oversize design before the slower check of its every field."""

    def listed(owner: Any, key: str) -> list[Any]:
        value = owner.get(key) if isinstance(owner, dict) else None
        return value if isinstance(value, list) else []

    pins = sum(len(listed(net, "pins")) for net in listed(raw, "nets"))
    check_size(len(listed(raw, "macros")), pins)


def _build_each(fields: Any, key: str, build: Callable[..., T]) -> tuple[T, ...]:
    built = []
    for index, row in enumerate(fields.get(key, ())):
        try:
            built.append(build(**row))
        except InputError as error:
            name = f" ({row['name']!r})" if row.get("name") else ""
            raise InputError(f"{key}[{index}]{name}: {error}") from None
    return tuple(built)


def _macro(name: str, orientations: Any = ORIENTATIONS, fixed: Any = None, **size: Any) -> Macro:
    optional = ("halo", "fence", "power_mw", "master")
    extras: dict[str, Any] = {key: size.pop(key) for key in optional if key in size}
    if "timing" in size:
        extras["timing"] = MacroTiming(**size.pop("timing"))
    options = {"orientations": orientations, "fixed": fixed and Position(**fixed)}
    if size.keys() == {"width", "height"}:
        return Macro(name, **size, **options, **extras)
    if size.keys() == {"area", "aspect"}:
        return replace(Macro.soft(name, **size, **options), **extras)
    raise InputError(
        f"has {' and '.join(size) or 'no size'}; give either width and height, or area and aspect"
    )


def _fence(name: str, rectangles: list[Any], exclusive: bool = False) -> Fence:
    return Fence(name, tuple(tuple(r[key] for key in BOX) for r in rectangles), exclusive)


def _routing(fields: Any) -> Routing | None:
    if fields is None:
        return None
    counts = {key: plain(fields[key]) for key in ("columns", "rows", "smoothing")}
    return Routing(**fields | counts)


def _contest(boundary: Iterable[Any] = (), **rest: Any) -> Contest:
    return Contest(boundary=tuple((row["macro"], row["sides"]) for row in boundary), **rest)


def _net(pins: list[Any], **rest: Any) -> Net:
    return Net(tuple(Pin(**pin) for pin in pins), **rest)


def _positions(fields: Any, key: str, nodes: Iterable[Macro | Cluster]) -> dict[str, Position]:
    spellings = spellings_of((node.name for node in nodes), unescaped)
    positions: dict[str, Position] = {}

    def add(name: str, **at: Any) -> None:
        name = spellings.find(name) or name
        if name in positions:
            raise InputError("is placed twice; remove one row")
        positions[name] = Position(**at)

    _build_each(fields, key, add)
    return positions
