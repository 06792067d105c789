"""The SQLite file: a table of chained entries, and one of the bytes that they name."""

import hashlib
import os
import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from floorplan_env.errors import InputError
from floorplan_env.files import StrPath, as_path, make_folder_for
from floorplan_env.outputs import check_outside_workspace

APPLICATION_ID = 0x464C4F52
SCHEMA = 2
ORIGIN = "0" * 64  # the hash before the first entry
WAIT_SECONDS = 60.0

_TABLES = {
    "entries": "number INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL, hash TEXT NOT NULL",
    "blobs": "digest TEXT PRIMARY KEY, content BLOB NOT NULL",
}

# A connection lasts for one transaction under this lock, so that no fork inherits an open one.
LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )


class DamageError(InputError):
    """The file is not as the store wrote it."""

    def __init__(self, path: object, problem: str = "") -> None:
        super().__init__(f"{path}: {problem}; restore the store from a copy" if problem else path)
        self.problem = problem


class LogRow(NamedTuple):
    number: int
    record: bytes
    hash: str


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def chained(previous: str, record: bytes) -> str:
    """An entry's hash, which covers its record and the hash of the entry before it."""
    return digest_of(previous.encode() + b"\n" + record)


class Database:
    """The store's SQLite file. It is pickled as its path, and keeps no connection open."""

    def __init__(self, path: StrPath) -> None:
        if path == ":memory:":
            raise InputError("a store is a file, which processes share; give a path")
        self.path = as_path(path).absolute()
        self._name = str(self.path)
        self._open: sqlite3.Connection | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Database, (self.path,)

    def create(self) -> None:
        """Make the file unless it exists. It appears whole, so an empty file is never a store."""
        if os.path.isfile(self.path):  # noqa: PTH113 (Path's own raises on a long name)
            return
        check_outside_workspace(self.path)
        make_folder_for(self.path)
        target = Path(os.path.realpath(self.path))
        draft = Database(target.with_name(f".{secrets.token_hex(8)}.tmp"))
        try:
            with draft._connected("rwc") as connection:
                connection.execute("BEGIN IMMEDIATE")
                _create_tables(connection)
                connection.commit()
            _publish(draft.path, target)
        except OSError as error:
            raise InputError(f"{self.path}: not made: {error.strerror}; choose another") from None
        finally:
            draft.path.unlink(missing_ok=True)

    def stamp(self) -> tuple[int, int, int] | None:
        """The file's time, size and inode. Writes within one tick of the clock may share them."""
        try:
            status = os.stat(self._name)  # noqa: PTH116 (it is called at every reset)
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size, status.st_ino

    @contextmanager
    def transaction(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """Open a transaction. One that begins inside another is part of it."""
        with LOCK:
            if self._open:
                yield self._open
                return
            if not os.path.isfile(self.path):  # noqa: PTH113
                raise InputError(
                    f"{self.path}: no store is there; check the path, "
                    "or make one with floorplan intent store"
                )
            with self._connected("rw") as connection:
                connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                self._check_schema(connection)
                self._open = connection
                try:
                    yield connection
                finally:
                    self._open = None
                connection.commit()

    @contextmanager
    def _connected(self, mode: str) -> Iterator[sqlite3.Connection]:
        address = f"{self.path.as_uri()}?mode={mode}"
        try:
            with (
                LOCK,
                closing(sqlite3.connect(address, WAIT_SECONDS, uri=True)) as connection,
            ):
                connection.isolation_level = None
                connection.text_factory = lambda text: text.decode(errors="replace")
                yield connection
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_NOTADB:
                raise self._foreign() from None
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT):
                raise DamageError(self.path, f"the file is damaged ({error})") from None
            raise InputError(
                f"{self.path}: {error}; check the disk, that the file and its folder can be "
                "written, and that no other program holds it"
            ) from None

    def _foreign(self) -> InputError:
        return InputError(f"{self.path}: not an intent store; check the path")

    def _check_schema(self, connection: sqlite3.Connection) -> None:
        if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            if self.path.stat().st_size == 0:
                raise InputError(
                    f"{self.path}: is empty, so it is not an intent store; restore the store from "
                    "a copy, or delete the file to begin a new one"
                )
            raise self._foreign()
        if (found := connection.execute("PRAGMA user_version").fetchone()[0]) > SCHEMA:
            raise InputError(
                f"{self.path}: its schema, {found}, is newer than {SCHEMA}; upgrade floorplan-env"
            )

    def rows(self, first: int) -> list[LogRow]:
        query = (
            "SELECT number, CAST(record AS BLOB), CAST(hash AS TEXT) FROM entries "
            "WHERE number >= ? ORDER BY number"
        )
        with self.transaction() as connection:
            rows = connection.execute(query, [first])
            return [LogRow(number, record or b"", own) for number, record, own in rows]

    def append(self, row: LogRow) -> None:
        with self.transaction(writing=True) as connection:
            values = row.number, row.record.decode(), row.hash
            connection.execute("INSERT INTO entries VALUES (?, ?, ?)", values)
            # So that a release that would misread this entry refuses the store.
            connection.execute(f"PRAGMA user_version = {SCHEMA}")

    def written(self) -> Any:
        """How many entries SQLite has ever counted."""
        with self.transaction() as connection:
            return connection.execute("SELECT total(seq) FROM sqlite_sequence").fetchone()[0]

    def put(self, content: bytes) -> None:
        """Store a file's bytes under their digest."""
        with self.transaction(writing=True) as connection:
            values = digest_of(content), content
            connection.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", values)

    def get(self, digest: str) -> bytes:
        """The bytes with this digest, checked against it."""
        with self.transaction() as connection:
            query = "SELECT CAST(content AS BLOB) FROM blobs WHERE digest = ?"
            content: bytes | None = (connection.execute(query, [digest]).fetchone() or [None])[0]
        if content is None or digest_of(content) != digest:
            fate = "missing" if content is None else "altered"
            raise DamageError(self.path, f"the stored file {digest[:12]} is {fate}")
        return content


def _publish(draft: Path, target: Path) -> None:
    """Give a file its name, unless another process has made one of that name meanwhile."""
    try:
        os.link(draft, target)
    except OSError:  # it exists, or the file system has no hard links
        if not target.exists():
            draft.rename(target)


def _create_tables(connection: sqlite3.Connection) -> None:
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {SCHEMA}")
    for table, columns in _TABLES.items():
        connection.execute(f"CREATE TABLE {table} ({columns})")
        for verb in ("update", "delete"):
            connection.execute(
                f"CREATE TRIGGER no_{verb}_of_{table} BEFORE {verb} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'an intent store is append-only'); END"
            )


T = TypeVar("T")


class cached(Generic[T]):
    """A cached property with no lock, as that of Python 3.11's would deadlock with `LOCK`."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, owner: object, _: type | None = None) -> T:
        if owner is None:  # help() and other tools look at the class
            return self  # type: ignore[return-value]
        value: T = vars(owner).setdefault(self._compute.__name__, self._compute(owner))
        return value
