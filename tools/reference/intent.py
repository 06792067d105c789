"""The reference page for design intent, written from the tables that the code goes by."""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NotRequired, Required, get_args, get_origin, get_type_hints

from typing_extensions import is_typeddict

from floorplan_env.model.clocks import MAX_CLOCKS
from floorplan_env.model.intent import MAX_CORNERS
from floorplan_env.model.unchecked import KINDS
from planner_wrapper.intent import floorplan
from planner_wrapper.intent.overlays import SETTINGS
from planner_wrapper.readers import folders, sandbox, session, tcl_process
from planner_wrapper.readers.clocks import ClockCommands
from planner_wrapper.readers.mmmc import MmmcReader
from planner_wrapper.readers.queries import PortNames, QueryCommands
from planner_wrapper.readers.sdc import SdcReader
from planner_wrapper.readers.units import Units
from planner_wrapper.readers.upf import UpfReader
from planner_wrapper.readers.vocabulary import FORBIDDEN, NO_EFFECT, NoEffect
from reference import table

MEBIBYTE = 2**20


def intent_page() -> Iterator[str]:
    yield "# Intent files and commands"
    yield from _floorplan_file()
    yield from _settings()
    yield from _unchecked_kinds()
    yield from _honoured_commands()
    yield from _ignored_commands()
    yield from _sandbox()


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _yes_or_no(flag: bool) -> str:
    return "yes" if flag else "no"


def _floorplan_file() -> Iterator[str]:
    yield "## The floorplan file"
    yield (
        f"It is TOML of up to {floorplan.MAX_BYTES // MEBIBYTE} MiB, and may begin with "
        f"`version = {floorplan.VERSION}`. Every table is optional. A corner's `NAME` is a view of "
        "the MMMC file, or without one, a new corner."
    )
    yield from _toml_tables(floorplan.FloorplanSchema, "", "")


def _toml_tables(schema: Any, path: str, heading: str) -> Iterator[str]:
    """The fields of a TOML table, and then those of each table inside it."""
    rows = []
    inner: list[str] = []
    for key, hint in get_type_hints(schema, include_extras=True).items():
        if get_origin(hint) in (Required, NotRequired):
            (hint,) = get_args(hint)
        name = f"{path}{key}"
        if is_typeddict(hint):
            inner += _toml_tables(hint, f"{name}.", f"[{name}]")
        elif get_origin(hint) is list:
            inner += _toml_tables(get_args(hint)[-1], f"{name}.", f"[[{name}]]")
        elif get_origin(hint) is dict:
            inner += _toml_tables(get_args(hint)[-1], f"{name}.NAME.", f"[{name}.NAME]")
        else:
            rows.append(
                (f"`{key}`", _yes_or_no(key in schema.__required_keys__), get_args(hint)[-1])
            )
    if rows:
        yield f"### `{heading}`"
        yield table(("Field", "Required", "Meaning"), rows)
    yield from inner


def _settings() -> Iterator[str]:
    yield "## What a proposal can change"
    rows = (
        (f"`{name}`", one.kind, one.target or "", one.unit, _yes_or_no(one.removable), one.note)
        for name, one in SETTINGS.items()
    )
    yield table(("Name", "Kind", "Set on a", "Unit", "`none` removes it", "Notes"), rows)


def _unchecked_kinds() -> Iterator[str]:
    yield "## Kinds of unchecked constraint"
    rows = (
        (f"`{name}`", kind.meaning, " and ".join(kind.figures), _yes_or_no(kind.waivable))
        for name, kind in KINDS.items()
    )
    yield table(("Kind", "Stands for", "Keeps from passing", "Can be waived"), rows)


def _honoured_commands() -> Iterator[str]:
    tcl = session.TclSession(folders.Folders(None, [], []))
    with tcl.sandbox:
        units = Units(tcl.notes, None)
        queries = QueryCommands(tcl, units, ClockCommands(tcl.notes, units), PortNames()).commands
        sdc = SdcReader(tcl, units, PortNames()).commands
        upf = UpfReader(tcl).commands
        mmmc = MmmcReader(tcl, units, PortNames(), {}).commands
    yield "## SDC commands"
    yield (
        "An unknown option is unchecked. Its constraint is left out, unless its row says otherwise."
    )
    yield _command_table({name: command for name, command in sdc.items() if name not in queries})
    yield "### Queries"
    yield _names(sorted(queries))
    yield inspect.getdoc(QueryCommands) or ""
    for kind, commands in {"UPF": upf, "MMMC": mmmc}.items():
        yield f"## {kind} commands"
        yield "An unknown option is unchecked, and the rest of its command counts."
        yield _command_table(commands)


def _command_table(commands: Mapping[str, session.Command]) -> str:
    """Commands, grouped by the docstrings of the methods that carry them out."""
    groups = defaultdict(list)
    for name, command in commands.items():
        text = inspect.getdoc(getattr(command, "func", command))
        if not text:
            raise ValueError(f"the method that carries out {name} has no docstring; write one")
        groups[" ".join(text.split())].append(name)
    return table(("Commands", "Effect"), ((_names(names), text) for text, names in groups.items()))


def _ignored_commands() -> Iterator[str]:
    yield "## Commands with no effect"
    yield "A command that this page does not list is unchecked, as `not_understood`."
    groups: dict[NoEffect, list[str]] = defaultdict(list)
    for name, no_effect in NO_EFFECT.items():
        groups[no_effect].append(name)
    rows = (
        (why.reason, f"`{why.kind}`" if why.kind else "no", _names(names))
        for why, names in groups.items()
    )
    yield table(("Why", "Unchecked", "Commands"), rows)


def _sandbox() -> Iterator[str]:
    yield "## The sandbox"
    yield (
        f"These commands are refused, as is any change to a file: {_names(sorted(FORBIDDEN))}. "
        "A refusal names the file and the line, and `catch` does not catch it."
    )
    per_megabyte = tcl_process.SECONDS_PER_BYTE * 1e6
    limits = {
        "processor time": f"{tcl_process.SECONDS:g} s, and {per_megabyte:g} s for each MB of files",
        "memory, on Linux": f"{tcl_process.MEMORY_BYTES // MEBIBYTE} MiB",
        "output of `puts`, which is discarded": f"{sandbox.TRAFFIC_BYTES // MEBIBYTE} MiB",
        "size of all files": f"{folders.MAX_BYTES // MEBIBYTE} MiB",
        "`source`": f"{session.MAX_NESTING} deep, and {session.MAX_SOURCES:,} times",
        "clocks": f"{MAX_CLOCKS}",
        "corners": f"{MAX_CORNERS}",
    }
    yield table(("Resource", "Limit"), limits.items())
    yield inspect.getdoc(folders.Folders) or ""
    yield (
        "A sourced file must be a plain one. It must be named in a given value, or end in one of "
        f"{_names(folders.SUFFIXES)}, with or without `.gz`."
    )
