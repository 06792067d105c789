"""Rip-up and putting back as a placer, within a budget of seconds or of moves."""

from collections.abc import Collection
from copy import copy
from operator import itemgetter

from floorplan_agents.anneal.placer import DEFAULT_SECONDS, checked_start, movable_macros
from floorplan_agents.deadline import SHORTEST, Deadline, clock, finishing_seconds
from floorplan_agents.drafting import draft
from floorplan_agents.protocols import Interrupted, Progress, check_request
from floorplan_agents.repair import legalise
from floorplan_agents.ripup.policy import RipUpPolicy
from floorplan_agents.ripup.search import RipUpChain
from floorplan_env import Design, Placement
from floorplan_env.envs.exact.refine_env import RefineEnv, arrays_in
from floorplan_env.envs.options import MAX_STEPS
from floorplan_env.errors import InputError
from floorplan_env.files import StrPath
from floorplan_env.limits import checked_int
from floorplan_env.measures import Rank, for_kernels, rank, rewarded_objectives

ROUND = 200  # moves between two looks at the clock
STARTING_SHARE = 0.5  # of the time, at most, for making a start, or for legalising one
WIRES_SHARE = 0.25  # of the budget, for the compiled search, if the environment has more to price
MOVES_PER_STEP = 50  # what a step of the environment counts for, in a budget of moves


class RipUpPlacer:
    """Rips up the groups that a policy chooses and puts them back, accepting as an annealer does.

    `policy` is a `RipUpPolicy`, or what that takes: `"pretrained"`, `"random"` or a file. The
    budget is `seconds`, by default 10, or else so many `moves` of a group each, which gives the
    same result every time. `progress` is told the share of the budget that is used, and a note.

    >>> from floorplan_env import grade, load_design
    >>> design = load_design("chip:1:50")
    >>> grade(design, RipUpPlacer(moves=2_000).place(design, objective="hpwl")).legal
    True
    """

    takes_start = True

    def __init__(
        self,
        policy: RipUpPolicy | StrPath = "pretrained",
        *,
        moves: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._policy = policy if isinstance(policy, RipUpPolicy) else RipUpPolicy(policy)
        self._moves = None if moves is None else checked_int("moves", moves, 1, 10**15)
        self._progress = progress

    @property
    def only_objectives(self) -> tuple[str, ...]:
        return rewarded_objectives()

    def place(
        self,
        design: Design,
        *,
        objective: str = "score",
        seconds: float | None = None,
        seed: int = 0,
        start: Placement | None = None,
        movable: Collection[str] | None = None,
    ) -> Placement:
        """The best placement found, which is never worse than `start`.

        With no start it begins from a `draft`. The rule of `Refine-v0` places what a start lacks,
        and an illegal one is legalised first. Only the macros named in `movable` move, and clusters
        stay where they are. Ctrl-C raises `Interrupted`, which holds the best so far.

        The wirelength and the score are searched in compiled code. Under any other objective, or an
        intent, that takes a quarter of the budget. The policy then plays `Refine-v0`, which prices
        each move in full and keeps only the better ones. Such a step counts as 50 moves.
        """
        check_request(design, objective, seconds, seed)
        if objective not in self.only_objectives:
            raise InputError(
                f"rip-up cannot optimise the objective {objective!r}; "
                f"choose from {', '.join(self.only_objectives)}, or use the annealer"
            )
        if self._moves and seconds:
            raise InputError("the budget is both seconds and moves; give one of them")
        deadline = Deadline(None if self._moves else seconds or DEFAULT_SECONDS)
        start = checked_start(design, start)
        names = movable_macros(start, movable)
        run = _Run(start, objective, deadline, self._moves, self._progress)
        try:
            run.refine(copy(self._policy), names, seed)
        except KeyboardInterrupt:
            raise Interrupted(run.best) from None
        return run.best


class _Run:
    """One call of `place`: its budget, and the best placement so far."""

    def __init__(
        self,
        start: Placement,
        objective: str,
        deadline: Deadline,
        moves: int | None,
        progress: Progress | None,
    ) -> None:
        self._objective = objective
        self._moves = moves
        self._progress = progress
        self._done = 0  # moves
        self._deadline = deadline
        self._reserve = finishing_seconds(start.design)
        self._ranked = self._with_rank(start)

    @property
    def best(self) -> Placement:
        return self._ranked[1]

    @property
    def _used(self) -> float:
        """The share of the budget."""
        if self._moves:
            return self._done / self._moves
        return self._deadline.elapsed / max(self._deadline.seconds - self._reserve, SHORTEST)

    def _with_rank(self, placement: Placement) -> tuple[Rank, Placement]:
        """It also keeps back the time that the result will take to rank."""
        began = clock()
        ranked = rank(placement, self._objective), placement
        self._reserve = finishing_seconds(placement.design) + clock() - began
        return ranked

    def _offer(self, placement: Placement) -> None:
        self._ranked = min(self._ranked, self._with_rank(placement), key=itemgetter(0))

    def _report(self, note: str) -> None:
        if self._progress:
            self._progress(min(self._used, 1.0), note)

    def refine(self, policy: RipUpPolicy, names: set[str], seed: int) -> None:
        design = self.best.design
        base, terms = for_kernels(self._objective)
        is_priced = base not in ("hpwl", "score") or bool(terms) or design.intent is not None
        if names and not self.best.macros and not self.best.clusters:
            seconds = self._deadline.part(STARTING_SHARE).budget
            self._offer(draft(design, seed, objective=base, seconds=seconds))
        if self._used >= 1 and self._ranked[0].legal:
            return
        env = RefineEnv(
            design=self.best,
            objective=self._objective,
            steps=MAX_STEPS,
            obs_keys=["progress"],
            **policy.env_options,
        )
        env.reset(seed=0)
        if not self._ranked[0].legal:
            self._offer(env.placement)
        if not self._ranked[0].legal:
            seconds = self._deadline.part(STARTING_SHARE).budget
            self._offer(legalise(self.best, movable=names, seconds=seconds))
            env.reset(options={"start": self.best})
        if not names:
            return
        search = RipUpChain(arrays_in(env), policy.chooser, seed, names)
        self._anneal(search, WIRES_SHARE if is_priced else 1.0)
        if is_priced and self._used < 1:
            policy.attach(env, names)
            policy.reset(seed)
            self._play(policy, env)

    def _anneal(self, search: RipUpChain, until: float) -> None:
        """In the kernel, until this share of the budget is used."""
        first = self._used
        try:
            while (used := self._used) < until:
                count = min(ROUND, self._moves - self._done) if self._moves else ROUND
                search.anneal(count, (used - first) / (until - first))
                self._done += count
                self._report(f"{self._done:,} groups")
        finally:
            self._offer(search.best)

    def _play(self, policy: RipUpPolicy, env: RefineEnv) -> None:
        """In the environment, to the end of the budget."""
        observation, _ = env.reset(options={"start": self.best})
        try:
            while self._used < 1:
                observation, *_ = env.step(policy.act(observation))
                self._done += MOVES_PER_STEP
                self._report(f"pricing the {self._objective}")
        finally:
            self._offer(env.best)
