"""Reading whole files within the size limit, and writing them atomically."""

import os
import secrets
from itertools import product
from pathlib import Path

from floorplan_env.errors import InputError
from floorplan_env.limits import MAX_TEXT_BYTES

StrPath = str | os.PathLike[str]


def as_path(path: StrPath) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"{path!r} is not a path; give a string or a Path")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises for an unknown user)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path}: larger than 2 GiB, the limit; split or cluster the design")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line}: not UTF-8 text; save the file as UTF-8") from None


def name_of(path: Path) -> str:
    """A name for what a file holds: its stem, with `_` for each unprintable character."""
    return "".join(letter if letter.isprintable() else "_" for letter in path.stem)


def beside(path: Path, suffix: str) -> Path:
    """The file of the same name with `suffix` in any case, that of `path` first."""
    usual = path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)
    spellings = product(*({letter, letter.upper()} for letter in suffix))
    others = sorted(path.with_suffix("".join(letters)) for letters in spellings)
    return next((other for other in (usual, *others) if other.exists()), usual)


def required(path: Path, suffix: str, content: str) -> Path:
    if not (other := beside(path, suffix)).exists():
        raise InputError(f"{other}: missing, and it holds {content}; put it beside {path.name}")
    return other


def check_writable(path: Path) -> None:
    """Refuse a destination before long work goes into what it should hold."""
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        raise InputError(f"{path}: is a folder; name a file to write")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path}: its folder is missing or read-only; choose another")


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one move, so that a failure leaves the old file whole."""
    check_writable(path)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        try:
            with draft.open("xb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: not written: {error.strerror}; choose another path") from None
