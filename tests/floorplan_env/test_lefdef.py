"""Reading LEF and DEF. The sample's core is 100 x 80 microns, with its corner at (10, 8)."""

import gzip
import re
import warnings
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import floorplan_env as fe
from floorplan_env.formats.lefdef import read_chip
from floorplan_env.formats.lefdef.shapes import MAX_CORNERS
from support.lefdef_sample import (
    ALL,
    FILES,
    FLIPS,
    RAM0,
    RAM1,
    SAMPLE,
    SAVED,
    TAPS_AWAY,
    named,
    soc,
    write_sample,
)

pytestmark = [TAPS_AWAY, pytest.mark.usefixtures("folder")]


def pins(design, net):
    return [(p.node, round(p.dx, 9), round(p.dy, 9)) for p in named(design.nets)[net].pins]


def test_the_die_is_the_core():
    design = soc()
    assert (design.name, design.view) == ("soc", "clustered")
    assert (design.die, design.origin, design.pitch) == (fe.Die(100, 80), (10, 8), 0.005)


def test_macros():
    assert soc().macros == (
        fe.Macro(RAM0, 20, 10, FLIPS, halo=(1, 2, 3, 4)),
        fe.Macro(RAM1, 20, 10, FLIPS),
        fe.Macro("audio/dsp", 12, 8, ALL, fence="island"),
        fe.Macro("pll", 12, 8, ALL, fixed=fe.Position(92, 0, "W")),
    )


def test_io_pins_fixed_cells_and_pads_are_terminals():
    design = soc()
    assert design.terminals == (
        fe.Terminal("clk", 50, 91.5),
        fe.Terminal("out[0]", 109.5, 42),
        fe.Terminal("clock_root", 51.5, 3),
        fe.Terminal("pad_in", -6, 24),
    )
    assert design.blockages == (fe.Blockage(0, 70, 20, 10), fe.Blockage(50, 2, 3, 2))
    assert design.fences == (fe.Fence("island", ((60, 40, 40, 40),), exclusive=True),)


def test_nets_have_their_driver_first_and_pins_amid_their_shapes():
    design = soc()
    assert [net.name for net in design.nets] == ["clk", "data", "bus", "inner", "tick", "result"]
    assert pins(design, "bus") == [(RAM0, 9.5, 3.5), ("audio/dsp", -5.5, -2), (RAM1, -9.5, -3.5)]
    assert named(design.nets)["bus"].weight == 3
    assert pins(design, "clk") == [("clk", 0, 0), ("clock_root", -1.4, 0.5)]
    assert pins(design, "data")[0] == ("pad_in", 3.5, 0.5)
    assert pins(design, "result") == [("audio/dsp", 3.5, 3.5), ("out[0]", 0, 0)]
    assert sum(c.width * c.height for c in design.clusters) == pytest.approx(10)


@pytest.mark.parametrize(
    "net", ["- VDD ( * VDD ) ( u1 A ) ( pll A ) ;", "- gnd ( u1 A ) ( pll A ) + USE GROUND ;"]
)
def test_power_nets_are_left_out(net):
    assert soc("\nNETS 6 ;", f"\nNETS 7 ;\n{net}").nets == soc().nets


def test_a_star_joins_every_component_with_that_pin():
    design = soc(r"( cpu/ram\[1\] D[0] )", "( * D[0] )")
    assert sorted(pin[0] for pin in pins(design, "bus")) == ["audio/dsp", RAM0, RAM0, RAM1]


def test_an_io_pin_joins_its_net_unlisted_and_may_share_a_component_name():
    assert soc(" ( PIN clk )", "").nets == soc().nets
    assert pins(soc("- clk + NET", "- pll + NET", "PIN clk", "PIN pll"), "clk")[0][0] == "PIN:pll"


def test_the_macros_view():
    design = soc(view="macros", clusters=None)
    assert [macro.fixed for macro in design.macros] == [None] * 4
    assert ([net.name for net in design.nets], design.clusters) == (["bus"], ())


def test_halo_widens_the_stated_one():
    assert [m.halo for m in soc(halo=2.5).macros[:2]] == [(2.5, 2.5, 3, 4), (2.5,) * 4]


