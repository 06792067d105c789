"""The check that every command makes of a file before it starts the work of writing it.

An output may replace an earlier file of its own kind, and nothing else.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from floorplan_env.catalogue.store import path_of
from floorplan_env.errors import InputError
from floorplan_env.files import (
    StrPath,
    as_path,
    beside,
    check_writable,
    exists,
    kind_of,
    placement_kind,
    read_head,
    unzipped,
)

HEAD_BYTES = 2**20  # of an existing file, in which its kind must show
# A folder with both marks is a workspace, and its entries are then reserved.
WORKSPACE_MARKS = ("workspace.json", "intent.db")
WORKSPACE_ENTRIES = (
    *WORKSPACE_MARKS,
    *("intent.db-journal", "intent.db-wal", "intent.db-shm"),
    *("design.json", "placement.json", "checkpoints", "traces", "sources"),
)


class FileKind(NamedTuple):
    """What an output is, and a regular expression that is found in the head of such a file."""

    name: str
    pattern: str


def json_kind(name: str, format_name: str) -> FileKind:
    """The kind of a JSON document whose first `"format"` is `format_name`."""
    return FileKind(name, rf'(?is)\A(?>.*?"format"\s*:\s*)"{format_name}"')


PLC = FileKind("a .plc placement", r"(?m)^(#|\d+\s+\S+\s+\S+\s+\S+\s+[01]\s*$)")
_NETLIST = FileKind("a netlist", r"(?m)^\s*node\s*\{|^# proto-")
DESIGN_KINDS = {
    ".json": json_kind("a design", "floorplan-design"),
    ".pb.txt": _NETLIST,
    ".pbtxt": _NETLIST,
}
PLACEMENT_KINDS = {
    ".json": json_kind("a placement", "floorplan-placement"),
    ".floorset.json": FileKind("one FloorSet solution", r'\A\W*positions"'),
    ".def": FileKind("a DEF", r"(?i)\b(VERSION|DESIGN)\s+\S+\s*;"),
    ".pl": FileKind("a Bookshelf placement", r"(?m)^UCLA pl|^[ \t]*[^#\s]+([ \t]+-?[\d.]+){2}"),
    ".plc": PLC,
    ".tcl": FileKind("a script that floorplan wrote", r"\A# Macro placement for OpenROAD"),
}
PICTURE_KINDS = {
    ".png": FileKind("a PNG picture", r"\A\x89PNG"),
    ".svg": FileKind("an SVG picture", r"<svg\b"),
    ".gif": FileKind("a GIF picture", r"\AGIF8"),
}


def check_output(
    out: StrPath,
    kind: FileKind,
    design_files: Iterable[Path] = (),
    inputs: Iterable[StrPath | None] = (),
) -> None:
    """Refuse a path that cannot be written, or whose file would be a loss.

    That is a file of the design, another of the command's `inputs`, a workspace's own file, or a
    file that is not of this `kind`. An empty file is no loss.
    """
    path = as_path(out)
    check_writable(path)
    if _is_among(path, design_files):
        raise InputError(f"{out}: is a file of the design itself; choose another name")
    if _is_among(path, (path_of(name) for name in inputs if name)):
        raise InputError(f"{out}: is also read by this command; choose another name")
    check_outside_workspace(path)
    if exists(path) and not _may_replace(path, kind):
        raise InputError(
            f"{out}: holds something other than {kind.name}; choose another name, or remove it"
        )


def check_placement_output(
    out: StrPath, design_files: Iterable[Path] = (), inputs: Iterable[StrPath | None] = ()
) -> None:
    """`check_output` for a placement, which must not replace part of another design either."""
    path = as_path(out)
    check_output(out, PLACEMENT_KINDS[placement_kind(path)], design_files, inputs)
    if exists(path) and (netlist := _netlist_of(path)):
        raise InputError(f"{out}: belongs to the design of {netlist.name}; choose another name")


def check_outside_workspace(path: Path) -> None:
    """Refuse a file or folder that a workspace keeps, whether or not it exists yet."""
    real = Path(os.path.realpath(path))
    for entry in (real, *real.parents):
        reserved = entry.name.lower() in WORKSPACE_ENTRIES
        if reserved and all(exists(entry.with_name(mark)) for mark in WORKSPACE_MARKS):
            raise InputError(
                f"{path}: the workspace {entry.parent} keeps its own {entry.name} there; "
                "choose another name"
            )


def _is_among(path: Path, others: Iterable[Path]) -> bool:
    for other in others:
        with suppress(OSError):
            if path.samefile(other):
                return True
    return False


def _may_replace(path: Path, kind: FileKind) -> bool:
    if not path.is_file():  # a device or a pipe
        return False
    try:
        head = read_head(path, HEAD_BYTES)
    except OSError:
        return False
    return not head.strip() or re.search(kind.pattern, head.decode("latin-1")) is not None


def _netlist_of(path: Path) -> Path | None:
    """The netlist beside a `.pl` or an `initial.plc` that is read together with it."""
    name = unzipped(path).name
    if kind_of(path) == ".pl":
        suffixes = (".nodes", ".blocks", ".hardblocks", ".softblocks")
        return next(filter(exists, (beside(path, suffix) for suffix in suffixes)), None)
    if name != "initial.plc" and not name.endswith(".initial.plc"):
        return None
    stem = name.removesuffix("initial.plc") or "netlist."
    netlists = (path.with_name(stem + end) for end in ("pb.txt", "pbtxt"))
    return next(filter(exists, (beside(one, one.suffix) for one in netlists)), None)
