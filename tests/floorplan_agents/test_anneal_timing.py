"""Annealing for timing, and within an intent's limits."""

import _thread
import math
from dataclasses import replace
from threading import Event

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents import Interrupted
from floorplan_agents.anneal import AnnealPlacer, methods
from floorplan_agents.anneal.budget import ChainBudget, ChainPool
from floorplan_agents.anneal.mixed.chain import MixedChain
from floorplan_agents.anneal.mixed.constrained import ConstrainedSearch
from floorplan_agents.anneal.mixed.penalties import PenaltyController
from floorplan_agents.anneal.mixed.weights import weights_for
from floorplan_agents.anneal.request import AnnealRequest, Limits, Method
from floorplan_agents.repair import legalise
from floorplan_env.measures import rank
from floorplan_env.soc.generator import reference_placement
from floorplan_env.timing.report import timing_loss
from support import clustered
from support.designs import bounded_design
from support.naive_timing import timed_placement

SOC = fe.load_design("soc:2")
OBJECTIVES = ["score", "hpwl", "area", "proxy", "tidy", "timing"]


def anneal(design=SOC, objective="timing", moves=60_000, threads=1, terms=None, **options):
    placer = AnnealPlacer(moves=moves, threads=threads, terms=terms)
    placement = placer.place(design, objective=objective, **options)
    assert fe.grade(design, placement).legal
    return placement


def under(design, *corners, **goals):
    intent = fe.Intent(fe.Constraints(corners), fe.Goals(**goals))
    return fe.load_design(design, intent=intent)


def corner(period, name="only", wire_scale=1.0, **fields):
    return fe.Corner(name, replace(fe.Mode.single(period), **fields), wire_scale=wire_scale)


def pulled():
    """Heavy nets pull a row of macros west, and a light one makes one long wire to the east."""
    macros = tuple(fe.Macro(name, 10, 10, timing=fe.MacroTiming()) for name in "ABCD")
    ports = fe.Terminal("west", 0, 50), fe.Terminal("east", 100, 50)
    pairs = {("west", "A"): 9, ("A", "B"): 9, ("B", "C"): 9, ("C", "D"): 9, ("D", "east"): 1}
    nets = tuple(fe.Net(tuple(map(fe.Pin, pair)), weight) for pair, weight in pairs.items())
    timing = fe.DesignTiming(wire_delay_ns=0.01, wire_transition_ns=0.01)
    return fe.Design("pulled", fe.Die(100, 100), macros, nets, ports, timing=timing)


def starts():
    yield from map(reference_placement, range(3))
    for seed in range(40):
        rng = np.random.default_rng(seed)
        if seed % 4:
            design = timed_placement(rng).design
        else:
            design = clustered.with_clusters(bounded_design(rng), rng)
        start = legalise(fe.Placement(design, {}))
        if fe.grade(design, start).legal:
            yield start


@pytest.mark.parametrize("allows_overlap", [False, True])
def test_the_running_slacks_are_the_timers(allows_overlap):
    checked = 0
    for start in starts():
        design = start.design
        moving = np.array([not m.fixed for m in design.macros] + [True] * len(design.clusters))
        aim = replace(weights_for(design, "timing", bool(design.clusters)), timed=True)
        chain = MixedChain(start, moving, aim, checked)
        controller, status = PenaltyController(chain, "timing"), chain.status
        controller.set_prices(0.0)
        status.temperature, status.heat, status.softness = 0.05, 1, 0.01
        status.allows_overlap = allows_overlap
        status.target_overlap = 1e30
        status.penalty_growth = 1
        status.price = 1e-6
        chain.anneal(2_000)
        placement = chain.placement(chain.state.bodies)
        assert placement != start
        assert allows_overlap or fe.grade(design, placement).legal

        report, slacks = fe.analyse_timing(placement), chain.timing.arcs["slack"]
        assert 1e3 * slacks.min(initial=math.inf) == pytest.approx(report.wns_ps, abs=0.01)
        if len(report.corners) == 1:
            assert -1e3 * status.lateness == pytest.approx(report.tns_ps, abs=0.05)
        if report.wns_ps < math.inf:
            soft = status.reference - 0.01 * math.log(status.exp_sum)
            assert soft == pytest.approx(-0.01 * np.logaddexp.reduce(-slacks / 0.01), abs=1e-4)
        if not design.clusters:
            assert controller.measure().loss == pytest.approx(timing_loss(placement), abs=1e-6)
        checked += 1
    assert checked > 30


