"""What real chips add to the engine: clusters, the proxy cost and its maps, and users' terms.

None of it is in the step's kernel, so designs without them lose no speed.
"""

from collections.abc import Callable

import numpy as np

from floorplan_env.cells.placer import Spreader, cluster_positions
from floorplan_env.envs.options import Options
from floorplan_env.kernels.layout import (
    GAIN,
    HPWL,
    OBSERVE,
    PROGRESS,
    Array,
    Output,
    Rules,
    Scratch,
    State,
    Work,
)
from floorplan_env.model.design import Design, derived
from floorplan_env.model.geometry import Geometry, geometry, hpwl
from floorplan_env.model.orientation import ORIENTATIONS
from floorplan_env.model.parts import Position
from floorplan_env.model.placement import Placement
from floorplan_env.model.score import area_term, total_score
from floorplan_env.model.terms import cost_of
from floorplan_env.proxy.cost import meter_of

MAP_LIMIT = 1_000.0  # observations need finite bounds


def moves_of(rules: Rules, state: State, e: int) -> tuple[Array, Array]:
    """The macros that an episode has placed, in order, and their moves."""
    slots = slice(rules.fixed, state.episodes["cursor"][e])
    return state.designs.slots["macro"][e if rules.varies else 0, slots], state.moves[e, slots]


def macros_of(design: Design, rules: Rules, state: State, e: int) -> dict[str, Position]:
    macros, moves = moves_of(rules, state, e)
    rows = zip(macros.tolist(), moves[["left", "bottom", "orientation"]].tolist(), strict=True)
    return {design.macros[m].name: Position(x, y, ORIENTATIONS[o]) for m, (x, y, o) in rows}


class Finisher:
    """Stands in for the compiled `advance`, and settles each episode as it ends."""

    def __init__(
        self,
        advance: Callable[..., None],
        options: Options,
        count: int,
        design_of: Callable[[int], Design],
    ) -> None:
        self._advance, self._options, self._design_of = advance, options, design_of
        self._start = geometry(options.start)
        self.finished: dict[int, Geometry] = {}  # each environment's last ended episode
        self.proxies = np.zeros(count)

    def __call__(
        self, rules: Rules, state: State, scratch: Scratch, output: Output, work: Work
    ) -> None:
        self._advance(rules, state, scratch, output, work)
        share, done = slice(work.start, work.stop), state.episodes["done"]
        for i in np.flatnonzero(done[share] & (work.commands[share] != OBSERVE)).tolist():
            self._finish(rules, state, output, work.start + i)
        if output.density.size or output.congestion.size:
            for e in range(work.start, work.stop):
                nodes = self.finished[e] if done[e] else self._nodes(rules, state, e)
                cost = meter_of(self._design_of(e))(nodes)
                _write(cost.density_map, output.density, e)
                _write(cost.congestion_map, output.congestion, e)

    def _nodes(self, rules: Rules, state: State, e: int) -> Geometry:
        start = geometry(Placement(self._design_of(e), {})) if rules.varies else self._start
        low, high, orientation = start.low.copy(), start.high.copy(), start.orientation.copy()
        macros, moves = moves_of(rules, state, e)
        low[macros, 0], low[macros, 1] = moves["left"], moves["bottom"]
        high[macros, 0], high[macros, 1] = moves["right"], moves["top"]
        orientation[macros] = moves["orientation"]
        return Geometry(low, high, start.shape, orientation)

    def _finish(self, rules: Rules, state: State, output: Output, e: int) -> None:
        options, design, episode = self._options, self._design_of(e), state.episodes[e]
        nodes, gain = self._nodes(rules, state, e), episode.gain
        if design.clusters:
            nodes = derived(design, Spreader).around(nodes)
            growth = hpwl(design, nodes) - episode.hpwl
            episode.hpwl += growth
            die = design.die.width * design.die.height
            r_area = area_term(1.0, episode.placed_area, episode.area, die)
            scaled = episode.hpwl * rules.inverse_scale
            episode.score = total_score(episode.violations, scaled, r_area)
            gain = episode.score if rules.scores else gain - growth * rules.inverse_scale
        self.finished[e] = nodes
        if options.objective == "proxy":
            self.proxies[e] = meter_of(design)(nodes).total
            gain = -self.proxies[e] - episode.violations
        if options.terms:
            macros = macros_of(design, rules, state, e)
            placement = Placement(design, macros, cluster_positions(design, nodes))
            gain -= cost_of(options.terms, placement)
        episode.reward += gain - episode.gain
        episode.gain = gain
        if output.progress.size:
            progress = output.progress[e * PROGRESS :]
            progress[HPWL], progress[GAIN] = episode.hpwl * rules.inverse_scale, gain


def _write(values: Array, out: Array, e: int) -> None:
    if out.size:
        out.reshape(-1, values.size)[e] = values.ravel().clip(0, MAP_LIMIT)
