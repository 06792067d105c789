"""Designs, placements and the score formula: plain immutable values."""
