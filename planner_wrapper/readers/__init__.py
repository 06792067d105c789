"""Readers of SDC, UPF and MMMC files. They evaluate Tcl in a sandbox, with no netlist."""

from planner_wrapper.readers.corners import Scenario, domains, scenarios
from planner_wrapper.readers.evaluation import read
from planner_wrapper.readers.reading import KINDS, NEEDS, Reading

__all__ = ["KINDS", "NEEDS", "Reading", "Scenario", "domains", "read", "scenarios"]
