"""The `floorplan` file: a TOML of goals, constraints, corners and timing data."""

import tomllib
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, NotRequired, Required, TypeVar

from pydantic import BeforeValidator, ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict

import floorplan_env as fe
from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.files import decoded
from floorplan_env.formats.document import check_header, validate
from floorplan_env.limits import SMALLEST, checked_float

FORMAT = "floorplan-intent"
VERSION = 1
MAX_BYTES = 16 * 2**20

T = TypeVar("T")
_Patterns = Annotated[list[str], BeforeValidator(lambda p: [p] if isinstance(p, str) else p)]


@with_config(ConfigDict(strict=True, extra="forbid"))
class _Table(TypedDict):
    pass


class _GoalsTable(_Table, total=False):
    target_frequency_mhz: float
    area_budget: float
    power_budget_mw: float


class _FenceTable(_Table):
    name: str
    macros: _Patterns
    rectangles: list[list[float]]
    exclusive: NotRequired[bool]


class _DomainTable(_Table):
    name: str
    macros: NotRequired[_Patterns]
    rectangles: list[list[float]]


class _HaloTable(_Table):
    macros: _Patterns
    width: Annotated[list[float], BeforeValidator(lambda w: w if isinstance(w, list) else [w] * 4)]


class _FixedTable(_Table):
    macro: str
    x: float
    y: float
    orientation: NotRequired[str]


class _ConstraintsTable(_Table, total=False):
    clock_period_ns: float
    max_transition_ns: float
    fences: list[_FenceTable]
    domains: list[_DomainTable]
    halos: list[_HaloTable]
    fixed: list[_FixedTable]


class _CornerTable(_Table, total=False):
    scale: float
    wire_scale: float
    priority: float


class _ModelTable(_Table, total=False):
    macros: Required[_Patterns]
    delay_ns: float
    setup_ns: float
    registered: bool
    clock: str
    power_mw: float


class _TimingTable(_Table, total=False):
    wire_delay_ns: float
    wire_transition_ns: float
    wire_energy_pj: float
    models: list[_ModelTable]


class _File(_Table, total=False):
    goals: _GoalsTable
    constraints: _ConstraintsTable
    corners: dict[str, _CornerTable]
    timing: _TimingTable


_FILE = TypeAdapter(_File)
# A goal or constraint in the other's table is known by any of these words in its name.
_WORDS = {
    "goal": ("frequency", "budget", "area", "power"),
    "constraint": ("period", "transition", "fence", "domain", "halo", "fixed"),
}


@dataclass(frozen=True)
class FloorplanFile:
    """What a floorplan file states.

    `intent` has no corners. Its domains have no elements if they are the UPF file's.
    """

    intent: fe.Intent
    corners: dict[str, dict[str, float]]
    period_ns: float | None = None
    max_transition_ns: float | None = None


def read_floorplan(content: bytes, path: Path) -> FloorplanFile:
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: larger than 16 MiB, the limit; name macros by patterns")
    text = decoded(content, path)
    with errors_prefixed(path):
        try:
            document = tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"not valid TOML ({error}); correct it") from None
        fields = check_header({"format": FORMAT, "version": 1} | document, FORMAT, VERSION)
        _check_kinds(fields)
        return _build(validate(_FILE, fields))


def _check_kinds(fields: dict[str, Any]) -> None:
    """Say so if a goal stands among the constraints, or a constraint among the goals."""
    for own, other, known in (
        ("constraint", "goal", _ConstraintsTable),
        ("goal", "constraint", _GoalsTable),
    ):
        table = fields.get(f"{own}s")
        for key in table if isinstance(table, dict) else ():
            kinds = [kind for kind, words in _WORDS.items() if any(word in key for word in words)]
            if kinds == [other] and key not in known.__annotations__:
                raise InputError(
                    f"{own}s.{key}: this is a {other}, not a {own}; move it under [{other}s]"
                )


def _build(fields: Any) -> FloorplanFile:
    stated_goals = fields.get("goals", {})
    stated = fields.get("constraints", {})
    timing = fields.get("timing", {})
    corners = fields.get("corners", {})
    goals = fe.Goals(
        frequency_mhz=_positive("goals", stated_goals, "target_frequency_mhz"),
        area=_positive("goals", stated_goals, "area_budget"),
        power_mw=_positive("goals", stated_goals, "power_budget_mw"),
    )
    period_ns = _positive("constraints", stated, "clock_period_ns")
    max_transition_ns = _positive("constraints", stated, "max_transition_ns")
    for name, corner in corners.items():
        with errors_prefixed(f"corners.{name}"):
            fe.Corner(name, fe.Mode(name), **corner)  # only to check its values
    models = _each("timing.models", timing.pop("models", ()), _model)
    with errors_prefixed("timing"):
        wires = fe.DesignTiming(**timing)
    parts: dict[str, Any] = {
        field: _each(f"constraints.{key}", stated.get(key, ()), make)
        for key, (field, make) in _CONSTRAINT_LISTS.items()
    }
    intent = fe.Intent(fe.Constraints(corners=(), **parts), goals, wires, models)
    return FloorplanFile(intent, corners, period_ns, max_transition_ns)


def _positive(table: str, fields: dict[str, Any], key: str) -> float | None:
    return checked_float(f"{table}.{key}", fields[key], SMALLEST) if key in fields else None


def _each(where: str, rows: Iterable[dict[str, Any]], make: Callable[..., T]) -> tuple[T, ...]:
    made = []
    for index, row in enumerate(rows):
        with errors_prefixed(f"{where}[{index}]"):
            if row.get("macros") == []:
                raise InputError("macros is empty; name at least one")
            made.append(make(**row))
    return tuple(made)


def _fence(name: str, macros: Any, rectangles: Any, exclusive: bool = False) -> fe.Region:
    return fe.Region(fe.Fence(name, rectangles, exclusive), macros)


def _domain(name: str, rectangles: Any, macros: Any = ()) -> fe.Domain:
    return fe.Domain(name, macros, fe.Fence(name, rectangles).rectangles)


def _halo(macros: Any, width: Any) -> fe.Margin:
    return fe.Margin(macros, width)


def _fixed(macro: str, x: float, y: float, orientation: str = "N") -> fe.Anchor:
    return fe.Anchor(macro, fe.Position(x, y, orientation.upper()))


def _model(macros: Any, power_mw: float | None = None, **timing: Any) -> fe.MacroModel:
    if not timing:
        return fe.MacroModel(macros, None, power_mw)
    unstated = tuple(key for key in asdict(fe.MacroTiming()) if key not in timing)
    return fe.MacroModel(macros, fe.MacroTiming(**timing), power_mw, unstated)


# For each list under [constraints]: its field of `Constraints`, and what makes one of its items.
_CONSTRAINT_LISTS: dict[str, tuple[str, Callable[..., Any]]] = {
    "fences": ("regions", _fence),
    "domains": ("domains", _domain),
    "halos": ("margins", _halo),
    "fixed": ("anchors", _fixed),
}
