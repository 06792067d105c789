"""Who acts: an agent, a user or a script, by name. Actors are declared, not authenticated."""

import getpass
from typing import Any, NamedTuple

from floorplan_env.errors import InputError

KINDS = ("agent", "user", "script")
MAX_NAME = 200


class Actor(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return self.kind if self.kind == self.name else f"{self.kind}:{self.name}"

    def is_also(self, other: "Actor") -> bool:
        """Whether both have the same name, so that a change of kind makes no second person."""
        return self.name.casefold() == other.name.casefold()


GATE = Actor("script", "gate")
POLICY = Actor("script", "policy")


def is_actor(text: str) -> bool:
    return text.partition(":")[0].strip().lower() in KINDS


def actor_of(text: Any, usual: str) -> Actor:
    """Parse `KIND:NAME`, a kind alone, or the name of an actor of the `usual` kind."""
    text = usual if text is None else text
    if isinstance(text, str) and text.strip() and text.isprintable() and len(text) <= MAX_NAME:
        if is_actor(text):
            kind, _, name = text.partition(":")
            kind = kind.strip().lower()
            return Actor(kind, name.strip() or (_login() if kind == "user" else kind))
        if ":" not in text:
            return Actor(usual, text.strip())
    raise InputError(
        f"actor is {text!r:.60}; give agent, user or script, perhaps with a name, as in user:ada"
    )


def actor_of_source(source: Any) -> Actor:
    """Who stores a file from this source. One that names no actor is a script, never a user."""
    if isinstance(source, str) and is_actor(source):
        return actor_of(source, "script")
    name = "".join(filter(str.isprintable, str(source))).strip()
    return Actor("script", name[:MAX_NAME] or "script")


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "user"
