"""The CPU time of `floorplan train` from scratch to a score, here or in another checkout."""

import json
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from floorplan_env.errors import InputError

SCRIPT = Path(__file__).with_name("learning_run.py")
PACKAGE_FOLDERS = (".", "agents", "benchmarks")  # of a checkout


class Goal(NamedTuple):
    """The mean score of one rollout on each of so many of a tier's evaluation designs."""

    tier: str
    score: float
    episodes: int
    most_seconds: float


class TimedRun(NamedTuple):
    """Where a run stood when it reached its goal, or gave up."""

    seed: int
    seconds: float
    steps: int
    score: float
    reached: bool


def check_checkout(checkout: Path) -> None:
    if not (checkout / "agents/floorplan_agents/training").is_dir():
        raise InputError(
            f"{checkout}: has no agents/floorplan_agents/training; give the top folder of a "
            "checkout of floorplan-env"
        )


def warm_up(goal: Goal, checkout: Path | None) -> None:
    """Compile the kernels, so that no timed run does."""
    timed_run(goal._replace(episodes=1, most_seconds=0.0), 0, checkout)


def timed_run(goal: Goal, seed: int, checkout: Path | None) -> TimedRun:
    """Train in a new process, with this one's packages or with those of a checkout."""
    folders = [str((checkout / name).resolve()) for name in PACKAGE_FOLDERS] if checkout else []
    arguments = map(str, (goal.tier, goal.score, seed, goal.episodes, goal.most_seconds))
    done = subprocess.run(
        [sys.executable, "-P", str(SCRIPT), *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([*folders, *sys.path])},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        where = f"in {checkout}" if checkout else "here"
        raise InputError(f"training failed {where}: {reason}; check that floorplan train runs")
    result = json.loads(done.stdout.splitlines()[-1])
    return TimedRun(seed, **result, reached=result["score"] >= goal.score)


def median_seconds(runs: Sequence[TimedRun]) -> float | None:
    """None if that depends on a run that gave up."""
    median = statistics.median(run.seconds if run.reached else math.inf for run in runs)
    return median if math.isfinite(median) else None
