"""The window, played through injected events and judged by its pixels."""

import json
import os
import random
import subprocess
import sys
import threading
from dataclasses import replace

import pygame
import pytest

import floorplan_env as fe
from floorplan_agents import evaluate, load_agent
from floorplan_agents.advice import adviser
from floorplan_env.drawing import palette
from floorplan_env.game.game import Move
from floorplan_env.game.record import load_game
from floorplan_env.play import keys, pen
from support.window import Player, post, post_key

WORKED = [Move(0, 0), Move(4, 0), Move(0, 3), Move(3, 3)]
CENTRES = [(2, 1.5), (6.5, 1), (1.5, 5), (4, 4.5)]


@pytest.fixture(autouse=True)
def _display(folder):
    pygame.display.quit()
    yield
    pygame.display.quit()


def long_game():
    player = Player("hard:7")
    player.press("return " * 6)
    return player


def saved(folder):
    return {path.name: len(load_game(path)[0].played) for path in folder.glob("*.json")}


def test_the_worked_case_by_mouse():
    player = Player("easy")
    for centre in CENTRES:
        player.click(centre)
    player.wait()
    assert player.moves == WORKED
    assert player.game.parts.score == pytest.approx(0.881090, abs=1e-6)
    greedy = evaluate("greedy", "easy", reference=True, episodes=1).mean_score
    assert player.session.rivals == pytest.approx({"greedy": greedy, "best known": 0.945125})


def test_a_window_opens_after_pygame_has_quit():
    Player("easy")
    pygame.quit()
    pen.text_image.cache_clear()
    Player("easy")
    assert pen.text_image.cache_info().currsize


def test_a_double_click_places_once():
    player = Player("easy")
    at = player.pixel(CENTRES[0])
    for clicks in (1, 2):
        post(pygame.MOUSEBUTTONDOWN, pos=at, button=1, clicks=clicks)
        player.send(pygame.MOUSEBUTTONUP, pos=at, button=1, clicks=clicks)
    assert player.moves == WORKED[:1]


def test_the_worked_case_by_keyboard():
    player = Player("easy")
    corner = "shift+left shift+left shift+down shift+down"
    player.press(f"return {corner} shift+right left space {corner} up up up return")
    player.press(f"{corner} r r up up up right right right return")
    assert player.moves == WORKED


def test_the_ghost_is_green_where_it_fits_and_red_where_not():
    player = Player("easy")
    player.click(CENTRES[0])
    player.hover((10.5, 10))
    red, green, *_ = player.colour((9.5, 10.7))
    assert green > red + 40
    player.hover((4.5, 2))
    red, green, *_ = player.colour((5.5, 2.7))
    assert red > green + 40
    player.click((4.5, 2))
    assert (player.game.parts.violations, player.session.message.is_error) == (1, True)
    player.hover((15, 15))
    assert player.colour((1, 2.5)) == palette.OFFENDER.fill


def test_the_ghosts_net_follows_it():
    player = Player("easy")
    player.click(CENTRES[0])

    def wire_near(point):
        x, y = player.pixel(point)
        patch = pygame.surfarray.array3d(pygame.display.get_surface())[x - 3 : x + 4, y - 3 : y + 4]
        return (patch[..., 0].astype(int) - patch[..., 2] > 100).any()

    player.hover((14.5, 12))
    assert (wire_near((8.25, 6.75)), wire_near((2.25, 8.25))) == (True, False)
    player.hover((2.5, 15))
    assert (wire_near((8.25, 6.75)), wire_near((2.25, 8.25))) == (False, True)


def test_rotating_undoing_and_redoing():
    player = Player("easy")
    player.click((10.5, 10), button=3)
    player.click((10.5, 10))
    assert player.moves == [Move(9, 8, 1)]
    player.press("return ctrl+z")
    assert len(player.moves) == 1
    player.press("u u")
    assert (player.moves, player.session.ghost) == ([], Move(9, 8, 1))
    player.click("redo")
    assert player.moves == [Move(9, 8, 1)]
    player.press("end")
    assert len(player.moves) == 2


