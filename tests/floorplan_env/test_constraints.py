"""Named placement constraints in the model, the grader, the files and the pictures."""

import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_bench.leaderboard.plain.score import figures
from floorplan_env.drawing import save_picture
from floorplan_env.model.orientation import ORIENTATIONS
from support import tracked_chip
from support.constrained_designs import EVERY_KIND, VARIANTS, scattered, small_chip
from support.constraints import constrained

TRIO = fe.Design("trio", fe.Die(20, 20), [fe.Macro(name, 4, 2) for name in "abc"])
AT = {"a": fe.Position(0, 0), "b": fe.Position(10, 0)}


def reasons(constraint, *positions, design=TRIO):
    design = replace(design, constraints=[constraint])
    macros = {name: fe.Position(*at) for name, at in zip("abc", positions, strict=True)}
    placement = fe.Placement(design, macros)
    result = fe.grade(design, placement)
    assert result.violations == figures(placement)["violations"]
    return "; ".join(result.reasons)


@pytest.mark.parametrize(
    ("constraint", "kept", "broken", "reason"),
    [
        (fe.KeepOutArea("k", "a", [(5, 5, 2, 2)]), (1, 5), (2, 5), "a is in the keep-out 'k'"),
        (fe.OnEdge("e", "a", "right"), (18, 3, "W"), (16, 3, "W"), "a is off its place, right"),
        (fe.OnEdge("e", "a", "left", within=1), (1, 3), (1.1, 3), "edge constraint 'e'"),
        (fe.OnEdge("e", "a", "Top-Left"), (0, 18), (0, 17), "top_left"),
        (fe.OnEdge("e", "a", "any"), (7, 0), (7, 1), "any"),
        (fe.OnEdge("e", "a", "any_corner"), (16, 0), (7, 0), "any_corner"),
        (fe.Together("t", ["a", "b"], 3), (3, 5), (2, 5), "a and b break the group 't' by 1"),
        (fe.Abutting("t", "*"), (6, 11), (6, 12), "abutting group 't' is in 2 pieces"),
        (fe.Abutting("t", "*", share=0), (6, 11.9), (6, 12), "is in 2 pieces"),
        (fe.Abutting("t", "*", share=1), (6, 10), (6, 10.5), "is in 2 pieces"),
        (fe.MacroArray("r", "*", 3), (6, 10, "FN"), (5, 10), "a and c break the array 'r' by 1"),
        (fe.SameShape("s", "*"), (0, 0, "S"), (0, 0, "W"), "same-shape group 's'"),
        (fe.Channel("c", "*", 2), (4, 9), (5, 9), "a and b leave a channel narrower than 2"),
        (fe.Channel("c", "*", 2), (5, 8), (1, 8), "a leaves a narrow channel at the die's edge"),
        (fe.Stay("s", "a", AT), (0, 0), (1, 0), "a is fixed but was moved"),
    ],
)
def test_the_grader(constraint, kept, broken, reason):
    others = (10, 10), (14, 10)
    assert reasons(constraint, kept, *others) == ""
    assert reason in reasons(constraint, broken, *others)


def test_touching_counts_halos_and_what_the_pitch_leaves():
    padded = replace(TRIO, macros=[replace(m, halo=0.6) for m in TRIO.macros], pitch=1)
    for constraint in (fe.Channel("c", "*", 5), fe.Abutting("t", "*")):
        assert reasons(constraint, (0, 6), (6, 6), (6, 10), design=padded) == ""
        assert constraint.title in reasons(constraint, (0, 6), (7, 6), (7, 10), design=padded)


def test_a_macro_of_half_the_die_may_take_either_side():
    wide = replace(TRIO, macros=[fe.Macro("a", 12, 2), *TRIO.macros[1:]])
    edge = fe.OnEdge("e", "a", "any")
    assert reasons(edge, (8, 5), (0, 0), (9, 0), design=wide) == ""
    assert "off its place" in reasons(edge, (7, 5), (0, 0), (9, 0), design=wide)


