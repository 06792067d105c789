"""What SDC commands come to, and that what is left out never loosens timing."""

import pytest

import floorplan_env as fe
from floorplan_env import Clock, Crossing, PortDelay
from floorplan_env.errors import InputError
from floorplan_env.model.clocks import Selection
from planner_wrapper.readers import read, scenarios

TWO = "create_clock -name a -period 2 [get_ports ca]\ncreate_clock -name b -period 4 cb\n"


def reading(text, **given):
    return read("sdc", text.encode(), **given)


def mode(text):
    return reading(TWO + text).modes[0].mode


def test_clocks():
    assert mode("""
        set_clock_uncertainty 0.3 cc
        create_clock -per 5000ps -waveform {1 2} cc
        create_clock -name v -period [get_attribute [get_clocks b] period]
        set_clock_latency 0.2 [get_clocks {a b}]
        set_clock_latency -source 0.1 a
        set_clock_uncertainty 0.5 a
        set_clock_uncertainty -setup 0.1 [get_clocks a]
        set_clock_uncertainty -hold 9 [all_clocks]
        set_clock_uncertainty -from a -to b 0.4
        set_clock_uncertainty 0.2 b""").clocks == (
        Clock("a", 2, ("ca",), 0, 0.3, 0.1),
        Clock("b", 4, ("cb",), 0, 0.2, 0.2),
        Clock("cc", 5, ("cc",), 1, 0, 0.3, fall_ns=2),
        Clock("v", 4),
    )


def test_a_clock_replaces_another_at_its_port_unless_added():
    clocks = mode(
        "create_clock -name c -period 1 ca; create_clock -name d -period 1 -add cb"
    ).clocks
    assert [clock.name for clock in clocks] == ["b", "c", "d"]


def test_generated_clocks():
    found = reading(f"""{TWO}
        create_generated_clock -name later -source d/Q -divide_by 3 [get_pins e/Q]
        create_generated_clock -name div -source [get_ports ca] -divide_by 2 [get_pins d/Q]
        create_generated_clock -name mul -source x/I -master_clock b -multiply_by 4 -invert x/O
        create_generated_clock -name edged -source ca -edges {{2 4 8}} y/Q
        create_generated_clock -name lost -source [get_pins z/CK] -divide_by 2 z/Q
        create_generated_clock -name ring -source r/Q -divide_by 2 s/Q
        create_generated_clock -name gnir -source s/Q -divide_by 2 r/Q
        set_output_delay 1 -clock lost out
        set_false_path -from lost""")
    one = found.modes[0].mode
    assert {clock.name: (clock.period_ns, clock.rise_ns) for clock in one.clocks[2:]} == {
        "later": (12, 0),
        "div": (4, 0),
        "mul": (1, 0.5),
        "edged": (6, 1),
    }
    assert found.summary()["clocks"]["lost"]["period_ns"] is None
    assert one.output_delays == (PortDelay(("out",), 1),)
    guessed = {item.subject for item in found.all_unchecked() if item.kind == "guessed"}
    assert guessed == {"lost", "ring", "gnir", "set_output_delay"}


@pytest.mark.parametrize(
    ("options", "edges"),
    [
        ("-divide_by 2", (0.25, 2.25)),
        ("-divide_by 2 -invert", (2.25, 4.25)),
        ("-divide_by 2 -preinvert", (1, 3)),
        ("-divide_by 3", (0.75, 3)),
        ("-multiply_by 2 -duty_cycle 25", (0.125, 0.375)),
    ],
)
def test_the_edges_of_a_generated_clock(options, edges):
    text = "create_clock -name m -period 2 -waveform {0.25 1} p\n"
    clock = mode(f"{text}create_generated_clock -name g -source p {options} d/Q").clocks[-1]
    assert (clock.edge_ns(False), clock.edge_ns(True)) == edges


@pytest.mark.parametrize("period", ["900", "0.01"])
def test_an_implausible_period_with_no_unit_is_refused(period):
    with pytest.raises(InputError, match=r"line 1: .*--time-unit"):
        reading(f"create_clock -period {period} c")
    for text, unit in ((f"{period}ns", None), (period, "ns")):
        found = reading(f"create_clock -period {text} c", time_unit=unit)
        assert found.modes[0].mode.clocks[0].period_ns == float(period)


