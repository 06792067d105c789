"""A design's netlist as sparse arrays, which graph networks take as they are."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from floorplan_env.envs.exact.problems import Problem
from floorplan_env.kernels.exact.records import TERMINAL
from floorplan_env.kernels.records import Array
from floorplan_env.model.orientation import ORIENTATIONS


@dataclass(frozen=True, eq=False, repr=False)
class SparseNetlist:
    """What never changes in an episode. `env.unwrapped.netlist` gives it, and no step copies it.

    Macro i is row i of the `macros` observation, padding included. In a batch's netlist it is row
    i of `observation["macros"].reshape(-1, 6)`, and the graphs are joined side by side. Indices
    are int64 and all else is float32, for `torch.from_numpy`. Every call shares the
    same arrays, so copy one before you change it.

    - `pin_index` (2, pins): each pin's macro and net, so a pair may repeat. It is PyTorch
      Geometric's `hyperedge_index`, with `num_edges=len(net_weights)`, and the `edge_index` of the
      bipartite graph.
    - `pin_offsets` (pins, 2): from the macro's centre in orientation N, as shares of its size.
    - `net_weights` (nets,), in the order of `Design.nets`.
    - `terminal_nets` (terminal pins,) and `terminal_positions` (terminal pins, 2), as shares of
      the die. Clusters of cells count as terminals.
    - `aspects` (macros, 2): the least and the most width over height.
    - `orientations` (macros, 8): 1 for each of N, W, S, E, FN, FW, FS and FE that is allowed.
    - `macro_batch` (macros,) and `net_batch` (nets,): each one's environment.
    """

    pin_index: Array
    pin_offsets: Array
    net_weights: Array
    terminal_nets: Array
    terminal_positions: Array
    aspects: Array
    orientations: Array
    macro_batch: Array
    net_batch: Array
    _rows: tuple[tuple[Problem, Array], ...]  # each design, and its macros' indices by row

    def __repr__(self) -> str:
        counts = len(self.macro_batch), len(self.net_weights), len(self.pin_offsets)
        return "<SparseNetlist of {} rows, {} nets and {} pins>".format(*counts)

    @cached_property
    def macro_names(self) -> tuple[str | None, ...]:
        """By row. Padding has None."""
        macros = ((problem.design.macros, i) for problem, rows in self._rows for i in rows.tolist())
        return tuple(listed[i].name if i >= 0 else None for listed, i in macros)

    @cached_property
    def net_names(self) -> tuple[str | None, ...]:
        """A net that its file does not name has None."""
        return tuple(net.name for problem, _ in self._rows for net in problem.design.nets)

    @property
    def edge_index(self) -> Array:
        """(2, edges): between each net's first macro and each of its others, in both directions."""
        return self._edges[0]

    @property
    def edge_weight(self) -> Array:
        """(edges,): the total weight of the nets behind each edge."""
        return self._edges[1]

    @cached_property
    def _edges(self) -> tuple[Array, Array]:
        macros, nets = self.pin_index
        _, firsts = np.unique(nets * len(self.aspects) + macros, return_index=True)
        macros, nets = self.pin_index[:, np.sort(firsts)]
        hubs = macros[np.searchsorted(nets, nets)]
        is_spoke = hubs != macros
        spokes = np.stack([hubs, macros])[:, is_spoke]
        edges, edge_of = np.unique(np.hstack([spokes, spokes[::-1]]), axis=1, return_inverse=True)
        weights = np.bincount(edge_of.ravel(), np.tile(self.net_weights[nets[is_spoke]], 2))
        return np.ascontiguousarray(edges), weights.astype(np.float32)


def netlist_of(problem: Problem, slots: Array, rows: int) -> SparseNetlist:
    """For a design whose `slots` are padded to so many rows."""
    header, macros, pins, weights, _, _, _ = problem.blueprint
    row_of = np.empty(len(slots), np.int64)
    row_of[slots["index"]] = np.arange(len(slots))
    terminals = pins[pins["macro"] == TERMINAL]
    pins = pins[pins["macro"] != TERMINAL]
    pin_rows = row_of[macros["index"][pins["macro"]]]
    sizes = np.column_stack([slots["width"], slots["height"]])
    offsets = np.column_stack([pins["dx"], pins["dy"]])
    offsets /= np.where(pins["relative"][:, None], 1.0, sizes[pin_rows])
    aspects = np.column_stack([slots["least_aspect"], slots["most_aspect"]])
    aspects = np.where(aspects > 0, aspects, sizes[:, :1] / sizes[:, 1:])
    allowed = slots["allowed"][:, None] >> np.arange(len(ORIENTATIONS)) & 1
    die = header["width"][0], header["height"][0]
    positions = np.column_stack([terminals["dx"], terminals["dy"]]) / die
    padding = (0, rows - len(slots))
    return SparseNetlist(
        pin_index=np.stack([pin_rows, pins["net"]]),
        pin_offsets=offsets.astype(np.float32),
        net_weights=weights.astype(np.float32),
        terminal_nets=terminals["net"].astype(np.int64),
        terminal_positions=positions.astype(np.float32),
        aspects=np.pad(aspects, (padding, (0, 0))).astype(np.float32),
        orientations=np.pad(allowed, (padding, (0, 0))).astype(np.float32),
        macro_batch=np.zeros(rows, np.int64),
        net_batch=np.zeros(len(weights), np.int64),
        _rows=((problem, np.pad(slots["index"].astype(np.int64), padding, constant_values=-1)),),
    )


def joined(netlists: Sequence[SparseNetlist]) -> SparseNetlist:
    """The netlists of single environments, side by side."""
    arrays = {
        field.name: np.concatenate(
            [getattr(one, field.name) for one in netlists], axis=int(field.name == "pin_index")
        )
        for field in fields(SparseNetlist)
        if field.name != "_rows"
    }
    counts = [
        (len(one.macro_batch), len(one.net_batch), len(one.pin_offsets), len(one.terminal_nets))
        for one in netlists
    ]
    macros, nets, pins, terminals = np.array(counts).T
    first_nets = nets.cumsum() - nets
    arrays["pin_index"][0] += (macros.cumsum() - macros).repeat(pins)
    arrays["pin_index"][1] += first_nets.repeat(pins)
    arrays["terminal_nets"] += first_nets.repeat(terminals)
    arrays["macro_batch"] = np.arange(len(netlists)).repeat(macros)
    arrays["net_batch"] = np.arange(len(netlists)).repeat(nets)
    return SparseNetlist(**arrays, _rows=tuple(row for one in netlists for row in one._rows))
