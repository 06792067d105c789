"""Which files a constraint file may see, and the bytes of those that it read."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from floorplan_env.errors import InputError
from floorplan_env.files import kind_of, read_head

MAX_BYTES = 32 * 2**20  # of all the files together
LEVELS_UP = 2
SUFFIXES = (".sdc", ".tcl", ".upf", ".mmmc", ".mmc", ".view", ".inc", ".con", ".cons", ".globals")
HINT = "name it or its folder in a given value, as with --env DIR=FOLDER"


def real(path: Path | str) -> Path:
    return Path(os.path.realpath(str(path).replace("\0", "")))


def _project(folder: Path) -> Path:
    """The project's folder: a little above this one, but no home folder, nor as high as /tmp."""
    home = real(os.path.expanduser("~"))  # noqa: PTH111 (Path.home can raise)
    for _ in range(LEVELS_UP):
        if len(folder.parent.parts) > 2 and not home.is_relative_to(folder.parent):
            folder = folder.parent
    return folder


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"more than {MAX_BYTES >> 20} MiB of constraints, the limit; keep the top level's"
        )


class Folders:
    """`source`, `glob` and `file exists` see only some folders, and what lies below them.

    One is the folder of the file or of a prelude, taken up to two levels higher, though never as
    your home folder or one as high as `/tmp`. The others are those that a given value names, or
    that hold a file that one names. Links are followed first. A relative name is sought beside the
    file that has it, then beside the first file, then in the current folder.
    """

    def __init__(self, path: Path | None, prelude: list[Path], values: Iterable[str]) -> None:
        self.base = real(path.parent if path else os.curdir)
        self.read: dict[Path, bytes] = {}
        self.path = self.base / path.name if path else None
        self.prelude = [real(one) for one in prelude]
        own = [*([path] if path else []), *prelude]
        named = [word for value in values for word in (value, *value.split())]
        paths = [real(word) for word in named if word.strip("/")]
        self._files = {*map(real, own), *filter(os.path.isfile, paths)}
        self._roots = [_project(real(one.parent)) for one in own]
        self._roots += [_project(real(one).parent) for one in own]
        self._roots += [one.parent if one in self._files else one for one in paths]

    def visible(self, path: Path) -> bool:
        return path in self._files or any(map(path.is_relative_to, self._roots))

    def find(self, name: str, beside: Path) -> Path:
        """Look beside the file that names it, beside the first file, and in the current folder."""
        places = [real(folder / name) for folder in (beside, self.base, Path())]
        there = (one for one in places if self.visible(one) and self.kind(one))
        return next(there, places[0])

    def kind(self, path: Path) -> str | None:
        """`folder`, `file` for anything else that is there, or None."""
        if os.path.isdir(path):  # noqa: PTH112 (Path's tests can raise)
            return "folder"
        return "file" if os.path.exists(path) else None  # noqa: PTH110

    def listing(self, folder: Path) -> list[str]:
        is_readable = self.kind(folder) == "folder" and os.access(folder, os.R_OK)
        return sorted(os.listdir(folder)) if is_readable else []  # noqa: PTH208

    def refusal(self, path: Path, suffixes: tuple[str, ...] = SUFFIXES) -> str | None:
        """Why the file may not be read, if so. It hides whether a file out of sight exists."""
        if not self.visible(path):
            return f"is outside the folders that may be read; {HINT}"
        if path not in self._files and kind_of(path) not in suffixes:
            return f"does not end in {', '.join(suffixes)}; rename it, or name it in a given value"
        if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113
            return "is not a plain file; name one"
        return None

    def name(self, path: Path) -> str:
        name = Path(os.path.relpath(path, self.base)).as_posix()
        return name.encode(errors="replace").decode()

    def content(self, path: Path) -> bytes:
        if path not in self.read:
            self.read[path] = read_head(path, MAX_BYTES + 1)
            check_size(sum(map(len, self.read.values())))
        return self.read[path]


class StoredFolders(Folders):
    """The files that were stored with a reading, by their names in it, and nothing on disk."""

    def __init__(self, files: Mapping[str, bytes], prelude: Iterable[str]) -> None:
        depth = max((name.split("/").count("..") for name in files), default=0)
        self.base = Path(os.sep, *["stored"] * (depth + 1))
        self.read = {}
        self.path = None
        self.prelude = [self._at(self.base, name) for name in prelude]
        self._stored = {self._at(self.base, name): content for name, content in files.items()}

    @staticmethod
    def _at(folder: Path, name: str) -> Path:
        return Path(os.path.normpath(folder / name))

    def visible(self, path: Path) -> bool:
        return True

    def find(self, name: str, beside: Path) -> Path:
        """Find a stored file. Its folder is not stored, so a whole path matches by its end."""
        places = [self._at(folder, name) for folder in (beside, self.base)]
        if there := [place for place in places if self.kind(place)]:
            return there[0]
        parts = places[0].parts
        for count in range(len(parts), 0, -1):
            alike = [path for path in self._stored if path.parts[-count:] == parts[-count:]]
            if len(alike) == 1:
                return alike[0]
        return places[0]

    def kind(self, path: Path) -> str | None:
        if path in self._stored:
            return "file"
        return "folder" if any(path in one.parents for one in self._stored) else None

    def listing(self, folder: Path) -> list[str]:
        return sorted(path.name for path in self._stored if path.parent == folder)

    def refusal(self, path: Path, suffixes: tuple[str, ...] = SUFFIXES) -> str | None:
        return None if path in self._stored else "was not stored"

    def content(self, path: Path) -> bytes:
        return self.read.setdefault(path, self._stored[path])
