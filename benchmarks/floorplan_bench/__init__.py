"""Benchmarks and the `floorplan` command. Its Python modules are internal."""
