"""One episode of `Options-v1`, with what both levels chose in it and what came of each choice."""

from typing import NamedTuple

import numpy as np

from floorplan_agents.protocols import Observation
from floorplan_env.kernels.records import Array
from planner_wrapper.execution import candidates
from planner_wrapper.execution.env import MAX_CALLS, OptionsEnv
from planner_wrapper.learned.networks import PartPolicy, inputs_of
from planner_wrapper.learned.policy import policy_of
from planner_wrapper.options.searches import StepResult
from planner_wrapper.training.problems import draw_problem

MET_REWARD = 1.0
SPARED_REWARD = 1.0  # for all of the budget, where the goal is met with some of it left
CONCAVITY = 0.75  # the power of a gain, which keeps rare large ones from ruling
REWARD_SHARE = 0.35  # of an inner step's worth. The rest is its gain in the cost that it anneals
FEWEST_STEPS = 6  # of a call, for the inner policy to learn from it


class Choices(NamedTuple):
    """A row for each choice of one level."""

    inputs: Array  # (choices, rows, features)
    masks: Array  # (choices, actions)
    actions: Array
    worths: Array  # of the outer level its reward, and of the inner one its advantage


class Rollout(NamedTuple):
    outer: Choices | None
    inner: Choices | None
    met: bool
    has_threshold: bool
    shortfall: float


class _RecordingPolicy(PartPolicy):
    """Keeps the steps of the current call."""

    def __init__(self, inner: PartPolicy) -> None:
        super().__init__(inner.layers)
        self.steps: list[tuple[Observation, int, StepResult]] = []

    def note(self, observation: Observation, action: int, result: StepResult) -> None:
        self.steps.append((observation, action, result))

    def choices(self) -> Choices | None:
        """A step's advantage is its share of the call's gains, less its share of the work."""
        steps, self.steps = self.steps, []
        if len(steps) < FEWEST_STEPS:
            return None
        observations, actions, results = zip(*steps, strict=True)
        rewards, gains, works = np.array(results).clip(min=0).T
        worths = (1 - REWARD_SHARE) * _relative(gains**CONCAVITY)
        worths += REWARD_SHARE * _relative(rewards**CONCAVITY)
        if not worths.any():
            return None
        return Choices(
            np.array([observation["bodies"] for observation in observations]),
            np.array([observation["action_mask"] for observation in observations]),
            np.array(actions),
            _relative(worths) - _relative(works),
        )


def _relative(values: Array) -> Array:
    return values / (values.mean() or 1.0)


def joined(parts: list[Choices]) -> Choices | None:
    return Choices(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def roll_out(arrays: dict[str, Array], seed: tuple[int, ...]) -> Rollout:
    """Draw a problem from the seed, and play it with the policies of these arrays."""
    random = np.random.default_rng(seed)
    start, goal, budget = draw_problem(random)
    policy = policy_of(arrays)
    policy.reset(int(random.integers(2**63)))
    inner = _RecordingPolicy(policy.inner)
    env = OptionsEnv(
        placement=start, goal=goal, budget=budget, max_calls=MAX_CALLS, candidates=True, inner=inner
    )
    observation, _ = env.reset(seed=int(random.integers(2**31)))
    episode = env.episode
    is_open_ended = bool(episode.goal.open_ended)
    first = len(env.action_names)
    outer = []
    inner_choices = []
    has_ended = False
    while not has_ended and (action := policy.act(observation)) >= first:
        before = candidates.potential(episode.best, is_open_ended)
        seen = inputs_of(observation)[None], observation["action_mask"][None, first:]
        observation, _, _, has_ended, _ = env.step(action)
        reward = candidates.potential(episode.best, is_open_ended) - before
        if episode.best.met and not is_open_ended:
            reward += MET_REWARD + SPARED_REWARD * max(0.0, 1 - episode.work / budget)
        outer.append(Choices(*seen, np.array([action - first]), np.array([reward])))
        if choices := inner.choices():
            inner_choices.append(choices)
    rank = episode.best.rank
    return Rollout(joined(outer), joined(inner_choices), rank.met, not is_open_ended, rank.goals)
