"""A workspace's `workspace.json`: which design it holds, and the chip files that it came from.

A design that is saved as JSON forgets those files, and only with them can it write a DEF.
"""

import hashlib
from pathlib import Path
from typing import Any, NotRequired

from pydantic import ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict

import floorplan_env as fe
from floorplan_env.errors import InputError, located, warn
from floorplan_env.files import kind_of, read_text, write_atomically
from floorplan_env.formats.document import dump, parse, validate
from floorplan_env.loading import Shaping
from floorplan_env.model.design import source_of

FORMAT, VERSION = "floorplan-workspace", 1
_strict = with_config(ConfigDict(strict=True, extra="forbid"))


@_strict
class _File(TypedDict):
    path: str
    sha256: str


@_strict
class _Manifest(TypedDict):
    design: str  # its hash
    sources: NotRequired[list[_File]]
    clusters: NotRequired[int]


_MANIFEST = TypeAdapter(_Manifest)


def write_manifest(path: Path, design: fe.Design, shaping: Shaping) -> None:
    fields: dict[str, Any] = {"design": design.hash}
    if source := source_of(design):
        fields["sources"] = [{"path": str(f.absolute()), "sha256": _digest(f)} for f in source.files]
        fields |= {"clusters": shaping["clusters"]} if shaping.get("clusters") else {}
    write_atomically(path, dump(FORMAT, VERSION, fields).encode())


def read_manifest(path: Path, design_file: Path) -> fe.Design:
    """The workspace's design."""
    text = read_text(path)
    with located(path):
        fields = validate(_MANIFEST, parse(text, FORMAT, VERSION))
    design = fe.load_design(design_file)
    if design.hash != fields["design"].lower():
        raise InputError(
            f"{design_file}: is not the design that the workspace was made with; "
            "restore it, or make a new workspace"
        )
    return design


def _digest(path: Path) -> str | None:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return None