@pytest.mark.parametrize(
    ("symmetry", "allowed"),
    [
        ("", ("N",)),
        ("SYMMETRY X ;", ("N", "FS")),
        ("SYMMETRY Y ;", ("N", "FN")),
        ("symmetry y x ;", FLIPS),
        ("SYMMETRY R90 ;", ("N", "W", "S", "E")),
        ("SYMMETRY R90 X ;", ALL),
    ],
)
def test_symmetry(symmetry, allowed):
    assert soc("SYMMETRY X Y ;", symmetry).macros[0].orientations == allowed


@pytest.mark.parametrize(
    "shape",
    [
        "RECT ( 1 2 ) ( 0 1 )",
        "RECT MASK 2 0 1 1 2",
        "POLYGON 0 1 1 1 1 2",
        "WIDTH 0.2 ; PATH 0 1.5 1 1.5",
        "VIA 0.5 1.5 via12",
        "RECT ITERATE 0 1 0.2 2 DO 3 BY 1 STEP 0.4 0",
    ],
)
def test_pin_shapes(shape):
    assert pins(soc("RECT 0 1 1 2", shape), "bus")[2] == (RAM1, -9.5, -3.5)


def test_routing_comes_from_layers_tracks_and_obstructions():
    routing = soc().routing
    assert (routing.horizontal, routing.vertical, routing.macro_vertical) == (2, 2 + 1, 2)
    assert routing.macro_horizontal == pytest.approx(2 * 200 / 592)
    assert soc("TRACKS X 0 DO 240 STEP 500 LAYER m2 ;", "").routing.vertical == 4 + 1
    assert soc(lef="parts.lef").routing is None


def test_a_macro_without_obstructions_takes_the_lower_layers():
    write_sample(saved=lambda text: re.sub(r"  OBS\n.*?  END\n", "", text, flags=re.DOTALL))
    routing = fe.load_design("soc.def").routing
    assert (routing.macro_horizontal, routing.macro_vertical) == (0, 2)


def test_the_grid():
    assert soc(lef="parts.lef").pitch == 0.001
    assert soc("GRID 0.005", "GRID 0.0025").pitch == 0.005  # whole database units
    design = soc("GRID 0.005", "GRID 0.3")
    assert (design.origin, design.die) == ((10.2, 8.1), fe.Die(99.8, 79.9))


def test_without_rows_the_die_area_counts():
    write_sample(saved=lambda text: re.sub(r"ROW .*\n", "", text))
    design = fe.load_design("soc.def")
    assert (design.die, design.origin) == (fe.Die(120, 100), (0, 0))


def test_a_notch_in_the_die_is_blocked_with_the_margin_of_the_core():
    outline = "( 0 0 ) ( 120000 * ) ( * 100000 ) ( 40000 * ) ( * 60000 ) ( 0 * )"
    top = "top unit 10000 86000 FS DO 200", "top unit 50000 86000 FS DO 120"
    design = soc("( 0 0 ) ( 120000 100000 )", outline, *top)
    assert design.blockages[0] == fe.Blockage(0, 44, 40, 36)


def test_rows_that_are_cut_around_a_macro_still_leave_it_in_the_core():
    with pytest.warns(fe.FloorplanWarning, match="no rows lie under 1 movable macros"):
        design = soc("SRAM + UNPLACED", "SRAM + PLACED ( 40000 88000 ) N")
    assert design.die == fe.Die(100, 90)


def test_a_polygon_blockage():
    polygon = "POLYGON ( 10000 8000 ) ( 30000 * ) ( * 18000 ) ( 20000 * ) ( * 28000 ) ( 10000 * )"
    design = soc("RECT ( 10000 78000 ) ( 30000 88000 )", polygon)
    assert design.blockages[:2] == (fe.Blockage(0, 0, 20, 10), fe.Blockage(0, 10, 10, 10))


@pytest.mark.parametrize(
    ("kind", "why"),
    [
        ("PLACEMENT + SOFT", "SOFT or PARTIAL"),
        ("PLACEMENT + PARTIAL 40.0", "SOFT or PARTIAL"),
        ("LAYER m2", "routing blockages"),
        ("PLACEMENT + COMPONENT audio/dsp", "blockages of movable macros"),
    ],
)
def test_blockages_that_do_not_bind_macros(kind, why):
    with pytest.warns(fe.FloorplanWarning, match=f"soc.def: line 41: 1 {why}"):
        assert soc("- PLACEMENT", f"- {kind}").blockages == (fe.Blockage(50, 2, 3, 2),)


