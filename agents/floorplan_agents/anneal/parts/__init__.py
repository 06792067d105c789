"""Improving a placement a few bodies at a time, on the mixed annealer's chain.

- `search` keeps the whole design's state and figures, and makes one step in a window of it.
- `prices` turns limits into the costs that such a step anneals.
- `steps` lists the kinds of step, and has those that move a cluster of macros as one piece.
- `features` describes each body to the policy that chooses the steps. `pulls` is its kernel.
"""

from floorplan_agents.anneal.parts.features import FEATURES, describe, urgencies
from floorplan_agents.anneal.parts.search import PartSearch
from floorplan_agents.anneal.parts.steps import STEPS

__all__ = ["FEATURES", "STEPS", "PartSearch", "describe", "urgencies"]
