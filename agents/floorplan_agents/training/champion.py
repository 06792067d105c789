"""Which weights a checkpoint plays with, and how well they do."""

from floorplan_agents.learned.checkpoint import LEARNER
from floorplan_agents.learned.episodes import Episodes
from floorplan_agents.learned.settings import Settings
from floorplan_agents.task import Task
from floorplan_agents.training.learner import environment_options
from floorplan_env.kernels.layout import Array
from floorplan_env.measures import Rank

# Past those of training, and far from those of any evaluation.
VALIDATION_SEED, VALIDATION_DESIGNS = 2**63, {"list": 32, "grid": 8}


class Champion:
    """On a tier, a running mean of the learner's weights. On one design, those that placed it best.

    There the result is a single episode, which one changed move can spoil while the mean of the
    sampled episodes still rises.
    """

    def __init__(self, task: Task, settings: Settings, weights: dict[str, Array]) -> None:
        self._network, self._objective = settings.network(), settings.objective
        self._averages = task.tier is not None
        count = VALIDATION_DESIGNS[settings.head] if task.tier else 1
        self.seeds = range(VALIDATION_SEED, VALIDATION_SEED + count)
        options = environment_options(task, settings)
        self.episodes = Episodes(self._network.head, task.tier, options, count)
        self.weights = {name: weights[name] for name in self._network.shapes}
        self._loss = self._try(self.weights)

    def consider(self, learned: dict[str, Array], updates: int) -> None:
        """Take in the learner's arrays after so many updates, and play `episodes`."""
        latest = {name: learned[LEARNER + name] for name in self.weights}
        if self._averages:
            rate = max(0.01, 8 / (updates + 7))
            latest = {k: mean + rate * (latest[k] - mean) for k, mean in self.weights.items()}
        loss = self._try(latest)
        if self._averages or loss <= self._loss:
            self.weights, self._loss = latest, loss

    def _try(self, weights: dict[str, Array]) -> Rank:
        self.episodes.play(self._network, weights, self.seeds)
        return self.episodes.best(self._objective)[0]