def test_an_array_fills_its_rows_in_the_order_of_the_numbers():
    names = ["u/ram10", "u/ram2", "u/ram1"]
    array = fe.MacroArray("r", "u", 2, spacing=(1, 3))
    design = fe.Design("d", fe.Die(20, 20), [fe.Macro(n, 4, 2) for n in names], constraints=[array])
    sites = [fe.Position(0, 5), fe.Position(5, 0), fe.Position(0, 0)]
    assert fe.grade(design, fe.Placement(design, dict(zip(names, sites, strict=True)))).legal


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_grader_agrees_with_the_plain_checker(variant):
    design = small_chip(**VARIANTS[variant])
    random = np.random.default_rng(0)
    for seed in range(15):
        macros = {
            name: replace(at, orientation=str(random.choice(ORIENTATIONS)))
            for name, at in scattered(design, seed).macros.items()
        }
        placement = fe.Placement(design, macros)
        assert fe.grade(design, placement).violations == figures(placement)["violations"]


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ([fe.OnEdge("x", "a", "left"), fe.OnEdge("y", "a", "right")], "no room"),
        ([fe.OnEdge("x", "a", "left"), fe.KeepOutArea("y", "*", [(0, 0, 1, 20)])], "no room"),
        ([fe.OnEdge("x", "a", "top_left"), fe.OnEdge("y", "b", "top_left")], "one corner"),
        ([fe.Stay("x", "a", AT), fe.OnEdge("y", "a", "top")], "cannot keep"),
        ([fe.Stay("x", "a", AT), fe.KeepOutArea("y", "*", [(1, 1, 1, 1)])], "cannot keep"),
        ([fe.Stay("x", ["a", "b"], AT), fe.Together("y", "*", 5)], "cannot keep"),
        ([fe.Stay("x", "a", AT), fe.Stay("y", "b", {"b": fe.Position(1, 1)})], "overlap"),
        ([fe.Stay("x", "a", AT), fe.Stay("y", "a", {"a": AT["b"]})], "two positions"),
        ([fe.Stay("x", "a", AT), fe.MacroArray("y", ["b", "a"], 2)], "no room"),
        ([fe.MacroArray("x", "*", 3), fe.OnEdge("y", "b", "left")], "no room"),
        ([fe.MacroArray("x", "*", 3, 1), fe.Channel("y", "*", 2)], "rows and columns"),
        ([fe.MacroArray("x", "*", 3, 1), fe.Abutting("y", "*")], "rows and columns"),
        ([fe.MacroArray("x", "*", 3), fe.Together("y", "*", 1)], "rows and columns"),
        ([fe.MacroArray("x", "*", 3), fe.MacroArray("y", ["a", "b"], 2)], "is in both"),
        ([fe.MacroArray("x", "*", 3, 9)], "does not fit the die"),
        (
            [fe.OnEdge("x", "a", "left"), fe.OnEdge("y", "b", "right"), fe.Abutting("z", "*")],
            "too far",
        ),
    ],
)
def test_what_cannot_hold_is_refused_by_name(constraints, message):
    with pytest.raises(fe.FloorplanError, match=message) as refusal:
        fe.load_design(TRIO, intent=constrained(placement=constraints))
    assert [one.name for one in constraints if one.title not in str(refusal.value)] == []


def test_macros_of_two_sizes_share_no_shape():
    with pytest.raises(fe.FloorplanError, match="the same-shape group 'x' have no outline"):
        fe.load_design(small_chip(()), intent=constrained(placement=[fe.SameShape("x", "core*")]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: [fe.OnEdge("x", "a", "north")], "the edge constraint 'x': edge is 'north'"),
        (lambda: [fe.OnEdge("x", "aa", "top")], "names 'aa', which matches no macro"),
        (lambda: [fe.Abutting("x", "a")], "matches 1 of the macros"),
        (lambda: [fe.MacroArray("x", "*", 1.5)], "columns is 1.5"),
        (lambda: [fe.Channel("x", "*", 0)], "width is 0"),
        (lambda: [fe.Channel("x", "*", 1), fe.Abutting("x", "*")], "two constraints are named"),
        (lambda: [fe.Stay("x", "a")], "the design's own files give it no position"),
        (lambda: [fe.Stay("x", "c", AT)], "its placement does not place it"),
    ],
)
def test_bad_constraints(make, message):
    with pytest.raises(fe.FloorplanError, match=re.escape(message)):
        replace(TRIO, constraints=make())


def test_kinds_and_values_count_in_hashes():
    kinds = [(), [fe.Abutting("x", "*")], [fe.SameShape("x", "*")], [fe.Abutting("x", "*", 1)]]
    assert len({replace(TRIO, constraints=own).hash for own in kinds}) == len(kinds)
    assert len({constrained(placement=own).hash for own in kinds}) == len(kinds)


