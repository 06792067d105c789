import json
import math
import os
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch

import floorplan_env as fe
from floorplan_bench.leaderboard.plain.score import figures
from floorplan_bench.leaderboard.plain.score import floorset_cost as plain_cost
from floorplan_env.drawing import save_picture
from support.floorset_case import BETWEEN, BLOCKS, METRICS, REFERENCE, write_case


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return fe.load_design(write_case(tmp_path_factory.mktemp("case")))


def placed(design, **changed):
    rows = {f"b{i}": row for i, row in enumerate(REFERENCE)} | changed
    return fe.Placement(
        design, {k: fe.Position(x, y, "N", w, h) for k, (x, y, w, h) in rows.items()}
    )


def test_a_case_is_read(case):
    assert [(m.aspect is None, m.fixed) for m in case.macros[1:4]] == [
        (False, None),
        (True, fe.Position(20, 0)),
        (True, None),
    ]
    assert (case.macros[3].width, case.macros[3].height) == (5, 10)
    assert case.contest == fe.Contest(
        25.75,
        600,
        boundary=[("b0", ["bottom", "left"]), ("b3", ["top"]), ("b5", ["right"])],
        abutting=[["b1", "b4"]],
        same_shape=[["b0", "b1"]],
    )
    assert fe.floorset_cost(placed(case)) == fe.FloorSetCost(1, 0, 0, 0, 0, 0, 5)


def test_the_design_tells_nothing_of_where_the_reference_has_the_other_blocks(case, tmp_path):
    other = [[50, 60, 20, 5], [7, 70, 20, 5], REFERENCE[2], [40, 40, 5, 10], *[[0, 0, 1, 1]] * 2]
    assert fe.load_design(write_case(tmp_path, other)) == case


def test_rows_of_padding_are_passed_over(case, tmp_path):
    path = write_case(tmp_path, blocks=[*BLOCKS, [-1] * 6], between=[*BETWEEN, [-1] * 3])
    assert fe.load_design(path) == case


@pytest.mark.parametrize(
    ("changed", "missed"),
    [
        ({"b0": [-5, 0, 10, 10], "b3": [-6, 10, 5, 10]}, (1, 0, 0)),
        ({"b0": [-100, -100, 10, 10]}, (0, 0, 0)),  # there is no outline
        ({"b4": [5, 10 + 1e-9, 15, 10]}, (0, 1, 0)),
        ({"b4": [5, 10 - 9e-7, 15, 10]}, (0, 0, 0)),
        ({"b4": [-5, 10, 15, 10], "b3": [10, 10, 5, 10]}, (1, 1, 0)),  # only at a corner
        ({"b0": [0, 0, 9.91, 10]}, (0, 0, 1)),
        ({"b0": [0, 0, 10 - 4e-5, 10]}, (0, 0, 0)),
        ({"b5": [20, 12, 80, 1]}, (0, 0, 0)),  # any aspect ratio
        ({"b3": [0, 10, 5 - 9e-5, 10], "b2": [20, -9e-5, 10, 12]}, (1, 0, 0)),
    ],
)
def test_soft_rules_are_counted(case, changed, missed):
    placement = placed(case, **changed)
    cost = fe.floorset_cost(placement)
    assert fe.grade(case, placement).legal
    assert figures(placement)["legal"]
    assert (cost.boundary, cost.abutting, cost.same_shape) == missed
    quality = 1 + (max(cost.hpwl_gap, 0) + max(cost.area_gap, 0)) / 2
    assert cost.cost == pytest.approx(min(quality * math.exp(2 * sum(missed) / 5), 9.999999))
    assert plain_cost(placement) == pytest.approx(cost.cost, rel=1e-12)


@pytest.mark.parametrize(
    ("changed", "reason"),
    [
        ({"b4": [5, 10 - 2e-6, 15, 10]}, "overlaps"),
        ({"b0": [0, 0, 9.89, 10]}, "b0 is more than 1% off its area of 100"),
        ({"b5": [20, 12, 10.11, 8]}, "b5 is more than 1% off its area of 80"),
        ({"b3": [-5, 10, 10, 5]}, "b3 does not have its fixed shape of 5 x 10"),
        ({"b2": [20.001, 0, 10, 12]}, "b2 is fixed but was moved"),
        ({"b2": [20, 0, 10, 11]}, "b2 is fixed but was moved"),
    ],
)
def test_a_hard_rule_costs_ten(case, changed, reason):
    placement = placed(case, **changed)
    grade = fe.grade(case, placement)
    assert reason in grade.reasons[0]
    assert figures(placement)["violations"] == grade.violations
    assert fe.floorset_cost(placement).cost == plain_cost(placement) == 10


