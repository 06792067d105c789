"""The `intent` commands for files and their gaps: `store`, `show`, `check` and `waive`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from floorplan_bench.cli.intent.options import (
    FAILED,
    Hash,
    Reason,
    StorePath,
    Who,
    open_store,
    print_version,
)
from floorplan_bench.cli.intent.read import (
    Env,
    Prelude,
    TimeUnit,
    Variables,
    constraint_kind,
)
from floorplan_bench.cli.options import Json, pairs
from floorplan_bench.cli.output import print_fields, print_json, print_table, tell
from floorplan_env.errors import InputError, suggestion
from floorplan_env.files import kind_of, write_atomically

if TYPE_CHECKING:
    from planner_wrapper import IntentStore

_WARNINGS = 10


def store(
    words: Annotated[
        list[str],
        Argument(
            metavar="[NAME] FILE",
            help="NAME is sdc, upf, mmmc or floorplan. Without it, the file's extension or its "
            "commands choose.",
            show_default=False,
        ),
    ],
    path: StorePath,
    source: Annotated[
        str | None, Option(help="Where it came from.", show_default="the file's path")
    ] = None,
    proposal_id: Annotated[str | None, Option(help="A proposal or ticket behind it.")] = None,
    actor: Who = None,
    reason: Reason = "",
    env: Env = None,
    variables: Variables = None,
    prelude: Prelude = None,
    time_unit: TimeUnit = None,
    as_json: Json = False,
) -> None:
    """Evaluate a file and store it as a new version. This makes the store if there is none."""
    from planner_wrapper import IntentStore
    from planner_wrapper.intent.files import content_of, name_of

    if len(words) > 2:
        raise InputError("several files are named; store one at a time")
    file = Path(words[-1])
    content = content_of(file)
    if len(words) == 2:
        name = name_of(words[0])
    else:
        name = "floorplan" if kind_of(file) == ".toml" else constraint_kind(file, content)
    environment, values = pairs("--env", env), pairs("--set", variables)
    kept = IntentStore(path)
    version = kept.store(
        name,
        content,
        {"source": source or str(file.absolute()), "proposal_id": proposal_id},
        actor=actor,
        reason=reason,
        path=file,
        env=environment,
        variables=values,
        prelude=prelude or (),
        time_unit=time_unit,
    )
    print_version(version, as_json)
    _warn_of(kept.check_completeness(version.hash).missing)


def show(
    version: Hash = None,
    *,
    path: StorePath,
    name: Annotated[
        str | None, Option(help="Give the bytes of this file: sdc, upf, mmmc or floorplan.")
    ] = None,
    sourced: Annotated[
        str | None, Option(metavar="FILE", help="With --name: those of a file that it sourced.")
    ] = None,
    out: Annotated[Path | None, Option(help="Write the bytes here.")] = None,
    as_json: Json = False,
) -> None:
    """Say what a version holds, or give a stored file back byte for byte."""
    from planner_wrapper.intent.meaning import stated_facts
    from planner_wrapper.intent.values import shown

    kept = open_store(path)
    if name is not None:
        if as_json:
            raise InputError("a file's bytes are not JSON; leave out --json or --name")
        if out and out.exists() and out.samefile(path):
            raise InputError(f"{out}: is the store itself; name another file")
        _write(_bytes(kept, name, sourced, version), out)
        return
    if sourced or out:
        raise InputError("--sourced and --out are for one file; give --name")
    found, state = kept._at(version)
    files = {own: list(file.sourced()) for own, file in state.files.items()}
    facts = stated_facts(state)
    complete = kept.intent(found).complete
    if as_json:
        overlays = [overlay._asdict() for overlay, _ in state.overlays]
        parts = {"files": files, "overlays": overlays, "facts": facts}
        print_json({"hash": found, "complete": complete} | parts)
        return
    amended = (" of ".join(filter(None, overlay[:2])) for overlay, _ in state.overlays)
    print_fields(
        {
            "hash": found,
            "complete": "yes" if complete else "NO",
            "files": ", ".join(files) or "none",
            **{f"{own} sourced": ", ".join(names) for own, names in files.items() if names},
            "overlays": ", ".join(amended) or "none",
        }
    )
    print()
    rows = ([fact["kind"], fact["what"], shown(fact["value"])] for fact in facts)
    print_table(["kind", "what", "value"], rows, words=3)


def _bytes(kept: "IntentStore", name: str, sourced: str | None, version: str | None) -> bytes:
    if sourced is None:
        return kept.content(name, version)
    if sourced not in (files := kept.sourced(name, version)):
        raise InputError(
            f"the {name} file did not source {sourced!r}{suggestion(sourced, list(files))}; "
            "floorplan intent show lists what it did"
        )
    return files[sourced]


def _write(content: bytes, out: Path | None) -> None:
    if out is None:
        sys.stdout.buffer.write(content)
    else:
        write_atomically(out, content)
        tell(f"Wrote {out}")


def check(
    version: Hash = None,
    *,
    path: StorePath,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if anything is missing.")] = False,
    as_json: Json = False,
) -> None:
    """Check each corner for clocks, input and output delays, drive and load."""
    report = open_store(path).check_completeness(version)
    if as_json:
        print_json(report.summary())
    else:
        print_fields({"hash": report.hash, "complete": "yes" if report.complete else "NO"})
        print()
        columns = [
            {row["corner"]: ", ".join(row["missing"]) for row in rows}
            for rows in (report.missing, report.waived)
        ]
        rows = (
            [*pair, *(own.get(pair[0], "") for own in columns)] for pair in report.modes.items()
        )
        print_table(["corner", "mode", "missing", "waived"], rows, words=4)
    _warn_of(report.missing)
    if strict and not report.complete:
        raise Exit(FAILED)


def waive(
    items: Annotated[
        list[str],
        Argument(
            metavar="GAP...",
            help="clock, input_delay, output_delay, drive or load.",
            show_default=False,
        ),
    ],
    path: StorePath,
    reason: Reason,
    corner: Annotated[
        str | None, Option(help="Only in this corner.", show_default="all that lack it")
    ] = None,
    revoke: Annotated[bool, Option("--revoke", help="Take the waiver back.")] = False,
    actor: Who = None,
    as_json: Json = False,
) -> None:
    """Accept gaps, so that results no longer count as incomplete for them."""
    version = open_store(path).waive(items, reason, corner=corner, revoke=revoke, actor=actor)
    print_version(version, as_json)


def _warn_of(missing: list[dict[str, Any]]) -> None:
    for row in missing[:_WARNINGS]:
        tell(
            f"warning: the corner {row['corner']} lacks {', '.join(row['missing'])}, so results "
            "are marked incomplete; add them to the SDC, or waive them"
        )
    if len(missing) > _WARNINGS:
        tell(f"warning: {len(missing) - _WARNINGS} more corners have gaps")
