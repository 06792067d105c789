"""The annealer's compiled part. `layout` describes its arrays, and `rounds` is its entry."""
