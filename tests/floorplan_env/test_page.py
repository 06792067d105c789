"""The page, played in headless Chromium against a real server."""

import json
import re
import shutil
import time
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from playwright.sync_api import Error, expect, sync_playwright
from websockets.sync.client import connect

from floorplan_agents.advice import adviser
from floorplan_agents.baselines import GreedyPolicy
from floorplan_env import load_design
from floorplan_env.game.game import Game, Move
from floorplan_env.game.observations import Observer
from floorplan_env.game.record import load_game
from floorplan_env.game.rivals import score_of
from support.serving import serving

PHONE = {"has_touch": True, "is_mobile": True}
WORKED_CASE = [(0, 0), (4, 0), (0, 3), (3, 3)]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def url(browser):
    with serving() as url:
        yield url


@pytest.fixture(scope="module")
def window(browser):
    """One for each kind of device, as they are slow to open. The page keeps nothing across tabs."""

    @cache
    def window(**options):
        context = browser.new_context(**options)
        context.new_page()  # which keeps it open
        return context

    return window


@pytest.fixture
def tab(window):
    """Opens a visitor's tab. Script errors and breaches of the content policy fail the test."""
    pages, faults = [], []

    def tab(width=1200, height=720, **options):
        page = window(**options).new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        pages.append(page)
        return page

    yield tab
    for page in pages:
        page.close()
    assert faults == []


def settled(page):
    expect(page.locator("#scores")).to_have_attribute("aria-busy", "false")
    return page


def opened(page, address):
    page.goto(address)
    return settled(page)


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def pixel(page, x, y, side=20):
    box = page.locator("#die").bounding_box()
    return box["x"] + box["width"] * x / side, box["y"] + box["height"] * (1 - y / side)


def played(name, moves):
    game = Game.of(load_design(name))
    for move in moves:
        game.step(Move(*move))
    return game


def click_on(page, game, x, y):
    """Make the move both on the page and in `game`."""
    width, height = game.footprint(0)
    page.mouse.click(*pixel(page, x + width / 2, y + height / 2, game.columns))
    game.step(Move(x, y))


def agrees(page, game):
    expect(page.locator("#progress")).to_have_text(re.compile(f"^{len(game.played)} of"))
    expect(settled(page).locator("#score")).to_have_text(f"{game.parts.score:.4f}")


def downloaded(page, folder):
    with page.expect_download() as download:
        button(page, "Download game").click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_a_game_by_mouse_gives_a_file_that_is_scored(tab, url, folder, printed):
    page, asked = tab(), []
    page.on("request", lambda request: asked.append(request.url))
    opened(page, url)
    game = played("easy", [])
    press(page, "h h")  # one hint, asked for twice
    for x, y in WORKED_CASE:
        click_on(page, game, x, y)
    expect(page.locator("#own-score")).to_have_text("0.8811")
    greedy = score_of(adviser(GreedyPolicy()), game)
    expect(page.locator("#greedy-score")).to_have_text(f"{greedy:.4f}")
    expect(page.locator("#best-score")).to_have_text("0.9451")
    expect(page.locator("#result-words")).to_contain_text("behind greedy")
    expect(page.locator("#wires-points")).to_have_text(f"{game.parts.r_hpwl / 4:.4f}")
    expect(page.locator("#area-points")).to_have_text(f"{game.parts.r_area / 4:.4f}")

    path = downloaded(page, folder)
    assert printed(f"score easy {path} --json")["score"] == pytest.approx(0.881090, abs=1e-6)
    saved, player = load_game(path)
    assert (player, saved.hints, saved.played) == ("human", 1, game.played)
    assert [address for address in asked if not address.startswith((url, f"blob:{url}"))] == []