@pytest.mark.parametrize(
    "edits",
    [
        (),
        ("CORE WELLTAP", "CORE"),
        ("CORE WELLTAP", "ENDCAP PRE"),
        ("MACRO TAP", "MACRO TAP2 SIZE 0.5 BY 2 ; END TAP2 MACRO TAP", "tap0 TAP", "tap0 TAP2"),
    ],
)
def test_tap_cells_block_nothing(edits):
    with pytest.warns(fe.FloorplanWarning, match="line 27: 1 tap, end-cap and filler .*'tap0'"):
        assert len(soc(*edits).blockages) == 2


def test_regions():
    assert not soc(" + TYPE FENCE", "").fences[0].exclusive
    assert soc("SRAM + UNPLACED", "SRAM + REGION island").macros[1].fence == "island"
    design = soc("audio/*", "cpu/ram[1] *dsp")
    assert [macro.fence for macro in design.macros] == [None, "island", "island", None]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("COMPONENTS 10", "COMPONENTS 12", "line 17: COMPONENTS says 12, but the section holds 10"),
        ("UNITS DISTANCE MICRONS 1000 ;", "", "states no units, so the LEF's 1000"),
        ("END DESIGN", "END DESIGN\nDESIGN next ;", "what follows END DESIGN"),
        ("CLASS BLOCK", "CLASS BLOCK BLACKBOX", None),
        ("MACRO PAD", "MACRO SKETCH CLASS BLOCK ; END SKETCH MACRO PAD", None),
        ("MACRO PAD", "MACRO INV SIZE 9 BY 2 ; END INV MACRO PAD", "defined twice.*'INV'"),
        ("audio/*", "audio/* video/*", "line 59: 1 patterns of GROUPS match no component"),
        ("audio/*", "audio/* u1", "fences hold only macros"),
        ("DESIGN soc ;", 'HISTORY a " # b ;\nDESIGN soc ; BEGINEXT "x" ; ENDEXT', None),
        ("- u3 INV ;", '- u3 INV + PROPERTY note "a ; + FIXED # b" ;', None),
        ("PLACED ( 12000 9000 ) N", "PLACED (12000 9000)n", None),
        (r"( cpu/ram\[1\] D[0] )", r"( cpu/ram[1] D\<0\> + SYNTHESIZED )", None),
    ],
)
def test_quirks_that_change_nothing(old, new, said):
    clean = soc()
    if said is None:
        assert soc(old, new) == clean
    else:
        with pytest.warns(fe.FloorplanWarning, match=said):
            assert soc(old, new) == clean


@pytest.mark.parametrize(
    ("old", "new", "said", "part"),
    [
        (" + FIXED ( 60000 100000 ) S", "", "line 32: 1 IO pins have no location", "terminals"),
        (" + FIXED ( 0 30000 ) E", "", "line 28: 1 pads have no location", "terminals"),
        ("TYPE FENCE", "TYPE GUIDE", "line 14: 1 regions of TYPE GUIDE", "fences"),
    ],
)
def test_what_is_left_out_is_named(old, new, said, part):
    with pytest.warns(fe.FloorplanWarning, match=said):
        design = soc(old, new)
    assert len(getattr(design, part)) == len(getattr(soc(), part)) - 1


def test_a_tall_master_without_a_class_is_a_macro():
    with pytest.warns(fe.FloorplanWarning, match="2 components are too tall for cells"):
        design = soc("CLASS BLOCK ;\n  SIZE 20 BY 10", "SIZE 20 BY 30")
    assert len(design.macros) == 4


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(form):
    clean = soc()
    write_sample(saved=SAVED[form])
    assert fe.load_design("soc.def", clusters=3) == clean


