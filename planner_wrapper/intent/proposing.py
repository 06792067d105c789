"""A proposal's way through the log: proposed, evaluated, and then approved or rejected."""

import json
from itertools import count
from typing import Any, NamedTuple

import floorplan_env as fe
from floorplan_env.errors import InputError
from floorplan_env.model.checks import tuple_of
from planner_wrapper.intent import gate
from planner_wrapper.intent.actors import GATE, POLICY, Actor
from planner_wrapper.intent.effects import Effect, effect_on, unpacked
from planner_wrapper.intent.ledger import Ledger
from planner_wrapper.intent.meaning import differences
from planner_wrapper.intent.overlays import SETTINGS, Overlay, values_of
from planner_wrapper.intent.records import IntentProposal
from planner_wrapper.intent.state import State, beneath
from planner_wrapper.intent.values import Value

MAX_TEXT = 100_000


class Request(NamedTuple):
    constraint: str
    new_value: Any
    current_value: Any
    clock: str | None
    target: str | None
    mode: str | None
    impact_analysis: Any
    placement: fe.Placement | None


def submit(
    ledger: Ledger, who: Actor, request: Request, key: str | None, reason: str
) -> IntentProposal:
    if not reason.strip():
        raise InputError("reason is empty; say why the change is needed")
    name = gate.named_target(request.constraint, request.clock, request.target)
    setting = SETTINGS[request.constraint]
    with ledger.reading():
        base, state, reference = ledger.head, ledger.state, ledger.reference
    overlay = gate.formed(state, request.constraint, name, request.mode, request.new_value)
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
        diff = differences(state, state.with_overlay(overlay))
        ledger.append(who, "propose", details, key, reason, diff)
        if passes(ledger, key, effects) and gate.is_automatic(
            overlay, who, ledger.state, ledger.rules.values(), _chosen(ledger, overlay)
        ):
            enact(ledger, key, POLICY, "within the owner's auto-approval policy")
        return ledger.proposals[key]


def _chosen(ledger: Ledger, overlay: Overlay) -> list[Value]:
    """What a person last approved for it in each mode, unless a stored file has dropped that."""
    chosen: dict[str | None, Value] = {}
    files = beneath(overlay, ledger.state.home_of(overlay))
    for version in reversed(ledger.versions):
        if version.action == "store" and version.name in files:
            break
        if (version.action, version.actor) == ("approve", "user"):
            own = ledger.proposals[str(version.proposal_id)]._overlay
            if own[:2] == overlay[:2] and (
                overlay.mode is None or own.mode in (None, overlay.mode)
            ):
                chosen.setdefault(own.mode, own.value)
                if own.mode in (None, overlay.mode):
                    break
    return list(chosen.values())


def _effects(
    state: State, base: str, overlay: Overlay, reference: dict[str, str], own: fe.Placement | None
) -> list[Effect]:
    placements = {}
    if reference:
        files = {key: state.database.get(digest) for key, digest in reference.items()}
        placements["reference"] = unpacked(files)
    if own is not None:
        placements["proposer"] = tuple_of(fe.Placement, "placement", [own])[0]
    before, after = state.intent(base), state.with_overlay(overlay).current
    return [effect_on(whose, one, before, after) for whose, one in placements.items()]


def passes(ledger: Ledger, key: str, effects: list[Effect]) -> bool:
    """Evaluate it against the head, and reject it if it fails."""
    proposal = ledger.proposals[key]
    base, rules = ledger.states[proposal.base], ledger.rules.values()
    checks = gate.checks_of(proposal._overlay, proposal.current_value, base, ledger.state, rules)
    failure = gate.failure_of(checks)
    verdict = f"{'failed' if failure else 'passed'}{'' if effects else '; slack not measured'}"
    ledger.append(GATE, "evaluate", {"checks": checks, "effects": effects}, key, verdict)
    if failure:
        ledger.append(GATE, "reject", {}, key, failure)
    return not failure


def enact(ledger: Ledger, key: str, who: Actor, reason: str) -> None:
    overlay, state = ledger.proposals[key]._overlay, ledger.state
    details = {"name": state.home_of(overlay), "overlay": overlay}
    diff = differences(state, state.with_overlay(overlay))
    ledger.append(who, "approve", details, key, reason, diff)


def plain_data(what: str, given: Any) -> Any:
    """As JSON would give it back, with NumPy's numbers as numbers and paths as text."""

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
