"""Compiled kernels on disk, which processes share."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile

from floorplan_env.errors import warn
from floorplan_env.files import read_checked, with_checksum
from floorplan_env.kernels.progress import WAITING_EVENT

LONGEST_WAIT_SECONDS = 90.0  # for another process that compiles the same kernel, and may be stopped


class CheckedCache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache with a checksum on each file, so that a damaged one is compiled again.

    Numba trusts its files: a damaged index raises on every run, and damaged machine code is run.
    A process that misses a kernel locks it until `locks` closes, so that others need only load it.
    """

    def __init__(self, function: Callable[..., None], digest: str, locks: ExitStack) -> None:
        super().__init__(function)
        self._locks = locks
        stamp = self._impl.locator.get_source_stamp(), digest
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if found := super().load_overload(sig, target_context):
            return found
        with suppress(OSError, NotImplementedError):  # a timeout, or a disk that has no locks
            self._lock()
        return super().load_overload(sig, target_context)

    def _lock(self) -> None:
        from filelock import FileLock, Timeout  # which is slow to load

        lock = FileLock(Path(self.cache_path, f"{self._impl.filename_base}.lock"))
        try:
            self._locks.enter_context(lock.acquire(timeout=0))
        except Timeout:
            with event.trigger_event(WAITING_EVENT):
                self._locks.enter_context(lock.acquire(timeout=LONGEST_WAIT_SECONDS))

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            warn(
                f"{self.cache_path}: a compiled kernel is not kept: {error.strerror}; "
                "set NUMBA_CACHE_DIR to compile only once"
            )


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """The checksum comes last, where unpickling passes over it."""

    def _load_index(self) -> Any:
        try:
            return super()._load_index() if read_checked(Path(self._index_path)) else {}
        except (AttributeError, ImportError):  # it names an argument's class that has since moved
            return {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if read_checked(Path(self._data_path(name))) else None

    @contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[io.BytesIO]:
        content = io.BytesIO()
        yield content
        with super()._open_for_write(filepath) as stream:
            stream.write(with_checksum(content.getvalue()))
