"""A proposal's way through the log: proposed, evaluated, and then approved or rejected."""

import json
from itertools import count
from typing import Any, NamedTuple

import floorplan_env as fe
from floorplan_env.errors import InputError
from floorplan_env.model.checks import check_type
from planner_wrapper.intent import gate
from planner_wrapper.intent.actors import GATE, POLICY, Actor
from planner_wrapper.intent.diff import diff_states
from planner_wrapper.intent.effects import SlackEffect, effect_on, placement_from_files
from planner_wrapper.intent.ledger import Ledger
from planner_wrapper.intent.overlays import SETTINGS, Overlay, values_of
from planner_wrapper.intent.records import IntentProposal
from planner_wrapper.intent.state import IntentState
from planner_wrapper.intent.values import Value

MAX_TEXT = 100_000


class ProposalRequest(NamedTuple):
    """The arguments of `IntentView.propose`, as they were given."""

    constraint: str
    new_value: Any
    current_value: Any
    clock: str | None
    target: str | None
    mode: str | None
    impact_analysis: Any
    placement: fe.Placement | None


def submit(
    ledger: Ledger, who: Actor, request: ProposalRequest, key: str | None, reason: str
) -> IntentProposal:
    """Log a proposal, put it through the gate, and approve it if the owner's policy does."""
    if not reason.strip():
        raise InputError("reason is empty; say why the change is needed")
    name = gate.named_target(request.constraint, request.clock, request.target)
    setting = SETTINGS[request.constraint]
    with ledger.reading():
        base = ledger.head
        state = ledger.state
        reference = ledger.reference
    overlay = gate.checked_overlay(state, request.constraint, name, request.mode, request.new_value)
    believed = values_of(state.current, overlay)[0]
    if request.current_value is not None:
        believed = gate.value_of("current_value", request.current_value, setting)
    details = {
        "constraint": overlay.constraint,
        "kind": setting.kind,
        "target": overlay.target,
        "mode": overlay.mode,
        "current_value": believed,
        "new_value": overlay.value,
        "unit": setting.unit,
        "base": base,
        "impact_analysis": plain_data("impact_analysis", request.impact_analysis),
    }
    # Timing may have to compile, so no writer is kept waiting for it.
    effects = _effects(state, base, overlay, reference, request.placement)

    with ledger.writing():
        if key in ledger.proposals:
            raise InputError(f"a proposal is already named {key!r}; give another proposal_id")
        fresh = (f"P-{number}" for number in count(len(ledger.proposals) + 1))
        key = key or next(one for one in fresh if one not in ledger.proposals)
        diff = diff_states(state, state.with_overlay(overlay))
        ledger.append(who, "propose", details, key, reason, diff)
        if evaluate_proposal(ledger, key, effects) and gate.is_auto_approved(
            overlay, who, ledger.state, ledger.rules.values(), _approved_by_users(ledger, overlay)
        ):
            approve_proposal(ledger, key, POLICY, "within the owner's auto-approval policy")
        return ledger.proposals[key]


def _approved_by_users(ledger: Ledger, overlay: Overlay) -> list[Value]:
    """What a person last approved for it in each mode, unless a stored file has dropped that."""
    chosen: dict[str | None, Value] = {}
    for version in reversed(ledger.versions):
        in_force = (own for own, _ in version._state.overlays)
        if not any(_sets_same_value(own, overlay) for own in in_force):
            break
        if (version.action, version.actor) == ("approve", "user"):
            own = ledger.proposals[str(version.proposal_id)]._overlay
            if _sets_same_value(own, overlay):
                is_whole = own.constraint != overlay.constraint
                value = values_of(version._state.current, overlay)[0] if is_whole else own.value
                chosen.setdefault(own.mode, value)
                if own.mode in (None, overlay.mode):
                    break
    return list(chosen.values())


def _sets_same_value(one: Overlay, other: Overlay) -> bool:
    """Whether `one` sets the value of `other` in some mode."""
    shares_mode = None in (one.mode, other.mode) or one.mode == other.mode
    return one.covers(other) and shares_mode


def _effects(
    state: IntentState,
    base: str,
    overlay: Overlay,
    reference: dict[str, str],
    own: fe.Placement | None,
) -> list[SlackEffect]:
    """The overlay's effect on the owner's reference placement, and on the proposer's own."""
    placements = {}
    if reference:
        files = {key: state.database.get(digest) for key, digest in reference.items()}
        placements["reference"] = placement_from_files(files)
    if own is not None:
        check_type(fe.Placement, "placement", own)
        placements["proposer"] = own
    before = state.intent(base)
    after = state.with_overlay(overlay).with_waivers()
    effects = []
    for whose, placement in placements.items():
        if _applies(before, placement.design):
            effects.append(effect_on(whose, placement, before, after))
        else:  # the proposal must mend that, and there is nothing to compare it with
            fe.load_design(placement.design, intent=after)
    return effects


def _applies(intent: fe.Intent, design: fe.Design) -> bool:
    try:
        fe.load_design(design, intent=intent)
    except InputError:
        return False
    return True


def evaluate_proposal(ledger: Ledger, key: str, effects: list[SlackEffect]) -> bool:
    """Check a proposal against the head, reject it if it fails, and say whether it passed."""
    proposal = ledger.proposals[key]
    base = ledger.states[proposal.base]
    checks = gate.checks_of(proposal._overlay, proposal.current_value, base, ledger)
    failure = gate.failure_of(checks)
    verdict = f"{'failed' if failure else 'passed'}{'' if effects else '; slack not measured'}"
    ledger.append(GATE, "evaluate", {"checks": checks, "effects": effects}, key, verdict)
    if failure:
        ledger.append(GATE, "reject", {}, key, failure)
    return not failure


def approve_proposal(ledger: Ledger, key: str, who: Actor, reason: str) -> None:
    """Add the version in which the proposal's overlay applies."""
    overlay = ledger.proposals[key]._overlay
    state = ledger.state
    details = {"name": state.file_amended_by(overlay), "overlay": overlay}
    diff = diff_states(state, state.with_overlay(overlay))
    ledger.append(who, "approve", details, key, reason, diff)


def plain_data(what: str, given: Any) -> Any:
    """Copy a value as JSON would give it back, with NumPy's numbers plain and paths as text."""

    def simple(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    try:
        if len(text := json.dumps(given, allow_nan=False, default=simple)) <= MAX_TEXT:
            return json.loads(text)
    except (ValueError, TypeError, RecursionError):
        pass
    raise InputError(
        f"{what} cannot be stored; give text, finite numbers, lists and dicts, "
        f"of up to {MAX_TEXT:,} characters in all"
    )
