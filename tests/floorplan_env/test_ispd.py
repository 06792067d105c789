"""Bookshelf placement sets: a sample, its variants, generated sets and the real ones."""

import gzip
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import floorplan_env as fe
from floorplan_bench.reading import write_set
from floorplan_env import Position as At
from floorplan_env.formats.ispd import read_chip, table
from support.saving import HABITS, edit, refused, resave, silent_cuts

SIDE = 120**0.5
MINI = fe.Design(
    "mini",
    fe.Die(100, 40),
    [
        fe.Macro("ram", 30, 20),
        fe.Macro("rom", 20, 40, fixed=At(60, 20, "E")),
        fe.Macro("io", 30, 12, fixed=At(-30, -10)),
    ],
    [
        fe.Net([fe.Pin("ram", 15, -2.5), fe.Pin("cluster_0"), fe.Pin("rom", -10, 5)], 2.5, "data"),
        fe.Net([fe.Pin("pad"), fe.Pin("io", 0, 6), fe.Pin("ram", -15, 0)], name="feed"),
        fe.Net([fe.Pin("bump", -2, 1), fe.Pin("rom")], name="top"),
    ],
    [fe.Terminal("pad", -39, 50), fe.Terminal("tap", 31, 35), fe.Terminal("bump", 23, 28)],
    [fe.Blockage(30, 30, 2, 10)],
    [fe.Cluster("cluster_0", SIDE, SIDE)],
    origin=(100, 50),
    view="clustered",
)


@pytest.fixture(params=[table.CHUNK, 1], ids=["whole", "in pieces"])
def aux(request, samples, tmp_path, monkeypatch):
    """A copy of the sample, which is read in one piece or a line at a time."""
    monkeypatch.setattr(table, "CHUNK", request.param)
    return shutil.copytree(samples / "ispd", tmp_path / "set") / "mini.aux"


def load(path):
    return fe.load_design(path, clusters=1)


def rows_of(pl):
    """An independent reading of a `.pl`."""
    rows = [line.split() for line in pl.read_text().splitlines()[1:] if line and line[0] != "#"]
    return {name: (float(x), float(y), *rest[1:]) for name, x, y, *rest in rows}


def test_sample(aux):
    assert load(aux) == load(aux.with_suffix(".nodes")) == MINI
    placement = fe.load_placement(aux.with_suffix(".pl"), load(aux))
    assert placement.macros == {"ram": At(0, 0, "FS"), "rom": At(60, 20, "E"), "io": At(-30, -10)}
    at = placement.clusters["cluster_0"]
    centre = (40 * 52 + 60 * 63 + 20 * 41) / 120, (40 * 5 + 60 * 15 + 20 * 35) / 120
    assert (at.x + SIDE / 2, at.y + SIDE / 2) == approx(centre)
    assert fe.grade(placement.design, placement).legal


SPELLINGS = HABITS | {
    "lower": str.lower,
    "upper": lambda text: re.sub(
        r"terminal|N[eu]\w+|mini\.\w+|Core.*", lambda w: w[0].upper(), text
    ),
    "headerless": lambda text: re.sub(r"(?m)^(UCLA|Num).*", "", text),
    "percent": lambda text: text.replace("15 -2.5", "%50 %-12.5"),
    "no colons": lambda text: text.replace(" : FS", " FS").replace("I : ", "I "),
    "no directions": lambda text: re.sub(r" [IB]\b", "", text),
    "subrows": lambda text: text.replace(
        ": 50\nEnd", ": 20\nSubrowOrigin : 140 Numsites : 30\nEnd"
    ),
}


@pytest.mark.parametrize("habit", SPELLINGS)
def test_files_as_people_save_them(habit, aux):
    resave(aux.parent, SPELLINGS[habit])
    assert load(aux) == MINI


def test_gzipped_files(aux):
    for path in list(aux.parent.iterdir()):
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert load(aux.with_name("mini.aux.gz")) == load(aux.with_name("mini.nodes.gz")) == MINI


