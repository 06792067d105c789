"""Annealing of macros and clusters together."""

import _thread
from dataclasses import replace
from inspect import getclosurevars, isfunction
from pathlib import Path

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents import Interrupted
from floorplan_agents.anneal import AnnealPlacer
from floorplan_agents.anneal.mixed.chain import MixedChain
from floorplan_agents.anneal.mixed.kernels import rounds
from floorplan_agents.anneal.mixed.weights import weights_for
from floorplan_agents.repair import legalise
from floorplan_env.model.orientation import oriented
from support import clustered
from support.designs import bounded_design, chip, random_design

CHIP = clustered.small_chip(np.random.default_rng(0))


def anneal(design=CHIP, objective="proxy", moves=100_000, threads=1, terms=None, **options):
    placer = AnnealPlacer(moves=moves, threads=threads, terms=terms)
    return placer.place(design, objective=objective, **options)


def total(placement):
    assert fe.grade(placement.design, placement).legal
    return fe.proxy_cost(placement).total


def legal_starts(count):
    for seed in range(count):
        rng = np.random.default_rng(seed)
        design = clustered.with_clusters((bounded_design if seed % 2 else random_design)(rng), rng)
        # Off whole numbers, no pin lies on a bin's edge, where rounding would choose its bin.
        design = replace(design, die=fe.Die(2.013 * design.die.width, 1.507 * design.die.height))
        start = legalise(fe.Placement(design, {}))
        if fe.grade(design, start).legal:
            yield start


@pytest.mark.parametrize("objective", ["proxy", "tidy", "hpwl"])
def test_moves_stay_legal_and_running_costs_stay_true(objective):
    checked = 0
    for start in legal_starts(40):
        design = start.design
        moving = np.array([not m.fixed for m in design.macros] + [True] * len(design.clusters))
        chain = MixedChain(start, moving, weights_for(design, objective, True), checked)
        chain.status.temperature, chain.status.heat = 0.05 * (abs(chain.cost()) + 1), 1
        chain.set_levels(2)
        chain.anneal(3_000)
        placement, running = chain.placement(chain.state.bodies), chain.cost()
        excess = chain.status.fill_excess, chain.status.demand_excess
        assert fe.grade(design, placement).legal
        assert placement.clusters != start.clusters
        chain.anneal(0)
        assert running == pytest.approx(chain.cost(), rel=1e-3, abs=1e-4)
        anew = chain.status.fill_excess, chain.status.demand_excess
        assert excess == pytest.approx(anew, rel=1e-3, abs=1e-2)
        assert chain.status.length == pytest.approx(fe.grade(design, placement).hpwl, abs=1e-2)
        if objective == "proxy":
            assert chain.cost() == pytest.approx(total(placement), rel=1e-4)
        checked += 1
    assert checked > 25


def test_tidy_fills_bins_with_halos_and_thickened_clusters():
    design = fe.load_design(CHIP, halo=0.5)
    start, aim = anneal(design, "tidy", moves=1), weights_for(design, "tidy", True)
    chain = MixedChain(start, np.ones(len(design.macros) + len(design.clusters), np.bool_), aim, 0)
    die, filled = (design.die.width, design.die.height), 0.0
    for macro in design.macros:
        at = start.macros[macro.name]
        low, size = np.array([at.x, at.y]), oriented(macro.width, macro.height, at.orientation)
        filled += (np.minimum(low + size + 0.5, die) - np.maximum(low - 0.5, 0)).prod()
    filled += aim.thickness[-1] * sum(cluster.width * cluster.height for cluster in design.clusters)
    fill = chain.state.fill[chain.status.fill_side][: len(aim.prices)]
    assert fill.mean() * np.prod(die) == pytest.approx(filled, rel=1e-4)


def test_a_seed_gives_one_result_and_more_moves_a_better_one():
    first = anneal(threads=2)
    assert first == anneal(threads=2) != anneal(threads=2, seed=1)
    assert total(first) < total(anneal(moves=3_000)) < total(anneal(moves=1))


def test_a_start_is_never_made_worse_and_only_what_is_named_moves():
    start = anneal()
    assert total(anneal(start=start, moves=500)) <= total(start) + 1e-6
    rough = anneal(moves=1)
    after = anneal(start=rough, movable=["ram3"])
    assert {name for name, at in after.macros.items() if at != rough.macros[name]} == {"ram3"}
    assert after.clusters == rough.clusters


@pytest.mark.parametrize("objective", ["score", "hpwl", "area", "proxy", "tidy"])
def test_every_objective_completes_a_partial_illegal_start(objective):
    start = fe.Placement(CHIP, dict.fromkeys(["ram0", "ram1"], fe.Position(-3, 0.0001)))
    assert total(anneal(objective=objective, start=start)) < 1.5


