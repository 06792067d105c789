"""Any policy as a placer."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial

import gymnasium as gym
import numpy as np

from floorplan_agents.deadline import OVERTIME_SECONDS, OVERTIME_SHARE, Deadline
from floorplan_agents.drafting import draft as draft_of
from floorplan_agents.env_options import (
    EXACT_ENV,
    GRID_ENV,
    check_attributes,
    env_of,
    make_arguments,
    overridden,
    with_draft,
)
from floorplan_agents.learned import graph
from floorplan_agents.objectives import policy_objective
from floorplan_agents.option_search import OptionSearch, best_of, should_search
from floorplan_agents.pretrained import Pretrained
from floorplan_agents.protocols import (
    Agent,
    AnyMode,
    EnvOptions,
    GamePlayer,
    Placer,
    Policy,
    Trained,
    abilities_of,
)
from floorplan_agents.search import search
from floorplan_env import Design, Placement
from floorplan_env.envs.options import without_none
from floorplan_env.errors import InputError, check_choice, warn
from floorplan_env.kernels.candidates.columns import LENGTH
from floorplan_env.limits import MAX_SEED
from floorplan_env.measures import OBJECTIVES, rank, rewarded_objectives
from floorplan_env.model.placement import is_whole

DRAFTING_SHARE = 0.5  # of an episode's time, at most
UNDRAFTED_SECONDS = 0.02  # for each macro. In less, `pretrained` has time only for its draft


def as_placer(
    agent: Agent,
    *,
    grid: int | None = None,
    order: str | Sequence[str] | None = None,
    orientations: str | None = None,
    action_mode: str | None = None,
    env: str | None = None,
    draft: bool | None = None,
) -> Placer:
    """A placer as it is, or a policy that plays under these options, which win over its own.

    `env` is `"Design-v0"` or `"Design-v1"`, and by default the first that has the other options.
    `random` and `greedy` play every `action_mode`. A policy that states its own plays no other.

    With `draft`, a policy places against `floorplan_agents.draft` in `Design-v1`. `pretrained` and
    checkpoints that were trained so do that by default, unless they are given a grid or
    orientations. They never give anything worse than their draft. With `seconds` they search: they
    take the best of several drafts, sample episodes on it, and refine the result with `ripup`.

    With a draft or a stated order, or on a generated design, a policy plays one episode. Otherwise
    the best of several counts:

    - Your own policy and `random` play the order `connected`, or `area` if macros fill over 80% of
      the free die. After a dead end they try the other. The game and `llm` take only the first.
    - `greedy`, and trained policies with no draft, play both orders, and then try mirrored
      orientations and finer grids. They stop after `seconds`, or else after a fixed amount of work.
      If nothing was legal, they play episodes that pack for the score. On `Design-v1` they try
      no other orientations or grids.

    If a policy's time ends in its first episode, the macros that it has not reached are missing.
    """
    options = without_none(
        {
            "grid": grid,
            "order": order,
            "orientations": orientations,
            "action_mode": action_mode,
            "env": env,
            "draft": draft,
        }
    )
    is_usual_game = env_of(options) == GRID_ENV and action_mode is None
    if isinstance(agent, type):
        raise InputError(f"the agent is the class {agent.__name__}; give an instance of it")
    if isinstance(agent, GamePlayer) and options:
        if not is_usual_game:
            raise InputError(
                f"the agent plays only the game on {GRID_ENV}; leave out action_mode and env, "
                "and give the order given, area or connected"
            )
        return agent.under(without_none(options | {"env": None, "draft": None}))
    if isinstance(agent, Placer):
        if options:
            warn(f"the agent is a placer and uses no environment, so {min(options)} has no effect")
        return agent
    if isinstance(agent, Policy):
        check_attributes(agent)
        return Rollout(agent, options)
    raise InputError(
        f"{agent!r:.60} is not an agent; give an object with act(observation), "
        "or with place(design, *, objective, seconds, seed)"
    )


@dataclass(frozen=True)
class Rollout:
    """A policy as a placer. `options` are those that the user gave."""

    policy: Policy
    options: EnvOptions

    def place(
        self,
        design: Design,
        *,
        objective: str | None = None,
        seconds: float | None = None,
        seed: int = 0,
    ) -> Placement:
        """Play one episode, or the best of a few if `option_search.should_search`.

        Macros that the policy has not reached when its time is up are missing.
        """
        deadline = Deadline(seconds)
        cutoff = deadline.at(1 + OVERTIME_SHARE, OVERTIME_SECONDS)
        objective = objective or policy_objective(self.policy, design)
        options = overridden(self.policy, design, self.options)
        if isinstance(self.policy, Trained):
            self.policy.check(design, objective)
            options.pop("objective", None)

        def play(options: EnvOptions) -> Placement:
            return self.play(design, options, seed, cutoff)

        abilities = abilities_of(self.policy)
        if isinstance(self.policy, Trained) and "draft" in options:
            rivals = self._undrafted(design, objective, seed, deadline)
            placement = _against_drafts(
                self.policy, design, objective, options, seed, deadline, rivals
            )
        elif should_search(design, options, abilities.is_tuned):
            trials = OptionSearch(play, design, objective, options, deadline)
            if abilities.plays_any_grid:
                trials.improve()
                trials.pack_tightly()
            else:
                trials.until_legal()
            placement = best_of(trials.episodes).placement
        else:
            placement = play({"objective": objective} | options)
        if not is_whole(placement):
            warn(f"{design.name}: the policy needs more than {seconds:g} s; give it more seconds")
        return placement

    def _undrafted(
        self, design: Design, objective: str, seed: int, deadline: Deadline
    ) -> list[Placement]:
        """A draft does not see congestion, so for that `pretrained` also tries an empty die."""
        is_open = isinstance(self.policy, Pretrained) and "draft" not in self.options
        if not (is_open and OBJECTIVES[objective].reports_proxy):
            return []
        if deadline.left < UNDRAFTED_SECONDS * len(design.macros):
            return []
        plain = Rollout(self.policy, self.options | {"draft": False})
        seconds = deadline.part(DRAFTING_SHARE).budget
        return [plain.place(design, objective=objective, seconds=seconds, seed=seed)]

    def play(self, design: Design, options: EnvOptions, seed: int, cutoff: Deadline) -> Placement:
        """One episode under exactly these options."""
        policy = self.policy
        options = with_draft(design, options, seed, cutoff.part(DRAFTING_SHARE))
        if isinstance(policy, AnyMode):
            options = policy.options_under(options)
            if "action_mode" in options:
                policy = copy(policy)  # the caller's own goes on acting as it did
        is_exact = env_of(options) == EXACT_ENV
        name, options = make_arguments(design, options)
        if isinstance(policy, Trained):
            return policy.play(
                options | ({"env": EXACT_ENV} if is_exact else {}), seed, cutoff, policy.samples
            )
        # Given the id, Gymnasium would call `Design-v0` out of date.
        with gym.make(gym.spec(name), **options) as env:
            observation, info = env.reset(seed=seed)
            if hasattr(policy, "attach"):
                policy.attach(env.unwrapped)
            if hasattr(policy, "reset"):
                policy.reset(seed)
            terminated = False
            while not terminated and not cutoff.passed:
                observation, _, terminated, _, info = env.step(policy.act(observation))
            if terminated and not info["legal"] and not is_exact:
                _check_action_mode(options, env.get_wrapper_attr("snapshot")().actions)
            placement: Placement = env.get_wrapper_attr("placement")
        return placement


def _against_drafts(
    policy: Trained,
    design: Design,
    objective: str,
    options: EnvOptions,
    seed: int,
    deadline: Deadline,
    rivals: list[Placement],
) -> Placement:
    """A search until the deadline, or with none, an episode on a new draft for each sample.

    `rivals` compete with the drafts.
    """
    check_choice("objective", objective, rewarded_objectives())
    graph.check_size(len(design.macros))

    def sample(draft: Placement, seed: int, samples: int, end: Deadline) -> Placement:
        drafted = with_draft(design, options | {"objective": objective, "draft": draft})
        _, keywords = make_arguments(design, drafted)
        return policy.play(keywords | {"env": EXACT_ENV}, seed, end, samples)

    if deadline.limited:
        if policy.samples > 1:
            warn("a search takes as many drafts as its seconds allow, so samples has no effect")
        return search(sample, design, objective, seed, deadline, rivals, policy.progress)
    drawn = np.random.default_rng(seed).integers(MAX_SEED, size=policy.samples - 1, dtype=np.uint64)
    seeds = [seed, *drawn.tolist()]
    drafts = [draft_of(design, own, objective=objective) for own in seeds]
    played = [sample(draft, own, 1, deadline) for draft, own in zip(drafts, seeds, strict=True)]
    return min([*played, *rivals], key=partial(rank, objective=objective))


def _check_action_mode(options: EnvOptions, cells: tuple[int, ...]) -> None:
    """Refuse an episode in which places on the short list were taken for cells of the grid."""
    keys = options.get("obs_keys", ())
    sees_only_the_list = "candidates" in keys and "candidate_actions" not in keys
    if sees_only_the_list and "action_mode" not in options and max(cells) < LENGTH:
        raise InputError(
            "the policy seems to choose from the short list, and its actions were read as cells; "
            'give it env_options = {"action_mode": "candidates"}'
        )
