"""Circuit Training netlists and `.plc` files, in and out."""

import gzip
import re
import shutil
import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

import floorplan_env as fe
from floorplan_env import Position as At
from support.designs import random_design
from support.saving import HABITS, edit, refused, resave, silent_cuts
from support.shortcuts import loaded_once

FLIPS = ("N", "S", "FN", "FS")
DUO = fe.Design(
    "duo",
    fe.Die(100, 80),
    [
        fe.Macro("ram", 40, 20, FLIPS),
        fe.Macro("rom", 10, 30, ("W", "E", "FW", "FE"), At(70, 70, "E")),
    ],
    [
        fe.Net([fe.Pin("clk"), fe.Pin("Grp_0"), fe.Pin("ram", -20, 5)], name="clk"),
        fe.Net([fe.Pin("ram", 20, -2.5), fe.Pin("rom", 0, 15)], name="ram/q"),
        fe.Net([fe.Pin("Grp_0"), fe.Pin("rom", 0, 15)], 3, "Grp_0/Poutput"),
    ],
    [fe.Terminal("clk", 0, 35)],
    [fe.Blockage(0, 70, 10, 10)],
    [fe.Cluster("Grp_0", 12, 8)],
    routing=fe.Routing(5, 4, 2.5, 3, 1, 1.5, 1),
    view="clustered",
)
MACROS, CLUSTERS = {"ram": At(0, 0, "FS"), "rom": At(70, 70, "E")}, {"Grp_0": At(44.5, 36)}


@pytest.fixture
def netlist(samples, tmp_path):
    return shutil.copytree(samples / "ct", tmp_path / "duo") / "netlist.pb.txt"


@pytest.fixture
def plc(netlist):
    return netlist.with_name("initial.plc")


def test_sample(netlist, plc):
    design = fe.load_design(netlist)
    assert design == DUO
    placement = fe.load_placement(plc, design)
    assert placement == fe.Placement(DUO, MACROS, CLUSTERS)
    assert fe.grade(design, placement).hpwl == (50.5 + 35) + (60 + 62.5) + 3 * (49.5 + 35)


KEYWORDS = r"\b(node|name|input|attr|key|value|placeholder|f|type|width|[xy](_offset)?|Rows|hor)\b"
SPELLINGS = HABITS | {
    "upper": lambda text: re.sub(KEYWORDS, lambda word: word[0].upper(), text),
    "lower": lambda text: re.sub(r"\b(MACRO\w*|PORT|FS|E|Width)\b", lambda w: w[0].lower(), text),
    "protobuf": lambda text: text.replace('"', "'").replace(" {", ": <").replace("}", ">,"),
    "list": lambda text: re.sub(r'input: (".*")\n  input: (".*")', r"input: [\1, \2]", text),
    "floats": lambda text: text.replace("f: 40 ", "f: 4e1f "),
}


@pytest.mark.parametrize("habit", SPELLINGS)
def test_files_as_people_save_them(habit, netlist, plc):
    resave(netlist.parent, SPELLINGS[habit])
    design = fe.load_design(netlist)
    assert fe.load_placement(plc, design) == fe.Placement(DUO, MACROS, CLUSTERS)


