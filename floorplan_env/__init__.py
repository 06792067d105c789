"""Gymnasium environments for macro placement, with their designs, files and grader.

Importing the package registers an id for each tier, such as `Floorplan/Easy-v0`, and
`Floorplan/Design-v0`, `Design-v1` and `Refine-v0` for any designs. The names below, and those of
`sb3` and `drawing`, are public; the rest is internal.
"""

from floorplan_env.cells import place_cells, place_clusters
from floorplan_env.chips import ChipGenerator, generate
from floorplan_env.contest import FloorSetCost, floorset_cost
from floorplan_env.envs import actions_for
from floorplan_env.envs.registration import register as _register
from floorplan_env.errors import FloorplanError, FloorplanWarning
from floorplan_env.grader import Grade, grade
from floorplan_env.loading import (
    load_design,
    load_placement,
    save_design,
    save_placement,
    snap_to_tracks,
)
from floorplan_env.model.clocks import Clock, Corner, Crossing, Mode, PortDelay
from floorplan_env.model.constraints import (
    Abutting,
    Channel,
    Constraint,
    KeepOutArea,
    MacroArray,
    OnEdge,
    SameShape,
    Stay,
    Together,
)
from floorplan_env.model.contest import Contest
from floorplan_env.model.delays import DesignTiming, MacroTiming
from floorplan_env.model.design import Design
from floorplan_env.model.intent import (
    Anchor,
    Constraints,
    Domain,
    Goals,
    Intent,
    MacroModel,
    Margin,
    Region,
)
from floorplan_env.model.parts import (
    Blockage,
    Cluster,
    Die,
    Fence,
    Macro,
    Net,
    Pin,
    Position,
    Terminal,
)
from floorplan_env.model.placement import Placement
from floorplan_env.model.routing import Routing
from floorplan_env.model.standard_cells import PlacedCells
from floorplan_env.proxy.cost import ProxyCost, proxy_cost
from floorplan_env.timing.power import estimate_power
from floorplan_env.timing.report import TimingPath, TimingReport, analyse_timing
from floorplan_env.verdict import Verdict, verify

__all__ = [
    "Abutting",
    "Anchor",
    "Blockage",
    "Channel",
    "ChipGenerator",
    "Clock",
    "Cluster",
    "Constraint",
    "Constraints",
    "Contest",
    "Corner",
    "Crossing",
    "Design",
    "DesignTiming",
    "Die",
    "Domain",
    "Fence",
    "FloorSetCost",
    "FloorplanError",
    "FloorplanWarning",
    "Goals",
    "Grade",
    "Intent",
    "KeepOutArea",
    "Macro",
    "MacroArray",
    "MacroModel",
    "MacroTiming",
    "Margin",
    "Mode",
    "Net",
    "OnEdge",
    "Pin",
    "PlacedCells",
    "Placement",
    "PortDelay",
    "Position",
    "ProxyCost",
    "Region",
    "Routing",
    "SameShape",
    "Stay",
    "Terminal",
    "TimingPath",
    "TimingReport",
    "Together",
    "Verdict",
    "actions_for",
    "analyse_timing",
    "estimate_power",
    "floorset_cost",
    "generate",
    "grade",
    "load_design",
    "load_placement",
    "place_cells",
    "place_clusters",
    "proxy_cost",
    "save_design",
    "save_placement",
    "snap_to_tracks",
    "verify",
]

_register()
