"""The design and solution files of university courses: samples, their variants and real ones."""

import re
import shutil
from dataclasses import replace

import pytest

import floorplan_env as fe
from floorplan_env import Position as At

TRIO = fe.Design(
    "trio",
    fe.Die(60, 43),
    [fe.Macro("alu", 31, 20), fe.Macro("rom", 15, 40), fe.Macro("ctl", 25, 16)],
    [fe.Net(map(fe.Pin, net.split())) for net in ("in alu", "alu rom ctl", "rom out")],
    [fe.Terminal("in", 0, 12), fe.Terminal("out", 60, 25)],
)
SOFT = replace(TRIO, macros=[fe.Macro.soft(m.name, m.area, (0.25, 4)) for m in TRIO.macros])
PLACED = {"alu": At(0, 0), "rom": At(0, 20, "W"), "ctl": At(31, 0)}
DESIGNS = {".hardblocks": TRIO, ".softblocks": SOFT, ".block": TRIO}
SOLUTIONS = [".floorplan", ".rpt", ".out"]


@pytest.fixture
def trio(samples, tmp_path):
    """The path of a copy of each sample, by its extension, after any replacement in it."""
    folder = shutil.copytree(samples / "course", tmp_path / "set")

    def trio(suffix, old="", new=""):
        path = folder / f"trio{suffix}"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        return path

    return trio


@pytest.mark.parametrize("suffix", DESIGNS)
def test_designs(trio, suffix):
    assert fe.load_design(trio(suffix)) == DESIGNS[suffix]
    assert fe.load_design(trio(suffix), dead_space=0.5).die == fe.Die(49, 49)


def test_the_outline_is_the_die(trio):
    assert fe.load_design(trio(".block", "Outline: 60 43", "OUTLINE :50 70")).die == fe.Die(50, 70)
    with pytest.warns(fe.FloorplanWarning, match="has no row Outline"):
        assert fe.load_design(trio(".block", "OUTLINE :50 70")) == TRIO


@pytest.mark.parametrize("suffix", SOLUTIONS)
@pytest.mark.parametrize("form", SOLUTIONS)
def test_any_form_of_solution_under_any_extension(trio, form, suffix):
    path = trio(form).rename(trio(".pl").with_name(f"result{suffix.upper()}"))
    placement = fe.load_placement(path, TRIO)
    assert placement.macros == PLACED
    grade = fe.grade(TRIO, placement)
    assert (grade.legal, grade.hpwl, grade.area) == (True, 107.5, 1960)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", " \r\n"),
        lambda text: text.replace(" ", "\t").rstrip(),
        lambda text: "# made by hand\n\n" + text.replace("\n", "\n\n"),
    ],
)
def test_files_as_people_save_them(trio, save):
    for path in trio(".pl").parent.iterdir():
        path.write_bytes(save(path.read_text()).encode())
    for suffix, design in DESIGNS.items():
        assert fe.load_design(path.with_suffix(suffix)) == design
    for suffix in SOLUTIONS:
        assert fe.load_placement(path.with_suffix(suffix), TRIO).macros == PLACED


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [
        (".floorplan", "15 40 1", "40 15 1"),
        (".floorplan", "Wirelength 106\nBlocks\n", ""),
        (".floorplan", "Wirelength 106\nBlocks", "W:60\nWirelength :106\nBlocks:3"),
        (".floorplan", "106", "107.5"),
        (".floorplan", "106", "109"),
        (".out", "Wirelength 106", "Area 1960"),
        (".out", "NumHardBlocks 3", "NumHardBlocks: 3"),
        (".rpt", "107.5\n", ""),
        (".rpt", "1033.75", "1.03375e+03"),
    ],
)
def test_other_spellings_of_a_solution(trio, suffix, old, new):
    assert fe.load_placement(trio(suffix, old, new), TRIO).macros == PLACED


