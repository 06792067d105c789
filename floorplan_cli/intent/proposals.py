"""The `intent` commands that make and decide proposals, and set the gate's rules."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import floorplan_env as fe
from floorplan_cli.intent.options import Reason, Who, print_version, who
from floorplan_cli.options import PLACEMENT, DesignName, Json, StorePath, open_store, shaped
from floorplan_cli.output import FAILED, print_fields, print_json, print_table, tell
from floorplan_env.errors import InputError
from floorplan_env.loading import Shaping

if TYPE_CHECKING:
    from planner_wrapper import IntentProposal

_CONSTRAINTS = (
    "set_clock_period, set_clock_uncertainty, set_input_delay, set_output_delay, "
    "set_max_transition, set_halo, set_fence, set_fixed_macro, set_constraint, set_channel_width, "
    "set_max_distance; or a goal: set_target_frequency, set_area_budget, set_power_budget."
)
_Id = Annotated[str, Argument(metavar="PROPOSAL", help="Its id.", show_default=False)]
_Clock = Annotated[str | None, Option(help="The clock, if there are several.")]
_Target = Annotated[str | None, Option(help="The macro, pattern, fence, domain or constraint.")]


@shaped
def propose(
    constraint: Annotated[str, Argument(help=_CONSTRAINTS, show_default=False)],
    value: Annotated[str, Argument(help="Such as 1.2ns, +5% or none.", show_default=False)],
    *,
    path: StorePath,
    reason: Reason,
    proposal_id: Annotated[
        str | None, Option("--proposal-id", "--id", help="Its name.", show_default="P-1, P-2, ...")
    ] = None,
    current_value: Annotated[
        str | None, Option(help="What you take the value to be. If it is not, this is stale.")
    ] = None,
    impact_analysis: Annotated[str | None, Option(help="Your account of the effect.")] = None,
    clock: _Clock = None,
    target: _Target = None,
    mode: Annotated[str | None, Option(help="Only in this mode of the MMMC file.")] = None,
    design: Annotated[str | None, Option(help="A design to measure the effect on.")] = None,
    placement: Annotated[str | None, Option(help="Its placement.")] = None,
    actor: Annotated[str, Option(metavar="KIND[:NAME]", help="Who proposes.")] = "agent",
    shaping: Shaping,
    as_json: Json = False,
) -> None:
    """Propose a change. The exit status is 1 if the gate rejects it."""
    store = open_store(path)
    placed = None
    if design and placement:
        placed = fe.load_placement(placement, fe.load_design(design, **shaping))
    elif design or placement or shaping:
        raise InputError("slack is measured on a placed design; give --design and --placement")
    proposal = store.propose(
        constraint,
        value,
        reason,
        proposal_id,
        current_value=current_value,
        impact_analysis=impact_analysis,
        actor=actor,
        clock=clock,
        target=target,
        mode=mode,
        placement=placed,
    )
    _print(proposal, as_json)
    if proposal.status == "rejected":
        raise Exit(FAILED)


def proposals(
    proposal_id: Annotated[
        str | None, Argument(metavar="[PROPOSAL]", help="Show this one.", show_default=False)
    ] = None,
    *,
    path: StorePath,
    status: Annotated[str | None, Option(help="pending, approved or rejected.")] = None,
    as_json: Json = False,
) -> None:
    """List the proposals, or show one with the gate's findings."""
    store = open_store(path)
    if proposal_id is not None:
        _print(store.proposal(proposal_id), as_json)
    elif as_json:
        print_json({"proposals": [one.summary() for one in store.proposals(status)]})
    else:
        rows = (
            [p.proposal_id, p.status, who(p.actor, p.actor_name), _change(p), p.reason]
            for p in store.proposals(status)
        )
        print_table(["proposal", "status", "by", "change", "why"], rows, words=5)


def approve(
    proposal_id: _Id, path: StorePath, actor: Who = None, reason: Reason = "", as_json: Json = False
) -> None:
    """Approve another's proposal. The exit status is 1 if it no longer passes the gate."""
    from planner_wrapper.intent.store import GateError

    store = open_store(path)
    try:
        print_version(store.approve(proposal_id, actor, reason), as_json)
    except GateError as error:
        tell(f"error: {error}")
        _print(store.proposal(proposal_id), as_json)
        raise Exit(FAILED) from None


