"""The games of `--exact` and `--refine`, played through injected events."""

import json

import numpy as np
import pygame
import pytest

import floorplan_env as fe
from floorplan_agents import load_agent
from floorplan_agents.advice import adviser
from floorplan_env.drawing import palette
from floorplan_env.envs.exact.refine_env import RefineEnv
from floorplan_env.game.exact import DesignGame, Drop, RefineGame
from floorplan_env.game.game import Game
from floorplan_env.game.record import load_game, played_on, save_game
from floorplan_env.play import keys
from support.window import Player, post, post_key

SIZE = 1_000, 760
BLOCKS = fe.Design(
    "blocks",
    fe.Die(20, 20),
    [
        fe.Macro("cpu", 6.3, 4.1),
        fe.Macro("ram", 3.7, 2.2),
        fe.Macro.soft("logic", 12, (0.5, 2)),
        fe.Macro("rom", 2, 3, orientations=("N",)),
        fe.Macro("pll", 2, 2, fixed=fe.Position(18, 18)),
    ],
    [fe.Net([fe.Pin("cpu", 1, 1), fe.Pin(name)]) for name in ("ram", "logic", "rom", "pll")],
)
CORNERS = {"cpu": (0, 0), "ram": (16, 0), "logic": (0, 16), "rom": (10, 10)}
SCATTERED = fe.Placement(BLOCKS, {name: fe.Position(*at) for name, at in CORNERS.items()})


@pytest.fixture(autouse=True)
def _files(folder):
    fe.save_design(BLOCKS, "blocks.json")
    fe.save_placement(SCATTERED, "start.json")
    pygame.display.quit()
    yield
    pygame.display.quit()


def placing(**options):
    return Player("blocks.json", SIZE, kind="exact", **options)


def refining(**options):
    return Player("blocks.json", SIZE, kind="refine", start="start.json", **options)


def hpwl(placement):
    return fe.grade(placement.design, placement).hpwl


def is_green(colour):
    red, green, blue, _ = colour
    return green > red + 40 and green > blue + 10


def test_the_ghost_shows_where_the_macro_lands_against_its_neighbour():
    player = placing()
    player.click("pick cpu")
    player.click((10, 10))
    cpu = player.game.placement.macros["cpu"]
    player.click("pick ram")
    player.press("w")
    player.hover((12.5, 10))
    beside = cpu.x + 6.3 + 3.4, 9.2
    assert is_green(player.colour(beside))
    assert list(player.game.placement.macros) == ["cpu"]
    player.click((12.5, 10))
    assert player.game.placement.macros["ram"].x == pytest.approx(cpu.x + 6.3, abs=1e-9)


def test_turning_flipping_and_reshaping():
    player = placing()
    player.click("pick logic")
    player.press("r x " + ". " * 8)
    assert "no wider" in player.session.message.text
    player.click((10, 10))
    at = player.game.placement.macros["logic"]
    assert (at.orientation, at.height / at.width) == ("FW", pytest.approx(2))
    assert at.width * at.height == pytest.approx(12)
    player.click("pick rom")
    for key, words in (("r", "turned"), ("x", "flipped"), (",", "soft block")):
        player.press(key)
        assert words in player.session.message.text


def test_undo_gives_the_macro_back_and_redo_puts_it_where_it_was():
    player = placing()
    player.press("shift+tab r")
    name = player.game.current.name
    player.click((5, 5))
    before = player.game.placement
    player.press("u")
    assert (player.game.current.name, player.game.placement.macros) == (name, {})
    player.press("y")
    assert player.game.placement == before


def test_the_tray_scrolls_to_every_macro():
    player = Player("expert:1:120", SIZE, kind="exact")
    last = f"pick {player.game.queue[-1].name}"
    assert last not in player.screen.canvas.buttons
    player.send(pygame.MOUSEMOTION, pos=(SIZE[0] - 50, 400))
    player.send(pygame.MOUSEWHEEL, y=-100)
    player.click(last)
    assert (player.game.current, player.screen.camera.zoom) == (player.game.queue[-1], 1)


