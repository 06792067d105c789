"""The generated systems on a chip: fixed for ever, solvable, and tightly clocked."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents import as_placer, load_agent
from floorplan_agents.anneal import AnnealPlacer
from floorplan_env.errors import InputError
from floorplan_env.kernels import generator
from floorplan_env.soc import is_soc
from floorplan_env.soc.generator import reference_placement
from floorplan_env.soc.rng import SplitMix64

HASHES = {
    "soc:0": "3fe5e4a9a51bd8103b8a1a3f7315fb03119e4fd29205afb2c819fdc4965f35df",
    "soc:7": "bb3f2835135ddb288a9dae51531a6235e7886a6c8fc55a3dd75e3d4aedda6a56",
    "soc:18446744073709551615": "683a2cb5b6e3f92671c2950a8635c83f52fa96c3ce60bd21dd65138b4f83a520",
    "soc:0:1000": "16323f023e8cabc662a562b36d2385fdad718d971cbe54b3356e7658a2a720ec",
}


def greedy(design):
    return as_placer(load_agent("greedy")).place(design, objective="score", seconds=None, seed=0)


def slack(placement):
    return fe.analyse_timing(placement).wns_ps


@pytest.mark.parametrize("name", HASHES)
def test_designs_never_change(name):
    design = fe.load_design(name)
    assert (design.name, design.hash) == (name, HASHES[name])


def test_draws_are_the_tiers_own():
    draws = SplitMix64(7)
    with np.errstate(over="ignore"):
        state = generator.mix(np.uint64(7))
        expected = [generator.mix(state + np.uint64(i) * generator.GOLDEN) for i in (1, 2, 3)]
    assert [draws.between(0, 2**64 - 1) for _ in expected] == expected


def test_names():
    assert fe.load_design("soc") == fe.load_design("SOC:00")
    assert fe.load_design("soc:7:41") == fe.load_design("soc:7")
    assert len({fe.load_design(f"soc:{seed}").hash for seed in range(20)}) == 20
    assert not any(map(is_soc, ["soc.json", "./soc", "society:1", "hard:7", None]))


@pytest.mark.parametrize(
    "name", ["soc:", "soc:x", "soc:-1", f"soc:{2**64}", "soc:1:23", "soc:1:20001", "soc:1:40:1"]
)
def test_bad_names(name):
    with pytest.raises(InputError, match="as in soc:7"):
        fe.load_design(name)


def test_generating_needs_no_numba():
    code = "import sys, floorplan_env as fe; fe.load_design('soc:7'); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_every_design_has_a_legal_placement_that_just_closes_timing():
    sized = [(count, count) for count in (*range(24, 70), 150, 1_000)]
    for seed, count in [(seed, None) for seed in (*range(30), 2**64 - 1)] + sized:
        placement = reference_placement(seed, count)
        assert fe.verify(placement).met, placement.design.name
        assert 0 < slack(placement) < 25
        assert len(placement.macros) in ([count] if count else range(39, 44))


def test_what_a_design_holds(tmp_path):
    design = fe.load_design("soc:7")
    assert any(macro.aspect for macro in design.macros)
    assert all(macro.power_mw > 0 for macro in design.macros)
    paths = [path.nodes for path in fe.analyse_timing(reference_placement(7)).paths(1_000)]
    assert max(map(len, paths)) == 5
    assert {"in0", "out0"} <= {name for path in paths for name in path}
    fe.save_design(design, tmp_path / "soc.json")
    assert fe.load_design(tmp_path / "soc.json").hash == design.hash


@pytest.mark.parametrize("seed", range(3))
def test_domains_that_name_the_hierarchy_fit(seed):
    design = fe.load_design(f"soc:{seed}")
    domains = [fe.Domain(f.name, [f.name[3:].lower()], f.rectangles) for f in design.fences]
    assert [domain.name for domain in domains] == ["PD_CPU", "PD_GPU"]
    intent = fe.Intent(fe.Constraints(domains=[fe.Domain("PD_TOP", ["."]), *domains]))
    bound = fe.load_design(design, intent=intent)
    assert (bound.macros, bound.fences) == (design.macros, design.fences)


def test_greedy_is_legal_and_late_and_timing_closes_within_its_area():
    legal = 0
    for seed in range(25):
        hidden = reference_placement(seed)
        placed = greedy(hidden.design)
        result = fe.grade(hidden.design, placed)
        legal += result.legal
        assert slack(placed) < -200
        assert fe.grade(hidden.design, hidden).area <= 1.05 * result.area
    assert legal >= 24


def test_only_annealing_for_timing_comes_near():
    design, placer = fe.load_design("soc:1"), AnnealPlacer(moves=500_000)
    assert slack(placer.place(design, objective="hpwl", seed=0)) < -100
    start = greedy(design)
    budget = 1.05 * fe.grade(design, start).area
    design = fe.load_design(design, intent=fe.Intent(goals=fe.Goals(area=budget)))
    placed = placer.place(design, objective="timing", seed=0, start=replace(start, design=design))
    result = fe.grade(design, placed)
    assert (result.legal, result.area <= budget, slack(placed) >= -50) == (True, True, True)
