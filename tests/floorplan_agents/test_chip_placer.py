"""The placer of chips, which is the annealer under the objective `cells`."""

from dataclasses import replace

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents import load_agent
from floorplan_agents.anneal import AnnealPlacer
from floorplan_agents.anneal.chip.dataflow import dataflow
from floorplan_agents.anneal.chip.problem import problem_of
from floorplan_agents.anneal.chip.tidiness import untidiness
from floorplan_agents.groups import macro_arrays
from floorplan_agents.objectives import objective_for
from floorplan_agents.repair import legalise
from floorplan_agents.training import train
from floorplan_env.cells.estimate.model import cell_model
from floorplan_env.measures import measure
from floorplan_env.model.geometry import geometry
from support.cell_chip import RAMS, WORDS, on_a_grid, write_chip
from support.shortcuts import skip_finer_grids, skip_pictures

MOVES = 3_000_000


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    return fe.load_design(write_chip(tmp_path_factory.mktemp("chip")), halo=0.5)


def place(design, moves=MOVES, **options):
    placement = AnnealPlacer(moves=moves).place(design, objective="cells", **options)
    assert fe.grade(design, placement).reasons == ()
    return placement


@pytest.fixture(scope="module")
def placed(design):
    return place(design)


def test_it_is_the_annealers_default_unless_there_are_terms(design):
    assert objective_for(load_agent("anneal"), design) == "cells"
    assert objective_for(load_agent("anneal", terms=[lambda _: 0.0]), design) == "tidy"
    assert objective_for(load_agent("ripup"), design) == "proxy"


def test_it_beats_the_proxy_and_a_plain_grid_after_real_cell_placement(design, placed):
    others = on_a_grid(design), AnnealPlacer(moves=100_000).place(design, objective="proxy")
    assert fe.place_cells(placed).cells.hpwl < min(fe.place_cells(p).cells.hpwl for p in others)


def test_like_macros_stand_in_arrays_by_their_banks(placed):
    assert sum(map(len, macro_arrays(placed))) >= len(RAMS) - 1
    nodes = geometry(placed)
    for first in range(0, len(RAMS), WORDS):
        bank = slice(first, first + WORDS)
        box = nodes.high[bank].max(axis=0) - nodes.low[bank].min(axis=0)
        assert box.prod() < 3 * WORDS * 11 * 15


def test_a_seed_and_moves_give_the_same_result_whatever_positions_the_files_hold(placed, tmp_path):
    write_chip(tmp_path)
    fe.save_placement(on_a_grid(fe.load_design(tmp_path / "chip.def")), tmp_path / "placed.def")
    assert place(fe.load_design(tmp_path / "placed.def", halo=0.5)).macros == placed.macros


def test_a_start_is_never_made_worse_and_only_the_named_macros_move(design, placed):
    assert measure(place(design, start=placed, seed=1))["cells"] <= measure(placed)["cells"]
    start = on_a_grid(design)
    refined = place(design, start=start, movable=RAMS[:WORDS])
    assert measure(refined)["cells"] < measure(start)["cells"]
    assert all(refined.macros[name] == start.macros[name] for name in RAMS[WORDS:])


def test_it_keeps_to_blockages_fences_fixed_macros_and_one_of_a_kind(tmp_path):
    blockage = "PLACEMENT RECT ( 2000 3000 ) ( 30000 25000 )"
    design = fe.load_design(write_chip(tmp_path, "+ HALO 900 0 300 200", blockage, pll=True))
    constraints = fe.Constraints(
        regions=[fe.Region(fe.Fence("far", [(60, 10, 40, 40)]), ["mem/bank[1]"])],
        anchors=[fe.Anchor(RAMS[0], fe.Position(45, 60))],
    )
    place(fe.load_design(design, intent=fe.Intent(constraints)))


