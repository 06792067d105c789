"""A fast model of cell placement: a coarse netlist, spread around the macros by descent."""
