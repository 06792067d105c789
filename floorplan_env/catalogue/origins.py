"""Who published each file, and where."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import NamedTuple
from urllib.parse import quote

GITHUB = "https://raw.githubusercontent.com"


class Origin(NamedTuple):
    sha256: str
    repository: str
    commit: str
    within: str  # the file's path in the repository
    licence: str
    credit: str

    @property
    def address(self) -> str:
        return f"{GITHUB}/{self.repository}/{self.commit}/{quote(self.within)}"

    @property
    def notice(self) -> str:
        return f"Credit: {self.credit}. From github.com/{self.repository}; licence: {self.licence}."


@cache
def origins() -> dict[str, Origin]:
    """The origin of every file, by its path in a data folder."""
    table = tomllib.loads((files(__package__) / "origins.toml").read_text("utf-8"))
    return {
        f"{row['folder']}/{name}": Origin(
            sha256,
            row["repository"],
            row["commit"],
            f"{row['within']}/{name}",
            row["licence"],
            row["credit"],
        )
        for row in table["origins"]
        for name, sha256 in row["sha256"].items()
    }
