"""Intents that no placement can meet are refused, and the macros that they fix are written so."""

import re
import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import floorplan_env as fe
from floorplan_env import Position as At

FLIPS = ("N", "S", "FN", "FS")
CHIP = fe.Design(
    "chip",
    fe.Die(100, 50),
    [
        fe.Macro("pll", 10, 10, fixed=At(0, 0)),
        fe.Macro("mem/ram", 20, 10, FLIPS),
        fe.Macro("rom", 20, 10),
    ],
    blockages=[fe.Blockage(90, 40, 10, 10)],
    pitch=1,
)
LEF = """VERSION 5.8 ;
MACRO RAM CLASS BLOCK ; SIZE 40 BY 28 ; SYMMETRY X Y ; END RAM
"""
DEF = """VERSION 5.8 ;
DESIGN top ; UNITS DISTANCE MICRONS 1000 ;
DIEAREA ( 0 0 ) ( 300000 280000 ) ;
COMPONENTS 5 ;
- r0 RAM + FIXED ( 0 0 ) N ;
- r1 RAM + PLACED ( 100000 0 ) N ;
- r2 RAM + PLACED ( 100000 140000 ) N ;
- r3 RAM + UNPLACED ;
- r4 RAM ;
END COMPONENTS
END DESIGN
"""


def intent_of(*parts):
    kinds = (fe.Region, fe.Domain, fe.Margin, fe.Anchor)
    lists = ([part for part in parts if isinstance(part, kind)] for kind in kinds)
    return fe.Intent(fe.Constraints((), *lists))


def fix(macro, *at):
    return fe.Anchor(macro, At(*at))


def fence(macros, *rectangles, name="f", exclusive=False):
    return fe.Region(fe.Fence(name, rectangles, exclusive), macros.split())


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([fix("rom", 9, 9)], "'pll' and 'rom' overlap"),
        ([fix("rom", 30, 0), fix("mem", 49, 9)], "'mem/ram' and 'rom' overlap"),
        ([fix("rom", 11, 0), fe.Margin(["rom"], 2)], "overlap, halos included"),
        ([fix("rom", 11, 0), fe.Margin(["pll"], [0, 0, 2, 0])], "overlap, halos included"),
        ([fix("rom", 81, 0)], "'rom' is off the die, which spans (0, 0) to (100, 50)"),
        ([fix("rom", 20, 31, "E")], "'rom' is off the die"),
        ([fix("rom", 20, -1)], "'rom' is off the die"),
        ([fix("rom", 20.5, 0)], "off the pitch of 1"),
        ([fix("rom", 71, 31)], "on a blockage"),
        ([fix("mem", 20, 0, "E")], "faces E, and may only face N, S, FN, FS"),
        ([fix("mem", 20, 0), fix("mem/ram", 40, 0)], "one macro at two positions"),
        ([fix("rom", 31, 0), fence("rom", (0, 0, 50, 50))], "outside its fence 'f'"),
        ([fence("pll", (50, 0, 50, 50))], "'pll' is outside its fence 'f'"),
        ([fe.Domain("PD", ["rom"], [(0, 0, 50, 50)])], "'pll' is in an exclusive fence"),
        ([fence("rom", (100, 0, 50, 50))], "the fence 'f' is off the die"),
        ([fence("rom", (81, 0, 50, 19))], "'rom' (20 x 10) does not fit in the fence 'f'"),
        ([fence("mem", (20, 0, 10, 50))], "'mem/ram' (20 x 10) does not fit"),
        ([fence("rom", (0, 0, 29, 10))], "does not fit"),
        ([fence("rom", (20, 0, 15, 15), (40, 0, 15, 15))], "does not fit"),
        ([fence("rom mem", (20, 0, 39, 10))], "need an area of 400, and 390 is free"),
        (
            [fence("rom mem", (20, 0, 39, 10)), fence("rom", (20, 0, 30, 50), name="g")],
            "the macros in the fence 'f' need an area of 400",
        ),
        ([fence("rom mem", (20, 20, 40, 10)), fe.Margin(["rom", "mem"], 1)], "with their halos"),
        (
            [fence("pll rom", (0, 0, 100, 41), exclusive=True)],
            "does not fit in the die outside the exclusive fences",
        ),
    ],
)
def test_a_contradiction_is_refused(parts, message):
    with pytest.raises(fe.FloorplanError, match=re.escape(message)):
        fe.load_design(CHIP, intent=intent_of(*parts))


