"""Helpers for the frozen values that users build: goals, steps and options."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from floorplan_env.errors import InputError


class FieldRules(BaseModel):
    """A subclass states each field's type, with a `description` of what the user should give."""

    model_config = ConfigDict(from_attributes=True, defer_build=True)

    @classmethod
    def check(cls, value: object) -> None:
        """Raise an `InputError` that names the first bad field of `value`, and the remedy."""
        try:
            cls.model_validate(value)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            wanted = cls.model_fields[name].description
            raise InputError(f"{name} is {getattr(value, name)!r:.60}; give {wanted}") from None


class FrozenDict(Mapping[str, Any]):
    """A read-only mapping that, unlike a `MappingProxyType`, can be pickled, copied and hashed."""

    def __init__(self, items: Mapping[str, Any]) -> None:
        self._items = dict(items)

    def __getitem__(self, key: str) -> Any:
        return self._items[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __hash__(self) -> int:
        return hash(frozenset(self._items))

    def __repr__(self) -> str:
        return repr(self._items)
