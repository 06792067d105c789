"""The layer for design intent and planning, between the agents and the benchmarks.

It exports nothing.
"""
