"""A verdict is met only if all was checked against real data, and missed only if that shows it."""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents import evaluate
from floorplan_agents.anneal import AnnealPlacer
from floorplan_agents.anneal.mixed.chain import MixedChain
from floorplan_agents.anneal.mixed.weights import weights_for
from floorplan_env.errors import InputError
from floorplan_env.soc.generator import reference_placement
from floorplan_env.timing.limits import LIMITS, Excesses
from planner_wrapper import IntentStore
from planner_wrapper.readers import Reading, read, scenarios
from planner_wrapper.readers.evaluation import upgraded
from support.liberty_files import ram_liberty
from support.random_chips import def_of, lef, liberty, random_chip

pytestmark = pytest.mark.filterwarnings("ignore::floorplan_env.FloorplanWarning")

MODEL = """timing.wire_delay_ns = 0.001
timing.models = [{macros = "*", delay_ns = 0.2, setup_ns = 0.05}]"""
RC = "WIDTH 0.1 ; RESISTANCE RPERSQ 0.5 ; CAPACITANCE CPERSQDIST 0.001 ; EDGECAPACITANCE 5e-5 ;"
KINDS = {".sdc": "sdc", ".upf": "upf", ".mmmc": "mmmc", ".toml": "floorplan"}


@pytest.fixture
def case(samples, folder):
    """Copy a folder of cases here."""
    return lambda name: shutil.copytree(samples / "cases" / name, folder, dirs_exist_ok=True)


@pytest.fixture
def top(case):
    """Four memories in a row, with a model of their timing and a library beside them."""
    case("intent")
    Path("model.toml").write_text(MODEL)
    Path("ram.lib").write_text(ram_liberty(0.2))


def stored(*names, **options):
    store = IntentStore("s.db")
    for path in map(Path, names):
        own = options if path.suffix != ".toml" else {}
        store.store(KINDS[path.suffix], path.read_bytes(), path=path, **own)
    return store


def verdict_of(store, design="top.def", placement=None, **shaping):
    loaded = fe.load_design(design, intent=store.intent(), **shaping)
    return fe.verify(fe.load_placement(placement or design, loaded))


def keys(verdict):
    return [entry.rpartition(" [")[2][:-1] for entry in verdict.unchecked]


def append(name, text):
    Path(name).write_text(Path(name).read_text() + text)


def add_rc():
    Path("ram.lef").write_text(Path("ram.lef").read_text().replace("END m2", f"{RC} END m2"))


@pytest.mark.parametrize(
    ("name", "design", "opensta_ps", "status"),
    [
        ("lat_earlylate_two", "two", -200, "missed"),
        ("lat_minmax_two", "two", -200, "missed"),
        ("add_exclusive", "one", -500, "missed"),
        ("gated_async", "gated", -500, "unknown"),
        ("dual_async", "dual", -300, "missed"),
        ("false_hier_cell", "hier", -300, "missed"),
        ("false_cell_wild", "hier", -300, "missed"),
        ("max_delay", "one", -500, "missed"),
        ("gen_div3_wave", "gen", -600, "missed"),
        ("gen_source_pin", "gated", -300, "unknown"),
        ("derate_down", "one", -10, "missed"),
        ("propagated", "one", -200, "missed"),
        ("clock_fall_slow", "one", 200, "met"),
        ("delay_noclock", "one", 200, "unknown"),
        ("mcp_start", "two", -200, "missed"),
    ],
)
def test_slacks_that_opensta_gives(case, name, design, opensta_ps, status):
    case("timing")
    verdict = verdict_of(stored(f"{name}.sdc"), f"{design}.json", f"{design}.placed.json")
    assert (verdict.timing.wns_ps, verdict.status) == (pytest.approx(opensta_ps), status)


