"""Where jobs run: on this machine's cores, or on a Dask cluster."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from threading import Thread
from typing import TypeVar
from weakref import WeakSet

from floorplan_env.errors import InputError, needs_extra, warn
from floorplan_env.limits import checked_int
from floorplan_env.processes import Program, cores

T = TypeVar("T")

CONNECTING_SECONDS = 10
_ONE_CORE = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

_started: WeakSet[Program] = WeakSet()


def start_module(name: str) -> Program:
    """Run a module in a child process, which takes one core and ends when `workers` does."""
    command = [sys.executable, "-P", "-m", name]  # -P: no file here stands in for a library
    program = Program(command, env=_ONE_CORE | dict(os.environ))
    _started.add(program)
    return program


def _kill_started() -> None:
    with suppress(KeyError):  # other threads add to the set, so it cannot be iterated
        while True:
            _started.pop().kill()


@contextmanager
def workers(jobs: int | None, scheduler: str | None) -> Iterator[Executor]:
    """An executor of `jobs` threads, or of the Dask cluster at `scheduler`.

    Threads are enough, as each job does its work in a child process.
    """
    if scheduler is not None:
        if jobs is not None:
            raise InputError("a cluster runs one job for each worker's thread; leave out --jobs")
        with _cluster(scheduler) as executor:
            yield executor
        return
    pool = ThreadPoolExecutor(cores() if jobs is None else checked_int("jobs", jobs, 1, 4_096))
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        closing = Thread(target=pool.shutdown)
        closing.start()
        while closing.is_alive():  # a job may yet start a process
            _kill_started()
            closing.join(0.02)
        _kill_started()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    with needs_extra("dask"):
        import distributed
        from distributed.scheduler import KilledWorker

    if not address.strip():  # Dask would start a cluster of its own
        raise InputError("the scheduler's address is empty; give one such as tcp://host:8786")
    try:
        client = distributed.Client(address, timeout=CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address!r:.100} ({error}); "
            "give the address that it printed, such as tcp://host:8786"
        ) from None
    with client:
        if not client.nthreads():
            warn(f"the cluster has no worker yet; start one with: dask worker {address}")
        try:
            yield client.get_executor(pure=False)
        except (KilledWorker, ImportError, CancelledError) as error:
            raise InputError(
                f"the cluster failed ({error}); check that its scheduler and workers run, with "
                "this version of floorplan-env, and give the same command to go on"
            ) from None


def completed_batches(executor: Executor, jobs: Iterable[Callable[[], T]]) -> Iterator[list[T]]:
    """The jobs' results, in batches of those that are ready. The first error comes after them."""
    pending = {executor.submit(job) for job in jobs}
    while pending:
        done, pending = wait(pending, return_when=FIRST_COMPLETED)
        failed = [future for future in done if future.cancelled() or future.exception()]
        if len(failed) < len(done):
            yield [future.result() for future in done.difference(failed)]
        for future in failed:
            future.result()
