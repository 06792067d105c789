"""The `floorplan` file: a TOML of goals, constraints, corners and timing data."""

import tomllib
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, NotRequired, Required, TypeVar

from pydantic import BeforeValidator, ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict

import floorplan_env as fe
from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.files import decoded
from floorplan_env.formats.document import check_header, validate
from floorplan_env.formats.native import positions_in
from floorplan_env.limits import SMALLEST, checked_float
from floorplan_env.model.constraints import constraint_from

FORMAT = "floorplan-intent"
VERSION = 2
MAX_BYTES = 16 * 2**20
# Each field of `Goals`, and its key in the file.
GOAL_KEYS = {
    "frequency_mhz": "target_frequency_mhz",
    "area": "area_budget",
    "power_mw": "power_budget_mw",
}

T = TypeVar("T")
NamedFile = Callable[[str], bytes]  # gives the content of a placement file, as the TOML names it
_Patterns = Annotated[list[str], BeforeValidator(lambda p: [p] if isinstance(p, str) else p)]
_Widths = Annotated[list[float], BeforeValidator(lambda w: w if isinstance(w, list) else [w] * 4)]
_Macros = Annotated[_Patterns, "A pattern of macros' names, or a list of them."]
_Rectangles = Annotated[list[list[float]], "Its area, as a list of `[x, y, width, height]`."]


@with_config(ConfigDict(strict=True, extra="forbid"))
class _TomlTable(TypedDict):
    """The text in each field's annotation is its entry in the manual's reference."""


class _GoalsTable(_TomlTable, total=False):
    target_frequency_mhz: Annotated[float, "The frequency to reach."]
    area_budget: Annotated[float, "A budget for the grader's `area`."]
    power_budget_mw: Annotated[float, "A budget for power."]


class _FenceTable(_TomlTable):
    name: Annotated[str, "It replaces a fence of the design that has this name."]
    macros: _Macros
    rectangles: _Rectangles
    exclusive: NotRequired[Annotated[bool, "Whether other macros keep out. By default, no."]]


class _DomainTable(_TomlTable):
    name: Annotated[str, "A power domain, which must be in the UPF file unless it has `macros`."]
    macros: NotRequired[Annotated[_Patterns, "Its macros, only if no UPF file has the domain."]]
    rectangles: _Rectangles


class _HaloTable(_TomlTable):
    macros: _Macros
    width: Annotated[_Widths, "One width, or `[left, bottom, right, top]`."]


class _FixedTable(_TomlTable):
    macro: Annotated[str, "The name of one macro."]
    x: Annotated[float, "Its left edge."]
    y: Annotated[float, "Its bottom edge."]
    orientation: NotRequired[Annotated[str, "Such as `FN`. By default, `N`."]]


class _ConstraintsTable(_TomlTable, total=False):
    clock_period_ns: Annotated[float, "The period of a clock `clk`, wherever the SDC has none."]
    max_transition_ns: Annotated[float, "The stricter of this and the SDC's holds."]
    fences: list[_FenceTable]
    domains: list[_DomainTable]
    halos: list[_HaloTable]
    fixed: list[_FixedTable]
    placement: Annotated[
        list[dict[str, Any]],
        "Version 2: [named constraints](../constraints.md), each a `[[constraints.placement]]`.",
    ]


class _CornerTable(_TomlTable, total=False):
    scale: Annotated[float, "A factor on all delays, times any derate in the other files."]
    wire_scale: Annotated[float, "A further factor on wires' delays."]
    priority: Annotated[float, "Its weight in scenario reduction."]


class _ModelTable(_TomlTable, total=False):
    macros: Required[_Macros]
    delay_ns: Annotated[float, "The delay to their outputs, from the clock or the latest input."]
    setup_ns: Annotated[float, "How long before the clock their inputs are due."]
    registered: Annotated[bool, "`false` for combinational macros, which have no clock."]
    clock: Annotated[str, "The name of their clock."]
    power_mw: Annotated[float, "The power of each."]


class _TimingTable(_TomlTable, total=False):
    wire_delay_ns: Annotated[float, "The delay of a unit of length."]
    wire_transition_ns: Annotated[float, "The transition of a unit of length."]
    wire_energy_pj: Annotated[float, "The mean energy of a unit of length in a cycle."]
    models: list[_ModelTable]


class FloorplanSchema(_TomlTable, total=False):
    goals: _GoalsTable
    constraints: _ConstraintsTable
    corners: dict[str, _CornerTable]
    timing: _TimingTable


_FILE = TypeAdapter(FloorplanSchema)
# A goal or constraint in the other's table is known by any of these words in its name.
_WORDS = {
    "goal": ("frequency", "budget", "area", "power"),
    "constraint": ("period", "transition", "fence", "domain", "halo", "fixed", "placement"),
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


def read_floorplan(content: bytes, path: Path, named_file: NamedFile) -> FloorplanFile:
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
        return _build(validate(_FILE, fields), named_file)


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


def _build(fields: Any, named_file: NamedFile) -> FloorplanFile:
    stated_goals = fields.get("goals", {})
    stated = fields.get("constraints", {})
    timing = fields.get("timing", {})
    corners = fields.get("corners", {})
    goals = {field: _positive("goals", stated_goals, key) for field, key in GOAL_KEYS.items()}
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
    parts["placement"] = _each(
        "constraints.placement",
        stated.get("placement", ()),
        lambda **row: _constraint(row, named_file),
    )
    intent = fe.Intent(fe.Constraints(corners=(), **parts), fe.Goals(**goals), wires, models)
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


def _constraint(fields: dict[str, Any], named_file: NamedFile) -> fe.Constraint:
    """A `stay` may name a `placement` file in place of its positions."""
    name = fields.pop("placement", None)
    constraint = constraint_from(fields)
    if name is None:
        return constraint
    if not isinstance(constraint, fe.Stay) or constraint.positions is not None:
        raise InputError("only a stay with no positions takes a placement; remove it")
    if not isinstance(name, str) or not name.lower().endswith(".json"):
        raise InputError(
            f"placement is {name!r:.60}; name a .json placement, which `floorplan legalise DESIGN "
            "PLACEMENT --out NAME.json` makes from one of any format"
        )
    text = decoded(named_file(name), Path(name))
    with errors_prefixed(name):
        return replace(constraint, positions=tuple(positions_in(text).items()))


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
