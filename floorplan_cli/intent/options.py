"""What the `intent` commands share: their options, their store, and how they print."""

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from floorplan_cli.output import print_fields, print_json, print_table

if TYPE_CHECKING:
    from planner_wrapper import IntentVersion
    from planner_wrapper.intent.records import Change

SHORT = 12  # digits of a hash

Hash = Annotated[
    str | None,
    Argument(
        metavar="[HASH]", help="A version, by the start of its hash.", show_default="the head"
    ),
]
Who = Annotated[
    str | None,
    Option(
        "--actor",
        metavar="KIND[:NAME]",
        help="Who acts: agent, user or script, as in user:ada.",
        show_default="the user who is logged in",
    ),
]
Reason = Annotated[str, Option(help="Why, for the audit log.", show_default=False)]


def when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def who(kind: str, name: str) -> str:
    return kind if kind == name else f"{kind}:{name}"


def brief(diff: tuple["Change", ...]) -> str:
    """The first change, and how many more there are."""
    more = f", and {len(diff) - 1:,} more" if len(diff) > 1 else ""
    return f"{diff[0]!s:.100}{more}" if diff else ""


def print_changes(diff: Iterable["Change"]) -> None:
    from planner_wrapper.intent.values import shown

    if rows := [[c.kind, c.what, shown(c.before), shown(c.after)] for c in diff]:
        print_table(["kind", "what", "before", "after"], rows, words=4)
    else:
        print("No change in meaning.")


def print_version(version: "IntentVersion", as_json: bool) -> None:
    if as_json:
        print_json(version.summary())
        return
    changes = brief(version.diff) or "none in meaning"
    print_fields({"hash": version.hash, "name": version.name, "changes": changes})