@pytest.mark.parametrize(
    ("name", "sdc", "nodes", "microns", "outside_ps"),
    [
        ("direct", "clock", ("a", "b"), 900, 0),
        ("fixed_buffer", "clock", ("a", "buf", "b"), 928, 0),
        ("no_pad", "pad", ("din", "b"), 910, 200),
        ("pad", "pad", ("din", "p", "b"), 984, 200),
        ("inout", "inout", ("b", "dq"), 910, 200),
        ("two_drivers", "clock", ("a", "c"), 300, 0),
    ],
)
def test_paths_through_fixed_cells_pads_and_shared_nets(
    case, name, sdc, nodes, microns, outside_ps
):
    case("chips")
    store = stored(f"{sdc}.sdc", "wires.toml")
    verdict = verdict_of(store, f"{name}.def")
    assert (verdict.status, verdict.timing.paths(1)[0].nodes) == ("missed", nodes)
    assert verdict.timing.wns_ps == pytest.approx(1000 - outside_ps - 5 * microns, abs=0.1)
    fe.save_design(fe.load_design(f"{name}.def"), "saved.json")
    fe.save_placement(fe.load_placement(f"{name}.def", fe.load_design(f"{name}.def")), "p.json")
    assert verdict_of(store, "saved.json", "p.json").summary() == verdict.summary()


@pytest.mark.parametrize(
    ("name", "offenders"),
    [("nested_fence", {"a"}), ("percent", set()), ("percent_star", {"u0/ram0", "u1/ram1"})],
)
def test_a_defs_fences_bind_as_it_states_them(case, name, offenders):
    case("chips")
    design = fe.load_design(f"{name}.def")
    assert all(macro.fence for macro in design.macros)
    assert set(fe.grade(design, fe.load_placement(f"{name}.def", design)).offenders) == offenders


def test_placeholders_are_labelled_and_never_pass(top, call):
    stored("base.sdc")
    status, out, _ = call("score top.def top.def --store s.db --json")
    said = json.loads(out)
    assert (status, said["status"], said["met"], said["constraints_met"]) == (
        1,
        "unknown",
        *[False] * 2,
    )
    assert said["timing"]["wns_ps"] > 0
    assert (said["timing"]["estimated"], said["power_estimated"]) == (True, True)
    assert [(c["status"], c["estimated"]) for c in said["checks"]] == [("unknown", True)]
    out = call("score top.def top.def --store s.db")[1]
    assert all(words in out for words in ("UNKNOWN", "ns (estimate)", "mW (estimate)", "--lib"))
    call("show top.def top.def --store s.db --out a.svg")
    assert all(words in Path("a.svg").read_text() for words in ("UNKNOWN", "estimated worst slack"))
    out = call("eval top.def --agent greedy --store s.db")[1]
    assert all(words in out for words in ("0 of 1", "slack (estimate)", "timing_model:wires"))


def test_a_placeholder_cannot_be_waived_nor_fail_a_check(top):
    Path("tight.sdc").write_text("create_clock -name clk -period 0.1 clk")
    intent = replace(stored("tight.sdc").intent(), waivers=["timing_model"])
    verdict = fe.verify(fe.load_placement("top.def", fe.load_design("top.def")), intent)
    assert (verdict.status, verdict.waived, verdict.timing.wns_ps < 0) == ("unknown", (), True)
    assert verdict.shortfall > 0