@pytest.mark.parametrize("name", ["greedy", "anneal", "pretrained"])
def test_an_agent_hints_for_the_picked_macro_and_finishes_around_the_player(name):
    agent = load_agent(name, **({"moves": 2_000} if name == "anneal" else {}))
    player = placing(agents={"chosen": adviser(agent, None)})
    player.click("pick logic")
    player.press(". .")
    player.click((3, 3))
    own = player.game.placement.macros["logic"]
    player.click("pick rom")
    player.press("h")
    player.wait()
    player.press("return f")
    player.wait()
    game = player.game
    assert list(game.placement.macros)[:2] == ["logic", "rom"]
    assert [one.agent for one in game.played] == [None, None, "chosen", "chosen"]
    assert (game.placement.macros["logic"], game.hints) == (own, 1)
    assert fe.grade(BLOCKS, game.placement).legal
    assert game.merit == pytest.approx(-hpwl(game.placement) / BLOCKS.hpwl_scale)
    assert player.session.rivals["greedy"] > game.merit


def test_a_policy_of_design_v1_advises_only_in_exact_coordinates():
    class Corner:
        def __init__(self):
            self.env_options = {"action_mode": "exact"}

        def act(self, observation):
            return {"position": (1, 0)}

    game = DesignGame(BLOCKS)
    game.step(next(adviser(Corner())(game)))
    _, high = game.corners(game.played[0].move[0])
    assert high[0] == pytest.approx(20)
    with pytest.raises(fe.FloorplanError, match="--exact"):
        next(adviser(Corner())(Game.of(BLOCKS)))


def test_a_macro_with_no_room_is_red_and_its_game_still_opens():
    macros = [fe.Macro(name, 6, 6) for name in "ab"]
    game = DesignGame(fe.Design("tight", fe.Die(13, 10), macros))
    game.step((Drop("a", fe.Position(3.5, 2)),))
    move = (Drop("b", fe.Position(1, 1)),)
    assert not game.preview(move).fits
    assert game.parts.violations == 0
    game.step(move)
    save_game(game, "game.json")
    assert load_game("game.json")[0].parts == pytest.approx(game.parts)
    assert game.parts.violations == 1


def test_a_drag_is_one_step_that_pays_the_change_in_wirelength():
    player = refining(steps=5)
    player.drag((17, 1), (6, 1), release=False)
    assert player.game.placement == SCATTERED
    player.send(pygame.MOUSEBUTTONUP, pos=player.pixel((6, 1)), button=1)
    game = player.game
    assert game.placement.macros["ram"].x == pytest.approx(6.3)
    gain = (hpwl(SCATTERED) - hpwl(game.placement)) / BLOCKS.hpwl_scale
    assert (game.steps_left, game.merit) == (4, pytest.approx(gain))
    assert f"{gain:+.6f}" in player.session.message.text
    player.press("w")
    assert player.colour((9.5, 0.4)) == palette.ACTIVE.fill


def test_what_is_not_dropped_on_the_board_costs_no_step():
    player = refining()
    player.drag((17, 1), (10, 5), release=False)
    player.send(pygame.MOUSEMOTION, pos=(SIZE[0] - 50, 300))
    player.send(pygame.MOUSEBUTTONUP, pos=(SIZE[0] - 50, 300), button=1)
    player.drag((17, 1), (10, 5), release=False)
    player.press("escape")
    player.send(pygame.MOUSEBUTTONUP, pos=player.pixel((10, 5)), button=1)
    player.click((19, 19), button=3)
    player.drag((19, 19), (15, 15))
    assert (player.game.played, player.session.ghost) == ([], None)


def test_the_rule_redoes_a_group_as_the_environment_does():
    player = refining()
    player.click((1, 17))
    player.click((17, 1))
    player.click("rule")
    env = RefineEnv(design=SCATTERED, action_mode="group")
    env.reset()
    reward = env.step([env.netlist.macro_names.index(name) for name in ("logic", "ram")])[1]
    assert player.game.outcomes[0].reward == pytest.approx(reward)
    assert hpwl(player.game.placement) == pytest.approx(hpwl(env.placement))
    assert [drop.name for drop in player.moves[0]] == ["logic", "ram"]