def test_gzipped_files_and_lefs_elsewhere(folder):
    clean = soc()
    for name in FILES:
        Path(f"{name.upper()}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
        Path(name).unlink()
    assert fe.load_design("SOC.DEF.gz", clusters=3) == clean
    lefs = [SAMPLE / "parts.lef", SAMPLE / "tech.lef"]
    assert fe.load_design("SOC.DEF.gz", lef=lefs, clusters=3) == clean


SPIRAL = " ".join(f"( {i} {i % 2} )" for i in range(MAX_CORNERS + 1))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("u2 BUF", "u2 BUFF", r"def: line 24: the master 'BUFF' .*mean 'BUF'.*--lef"),
        ("- u3 INV ;", "- u3 INV", "def: line 25: .*runs on.*semicolon"),
        ("- u3 INV ;", "- u2 INV ;", "def: line 25: a second component is named 'u2'"),
        ("- u3 INV ;", "u3 INV ;", "def: line 25: .*begin each entry with a dash"),
        ("- u3 INV ;", '- u3 INV + PROPERTY a "b ;', "def: line 25: a quotation mark"),
        ("UNPLACED", "UNPLACE", "def: line 20: .*mean 'UNPLACED'"),
        ("9000 ) N", "9000 ) R0", "def: line 18: the orientation is 'R0'; choose from N"),
        ("12000 9000", "12,000 9000", "def: line 18: x is '12,000'; write a plain number"),
        ("12000 9000", "1e999 9000", "def: line 18: x is inf"),
        ("HALO 1000 2000", "HALO 1000", "def: line 18: .*HALO LEFT BOTTOM RIGHT TOP"),
        ("( pad_in C )", "( pad_on C )", "def: line 51: no component .*mean 'pad_in'"),
        ("( pad_in C )", "( pad_in X )", "def: line 51: PAD has no pin 'X'"),
        ("( pad_in C )", "( pad_in )", "def: line 50: cannot read"),
        ("( PIN clk )", "( PIN clock )", "def: line 49: no IO pin is named 'clock'"),
        ("REGION island", "REGION isle", "def: line 59: no region is named 'isle'"),
        ("audio/*", "audio", "def: line 59: no component is named 'audio'"),
        ("END COMPONENTS", "", "def: line 31: .*close the section with END COMPONENTS"),
        ("MICRONS 1000", "MICRONS 0", "def: line 6: UNITS is 0"),
        ("DIEAREA", "DIEARAE", "def: line 7: .*mean 'DIEAREA'"),
        ("( 120000 100000 )", SPIRAL, "def: line 7: a polygon has more than 1,024 corners"),
        ("( 120000 100000 )", "( 120 100 )", "def: the core has no area; check DIEAREA"),
        ("SIZE 20 BY 10 ;", "", "parts.lef: line 4: MACRO SRAM has no size; add SIZE"),
        ("SIZE 20 BY 10 ;", "SIZE 20 BY 10", "parts.lef: line 6: .*runs on.*semicolon"),
        ("SIZE 20 BY 10", "SIZE 20 10", "parts.lef: line 6: .*SIZE WIDTH BY HEIGHT"),
        ("SIZE 20 BY 10", "SIZE 0 BY 10", "def: line 18: a macro of 'SRAM': width is 0"),
        ("SYMMETRY X Y", "SYMMETRY XY", "parts.lef: line 7: .*any of X, Y and R90"),
        ("END SRAM", "", r"parts.lef: line \d+: MACRO SRAM is still open"),
        ("RECT 0 1 1 2", "RECT 0 1 1", "parts.lef: line 13: .*3 coordinates"),
        ("GRID 0.005", "GRID fine", "tech.lef: line 8: MANUFACTURINGGRID is 'fine'"),
    ],
    ids=lambda value: value[:24],
)
def test_mistakes_name_file_line_and_remedy(old, new, said):
    with pytest.raises(fe.FloorplanError, match=said):
        soc(old, new)


def test_missing_and_mistaken_lefs():
    with pytest.raises(fe.FloorplanError, match=r"gone\.lef: No such file"):
        soc(lef="gone.lef")
    with pytest.raises(fe.FloorplanError, match=r"soc\.def: line 5: this is a DEF, not a LEF"):
        soc(lef="soc.def")
    for name in FILES[1:]:
        Path(name).unlink()
    said = r"line 18: .*'SRAM'.*5 more masters \(none lies beside the DEF\).*--lef"
    with pytest.raises(fe.FloorplanError, match=said), warnings.catch_warnings(action="error"):
        fe.load_design("soc.def")


def test_a_def_without_macros():
    write_sample(saved=lambda text: text.replace("CLASS BLOCK", "CLASS CORE"))
    with pytest.raises(fe.FloorplanError, match=r"none of its 10 components .*CLASS BLOCK"):
        fe.load_design("soc.def")


@pytest.mark.parametrize(("name", "last"), [("soc.def", "END DESIGN"), ("parts.lef", "END PAD")])
def test_a_file_cut_anywhere_is_refused(name, last):
    write_sample()
    text = Path(name).read_text()
    for end in range(text.index(last) + len(last) - 1, 0, -11):
        Path(name).write_text(text[:end])
        with pytest.raises(fe.FloorplanError, match=r"\.[dl]ef: line \d+: .*; "):
            read_chip(Path("soc.def"))


