"""Simulated annealing in exact coordinates.

`AnnealPlacer` checks its arguments, states them as an `AnnealRequest`, and calls `methods.anneal`.
That runs one or both of two annealers: `lattice` packs the macros alone, and `mixed` moves macros
and clusters together, with the proxy cost, timing, limits and users' cost terms.
`objectives` says what each objective counts.
"""

from floorplan_agents.anneal.placer import AnnealPlacer

__all__ = ["AnnealPlacer"]
