"""The fast model of cell placement, and the objective `cells`."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import floorplan_env as fe
from floorplan_env.cells.estimate import coarsening
from floorplan_env.cells.estimate.capacity import within_capacity
from floorplan_env.cells.estimate.coarsening import Nets
from floorplan_env.cells.estimate.model import CellModel, cell_model
from floorplan_env.cells.estimate.quadratic import quadratic_placement
from floorplan_env.measures import measure
from floorplan_env.model.design import source_of
from floorplan_env.model.geometry import geometry
from support.cell_chip import RAMS, on_a_grid, write_chip


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    return fe.load_design(write_chip(tmp_path_factory.mktemp("chip")))


def test_it_is_near_real_cell_placement_and_sees_macros_trade_places(design):
    placement = on_a_grid(design, 10.0, 3.0, (13.0, 17.0))
    assert measure(placement)["cells"] == pytest.approx(fe.place_cells(placement).cells.hpwl, 0.2)
    far = replace(placement, macros={**placement.macros, RAMS[0]: fe.Position(90, 66)})
    assert measure(far)["cells"] - measure(placement)["cells"] > 40


def test_it_goes_by_the_macros_alone(design):
    placement = on_a_grid(design)
    heaped = replace(placement, clusters=dict.fromkeys(placement.clusters, fe.Position(50, 40)))
    assert measure(heaped)["hpwl"] != measure(placement)["hpwl"]
    assert measure(heaped)["cells"] == measure(placement)["cells"]


def test_cells_end_off_the_macros_and_spread_over_their_own_area(design):
    nodes = geometry(on_a_grid(design, 0.0, 20.0, (10.0, 14.0)))  # a solid block before the port
    model = cell_model(design)
    centres = model(nodes).centres[model.bodies]
    deep = (centres < [40, 62] - model.bins.size).all(axis=1) & (centres[:, 1] > 20 + 2.5)
    assert not deep.any()
    quarters = np.histogram2d(*centres.T, 8, [[0, 100], [0, 80]], weights=model.areas)[0]
    assert quarters.max() < 1.1 * 12.5 * 10


def test_rough_legalisation_moves_only_what_does_not_fit():
    room = np.ones((4, 8))
    room[:, 2:6] = 0
    apart = np.array([[0.5, 0.5], [7.2, 3.4], [1.5, 2.5]])
    assert np.array_equal(within_capacity(apart, np.full(3, 0.9), room, np.ones(2)), apart)
    heap = np.random.default_rng(0).uniform(3, 4, (64, 2))
    spread = within_capacity(heap, np.full(64, 0.25), room, np.ones(2))
    assert (abs(spread[:, 0] - 4) >= 2).all()
    assert (spread[:, 0] < 4).sum() == 32


def test_a_chain_between_two_fixed_points_is_spaced_evenly():
    node = np.array([0, 1, 1, 2, 2, 3])
    nets = Nets(np.repeat(np.arange(3), 2), node, np.zeros((6, 2)), np.ones(3))
    centres = np.array([[0.0, 9], [5, 5], [5, 5], [3, 0], [7, 7]])
    found = quadratic_placement(nets, centres, np.array([0, 1, 1, 0, 1], np.bool_))
    assert found == pytest.approx(np.array([[0, 9], [1, 6], [2, 3], [3, 0], [7, 7]]))


def test_merging_cells_keeps_their_area_and_nearly_the_estimate(design, monkeypatch):
    monkeypatch.setattr(coarsening, "BODIES", 200)
    coarse, fine = CellModel(design), cell_model(design)
    assert len(coarse.areas) == 200
    assert coarse.areas.sum() == pytest.approx(source_of(design).netlist.cells.areas.sum())
    nodes = geometry(on_a_grid(design))
    assert coarse(nodes).hpwl == pytest.approx(fine(nodes).hpwl, rel=0.2)


def test_without_cells_it_is_the_wirelength():
    placement = fe.Placement(
        fe.load_design("easy"), {"A": fe.Position(0, 0), "B": fe.Position(9, 9)}
    )
    assert measure(placement)["cells"] == measure(placement)["hpwl"] > 0


def test_clusters_that_no_net_reaches_do_no_harm():
    design = replace(fe.load_design("easy"), nets=(), clusters=[fe.Cluster("logic", 3, 3)])
    macros = {name: fe.Position(5 * i, 0) for i, name in enumerate("ABCD")}
    assert measure(fe.Placement(design, macros))["cells"] == 0


@pytest.mark.parametrize("name", ["Design-v0", "Design-v1"])
def test_an_episode_returns_minus_the_scaled_estimate(design, name):
    env = gym.make(f"Floorplan/{name}", design=design, objective="cells")
    env.action_space.seed(0)
    observation, info = env.reset(seed=0)
    total = 0.0
    for _ in RAMS:
        observation, reward, _, _, info = env.step(
            env.action_space.sample(observation["action_mask"])
        )
        total += reward
    assert info["cells"] == pytest.approx(measure(env.unwrapped.placement)["cells"])
    assert total == pytest.approx(-info["cells"] / design.hpwl_scale - info["violations"], rel=1e-5)
