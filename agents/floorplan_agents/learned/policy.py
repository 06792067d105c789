"""A checkpoint as a policy."""

from typing import Any

import numpy as np

from floorplan_agents.learned.checkpoint import Checkpoint
from floorplan_agents.learned.network import perceptron
from floorplan_agents.learned.shortlist import OBS_KEYS, shortlist
from floorplan_agents.protocols import Observation
from floorplan_env import Design
from floorplan_env.errors import warn


class LearnedPolicy:
    """Takes the candidate that the network scores highest, on a design of any size."""

    obs_keys = OBS_KEYS

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._weights, self._run = checkpoint.arrays, checkpoint.run
        self.trained_objective = self._run.settings.objective

    def trained_options(self, design: Design, objective: str) -> dict[str, Any]:
        """The environment options that training was given. A grid suits only its own design."""
        settings = self._run.settings
        if objective != settings.objective:
            warn(f"the checkpoint was trained for {settings.objective}, not for {objective}")
        grid = settings.grid if design.hash == self._run.design_hash else None
        return {"grid": grid, "order": settings.order, "orientations": settings.orientations}

    def act(self, observation: Observation) -> int:
        listed = shortlist({key: np.asarray(array)[None] for key, array in observation.items()})
        actions, scores = listed.actions[0], perceptron(self._weights, "actor", listed.features[0])
        return int(actions[np.where(actions >= 0, scores, -np.inf).argmax()])
