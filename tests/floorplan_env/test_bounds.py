"""Halos, fences and the pitch bind every agent."""

from dataclasses import replace

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents import as_placer, load_agent
from floorplan_agents.anneal import AnnealPlacer
from floorplan_agents.repair import legalise
from floorplan_env.envs.grid import default_cells
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.bounds import FreeSpace
from floorplan_env.model.feasibility import check_fits
from support import naive
from support.designs import bounded_design, chip
from support.shortcuts import give_up_early, skip_finer_grids

FLIPS = ("N", "FN", "FS", "S")


def place(agent, design, objective="hpwl", **options):
    placer = as_placer(load_agent(agent, moves=200_000 if agent == "anneal" else None), **options)
    seconds = 60 if agent == "exact" else None
    return placer.place(design, objective=objective, seconds=seconds, seed=0)


def violations(placement):
    """By the plain loops, which the grader must agree with."""
    design = placement.design
    rows = {name: (at.x, at.y, at.orientation) for name, at in placement.macros.items()}
    count = naive.running(design, naive.fixed(design) | rows)["violations"]
    assert count == fe.grade(design, placement).violations
    return count


def tempting_design():
    """Its nets draw every macro into a halo, or across a fence."""
    macros = [
        fe.Macro("in", 4.3, 3.1, FLIPS, halo=(0.5, 0, 2, 1), fence="west"),
        fe.Macro("out", 5.2, 2.7, halo=1.25),
        fe.Macro("bare", 3, 3),
        fe.Macro("pll", 2, 2, fixed=fe.Position(14, 8, "W"), halo=(3, 1, 0, 0)),
    ]
    terminals = [fe.Terminal("west", 0, 9), fe.Terminal("east", 30, 9)]
    pairs = ("in", "east"), ("out", "west"), ("bare", "pll"), ("bare", "out")
    nets = [fe.Net([fe.Pin(a), fe.Pin(b)]) for a, b in pairs]
    fence = fe.Fence("west", [(0, 0, 9.5, 12), (0, 12, 5, 8)], exclusive=True)
    return fe.Design(
        "tempting", fe.Die(30, 20), macros, nets, terminals, pitch=0.05, fences=[fence]
    )


@pytest.mark.filterwarnings("ignore:the checkpoint was trained")
@pytest.mark.parametrize("agent", ["random", "greedy", "pretrained", "anneal", "exact"])
def test_every_agent_keeps_to_them(agent):
    design = tempting_design()
    assert violations(place(agent, design)) == 0
    bare = [replace(macro, halo=0, fence=None) for macro in design.macros]
    heedless = place(agent, replace(design, macros=bare, fences=()))
    assert violations(fe.Placement(design, heedless.macros)) > 0


def test_the_annealer_meets_the_proven_optimum():
    design = tempting_design()
    annealed, proven = (fe.grade(design, place(name, design)).hpwl for name in ("anneal", "exact"))
    assert annealed == pytest.approx(proven, rel=0.005)


@pytest.mark.parametrize("fenced", [False, True])
@pytest.mark.parametrize(
    ("agent", "objective", "fill"),
    [("anneal", "hpwl", 0.75), ("anneal", "score", 0.75), ("greedy", "score", 0.45)],
)
def test_a_chip_on_its_manufacturing_grid(agent, objective, fill, fenced, monkeypatch):
    skip_finer_grids(monkeypatch)
    design = chip(np.random.default_rng(0), 36, fill, fenced)
    assert violations(place(agent, design, objective)) == 0


def test_the_annealer_packs_halos_as_tightly_as_they_allow():
    macros = [fe.Macro(name, 4, 4, halo=1.5) for name in "abcd"]
    design = fe.Design("four", fe.Die(12, 12), macros)
    assert fe.grade(design, place("anneal", design, "area")).area == 11 * 11


