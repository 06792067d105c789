"""What a run is asked to reach, and when it stops."""
