"""Writing a DEF and an OpenROAD script, checked by KLayout, Cadence's DEF parser and tclsh."""

import gzip
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import klayout.db
import lefdef
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import floorplan_env as fe
from floorplan_env.model.design import source_of
from floorplan_env.model.geometry import geometry, pin_positions
from support.lefdef_sample import (
    ALL,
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

LEFS = [SAMPLE / "tech.lef", SAMPLE / "parts.lef"]
LEGAL = {
    RAM0: fe.Position(0.005, 20, "FS"),
    RAM1: fe.Position(30, 45.5, "S"),
    "audio/dsp": fe.Position(70, 50, "FE"),
}
# OpenROAD's names, as a mirror in the x axis and then so many quarter turns anticlockwise.
TURNS = {"R0": 0, "R90": 1, "R180": 2, "R270": 3, "MX": 4, "MXR90": 5, "MY": 6, "MYR90": 7}


def instances(path, lefs, units=1000, only=None):
    """By name without escapes: the outline, the turn, and the middle of each pin, in microns."""
    options, layout = klayout.db.LoadLayoutOptions(), klayout.db.Layout()
    config = options.lefdef_config
    config.lef_files, config.read_lef_with_def = [str(Path(lef).resolve()) for lef in lefs], False
    config.dbu, config.macro_resolution_mode = 1 / units, 1
    config.instance_property_name = config.pin_property_name = "name"
    layout.read(str(path), options)
    outline = next(i for i in layout.layer_indexes() if layout.get_info(i).name == "OUTLINE")
    top, shapes, found = max(layout.top_cells(), key=lambda c: c.child_instances()), {}, {}
    wanted = only and set(map(bare, only))
    for instance in top.each_inst():
        if (name := instance.property("name")) is None or (wanted and bare(name) not in wanted):
            continue
        cell, move = instance.cell, instance.dcplx_trans
        if cell.name not in shapes:
            boxes = shapes[cell.name] = {}
            for shape in (s for i in layout.layer_indexes() for s in cell.shapes(i).each()):
                if pin := shape.property("name"):
                    boxes[pin] = boxes.get(pin, klayout.db.DBox()) + shape.dbbox()
        box = move * cell.dbbox(outline)
        found[bare(name)] = (
            (box.left, box.bottom, box.right, box.top),
            instance.trans.rot,
            {pin: move * box.center() for pin, box in shapes[cell.name].items()},
        )
    return found


def bare(name):
    return name.replace("\\", "")


def parsed(path):
    """Each component's master, status, corner and orientation, and the pins of each net."""
    reader = lefdef.C_DefReader()
    read = reader.read(str(path))
    components = {
        c.c_id.decode(): (
            c.c_name.decode(),
            (c.c_status or b"").decode(),
            c.c_x,
            c.c_y,
            ALL[c.c_orient],
        )
        for c in read.c_components[: read.c_num_components]
    }
    return components, {n.c_name.decode(): n.c_num_pins for n in read.c_nets[: read.c_num_nets]}


def outlines(placement):
    nodes, design = geometry(placement), placement.design
    corners = np.hstack([nodes.low + design.origin, nodes.high + design.origin]).tolist()
    return {bare(m.name): pytest.approx(c) for m, c in zip(design.macros, corners, strict=False)}


def sourced(path):
    """The words of each `place_macro` call. The script can use no other command."""
    if not shutil.which("tclsh"):
        pytest.skip("tclsh is not installed")
    Path("host.tcl").write_text(
        "proc note args {foreach word $args {\n"
        '    puts -nonewline "[binary encode hex [encoding convertto utf-8 $word]] "}; puts ""}\n'
        "interp create -safe guest\n"
        "foreach command [guest eval {info commands}] {guest hide $command}\n"
        "guest alias place_macro note\n"
        "guest invokehidden source -encoding iso8859-1 [lindex $argv 0]\n"
    )
    out = subprocess.check_output(["tclsh", "host.tcl", path], text=True, timeout=60)
    return [[bytes.fromhex(word).decode() for word in line.split()] for line in out.splitlines()]


@pytest.mark.parametrize("orientation", ALL)
def test_outlines_and_pins_agree_with_klayout(orientation):
    design = soc()
    placement = fe.Placement(design, LEGAL | {"audio/dsp": fe.Position(70, 50, orientation)})
    fe.save_placement(placement, "out.def")
    seen = instances("out.def", LEFS)
    assert {name: seen[name][0] for name in outlines(placement)} == outlines(placement)

    nets = [named(design.nets)[name] for name in ("bus", "result", "clk", "data")]
    some = replace(design, nets=nets)
    ours = pin_positions(some, geometry(replace(placement, design=some))) + design.origin
    expected = {0: (RAM0, "Q[0]"), 1: ("audio/dsp", "A"), 2: (RAM1, "D[0]"), 3: ("audio/dsp", "Z")}
    for i, (name, pin) in (expected | {6: ("clock_root", "A"), 7: ("pad_in", "C")}).items():
        point = seen[bare(name)][2][pin]
        assert ours[i].tolist() == pytest.approx([point.x, point.y])

    components, nets = parsed("out.def")
    assert components["audio/dsp"] == ("DSP", "PLACED", 80_000, 58_000, orientation)
    assert components[RAM0] == ("SRAM", "PLACED", 10_005, 28_000, "FS")
    assert components["pll"] == ("DSP", "FIXED", 102_000, 8_000, "W")
    before = parsed("soc.def")
    assert (list(components), nets) == (list(before[0]), before[1])


@pytest.mark.parametrize("form", ["crlf", "cr", "mark", "tabs", "comments"])
def test_only_the_placements_change(form):
    write_sample(
        *("( 12000 9000 ) N", "( 10005 28000 ) FS"),
        saved=SAVED[form],
    )
    expected = Path("soc.def").read_bytes()
    expected = expected.replace(b"UNPLACED", b"PLACED ( 40000 53500 ) S")
    expected = re.sub(rb"(audio/dsp\sDSP)", rb"\1 + PLACED ( 80000 58000 ) FE", expected)
    write_sample(saved=SAVED[form])
    design = fe.load_design("soc.def")
    Path("soc.def").unlink()
    fe.save_placement(fe.Placement(design, LEGAL), "out.def")
    fe.save_placement(fe.Placement(design, LEGAL), "out.def.gz")
    assert Path("out.def").read_bytes() == expected
    assert gzip.decompress(Path("out.def.gz").read_bytes()) == expected


def test_a_comment_inside_a_placement_stays():
    design = soc("( 12000 9000 ) N", "( 12000 # + FIXED ( 1 2 ) N ;\n 9000 ) N")
    fe.save_placement(fe.Placement(design, LEGAL), "out.def")
    assert "PLACED ( 10005 # + FIXED ( 1 2 ) N ;\n 28000 ) FS\n" in Path("out.def").read_text()


def test_freed_macros_keep_their_status():
    design = soc(view="macros", clusters=None)
    placement = fe.Placement(design, LEGAL | {"pll": fe.Position(60, 10, "S")})
    with pytest.warns(fe.FloorplanWarning, match="FIXED macros moved, first 'pll'.*move_fixed"):
        fe.save_placement(placement, "out.def")
    assert parsed("out.def")[0]["pll"] == ("DSP", "FIXED", 70_000, 18_000, "S")
    with pytest.warns(fe.FloorplanWarning, match="moves 1 macros that the DEF fixes, first 'pll'"):
        fe.save_placement(placement, "out.tcl")


def test_macros_without_a_position():
    placement = fe.Placement(soc(), {RAM1: LEGAL[RAM1]})
    with pytest.warns(fe.FloorplanWarning, match="2 macros have no position and are left UNPLACED"):
        fe.save_placement(placement, "out.def")
    assert parsed("out.def")[0][RAM0][1] == "UNPLACED"
    assert set(fe.load_placement("out.def", placement.design).macros) == {RAM1, "pll"}
    with pytest.warns(fe.FloorplanWarning, match="2 macros have no position and get no line"):
        fe.save_placement(placement, "out.tcl")


def test_a_def_needs_the_design_to_come_from_one():
    with pytest.raises(fe.FloorplanError, match=r"out\.def: .*easy was not read from one"):
        fe.save_placement(fe.Placement(fe.load_design("easy"), {}), "out.def")
    assert not Path("out.def").exists()


coordinates = st.integers(-2_000, 22_000).map(lambda steps: steps / 200)
positions = st.builds(fe.Position, coordinates, coordinates, st.sampled_from(ALL))


@settings(max_examples=30)
@given(st.fixed_dictionaries(dict.fromkeys(LEGAL, positions)), st.sampled_from(list(SAVED)))
def test_any_placement_on_the_grid_comes_back(macros, form):
    write_sample(saved=SAVED[form])
    design = fe.load_design("soc.def", view="macros")
    placement = fe.Placement(design, macros | {"pll": fe.Position(92, 0, "W")})
    fe.save_placement(placement, "out.def")
    assert fe.load_placement("out.def", design).macros == placement.macros


@settings(max_examples=30)
@given(st.floats(0, 9), st.floats(20, 40), st.sampled_from(FLIPS), st.floats(0, 1))
def test_touching_macros_off_the_grid_are_snapped_apart(x, y, orientation, halo):
    design = soc("SIZE 20 BY", "SIZE 20.003 BY", "HALO 1000 2000 3000 4000", "WEIGHT 1", halo=halo)
    design = replace(design, clusters=(), nets=())
    macros = {
        RAM0: fe.Position(x, y, orientation),
        RAM1: fe.Position(x + 20.003 + 2 * halo, y),
        "audio/dsp": fe.Position(88, 72),
    }
    loose = replace(design, pitch=None)
    assert fe.grade(loose, fe.Placement(loose, macros)).legal
    fe.save_placement(fe.Placement(design, macros), "out.def")
    written = fe.load_placement("out.def", design)
    assert fe.grade(design, written).legal
    for name, at in macros.items():
        assert abs(written.macros[name].x - at.x) + abs(written.macros[name].y - at.y) < 0.02


def test_snapping_warns_where_no_point_is_legal():
    macros = LEGAL | {RAM1: fe.Position(1.0001, 20)}
    with pytest.warns(fe.FloorplanWarning, match="no legal point of the 0.005 grid.*legalise"):
        fe.save_placement(fe.Placement(soc(), macros), "out.def")


@pytest.mark.parametrize("orientation", ALL)
def test_the_script_says_what_the_def_says(orientation):
    placement = fe.Placement(soc(), LEGAL | {"audio/dsp": fe.Position(70.0012, 50, orientation)})
    fe.save_placement(placement, "out.def")
    fe.save_placement(placement, "out.tcl")
    seen, calls = instances("out.def", LEFS), sourced("out.tcl")
    assert [call[1] for call in calls] == [RAM0, RAM1, "audio/dsp", "pll"]
    for call in calls:
        assert call[:5:2] == ["-macro_name", "-location", "-orientation"]
        assert call[6:] == ["-exact", "-allow_overlap"]
        box, turn, _ = seen[bare(call[1])]
        assert [float(word) for word in call[3].split()] == pytest.approx(box[:2], abs=1e-9)
        assert TURNS[call[5]] == turn


HOSTILE = [
    *("[puts x]", "$x", "a}; puts x; {", "}", "{", "a\\", "a\\\\", "\\}", '"', "a b;c", "#"),
    *("{*}x", "-exact", "\\u0041", "\\n", "größe[0]", "芯片", "é1", "a\\ b"),
]
LETTERS = st.characters(max_codepoint=0xFFFF, categories=["L", "N", "P", "S"])


def test_hostile_names_stay_text():
    macros = [fe.Macro(name, 1, 1) for name in HOSTILE]
    outside = [fe.Macro(f"x{name}", 1, 1, fixed=fe.Position(-5, 0)) for name in HOSTILE]
    design = fe.Design("[puts x]", fe.Die(9, 9), outside + macros)
    fe.save_placement(fe.Placement(design, dict.fromkeys(HOSTILE, fe.Position(0, 0))), "out.tcl")
    assert [call[1] for call in sourced("out.tcl")] == HOSTILE
    assert Path("out.tcl").read_text().count("# Fixed outside the core: ") == len(HOSTILE)


@settings(max_examples=30)
@given(st.lists(st.text(LETTERS | st.sampled_from('\\{}[]$" ;'), min_size=1), min_size=1))
def test_any_name_reaches_tcl(names):
    macros = dict.fromkeys(names, fe.Position(0, 0))
    design = fe.Design("any", fe.Die(9, 9), [fe.Macro(name, 1, 1) for name in macros])
    fe.save_placement(fe.Placement(design, macros), "out.tcl")
    assert [call[1] for call in sourced("out.tcl")] == list(macros)


def test_the_script_has_no_soft_blocks():
    design = fe.Design("soft", fe.Die(9, 9), [fe.Macro.soft("a", 4, (0.5, 2))])
    with pytest.raises(fe.FloorplanError, match="cannot shape a soft block like 'a'"):
        fe.save_placement(fe.Placement(design, {"a": fe.Position(0, 0)}), "out.tcl")


def assert_written_back(design, path, lef):
    """As KLayout reads the result, and with every other line as it was."""
    macros = {m.name: fe.Position(i, i / 2, ALL[i % 8]) for i, m in enumerate(design.macros)}
    placement = fe.Placement(design, macros)
    fe.save_placement(placement, "out.def")
    seen = instances("out.def", [path.with_name(lef)], 2000, macros)
    assert {name: seen[name][0] for name in outlines(placement)} == outlines(placement)
    assert [seen[bare(name)][1] for name in macros] == [
        (0, 1, 2, 3, 6, 5, 4, 7)[i % 8] for i in range(len(macros))
    ]
    before = (gzip.open if path.suffix == ".gz" else open)(path, "rb")
    with before, Path("out.def").open("rb") as after:
        changed = [
            new.split()[1].decode() for old, new in zip(before, after, strict=True) if old != new
        ]
    assert changed == list(macros)


@pytest.mark.filterwarnings("ignore:.*IO pins have no location")
@pytest.mark.parametrize(
    ("name", "lef", "count"),
    [
        ("tilos-ng45/ariane133_fp_placed_macros.def", "fakeram45_256x16.lef", 133),
        ("openroad/macro_only.def", "macro_only.lef", 10),
        ("openroad/boundary_push1.def", "orientation_improve1.lef", 4),
        ("openroad/orientation_improve1.def", "orientation_improve1.lef", 1),
    ],
)
def test_real_files(data, name, lef, count):
    path = data / "lefdef" / name
    design = fe.load_design(path, lef=path.with_name(lef), view="macros")
    assert len(design.macros) == count
    assert_written_back(design, path, lef)


def test_ariane_with_its_cells(data):
    path = data / "lefdef" / "ct-ariane" / "ariane.def.gz"
    design = fe.load_design(path, view="macros")
    netlist = source_of(design).netlist
    counts = len(design.macros), len(netlist.cells.areas), len(netlist.wires.degrees)
    assert (counts, len(design.terminals)) == ((133, 82_821, 85_193), 1_231)
    assert design.die == fe.Die(356.535, 356.64)
    assert {macro.orientations for macro in design.macros} == {FLIPS}
    assert_written_back(design, path, "ariane.lef")


def test_cells_that_stayed_while_macros_moved_do_not_place_the_clusters():
    placement = fe.place_clusters(fe.Placement(soc(), LEGAL))
    fe.save_placement(placement, "out.def")
    assert fe.load_placement("out.def", placement.design).clusters == placement.clusters

    Path("out.def").write_text(Path("out.def").read_text().replace("50000 10000", "60000 30000"))
    at = fe.load_placement("out.def", placement.design).clusters["cluster_0"]
    assert (at.x + 2**0.5 / 2, at.y + 2**0.5 / 2) == pytest.approx((50.5, 23))


@pytest.mark.filterwarnings("ignore:no position puts all the pins")
def test_from_def_to_def_on_the_command_line(printed):
    design = f"{SAMPLE / 'soc.def'} --lef {LEFS[0]} --lef {LEFS[1]} --halo 1.2345"
    placed = printed(f"place {design} --agent greedy --out out.def.gz --json")
    scored = printed(f"score {design} out.def.gz --json")
    assert (placed["legal"], scored["legal"]) == (True, True)
    assert scored["hpwl"] == pytest.approx(placed["hpwl"])
