"""Alternatives for a step that has failed, and the gate that each must pass."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from planner_wrapper.execution.attempts import HUNG
from planner_wrapper.execution.critic import SHORT
from planner_wrapper.execution.episode import OptionRequest, OptionsEpisode
from planner_wrapper.execution.journal import Journal
from planner_wrapper.execution.relaxation import Relaxation, propose, relaxations, relaxed_goal
from planner_wrapper.execution.result import RecoveryEntry, RunStopped
from planner_wrapper.goals.metrics import GOAL_SUBJECTS
from planner_wrapper.goals.resolved import ResolvedGoal
from planner_wrapper.intent.view import IntentView

ROLL_BACK = "roll-back"
SWAP = "swap-tool"
ADJUST = "adjust-parameters"
RELAX = "relax-goal"
STALLED = "stalled"
IMPOSSIBLE = "impossible"
MORE_EFFORT = 3.0
MORE_PATIENCE = 2.0
# How often an alternative is tried: against faults in a row, and against stalls in an episode.
TRIES = {ROLL_BACK: 3, ADJUST: 2, SWAP: 2, RELAX: 0}
STALL_TRIES = {ROLL_BACK: 0, ADJUST: 2, SWAP: 1, RELAX: 1}


@dataclass(frozen=True)
class Failure:
    """A step that went wrong or could get no further, and the request that it had made."""

    step: str
    kind: str  # a review's fault, `STALLED` or `IMPOSSIBLE`
    evidence: str
    request: OptionRequest

    @property
    def is_fault(self) -> bool:
        """Whether a tool went wrong, as against the goal being out of its reach."""
        return self.kind not in (STALLED, IMPOSSIBLE)

    @property
    def summary(self) -> str:
        """The evidence, led by the kind of failure unless it already names that."""
        if self.kind in self.evidence:
            return self.evidence
        trouble = f"{self.request.option} {self.kind}" if self.is_fault else self.kind
        return f"{trouble}: {self.evidence}"


@dataclass(frozen=True)
class Alternative:
    """One way to go on after a failure. Each starts from the best checkpoint."""

    strategy: str
    description: str
    request: OptionRequest
    relaxation: Relaxation | None = None

    @property
    def key(self) -> str:
        """What its tries are counted under."""
        if self.relaxation:
            return self.relaxation.constraint
        return self.request.option if self.strategy == SWAP else self.strategy


def alternatives(failure: Failure, episode: OptionsEpisode) -> Iterator[Alternative]:
    """Every way to go on, from the cheapest to those that need the owner's consent."""
    request = failure.request
    name = request.option
    yield Alternative(ROLL_BACK, f"roll back, and run {name} with another seed", request)
    if failure.kind == HUNG:
        changed = replace(request, patience=MORE_PATIENCE * request.patience)
        how = "twice the time"
    elif failure.kind in (STALLED, IMPOSSIBLE, SHORT):
        changed = replace(request, effort=MORE_EFFORT * request.effort)
        how = "three times the work"
    else:
        changed = replace(request, effort=request.effort / 2)
        how = "half the work"
    yield Alternative(ADJUST, f"run {name} with {how}", changed)

    missed = _missed(episode)
    wanted = set(episode.options[name].improves) & {*episode.goal.objectives, *missed}
    if not failure.is_fault:  # the intent may require what no step of the plan works on
        wanted |= set(missed) - {*episode.goal.objectives, "legality"}
    others = [o for o in episode.options.values() if o.name != name and wanted & set(o.improves)]
    for option in sorted(others, key=lambda option: option.improves[0] not in wanted):
        swapped = OptionRequest(option.name, effort=max(1.0, request.effort))
        yield Alternative(SWAP, f"run {option.name} in place of {name}", swapped)
    for relaxation in relaxations(episode):
        yield Alternative(RELAX, relaxation.description, replace(request, effort=1.0), relaxation)


def _missed(episode: OptionsEpisode) -> list[str]:
    """The objectives whose bounds the checkpoint misses."""
    metrics = {bound.metric for bound in episode.goal.bounds if bound.name in episode.best.missed}
    return [name for name, metric in GOAL_SUBJECTS.items() if metric in metrics]


