"""Annealing of the macros alone, on a lattice, from overlapping placements to legal ones.

Macros may overlap at a penalty, so a move looks only at one macro's nets and neighbours. Obstacles
are bodies that never move. Where area counts, the macros pack into a rectangle at the origin, which
starts tight and gives way. `packing` is the entry, and `search` runs a chain's cycles.
"""
