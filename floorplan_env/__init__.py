"""Gymnasium environments for macro placement, with their designs, files and grader.

Importing the package registers `Floorplan/Easy-v0`, `Medium-v0`, `Hard-v0`, `Expert-v0` and
`Design-v0`. The names below and `floorplan_env.sb3` are public; other modules are internal.
"""

from floorplan_env.cells import place_clusters
from floorplan_env.envs.registration import register as _register
from floorplan_env.errors import FloorplanError, FloorplanWarning
from floorplan_env.grader import Grade, grade
from floorplan_env.loading import load_design, load_placement, save_design, save_placement
from floorplan_env.model.design import Design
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
from floorplan_env.proxy.cost import ProxyCost, proxy_cost

__all__ = [
    "Blockage",
    "Cluster",
    "Design",
    "Die",
    "Fence",
    "FloorplanError",
    "FloorplanWarning",
    "Grade",
    "Macro",
    "Net",
    "Pin",
    "Placement",
    "Position",
    "ProxyCost",
    "Routing",
    "Terminal",
    "grade",
    "load_design",
    "load_placement",
    "place_clusters",
    "proxy_cost",
    "save_design",
    "save_placement",
]

_register()
