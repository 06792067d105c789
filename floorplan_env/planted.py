"""The optimal placement that an Expert design was built around. It is for reports, not agents."""

from floorplan_env.errors import InputError
from floorplan_env.loading import tier_of
from floorplan_env.model.design import Design
from floorplan_env.model.placement import Placement
from floorplan_env.model.tiers import EXPERT


def planted_placement(design: Design) -> Placement | None:
    """The placement of best score, HPWL and area, or None for any other design than Expert's.

    It is generated again from the design's name, and the content must still match that name.

    >>> import floorplan_env as fe
    >>> design = fe.load_design("expert:7")
    >>> fe.grade(design, planted_placement(design)).area == design.macro_area
    True
    >>> planted_placement(fe.load_design("expert:7", dead_space=0.1)) is None
    True
    """
    if tier_of(design.name) != EXPERT:
        return None
    try:
        name, seed, macros = EXPERT.parse(design.name)
    except InputError:
        return None
    if macros != len(design.macros):
        return None
    from floorplan_env.kernels.planted import planted

    original = planted(name, seed, macros)
    return Placement(design, original.macros) if original.design.hash == design.hash else None