@pytest.mark.parametrize(
    ("parts", "ram", "rom"),
    [
        ([fix("rom", 10, 0), fix("mem", 80, 30, "FS")], (80, 30, "FS"), (10, 0)),
        ([fix("rom", 12, 0), fe.Margin(["rom"], 2)], (50, 0), (12, 0)),
        ([fix("pll", 40, 40)], (0, 0), (20, 0)),
        ([fence("rom mem", (10, 0, 40, 10))], (10, 0), (30, 0)),
        ([fence("rom", (20, 0, 10, 20))], (50, 0), (20, 0, "E")),
        ([fence("rom", (80, 0, 500, 10))], (50, 0), (80, 0)),
        ([fence("rom", (20, 0, 10, 10), (30, 0, 10, 15))], (50, 0), (20, 0)),
        ([fence("rom mem", (20, 20, 42, 10)), fe.Margin(["rom", "mem"], 1)], (20, 20), (42, 20)),
    ],
)
def test_what_just_fits_is_taken(parts, ram, rom):
    design = fe.load_design(CHIP, intent=intent_of(*parts))
    assert fe.grade(design, fe.Placement(design, {"mem/ram": At(*ram), "rom": At(*rom)})).legal


def test_the_designs_own_faults_are_not_the_intents():
    own = [fe.Macro("under", 10, 10, fixed=At(5, 5)), fe.Macro("pad", 9, 9, fixed=At(-9, 20))]
    faulty = replace(CHIP, macros=[*CHIP.macros, *own, fe.Macro("huge", 200, 1)])
    restated = intent_of(fix("pad", -9, 20), fix("rom", 50, 0), fe.Margin(["*"], 1))
    assert fe.load_design(faulty, intent=restated).macros[2].fixed == At(50, 0)
    for anchor, message in ((fix("pad", -9, 30), "off the die"), (fix("under", 6, 5), "overlap")):
        with pytest.raises(fe.FloorplanError, match=message):
            fe.load_design(faulty, intent=intent_of(anchor))


def test_a_halo_may_not_bring_the_designs_fixed_macros_into_conflict():
    design = replace(CHIP, macros=[*CHIP.macros, fe.Macro("dac", 10, 10, fixed=At(12, 0))])
    assert fe.load_design(design, intent=intent_of(fe.Margin(["*"], 1))).macros[0].halo[0] == 1
    with pytest.raises(fe.FloorplanError, match="'pll' and 'dac' overlap, halos included"):
        fe.load_design(design, intent=intent_of(fe.Margin(["*"], 1.5)))


def is_taken(design, intent):
    try:
        fe.load_design(design, intent=intent)
    except fe.FloorplanError:
        return False
    return True


@settings(max_examples=50)
@given(st.integers(-3, 93), st.integers(-3, 43), st.sampled_from(["N", "E", "FS", "FW"]))
def test_a_position_can_be_fixed_if_and_only_if_the_grader_finds_it_legal(x, y, orientation):
    design = replace(CHIP, macros=CHIP.macros[::2])
    rules = [fe.Margin(["rom"], [1, 2, 3, 4]), fence("rom", (0, 0, 60, 50), (60, 20, 40, 30))]
    free = fe.load_design(design, intent=intent_of(*rules))
    legal = fe.grade(free, fe.Placement(free, {"rom": At(x, y, orientation)})).legal
    assert is_taken(design, intent_of(*rules, fix("rom", x, y, orientation))) == legal


SIDES = st.integers(1, 5)


