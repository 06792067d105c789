"""`IntentStore`, the owner's handle, which also stores files, decides proposals and sets rules."""

import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any, Protocol, runtime_checkable

import floorplan_env as fe
from floorplan_env.errors import InputError, warn
from floorplan_env.files import StrPath
from floorplan_env.model.checks import tuple_of
from planner_wrapper.intent import gate
from planner_wrapper.intent.actors import Actor, actor_of, actor_of_source
from planner_wrapper.intent.bounds import breaches
from planner_wrapper.intent.composition import has_unused_sdc
from planner_wrapper.intent.database import Database, digest_of
from planner_wrapper.intent.diff import diff_states
from planner_wrapper.intent.effects import placement_to_files
from planner_wrapper.intent.files import StoredFile, ingest_file, name_of
from planner_wrapper.intent.ledger import Ledger
from planner_wrapper.intent.overlay_retention import retained_overlays
from planner_wrapper.intent.overlays import SETTINGS
from planner_wrapper.intent.policy import PolicyRule
from planner_wrapper.intent.proposing import approve_proposal, evaluate_proposal, plain_data
from planner_wrapper.intent.records import Change, IntentProposal, IntentVersion
from planner_wrapper.intent.state import IntentState
from planner_wrapper.intent.values import quantity
from planner_wrapper.intent.view import IntentView, check_id_and_reason
from planner_wrapper.intent.waivers import waiver_details

MAX_BREACHES = 3  # in a message


class GateError(InputError):
    """A proposal no longer passes the gate, which has now rejected it."""


@runtime_checkable
class HasStore(Protocol):
    """A workspace."""

    @property
    def store(self) -> "IntentStore": ...


