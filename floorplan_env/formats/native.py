"""Our own JSON files for designs and placements."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NotRequired, Required, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict

from floorplan_env.errors import InputError, located, warn
from floorplan_env.files import name_of, read_text
from floorplan_env.formats.document import (
    check_header,
    dump,
    format_of,
    loaded,
    parse,
    plain,
    validate,
)
from floorplan_env.limits import check_size
from floorplan_env.model.checks import stated_fields
from floorplan_env.model.delays import DesignTiming, MacroTiming
from floorplan_env.model.design import Design
from floorplan_env.model.orientation import CODES, ORIENTATIONS
from floorplan_env.model.parts import (
    NO_HALO,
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

DESIGN_FORMAT, DESIGN_VERSION = "floorplan-design", 1
PLACEMENT_FORMAT, PLACEMENT_VERSION = "floorplan-placement", 1
GAME_FORMAT, GAME_VERSION = "floorplan-game", 1

T = TypeVar("T")
_BOX = ("x", "y", "width", "height")
_Orientation = Annotated[str, AfterValidator(lambda o: o.upper() if o.upper() in CODES else o)]
_View = Annotated[str, AfterValidator(str.lower)]


@with_config(ConfigDict(strict=True, extra="forbid"))
class _Fields(TypedDict):
    pass


class _Size(_Fields):
    width: float
    height: float


class _Point(_Fields):
    x: float
    y: float


class _Position(_Point, total=False):
    orientation: _Orientation


class _MacroTiming(_Fields, total=False):
    delay_ns: float
    setup_ns: float
    registered: bool
    clock: str | None


class _DesignTiming(_Fields, total=False):
    period_ns: float | None
    wire_delay_ns: float | None
    wire_transition_ns: float | None
    wire_energy_pj: float | None


class _Macro(_Fields, total=False):
    name: Required[str]
    width: float
    height: float
    area: float
    aspect: list[float]
    orientations: list[_Orientation]
    fixed: _Position | None
    halo: Annotated[list[float], BeforeValidator(lambda h: h if isinstance(h, list) else [h] * 4)]
    fence: str | None
    timing: _MacroTiming
    power_mw: float


class _Terminal(_Point):
    name: str


class _Blockage(_Point, _Size):
    pass


class _Fence(_Fields):
    name: str
    rectangles: list[_Blockage]
    exclusive: NotRequired[bool]


class _Routing(_Fields):
    columns: float
    rows: float
    horizontal: float
    vertical: float
    macro_horizontal: float
    macro_vertical: float
    smoothing: float


class _Cluster(_Size):
    name: str


class _Pin(_Fields):
    node: str
    dx: NotRequired[float]
    dy: NotRequired[float]
    relative: NotRequired[bool]


class _Net(_Fields):
    pins: list[Annotated[_Pin, BeforeValidator(lambda p: {"node": p} if isinstance(p, str) else p)]]
    name: NotRequired[str | None]
    weight: NotRequired[float]


class _Design(_Fields):
    name: NotRequired[str]
    die: _Size
    pitch: NotRequired[float | None]
    macros: list[_Macro]
    clusters: NotRequired[list[_Cluster]]
    terminals: NotRequired[list[_Terminal]]
    blockages: NotRequired[list[_Blockage]]
    fences: NotRequired[list[_Fence]]
    routing: NotRequired[_Routing | None]
    origin: NotRequired[_Point]
    timing: NotRequired[_DesignTiming]
    view: NotRequired[_View | None]
    nets: list[_Net]


class _Row(_Position):
    name: str
    width: NotRequired[float]
    height: NotRequired[float]


class _Placement(_Fields):
    design: NotRequired[str]
    intent: NotRequired[str | None]
    view: NotRequired[_View | None]
    macros: list[_Row]
    clusters: NotRequired[list[_Row]]


def read_design(path: Path) -> Design:
    text = read_text(path)
    with located(path):
        return design_of(parse(text, DESIGN_FORMAT, DESIGN_VERSION), name_of(path), text)


def design_of(raw: dict[str, Any], name: str, text: str = "") -> Design:
    """From a document's fields. `name` serves if they state none, and `text` to find lines in."""
    _check_size(raw)
    fields = validate(_DESIGN, raw)
    parts = (fields["macros"], fields.get("clusters", []), fields.get("terminals", []))
    known = {node["name"] for part in parts for node in part}
    pins = (pin["node"] for net in fields["nets"] for pin in net["pins"])
    with _lined(text, (pin for pin in pins if pin not in known)):
        with located("die"):
            die = Die(**fields["die"])
        with located("routing"):
            routing = _routing(fields.get("routing"))
        with located("timing"):
            timing = DesignTiming(**fields["timing"]) if "timing" in fields else None
        origin = fields.get("origin", {"x": 0.0, "y": 0.0})
        return Design(
            name=fields.get("name", name),
            die=die,
            macros=_each(fields, "macros", _macro),
            nets=_each(fields, "nets", _net),
            terminals=_each(fields, "terminals", Terminal),
            blockages=_each(fields, "blockages", Blockage),
            clusters=_each(fields, "clusters", Cluster),
            pitch=fields.get("pitch"),
            fences=_each(fields, "fences", _fence),
            routing=routing,
            origin=(origin["x"], origin["y"]),
            view=fields.get("view"),
            timing=timing,
        )