@pytest.mark.parametrize(
    ("suffix", "rom"), [(".floorplan", At(0, 20, "W", 15, 40)), (".rpt", At(0, 20, "N", 40, 15))]
)
def test_a_solution_shapes_soft_blocks(trio, suffix, rom):
    placement = fe.load_placement(trio(suffix), SOFT)
    assert placement.macros["rom"] == rom
    assert fe.grade(SOFT, placement) == fe.grade(TRIO, fe.Placement(TRIO, PLACED))
    with pytest.raises(fe.FloorplanError, match="line 4: the soft block 'alu' has no shape"):
        fe.load_placement(trio(".out"), SOFT)


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        (".floorplan", "106", "105", "states an HPWL of 105, but its rows give 107.5"),
        (".rpt", "107.5", "1075", "states an HPWL of 1,075"),
        (".out", "Blocks 3", "Blocks 4", "NumHardBlocks says 4, but the file holds 3"),
        (".floorplan", "15 40 1", "40 15 0", "line 4: the size contradicts TURNED for 1 blocks"),
    ],
)
def test_doubtful_solutions(trio, suffix, old, new, message):
    with pytest.warns(fe.FloorplanWarning, match=re.escape(message)):
        assert fe.load_placement(trio(suffix, old, new), TRIO).macros == PLACED


@pytest.mark.parametrize(("suffix", "key"), [(".block", "NumBlocks"), (".softblocks", "NumSoft")])
def test_a_wrong_count_of_blocks(trio, suffix, key):
    with pytest.warns(fe.FloorplanWarning, match=f"{key}.* says 9, but the file holds 3"):
        assert fe.load_design(trio(suffix, ": 3", ": 9")) == DESIGNS[suffix]


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        (".block", "60 43", "60", "line 1: cannot read 'Outline: 60'"),
        (".block", "60 43", "60 0", "line 1: height is 0.0"),
        (".block", "alu 31 20", "Outline: 9 9", "line 5: a second Outline"),
        (".block", "31 20", "31,5 20", "line 5: width is '31,5'"),
        (".block", "ctl", "rom", "line 7: the name 'rom' is used twice"),
        (".block", "terminal 0 12", "terminal 0", "line 9: cannot read 'in terminal 0'"),
        (".block", "ctl", "ctrl", "(did you mean 'ctrl'?); add it to the .block file"),
        (".softblocks", "620 0.25 4", "620", "line 4: cannot read 'alu softrectilinear 620'"),
        (".floorplan", "Wirelength 106", "Wirelength 1,050", "line 1: Wirelength is '1,050'"),
        (".floorplan", "15 40 1", "15 41 1", "line 4: 'rom' is 15 x 40 and not soft"),
        (
            ".floorplan",
            "25 16 0",
            "25",
            "line 5: cannot read 'ctl 31 0 25'; write it as NAME X Y W",
        ),
        (".out", "alu 0 0 0", "alu 0 0", "line 4: cannot read 'alu 0 0'"),
        (".out", "20 1", "20 90", "line 5: TURNED is 90; write 1"),
        (".out", "ctl", "Ctl", "line 6: the design has no block named 'Ctl' (did you mean 'ctl'?)"),
        (".out", "ctl", "alu", "line 6: 'alu' is placed twice"),
        (".out", "alu 0 0 0\nrom 0 20 1\nctl 31 0 0", "", "trio.out: places no blocks"),
        (".rpt", "40 35", "40 15", "line 7: the second corner of 'rom' is not above"),
    ],
)
def test_bad_files(trio, suffix, old, new, message):
    load = fe.load_design if suffix in DESIGNS else lambda path: fe.load_placement(path, TRIO)
    with pytest.raises(fe.FloorplanError, match=re.escape(message)):
        load(trio(suffix, old, new))


@pytest.mark.parametrize(("suffix", "lost"), [(".block", ".nets"), (".hardblocks", ".pl")])
def test_a_missing_file(trio, suffix, lost):
    trio(lost).unlink()
    with pytest.raises(fe.FloorplanError, match=f"trio{lost}: missing.* beside trio{suffix}"):
        fe.load_design(trio(suffix))