def test_the_annealer_brings_a_start_into_its_fence_and_keeps_off_held_halos():
    design = tempting_design()
    corners = {"in": (24, 15), "out": (10, 1), "bare": (15.2, 1)}
    start = fe.Placement(design, {name: fe.Position(*at) for name, at in corners.items()})
    after = AnnealPlacer(moves=20_000).place(design, start=start, movable=["in", "bare"])
    assert (violations(start), violations(after)) == (2, 0)
    assert after.macros["out"] == start.macros["out"]


@pytest.mark.parametrize("agent", ["greedy", "anneal", "exact"])
def test_halos_meet_off_the_die(agent):
    pad = fe.Macro("pad", 2, 4, fixed=fe.Position(-3, 0), halo=0.5)
    net = fe.Net([fe.Pin("pad"), fe.Pin("a")])
    design = fe.Design("edge", fe.Die(9, 4), [pad, fe.Macro("a", 4, 4, halo=2.5)], [net], pitch=1)
    assert place(agent, design).macros["a"].x == 2


def test_the_default_grid_resolves_halos_and_fences():
    design = fe.Design("whole", fe.Die(20, 20), [fe.Macro("a", 4, 4, halo=1)])
    assert default_cells(design) == 20
    assert default_cells(replace(design, macros=[fe.Macro("a", 4, 4, halo=0.5)])) == 128
    assert default_cells(replace(design, fences=[fe.Fence("f", [(0, 0, 9.5, 9)])])) == 128


@pytest.mark.parametrize(
    ("parts", "rectangles", "exclusive", "message"),
    [
        ({"halo": 4}, [(0, 0, 1, 1)], False, "with their halos.*narrow the halos"),
        ({"fence": "f"}, [(0, 0, 3, 12), (0, 0, 12, 3)], False, "'a'.*does not fit the fence 'f'"),
        ({"fence": "f"}, [(0, 0, 7, 7)], False, "macros of 'f' need an area of 64.*has 49 free"),
        ({}, [(3, 3, 6, 6)], True, "does not fit the die outside its exclusive fences"),
        ({}, [(0, 0, 12, 7)], True, "macros with no fence need an area of 64.*has 60 free"),
    ],
)
def test_what_cannot_fit_is_refused_at_once(parts, rectangles, exclusive, message):
    macros = [fe.Macro(name, 4, 4, **parts) for name in "abcd"]
    fences = [fe.Fence("f", rectangles, exclusive)]
    with pytest.raises(fe.FloorplanError, match=message):
        place("anneal", fe.Design("full", fe.Die(12, 12), macros, fences=fences))


def test_nothing_that_has_a_legal_placement_is_refused(monkeypatch):
    give_up_early(monkeypatch)
    rng, refused = np.random.default_rng(0), 0
    for _ in range(150):
        empty = fe.Placement(design := bounded_design(rng), {})
        try:
            check_fits(empty)
        except fe.FloorplanError:
            refused += 1
            assert not fe.grade(design, legalise(empty)).legal
    assert refused > 10


def test_a_fences_range_is_that_of_its_legal_positions():
    rng, found = np.random.default_rng(1), 0
    for _ in range(40):
        design = replace(bounded_design(rng), pitch=1)
        fences, macro = FreeSpace(design), design.macros[0]
        zone = arrays_of(design).zone_of[macro.name]
        if zone not in fences.walls:
            continue
        last = np.floor([design.die.width - macro.width, design.die.height - macro.height])
        legal = [
            corner
            for corner in np.ndindex(*last.astype(int) + 1)
            if not naive.is_astray(design, macro, naive.outline(macro, (*corner, "N")), 1e-9)
        ]
        sizes = np.array([[macro.width, macro.height]])
        ends = np.vstack(fences.ranges(np.array([zone]), sizes))
        if legal:
            found += 1
            np.testing.assert_array_equal(ends, [np.min(legal, axis=0), np.max(legal, axis=0)])
        else:
            assert np.isinf(ends).all()
    assert found > 5
