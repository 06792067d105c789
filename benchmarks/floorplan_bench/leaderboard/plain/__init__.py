"""The contract's formulas as plain loops over a design's data.

They share no code with the grader, the timer or the kernels, so that each checks the other.
"""
