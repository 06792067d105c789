"""The `intent` commands for files: `read`, `store`, `show`, `check`, `waive`, `reduce`."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import floorplan_env as fe
from floorplan_cli.intent.options import Hash, Reason, Who, print_version
from floorplan_cli.options import DesignName, Json, StorePath, open_store, pairs, shaped
from floorplan_cli.output import FAILED, print_fields, print_json, print_table, tell
from floorplan_env.errors import InputError, suggestion, warn
from floorplan_env.files import as_path, kind_of, read_bytes, write_atomically
from floorplan_env.loading import Shaping
from floorplan_env.outputs import FileKind, check_output

if TYPE_CHECKING:
    from planner_wrapper import IntentStore
    from planner_wrapper.intent.records import Completeness
    from planner_wrapper.readers import Reading


def _tcl_option(name: str, metavar: str, text: str, **more: Any) -> Any:
    return Option(name, metavar=metavar, help=text, rich_help_panel="Evaluation", **more)


Env = Annotated[
    list[str] | None,
    _tcl_option(
        "--env",
        "NAME=VALUE",
        "A value of $::env(NAME). The real environment is not seen. Repeat it for several.",
    ),
]
Variables = Annotated[
    list[str] | None,
    _tcl_option("--set", "NAME=VALUE", "A Tcl variable. Repeat it for several."),
]
Prelude = Annotated[
    list[Path] | None,
    _tcl_option("--prelude", "FILE", "A Tcl file to evaluate first. Repeat it for several."),
]
Libs = Annotated[
    list[Path] | None,
    _tcl_option(
        "--lib",
        "FILE",
        "A Liberty file, for the macros' delays and power and for the time unit. Repeat it "
        "for several.",
    ),
]
TimeUnit = Annotated[
    str | None,
    _tcl_option(
        "--time-unit",
        "UNIT",
        "The library's unit, such as ps, for a file that declares none.",
        show_default="ns",
    ),
]

MOST_GAP_WARNINGS = 10
_SUFFIXES = {".sdc": "sdc", ".upf": "upf", ".mmmc": "mmmc", ".mmc": "mmmc", ".view": "mmmc"}
_SIGNS = {
    "mmmc": rb"create_(analysis_view|constraint_mode|delay_corner|library_set|rc_corner)",
    "upf": rb"create_power_domain|load_upf|upf_version",
}


def _constraint_kind(path: Path, content: bytes) -> str:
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
    """Evaluate a constraint file and say what it holds, without storing it.

    Its JSON has `clocks`, `domains`, `views`, `time_unit`, `modes`,
    `domain_details`, `view_details`, `sourced`, `libraries`, `warnings`,
    `no_effect`, `not_understood`, `unchecked` and `digest`.
    """
    from planner_wrapper import readers
    from planner_wrapper.intent.files import content_of

    content = content_of(file)
    reading = readers.read(
        "mmmc" if kind == "mmc" else kind or _constraint_kind(file, content),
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
        _print_reading(reading)


def _print_reading(reading: "Reading") -> None:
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


def store(
    words: Annotated[
        list[str],
        Argument(
            metavar="[NAME] FILE",
            help="NAME is sdc, upf, mmmc or floorplan. Without it, the file's extension or its "
            "commands choose.",
            show_default=False,
        ),
    ],
    path: StorePath,
    source: Annotated[
        str | None,
        Option(
            help="Where it came from. Without --actor, it names the script that acts.",
            show_default="the file's path",
        ),
    ] = None,
    proposal_id: Annotated[str | None, Option(help="A proposal or ticket behind it.")] = None,
    actor: Who = None,
    reason: Reason = "",
    env: Env = None,
    variables: Variables = None,
    prelude: Prelude = None,
    time_unit: TimeUnit = None,
    libs: Libs = None,
    as_json: Json = False,
) -> None:
    """Evaluate a file and store it as a new version. This makes the store if there is none."""
    from planner_wrapper import IntentStore
    from planner_wrapper.intent.files import content_of, name_of

    if len(words) > 2:
        raise InputError("several files are named; store one at a time")
    file = Path(words[-1])
    content = content_of(file)
    if len(words) == 2:
        name = name_of(words[0])
    else:
        name = "floorplan" if kind_of(file) == ".toml" else _constraint_kind(file, content)
    environment = pairs("--env", env)
    values = pairs("--set", variables)
    intent_store = IntentStore(path)
    version = intent_store.store(
        name,
        content,
        {"source": source or str(file.absolute()), "proposal_id": proposal_id},
        actor="user" if actor is None and not source else actor,
        reason=reason,
        path=file,
        env=environment,
        variables=values,
        prelude=prelude or (),
        time_unit=time_unit,
        libs=libs or (),
    )
    report = intent_store.check_completeness(version.hash)
    if as_json:
        print_json(version.summary() | {"unchecked": report.unchecked})
    else:
        print_version(version, as_json)
        _print_unchecked(report)
    _warn_of(report)


def show(
    version: Hash = None,
    *,
    path: StorePath,
    name: Annotated[
        str | None, Option(help="Give the bytes of this file: sdc, upf, mmmc or floorplan.")
    ] = None,
    sourced: Annotated[
        str | None, Option(metavar="FILE", help="With --name: those of a file that it sourced.")
    ] = None,
    out: Annotated[Path | None, Option(help="Write the bytes here.")] = None,
    as_json: Json = False,
) -> None:
    """Say what a version holds, or give a stored file back byte for byte."""
    from planner_wrapper.intent.diff import stated_facts
    from planner_wrapper.intent.values import shown

    intent_store = open_store(path)
    if name is not None:
        if as_json:
            raise InputError("a file's bytes are not JSON; leave out --json or --name")
        if out:
            out = as_path(out)
            check_output(out, _stored_kind(intent_store, name, sourced, out), inputs=[path])
        _write(_bytes(intent_store, name, sourced, version), out)
        return
    if sourced or out:
        raise InputError("--sourced and --out are for one file; give --name")
    found, state = intent_store._at(version)
    files = {own: list(file.sourced()) for own, file in state.files.items()}
    facts = stated_facts(state)
    report = intent_store.check_completeness(found)
    if as_json:
        overlays = [overlay._asdict() for overlay, _ in state.overlays]
        parts = {"files": files, "overlays": overlays, "facts": facts}
        parts |= {"unchecked": report.unchecked, "waivers": report.waivers}
        print_json({"hash": found, "complete": report.complete} | parts)
        return
    amended = (" of ".join(filter(None, overlay.subject)) for overlay, _ in state.overlays)
    print_fields(
        {
            "hash": found,
            "complete": "yes" if report.complete else "NO",
            "files": ", ".join(files) or "none",
            **{f"{own} sourced": ", ".join(names) for own, names in files.items() if names},
            "overlays": ", ".join(amended) or "none",
        }
    )
    print()
    rows = ([fact["kind"], fact["what"], shown(fact["value"])] for fact in facts)
    print_table(["kind", "what", "value"], rows, words=3)
    _print_unchecked(report)


def _bytes(
    intent_store: "IntentStore", name: str, sourced: str | None, version: str | None
) -> bytes:
    if sourced is None:
        return intent_store.content(name, version)
    if sourced not in (files := intent_store.sourced(name, version)):
        raise InputError(
            f"the {name} file did not source {sourced!r}{suggestion(sourced, list(files))}; "
            "floorplan intent show lists what it did"
        )
    return files[sourced]


def _stored_kind(
    intent_store: "IntentStore", name: str, sourced: str | None, out: Path
) -> FileKind:
    """What `--out` may overwrite: a file with that extension, or with a stored version's bytes."""
    name = name.lower()
    known = kind_of(out) == f".{name}"
    if not known and os.path.isfile(out):  # noqa: PTH113 (Path's own raises on a long name)
        content = read_bytes(out)
        for version in intent_store.history().versions:
            with suppress(InputError):  # a version that lacks the file
                known = known or _bytes(intent_store, name, sourced, version.hash) == content
    return FileKind(f"the {name} file", "" if known else "(?!)")


