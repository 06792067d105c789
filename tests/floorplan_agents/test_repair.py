"""The legaliser and the compactor."""

from dataclasses import replace

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents.repair import compact, legalise
from support.designs import bounded_design, chip, random_design
from support.naive import TURNS
from support.packings import displacement, heap, jittered, sliced, squares, violations
from support.shortcuts import give_up_early


def placed(design, **corners):
    return fe.Placement(design, {name: fe.Position(*at) for name, at in corners.items()})


def corners(placement):
    return {name: (at.x, at.y) for name, at in placement.macros.items()}


def test_a_legal_placement_comes_back_as_it_is():
    placement = placed(squares("ab"), a=(0.5, 3), b=(9, 9.25))
    assert legalise(placement) is placement


@pytest.mark.parametrize("pitch", [None, 1])
def test_an_overlap_costs_its_depth_and_bystanders_stay(pitch):
    before = placed(squares("abc", pitch=pitch), a=(0, 5), b=(3, 6), c=(12, 13))
    assert corners(legalise(before)) == {"a": (0, 5), "b": (4, 6), "c": (12, 13)}


def test_a_row_parts_about_its_median():
    before = placed(squares("abc", die=(20, 4), pitch=1), a=(5, 0), b=(8, 0), c=(11, 0))
    assert corners(legalise(before)) == {"a": (4, 0), "b": (8, 0), "c": (12, 0)}


@pytest.mark.parametrize(
    ("parts", "at", "expected"),
    [
        ({}, (18, -3), (16, 0)),
        ({"pitch": 3}, (4, 17), (3, 15)),
        ({"blockages": [fe.Blockage(5, 0, 6, 20)]}, (9, 7), (11, 7)),
        ({"blockages": [fe.Blockage(5, 0, 5.5, 20)], "pitch": 2}, (10, 8), (12, 8)),
    ],
)
def test_a_lone_macro_goes_to_the_nearest_legal_place(parts, at, expected):
    assert corners(legalise(placed(squares("a", **parts), a=at))) == {"a": expected}


def test_orientations_fixed_macros_and_soft_shapes():
    macros = [
        fe.Macro("flipped", 4, 2, ["FN", "W"]),
        fe.Macro("turned", 4, 2, ["N"]),
        fe.Macro("long", 30, 2),
        fe.Macro("pll", 2, 2, fixed=fe.Position(18, 0)),
        fe.Macro.soft("thin", 8, (0.5, 2)),
        fe.Macro.soft("small", 9, (0.5, 2)),
    ]
    before = placed(
        fe.Design("faults", fe.Die(20, 40), macros),
        flipped=(0, 0),
        turned=(5, 5, "E"),
        long=(0, 19),
        pll=(10, 0),
        thin=(0, 35, "N", 8, 1),
        small=(1, 25, "N", 1, 1),
    )
    assert violations(before) == 6
    assert legalise(before).macros == {
        "flipped": fe.Position(0, 0, "FN"),
        "turned": fe.Position(4, 6, "N"),
        "long": fe.Position(14, 5, "W"),
        "pll": fe.Position(18, 0),
        "thin": fe.Position(2, 34.5, "N", 4, 2),
        "small": fe.Position(0, 24, "N", 3, 3),
    }


def test_a_soft_block_takes_the_shape_of_the_only_hole():
    macros = [fe.Macro("a", 8, 8), fe.Macro.soft("b", 16, (0.25, 4))]
    after = legalise(placed(fe.Design("slot", fe.Die(10, 8), macros), a=(0, 0), b=(6, 2)))
    assert after.macros["b"] == fe.Position(8, 0, "N", 2, 8)


def test_missing_macros_and_clusters_go_where_their_nets_are():
    design = squares(
        "a",
        terminals=[fe.Terminal("t", 15, 6)],
        clusters=[fe.Cluster("missing", 2, 2), fe.Cluster("outside", 2, 2)],
        nets=[fe.Net([fe.Pin("t"), fe.Pin("a"), fe.Pin("missing")])],
    )
    after = legalise(fe.Placement(design, {}, {"outside": fe.Position(30, 4)}))
    assert corners(after) == {"a": (13, 4)}
    assert after.clusters == {"missing": fe.Position(14, 5), "outside": fe.Position(19, 4)}


def test_only_the_named_macros_move():
    before = placed(squares("abcd"), a=(5, 5), b=(8, 6), c=(18, 18))
    after = legalise(before, movable=["a"])
    assert corners(after) == {"a": (4, 5), "b": (8, 6), "c": (18, 18)}
    assert legalise(before, movable=[]).macros == before.macros


@pytest.mark.parametrize("repair", [legalise, compact])
def test_bad_arguments(repair):
    placement = placed(squares(["cpu"]), cpu=(0, 0))
    with pytest.raises(fe.FloorplanError, match="did you mean 'cpu'"):
        repair(placement, movable=["cpv"])
    with pytest.raises(fe.FloorplanError, match="give a list"):
        repair(placement, movable="cpu")
    with pytest.raises(fe.FloorplanError, match="give Placement"):
        repair("placement.json")


def test_a_design_that_cannot_fit_gets_its_fewest_overlaps():
    before = heap(squares("abcde", die=(9, 9)))
    assert (violations(before), violations(legalise(before))) == (10, 1)


def test_a_macro_larger_than_the_die_stays():
    design = fe.Design("big", fe.Die(9, 9), [fe.Macro("a", 12, 2), fe.Macro("b", 2, 2)])
    assert corners(legalise(placed(design, a=(0, 0), b=(3, 1)))) == {"a": (0, 0), "b": (3, 2)}