def test_an_intent_that_limits_no_timing_needs_no_timing_model(top):
    Path("area.toml").write_text("goals.area_budget = 1e6")
    assert verdict_of(stored("area.toml")).status == "met"


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("set_clock_uncertanty 0.9 clk", "not_understood:set_clock_uncertanty"),
        ("set_max_area 10", "not_modelled:set_max_area"),
        ("set_clock_latency 0.1 [get_pins u_a/r0/CK]", "guessed:set_clock_latency"),
        ("create_clock -name other -period 1 [get_ports nowhere]", "no_match:nowhere"),
        ("set_input_delay 0.1 -clock clk [get_ports dinn]", "no_match:dinn"),
        ("set_input_delay 0.1 -clock clk [get_ports dout]", "no_match:dout"),
        ("set_max_delay 9 -from [get_cells u_c/*]", "no_match:u_c/*"),
        ("set_max_delay 9 -to [get_cells u_a]", "guessed:u_a"),
        ("set_load 0.5 [get_ports dot]", "no_match:dot"),
        ("set_input_transition 0.5 [get_ports dn]", "no_match:dn"),
        ("set_multicycle_path 0 -to [get_ports dot]", "no_match:dot"),
        ("unset_clock_uncertainty -from clk -to clk", "guessed:unset_clock_uncertainty"),
        (
            "if 1 {set_clock_uncertainty 0.1 [get_clocks {clk typo}]; set_false_path -from x}",
            "no_match:typo",
        ),
        ("set_propagated_clock clk", "guessed:set_propagated_clock"),
    ],
)
def test_one_unchecked_line_makes_a_verdict_unknown_until_it_is_waived(top, line, key):
    append("base.sdc", line)
    store = stored("model.toml", "base.sdc")
    verdict = verdict_of(store)
    assert (verdict.status, keys(verdict)) == ("unknown", [key])
    assert verdict.unchecked[0].startswith("base.sdc: line 6: ")
    store.waive(key, "checked at sign-off")
    verdict = verdict_of(store)
    assert (verdict.status, keys(verdict), verdict.waived) == ("met", [key], verdict.unchecked)


@pytest.mark.parametrize(
    ("models", "lib", "slack_ps"),
    [
        ('{macros = "*", clock = "clk"}', "ram.lib", -100),
        ('{macros = "*", setup_ns = 0.25}', "ram.lib", -250),
        ('{macros = "*", delay_ns = 0.5}', "ram.lib", 400),
        ('{macros = "*", delay_ns = 1.1}, {macros = "*", clock = "clk"}', None, -100),
        ('{macros = "*", clock = "clk"}', None, None),
    ],
)
def test_what_a_model_leaves_out_comes_from_a_library_or_an_earlier_one(top, models, lib, slack_ps):
    Path("ram.lib").write_text(ram_liberty(1.0, setup=0.1))
    Path("m.toml").write_text(f"timing.wire_delay_ns = 0\ntiming.models = [{models}]")
    Path("a.sdc").write_text("create_clock -name clk -period 1 clk")
    verdict = verdict_of(stored("a.sdc", "m.toml"), lib=lib)
    if slack_ps is None:
        assert (verdict.status, keys(verdict)) == ("unknown", ["timing_model:macros"])
    else:
        assert (verdict.unchecked, verdict.timing.wns_ps) == ((), pytest.approx(slack_ps))


@pytest.mark.parametrize(
    ("old", "new", "goal", "key"),
    [
        ("clock : true;", "clock : true; min_period : 1.5;", 900, "clock_limit:RAM"),
        ("clock : true;", "clock : true; min_period : 0.9;", 1200, "clock_limit:RAM"),
        ("clock : true;", "clock : true; min_pulse_width_low : 0.6;", 900, "clock_limit:RAM"),
        ("output;", "output; max_capacitance : 0.001;", 900, "not_timed:max_capacitance"),
        ("setup_rising", "setpu_rising", 900, "guessed:RAM"),
    ],
)
def test_a_librarys_own_limits_count(top, old, new, goal, key):
    Path("w.toml").write_text(f"timing.wire_delay_ns = 0\ngoals.target_frequency_mhz = {goal}")
    store = stored("base.sdc", "w.toml")
    assert verdict_of(store, lib="ram.lib").status == "met"
    Path("ram.lib").write_text(ram_liberty(0.2).replace(old, new))
    assert keys(verdict_of(store, lib="ram.lib")) == [key]