def test_gzipped_and_named_files(netlist, plc):
    zipped = netlist.with_name("duo.pbtxt.gz")
    zipped.write_bytes(gzip.compress(netlist.read_bytes()))
    other = plc.rename(plc.with_name("other.plc"))
    assert fe.load_design(zipped, plc=other) == DUO
    with pytest.warns(fe.FloorplanWarning, match="has no initial.plc beside it"):
        fe.load_design(zipped)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("HARD_MACROs : 2", "HARD_MACROs : 7", "HARD_MACROs says 7, but the netlist holds 2"),
        ("40 N 0", "40 N 1", "line 14: 1 clusters are fixed"),
        ("6 50.5 40 N 0", "", "has no row for 1 nodes, first 'Grp_0'"),
        ("# PORTs : 1", "# Blockage : 1 1 1 9 1", "line 9: left out a blockage"),
    ],
)
def test_doubtful_files_warn(old, new, message, netlist, plc):
    edit(plc, old, new)
    with pytest.warns(fe.FloorplanWarning, match=message):
        assert fe.load_design(netlist) == DUO


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("netlist", 'input: "ram/clk"', 'input: "ram/ck"', "line 6: 'clk' drives 'ram/ck', and"),
        ("netlist", 'placeholder: "rom"', 'placeholder: "rum"', "line 48: the pin 'rom/a' is on"),
        ("netlist", 'name: "rom/a"', 'name: "ram/q"', "line 48: the name 'ram/q' is used twice"),
        ("netlist", '"PORT"', '"PAD"', "line 6: 'clk' has the type 'pad'"),
        ("netlist", "f: 12", "f: -12", "line 55: width is -12.0"),
        ("netlist", "f: 12", "f: nan", "line 55: width is 'nan'"),
        ("netlist", "f: 3 ", "f: 1e-99 ", "line 68: weight is 1e-99"),
        ("netlist", '"height"', '"depth"', "line 15: 'ram' has no height"),
        ("netlist", 'name: "ram"', 'name "ram"', "line 16: cannot read"),
        ("netlist", 'name: "ram"', 'name: "\\xff"', 'line 16: "\\xff" has a bad escape'),
        ("netlist", "f: 3 } }\n}\n", "f: 3", "line 73: the file ends inside a node"),
        ("plc", "1 20.0", "2 20.0", "line 12: node 2 is no port, macro or cell"),
        ("plc", "1 20.0", "4 20.0", "line 13: node 4 is placed twice"),
        ("plc", "50.5", "50,5", "line 14: x is '50,5'"),
        ("plc", "FS", "R0", "line 12: the orientation is 'R0'"),
        ("plc", "40 N 0\n", "4", "line 14: cannot read '6 50.5 4'"),
        ("plc", "Rows : 4", "Rows : 4000", "line 2: the grid is 4000"),
        ("plc", "  Height : 80.000", "", "line 3: cannot read"),
        ("plc", "# Width", "# Wide", "states no canvas"),
    ],
)
def test_malformed_files(name, old, new, message, netlist, plc):
    with refused(edit(plc if name == "plc" else netlist, old, new), message):
        fe.load_design(netlist)


def test_no_cut_of_a_netlist_with_counts_passes_unseen(netlist, plc):
    edit(plc, "# PORTs", "# SOFT_MACRO_PINs : 2\n# PORTs")
    assert silent_cuts(netlist, lambda: fe.load_design(netlist)) == []


def test_a_plc_cannot_change_the_design(netlist, plc):
    design = fe.load_design(netlist)
    with pytest.warns(fe.FloorplanWarning, match="line 11: 1 ports have other positions"):
        fe.load_placement(edit(plc, "35.00", "36"), design)
    edit(edit(plc, "0 0 36", "0 0 35"), "Columns : 5", "Columns : 6")
    with pytest.warns(fe.FloorplanWarning, match="another canvas, grid or routes"):
        assert fe.load_placement(plc, design).macros == MACROS


def test_only_what_moved_changes_in_the_users_plc(netlist, plc, tmp_path):
    edit(plc, "FS 0", "FS 0  # mine")
    design, out = fe.load_design(netlist), tmp_path / "out.plc"
    fe.save_placement(fe.load_placement(plc, design), out)
    assert out.read_text() == plc.read_text()
    fe.save_placement(fe.Placement(design, {"ram": At(0.1, 2, "FN")}, CLUSTERS), out)
    assert out.read_text() == plc.read_text().replace("1 20.0 10.0 FS", "1 20.1 12 FN")
    fe.save_placement(fe.Placement(design, {}, CLUSTERS), out)
    assert fe.load_placement(out, design).macros == {"rom": MACROS["rom"]}


