"""Replays the log into versions, proposals and the policy, and verifies its hash chain."""

import json
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from floorplan_env import Intent
from floorplan_env.errors import InputError, suggestion
from planner_wrapper.intent.actors import Actor
from planner_wrapper.intent.database import LOCK, ORIGIN, DamageError, Database, LogRow, chained
from planner_wrapper.intent.effects import SlackEffect
from planner_wrapper.intent.policy import PolicyRule
from planner_wrapper.intent.records import (
    AuditEntry,
    Change,
    GateCheck,
    IntegrityReport,
    IntentProposal,
    IntentVersion,
)
from planner_wrapper.intent.state import IntentState
from planner_wrapper.intent.values import frozen

VERSIONED = ("store", "approve", "waive", "unwaive")
ACTIONS = (*VERSIONED, "propose", "evaluate", "reject", "policy", "reference", "refuse")
# Two writes within a tick of the file system's clock may leave the same stamp.
FINE_TICK = 0.025
COARSE_TICK = 2.1


class RuleOrigin(NamedTuple):
    """Who set a rule of the policy, and the hash of the version then in force."""

    actor: Actor
    version: str


class Ledger:
    """All that the log's entries add up to, kept in memory and brought up to date on each use."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._forget()

    def __reduce__(self) -> tuple[Any, ...]:
        return Ledger, (self.database,)

    def _forget(self) -> None:
        self.entries: list[AuditEntry] = []
        self.versions: list[IntentVersion] = []
        self.states = {ORIGIN: IntentState(self.database)}
        self.head = ORIGIN
        self.proposals: dict[str, IntentProposal] = {}
        self.rules: dict[tuple[str, str | None], PolicyRule] = {}
        self.rule_origins: dict[tuple[str, str | None], RuleOrigin] = {}
        self.reference: dict[str, str] = {}
        self._seen_stamp: object = None
        self._seen_since = 0.0
        self._cached_head: tuple[object, Intent] | None = None

    @property
    def state(self) -> IntentState:
        return self.states[self.head]

    @property
    def last(self) -> str:
        """The hash of the last entry, which need not be a version."""
        return self.entries[-1].hash if self.entries else ORIGIN

    def head_intent(self) -> Intent:
        """The head's intent, for the price of one `stat` while the file stays as it is.

        It is cached only once the file's stamp has lasted a tick, as until then another write
        could leave the same stamp.
        """
        stamp = self.database.stamp()
        if cached := self._cached_head:  # read once, as another thread may clear it
            cached_stamp, intent = cached
            if cached_stamp == stamp:
                return intent
        with LOCK:
            stamp = self.database.stamp()
            now = time.monotonic()
            if stamp != self._seen_stamp:
                self._seen_stamp = stamp
                self._seen_since = now
            intent = self.sync().state.intent(self.head)
            if stamp:
                modified_ns, _, _ = stamp
                tick = FINE_TICK if modified_ns % 10**9 else COARSE_TICK
                if now - self._seen_since > tick:
                    self._cached_head = stamp, intent
            return intent

    def sync(self) -> "Ledger":
        """Replay the entries that others have added. A broken chain is refused."""
        with self.database.transaction():
            rows = self.database.rows(len(self.entries))
            if self.entries and not (rows and rows.pop(0).hash == self.last):
                raise DamageError(self.database.path, "it was replaced or cut short while open")
            for row in rows:
                if problem := chain_fault(row, len(self.entries), self.last):
                    raise DamageError(self.database.path, problem)
                self._replay(row)
            if self.database.written() != len(self.entries):
                raise DamageError(self.database.path, "its last entries were deleted")
        return self

    @contextmanager
    def reading(self) -> Iterator["Ledger"]:
        with self.database.transaction():
            yield self.sync()

    @contextmanager
    def writing(self) -> Iterator["Ledger"]:
        """A transaction in which all that is appended is written, or none of it."""
        with LOCK:
            count = None
            try:
                with self.database.transaction(writing=True):
                    count = len(self.sync().entries)
                    yield self
            except BaseException:
                if count not in (None, len(self.entries)):
                    self._forget()
                raise

    def append(
        self,
        actor: Actor,
        action: str,
        details: dict[str, Any],
        proposal_id: str | None = None,
        reason: str = "",
        diff: Iterable[Change] = (),
    ) -> AuditEntry:
        """Write an entry, chained to the last, and apply it."""
        now = max([datetime.now(UTC), *(entry.timestamp for entry in self.entries[-1:])])
        fields = {
            "time": now.isoformat(timespec="microseconds"),
            "actor": actor,
            "action": action,
            "proposal_id": proposal_id,
            "reason": reason,
            "diff": list(diff),
            "details": details,
        }
        record = json.dumps(fields, allow_nan=False).encode()
        row = LogRow(len(self.entries) + 1, record, chained(self.last, record))
        self.database.append(row)
        self._replay(row)
        return self.entries[-1]

    def resolve_hash(self, given: Any) -> str:
        """The hash of a version, from the start of it. None is the head."""
        if given is None:
            return self.head
        prefix = checked_prefix(given.hash if isinstance(given, IntentVersion) else given)
        if prefix in self.states:
            return prefix
        found = [known for known in self.states if known.startswith(prefix)]
        if len(found) != 1:
            many = "several versions begin" if found else "no version begins"
            raise InputError(f"{many} with {prefix}; floorplan intent history lists their hashes")
        return found[0]

    def proposal(self, key: Any) -> IntentProposal:
        if not isinstance(key, str) or key not in self.proposals:
            raise InputError(
                f"no proposal is named {key!r:.60}{suggestion(str(key), list(self.proposals))}; "
                "floorplan intent proposals lists them"
            )
        return self.proposals[key]

    def _replay(self, row: LogRow) -> None:
        try:
            entry = _entry(row)
            if entry.action not in ACTIONS:
                raise KeyError(entry.action)
            entry = replace(entry, citation=self._citation(entry))
            self._apply(entry, entry.details)
        except (ValueError, LookupError, TypeError):
            raise InputError(
                f"{self.database.path}: entry {row.number} is of an unknown form; "
                "upgrade floorplan-env"
            ) from None
        self.entries.append(entry)

    def _citation(self, entry: AuditEntry) -> str | None:
        """The status of the proposal that a stored file cites, or `claim` if there is none."""
        action = entry.details.get("attempt") if entry.action == "refuse" else entry.action
        if action != "store" or entry.proposal_id is None:
            return None
        proposal = self.proposals.get(entry.proposal_id)
        return proposal.status if proposal else "claim"

    def _apply(self, entry: AuditEntry, details: dict[str, Any]) -> None:
        key = str(entry.proposal_id)
        action = entry.action
        who = {
            name: getattr(entry, name) for name in ("actor", "actor_name", "timestamp", "reason")
        }
        if entry.version:
            state = self.state.after(action, details)
            version = IntentVersion(
                hash=entry.hash,
                parent=self.head,
                name=details["name"],
                action=action,
                proposal_id=entry.proposal_id,
                diff=entry.diff,
                _details=entry._details,
                _state=state,
                citation=entry.citation,
                **who,
            )
            self.versions.append(version)
            self.states[entry.hash] = state
            self.head = entry.hash
            self._cached_head = None
        if action == "propose":
            impact = json.dumps(details.pop("impact_analysis"))
            stated = {name: frozen(value) for name, value in details.items()}
            self.proposals[key] = IntentProposal(key, **stated, **who, _impact=impact)
        elif action == "evaluate":
            checks = tuple(map(GateCheck._make, details["checks"]))
            effects = tuple(SlackEffect(*row) for row in frozen(details["effects"]))
            self.proposals[key] = replace(self.proposals[key], checks=checks, effects=effects)
        elif action in ("approve", "reject"):
            self.proposals[key] = replace(
                self.proposals[key],
                status="approved" if entry.version else "rejected",
                decided_by=str(Actor(entry.actor, entry.actor_name)),
                decision=entry.reason,
                version=entry.version,
            )
        elif action == "policy":
            rule = PolicyRule(**details, owner=entry.actor_name)
            self.rules.pop((rule.constraint, rule.target), None)
            if rule.limits:
                self.rules[rule.constraint, rule.target] = rule
            origin = RuleOrigin(Actor(entry.actor, entry.actor_name), self.head)
            self.rule_origins[rule.constraint, rule.target] = origin
        elif action == "reference":
            self.reference = details["blobs"]


def _entry(row: LogRow) -> AuditEntry:
    fields = json.loads(row.record)
    actor = Actor(*fields["actor"])
    return AuditEntry(
        number=row.number,
        hash=row.hash,
        timestamp=datetime.fromisoformat(fields["time"]),
        actor=actor.kind,
        actor_name=actor.name,
        action=fields["action"],
        proposal_id=fields["proposal_id"],
        reason=fields["reason"],
        diff=tuple(map(Change._make, frozen(fields["diff"]))),
        version=row.hash if fields["action"] in VERSIONED else None,
        _details=json.dumps(fields["details"]),
    )


def chain_fault(row: LogRow, before: int, previous: str) -> str | None:
    """What is wrong with the row that follows entry `before`, whose hash is `previous`."""
    if row.number != before + 1:
        return f"entry {before + 1} is missing"
    if row.hash != chained(previous, row.record):
        return f"entry {row.number} was altered or moved"
    return None


def checked_prefix(given: Any) -> str:
    if not isinstance(given, str) or not re.fullmatch("[0-9a-fA-F]{4,64}", given.strip()):
        raise InputError(f"hash is {given!r:.80}; give a hash, or at least its first 4 digits")
    return given.strip().lower()


def verify_database(database: Database, known: str | None) -> IntegrityReport:
    """Check every entry and stored file afresh, and that the log holds the hash `known`."""
    wanted = "" if known is None else checked_prefix(known)
    problems = []
    hashes = [ORIGIN]
    digests = set()
    before = 0
    try:
        with database.transaction() as connection:
            if (found := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                problems.append(f"the file is damaged ({found})")
            for row in database.rows(-(2**63)):
                if problem := chain_fault(row, before, hashes[-1]):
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
    return IntegrityReport(tuple(problems), len(hashes) - 1, hashes[-1])