def read_placement(path: Path, design: Design) -> Placement:
    """Of a placement file, or of a saved game."""
    text = read_text(path)
    with located(path):
        document = loaded(text, PLACEMENT_FORMAT)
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


def _placed_in(game: dict[str, Any]) -> dict[str, Any]:
    rows = game.get("macros")
    for row in rows if isinstance(rows, list) else ():
        if isinstance(row, dict):
            row.pop("agent", None)
    return {key: game[key] for key in ("design", "intent", "macros") if key in game}


def placement_of(raw: dict[str, Any], design: Design, text: str = "") -> Placement:
    fields = validate(_PLACEMENT, raw)
    macros, clusters = _positions(fields, "macros"), _positions(fields, "clusters")
    if design.view and (view := fields.get("view") or design.view) != design.view:
        raise InputError(
            f"made in the view {view!r}, and the design is in {design.view!r}; "
            "load the design with that view (--view)"
        )
    unknown = (
        name
        for rows, nodes in ((macros, design.macros), (clusters, design.clusters))
        for known in [{node.name for node in nodes}]
        for name in rows
        if name not in known
    )
    with _lined(text, unknown):
        return Placement(design, macros, clusters)


_DESIGN = TypeAdapter(_Design)
_PLACEMENT = TypeAdapter(_Placement)


@contextmanager
def _lined(text: str, unknown: Iterator[str]) -> Iterator[None]:
    """Give an error about the first of these names the line that it first stands on."""
    try:
        yield
    except InputError as error:
        name = next(unknown, "")
        start = max(text.find(json.dumps(name, ensure_ascii=escaped)) for escaped in (True, False))
        if not name or start < 0 or repr(name) not in str(error):
            raise
        line = text.count("\n", 0, start) + 1
        raise InputError(f"line {line}: {error}") from None


def _check_size(raw: dict[str, Any]) -> None:
    """Refuse an oversize design before the slower check of its every field."""

    def listed(owner: Any, key: str) -> list[Any]:
        value = owner.get(key) if isinstance(owner, dict) else None
        return value if isinstance(value, list) else []

    pins = sum(len(listed(net, "pins")) for net in listed(raw, "nets"))
    check_size(len(listed(raw, "macros")), pins)


def _each(fields: Any, key: str, build: Callable[..., T]) -> tuple[T, ...]:
    built = []
    for index, row in enumerate(fields.get(key, ())):
        try:
            built.append(build(**row))
        except InputError as error:
            name = f" ({row['name']!r})" if row.get("name") else ""
            raise InputError(f"{key}[{index}]{name}: {error}") from None
    return tuple(built)


def _macro(name: str, orientations: Any = ORIENTATIONS, fixed: Any = None, **size: Any) -> Macro:
    optional = ("halo", "fence", "power_mw")
    bounds: dict[str, Any] = {key: size.pop(key) for key in optional if key in size}
    if "timing" in size:
        bounds["timing"] = MacroTiming(**size.pop("timing"))
    options = {"orientations": orientations, "fixed": fixed and Position(**fixed)}
    if size.keys() == {"width", "height"}:
        return Macro(name, **size, **options, **bounds)
    if size.keys() == {"area", "aspect"}:
        return replace(Macro.soft(name, **size, **options), **bounds)
    raise InputError(
        f"has {' and '.join(size) or 'no size'}; give either width and height, or area and aspect"
    )


