"""A workspace's design: `workspace.json`, `design.json` and copies of the chip's own files.

A design that is saved as JSON forgets those files, and only with them can it write a DEF.
"""

import shutil
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NotRequired

import numpy as np
from pydantic import ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict

import floorplan_env as fe
from floorplan_env.errors import InputError, errors_prefixed, warn
from floorplan_env.files import kind_of, read_text, write_atomically
from floorplan_env.formats.document import dump, parse, validate
from floorplan_env.model.design import source_of

FORMAT = "floorplan-workspace"
VERSION = 2
MANIFEST = "workspace.json"
DESIGN = "design.json"
SOURCES = "sources"
_COPIED = (".def", ".pb.txt", ".pbtxt")
_CHOICES = ("halo_given", "move_fixed")


@with_config(ConfigDict(strict=True, extra="forbid"))
class _Manifest(TypedDict):
    design: str  # its hash
    sources: NotRequired[list[str]]  # the netlist, and then its LEF or .plc files
    clusters: NotRequired[int]  # into which their cells were grouped
    halo_given: NotRequired[bool]  # these two are the design's `Source`'s, and absent if false
    move_fixed: NotRequired[bool]


_MANIFEST = TypeAdapter(_Manifest)


def write_design(folder: Path, design: fe.Design) -> None:
    """Save the design in a workspace. The manifest comes last, as it marks a workspace."""
    fields: dict[str, Any] = {"design": design.hash}
    fe.save_design(design, folder / DESIGN)
    if (source := source_of(design)) and kind_of(source.files[0]) in _COPIED:
        if gone := [path for path in source.files if not path.is_file()]:
            warn(f"{gone[0]}: is gone, so the workspace cannot write that format once reopened")
        else:
            fields["sources"] = [f"{i}-{path.name}" for i, path in enumerate(source.files)]
            (folder / SOURCES).mkdir()
            for path, name in zip(source.files, fields["sources"], strict=True):
                shutil.copyfile(path, folder / SOURCES / name)
            if groups := len(np.unique(source.cluster_of[source.cluster_of >= 0])):
                fields["clusters"] = groups
            fields |= {key: True for key in _CHOICES if getattr(source, key)}
    write_atomically(folder / MANIFEST, dump(FORMAT, VERSION, fields).encode())


def read_design(file: Callable[..., Path]) -> fe.Design:
    """Load a workspace's design. `file` gives the path of a name in the workspace."""
    text = read_text(path := file(MANIFEST))
    with errors_prefixed(path):
        fields = validate(_MANIFEST, parse(text, FORMAT, VERSION))
    design = fe.load_design(file(DESIGN))
    if design.hash != fields["design"].lower():
        raise InputError(
            f"{file(DESIGN)}: is not the design that the workspace was made with; "
            "restore it, or make a new workspace"
        )
    if not (sources := [file(SOURCES, name) for name in fields.get("sources", ())]):
        return design
    try:
        return _with_source(design, sources, fields)
    except InputError as error:
        warn(f"{error}. Until then, placements cannot be written in the chip's own format")
        return design


def _with_source(design: fe.Design, files: list[Path], fields: _Manifest) -> fe.Design:
    """Attach the chip's own files to the design, if they still describe it."""
    clusters = fields.get("clusters")
    first, *others = files
    lef, plc = (others, None) if kind_of(first) == ".def" else (None, next(iter(others), None))
    with warnings.catch_warnings(action="ignore", category=fe.FloorplanWarning):  # given before
        read = fe.load_design(first, lef=lef, plc=plc, view=design.view, clusters=clusters)
    mine, theirs = ([(m.name, m.width, m.height) for m in d.macros] for d in (design, read))
    if mine != theirs or design.clusters != read.clusters:
        raise InputError(f"{first}: no longer gives the workspace's design; restore it")
    source = source_of(read)
    choices: dict[str, Any] = {key: fields.get(key, False) for key in _CHOICES}
    return replace(design, _source=source and replace(source, **choices))
