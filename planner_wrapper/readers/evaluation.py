"""Evaluates a constraint file's bytes, with the user's inputs, into a `Reading`."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from floorplan_env.errors import InputError, check_choice, errors_prefixed
from floorplan_env.files import StrPath, as_path, decoded
from floorplan_env.formats.liberty import read_liberty
from floorplan_env.model.liberty import Library
from floorplan_env.model.unchecked import Unchecked
from planner_wrapper.readers.folders import HINT, Folders, StoredFolders, check_size
from planner_wrapper.readers.mmmc import MmmcReader
from planner_wrapper.readers.queries import PortNames
from planner_wrapper.readers.reading import KINDS, VERSION, Reading, UserInputs
from planner_wrapper.readers.sandbox import TclError
from planner_wrapper.readers.sdc import SdcReader
from planner_wrapper.readers.session import LocatedError, TclSession
from planner_wrapper.readers.units import Units, unit_ns
from planner_wrapper.readers.upf import UpfReader

_UNSET = re.compile(r'can\'t read "(?:::)?(env\()?(.+?)\)?": no such (variable|element in array)')


def read(
    kind: str,
    content: bytes,
    *,
    path: StrPath | None = None,
    env: Mapping[str, object] | None = None,
    variables: Mapping[str, object] | None = None,
    prelude: Iterable[StrPath] = (),
    time_unit: str | float | None = None,
    libs: Iterable[StrPath] = (),
) -> Reading:
    """Evaluate an `sdc`, `upf` or `mmmc` file. Its warnings are in the result, and not yet issued.

    `path` only locates sourced files and names errors. `env` is all that the file sees in `::env`.
    `prelude` files are evaluated first. `time_unit` counts unless the file declares its own. `libs`
    are Liberty files: the first gives the time unit if nothing else does. In an MMMC file, each
    stands for a library of its name that cannot be read, or else counts in every corner.
    """
    check_choice("the kind of file", kind, KINDS)
    if not isinstance(content, bytes):
        raise InputError(f"content is {content!r:.60}; give the file's bytes")
    path = None if path is None else as_path(path)
    first = _paths(prelude)
    lib_paths = _paths(libs)
    if lib_paths and kind == "upf":
        raise InputError("a UPF file takes no libraries; give --lib with the SDC or MMMC file")
    unit = None if time_unit is None else unit_ns(time_unit)
    given = UserInputs(_texts("env", env), _texts("variables", variables), (), unit)
    empty = Reading(kind, hashlib.sha256(content).hexdigest(), given)  # type: ignore[arg-type]
    name = str(path or kind).encode(errors="replace").decode()
    with errors_prefixed(name):
        check_size(len(content))
    decoded(content, Path(name), "replace")
    values = [value for _, value in given.env + given.variables]
    libraries = {one: read_liberty(one) for one in lib_paths}
    return evaluate(empty, name, content, lambda: Folders(path, first, values), libraries)


def _paths(paths: Iterable[StrPath]) -> list[Path]:
    return [as_path(one) for one in ([paths] if isinstance(paths, str | Path) else paths)]


def evaluate(
    empty: Reading,
    name: str,
    content: bytes,
    folders: Callable[[], Folders],
    libraries: Mapping[Path, Library] | None = None,
) -> Reading:
    """Fill in a reading that has only its inputs. A file that lists ports is evaluated twice."""
    ports = PortNames()
    while True:
        session = TclSession(folders())
        try:
            with session.sandbox:
                result: Reading | InputError
                result = _evaluated(session, empty, name, content, libraries or {}, ports)
        except TclError as error:
            result = InputError(f"{error.where or name}: {error}; {_remedy(str(error))}")
        except LocatedError:
            raise
        except InputError as error:
            raise InputError(f"{session.sandbox.where or name}: {error}") from None
        if ports.listed or not (session.searches and ports.asked and ports.named):
            break
        ports = PortNames(tuple(ports.named))
    if isinstance(result, InputError):
        raise result
    return result


def _texts(what: str, values: Mapping[str, object] | None) -> tuple[tuple[str, str], ...]:
    if not isinstance(values, Mapping | None):
        raise InputError(f"{what} is {values!r:.60}; give a dict of names and values")
    pairs = sorted((str(name), str(value)) for name, value in (values or {}).items())
    for name, value in pairs:
        if not name or (name + value).encode(errors="replace").decode() != name + value:
            raise InputError(f"{what} has {name!r:.60}; give a name, and a value that is text")
    return tuple(pairs)


def _remedy(message: str) -> str:
    """What to do about an error of Tcl's."""
    if not (unset := _UNSET.match(message)):
        return "check the path" if message.startswith("cannot read") else "correct the file"
    if unset[1]:
        return f"give it with --env {unset[2]}=VALUE"
    return f"give it with --set {unset[2]}=VALUE, or the file that sets it with --prelude"