def test_two_libraries_that_differ_on_a_cell(top):
    Path("w.toml").write_text("timing.wire_delay_ns = 0")
    Path("slow.lib").write_text(ram_liberty(2))
    assert keys(verdict_of(stored("base.sdc", "w.toml"), lib=["ram.lib", "slow.lib"])) == [
        "guessed:RAM"
    ]


@pytest.mark.parametrize(
    ("sdc", "model", "key"),
    [
        ("create_clock -name clk -period 9", "", "guessed:clocks"),
        ("create_clock -name clk -period 9 clck", ', clock = "clk"', "no_match:clck"),
        ("create_clock -name clk -period 9 clk", ', clock = "core"', "no_match:core"),
    ],
)
def test_a_clock_that_may_not_be_the_macros(top, sdc, model, key):
    Path("a.sdc").write_text(sdc)
    Path("model.toml").write_text(MODEL.replace("}]", f"{model}}}]"))
    assert keys(verdict_of(stored("a.sdc", "model.toml"))) == [key]


@pytest.mark.parametrize(
    ("name", "pattern", "is_cut"),
    [
        ("ram[0]", "ram", False),
        ("ram[0]", "ram*", True),
        ("u\\/ram", "*ram", True),
        ("u/ram", "*ram", False),
    ],
)
def test_which_cells_a_false_path_names(top, name, pattern, is_cut):
    Path("top.def").write_text(Path("top.def").read_text().replace("u_b/r2", name))
    append("base.sdc", f"set_false_path -to [get_cells {pattern}]")
    paths = verdict_of(stored("base.sdc", "model.toml")).timing.paths(9)
    assert (name not in {path.nodes[-1] for path in paths}) == is_cut


def test_an_approved_period_does_not_scale_an_edge_shift_unseen(top):
    shifted = "-edges {1 3 5} -edge_shift {0.2 0.2 0.2} -add -master_clock clk"
    append("base.sdc", f"create_generated_clock -name g -source clk {shifted} clk")
    store = stored("base.sdc")
    proposal = store.for_agent().propose("set_clock_period", "2ns", clock="clk", reason="slow")
    assert store.intent().unchecked == ()
    store.approve(proposal)
    assert [item.key for item in store.intent().unchecked] == ["guessed:g"]


def test_a_miss_names_the_exceptions_that_were_ignored(top, call):
    append("base.sdc", "set_clock_uncertainty 0.9 clk\nset_false_path -through u_a/r0/Q")
    stored("model.toml", "base.sdc")
    assert (
        "base.sdc: line 7: set_false_path, which may"
        in call("score top.def top.def --store s.db")[1]
    )


def test_what_only_loosens_needs_no_waiver(top):
    append("base.sdc", "set_false_path -through u_a/r0/Q\nset_false_path -from nowhere")
    verdict = verdict_of(stored("model.toml", "base.sdc"))
    assert (verdict.status, verdict.unchecked) == ("met", ())


def test_a_real_miss_outweighs_what_is_unchecked(top):
    verdict = verdict_of(stored("model.toml", "maxdelay.sdc"))
    assert (verdict.status, keys(verdict)) == ("missed", ["not_modelled:set_max_transition"])
    assert verdict.timing.paths(1)[0].nodes == ("din", "u_a/r0")


def test_a_domain_with_no_area_is_unchecked(top):
    verdict = verdict_of(stored("model.toml", "base.sdc", "pd.upf"))
    assert (verdict.status, keys(verdict)) == ("unknown", ["domain_area:PD_B"])


