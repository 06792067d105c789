"""All that an agent may do with a store: read it, and propose."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import floorplan_env as fe
from floorplan_env.errors import InputError, check_choice
from planner_wrapper.intent import reduction
from planner_wrapper.intent.actors import Actor, actor_of
from planner_wrapper.intent.database import DamageError
from planner_wrapper.intent.diff import diff_states
from planner_wrapper.intent.files import StoredFile, name_of
from planner_wrapper.intent.ledger import ACTIONS, Ledger, verify_database
from planner_wrapper.intent.policy import PolicyRule
from planner_wrapper.intent.proposing import MAX_TEXT, ProposalRequest, submit
from planner_wrapper.intent.records import (
    AuditEntry,
    Change,
    Completeness,
    IntegrityReport,
    IntentProposal,
    VersionHistory,
)
from planner_wrapper.intent.state import IntentState

STATUSES = ("pending", "approved", "rejected")


class IntentView:
    """An agent's handle on a store, from `IntentStore.for_agent`. It reads and proposes.

    Any `hash` may be the start of one, and None is the head.
    """

    def __init__(self, ledger: Ledger, agent: Actor | None) -> None:
        self._ledger = ledger
        self._agent = agent

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._ledger.database.path}>"

    @property
    def path(self) -> Path:
        """The store's file."""
        return self._ledger.database.path

    @property
    def head(self) -> str:
        """The hash of the latest version. That of an empty store is all zeros."""
        return self._at(None)[0]

    def intent(self, hash: str | None = None) -> fe.Intent:
        """A version as a frozen value. While the head is unchanged, it is the same object."""
        if hash is None:
            return self._ledger.head_intent()
        found, state = self._at(hash)
        return state.intent(found)

    def content(self, name: str, hash: str | None = None) -> bytes:
        """A file's bytes as they were stored."""
        return self._file(name, hash).content()

    def sourced(self, name: str, hash: str | None = None) -> dict[str, bytes]:
        """The bytes of the files that a stored file sourced or named, by path."""
        return self._file(name, hash).sourced()

    def history(self, name: str | None = None, since: str | None = None) -> VersionHistory:
        """The versions that changed one file or its overlays, or all, after the version `since`."""
        name = name if name in (None, "waivers") else name_of(name)
        with self._ledger.reading() as ledger:
            start = 0 if since is None else list(ledger.states).index(ledger.resolve_hash(since))
            later = ledger.versions[start:]
        return VersionHistory(
            name, tuple(version for version in later if name in (None, version.name))
        )

    def diff(self, old: str | None = None, new: str | None = None) -> tuple[Change, ...]:
        """What differs in meaning, whatever the text. With no `old`, from the version before."""
        found, after = self._at(new)
        if old is None:
            old = next((v.parent for v in self.history().versions if v.hash == found), found)
        return diff_states(self._at(old)[1], after)

    def check_completeness(self, hash: str | None = None) -> Completeness:
        """Which corners lack clocks, port delays, a drive or a load, and what goes unchecked.

        The corners are the MMMC file's active views, or else the floorplan file's, or else one
        called `default`.
        """
        found, state = self._at(hash)
        modes = {corner.name: corner.mode.name for corner in state.current.constraints.corners}

        def rows(waived: bool) -> list[dict[str, Any]]:
            return [
                {"corner": corner, "missing": own}
                for corner, items in state.gaps.items()
                if (own := [item for item in items if ((corner, item) in state.waivers) == waived])
            ]

        waivers = state.unchecked_waivers
        unchecked = [
            {"key": one.key, "message": one.message, "waived": one.is_waived(waivers)}
            for one in state.current.unchecked
        ]
        return Completeness(
            found, modes, rows(waived=False), rows(waived=True), unchecked, list(waivers)
        )

    def propose(
        self,
        constraint: str,
        new_value: Any,
        reason: str,
        proposal_id: str | None = None,
        *,
        current_value: Any = None,
        impact_analysis: Any = None,
        actor: str | None = None,
        clock: str | None = None,
        target: str | None = None,
        mode: str | None = None,
        placement: fe.Placement | None = None,
    ) -> IntentProposal:
        """Ask for a change. The gate rejects it, the policy approves it, or it is left pending.

        A bare number is in ns, MHz or mW, and text may have a unit, as `1200ps` does. `+5%` counts
        from the current value, and `none` removes a limit. Name the `clock` if there are several,
        and the `mode` if the value differs between modes.

        The gate makes these checks now, and again on approval:

        - `well_formed`: names, units and values are right, and something would change. Otherwise
          this is an error, and no proposal is made.
        - `not_stale`: the value is `current_value`, and neither it nor the file that states it has
          changed since.
        - `no_less_complete`: no corner would gain a gap.
        - `within_bounds`: the value keeps every rule of the policy.

        It measures the `effects` on slack, violations and the verdict, on the owner's reference and
        on `placement`. A proposal that contradicts either design is an error. Nothing relies on
        `impact_analysis`.
        """
        if self._agent and actor is not None and actor_of(actor, "agent") != self._agent:
            raise InputError(f"this handle acts as {self._agent}; leave out actor")
        who = self._agent or actor_of(actor, "agent")
        request = ProposalRequest(
            constraint, new_value, current_value, clock, target, mode, impact_analysis, placement
        )
        check_id_and_reason(proposal_id, reason)
        with self._logging_refusals(who, "propose", proposal_id):
            return submit(self._ledger, who, request, proposal_id, reason)

    def proposal(self, proposal_id: str) -> IntentProposal:
        """One proposal, with its present status."""
        with self._ledger.reading() as ledger:
            return ledger.proposal(proposal_id)

    def proposals(self, status: str | None = None) -> tuple[IntentProposal, ...]:
        """The proposals: all, or those that are `pending`, `approved` or `rejected`."""
        if status is not None:
            check_choice("status", status, STATUSES)
        with self._ledger.reading() as ledger:
            return tuple(one for one in ledger.proposals.values() if status in (None, one.status))

    def policy(self) -> tuple[PolicyRule, ...]:
        """The owner's rules."""
        with self._ledger.reading() as ledger:
            return tuple(ledger.rules.values())

    def audit(
        self,
        *,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        proposal_id: str | None = None,
        actor: str | None = None,
        action: str | None = None,
    ) -> tuple[AuditEntry, ...]:
        """The log, oldest first. Both times are included, and one without a zone is local."""
        start = _moment("since", since)
        end = _moment("until", until)
        if action is not None:
            check_choice("action", action, ACTIONS)
        with self._ledger.reading() as ledger:
            return tuple(
                entry
                for entry in ledger.entries
                if (start is None or start <= entry.timestamp)
                and (end is None or entry.timestamp <= end)
                and (actor is None or actor in _names_of_actor(entry))
                and proposal_id in (None, entry.proposal_id)
                and action in (None, entry.action)
            )

    def verify(self, known: str | None = None) -> IntegrityReport:
        """Check every entry and stored file, and that the log still holds the hash `known`."""
        return verify_database(self._ledger.database, known)

    def reduce(
        self,
        placements: fe.Design | fe.Placement | Iterable[fe.Placement],
        mode: str = "representative",
        *,
        hash: str | None = None,
        priorities: Mapping[str, float] | None = None,
        correlation: float = reduction.CORRELATION,
        seed: int = 0,
    ) -> reduction.Reduction:
        """Choose the corners for a search to time: `worst-case`, `representative` or `full`.

        `worst-case` keeps the corner with the least worst slack on average, and `full` keeps all.
        `representative` groups corners that time the same endpoints, with slacks that correlate by
        at least `correlation`. A corner of twice the mean priority allows half that distance from
        1. From each group it keeps the corner of highest priority and least slack.

        Every other placement chooses, and the rest measure the error. A design stands for 16 random
        scatterings of its macros.
        """
        intent = self.intent(hash)
        return reduction.reduce_corners(
            intent, placements, mode, priorities or {}, correlation, seed
        )

    def _at(self, hash: str | None) -> tuple[str, IntentState]:
        with self._ledger.reading() as ledger:
            found = ledger.resolve_hash(hash)
            return found, ledger.states[found]

    def _file(self, name: str, hash: str | None) -> StoredFile:
        found, state = self._at(hash)
        name = name_of(name)
        if name not in state.files:
            raise InputError(f"the version {found[:12]} has no {name} file; store one")
        return state.files[name]

    @contextmanager
    def _logging_refusals(
        self, who: Actor, attempt: str, proposal_id: str | None
    ) -> Iterator[None]:
        """Log the `InputError` with which an attempt is refused, and raise it again."""
        try:
            yield
        except InputError as error:
            if not isinstance(error, DamageError):
                with self._ledger.writing() as ledger:
                    ledger.append(who, "refuse", {"attempt": attempt}, proposal_id, str(error))
            raise


def check_id_and_reason(proposal_id: Any, reason: Any) -> None:
    plain = isinstance(proposal_id, str) and proposal_id.isprintable() and proposal_id.strip()
    if proposal_id is not None and not (plain and len(proposal_id) <= 200):
        raise InputError(f"proposal_id is {proposal_id!r:.60}; give a name of up to 200 characters")
    if not isinstance(reason, str) or len(reason) > MAX_TEXT:
        raise InputError(f"reason is {reason!r:.60}; give text of up to {MAX_TEXT:,} characters")


def _names_of_actor(entry: AuditEntry) -> tuple[str, ...]:
    return entry.actor, entry.actor_name, f"{entry.actor}:{entry.actor_name}"


def _moment(what: str, given: Any) -> datetime | None:
    try:
        moment = given if isinstance(given, datetime | None) else datetime.fromisoformat(given)
        return moment and moment.astimezone()
    except (ValueError, TypeError, OverflowError):
        raise InputError(
            f"{what} is {given!r:.60}; give a time such as 2026-03-01 or 2026-03-01T14:30Z"
        ) from None