def test_a_search_under_limits_does_not_write_into_its_problem():
    start = replace(reference_placement(2), design=under(SOC, corner(0.5), area=1, power_mw=1))
    weights = replace(weights_for(start.design, "timing", False), timed=True)
    chain = MixedChain(start, np.array([not macro.fixed for macro in SOC.macros]), weights, 0)
    before = [array.tobytes() for array in chain.problem]
    search = ConstrainedSearch(chain, "timing", (), np.random.default_rng(0))
    search.run(False, Event(), ChainBudget(moves=30_000))
    assert min(chain.status.per_late, chain.status.per_oversize) > 0
    assert [array.tobytes() for array in chain.problem] == before


@pytest.mark.parametrize(
    ("goals", "objective", "options", "method"),
    [
        ({}, "score", {}, Method.PACK),
        ({}, "hpwl", {"terms": (timing_loss,)}, Method.MIXED),
        ({}, "proxy", {}, Method.MIXED),
        ({}, "timing", {}, Method.CONSTRAINED),
        ({"area": 500}, "score", {}, Method.PACK_WITHIN_LIMITS),
        ({"area": 500}, "proxy", {}, Method.CONSTRAINED),
        ({"area": 500}, "hpwl", {"limits": Limits({}, {})}, Method.PACK),
        ({}, "hpwl", {"limits": Limits({}, {}), "terms": (timing_loss,)}, Method.REFINE),
        ({}, "hpwl", {"limits": Limits({}, {"area": 500})}, Method.REFINE),
    ],
)
def test_the_choice_of_method(goals, objective, options, method):
    start = fe.Placement(under(pulled(), **goals) if goals else pulled(), {})
    assert AnnealRequest(start, frozenset("ABCD"), objective, **options).method is method


def test_a_refinement_keeps_the_limits_that_it_is_given():
    start = anneal(pulled(), "hpwl", 20_000)
    request = AnnealRequest(start, frozenset("ABCD"), "hpwl", limits=Limits({"area": 500}, {}))
    after = methods.anneal(request, ChainPool(threads=1, end=None, moves=20_000, seed=0))
    assert fe.verify(after).grade.legal
    assert fe.verify(after).grade.area <= 500 < fe.verify(start).grade.area


def test_it_beats_wirelength_and_the_hidden_floorplan_at_timing():
    placement = anneal(moves=600_000)
    assert timing_loss(placement) < timing_loss(reference_placement(2))
    slack = fe.analyse_timing(placement).wns_ps
    assert slack > fe.analyse_timing(anneal(objective="hpwl")).wns_ps + 150


def test_a_seed_gives_one_result():
    assert anneal(threads=2) == anneal(threads=2) != anneal(threads=2, seed=1)


def test_a_start_is_never_made_worse_and_only_what_is_named_moves_or_is_reshaped():
    start = anneal(objective="hpwl")
    for moves in (1, 30, 1_000):
        assert timing_loss(anneal(start=reference_placement(2), moves=moves)) <= timing_loss(
            reference_placement(2)
        )
    soft = {macro.name for macro in SOC.macros if macro.aspect}
    critical = {node for path in fe.analyse_timing(start).paths() for node in path.nodes}
    movable = soft | (critical & start.macros.keys())
    after = anneal(start=start, movable=movable, moves=20_000)
    assert {name for name, at in after.macros.items() if at != start.macros[name]} <= movable
    assert any(after.macros[name].width != start.macros[name].width for name in soft)
    assert timing_loss(after) < timing_loss(start) - 0.05
    assert anneal(start=start, movable=[]) == start