@settings(max_examples=50)
@given(st.lists(st.tuples(SIDES, SIDES, SIDES, SIDES), min_size=1, max_size=4), SIDES, SIDES)
def test_a_fence_is_taken_if_and_only_if_its_one_macro_fits(rectangles, width, height):
    design = fe.Design("one", fe.Die(8, 8), [fe.Macro("m", width, height, ["N"])])
    cells = {
        cell
        for x, y, w, h in rectangles
        for cell in product(range(x, min(x + w, 8)), range(y, min(y + h, 8)))
    }
    fits = any(
        cells.issuperset(product(range(x, x + width), range(y, y + height))) for x, y in cells
    )
    assert is_taken(design, intent_of(fence("m", *rectangles))) == fits


@pytest.fixture
def top(folder):
    (folder / "ram.lef").write_text(LEF)
    (folder / "top.def").write_text(DEF)
    return fe.load_design("top.def")


def test_place_names_every_contradiction_and_writes_nothing(top, printed, call):
    rows = "{macro = 'r1', x = 10, y = 10}, {macro = 'r2', x = 2000, y = 14}"
    turned = "{macro = 'r3', x = 200, y = 200, orientation = 'E'}"
    Path("bad.toml").write_text(f"constraints.fixed = [{rows}, {turned}]")
    printed("intent store bad.toml --store s.db")
    status, out, err = call("place top.def --store s.db --out out.def")
    assert (status, out, Path("out.def").exists()) == (2, "", False)
    for words in ("'r0' and 'r1' overlap", "'r2' is off the die", "'r3' faces E"):
        assert words in err


def test_a_def_marks_the_macros_that_the_intent_fixes(top):
    intent = intent_of(fix("r1", 100, 0), fix("r2", 50, 50, "FS"), fix("r3", 200, 0))
    design = fe.load_design(top, intent=intent)
    fe.save_placement(fe.Placement(design, {"r4": At(200, 200)}), "out.def")
    assert re.findall("- .*", Path("out.def").read_text()) == [
        "- r0 RAM + FIXED ( 0 0 ) N ;",
        "- r1 RAM + FIXED ( 100000 0 ) N ;",
        "- r2 RAM + FIXED ( 50000 50000 ) FS ;",
        "- r3 RAM + FIXED ( 200000 0 ) N ;",
        "- r4 RAM + PLACED ( 200000 200000 ) N ;",
    ]
    again = fe.load_design("out.def", intent=intent)
    assert fe.grade(again, fe.load_placement("out.def", again)).legal


def test_the_script_warns_when_the_intent_moves_a_macro_that_the_def_fixes(top):
    at = {f"r{i}": At(50 * i, 100) for i in range(1, 5)}
    fe.save_placement(
        fe.Placement(fe.load_design(top, intent=intent_of(fix("r0", 0, 0))), at), "same.tcl"
    )
    moved = fe.load_design(top, intent=intent_of(fix("r0", 0, 50)))
    with pytest.warns(fe.FloorplanWarning, match="moves 1 macros that the DEF fixes, first 'r0'"):
        fe.save_placement(fe.Placement(moved, at), "moved.tcl")


@pytest.mark.filterwarnings("ignore::floorplan_env.FloorplanWarning")
@pytest.mark.parametrize(
    ("source", "placed", "marks"),
    [
        ("ct/netlist.pb.txt", "initial.plc", ("0", "1")),
        ("ispd/mini.aux", "mini.pl", ("FS", "/FIXED")),
    ],
)
def test_other_formats_mark_a_macro_that_is_fixed_where_it_stood(
    samples, folder, source, placed, marks
):
    path = shutil.copytree((samples / source).parent, folder / "own") / Path(source).name
    design = fe.load_design(path)
    placement = fe.load_placement(path.with_name(placed), design)
    name = next(macro.name for macro in design.macros if macro.fixed is None)
    at = placement.macros[name]
    anchor = fix(name, at.x + design.origin[0], at.y + design.origin[1], at.orientation)
    under = fe.load_design(design, intent=intent_of(anchor))
    fe.save_placement(replace(placement, design=under), f"out{Path(placed).suffix}")
    fe.save_placement(placement, f"free{Path(placed).suffix}")
    texts = (next(folder.glob(f"{stem}.*")).read_text().splitlines() for stem in ("free", "out"))
    ((before, after),) = (pair for pair in zip(*texts, strict=True) if pair[0] != pair[1])
    assert (before.split()[-1], after.split()[-1]) == marks
