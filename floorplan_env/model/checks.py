"""The checks that frozen values run on their own fields, and the hash of their content."""

import dataclasses
import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from typing import Any, TypeVar

from floorplan_env.errors import InputError
from floorplan_env.limits import SMALLEST, checked_float

T = TypeVar("T")
set_frozen = object.__setattr__  # for a frozen dataclass to store a field that it has checked


def check_name(name: Any) -> None:
    if not isinstance(name, str) or not name or not name.isprintable():
        # Readers keep each byte that is not UTF-8 as one of these surrogates.
        if isinstance(name, str) and any("\udc80" <= letter <= "\udcff" for letter in name):
            raise InputError(f"the name {name!r} is not UTF-8 text; save the file as UTF-8")
        raise InputError(f"name is {name!r}; give a non-empty string of printable characters")


def check_numbers(part: object, anywhere: Iterable[str] = (), positive: Iterable[str] = ()) -> None:
    """Check the named fields of a frozen dataclass, and store them as floats."""
    for field in anywhere:
        set_frozen(part, field, checked_float(field, getattr(part, field)))
    for field in positive:
        set_frozen(part, field, checked_float(field, getattr(part, field), SMALLEST))


def tuple_of(kind: type[T], what: str, items: Iterable[T]) -> tuple[T, ...]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise InputError(f"{what} is {items!r:.60}; give a list of {kind.__name__} objects")
    result = tuple(items)
    for item in result:
        if not isinstance(item, kind):
            raise InputError(f"{what} holds {item!r}; give {kind.__name__} objects")
    return result


def check_type(kind: type, what: str, value: object) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{what} holds {value!r}; give {kind.__name__} objects")


def check_tuples(part: object, **kinds: type) -> None:
    """Check that each named field lists that kind of thing, and store it as a tuple."""
    for field, kind in kinds.items():
        set_frozen(part, field, tuple_of(kind, field, getattr(part, field)))


def check_optional(part: object, least: float, *fields: str) -> None:
    for field in fields:
        if getattr(part, field) is not None:
            set_frozen(part, field, checked_float(field, getattr(part, field), least))


def check_distinct(what: str, names: list[str]) -> None:
    if len(set(names)) < len(names):
        raise InputError(
            f"two {what} are named {Counter(names).most_common(1)[0][0]!r}; rename one"
        )


def content_hash(content: Any) -> str:
    """SHA-256 of plain values and dataclasses, the same in every release."""
    text = json.dumps(content, default=stated_fields, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def stated_fields(part: Any) -> dict[str, Any]:
    """Compared fields that differ from their defaults, so that an optional one changes no hash."""
    return {
        spec.name: getattr(part, spec.name)
        for spec in dataclasses.fields(part)
        if spec.compare and getattr(part, spec.name) != spec.default
    }
