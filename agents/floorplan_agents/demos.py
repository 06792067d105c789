"""Demonstrations: an agent's placements, played in `Design-v1` and stored as a Minari data set."""

import hashlib
import math
import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import gymnasium as gym
import numpy as np

from floorplan_agents.catalogue import checkpoint_file, load_agent, load_terms
from floorplan_agents.env_options import EXACT_ENV, POSITION_MODES
from floorplan_agents.evaluation import MAX_EPISODES, TIER_EPISODES
from floorplan_agents.objectives import objective_for
from floorplan_agents.placing import check_worth_placing, place
from floorplan_agents.protocols import Agent, AnyMode, Placer
from floorplan_agents.rollout import as_placer
from floorplan_agents.task import TaskSet, TaskSource
from floorplan_env import Placement, actions_for, grade
from floorplan_env.contest import check_within_bounds
from floorplan_env.envs.options import ORDERS, without_none
from floorplan_env.errors import InputError, warn
from floorplan_env.files import StrPath
from floorplan_env.limits import MAX_SEED, checked_int
from floorplan_env.loading import Shaping
from floorplan_env.measures import rewarded_objectives
from floorplan_env.model.binding import without_intent

if TYPE_CHECKING:
    from floorplan_agents.demos_writer import DatasetWriter

DISTRIBUTION = "floorplan-env"
NAMESPACE = "floorplan"
MAX_EPISODE_BYTES = 2**31  # Minari holds a whole episode in memory, to write it and to read it
MOST_NAMED_TASKS = 3  # in a default id
LONGEST_WORD = 80  # of a default id


class Skipped(NamedTuple):
    """A seed that gave no episode."""

    seed: int
    design: str
    reason: str


@dataclass
class Demos:
    """What `record_demos` wrote. `id` and `path` are None if no episode was stored.

    `path` is the data set's folder, and `minari.MinariDataset(path / "data")` opens it anywhere.
    `nearest` counts the episodes that only come near the agent's placement.
    """

    agent: Agent = field(repr=False)
    id: str | None = None
    path: Path | None = None
    episodes: int = 0
    steps: int = 0
    nearest: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    interrupted: bool = False

    def summary(self) -> dict[str, Any]:
        """The figures that `floorplan demos --json` prints: the fields, apart from `agent`."""
        return {
            "id": self.id,
            "path": self.path and str(self.path),
            "episodes": self.episodes,
            "steps": self.steps,
            "nearest": self.nearest,
            "skipped": [one._asdict() for one in self.skipped],
            "interrupted": self.interrupted,
        }