def reject(
    proposal_id: _Id, path: StorePath, actor: Who = None, reason: Reason = "", as_json: Json = False
) -> None:
    """Reject a pending proposal."""
    _print(open_store(path).reject(proposal_id, actor, reason), as_json)


def policy(
    constraint: Annotated[str | None, Argument(help=_CONSTRAINTS, show_default=False)] = None,
    *,
    path: StorePath,
    minimum: Annotated[
        str | None, Option(help="The least that may be proposed, or stored by a script.")
    ] = None,
    maximum: Annotated[str | None, Option(help="The most.")] = None,
    max_change_pct: Annotated[
        float | None, Option(help="The farthest from the stored files' value, in percent.")
    ] = None,
    auto_approve_pct: Annotated[
        float | None, Option(help="Approve at once what is this near to that value.")
    ] = None,
    remove: Annotated[bool, Option("--remove", help="Remove the rule.")] = False,
    clock: _Clock = None,
    target: _Target = None,
    actor: Who = None,
    reason: Reason = "",
    as_json: Json = False,
) -> None:
    """List the owner's bounds and auto-approvals, or set the rule for one constraint or goal."""
    from planner_wrapper.intent.values import shown

    store = open_store(path)
    limits = (minimum, maximum, max_change_pct, auto_approve_pct)
    limited = any(limit is not None for limit in limits)
    if constraint is not None or limited or remove:
        if constraint is None or limited == remove:
            raise InputError("name a constraint, and give either its limits or --remove")
        store.set_policy(
            constraint,
            minimum=minimum,
            maximum=maximum,
            max_change_pct=max_change_pct,
            auto_approve_pct=auto_approve_pct,
            clock=clock,
            target=target,
            actor=actor,
            reason=reason,
        )
    if as_json:
        print_json({"rules": [vars(rule) for rule in store.policy()]})
        return
    header = ["constraint", "target", "owner", "minimum", "maximum"]
    header += ["max_change_pct", "auto_approve_pct"]
    rules = ([getattr(rule, key) for key in header] for rule in store.policy())
    print_table(header, (["" if v is None else shown(v) for v in row] for row in rules), words=3)


@shaped
def reference(
    source: DesignName,
    placement: Annotated[str, PLACEMENT],
    path: StorePath,
    shaping: Shaping,
    actor: Who = None,
    reason: Reason = "",
    as_json: Json = False,
) -> None:
    """Keep a placed design, on which the gate measures every later proposal."""
    store = open_store(path)
    placed = fe.load_placement(placement, fe.load_design(source, **shaping))
    store.set_reference(placed, actor=actor, reason=reason)
    if as_json:
        print_json(store.audit(action="reference")[-1].summary())
    else:
        print_fields({"reference": placed.design.name})


def _change(proposal: "IntentProposal") -> str:
    from planner_wrapper.intent.values import shown

    words = filter(
        None, [proposal.constraint, proposal.target, proposal.mode and f"in {proposal.mode}"]
    )
    values = (shown(v, proposal.unit) for v in (proposal.current_value, proposal.new_value))
    return f"{' '.join(words)}: {' -> '.join(values)}"


def _print(proposal: "IntentProposal", as_json: bool) -> None:
    if as_json:
        print_json(proposal.summary())
        return
    decider = f" by {proposal.decided_by}" if proposal.decided_by else ""
    fields: dict[str, object] = {
        "proposal": proposal.proposal_id,
        "status": proposal.status + decider,
        "decision": proposal.decision,
        "version": proposal.version,
        proposal.kind: _change(proposal),
        "by": who(proposal.actor, proposal.actor_name),
        "why": proposal.reason,
        "claimed impact": proposal.impact_analysis,
    }
    for name, passed, detail in proposal.checks:
        answer = "yes" if passed else "NO"
        fields[name.replace("_", " ")] = f"{answer} ({detail})" if detail else answer
    for effect in proposal.effects:
        slacks = ("untimed" if wns is None else f"{wns:,.1f} ps" for wns in effect.wns_ps)
        label = "estimated slack" if effect.estimated else "slack"
        fields[f"{label}, {effect.placement}"] = (
            f"{' -> '.join(slacks)} on {effect.design}; "
            f"violations {' -> '.join(map(str, effect.violations))}"
        )
        fields[f"verdict, {effect.placement}"] = " -> ".join(effect.status or ["not recorded"])
    if not proposal.effects:
        fields["slack"] = "not measured; see floorplan intent reference"
    print_fields({key: value for key, value in fields.items() if value})
