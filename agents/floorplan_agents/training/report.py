"""What a run's folder holds for people: settings, versions, the curve and the best placement."""

import platform
from importlib.metadata import version
from pathlib import Path
from statistics import fmean

from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.learned.checkpoint import Checkpoint, Run, save_checkpoint
from floorplan_agents.learned.episodes import Episodes
from floorplan_agents.learned.policy import LearnedPolicy
from floorplan_agents.rollout import as_placer
from floorplan_agents.task import Task
from floorplan_agents.training import curve
from floorplan_agents.training.folder import CURVE, PICTURE, PLACEMENT, POLICY, SETTINGS, VERSIONS
from floorplan_agents.training.options import Options
from floorplan_env import Placement, load_placement, save_placement
from floorplan_env.drawing import save_picture
from floorplan_env.envs.options import stated
from floorplan_env.files import write_atomically
from floorplan_env.formats.document import dump
from floorplan_env.measures import METRICS, Rank, rank

PACKAGES = (
    "floorplan-env",
    "gymnasium",
    "numba",
    "numpy",
    "sb3-contrib",
    "stable-baselines3",
    "torch",
)
SAMPLES = {"list": 64, "grid": 8}  # behind a tier's placement


class Report:
    def __init__(self, folder: Path, task: Task, options: Options, run: Run, seeds: range) -> None:
        """`seeds` are those of the validation designs."""
        self._folder, self._task = folder, task
        self._options = options.model_copy(update=run.settings.model_dump())
        self._objective = run.settings.objective
        self._greedy = _greedy_mean(task, run, seeds)
        self._best: tuple[Rank, Placement] | None = None
        if run.steps and (folder / PLACEMENT).exists():
            self._offer(load_placement(folder / PLACEMENT, task.design))

    def begin(self, run: Run) -> None:
        versions = {"python": platform.python_version(), **{n: version(n) for n in PACKAGES}}
        about = {"task": run.task, "design_hash": run.design_hash, "platform": platform.platform()}
        about |= stated({"view": self._task.design.view, "intent": run.intent})
        text = dump("floorplan-versions", 1, {**about, "versions": versions})
        write_atomically(self._folder / VERSIONS, text.encode())
        self._options.save(self._folder / SETTINGS)

    def finish(self, run: Run) -> None:
        """The steps that were made replace the budget, so that the settings repeat the run."""
        made = self._options.model_copy(update={"steps": run.steps, "seconds": None})
        made.save(self._folder / SETTINGS)

    def watch(self, episodes: Episodes) -> None:
        """On one design, keep the best placement of these ended episodes if it is the best yet."""
        if self._task.tier is None:
            loss, index = episodes.best(self._objective)
            if self._best is None or loss < self._best[0]:
                self._keep(episodes.placement(index))

    def write(self, checkpoint: Checkpoint) -> None:
        run = checkpoint.run
        if self._task.tier:
            policy = LearnedPolicy(checkpoint, SAMPLES[run.settings.head])
            placer = as_placer(policy)
            self._keep(
                placer.place(self._task.design, objective=self._objective, seconds=None, seed=0)
            )
        if self._best:
            save_picture(self._best[1], self._folder / PICTURE)
        image = curve.picture(curve.curve_of(checkpoint.arrays), run, self._greedy)
        write_atomically(self._folder / CURVE, image)
        save_checkpoint(checkpoint.for_play(), self._folder / POLICY)

    def _offer(self, placement: Placement) -> bool:
        loss = rank(placement, self._objective)
        if better := self._best is None or loss < self._best[0]:
            self._best = loss, placement
        return better

    def _keep(self, placement: Placement) -> None:
        if self._offer(placement):
            save_placement(placement, self._folder / PLACEMENT)


def _greedy_mean(task: Task, run: Run, seeds: range) -> tuple[float, float]:
    """Of the objective, and of being legal."""
    options = run.settings.model_dump(include={"grid", "order", "orientations"})
    greedy, objective = as_placer(GreedyPolicy(), **options), run.settings.objective
    results = [
        rank(greedy.place(design, objective=objective, seconds=None, seed=0), objective)
        for design in map(task.design_of, seeds)
    ]
    mean = METRICS[objective].loss(fmean(result.loss for result in results))  # its own inverse
    return mean, fmean(result.legal for result in results)
