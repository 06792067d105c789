"""Text files of rows: Bookshelf's comments, title and counts, and any format's numbers."""

import io
import re
from collections.abc import Callable
from pathlib import Path

from floorplan_env.errors import InputError, warn
from floorplan_env.files import KEEP_BYTES, read_text
from floorplan_env.limits import checked_float

DEFAULT_DEAD_SPACE = 0.15  # of a die that no file states

_COMMENT = re.compile(r"(?:^|\s)#.*")
_TITLE = re.compile(r"\S+\s+(?:blocks|nets|pl|wts|nodes|scl)\s+\d+(?:\.\d+)?", re.IGNORECASE)
_COUNT = re.compile(r"(Num[a-z]+)\s*:\s*(\d{1,18})", re.IGNORECASE)
NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(NUMBER, re.ASCII)


class Counts:
    """What a file's header says that it holds, and how the file ends."""

    def __init__(self) -> None:
        self.stated: dict[str, int] = {}
        self.last_line = 1
        self.ends_midline = False

    def note_end(self, text: str) -> None:
        self.ends_midline = not text.endswith("\n")
        self.last_line = text.count("\n") + self.ends_midline

    def take(self, row: str, titled: bool) -> bool:
        """Whether the row is a count, or a title where there may be one."""
        if count := _COUNT.fullmatch(row):
            self.stated[count[1].lower()] = int(count[2])
        return bool(count or (titled and _TITLE.fullmatch(row)))

    def hint(self, line: int) -> str:
        """What to add to an error on this line."""
        cut = self.ends_midline and line == self.last_line > 1
        return " (the file stops within this line, so it may be cut short)" if cut else ""

    def no_position(self, path: Path, terminal: str) -> InputError:
        return InputError(
            f"{path}: the terminal {terminal!r} has no position by line {self.last_line}, where "
            f"the file ends; add a row {terminal} X Y, and check that the file is whole"
        )


def read_rows(path: Path, take: Callable[[str, int], None]) -> Counts:
    """Hand `take` each row with its line number. An error from it gains the file and line."""
    counts = Counts()
    text = read_text(path, KEEP_BYTES)
    started = False
    counts.note_end(text)
    for line_number, line in enumerate(io.StringIO(text), 1):
        row = (_COMMENT.sub("", line) if "#" in line else line).strip()
        if not row or counts.take(row, titled=not started):
            continue
        started = True
        try:
            take(row, line_number)
        except InputError as error:
            hint = counts.hint(line_number)
            raise InputError(f"{path}: line {line_number}: {error}{hint}") from None
    return counts


def check_counts(path: Path, counts: Counts, **found: int) -> None:
    for key, count in found.items():
        if (stated := counts.stated.get(key.lower(), count)) != count:
            remedy = "; check that it is whole" if count < stated else ""
            warn(f"{path}: {key} says {stated}, but the file holds {count}{remedy}")


def warn_moved(where: str, first: str, count: int) -> None:
    warn(
        f"{where}: {count} terminals are not where the design has them, first {first!r}; "
        "the design's positions count"
    )


def line_of(text: str, position: int) -> int:
    """The number of the line, from 1, on which a character stands."""
    return text.count("\n", 0, position) + 1


def to_number(what: str, word: str) -> float:
    if not _NUMBER.fullmatch(word):
        raise InputError(f"{what} is {word!r:.40}; write a plain number, such as 1250.5")
    return checked_float(what, float(word))


def unreadable(row: str, form: str) -> InputError:
    return InputError(f"cannot read {row!r:.80}; write it as {form}")
