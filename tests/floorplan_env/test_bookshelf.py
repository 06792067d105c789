"""Bookshelf floorplans and `.pl` placements: a sample, its variants and the real benchmarks."""

import math
import re
import shutil
from dataclasses import replace

import pytest
from pytest import approx  # noqa: PT013

import floorplan_env as fe
from floorplan_env import Position as At

TINY = fe.Design(
    "tiny",
    fe.Die(60, 40),
    [
        fe.Macro("alu", 30, 20),
        fe.Macro("rom", 10, 40),
        fe.Macro("osc", 10, 5, fixed=At(50, 30)),
        fe.Macro.soft("ctl", 400, (0.25, 4)),
    ],
    [
        fe.Net([fe.Pin("in"), fe.Pin("alu", -15, 5)], 1.5, "feed"),
        fe.Net([fe.Pin("alu", 15, -2.5), fe.Pin("rom"), fe.Pin("ctl", 0.5, 0, True)], 2, "data"),
        fe.Net([fe.Pin("osc"), fe.Pin("out")]),
    ],
    [fe.Terminal("in", 0, 12.5), fe.Terminal("out", 60, 25)],
)
PLACED = {"alu": At(0, 0), "rom": At(0, 20, "W"), "ctl": At(30, 0, "N", 25, 16), "osc": At(50, 30)}
SUFFIXES = [".blocks", ".nets", ".pl", ".wts"]


@pytest.fixture
def tiny(samples, tmp_path):
    """A copy of the sample's `.blocks` file, with the others beside it."""
    return shutil.copytree(samples / "bookshelf", tmp_path / "set") / "tiny.blocks"


def edit(blocks, suffix, old, new):
    path = blocks.with_suffix(suffix)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new), "utf-8")
    return path


def test_sample(tiny):
    design = fe.load_design(tiny)
    assert design == TINY
    assert design.hash == "ebce19415d0c35aead4e385b140371ca53e5e3d5bcdff981e8d35007c0acd572"
    placement = fe.load_placement(tiny.with_suffix(".pl"), design)
    assert placement.macros == PLACED
    assert fe.grade(design, placement).summary() == {
        "legal": True,
        "violations": 0,
        "hpwl": 1.5 * 2.5 + 2 * (35 + 17.5) + 12.5,
        "area": 55 * 30,
        "score": approx(0.5 + 0.25 * (1 - 121.25 / 180) + 0.25 * (0.3 + 0.48 * 1400 / 1650)),
    }


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " # é\n\n  "),
        lambda text: text.replace(" ", "\t "),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace(" : ", ":").replace(", ", ",").replace(" = ", "="),
        lambda text: text.replace(" 1.0\n", " 1\n").rstrip(),
        lambda text: re.sub(r"(?m)^(UC|Num).*", "", text),
        lambda text: re.sub(r"\b[A-Z]\w*", lambda word: word[0].lower(), text),
        lambda text: re.sub(r"\w+ar\b|terminal|N[eu]\w+", lambda word: word[0].upper(), text),
    ],
    ids="bom crlf cr comments tabs nbsp tight title headerless lower upper".split(),  # noqa: SIM905
)
def test_files_as_people_save_them(change, tiny):
    for path in tiny.parent.iterdir():
        path.write_bytes(change(path.read_text()).encode())
    assert fe.load_design(tiny) == TINY
    assert fe.load_placement(tiny.with_suffix(".pl"), TINY).macros == PLACED


@pytest.mark.parametrize("case", [str.upper, str.title])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_extensions_in_any_case(suffix, case, tiny):
    renamed = tiny.with_suffix(suffix).rename(tiny.with_suffix(case(suffix)))
    assert fe.load_design(renamed if suffix == ".blocks" else tiny) == TINY


@pytest.mark.parametrize(
    ("terminal", "die"),
    [("10 10", (40, 40)), ("10 90.5", (40, 90.5)), ("-70 -70", (40, 40)), ("41 0", (41, 40))],
)
def test_the_die_is_the_terminals_extent_or_the_square(terminal, die, tiny):
    edit(tiny, ".pl", "60 25", terminal)
    assert fe.load_design(tiny).die == fe.Die(*die)


def test_dead_space_changes_the_die_alone(tiny):
    assert fe.load_design(tiny, dead_space=0.5) == replace(TINY, die=fe.Die(46, 46))
    edit(tiny, ".blocks", "400", "400.5")
    assert fe.load_design(tiny, dead_space=0.5).die.width == approx(math.sqrt(1450.5 * 1.5))