def _evaluated(
    session: TclSession,
    reading: Reading,
    name: str,
    content: bytes,
    libraries: Mapping[Path, Library],
    ports: PortNames,
) -> Reading:
    folders = session.folders
    notes = session.notes
    given = reading.given
    session.sandbox.name = name
    for key, value in [(f"::env({key})", value) for key, value in given.env] + [*given.variables]:
        session.sandbox.do("::set", key, value)
    units = Units(notes, given.time_unit_ns)
    reader: UpfReader | SdcReader | MmmcReader
    if reading.kind == "upf":
        reader = UpfReader(session)
    elif reading.kind == "sdc":
        for library in libraries.values():
            units.follow(library)
        reader = SdcReader(session, units, ports)
    else:
        reader = MmmcReader(session, units, ports, libraries)
    session.use(reader.commands)
    for one in folders.prelude:
        session.source(one)
    session.evaluate(name, folders.path or folders.base / name, content)
    if isinstance(reader, SdcReader):
        own = tuple(dict.fromkeys(libraries.values()))
        reading = replace(reading, modes=(reader.finish("default"),), libraries=own)
    elif isinstance(reader, UpfReader):
        reading = replace(reading, domains=tuple(reader.domains.values()))
        if not reading.domains:
            notes.warn("no power domain is created; check that the file is whole")
    else:
        reading = reader.finish(reading)
    for unseen, where in session.unseen.items():
        message = f"{unseen:.200} is out of sight, and is taken to be absent; {HINT}"
        notes.note("guessed", "files", message, where)
    return replace(
        reading,
        given=replace(given, prelude=tuple(map(folders.name, folders.prelude))),
        files=tuple((folders.name(one), data) for one, data in folders.read.items()),
        time_unit_ns=units.ns,
        time_unit_from=units.origin,
        unchecked=reading.unchecked + notes.take_unchecked(),
        warnings=notes.warnings(),
        no_effect=notes.no_effect.listed(),
        not_understood=notes.not_understood.listed(),
    )


def upgraded(reading: Reading, content: bytes) -> Reading:
    """Make a reading of version 1 again, from the bytes that were stored with it.

    Version 1 kept too little to time by: no early latencies, no maximum delays, and no list of what
    it left out. If the file now reads otherwise, the old reading stands, as a guess.
    """
    if reading.version == VERSION:
        return reading
    try:
        again = evaluate(
            Reading(reading.kind, reading.content_sha256, reading.given),
            reading.kind,
            content,
            lambda: StoredFolders(dict(reading.files), reading.given.prelude),
        )
    except InputError as error:
        cause = str(error)
    else:
        if _outline(again) == _outline(reading):
            return again
        cause = "it looks at files that were not stored"
    message = f"the stored {reading.kind} file cannot be read in full ({cause}); store it again"
    return replace(reading, unchecked=(Unchecked("guessed", reading.kind, message),))


def _outline(reading: Reading) -> object:
    """What both versions read alike."""
    periods = []
    for one in reading.modes:
        generated = {clock.name for clock in one.generated}
        periods.append({c.name: c.period_ns for c in one.mode.clocks if c.name not in generated})
    return reading.files, periods, [view.name for view in reading.views], reading.domains
