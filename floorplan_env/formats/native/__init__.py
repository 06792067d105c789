"""Our own JSON files for designs and placements."""

from floorplan_env.formats.native.reader import (
    design_of,
    placement_of,
    positions_in,
    read_design,
    read_placement,
)
from floorplan_env.formats.native.schema import (
    DESIGN_FORMAT,
    DESIGN_VERSION,
    GAME_FORMAT,
    GAME_VERSION,
    PLACEMENT_FORMAT,
    PLACEMENT_VERSION,
)
from floorplan_env.formats.native.writer import design_text, placement_text

__all__ = [
    "DESIGN_FORMAT",
    "DESIGN_VERSION",
    "GAME_FORMAT",
    "GAME_VERSION",
    "PLACEMENT_FORMAT",
    "PLACEMENT_VERSION",
    "design_of",
    "design_text",
    "placement_of",
    "placement_text",
    "positions_in",
    "read_design",
    "read_placement",
]
