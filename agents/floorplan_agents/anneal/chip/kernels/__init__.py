"""The compiled part of the placer."""
