"""What a parent makes of a child that is late, says too much, or does not reply in JSON."""

import os
import pickle
import signal
import sys

import pytest

from floorplan_env.processes import ProcessEnded, Program


def python(code):
    return Program([sys.executable, "-I", "-S", "-u", "-c", code], os.environ)


def test_a_late_child_is_killed_with_its_own_children():
    child = python("import os, time\nif pid := os.fork(): print(pid)\ntime.sleep(600)")
    assert child.receive() > 0
    with pytest.raises(ProcessEnded) as ended:
        child.receive(seconds=0.1)  # it returns only once both have let go of the pipe
    assert (child.timed_out, child.alive, ended.value.status) == (True, False, -signal.SIGKILL)


@pytest.mark.parametrize("reply", [pickle.dumps("text"), b'"' + b"x" * 100 + b'"'])
def test_a_pickle_or_a_long_reply_ends_the_child(reply):
    child = python(f"import os; os.write(1, {reply!r}); print(); input()")
    with pytest.raises(ProcessEnded, match="signal 9"):
        child.receive(most_bytes=100)
    assert not child.timed_out