def test_an_intent_adds_to_the_designs_own_and_comes_off_again():
    own = small_chip(EVERY_KIND[:4])
    bound = fe.load_design(own, intent=constrained(placement=EVERY_KIND[4:]))
    assert (bound.constraints, bound.macros) == (EVERY_KIND, small_chip().macros)
    assert fe.load_design(bound, intent=fe.Intent()).macros == own.macros
    elsewhere = constrained(anchors=[fe.Anchor("rom", fe.Position(9, 9))])
    with pytest.raises(fe.FloorplanError, match="'rom', and the intent fixes it elsewhere"):
        fe.load_design(small_chip(), intent=elsewhere)


def test_the_sample_of_version_3(samples, folder):
    design = fe.load_design(samples / "design-v3.json")
    assert design.constraints == EVERY_KIND
    fe.save_design(design, "again.json")
    assert Path("again.json").read_text() == (samples / "design-v3.json").read_text()
    Path("typo.json").write_text(Path("again.json").read_text().replace('"columns"', '"colums"'))
    with pytest.raises(fe.FloorplanError, match=r"constraints\[3\].*did you mean 'columns'"):
        fe.load_design("typo.json")


def test_a_format_without_constraints_names_those_that_it_drops(folder):
    with pytest.warns(fe.FloorplanWarning, match="no place for the array 'r'"):
        fe.save_design(replace(TRIO, constraints=[fe.MacroArray("r", "*", 2)]), "trio.pb.txt")


def test_a_view_that_moves_the_origin_and_frees_macros_keeps_them():
    macros = [replace(TRIO.macros[0], fixed=fe.Position(-6, 0)), *TRIO.macros[1:]]
    constraints = [fe.Stay("s", "b", AT), fe.KeepOutArea("k", "c", [(0, 10, 2, 2)])]
    freed = fe.load_design(replace(TRIO, macros=macros, constraints=constraints), move_fixed=True)
    assert [macro.fixed for macro in freed.macros] == [None, fe.Position(16, 0), None]
    for x, is_legal in ((0, True), (6, False)):
        placement = fe.Placement(freed, {"a": fe.Position(0, 0), "c": fe.Position(x, 10)})
        assert fe.grade(freed, placement).legal == is_legal


def test_a_placement_to_stay_at_may_leave_out_fixed_macros():
    macros = [*TRIO.macros[:2], replace(TRIO.macros[2], fixed=fe.Position(0, 9))]
    held = replace(TRIO, macros=macros, constraints=[fe.Stay("s", "*", AT)])
    assert [macro.fixed for macro in held.macros] == [*AT.values(), fe.Position(0, 9)]


def test_staying_where_a_def_has_it(folder):
    tracked_chip.write(status={0: "+ PLACED ( 3035 2015 ) FN", 1: "+ FIXED ( 21035 1015 ) N"})
    intent = constrained(placement=[fe.Stay("s", ["r0", "r1"])])
    design = fe.load_design("top.def", lef="lib.lef", move_fixed=True, intent=intent)
    fixed = [fe.Position(2, 1, "FN"), fe.Position(20, 0), None, None]
    assert [macro.fixed for macro in design.macros] == fixed
    with pytest.raises(fe.FloorplanError, match="holds 'r2' where it is, and the design's own"):
        fe.load_design(design, intent=constrained(placement=[fe.Stay("s", "r*")]))


@pytest.mark.filterwarnings("ignore::floorplan_env.FloorplanWarning")
@pytest.mark.parametrize(("netlist", "own"), [("ct/*.pb.txt", "*.plc"), ("ispd/*.aux", "*.pl")])
def test_staying_where_a_netlists_files_have_it(samples, netlist, own):
    path = min(samples.glob(netlist))
    design = fe.load_design(path, move_fixed=True)
    name = design.macros[0].name
    held = replace(design, constraints=[fe.Stay("s", name)])
    assert (
        held.macros[0].fixed == fe.load_placement(min(path.parent.glob(own)), design).macros[name]
    )


def test_pictures_name_each_constraint_as_text(folder):
    marked = [replace(one, name=f"<{one.name}>") for one in EVERY_KIND]
    save_picture(scattered(small_chip(marked), 0), "small.svg")
    texts = " ".join(ElementTree.parse("small.svg").getroot().itertext())
    assert [one.name for one in marked if one.name not in texts] == ["<channel>"]
    assert "channels from 2" in texts