class IntentStore(IntentView):
    """Design intent in an append-only SQLite file, which is made if it is missing and `create`.

    An `actor` is `agent`, `user` or `script`, perhaps with a name, as in `user:ada`. Here it is by
    default the user who is logged in. Agents are given `for_agent()`. `db` may also be a workspace.
    Any `hash` may be cut to four digits if they are unique, and None is the latest version.

    Threads and processes may share it, and it is pickled as its path. A writer waits up to a minute
    for its turn. A file of schema 1 is upgraded to schema 2 when it is next written to.
    """

    def __init__(self, db: StrPath | HasStore, *, create: bool = True) -> None:
        if isinstance(db, HasStore):
            weakref.finalize(self, id, db)  # which keeps a temporary workspace alive until then
            db = db.store._ledger.database.path
        database = Database(db)
        if create:
            database.create()
        with database.transaction():
            super().__init__(Ledger(database), None)

    def for_agent(self, name: str = "agent") -> IntentView:
        """A handle that can only read, and propose under this name."""
        if (agent := actor_of(name, "agent")).kind != "agent":
            raise InputError(f"{name!r} is no agent; give a plain name")
        return IntentView(self._ledger, agent)

    def store(
        self,
        name: str,
        content: bytes,
        metadata: Mapping[str, Any] | None = None,
        *,
        actor: str | None = None,
        reason: str = "",
        path: StrPath | None = None,
        env: Mapping[str, object] | None = None,
        variables: Mapping[str, object] | None = None,
        prelude: Iterable[StrPath] = (),
        time_unit: str | float | None = None,
        libs: Iterable[StrPath] = (),
    ) -> IntentVersion:
        """Evaluate an `sdc`, `upf`, `mmmc` or `floorplan` file, once, and add a version with it.

        It replaces the file of that name, and drops the approved changes to values that it alters,
        in the modes that it alters and with a warning. `mmc` is another name for `mmmc`. An SDC
        that no mode of the MMMC file would use is refused.

        `path` is where it came from, so that what it sources is found. A Tcl file sees `env` and
        `variables`, follows the `prelude` files, and is timed with the Liberty files in `libs`.

        Without an `actor`, a `metadata["source"]` is the actor: a script, unless it says `user` or
        `agent`. A script's file must keep within the policy's bounds.
        """
        if not isinstance(metadata, Mapping | None):
            raise InputError(f"metadata is {metadata!r:.60}; give a dict")
        notes = plain_data("metadata", dict(metadata or {}))
        source = notes.get("source")
        key = notes.get("proposal_id")
        who = actor_of(actor, "user")
        if actor is None and source not in (None, ""):
            who = actor_of_source(source)
        key = None if key in (None, "") else str(key)
        with self._acting_as(who, "store", key, reason):
            name = name_of(name)
            options = {
                "env": env,
                "variables": variables,
                "prelude": prelude,
                "time_unit": time_unit,
                "libs": libs,
            }
            file, blobs = ingest_file(self._ledger.database, name, content, path, options)
            with self._ledger.writing() as ledger:
                before = ledger.state
                after, dropped = _with_file(ledger, who, name, file)
                details = {
                    "name": name,
                    "blobs": file.digests,
                    "metadata": notes,
                    "overlays": after.overlays,
                    "warnings": [*after.warnings(name, before), *dropped],
                }
                for blob in blobs:
                    ledger.database.put(blob)
                ledger.append(who, "store", details, key, reason, diff_states(before, after))
                version = ledger.versions[-1]
        for message in version.warnings:
            warn(message)
        return version

    def approve(
        self, proposal_id: str | IntentProposal, actor: str | None = None, reason: str = ""
    ) -> IntentVersion:
        """Add a version with the proposal as an overlay, if it still passes the gate."""
        key = _id_of(proposal_id)
        with (
            self._acting_as(actor, "approve", key, reason) as who,
            self._ledger.writing() as ledger,
        ):
            proposal = _pending(ledger, key)
            if who.kind != "user":
                raise InputError("only a user or the owner's policy approves; ask a person")
            if who.is_also(Actor(proposal.actor, proposal.actor_name)):
                raise InputError(
                    f"{key} is {who.name}'s own proposal, and no one approves their own; "
                    "ask someone else"
                )
            if evaluate_proposal(ledger, key, list(proposal.effects)):
                approve_proposal(ledger, key, who, reason)
                return ledger.versions[-1]
            failure = ledger.proposals[key].decision
        raise GateError(f"the gate has rejected {key} ({failure}); propose it anew")

    def reject(
        self, proposal_id: str | IntentProposal, actor: str | None = None, reason: str = ""
    ) -> IntentProposal:
        """Reject a pending proposal."""
        key = _id_of(proposal_id)
        with self._acting_as(actor, "reject", key, reason) as who, self._ledger.writing() as ledger:
            _pending(ledger, key)
            ledger.append(who, "reject", {}, key, reason)
            return ledger.proposals[key]

    def waive(
        self,
        items: str | Iterable[str],
        reason: str,
        *,
        corner: str | None = None,
        revoke: bool = False,
        actor: str | None = None,
    ) -> IntentVersion:
        """Add a version in which these gaps or unchecked things do not count.

        A gap such as `load` is waived in one `corner`, or in all that have it. What is unchecked is
        named by its key, such as `no_match:din`, or by its whole kind, and only a user waives it.
        That holds in every corner until it is revoked, and verdicts go on listing what it covers.
        """
        action = "unwaive" if revoke else "waive"
        with self._acting_as(actor, action, None, reason) as who, self._ledger.writing() as ledger:
            if not reason.strip():
                raise InputError("reason is empty; say why")
            listed = tuple_of(str, "items", [items] if isinstance(items, str) else items)
            state = ledger.state
            details = waiver_details(state, who, listed, corner, revoke)
            diff = diff_states(state, state.after(action, details))
            ledger.append(who, action, details, None, reason, diff)
            return ledger.versions[-1]

    def set_policy(
        self,
        constraint: str,
        *,
        minimum: float | str | None = None,
        maximum: float | str | None = None,
        max_change_pct: float | None = None,
        auto_approve_pct: float | None = None,
        clock: str | None = None,
        target: str | None = None,
        actor: str | None = None,
        reason: str = "",
    ) -> None:
        """Bound proposals and scripts' files, and approve proposals within `auto_approve_pct`.

        It replaces the rule for the same constraint and clock or target, and with no limits it
        removes that rule. All rules that apply must hold. Once a user has a rule on a constraint, a
        script cannot change that constraint's rules. No rule approves a proposal by the one who set
        it.

        Percentages count from the stored files' value, which a script's file does not move. A value
        that the files lack is never within a percentage. Once a person has approved a value, an
        automatic approval must be near that too.

        A script may change what no rule bounds, such as latencies. Its file is refused if it:

        - sets a bounded value outside its bounds, though a value that it leaves as it was may stay
          outside them, and a generated clock may follow its master;
        - removes or renames a bounded clock, delay, halo, limit or goal, or a mode that has one;
        - takes a bounded clock off one of its ports;
        - where a period has a `maximum` or `max_change_pct`, adds a timing exception that may apply
          to that clock, or removes or speeds up its slowest corners.
        """
        with (
            self._acting_as(actor, "policy", None, reason) as who,
            self._ledger.writing() as ledger,
        ):
            name = gate.named_target(constraint, clock, target)
            setting = SETTINGS[constraint]
            _check_may_set_policy(ledger, who, constraint)
            if setting.shape != "number":
                raise InputError(f"{constraint} is no number, so a person always decides it")
            if name is not None and (constraint, name) not in ledger.rules:  # it may be gone
                gate.target_in(ledger.state.current, constraint, name)
            low = None if minimum is None else quantity("minimum", minimum, setting.unit)
            high = None if maximum is None else quantity("maximum", maximum, setting.unit)
            rule = PolicyRule(
                constraint, name, low, high, max_change_pct, auto_approve_pct, who.name
            )
            details = {key: value for key, value in asdict(rule).items() if key != "owner"}
            old = ledger.rules.get((constraint, name))
            before = old.limits if old else {}
            after = rule.limits
            subject = f"{constraint} of {name}" if name else constraint
            diff = [
                Change("policy", f"{subject}: {key}", before.get(key), after.get(key))
                for key in before | after
                if before.get(key) != after.get(key)
            ]
            ledger.append(who, "policy", details, None, reason, diff)

    def set_reference(
        self, placement: fe.Placement, *, actor: str | None = None, reason: str = ""
    ) -> None:
        """Keep a design and its placement, on which the gate measures every later proposal."""
        with self._acting_as(actor, "reference", None, reason) as who:
            fe.verify(placement, self.intent())
            files = placement_to_files(placement)
            with self._ledger.writing() as ledger:
                for content in files.values():
                    ledger.database.put(content)
                digests = {key: digest_of(content) for key, content in files.items()}
                details = {"design": placement.design.name, "blobs": digests}
                ledger.append(who, "reference", details, None, reason)

    @contextmanager
    def _acting_as(self, actor: Any, action: str, key: str | None, reason: str) -> Iterator[Actor]:
        """Refuse an agent, and log any refusal of the action."""
        who = actor if isinstance(actor, Actor) else actor_of(actor, "user")
        check_id_and_reason(key, reason)
        with self._logging_refusals(who, action, key):
            if who.kind == "agent":
                raise InputError(
                    f"an agent may only read and propose, and {who} asked for {action!r}; "
                    "make a proposal, or ask a user"
                )
            yield who