def test_the_ghost_warns_and_an_overlap_is_graded(tab, url):
    page = opened(tab(), url)
    page.mouse.dblclick(*pixel(page, 2, 1.5))
    agrees(page, played("easy", [(0, 0)]))
    expect(page.locator("#die")).to_have_attribute("data-ghost", "blocked")
    expect(page.locator("#ghost-outcome")).to_have_text("overlaps A")
    wire = page.locator("#live-nets path").get_attribute("d")

    page.mouse.click(*pixel(page, 11, 10.5), button="right")
    expect(page.locator("#die")).to_have_attribute("data-ghost", "free")
    expect(page.locator("#ghost-place")).to_have_text("2×5 at (10, 8)")  # noqa: RUF001
    forecast = played("easy", [(0, 0), (10, 8, 1)]).parts.score
    expect(page.locator("#ghost-outcome")).to_have_text(f"scores {forecast:.4f}")
    assert page.locator("#live-nets path").get_attribute("d") != wire

    page.mouse.click(*pixel(page, 1, 2.5))
    agrees(page, played("easy", [(0, 0), (0, 0, 1)]))
    expect(page.locator("#verdict")).to_have_text("Illegal")
    expect(page.locator("#viability")).to_contain_text("0.10")


def test_keys_alone_with_undo_redo_and_reload(tab, url):
    page = opened(tab(), url)
    corner = "Shift+ArrowLeft Shift+ArrowLeft Shift+ArrowDown Shift+ArrowDown"
    press(page, f"{corner} Enter {corner} r Shift+ArrowRight ArrowLeft")
    expect(page.get_by_role("application", name="Die")).to_be_focused()
    press(page, "Space")
    both = played("easy", [(0, 0), (4, 0, 1)])
    agrees(page, both)
    spoken = f"Placed B at 4, 0. Score {both.parts.score:.4f}. Next: C, 3 by 4"
    expect(page.get_by_role("status")).to_contain_text(spoken)
    press(page, "Control+z")
    agrees(page, played("easy", [(0, 0)]))
    page.reload()
    agrees(page, played("easy", [(0, 0)]))
    press(page, "y")
    agrees(page, both)
    expect(button(page, "Redo")).to_be_disabled()

    press(page, "m")
    expect(button(page, "Heat")).to_have_attribute("aria-pressed", "true")
    assert page.locator("#heat path").count() > 5
    press(page, "h Enter h Enter")
    expect(page.get_by_role("region", name="A legal floorplan")).to_be_focused()
    expect(page.locator("#result-hints")).to_have_text("2 hints")
    press(page, "Tab")
    expect(button(page, "Download game")).to_be_focused()
    press(page, "z")
    expect(page.locator("#result")).to_be_hidden()
    expect(page.locator("#board")).to_be_focused()


@pytest.mark.parametrize(("width", "height"), [(360, 640), (740, 340)])
def test_a_finger_drags_and_then_confirms(tab, url, width, height):
    page = opened(tab(width, height, **PHONE), url)
    screen = page.context.new_cdp_session(page)

    def drag(start, end):
        for kind, points in [("touchStart", [start]), ("touchMove", [end]), ("touchEnd", [])]:
            touches = [{"x": x, "y": y} for x, y in points]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})

    page.touchscreen.tap(*(finger := pixel(page, 14, 10)))
    expect(page.locator("#ghost-place")).to_contain_text("at (12, ")
    ghost = page.locator("#ghost .macro rect").bounding_box()
    assert ghost["y"] + ghost["height"] < finger[1] - 25
    drag(finger, (15, height - 20))
    expect(page.locator("#ghost-place")).to_contain_text("at (0, 0)")
    expect(page.locator("#progress")).to_have_text("0 of 4 placed")

    for name in ("Move right", "Move up", "Rotate", "Place"):
        expect(button(page, name)).to_be_in_viewport(ratio=1)
        button(page, name).tap()
    agrees(page, played("easy", [(1, 1, 1)]))
    expect(page.locator("#die")).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("name", ["hard", "expert:7"])