def _write(content: bytes, out: Path | None) -> None:
    if out is None:
        sys.stdout.buffer.write(content)
    else:
        write_atomically(out, content)
        tell(f"Wrote {out}")


def check(
    version: Hash = None,
    *,
    path: StorePath,
    strict: Annotated[
        bool,
        Option("--strict", help="Exit with 1 if anything is missing or unchecked, and not waived."),
    ] = False,
    as_json: Json = False,
) -> None:
    """List each corner's missing clocks, port delays, drive and load, and what goes unchecked."""
    report = open_store(path).check_completeness(version)
    if as_json:
        print_json(report.summary())
    else:
        fields: dict[str, object] = {
            "hash": report.hash,
            "complete": "yes" if report.complete else "NO",
        }
        if report.waivers:
            fields["waivers"] = ", ".join(report.waivers)
        print_fields(fields)
        print()
        missing = {row["corner"]: ", ".join(row["missing"]) for row in report.missing}
        waived = {row["corner"]: ", ".join(row["missing"]) for row in report.waived}
        rows = (
            [corner, mode, missing.get(corner, ""), waived.get(corner, "")]
            for corner, mode in report.modes.items()
        )
        print_table(["corner", "mode", "missing", "waived"], rows, words=4)
        _print_unchecked(report)
    _warn_of(report)
    if strict and (report.missing or report.unwaived):
        raise Exit(FAILED)