def record_demos(
    agent: Agent | StrPath,
    task: TaskSource,
    *,
    episodes: int | None = None,
    seed: int = 0,
    dataset_id: str | None = None,
    out: StrPath | None = None,
    author: str | None = None,
    seconds: float | None = None,
    moves: int | None = None,
    threads: int | None = None,
    samples: int | None = None,
    objective: str | None = None,
    terms: Sequence[str] | None = None,
    reference: bool = False,
    action_mode: str = "exact",
    order: str | None = None,
    orientations: str | None = None,
    grid: int | None = None,
    draft: bool | None = None,
    obs_keys: Iterable[str] | None = None,
    nearest: bool = False,
    progress: Callable[[int, int], None] | None = None,
    **shaping: Unpack[Shaping],
) -> Demos:
    """Place a design for each of the seeds `seed`, `seed + 1`, ..., and record it as it is played.

    It needs the `demos` extra. Several tasks take turns as the seed rises. By default there is an
    episode for each design, or 100 if any task is a family.

    - `dataset_id` is by default `floorplan/TASK/AGENT`. An id with no version takes the first free
      one, and one that exists is refused. `out` stands in for Minari's folder of data sets.
    - `moves`, `threads` and `samples` go to `load_agent`, for an agent that is given by name.
    - `objective` is the agent's, and the environment's too if it can pay for it. `terms` are named
      as `module:callable`, and are imported again by `recover_environment()`.
    - `action_mode`, `order`, `orientations`, `grid` and `obs_keys` are those of `Design-v1`. With
      the short list, the order is by default `"agent"`, as few placements fit any other.
    - `draft` says whether a policy places against a draft, as for `as_placer`.
    - A placement that is illegal, or that no actions play, is skipped with a warning. With
      `nearest`, the nearest actions are stored instead if they end legally, and marked so.
    - Further keywords are those of `load_design`.

    `env.reset(seed=s)` in the recovered environment begins the episode whose stored seed is s.
    Generated and catalogue designs are stored by name, and any other is copied into the data set.
    The environment places a chip's clusters anew, so its rewards may differ from the agent's cost.

    An episode's metadata has its `seed`, `design`, `design_hash`, `nearest`, `rewards_sum`, the
    agent's `objective` and `agent_seconds`, and the last `info`. Its `infos` have a row for each
    observation, and what only the last `info` has is NaN before that. The data set's metadata has
    the agent, its budget, our version and the skipped seeds, under `floorplan`.

    Ctrl-C ends the run early, and sets `interrupted`. An error also keeps the finished episodes,
    and a warning says where.
    """
    from floorplan_agents.demos_env import env_spec
    from floorplan_agents.demos_writer import DatasetWriter

    tasks = TaskSet.load(task, reference, shaping)
    if episodes is None:
        episodes = TIER_EPISODES if tasks.has_family else len(tasks.tasks)
    episodes = checked_int("episodes", episodes, 1, MAX_EPISODES)
    seed = checked_int("seed", seed, 0, MAX_SEED - episodes + 1)
    term_names = list(terms) if terms else None
    for one in tasks.tasks:
        check_worth_placing(one.design, objective, has_terms=bool(terms))

    settings: dict[str, Any] = {"moves": moves, "threads": threads, "samples": samples}
    about = {
        **_identity(agent),
        **settings,
        "seconds": seconds,
        "objective": objective,
        "terms": term_names,
        "tasks": tasks.names,
        "intent": getattr(shaping.get("intent"), "hash", None),
        "version": version(DISTRIBUTION),
    }
    if not isinstance(agent, Agent):
        agent = load_agent(agent, terms=load_terms(term_names), **settings)
    elif given := without_none(settings):
        raise InputError(f"the agent is already made, so it takes no {min(given)}; give its name")
    writer = DatasetWriter(_usual_id(about) if dataset_id is None else dataset_id, out)

    options = {
        "action_mode": action_mode,
        "order": "agent" if order is None and action_mode == "candidates" else order,
        "orientations": orientations,
        "grid": grid,
        "obs_keys": obs_keys if isinstance(obs_keys, str | None) else list(obs_keys),
        "objective": objective if objective in rewarded_objectives() else None,
        "term_names": term_names,
    }
    spec = env_spec(task, tasks, reference, without_none(options))
    result = Demos(agent)
    with gym.make(spec) as env:
        _check_size(env, tasks.most_macros)
        placer = _placer(agent, env, grid, order, orientations, draft)
        recorder = Recorder(env, writer, result, nearest)
        is_complete = False
        try:
            writer.begin(env, spec, _metadata(about, action_mode, author))
            for done in range(episodes):
                if progress:
                    progress(done, episodes)
                design = tasks.design_of(seed + done)
                goal = objective_for(agent, design) if objective is None else objective
                began = time.perf_counter()
                placement = place(placer, design, goal, seconds, seed + done)
                spent = time.perf_counter() - began
                recorder.record(placement, seed + done, objective=goal, agent_seconds=spent)
            is_complete = True
        except KeyboardInterrupt:
            result.interrupted = True
        finally:
            recorder.finish(about)
            if result.id and not (is_complete or result.interrupted):
                warn(f"the episodes before the error are kept as {result.id}, in {result.path}")
    return result


def _identity(agent: Agent | StrPath) -> dict[str, str | None]:
    """An agent's name, and the SHA-256 of the user's checkpoint if it is one."""
    if not isinstance(agent, str | os.PathLike):
        return {"agent": type(agent).__name__, "checkpoint_sha256": None}
    name = os.fspath(agent)
    if file := checkpoint_file(name):
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        return {"agent": Path(name).resolve().stem, "checkpoint_sha256": digest}
    return {"agent": name, "checkpoint_sha256": None}


def _usual_id(about: dict[str, Any]) -> str:
    names = about["tasks"]
    task = "_".join(names) if len(names) <= MOST_NAMED_TASKS else f"{len(names)}-designs"
    task, agent = (re.sub(r"\W+", "-", name)[:LONGEST_WORD] for name in (task, about["agent"]))
    agent = re.sub(r"-(v\d+)$", r"_\1", agent)  # which is no version of the data set
    return f"{NAMESPACE}/{task:_<2}/{agent}"


def _metadata(about: dict[str, Any], action_mode: str, author: str | None) -> dict[str, Any]:
    """Under Minari's own keys."""
    metadata = {
        "algorithm_name": about["agent"],
        "description": f"Macro placements of {', '.join(about['tasks'])} by {about['agent']}, "
        f"played with {action_mode} actions.",
        "requirements": [f"{DISTRIBUTION}>={about['version']}"],
    }
    return metadata | {"author": {author}} if author else metadata


def _placer(
    agent: Agent,
    env: gym.Env[Any, Any],
    grid: int | None,
    order: str | None,
    orientations: str | None,
    draft: bool | None,
) -> Placer:
    """A policy plays under the options that it is recorded in, as far as it can."""
    if isinstance(agent, Placer):
        return as_placer(agent)
    recorded = env.get_wrapper_attr("options")
    if isinstance(agent, AnyMode) and recorded.action_mode not in POSITION_MODES:
        return as_placer(
            agent,
            env=EXACT_ENV,
            action_mode=recorded.action_mode,
            grid=recorded.grid,
            order=recorded.order,
            orientations=recorded.orientations,
            draft=draft,
        )
    own_order = order if order in ORDERS else None
    return as_placer(agent, grid=grid, order=own_order, orientations=orientations, draft=draft)


