"""Files as other tools and vendors write them."""

import gzip
import re
import shutil
import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

import floorplan_env as fe
from floorplan_agents.training.options import gather
from floorplan_env.errors import InputError
from planner_wrapper.readers import read
from planner_wrapper.readers.reading import Reading
from support.saving import edit, refused

LATIN1 = b"# \xa9 lengths in \xb5m \xe2\x82\n"
CLOCKS = "create_clock -name c -period 2 clk\ncreate_clock -name d -period 3 clk2\n"


@pytest.fixture
def case(samples, folder):
    """Copy a case into the working folder."""
    return lambda name: shutil.copytree(samples / "cases/files" / name, folder, dirs_exist_ok=True)


def prepend(name, content):
    Path(name).write_bytes(content + Path(name).read_bytes())


@cache
def sdc(text):
    return read("sdc", (CLOCKS + text).encode())


def keys(reading):
    return [item.key for item in reading.all_unchecked()]


def test_latin1_comments_stay_in_a_written_def(case):
    case("latin1-comment")
    prepend("top.def", LATIN1)
    design = fe.load_design("top.def", lef="lib.lef")
    assert design == fe.load_design("plain.def", lef="vendor.lef")
    placement = fe.Placement(design, {"a": fe.Position(0, 0), "b": fe.Position(40, 5)})
    fe.save_placement(placement, "out.def")
    expected = Path("top.def").read_bytes().replace(b"( 30000 0 )", b"( 40000 5000 )")
    assert Path("out.def").read_bytes() == expected
    assert fe.load_placement("out.def", design) == placement


@pytest.mark.parametrize("pattern", ["ispd/*.aux", "bookshelf/*.blocks", "ct/*.pb.txt"])
def test_latin1_comments_in_other_formats(pattern, samples, folder):
    source = next(samples.glob(pattern))
    copy = shutil.copytree(source.parent, folder / source.parent.name)
    for path in copy.iterdir():
        path.write_bytes(LATIN1 + path.read_bytes() + b"\n" + LATIN1)
    assert fe.load_design(copy / source.name) == fe.load_design(source)


def test_latin1_comments_in_constraints(case, printed):
    case("latin1-comment")
    assert printed("intent read top.sdc --json")["clocks"]["clk"]["period_ns"] == 2
    printed("intent store top.sdc --store s.db")
    reading = read("sdc", b"source top.sdc", path="outer.sdc")
    assert dict(Reading.from_json(reading.to_json()).files) == {
        "top.sdc": Path("top.sdc").read_bytes()
    }


@pytest.mark.parametrize("name", ["top", "a", "n", "RAM", "Q"])
def test_other_bytes_in_a_name_are_refused(name, case):
    case("halo-x-and-y")
    for path in map(Path, ["top.def", "lib.lef"]):
        path.write_text(re.sub(rf"\b{name}\b", f"{name}µ", path.read_text()), "latin-1")
    with pytest.raises(InputError, match=rf"^top\.def: .*the name '{name}.* is not UTF-8 text"):
        fe.load_design("top.def")


def test_utf16_is_refused(case):
    case("halo-x-and-y")
    path = Path("top.def")
    path.write_text(path.read_text(), "utf-16")
    with refused(path, "line 1: not UTF-8 text"):
        fe.load_design(path)


@pytest.mark.parametrize("name", ["lib.lef", "lib.lef.gz"])
def test_git_lfs_pointers_are_named(name, case):
    case("lfs-pointer")
    with refused(Path("lib.lef").rename(name), "is a Git LFS pointer"):
        fe.load_design("top.def")


@pytest.mark.parametrize("name", ["p.json", "p.pl"])
def test_unescaped_names(name, case, printed):
    case("unescaped-names")
    result = printed(f"score top.def {name} --json")
    assert (result["legal"], result["hpwl"]) == (True, 17)


@pytest.mark.parametrize("name", ["lef-unused-class", "lef-bare-end"])
def test_lefs_with_oddities(name, case):
    case(name)
    design = fe.load_design("top.def")
    assert [(macro.width, macro.height) for macro in design.macros] == [(20, 10)] * 2
    for end in ("END RAM", "END unit"):
        edit(Path("lib.lef"), end, "END")
    assert fe.load_design("top.def") == design


