"""The names, versions and fields of the JSON files."""

from typing import Annotated, Any, NotRequired, Required

from pydantic import AfterValidator, BeforeValidator, ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict

from floorplan_env.model.liberty import Library
from floorplan_env.model.orientation import CODES

DESIGN_FORMAT = "floorplan-design"
DESIGN_VERSION = 2
PLACEMENT_FORMAT = "floorplan-placement"
PLACEMENT_VERSION = 1
GAME_FORMAT = "floorplan-game"
GAME_VERSION = 1

BOX = ("x", "y", "width", "height")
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
    master: str | None


class _Terminal(_Point):
    name: str
    master: NotRequired[str | None]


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
    name: NotRequired[str | None]
    role: NotRequired[str | None]


class _Net(_Fields):
    pins: list[Annotated[_Pin, BeforeValidator(lambda p: {"node": p} if isinstance(p, str) else p)]]
    name: NotRequired[str | None]
    weight: NotRequired[float]


class _WireRC(_Fields):
    resistance_kohm: float
    capacitance_pf: float


class _Unchecked(_Fields):
    kind: str
    subject: str
    message: str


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
    wire_rc: NotRequired[_WireRC]
    unchecked: NotRequired[list[_Unchecked]]
    libraries: NotRequired[list[dict[str, Any]]]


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


DESIGN = TypeAdapter(_Design)
LIBRARY = TypeAdapter(Library)
PLACEMENT = TypeAdapter(_Placement)
ROUTING = tuple(_Routing.__annotations__)
