"""Refining a placement by ripping up groups of macros, which a small network learns to choose.

It follows Neural Deconstruction Search (Hottung, Wong-Chung and Tierney, 2025): a policy chooses
what to remove, a greedy rule puts it back, and the result is accepted as in annealing.
"""

from floorplan_agents.ripup.placer import RipUpPlacer
from floorplan_agents.ripup.policy import RipUpPolicy
from floorplan_agents.ripup.search import RandomGroups

__all__ = ["RandomGroups", "RipUpPlacer", "RipUpPolicy"]
