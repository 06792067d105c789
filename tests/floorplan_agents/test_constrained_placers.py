"""Placement constraints under the legaliser, the annealers and the other agents."""

from dataclasses import replace

import pytest

import floorplan_env as fe
from floorplan_agents import as_placer, load_agent
from floorplan_agents.repair import compact, legalise
from floorplan_agents.routable import place_with_margins
from support import tracked_chip
from support.constrained_designs import VARIANTS, assert_legal, scattered, small_chip
from support.shortcuts import skip_finer_grids


def annealed(design, objective="hpwl", moves=60_000, **options):
    return load_agent("anneal", moves=moves).place(design, objective=objective, **options)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_legaliser_meets_them_from_anywhere(variant):
    design = small_chip(**VARIANTS[variant])
    assert_legal(legalise(fe.Placement(design, {})))
    for seed in range(2):
        assert_legal(legalise(scattered(design, seed)))


def test_the_legaliser_moves_little_to_mend_an_array():
    legal = legalise(scattered(small_chip(), 0))
    at = legal.macros["bank4"]
    nudged = fe.Placement(legal.design, {**legal.macros, "bank4": replace(at, x=at.x + 1)})
    assert dict(legalise(nudged).macros) == dict(legal.macros)


@pytest.mark.parametrize(
    ("variant", "objective"),
    [
        *zip(VARIANTS, ["score", "area", "hpwl", "score", "hpwl"], strict=True),
        *zip(VARIANTS, ["timing", "tidy", "proxy", "timing", "proxy"], strict=True),
    ],
)
def test_the_annealers_keep_them(variant, objective):
    assert_legal(annealed(small_chip(**VARIANTS[variant]), objective, 30_000))


@pytest.mark.parametrize("objective", ["hpwl", "proxy"])
@pytest.mark.parametrize("group", [fe.MacroArray("row", "ram*", 2), fe.Abutting("blob", "ram*", 1)])
def test_the_annealers_move_a_group_across_the_die(group, objective):
    macros = [fe.Macro(f"ram{i}", 4, 3, orientations=("N",)) for i in range(4)]
    nets = [fe.Net([fe.Pin(macro.name), fe.Pin("port")]) for macro in macros]
    port = fe.Terminal("port", 60, 60)
    design = fe.Design("far", fe.Die(60, 60), macros, nets, [port], pitch=1, constraints=[group])
    sites = {f"ram{i}": fe.Position(4 * (i % 2), 3 * (i // 2)) for i in range(4)}
    start = fe.Placement(design, sites)
    assert_legal(start)
    found = annealed(design, objective, start=start)
    assert_legal(found)
    assert fe.grade(design, found).hpwl < fe.grade(design, start).hpwl / 5


def test_an_array_grows_from_a_member_that_is_held():
    held = fe.Stay("seed", "bank4", {"bank4": fe.Position(20, 20)})
    design = small_chip((*small_chip().constraints, held))
    for found in (legalise(scattered(design, 1)), annealed(design), annealed(design, "proxy")):
        assert_legal(found)
        assert (found.macros["bank0"].x, found.macros["bank0"].y) == (14, 17)


@pytest.mark.parametrize("variant", ["whole", "fractional", "soft"])
@pytest.mark.parametrize("agent", ["greedy", "pretrained", "draft"])
def test_ordinary_agents_finish_legally(agent, variant, monkeypatch):
    skip_finer_grids(monkeypatch)
    design = small_chip(**VARIANTS[variant])
    assert_legal(as_placer(load_agent(agent)).place(design, objective="hpwl", seconds=None, seed=0))


def test_ripping_up_and_compacting_keep_them():
    start = legalise(scattered(small_chip(), 2))
    design = start.design
    ripped = load_agent("ripup", moves=2_000).place(design, objective="hpwl", start=start)
    assert_legal(ripped)
    assert fe.grade(design, ripped).hpwl < fe.grade(design, start).hpwl
    compacted = compact(start)
    assert_legal(compacted)
    assert dict(compacted.macros) != dict(start.macros)


def test_the_exact_solver_keeps_edges_and_refuses_relations_by_name():
    macros = [fe.Macro("a", 2, 3), fe.Macro("b", 2, 2)]
    design = fe.Design("two", fe.Die(9, 9), macros, constraints=[fe.OnEdge("east", "a", "right")])
    found = load_agent("exact").place(design, objective="area", seconds=20)
    assert_legal(found)
    assert fe.grade(design, found).area == 18
    with pytest.raises(fe.FloorplanError, match="cannot keep the abutting group 'pair'"):
        load_agent("exact").place(replace(design, constraints=[fe.Abutting("pair", "*")]))


@pytest.mark.filterwarnings("ignore:.*off their tracks")
def test_a_def_keeps_them_through_margins_and_snapping(folder):
    tracked_chip.write(macros=8, core=(50_000, 40_000))
    constraints = [
        fe.OnEdge("west", "r0", "left"),
        fe.OnEdge("corner", "r1", "top_right"),
        fe.MacroArray("block", ["r2", "r3", "r4", "r5"], 2, spacing=(3.99, 2.17)),
        fe.Channel("channel", "*", 2),
    ]
    design = replace(fe.load_design("top.def", lef="lib.lef"), constraints=constraints)
    found = place_with_margins(load_agent("anneal", moves=50_000), design, objective="hpwl")
    assert_legal(found)
    assert found.macros["r0"].orientation in ("FN", "S")  # with its ten pins facing inwards
    assert min(found.macros[name].x for name in ("r2", "r6", "r7")) > 0.5  # behind the border
    snapped = fe.snap_to_tracks(found)
    assert_legal(snapped)
    assert snapped.macros["r6"] != found.macros["r6"]
    fe.save_placement(snapped, "out.def")
    assert_legal(fe.load_placement("out.def", design))

    close = replace(design, constraints=[fe.MacroArray("row", ["r2", "r3"], 2)])
    with pytest.warns(fe.FloorplanWarning, match="the array 'row' has a spacing of 0 in x"):
        assert_legal(place_with_margins(load_agent("anneal", moves=5_000), close, objective="hpwl"))
