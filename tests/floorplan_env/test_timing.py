"""The timer against worked cases and its plain twin; timing data in JSON; power."""

import json
import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_env import Clock, Corner, MacroTiming, Mode, Pin, PortDelay
from floorplan_env.errors import InputError
from floorplan_env.timing import kernel, timer
from support import naive_timing
from support.naive_timing import timed_placement
from support.pipeline import PIPE, PLACED, SPOTS, changed, under


def test_a_worked_case():
    report = fe.analyse_timing(PLACED)
    assert report.corners == {"default": pytest.approx((-30, -30, 3))}
    assert [(path.nodes, round(path.slack_ps)) for path in report.paths()] == [
        (("fetch", "alu", "ram"), -30),
        (("ram", "out"), 575),
        (("in", "fetch"), 875),
    ]
    first, second = report.paths(1)[0].hops
    assert first == ("fetch", "alu", 1, (20, 5), (60, 5), *map(pytest.approx, (200, 300)))
    assert second[-2:] == pytest.approx((250, 950))


@pytest.mark.parametrize(("partial", "compiled"), [(False, True), (True, True), (True, False)])
def test_agreement_with_plain_recursion(partial, compiled, monkeypatch):
    if not compiled:
        monkeypatch.setattr(timer, "_kernel", kernel.run)
    rng, hops = np.random.default_rng(partial), []
    for _ in range(30):
        placement = timed_placement(rng, partial)
        report, least = fe.analyse_timing(placement), {}
        for corner in placement.design.intent.constraints.corners:
            rows = naive_timing.slacks(placement, corner)
            slacks = [1e3 * slack for slack, _, _ in rows]
            totals = min(slacks, default=math.inf), sum(min(s, 0) for s in slacks), len(slacks)
            assert report.corners[corner.name] == pytest.approx(totals, abs=1e-6)
            for slack, *end in rows:
                least[*end] = min(1e3 * slack, least.get((*end,), math.inf))
        paths = report.paths(1_000)
        found = {(path.hops[-1].net, path.nodes[-1]): path.slack_ps for path in reversed(paths)}
        assert found == pytest.approx(least, abs=1e-6)
        assert report.wns_ps == pytest.approx(min(least.values(), default=math.inf))
        for path in paths:
            assert_adds_up(placement, path)
        hops += [len(path.hops) for path in paths]
    assert (len(hops) > 250, max(hops) > 3) == (True, True)


def assert_adds_up(placement, path):
    design = placement.design
    corner = next(c for c in design.intent.constraints.corners if c.name == path.corner)
    delays = {macro.name: macro.timing.delay_ns for macro in design.macros if macro.timing}
    for before, hop in pairwise(path.hops):
        through = 1e3 * corner.scale * delays[hop.source]
        assert before.sink == hop.source == design.nets[hop.net].pins[0].node
        assert hop.arrival_ps == pytest.approx(before.arrival_ps + through + hop.delay_ps)


def test_without_timing_data_macros_are_registers_and_crossing_the_die_takes_a_cycle():
    macros = [replace(macro, timing=None) for macro in PIPE.macros]
    report = fe.analyse_timing(changed(macros=macros, timing=None))
    assert report.period_ns == 1
    assert [path.slack_ps for path in report.paths()] == pytest.approx([750, 800, 825, 925])


def test_slack_only_falls_as_macros_arrive():
    rows = list(SPOTS.items())
    slacks = [fe.analyse_timing(fe.Placement(PIPE, dict(rows[:n]))).wns_ps for n in range(4)]
    assert slacks == pytest.approx([420, 420, 220, -30])


@pytest.mark.parametrize("nets", [(), (fe.Net((Pin("alu"),)),), PIPE.nets[2:3]])
def test_a_design_with_nothing_to_time(nets):
    report = fe.analyse_timing(changed(nets=nets))
    assert (report.wns_ps, report.tns_ps, report.paths()) == (math.inf, 0, ())
    assert json.loads(json.dumps(report.summary(), allow_nan=False))["wns_ps"] is None


def test_a_combinational_loop_is_named():
    macros = [replace(macro, timing=MacroTiming(registered=False)) for macro in PIPE.macros]
    nets = (*PIPE.nets, fe.Net((Pin("ram"), Pin("alu"))))
    with pytest.raises(InputError, match=r"(alu -> ram -> alu|ram -> alu -> ram) form a loop"):
        fe.analyse_timing(changed(macros=macros, nets=nets))