def _fence(name: str, rectangles: list[Any], exclusive: bool = False) -> Fence:
    return Fence(name, tuple(tuple(r[key] for key in _BOX) for r in rectangles), exclusive)


def _routing(fields: Any) -> Routing | None:
    if fields is None:
        return None
    counts = {key: plain(fields[key]) for key in ("columns", "rows", "smoothing")}
    return Routing(**fields | counts)


def _net(pins: list[Any], **rest: Any) -> Net:
    return Net(tuple(Pin(**pin) for pin in pins), **rest)


def _positions(fields: Any, key: str) -> dict[str, Position]:
    positions: dict[str, Position] = {}

    def add(name: str, **at: Any) -> None:
        if name in positions:
            raise InputError("is placed twice; remove one row")
        positions[name] = Position(**at)

    _each(fields, key, add)
    return positions


def design_text(design: Design) -> str:
    optional = {
        "pitch": design.pitch and plain(design.pitch),
        "clusters": [_row(c, "name width height") for c in design.clusters],
        "terminals": [_row(t, "name x y") for t in design.terminals],
        "blockages": [_row(b, "x y width height") for b in design.blockages],
        "fences": [_fence_row(fence) for fence in design.fences],
        "routing": design.routing and _row(design.routing, " ".join(_Routing.__annotations__)),
        "origin": any(design.origin) and dict(zip("xy", map(plain, design.origin), strict=True)),
    }
    if design.timing:
        optional["timing"] = _stated(design.timing)
    fields = {
        **_row(design, "name view"),
        "die": _row(design.die, "width height"),
        "macros": [_macro_row(macro) for macro in design.macros],
        **{key: value for key, value in optional.items() if value},
        "nets": [_net_row(net) for net in design.nets],
    }
    return dump(DESIGN_FORMAT, DESIGN_VERSION, fields)


def placement_text(placement: Placement) -> str:
    def rows(positions: Iterable[tuple[str, Position]]) -> list[dict[str, Any]]:
        return [
            {"name": name, **_row(at, "x y orientation width height")} for name, at in positions
        ]

    fields = {"design": placement.design.name, **_row(placement.design, "view")}
    if placement.design.intent:
        fields["intent"] = placement.design.intent.hash
    fields["macros"] = rows(placement.macros.items())
    if placement.clusters:
        fields["clusters"] = rows(placement.clusters.items())
    return dump(PLACEMENT_FORMAT, PLACEMENT_VERSION, fields)


def _row(part: object, keys: str) -> dict[str, Any]:
    values = {key: getattr(part, key) for key in keys.split()}
    return {k: plain(v) if isinstance(v, float) else v for k, v in values.items() if v is not None}


def _macro_row(macro: Macro) -> dict[str, Any]:
    row = _row(macro, "name width height" if macro.aspect is None else "name area aspect")
    if macro.orientations != ORIENTATIONS:
        row["orientations"] = macro.orientations
    if macro.fixed:
        row["fixed"] = _row(macro.fixed, "x y orientation")
    if macro.halo != NO_HALO:
        row["halo"] = [plain(side) for side in macro.halo]
    if macro.timing:
        row["timing"] = _stated(macro.timing)
    return row | _row(macro, "fence power_mw" if macro.power_mw else "fence")


def _stated(part: object) -> dict[str, Any]:
    return _row(part, " ".join(stated_fields(part)))


def _fence_row(fence: Fence) -> dict[str, Any]:
    rectangles = [dict(zip(_BOX, map(plain, r), strict=True)) for r in fence.rectangles]
    return {"name": fence.name, "rectangles": rectangles, "exclusive": fence.exclusive}


def _net_row(net: Net) -> dict[str, Any]:
    pins = [
        _row(pin, "node dx dy relative" if pin.relative else "node dx dy")
        if pin.dx or pin.dy or pin.relative
        else pin.node
        for pin in net.pins
    ]
    return {**_row(net, "name" if net.weight == 1 else "name weight"), "pins": pins}
