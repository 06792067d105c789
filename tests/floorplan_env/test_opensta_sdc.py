"""Random chips and random SDC files, from their files to a verdict, beside OpenSTA.

For a longer run:
`PYTHONPATH=tests python tests/floorplan_env/test_opensta_sdc.py FIRST_SEED CASES`.
"""

import math
import random
import shutil
import sys
import tempfile
import warnings
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

import floorplan_env as fe
from floorplan_env.model.geometry import geometry, pin_positions
from floorplan_env.timing.timer import node_table, optimistic_timer_of, timer_of
from planner_wrapper.readers import read, scenarios
from support.random_chips import RandomSdc, def_of, lef, liberty, opensta, random_chip, verilog_of

pytestmark = pytest.mark.skipif(not shutil.which("sta"), reason="install Debian's opensta")

CLOSE_PS = 0.02  # it computes in single precision
# Nangate45's third metal, with ten times its resistance, so that wires of 100 microns count.
LAYERS = """LAYER m TYPE ROUTING ; DIRECTION HORIZONTAL ; PITCH 0.14 ; WIDTH 0.07 ;
RESISTANCE RPERSQ 2.5 ; CAPACITANCE CPERSQDIST 0.00003 ; EDGECAPACITANCE 0.00004 ; END m"""

SPEF = """*SPEF "IEEE 1481-1998" *DESIGN "top" *DATE "" *VENDOR "" *PROGRAM "" *VERSION ""
*DESIGN_FLOW "" *DIVIDER / *DELIMITER : *BUS_DELIMITER [ ]
*T_UNIT 1 NS *C_UNIT 1 PF *R_UNIT 1 KOHM *L_UNIT 1 HENRY"""


def placed(rng, folder, lopsided, layers=""):
    chip = random_chip(rng)
    flat = chip.shares_nets() and rng.random() < 0.6
    files = {"cells.lef": lef(layers), "top.def": def_of(chip, rng), "top.v": verilog_of(chip)}
    for name, text in (files | {"cells.lib": liberty(rng, lopsided, flat)}).items():
        (folder / name).write_text(text)
    design = fe.load_design(folder / "top.def", lib=folder / "cells.lib")
    return chip, fe.load_placement(folder / "top.def", design)


def under(placement, sdc, folder, wire_delay=None):
    (folder / "top.sdc").write_text(sdc)
    reading = read("sdc", sdc.encode())
    (scenario,) = scenarios(reading, None)
    constraints, wires = (
        fe.Constraints([scenario.corner]),
        fe.DesignTiming(wire_delay_ns=wire_delay),
    )
    intent = fe.Intent(constraints, timing=wires, unchecked=reading.all_unchecked())
    return fe.Placement(fe.load_design(placement.design, intent=intent), placement.macros)


def endpoint_slacks(timer, placement):
    slacks = timer(node_table(geometry(placement))).slacks[0]
    ends = timer.graph.arcs["end"].tolist()
    return {
        timer.netlist.name_of(v): 1e3 * s for v, s in zip(ends, slacks, strict=True) if s < math.inf
    }


def wires(chip, placement):
    """For each net but the clocks': each driver, each sink, and the length between them."""
    design = placement.design
    pins = [pin for net in design.nets for pin in net.pins]
    names = [f"{pin.node}/{pin.name}" if pin.name else pin.node for pin in pins]
    at = dict(zip(names, pin_positions(design, geometry(placement)), strict=True))
    return {
        net: [(a, b, abs(at[a] - at[b]).sum()) for a in drivers for b in sinks if a != b]
        for net, (drivers, sinks) in chip.nets.items()
        if net not in chip.clock_nets
    }


def write_sdf(chip, placement, wire_delay, folder):
    lines = [
        f"(INTERCONNECT {driver} {sink} ({wire_delay * length:.9f}))"
        for net in wires(chip, placement).values()
        for driver, sink, length in net
    ]
    head = '(DELAYFILE (SDFVERSION "3.0") (DIVIDER /) (TIMESCALE 1ns)'
    head += ' (CELL (CELLTYPE "top") (INSTANCE)'
    (folder / "top.sdf").write_text("\n".join([head, "(DELAY (ABSOLUTE", *lines, "))))"]))