def test_an_unknown_class_is_refused_once_used(case):
    case("lef-unused-class")
    edit(Path("top.def"), "b RAM", "b GAP")
    with refused("lib.lef", "line 10: cannot read 'CLASS SPACER'"):
        fe.load_design("top.def")


def test_lefs_beside_a_def_must_agree(case):
    case("halo-x-and-y")
    Path("old.lef.gz").write_bytes(gzip.compress(Path("lib.lef").read_bytes()))
    assert fe.load_design("top.def").macros[0].width == 20
    edit(Path("lib.lef"), "SIZE 20", "SIZE 25")
    with refused("top.def", "lib.lef and old.lef.gz beside it define the master 'RAM' differently"):
        fe.load_design("top.def")
    with pytest.warns(fe.FloorplanWarning, match="defined twice"):
        assert fe.load_design("top.def", lef=["lib.lef", "old.lef.gz"]).macros[0].width == 25


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("pin-outside-macro", "outside their macros, first 'Q' of 'RAM'"),
        ("fixed-overlap", "the fixed macros 'a' and 'b' overlap"),
        ("l-shaped-macro", "OVERLAP outline of RAM is no rectangle, and counts as its whole box"),
    ],
)
def test_doubtful_geometry_is_named(name, message, case):
    case(name)
    with pytest.warns(fe.FloorplanWarning, match=message):
        fe.load_design("top.def")


@pytest.mark.parametrize("shape", ["RECT 0 5 20 10", "POLYGON 0 0 20 0 20 10 0 10"])
def test_an_outline_that_fills_its_box_draws_no_warning(shape, case):
    case("l-shaped-macro")
    edit(Path("lib.lef"), "RECT 0 0 10 10", shape)
    assert len(fe.load_design("top.def").macros) == 2


def test_symmetry_of_nodes(case):
    case("nodes-symmetry")
    allowed = [set(macro.orientations) for macro in fe.load_design("x.nodes").macros]
    assert allowed == [{"N", "S", "FN", "FS"}, {"N", "W", "S", "E"}]


def test_settings_in_an_aux(case):
    case("aux-extra-line")
    with pytest.warns(fe.FloorplanWarning, match="left out MaxDisplacement"):
        assert fe.load_design("x.aux") == fe.load_design("x.nodes")


@pytest.mark.parametrize("end", ["/ FS / FIXED", ": FS / FIXED", "/FS /FIXED"])
def test_slashes_in_a_pl(end, case):
    case("aux-extra-line")
    edit(Path("x.pl"), "a 0 0", f"a 1 2 {end}")
    design = fe.load_design("x.nodes")
    assert design.macros[0].fixed == fe.Position(1, 2, "FS")
    fe.save_design(design, "x.json")
    Path("x.pl").write_text(f"a 1 2 {end}")
    assert fe.load_placement("x.pl", fe.load_design("x.json")).macros["a"] == design.macros[0].fixed


def test_weights_of_unnamed_nets(case):
    case("aux-extra-line")
    edit(Path("x.nets"), "p B", "p B\nNetDegree : 2\na B\nb B")
    Path("x.wts").write_text("UCLA wts 1.0\nN1 3\n")
    nets = fe.load_design("x.nodes").nets
    assert [(net.name, net.weight) for net in nets] == [(None, 1), (None, 3)]


def test_a_netlist_without_a_plc(case):
    case("netlist-without-plc")
    with pytest.warns(fe.FloorplanWarning, match="states no canvas.* 20 x 30 is assumed"):
        design = fe.load_design("netlist.pb.txt", dead_space=3)
    assert (len(design.macros), design.die) == (1, fe.Die(28, 28))


