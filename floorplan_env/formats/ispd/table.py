"""Bookshelf files of millions of rows, a column at a time.

The text is split in chunks, and NumPy finds each word's row, so no Python runs for a row.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from typing import NoReturn

import numpy as np

from floorplan_env.errors import InputError
from floorplan_env.files import KEEP_BYTES, read_text
from floorplan_env.formats.lines import Counts, to_number, unreadable
from floorplan_env.limits import LARGEST
from floorplan_env.model.geometry import Flags, Floats, Ints

CHUNK = 2**16  # characters, whose words fit the processor's cache

_COMMENT = re.compile(r"#(?<!\S#).*")
_BLANK = re.compile(r"[^\S\n]")
# A colon parts words, unless it stands inside a name.
_COLON = re.compile(
    r":(?:(?<!\S:)|(?!\S)|(?<=netdegree:)|(?<=\s[BIO]:)|(?<=[\d.]:)(?=F?[NSEW](?![^\s/])))",
    re.IGNORECASE,
)
_FIXED = re.compile(r"/ *(?=FIXED(?:_NI)?(?!\S))", re.IGNORECASE)
# A slash in place of the colon before an orientation.
_SLASH = re.compile(r"(?<=[\d.]) +/ *(?=F?[NSEW](?![^\s/]))", re.IGNORECASE)
_IN_WORD = np.array([byte > 127 or not chr(byte).isspace() for byte in range(256)])


class Rows:
    """One chunk of a file, as a table of words. Blank lines are left out.

    Methods take an array of row numbers, such as `all`. By row, `lengths` counts the words and
    `lines` gives the line in the file.
    """

    def __init__(self, path: Path, text: str, first_line: int, form: str, counts: Counts) -> None:
        self.path = path
        self.text = text
        self.first_line = first_line
        self.form = form
        self._counts = counts
        text = _COMMENT.sub("", text if text.isascii() else _BLANK.sub(" ", text))
        text = _COLON.sub(" ", text.replace("\t", " ").replace(" : ", " "))
        if "FIXED" in form and "/" in text:
            text = _FIXED.sub(" /", _SLASH.sub(" ", text))
        letters = np.frombuffer(f"\n{text}\n".encode(errors=KEEP_BYTES), np.uint8)
        in_word = _IN_WORD[letters]
        starts = np.flatnonzero(in_word[1:] > in_word[:-1])
        before = np.searchsorted(starts, np.flatnonzero(letters == ord("\n")))
        filled = np.flatnonzero(np.diff(before))
        self.lines: Ints = first_line + filled
        self.lengths: Ints = np.diff(before)[filled]
        self._firsts = before[filled]
        self._letters = letters
        self._starts = starts[self._firsts] + 1
        self._words = np.array(text.split(), object)
        self.all = np.arange(len(filled))

    def words(self, rows: Ints, column: int | Ints) -> list[str]:
        words: list[str] = self._words[self._firsts[rows] + column].tolist()
        return words

    def opens_with(self, keyword: str) -> Flags:
        """Whether each row's first word is this one, whatever its case."""
        rows = self.all
        for place, letter in enumerate(keyword.encode()):
            rows = rows[self._letters[self._starts[rows] + place] | 0x20 == letter]
        found = np.zeros(len(self.all), np.bool_)
        found[rows] = ~_IN_WORD[self._letters[self._starts[rows] + len(keyword)]]
        return found

    def codes(self, rows: Ints, column: int | Ints, keywords: Mapping[str, int]) -> Ints:
        """Each word's code, whatever its case, or -1. The keywords are in upper case."""
        words = self.words(rows, column)
        return indices(words, {word: keywords.get(word.upper(), -1) for word in set(words)})

    def numbers(self, what: str, rows: Ints, words: list[str]) -> Floats:
        with suppress(ValueError):
            values = np.fromiter(map(float, words), np.float64, len(words))
            joined = "".join(words)
            if joined.isascii() and "_" not in joined and (abs(values) <= LARGEST).all():
                return values + 0.0
        return np.array([self._number(what, *pair) for pair in zip(rows, words, strict=True)])

    def _number(self, what: str, row: int, word: str) -> float:
        try:
            return to_number(what, word)
        except InputError as error:
            self.fail(row, error)

    def pairs(self, what: tuple[str, str], rows: Ints, column: int | Ints) -> Floats:
        """The numbers of two columns side by side."""
        columns = [self.numbers(what[i], rows, self.words(rows, column + i)) for i in (0, 1)]
        return np.column_stack(columns)

    def fail(self, row: int, problem: object) -> NoReturn:
        line = self.lines[row]
        raise InputError(f"{self.path}: line {line}: {problem}{self._counts.hint(line)}") from None

    def refuse(self, rows: Ints) -> None:
        """Raise if there are any of these rows, which are not in the file's form."""
        if len(rows):
            text = self.text.split("\n")[self.lines[rows[0]] - self.first_line]
            self.fail(rows[0], unreadable(text.strip(), self.form))


def indices(words: list[str], known: Mapping[str, int]) -> Ints:
    """Each word's number in `known`, or -1."""
    return np.fromiter(map(known.get, words, repeat(-1)), np.int64, len(words))


def repeated(entries: Ints, lines: Ints) -> Flags:
    """Which entries occur earlier in this chunk, or have a line from an earlier chunk."""
    again = np.ones(len(entries), np.bool_)
    again[np.unique(entries, return_index=True)[1]] = False
    return again | (lines[entries] > 0)


def read_table(path: Path, form: str, counts: Counts) -> Iterator[Rows]:
    """At least one batch of the rows below the header, whose counts go into `counts`."""
    text = read_text(path, KEEP_BYTES)
    counts.note_end(text)
    start = 0
    line = 1
    while start < len(text):
        stop = text.find("\n", start) + 1 or len(text)
        row = _COMMENT.sub("", text[start:stop]).strip()
        if row and not counts.take(row, titled=True):
            break
        start = stop
        line += 1
    while True:
        stop = text.find("\n", start + CHUNK) + 1 or len(text)
        yield Rows(path, text[start:stop], line, form, counts)
        if stop == len(text):
            return
        line += text.count("\n", start, stop)
        start = stop
