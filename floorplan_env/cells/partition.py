"""Grouping cells with METIS, which is seeded, and keeping the result on disk."""

from functools import partial
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from floorplan_env.cells.cache import cached
from floorplan_env.cells.graph import merged_edges, net_edges
from floorplan_env.errors import InputError
from floorplan_env.model.geometry import Floats, Ints

METHOD = "metis-1"  # a change to the graph or the options needs another, or the cache is stale
LARGEST_CLIQUE = 4  # cells; a larger net becomes a star
LARGEST_NET = 100  # cells; a larger net says nothing of nearness, and is left out
WEIGHT_SCALE = 16  # METIS takes whole weights, so the mean weight becomes this
IMBALANCE = 300  # thousandths by which a group may exceed the mean area


def partition(areas: Floats, net: Ints, cell: Ints, weights: Floats, groups: int) -> Ints:
    """For each cell, a group numbered from 0 with none empty. `net` and `cell` list the pins."""
    if groups >= len(areas):
        return np.arange(len(areas))
    method = f"{METHOD}{_metis_version()} {groups} {len(areas)}"
    inputs = areas, net, cell, weights
    group = cached("clusters", method, inputs, len(areas), partial(_metis, *inputs, groups))
    return np.unique(group, return_inverse=True)[1]


def _metis_version() -> str:
    try:
        return version("pymetis")
    except PackageNotFoundError:
        raise InputError(
            "grouping standard cells needs pymetis, which has no wheel for Windows or Linux on "
            'ARM; leave the cells out with --view macros (view="macros" in Python), load a .json '
            "that floorplan convert wrote on another machine, or build it with a C++ compiler: "
            "pip install pymetis"
        ) from None


def _metis(areas: Floats, net: Ints, cell: Ints, weights: Floats, groups: int) -> Ints:
    import pymetis

    starts, neighbours, strengths = _weighted_graph(len(areas), net, cell, weights)
    # A cell that outweighs a group would leave METIS with parts that it cannot fill.
    shares = np.minimum(areas / (areas.mean() or 1.0), len(areas) / groups / 4)
    cut = pymetis.part_graph(
        groups,
        pymetis.CSRAdjacency(starts, neighbours),
        vweights=np.rint(WEIGHT_SCALE * shares).clip(min=1).astype(np.int64),
        eweights=strengths if len(strengths) else None,
        recursive=False,
        options=pymetis.Options(seed=1, ufactor=IMBALANCE),
    )
    return np.array(cut.vertex_part, np.int64)


def _weighted_graph(count: int, net: Ints, cell: Ints, weights: Floats) -> tuple[Ints, Ints, Ints]:
    """Row starts, neighbours and whole edge weights."""
    a, b, strength = net_edges(net, cell, weights, LARGEST_CLIQUE, LARGEST_NET)
    a, b, total = merged_edges(a, b, strength / strength.mean() if len(a) else strength, count)
    rows = np.concatenate([a, b])
    order = np.argsort(rows, kind="stable")
    starts = np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=count))])
    strengths = np.rint(WEIGHT_SCALE * total).clip(min=1).astype(np.int64)
    return starts, np.concatenate([b, a])[order], np.tile(strengths, 2)[order]
