"""The grader: the worked case, each kind of violation, and random placements against loops."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import floorplan_env as fe
from floorplan_env import Position as At
from support import naive
from support.designs import bounded_design, random_design

DESIGN = fe.Design(
    "faults",
    fe.Die(100, 50),
    [
        fe.Macro("a", 10, 4, ("N", "W")),
        fe.Macro("b", 6, 6),
        fe.Macro.soft("soft", 16, (0.25, 2)),
        fe.Macro("pll", 4, 2, fixed=At(90, 0)),
    ],
    [fe.Net([fe.Pin("a"), fe.Pin("b")])],
    blockages=[fe.Blockage(50, 20, 10, 10)],
    clusters=[fe.Cluster("glue", 8, 8)],
)
LEGAL = {"a": At(0, 0), "b": At(20, 0), "soft": At(30, 0), "glue": At(0, 0)}
TOLERANCE = 1e-7


def graded(design=DESIGN, **changes):
    macros = {name: at for name, at in (LEGAL | changes).items() if at}
    clusters = {"glue": macros.pop("glue")} if "glue" in macros else {}
    return fe.grade(design, fe.Placement(design, macros, clusters))


def test_worked_case():
    design = fe.load_design("easy")
    corners = {"A": At(0, 0), "B": At(4, 0), "C": At(0, 3), "D": At(3, 3)}
    assert fe.grade(design, fe.Placement(design, corners)).summary() == {
        "legal": True,
        "violations": 0,
        "hpwl": 8,
        "area": 63,
        "score": approx(0.881090, abs=5e-7),
    }


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"b": At(9, 3)}, "a overlaps b"),
        ({"b": At(88, 0)}, "b overlaps pll"),
        ({"b": At(10 - 2 * TOLERANCE, 0)}, "a overlaps b"),
        ({"b": None}, "b is missing"),
        ({"a": At(-1, 0)}, "a is off the die"),
        ({"a": At(0, -2 * TOLERANCE)}, "a is off the die"),
        ({"a": At(91, 10)}, "a is off the die"),
        ({"a": At(0, 41, "W")}, "a is off the die"),
        ({"b": At(45, 15)}, "b is on a blockage"),
        ({"a": At(0, 0, "S")}, "a may not have orientation S"),
        ({"pll": At(90, 1)}, "pll is fixed but was moved"),
        ({"pll": At(90, 0, "S")}, "pll is fixed but was moved"),
        ({"soft": At(30, 0, "N", 4, 3.99)}, "soft is smaller than its area of 16"),
        ({"soft": At(30, 0, "N", 8, 2)}, "soft is outside its aspect bounds of 0.25 to 2"),
        ({"soft": At(30, 0, "W", 8, 2)}, "soft is outside its aspect bounds of 0.25 to 2"),
        ({"soft": At(30, 0, "N", 1, 16)}, "soft is outside its aspect bounds of 0.25 to 2"),
        ({"glue": None}, "glue is missing"),
        ({"glue": At(97, 0)}, "glue is centred off the die"),
        ({"glue": At(0, -5)}, "glue is centred off the die"),
    ],
)
def test_each_violation(changes, reason):
    grade = graded(**changes)
    assert (grade.legal, grade.violations, grade.reasons) == (False, 1, (reason,))
    assert grade.offenders == {reason.split()[0], reason.split()[-1]} & {*LEGAL, "pll"}
    assert 0.25 < grade.score <= 0.3


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"b": At(10, 0)},
        {"b": At(0, 4)},
        {"b": At(10, 4)},
        {"b": At(10 - TOLERANCE / 2, 0)},
        {"a": At(-TOLERANCE / 2, 0)},
        {"a": At(90 + TOLERANCE / 2, 46)},
        {"a": At(96, 40, "W")},
        {"b": At(44, 20)},
        {"pll": At(90 + TOLERANCE / 2, 0)},
        {"soft": At(30, 0, "N", 2, 8)},
        {"soft": At(30, 0, "W", 2, 8)},
        {"soft": At(30, 0, "N", 10, 10)},
        {"glue": At(96, -4)},
        {"glue": At(50, 20)},
    ],
)
def test_legal_at_the_edge(changes):
    grade = graded(**changes)
    assert (grade.legal, grade.violations, grade.reasons, grade.offenders) == (True, 0, (), set())
    assert grade.score > 0.5


def test_pitch():
    design = replace(DESIGN, pitch=0.1)
    assert graded(design, b=At(20.3, 0.7)).legal
    assert graded(design, b=At(20.35, 0)).reasons == ("b is off the pitch of 0.1",)
    assert graded(design, b=At(20, 0.05)).reasons == ("b is off the pitch of 0.1",)


def changed(fences=(), **fields_by_macro):
    macros = [replace(macro, **fields_by_macro.get(macro.name, {})) for macro in DESIGN.macros]
    return replace(DESIGN, macros=macros, fences=fences)


@pytest.mark.parametrize(
    ("orientation", "margins"),
    [
        ("N", (1, 2, 3, 4)),
        ("W", (4, 1, 2, 3)),
        ("S", (3, 4, 1, 2)),
        ("E", (2, 3, 4, 1)),
        ("FN", (3, 2, 1, 4)),
        ("FW", (2, 1, 4, 3)),
        ("FS", (1, 4, 3, 2)),
        ("FE", (4, 3, 2, 1)),
    ],
)
def test_a_halo_turns_with_its_macro_and_adds_to_the_others(orientation, margins):
    design, at = changed(b={"halo": (1, 2, 3, 4)}, a={"halo": 0.5}), At(20, 20, orientation)
    for slip, reasons in ((TOLERANCE / 2, 0), (2 * TOLERANCE, 1)):
        left, bottom, right, top = np.add(margins, 0.5 - slip)
        for corner in ((10 - left, 20), (20, 16 - bottom), (26 + right, 20), (20, 26 + top)):
            grade = graded(design, b=at, a=At(*corner))
            assert [r.endswith(", halos included") for r in grade.reasons] == [True] * reasons


def test_a_halo_may_hang_over_the_dies_edge_a_blockage_a_cluster_and_its_fence():
    design = changed([fe.Fence("f", [(44, 20, 6, 6)])], a={"halo": 3}, b={"halo": 3, "fence": "f"})
    grade, bare = graded(design, b=At(44, 20)), graded(b=At(44, 20))
    assert grade.legal
    assert grade.summary() == bare.summary()


def test_a_fixed_macros_halo_binds_only_movable_ones():
    design = changed(pll={"halo": 5})
    assert graded(design, b=At(80, 0)).reasons == ("b overlaps pll, halos included",)
    neighbour = fe.Macro("x", 2, 2, fixed=At(95, 0), halo=1)
    assert graded(replace(design, macros=[*design.macros, neighbour]), b=At(79, 0)).legal


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"b": At(10, 20)}, None),
        ({"b": At(17, 20)}, None),  # across the seam of two rectangles
        ({"b": At(24 + TOLERANCE / 2, 34)}, None),
        ({"b": At(24 + 2 * TOLERANCE, 34)}, "b is outside its fence f"),
        ({"b": At(17, 23)}, "b is outside its fence f"),  # over the inner corner
        ({"b": At(70, 20)}, "b is outside its fence f"),
        ({"a": At(0, 20)}, None),
        ({"a": At(10, 27)}, None),
        ({"a": At(21, 38)}, "a is in an exclusive fence that is not its own"),
    ],
)
def test_fences(changes, reason, exclusive):
    fence = fe.Fence("f", [(10, 20, 10, 7), (20, 20, 10, 20)], exclusive)
    design = changed([fence], b={"fence": "f"}, pll={"fence": "f"})  # a fixed macro is exempt
    binds = reason and (exclusive or "b" in changes)
    assert graded(design, **{"b": At(10, 20)} | changes).reasons == ((reason,) if binds else ())


def test_a_macro_has_one_fault_and_each_overlap_counts():
    assert graded(replace(DESIGN, pitch=1), a=At(-0.5, 0, "S")).violations == 1
    grade = graded(a=At(-1, 0), b=At(0, 0), soft=At(0, 0))
    assert grade.violations == 4
    assert 0 < grade.score <= 0.05


def test_fixed_macros_may_overlap_each_other_and_blockages_and_leave_the_die():
    others = [fe.Macro("x", 20, 2, fixed=At(91, 1)), fe.Macro("y", 3, 3, fixed=At(51.5, 21))]
    grade = graded(replace(DESIGN, macros=[*DESIGN.macros, *others], pitch=1))
    assert grade.summary() == graded().summary()
    assert grade.legal


def test_area_counts_movable_macros_and_a_soft_blocks_required_area():
    grade = graded(soft=At(30, 0, "N", 10, 10))
    r_area = 0.2 + 0.48 * (40 + 36 + 16) / 400 + 0.32 * (1 - 400 / 5000)
    assert (grade.hpwl, grade.area) == (19, 400)
    assert grade.score == approx(0.5 + 0.25 * (1 - 19 / 60) + 0.25 * r_area)


def test_no_nets_and_nothing_placed():
    design = fe.Design("bare", fe.Die(4, 4), [fe.Macro("a", 2, 2)])
    assert fe.grade(design, fe.Placement(design, {"a": At(0, 0)})).score == approx(0.98)
    assert fe.grade(design, fe.Placement(design, {})).score == approx(0.25 + 0.025 * 1.32)


def test_wirelength_past_the_scale_earns_nothing():
    net = fe.Net([fe.Pin("a"), fe.Pin("far")], 3)
    design = fe.Design(
        "far", fe.Die(4, 4), [fe.Macro("a", 2, 2)], [net], [fe.Terminal("far", 9, 1)]
    )
    grade = fe.grade(design, fe.Placement(design, {"a": At(0, 0)}))
    assert (grade.hpwl, grade.score) == (24, approx(0.73))


@pytest.mark.parametrize("pin", [fe.Pin("m", 3, 1), fe.Pin("m", 3 / 8, 1 / 4, relative=True)])
@pytest.mark.parametrize(
    ("orientation", "centre", "offset"),
    [
        ("N", (4, 2), (3, 1)),
        ("W", (2, 4), (-1, 3)),
        ("S", (4, 2), (-3, -1)),
        ("E", (2, 4), (1, -3)),
        ("FN", (4, 2), (-3, 1)),
        ("FW", (2, 4), (1, 3)),
        ("FS", (4, 2), (3, -1)),
        ("FE", (2, 4), (-1, -3)),
    ],
)
def test_orientations(pin, orientation, centre, offset):
    terminal = fe.Terminal("t", *np.add(centre, offset))
    nets = [fe.Net([pin, fe.Pin("t")])]
    design = fe.Design("turn", fe.Die(9, 9), [fe.Macro("m", 8, 4)], nets, [terminal])
    grade = fe.grade(design, fe.Placement(design, {"m": At(0, 0, orientation)}))
    assert (grade.hpwl, grade.area) == (0, 32)


def test_reasons_are_capped_and_violations_are_not():
    design = fe.Design("heap", fe.Die(9, 9), [fe.Macro(f"m{i}", 1, 1) for i in range(200)])
    grade = fe.grade(design, fe.Placement(design, {m.name: At(0, 0) for m in design.macros}))
    assert (grade.violations, len(grade.reasons), len(grade.offenders)) == (19_900, 100, 200)


def test_a_placement_is_graded_on_the_design_given():
    placement = fe.Placement(DESIGN, {"a": At(0, 0), "b": At(20, 0), "soft": At(30, 0)})
    narrow = replace(DESIGN, die=fe.Die(33, 50), clusters=())
    assert fe.grade(narrow, placement).reasons == ("soft is off the die",)
    with pytest.raises(fe.FloorplanError, match="no macro 'a'"):
        fe.grade(fe.load_design("easy"), placement)


@pytest.mark.parametrize("draw", [random_design, bounded_design])
def test_random_placements_against_plain_loops(draw):
    legal = 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        design = draw(rng)
        movable = [macro for macro in design.macros if not macro.fixed]
        placed = {
            macro.name: (
                *rng.uniform(-1, (design.die.width, design.die.height)).round(rng.choice([0, 9])),
                str(rng.choice(macro.orientations if rng.random() < 0.9 else list(naive.TURNS))),
            )
            for macro in movable
        }
        grade = fe.grade(design, fe.Placement(design, {k: At(*at) for k, at in placed.items()}))
        assert grade.summary() == approx(naive.running(design, placed | naive.fixed(design)))
        legal += grade.legal
    assert 5 < legal < 195