def test_the_macros_view_keeps_the_files_coordinates_and_its_other_rows(netlist, plc, tmp_path):
    edit(plc, "4 85 75", "4 5 75")
    design, out = fe.load_design(netlist, view="macros"), tmp_path / "out.plc"
    assert (design.origin, design.die) == ((-10, 0), fe.Die(110, 80))
    placement = fe.Placement(design, {"ram": At(10, 0, "FS"), "rom": At(30, 40, "W")})
    with pytest.warns(fe.FloorplanWarning, match="the die is not the canvas"):
        fe.save_placement(placement, out)
    assert out.read_text() == plc.read_text().replace("4 5 75 E", "4 35 45 W")
    assert fe.load_placement(out, design) == placement


def test_standard_cells_follow_their_clusters(netlist, plc, tmp_path):
    cell = 'node {{ name: "c{}" input: "ram/clk" {} }}\n'
    attr = 'attr {{ key: "{}" value {{ {} }} }}'.format
    size = attr("type", 'placeholder: "stdcell"') + attr("width", "f: 2") + attr("height", "f: 1")
    netlist.write_text(netlist.read_text() + cell.format(0, size) + cell.format(1, size))
    design, out = fe.load_design(netlist, clusters=1), tmp_path / "out.plc"
    assert design.clusters == (*DUO.clusters, fe.Cluster("cluster_0", 2, 2))
    placement = fe.Placement(design, MACROS, CLUSTERS | {"cluster_0": At(7, 8)})
    fe.save_placement(placement, out)
    assert out.read_text() == plc.read_text() + "9 8 9 N 0\n10 8 9 N 0\n"
    assert fe.load_placement(out, design) == placement


def test_a_design_from_a_netlist_is_written_as_it_was_read(netlist, plc):
    before = plc.read_text()
    fe.save_design(fe.load_design(netlist), netlist.with_name("netlist.pb.txt.gz"))
    assert plc.read_text() == before
    copy = fe.load_design(netlist.with_name("netlist.pb.txt.gz"))
    placement = fe.load_placement(netlist.with_name("netlist.initial.plc"), copy)
    assert placement == fe.Placement(DUO, MACROS, CLUSTERS)


def test_a_new_netlist_gets_the_usual_plc_each_time(tmp_path):
    for die in (fe.Die(100, 80), fe.Die(120, 90)):
        fe.save_design(replace(DUO, die=die), tmp_path / "netlist.pb.txt")
        assert sorted(path.name for path in tmp_path.iterdir()) == ["initial.plc", "netlist.pb.txt"]
        assert fe.load_design(tmp_path / "netlist.pb.txt").die == die


def test_what_the_format_cannot_hold_is_named(samples, tmp_path):
    design = fe.load_design(samples / "design-v1-chip.json")
    with pytest.warns(fe.FloorplanWarning, match="halos, fences, the pitch, the die's origin;"):
        fe.save_design(design, tmp_path / "soc.pb.txt")
    soft = replace(DUO, macros=(fe.Macro.soft("ram", 800, (1, 2)), DUO.macros[1]))
    with refused(tmp_path / "p.plc", "a .plc cannot hold the shape of the soft block 'ram'"):
        fe.save_placement(fe.Placement(soft, {}), tmp_path / "p.plc")


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.filterwarnings("ignore:.*the fixed macros .* overlap")
def test_any_design_costs_the_same_as_a_netlist(seed, tmp_path):
    rng = np.random.default_rng(seed)
    design = random_design(rng)
    macros = [replace(m, soft_area=None, aspect=None) for m in design.macros]
    ends = [fe.Pin("Grp_1"), fe.Pin("m0", 1, 1), fe.Pin("Grp_1")]
    nets = (*design.nets, fe.Net(ends, 2), fe.Net(ends[1:]))
    design = replace(
        design, macros=macros, nets=nets, clusters=[fe.Cluster("Grp_1", 2, 3)], pitch=None
    )
    spots = {
        m.name: m.fixed or At(*rng.uniform(0, 6, 2), str(rng.choice(m.orientations)))
        for m in macros
    }
    placement = fe.Placement(design, spots, {"Grp_1": At(*rng.uniform(0, 4, 2))})
    fe.save_design(design, tmp_path / "d.pb.txt")
    fe.save_placement(placement, tmp_path / "p.plc")

    copy = fe.load_design(tmp_path / "d.pb.txt")
    assert [replace(m, fixed=None) for m in copy.macros] == [replace(m, fixed=None) for m in macros]
    for reader in (design, copy):
        again = fe.load_placement(tmp_path / "p.plc", reader)
        assert fe.grade(reader, again).summary() == approx(fe.grade(design, placement).summary())
        assert fe.proxy_cost(again).summary() == approx(fe.proxy_cost(placement).summary())


