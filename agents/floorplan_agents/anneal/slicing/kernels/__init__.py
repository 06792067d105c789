"""The compiled part of the slicing annealer."""
