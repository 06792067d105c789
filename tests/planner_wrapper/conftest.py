from functools import cache

import pytest

from planner_wrapper import readers

_read = readers.read
_read_once = cache(_read)


@pytest.fixture
def shared_readings(monkeypatch):
    """Stores share the reading of a file that depends on nothing else, as Tcl is slow to start."""

    def read(kind, content, **given):
        return _read(kind, content, **given) if any(given.values()) else _read_once(kind, content)

    monkeypatch.setattr(readers, "read", read)
