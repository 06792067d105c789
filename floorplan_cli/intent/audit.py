"""The `intent` commands that look back: `history`, `diff`, `audit` and `verify`."""

from typing import Annotated

from typer import Argument, Exit, Option

from floorplan_cli.intent.options import SHORT, brief, print_changes, when, who
from floorplan_cli.options import Json, StorePath, open_store
from floorplan_cli.output import FAILED, print_fields, print_json, print_table, tell


def history(
    name: Annotated[
        str | None, Argument(help="sdc, upf, mmmc, floorplan or waivers.", show_default="all")
    ] = None,
    *,
    path: StorePath,
    since: Annotated[str | None, Option(metavar="HASH", help="Only after this version.")] = None,
    as_json: Json = False,
) -> None:
    """List the versions, oldest first."""
    found = open_store(path).history(name, since)
    if as_json:
        print_json(found.summary())
        return
    rows = (
        [
            v.hash[:SHORT],
            when(v.timestamp),
            who(v.actor, v.actor_name),
            v.action,
            v.name,
            _cited(v.proposal_id, v.citation),
            brief(v.diff),
        ]
        for v in found.versions
    )
    print_table(["hash", "when", "who", "action", "name", "proposal", "changes"], rows, words=7)


def diff(
    old: Annotated[
        str | None, Argument(help="A version's hash.", show_default="the one before the head")
    ] = None,
    new: Annotated[str | None, Argument(help="Another's.", show_default="the head")] = None,
    *,
    path: StorePath,
    as_json: Json = False,
) -> None:
    """Compare two versions by meaning."""
    changes = open_store(path).diff(old, new)
    if as_json:
        print_json({"diff": [change._asdict() for change in changes]})
    else:
        print_changes(changes)


def audit(
    path: StorePath,
    since: Annotated[
        str | None, Option(metavar="TIME", help="Such as 2026-03-01, or 2026-03-01T14:30Z.")
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Likewise.")] = None,
    proposal_id: Annotated[
        str | None, Option("--proposal-id", "--proposal", help="Only this proposal's entries.")
    ] = None,
    actor: Annotated[str | None, Option(help="Only this kind of actor, or this name.")] = None,
    action: Annotated[str | None, Option(help="Only this action, such as approve.")] = None,
    as_json: Json = False,
) -> None:
    """List every change, decision and refusal: who, when, what and why."""
    entries = open_store(path).audit(
        since=since, until=until, proposal_id=proposal_id, actor=actor, action=action
    )
    if as_json:
        print_json({"entries": [entry.summary() for entry in entries]})
        return
    rows = (
        [
            e.hash[:SHORT],
            when(e.timestamp),
            who(e.actor, e.actor_name),
            e.action,
            _cited(e.proposal_id, e.citation),
            brief(e.diff),
            e.reason,
        ]
        for e in entries
    )
    print_table(["hash", "when", "who", "action", "proposal", "what", "why"], rows, words=7)


def verify(
    path: StorePath,
    known: Annotated[
        str | None,
        Option(metavar="HASH", help="A hash that you kept elsewhere, which the log must hold."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check the hash chain and every stored file. The exit status is 1 if any was changed."""
    from planner_wrapper.intent.database import Database
    from planner_wrapper.intent.ledger import verify_database

    result = verify_database(Database(path), known)  # even of a file that is too damaged to open
    for problem in result.problems:
        tell(f"problem: {problem}")
    if as_json:
        print_json(result.summary())
    else:
        intact = "yes" if result else "NO"
        print_fields({"intact": intact, "entries": f"{result.entries:,}", "last": result.last})
    if not result:
        raise Exit(FAILED)


def _cited(proposal_id: str | None, citation: str | None) -> str:
    return f"{proposal_id} ({citation})" if citation else proposal_id or ""
