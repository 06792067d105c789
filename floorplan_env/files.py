"""Reading whole files within the size limit, and writing them atomically."""

import gzip
import hashlib
import io
import os
import secrets
import zlib
from importlib import import_module
from itertools import product
from pathlib import Path
from types import ModuleType

from platformdirs import user_cache_dir

from floorplan_env.errors import InputError
from floorplan_env.limits import MAX_TEXT_BYTES

StrPath = str | os.PathLike[str]

# The `errors` of a format that prescribes no encoding. Its other bytes can be written back as read.
KEEP_BYTES = "surrogateescape"

# The name of each compression, and its module. Not every build of Python has lzma.
_COMPRESSIONS = {".gz": ("gzip", "gzip"), ".xz": ("xz", "lzma")}


def as_path(path: StrPath) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"{path!r} is not a path; give a string or a Path")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises for an unknown user)


def cache_folder() -> Path:
    """Where downloads and clusterings are kept."""
    return as_path(os.environ.get("FLOORPLAN_CACHE") or user_cache_dir("floorplan-env"))


def unzipped(path: Path) -> Path:
    """The path without any `.gz` or `.xz`."""
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path


def _codec(path: Path) -> ModuleType | None:
    """The module for the compression that the name ends in, if any."""
    if path.suffix.lower() not in _COMPRESSIONS:
        return None
    name, module = _COMPRESSIONS[path.suffix.lower()]
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"{path}: this Python was built without {module}; unpack the file with {name} -d"
        ) from None


def kind_of(path: Path) -> str:
    """The extension that chooses a file's format, in lower case."""
    name = unzipped(path).name.lower()
    return ".pb.txt" if name.endswith(".pb.txt") else Path(name).suffix


def placement_kind(path: Path) -> str:
    """`kind_of` a placement, where a solution of FloorSet's contest is not our own JSON."""
    is_solution = unzipped(path).name.lower().endswith(".floorset.json")
    return ".floorset.json" if is_solution else kind_of(path)


def read_bytes(path: Path) -> bytes:
    """A file's content, decompressed if its name ends in `.gz` or `.xz`."""
    codec = _codec(path)
    try:
        if _size(path, codec) > MAX_TEXT_BYTES:
            raise InputError(f"{path}: larger than 2 GiB, the limit; split or cluster the design")
        content: bytes = codec.decompress(path.read_bytes()) if codec else path.read_bytes()
    except _damage_errors(codec) as error:
        _refuse_lfs_pointer(path.read_bytes(), path)
        name, _ = _COMPRESSIONS[path.suffix.lower()]
        raise InputError(
            f"{path}: not a whole {name} file ({error}); copy it again, or if it is plain text, "
            f"take {path.suffix.lower()} off its name"
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    _refuse_lfs_pointer(content, path)
    return content


def read_head(path: Path, size: int) -> bytes:
    """At most `size` bytes of what `read_bytes` gives. A damaged file raises `OSError` too."""
    codec = _codec(path) if path.stat().st_size else None
    try:
        with codec.open(path) if codec else path.open("rb") as stream:
            return bytes(stream.read(size))
    except _damage_errors(codec) as error:
        name, _ = _COMPRESSIONS[path.suffix.lower()]
        raise OSError(0, f"not a whole {name} file ({error})") from None


def _damage_errors(codec: ModuleType | None) -> tuple[type[Exception], ...]:
    return gzip.BadGzipFile, getattr(codec, "LZMAError", zlib.error), EOFError


def _refuse_lfs_pointer(content: bytes, path: Path) -> None:
    if content.startswith(b"version https://git-lfs."):
        raise InputError(f"{path}: is a Git LFS pointer, not the file itself; run git lfs pull")


def _size(path: Path, codec: ModuleType | None) -> int:
    """The size after decompression, which stops once past the limit and keeps nothing."""
    if codec is None:
        return path.stat().st_size
    with codec.open(path) as stream:
        return int(stream.seek(MAX_TEXT_BYTES + 1))


def read_text(path: Path, errors: str = "strict") -> str:
    return decoded(read_bytes(path), path, errors)


def decoded(content: bytes, path: Path, errors: str = "strict") -> str:
    """Text without a byte-order mark, and with `\\n` for every kind of line end."""
    _refuse_lfs_pointer(content, path)
    if b"\0" in content[:4]:
        raise InputError(f"{path}: line 1: not UTF-8 text; save the file as UTF-8")
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors=errors).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line}: not UTF-8 text; save the file as UTF-8") from None


def name_of(path: Path) -> str:
    """A name for what a file holds: its stem, with `_` for each unprintable character."""
    return "".join(letter if letter.isprintable() else "_" for letter in unzipped(path).stem)


def exists(path: Path) -> bool:
    """`Path.exists` raises on a name that is too long, and in a folder that cannot be read."""
    return os.path.exists(path)  # noqa: PTH110


def beside(path: Path, suffix: str) -> Path:
    """The file of the same name with `suffix` in any case, that of `path` first, or compressed."""
    path = unzipped(path)
    usual = path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)
    spellings = product(*({letter, letter.upper()} for letter in suffix))
    others = sorted(path.with_suffix("".join(letters)) for letters in spellings)
    found = (Path(f"{other}{end}") for end in ("", *_COMPRESSIONS) for other in (usual, *others))
    return next((other for other in found if exists(other)), usual)


def required(path: Path, suffix: str, content: str) -> Path:
    """The file `beside` this one, or an error that says what `content` is missing."""
    if not exists(other := beside(path, suffix)):
        raise InputError(f"{other}: missing, and it holds {content}; put it beside {path.name}")
    return other


def check_writable(path: Path) -> None:
    """Refuse a destination before long work goes into what it should hold."""
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        raise InputError(f"{path}: is a folder; name a file to write")
    folder = next(filter(exists, Path(os.path.realpath(path)).parents), path.parent)
    if not os.path.isdir(folder):  # noqa: PTH112
        raise InputError(f"{path}: {folder} is not a folder; choose another")
    if not os.access(folder, os.W_OK):
        raise InputError(f"{path}: its folder is read-only; choose another")


def make_folder_for(path: Path) -> None:
    """Make any missing folders on the way to a file that is about to be written."""
    check_writable(path)
    try:
        Path(os.path.realpath(path)).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: not written: {error.strerror}; choose another path") from None


def with_checksum(content: bytes) -> bytes:
    """The content of a cache file, followed by its SHA-256."""
    return content + hashlib.sha256(content).digest()


def read_checked(path: Path) -> bytes | None:
    """What was given to `with_checksum`, or None if the file is missing or damaged."""
    try:
        whole = path.read_bytes()
    except OSError:
        return None
    content = whole[: -hashlib.sha256().digest_size]
    return content if with_checksum(content) == whole else None


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one move, so that a failure leaves the old file whole.

    A name that ends in `.gz` or `.xz` gets the content compressed. Missing folders are made.
    """
    if path.suffix.lower() == ".gz":
        content = gzip.compress(content, compresslevel=6, mtime=0)
    elif codec := _codec(path):
        content = codec.compress(content)
    write_verbatim(path, content)


def write_verbatim(path: Path, content: bytes) -> None:
    """`write_atomically`, for content that is already compressed if the name says so."""
    make_folder_for(path)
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