def test_heat_and_hints_are_the_engines(tab, url, name):
    """Random moves fill the die, and in Expert lead to overlaps and dead ends."""
    page, game = opened(tab(), url), played(name, [])
    first, chance = Observer(game).observation(), np.random.default_rng(0)
    script = """async ([first, moves]) => {
        const { Game } = await import("/page/game.js");
        const game = new Game((await import("/page/rules.js")).designOf(first), { moves });
        const heat = [false, true].flatMap((rotate) => game.openings(rotate));
        game.hint();
        const rows = heat.map((box) => [+box.rotate, box.y, box.x, box.score]);
        return JSON.stringify([rows, game.stuck, game.forecast]);
    }"""

    def compare():
        moves = [{"x": x, "y": y, "rotate": bool(turn)} for (x, y, turn), _ in game.played]
        rows, stuck, hinted = json.loads(page.evaluate(script, [first, moves]))
        assert stuck == game.info["dead_end"]
        mask = game.plane("action_mask").astype(bool)
        if not stuck:
            scores = np.where(mask, game.parts.score + game.plane("action_reward"), np.nan)
            heat = np.full(mask.shape, np.nan)
            for turn, y, x, score in rows:
                heat[turn, y, x] = score
            np.testing.assert_allclose(heat, scores, atol=1e-6)
            assert hinted == pytest.approx(np.nanmax(scores), abs=1e-6)

    while not game.done:
        if len(game.played) % 3 == 0 or game.info["dead_end"]:
            compare()
        game.step(game.move_of(chance.choice(np.flatnonzero(game.plane("action_mask")))))
    assert (game.parts.violations > 0) == name.startswith("expert")


def test_the_address_names_the_design(tab, url, folder):
    seed = 2**64 - 1
    page = opened(tab(permissions=("clipboard-read", "clipboard-write")), f"{url}/?task=medium")
    press(page, "h Enter")
    page.get_by_label("Seed", exact=True).fill(str(seed))
    press(page, "Enter")
    button(page, "Easy").click()
    button(page, "Copy link").click()
    expect(button(page, "Copied")).to_be_visible()
    link = page.evaluate("navigator.clipboard.readText()")
    assert link == f"{url}/?task=easy&seed={seed}"

    friend = opened(tab(), link)
    press(friend, "h Enter " * 4)
    expect(friend.locator("#best-score")).to_have_text("none")
    assert load_game(downloaded(friend, folder))[0].design.name == f"easy:{seed}"
    expect(page.locator("#progress")).to_have_text("0 of 4 placed")
    page.evaluate("history.go(-2)")
    expect(page.locator("#progress")).to_have_text("1 of 7 placed")


def test_a_bad_address_is_told_as_text(tab, url):
    page = tab()
    for query, words in [("task=<i>x</i>", "'<i>x</i>'"), ("task=easy&seed=-1", "'seed' is '-1'")]:
        page.goto(f"{url}/?{query}")
        expect(page.get_by_role("alert")).to_contain_text("The server refused this game.")
        expect(page.get_by_role("alert")).to_contain_text(words)
    button(page, "Medium").click()
    expect(page.locator("#progress")).to_have_text("0 of 7 placed")
    expect(page.get_by_role("alert")).to_be_hidden()


class Relay:
    """Stands between the page and the server, to delay or cut their conversation."""

    def __init__(self, page):
        self.up, self.holding, self.held = True, False, []
        page.route_web_socket("**/ws", self._join)

    def _join(self, near):
        self.near = near
        if not self.up:
            near.on_message(lambda _: near.close())
            return
        self.far = far = near.connect_to_server()
        near.on_message(lambda text: self.held.append(text) if self.holding else far.send(text))

    def release(self):
        self.holding = False
        self.far.send(self.held.pop())


def test_haste_and_a_lost_connection_lose_no_move(tab, url, folder):
    page, game = tab(), played("easy", [])
    relay = Relay(page)
    opened(page, url)
    relay.holding = True
    for x in (9, 12):
        page.mouse.click(*pixel(page, x, x))
    press(page, "z z y z")
    click_on(page, game, *WORKED_CASE[0])
    click_on(page, game, *WORKED_CASE[1])
    expect(page.locator("#progress")).to_have_text("2 of 4 placed")
    assert len(relay.held) == 1  # the first move, since taken back
    relay.release()
    agrees(page, game)

    relay.up = False
    relay.near.close()
    expect(page.get_by_role("alert")).to_contain_text("The connection was closed.")
    click_on(page, game, *WORKED_CASE[2])
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached.")
    click_on(page, game, *WORKED_CASE[3])
    relay.up = True
    agrees(page, game)
    expect(page.get_by_role("alert")).to_be_hidden()
    assert load_game(downloaded(page, folder))[0].played == game.played