def test_the_heat_map_is_darkest_where_wires_are_shortest():
    player = Player("easy")
    player.click((10, 10.5))
    player.hover((3, 18))
    plain = player.picture()
    player.press("m")
    assert (
        sum(player.colour((10.5, 7)))
        < sum(player.colour((10.5, 4)))
        < sum(player.colour((16.5, 2)))
    )
    player.press("m")
    assert player.picture() == plain


def test_zooming_holds_the_point_under_the_mouse_and_a_drag_places_nothing():
    player = Player("hard")
    at, scale = player.pixel((12, 12.5)), player.screen.camera.scale
    player.hover((12, 12.5))
    player.send(pygame.MOUSEWHEEL, y=5)
    assert player.screen.camera.scale > 2 * scale
    assert player.pixel((12, 12.5)) == pytest.approx(at, abs=2)
    x, y = player.pixel((12, 12.5))
    player.send(pygame.MOUSEBUTTONDOWN, pos=at, button=1)
    player.send(pygame.MOUSEMOTION, pos=(at[0] + 50, at[1] - 30))
    player.send(pygame.MOUSEBUTTONUP, pos=(at[0] + 50, at[1] - 30), button=1)
    assert (player.moves, player.pixel((12, 12.5))) == ([], (x + 50, y - 30))
    player.click((12, 12.5))
    assert player.moves == [Move(8, 10)]
    player.press("0")
    assert player.screen.camera.scale == scale


def test_a_hint_and_a_finish_are_recorded():
    player = Player("medium:3")
    player.press("right up return h")
    player.wait()
    advised = next(adviser(load_agent("greedy"))(player.game))
    assert (player.session.ghost, player.game.hints, len(player.moves)) == (advised, 1, 1)
    player.press("return f")
    player.wait()
    assert [one.agent for one in player.game.played] == [None, None, *["greedy"] * 5]
    assert fe.grade(player.game.design, player.game.placement).legal


def test_the_window_goes_on_while_an_agent_thinks_and_its_late_answer_is_dropped():
    asked, free = threading.Event(), threading.Event()

    def slow(game):
        asked.set()
        free.wait(60)
        yield Move(9, 9)

    player = Player("easy", agents={"slow": slow})
    player.press("f")
    assert asked.wait(60)
    player.press("+")
    assert (player.session.activity, player.screen.camera.zoom > 1) == ("Asking slow", True)
    player.press("escape return")
    free.set()
    player.press("h")  # it waits for the abandoned question to end
    player.wait()
    assert (player.moves, player.session.ghost) == ([Move(0, 0)], Move(9, 9))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (sys.exit, "SystemExit"),
        (lambda: Move(0, 0, 9), "turn"),
    ],
)
def test_a_failing_agent_gives_a_message(fault, words):
    def broken(game):
        yield Move(0, 0)
        yield fault()

    player = Player("easy", agents={"broken": broken})
    player.press("f")
    player.wait()
    assert player.session.message.is_error
    assert words in player.session.message.text
    player.press("a f")
    player.wait()
    assert [one.agent for one in player.game.played] == ["broken", *["greedy"] * 3]


def test_tiers_and_seeds():
    player = Player("easy", order="area")
    for key, name in [
        ("3", "hard"),
        ("n", "hard:0"),
        ("n", "hard:1"),
        ("4", "expert"),
        ("b", "expert"),
    ]:
        player.press(key)
        player.wait()
        assert (player.game.design.name, player.game.options["order"]) == (name, "area")
    player.open("expert:7:20")
    player.press("n")
    player.wait()
    assert player.game.design == fe.load_design("expert:8:20")
    player.press("return")
    player.open("nowhere.json")
    assert "nowhere.json" in player.session.message.text
    assert (player.game.design.name, len(player.moves)) == ("expert:8:20", 1)


