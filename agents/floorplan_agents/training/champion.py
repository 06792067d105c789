"""Which actor a checkpoint plays with."""

from floorplan_agents.learned.checkpoint import Checkpoint, Run
from floorplan_agents.learned.network import ACTOR_SIZES, shapes
from floorplan_agents.learned.policy import LearnedPolicy
from floorplan_agents.rollout import as_placer
from floorplan_agents.task import Task
from floorplan_agents.training.actor_critic import LEARNER
from floorplan_env import grade
from floorplan_env.kernels.layout import Array

ACTOR = tuple(shapes("actor", ACTOR_SIZES))


class Champion:
    """On a tier, the latest actor. On one design, the one that has placed it best.

    There the result is a single episode, which one changed move can spoil while the mean of the
    sampled episodes still rises.
    """

    def __init__(self, task: Task, saved: Checkpoint | None) -> None:
        self._task = task
        self._best = (self._merit(saved), saved.arrays) if saved else None

    def checkpoint(self, run: Run, learned: dict[str, Array]) -> Checkpoint:
        actor = {name: learned[LEARNER + name] for name in ACTOR}
        merit = self._merit(Checkpoint(run, actor))
        if self._best is None or merit >= self._best[0]:
            self._best = merit, actor
        return Checkpoint(run, learned | {name: self._best[1][name] for name in ACTOR})

    def _merit(self, checkpoint: Checkpoint) -> tuple[float, ...]:
        if self._task.tier:
            return ()
        design, objective = self._task.design, checkpoint.run.settings.objective
        placer = as_placer(LearnedPolicy(checkpoint))
        result = grade(design, placer.place(design, objective=objective, seconds=None, seed=0))
        return -result.violations, result.score if objective == "score" else -result.hpwl
