"""Reference learning curves of Stable-Baselines3's PPO and MaskablePPO, and their picture."""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from floorplan_agents import as_placer, load_agent
from floorplan_agents.protocols import Observation, Progress
from floorplan_agents.task import EVALUATION_SEED
from floorplan_env import ChipGenerator, Design, grade, load_design
from floorplan_env.envs.registration import DESIGN_V1, REFINE_V0
from floorplan_env.errors import needs_extra
from floorplan_env.kernels.records import Array
from floorplan_env.sb3 import FloorplanVecEnv

with needs_extra("train"):
    import torch
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter
    from sb3_contrib import MaskablePPO
    from stable_baselines3 import PPO

OBJECTIVE = "hpwl"
NUM_ENVS = 16
# All else is SB3's default. A rollout has the 2,048 steps that one environment's has by default.
PPO_SETTINGS: dict[str, Any] = {"n_steps": 128, "batch_size": 256}
ROLLOUT = NUM_ENVS * PPO_SETTINGS["n_steps"]
POINTS = 10  # of a curve, after the one before any training
EPISODES = 64  # for each point
ANNEAL_MOVES = 1_000_000

# From an observation of these environments to their actions.
Actor = Callable[[Observation, FloorplanVecEnv], Array]


class Score(NamedTuple):
    hpwl: float  # the mean of each episode's HPWL over the annealer's on that design
    legal: float  # the share of the episodes


class Point(NamedTuple):
    steps: int
    deterministic: Score
    sampled: Score


@dataclass(frozen=True)
class Experiment:
    """An algorithm on one design, or on a generator's designs and then scored on unseen ones."""

    algorithm: type[PPO | MaskablePPO]
    env_id: str
    design: str | ChipGenerator
    options: dict[str, Any]

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "algorithm": self.algorithm.__name__,
            "env": self.env_id,
            "design": str(self.design),
            "options": {"objective": OBJECTIVE, **self.options},
            "num_envs": NUM_ENVS,
            **PPO_SETTINGS,
            "episodes": EPISODES,
            "anneal_moves": ANNEAL_MOVES,
        }


EXPERIMENTS = {
    "continuous": Experiment(PPO, DESIGN_V1, "hard:7", {"action_mode": "continuous"}),
    # On fuller dies, the cost of a dead end drowns the wirelength's share of the reward.
    "candidates": Experiment(
        MaskablePPO,
        DESIGN_V1,
        ChipGenerator(macros=16, utilisation=0.5),
        {"action_mode": "candidates"},
    ),
    "refine": Experiment(
        MaskablePPO, REFINE_V0, "expert:7", {"action_mode": "neighbours", "steps": 64}
    ),
}


class Curves(NamedTuple):
    experiment: Experiment
    baselines: dict[str, Score]
    runs: list[list[Point]]  # one for each seed


class Scorer:
    """Scores placers and actors on an experiment's test designs, against the annealer."""

    def __init__(self, experiment: Experiment) -> None:
        source = experiment.design
        seeds = range(EVALUATION_SEED, EVALUATION_SEED + EPISODES)
        self.designs: list[Design] = (
            [load_design(source)] if isinstance(source, str) else [source(seed) for seed in seeds]
        )
        self._envs = _make_envs(experiment, self.designs, EPISODES)

    def _place(self, placer: Any) -> list[dict[str, Any]]:
        placements = (placer.place(one, objective=OBJECTIVE) for one in self.designs)
        grades = map(grade, self.designs, placements)
        return [{"hpwl": one.hpwl, "legal": one.legal} for one in grades]

    @cached_property
    def _annealed(self) -> list[dict[str, Any]]:
        return self._place(load_agent("anneal", moves=ANNEAL_MOVES))

    def _score(self, endings: list[dict[str, Any]]) -> Score:
        """Ending e is of design e, modulo the number of designs."""
        lengths = [ending["hpwl"] for ending in endings]
        references = np.resize([ending["hpwl"] for ending in self._annealed], len(endings))
        return Score(fmean(lengths / references), fmean(ending["legal"] for ending in endings))

    def baselines(self) -> dict[str, Score]:
        greedy = as_placer(load_agent("greedy"), env="Design-v1", action_mode="candidates")
        self._envs.action_space.seed(0)
        return {
            "random": self.play(_random_actions),
            "greedy": self._score(self._place(greedy)),
            "annealer": self._score(self._annealed),
        }

    def play(self, actor: Actor) -> Score:
        """One episode in each environment. Any that follow it there do not count."""
        envs = self._envs
        envs.seed(0)  # so environment e plays design e
        observation: Any = envs.reset()
        endings: dict[int, dict[str, Any]] = {}
        while len(endings) < envs.num_envs:
            observation, _, done, infos = envs.step(actor(observation, envs))
            for e in np.flatnonzero(done).tolist():
                endings.setdefault(e, infos[e])
        return self._score([endings[e] for e in range(envs.num_envs)])


def _make_envs(experiment: Experiment, design: Any, count: int) -> FloorplanVecEnv:
    return FloorplanVecEnv(
        experiment.env_id, count, design=design, objective=OBJECTIVE, **experiment.options
    )