ODD = st.sampled_from(["Grp_0", "grp1", "__metadata__", "a", "a_2", "a/Pinput_1", "a/Poutput_1"])
NAMES = ODD | st.text('a\\"# {}:/[é', min_size=1, max_size=4)


@settings(max_examples=30)
@given(st.lists(NAMES, min_size=4, max_size=4, unique=True))
def test_every_name_survives(tmp_path_factory, names):
    path, pins = tmp_path_factory.getbasetemp() / "names.pb.txt", [fe.Pin(name) for name in names]
    design = fe.Design(
        "names",
        fe.Die(9, 9),
        [fe.Macro(name, 1, 2) for name in names[:2]],
        [fe.Net(pins, name=names[0])],
        [fe.Terminal(names[2], 0, 1e-7)],
        clusters=[fe.Cluster(names[3], 1, 1)],
        routing=DUO.routing,
        view="clustered",
    )
    fe.save_design(design, path)
    assert fe.load_design(path) == design
    # The TILOS evaluator reads no other names, and no exponents.
    for name in re.findall(r"(?m)^  (?:name|input): (.*)", path.read_text("utf-8")):
        assert re.fullmatch(r'"\w[^\s:\\{}"]*"', name)
    assert "f: 0.0000001\n" in path.read_text("utf-8")


def test_ariane(data, tmp_path):
    folder = data / "ct" / "ariane133_ng45"
    design = loaded_once(folder / "netlist.pb.txt.gz")
    assert (len(design.macros), len(design.clusters), len(design.terminals)) == (133, 782, 495)
    fe.save_placement(fe.load_placement(folder / "initial.plc", design), tmp_path / "same.plc")
    assert (tmp_path / "same.plc").read_text() == (folder / "initial.plc").read_text()

    legal = fe.load_placement(folder / "legalized.plc", design)
    fe.save_design(design, tmp_path / "netlist.pb.txt")
    copy = fe.load_design(tmp_path / "netlist.pb.txt")
    assert copy.hash == design.hash
    fe.save_placement(fe.Placement(copy, legal.macros, legal.clusters), tmp_path / "legal.plc")
    for placement in (legal, fe.load_placement(tmp_path / "legal.plc", copy)):
        cost = fe.proxy_cost(placement)
        figures = cost.wirelength, cost.density, cost.congestion
        assert figures == approx((0.0736, 0.4988, 0.7259), abs=5e-5)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("macro_tiles_10x10", (100, 0, 0, 0)),
        ("sample_clustered", (2, 1, 2, 0)),
        ("simple_grouped_with_coords_with_blockage", (2, 1, 3, 2)),
        ("toy_macro_stdcell", (2, 12, 12, 0)),
    ],
)
def test_googles_netlists(name, counts, data, tmp_path):
    folder = data / "ct" / "google" / name
    design = fe.load_design(folder / "netlist.pb.txt")
    parts = design.macros, design.clusters, design.terminals, design.blockages
    assert tuple(map(len, parts)) == counts
    with warnings.catch_warnings(record=True, action="always") as told:
        placement = fe.load_placement(folder / "initial.plc", design)
    assert ["has no rows" in str(w.message) for w in told] == [True] * name.startswith("toy")
    fe.save_placement(placement, tmp_path / "out.plc")
    again = fe.grade(design, fe.load_placement(tmp_path / "out.plc", design))
    assert (again.legal, again.hpwl) == (True, approx(fe.grade(design, placement).hpwl))