class RecoveryGate:
    """Refuses alternatives that cannot help or have been tried enough, so that recovery ends."""

    def __init__(self, tools: Collection[str], can_propose: bool) -> None:
        self._tools = tools
        self._can_propose = can_propose
        self._faults: Counter[tuple[str, str]] = Counter()
        self._stalls: Counter[tuple[str, str]] = Counter()
        self._relaxed: Counter[tuple[str, str]] = Counter()

    def _tally(
        self, failure: Failure, one: Alternative
    ) -> tuple[Counter[tuple[str, str]], tuple[str, str]]:
        """The counter of this alternative's tries, and its key there."""
        if one.relaxation:
            return self._relaxed, ("", one.key)
        return self._faults if failure.is_fault else self._stalls, (failure.step, one.key)

    def objection(self, failure: Failure, one: Alternative, episode: OptionsEpisode) -> str | None:
        """Why the alternative should not be tried, or None if it may be."""
        tally, key = self._tally(failure, one)
        most = (TRIES if failure.is_fault else STALL_TRIES)[one.strategy]
        if one.relaxation:
            if failure.is_fault:
                return "a tool went wrong, and a looser goal would not mend that"
            if one.relaxation.futile:
                return one.relaxation.futile
            if not self._can_propose:
                return "there is no intent store to propose it to; run in a workspace"
        elif failure.kind == IMPOSSIBLE:
            return "no placement can meet the goal"
        elif not most:
            return "the same step has already gained nothing from that checkpoint"
        if tally[key] >= most:
            return "it has been tried" + (f" {tally[key]} times" if tally[key] > 1 else "")
        option = episode.options[one.request.option]
        if option.tool not in self._tools:
            return f"the {option.tool} tool is not among the tool capabilities"
        there = replace(episode.situation, standing=episode.best)
        return None if one.relaxation else episode.obstacle(option.name, there)

    def tried(self, failure: Failure, one: Alternative) -> None:
        tally, key = self._tally(failure, one)
        tally[key] += 1
        if one.relaxation:
            self._stalls.clear()

    def succeeded(self, step: str) -> None:
        for key in [key for key in self._faults if key[0] == step]:
            del self._faults[key]


class _Decision(NamedTuple):
    """What became of an alternative. Only a relaxation has a proposal, and a new goal."""

    outcome: str
    reason: str
    proposal_id: str | None = None
    goal: ResolvedGoal | None = None


class Recovery:
    """Chooses what to do after each failure, and logs every alternative that it weighed.

    `store` is an agent's handle. If it is not `enabled`, every failure is a hard stop.
    """

    def __init__(
        self, enabled: bool, tools: Collection[str], store: IntentView | None, journal: Journal
    ) -> None:
        self._enabled = enabled
        self._store = store
        self._journal = journal
        self._gate = RecoveryGate(tools, store is not None)
        self.succeeded = self._gate.succeeded
        self.log: list[RecoveryEntry] = []

    def choose(
        self, failure: Failure, episode: OptionsEpisode, call: int
    ) -> tuple[OptionRequest, ResolvedGoal | None]:
        """Roll back, and give the first alternative that passes, with any new goal."""
        episode.roll_back()
        summary = failure.summary
        if not self._enabled:
            raise RunStopped(f"in {failure.step}, {summary}; recovery is off")
        chosen: tuple[OptionRequest, ResolvedGoal | None] | None = None
        pending: str | None = None
        for alternative in list(alternatives(failure, episode)):
            if objection := self._gate.objection(failure, alternative, episode):
                decision = _Decision("rejected", objection)
            elif chosen or pending:
                decision = _Decision("unused", "an earlier alternative was taken")
            else:
                self._gate.tried(failure, alternative)
                decision = self._decide(alternative, episode, summary)
            if decision.outcome == "applied":
                chosen = (alternative.request, decision.goal)
            elif decision.outcome == "pending":
                pending = decision.proposal_id
            entry = RecoveryEntry(
                step=failure.step,
                failure=summary,
                strategy=alternative.strategy,
                description=alternative.description,
                outcome=decision.outcome,
                reason=decision.reason,
                proposal_id=decision.proposal_id,
                call=call,
            )
            self.log.append(entry)
            self._journal.note("recovery", vars(entry))
        if chosen:
            return chosen
        end = "no alternative is left"
        if pending:
            end = f"the proposal {pending} awaits approval, and then the run can resume"
        raise RunStopped(f"in {failure.step}, {summary}; {end}")

    def _decide(self, alternative: Alternative, episode: OptionsEpisode, why: str) -> _Decision:
        """Apply an alternative that has passed the gate. A relaxation is proposed to the store."""
        store = self._store
        relaxation = alternative.relaxation
        if not (store and relaxation):
            return _Decision("applied", "it passed the gate")
        answer = self._journal.recorded_decision(
            alternative.key, lambda: propose(store, relaxation, episode, why)
        )
        if "refusal" in answer:
            return _Decision("rejected", answer["refusal"])
        proposal = store.proposal(answer["proposal_id"])
        if proposal.status == "pending":
            return _Decision("pending", "a person must approve it", proposal.proposal_id)
        reason = f"{proposal.status} by {proposal.decided_by}: {proposal.decision}".rstrip(": ")
        if proposal.status == "rejected":
            return _Decision("rejected", reason, proposal.proposal_id)
        goal = relaxed_goal(episode, relaxation, store.intent(proposal.version))
        return _Decision("applied", reason, proposal.proposal_id, goal)
