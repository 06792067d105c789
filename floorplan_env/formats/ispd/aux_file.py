"""The `.aux` file, which lists the files that make up a placement set."""

import re
from pathlib import Path

from floorplan_env.errors import InputError, warn
from floorplan_env.files import beside, exists, kind_of, required, unzipped
from floorplan_env.formats.lines import read_rows, unreadable

_CONTENTS = {
    ".nodes": "the cells and macros",
    ".nets": "the nets",
    ".wts": "the weights",
    ".pl": "the positions",
    ".scl": "the rows",
}
_FILE_NAME = re.compile(r"\.[A-Za-z]")
_FORM = "RowBasedPlacement : NAME.nodes NAME.nets NAME.wts NAME.pl NAME.scl"


def member_files(path: Path) -> dict[str, Path]:
    """A set's files by extension: those that an `.aux` lists, or those beside a `.nodes`."""
    if kind_of(path) == ".aux":
        return _listed(path)
    found = {kind: other for kind in _CONTENTS if exists(other := beside(path, kind))}
    if exists(path):
        required(path, ".nets", _CONTENTS[".nets"])
    return found | {".nodes": path}


def _listed(aux: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    others: list[str] = []

    def take(row: str, line: int) -> None:
        label, colon, rest = row.partition(":")
        if not (colon or found or others) or not "".join(row.split()).isprintable():
            raise unreadable(row, _FORM)
        if colon and found and not _FILE_NAME.search(rest):
            others.append(label.strip())  # a setting, such as MaxDisplacement : 10
            return
        for name in (rest if colon else label).split():
            kind = kind_of(Path(name)) if name.strip("./") else ""
            if not kind:
                raise unreadable(row, f"{_FORM}, and check that the file is whole")
            if kind in found:
                raise InputError(f"lists a second {kind} file, {name}; remove one")
            if kind in _CONTENTS:
                found[kind] = _member(aux, name, kind)
            elif any(known.startswith(kind) for known in _CONTENTS):
                raise InputError(f"the name {name} is cut short; check that the file is whole")
            else:
                others.append(name)

    read_rows(aux, take)
    if ".nodes" not in found:
        raise InputError(f"{aux}: lists no .nodes file; write {_FORM}")
    if ".nets" not in found:
        warn(f"{aux}: lists no .nets file, so the design has no nets")
    if others:
        warn(f"{aux}: left out {', '.join(others)}; only {', '.join(_CONTENTS)} files are read")
    return found


def _member(aux: Path, name: str, kind: str) -> Path:
    """Find a listed file, even if it has been zipped or unzipped, or its name's case differs."""
    listed = aux.parent / name.replace("\\", "/")
    for path in (listed, beside(listed, kind)):
        if exists(path):
            return path
    wanted = unzipped(listed).name.lower()
    alike = [path for path in aux.parent.glob("*") if unzipped(path).name.lower() == wanted]
    if len(alike) != 1:
        raise InputError(
            f"{name} is missing, and it holds {_CONTENTS[kind]}; put it beside {aux.name}"
            + ("" if kind == ".nodes" else ", or take it off this line to do without")
        )
    return alike[0]
