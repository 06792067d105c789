"""No test downloads anything, unless it starts a server of its own and names that as the mirror."""

import os

os.environ["FLOORPLAN_MIRROR"] = "off"
