"""The names, versions and fields of the JSON files.

The manual's reference prints each class's docstring, and the comment after each field.
"""

from typing import Annotated, Any, NotRequired, Required

from pydantic import AfterValidator, BeforeValidator, ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict

from floorplan_env.model.liberty import Library
from floorplan_env.model.orientation import CODES

DESIGN_FORMAT = "floorplan-design"
DESIGN_VERSION = 4
PLACEMENT_FORMAT = "floorplan-placement"
PLACEMENT_VERSION = 1
GAME_FORMAT = "floorplan-game"
GAME_VERSION = 2

BOX = ("x", "y", "width", "height")
_Orientation = Annotated[str, AfterValidator(lambda o: o.upper() if o.upper() in CODES else o)]
_View = Annotated[str, AfterValidator(str.lower)]
_Halo = Annotated[list[float], BeforeValidator(lambda h: h if isinstance(h, list) else [h] * 4)]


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
    orientation: _Orientation  # N by default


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
    """A hard macro has `width` and `height`, and a soft block has `area` and `aspect`."""

    name: Required[str]  # unique among macros, clusters and terminals
    width: float  # in orientation N
    height: float
    area: float  # the least
    aspect: list[float]  # the two bounds on width / height, in either order
    orientations: list[_Orientation]  # those allowed, by default all eight
    fixed: _Position | None  # it may lie off the die
    halo: _Halo  # one width, or left, bottom, right and top; it may cover blockages and the edge
    fence: str | None  # the name of the one that it must stay inside
    timing: _MacroTiming
    power_mw: float
    master: str | None  # version 2: its cell in Liberty files


class _Terminal(_Point):
    name: str
    master: NotRequired[str | None]  # version 2: makes it a fixed cell, and not a port


class _Rectangle(_Point, _Size):
    pass


class _Fence(_Fields):
    name: str
    rectangles: list[_Rectangle]
    exclusive: NotRequired[bool]  # whether it keeps out the macros that name no fence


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
    """A node's name alone stands for a pin at its centre."""

    node: str  # a macro, a cluster or a terminal
    dx: NotRequired[float]  # from the node's centre, in orientation N
    dy: NotRequired[float]
    relative: NotRequired[bool]  # whether dx and dy are shares of the node's size; 0.5 is the edge
    name: NotRequired[str | None]  # version 2: the master's name for it
    role: NotRequired[str | None]  # version 2: driver, sink, bidirectional or clock


class _Net(_Fields):
    """The first pin is the driver, unless it has another `role`."""

    pins: list[Annotated[_Pin, BeforeValidator(lambda p: {"node": p} if isinstance(p, str) else p)]]
    name: NotRequired[str | None]
    weight: NotRequired[float]  # zero or more, and 1 by default


class _WireRC(_Fields):
    resistance_kohm: float
    capacitance_pf: float


class _Unchecked(_Fields):
    kind: str
    subject: str
    message: str


class _Boundary(_Fields):
    macro: str
    sides: list[str]  # left, right, top or bottom


class _Contest(_Fields):
    """With it, the rules of FloorSet apply."""

    reference_hpwl: float
    reference_area: float
    boundary: NotRequired[list[_Boundary]]
    abutting: NotRequired[list[list[str]]]  # groups of macros
    same_shape: NotRequired[list[list[str]]]


class _Design(_Fields):
    """A design is written as a version above 1 only if it has a field that is marked so."""

    name: NotRequired[str]  # by default the file's name, less its extension
    die: _Size
    pitch: NotRequired[float | None]  # a movable macro's x and y must be multiples of it
    macros: list[_Macro]  # at least one
    clusters: NotRequired[list[_Cluster]]  # groups of standard cells, which may overlap
    terminals: NotRequired[list[_Terminal]]  # fixed points, on or off the die
    blockages: NotRequired[list[_Rectangle]]  # closed to movable macros
    fences: NotRequired[list[_Fence]]
    routing: NotRequired[_Routing | None]  # the bins and capacity of the proxy cost
    origin: NotRequired[_Point]  # the die's lower-left corner in the chip's own files
    timing: NotRequired[_DesignTiming]
    view: NotRequired[_View | None]  # clustered or macros
    nets: list[_Net]  # it may be empty
    wire_rc: NotRequired[_WireRC]  # version 2: of a unit's length of wire
    unchecked: NotRequired[list[_Unchecked]]  # version 2: what the design's reader left out
    libraries: NotRequired[list[dict[str, Any]]]  # version 2: what is kept of Liberty files
    constraints: NotRequired[list[dict[str, Any]]]  # version 3: each with its kind and name
    contest: NotRequired[_Contest]  # version 4


class _Row(_Position):
    name: str
    width: NotRequired[float]  # a soft block's in orientation N; by default its squarest shape
    height: NotRequired[float]


class _Placement(_Fields):
    design: NotRequired[str]  # a name other than the design's brings a warning
    intent: NotRequired[str | None]  # the hash of the version that it was made under
    view: NotRequired[_View | None]  # one other than the design's is refused
    macros: list[_Row]
    clusters: NotRequired[list[_Row]]


DESIGN = TypeAdapter(_Design)
LIBRARY = TypeAdapter(Library)
PLACEMENT = TypeAdapter(_Placement)
ROUTING = tuple(_Routing.__annotations__)
