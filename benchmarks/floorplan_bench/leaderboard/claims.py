"""One command at a time writes a result or a sweep."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from floorplan_env.errors import InputError


@contextmanager
def claim(out: Path) -> Iterator[None]:
    """The lock ends with its process, so a file that a kill leaves behind is in nobody's way."""
    path = out / ".lock" if out.is_dir() else out.with_name(f".{out.name}.lock")
    lock = filelock.FileLock(path, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"{out}: another command is still writing it; stop that one, or choose another --out"
        ) from None
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}; choose another --out") from None
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        lock.release()