def test_it_keeps_placement_constraints(design):
    constraints = [
        fe.MacroArray("first", "mem/bank[0]", columns=2, spacing=3),
        fe.OnEdge("second", "mem/bank[1]", "top"),
        fe.KeepOutArea("analog", "*", [(0, 0, 30, 20)]),
        fe.Channel("channels", "*", width=3),
    ]
    place(replace(design, constraints=constraints))


def test_a_single_macro_that_may_move_goes_back_to_its_logic(design, placed):
    corner = max(
        (fe.Position(x, y) for x in (0, 90) for y in (0, 66)),
        key=lambda at: abs(at.x - placed.macros[RAMS[0]].x) + abs(at.y - placed.macros[RAMS[0]].y),
    )
    start = legalise(replace(placed, macros={**placed.macros, RAMS[0]: corner}), keep=RAMS[1:])
    refined = place(design, start=start, movable=RAMS[:1])
    assert measure(refined)["cells"] < 0.98 * measure(start)["cells"]


def test_a_start_that_lacks_a_macro_is_still_the_start(design, placed):
    start = replace(placed, macros={name: placed.macros[name] for name in RAMS[1:]})
    whole = legalise(start, movable=RAMS)
    assert place(design, 1, start=start).macros == whole.macros


def test_a_start_that_meets_its_intent_is_not_given_up_for_shorter_wires(design):
    start = on_a_grid(design, 0.5, 0.5, (11.0, 15.0))
    budget = fe.Goals(area=fe.grade(design, start).area)
    limited = fe.load_design(design, intent=fe.Intent(goals=budget))
    assert fe.verify(place(limited, 300_000, start=replace(start, design=limited))).met


def test_it_keeps_an_intents_budget(design, placed):
    budget = 0.8 * fe.grade(design, placed).area
    limited = fe.load_design(design, intent=fe.Intent(goals=fe.Goals(area=budget)))
    assert fe.grade(limited, place(limited, 600_000)).area <= budget


@pytest.mark.parametrize("kind", ["no cells", "soft", "full"])
def test_designs_that_it_does_not_suit_are_placed_all_the_same(kind):
    design = fe.load_design("medium:3")
    clustered = replace(design, clusters=[fe.Cluster("logic", 3, 3)])
    soft = fe.Macro.soft(design.macros[0].name, design.macros[0].area, (0.5, 2))
    designs = {
        "no cells": design,
        "soft": replace(clustered, macros=(soft, *design.macros[1:])),
        "full": fe.load_design(clustered, dead_space=0.25),
    }
    place(designs[kind], 200_000)


def test_a_chain_of_cells_carries_one_wire_from_each_macro(design):
    model = cell_model(design)
    nodes = geometry(on_a_grid(design, x=55.0, spacing=(11.5, 24.0)))
    flow = dataflow(model, model.oriented_nets(nodes.orientation), model(nodes).centres)
    to_logic = flow.weights[:, len(RAMS) :].sum(axis=1)
    assert np.median(to_logic) == pytest.approx(1, abs=0.3)


def test_pockets_islands_and_strewn_banks_are_untidy(design):
    problem = problem_of(fe.Placement(design, {}), set(RAMS))
    corner = on_a_grid(design, 0.5, 0.5, (11.0, 15.0))
    strewn = dict(zip(RAMS, np.roll(list(corner.macros.values()), 2), strict=True))
    pocket = {**corner.macros, RAMS[5]: fe.Position(44.5, 15.5)}
    worse = on_a_grid(design, 30.0, 20.0, (11.0, 15.0)).macros, strewn, pocket
    least = untidiness(problem, geometry(corner))
    for macros in worse:
        assert untidiness(problem, geometry(fe.Placement(design, macros))) > 1.05 * least


def test_a_policy_trains_on_it(design, tmp_path, monkeypatch):
    skip_finer_grids(monkeypatch)
    skip_pictures(monkeypatch)
    updates = []
    options = {"objective": "cells", "steps": 96, "envs": 8, "progress": updates.append}
    train(design._source.files[0], tmp_path / "run", **options)
    assert updates[-1].figures["episode/cells"] > 0
