"""The lattice annealer's kernels. `lattice_records` has their arrays, and `rounds` the entry."""
