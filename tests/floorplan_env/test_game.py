import itertools
import json

import gymnasium as gym
import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents import load_agent
from floorplan_agents.advice import adviser
from floorplan_agents.anneal import AnnealPlacer
from floorplan_env.game.game import Game, Move
from floorplan_env.game.record import load_game, save_game
from floorplan_env.game.rivals import best_known, score_of

WORKED = [Move(0, 0), Move(4, 0), Move(0, 3), Move(3, 3)]


def played(design, moves, **options):
    game = Game.of(fe.load_design(design), **options)
    for move in moves:
        game.step(move)
    return game


def finished(game, agent="greedy", seconds=0.05):
    for move in adviser(load_agent(agent), seconds)(game):
        game.step(move, agent)
    return game


def awkward():
    """Fractions, a soft block, a fixed macro, a blockage and a macro that only flips."""
    macros = [
        fe.Macro("cpu", 6.3, 4.1),
        fe.Macro("ram", 5.2, 3.3, orientations=("N", "FN")),
        fe.Macro.soft("logic", 17.0, (0.5, 2.0)),
        fe.Macro("rom", 2.5, 4.5),
        fe.Macro("pll", 2, 2, fixed=fe.Position(18, 0)),
    ]
    nets = [fe.Net([fe.Pin(a.name), fe.Pin(b.name)]) for a, b in itertools.pairwise(macros)]
    return fe.Design("awkward", fe.Die(20, 16), macros, nets, blockages=[fe.Blockage(0, 14, 4, 2)])


def test_a_game_is_the_registered_environment():
    game, env = played("hard:7", []), gym.make("floorplan_env:Floorplan/Hard-v0")
    env.reset(seed=7)
    for action in np.random.default_rng(0).integers(env.action_space.n, size=12):
        _, reward, _, _, info = env.step(action)
        assert game.step(game.move_of(action)) == reward
        assert game.info["clamped"] == info["clamped"]
    assert game.placement == env.unwrapped.placement


def test_the_parts_add_up_to_the_graded_score():
    game = played("easy", [])
    for move in [Move(0, 0), Move(2, 0), Move(0, 3), Move(3, 3)]:
        game.step(move)
        parts = game.parts
        weighted = 0.5 * parts.r_overlap + parts.viability * 0.25 * (parts.r_hpwl + parts.r_area)
        assert parts.score == pytest.approx(weighted)
    assert (parts.violations, parts.viability) == (1, 0.1)
    assert parts.score == pytest.approx(fe.grade(game.design, game.placement).score)


def test_undo_and_redo():
    game = played("easy", WORKED[:2])
    before = {key: plane.copy() for key, plane in game.observation.items()}
    assert not game.redo()
    game.step(WORKED[2])
    assert game.undo()
    np.testing.assert_equal(game.observation, before)
    assert game.redo()
    assert [one.move for one in game.played] == WORKED[:3]
    while game.undo():
        pass
    assert game.parts.score == 0
    game.step(Move(1, 1))
    assert not game.redo()


@pytest.mark.parametrize("move", [Move(0.5, 0), Move(0, "1"), Move(0, 0, 2), Move(0, 0, -1)])
def test_a_bad_move_leaves_the_game_whole(move):
    game = played("easy", WORKED[:1])
    with pytest.raises(fe.FloorplanError):
        game.step(move)
    for rest in WORKED[1:]:
        game.step(rest)
    assert game.parts.score == pytest.approx(0.881090, abs=1e-6)
    with pytest.raises(fe.FloorplanError, match="new game"):
        game.step(Move(0, 0))


@pytest.mark.parametrize("design", ["hard:7", "expert:1", "soc:3", awkward()])
def test_a_saved_game_replays_and_is_a_placement(design, folder):
    game = finished(played(design, [Move(3, 2)]))
    save_game(game, "game.json", "Zoë")
    again, player = load_game("game.json")
    assert (player, again.played, again.parts) == ("Zoë", game.played, game.parts)
    placement = fe.load_placement("game.json", game.design)
    assert fe.grade(game.design, placement).score == pytest.approx(game.parts.score)


