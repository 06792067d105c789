"""The names of a workspace's checkpoints, which are also the names of files."""

import re
from typing import Any

from floorplan_env.errors import InputError

_NAME = re.compile(r"\w[\w.+-]{0,59}")


def is_name(name: Any) -> bool:
    return isinstance(name, str) and _NAME.fullmatch(name) is not None


def checked_name(name: Any) -> str:
    if not is_name(name):
        raise InputError(
            f"{name!r:.80} cannot name a checkpoint; give up to 60 letters, digits and _ . + -, "
            "beginning with a letter or digit"
        )
    return str(name)


def checkpoint_of(snapshot: Any) -> str | None:
    """The name in `checkpoint:NAME`, or None for the current placement."""
    if snapshot is None or snapshot == "current":
        return None
    if not (isinstance(snapshot, str) and snapshot.startswith("checkpoint:")):
        raise InputError(
            f"design_snapshot is {snapshot!r:.60}; give 'current', or a name as in 'checkpoint:v3'"
        )
    return checked_name(snapshot.removeprefix("checkpoint:"))
