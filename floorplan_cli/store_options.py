"""The `--store` option of the commands that work on an intent store, and opening that store."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from floorplan_env.files import StrPath

if TYPE_CHECKING:
    from planner_wrapper import IntentStore

StorePath = Annotated[
    Path, Option("--store", metavar="PATH", help="The store's file.", show_default=False)
]


def open_store(path: StrPath) -> "IntentStore":
    """Open a store that exists. Only `intent store` makes a new one."""
    from planner_wrapper import IntentStore

    return IntentStore(path, create=False)