@pytest.mark.parametrize("suffix", SOLUTIONS)
def test_solutions_are_not_written(tmp_path, suffix):
    with pytest.raises(fe.FloorplanError, match=r"read but not written; end the name in \.json"):
        fe.save_placement(fe.Placement(TRIO, PLACED), tmp_path / f"trio{suffix}")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("suffix", [".hardblocks", ".softblocks"])
@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("n100", (100, 334, 885, 1_873, 179_501, 454)),
        ("n200", (200, 564, 1_585, 3_599, 175_696, 449)),
        ("n300", (300, 569, 1_893, 4_358, 273_170, 560)),
    ],
)
def test_gsrc_designs(data, name, suffix, figures):
    design = fe.load_design(data / f"gsrc/course/{name}{suffix}")
    counts = len(design.macros), len(design.terminals), len(design.nets), design.pin_count
    assert (*counts, design.macro_area, design.die.width) == figures


@pytest.mark.parametrize(
    ("name", "die", "macro_area", "hpwl", "area"),
    [
        ("apte", (11_894, 6_314), 46_561_628, 997_334, 52_034_220),
        ("xerox", (6_937, 5_379), 19_350_296, 686_979, 20_450_640),
        ("hp", (5_412, 3_704), 8_830_584, 314_478, 9_807_840),
        ("ami33", (1_326, 1_205), 1_156_449, 124_551.5, 1_297_912),
        ("ami49", (5_336, 7_673), 35_445_424, 1_892_576, 37_746_464),
    ],
)
def test_mcnc_solutions_grade_as_they_state(data, name, die, macro_area, hpwl, area):
    design = fe.load_design(data / f"mcnc/course/{name}.block")
    assert (design.die, design.macro_area) == (fe.Die(*die), macro_area)
    path = data / f"mcnc/course-solutions/mirkat1206/{name}.rpt"
    grade = fe.grade(design, fe.load_placement(path, design))
    assert (grade.legal, grade.hpwl, grade.area) == (True, hpwl, area)


@pytest.mark.parametrize(
    ("solution", "dead_space", "legal", "hpwl"),
    [
        ("romulus0914/n100_01", 0.1, False, 218_336),
        ("romulus0914/n100_01", 0.15, True, 218_336),
        ("romulus0914/n100_015", 0.15, True, 223_096),
        ("romulus0914/n200_01", 0.1, True, 407_063.5),
        ("romulus0914/n200_015", 0.15, True, 402_499.5),
        ("romulus0914/n300_01", 0.1, True, 567_941.5),
        ("romulus0914/n300_015", 0.15, True, 549_047),
        ("EricLu1218/n100", 0.2, True, 207_090.5),
        ("EricLu1218/n200", 0.2, True, 368_874.5),
        ("EricLu1218/n300", 0.2, True, 505_029),
    ],
)
def test_gsrc_solutions(data, solution, dead_space, legal, hpwl):
    """Each states its HPWL with centres rounded down, which earns no warning."""
    path = data / f"gsrc/course-solutions/{solution}.floorplan"
    design = fe.load_design(data / f"gsrc/course/{path.name[:4]}.hardblocks", dead_space=dead_space)
    grade = fe.grade(design, fe.load_placement(path, design))
    assert (grade.legal, grade.hpwl) == (legal, hpwl)
    assert all(reason.endswith("is off the die") for reason in grade.reasons)


def test_a_solution_for_the_course_pads_does_not_pass_for_the_bookshelf_ones(data):
    design = fe.load_design(data / "gsrc/hard/n100.blocks")
    with pytest.warns(fe.FloorplanWarning, match="states an HPWL of 223,071"):
        fe.load_placement(data / "gsrc/course-solutions/romulus0914/n100_015.floorplan", design)
