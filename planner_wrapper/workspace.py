"""A folder with a design, its placement, named checkpoints, traces and an intent store."""

import os
import re
import secrets
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any, Unpack

import floorplan_env as fe
from floorplan_env.errors import InputError, errors_prefixed, suggestion
from floorplan_env.files import StrPath, as_path, exists, read_bytes
from floorplan_env.loading import DesignSource, Shaping
from floorplan_env.model.binding import without_intent
from floorplan_env.outputs import WORKSPACE_ENTRIES, check_outside_workspace
from planner_wrapper.intent.database import ORIGIN
from planner_wrapper.intent.store import IntentStore
from planner_wrapper.manifest import MANIFEST, read_design, write_design

PLACEMENT = "placement.json"
STORE = "intent.db"
CHECKPOINTS = "checkpoints"
TRACES = "traces"
START = "start"  # the checkpoint of a replaced placement that had none
_NAME = re.compile(r"\w[\w.+-]{0,59}")  # of a checkpoint, and so of a file
_TRACE = re.compile(r"run-(\d+)\.(jsonl|taken)")


class Workspace:
    """A folder that keeps a design with its placement, checkpoints, traces and intent store.

    `design` is anything that `load_design` takes, and `placement` a `Placement` or its file.
    `path` is a new or empty folder. Without one, the workspace lasts as long as this object.
    Processes may share a workspace, and each sees what the others have saved.

    The folder has `workspace.json`, `design.json`, the current `placement.json` and `intent.db`.
    `checkpoints/` has placements that are never replaced, and `traces/` a trace of each run.
    `sources/` has copies of a DEF and its LEFs, or of a Circuit Training netlist, for writing
    results in that format.
    """

    def __init__(
        self,
        design: DesignSource,
        placement: fe.Placement | StrPath | None = None,
        *,
        path: StrPath | None = None,
        **shaping: Unpack[Shaping],
    ) -> None:
        if unknown := sorted(shaping.keys() - Shaping.__optional_keys__):
            known = sorted(Shaping.__optional_keys__)
            raise InputError(f"a workspace has no option {unknown[0]!r}; choose from {known}")
        if path is not None:
            path = Path(os.path.realpath(as_path(path)))
            _check_free(path)
        self.design = fe.load_design(design, **shaping)
        if self.design.intent:
            raise InputError(
                "a workspace keeps intent in its own store; give the design without one, "
                "and then store its files with workspace.store.store(...)"
            )
        if isinstance(placement, str | os.PathLike):
            placement = fe.load_placement(placement, self.design)
        if path is None:
            path = Path(tempfile.mkdtemp(prefix="floorplan-")).resolve()
            weakref.finalize(self, _remove, path, os.getpid())
        self.path = path
        start = None if placement is None else self._on_own_design(placement)
        with _writing(path), _creating(path):
            (path / TRACES).mkdir()
            if start:
                fe.save_placement(start, path / PLACEMENT)
            IntentStore(path / STORE)
            write_design(path, self.design)

    @classmethod
    def open(cls, path: StrPath) -> "Workspace":
        """Open a workspace that was made earlier."""
        self = cls.__new__(cls)
        self.path = Path(os.path.realpath(as_path(path)))
        if not os.path.isfile(self.path / MANIFEST):  # noqa: PTH113 (Path's raises on a long name)
            raise InputError(f"{path}: not a workspace, as it has no {MANIFEST}; check the path")
        self.design = read_design(self._file)
        return self

    def __repr__(self) -> str:
        return f"<Workspace of {self.design.name!r} in {self.path}>"

    @cached_property
    def store(self) -> IntentStore:
        """The workspace's intent store."""
        return IntentStore(self._file(STORE), create=False)

    def design_under_intent(self) -> fe.Design:
        """The design with the store's latest intent, or as it is while the store is empty."""
        intent = self.store.intent()
        return self.design if intent.hash == ORIGIN else fe.load_design(self.design, intent=intent)

    @property
    def placement(self) -> fe.Placement | None:
        """The current placement, if there is one."""
        path = self._file(PLACEMENT)
        return fe.load_placement(path, self.design) if path.exists() else None

    def snapshot(self, spec: str | None = None) -> fe.Placement | None:
        """The placement that `"current"` or `"checkpoint:NAME"` names."""
        if (name := checkpoint_of(spec)) is None:
            return self.placement
        if name not in (names := self.checkpoints()):
            remedy = f"choose from {', '.join(names[-20:])}" if names else "save one first"
            raise InputError(
                f"{self.path}: has no checkpoint {name!r}{suggestion(name, names)}; {remedy}"
            )
        return fe.load_placement(self._file(CHECKPOINTS, f"{name}.json"), self.design)

    def checkpoints(self) -> list[str]:
        """The checkpoints' names in order, with `v2` before `v10`."""
        names = (path.stem for path in self._file(CHECKPOINTS).glob("*.json"))
        return sorted(filter(_is_checkpoint_name, names), key=_natural_sort_key)

    def save_checkpoint(
        self, placement: fe.Placement, name: str | None = None, *, current: bool = False
    ) -> str:
        """Save a placement under a new name, by default the next of `v1`, `v2`, ..., and return it.

        With `current`, it becomes the workspace's placement too. The placement that it replaces
        is kept: if no checkpoint holds it, it becomes `start`, `start-2`, ...
        """
        placement = self._on_own_design(placement)
        taken = [int(one[1:]) for one in self.checkpoints() if re.fullmatch(r"v\d+", one)]
        usual = (f"v{number}" for number in count(max(taken, default=0) + 1))
        saved = self._add_checkpoint(placement, usual if name is None else [_checked_name(name)])
        if saved is None:
            raise InputError(f"{self.path}: already has a checkpoint {name!r}; name another")
        if current:
            self._replace_placement(placement)
        return saved

    def _add_checkpoint(self, placement: fe.Placement, names: Iterable[str]) -> str | None:
        """Save it under the first of these names that is free, if any is."""
        folder = self._folder(CHECKPOINTS)
        draft = folder / f".{secrets.token_hex(8)}.json"
        try:
            fe.save_placement(placement, draft)
            for name in names:
                with _writing(folder), suppress(FileExistsError):
                    os.link(draft, folder / f"{name}.json")  # unlike a rename, it replaces nothing
                    return name
        finally:
            draft.unlink(missing_ok=True)
        return None

    def _replace_placement(self, placement: fe.Placement) -> None:
        path = self._file(PLACEMENT)
        if (old := self.placement) is not None:
            if (old.macros, old.clusters) == (placement.macros, placement.clusters):
                return
            content = read_bytes(path)
            kept = (self._file(CHECKPOINTS, f"{name}.json") for name in self.checkpoints())
            if not any(read_bytes(other) == content for other in kept):
                self._add_checkpoint(old, chain([START], (f"{START}-{n}" for n in count(2))))
        fe.save_placement(placement, path)

    def new_trace(self) -> Path:
        """Reserve the path of a new run's trace, which no other caller is given."""
        folder = self._folder(TRACES)
        number = max((number for number, _ in self._runs()), default=0)
        while True:
            number += 1
            with _writing(folder), suppress(FileExistsError):
                (folder / f"run-{number:04}.taken").touch(exist_ok=False)
                return folder / f"run-{number:04}.jsonl"

    def traces(self) -> list[Path]:
        """The trace files of the workspace's runs, oldest first."""
        return [self._file(TRACES, name) for _, name in self._runs() if name.endswith(".jsonl")]

    def _runs(self) -> list[tuple[int, str]]:
        found = (_TRACE.fullmatch(path.name) for path in self._file(TRACES).glob("run-*"))
        return sorted((int(one[1]), one[0]) for one in found if one)

    def _on_own_design(self, placement: fe.Placement) -> fe.Placement:
        if not isinstance(placement, fe.Placement):
            raise InputError(f"placement is {placement!r:.60}; give a Placement")
        if without_intent(placement.design).hash == self.design.hash:
            return placement
        with errors_prefixed("the placement is of another design"):
            return replace(placement, design=self.design)

    def _file(self, *names: str) -> Path:
        path = self.path.joinpath(*names)
        if not Path(os.path.realpath(path)).is_relative_to(self.path):
            raise InputError(f"{path}: is a link out of the workspace; put a copy in its place")
        return path

    def _folder(self, name: str) -> Path:
        """Made again if need be, as Git and some archives drop empty folders."""
        with _writing(folder := self._file(name)):
            folder.mkdir(exist_ok=True)
        return folder


