"""`python -m floorplan_bench` is the `floorplan` command."""

from floorplan_cli import main

main()
