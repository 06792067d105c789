"""Annealing of the macros alone, on a lattice, from overlapping placements to legal ones."""
