"""Who published each file, and where."""

import hashlib
import tomllib
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

GITHUB = "https://raw.githubusercontent.com"
GITHUB_LFS = "https://media.githubusercontent.com/media"
_GIT_BLOB_DIGITS = 40


class Origin(NamedTuple):
    checksum: str  # as `has_checksum` takes it
    repository: str
    commit: str
    within: str  # the file's path in the repository
    licence: str
    credit: str
    in_lfs: bool = False

    @property
    def address(self) -> str:
        host = GITHUB_LFS if self.in_lfs else GITHUB
        return f"{host}/{self.repository}/{self.commit}/{quote(self.within)}"

    @property
    def notice(self) -> str:
        return f"Credit: {self.credit}. From github.com/{self.repository}; licence: {self.licence}."


@cache
def origins() -> dict[str, Origin]:
    """The origin of every file, by its path in a data folder."""
    table = tomllib.loads((files(__package__) / "origins.toml").read_text("utf-8"))
    return {
        f"{row['folder']}/{name}": Origin(
            checksum,
            row["repository"],
            row["commit"],
            f"{row['within']}/{name}",
            row["licence"],
            row["credit"],
            row.get("in_lfs", False),
        )
        for row in table["origins"]
        for name, checksum in (row["sha256"] | row.get("git_blob", {})).items()
    }


def has_checksum(path: Path, checksum: str) -> bool:
    """Whether the file is there, with this SHA-256 or this id as a Git blob."""
    try:
        if len(checksum) == _GIT_BLOB_DIGITS:
            digest = hashlib.sha1(b"blob %d\0" % path.stat().st_size)
        else:
            digest = hashlib.sha256()
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, lambda: digest).hexdigest() == checksum
    except OSError:
        return False
