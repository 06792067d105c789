"""Writes a Minari data set an episode at a time, and gives it its id only once it is whole."""

import os
import re
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from floorplan_env.errors import InputError, needs_extra
from floorplan_env.files import StrPath, as_path, exists

with needs_extra("demos"):
    import h5py
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage
    from minari.namespace import NAMESPACE_METADATA_FILENAME
    from minari.storage.datasets_root_dir import get_dataset_path

__all__ = ["DatasetWriter", "EpisodeBuffer"]

# Minari's ids, without the empty and the one-letter folders that it cannot list.
_ID = re.compile(r"(?P<stem>([-\w]{2,100}/)*[-\w]{1,100}?)(-v(?P<version>0|[1-9][0-9]{0,8}))?")
SPARE_BYTES = 2**26  # of the disk, so that the metadata can always be written
STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class DatasetWriter:
    """Fills a hidden folder, which `finish` renames. An id with no version takes the next one."""

    def __init__(self, dataset_id: str, root: StrPath | None) -> None:
        """Check the id. `root` is by default the folder in which Minari looks."""
        parts = _ID.fullmatch(dataset_id) if isinstance(dataset_id, str) else None
        if parts is None:
            raise InputError(
                f"the id is {dataset_id!r:.80}; give one such as mine/hard-v0, of letters, digits, "
                "- and _, with two or more before each /"
            )
        with _disk_errors("Minari's folder"):
            self._root = (get_dataset_path() if root is None else as_path(root)).absolute()
        self._stem = parts["stem"]
        self._first_version = int(parts["version"] or 0)
        if parts["version"] and os.path.lexists(self._root / dataset_id):
            raise InputError(
                f"{self._root / dataset_id} exists, and is never overwritten; give another id, "
                f"or {self._stem} for its next version"
            )
        folder = next(filter(exists, (self._root / dataset_id).parents))
        self._draft = folder / f".{secrets.token_hex(8)}.tmp"
        self._storage: MinariStorage | None = None
        self.episodes = 0
        self.steps = 0

    def begin(self, env: gym.Env[Any, Any], spec: EnvSpec, metadata: Mapping[str, Any]) -> None:
        with _disk_errors(self._draft.parent), _uninterrupted():
            self._draft.mkdir()
            self._storage = MinariStorage.new(
                self._draft / "data", env.observation_space, env.action_space, spec, "hdf5"
            )
            self._storage.update_metadata(dict(metadata, minari_version=minari.__version__))

    def add(self, episode: EpisodeBuffer, metadata: dict[str, Any], size: int) -> None:
        """Store all of an episode of about `size` bytes, or none of it."""
        assert self._storage
        with _disk_errors(self._draft.parent), _uninterrupted():
            if shutil.disk_usage(self._draft).free < 2 * size + SPARE_BYTES:
                raise InputError(f"{self._root}: the disk is full; free some, or choose another")
            try:
                self._storage.update_episodes([episode])
                self._storage.update_episode_metadata([metadata], [self.episodes])
            except Exception:
                for path in self._storage.data_path.glob("*.hdf5"):
                    with h5py.File(path, "a") as file:
                        file.pop(f"episode_{self.episodes}", None)
                raise
            self.episodes += 1
            self.steps += len(episode)

    def finish(self, metadata: Mapping[str, Any]) -> tuple[str, Path] | None:
        """The data set's id and folder. With no episode, nothing is left.

        If another run has taken the id meanwhile, this one takes the next version.
        """
        with _disk_errors(self._draft), _uninterrupted():
            if not (self._storage and self.episodes):
                shutil.rmtree(self._draft, ignore_errors=True)
                return None
            dataset_id = self._claim_id()
            totals = {"total_episodes": self.episodes, "total_steps": self.steps}
            self._storage.update_metadata(dict(metadata, dataset_id=dataset_id, **totals))
            folder = self._root / dataset_id
            self._storage.data_path.rename(folder / "data")
            self._draft.rmdir()
            return dataset_id, folder

    def _claim_id(self) -> str:
        """Make the folder of the first free version, in Minari's namespaces."""
        for namespace in reversed(Path(self._stem).parents[:-1]):
            marker = self._root / namespace / NAMESPACE_METADATA_FILENAME
            marker.parent.mkdir(parents=True, exist_ok=True)
            if not marker.exists():
                marker.write_text("{}")
        versions = count(self._first_version)
        while True:
            dataset_id = f"{self._stem}-v{next(versions)}"
            try:
                (self._root / dataset_id).mkdir(parents=True)
            except FileExistsError:
                continue
            return dataset_id


@contextmanager
def _disk_errors(where: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{where}: not written: {error.strerror or error}; choose another folder"
        ) from None


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and its like until the end of the block."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    handlers = {
        stop: signal.signal(stop, lambda number, _: received.append(number))
        for stop in STOP_SIGNALS
        if signal.getsignal(stop) is not None  # one that native code set cannot be put back
    }
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        if received:
            signal.raise_signal(received[0])
