"""A stored file: its bytes, and what they came to when they were evaluated."""

from pathlib import Path
from typing import Any

from floorplan_env.errors import InputError, check_choice
from floorplan_env.files import StrPath, as_path, read_bytes
from planner_wrapper import readers
from planner_wrapper.intent.database import Database, cached, digest_of
from planner_wrapper.intent.floorplan import FloorplanFile, read_floorplan
from planner_wrapper.readers.evaluation import upgraded

NAMES = (*readers.KINDS, "floorplan")
PLACEMENT_KEY = "placement:"  # and its name, among the blobs of a floorplan file


def name_of(given: Any) -> str:
    name = given.lower() if isinstance(given, str) else given
    name = "mmmc" if name == "mmc" else name
    check_choice("name", name, NAMES)
    return str(name)


class StoredFile:
    """One file of a version, loaded from the store on demand.

    `digests` names its `content`, and the `reading` of a Tcl file or the placements that a
    floorplan file names.
    """

    def __init__(self, database: Database, digests: dict[str, str]) -> None:
        self._database = database
        self.digests = digests

    def content(self) -> bytes:
        return self._database.get(self.digests["content"])

    def sourced(self) -> dict[str, bytes]:
        return dict(self.reading.files) if "reading" in self.digests else {}

    @cached
    def reading(self) -> readers.Reading:
        stored = readers.Reading.from_json(self._database.get(self.digests["reading"]))
        return upgraded(stored, self.content())

    @cached
    def floorplan(self) -> FloorplanFile:
        def named_file(name: str) -> bytes:
            return self._database.get(self.digests[PLACEMENT_KEY + name])

        return read_floorplan(self.content(), Path("floorplan"), named_file)


def ingest_file(
    database: Database, name: str, content: Any, path: StrPath | None, options: dict[str, Any]
) -> tuple[StoredFile, list[bytes]]:
    """Evaluate a new file. Returns it, and the blobs to store for it."""
    if not isinstance(content, bytes | bytearray | memoryview):
        raise InputError(f"content is {content!r:.60}; give the file's bytes")
    blobs = {"content": bytes(content)}
    file = StoredFile(database, {})

    def named_file(placement: str) -> bytes:
        if path is None:
            raise InputError(f"{placement} is looked for beside this file; give the file's path")
        return blobs.setdefault(
            PLACEMENT_KEY + placement, content_of(as_path(path).parent / placement)
        )

    if name != "floorplan":
        file.reading = readers.read(name, blobs["content"], path=path, **options)
        blobs["reading"] = file.reading.to_json().encode()
    elif given := [key for key, value in options.items() if value]:
        raise InputError(f"a floorplan file is not Tcl, and takes no {given[0]}; leave it out")
    else:
        file.floorplan = read_floorplan(blobs["content"], as_path(path or name), named_file)
    file.digests = {key: digest_of(blob) for key, blob in blobs.items()}
    return file, list(blobs.values())


def content_of(path: Path) -> bytes:
    if path.is_char_device():
        raise InputError(f"{path}: is a device; name a file")
    return read_bytes(path)
