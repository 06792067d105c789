"""Checks a request to waive gaps and unchecked things, and gives the details of its log entry."""

from collections.abc import Sequence
from typing import Any

from floorplan_env.errors import InputError, check_choice, suggestion
from floorplan_env.model.unchecked import KINDS
from planner_wrapper.intent.actors import Actor
from planner_wrapper.intent.state import IntentState
from planner_wrapper.readers import NEEDS


def waiver_details(
    state: IntentState, who: Actor, items: Sequence[str], corner: str | None, revoke: bool
) -> dict[str, Any]:
    """Each of the `items` is a gap, a kind of unchecked thing, or a key `kind:subject`."""
    if not items:
        raise InputError("nothing is named; floorplan intent check lists what can be waived")
    gaps = [item for item in items if item in NEEDS]
    keys = sorted({_key(item) for item in items if item not in NEEDS})
    if keys and who.kind != "user":
        raise InputError(f"only a user decides whether {keys[0]} may go unchecked; ask a person")
    if keys and corner is not None:
        raise InputError(f"a waiver of {keys[0]} holds in every corner; leave out corner")
    for key in keys:
        if not revoke and key in state.unchecked_waivers:
            raise InputError(f"{key} is already waived; see floorplan intent check")
        if revoke and key not in state.unchecked_waivers:
            raise InputError(
                f"no waiver is named {key}{suggestion(key, list(state.unchecked_waivers))}; "
                "floorplan intent check lists them"
            )
    rows = _gap_rows(state, gaps, corner, revoke) if gaps else []
    return {"name": "waivers", "gaps": rows, "unchecked": keys}


def _key(item: str) -> str:
    key = item.strip()
    if key.startswith("[") and key.endswith("]"):  # as a verdict prints it
        key = key[1:-1]
    kind, colon, subject = key.partition(":")
    if kind not in KINDS:
        waivable = [name for name, one in KINDS.items() if one.waivable]
        raise InputError(
            f"{kind!r:.60} is no gap and no kind of unchecked thing"
            f"{suggestion(kind, [*NEEDS, *KINDS])}; give a gap ({', '.join(NEEDS)}), a kind "
            f"({', '.join(waivable)}) or KIND:SUBJECT"
        )
    if not KINDS[kind].waivable:
        raise InputError(
            f"{kind} ({KINDS[kind].meaning}) cannot be waived, as a placeholder passes no check; "
            "supply the data with --lib or the floorplan file's [timing]"
        )
    if colon and not subject:
        raise InputError(f"{key!r} has no subject; give one, or {kind} for the whole kind")
    return key


def _gap_rows(
    state: IntentState, items: list[str], corner: str | None, revoke: bool
) -> list[tuple[str, str]]:
    """The pairs of a corner and a gap that the request changes."""
    action = "unwaive" if revoke else "waive"
    gaps = {(own, item) for own, lacking in state.gaps.items() for item in lacking}
    waived = {row for row in state.waivers if row[1] in NEEDS}
    choices = waived if revoke else gaps - waived
    if corner is not None:
        check_choice("corner", corner, sorted({*state.gaps, *(own for own, _ in choices)}))
    rows = sorted(row for row in choices if corner in (None, row[0]))
    if not rows:
        raise InputError(f"there is no gap to {action}; see floorplan intent check")
    for item in items:
        check_choice(f"the gap to {action}", item, sorted({own for _, own in rows}))
    return [row for row in rows if row[1] in items]