def test_the_sample_opens(samples, printed):
    game, player = load_game(samples / "game-v1.json")
    assert (player, game.hints, round(game.parts.score, 6)) == ("human", 1, 0.88109)
    assert [one.agent for one in game.played] == [None, None, None, "greedy"]
    assert printed(f"score easy {samples / 'game-v1.json'} --json")["hpwl"] == 8
    game, _ = load_game(samples / "game-v1-source.json")
    assert (game.design.name, len(game.played), game.done) == ("awkward", 2, False)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda game: game.update(design="medium"), "another design"),
        (lambda game: game.update(design="/etc/hosts"), "not a generated design"),
        (lambda game: game.update(design="gsrc:n100"), "not a generated design"),
        (lambda game: game.update(version=3), "version"),
        (lambda game: game.update(hints=-1), "hints: is -1"),
        (lambda game: game["macros"].reverse(), "keep the rows in order"),
        (lambda game: game["macros"][1].update(x=4.5), "no move leads"),
        (lambda game: game["macros"].append(game["macros"][0]), "no macro is next"),
    ],
)
def test_an_edited_game_is_refused(edit, message, samples, folder):
    game = json.loads((samples / "game-v1.json").read_text())
    edit(game)
    (folder / "game.json").write_text(json.dumps(game))
    with pytest.raises(fe.FloorplanError, match=message):
        load_game("game.json")


def test_whole_numbers_may_have_a_point(samples, folder):
    fields = json.loads((samples / "game-v1.json").read_text(), parse_int=float)
    (folder / "game.json").write_text(json.dumps(fields))
    (game, _), (sample, _) = load_game("game.json"), load_game(samples / "game-v1.json")
    assert (game.played, game.hints, game.options) == (sample.played, sample.hints, sample.options)


def test_a_claimed_score_is_not_trusted(samples, folder):
    game = json.loads((samples / "game-v1.json").read_text())
    (folder / "game.json").write_text(json.dumps(game | {"score": 1.0}))
    with pytest.warns(fe.FloorplanWarning, match="claims 1.0"):
        assert load_game("game.json")[0].parts.score < 0.9


@pytest.mark.parametrize("agent", ["random", "greedy", "pretrained", "anneal", "exact"])
@pytest.mark.parametrize("design", ["medium:3", awkward()])
def test_any_agent_finishes_a_begun_game(agent, design):
    game = finished(played(design, [Move(5, 4, 0)]), agent, 0.3)
    assert game.played[0].move == Move(5, 4, 0)
    assert fe.grade(game.design, game.placement).legal


@pytest.mark.parametrize("agent", ["greedy", "pretrained", "anneal", "exact"])
def test_an_agent_adds_no_violation_to_a_spoilt_game(agent):
    game = finished(played("medium", [Move(0, 0), Move(1, 1)]), agent, 0.3)
    assert (game.done, game.parts.violations) == (True, 1)


@pytest.mark.parametrize("pitch", [None, 0.05])
@pytest.mark.parametrize("begun", [0, 1])
def test_a_placers_packing_is_played_as_it_is(pitch, begun):
    wanted = {}

    class Watched(AnnealPlacer):
        def place(self, *arguments, **options):
            placement = super().place(*arguments, **options)
            wanted.update(placement.macros)
            return placement

    macros = [fe.Macro(f"m{index}", 2.1, 2.1 + index / 4) for index in range(9)]
    game = Game.of(fe.Design("odd", fe.Die(20.2, 20.2), macros, [], pitch=pitch), grid=20)
    if begun:
        game.step(Move(3, 3))
    for move in adviser(Watched(moves=50_000), None)(game):
        game.step(move)
    assert (game.done, game.parts.violations) == (True, 0)
    for name, at in game.placement.macros.items():
        assert (at.x, at.y) == pytest.approx((wanted[name].x, wanted[name].y), abs=0.05)


def test_rivals():
    game = played("easy", WORKED)
    assert best_known(game.design) == 0.945125
    assert best_known(fe.load_design("easy:1")) is None
    assert score_of(adviser(load_agent("anneal", moves=300_000), None), game) == 0.945125
    assert game.parts.score == pytest.approx(0.881090, abs=1e-6)
    expert = played("expert:1", [])
    assert score_of(adviser(load_agent("greedy")), expert) < best_known(expert.design) <= 1
