"""The tokeniser of LEF and DEF: words, comments, and statements that end in a semicolon."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from floorplan_env.errors import InputError
from floorplan_env.formats.lines import line_of, unreadable
from floorplan_env.formats.names import loose

Span = tuple[int, int]

_WORD = re.compile(
    r"""(?: \s++ | \#[^\n]*+ )*+
    ( "(?: [^"\\]++ | \\. )*+"
    | [;()"] | \+(?=[A-Za-z])
    | (?: [^\s;()\\]++ | \\\S? | \([^\s;()]*+\) )++   # a(0) is one name
    | \Z )""",
    re.VERBOSE | re.DOTALL,
)


class Words:
    """A cursor over a file's text. `start` is where the statement being read begins."""

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.text = text
        self.start = 0
        self.at = 0

    def where(self, start: int, word: str | None = None) -> str:
        """The file and line of a statement, or of a word in it."""
        start = next((a for a, b in self.spans(start) if self.text[a:b] == word), start)
        return f"{self.path}: line {line_of(self.text, min(start, len(self.text) - 1))}"

    @contextmanager
    def located(self, start: int) -> Iterator[None]:
        """Give an error the line of that statement."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.where(start)}: {error}") from None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Give an error the line of the statement being read."""
        try:
            yield
        except InputError as error:
            torn = self.start < self.at == len(self.text) and self.text[-1] not in "; \t\n"
            cause = cut_short("in the middle of this statement") if torn else error
            raise InputError(f"{self.where(self.start)}: {cause}") from None

    def begin(self) -> str:
        """The first word of a statement in upper case, or nothing at the end of the file."""
        self.start, self.at = self._next(self.at)
        return self.text[self.start : self.at].upper()

    def word(self) -> str:
        start, self.at = self._next(self.at)
        if start == self.at:
            raise cut_short("in the middle of this statement")
        word = self.text[start : self.at]
        if word == '"':
            raise InputError("a quotation mark is never closed; close it, or copy the file again")
        return word

    def rest(self, others: frozenset[str] = frozenset()) -> list[str]:
        """The words up to the semicolon. One of `others` shows that a semicolon is missing."""
        end = self._plain_end()
        text = self.text[self.at : end] if end >= 0 else ""
        words = text.split()
        marks = text.count("(") + text.count(")") + text.count("+")
        if end >= 0 and (not marks or marks == sum(map(words.count, "()+"))):
            self.at = end + 1
        else:
            words = list(iter(self.word, ";"))
        if not others.isdisjoint(words):
            other = next(word for word in words if word in others)
            raise InputError(f"the statement runs on into {other!r}; end it with a semicolon")
        return words

    def skip(self) -> str:
        """The text up to the semicolon, which may be too long to split."""
        start = self.at
        end = self._plain_end()
        if end >= 0:
            self.at = end + 1
        else:
            while self.word() != ";":
                pass
        return self.text[start : self.at]

    def skip_past(self, pattern: str, what: str) -> None:
        """Pass over free text, in which quotation marks and `#` mean nothing."""
        found = re.compile(pattern, re.IGNORECASE).search(self.text, self.at)
        if not found:
            raise cut_short(f"inside {what}")
        self.at = found.end()

    def until_end(
        self, what: str, name: str | None = None, following: frozenset[str] = frozenset()
    ) -> Iterator[str]:
        """The first word of each statement of a block, which ends in `END` and its `name`.

        The name may be left out before one of the `following` words.
        """
        while (keyword := self.begin()) != "END":
            if not keyword:
                raise cut_short(f"inside {what}")
            if keyword != ";":
                yield keyword
        end = self.at
        if name is not None and loose(found := self.word()) != loose(name):
            if found.upper() not in following:
                raise InputError(f"END {found:.60} comes inside {what}; close that with END {name}")
            self.at = end

    def spans(self, start: int) -> Iterator[Span]:
        """Where each word of a statement lies."""
        while self.text[slice(*(span := self._next(start)))] not in ("", ";"):
            yield span
            start = span[1]

    def _next(self, at: int) -> Span:
        found = _WORD.match(self.text, at)
        assert found  # the end of the text matches too
        return found.span(1)

    def _plain_end(self) -> int:
        """The next semicolon, or -1 if it may be part of a comment, a string or a name."""
        text = self.text
        at = self.at
        end = text.find(";", at)
        doubt = text.find("#", at, end) >= 0 or text.find('"', at, end) >= 0
        return -1 if doubt or text[end - 1 : end] == "\\" else end


def cut_short(where: str) -> InputError:
    return InputError(f"the file ends {where}, so it is cut short; copy or export it again")


def malformed(keyword: str, words: Iterable[str], form: str) -> InputError:
    return unreadable(" ".join([keyword, *words]), form)
