"""A damaged cache of compiled kernels is rebuilt."""

from typing import NamedTuple

import numba
import numpy as np
import pytest

from floorplan_env.kernels.jit import compile_cached

DAMAGE = {
    "emptied": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: content[:-200] + bytes(100) + content[-100:],
}


def double(values):
    values[0] *= 2


def compiles():
    """Whether the kernel had to be compiled. It must give the right result either way."""
    values = np.array([21])
    with numba.core.event.install_recorder("numba:compile") as recorder:
        compile_cached(double, (values,))(values)
    assert values[0] == 42
    return bool(recorder.buffer)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_file_is_compiled_again_once(tmp_path, monkeypatch, pattern, damage):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert compiles()
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert compiles()
    assert not compiles()


def test_a_file_that_cannot_be_replaced_gives_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert compiles()
    (path,) = tmp_path.rglob("*.nbi")
    path.unlink()
    path.mkdir()
    with pytest.warns(UserWarning, match="is not kept"):
        assert compiles()


class Renamed(NamedTuple):
    value: int


def test_an_index_that_names_a_lost_class_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def ignore(argument):
        pass

    compile_cached(ignore, (Renamed(1),))
    monkeypatch.delitem(globals(), "Renamed")
    assert compile_cached(ignore, (1,))(1) is None