def compare(seed, folder):
    """The verdict's status, and whether every endpoint had to agree."""
    rng = random.Random(seed)
    lopsided, wire_delay = rng.random() < 0.2, rng.choice((0, 0.001))
    chip, placement = placed(rng, folder, lopsided)
    sdc = RandomSdc(rng, chip, with_drivers=not wire_delay)  # an SDF file overrides drivers
    placement = under(placement, sdc.text, folder, wire_delay)
    write_sdf(chip, placement, wire_delay, folder)
    theirs = opensta(folder, *["read_sdf top.sdf"] * bool(wire_delay))
    verdict = fe.verify(placement)
    if theirs is None:
        return "crashed OpenSTA", False
    if fe.verdict.why_unknown(placement.design, "timing"):
        assert verdict.status != "met"
        return "unchecked", False

    ours = endpoint_slacks(timer_of(placement.design), placement)
    best = endpoint_slacks(optimistic_timer_of(placement.design), placement)
    context = f"seed {seed}\n{sdc.text}"
    for pin, slack in theirs.items():
        assert ours.get(pin, math.inf) <= slack + CLOSE_PS, f"{pin} is optimistic, {context}"
    if verdict.status == "met":
        assert min(theirs.values(), default=0) >= -CLOSE_PS, context
    if sdc.loosened or (
        chip.shares_nets() and (ours.keys() != theirs.keys() or "io" in chip.ports)
    ):
        # It takes a bidirectional port to help its net's driver, and loses some shared nets.
        return verdict.status, False
    for pin, slack in best.items():
        assert slack >= theirs.get(pin, math.inf) - CLOSE_PS, f"{pin} cannot be so bad, {context}"
    is_exact = (
        not lopsided and not placement.design.intent.constraints.corners[0].mode.has_edge_pairs
    )
    if is_exact:
        assert ours == pytest.approx(theirs, abs=CLOSE_PS), context
    return verdict.status, is_exact


@pytest.mark.parametrize("first", [0, 30])
def test_the_timer_agrees_or_says_unknown(first, tmp_path):
    results = [compare(seed, tmp_path) for seed in range(first, first + 30)]
    assert sum(agreed for _, agreed in results) >= 5
    assert "missed" in {status for status, _ in results}


def write_spef(chip, placement, folder):
    """Each sink has a wire of its own from the driver, in ten pieces."""
    rc, lines = placement.design.wire_rc, [SPEF]
    for net, own in wires(chip, placement).items():
        pins = {pin: pin.replace("/", ":") for wire in own for pin in wire[:2]}
        drivers = chip.nets[net][0]
        ends = [
            f"*{'IP'['/' not in pin]} {name} {'IO'[(pin in drivers) == ('/' in pin)]}"
            for pin, name in pins.items()
        ]
        grounds, links = [], []
        for driver, sink, length in own:
            inner = [f"{net}:{len(grounds) + i + 1}" for i in range(10)]
            grounds += [f"{node} {rc.capacitance_pf * length / 10:.9f}" for node in inner]
            for i, (a, b) in enumerate(pairwise([pins[driver], *inner, pins[sink]])):
                share = 20 if i in (0, 10) else 10
                links.append(f"{a} {b} {rc.resistance_kohm * length / share:.9f}")
        if own:
            total = rc.capacitance_pf * sum(length for _, _, length in own)
            lines += [f"*D_NET {net} {total:.9f}", "*CONN", *ends]
            for title, rows in (("*CAP", grounds), ("*RES", links)):
                lines += [title, *(f"{number} {row}" for number, row in enumerate(rows, 1))]
            lines.append("*END")
    (folder / "top.spef").write_text("\n".join(lines) + "\n")


def test_wires_with_the_lefs_rc_are_no_faster_than_with_those_parasitics(tmp_path):
    sdc = """create_clock -name c0 -period 1 k0
        create_clock -name c1 -period 1 k1
        set_input_delay 0.1 -clock c0 [get_ports i?]
        set_output_delay 0.1 -clock c0 [all_outputs]"""
    ours, theirs = [], []
    for seed in range(20):
        chip, placement = placed(random.Random(seed), tmp_path, False, LAYERS)
        if chip.shares_nets() or "flop0" in chip.instances:
            continue
        placement = under(placement, sdc, tmp_path)
        write_spef(chip, placement, tmp_path)
        bare, wired = opensta(tmp_path), opensta(tmp_path, "read_spef top.spef")
        slacks = endpoint_slacks(timer_of(placement.design), placement)
        ours += [bare[pin] - slacks[pin] for pin in wired]
        theirs += [bare[pin] - wired[pin] for pin in wired]
    assert len(ours) > 50
    assert all(own >= other - CLOSE_PS for own, other in zip(ours, theirs, strict=True))
    assert sum(ours) < 2.5 * sum(theirs)


if __name__ == "__main__":
    start, cases = map(int, sys.argv[1:])
    warnings.simplefilter("error", fe.FloorplanWarning)
    tally = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for case in range(start, start + cases):
            try:
                tally[compare(case, Path(scratch))] += 1
            except AssertionError as failure:
                tally["failed"] += 1
                print(case, failure, flush=True)
    print(dict(tally))
    sys.exit(bool(tally["failed"]))