@pytest.mark.parametrize(
    ("text", "given", "period", "origin", "warning"),
    [
        ("", None, 100, "default", None),
        ("", "10ps", 1, "user", None),
        ("set_units -time 1.0ps -capacitance fF", None, 0.1, "file", None),
        ("set_time_unit -picoseconds", "ns", 0.1, "file", "conflict"),
        ("set_load 1 a; set_input_delay 1 a; set_units -time ps", None, 0.1, "file", "conflict"),
        ("", "us", 100_000, "user", "implausible"),
    ],
)
def test_time_units(text, given, period, origin, warning):
    found = reading(f"{text}\ncreate_clock -period 100 c", time_unit=given)
    assert (found.modes[0].mode.clocks[0].period_ns, found.time_unit_from) == (period, origin)
    assert [warning in said for said in found.warnings] == [True] * bool(warning)


def test_delays():
    one = mode("""
        set_input_delay -clock a -max 0.5 [list [get_ports {d[0] e}] f[1]]
        set_input_delay -clock a -min 9 e
        set_input_delay -clock b -add_delay -0.25 [all_inputs -no_clocks]
        set_input_delay -clock a -rise 0.1 e
        set_input_delay -clock b -clock_fall 0.1 g
        set_clock_latency -source 0.25 a
        set_output_delay -clock a -source_latency_included 1 [get_ports -filter {name =~ q*}]""")
    assert one.input_delays == (
        PortDelay(("d[0]", "e", "f[1]"), 0.5, "a"),
        PortDelay(("*",), -0.25, "b", ("ca", "cb"), added=True),
        PortDelay(("e",), 0.1, "a", edge="rise"),
        PortDelay(("g",), 0.1, "b", clock_fall=True),
    )
    assert one.output_delays == (PortDelay(("q*",), 1.25, "a"),)


@pytest.mark.parametrize(
    "text",
    [
        "set in [remove_from_collection [all_inputs] [get_ports {ca rst[0]}]]",
        "set in [remove_from_collection [get_ports * -filter direction==in] {ca rst[0]}]",
        "set in [filter_collection [all_inputs] {name != ca && full_name !~ rst[0]}]",
        """set in [all_inputs]
        foreach name {ca rst[0]} {
            set at [lsearch $in [get_port $name]]
            set in [lreplace $in $at $at]
        }""",
        """foreach_in_collection port [all_inputs] {
            if {[get_object_name $port] ni {ca rst[0]}} {append_to_collection in $port}
        }
        set_load 1 [get_ports {rst[0]}]""",
    ],
)
def test_ways_to_leave_ports_out(text):
    assert mode(f"set_load 1 [get_ports d]\n{text}\nset_input_delay 1 $in").input_delays == (
        PortDelay(("*",), 1, None, ("ca", "rst[0]"), clockless=True),
    )


def test_a_delay_on_unknown_ports_is_reported_and_still_missing():
    found = reading(f"{TWO}set_input_delay 1 [get_ports -of_objects [get_nets n]]")
    assert "input_delay" in found.modes[0].missing
    assert "line 3: set_input_delay is not enforced" in found.warnings[0]


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ("set_clock_groups -async -group a -group b", ["ab", "ba"]),
        (
            "set_clock_groups -asynchronous -group {a b}; create_clock -period 1 c",
            ["ac", "bc", "ca", "cb"],
        ),
    ],
)
def test_clock_groups(text, pairs):
    assert mode(text).crossings == tuple(Crossing(*pair) for pair in pairs)


def test_exceptions_keep_what_they_name():
    false, multicycle, limit = mode("""
        set_false_path -from [get_ports {rst scan*}] -to [list b [get_cells mem/ram*]]
        set_multicycle_path 3 -setup -start -from a
        set_multicycle_path 2 -hold -from a
        set_max_delay 500ps -to [get_pins u/D]""").exceptions
    assert false.starts == (Selection("port", "rst"), Selection("port", "scan*"))
    assert false.ends == (Selection("clock", "b"), Selection("cell", "mem/ram*"))
    assert (multicycle.cycles, multicycle.of_launch, multicycle.ends) == (3, True, ())
    assert (limit.delay_ns, limit.ends, limit.where) == (
        0.5,
        (Selection("pin", "u/D"),),
        "sdc: line 7",
    )


def test_after_a_reset_no_earlier_exception_loosens():
    text = "set_false_path -from a; set_multicycle_path 2 -to b; reset_path -through x/y"
    assert [(one.kind, one.exact) for one in mode(text).exceptions] == [("multicycle", False)]


