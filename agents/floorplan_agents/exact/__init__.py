"""`ExactPlacer`: optimal placements with a proof, or else a bound. It needs the extra `exact`."""

from floorplan_agents.exact.placer import ExactPlacer

__all__ = ["ExactPlacer"]
