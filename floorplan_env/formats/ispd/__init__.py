"""Bookshelf placement sets: an `.aux` that lists `.nodes`, `.nets`, `.wts`, `.pl` and `.scl`.

- A macro is a movable node taller than a row, or a fixed one with a side longer than that.
- Any other fixed node, and any `terminal_NI`, is a terminal. A fixed one inside the rows is also a
  blockage.
- In a set that holds only blocks, every movable node is a macro.
- A `.nodes` row may end in a symmetry such as `: X Y`, which limits orientations as in LEF.
- A `.wts` may call unnamed nets `N0`, `N1` and so on.
- Without an `.scl`, the die holds all that is fixed, and is at least the square with 15% dead
  space.
"""

from floorplan_env.formats.ispd import staying  # noqa: F401 (it registers itself)
from floorplan_env.formats.ispd.reader import read_chip

__all__ = ["read_chip"]
