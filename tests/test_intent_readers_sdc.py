"""What SDC commands come to, and that what is left out never loosens timing."""

import pytest

import floorplan_env as fe
from floorplan_env import Clock, Crossing, PortDelay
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
        set_clock_latency -min 9 a
        set_clock_uncertainty 0.5 a
        set_clock_uncertainty -setup 0.1 [get_clocks a]
        set_clock_uncertainty -hold 9 [all_clocks]
        set_clock_uncertainty -from a -to b 0.4
        set_clock_uncertainty 0.2 b""").clocks == (
        Clock("a", 2, ("ca",), 0, 0.3, 0.1),
        Clock("b", 4, ("cb",), 0, 0.2, 0.4),
        Clock("cc", 5, ("cc",), 1, 0, 0.3),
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
    assert (one.output_delays, one.crossings) == ((PortDelay(("out",), 1),), ())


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
        PortDelay(("e",), 0.1, "a", added=True),
        PortDelay(("g",), 2.1, "b"),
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
        PortDelay(("*",), 1, None, ("ca", "rst[0]")),
    )


def test_a_delay_on_unknown_ports_is_reported_and_still_missing():
    found = reading(f"{TWO}set_input_delay 1 [get_ports -of_objects [get_nets n]]")
    assert "input_delay" in found.modes[0].missing
    assert "line 3: set_input_delay is not enforced" in found.warnings[0]


@pytest.mark.parametrize(
    ("text", "crossings"),
    [
        ("set_false_path -from [get_clocks a] -to b", [("a", "b", 0)]),
        ("set_false_path -setup -to [get_clocks b]", [(None, "b", 0)]),
        ("set_clock_groups -async -group a -group b", [("a", "b", 0), ("b", "a", 0)]),
        (
            "set_clock_groups -asynchronous -group {a b}; create_clock -period 1 c",
            [("a", "c", 0), ("b", "c", 0), ("c", "a", 0), ("c", "b", 0)],
        ),
        (
            "set_multicycle_path 3 -from a -to b; set_multicycle_path 2 -hold -from a",
            [("a", "b", 3)],
        ),
        ("set_multicycle_path 2 -start -from a -to a", [("a", "a", 2)]),
        ("set_multicycle_path 4 -to b; set_multicycle_path 2 -through x/y", [(None, "b", 2)]),
        ("set_multicycle_path 4 -to b; set_max_delay 1 -to a", [(None, "b", 4)]),
        ("set_multicycle_path 4 -to b; set_max_delay 1 -from a", [(None, "b", 1)]),
        ("set_false_path -from a; reset_path -through x/y", []),
    ],
)
def test_exceptions_between_clocks(text, crossings):
    assert mode(text).crossings == tuple(Crossing(*one) for one in crossings)


def test_false_paths_at_ports_and_cells():
    one = mode("""
        set_input_delay 1 [all_inputs]
        set_false_path -from [get_ports {rst scan*}]
        set_false_path -to [get_cells {dbg mem/ram*}]""")
    assert (one.untimed_from, one.untimed_to) == (("rst",), ("dbg", "mem/ram*"))
    assert one.input_delays == (PortDelay(("*",), 1, excluded=("scan*",)),)


@pytest.mark.parametrize(
    "text",
    [
        "set_false_path -from a -through [get_pins u/A]",
        "set_false_path -from [get_ports d] -to [get_clocks b]",
        "set_false_path -from [get_pins u/CK]",
        "set_false_path -from [get_cells *sync*]",
        "set_false_path -from [get_cells -filter is_sequential u]",
        "set_false_path -from [get_clocks -quiet none] -to b",
        "set_false_path -from [remove_from_collection [all_inputs] d]",
        "set_false_path -from [remove_from_collection [get_ports d] [all_fanin x]]",
        "foreach p [all_inputs] {if {[get_name $p] eq {x}} continue; set_false_path -from $p}",
        "set_false_path -rise -from a",
        "set_false_path -fall_from a",
        "set_false_path -hold -from a",
        "set_false_path -from a -only_on_sundays",
        "set_false_path",
        "set_multicycle_path 2 -to [get_ports q]",
        "set_multicycle_path 2 -start -from a -to b",
        "set_clock_groups -asynchronous -allow_paths -group a -group b",
        "set_clock_groups -asynchronous -group [list a [get_clocks -of_objects x]]",
    ],
)
def test_an_inexact_exception_changes_nothing_and_is_listed(text):
    found = reading(f"{TWO}set_input_delay 1 d\n{text}")
    one = found.modes[0].mode
    assert (one.crossings, set(one.untimed_from) - {"ca"}, one.untimed_to) == ((), set(), ())
    assert one.input_delays == (PortDelay(("d",), 1),)
    assert [(s.command in text, s.where) for s in found.no_effect] == [(True, "sdc: line 4")]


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
        found = reading(f"create_clock -period 2 clk\nset_input_delay 1.75 [all_inputs]\n{text}")
        intent = fe.Intent(fe.Constraints((scenarios(found, None)[0].corner,)))
        places = {"din_ram": fe.Position(0, 0), "cpu": fe.Position(4, 0)}
        bound = fe.load_design(design, intent=intent)
        return fe.analyse_timing(fe.Placement(bound, places)).wns_ps / 1000

    assert slack("") == pytest.approx(0.25)
    assert slack("set_false_path -from [get_ports din*]") == pytest.approx(0.5)
    assert slack("set_multicycle_path 2 -to clk") == pytest.approx(2.25)
