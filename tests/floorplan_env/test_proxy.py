from dataclasses import replace

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_bench.leaderboard.plain import proxy as plain
from support import clustered
from support.designs import random_design, scattered
from support.shortcuts import loaded_once


@pytest.mark.parametrize("seed", range(75))
def test_the_kernel_agrees_with_plain_loops(seed):
    rng = np.random.default_rng(seed)
    placement = scattered(clustered.with_clusters(random_design(rng), rng), rng)
    cost = fe.proxy_cost(placement)
    terms, fill, ratios = plain.cost(placement, placement.design.routing)
    assert cost.summary() == pytest.approx(terms)
    for (row, column), value in np.ndenumerate(cost.density_map):
        assert value == pytest.approx(fill.get((column, row), 0), abs=1e-9)
    for (way, row, column), value in np.ndenumerate(cost.congestion_map):
        assert value == pytest.approx(ratios.get(("hv"[way], column, row), 0), abs=1e-9)


def test_a_case_worked_by_hand():
    macros = [fe.Macro("a", 15, 10), fe.Macro("b", 2, 2)]
    nets, routing = [fe.Net([fe.Pin("a"), fe.Pin("b")], 3)], fe.Routing(3, 2, 1, 2, 0.5, 1, 0)
    design = fe.Design("d", fe.Die(30, 20), macros, nets, routing=routing)
    cost = fe.proxy_cost(fe.Placement(design, {"a": fe.Position(0, 0), "b": fe.Position(24, 14)}))
    np.testing.assert_allclose(cost.density_map, [[1, 0.5, 0], [0, 0, 0.04]])
    np.testing.assert_allclose(
        cost.congestion_map, [[[0.8, 0.3, 0], [0, 0, 0.1]], [[0.5, 0.25, 0.15], [0, 0, 0.1]]]
    )
    expected = {"wirelength": 0.55, "density": 0.5, "congestion": 0.8, "total": 1.2}
    assert cost.summary() == pytest.approx(expected)


def test_default_routing_suits_any_unit_of_length():
    def total(unit):
        macros = [fe.Macro(name, 3.1 * unit, 2.3 * unit) for name in "ab"]
        nets = [fe.Net([fe.Pin("a"), fe.Pin("b")])]
        design = fe.Design("d", fe.Die(10 * unit, 7 * unit), macros, nets)
        spots = {"a": fe.Position(0.1 * unit, 0.1 * unit), "b": fe.Position(5.2 * unit, 3.3 * unit)}
        return fe.proxy_cost(fe.Placement(design, spots))

    assert total(1).total == pytest.approx(total(1000).total)
    assert (total(1).routing.columns, total(1).routing.rows) == (32, 22)


def test_a_design_without_nets_has_no_wirelength():
    design = replace(fe.load_design("easy"), nets=())
    assert fe.proxy_cost(fe.Placement(design, {})).total == 0


def test_ariane_has_the_published_cost(data):
    folder = data / "ct" / "ariane133_ng45"
    design = loaded_once(folder / "netlist.pb.txt.gz")
    legalized, initial = (
        list(fe.proxy_cost(fe.load_placement(folder / name, design)).summary().values())
        for name in ("legalized.plc", "initial.plc")
    )
    assert legalized[:3] == pytest.approx([0.0736, 0.4988, 0.7259], abs=5e-5)
    assert initial[:2] == pytest.approx([0.0497, 0.6067], abs=5e-5)