@pytest.mark.parametrize("name", ["u:ram/x[0]", "r#é", "NetDegrees", "1"])
def test_odd_names(name, aux):
    resave(aux.parent, lambda text: text.replace("ram", name))
    design = load(aux)
    assert design.macros[0].name == design.nets[0].pins[0].node == name


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        (".nodes", "NumNodes : 9", "NumNodes : 90", "NumNodes says 90, but the file holds 9"),
        (".nets", "NumPins : 11", "NumPins : 5", "NumPins says 5, but the file holds 11"),
        (".nets", "NumNets : 4\nNumPins : 11", "NetDegree : 0", "line 3: left out 1 nets"),
        (".scl", "NumRows : 4", "NumRows : 5", "NumRows says 5, but the file holds 4"),
        (".scl", "Coordinate : 60\n  Height : 10", "Coordinate : 60 Height : 2", "fill 80% of"),
        (".aux", "mini.scl", "mini.scl mini.route", "left out mini.route"),
    ],
)
def test_doubtful_files_warn(suffix, old, new, message, aux):
    edit(aux.with_suffix(suffix), old, new)
    with pytest.warns(fe.FloorplanWarning, match=message):
        assert load(aux) == MINI


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        (".aux", " : ", " ", "line 1: cannot read"),
        (".aux", "mini.wts", "mini.pl", "line 1: lists a second .pl file"),
        (".aux", "mini.nodes", "", "lists no .nodes file"),
        (".aux", "mini.scl\n", "mini.sc", "line 1: the name mini.sc is cut short"),
        (".nodes", "b 6", "a 6", "line 7: the name 'a' is used twice"),
        (".nodes", "b 6", "b\x01 6", "line 7: the name 'b\\x01' cannot be printed"),
        (".nodes", "b 6", "b -6", "line 7: the size is negative"),
        (".nodes", "b 6", "b 1_0", "line 7: width is '1_0'"),
        (".nodes", "b 6 10", "b 6 nan", "line 7: height is 'nan'"),
        (".nodes", "b 6 10", "b 6", "line 7: cannot read 'b 6'"),
        (".nodes", "terminal_NI\n", "term", "line 13: cannot read 'bump 6 6 term'"),
        (".nets", "ram O", "rum O", "line 8: mini.nodes has no node named 'rum' (did you mean"),
        (".nets", "  b I\n", "", "line 13: NetDegree is 3, but 2 pins follow"),
        (".nets", "  rom I\n", "", "line 17: NetDegree is 2, but 1 pins follow"),
        (".nets", "NetDegree : 3\n", "", "line 13: more pins than the NetDegree of 3 on line 9"),
        (".nets", "NetDegree : 3 data\n", "", "line 5: cannot read 'a I : 1 0'"),
        (".nets", ": 3 feed", ": three", "line 9: cannot read 'NetDegree : three'"),
        (".nets", ": 3 feed", ": 20000000", "line 9: more than 20,000,000 pins"),
        (".nets", "b I", "b X", "line 15: cannot read 'b X'"),
        (".nets", "-2.5", "-2,5", "line 8: the y offset is '-2,5'"),
        (".nets", "\nNetDegree : 2 top\n  bump O : 1 2\n  rom I\n", "", "line 16: the file stops"),
        (".wts", "data", "date", "line 4: no net or node is named 'date' (did you mean 'data'?)"),
        (".wts", "2.5", "-1", "line 4: the weight is negative"),
        (".wts", "a 40", "data 1", "line 4: the net 'data' has two weights"),
        (".pl", "b 160", "a 160", "line 5: 'a' is placed twice"),
        (".pl", "ram", "rum", "line 4: mini.nodes has no node named 'rum'"),
        (".pl", ": E", ": R90", "line 6: cannot read"),
        (".pl", "99", "1e99", "line 9: y is 1e+99"),
        (
            ".pl",
            "bump 120 75 : W /FIXED_NI\n",
            "",
            "the terminal 'bump' has no position by line 10",
        ),
        (".scl", "Height : 10", "Height : 0", "line 13: Height is 0.0"),
        (".scl", "Height : 10", "", "line 13: the row from line 5 is incomplete"),
        (".scl", "Horizontal", "Vertical", "line 5: cannot read"),
    ],
)
def test_malformed_files(suffix, old, new, message, aux):
    with refused(edit(aux.with_suffix(suffix), old, new), message):
        load(aux)


@pytest.mark.parametrize("suffix", [".nodes", ".nets", ".wts", ".pl", ".scl"])
def test_a_missing_file(suffix, aux):
    aux.with_suffix(suffix).unlink()
    with refused(aux, f"line 1: mini{suffix} is missing"):
        load(aux)


