"""Annealing of macros and clusters together, from one legal placement to the next."""
