"""One file over HTTP. It is moved into place only once it has the published checksum."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote, urlsplit

import pooch
import requests
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

from floorplan_env.catalogue.origins import has_checksum, origins
from floorplan_env.errors import InputError
from floorplan_env.limits import MAX_TEXT_BYTES

TIMEOUT = 30.0  # seconds of silence
CHUNK = 2**14
ELSEWHERE = "put the file in the folder that FLOORPLAN_DATA names"


def address_of(file: str) -> str:
    """A file's URL: where it was published, or else under `FLOORPLAN_MIRROR` if that is set."""
    mirror = os.environ.get("FLOORPLAN_MIRROR", "").strip()
    if mirror.lower() == "off":
        raise InputError(
            f"{file}: not on this machine, and FLOORPLAN_MIRROR=off forbids downloads; "
            f"unset that, or {ELSEWHERE}"
        )
    if not mirror:
        return origins()[file].address
    try:
        parts = urlsplit(mirror)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError(
            "FLOORPLAN_MIRROR is not an address; give one that begins with https:// or http://, "
            "or off. A folder goes in FLOORPLAN_DATA"
        )
    return f"{mirror.rstrip('/')}/{quote(file)}"


def download(address: str, file: str, folder: Path) -> None:
    """Download and verify a file. If that fails, no part of it is left in the folder."""
    parts = urlsplit(address)
    target = folder / file
    host = parts.netloc.rpartition("@")[2]  # a mirror's address may hold a password
    print(f"Downloading {file} from {host}", file=sys.stderr, flush=True)
    columns = BarColumn(bar_width=20), DownloadColumn(), TransferSpeedColumn()
    console = Console(stderr=True)
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    try:
        with bar, TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
            arrived = Path(scratch, target.name)
            getter = pooch.HTTPDownloader(_PoochProgress(bar), CHUNK, timeout=TIMEOUT)
            getter(address, str(arrived), None)
            if not has_checksum(arrived, origins()[file].checksum):
                raise ValueError
            arrived.replace(target)
    except (requests.RequestException, ValueError) as error:
        shown = parts._replace(netloc=host).geturl()
        raise InputError(
            f"{shown}: {_failure_reason(error)}; try again, set FLOORPLAN_MIRROR to another "
            f"address, or {ELSEWHERE}"
        ) from None


def _failure_reason(error: Exception) -> str:
    match error:
        case requests.HTTPError(response=requests.Response(status_code=status)):
            return f"the server answered with status {status}"
        case requests.exceptions.ChunkedEncodingError():
            return "the connection was cut before the file was whole"
        case requests.exceptions.SSLError():
            return "no secure connection was made (REQUESTS_CA_BUNDLE names trusted certificates)"
        case requests.ConnectionError() | requests.Timeout():
            return "the server did not answer, or fell silent"
        case requests.RequestException():
            return f"the request failed ({type(error).__name__})"
    return "what arrived does not have the published checksum, and was thrown away"


class _PoochProgress:
    """A rich progress bar, with the methods that pooch calls."""

    total = 0  # bytes, which pooch sets

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._task = progress.add_task("", total=None)

    def update(self, count: int) -> None:
        self._progress.update(self._task, total=self.total or None, advance=count)
        if self._progress.tasks[0].completed > MAX_TEXT_BYTES:
            raise ValueError  # no published file is that long, so the checksum would be wrong

    def reset(self) -> None:
        self._progress.reset(self._task)

    def close(self) -> None:
        self._progress.refresh()
