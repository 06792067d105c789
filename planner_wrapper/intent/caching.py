"""A cached property without a lock. That of Python 3.11's would deadlock with the database's."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class cached(Generic[T]):
    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, owner: object, _: type | None = None) -> T:
        if owner is None:  # help() and other tools look at the class
            return self  # type: ignore[return-value]
        value: T = vars(owner).setdefault(self._compute.__name__, self._compute(owner))
        return value