def test_a_missing_block_costs_ten(case):
    assert fe.floorset_cost(fe.Placement(case, {})).cost == 10
    assert plain_cost(fe.Placement(case, {})) == 10


def test_the_entrants_solutions_cost_what_the_contests_evaluator_said(data):
    path = data / "floorset/others-solutions/TCG.json"
    stated = {row["block_count"]: row for row in json.loads(path.read_text())["test_results"]}
    cases = sorted((data / "floorset/lite").glob("*/litedata_1.pth"))
    assert len(cases) >= 11
    for design in map(fe.load_design, cases):
        row = stated[len(design.macros)]
        placement = fe.load_placement(path, design)
        cost = fe.floorset_cost(placement)
        ours = cost.cost, cost.hpwl_gap, cost.area_gap, cost.violations / cost.most_violations
        theirs = [row[key] for key in ("cost", "hpwl_gap", "area_gap", "violations_relative")]
        assert ours == pytest.approx(theirs, rel=0, abs=1e-9)
        assert plain_cost(placement) == pytest.approx(row["cost"], rel=0, abs=1e-9)
        assert design.name == f"floorset-{row['block_count']}"


@pytest.mark.parametrize("name", ["a.floorset.json", "a.FloorSet.JSON.gz", "a.json"])
def test_a_placement_is_saved_unrepaired(case, tmp_path, name):
    placement = placed(case, b3=[0.1 + 0.2, 10, 10, 5])
    fe.save_placement(placement, tmp_path / name)
    assert fe.load_placement(tmp_path / name, case) == placement


def test_a_solution_lists_every_block_in_order(case, tmp_path):
    movable = {k: at for k, at in reversed(placed(case).macros.items()) if k != "b2"}
    fe.save_placement(fe.Placement(case, movable), tmp_path / "a.floorset.json")
    assert json.loads((tmp_path / "a.floorset.json").read_text()) == {"positions": REFERENCE}
    with pytest.raises(fe.FloorplanError, match="has every block"):
        fe.save_placement(fe.Placement(case, {}), tmp_path / "b.floorset.json")
    with pytest.raises(fe.FloorplanError, match="easy is no FloorSet case"):
        fe.save_placement(fe.Placement(fe.load_design("easy"), {}), tmp_path / "b.floorset.json")


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"positions": REFERENCE[1:]}, "has 5 positions, and litedata_1 has 6 blocks"),
        ({"positions": [[0, 0, 1], *REFERENCE[1:]]}, r"positions\[0\]: has 3 numbers"),
        ({"positions": [[0, 0, -1, 1], *REFERENCE[1:]]}, r"positions\[0\]: width is -1"),
        ({"positions": [[0, "0", 1, 1], *REFERENCE[1:]]}, r"positions\[0\]\[1\]: is \"0\""),
        ({"solutions": [{"positions": REFERENCE}] * 2}, "has 2 solutions of 6 blocks"),
        ({"test_results": [{"positions": None}]}, "has 0 solutions of 6 blocks"),
        ([], "give an object"),
    ],
)
def test_a_bad_solution_is_refused(case, tmp_path, document, message):
    (tmp_path / "a.floorset.json").write_text(json.dumps(document))
    with pytest.raises(fe.FloorplanError, match=message):
        fe.load_placement(tmp_path / "a.floorset.json", case)


def test_a_case_is_saved_as_a_design(case, samples, tmp_path):
    fe.save_design(case, tmp_path / "case.json")
    assert fe.load_design(tmp_path / "case.json") == case
    assert fe.load_design(samples / "design-v4.json") == case
    assert case.hash != replace(case, contest=replace(case.contest, abutting=())).hash