def _with_file(
    ledger: Ledger, who: Actor, name: str, file: StoredFile
) -> tuple[IntentState, list[str]]:
    """The head with a new file, unless that is refused, and warnings of the overlays it drops."""
    after = ledger.state.with_file(name, file)
    if name == "sdc" and has_unused_sdc(after.files, after.scenarios):
        raise InputError(
            "no mode would use this SDC, as each mode of the stored MMMC file has its own; "
            "name it in a mode's -sdc_files, and store the MMMC file again"
        )
    overlays, dropped = retained_overlays(ledger.state, after)
    after = replace(after, overlays=overlays)
    if who.kind != "user" and (found := breaches(ledger, after, ledger.rules.values())):
        more = f"; and {len(found) - MAX_BREACHES:,} more" if len(found) > MAX_BREACHES else ""
        raise InputError(
            f"the {name} file of {who} is out of the owner's bounds: "
            f"{'; '.join(found[:MAX_BREACHES])}{more}; keep within them, or ask a user to store it"
        )
    return after, dropped


def _check_may_set_policy(ledger: Ledger, who: Actor, constraint: str) -> None:
    setters = (ledger.rule_origins[key].actor for key in ledger.rules if key[0] == constraint)
    owner = next((setter for setter in setters if setter.kind == "user"), None)
    if owner and who.kind != "user":
        raise InputError(
            f"{owner} has a rule on {constraint}, so only a user changes its rules; ask a person"
        )


def _id_of(proposal: str | IntentProposal) -> str:
    return proposal.proposal_id if isinstance(proposal, IntentProposal) else proposal


def _pending(ledger: Ledger, key: str) -> IntentProposal:
    if (proposal := ledger.proposal(key)).status != "pending":
        why = f" ({proposal.decision})" if proposal.decision else ""
        raise InputError(
            f"{key} was already {proposal.status} by {proposal.decided_by}{why}; "
            "make another proposal"
        )
    return proposal
