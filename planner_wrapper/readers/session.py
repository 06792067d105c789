"""Evaluates files in the sandbox, and answers the commands that every kind of file may use."""

import os
import re
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from floorplan_env.errors import InputError, errors_prefixed, suggestion
from floorplan_env.files import decoded
from planner_wrapper.readers.arguments import Arguments, TclResult, Word
from planner_wrapper.readers.folders import HINT, Folders, real
from planner_wrapper.readers.notes import ReaderNotes
from planner_wrapper.readers.objects import UNKNOWN
from planner_wrapper.readers.sandbox import FLOOD, Sandbox, TclError
from planner_wrapper.readers.vocabulary import FORBIDDEN, LOOSENS, NO_EFFECT

Command = Callable[[list[Word]], TclResult | None]
MAX_NESTING = 20
MAX_SOURCES = 2_000
_BUS_INDEX = re.compile(r"[\d*?:]+")
_TESTS = {
    "exists": ("file", "folder"),
    "readable": ("file", "folder"),
    "isfile": ("file",),
    "isdirectory": ("folder",),
}


class LocatedError(InputError):
    """An error that names its own place in the file."""


class _Exit(Exception):
    """Ends the outermost file."""


class TclSession:
    """One evaluation of a file and of those that it sources."""

    def __init__(self, folders: Folders) -> None:
        self.folders = folders
        self.sandbox = Sandbox(self._answer)
        self.notes = ReaderNotes(lambda: self.sandbox.where)
        self._commands: Mapping[str, Command] = {}
        self.searches = False  # whether any file looks through a list
        self._open: list[Path] = []
        self._seen: set[Path] = set()
        self._sources = 0
        self.unseen: dict[str, str] = {}  # paths that a file asked after and may not see, and where
        self._shared: dict[str, Command] = {
            "source": self._source,
            "read_sdc": self._source,
            "file": self._file,
            "glob": self._glob,
            "getenv": lambda words: self.sandbox.do("::set", f"::env({' '.join(words)})"),
            "exit": self._exit,
            "pwd": lambda _: folders.base.as_posix(),
            "clock": lambda _: "0",
            "pid": lambda _: "0",
            "flush": lambda _: None,
            "package": lambda _: None,
        }

    def use(self, commands: Mapping[str, Command]) -> None:
        """Answer these commands from now on, besides the shared ones."""
        self._commands = commands
        self.sandbox.offer(*commands)

    def evaluate(self, name: str, path: Path, content: bytes) -> None:
        self._sources += 1
        if len(self._open) >= MAX_NESTING or self._sources > MAX_SOURCES:
            raise InputError(
                f"files are sourced over {MAX_NESTING} deep or {MAX_SOURCES:,} times; look for "
                "one that sources itself"
            )
        text = decoded(content, Path(name), "replace").replace("\xa0", " ")
        if path not in self._seen:
            self._seen.add(path)
            self.sandbox.allow(len(content))
            self.searches |= "lsearch" in text or "foreach" in text
        self._open.append(path)
        try:
            self.sandbox.run(name, path.as_posix(), text)
        except _Exit:
            if len(self._open) > 1:
                raise
        finally:
            self._open.pop()

    def find(self, name: str) -> Path:
        return self.folders.find(name, self._open[-1].parent if self._open else self.folders.base)

    def source(self, path: Path) -> None:
        name = self.folders.name(path)
        if refusal := self.folders.refusal(path):
            raise InputError(f"{str(path)!r:.200} {refusal}")
        try:
            content = self.folders.content(path)
        except OSError as error:
            raise TclError(f"cannot read {name!r:.200}: {error.strerror or error}") from None
        self.evaluate(name, path, content)

    def _in_full(self, name: str) -> str:
        """Complete a command that is cut short after an underscore, if only one starts so."""
        if "_" not in name or name in self._commands or name in NO_EFFECT:
            return name
        close = {
            one for one in (*self._commands, *self._shared, *NO_EFFECT) if one.startswith(name)
        }
        return close.pop() if len(close) == 1 else name

    def _answer(self, name: str, words: list[Word]) -> TclResult:
        """Carry out a command that Tcl lacks, or note that it is left out."""
        name = self._in_full(name.removeprefix("::").removeprefix("sta::"))
        self.notes.command = name
        if command := self._commands.get(name) or self._shared.get(name):
            if command == self._source or name == "load_upf":
                return command(words) or ""
            with errors_prefixed(name):
                answer = command(words) or ""
            if name.startswith(("set_", "create_")):
                self.notes.end_constraint()
            return answer
        if name in FORBIDDEN:
            raise InputError(
                f"{name} is not allowed in a constraint file; remove it, and give what it "
                "computes with --set or --env"
            )
        if name == "floorplan::flood":
            raise InputError(FLOOD)
        if name.startswith("-"):
            raise InputError(
                f"{name:.60} is an option with no command; end the line above with \\ and nothing "
                "after it"
            )
        if not words and _BUS_INDEX.fullmatch(name):
            return f"[{name}]"  # data[3], without braces
        if name in NO_EFFECT:
            reason, kind = NO_EFFECT[name]
            if reason == LOOSENS:
                self.notes.ignore(reason)
            elif kind is None:
                self.notes.skip(reason)
            else:
                self.notes.drop(kind, reason, "check it in your flow, and waive it")
        else:
            self.notes.unknown(name, f"unknown command{suggestion(name[:100], [*self._commands])}")
        return UNKNOWN

    def _source(self, words: list[Word]) -> None:
        given = Arguments(words, "encoding", "echo verbose quiet continue_on_error")
        given.report_unknown(self.notes, 1)
        self.source(self.find(given.first("the file to source")))

    def _exit(self, words: list[Word]) -> None:
        if words not in ([], ["0"]):
            raise InputError("the file gives up here; correct the cause")
        self.notes.warn("exit ends the file here")
        raise _Exit

    def _sees(self, path: Path) -> bool:
        if not (visible := self.folders.visible(path)):
            name = self.folders.name(path)
            self.notes.warn(f"{name:.200} is out of sight; if needed, {HINT}")
            self.unseen.setdefault(name, self.notes.where())
        return visible

    def _file(self, words: list[Word]) -> TclResult:
        if len(words) < 2:
            raise TclError('wrong # args: should be "file subcommand name"')
        verb = words[0]
        path = PurePosixPath(words[1])
        parts: dict[str, TclResult] = {
            "dirname": str(path.parent),
            "tail": path.name,
            "extension": path.suffix,
            "rootname": words[1].removesuffix(path.suffix),
            "join": str(PurePosixPath(*words[1:])),
            "split": list(path.parts),
            "nativename": words[1],
            "normalize": os.path.normpath(self.folders.base / words[1]),
        }
        close = [one for one in (*parts, *_TESTS) if one.startswith(verb)]
        if len(close) != 1:
            raise InputError(f"{verb:.60} is not allowed in a constraint file; remove it")
        if close[0] in parts:
            return parts[close[0]]
        found = self.find(words[1])
        return str(int(self._sees(found) and self.folders.kind(found) in _TESTS[close[0]]))

    def _glob(self, words: list[Word]) -> TclResult:
        given = Arguments(words, "directory types", "nocomplain tails")
        given.report_unknown(self.notes, 1)
        found: list[str] = []
        for word in given.positional:
            pattern = PurePosixPath(given.get("directory") or "", word)
            if set(str(pattern.parent)) & set("*?") or "{" in pattern.name:
                message = f"glob finds nothing for {word!r:.100}; use * and ? in names only"
                self.notes.guess("glob", message)
            elif self._sees(folder := self.find(str(pattern.parent))):
                names = self.folders.listing(folder)
                found += [
                    name if given.has("tails") else str(pattern.parent / name)
                    for name in names
                    if fnmatchcase(name, pattern.name) and self.folders.visible(real(folder / name))
                ]
        return found
