"""A fast model of cell placement: a coarse netlist, placed by gradient descent around the macros."""