def test_an_idle_game_resumes_with_the_next_move(tab):
    with serving(idle_seconds=0.5) as url:
        page, game = opened(tab(), url), played("easy", [])
        for x, y in WORKED_CASE[:2]:
            click_on(page, game, x, y)
            agrees(page, game)
            expect(page.get_by_role("alert")).to_contain_text("0.5 idle seconds. Your game is kept")


def test_a_full_server_is_waited_for(tab):
    with serving(clients=1) as url:
        page = tab()
        with connect(f"{url.replace('http', 'ws')}/ws", proxy=None) as other:
            other.send('{"type": "reset"}')
            other.recv()
            page.goto(url)
            expect(page.get_by_role("alert")).to_contain_text("The server is full.")
        agrees(page, played("easy", []))
        expect(page.get_by_role("alert")).to_be_hidden()


def progress(page, placed, of=4):
    expect(page.locator("#progress")).to_have_text(f"{placed} of {of} placed")
    return settled(page)


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_game_outlasts_a_reload_while_the_server_is_away(tab):
    page = tab()
    with serving() as url:
        opened(page, f"{url}/?task=hard")
        press(page, "h Enter " * 9 + "z")
        score = progress(page, 8, 12).locator("#score").inner_text()
    expect(page.get_by_role("alert")).to_contain_text("is kept")
    with page.expect_event("load"), pytest.raises(Error, match="ERR_CONNECTION_REFUSED"):
        page.reload()
    with serving(port=int(url.rpartition(":")[2])):
        with suppress(Error):  # Chromium may just be reloading its error page by itself
            page.reload()
        expect(progress(page, 8, 12).locator("#score")).to_have_text(score)
        press(page, "y h Enter h Enter h Enter")
        expect(page.locator("#result-hints")).to_have_text("12 hints")


@pytest.mark.parametrize("storage", ["allowed", "forbidden"])
def test_a_game_in_the_history_entry_alone_opens(tab, url, storage):
    page = tab()
    if storage == "forbidden":
        refusal = "{ get() { throw new DOMException('denied', 'SecurityError'); } }"
        page.add_init_script(f"Object.defineProperty(window, 'sessionStorage', {refusal})")
    page.goto(f"{url}/health")
    moves = [{"x": x, "y": y, "rotate": False} for x, y in WORKED_CASE]
    kept = {"moves": moves[:3], "undone": moves[3:], "hints": 2}
    page.evaluate("(kept) => history.replaceState(kept, '', '/?task=easy')", kept)
    page.reload()
    agrees(page, played("easy", WORKED_CASE[:3]))
    press(page, "y")
    expect(page.locator("#own-score")).to_have_text("0.8811")
    expect(page.locator("#result-hints")).to_have_text("2 hints")


@pytest.mark.parametrize(("width", "height"), [(1200, 720), (360, 640)])
def test_a_double_click_acts_once(tab, url, width, height):
    page = opened(tab(width, height), url)
    for placed in (1, 2, 3):
        button(page, "Place").dblclick()
        progress(page, placed)
    # The result moves the buttons between the two clicks. Whichever is then hit stays idle.
    page.mouse.click(*(spot := centre(button(page, "Place"))))
    expect(page.locator("#result")).to_be_visible()
    page.evaluate("document.addEventListener('click', () => { window.clicked = true; })")
    page.mouse.move(*spot)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert page.evaluate("window.clicked") is None
    progress(page, 4)

    press(page, "z")
    button(progress(page, 3), "Undo").dblclick()  # which is worth repeating
    progress(page, 1)
    button(page, "How to play").click()
    button(page, "Play").dblclick()  # with the die behind it
    progress(page, 1)


def test_a_double_tap_places_once(tab, url):
    page = opened(tab(360, 640, **PHONE), url)
    x, y = centre(button(page, "Place"))
    page.evaluate("addEventListener('mouseup', (event) => { window.taps = event.detail; })")
    screen = page.context.new_cdp_session(page)
    stamp = time.time()
    for kind, points in [("touchStart", [{"x": x, "y": y}]), ("touchEnd", [])] * 2:
        # The stamp is the browser's measure of a double tap, however slow the machine is.
        stamp += 0.05
        touch = {"type": kind, "touchPoints": points, "timestamp": stamp}
        screen.send("Input.dispatchTouchEvent", touch)
    page.wait_for_function("() => window.taps === 2")
    progress(page, 1)


