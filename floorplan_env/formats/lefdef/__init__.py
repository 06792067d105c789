"""LEF and DEF in, and the same DEF out with its macros placed.

- The core is the box around the rows, and around placed macros that they are cut for. Without
  rows it is the `DIEAREA`. The notches of a polygonal die become blockages.
- `MANUFACTURINGGRID` is the pitch, or else a database unit is.
- A macro is of `CLASS BLOCK`, a `RING` that does not enclose the core, or a cell over 12 rows tall.
- `SYMMETRY X` allows `FS`, `Y` allows `FN`, and both allow `S`. Only `R90` allows quarter turns.
  Without the statement a macro stays `N`. A `HALO` is kept, `SOFT` or not.
- A pin lies at the middle of the box around its shapes. Power and ground nets are not wired.
- IO pins, fixed cells and pads are terminals. The last two are also blockages inside the core.
- Hard placement `BLOCKAGES` are kept, and `REGIONS` and `GROUPS` become fences. A `TYPE FENCE`
  also keeps other macros out.

A warning names all that is left out. In a DEF that is read as a placement, a cluster lies at the
centre of area of its placed cells. If macros have moved and no cell has, it is placed anew.
"""

from floorplan_env.formats.lefdef import staying  # noqa: F401 (it registers itself)
from floorplan_env.formats.lefdef.placements import check_design, placement_text, read_placement
from floorplan_env.formats.lefdef.reader import read_chip

__all__ = ["check_design", "placement_text", "read_chip", "read_placement"]
