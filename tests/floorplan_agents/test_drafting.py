"""The draft, judged by the grader."""

from dataclasses import replace

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents import Interrupted, as_placer, draft, load_agent
from floorplan_agents.drafting import descent, outward_order, schedule
from floorplan_agents.drafting.descent import Descent
from floorplan_agents.drafting.draft_records import WIRELENGTH
from floorplan_agents.drafting.tables import DraftTables
from floorplan_agents.repair import legalise
from floorplan_env.model.geometry import geometry, hpwl
from support.clustered import small_chip
from support.designs import bounded_design, chip, random_design
from support.shortcuts import give_up_early


def hpwl_of(placement):
    return fe.grade(placement.design, placement).hpwl


def mesh(side):
    """Squares with a net to each neighbour, in a shuffled list. At best every net is 1 long."""
    cells = [(x, y) for x in range(side) for y in range(side)]
    macros = [fe.Macro(f"m{x}_{y}", 1, 1) for x, y in np.random.default_rng(0).permutation(cells)]
    nets = [
        fe.Net([fe.Pin(f"m{x}_{y}"), fe.Pin(f"m{x + dx}_{y + dy}")])
        for x, y in cells
        for dx, dy in ((1, 0), (0, 1))
        if max(x + dx, y + dy) < side
    ]
    return fe.Design("mesh", fe.Die(1.5 * side, 1.5 * side), macros, nets)


def test_it_untangles_a_mesh():
    design = mesh(8)
    assert hpwl_of(draft(design)) < 1.25 * len(design.nets)


def test_a_large_mesh_has_no_folds_after_few_iterations():
    design = mesh(24)
    run = Descent(DraftTables(design), schedule.WIRES, 0)
    run.run(200)
    assert hpwl_of(legalise(run.placement())) < 1.6 * len(design.nets)


@pytest.mark.parametrize("seed", range(4))
def test_it_is_legal_and_beats_greedy_on_chips(seed):
    design = fe.generate(seed, macros=60)
    placement = draft(design)
    greedy = as_placer(load_agent("greedy"), env="Design-v1").place(design, objective="hpwl")
    assert fe.grade(design, placement).legal
    assert hpwl_of(placement) < hpwl_of(greedy)


def test_for_the_score_it_packs_at_the_origin():
    designs = [fe.load_design(f"hard:{seed}") for seed in range(6)]
    drafted = [fe.grade(one, draft(one, objective="score")).score for one in designs]
    greedy = as_placer(load_agent("greedy"))
    assert np.mean(drafted) > np.mean([fe.grade(d, greedy.place(d)).score for d in designs]) + 0.03


@pytest.mark.parametrize("seed", range(6))
def test_the_kernel_counts_the_wires_of_the_placement_that_it_gives(seed):
    design = fe.generate(seed, macros=20, pin_offsets=1, fixed=0, soft=0.3 * (seed % 2))
    tables = DraftTables(design)
    run = Descent(tables, schedule.WIRES, seed)
    run.run(300)
    counted = run._drafts.totals[WIRELENGTH, run._costs().argmin()] * tables.wire
    assert counted == pytest.approx(hpwl(design, geometry(run.placement())), rel=0.01)


@pytest.mark.parametrize("family", [random_design, bounded_design])
@pytest.mark.parametrize("objective", ["hpwl", "score"])
def test_odd_designs_are_as_legal_as_the_legaliser_makes_them(family, objective, monkeypatch):
    give_up_early(monkeypatch)
    for seed in range(15):
        design = family(np.random.default_rng(seed))
        if fe.grade(design, legalise(fe.Placement(design, {}))).legal:
            assert fe.grade(design, draft(design, objective=objective)).legal, seed


def test_fences_halos_and_blockages_shape_the_descent_itself():
    design = fe.load_design(chip(np.random.default_rng(0), 40, 0.45, fenced=True), halo=1)
    run = Descent(DraftTables(design), schedule.WIRES, 0)
    run.run(1_000)
    rough = run.placement()
    legal = legalise(rough)
    assert fe.grade(design, legal).legal
    shifts = np.abs(geometry(legal).centres - geometry(rough).centres)[: len(design.macros)]
    assert shifts.mean() < 0.1 * np.sqrt(design.macro_area / len(design.macros))


def test_clusters_are_placed_too():
    design = small_chip(np.random.default_rng(0))
    placement = draft(design, objective="proxy")
    assert fe.grade(design, placement).legal
    assert len(placement.clusters) == len(design.clusters)


def test_a_seed_repeats_and_another_differs():
    design = fe.generate(0, macros=20)
    assert draft(design, 1).macros == draft(design, 1).macros != draft(design, 2).macros


def test_more_near_pairs_than_there_was_room_for_change_nothing(monkeypatch):
    design = fe.generate(0, macros=30)
    usual = draft(design)
    monkeypatch.setattr(descent, "NEAR_PER_MOVER", 0)
    assert draft(design).macros == usual.macros


def test_with_no_time_it_is_still_whole():
    design = fe.generate(0, macros=200, utilisation=0.5)
    assert len(draft(design, seconds=1e-6).macros) >= sum(not m.fixed for m in design.macros)


def test_with_all_macros_fixed_there_is_nothing_to_draft():
    design = fe.load_design("easy")
    at = draft(design).macros
    fixed = replace(design, macros=[replace(m, fixed=at[m.name]) for m in design.macros])
    assert not draft(fixed).macros


def test_ctrl_c_keeps_the_best_so_far():
    def interrupt(share, note):
        raise KeyboardInterrupt

    design = fe.generate(0, macros=20)
    with pytest.raises(Interrupted) as caught:
        load_agent("draft", progress=interrupt).place(design, seconds=600)
    assert fe.grade(design, caught.value.placement).legal


def test_the_outward_order_begins_in_the_middle():
    macros = [fe.Macro(name, 1, 1) for name in "abc"]
    design = fe.Design("row", fe.Die(9, 1), macros, [])
    at = {"a": fe.Position(0, 0), "b": fe.Position(3, 0), "c": fe.Position(5, 0)}
    assert outward_order(fe.Placement(design, at)) == ["b", "c", "a"]
