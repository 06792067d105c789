"""All that `train` takes, from keywords or from a TOML file."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, cast

import numpy as np
import tomlkit
from pydantic import Field, TypeAdapter

from floorplan_agents.learned.settings import Settings
from floorplan_agents.task import Task, TaskSet, TaskSource, is_family, sources_of
from floorplan_env import Intent
from floorplan_env.catalogue.entries import is_catalogued
from floorplan_env.envs.options import FILE_OPTIONS, without_none
from floorplan_env.errors import InputError, errors_prefixed, suggestion
from floorplan_env.files import as_path, read_text, write_atomically
from floorplan_env.formats.document import check_header, validate
from floorplan_env.loading import DesignSource, Shaping, is_named
from floorplan_env.soc import SOC

FORMAT = "floorplan-training"
VERSION = 1
DEFAULT_STEPS = 1_000_000
DEFAULT_THREADS = 2  # on any machine, as the checkpoint depends on it
MAX_STEPS = 10**15


class TrainingOptions(Settings):
    """The settings, and how to read the task, where to run, and when to stop."""

    held_out: list[str] | None = None
    reference: bool = False
    dead_space: float | None = None
    lef: list[str] | None = None
    lib: list[str] | None = None
    plc: str | None = None
    view: str | None = None
    move_fixed: bool | None = None
    halo: float | list[float] | None = None
    clusters: int | None = None
    steps: Annotated[int, Field(ge=1, le=MAX_STEPS)] | None = None
    seconds: Annotated[float, Field(gt=0)] | None = None
    device: str = "cpu"
    threads: Annotated[int, Field(ge=1, le=1_024)] = DEFAULT_THREADS
    checkpoint_every: Annotated[int, Field(ge=1, le=MAX_STEPS)] = 250_000

    def settings(self) -> Settings:
        return Settings(**self.model_dump(include=set(Settings.model_fields), exclude_unset=True))

    def shaping(self) -> Shaping:
        return cast(Shaping, without_none(self.model_dump(include=set(Shaping.__optional_keys__))))

    def task(self, source: DesignSource, intent: Intent | None = None) -> Task:
        task = self.tasks(source, intent).tasks[0]
        self.check_alone(task)
        return task

    def check_alone(self, task: Task) -> None:
        """Refuse a run's only task if it is `soc`, which no grid plays, and `exact` is not set."""
        if task.family == SOC and not (self.exact or self.draft or self.held_out):
            raise InputError(
                f"{SOC}: is not a tier; train on one design, such as {SOC}:7, or add --exact"
            )

    def tasks(self, sources: TaskSource, intent: Intent | None = None) -> TaskSet:
        shaping = self.shaping() | Shaping(intent=intent) if intent else self.shaping()
        return TaskSet.load(sources, self.reference, shaping)

    def held_out_tasks(self, sources: TaskSource | None, intent: Intent | None) -> TaskSet:
        """Those of `sources`, or else of the settings. `reference` is only for training's."""
        listed = (self.held_out or []) if sources is None else sources_of(sources)
        plain = self.model_copy(update={"reference": False})
        return plain.tasks(listed, intent) if listed else TaskSet(())

    def share_done(self, steps: int, seconds: float) -> float:
        most = self.steps or (MAX_STEPS if self.seconds else DEFAULT_STEPS)
        return min(1.0, max(steps / most, seconds / self.seconds if self.seconds else 0.0))

    def save(self, path: Path) -> None:
        """Write them as TOML. An existing file keeps its comments and its order."""
        fields = {"format": FORMAT, "version": VERSION, **without_none(self.model_dump())}
        for name in self.unset_flags():
            del fields[name]
        document = tomlkit.parse(read_text(path) if path.exists() else "")
        for name in document.keys() - fields.keys():
            del document[name]
        document.update({k: value for k, value in fields.items() if document.get(k) != value})
        write_atomically(path, document.as_string().encode())


def gather(config: Path | None, keywords: dict[str, Any]) -> TrainingOptions:
    """Merge a TOML file's options with keywords, which win.

    Steps or seconds among the keywords replace both of the file's.
    """
    fields = _read(config) if config else {}
    keywords = without_none(keywords)
    if keywords.keys() & {"steps", "seconds"}:
        fields |= {"steps": None, "seconds": None}
    plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in keywords.items()}
    return _checked(without_none(fields) | plain)


def _read(path: Path) -> dict[str, Any]:
    text = read_text(path)
    with errors_prefixed(path):
        try:
            fields = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(
                f'not valid TOML: {error}; write lines such as seed = 1 and order = "area"'
            ) from None
        except (RecursionError, ValueError):
            raise InputError(
                "nested too deeply or a number too long; give plain settings"
            ) from None
        fields = check_header({"format": FORMAT, "version": VERSION} | fields, FORMAT, VERSION)
        _checked(fields)
    return fields


def _checked(fields: dict[str, Any]) -> TrainingOptions:
    known = list(TrainingOptions.model_fields)
    for name, value in fields.items():
        if isinstance(value, dict):
            raise InputError(f"[{name}] is a table; put the settings at the top, under no heading")
        if name not in known:
            raise InputError(
                f"no setting is named {name!r}{suggestion(name, known)}; "
                f"choose from {', '.join(known)}"
            )
    # TOML reads 1e6 as a float, and people write counts that way.
    counts = {
        name: int(value)
        for name, value in fields.items()
        if isinstance(value, float) and value.is_integer() and abs(value) <= MAX_STEPS
    }
    if isinstance(fields.get("halo"), tuple):
        fields = fields | {"halo": list(fields["halo"])}
    return validate(TypeAdapter(TrainingOptions), fields | counts | _files(fields))


def _files(fields: dict[str, Any]) -> dict[str, Any]:
    """Files by their whole paths, so that a run resumes from any folder."""
    files = {name: _whole_path(value) for name, value in fields.items() if name in FILE_OPTIONS}
    for name in ("lef", "lib"):  # each takes one file or several
        if isinstance(files.get(name), str):
            files[name] = [files[name]]
        elif isinstance(files.get(name), list | tuple):
            files[name] = [_whole_path(one) for one in files[name]]
    if isinstance(held_out := fields.get("held_out"), str | list):
        files["held_out"] = [
            one if is_named(one) or is_family(one) else _whole_path(one)
            for one in sources_of(held_out)
        ]
    return files


def _whole_path(value: Any) -> Any:
    if not isinstance(value, str | os.PathLike) or is_catalogued(value):
        return value
    return str(as_path(value).absolute())
