"""LEF and DEF in, and the same DEF out with its macros placed."""

from floorplan_env.formats.lefdef.chip import read_chip
from floorplan_env.formats.lefdef.placing import read_placement
from floorplan_env.formats.lefdef.writing import check_design, placement_text

__all__ = ["check_design", "placement_text", "read_chip", "read_placement"]
