"""The policy that `floorplan train` learns, and its checkpoints. None of it needs torch."""
