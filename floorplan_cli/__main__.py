"""`python -m floorplan_cli` is the `floorplan` command."""

from floorplan_cli import main

main()
