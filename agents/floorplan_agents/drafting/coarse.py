"""Placing coarse to fine: a draft of whole subsystems, and from there a draft of their macros.

A draft knows only wires, so timing enters as weights on the nets that have little length to spare.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from floorplan_agents.criticality import Criticality
from floorplan_agents.deadline import NEVER, Deadline
from floorplan_agents.drafting import schedule
from floorplan_agents.drafting.descent import Descent
from floorplan_agents.drafting.tables import CLUSTER_ASPECT, FULLEST, DraftTables
from floorplan_agents.groups import SUBSYSTEM_MACROS, Groups, subsystems
from floorplan_env import Design, Macro, Net, Pin, Placement
from floorplan_env.model.bounds import padded_area
from floorplan_env.model.design import pin_table
from floorplan_env.model.geometry import Floats, geometry

SWELLING = 1.35  # of a subsystem's area over its macros', where there is room
COARSE_ITERATIONS = 1_000
FINE_ITERATIONS = 400
COARSE_SHARE = 0.3  # of the time, at most
TIGHT_WIRE = 0.5  # of a mean side. A net that may be only this long gets half of the most weight


class CoarseToFine:
    """Drafts of a design with no cell clusters, within an `outline` at the origin.

    With a `slack` to reach, in nanoseconds, the tightest nets gain `timing_weight` times the weight
    of all the nets of a mean macro.
    """

    def __init__(
        self, design: Design, outline: Floats, slack: float | None, timing_weight: float
    ) -> None:
        self._design = design
        self._outline = outline
        self._movable = [i for i, macro in enumerate(design.macros) if not macro.fixed]
        self._side = float(np.sqrt([design.macros[i].area for i in self._movable]).mean())
        self._weights = pin_table(design).weights
        self._added = np.zeros(len(design.nets))
        if slack is not None:
            self._criticality = Criticality(design)
            pins = pin_table(design)
            on_macros = pins.node < len(design.macros)
            force = pins.weights[pins.net[on_macros]].sum() / len(design.macros)
            self._added = timing_weight * force * self._tightness(slack)
        self._groups = subsystems(design, SUBSYSTEM_MACROS, self._weights + self._added)

    def _tightness(self, slack: float) -> Floats:
        """For each net, from 1 if its paths' wires must have no length, to 0 if they are free."""
        ideal = self._criticality.net_slacks_at(0.0)
        usual = self._criticality.net_slacks_at(self._side)
        timed = usual < ideal
        allowed = (ideal[timed] - slack).clip(min=0) / (ideal[timed] - usual[timed])
        tightness = np.zeros(len(ideal))
        tightness[timed] = 1 / (1 + (allowed / TIGHT_WIRE) ** 2)
        return tightness

    def drafts(self, seed: int, deadline: Deadline = NEVER) -> Iterator[Placement]:
        """One draft after another. Their macros still overlap a little."""
        weights = self._weights + self._added
        coarse = _coarsened(self._design, self._groups, weights, self._outline)
        for number in count():
            descent = Descent(DraftTables(coarse, self._outline), schedule.WIRES, (seed, number))
            descent.run(COARSE_ITERATIONS, deadline.part(COARSE_SHARE))
            middles = geometry(descent.placement()).centres
            centres = np.zeros((len(self._design.macros), 2))
            for group, middle in zip(self._groups, middles, strict=False):
                centres[group] = middle

            tables = DraftTables(self._design, self._outline, weights)
            descent = Descent(tables, schedule.WIRES, (seed, number))
            descent.run(FINE_ITERATIONS, deadline, centres[self._movable])
            yield descent.placement()


def _coarsened(design: Design, groups: Groups, weights: Floats, outline: Floats) -> Design:
    """A design whose first macros are soft blocks, one for each group and named for its first."""
    areas = [sum(padded_area(design.macros[i]) for i in group) for group in groups]
    swelling = min(SWELLING, FULLEST * outline.prod() / sum(areas))
    blocks = []
    name_of: dict[str, str] = {}
    for group, area in zip(groups, areas, strict=True):
        first = design.macros[group[0]]
        block = Macro.soft(first.name, swelling * area, (2 / CLUSTER_ASPECT, CLUSTER_ASPECT / 2))
        blocks.append(replace(block, fence=first.fence))
        name_of |= {design.macros[i].name: first.name for i in group}

    joined: dict[frozenset[str], float] = {}
    for net, weight in zip(design.nets, weights.tolist(), strict=True):
        nodes = frozenset(name_of.get(pin.node, pin.node) for pin in net.pins)
        if len(nodes) > 1:
            joined[nodes] = joined.get(nodes, 0.0) + weight
    return Design(
        name=design.name,
        die=design.die,
        macros=(*blocks, *(replace(m, timing=None) for m in design.macros if m.fixed)),
        nets=tuple(Net(tuple(map(Pin, sorted(nodes))), w) for nodes, w in joined.items()),
        terminals=design.terminals,
        blockages=design.blockages,
        fences=design.fences,
    )
