"""`Floorplan/Options-v1` and `Options-v0`, in which one step is one whole option."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Unpack

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import floorplan_env as fe
from floorplan_agents.protocols import Observation
from floorplan_agents.task import TaskSource
from floorplan_env.errors import EpisodeError, InputError
from floorplan_env.kernels.records import Array
from floorplan_env.limits import MAX_SEED, checked_int
from floorplan_env.loading import Shaping
from planner_wrapper.execution import candidates, critic
from planner_wrapper.execution.candidates import History
from planner_wrapper.execution.episode import OptionRequest, OptionsEpisode, ReviewedCall
from planner_wrapper.execution.starts import Starts
from planner_wrapper.execution.tool_runner import ToolRunner
from planner_wrapper.goals.goal import Goal
from planner_wrapper.goals.metrics import GOAL_METRICS, GOAL_SUBJECTS, SLACKS, estimated_metrics
from planner_wrapper.goals.resolved import EvaluatedPlacement, cost_of
from planner_wrapper.options.contract import MAX_WORK, ROLL_BACK, VERIFY, Option
from planner_wrapper.options.costs import WORK_OF_A_SECOND
from planner_wrapper.options.hierarchical import HIERARCHICAL_NAMES
from planner_wrapper.options.library import allowed_tools, is_built_in, library
from planner_wrapper.options.read_back import is_from_def
from planner_wrapper.options.searches import MAX_THREADS, InnerPolicy, Searches
from planner_wrapper.plans.plan import VERDICTS

USUAL_BUDGET = 100_000
USUAL_CALLS = 64
WORK_PRICE = 0.5
FAULT_PRICE = 0.05
# These bring the history near 1.
CALLS_SCALE = 10
GAIN_SCALE = 10
OBSERVATION_LIMIT = 10.0
HISTORY = ("last", "calls", "gain", "idle")  # the columns of the observation's `history`
MAX_CALLS = 10**9


def observation_space(actions: int, with_candidates: bool) -> spaces.Space[Any]:
    shapes = {
        "metrics": (len(GOAL_METRICS),),
        "margins": (2, len(GOAL_METRICS)),
        "objectives": (len(GOAL_SUBJECTS),),
        "critic": (len(VERDICTS),),
        "standing": (4,),
        "budget": (2,),
        "history": (actions, len(HISTORY)),
    }
    if with_candidates:
        shapes["candidates"] = candidates.COUNT, candidates.WIDTH
        shapes["progress"] = (candidates.PROGRESS_WIDTH,)
        actions += candidates.COUNT
    boxes: dict[str, spaces.Space[Array]] = {
        key: spaces.Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, shape, np.float32)
        for key, shape in shapes.items()
    }
    return spaces.Dict(boxes | {"action_mask": spaces.Box(0, 1, (actions,), np.int8)})


def checked_action(action: Any, count: int) -> int:
    plain = action.item() if isinstance(action, np.ndarray) and not action.ndim else action
    return checked_int("the action", plain, 0, count - 1)


class OptionsEnv(gym.Env[Observation, Any]):
    """Reach a goal from a starting placement, by choosing options.

    `design` is any design, a family from which each reset draws one, or a list of those, and
    `shaping` has its options. An episode starts from `placement`, or else from greedy's. The usual
    `goal` is a worst slack of -50 ps with at most 5% more area, or without a clock the least
    wirelength. `options`, `tool_capabilities`, `threads` and `keep_arrays` are as for the planner.

    `Options-v1` sets `candidates`, the design `soc::200` and a `budget` of 1,000,000. `inner` is
    the policy inside `refine-part` and `move-cluster`, by default the shipped one.

    **Action.** 0 rolls back to the best checkpoint, and the next ones run `action_names[action]`
    with its usual inputs. With `candidates`, 51 more follow, each an option with a target and an
    effort, which `request_of(action)` gives. A masked action changes nothing, and uses up a call.

    **Observation.**

    - `metrics` (8,): worst slack, HPWL, area, power, congestion, violations, total slack and
      transition. Slacks are in clock periods, and the rest are relative to the start.
    - `margins` (2, 8): for each metric, the share that is left of its hard bound and of its quality
      threshold, or 1 if it has none.
    - `objectives` (6,) and `critic` (3,): flags for the goal's objectives and the last verdict.
    - `standing` (4,): whether the goal is met, whether this is the best checkpoint, its shortfall,
      and the best one's.
    - `budget` (2,): the shares of the work and of the calls that are left.
    - `history` (action names, 4): whether the action was the last, its calls / 10, 10 x its last
      gain, and its calls without gain since any action gained.
    - `candidates` (51, 24) and `progress` (22,), only with `candidates`: a row for each candidate,
      and the state of the whole search. The planner's reference lists their columns.
    - `action_mask`: which actions may be taken.

    **Reward.** The fall in the best checkpoint's shortfall, and a tenth of the fall in its
    objectives; less half of the share of the budget that is used, and 0.05 for a fault. Ending with
    the goal met earns 1.

    **Ending.** The episode terminates when `verify` finds the goal met, and is truncated after
    `budget` units of work or `max_calls` steps.

    **Info.** The option's `duration` in units of work, `verdict`, `evidence`, `met`, any `intent`,
    and the names of any `estimated` metrics. The last `info` also has the metrics.
    """

    metadata = {"render_modes": []}  # noqa: RUF012

    def __init__(
        self,
        design: TaskSource = "soc",
        placement: fe.Placement | None = None,
        goal: Goal | str | None = None,
        options: Iterable[Option] = (),
        tool_capabilities: Iterable[str] | None = None,
        budget: int | None = USUAL_BUDGET,
        max_calls: int = USUAL_CALLS,
        candidates: bool = False,
        inner: InnerPolicy | None = None,
        threads: int = 1,
        keep_arrays: bool = True,
        **shaping: Unpack[Shaping],
    ) -> None:
        self._starts = Starts(design, placement, goal, shaping)
        self.goal = self._starts.goal
        self.options = library(options)
        self.tools = allowed_tools(tool_capabilities)
        self.action_names = (
            ROLL_BACK,
            *(name for name in self.options if name not in HIERARCHICAL_NAMES),
        )
        self.has_candidates = bool(candidates)
        self.searches = Searches(
            inner, checked_int("threads", threads, 1, MAX_THREADS), keep_arrays
        )
        self.budget = math.inf if budget is None else checked_int("budget", budget, 1, MAX_WORK)
        self.max_calls = checked_int("max_calls", max_calls, 1, MAX_CALLS)
        self.action_space = gym.spaces.Discrete(self._action_count)
        self.runner = ToolRunner()
        self._episode: OptionsEpisode | None = None
        self._history_of_candidates = History()  # which outlasts a plan's episodes
        self._prepared: set[str] = set()
        self._ended = False

    @property
    def _action_count(self) -> int:
        return len(self.action_names) + self.has_candidates * candidates.COUNT

    @cached_property
    def observation_space(self) -> gym.Space[Any]:  # type: ignore[override]
        # Built on demand, as a plan never asks for it.
        return observation_space(len(self.action_names), self.has_candidates)

    def follow_intent(self, current_intent: Callable[[], fe.Intent]) -> None:
        """Ask for the intent at each reset. `PinIntent` calls this."""
        self._starts.current_intent = current_intent

    @property
    def episode(self) -> OptionsEpisode:
        if self._episode is None:
            raise EpisodeError("the environment has not been reset; call reset() first")
        return self._episode

    @property
    def design(self) -> fe.Design:
        return self.episode.design

    @property
    def placement(self) -> fe.Placement:
        """The placement of the best checkpoint."""
        return self.episode.best.placement

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """With `design="soc"`, `seed=7` gives `soc:7`, and later resets draw seeds from 2^32 up."""
        if options:
            raise InputError(f"reset takes no options, not {options!r:.60}; pass them to gym.make")
        super().reset(seed=None if seed is None else checked_int("seed", seed, 0, MAX_SEED))
        goal, first, drawn = self._starts.draw(self, seed)
        macros_only = is_from_def(goal.design)
        searches = self.searches.renewed()
        self._history_of_candidates = History()
        self.begin(
            OptionsEpisode(goal, first, self.options, drawn, self.runner, macros_only, searches)
        )
        return self.observe(), self._info()

    def begin(self, episode: OptionsEpisode) -> None:
        """Reset to an episode that the planner has set up."""
        self._episode = episode
        self.prepare(
            name for name in self.options if self.has_candidates or name not in HIERARCHICAL_NAMES
        )
        self._candidates = candidates.Candidates(episode, self._history_of_candidates)
        self._offer: Observation = {}  # the candidates' part of the observation
        self._offered_for: EvaluatedPlacement | None = None  # None once a call has outdated it
        self._ended = False
        self._steps = 0
        self._verdict = critic.ON_TRACK
        self.reviewed_calls = list[ReviewedCall]()
        self._history = np.zeros((len(self.action_names), len(HISTORY)))

    def prepare(self, names: Iterable[str]) -> None:
        """Load the kernels of these options, once. A user's is prepared in its own process."""
        for name in [name for name in names if name not in self._prepared]:
            option = self.options[name]
            if option.prepare and is_built_in(option.prepare) and option.tool in self.tools:
                option.prepare(self.episode.situation)
            self._prepared.add(name)

    def close(self) -> None:
        """End the processes of the user's options."""
        self.runner.close()

    def action_masks(self) -> Array:
        episode = self.episode
        situation = episode.situation
        startable = {
            name
            for name, option in self.options.items()
            if option.tool in self.tools and episode.obstacle(name, situation) is None
        }
        allowed = [name in startable for name in self.action_names[1:]]
        mask = np.array([episode.now is not episode.best or not any(allowed), *allowed], np.int8)
        if not self.has_candidates:
            return mask
        if self._offered_for is not episode.now:
            self._offered_for = episode.now
            by_clock = self.runner.seconds_left() * WORK_OF_A_SECOND
            self._offer = self._candidates.observe(
                startable, min(self.budget - episode.work, by_clock)
            )
        return np.concatenate([mask, self._candidates.mask])

    def request_of(self, action: int) -> OptionRequest:
        """The option, inputs and effort that an action now stands for."""
        if action < len(self.action_names):
            return OptionRequest(self.action_names[action])
        if self._offered_for is not self.episode.now:
            self.action_masks()
        return self._candidates.request(action - len(self.action_names))

    def observe(self) -> Observation:
        episode = self.episode
        goal = episode.goal
        now = episode.now
        units = [
            goal.period_ps if key in SLACKS else goal.baseline[key] or 1.0 for key in GOAL_METRICS
        ]
        margins = np.ones((2, len(GOAL_METRICS)))  # of the hard bounds, then of the qualities
        for bound in goal.bounds:
            at = int(not bound.hard), GOAL_METRICS.index(bound.metric)
            margins[at] = min(margins[at], now.margins[bound.name])
        parts: dict[str, Any] = {
            "metrics": np.array([now.metrics[key] for key in GOAL_METRICS]) / units,
            "margins": margins,
            "objectives": [name in goal.objectives for name in GOAL_SUBJECTS],
            "critic": [self._verdict == one for one in VERDICTS],
            "standing": [now.met, now is episode.best, now.rank.goals, episode.best.rank.goals],
            "budget": [1 - episode.work / self.budget, 1 - self._steps / self.max_calls],
            "history": self._history,
        }
        mask = self.action_masks()
        parts |= self._offer
        clipped = {
            key: np.clip(part, -OBSERVATION_LIMIT, OBSERVATION_LIMIT).astype(np.float32)
            for key, part in parts.items()
        }
        return clipped | {"action_mask": mask}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        episode = self.episode
        if self._ended:
            raise EpisodeError("the episode has ended; call reset() before the next step")
        best = episode.best
        self.advance(self._requests(action))

        duration = sum(reviewed.duration for reviewed in self.reviewed_calls)
        passed = [one.job.option.name for one in self.reviewed_calls if not one.review.fault]
        terminated = VERIFY in passed and episode.now.met
        spent = episode.work >= self.budget or self._steps >= self.max_calls
        self._ended = terminated or spent
        reward = _cost(best) - _cost(episode.best) - WORK_PRICE * duration / self.budget
        reward -= FAULT_PRICE * (len(self.reviewed_calls) - len(passed))
        reward += self._ended and episode.best.met
        return self.observe(), reward, terminated, spent and not terminated, self._info(duration)

    def checked(self, action: Any) -> int:
        """The action as an index, or an `InputError` if it is out of range."""
        return checked_action(action, self._action_count)

    def advance(self, requests: Sequence[OptionRequest]) -> None:
        """The transition of `step`. A plan calls it itself, with inputs and side by side."""
        episode = self.episode
        before = episode.now
        self.reviewed_calls = episode.take(requests, self.budget - episode.work) if requests else []
        self._steps += max(1, len(requests))
        reviews = [reviewed.review.verdict for reviewed in self.reviewed_calls]
        self._verdict = max(reviews, key=VERDICTS.index, default=critic.ON_TRACK)
        self._update_history(before)
        self._offered_for = None
        if self.has_candidates:
            for request, reviewed in zip(requests, self.reviewed_calls, strict=True):
                self._candidates.record(request, before, reviewed)

    def _requests(self, action: Any) -> Sequence[OptionRequest]:
        """The calls that an action asks for: none if it is masked, or rolls back here and now."""
        if (index := self.checked(action)) == 0:
            self.episode.roll_back()
            return []
        return [self.request_of(index)] if self.action_masks()[index] else []

    def _update_history(self, before: EvaluatedPlacement) -> None:
        """Record the latest calls in the observation's `history`, whose columns are `HISTORY`."""
        last, calls, gain, idle = self._history.T
        last[:] = 0
        if _cost(self.episode.now) < _cost(before):
            idle[:] = 0
        for reviewed in self.reviewed_calls:
            if reviewed.job.option.name not in self.action_names:
                continue
            action = self.action_names.index(reviewed.job.option.name)
            improvement = _cost(before) - _cost(reviewed.after)
            last[action] = 1
            gain[action] = GAIN_SCALE * improvement
            calls[action] += 1 / CALLS_SCALE
            idle[action] += improvement <= 0

    def _info(self, duration: int = 0) -> dict[str, Any]:
        best = self.episode.best
        intent = self.design.intent
        info = {"duration": duration, "verdict": self._verdict, "met": best.met}
        info["evidence"] = "; ".join(
            line for reviewed in self.reviewed_calls for line in reviewed.review.evidence
        )
        info |= {"intent": intent.hash} if intent else {}
        if estimated := estimated_metrics(self.design):
            info["estimated"] = " ".join(estimated)
        return info | (dict(best.metrics) if self._ended else {})


def _cost(evaluated: EvaluatedPlacement) -> float:
    return cost_of(evaluated.rank)