def test_a_right_click_takes_as_many_neighbours_as_chosen():
    player = refining()
    player.press("k k k")
    player.click((17, 1), button=3)
    player.press("u k")
    alone = player.game.undone[0].move
    player.click((17, 1), button=3)
    assert [[drop.name for drop in alone], {drop.name for drop in player.moves[0]}] == [
        ["ram"],
        {"ram", "rom"},
    ]


def test_the_best_is_written_after_a_step_that_loses_and_the_budget_ends_the_game():
    player = refining(steps=2)
    player.drag((17, 1), (8, 1))
    best = player.game.placement
    player.drag((11, 11), (19, 9))
    player.drag((1, 1), (10, 10))
    player.press("e s")
    player.wait()
    assert (player.game.steps_left, hpwl(player.game.placement) > hpwl(best)) == (0, True)
    assert [fe.load_placement(path, BLOCKS) for path in player.session.written] == [best, best]


def test_the_rule_hints_and_plays_on_until_it_finds_no_gain():
    player = refining()
    player.press("h")
    player.wait()
    player.press("return f")
    player.wait()
    game = player.game
    assert all(outcome.reward > 0 for outcome in game.outcomes)
    assert hpwl(game.best) < 0.6 * hpwl(SCATTERED)
    assert "no further gain" in player.session.message.text


@pytest.mark.parametrize("begin", [placing, refining])
def test_any_keys_leave_a_game_that_saves_and_resumes(begin):
    player = begin()
    skipped = ("open", "quit", "ask", "help", "finish")
    commands = keys.COMMANDS[player.game.kind]
    names = [name for name, does in commands.items() if not does.startswith(skipped)]
    names.remove("enter")
    for name in np.random.default_rng(0).permutation(names):
        post_key(str(name))
        player.app.frame(0)
    player.press("? escape escape home tab r shift+up return s")
    resumed = Player(player.session.written[-1], (330, 300))
    assert (resumed.game.kind, len(resumed.moves)) == (player.game.kind, 1)
    assert resumed.game.parts == pytest.approx(player.game.parts)


def test_the_samples_open(samples):
    game, _ = load_game(samples / "game-v2-exact.json")
    assert (type(game), len(game.played), game.played[-1].agent) == (DesignGame, 3, "greedy")
    assert game.placement.macros["logic"].width == pytest.approx(4)
    game, _ = load_game(samples / "game-v2-refine.json")
    assert (type(game), game.steps_left, game.start) == (RefineGame, 7, SCATTERED)
    assert hpwl(fe.load_placement(samples / "game-v2-refine.json", BLOCKS)) == pytest.approx(
        hpwl(game.best)
    )
    with pytest.raises(fe.FloorplanError, match="without --refine"):
        played_on(samples / "game-v2-refine.json")


@pytest.mark.parametrize(
    ("kind", "edit", "message"),
    [
        ("exact", lambda game: game.update(kind="grid"), "kind"),
        ("exact", lambda game: game["macros"][1].update(x=1, y=1), "no move leads"),
        ("exact", lambda game: game["macros"].append(game["macros"][0]), "already placed"),
        ("exact", lambda game: game["macros"][0].update(name="pll"), "no movable macro"),
        ("exact", lambda game: game["macros"][0].pop("width"), "half a shape"),
        ("refine", lambda game: game["options"].update(steps=1), "game is over"),
        ("refine", lambda game: game.pop("start"), "start: this field is missing"),
        ("refine", lambda game: game["steps"][0]["macros"][0].update(x=1, y=1), "no move leads"),
    ],
)
def test_an_edited_game_is_refused(kind, edit, message, samples, folder):
    game = json.loads((samples / f"game-v2-{kind}.json").read_text())
    edit(game)
    (folder / "game.json").write_text(json.dumps(game))
    with pytest.raises(fe.FloorplanError, match=message):
        load_game("game.json")


def test_the_command_refines_its_start(call):
    pygame.display.init()
    for name in ["tab", "shift+up", "return"] * 5 + ["e"]:
        post_key(name)
    post(pygame.QUIT)
    status, out, _ = call("play blocks.json --refine --start start.json --steps 9")
    assert (status, out.split()[1::2]) == (0, ["blocks-placement-1.json", "blocks-game-1.json"])
    game, _ = load_game("blocks-game-1.json")
    assert (game.start, game.steps_left) == (SCATTERED, 4)
