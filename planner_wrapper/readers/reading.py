"""The result of reading a constraint file. Stores keep it, so fields are only ever added."""

import hashlib
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PlainSerializer, TypeAdapter, ValidationError

from floorplan_env import Domain, Mode
from floorplan_env.errors import InputError
from floorplan_env.model.checks import content_hash
from floorplan_env.model.liberty import Library
from floorplan_env.model.unchecked import Unchecked

UnitOrigin = Literal["default", "user", "file", "library"]
VERSION = 2
KINDS = ("sdc", "upf", "mmmc")
NEEDS = ("clock", "input_delay", "output_delay", "drive", "load")


def _stored(content: bytes) -> str | dict[str, str]:
    """JSON holds only Unicode, so a file with other bytes is kept in hexadecimal."""
    try:
        return content.decode()
    except UnicodeDecodeError:
        return {"hex": content.hex()}


def _restored(stored: Any) -> Any:
    return bytes.fromhex(str(stored.get("hex"))) if isinstance(stored, dict) else stored


Content = Annotated[bytes, BeforeValidator(_restored), PlainSerializer(_stored, when_used="json")]


@dataclass(frozen=True, slots=True)
class UserInputs:
    """The user's inputs. The content of each `prelude` file is among the reading's files."""

    env: tuple[tuple[str, str], ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    prelude: tuple[str, ...] = ()
    time_unit_ns: float | None = None


@dataclass(frozen=True, slots=True)
class SkippedCommand:
    """A command that changed nothing: why, how often, and where first."""

    command: str
    reason: str
    count: int
    where: str


@dataclass(frozen=True, slots=True)
class GeneratedClock:
    """A generated clock. Its period is `ratio` times its master's, if that is known."""

    name: str
    master: str | None
    ratio: float
    sources: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ModeReading:
    """One set of SDC files. Version 1 kept a mode whose files were not `found`, as an empty one."""

    mode: Mode
    missing: tuple[str, ...] = NEEDS
    generated: tuple[GeneratedClock, ...] = ()
    cell_derate: float = 1.0
    net_derate: float = 1.0
    sdc_files: tuple[str, ...] = ()
    found: bool = True
    time_unit_ns: float = 1.0
    time_unit_from: UnitOrigin = "default"
    check_derate: float = 1.0
    unchecked: tuple[Unchecked, ...] = ()

    def clocks(self) -> dict[str, dict[str, Any]]:
        clocks: dict[str, dict[str, Any]] = {
            clock.name: {
                "period_ns": clock.period_ns,
                "kind": "primary" if clock.sources else "virtual",
                "sources": list(clock.sources),
            }
            for clock in self.mode.clocks
        }
        for one in self.generated:
            known = clocks.setdefault(one.name, {"period_ns": None})
            known.update(kind="generated", sources=list(one.sources), master=one.master)
        return clocks


@dataclass(frozen=True, slots=True)
class AnalysisView:
    """An analysis view. Its derates, if stated, take the place of its mode's.

    `libraries` are as the file names them. `library_hashes` pick those that were read from the
    reading's own, and `rc_scale` multiplies the wires' resistance and capacitance.
    """

    name: str
    mode: str
    delay_corner: str
    active: bool = True
    rc_corner: str | None = None
    libraries: tuple[str, ...] = ()
    cell_derate: float | None = None
    net_derate: float | None = None
    check_derate: float | None = None
    library_hashes: tuple[str, ...] = ()
    rc_scale: tuple[float, float] = (1.0, 1.0)
    unchecked: tuple[Unchecked, ...] = ()


@dataclass(frozen=True, repr=False)
class Reading:
    """The modes, views and domains of one constraint file, and what in it was left out.

    `files` has the name and bytes of every other file that was evaluated. Names are relative to the
    folder of the file that was read.
    """

    kind: Literal["sdc", "upf", "mmmc"]
    content_sha256: str
    given: UserInputs = UserInputs()
    files: tuple[tuple[str, Content], ...] = ()
    time_unit_ns: float = 1.0
    time_unit_from: UnitOrigin = "default"
    modes: tuple[ModeReading, ...] = ()
    views: tuple[AnalysisView, ...] = ()
    domains: tuple[Domain, ...] = ()
    warnings: tuple[str, ...] = ()
    no_effect: tuple[SkippedCommand, ...] = ()
    not_understood: tuple[SkippedCommand, ...] = ()
    libraries: tuple[Library, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()  # besides that of its modes and views
    format: Literal["floorplan-reading"] = "floorplan-reading"
    version: Literal[1, 2] = 2

    def __repr__(self) -> str:
        return f"<Reading of {self.kind} {self.digest[:12]}>"

    @cached_property
    def digest(self) -> str:
        """A hash of all that went in: the file, the files that it sourced, and the inputs."""
        files = [(name, hashlib.sha256(content).hexdigest()) for name, content in self.files]
        libraries = [library.sha256 for library in self.libraries]
        return content_hash([self.kind, self.content_sha256, self.given, files, *libraries])

    def all_unchecked(self) -> list[Unchecked]:
        """Every unchecked item of the file, its modes and its views."""
        parts = [self.unchecked, *(one.unchecked for one in self.modes)]
        parts += [view.unchecked for view in self.views]
        return list(dict.fromkeys(item for part in parts for item in part))

    def to_json(self) -> str:
        return _adapter().dump_json(self).decode()

    @staticmethod
    def from_json(text: str | bytes) -> "Reading":
        try:
            return _adapter().validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"not a reading that this release can open ({'.'.join(map(str, first['loc']))}: "
                f"{first['msg']}); upgrade floorplan-env, or restore the store from a copy"
            ) from None

    def summary(self) -> dict[str, Any]:
        """The reading as JSON values. Of clocks that share a name, `clocks` has the first."""
        clocks: dict[str, dict[str, Any]] = {}
        for one in self.modes:
            clocks |= {name: clock for name, clock in one.clocks().items() if name not in clocks}
        return {
            "kind": self.kind,
            "clocks": clocks,
            "domains": [domain.name for domain in self.domains],
            "views": [view.name for view in self.views],
            "time_unit": {"ns": self.time_unit_ns, "from": self.time_unit_from},
            "modes": {
                one.mode.name: {
                    "clocks": one.clocks(),
                    "missing": list(one.missing),
                    "sdc_files": list(one.sdc_files),
                    "found": one.found,
                    "time_unit": {"ns": one.time_unit_ns, "from": one.time_unit_from},
                }
                for one in self.modes
            },
            "domain_details": {
                one.name: {
                    "elements": list(one.elements),
                    "rectangles": list(map(list, one.rectangles)),
                }
                for one in self.domains
            },
            "view_details": {
                view.name: asdict(view) | {"libraries": list(view.libraries)} for view in self.views
            },
            "sourced": [name for name, _ in self.files],
            "no_effect": list(map(asdict, self.no_effect)),
            "not_understood": list(map(asdict, self.not_understood)),
            "libraries": [library.name for library in self.libraries],
            "unchecked": list(map(str, self.all_unchecked())),
            "warnings": list(self.warnings),
            "digest": self.digest,
        }


@cache
def _adapter() -> TypeAdapter[Reading]:
    return TypeAdapter(Reading)
