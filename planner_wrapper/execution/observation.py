"""The observation of `Floorplan/Options-v0`, and its space."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from floorplan_agents.protocols import Observation
from floorplan_env.kernels.layout import Array
from planner_wrapper.execution.episode import OptionsEpisode
from planner_wrapper.goals.metrics import GOAL_METRICS, GOAL_SUBJECTS, SLACKS
from planner_wrapper.plans.plan import VERDICTS

LIMIT = 10.0
# For each action: whether it was the last, its calls, its last gain, and its calls with no gain.
HISTORY = ("last", "calls", "gain", "idle")


def observation_space(actions: int) -> spaces.Space[Any]:
    shapes = {
        "metrics": (len(GOAL_METRICS),),
        "margins": (2, len(GOAL_METRICS)),
        "objectives": (len(GOAL_SUBJECTS),),
        "critic": (len(VERDICTS),),
        "standing": (4,),
        "budget": (2,),
        "history": (actions, len(HISTORY)),
    }
    boxes: dict[str, spaces.Space[Array]] = {
        key: spaces.Box(-LIMIT, LIMIT, shape, np.float32) for key, shape in shapes.items()
    }
    return spaces.Dict(boxes | {"action_mask": spaces.Box(0, 1, (actions,), np.int8)})


def observe(
    episode: OptionsEpisode, verdict: str, budget: Sequence[float], history: Array, mask: Array
) -> Observation:
    mission = episode.mission
    now = episode.now
    units = [
        mission.period_ps if key in SLACKS else mission.baseline[key] or 1.0 for key in GOAL_METRICS
    ]
    margins = np.ones((2, len(GOAL_METRICS)))  # of the hard bounds, then of the qualities
    for bound in mission.bounds:
        at = int(not bound.hard), GOAL_METRICS.index(bound.metric)
        margins[at] = min(margins[at], now.margins[bound.name])
    parts = {
        "metrics": np.array([now.metrics[key] for key in GOAL_METRICS]) / units,
        "margins": margins,
        "objectives": [name in mission.objectives for name in GOAL_SUBJECTS],
        "critic": [verdict == one for one in VERDICTS],
        "standing": [now.met, now is episode.best, now.rank.goals, episode.best.rank.goals],
        "budget": budget,
        "history": history,
    }
    seen = {key: np.clip(part, -LIMIT, LIMIT).astype(np.float32) for key, part in parts.items()}
    return seen | {"action_mask": mask}