@pytest.mark.parametrize(("draw", "least"), [(random_design, 50), (bounded_design, 35)])
def test_random_designs_with_every_fault(draw, least, monkeypatch):
    give_up_early(monkeypatch)
    rng, legal = np.random.default_rng(0), 0
    for _ in range(60):
        design = draw(rng)
        macros = {
            macro.name: fe.Position(*rng.uniform(-3, 25, 2), str(rng.choice(list(TURNS))))
            for macro in design.macros
            if rng.random() < 0.9
        }
        before = fe.Placement(design, macros)
        after = legalise(before)
        assert violations(after) <= violations(before)
        if not violations(after):
            legal += 1
            assert_compact(after, compact(after))
    assert legal >= least


@pytest.mark.parametrize(("pitch", "fixed"), [(None, 0), (0.5, 0), (1, 0.1)])
@pytest.mark.parametrize("reach", [2, 20])
def test_a_tight_die_needs_less_movement_than_the_way_back(pitch, fixed, reach):
    rng = np.random.default_rng(1)
    original = sliced(150, 0.9, rng, pitch, fixed)
    before = jittered(original, reach, rng)
    after = legalise(before)
    assert violations(after) == 0 < violations(before)
    assert displacement(before, after) < displacement(before, original)
    assert legalise(before).macros == after.macros


@pytest.mark.parametrize(
    ("count", "fill", "fixed"), [(100, 0.9, 0), (200, 0.8, 0.2), (1000, 0.8, 0)]
)
def test_a_heap_at_the_origin(count, fill, fixed):
    design = sliced(count, fill, np.random.default_rng(2), fixed=fixed).design
    assert violations(legalise(heap(design))) == 0


@pytest.mark.parametrize("fenced", [False, True])
@pytest.mark.parametrize("reach", [0, 170])
def test_a_crowded_chip_with_halos(fenced, reach):
    rng = np.random.default_rng(4)
    design = chip(rng, fill=0.8, fenced=fenced)
    centre = {m.name: fe.Position(170, 170) for m in design.macros if not m.fixed}
    after = legalise(jittered(fe.Placement(design, centre), reach, rng))
    assert violations(after) == violations(compact(after)) == 0


def test_halos_part_macros_and_hang_over_walls():
    macros = [fe.Macro("a", 4, 4, ["N"], halo=(1, 1, 2, 1)), fe.Macro("b", 4, 4, halo=0.5)]
    design = fe.Design("row", fe.Die(13.5, 4), macros, blockages=[fe.Blockage(0, 0, 3, 4)])
    assert corners(legalise(placed(design, a=(3, 0), b=(7, 0)))) == {"a": (3, 0), "b": (9.5, 0)}


def test_a_macro_flips_its_halo_off_the_die_to_fit():
    macros = [fe.Macro("a", 4, 4, ["N", "FN"], halo=(0, 0, 2, 0)), fe.Macro("b", 4, 4)]
    before = placed(fe.Design("row", fe.Die(8, 4), macros), a=(0, 0), b=(4, 0))
    assert legalise(before, movable=["a"]).macros["a"] == fe.Position(0, 0, "FN")


def test_macros_enter_their_fence_and_leave_an_exclusive_one():
    macros = [fe.Macro("in", 4, 4, fence="f"), fe.Macro("out", 4, 4)]
    fence = fe.Fence("f", [(10, 10, 5, 10), (15, 10, 5, 5)], exclusive=True)
    design = fe.Design("fenced", fe.Die(20, 20), macros, fences=[fence])
    after = legalise(placed(design, **{"in": (1, 14), "out": (14, 16)}))
    assert corners(after) == {"in": (10, 14), "out": (15, 16)}
    assert corners(compact(after)) == {"in": (10, 10), "out": (15, 15)}


def test_a_real_design_at_ten_percent_dead_space(data):
    design = fe.load_design(data / "gsrc/hard/n300.blocks", dead_space=0.1)
    assert violations(legalise(heap(design))) == 0


@pytest.mark.filterwarnings("ignore::floorplan_env.FloorplanWarning")
def test_a_real_design_with_a_huge_range_of_sizes(data):
    design = fe.load_design(data / "bookshelf/hbplus/ibm02/ibm02.blocks")
    assert violations(legalise(heap(design))) == 0


def assert_compact(before, after):
    """Legal, nothing further up or right, and no macro can take one more step."""
    design, unpitched = after.design, replace(after.design, pitch=None)
    assert violations(after) == 0
    step = design.pitch or 1e-4
    for macro in design.macros:
        if macro.fixed is None:
            old, at = before.macros[macro.name], after.macros[macro.name]
            assert at.x <= old.x
            assert at.y <= old.y
            assert replace(at, x=old.x, y=old.y) == old
            for axis in "xy":
                path = (replace(at, **{axis: getattr(at, axis) - step * k}) for k in (1, 0.5))
                assert any(
                    violations(fe.Placement(unpitched, {**after.macros, macro.name: nudged}))
                    for nudged in path
                )


def test_compaction_alternates_until_nothing_slides():
    design = squares("abc", blockages=[fe.Blockage(0, 0, 2.5, 20)], pitch=1)
    after = compact(placed(design, a=(5, 2), b=(12, 5), c=(14, 14)))
    assert corners(after) == {"a": (3, 0), "b": (7, 0), "c": (3, 4)}


def test_compaction_of_a_crowded_die():
    before = sliced(40, 0.7, np.random.default_rng(3), pitch=0.5, fixed=0.2)
    assert_compact(before, compact(before))


def test_compaction_moves_only_the_named_macros():
    after = compact(placed(squares("ab"), a=(5, 2), b=(12, 5)), movable={"b"})
    assert corners(after) == {"a": (5, 2), "b": (9, 0)}


def test_compaction_refuses_an_illegal_placement():
    with pytest.raises(fe.FloorplanError, match=r"a overlaps b; legalise it first"):
        compact(heap(squares("ab")))