def test_a_cut_in_the_middle_of_a_word_is_called_a_cut():
    write_sample()
    text = Path("soc.def").read_text()
    for tail in ("DIEAR", "END COMPONE", "\nEND DES"):
        Path("soc.def").write_text(text[: text.index(tail) + len(tail)])
        with pytest.raises(fe.FloorplanError, match="cut short"):
            read_chip(Path("soc.def"))


@given(st.sampled_from(FILES), st.data())
def test_any_slip_is_read_or_refused(name, data):
    write_sample()
    words = re.split("( )", Path(name).read_text())
    for _ in range(data.draw(st.integers(1, 3))):
        other = st.sampled_from([*words, "", "0", "-1", "1e15", "1e-15", '"', "*", "\0"])
        words[2 * data.draw(st.integers(0, len(words) // 2))] = data.draw(other)
    Path(name).write_text("".join(words))
    with warnings.catch_warnings(action="ignore", category=fe.FloorplanWarning):
        try:
            outcome = read_chip(Path("soc.def")).frame.name
        except fe.FloorplanError as error:
            outcome = str(error).partition(":")[0]
    assert outcome in (*FILES, "soc", *(word.strip() for word in words))


def test_a_def_as_a_placement():
    design = soc("- u3 INV ;", "- u3 INV + PLACED ( 20000 30000 ) W ;", clusters=1)
    placement = fe.load_placement("soc.def", design)
    assert placement.macros == {RAM0: fe.Position(2, 1), "pll": fe.Position(92, 0, "W")}
    at, half = placement.clusters["cluster_0"], design.clusters[0].width / 2
    centre = (2 * 40.5 + 6 * 48.5 + 2 * 11) / 10, (2 * 3 + 6 * 1 + 2 * 22.5) / 10
    assert (at.x + half, at.y + half) == pytest.approx(centre)


def test_a_def_as_a_placement_of_the_converted_design():
    design = soc()
    fe.save_design(design, "soc.json")
    converted = fe.load_design("soc.json")
    assert converted == design
    expected = fe.load_placement("soc.def", design).macros
    assert fe.load_placement("soc.def", converted).macros == expected


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("- audio/dsp", "- audio/dps", "line 21: the design has no macro 'audio/dps'.*'audio/dsp'"),
        ("- audio/dsp DSP", "- audio/dsp SRAM", "line 21: 'audio/dsp' is a SRAM here and a DSP"),
        ("- u3 INV", "- cpu/ram[1] SRAM", "line 25: .*comes twice"),
        ("END DESIGN", "", "cut short"),
    ],
)
def test_a_placement_of_another_design(old, new, said):
    design = soc()
    write_sample(old, new)
    with pytest.raises(fe.FloorplanError, match=said):
        fe.load_placement("soc.def", design)


def test_a_placement_may_have_new_cells_and_other_units():
    design = soc(view="macros", clusters=None)
    write_sample("- u3 INV", "- hold_fix BUF", "MICRONS 1000", "MICRONS 500")
    with pytest.warns(fe.FloorplanWarning, match="line 25: 1 cells are not in the design"):
        assert fe.load_placement("soc.def", design).macros[RAM0] == fe.Position(14, 10)


def test_ariane_with_halos_and_no_technology(data):
    path = data / "lefdef" / "tilos-ng45" / "ariane133_fp_placed_macros.def"
    design = fe.load_design(path)
    assert (design.origin, design.die) == ((5.13, 5.04), fe.Die(1347.1, 1346.8))
    assert [macro.halo for macro in design.macros] == [(5, 5, 5, 5)] * 133
    assert fe.grade(design, fe.load_placement(path, design)).legal


def test_an_openram_macro(data):
    master = "sky130_sram_1kbyte_1rw1r_32x256_8"
    Path("one.def").write_text(
        "DESIGN one ; UNITS DISTANCE MICRONS 1000 ; DIEAREA ( 0 0 ) ( 900000 900000 ) ;\n"
        f"COMPONENTS 2 ; - a {master} ; - b {master} ; END COMPONENTS\n"
        "NETS 1 ; - n ( a din0[0] ) ( b dout0[0] ) ; END NETS END DESIGN"
    )
    design = fe.load_design("one.def", lef=data / "lefdef" / "openram" / f"{master}.lef")
    assert replace(design.macros[0], name="m") == fe.Macro("m", 479.78, 397.5, ALL)
    assert [pin.node for pin in design.nets[0].pins] == ["b", "a"]
