"""Standard cells: the views that group or drop them, and the placer of their clusters."""
