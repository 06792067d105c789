"""One process at a time works on a run's folder or a result."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from floorplan_env.errors import InputError


@contextmanager
def locked(path: Path, guarded: Path, busy: str, remedy: str) -> Iterator[None]:
    """The lock ends with its process, so a file that a kill leaves behind is in nobody's way.

    Errors name `guarded`, and say `busy` if the lock is taken or `remedy` if it cannot be made.
    """
    lock = filelock.FileLock(path, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{guarded}: {busy}") from None
    except OSError as error:
        raise InputError(f"{guarded}: {error.strerror}; {remedy}") from None
    try:
        yield
    finally:
        lock.release()