@pytest.mark.parametrize("suffix", [".nodes", ".nets", ".scl"])
def test_no_cut_passes_unseen(suffix, samples, tmp_path):
    aux = shutil.copytree(samples / "ispd", tmp_path / "set") / "mini.aux"
    assert silent_cuts(aux.with_suffix(suffix), lambda: load(aux)) == []


def test_the_macros_view_holds_every_fixed_macro_and_writes_the_files_coordinates(aux, tmp_path):
    design, out = fe.load_design(aux, view="macros"), tmp_path / "out.pl"
    assert (design.origin, design.die) == ((70, 40), fe.Die(130, 50))
    assert [net.name for net in design.nets] == ["data", "feed"]
    placement = fe.load_placement(aux.with_suffix(".pl"), design)
    assert fe.grade(design, placement).legal
    fe.save_placement(fe.Placement(design, {**placement.macros, "io": At(0.1, 20, "W")}), out)
    assert rows_of(out) == rows_of(aux.with_suffix(".pl")) | {"io": (70.1, 60, "W", "/FIXED")}


def test_cells_are_written_at_their_clusters_centre(aux):
    design, pl = load(aux), aux.with_suffix(".pl")
    before = rows_of(pl)
    at = At(50 - SIDE / 2, 10 - SIDE / 2)
    fe.save_placement(fe.Placement(design, {"ram": At(1, 2)}, {"cluster_0": at}), pl)
    moved = {"ram": (101, 52, "N"), "a": (148, 55, "N"), "b": (147, 55, "FS"), "c": (149, 55, "N")}
    assert list(rows_of(pl).items()) == list((before | moved).items())
    assert load(aux) == MINI


def test_a_placement_cannot_move_terminals(aux):
    design = load(aux)
    with pytest.warns(fe.FloorplanWarning, match="line 9: 1 terminals are not where.*'pad'"):
        fe.load_placement(edit(aux.with_suffix(".pl"), "60 99", "60 9"), design)


def test_a_design_with_a_macro_of_its_own_gets_a_plain_pl(aux, tmp_path):
    design = load(aux)
    design = replace(design, macros=(*design.macros, fe.Macro("new", 1, 1)))
    fe.save_placement(fe.Placement(design, {"new": At(1, 2)}), tmp_path / "out.pl")
    assert rows_of(tmp_path / "out.pl")["new"] == (101, 52, "N")


def sized(folder, heights):
    """A set of unconnected nodes, in one row 10 high."""
    (folder / "s.nodes").write_text("".join(f"n{i} 1 {h}\n" for i, h in enumerate(heights)))
    (folder / "s.nets").write_text("NumNets : 0")
    row = "Coordinate : 0\nHeight : 10\nSitewidth : 1\nSubrowOrigin : 0 NumSites : 9"
    (folder / "s.scl").write_text(f"CoreRow Horizontal\n{row}\nEnd")
    return folder / "s.nodes"


@pytest.mark.parametrize(
    ("heights", "rows", "macros"),
    [
        ([10, 20, 30], True, 2),
        ([7, 20, 30], True, 3),
        ([7, 7, 30], True, 1),
        ([10, 10], True, 2),
        ([4, 4, 4, 8, 9], False, 2),
        ([4, 4, 5, 8, 9], False, 5),
    ],
)
def test_which_nodes_are_macros(heights, rows, macros, tmp_path):
    nodes = sized(tmp_path, heights)
    if not rows:
        nodes.with_suffix(".scl").unlink()
    assert len(read_chip(nodes).frame.macros) == macros


def test_a_name_that_is_too_long(tmp_path):
    with pytest.raises(fe.FloorplanError, match="too long"):
        fe.load_design(tmp_path / f"{'x' * 300}.nodes")


def test_the_limit_on_macros(tmp_path):
    with pytest.warns(fe.FloorplanWarning, match="the 1 that are larger than 4 rows"):
        assert len(read_chip(sized(tmp_path, [20] * 20_000 + [50])).frame.macros) == 1
    with refused(tmp_path / "s.nodes", "line 20001: more than 20,000 macros"):
        read_chip(sized(tmp_path, [50] * 20_001))
    with refused(tmp_path / "s.nodes", "holds no macros"):
        read_chip(sized(tmp_path, [10] * 20_001))