def test_a_corner_takes_delays_and_its_unit_from_its_libraries(top):
    Path("wires.toml").write_text("timing.wire_delay_ns = 0")
    unread = verdict_of(stored("two.mmmc", "wires.toml"), lib="ram.lib")
    assert (unread.status, keys(unread)) == ("unknown", ["libraries:ss", "libraries:ff"])

    Path("ss.lib").write_text(ram_liberty(0.7))
    Path("far").mkdir()
    Path("far/ff.lib").write_text(ram_liberty(0.3))
    store = stored("two.mmmc", libs=["far/ff.lib"])
    Path("ss.lib").unlink()  # the store keeps what it needs
    verdict = verdict_of(store)
    slacks = {name: round(slack.wns_ps) for name, slack in verdict.timing.corners.items()}
    assert (verdict.status, slacks) == ("met", {"wc_cmax": 200, "bc_cmin": 600, "test_wc": 9200})

    for name in ("ss", "ff"):
        Path(f"{name}.lib").write_text(ram_liberty(700, 50, "1ps"))
    for name in ("func", "test"):
        Path(f"{name}.sdc").write_text("create_clock -name clk -period 900 clk")
    assert verdict_of(stored("two.mmmc")).timing.wns_ps == pytest.approx(150)


def test_what_an_mmmc_file_leaves_out_is_unchecked(top):
    Path("ss.lib").write_text(ram_liberty(0.2))
    Path("ff.lib").write_text(ram_liberty(0.2))
    append(
        "two.mmmc",
        """update_rc_corner -name cmax -cap_table worst.capTbl
        update_analysis_view -name test_wc -latency_file latency.sdc
        set_timing_derate -delay_corner bc -cell_delay -late -rise 1.5
        set_timing_derate -delay_corner bc -cell_delay -late -fall 1.1
        update_rc_corner -name cmin -preroute_res 3
        update_delay_corner -name wc -opcond hot""",
    )
    store = stored("two.mmmc")
    assert {item.key for item in store.intent().unchecked} == {
        "libraries:cmax",
        "guessed:-latency_file",
        "guessed:-opcond",
        "not_understood:update_rc_corner -preroute_res",
        "guessed:set_timing_derate",
    }
    assert store.intent().constraints.corners[1].scale == 1.5


def test_a_library_in_another_unit_than_the_sdc_was_read_in(top):
    Path("ps.lib").write_text(ram_liberty(200, 50, "1ps"))
    Path("a.sdc").write_text("create_clock -name clk -period 150 clk")
    Path("wires.toml").write_text("timing.wire_delay_ns = 0")
    assert keys(verdict_of(stored("a.sdc", "wires.toml"), lib="ps.lib")) == ["guessed:time_unit"]
    verdict = verdict_of(stored("a.sdc", libs=["ps.lib"]))
    assert (verdict.status, verdict.timing.wns_ps) == ("missed", pytest.approx(-100))


def test_wires_and_power_come_from_the_lef_and_the_library(top):
    add_rc()
    Path("power.toml").write_text("goals.power_budget_mw = 25")
    store = stored("base.sdc", "power.toml")
    verdict = verdict_of(store, lib="ram.lib")
    assert (verdict.status, verdict.timing.estimated, verdict.power_estimated) == (
        "met",
        False,
        False,
    )
    (hop,) = verdict.timing.paths(1)[0].hops
    length = sum(abs(a - b) for a, b in zip(hop.start, hop.end, strict=True))
    # 5 ohms and 0.2 fF a micron. A memory leaks 3 mW and takes 3 pJ a cycle, at 2 V.
    assert hop.sink == "dout"  # with a load of 10 fF
    assert hop.delay_ps == pytest.approx(0.005 * length * (0.2 * length / 2 + 10))
    switched = verdict.grade.hpwl * 0.0002 + 0.01
    assert verdict.power_mw == pytest.approx(4 * (3 + 3) + switched * 2**2 / 2)
    assert [check.status for check in verdict_of(store).checks] == ["unknown", "unknown"]


def test_a_slack_between_that_of_rises_and_that_of_falls_is_unknown(top):
    Path("wires.toml").write_text("timing.wire_delay_ns = 0")
    store, statuses = stored("base.sdc", "wires.toml"), []
    for rise, fall in ((0.5, 0.8), (0.8, 1.0), (1.0, 1.1)):
        Path("ram.lib").write_text(ram_liberty(rise, fall=fall))
        verdict = verdict_of(store, lib="ram.lib")
        statuses.append((verdict.status, len(verdict.unchecked)))
    assert statuses == [("met", 0), ("unknown", 1), ("missed", 0)]


