"""The compiled inner loop of mixed annealing."""
