"""What every start of the placer shares: which macros move, and which are alike or related."""

from typing import NamedTuple

import numpy as np

from floorplan_agents.anneal.chip.dataflow import pin_centroids
from floorplan_env import Design, Placement, Position
from floorplan_env.cells.estimate.model import CellModel, cell_model
from floorplan_env.cells.graph import sums_by
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.breaches import ABUTTING, ARRAY, TOGETHER
from floorplan_env.model.geometry import Flags, Floats, Geometry, Ints, geometry, swapped
from floorplan_env.model.hierarchy import hierarchy_of
from floorplan_env.model.orientation import CODES
from floorplan_env.model.relations import relations_of


class Problem(NamedTuple):
    start: Placement  # of the macros that stay
    model: CellModel
    moving: Flags  # by macro
    tied: list[Ints]  # the macros of each of the design's own arrays and groups
    families: list[Ints]  # the other moving macros, by those that could trade places
    groups: Ints  # by macro: the number of its smallest module, or -1
    pulls: Floats  # by macro: the weight of its nets
    centroids: Floats  # by macro: the mean offset of its pins in orientation N

    @property
    def design(self) -> Design:
        return self.start.design

    def with_clusters(self, placement: Placement) -> Placement:
        """With every cluster at the origin, so that only its macros can make it illegal."""
        clusters = dict.fromkeys((cluster.name for cluster in self.design.clusters), Position(0, 0))
        return Placement(self.design, placement.macros, clusters)

    def nodes(self) -> Geometry:
        """The start's, with each moving macro in its first orientation."""
        nodes = geometry(self.start)
        for i in np.flatnonzero(self.moving).tolist():
            nodes.orientation[i] = CODES[self.design.macros[i].orientations[0]]
        return nodes

    def padded_sizes(self) -> Floats:
        """Of the macros with their halos, as `nodes` has them turned."""
        arrays = arrays_of(self.design)
        sizes = arrays.sizes + arrays.halos[:, :2] + arrays.halos[:, 2:]
        return swapped(sizes, self.nodes().orientation[: len(sizes)])


def problem_of(start: Placement, movable: set[str]) -> Problem:
    design = start.design
    model = cell_model(design)
    tied = [np.array(one.macros) for one in relations_of(design, ARRAY, ABUTTING, TOGETHER)]
    is_tied = {i for macros in tied for i in macros.tolist()}
    kinds: dict[object, list[int]] = {}
    zones = arrays_of(design).oriented_zones
    for i, macro in enumerate(design.macros):
        if macro.name in movable and i not in is_tied:
            kind = macro.width, macro.height, macro.halo, macro.orientations, zones[macro.name]
            kinds.setdefault(kind, []).append(i)
    families = sorted(kinds.values(), key=lambda family: _urgency(design, family[0]), reverse=True)
    groups = np.full(len(design.macros), -1)
    top = hierarchy_of(design)
    for number, module in enumerate(top.leaves() if top.children else ()):
        groups[list(module.macros)] = number
    nets = model.nets
    pulls = sums_by(nets.node, nets.weights[nets.net], len(design.macros))
    held = {name: at for name, at in start.macros.items() if name not in movable}
    return Problem(
        start=Placement(design, held),
        model=model,
        moving=np.array([macro.name in movable for macro in design.macros]),
        tied=tied,
        families=[np.array(family) for family in families],
        groups=groups,
        centroids=pin_centroids(model, nets),
        pulls=pulls[: len(design.macros)],
    )


def _urgency(design: Design, index: int) -> tuple[int, float]:
    """Macros under more keep-outs choose their places first, and then larger ones."""
    macro = design.macros[index]
    arrays = arrays_of(design)
    zone = arrays.oriented_zones[macro.name][CODES[macro.orientations[0]]]
    return len(arrays.zones[zone].keep_outs), macro.area
