"""What all Bookshelf files share: comments, a title, header counts, and rows of words."""

import io
import re
from collections.abc import Callable
from pathlib import Path

from floorplan_env.errors import InputError, warn
from floorplan_env.files import read_text
from floorplan_env.limits import number

_COMMENT = re.compile(r"(?:^|\s)#.*")
_TITLE = re.compile(r"\S+\s+(?:blocks|nets|pl|wts|nodes)\s+\d+(?:\.\d+)?", re.IGNORECASE)
_COUNT = re.compile(r"(Num[a-z]+)\s*:\s*(\d{1,18})", re.IGNORECASE)
NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(NUMBER, re.ASCII)


def read_rows(path: Path, take: Callable[[str, int], None]) -> dict[str, int]:
    """Hand `take` each row with its line number, and return the header's counts.

    An error from `take` gains the file and line.
    """
    counts = {}
    started = False
    for line_number, line in enumerate(io.StringIO(read_text(path)), 1):
        row = (_COMMENT.sub("", line) if "#" in line else line).strip()
        if not row or (not started and _TITLE.fullmatch(row)):
            continue
        if count := _COUNT.fullmatch(row):
            counts[count[1].lower()] = int(count[2])
            continue
        started = True
        try:
            take(row, line_number)
        except InputError as error:
            raise InputError(f"{path}: line {line_number}: {error}") from None
    return counts


def check_counts(path: Path, stated: dict[str, int], **found: int) -> None:
    for key, count in found.items():
        if stated.get(key.lower(), count) != count:
            warn(f"{path}: {key} says {stated[key.lower()]}, but the file holds {count}")


def to_number(what: str, word: str) -> float:
    if not _NUMBER.fullmatch(word):
        raise InputError(f"{what} is {word!r:.40}; write a plain number, such as 1250.5")
    return number(what, float(word))


def unreadable(row: str, form: str) -> InputError:
    return InputError(f"cannot read {row!r:.80}; write it as {form}")
