"""The optimal placement that a planted tier's design was built around.

It is for reports, not for agents.
"""

from floorplan_env.errors import InputError
from floorplan_env.loading import tier_of
from floorplan_env.model.design import Design
from floorplan_env.model.placement import Placement
from floorplan_env.model.tiers import PlantedTier


def planted_placement(design: Design) -> Placement | None:
    """The placement of best score, HPWL and area, or None if the design is not planted.

    It is generated again from the design's name, and the content must still match that name.

    >>> import floorplan_env as fe
    >>> design = fe.load_design("expert:7")
    >>> fe.grade(design, planted_placement(design)).area == design.macro_area
    True
    >>> planted_placement(fe.load_design("expert:7", dead_space=0.1)) is None
    True
    """
    tier = tier_of(design.name)
    if not isinstance(tier, PlantedTier):
        return None
    try:
        name, seed, macros = tier.parse(design.name)
    except InputError:
        return None
    if macros != len(design.macros):
        return None
    from floorplan_env.kernels.planted import planted

    original = planted(name, seed, macros, tier.side_for(macros))
    return Placement(design, original.macros) if original.design.hash == design.hash else None
