"""Names in design files: finding one that a tool has spelt differently, and unprintable ones."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
_BUS_BITS = str.maketrans("<>{}()", "[][][]", "\\")


def unescaped(name: str) -> str:
    """A name without backslashes, so that `u\\[0\\]` is `u[0]`."""
    return name.replace("\\", "")


def loose(name: str) -> str:
    """A name without all that LEF/DEF tools spell differently: escapes, bus brackets and case."""
    return name.translate(_BUS_BITS).casefold()


class NameIndex(Generic[T]):
    """Finds a name as it is spelt, or else the only one that is the same after `normalise`."""

    def __init__(self, known: Mapping[str, T], normalise: Callable[[str], str] = loose) -> None:
        self.known = known
        self._normalise = normalise
        self._normalised: dict[str, T | None] = {}  # None where several names are alike

    def find(self, name: str) -> T | None:
        if name in self.known:
            return self.known[name]
        if not self._normalised:
            for other, value in self.known.items():
                key = self._normalise(other)
                self._normalised[key] = None if key in self._normalised else value
        return self._normalised.get(self._normalise(name))


def spellings_of(names: Iterable[str], normalise: Callable[[str], str] = loose) -> NameIndex[str]:
    """An index that finds these names' own spellings."""
    return NameIndex({name: name for name in names}, normalise)


def first_unprintable(names: Sequence[str]) -> int | None:
    """The index of the first name that cannot be printed. It is quick for millions of names."""
    if "".join(names).isprintable():
        return None
    return [name.isprintable() for name in names].index(False)