def test_a_die_in_the_netlist(case):
    case("bbox-comment")
    design = fe.load_design("netlist.pb.txt")
    assert design.die == fe.Die(100.5, 80.25)
    placement = fe.Placement(design, {"m": fe.Position(3, 4)})
    fe.save_placement(placement, "initial.plc")
    prepend("initial.plc", LATIN1)
    again = fe.load_design("netlist.pb.txt")
    assert (again, fe.load_placement("initial.plc", again)) == (design, placement)
    fe.save_placement(replace(placement, design=again), "out.plc")
    assert Path("out.plc").read_bytes() == Path("initial.plc").read_bytes()


def test_a_tilos_netlist(data):
    design = fe.load_design(data / "tilos/NanGate45/ariane136/ariane.pb.txt.gz", view="macros")
    assert (len(design.macros), design.die) == (136, fe.Die(1720.07, 1719.9))


def test_a_halo_for_each_axis(case, call, printed):
    case("halo-x-and-y")
    printed("convert top.def --halo 5,2 --out d.json")
    design = fe.load_design("top.def", halo=(5, 2))
    assert {macro.halo for macro in design.macros} == {(5, 2, 5, 2)}
    assert fe.load_design("d.json") == design
    for wrong in ("5,2,1", "5,", "wide", "5,-2"):
        status, _, said = call(f"info top.def --halo {wrong}")
        assert (status, "halo is" in said) == (2, True)
    gather(None, {"halo": (5, 2)}).save(Path("settings.toml"))
    assert tomllib.loads(Path("settings.toml").read_text())["halo"] == [5, 2]
    assert fe.load_design("top.def", **gather(Path("settings.toml"), {}).shaping()) == design


def test_a_run_keeps_whole_paths_so_that_it_resumes_from_any_folder(folder):
    options = gather(None, {"lef": ["tech.lef"], "lib": ["ram.lib"]})
    assert options.shaping() == {"lef": [f"{folder}/tech.lef"], "lib": [f"{folder}/ram.lib"]}


def test_no_nets(case, call, printed):
    case("no-nets")
    for command in ("place top.def", "eval top.def --agent greedy", "train top.def"):
        status, _, said = call(command)
        assert (status, "has no nets" in said) == (2, True)
    assert printed("legalise top.def top.def --json")["legal"]
    assert printed("place top.def --agent greedy --objective score --json")["legal"]


def test_pins_off_track(case, printed):
    case("pins-off-track")
    printed("place top.def --moves 2000 --out o.tcl")
    lines = [line for line in Path("o.tcl").read_text().splitlines() if not line.startswith("#")]
    assert [float(line.split()[5].rstrip("}")) % 1 for line in lines] == [0, 0]


def test_all_fixed(case, call):
    case("all-fixed")
    status, _, said = call("place top.def --out o.def")
    assert (status, Path("o.def").exists()) == (2, False)
    assert "all 2 macros are fixed" in said
    assert "--move-fixed" in said
    assert call("place top.def --view macros --out o.def")[0] == 2
    status, _, said = call("eval top.def --agent anneal --moves 100 --term builtins:id")
    assert (status, "all 2 macros are fixed" in said) == (2, True)
    assert call("place top.def --move-fixed --agent greedy --out o.def")[0] == 0


def test_no_packing_loses_no_position(case, call):
    case("cannot-pack")
    status, _, said = call("place top.def --moves 2000 --out o.def --out o.json")
    assert (status, Path("o.def").exists(), Path("o.json").exists()) == (1, False, True)
    assert "No legal packing" in said


@pytest.mark.filterwarnings("ignore:.*no rows lie under")
@pytest.mark.parametrize(
    ("name", "macro", "x", "reason"),
    [("ring", "o", 60, "not of the block class"), ("cut_rows", "a", 1, "outside the rows")],
)
def test_calls_that_openroad_refuses_are_left_out(name, macro, x, reason, samples, folder):
    design = fe.load_design(samples / f"cases/chips/{name}.def")
    placement = fe.Placement(design, {"a": fe.Position(30, 0), macro: fe.Position(x, 0)})
    with pytest.warns(fe.FloorplanWarning, match=f"first '{macro}'.*{reason}"):
        fe.save_placement(placement, "m.tcl")
    lines = Path("m.tcl").read_text().splitlines()
    called = [line.split()[2] for line in lines if not line.startswith("#")]
    assert called == (["{a}"] if name == "ring" else [])


