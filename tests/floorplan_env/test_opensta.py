"""The timer against OpenSTA, which gets each design as Verilog, Liberty, SDF and SDC."""

import shutil
import subprocess

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents import as_placer, load_agent
from floorplan_env.soc.generator import reference_placement
from support.naive_timing import clocks_of, timed_placement, wires

pytestmark = pytest.mark.skipif(not shutil.which("sta"), reason="install Debian's opensta")

CLOSE_PS = 0.01  # it computes in single precision
LIBRARY = """library (macros) {
time_unit : "1ns"; capacitive_load_unit (1, pf); delay_model : table_lookup;
input_threshold_pct_rise : 50; input_threshold_pct_fall : 50;
output_threshold_pct_rise : 50; output_threshold_pct_fall : 50;
slew_lower_threshold_pct_rise : 20; slew_lower_threshold_pct_fall : 20;
slew_upper_threshold_pct_rise : 80; slew_upper_threshold_pct_fall : 80;
"""
REPORT = """
foreach end [find_timing_paths -path_delay max -group_count 1000 -endpoint_count 1] {
  puts "endpoint [get_full_name [[$end vertex] pin]] [expr {[$end slack] * 1e12}]"
}
puts "total worst [expr {[sta::worst_slack -max] * 1e3}]"
puts "total negative [expr {[sta::total_negative_slack -max] * 1e3}]"
"""


def tables(kinds, value):
    return " ".join(f'{kind} (scalar) {{ values ("{value:.9f}"); }}' for kind in kinds.split())


def cell(name, timing, inputs, scale):
    """One output, Q, an input for each wire that arrives, and two clock pins."""
    delay = tables("cell_rise cell_fall", scale * timing.delay_ns)
    delay += tables("rise_transition fall_transition", 0)
    setup = tables("rise_constraint fall_constraint", scale * timing.setup_ns)
    if timing.registered:
        head = "pin (CK, CK2) { direction : input; clock : true; }"
        check = f'timing () {{ related_pin : "CK CK2"; timing_type : setup_rising; {setup} }}'
        arcs = [f'timing () {{ related_pin : "CK CK2"; timing_type : rising_edge; {delay} }}']
    else:
        head = check = ""
        sense = "timing_sense : positive_unate;"
        arcs = [f'timing () {{ related_pin : "{pin}"; {sense} {delay} }}' for pin in inputs]
    pins = [f"pin ({pin}) {{ direction : input; {check} }}" for pin in inputs]
    output = f"pin (Q) {{ direction : output; {' '.join(arcs)} }}"
    return "\n".join([f"cell (cell_{name}) {{", head, *pins, output, "}"])


def constraints(mode, inputs, outputs, ends):
    for clock in mode.clocks:
        shape = f"-waveform {{{clock.rise_ns} {clock.rise_ns + clock.period_ns / 2}}}"
        port = f"[get_ports {clock.sources[0]}]" if clock.sources else ""
        yield f"create_clock -name {clock.name} -period {clock.period_ns} {shape} {port}"
        yield f"set_clock_latency -source {clock.latency_ns} [get_clocks {clock.name}]"
        yield f"set_clock_uncertainty {clock.uncertainty_ns} [get_clocks {clock.name}]"
    for side, delays, ports in (
        ("input", mode.input_delays, inputs),
        ("output", mode.output_delays, outputs),
    ):
        for delay in delays:
            named = [p for p in ports if {"*", p} & set(delay.ports) and p not in delay.excluded]
            options = f"-clock {delay.clock}" + " -add_delay" * delay.added
            for port in named:
                yield f"set_{side}_delay {options} {delay.delay_ns} [get_ports {port}]"
    for rule in sorted(mode.crossings, key=lambda rule: bool(rule.launch or rule.capture)):
        span = f"-from [get_clocks {rule.launch}] " if rule.launch else ""
        span += f"-to [get_clocks {rule.capture}]" if rule.capture else ""
        command = f"set_multicycle_path -setup {rule.cycles}" if rule.cycles else "set_false_path"
        yield f"{command} {span or '-to [all_clocks]'}"
    for name in mode.untimed_from:
        start = f"get_ports {name}" if name in inputs else f"get_pins {name}/CK*"
        yield f"set_false_path -from [{start}]"
    for pin, (_, sink) in ends.items():
        if sink in mode.untimed_to:
            yield f"set_false_path -to [get_{'pins' if '/' in pin else 'ports'} {pin}]"


