import json
from dataclasses import replace

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents.anneal import AnnealPlacer
from planner_wrapper.options.subenv import SubProblem
from support.floorset_case import REFERENCE, write_case


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return fe.load_design(write_case(tmp_path_factory.mktemp("case")))


def annealed(design, moves=30_000, **options):
    return AnnealPlacer(moves=moves).place(design, objective="floorset", **options)


def random_case(seed):
    """With sizes and positions off every lattice, and rules that may not all be met."""
    random = np.random.default_rng(seed)
    count = int(random.integers(1, 30))
    scale = 10.0 ** random.integers(-2, 5)
    macros = []
    for i in range(count):
        width, height = (random.uniform(2, 9, 2) * scale).tolist()
        fixed = fe.Position((i - 5.3) * 9.1 * scale, random.uniform(-5, 20) * scale)
        hard = fe.Macro(f"b{i}", width, height, fixed=fixed if random.random() < 0.4 else None)
        area = random.choice([width * height, 30 * scale**2])
        macros.append(hard if random.random() < 0.3 else fe.Macro.soft(f"b{i}", area, (0.5, 2)))
    names = [macro.name for macro in macros]
    nets = [fe.Net([fe.Pin(a), fe.Pin(b)]) for a, b in random.choice([*names, "p"], (count, 2))]
    sides = ["left", "right", "top", "bottom"]
    contest = fe.Contest(
        reference_hpwl=scale,
        reference_area=scale**2,
        boundary=[(name, random.choice(sides, 2).tolist()) for name in names[::4]],
        abutting=[names[::3]],
        same_shape=[names[:4]],
    )
    die = fe.Die(50 * scale, 50 * scale)
    return fe.Design("random", die, macros, nets, [fe.Terminal("p", 0, scale)], contest=contest)


@pytest.mark.parametrize("moves", [1, 300, 5_000])
def test_the_result_is_legal_however_short_the_search(moves):
    for design in map(random_case, range(12)):
        assert fe.grade(design, annealed(design, moves)).reasons == ()


def test_it_meets_every_rule_of_a_small_case(case):
    cost = fe.floorset_cost(annealed(case))
    assert cost.violations == 0
    assert cost.cost < 1.05


def test_it_comes_near_the_reference_of_a_real_case(data):
    design = fe.load_design(data / "floorset/lite/config_68/litedata_1.pth")
    assert fe.floorset_cost(annealed(design, 200_000)).cost < 1.08


def test_it_repeats_itself_and_is_blind_to_the_reference(case):
    other = replace(case, contest=replace(case.contest, reference_hpwl=1, reference_area=1e6))
    assert annealed(case).macros == annealed(other).macros
    assert annealed(case).macros != annealed(case, seed=1).macros


def test_a_start_is_not_made_worse_and_only_the_named_blocks_move(case):
    rows = {f"b{i}": fe.Position(x, y, "N", w, h) for i, (x, y, w, h) in enumerate(REFERENCE)}
    start = fe.Placement(case, rows)
    assert fe.floorset_cost(annealed(case, 10, start=start)).cost == 1
    astray = fe.Placement(case, rows | {"b5": fe.Position(50, 50)})
    mended = annealed(case, start=astray, movable=["b5"])
    assert fe.floorset_cost(mended).cost < 1.05
    assert all(mended.macros[name] == start.macros[name] for name in ("b0", "b1", "b3", "b4"))


def test_a_wrong_fixed_shape_in_the_start_is_mended(case):
    start = fe.Placement(case, {"b3": fe.Position(0, 10, "N", 4, 10)})
    assert fe.grade(case, annealed(case, start=start)).legal


def test_a_part_of_a_case_is_a_plain_design(case):
    assert SubProblem(fe.Placement(case, {}), ["b1", "b4"]).design.contest is None


def test_what_it_cannot_keep_is_refused(case):
    with pytest.raises(fe.FloorplanError, match="has blockages or fences"):
        annealed(replace(case, blockages=[fe.Blockage(0, 0, 1, 1)]))
    with pytest.raises(fe.FloorplanError, match="is no FloorSet case"):
        annealed(fe.load_design("easy"))


def test_place_takes_the_objective_by_default_and_score_agrees(printed, call, folder):
    write_case(folder)
    placed = printed("place litedata_1.pth --moves 30000 --out a.floorset.json --json")
    assert placed["floorset"]["cost"] < 1.05
    assert printed("score litedata_1.pth a.floorset.json --json")["floorset"] == placed["floorset"]
    assert "0 of 5 missed" in printed("score litedata_1.pth a.floorset.json")
    evaluated = printed("eval litedata_1.pth --agent anneal --moves 30000 --episodes 1 --json")
    assert 1 <= evaluated["mean_floorset"] < 1.05
    assert "mean floorset" in printed("eval litedata_1.pth --agent greedy --episodes 1")
    assert "hpwl 25.75, area 600" in printed("info litedata_1.pth")

    (folder / "all.floorset.json").write_text(json.dumps({"solutions": [{"positions": REFERENCE}]}))
    status, _, said = call("place litedata_1.pth --moves 10 --out all.floorset.json")
    assert status
    assert "holds something other than one FloorSet solution" in said