def test_the_real_memory_misses_what_invented_delays_would_meet(top, data):
    library = data / "lefdef/tilos-ng45/fakeram45_256x16"
    store, statuses = stored("two.sdc"), []
    for lib in (None, f"{library}.lib"):
        design = fe.load_design("two.def", lef=f"{library}.lef", lib=lib, intent=store.intent())
        placement = AnnealPlacer(moves=5_000).place(design, objective="timing")
        statuses.append(fe.verify(placement).status)
    assert statuses == ["unknown", "missed"]
    wireless = replace(store.intent(), timing=fe.DesignTiming(wire_delay_ns=0))
    assert fe.verify(placement, wireless).timing.wns_ps == pytest.approx(-161)  # as in OpenSTA


def test_paths_through_standard_cells_need_a_waiver(top):
    append(
        "ram.lef", "MACRO INV CLASS CORE ; SIZE 1 BY 1.4 ; PIN A DIRECTION INPUT ; END A END INV"
    )
    text = Path("top.def").read_text().replace("COMPONENTS 4 ;", "COMPONENTS 5 ;\n- inv INV ;")
    Path("top.def").write_text(text.replace("( u_a/r1 D )", "( u_a/r1 D ) ( inv A )"))
    store = stored("model.toml", "base.sdc")
    verdict = verdict_of(store)
    assert (verdict.status, keys(verdict), verdict.timing.estimated) == (
        "unknown",
        ["cell_paths:all"],
        True,
    )
    store.waive("cell_paths", "timed after placement")
    assert verdict_of(store).status == "met"
    assert keys(verdict_of(store, view="macros")) == ["cell_paths:all", "not_timed:macros_view"]


def test_a_generated_design_owns_its_timing_even_from_a_file(folder):
    intent = fe.Intent(fe.Constraints([fe.Corner("a", fe.Mode.single(5))]), fe.Goals(power_mw=9))
    fe.save_design(fe.load_design("hard:7"), "same.json")
    fe.save_design(replace(fe.load_design("hard:7"), name="mine"), "other.json")
    rates = [
        evaluate("greedy", source, intent=intent).summary()["met_rate"]
        for source in ("hard:7", "same.json", "other.json")
    ]
    assert rates == [1, 1, 0]


def test_a_power_budget_must_hold_at_the_target_frequency(top):
    add_rc()
    Path("power.toml").write_text("goals.power_budget_mw = 25\ngoals.target_frequency_mhz = 1200")
    verdict = verdict_of(stored("base.sdc", "power.toml"), lib="ram.lib")
    assert [check.status for check in verdict.checks] == ["met", "met", "missed"]


def test_another_frequency_is_not_inferred_from_slack_across_a_multicycle_path():
    placement = reference_placement(7)
    period = placement.design.timing.period_ns
    mode, goals = fe.Mode.single(period), fe.Goals(frequency_mhz=1000 / period + 1)
    statuses = [
        fe.verify(placement, fe.Intent(fe.Constraints([fe.Corner("a", one)]), goals)).status
        for one in (mode, replace(mode, crossings=[fe.Crossing("clk", "clk", 2)]))
    ]
    assert statuses == ["met", "unknown"]


