"""Matches names against patterns, as SDC and UPF files write them.

In a *pattern*, `*` and `?` are wildcards, and brackets stand for themselves, as in `data[3]`.
"""

import fnmatch
import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray


def is_wild(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def matches(name: str, pattern: str) -> bool:
    """Whether the pattern matches the whole name."""
    return fnmatch.fnmatchcase(name, _escaped(pattern)) if is_wild(pattern) else name == pattern


def natural_key(name: str) -> list[str | int]:
    """Sorts names by the values of their numbers, so that `ram2` comes before `ram10`."""
    parts = re.split(r"(\d{1,100})", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _escaped(pattern: str) -> str:
    return pattern.replace("[", "[[]")


class NameMatcher:
    """Names to match many patterns against. Backslashes, which DEF and Tcl add, do not count.

    A pattern also matches the bits of a bus of that name, and all below that name in the hierarchy.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._found: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            plain = name.replace("\\", "")
            ends = [at for at, letter in enumerate(plain) if letter in "/[" and at]
            for end in (*ends, None):
                self._found.setdefault(plain[:end], []).append(index)

    def exactly(self, name: str) -> list[int]:
        """The place of the one that has this whole name, if any has."""
        plain = name.replace("\\", "")
        return [i for i in self._found.get(plain, ()) if self.names[i].replace("\\", "") == plain]

    def matching(self, patterns: Iterable[str]) -> NDArray[np.bool_]:
        chosen = np.zeros(len(self.names), np.bool_)
        chosen[self.indices(patterns)] = True
        return chosen

    def indices(self, patterns: Iterable[str]) -> list[int]:
        """Those of the names that match, some perhaps more than once."""
        chosen: list[int] = []
        for pattern in patterns:
            plain = pattern.replace("\\", "")
            keys: Iterable[str] = [plain]
            if is_wild(plain):
                keys = filter(re.compile(fnmatch.translate(_escaped(plain))).match, self._found)
            chosen += [index for key in keys for index in self._found.get(key, ())]
        return chosen
