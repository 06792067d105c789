"""One episode of `Options-v1`, with what both levels chose in it and what came of each choice."""

from typing import NamedTuple

import numpy as np

from floorplan_agents.protocols import Observation
from floorplan_env.kernels.records import Array
from planner_wrapper.execution.candidates import potential
from planner_wrapper.execution.env import MAX_CALLS, OptionsEnv
from planner_wrapper.goals.resolved import ResolvedGoal
from planner_wrapper.learned.networks import PartPolicy, inputs_of
from planner_wrapper.learned.policy import WIDTHS, policy_of
from planner_wrapper.options.searches import StepResult
from planner_wrapper.training.problems import draw_problem

MET_REWARD = 1.0
CALL_PRICE = 0.01  # for the planner's own time
SPARED_REWARD = 0.3  # for all of the budget, where the goal is met with some of it left
CONCAVITY = 0.75  # the power of a gain, which keeps rare large ones from ruling
REWARD_SHARE = 0.35  # of an inner step's worth. The rest is its gain in a smoother cost
CALL_WIDTH = WIDTHS["outer."][0] + 2
FEWEST_STEPS = 4  # of a call, for the inner policy to learn from it


class Choices(NamedTuple):
    """A row for each step of the inner policy."""

    inputs: Array  # (steps, rows, features)
    masks: Array  # (steps, actions)
    actions: Array
    advantages: Array


class Rollout(NamedTuple):
    calls: Array  # a row for each: the candidate's inputs, its reward, and 1 if it is the last
    inner: Choices | None
    met: bool
    has_threshold: bool
    shortfall: float


class _RecordingPolicy(PartPolicy):
    """Keeps the steps of the current call."""

    def __init__(self, inner: PartPolicy) -> None:
        super().__init__(inner.layers, varied=0.0)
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


def roll_out(arrays: dict[str, Array], temperature: float, seed: tuple[int, ...]) -> Rollout:
    """Draw a problem from the seed, and play it with the policies of these arrays."""
    random = np.random.default_rng(seed)
    start, goal, budget, thresholds = draw_problem(random)
    policy = policy_of(arrays)
    policy.temperature = temperature
    policy.reset(int(random.integers(2**63)))
    inner = _RecordingPolicy(policy.inner)
    env = OptionsEnv(
        placement=start, goal=goal, budget=budget, max_calls=MAX_CALLS, candidates=True, inner=inner
    )
    observation, _ = env.reset(seed=int(random.integers(2**31)))
    episode = env.episode
    judge = ResolvedGoal.of(episode.best.placement, thresholds.objectives, thresholds.bounds)
    has_threshold = not episode.goal.open_ended
    first = len(env.action_names)
    calls = []
    inner_choices = []
    has_ended = False
    while not has_ended and (action := policy.act(observation)) >= first:
        before = potential(judge.rank_of(episode.best.metrics))
        inputs = inputs_of(observation)[action - first]
        observation, _, _, has_ended, _ = env.step(action)
        reward = potential(judge.rank_of(episode.best.metrics)) - before - CALL_PRICE
        if episode.best.met and has_threshold:
            reward += MET_REWARD + SPARED_REWARD * max(0.0, 1 - episode.work / budget)
        calls.append([*inputs, reward, 0.0])
        if choices := inner.choices():
            inner_choices.append(choices)
    rows = np.array(calls, np.float32).reshape(-1, CALL_WIDTH)
    rows[-1:, -1] = 1
    rank = episode.best.rank
    return Rollout(rows, joined(inner_choices), rank.met, has_threshold, rank.goals)