def test_an_exact_square_is_not_rounded_down():
    design = fe.Design("d", fe.Die(9, 9), [fe.Macro("a", 100, 100)])
    assert fe.load_design(design, dead_space=0.69).die == fe.Die(130, 130)


def test_a_written_pl_can_replace_the_designs_own(tiny):
    fe.save_placement(fe.Placement(TINY, {"alu": At(1, 2, "FE")}), tiny.with_suffix(".pl"))
    assert fe.load_design(tiny) == TINY


def test_a_fixed_soft_block_takes_its_dims(tiny):
    edit(tiny, ".pl", "16) : N", "16) : W /FIXED")
    assert fe.load_design(tiny).macros[3] == fe.Macro("ctl", 16, 25, fixed=At(30, 0, "W"))


def test_weights(tiny):
    edit(tiny, ".nets", "NetDegree : 2\n", "NetDegree : 2 data\n")
    edit(tiny, ".wts", "feed 1.5", "alu 600")
    assert [net.weight for net in fe.load_design(tiny).nets] == [1, 2, 2]
    tiny.with_suffix(".wts").unlink()
    assert [net.weight for net in fe.load_design(tiny).nets] == [1, 1, 1]


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        (".blocks", "NumTerminals : 2", "NumTerminals : 9", "says 9, but the file holds 2"),
        (".nets", "NumPins : 7", "NumPins : 5", "NumPins says 5, but the file holds 7"),
        (".nets", "NumNets : 3", "NetDegree : 0", "line 3: left out 1 nets that have no pins"),
    ],
)
def test_doubtful_designs_warn(suffix, old, new, message, tiny):
    edit(tiny, suffix, old, new)
    with pytest.warns(fe.FloorplanWarning, match=message):
        assert fe.load_design(tiny) == TINY


def test_dims_turn_a_hard_block(tiny):
    path = edit(tiny, ".pl", "20 : W", "20 DIMS = (40, 10)")
    assert fe.load_placement(path, TINY).macros == PLACED
    edit(tiny, ".pl", "(40, 10)", "(40, 10) : N")
    with pytest.warns(fe.FloorplanWarning, match="line 4: the orientation contradicts DIMS"):
        assert fe.load_placement(path, TINY).macros == PLACED


def test_a_placement_cannot_move_terminals(tiny):
    path = edit(tiny, ".pl", "60 25", "0 0")
    with pytest.warns(fe.FloorplanWarning, match="line 9: 1 terminals are not where"):
        assert fe.grade(TINY, fe.load_placement(path, TINY)).hpwl == 121.25


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        (".blocks", "rom ", "alu ", "line 9: the name 'alu' is used twice"),
        (".blocks", " (30, 0)", "", "line 8: cannot read 'alu hardrectilinear"),
        (".blocks", "(30, 0)", "(31, 0)", "line 8: 'alu' is not a rectangle"),
        (".blocks", "0.25", "0,25", "line 11: aspect is '0,25'"),
        (".blocks", "400", "-400", "line 11: area is -400.0"),
        (".blocks", "in terminal", "in pad", "line 13: cannot read 'in pad'"),
        (".nets", "rom B", "ROM B", "line 11: no block or terminal is named 'ROM' (did you"),
        (".nets", "rom B\n", "", "line 9: NetDegree is 3, but 2 pins follow"),
        (".nets", "out B\n", "", "line 13: NetDegree is 2, but 1 pins follow"),
        (".nets", "NetDegree : 2\n", "", "line 13: more pins than the NetDegree of 3 on line 9"),
        (".nets", ": 3 data", ": three", "line 9: cannot read 'NetDegree : three'"),
        (".nets", ": 3 data", ": 20000000", "line 9: more than 20,000,000 pins"),
        (".nets", "%25.0", "25.0", "line 8: cannot read"),
        (".nets", "-2.5", "nan", "line 10: the y offset is 'nan'"),
        (".pl", "12.5", "12,5", "line 8: y is '12,5'"),
        (".pl", "12.5", "1e999", "line 8: y is inf"),
        (".pl", "alu 0 0", "alu 0", "line 3: cannot read 'alu 0'"),
        (".pl", "alu 0 0", "rom 0 0", "line 4: 'rom' is placed twice"),
        (".pl", "alu 0 0", "fpu 0 0", "line 3: the design has nothing named 'fpu'"),
        (".pl", ": W", ": R90", "line 4: orientation is 'R90'"),
        (".pl", "50 30", "50 30 DIMS = (3, 3)", "line 6: 'osc' is 10 x 5 and not soft"),
        (".pl", "out 60 25", "", "the terminal 'out' has no position"),
        (".wts", "1.5", "-1", "line 3: weight is -1.0"),
        (".wts", "feed", "food", "line 3: cannot read 'food 1.5'"),
        (".wts", "feed", "data", "line 4: the net 'data' has two weights"),
    ],
)
def test_malformed_files(suffix, old, new, message, tiny):
    path = edit(tiny, suffix, old, new)
    with pytest.raises(fe.FloorplanError, match=re.escape(f"{path}: {message}") + ".*; "):
        fe.load_design(tiny)