def test_for_hpwl_clusters_do_not_pile_up():
    assert fe.proxy_cost(anneal(objective="hpwl")).density < 0.8


def test_a_tidy_floorplan_leaves_the_middle_and_the_ports_to_the_cells():
    placement = anneal(objective="tidy", moves=300_000)
    assert total(placement) < 1
    for at in placement.macros.values():
        assert min(at.x, at.y, 82 - at.x, 86 - at.y) < 20
        assert not (at.x < 10 and 40 - 14 < at.y < 58)
    assert len({round(at.x, 3) for at in placement.macros.values()}) <= 8


@pytest.mark.parametrize("objective", ["proxy", "tidy"])
def test_halos_fences_and_blockages_hold_on_a_chip(objective):
    design = chip(np.random.default_rng(0), 40, 0.5, fenced=True)
    assert fe.grade(design, anneal(design, objective)).legal


@pytest.mark.parametrize("name", ["expert:1", "hard"])
def test_a_crowded_design_is_packed_first(name):
    design = fe.load_design(name, dead_space=0.25)
    assert fe.grade(design, anneal(design, moves=400_000)).legal


def far_corner(placement):
    at = placement.macros["ram5"]
    return (82 - at.x + 86 - at.y) / 10


@pytest.mark.parametrize("objective", ["proxy", "tidy"])
def test_a_term_on_one_macro_is_met_while_the_rest_anneal(objective):
    placement = anneal(objective=objective, terms=[far_corner], moves=200_000)
    assert far_corner(placement) < 0.1
    assert total(placement) < 1.15 * total(anneal(objective=objective, moves=200_000))


def test_a_term_on_all_macros_or_on_clusters_counts():
    def height(placement):
        return sum(at.y for at in placement.macros.values()) / 50

    def rightward(placement):
        return 100 - placement.clusters["c0"].x

    free = anneal()
    assert height(anneal(terms=[height])) < 0.6 * height(free)
    assert rightward(anneal(terms=[rightward])) < rightward(free)


def test_terms_join_the_hpwl_but_not_the_score():
    def apart(placement):
        return -100 * abs(placement.macros["A"].x - placement.macros["B"].x)

    design = fe.load_design("easy")
    assert apart(anneal(design, "hpwl", terms=[apart])) <= -1500
    with pytest.raises(fe.FloorplanError, match="choose from hpwl, proxy, tidy, timing"):
        anneal(design, "score", terms=[apart])


def test_ctrl_c_keeps_the_best_so_far():
    placer = AnnealPlacer(progress=lambda share, note: share < 1 and _thread.interrupt_main())
    with pytest.raises(Interrupted) as stop:
        placer.place(CHIP, objective="proxy", seconds=600)
    assert fe.grade(CHIP, stop.value.placement).legal


def test_ariane_gets_a_low_proxy_cost(data):
    design = fe.load_design(data / "ct" / "ariane133_ng45" / "netlist.pb.txt.gz")
    assert total(anneal(design, moves=400_000)) < 0.65


def test_a_crowded_chip_keeps_its_middle_for_the_cells(data):
    design = fe.load_design(data / "lefdef" / "ct-ariane" / "ariane.def.gz", halo=2)
    placement = anneal(design, "tidy", moves=200_000)
    middle = np.array([design.die.width, design.die.height]) / 2

    def distance(positions):
        return np.mean([abs(np.array([at.x, at.y]) - middle).max() for at in positions.values()])

    assert total(placement) < 0.78
    assert distance(placement.clusters) < 0.7 * distance(placement.macros)


def test_an_edit_to_any_of_its_kernels_is_compiled_anew(monkeypatch):
    """Numba keys its cache on the entry's closure."""
    start, read = legalise(fe.Placement(CHIP, {})), Path.read_bytes
    aim, moving = weights_for(CHIP, "proxy", True), np.ones(len(CHIP.macros + CHIP.clusters), bool)

    def key(edited):
        keys = []
        with monkeypatch.context() as patch:
            patch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * (path == edited))
            patch.setattr("floorplan_agents.anneal.mixed.chain._run_rounds.compiled", None)
            patch.setattr(
                "floorplan_env.kernels.jit.compile_cached",
                lambda entry, *_, **__: keys.append(getclosurevars(entry)) or (lambda *_: None),
            )
            MixedChain(start, moving, aim, 0)
        return keys[0].nonlocals["digest"]

    called, waiting = set(), [rounds.run]
    while waiting:
        called.add(function := waiting.pop())
        named = filter(isfunction, getclosurevars(function).globals.values())
        waiting += set(named) - called
    files = {Path(function.__code__.co_filename) for function in called}
    assert "rng.py" in {file.name for file in files}
    assert not [file for file in files if key(file) == key(None)]
