"""`floorplan intent read`, and the options of every command that evaluates a constraint file."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from floorplan_cli.options import Json, pairs
from floorplan_cli.output import print_fields, print_json, print_table
from floorplan_env.errors import warn
from floorplan_env.files import kind_of

if TYPE_CHECKING:
    from planner_wrapper.readers import Reading


def _option(name: str, metavar: str, text: str, **more: Any) -> Any:
    return Option(name, metavar=metavar, help=text, rich_help_panel="Evaluation", **more)


Env = Annotated[
    list[str] | None,
    _option(
        "--env",
        "NAME=VALUE",
        "A value of $::env(NAME). The real environment is not seen. Repeat it for several.",
    ),
]
Variables = Annotated[
    list[str] | None,
    _option("--set", "NAME=VALUE", "A Tcl variable. Repeat it for several."),
]
Prelude = Annotated[
    list[Path] | None,
    _option("--prelude", "FILE", "A Tcl file to evaluate first. Repeat it for several."),
]
Libs = Annotated[
    list[Path] | None,
    _option(
        "--lib",
        "FILE",
        "A Liberty file, for the macros' delays and power and for the time unit. Repeat it "
        "for several.",
    ),
]
TimeUnit = Annotated[
    str | None,
    _option(
        "--time-unit",
        "UNIT",
        "The library's unit, such as ps, for a file that declares none.",
        show_default="ns",
    ),
]

_SUFFIXES = {".sdc": "sdc", ".upf": "upf", ".mmmc": "mmmc", ".mmc": "mmmc", ".view": "mmmc"}
_SIGNS = {
    "mmmc": rb"create_(analysis_view|constraint_mode|delay_corner|library_set|rc_corner)",
    "upf": rb"create_power_domain|load_upf|upf_version",
}


def constraint_kind(path: Path, content: bytes) -> str:
    """`sdc`, `upf` or `mmmc`, by the file's extension or else by its commands."""
    code = re.sub(rb"#[^\r\n]*", b"", content)
    found = (kind for kind, sign in _SIGNS.items() if re.search(sign, code))
    return _SUFFIXES.get(kind_of(path)) or next(found, "sdc")


def read(
    file: Annotated[Path, Argument(metavar="FILE", help="An SDC, UPF or MMMC file.")],
    kind: Annotated[
        str | None,
        Option(metavar="sdc|upf|mmmc", show_default="by the extension, or else by the commands"),
    ] = None,
    env: Env = None,
    variables: Variables = None,
    prelude: Prelude = None,
    time_unit: TimeUnit = None,
    libs: Libs = None,
    as_json: Json = False,
) -> None:
    """Evaluate a constraint file and say what it holds, without storing it."""
    from planner_wrapper import readers
    from planner_wrapper.intent.files import content_of

    content = content_of(file)
    reading = readers.read(
        "mmmc" if kind == "mmc" else kind or constraint_kind(file, content),
        content,
        path=file,
        env=pairs("--env", env),
        variables=pairs("--set", variables),
        prelude=prelude or (),
        time_unit=time_unit,
        libs=libs or (),
    )
    for message in reading.warnings:
        warn(message)
    if as_json:
        print_json(reading.summary())
    else:
        _describe(reading)


def _describe(reading: "Reading") -> None:
    fields: dict[str, object] = {"kind": reading.kind}
    if reading.kind != "upf":
        fields["time unit"] = f"{reading.time_unit_ns:g} ns ({reading.time_unit_from})"
    if reading.files:
        fields["sourced"] = ", ".join(name for name, _ in reading.files)
    for one in reading.modes:
        label = "missing" if reading.kind == "sdc" else f"missing in {one.mode.name}"
        fields[label] = (", ".join(one.missing) or "nothing") if one.found else "its SDC files"
    print_fields(fields)
    clocks = [
        [name, one.mode.name, clock["kind"], " ".join(clock["sources"]), _ns(clock["period_ns"])]
        for one in reading.modes
        for name, clock in one.clocks().items()
    ]
    views = [[v.name, v.mode, v.delay_corner, "yes" if v.active else "no"] for v in reading.views]
    domains = [
        [d.name, " ".join(d.elements), *(_area(*r) for r in d.rectangles)] for d in reading.domains
    ]
    _table(["clock", "mode", "kind", "sources", "period, ns"], clocks, 4)
    _table(["view", "mode", "delay corner", "active"], views, 4)
    _table(["domain", "elements", "area"], domains, 3)
    lists = {"no effect": reading.no_effect, "not understood": reading.not_understood}
    for title, listed in lists.items():
        rows = [[one.command, one.reason, str(one.count)] for one in listed]
        _table([title, "why", "times"], rows, 2)


def _ns(period: float | None) -> str:
    return "unknown" if period is None else f"{period:g}"


def _area(x: float, y: float, width: float, height: float) -> str:
    return f"{width:g} x {height:g} at {x:g}, {y:g}"


def _table(header: list[str], rows: list[list[str]], words: int) -> None:
    if rows:
        print()
        print_table(header, rows, words)