def _is_checkpoint_name(name: Any) -> bool:
    return isinstance(name, str) and _NAME.fullmatch(name) is not None


def _checked_name(name: Any) -> str:
    if not _is_checkpoint_name(name):
        raise InputError(
            f"{name!r:.80} cannot name a checkpoint; give up to 60 letters, digits and _ . + -, "
            "beginning with a letter or digit"
        )
    return str(name)


def checkpoint_of(snapshot: Any) -> str | None:
    """The name in `checkpoint:NAME`, or None for the current placement."""
    if snapshot is None or snapshot == "current":
        return None
    if not (isinstance(snapshot, str) and snapshot.startswith("checkpoint:")):
        raise InputError(
            f"design_snapshot is {snapshot!r:.60}; give 'current', or a name as in 'checkpoint:v3'"
        )
    return _checked_name(snapshot.removeprefix("checkpoint:"))


def _check_free(path: Path) -> None:
    check_outside_workspace(path)
    with _writing(path):
        if (path / STORE).exists():
            raise InputError(f"{path}: is a workspace already; open it, or name another folder")
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{path}: is not an empty folder; name a new one for the workspace")


@contextmanager
def _creating(path: Path) -> Iterator[None]:
    """Make and claim a workspace's folder. A failure removes all that was made for it."""
    missing = [folder for folder in (path, *path.parents) if not exists(folder)]
    claimed = False
    try:
        path.mkdir(parents=True, exist_ok=True)
        (path / CHECKPOINTS).mkdir()  # of two who make the same workspace, one fails here
        claimed = True
        yield
    except BaseException:
        for name in WORKSPACE_ENTRIES if claimed else ():
            shutil.rmtree(path / name, ignore_errors=True)
            with suppress(OSError):
                (path / name).unlink()
        for folder in missing:
            with suppress(OSError):
                folder.rmdir()
        raise


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: not written: {error.strerror}; choose another folder") from None


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked child
        shutil.rmtree(path, ignore_errors=True)


def _natural_sort_key(name: str) -> list[str]:
    return [part.zfill(60) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