def test_short_commands():
    assert sdc("set_max_trans 0.3 [current_design]").modes[0].mode.max_transition_ns == 0.3
    assert keys(sdc("set_max_fan 8 [current_design]")) == ["not_modelled:set_max_fanout"]
    assert keys(sdc("set_max_t 0.3 [current_design]")) == ["not_understood:set_max_t"]


@pytest.mark.parametrize("term", ["is_on_clock_network==false", "!is_clock_source"])
def test_a_filter_on_the_clock_network(term):
    filtered = sdc(f'set_input_delay 0.5 -clock c [get_ports * -filter "direction==in && {term}"]')
    plain = sdc("set_input_delay 0.5 -clock c [all_inputs -no_clocks]")
    assert (filtered.modes[0].mode, keys(filtered)) == (plain.modes[0].mode, [])


@pytest.mark.parametrize("option", ["-corners slow", "-odd", "-odd {a b}", "-odd 7"])
@pytest.mark.parametrize(
    "command",
    [
        "create_clock {} -name e -period 4 [get_ports p]",
        "create_clock -period 4 {} [get_ports p]",
        "create_clock -name virtual -period 4 -waveform {{0 1}} [get_ports p] {}",
        "create_generated_clock -name g -source clk -divide_by 2 {} u/Q",
        "set_max_transition {} 0.3 [current_design]",
        "set_clock_uncertainty 0.1 {} c",
        "set_clock_uncertainty -from c -to d {} 0.1",
    ],
)
def test_the_rest_of_a_command_with_an_unknown_option_counts(command, option):
    reading = sdc(command.format(option))
    assert reading.modes[0].mode == sdc(command.format("")).modes[0].mode
    assert keys(reading) == [f"not_understood:{command.split()[0]} {option.split()[0]}"]


@pytest.mark.parametrize(
    ("earlier", "command"),
    [
        ("", "create_clock {} -name c -period 9 clk"),
        ("", "set_clock_groups {} -asynchronous -group c -group d"),
        ("", "set_false_path {} -from c"),
        ("", "set_clock_latency {} 1 d"),
        ("", "set_load {} 1 out"),
        ("set_clock_latency 1 c", "set_propagated_clock {} c"),
        ("set_clock_transition 1 c", "set_clock_transition {} 0.1 c"),
        ("set_clock_uncertainty 1 c", "set_clock_uncertainty {} 0.1 c"),
        ("set_max_transition 1 [current_design]", "set_max_transition {} 2 [current_design]"),
    ],
)
def test_an_unknown_option_loosens_nothing(earlier, command):
    reading = sdc(f"{earlier}\n{command.format('-corners fast')}")
    mode = replace(reading.modes[0].mode, ignored=(), unchecked_with_tables=())
    assert mode == sdc(earlier).modes[0].mode
    assert keys(reading) == [f"not_understood:{command.split()[0]} -corners"]


def test_delays_for_several_corners_all_count(case):
    case("sdc-corners-option")
    text = Path("top.sdc").read_text() + "set_input_delay 0.1 -clock c -corners fast din"
    delays = read("sdc", text.encode()).modes[0].mode.input_delays
    assert [(delay.delay_ns, delay.added) for delay in delays] == [(0.5, True), (0.1, True)]


@pytest.mark.filterwarnings("ignore:.*is not understood")
@pytest.mark.parametrize("option", ["-odd", "-odd x"])
def test_an_unknown_upf_option_is_unchecked_in_the_verdict(option, case, call, printed):
    case("halo-x-and-y")
    Path("p.upf").write_text(f"create_power_domain {option} TOP -include_scope")
    assert printed("intent read p.upf --json")["domains"] == ["TOP"]
    printed("intent store p.upf --store s.db")
    status, out, _ = call("score top.def top.def --store s.db --json")
    assert (status, "not_understood:create_power_domain -odd" in out) == (1, True)


def test_a_required_option_is_still_required():
    with pytest.raises(InputError, match=r"-period is missing, and -perod \(did you mean"):
        sdc("create_clock -perod 2 p")