@pytest.mark.parametrize(
    "text",
    [
        "set_false_path -from a -through [get_pins u/A]",
        "set_false_path -from [get_cells -filter is_sequential u]",
        "set_false_path -from [get_clocks -quiet none] -to b",
        "set_false_path -from [get_clocks none] -to b",
        "set_false_path -from [remove_from_collection [get_ports d] [all_fanin x]]",
        "set_false_path -rise -from a",
        "set_false_path -fall_from a",
        "set_false_path -hold -from a",
        "set_false_path",
        "set_multicycle_path 2 -to [get_ports q] -through u/A",
        "set_case_analysis 0 d",
        "set_clock_groups -asynchronous -allow_paths -group a -group b",
        "set_clock_groups -asynchronous -group [list a [get_clocks -of_objects x]]",
    ],
)
def test_what_only_loosens_is_ignored_and_needs_no_waiver(text):
    found = reading(f"{TWO}set_input_delay 1 d\n{text}")
    one = found.modes[0].mode
    assert (one.crossings, found.all_unchecked()) == ((), [])
    assert not any(exception.exact for exception in one.exceptions)
    assert [(s.command in text, s.where) for s in found.no_effect] == [(True, "sdc: line 4")]


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("set_clock_uncertanty 0.9 a", "not_understood:set_clock_uncertanty"),
        ("set_max_area 10", "not_modelled:set_max_area"),
        ("set_max_fanout 10 [current_design]", "not_modelled:set_max_fanout"),
        ("set_max_transition 0.1 [get_ports d]", "not_modelled:set_max_transition"),
        ("set_clock_latency 0.3 [get_pins u/CK]", "guessed:set_clock_latency"),
        ("set_clock_uncertainty 0.3 [get_clocks {a typo}]", "no_match:typo"),
        ("set_clock_uncertainty -hold 0.3 a", "hold:set_clock_uncertainty"),
        ("set_min_delay 0.3 -from a", "hold:set_min_delay"),
        ("set_max_delay 0.3 -through u/A", "not_timed:set_max_delay"),
        ("set_max_delay 0.3 -from [all_registers]", "not_timed:set_max_delay"),
        ("set_data_check 0.3 -from u/A -to u/B", "not_timed:set_data_check"),
        ("set_input_delay 1 -clock a [get_pins u/A]", "not_timed:set_input_delay"),
        ("set_input_delay 1 -clock a -reference_pin u/CK d", "guessed:set_input_delay"),
        ("set_timing_derate -late -net_delay -dynamic 1.2", "guessed:set_timing_derate"),
        ("set_timing_derate -late -rise 1.2", "guessed:set_timing_derate"),
        ("create_clock -name c -period 4 -waveform {0 1 2 3} cc", "guessed:-waveform"),
        ("if {[file exists /etc/more.sdc]} {source /etc/more.sdc}", "guessed:files"),
        (
            "foreach p [all_inputs] {if {[get_name $p] eq {x}} continue; set_false_path -from $p}",
            "guessed:get_name",
        ),
    ],
)
def test_what_is_dropped_or_guessed_is_unchecked_and_names_its_line(text, key):
    (item,) = reading(TWO + text).all_unchecked()
    assert (item.key, item.message[:12]) == (key, "sdc: line 3:")


def test_a_dynamic_derate_does_not_replace_the_static_one():
    text = "set_timing_derate -net_delay -static 1.5; set_timing_derate -net_delay -dynamic 1.1"
    assert reading(TWO + text).modes[0].net_derate == 1.5


def test_derates_and_transitions():
    found = reading(f"""{TWO}
        set_timing_derate -early 0.5
        set_timing_derate -late 1.25
        set_timing_derate -late -net_delay 2.5
        set_timing_derate 9 [get_cells u]
        set_max_transition 0.4 [current_design]
        set_max_transition 0.1 -clock_path [all_clocks]""")
    corner = scenarios(found, None)[0].corner
    assert (corner.scale, corner.wire_scale, corner.mode.max_transition_ns) == (1.25, 2, 0.4)


def test_the_timer_honours_what_is_read():
    design = fe.Design(
        "pair",
        fe.Die(10, 10),
        (fe.Macro("din_ram", 2, 2, timing=fe.MacroTiming(1.5)), fe.Macro("cpu", 2, 2)),
        (fe.Net((fe.Pin("din"), fe.Pin("cpu"))), fe.Net((fe.Pin("din_ram"), fe.Pin("cpu")))),
        terminals=(fe.Terminal("din", 0, 0),),
        timing=fe.DesignTiming(wire_delay_ns=0),
    )

    def slack(text):
        found = reading(
            f"create_clock -period 2 clk\nset_input_delay 1.75 -clock clk [all_inputs]\n{text}"
        )
        intent = fe.Intent(fe.Constraints((scenarios(found, None)[0].corner,)))
        places = {"din_ram": fe.Position(0, 0), "cpu": fe.Position(4, 0)}
        bound = fe.load_design(design, intent=intent)
        return fe.analyse_timing(fe.Placement(bound, places)).wns_ps / 1000

    assert slack("") == pytest.approx(0.25)
    assert slack("set_false_path -from [get_ports din*]") == pytest.approx(0.5)
    assert slack("set_multicycle_path 2 -to clk") == pytest.approx(2.25)
