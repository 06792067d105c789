"""What kernels may do with their arguments, what a user sees of compiling, and who shares it."""

import io
import os
import subprocess
import sys
import time
from functools import partial
from typing import NamedTuple

import numba
import numpy as np
import pytest

from floorplan_env.kernels import warm_up
from floorplan_env.kernels.jit import compile_entry, kernel, linked, subroutine
from support.paths import ROOT


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path):
    """Also for child processes. Numba would read the variable only at its next compiling."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
        numba.config.reload_config()
        yield
    numba.config.reload_config()


class Pair(NamedTuple):
    left: np.ndarray
    right: np.ndarray


class Table(NamedTuple):
    pair: Pair
    factor: int


@kernel
def tail(values, start=1):
    return values[start:]


@subroutine
def dot(left, right):
    total = 0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@linked(0)
def last_of(pair):
    return pair.right[-1]


@subroutine
def scaled(table):
    pair, factor = table
    return factor * dot(*pair)


@kernel
def use_tuples(table, out, _c, _d, _e):
    out[0] = scaled(table)
    for start in range(3):  # the same call gets a new tuple each time
        pair = Pair(tail(table.pair.left, start=start), tail(table.pair.right, start))
        out[1 + start] = scaled(Table(pair, 10))
    out[4] = last_of(table.pair) + tail(table.pair.left)[0]


def test_tuples_of_arrays_work_as_they_do_in_python():
    table = Table(Pair(np.array([1, 2, 3]), np.array([4, 5, 6])), 2)
    out = np.zeros(5, np.int64)
    compile_entry(use_tuples, (table, out, 0, 0, 0))(table, out, 0, 0, 0)
    assert out.tolist() == [64, 320, 280, 180, 8]


@kernel
def pair_of(table):
    return table.pair, 0


@kernel
def keep_pair(table, _b, _c, _d, _e):
    pair_of(table)


def test_a_tuple_of_arrays_cannot_leave_the_kernel_that_it_was_passed_to():
    with pytest.raises(numba.TypingError, match="return the arrays instead"):
        compile_entry(keep_pair, (Table(Pair(np.zeros(1), np.zeros(1)), 2), 0, 0, 0, 0))


@kernel
def add_one(values, _b, _c, _d, _e):
    values[0] += 1


@kernel
def add_two(values, _b, _c, _d, _e):
    values[0] += 2


def run(function):
    values = np.zeros(1)
    compile_entry(function, (values, 0, 0, 0, 0))(values, 0, 0, 0, 0)
    return values[0]


def test_a_pipe_gets_a_line_for_each_compiled_kernel(capsys):
    run(add_one)
    out, err = capsys.readouterr()
    assert (out, err.endswith("test_compiler.add_one\n"), "\r" in err) == ("", True, False)
    run(add_one)
    assert capsys.readouterr() == ("", "")


@pytest.mark.skipif(os.name != "posix", reason="it opens a pseudo-terminal")
def test_a_terminal_sees_the_line_change(monkeypatch):
    @kernel
    def fresh(values, _b, _c, _d, _e):
        values[0] = 1

    screen, terminal = os.openpty()
    with io.FileIO(screen) as shown, open(terminal, "w") as stream:  # noqa: PTH123
        monkeypatch.setattr(sys, "stderr", stream)
        run(fresh)
        text = b""
        while not text.endswith(b" s\r\n"):
            text += shown.read(1_000)
    assert b"test_compiler.fresh: 0 s, function 1\r" in text


HOLDER = """
import sys
from numba.core import event
sys.path[:] = {path}
from {module} import add_one, run

class Pause(event.Listener):
    def on_start(self, _):
        print(flush=True)
        input()
    def on_end(self, _):
        pass

with event.install_listener("floorplan:part", Pause()):
    run(add_one)
"""


class Release(numba.core.event.Listener):
    def __init__(self, process):
        self.process = process

    def on_start(self, _):
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()

    def on_end(self, _):
        pass


def test_a_kernel_that_another_process_compiles_is_awaited(capsys):
    command = [sys.executable, "-c", HOLDER.format(path=sys.path, module=__name__)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline()
        with numba.core.event.install_listener("floorplan:waiting", Release(other)):
            assert run(add_one) == 1
    assert capsys.readouterr().err.endswith("add_one in another process\n")


def wait_for(path):
    for _ in range(6_000):
        if path.exists():
            return
        time.sleep(0.01)
    raise TimeoutError(path)


def test_a_second_process_warms_up_from_the_other_end(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(warm_up, "cores", lambda: 2)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT), *sys.path]))
    done = tmp_path / "done"
    steps = partial(run, add_one), partial(wait_for, done), done.touch, partial(run, add_two)
    warm_up.warm_up(steps)
    err = capsys.readouterr().err
    assert ("add_one" in err, "add_two" in err) == (True, False)

    monkeypatch.setattr(warm_up, "Program", None)  # with all on disk, it starts nothing
    warm_up.warm_up(steps)
