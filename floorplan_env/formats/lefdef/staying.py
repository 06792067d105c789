"""Where a design's DEF has a macro, for `Stay`."""

from floorplan_env.formats.lefdef.original import OriginalDef
from floorplan_env.model.parts import Macro, Position
from floorplan_env.model.staying import own_position


@own_position.register
def _position_in_def(original: OriginalDef, macro: Macro) -> Position | None:
    statement = original.statements.get(macro.name)
    if statement is None or (at := statement.component.location) is None:
        return None
    return Position(at.x / original.units, at.y / original.units, at.orientation)
