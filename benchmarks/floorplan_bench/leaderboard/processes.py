"""Child processes that take one core each, and never outlive their parent.

The parent sends pickled requests, and a child replies in lines of text. The standard library's
pools do not serve: they cannot kill one running job or its children, and they unpickle replies.
"""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any, TextIO

Process = subprocess.Popen[bytes]

_ONE_CORE = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_running: set[Process] = set()


def start(module: str) -> Process:
    """Run a module in a new process group, which Ctrl-C misses and `stop` kills as a whole."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module],  # -P: no file here stands in for a library
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=_ONE_CORE | dict(os.environ),
        start_new_session=True,
    )
    _running.add(process)
    return process


def send(process: Process, request: object) -> None:
    """Send a request. A dead process raises nothing here: the end of its output shows it."""
    assert process.stdin
    with suppress(OSError, ValueError):
        process.stdin.write(pickle.dumps(request))
        process.stdin.flush()


def stop(process: Process) -> None:
    """Kill the process and its children. It may be called more than once."""
    try:
        _running.remove(process)
    except KeyError:
        pass  # its id may be another process's by now
    else:
        _kill(process.pid)
        with suppress(OSError):
            assert process.stdin
            process.stdin.close()
    process.wait()


def stop_all() -> None:
    for process in list(_running):
        stop(process)


def _kill(pid: int) -> None:
    with suppress(OSError):
        if os.name == "posix":
            os.killpg(pid, signal.SIGKILL)
        else:
            os.kill(pid, signal.SIGTERM)


def reply_stream() -> TextIO:
    """In the child: the lines that its parent reads. What else it prints goes to standard error."""
    stream = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    if os.name == "posix":  # a fork must neither answer, nor hide this process's end
        descriptor = stream.fileno()
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.register_at_fork(after_in_child=lambda: os.dup2(nowhere, descriptor, inheritable=False))
    return stream


def receive_requests() -> SimpleQueue[Any]:
    """In the child: what its parent sends. Once the parent is gone, the child's group ends."""
    stream = os.fdopen(os.dup(0), "rb")
    requests = SimpleQueue[Any]()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(stream))
        finally:
            _kill(os.getpid())

    Thread(target=listen, daemon=True).start()
    return requests