def test_saving_replaces_only_the_same_game_with_fewer_moves(folder):
    (folder / "hard-7-game-1.json").write_text("somebody's")
    player = long_game()
    player.press("s return s")
    assert (folder / "hard-7-game-1.json").read_text() == "somebody's"
    (folder / "hard-7-game-1.json").rename("kept")
    assert saved(folder) == {"hard-7-game-2.json": 7}
    player.press("u u s")
    assert saved(folder) == {"hard-7-game-1.json": 5, "hard-7-game-2.json": 7}
    (folder / "hard-7-game-1.json").write_text((folder / "hard-7-game-2.json").read_text())
    player.press("y s")
    assert saved(folder) == {
        "hard-7-game-1.json": 7,
        "hard-7-game-2.json": 7,
        "hard-7-game-3.json": 6,
    }


def test_leaving_a_long_game_asks_first(folder):
    player = long_game()
    player.press("1")
    player.wait()
    player.press("escape")
    post(pygame.WINDOWCLOSE)
    player.send(pygame.QUIT)
    player.click("cancel")
    assert (len(player.moves), player.session.closed, saved(folder)) == (6, False, {})
    player.press("home 2")
    player.wait()
    player.press("return")
    assert (player.game.design.name, saved(folder)) == ("medium", {"hard-7-game-1.json": 6})
    player.press("return " * 5 + "q d")
    player.session.close()
    assert (player.session.closed, len(saved(folder))) == (True, 1)


def test_a_game_stays_open_until_it_can_be_saved(folder, monkeypatch):
    player = long_game()
    (folder / "file").touch()
    player.session._saves._folder = player.session._folder = folder / "file" / "games"
    monkeypatch.setenv("FLOORPLAN_CACHE", str(folder / "file"))
    player.press("q return")
    assert not player.session.closed
    assert "not saved" in player.session.message.text
    monkeypatch.setenv("FLOORPLAN_CACHE", str(folder / "cache"))
    player.press("return")
    assert (player.session.closed, saved(folder / "cache/games")) == (
        True,
        {"hard-7-game-1.json": 6},
    )


def test_replaying_shows_each_move_and_a_click_only_pauses(samples):
    player = Player("hard")
    player.send(pygame.DROPFILE, file=str(samples / "game-v1.json"))
    player.wait()
    player.press("p")
    for count in range(2):
        assert player.moves == WORKED[:count]
        player.app.frame(0.61)
    player.click((15, 15))
    player.app.frame(5)
    assert player.moves == WORKED[:2]
    player.press("p")
    player.wait()
    assert player.moves == WORKED


def test_playing_on_keeps_the_credit_for_anothers_moves(samples, folder):
    game = json.loads((samples / "game-v1.json").read_text())
    (folder / "theirs.json").write_text(json.dumps(game | {"player": "llm"}))
    Player("theirs.json").press("u return s")
    assert [one.agent for one in load_game("easy-game-1.json")[0].played] == [*["llm"] * 3, None]


def fenced(folder):
    macros = [
        fe.Macro("cpu/核", 6.3, 4.1, halo=0.5),
        fe.Macro("ram", 5.2, 3.3, orientations=("W",), fence="right"),
        fe.Macro.soft("logic", 17.0, (0.5, 2.0)),
        fe.Macro("pll", 4, 4, fixed=fe.Position(0, 6)),
    ]
    design = fe.Design(
        "../a b",
        fe.Die(20, 16),
        macros,
        [fe.Net([fe.Pin("clk"), fe.Pin("ram", 1, 1), fe.Pin("logic")])],
        terminals=[fe.Terminal("clk", 8, 17)],
        blockages=[fe.Blockage(0, 12, 4, 4)],
        fences=[fe.Fence("right", [(12, 0, 8, 16)])],
    )
    fe.save_design(design, folder / "fenced.json")
    fe.save_design(replace(design, nets=()), folder / "unwired.json")
    return "fenced.json"


