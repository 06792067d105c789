"""The one family of errors that bad input raises, and the warning for doubtful input."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from gymnasium.error import ResetNeeded


class FloorplanError(Exception):
    """Base of every error that names its cause and a remedy."""


class InputError(FloorplanError, ValueError):
    """A design, placement, file, option or action that cannot be used."""


class EpisodeError(FloorplanError, ResetNeeded):
    """The environment needs a reset first."""


class MissingExtraError(FloorplanError, ImportError):
    """An optional dependency is not installed."""


class FloorplanWarning(UserWarning):
    """Input that was read, but not quite as it describes itself."""


def warn(message: str) -> None:
    warnings.warn(message, FloorplanWarning, stacklevel=2)


@contextmanager
def errors_prefixed(where: object) -> Iterator[None]:
    """Put a file, line or field in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed; run: pip install "floorplan-env[{extra}]"'
        ) from None


def suggestion(name: str, known: list[str]) -> str:
    """A clause that offers the nearest known name, or nothing."""
    same = [other for other in known if other.lower() == name.lower()]
    close = same or get_close_matches(name, known[:20_000], n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def check_choice(what: str, value: Any, choices: Any) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{what} is {value!r}; choose from {', '.join(choices)}")
