"""Simulated annealing in exact coordinates. `docs/anneal.md` explains the method."""

from floorplan_agents.anneal.placer import AnnealPlacer

__all__ = ["AnnealPlacer"]
