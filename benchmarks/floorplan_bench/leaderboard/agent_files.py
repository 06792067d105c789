"""The files that a user's agent is made of, found by watching it load."""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

_OWN_PACKAGES = (
    "floorplan_env",
    "floorplan_agents",
    "planner_wrapper",
    "floorplan_bench",
    "floorplan_cli",
)
_INSTALLED = {"site-packages", "dist-packages"}
_SYSTEM_FOLDERS = ("/dev", "/etc", "/proc", "/sys")
_CACHE_SUFFIXES = (".pyc", ".nbi", ".nbc")  # Python's and Numba's


class AgentFiles(NamedTuple):
    digest: str  # a SHA-256 over their contents, which is the same in any folder
    names: list[str]  # without their folders
    modified: float  # when the newest was last changed
    wrote: bool  # whether loading also wrote a file, which the next loading may read


class FileWatcher:
    """Finds the user's modules that `module:callable` imports, and the files that it reads.

    Installed libraries are left out, apart from the package that `source` itself names.
    """

    def __init__(self, source: str) -> None:
        self._package = source.partition(":")[0].partition(".")[0]
        self._read: dict[Path, str] = {}  # the SHA-256 of each, when it was first opened
        self._written: set[Path] = set()
        self._watching = False
        self._library_folders = [
            *(Path(folder) for folder in _SYSTEM_FOLDERS),
            Path(sysconfig.get_path("stdlib")),
            *(Path(file).parent for name in _OWN_PACKAGES if (file := _origin_of(name))),
        ]

    @contextmanager
    def watching(self) -> Iterator[None]:
        known = set(sys.modules)
        sys.addaudithook(self._on_event)
        self._watching = True
        try:
            yield
        finally:
            self._watching = False  # a hook cannot be removed
        for name in set(sys.modules) - known:
            # A lazy module may import more when asked for an attribute that it lacks.
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            if isinstance(file, str) and (name == self._package or self._is_users(Path(file))):
                self._note(Path(file))

    def files(self) -> AgentFiles:
        paths = [path for path in self._read if path not in self._written and path.exists()]
        rows = sorted(f"{self._read[path]} {path.name!a}" for path in paths)
        return AgentFiles(
            digest=hashlib.sha256("\n".join(rows).encode()).hexdigest(),
            names=sorted({path.name for path in paths}),
            modified=max((path.stat().st_mtime for path in paths), default=0.0),
            wrote=bool(self._written),
        )

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not self._watching or isinstance(arguments[0], int):
            return
        file, _, flags = arguments
        path = Path(os.fsdecode(file)).absolute()
        if path.suffix in _CACHE_SUFFIXES or "__pycache__" in path.parts:
            return
        if not self._is_users(path) or self._is_importing_library():
            return
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._written.add(path)
        else:
            self._note(path)

    def _note(self, path: Path) -> None:
        with suppress(OSError):
            if path not in self._read and path.is_file():
                self._read[path] = ""  # opening it here comes back to this method
                with path.open("rb") as stream:
                    self._read[path] = hashlib.file_digest(stream, "sha256").hexdigest()

    def _is_users(self, path: Path) -> bool:
        if any(map(path.is_relative_to, _folders_of(self._package))):
            return True
        if _INSTALLED.intersection(path.parts):
            return False
        return not any(map(path.is_relative_to, self._library_folders))

    def _is_importing_library(self) -> bool:
        """Libraries read settings and caches of their own as they are imported."""
        frame = sys._getframe()
        while frame.f_code.co_name != "<module>":
            if frame.f_back is None:
                return False
            frame = frame.f_back
        name = frame.f_globals.get("__name__")
        if name in ("__main__", self._package):
            return False
        return not self._is_users(Path(frame.f_code.co_filename))


def _origin_of(package: str) -> str | None:
    spec = find_spec(package)
    return spec.origin if spec else None


def _folders_of(package: str) -> list[Path]:
    return [Path(folder) for folder in getattr(sys.modules.get(package), "__path__", ())]