def test_clusters_move_for_timing_and_do_not_pile_up():
    design = clustered.small_chip(np.random.default_rng(0))
    start = anneal(design, "proxy")
    after = anneal(design, start=start)
    assert after.clusters != start.clusters
    assert timing_loss(after) < timing_loss(start)
    assert fe.proxy_cost(after).density < 0.8


def test_a_crowded_design_gains_too():
    design = fe.load_design("hard", dead_space=0.15)
    assert timing_loss(anneal(design, moves=200_000)) < timing_loss(anneal(design, "hpwl"))


def test_a_term_counts():
    def eastward(placement):
        return 100 - placement.macros["A"].x

    assert anneal(pulled(), terms=[eastward], moves=5_000).macros["A"].x > 89


def test_ctrl_c_keeps_the_best_so_far():
    def progress(share, note):
        if note.startswith("best loss") and share < 1:
            _thread.interrupt_main()

    with pytest.raises(Interrupted) as stop:
        AnnealPlacer(progress=progress).place(
            SOC, objective="timing", start=reference_placement(2), seconds=600
        )
    assert fe.grade(SOC, stop.value.placement).legal


@pytest.mark.parametrize("objective", OBJECTIVES[:-1])
@pytest.mark.parametrize(
    "limit",
    [
        {"corners": [corner(0.25)]},
        {"corners": [corner(9.0, max_transition_ns=0.25)]},
        {"corners": [corner(9.0)], "frequency_mhz": 4_000},
    ],
    ids=["clock", "transition", "frequency"],
)
def test_a_limit_on_time_binds(objective, limit):
    goals = {key: value for key, value in limit.items() if key != "corners"}
    design = under(pulled(), *limit["corners"], **goals)
    assert not fe.verify(anneal(pulled(), objective, 20_000), design.intent).met
    assert fe.verify(anneal(design, objective, 20_000)).met


@pytest.mark.parametrize("objective", ["hpwl", "proxy", "timing"])
def test_the_area_budget_binds(objective):
    design = under(pulled(), area=500)
    assert not fe.verify(anneal(pulled(), objective, 20_000), design.intent).met
    assert fe.verify(anneal(design, objective, 20_000)).met


@pytest.mark.parametrize("objective", ["area", "timing"])
def test_the_power_budget_binds(objective):
    budget = 1.05 * fe.estimate_power(anneal(pulled(), "hpwl"))
    wires, idle = fe.DesignTiming(1.0, wire_energy_pj=0.03 / 200), fe.MacroModel(["*"], power_mw=0)
    intent = fe.Intent(goals=fe.Goals(power_mw=budget), timing=wires, models=[idle])
    design = fe.load_design(pulled(), intent=intent)
    assert not fe.verify(anneal(pulled(), objective, 20_000), design.intent).met
    assert fe.verify(anneal(design, objective, 20_000)).met


def test_a_limit_takes_no_more_than_it_needs():
    # The last wire may be 40 long, so the heavy ones add up to 60.
    assert fe.verify(anneal(under(pulled(), corner(0.4)), "hpwl")).grade.hpwl < 1.02 * 580


def test_constraints_come_before_goals_and_a_near_miss_before_a_far_one():
    verdict = fe.verify(anneal(under(pulled(), corner(0.3), area=400), "area"))
    assert (verdict.constraints_met, verdict.met) == (True, False)
    # Five wires share the 100 between the ports.
    hopeless = fe.analyse_timing(anneal(under(pulled(), corner(0.1)), "hpwl"))
    assert hopeless.wns_ps == pytest.approx(-100, abs=2)


def test_corners_that_the_search_does_not_time_are_met():
    intent = under(pulled(), corner(0.5, "fast"), corner(0.5, "slow", 2.0)).intent
    assert fe.verify(anneal(fe.load_design(pulled(), intent=intent.focused(["fast"])), "hpwl")).met


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_start_within_the_limits_stays_within_them(objective):
    start = replace(
        reference_placement(2), design=under(SOC, area=fe.verify(reference_placement(2)).grade.area)
    )
    assert fe.verify(start).met
    after = anneal(start.design, objective, 10_000, start=start)
    assert rank(after, objective) <= rank(start, objective)
    assert fe.verify(after).met
