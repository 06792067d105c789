"""One command at a time writes a result or a sweep."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from floorplan_agents.locks import locked


@contextmanager
def claim(out: Path) -> Iterator[None]:
    path = out / ".lock" if out.is_dir() else out.with_name(f".{out.name}.lock")
    remedy = "choose another --out"
    busy = f"another command is still writing it; stop that one, or {remedy}"
    with locked(path, out, busy, remedy):
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()