@pytest.mark.parametrize(
    ("period", "lib", "status"),
    [(0.1, None, "unknown"), (0.1, "ram.lib", "missed"), (9, None, "unknown")],
)
def test_an_environment_penalises_only_what_is_shown_to_be_missed(top, period, lib, status):
    Path("a.sdc").write_text(f"create_clock -name clk -period {period} clk")
    intent = stored("a.sdc").intent()
    env = gym.make("Floorplan/Design-v0", design="top.def", lib=lib, intent=intent).unwrapped
    (seen, _), done = env.reset(seed=0), False
    while not done:
        seen, _, done, _, info = env.step(int(seen["action_mask"].argmax()))
    verdict = fe.verify(env.placement)
    assert (verdict.status, info["met"], info["timing_estimated"]) == (status, False, True)
    assert (info["penalty"] > 0, info["wns_ps"]) == (
        status == "missed",
        pytest.approx(verdict.timing.wns_ps),
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_annealer_times_pins_as_the_verdict_does(seed, folder):
    rng = random.Random(seed)
    files = {"a.def": def_of(random_chip(rng), rng), "a.lef": lef(), "a.lib": liberty(rng, True)}
    for name, text in files.items():
        Path(name).write_text(text)
    mode = fe.Mode("run", [fe.Clock("c0", 1, ["k0"]), fe.Clock("c1", 2, ["k1"])])
    corners = [fe.Corner("slow", mode, 1.2), fe.Corner("fast", mode, 0.8, 3)]
    intent = fe.Intent(fe.Constraints(corners), timing=fe.DesignTiming(wire_delay_ns=0.01))
    design = fe.load_design("a.def", lib="a.lib", intent=intent)
    moving = np.ones(len(design.macros), np.bool_)
    aim = replace(weights_for(design, "timing", False), timed=True)
    chain = MixedChain(fe.load_placement("a.def", design), moving, aim, seed)
    chain.problem.rules["per_slack"], chain.status.temperature, chain.status.heat = 1, 0.1, 1
    chain.anneal(2_000)
    moved = chain.placement(chain.state.bodies)
    assert moved.macros != chain.start.macros
    worst = 1e3 * chain.timing.arcs["slack"].min()
    assert worst == pytest.approx(fe.analyse_timing(moved).wns_ps, abs=0.01)


def test_liberty_needs_masters():
    with pytest.raises(InputError, match=r"no masters.*timing\.models"):
        fe.load_design("soc:7", lib="a.lib")


def test_a_reading_of_version_1_is_made_again_from_its_bytes(top):
    append("func.sdc", "source [file join $::env(HERE) more.sdc]")
    Path("more.sdc").write_text("set_max_delay 0.3 -from din\nset_max_area 10")
    content = Path("two.mmmc").read_bytes()
    fresh = read("mmmc", content, path="two.mmmc", env={"HERE": Path.cwd()})
    modes = [
        replace(one, mode=replace(one.mode, exceptions=()), unchecked=()) for one in fresh.modes
    ]
    old = replace(fresh, version=1, modes=tuple(modes))
    Path("more.sdc").write_text("what is on disk now does not count")
    again = upgraded(old, content)
    assert [one.corner for one in scenarios(None, again)] == [
        s.corner for s in scenarios(None, fresh)
    ]
    assert [item.key for item in again.all_unchecked()] == [i.key for i in fresh.all_unchecked()]

    (item,) = upgraded(replace(old, files=old.files[:1]), content).unchecked
    assert (item.key, "store it again" in item.message) == ("guessed:mmmc", True)


def test_the_samples_of_version_2_open(samples):
    reading = Reading.from_json((samples / "reading-v2.json").read_text())
    design = fe.load_design(samples / "design-v2.json")
    (scenario,) = scenarios(reading, None)
    placement = fe.Placement(
        design, {"u_a/r1": fe.Position(100, 0), "u_b/r2": fe.Position(100, 140)}
    )
    verdict = fe.verify(placement, fe.Intent(fe.Constraints([scenario.corner])))
    assert (verdict.status, round(verdict.timing.wns_ps, 1)) == ("missed", -167.8)
    assert [item.key for item in reading.all_unchecked()] == ["not_modelled:set_max_transition"]
    assert [library.name for library in design.libraries + reading.libraries] == ["ram", "ram"]


def test_excesses_are_in_the_order_of_the_limits():
    assert Excesses._fields == tuple(LIMITS)