def test_fixed_macros_blockages_terminals_and_fences_are_drawn(folder):
    player = Player(fenced(folder))
    assert player.colour((3.5, 9.5)) == palette.FIXED.fill
    assert player.colour((2, 14)) in palette.BLOCKAGE[:2]
    assert player.colour((8, 17)) == palette.INK
    assert player.colour((16, 8)) == palette.FENCE.fill
    player.press("return return return s")
    assert fe.grade(player.game.design, load_game("a-b-game-1.json")[0].placement).legal


@pytest.mark.parametrize("name", ["mcnc:ami33", "lefdef:macro_only"])
def test_real_designs(name, data, monkeypatch):
    monkeypatch.setenv("FLOORPLAN_DATA", str(data))
    player = Player(name)
    player.press("m return f")
    player.wait()
    result = fe.grade(player.game.design, player.game.placement)
    assert (player.game.done, player.game.parts.score) == (True, pytest.approx(result.score))


@pytest.mark.parametrize("size", [(1, 1), (90, 700), (700, 40), (330, 300), (2_000, 1_200)])
def test_any_keys_in_any_window_leave_a_game_that_grades_as_it_says(size, folder):
    fenced(folder)
    player = Player("unwired.json" if size[0] == 90 else "fenced.json")
    pygame.display.set_mode(size, pygame.RESIZABLE)
    player.send(pygame.WINDOWRESIZED)
    commands = keys.COMMANDS["grid"]
    names = [name for name, does in commands.items() if not does.startswith(("open", "quit"))]
    names.remove("enter")
    random.Random(size[0]).shuffle(names)
    for name in names[: 15 if size[0] > 1_000 else None]:
        player.press(name if name not in ("o", "ctrl+o", "?", "/", "f1") else f"{name} escape")
    player.press("escape f")
    player.wait()
    result = fe.grade(player.game.design, player.game.placement)
    assert player.game.parts.score == pytest.approx(result.score)


def test_the_help_covers_the_game_until_any_key_is_pressed():
    player = Player("easy")
    plain = player.picture()
    player.press("?")
    assert player.picture() != plain
    player.press("return")
    assert (player.picture(), player.moves) == (plain, [])


def test_the_command_saves_a_long_game_when_the_system_ends_it(call, folder):
    pygame.display.init()
    for _ in range(5):
        post_key("return")
    post(pygame.QUIT)
    status, out, err = call("play hard:7 --agent greedy --orientations all --saves games")
    assert (status, out.split()) == (0, ["saved", "games/hard-7-game-1.json"])
    assert "SDL_VIDEODRIVER" in err
    game, _ = load_game("games/hard-7-game-1.json")
    assert (len(game.played), game.options["orientations"]) == (5, "all")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("hard --replay", "not a saved game"),
        ("hard --agent gredy", "did you mean 'greedy'"),
        ("hard --seconds 0", "seconds"),
        ("{samples}/game-v1.json --grid 10", "leave out --grid"),
        ("--saves {samples}/game-v1.json", "is a file"),
        ("hard --exact --refine", "leave one out"),
        ("hard --exact --grid 10", "takes no --grid"),
        ("hard --refine --agent greedy", "takes no --agent"),
        ("hard --start x.json", "add --refine"),
        ("hard --refine --steps 0", "steps"),
        ("hard --exact --objective tidy", "objective"),
        ("{samples}/game-v1.json --refine", "the game as --start"),
    ],
)
def test_bad_input(arguments, words, call, samples):
    status, _, err = call("play " + arguments.format(samples=samples))
    assert (status, words in err) == (2, True)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_it_points_to_serve():
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "SDL_VIDEODRIVER")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    command = [sys.executable, "-m", "floorplan_cli", "play"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (2, "")
    assert "floorplan serve" in done.stderr
    assert len(done.stderr.splitlines()) == 1