@pytest.mark.parametrize(
    ("launch", "capture", "window"),
    [(1, 30_000, 1), (30_000, 1, 1), (3.333333, 10, 3.333333), (10, 3.333333, 3.333333), (2, 3, 1)],
)
def test_the_nearest_edges_of_two_clocks(launch, capture, window):
    clocks = Clock("outside", launch), Clock("core", capture, ["clk"])
    mode = Mode("run", clocks, [PortDelay(["in"], 0, "outside")], untimed_to=["ram"])
    slack = fe.analyse_timing(under(Corner("one", mode))).wns_ps
    assert slack == pytest.approx(1e3 * window - 75 - 50, abs=0.01)


def test_a_macros_clock_must_exist_where_there_is_a_choice():
    assert fe.analyse_timing(under(Corner("one", Mode.single(2)))).wns_ps == pytest.approx(970)
    with pytest.raises(InputError, match=r"'fetch' runs on 'core'.*cores"):
        fe.analyse_timing(under(Corner("one", Mode("run", [Clock("cores", 1), Clock("bus", 2)]))))


def test_a_mode_without_clocks_takes_the_designs_or_is_left_out():
    corners = Corner("idle", Mode("idle"), scale=2), Corner("run", Mode.single(2))
    slacks = fe.analyse_timing(under(*corners)).corners
    assert (slacks["idle"].wns_ps, slacks["run"].wns_ps) == pytest.approx((-1060, 970))
    placement = under(*corners, design=replace(PIPE, timing=None))
    assert list(fe.analyse_timing(placement).corners) == ["run"]
    focused = fe.load_design(placement.design, intent=placement.design.intent.focused(["idle"]))
    assert timer.search_timer_of(focused).corners == [corners[1]]


def test_bad_arguments():
    with pytest.raises(InputError, match="placement"):
        fe.analyse_timing(PIPE)
    with pytest.raises(InputError, match="placement"):
        fe.estimate_power(PIPE)
    with pytest.raises(InputError, match="count"):
        fe.analyse_timing(PLACED).paths(-1)


def test_power():
    wires = 15 + 2 * 40 + 50 + 35
    assert fe.estimate_power(PLACED) == pytest.approx(4.5 + wires * 0.01)
    assert fe.estimate_power(fe.Placement(PIPE, {})) == 4.5
    assert fe.estimate_power(changed(timing=None)) == pytest.approx(4.5 + wires * 0.03 / 200)
    faster = under(Corner("a", Mode.single(2)), Corner("b", Mode.single(0.25)))
    assert fe.estimate_power(faster) == pytest.approx(4.5 + wires * 0.01 * 4)
    assert fe.verify(faster).power_mw == pytest.approx(fe.estimate_power(faster))


def test_the_sample_with_timing_data(samples, tmp_path):
    assert fe.load_design(samples / "design-v1-timing.json") == PIPE
    fe.save_design(PIPE, tmp_path / "pipe.json")
    assert (tmp_path / "pipe.json").read_text() == (samples / "design-v1-timing.json").read_text()
    assert PIPE.hash == "b50ad9ef11b7e1f5521dcb635224752980ebe3300c648da20af7627c962b3d62"


@pytest.mark.parametrize("timing", [MacroTiming(), MacroTiming(0, -0.01), None])
def test_timing_data_of_zeros_survives_json(timing, tmp_path):
    macros = [replace(macro, timing=timing) for macro in PIPE.macros]
    for own in (fe.DesignTiming(wire_delay_ns=0), None):
        design = replace(PIPE, macros=macros, timing=own)
        fe.save_design(design, tmp_path / "a.json")
        assert fe.load_design(tmp_path / "a.json") == design


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"delay_ns": 0.4', '"delay_ns": -0.4', r"alu.*delay_ns"),
        ('"delay_ns": 0.4', '"delay_ps": 400', "delay_ps"),
        ('"registered": false', '"registered": false, "setup_ns": 1', "no setup time"),
        ('"registered": false', '"registered": "no"', "registered"),
        ('"period_ns": 1', '"period_ns": -1', "period_ns"),
        ('"power_mw": 3', '"power_mw": -3', "power_mw"),
    ],
)
def test_malformed_timing_data(old, new, message, samples, tmp_path):
    text = (samples / "design-v1-timing.json").read_text()
    (tmp_path / "bad.json").write_text(text.replace(old, new))
    with pytest.raises(InputError, match=rf"bad\.json.*{message}"):
        fe.load_design(tmp_path / "bad.json")