def waive(
    items: Annotated[
        list[str],
        Argument(
            metavar="ITEM...",
            help="A gap (clock, input_delay, output_delay, drive or load), the key of something "
            "unchecked, such as no_match:din, or its whole kind, such as no_match.",
            show_default=False,
        ),
    ],
    path: StorePath,
    reason: Reason,
    corner: Annotated[
        str | None, Option(help="A gap only in this corner.", show_default="all that lack it")
    ] = None,
    revoke: Annotated[bool, Option("--revoke", help="Take the waiver back.")] = False,
    actor: Who = None,
    as_json: Json = False,
) -> None:
    """Accept gaps or unchecked things, so that they no longer count against results."""
    version = open_store(path).waive(items, reason, corner=corner, revoke=revoke, actor=actor)
    print_version(version, as_json)


def _print_unchecked(report: "Completeness") -> None:
    if report.unchecked:
        print()
        rows = (
            [row["key"], "yes" if row["waived"] else "no", row["message"]]
            for row in report.unchecked
        )
        print_table(["unchecked", "waived", "what"], rows, words=3)


def _warn_of(report: "Completeness") -> None:
    if report.unwaived:
        tell(
            "warning: no verdict can be met while anything is unchecked, first "
            f"{report.unwaived[0]['key']}; supply what it lacks, or use floorplan intent waive"
        )
    missing = report.missing
    for row in missing[:MOST_GAP_WARNINGS]:
        tell(
            f"warning: the corner {row['corner']} lacks {', '.join(row['missing'])}, so results "
            "are marked incomplete; add them to the SDC, or waive them"
        )
    if len(missing) > MOST_GAP_WARNINGS:
        tell(f"warning: {len(missing) - MOST_GAP_WARNINGS} more corners have gaps")


@shaped
def reduce(
    source: DesignName,
    placements: Annotated[
        list[str] | None,
        Argument(
            metavar="[PLACEMENT]...",
            help="Every other one chooses the corners, and the rest measure the error.",
            show_default="16 random scatterings",
        ),
    ] = None,
    *,
    path: StorePath,
    mode: Annotated[str, Option(help="worst-case, representative or full.")] = "representative",
    priority: Annotated[
        list[str] | None,
        Option(metavar="CORNER=WEIGHT", help="In place of the stored one. Repeat it for several."),
    ] = None,
    correlation: Annotated[
        float, Option(help="The least among the corners of a cluster, at equal priorities.")
    ] = 0.95,
    version: Annotated[
        str | None, Option("--hash", help="A version.", show_default="the head")
    ] = None,
    seed: Annotated[int, Option(help="Of the scatterings.")] = 0,
    shaping: Shaping,
    as_json: Json = False,
) -> None:
    """Choose fewer corners for a search to time, and report the slack error against all."""
    store = open_store(path)
    design = fe.load_design(source, **shaping)
    result = store.reduce(
        [fe.load_placement(one, design) for one in placements or ()] or design,
        mode,
        hash=version,
        priorities=dict(map(_priority, priority or ())),
        correlation=correlation,
        seed=seed,
    )
    if as_json:
        print_json(result.summary())
        return
    rows = (
        [name, " ".join(members), f"{result.weights[name]:.0%}"]
        for name, members in result.clusters.items()
    )
    print_table(["corner", "stands for", "priority"], rows, words=2)
    error = result.error
    used = "not used" if result.held_out else "also used"
    print()
    print_fields(
        {
            "intent": result.intent.hash,
            "worst slack error": f"{error.wns_mean_ps:,.1f} ps mean, {error.wns_max_ps:,.1f} most",
            "total slack error": f"{error.tns_mean_ps:,.1f} ps mean, {error.tns_max_ps:,.1f} most",
            "endpoint error": f"{error.endpoint_max_ps:,.1f} ps most",
            "endpoints left untimed": f"{error.untimed_endpoints:,}",
            "placements tested": f"{result.tested_on}, {used} to choose",
        }
    )


def _priority(text: str) -> tuple[str, float]:
    name, _, weight = text.rpartition("=")
    try:
        return name, float(weight)
    except ValueError:
        raise InputError(f"--priority is {text!r}; give CORNER=WEIGHT, as in slow=2") from None
