import json

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_env.formats.native import design_of
from floorplan_env.game.game import Game, Move
from floorplan_env.game.observations import Observer
from floorplan_env.game.record import load_game

KEYS = {
    *("canvas_width", "canvas_height", "current_module", "placed_modules", "modules_remaining"),
    *("netlist", "step_number", "total_modules", "message", "metadata"),
}


def played(design, *moves, **options):
    game = Game.of(fe.load_design(design), **options)
    for move in moves:
        game.step(Move(*move))
    return game


def test_an_observation_has_the_keys_and_shapes_that_clients_know():
    told = Observer(played("easy", (1, 2, 1))).observation()
    assert set(told) == KEYS
    assert told["placed_modules"] == [{"id": "A", "x": 1, "y": 2, "width": 3, "height": 4}]
    assert told["current_module"] == {"id": "B", "width": 5, "height": 2}
    assert [module["id"] for module in told["modules_remaining"]] == ["B", "C", "D"]
    assert told["netlist"] == [["A", "B"], ["C", "D"]]
    assert (told["canvas_width"], told["step_number"], told["total_modules"]) == (20, 1, 4)
    assert "wired to A (3x4) at (1, 2)" in told["message"]
    expected = np.zeros((20, 20), int)
    expected[2:6, 1:4] = 1
    assert told["metadata"]["occupancy"] == expected.tolist()


@pytest.mark.parametrize(
    ("name", "task", "seed"),
    [("medium", "medium", None), ("hard:7", "hard", 7), ("expert:3", "expert", 3)],
)
def test_suggestions_are_the_best_legal_moves_and_the_end_is_a_saved_game(
    name, task, seed, tmp_path
):
    game = played(name)
    observer = Observer(game)
    while not game.done:
        told = json.loads(json.dumps(observer.observation(), allow_nan=False))
        suggestions = told["metadata"]["suggestions"]
        best = game.plane("action_reward")[game.plane("action_mask") == 1].max()
        assert suggestions[0]["reward"] == pytest.approx(best, abs=1e-6)
        assert "It fits at ({x}, {y})".format(**suggestions[0]) in told["message"]
        for move in reversed(suggestions):
            reward = game.step(Move(move["x"], move["y"], int(move["rotate"])))
            assert (reward, game.parts.violations) == (pytest.approx(move["reward"], abs=1e-5), 0)
            game.undo()
        game.redo()

    told, grade = observer.observation(), fe.grade(game.design, game.placement)
    metadata = told["metadata"]
    assert (metadata["task"], metadata["seed"], told["current_module"]) == (task, seed, None)
    assert told["message"].endswith(f"FINAL_SCORE: {grade.score:.4f}")
    parts = metadata["score"]
    total = 0.5 * parts["r_overlap"] + parts["viability"] * (parts["r_hpwl"] + parts["r_area"]) / 4
    assert total == pytest.approx(grade.score)
    (tmp_path / "game.json").write_text(json.dumps(metadata["game"]))
    assert load_game(tmp_path / "game.json")[0].placement == game.placement


def test_clamps_and_overlaps_are_told():
    told = Observer(played("easy", (16, 0), (99, -5))).observation()
    assert told["metadata"]["clamped"]
    assert told["message"].startswith(
        "B was pulled back onto the canvas, to (15, 0). Overlaps and other violations: 1."
    )


def test_a_dead_end_has_no_suggestion():
    macros = (fe.Macro("a", 2, 2), fe.Macro("b", 2, 2))
    told = Observer(played(fe.Design("tight", fe.Die(4, 3), macros, ()), (1, 0))).observation()
    assert (told["metadata"]["dead_end"], told["metadata"]["suggestions"]) == (True, [])
    assert "fits nowhere" in told["message"]


def test_any_design_is_told_in_cells():
    fields = {
        "die": {"width": 40, "height": 20},
        "macros": [
            {"name": "cpu", "width": 7, "height": 4},
            {"name": "pll", "width": 4, "height": 4, "fixed": {"x": 36, "y": 0}},
        ],
        "terminals": [{"name": "clk", "x": 0, "y": 8}],
        "nets": [{"weight": 3, "pins": ["clk", "pll", {"node": "cpu", "dx": -3, "dy": 1}]}],
    }
    told = Observer(played(design_of(fields, "chip"), grid=20)).observation()
    assert (told["canvas_width"], told["canvas_height"]) == (20, 10)
    assert told["modules_remaining"] == [{"id": "cpu", "width": 4, "height": 2}]
    assert told["metadata"]["terminals"] == {"clk": [0, 4], "pll": [19, 1]}
    assert told["metadata"]["pin_offsets"] == [[[0, 0], [0, 0], [-1.5, 0.5]]]
    assert told["metadata"]["net_weights"] == [3]
