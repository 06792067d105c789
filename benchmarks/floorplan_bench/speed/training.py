"""Updates of `floorplan train` with its usual settings: playing, and learning from that."""

import time
from contextlib import ExitStack
from itertools import count

from floorplan_env.errors import needs_extra

with needs_extra("train"):
    from floorplan_agents.training.experience import TaskBatches
    from floorplan_agents.training.ppo import Learner
    from floorplan_agents.training.run import prepare_process

from floorplan_agents.learned.settings import Settings
from floorplan_agents.task import Task
from floorplan_bench.speed.timing import Measure, Workload, rate, ratios, seconds_per_unit


def measure(rounds: int) -> list[Measure]:
    shares: list[float] = []
    with ExitStack() as cleanup:
        prepare_process(cleanup)
        workloads = {"usual": _updates("hard", shares), "tenfold": _updates("expert:0:120", [])}
        usual, tenfold = seconds_per_unit(workloads, min(rounds, 5)).values()
    return [
        rate("training", "Training on Hard", usual),
        Measure("training_environment", "  spent in the environment", shares[1:], "%"),
        Measure("training_tenfold", "  a step's time at 120 macros", ratios(tenfold, usual)),
    ]


def _updates(source: str, shares: list[float]) -> Workload:
    """Each update also adds to `shares` the percentage of its time spent in the environment."""
    settings = Settings()
    learner = Learner(TaskBatches(Task.load(source, False, {}), settings, 1), settings, "cpu", 1)
    numbers = count(1)

    def run() -> None:
        start = time.perf_counter()
        learner.update(next(numbers), 0)
        shares.append(100 * learner.seconds / (time.perf_counter() - start))

    return Workload(run, learner.steps_per_update)
