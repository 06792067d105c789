"""Finding the catalogue's files: in `FLOORPLAN_DATA`, else in the cache, else by download."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from floorplan_env.catalogue.entries import file_of, is_catalogued
from floorplan_env.catalogue.origins import has_checksum, origins
from floorplan_env.errors import InputError, warn
from floorplan_env.files import StrPath, as_path, beside, cache_folder, write_verbatim


def data_folder() -> Path | None:
    """The folder that `FLOORPLAN_DATA` names, which is only ever read."""
    return as_path(folder) if (folder := os.environ.get("FLOORPLAN_DATA")) else None


def downloads_folder() -> Path:
    return cache_folder() / "data"


def folder_with(files: Sequence[str]) -> Path | None:
    """The first folder that holds them all, as readers look for companions beside a design."""
    own = data_folder()
    cache = downloads_folder()
    if own and all(os.path.isfile(own / file) for file in files):  # noqa: PTH113 (Path's raises)
        return own
    return cache if all(_is_intact(cache, file) for file in files) else None


def give_credit(file: str, credited: set[str]) -> None:
    """Print the file's credit and licence, unless `credited` already holds that notice."""
    if (notice := origins()[file].notice) not in credited:
        credited.add(notice)
        print(notice, file=sys.stderr, flush=True)


def fetch(files: Sequence[str], credited: set[str]) -> Path:
    """A folder that holds these files, after downloading any that no folder has."""
    own = data_folder()
    cache = downloads_folder()
    folder = folder_with(files)
    if own and not os.path.isdir(own):  # noqa: PTH112
        warn(f"FLOORPLAN_DATA is {own}, which is not a folder, so it is passed over")
    if folder == own and own:
        for file in (file for file in files if not _is_intact(own, file)):
            warn(f"{own / file}: differs from the published file, so results may not compare")
    if folder:
        return folder

    for file in (file for file in files if not _is_intact(cache, file)):
        with _caching(cache / file):
            (cache / file).parent.mkdir(parents=True, exist_ok=True)
            if own and _is_intact(own, file):
                write_verbatim(cache / file, (own / file).read_bytes())
                continue
            from floorplan_env.catalogue.download import address_of, download

            address = address_of(file)
            give_credit(file, credited)
            download(address, file, cache)
    return cache


def path_of(source: StrPath) -> Path:
    """The file behind a name such as `ct:ariane133/legalized.plc`. A path is left as it is."""
    if not is_catalogued(source):
        return as_path(source)
    entry, file = file_of(str(source))
    path = fetch(entry.files if file in entry.files else [file], set()) / file
    if entry.lacks and file == entry.variant and not beside(path, entry.lacks).exists():
        return _copy_with_new_aux(path, [Path(other).name for other in entry.files[1:]])
    return path


def published_paths(source: object) -> list[Path]:
    """Wherever the files behind a catalogue name may lie."""
    if not is_catalogued(source):
        return []
    entry, _ = file_of(str(source))
    folders = filter(None, (data_folder(), downloads_folder()))
    return [folder / file for folder in folders for file in entry.files + entry.placements]


def _copy_with_new_aux(aux: Path, names: list[str]) -> Path:
    """A copy of a placement set in the cache, with an `.aux` that lists only these files."""
    folder = cache_folder() / "sets" / aux.stem
    with _caching(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            write_verbatim(folder / name, aux.with_name(name).read_bytes())
        write_verbatim(folder / aux.name, f"RowBasedPlacement : {' '.join(names)}\n".encode())
    return folder / aux.name


@contextmanager
def _caching(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path}: not written: {error.strerror}; "
            "set FLOORPLAN_CACHE to a folder that can hold it"
        ) from None


def _is_intact(folder: Path, file: str) -> bool:
    return has_checksum(folder / file, origins()[file].checksum)
