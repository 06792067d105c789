"""What Coloquinte is asked to place, in the whole numbers that it takes."""

from typing import NamedTuple

from floorplan_env.model.geometry import Ints


class Circuit(NamedTuple):
    sizes: Ints  # (cells, 2)
    rows: Ints  # (rows, 4): left, bottom, right and top
    degrees: Ints  # by net
    weights: Ints
    pin_cells: Ints  # for a pin that does not move, the number of cells
    pin_offsets: Ints  # (pins, 2): from its cell's lower-left corner, or else from the origin
    effort: int
    seed: int
