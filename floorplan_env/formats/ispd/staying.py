"""Where a placement set's own `.pl` has a macro, for `Stay`."""

from floorplan_env.formats.ispd.reader import OriginalSet
from floorplan_env.model.orientation import ORIENTATIONS
from floorplan_env.model.parts import Macro, Position
from floorplan_env.model.staying import own_position


@own_position.register
def _position_in_set(original: OriginalSet, macro: Macro) -> Position | None:
    i = original.nodes.index[macro.name]
    if not original.positions.placed[i]:
        return None
    x, y = original.positions.corner[i].tolist()
    return Position(x, y, ORIENTATIONS[original.positions.orientation[i]])
