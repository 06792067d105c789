"""What the store hands out. All of it is frozen, and can be pickled."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from planner_wrapper.intent.effects import SlackEffect
from planner_wrapper.intent.overlays import Overlay
from planner_wrapper.intent.state import IntentState
from planner_wrapper.intent.values import Value, shown


class Change(NamedTuple):
    """One difference in meaning. A value is None where it is absent."""

    kind: str  # "constraint", "goal", "model", "gap" or "waiver"
    what: str
    before: Value
    after: Value

    def __str__(self) -> str:
        return f"{self.what}: {shown(self.before)} -> {shown(self.after)}"


@dataclass(frozen=True)
class AuditEntry:
    """One entry of the store's log: who did what, when and why.

    `actor` is agent, user or script. `action` is `store`, `propose`, `evaluate`, `approve`,
    `reject`, `waive`, `unwaive`, `policy`, `reference` or `refuse`. `hash` is the SHA-256 of the
    hash before it, a newline and the entry's JSON record. `version` is that hash, if the entry made
    a version.

    Where a stored file cites a `proposal_id`, `citation` is that proposal's status at the time, or
    `claim` if the store had no such proposal.
    """

    number: int
    hash: str
    timestamp: datetime
    actor: str
    actor_name: str
    action: str
    proposal_id: str | None
    reason: str
    diff: tuple[Change, ...]
    version: str | None
    _details: str = field(repr=False)
    citation: str | None = None

    @property
    def details(self) -> dict[str, Any]:
        """What is particular to the action."""
        return dict(json.loads(self._details))

    def summary(self) -> dict[str, Any]:
        return _summary(self) | {"details": self.details}


@dataclass(frozen=True)
class IntentVersion:
    """The whole intent after a change to the file `name`, or to its overlays or the waivers.

    Its `hash` covers the file, what that sourced, the given variables and the whole log before it.
    """

    hash: str
    parent: str
    timestamp: datetime
    name: str
    action: str
    actor: str
    actor_name: str
    proposal_id: str | None
    reason: str
    diff: tuple[Change, ...] = field(repr=False)
    _details: str = field(repr=False)
    _state: IntentState = field(repr=False, compare=False)
    citation: str | None = None  # as in `AuditEntry`

    @property
    def content(self) -> bytes | None:
        """The bytes of the file `name` in this version. No overlay changes them."""
        file = self._state.files.get(self.name)
        return file.content() if file else None

    @property
    def metadata(self) -> dict[str, Any]:
        return dict(json.loads(self._details).get("metadata", {}))

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(json.loads(self._details).get("warnings", ()))

    def summary(self) -> dict[str, Any]:
        return _summary(self) | {"metadata": self.metadata, "warnings": self.warnings}


@dataclass(frozen=True)
class VersionHistory:
    """The versions that changed the file `name`, or all versions, oldest first."""

    name: str | None
    versions: tuple[IntentVersion, ...]

    def summary(self) -> dict[str, Any]:
        return {"name": self.name, "versions": [version.summary() for version in self.versions]}


class GateCheck(NamedTuple):
    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class IntentProposal:
    """A request to change the intent. It is `pending`, `approved` as `version`, or `rejected`.

    It shows the status at the time that it was fetched. `base` is the version that it was made
    against. With no `effects`, slack was not measured.
    """

    proposal_id: str
    constraint: str
    kind: str  # "constraint" or "goal"
    target: str | None
    mode: str | None
    current_value: Value
    new_value: Value
    unit: str
    reason: str
    actor: str
    actor_name: str
    timestamp: datetime
    base: str
    _impact: str = field(repr=False)
    status: str = "pending"
    checks: tuple[GateCheck, ...] = ()
    effects: tuple[SlackEffect, ...] = ()
    decided_by: str | None = None
    decision: str = ""
    version: str | None = None

    @property
    def impact_analysis(self) -> Any:
        """The proposer's own account, which nothing relies on."""
        return json.loads(self._impact)

    @property
    def _overlay(self) -> Overlay:
        return Overlay(self.constraint, self.target, self.mode, self.new_value)

    def summary(self) -> dict[str, Any]:
        return _summary(self) | {"impact_analysis": self.impact_analysis}


@dataclass(frozen=True)
class Completeness:
    """What a version's corners lack, and what it leaves unchecked.

    `missing` and `waived` hold rows such as `{"corner": "wc", "missing": ["input_delay"]}`.

    `unchecked` has the `key`, `message` and `waived` of each thing that the files state and no
    verdict checks. `waivers` are the kinds and keys that the owner accepts.
    """

    hash: str
    modes: dict[str, str]  # by corner
    missing: list[dict[str, Any]]
    waived: list[dict[str, Any]]
    unchecked: list[dict[str, Any]]
    waivers: list[str]

    @property
    def complete(self) -> bool:
        return not self.missing

    @property
    def unwaived(self) -> list[dict[str, Any]]:
        """The rows of `unchecked` that keep every verdict from being met."""
        return [row for row in self.unchecked if not row["waived"]]

    def summary(self) -> dict[str, Any]:
        return {"complete": self.complete} | vars(self)


@dataclass(frozen=True)
class IntegrityReport:
    """What `verify` found, which is true if nothing is wrong.

    Keep `last` elsewhere, to give as `known` next time.
    """

    problems: tuple[str, ...]
    entries: int
    last: str

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def summary(self) -> dict[str, Any]:
        return {"ok": self.ok} | vars(self)


def _summary(record: Any) -> dict[str, Any]:
    fields = {key: value for key, value in vars(record).items() if not key.startswith("_")}
    rows = {
        key: [row._asdict() for row in fields[key]]
        for key in ("diff", "checks", "effects")
        if key in fields
    }
    return fields | rows | {"timestamp": record.timestamp.isoformat()}