@pytest.mark.parametrize(
    ("suffix", "empty", "missing"),
    [
        (".blocks", "holds no blocks", "No such file"),
        (".nets", "holds no nets", "missing, and it holds the nets"),
        (".pl", "the terminal 'in' has no position", "missing, and it holds the terminals"),
    ],
)
def test_empty_and_missing_files(suffix, empty, missing, tiny):
    tiny.with_suffix(suffix).write_text("")
    with pytest.raises(fe.FloorplanError, match=f"tiny{suffix}: {empty}"):
        fe.load_design(tiny)
    tiny.with_suffix(suffix).unlink()
    with pytest.raises(fe.FloorplanError, match=f"tiny{suffix}: {missing}"):
        fe.load_design(tiny)


def test_reading_stops_at_the_first_macro_past_the_limit(tiny):
    tiny.write_text("".join(f"m{i} softrectangular 1 1 1\n" for i in range(30_000)))
    with pytest.raises(fe.FloorplanError, match="line 20001: more than 20,000 macros"):
        fe.load_design(tiny)


@pytest.mark.filterwarnings("ignore:.*soft.ami33.nets. NumPins says 522")
@pytest.mark.parametrize(
    ("names", "figures"),
    [
        (["mcnc/hard/apte"], (9, 73, 97, 287, 46_561_628)),
        (["mcnc/hard/xerox"], (10, 2, 203, 698, 19_350_296)),
        (["mcnc/hard/hp"], (11, 45, 83, 309, 8_830_584)),
        (["mcnc/hard/ami33", "mcnc/soft/ami33"], (33, 42, 123, 520, 1_156_449)),
        (["mcnc/hard/ami49"], (49, 22, 408, 953, 35_445_424)),
        (["gsrc/hard/n100", "gsrc/soft/n100"], (100, 334, 885, 1_873, 179_501)),
        (["gsrc/hard/n200", "gsrc/soft/n200"], (200, 564, 1_585, 3_599, 175_696)),
        (["gsrc/hard/n300", "gsrc/soft/n300"], (300, 569, 1_893, 4_358, 273_170)),
    ],
)
def test_benchmark_figures(names, figures, data):
    for name in names:
        d = fe.load_design(data / f"{name}.blocks")
        assert (len(d.macros), len(d.terminals), len(d.nets), d.pin_count, d.macro_area) == figures


def test_n100(data):
    path = data / "gsrc/hard/n100.blocks"
    design = fe.load_design(path)
    grade = fe.grade(design, fe.load_placement(path.with_suffix(".pl"), design))
    assert (design.die, design.pitch) == (fe.Die(800, 800), None)
    assert (grade.legal, grade.hpwl) == (True, 395_719)
    assert fe.load_design(path, dead_space=0.1).die == fe.Die(444, 444)


def test_ami49_is_legal_by_its_dims(data):
    design = fe.load_design(data / "mcnc/hard/ami49.blocks")
    with pytest.warns(fe.FloorplanWarning, match="contradicts DIMS"):
        assert fe.grade(design, fe.load_placement(data / "mcnc/hard/ami49.pl", design)).legal


def test_ibm01_has_a_wrong_header(data):
    with pytest.warns(fe.FloorplanWarning, match="NumPins says 30778, but the file holds 31024"):
        design = fe.load_design(data / "bookshelf/hbplus/ibm01/ibm01.blocks")
    assert (len(design.macros), sum(m.aspect is None for m in design.macros)) == (911, 246)
