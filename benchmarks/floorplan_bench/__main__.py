"""`python -m floorplan_bench` is the `floorplan` command."""

from floorplan_bench.cli import main

main()
