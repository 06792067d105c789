"""What Coloquinte is asked to place, in the whole numbers that it takes."""

from typing import NamedTuple

from floorplan_env.model.geometry import Floats, Ints


class Circuit(NamedTuple):
    sizes: Ints  # (cells, 2)
    rows: Ints  # (rows, 5): left, bottom, right, top and the orientation's code
    degrees: Ints  # by net
    weights: Floats
    pin_cells: Ints  # for a pin that does not move, the number of cells
    pin_offsets: Ints  # (pins, 2): from its cell's lower-left corner, or else from the origin
    effort: int
    seed: int
    legalises: bool