class _Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("name", ["litedata_1.pth", "litelabel_1.pth"])
def test_no_code_in_a_file_is_run(tmp_path, name):
    path = write_case(tmp_path)
    torch.save([[_Payload(tmp_path / "ran")]], tmp_path / name)
    with pytest.raises(fe.FloorplanError, match=f"{name}: is damaged, or holds more than tensors"):
        fe.load_design(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"between": [[0, 6, 1]]}, "a wire ends at number 6"),
        ({"to_pins": [[0.5, 0, 1]]}, "a wire ends at number 0.5"),
        ({"between": [[0, 1]]}, "give rows of 3 numbers"),
        ({"pins": [[0, math.nan], [1, 1]]}, "pins are not all finite"),
        ({"blocks": [[100, 0, 0, 0, 0, 16], *BLOCKS[1:]]}, "a boundary not one from 0 to 15"),
        ({"blocks": [[0, 0, 0, 0, 0, 0], *BLOCKS[1:]]}, "block 0: area is 0"),
        ({"reference": REFERENCE[1:]}, "litelabel_1.pth: does not have 8 metrics and 6 polygons"),
        ({"metrics": [0, *METRICS[1:]]}, "reference_area is 0"),
    ],
)
def test_a_bad_case_is_refused(tmp_path, changed, message):
    with pytest.raises(fe.FloorplanError, match=message):
        fe.load_design(write_case(tmp_path, **changed))


def test_a_missing_or_wrong_file_is_named(tmp_path):
    path = write_case(tmp_path)
    with pytest.raises(fe.FloorplanError, match="not the data of a FloorSet case"):
        fe.load_design(tmp_path / "litelabel_1.pth")
    (tmp_path / "litelabel_1.pth").unlink()
    with pytest.raises(fe.FloorplanError, match=r"litelabel_1\.pth: missing"):
        fe.load_design(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(fe.FloorplanError, match="is damaged"):
        fe.load_design(path)


def test_a_huge_tensor_of_one_stored_number_is_refused_unread(tmp_path):
    path = write_case(tmp_path)
    torch.save([[torch.ones(1, 1).expand(10**10, 6)] * 4], path)
    with pytest.raises(fe.FloorplanError, match="the limit"):
        fe.load_design(path)


def test_rules_must_name_the_designs_macros(case):
    with pytest.raises(fe.FloorplanError, match="no macro is named 'b9'"):
        replace(case, contest=fe.Contest(1, 1, abutting=[["b0", "b9"]]))


@pytest.mark.parametrize("name", ["Design-v0", "Design-v1"])
def test_an_episode_returns_minus_the_cost(case, name):
    env = gym.make(f"Floorplan/{name}", design=case).unwrapped
    env.reset(seed=0)
    total, ended = 0.0, False
    while not ended:
        _, reward, ended, _, info = env.step(int(np.argmax(env.action_masks())))
        total += reward
    cost = fe.floorset_cost(env.placement).cost
    assert 1 < cost < 10
    assert info["floorset"] == pytest.approx(cost)
    assert total == pytest.approx(-cost, rel=1e-5)


@pytest.mark.parametrize("name", ["Design-v0", "Design-v1", "Refine-v0"])
def test_the_objective_needs_a_case(name):
    with pytest.raises(fe.FloorplanError, match="is no FloorSet case"):
        gym.make(f"Floorplan/{name}", design="easy", objective="floorset")


def test_a_picture_has_the_cost_and_the_rules(case, tmp_path):
    save_picture(placed(case, b0=[0, 0, 9.91, 10]), tmp_path / "a.svg")
    text = (tmp_path / "a.svg").read_text()
    for words in ("floorset 1.49", "1 of 5 rules missed", "3 boundary rules", "group 1", ">=<"):
        assert words in text


def test_refining_refuses_a_start_that_only_the_contest_allows(case):
    env = gym.make("Floorplan/Refine-v0", design=placed(case)).unwrapped
    env.reset()
    assert fe.floorset_cost(env.placement).cost == pytest.approx(1)
    for row, fault in (([0, 0, 9.91, 10], "is smaller than"), ([-5, 0, 10, 10], "is off the die")):
        with pytest.raises(fe.FloorplanError, match=f"b0 {fault}"):
            gym.make("Floorplan/Refine-v0", design=placed(case, b0=row))


@pytest.mark.parametrize("shaping", [{"move_fixed": True}, {"view": "macros"}])
def test_another_problem_has_no_contest(case, shaping):
    assert fe.load_design(case, **shaping).contest is None


def test_only_a_placement_is_a_solution_by_its_name(tmp_path):
    design = fe.load_design("easy")
    fe.save_design(design, tmp_path / "a.floorset.json")
    assert fe.load_design(tmp_path / "a.floorset.json") == design