def _observation_bytes(env: gym.Env[Any, Any]) -> dict[str, int]:
    space: Any = env.observation_space
    return {key: math.prod(part.shape) * part.dtype.itemsize for key, part in space.items()}


def _check_size(env: gym.Env[Any, Any], macros: int) -> None:
    sizes = _observation_bytes(env)
    options = env.get_wrapper_attr("options")
    picks_apart = options.order == "agent" and isinstance(env.action_space, gym.spaces.Discrete)
    size = sum(sizes.values()) * (macros * (1 + picks_apart) + 1)
    if size > MAX_EPISODE_BYTES:
        raise InputError(
            f"an episode would take {size / 2**30:,.1f} GiB, past the limit of "
            f"{MAX_EPISODE_BYTES / 2**30:g}; choose observation keys without "
            f"{max(sizes, key=sizes.__getitem__)}"
        )


@dataclass(frozen=True)
class Recorder:
    """Plays placements, writes those that may be stored, and keeps count in `result`."""

    env: gym.Env[Any, Any]
    writer: "DatasetWriter"
    result: Demos
    allows_nearest: bool

    def record(self, placement: Placement, seed: int, **notes: Any) -> None:
        """`notes` join the episode's metadata."""
        from floorplan_agents.demos_writer import EpisodeBuffer

        design = placement.design
        first = self.env.reset(seed=seed)
        try:
            actions, is_nearest = self._actions(placement)
        except InputError as error:
            self._skip(seed, design.name, str(error))
            return
        observations, rewards, infos = _play(self.env, *first, actions)
        if not infos[-1]["legal"]:
            self._skip(seed, design.name, "even the nearest actions end in an illegal placement")
            return
        ends = np.arange(len(actions)) == len(actions) - 1
        episode: dict[str, Any] = {
            "observations": observations,
            "actions": _stacked(actions),
            "rewards": rewards,
            "terminations": ends,
            "truncations": np.zeros_like(ends),
            "infos": _columns([info | {"nearest": is_nearest} for info in infos]),
        }
        metadata = notes | without_none(infos[-1])
        metadata["design_hash"] = without_intent(design).hash
        metadata["nearest"] = is_nearest
        metadata["rewards_sum"] = math.fsum(rewards)
        size = sum(array.nbytes for array in observations.values())
        stored = self.writer.episodes
        try:
            self.writer.add(EpisodeBuffer(seed=seed, **episode), metadata, size)
        finally:  # Ctrl-C arrives once the episode is stored
            self.result.nearest += is_nearest * (self.writer.episodes - stored)

    def _actions(self, placement: Placement) -> tuple[list[Any], bool]:
        """Those to store, and whether they only come near the placement."""
        if reasons := grade(placement.design, placement).reasons:
            refusal = f"the agent's placement is illegal: {reasons[0]}; give it a larger budget"
        else:
            try:
                return actions_for(self.env, placement), False
            except InputError as error:
                cause = str(error).rpartition("; ")[0]  # its remedy is for its own callers
                refusal = f"{cause}; use exact actions and all orientations"
        check_within_bounds(placement)
        if not self.allows_nearest:
            raise InputError(f"{refusal}, or store the nearest legal episode with --nearest")
        return actions_for(self.env, placement, nearest=True), True

    def _skip(self, seed: int, design: str, reason: str) -> None:
        self.result.skipped.append(Skipped(seed, design, reason))
        warn(f"seed {seed} ({design}) is skipped: {reason}")

    def finish(self, about: dict[str, Any]) -> None:
        result = self.result
        result.episodes = self.writer.episodes
        result.steps = self.writer.steps
        outcome = {"nearest": result.nearest, "skipped": [one.seed for one in result.skipped]}
        if written := self.writer.finish({NAMESPACE: about | outcome}):
            result.id, result.path = written


def _play(
    env: gym.Env[Any, Any], observation: dict[str, Any], info: dict[str, Any], actions: list[Any]
) -> tuple[dict[str, Any], Any, list[dict[str, Any]]]:
    """The observations, rewards and infos of an episode that began with this observation."""
    observations = {
        key: np.repeat(value[None], len(actions) + 1, axis=0) for key, value in observation.items()
    }
    rewards = np.zeros(len(actions))
    infos = [info]
    for step, action in enumerate(actions):
        observation, reward, _, _, info = env.step(action)
        for key, value in observation.items():
            observations[key][step + 1] = value
        rewards[step] = reward
        infos.append(info)
    return observations, rewards, infos


def _stacked(actions: list[Any]) -> Any:
    if isinstance(actions[0], dict):
        return {key: np.array([action[key] for action in actions]) for key in actions[0]}
    return np.array(actions)


def _columns(infos: list[dict[str, Any]]) -> dict[str, Any]:
    """A row for each info. One that lacks a key has NaN, False or no text there."""
    columns: dict[str, Any] = {}
    for key, last in without_none(infos[-1]).items():
        if isinstance(last, str):
            columns[key] = [info.get(key, "") for info in infos]
        else:
            missing = False if isinstance(last, bool) else math.nan
            columns[key] = np.array([info.get(key, missing) for info in infos])
    return columns