@pytest.mark.parametrize("seed", range(8))
def test_generated_sets_against_a_plain_reading(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(table, "CHUNK", int(rng.integers(20, 5_000)))
    aux = write_set(tmp_path, cells := int(rng.integers(100, 600)), seed)
    nets = aux.with_suffix(".nets")
    nets.write_text(re.sub(r"\t[IO] ", lambda _: f" {rng.choice([*'IIOB'])} ", nets.read_text()))
    chip = read_chip(aux)
    names = [node.name for node in chip.frame.macros + chip.frame.terminals]
    names += [f"o{i}" for i in range(cells)]
    expected = []
    for net in nets.read_text().split("NetDegree")[1:]:
        pins = [line.split() for line in net.splitlines()[1:]]
        pins.insert(0, pins.pop(next((i for i, pin in enumerate(pins) if pin[1] == "O"), 0)))
        expected += [(name, [float(dx), float(dy)]) for name, _, _, dx, dy in pins]
    found = zip(chip.wires.node, chip.wires.offset.tolist(), strict=True)
    assert [(names[node], offset) for node, offset in found] == expected

    design = fe.load_design(aux)
    macros = {macro.name: macro.fixed for macro in design.macros}
    clusters = {cluster.name: At(*rng.uniform(0, 99, 2)) for cluster in design.clusters}
    fe.save_placement(fe.Placement(design, macros, clusters), tmp_path / "out.pl.gz")
    again = fe.load_placement(tmp_path / "out.pl.gz", design)
    assert again.macros == macros
    for name, at in clusters.items():
        assert (again.clusters[name].x, again.clusters[name].y) == approx((at.x, at.y))


def test_bench_reading(printed):
    report = printed("bench reading --cells 300 --view macros --json")
    small, large = report["readings"]
    assert (small["cells"], large["cells"]) == (300, 3_000)
    assert 8 < large["file_bytes"] / small["file_bytes"] < 11
    assert report["ratios"]["macros"]["time"] == large["seconds"] / small["seconds"]


@pytest.mark.filterwarnings("ignore:.*(NumPins says|left out ibm0..blocks)")
@pytest.mark.parametrize(
    ("name", "macros", "terminals", "nets"),
    [
        ("hbplus/ibm01/ibm01.aux", 911, 246, 5_829),
        ("hbplus/ibm01/ibm01_capo.aux", 911, 246, 5_829),
        ("hbplus/ibm02/ibm02.aux", 1_471, 259, 8_508),
        ("headerless/ibm01/ibm01.nodes", 246, 246, 14_111),
        ("umpack/saurabh1.aux", 20, 0, 6),
    ],
)
def test_real_sets(name, macros, terminals, nets, data):
    chip = read_chip(data / "bookshelf" / name)
    counts = len(chip.frame.macros), len(chip.frame.terminals), len(chip.wires.degrees)
    assert counts == (macros, terminals, nets)


def test_ibm01s_macros_have_as_many_nets_as_the_peers(data):
    design = fe.load_design(data / "bookshelf/headerless/ibm01/ibm01.nodes", view="macros")
    assert len(design.nets) == len(fe.load_design(data / "peers/ibm01-macros.json").nets) == 908


def test_adaptec1(data, tmp_path):
    folder = data / "bookshelf" / "ispd2005-partial" / "adaptec1"
    with refused(folder / "adaptec1.aux", "line 1: adaptec1.nets is missing"):
        fe.load_design(folder / "adaptec1.aux")
    for path in folder.iterdir():
        shutil.copyfile(path, tmp_path / path.name)
    with pytest.warns(fe.FloorplanWarning, match="the design has no nets"):
        design = fe.load_design(edit(tmp_path / "adaptec1.aux", "adaptec1.nets", ""), view="macros")
    placement = fe.load_placement(folder / "adaptec1.pl", design)
    assert (len(placement.macros), fe.grade(design, placement).legal) == (543, True)
    assert not any(macro.fixed for macro in design.macros)
    fe.save_placement(placement, tmp_path / "out.pl")
    assert rows_of(tmp_path / "out.pl") == rows_of(folder / "adaptec1.pl")
