"""A check of the whole file, which trusts nothing that was read before."""

import json
from contextlib import suppress

from planner_wrapper.intent.database import ORIGIN, DamageError, Database
from planner_wrapper.intent.ledger import checked_prefix, fault_of
from planner_wrapper.intent.records import Verification


def verified(database: Database, known: str | None) -> Verification:
    wanted = "" if known is None else checked_prefix(known)
    problems, hashes, digests, before = [], [ORIGIN], set(), 0
    try:
        with database.transaction() as connection:
            if (found := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                problems.append(f"the file is damaged ({found})")
            for row in database.rows(-(2**63)):
                if problem := fault_of(row, before, hashes[-1]):
                    problems.append(problem)
                with suppress(ValueError, LookupError, TypeError, AttributeError):
                    digests |= set(map(str, json.loads(row.record)["details"]["blobs"].values()))
                hashes.append(row.hash)
                before = row.number
            if database.written() != before:
                problems.append(f"the entries after {before} were deleted")
            for digest in sorted(digests):
                try:
                    database.get(digest)
                except DamageError as error:
                    problems.append(error.problem)
    except DamageError as error:
        problems.append(error.problem)
    if not any(own.startswith(wanted) for own in hashes):
        problems.append(f"no entry has the hash {wanted}, so the log was cut short or rewritten")
    return Verification(tuple(problems), len(hashes) - 1, hashes[-1])
