"""One timed training run, as a script: `learning_run.py TIER SCORE SEED EPISODES SECONDS`.

It uses only names that every release has, so it runs on any checkout. It prints one line of JSON.
"""

import json
import sys
import tempfile
import time
from contextlib import suppress
from typing import Any

import floorplan_agents
from floorplan_agents.training import Update, train

EVALUATION_SEED = 1_000_000
SPACING = 1.1  # the policy is scored whenever the run's CPU time has grown by this factor


class _Stop(Exception):
    pass


def run(tier: str, score: float, seed: int, episodes: int, most_seconds: float) -> dict[str, Any]:
    """Train with the usual settings until the policy has the score, or the time is spent.

    The time is that of the whole process and all its threads, but for the scoring.
    """
    result = {"seconds": 0.0, "steps": 0, "score": 0.0}
    scoring = 0.0

    def watch(update: Update) -> None:
        nonlocal scoring
        now = time.process_time()
        seconds = now - scoring
        if not update.steps or seconds < min(SPACING * result["seconds"], most_seconds):
            return
        scored = floorplan_agents.evaluate(
            update.folder, tier, episodes=episodes, seed=EVALUATION_SEED
        )
        result.update(seconds=seconds, steps=update.steps, score=scored.mean_score)
        scoring += time.process_time() - now
        if scored.mean_score >= score or seconds >= most_seconds:
            raise _Stop

    with tempfile.TemporaryDirectory() as folder, suppress(_Stop):
        train(tier, folder, steps=10**12, seed=seed, progress=watch)
    return result


if __name__ == "__main__":
    name, target, *counts, limit = sys.argv[1:]
    first_seed, designs = map(int, counts)
    print(json.dumps(run(name, float(target), first_seed, designs, float(limit))))