def _random_actions(_: Observation, envs: FloorplanVecEnv) -> Array:
    """Drawn evenly from those that the masks allow."""
    space = envs.action_space
    if isinstance(space, spaces.Box):
        return np.array([space.sample() for _ in range(envs.num_envs)])
    masks: Any = envs.action_masks()
    if isinstance(space, spaces.MultiDiscrete):
        masks = [tuple(np.split(mask, space.nvec.cumsum()[:-1])) for mask in masks]
    return np.array([space.sample(mask) for mask in masks])


def _actor_of(model: PPO | MaskablePPO, deterministic: bool) -> Actor:
    def act(observation: Observation, envs: FloorplanVecEnv) -> Array:
        is_masked = isinstance(model, MaskablePPO)
        masks: Any = {"action_masks": envs.action_masks()} if is_masked else {}
        return model.predict(observation, deterministic=deterministic, **masks)[0]

    return act


def _train(experiment: Experiment, scorer: Scorer, seed: int, budget: int) -> Iterator[Point]:
    envs = _make_envs(experiment, experiment.design, NUM_ENVS)
    model = experiment.algorithm("MultiInputPolicy", envs, seed=seed, device="cpu", **PPO_SETTINGS)
    envs.seed(seed * NUM_ENVS)  # SB3's own seeding would have runs share most of their designs
    rollouts = np.linspace(0, math.ceil(budget / ROLLOUT), POINTS + 1).round()
    for steps in (np.unique(rollouts).astype(int) * ROLLOUT).tolist():
        if steps:
            model.learn(steps - model.num_timesteps, reset_num_timesteps=False)
        with torch.random.fork_rng(devices=[]):  # scoring leaves the training as it would be
            deterministic = scorer.play(_actor_of(model, deterministic=True))
            sampled = scorer.play(_actor_of(model, deterministic=False))
        yield Point(steps, deterministic, sampled)


def measure(experiment: Experiment, seeds: int, steps: int, progress: Progress) -> Curves:
    """Train with the seeds 0, 1, ..., on one thread so that every run repeats."""
    scorer = Scorer(experiment)
    runs: list[list[Point]] = [[] for _ in range(seeds)]
    with ExitStack() as cleanup:
        cleanup.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        for seed, run in enumerate(runs):
            for point in _train(experiment, scorer, seed, steps):
                run.append(point)
                share = (seed + min(point.steps / steps, 1)) / seeds
                progress(share, f"seed {seed}, HPWL {point.sampled.hpwl:.3f} of the annealer's")
    return Curves(experiment, scorer.baselines(), runs)


def as_document(curves: Curves) -> dict[str, Any]:
    """The settings and all figures, for JSON."""
    runs = [
        [
            {
                "steps": point.steps,
                "deterministic": point.deterministic._asdict(),
                "sampled": point.sampled._asdict(),
            }
            for point in run
        ]
        for run in curves.runs
    ]
    baselines = {name: score._asdict() for name, score in curves.baselines.items()}
    return {**curves.experiment.settings, "baselines": baselines, "runs": runs}


_CURVE_COLOURS = {"deterministic": "#1f5fa8", "sampled": "#d9822b"}
_BASELINE_STYLES = {"random": ":", "greedy": "--", "annealer": "-"}


def plot(results: Sequence[Curves]) -> bytes:
    """A PNG with a column for each experiment: the HPWL, and under it the legal share."""
    figure = Figure(figsize=(max(4 * len(results), 7), 5.2), dpi=100, layout="constrained")
    grid = figure.subplots(2, len(results), sharex="col", squeeze=False, height_ratios=(3, 1))
    for curves, (above, below) in zip(results, grid.T, strict=True):
        _draw(above, curves, "hpwl")
        _draw(below, curves, "legal")
        above.set_title(_title(curves.experiment), fontsize="medium")
        below.set(xlabel="steps", ylim=(-0.05, 1.05), xlim=(0, curves.runs[0][-1].steps))
        below.xaxis.set_major_formatter(EngFormatter(sep=""))
    grid[0, 0].set_ylabel("HPWL over the annealer's")
    grid[1, 0].set_ylabel("share legal")
    figure.legend(
        *grid[0, 0].get_legend_handles_labels(),
        title=f"Curves are means of {len(results[0].runs)} seeds, and bands their range",
        frameon=False,
        loc="outside lower center",
        ncols=len(_CURVE_COLOURS) + len(_BASELINE_STYLES),
    )
    image = io.BytesIO()
    figure.savefig(image, format="png")
    return image.getvalue()


def _title(experiment: Experiment) -> str:
    env = experiment.env_id.removeprefix("Floorplan/")
    design = experiment.design
    if not isinstance(design, str):
        design = f"{EPISODES} unseen chips of {design.macros} macros"
    return f"{experiment.algorithm.__name__}, {env}, {experiment.options['action_mode']}\n{design}"


def _draw(axes: Axes, curves: Curves, figure: str) -> None:
    """`figure` is a field of `Score`."""
    steps = [point.steps for point in curves.runs[0]]
    for name, colour in _CURVE_COLOURS.items():
        values = np.array(
            [[getattr(getattr(point, name), figure) for point in run] for run in curves.runs]
        )
        axes.plot(steps, values.mean(axis=0), color=colour, label=f"{name} actions")
        axes.fill_between(
            steps, values.min(axis=0), values.max(axis=0), color=colour, alpha=0.2, lw=0
        )
    for name, style in _BASELINE_STYLES.items():
        level = getattr(curves.baselines[name], figure)
        axes.axhline(level, color="#444444", ls=style, lw=1, label=name, zorder=1)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