def opensta(placement, corner, folder):
    """Each endpoint's slack with its net and sink, the worst slack and the total, in ps."""
    design, mode = placement.design, corner.mode
    timings = {node.name: fe.MacroTiming() for node in design.clusters}
    timings |= {macro.name: macro.timing or fe.MacroTiming() for macro in design.macros}
    sources = [source for clock in mode.clocks for source in clock.sources]
    data = [wire for wire in wires(placement) if wire[0] not in sources]
    outputs = sorted({sink for _, sink, _, _ in data if sink not in timings})
    inputs = [t.name for t in design.terminals if t.name not in outputs + sources]
    plain = {node: node.replace("/", "_") for node in [*timings, *inputs, *outputs]}
    per_length = design.timing.wire_delay_ns * corner.scale * corner.wire_scale

    # Each wire is a buffer, whose delay the SDF file gives.
    cells = [cell("wire", fe.MacroTiming(registered=False), ["A"], 1)]
    verilog, sdf, ends = [], [], {}
    for i, (driver, sink, net, length) in enumerate(data):
        target = sink if sink in outputs else f"n{i}"
        verilog.append(
            f"cell_wire w{i} (.A({plain[driver]}{'_q' * (driver in timings)}), .Q({target}));"
        )
        delay = f"(DELAY (ABSOLUTE (IOPATH A Q ({per_length * length:.9f}))))"
        sdf.append(f'(CELL (CELLTYPE "cell_wire") (INSTANCE w{i}) {delay})')
        ends[sink if sink in outputs else f"{plain[sink]}/D{i}"] = net, sink
    for node, timing in timings.items():
        own, name = [i for i, wire in enumerate(data) if wire[1] == node], plain[node]
        cells.append(cell(name, timing, [f"D{i}" for i in own], corner.scale))
        pins = [f".Q({name}_q)", *(f".D{i}(n{i})" for i in own)]
        if timing.registered:
            clocks = [clock.sources[0] for clock in clocks_of(design, mode, node, timing)]
            pins += [f".CK({clocks[0]})", f".CK2({clocks[-1]})"]
        verilog.append(f"cell_{name} {name} ({', '.join(pins)});")
    ports = [f"input {p};" for p in sources + inputs] + [f"output {p};" for p in outputs]
    module = f"module top ({', '.join(sources + inputs + outputs)});"
    script = ["read_liberty a.lib", "read_verilog a.v", "link_design top", "read_sdf a.sdf"]
    files = {
        "a.lib": [LIBRARY, *cells, "}"],
        "a.v": [module, *ports, *verilog, "endmodule"],
        "a.sdf": ['(DELAYFILE (SDFVERSION "3.0") (TIMESCALE 1ns)', *sdf, ")"],
        "a.tcl": [*script, *constraints(mode, inputs, outputs, ends), REPORT],
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    command = ["sta", "-no_init", "-no_splash", "-exit", "a.tcl"]
    run = subprocess.run(
        command, cwd=folder, input="", capture_output=True, text=True, timeout=60, check=True
    )
    rows = [line.split() for line in (run.stdout + run.stderr).splitlines()]
    assert all(row[0] in ("endpoint", "total") for row in rows), run  # it exits 0 after errors
    found = {}
    for _, pin, slack in rows[:-2]:  # an endpoint is listed once for each capturing clock
        found[pin] = min(float(slack), found.get(pin, np.inf))
    slacks = sorted((*ends[pin], slack) for pin, slack in found.items())
    return slacks, float(rows[-2][2]), float(rows[-1][2])


def assert_agreement(placement, folder):
    """Returns how many endpoints were compared."""
    design, report, count = placement.design, fe.analyse_timing(placement), 0
    for corner in design.intent.constraints.corners:
        theirs, worst, total = opensta(placement, corner, folder)
        alone = fe.verify(placement, fe.Intent(fe.Constraints([corner]))).timing
        ours = sorted((p.hops[-1].net, p.nodes[-1], p.slack_ps) for p in alone.paths(10_000))
        assert [row[:2] for row in ours] == [row[:2] for row in theirs]
        assert [row[2] for row in ours] == pytest.approx([row[2] for row in theirs], abs=CLOSE_PS)
        if theirs:
            assert report.corners[corner.name][:2] == pytest.approx((worst, total), abs=CLOSE_PS)
        count += len(theirs)
    return count


@pytest.mark.parametrize("seed", range(2))
def test_random_designs(seed, tmp_path):
    rng = np.random.default_rng(seed)
    assert sum(assert_agreement(timed_placement(rng), tmp_path) for _ in range(10)) > 100


@pytest.mark.parametrize("greedy", [False, True])
def test_a_system_on_a_chip(greedy, tmp_path):
    placement = reference_placement(7)
    if greedy:
        placer = as_placer(load_agent("greedy"))
        placement = placer.place(placement.design, objective="score", seconds=None, seed=0)
    clock = fe.Clock("core", 0.9, ["clk"], latency_ns=0.2, uncertainty_ns=0.03)
    mode = fe.Mode("run", [clock], *([fe.PortDelay(["*"], ns, "core")] for ns in (0.3, 0.45)))
    corners = [fe.Corner("slow", mode, 1.2, 1.1), fe.Corner("fast", mode, 0.8)]
    design = fe.load_design("soc:7", intent=fe.Intent(fe.Constraints(corners)))
    assert assert_agreement(fe.Placement(design, placement.macros), tmp_path) > 100
