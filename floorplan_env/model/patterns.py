"""Names against patterns, as SDC and UPF files write them."""

from collections.abc import Iterable, Sequence
from fnmatch import translate
from re import compile

import numpy as np
from numpy.typing import NDArray


class NameMatcher:
    """Names to match many patterns against. Backslashes, which DEF and Tcl add, do not count."""

    def __init__(self, names: Sequence[str]) -> None:
        self._count = len(names)
        # A name is also found by its bus, and by each level of the hierarchy above it.
        self._found: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            plain = name.replace("\\", "")
            ends = [at for at, letter in enumerate(plain) if letter in "/[" and at]
            for end in (*ends, None):
                self._found.setdefault(plain[:end], []).append(index)

    def matching(self, patterns: Iterable[str]) -> NDArray[np.bool_]:
        chosen = np.zeros(self._count, np.bool_)
        chosen[self.indices(patterns)] = True
        return chosen

    def indices(self, patterns: Iterable[str]) -> list[int]:
        """Those of the names that match, some perhaps more than once."""
        chosen: list[int] = []
        for pattern in patterns:
            plain = pattern.replace("\\", "")
            keys: Iterable[str] = [plain]
            if "*" in plain or "?" in plain:
                keys = filter(compile(translate(plain.replace("[", "[[]"))).match, self._found)
            chosen += [index for key in keys for index in self._found.get(key, ())]
        return chosen
