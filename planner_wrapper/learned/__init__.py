"""Policies over options that are trained with MaskablePPO, and play in NumPy."""