def test_a_held_enter_places_once(tab, url):
    page = opened(tab(), url)
    button(page, "Place").focus()
    for _ in range(3):
        page.keyboard.down("Enter")
    progress(page, 1)


def test_a_mouse_that_crosses_the_die_does_not_aim_the_place_button(tab, url):
    page = opened(tab(), url)
    press(page, "Shift+ArrowLeft Shift+ArrowLeft Shift+ArrowDown Shift+ArrowDown ArrowUp")
    page.mouse.move(*pixel(page, 12, 11.5))
    expect(page.locator("#ghost-place")).to_contain_text("at (10, 10)")
    page.mouse.move(*centre(button(page, "Rotate")), steps=20)
    expect(page.locator("#ghost-place")).to_contain_text("at (0, 1)")
    button(page, "Rotate").click()
    button(page, "Place").click()
    agrees(page, played("easy", [(0, 1, 1)]))


@pytest.mark.parametrize(
    ("width", "height", "options"), [(360, 640, PHONE), (740, 340, PHONE), (1200, 720, {})]
)
def test_an_absent_server_leaves_no_score_and_the_die_clear(tab, url, width, height, options):
    page = tab(width, height, **options)
    relay = Relay(page)
    opened(page, url)
    parts = [page.locator("#die"), page.locator("#tools")]
    before = [part.bounding_box() for part in parts]
    relay.up = False
    relay.near.close()
    expect(page.get_by_role("alert")).to_contain_text("The connection was closed.")
    press(page, "h Enter")
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached.")
    expect(page.locator("#brief-score")).to_have_text("no score")
    expect(page.locator("#score")).not_to_contain_text("0")
    expect(page.locator("#wires-points")).to_be_hidden()
    expect(page.locator("#notice-title")).to_be_in_viewport(ratio=1)
    assert [part.bounding_box() for part in parts] == before
    notice = page.locator("#notice").bounding_box()
    for box in before:
        assert any(
            notice[start] >= box[start] + box[size] or box[start] >= notice[start] + notice[size]
            for start, size in (("x", "width"), ("y", "height"))
        )
    relay.up = True
    expect(settled(page).locator("#brief-score")).to_have_text(re.compile(r"0\.\d{4}"))
    expect(page.locator("#wires-points")).to_be_visible()


def test_hints_outlast_restart_and_back(tab, url):
    page = opened(tab(), url)
    press(page, "h Enter h Enter")
    button(page, "Restart").click()
    press(progress(page, 0), "h Enter " * 4)
    expect(page.locator("#result-hints")).to_have_text("6 hints")
    page.go_back()
    press(progress(page, 2), "Enter Enter")
    expect(page.locator("#result-hints")).to_have_text("6 hints")


def test_the_chooser_never_restarts_a_game(tab, url):
    page = opened(tab(), f"{url}/?task=easy&seed=7")
    press(page, "h Enter")
    entries = page.evaluate("history.length")
    button(page, "Easy").click()
    page.get_by_label("Seed", exact=True).fill("007")
    press(page, "Enter")
    assert progress(page, 1).evaluate("history.length") == entries
    button(page, "Medium").click()
    button(progress(page, 0, 7), "Easy").click()
    progress(page, 1)


def test_leaving_the_seeds_box_applies_it_or_drops_it(tab, url):
    page = opened(tab(), url)
    seed = page.get_by_label("Seed", exact=True)
    seed.fill("7")
    press(page, "Tab")
    expect(page).to_have_title("easy:7 · Floorplan")
    seed.fill("seven")
    press(page, "Tab")
    expect(seed).to_have_value("7")

    seed.fill("8")
    page.mouse.move(*pixel(page, 10, 10))
    page.mouse.down()
    expect(page).to_have_title("easy:8 · Floorplan")
    page.mouse.up()
    progress(page, 0)
