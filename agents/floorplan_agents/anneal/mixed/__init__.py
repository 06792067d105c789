"""Annealing of macros and clusters together, from a legal placement.

A move updates only its own nets, the bins under it, and the slacks downstream of its wires.
`search` goes from one legal placement to the next. `constrained` adds the timer, limits and an
outline for the area, and lets macros overlap until late in each cycle.
"""
