"""Budgets in seconds, on a clock that only work advances."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

import floorplan_env as fe
from floorplan_agents import deadline as deadlines
from floorplan_agents.anneal import AnnealPlacer
from floorplan_agents.anneal.lattice import chain, drafts, initial
from floorplan_agents.anneal.mixed import chain as mixed_chain
from floorplan_agents.deadline import NEVER, Deadline
from floorplan_agents.drafting import descent
from floorplan_agents.exact import ExactPlacer, model, solver
from floorplan_agents.repair import compact, graph, legalise, search, separation
from floorplan_env.cells.placer import Spreader
from floorplan_env.grader import count_violations
from floorplan_env.planted import planted_placement
from support.designs import bounded_design, chip, random_design
from support.packings import displacement, heap, jittered, sliced, squares, violations

MOVE = 2e-5  # seconds: a slow machine's
INSTANT = 1e-9


class Clock:
    def __init__(self, monkeypatch):
        self.now, self._patch = 0.0, monkeypatch.setattr
        self._patch(deadlines, "perf_counter", lambda: self.now)

    def charge(self, owner, name, seconds):
        """Each call of a function takes this long, or as long as this says of its arguments."""
        function = getattr(owner, name)

        def charged(*arguments, **options):
            self.now += seconds(*arguments) if callable(seconds) else seconds
            return function(*arguments, **options)

        self._patch(owner, name, charged)


@pytest.fixture
def clock(monkeypatch):
    def rounds(one, _, span):
        return MOVE * span.rounds * (span.moves or one.moves_per_round)

    def iterations(run, *_):
        steps = (run["stop"] - run["progress"]) / run["pace"] * run["movers"]
        return MOVE * drafts.MOVES_PER_STEP * steps.item()

    clock = Clock(monkeypatch)
    clock.charge(descent, "_relax", iterations)
    clock.charge(chain.LatticeChain, "run", rounds)
    clock.charge(mixed_chain.MixedChain, "anneal", lambda _, moves, *__: MOVE * moves)
    clock.charge(search, "run_kernel", 0.01)
    clock.charge(graph, "run_kernel", 0.01)
    return clock


def kept(clock, seconds):
    return clock.now <= 1.2 * seconds + 1


def unpackable():
    return squares([f"m{i}" for i in range(10)], side=3, die=(10, 10))


def test_parts_of_a_deadline(clock):
    whole = Deadline(10)
    clock.now = 2
    assert (whole.used, whole.left, whole.part(0.25).left) == pytest.approx((0.2, 8, 2))
    assert whole.at(0.5, 1).left == pytest.approx(4)
    clock.now = 12
    late = whole.part(0.5)
    assert (late.passed, late.budget > 0, late.used >= 1) == (True, True, True)
    assert late.at(1.0, 3).left == pytest.approx(1, abs=1e-3)
    assert (NEVER.part(0.1).passed, NEVER.budget, NEVER.used) == (False, None, 0)


def test_the_clock_stands_while_numba_compiles(clock):
    deadline = Deadline(10)
    with global_compiler_lock:
        with global_compiler_lock:
            clock.now += 20
        clock.now += 20
        assert deadline.left == pytest.approx(10)
    clock.now += 3
    assert deadline.left == pytest.approx(7)


@pytest.mark.parametrize(
    ("source", "objective", "seconds"),
    [
        ("expert:1:3000", "score", 1),
        ("expert:1:3000", "hpwl", 3),
        ("expert:1:100", "hpwl", 2),
        ("expert:1:3000", "area", 0.01),
        ("soc:1:1500", "timing", 1),
        ("soc:1:1500", "proxy", 1),
        ("soc:1", "timing", 1),
        ("soc:1", "tidy", 1),
    ],
)
def test_the_annealer_is_legal_in_time(clock, source, objective, seconds):
    placement = AnnealPlacer().place(fe.load_design(source), objective=objective, seconds=seconds)
    assert violations(placement) == 0
    assert clock.now >= 0.9 * seconds or seconds < 1
    assert kept(clock, seconds)


@pytest.mark.parametrize("objective", ["hpwl", "timing"])
def test_very_slow_moves_come_a_few_at_a_time(clock, monkeypatch, objective):
    monkeypatch.setitem(globals(), "MOVE", 1e-3)
    AnnealPlacer().place(fe.load_design("soc:1:600"), objective=objective, seconds=2)
    assert kept(clock, 2)


@pytest.mark.parametrize("objective", ["hpwl", "timing", "proxy"])
def test_the_annealer_gives_up_in_time(clock, objective):
    placement = AnnealPlacer().place(unpackable(), objective=objective, seconds=1)
    assert violations(placement) > 0
    assert kept(clock, 1)


def test_a_hurried_placement_follows_the_wires(clock):
    design = fe.load_design("expert:1:3000")
    placement = AnnealPlacer().place(design, objective="hpwl", seconds=0.1)
    best = fe.grade(design, planted_placement(design)).hpwl
    assert fe.grade(design, placement).hpwl < 10 * best


def test_a_hurried_start_is_repaired_rather_than_forgotten(clock):
    design = fe.load_design("expert:1:3000")
    planted = planted_placement(design)
    start = jittered(planted, 1, np.random.default_rng(0))
    placement = AnnealPlacer().place(design, objective="hpwl", seconds=2, start=start)
    assert violations(placement) == 0
    assert fe.grade(design, placement).hpwl < 2 * fe.grade(design, planted).hpwl
    assert kept(clock, 2)


def test_slow_terms_and_sketches_do_not_overrun(clock):
    def term(placement):
        clock.now += 0.05
        return sum(at.x for at in placement.macros.values())

    clock.charge(Spreader, "__call__", 0.5)
    design = fe.load_design("soc:1:100")
    assert violations(AnnealPlacer(terms=[term]).place(design, objective="proxy", seconds=2)) == 0
    assert kept(clock, 2)


def test_what_is_constructed_is_legal_on_the_lattice(clock, monkeypatch):
    monkeypatch.setattr(initial, "MANY", 1)
    design = chip(np.random.default_rng(4), fill=0.6, fenced=True)
    monkeypatch.setattr("floorplan_agents.anneal.lattice.packing.legalise", None)
    assert violations(AnnealPlacer().place(design, objective="hpwl", seconds=INSTANT)) == 0


@pytest.mark.parametrize(("draw", "least"), [(random_design, 110), (bounded_design, 70)])
def test_skyline_packing_strands_a_macro_or_is_legal(clock, monkeypatch, draw, least):
    pack, stranded, legal = separation.pack_skyline, [], 0
    monkeypatch.setattr(
        separation, "pack_skyline", lambda *given: stranded.append(pack(*given)) or stranded[-1]
    )
    for seed in range(150):
        design = draw(np.random.default_rng(seed))
        stranded.clear()
        after = legalise(fe.Placement(design, {}), seconds=INSTANT)
        if stranded and not len(stranded[0]):
            reasons = fe.grade(design, after).reasons
            legal += not reasons
            assert not reasons or violations(legalise(after)) > 0, (seed, reasons)
    assert legal >= least


@pytest.mark.parametrize(("fill", "fixed"), [(0.6, 0.1), (0.75, 0), (0.9, 0)])
def test_the_legaliser_packs_a_heap_with_no_time_to_search(clock, fill, fixed):
    design = sliced(2_000, fill, np.random.default_rng(2), fixed=fixed).design
    assert violations(legalise(heap(design), seconds=0.02)) == 0
    assert clock.now < 0.1


def test_more_time_moves_the_macros_less(clock):
    rng = np.random.default_rng(1)
    before = jittered(sliced(300, 0.7, rng), 10, rng)
    rushed, ample = (legalise(before, seconds=seconds) for seconds in (INSTANT, 1_000))
    assert violations(rushed) == 0
    assert displacement(before, ample) < displacement(before, rushed) < 100
    assert ample == legalise(before)


def test_the_legaliser_says_when_nothing_legal_was_found(clock, call):
    design = unpackable()
    fe.save_design(design, "design.json")
    fe.save_placement(heap(design), "heap.json")
    status, out, err = call("legalise design.json heap.json --seconds 2 --json")
    assert (status, 0 < json.loads(out)["violations"] < 10) == (1, True)
    assert "No legal placement was found" in err
    assert "more --seconds" in err
    assert 1.9 < clock.now < 2.2


def test_the_compactor_stops_at_a_legal_placement(clock):
    rng = np.random.default_rng(3)
    before = legalise(jittered(sliced(200, 0.3, rng), 100, rng))
    rushed = compact(before, seconds=INSTANT)
    assert violations(rushed) == 0
    assert before != rushed != compact(before)


@pytest.mark.parametrize("repair", [legalise, compact])
def test_seconds_must_be_positive(repair):
    with pytest.raises(fe.FloorplanError, match="seconds is 0; give a positive number"):
        repair(heap(squares("a")), seconds=0)


@pytest.mark.parametrize("slow", ["_length", "_channel"])
def test_the_exact_solver_stops_building_its_model(clock, slow):
    clock.charge(model.SatModel, slow, 0.2)
    clock.charge(solver.Solver, "minimise", 0.2)
    design, placer = fe.load_design("expert:1:16"), ExactPlacer()
    assert violations(placer.place(design, objective="hpwl", seconds=1)) == 0
    assert 0 <= placer.report["bound"] < placer.report["value"]
    assert kept(clock, 1)


def test_the_exact_solver_counts_the_legaliser(clock):
    clock.charge(solver.Solver, "minimise", 0.2)
    clock.charge(model.SatModel, "_channel", 0.2)
    placer = ExactPlacer()
    placer.place(unpackable(), objective="area", seconds=1)
    assert placer.report["value"] is None
    assert kept(clock, 1)


def test_a_count_of_violations_may_stop_early():
    placement = heap(squares([f"m{i}" for i in range(500)], pitch=1))
    macros = {**placement.macros, "m0": replace(placement.macros["m0"], x=0.5)}
    placement = fe.Placement(placement.design, macros)
    assert count_violations(placement) == violations(placement) == 500 * 499 // 2 + 1
    assert 10 <= count_violations(placement, 10) < violations(placement)
