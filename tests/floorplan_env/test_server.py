"""Episodes, as clients play them."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import requests

import floorplan_env as fe
from floorplan_agents.advice import adviser
from floorplan_agents.baselines import GreedyPolicy
from floorplan_env.game.game import Game, Move
from floorplan_env.game.observations import Observer
from floorplan_env.model.tiers import TIERS
from support.serving import ask, connected, serving, suggested

WORKED = [(0, 0), (4, 0), (0, 3), (3, 3)]


@pytest.fixture(scope="module")
def url():
    with serving() as url:
        yield url


@pytest.mark.parametrize("suffix", ["", "/ws"])
def test_openenv_client_plays_the_worked_case(url, suffix):
    from openenv import GenericEnvClient

    with GenericEnvClient(url + suffix).sync() as env:
        first = env.reset(task="easy", episode_id="mine")
        results = [env.step({"x": x, "y": y, "rotate": False}) for x, y in WORKED]
        state = env.state()
    assert first.observation == Observer(Game.of(fe.load_design("easy"))).observation()
    assert [result.done for result in results] == [False, False, False, True]
    assert sum(result.reward for result in results) == pytest.approx(0.881090, abs=1e-6)
    assert results[-1].observation["message"].endswith("FINAL_SCORE: 0.8811")
    assert results[-1].metadata["score"]["hpwl"] == 8
    told = results[-1].observation["metadata"]
    assert sum(map(sum, told.pop("occupancy"))) == 40
    assert told == results[-1].metadata
    assert state == {
        "episode_id": "mine",
        "step_count": 4,
        "task_name": "easy",
        "placed_count": 4,
        "total_overlap_count": 0,
        "current_bounding_area": 63,
        "current_wirelength": 8,
    }


@pytest.mark.parametrize("task", TIERS)
def test_one_connection_plays_the_designs_that_the_library_names(url, task):
    with connected(url) as socket:
        for seed in (7, None, 2**64 - 1):
            game = Game.of(fe.load_design(task if seed is None else f"{task}:{seed}"))
            result = ask(socket, "reset", {"task": task, "seed": seed})
            while not result["done"]:
                move = suggested(result)
                reward = game.step(Move(move["x"], move["y"], int(move["rotate"])))
                result = ask(socket, "step", move)
                assert result["reward"] == pytest.approx(reward)
            assert result["observation"] == Observer(game).observation()


def test_64_clients_play_apart_and_the_next_is_refused():
    with serving() as url, ExitStack() as stack:
        sockets = [stack.enter_context(connected(url)) for _ in range(64)]
        games = [Game.of(fe.load_design(f"easy:{seed % 4}")) for seed in range(64)]
        for seed, socket in enumerate(sockets):
            ask(socket, "reset", {"task": "easy", "seed": seed % 4})
        with connected(url) as late:
            refusal = json.loads(late.recv(30))["data"]
        assert (refusal["code"], "64/64" in refusal["message"]) == ("CAPACITY_REACHED", True)

        for turn in range(4):
            for index, (socket, game) in enumerate(zip(sockets, games, strict=True)):
                x, y = index % 8 + 3 * turn, index // 8
                socket.send(json.dumps({"type": "step", "data": {"x": x, "y": y}}))
                game.step(Move(x, y))
            for socket, game in zip(sockets, games, strict=True):
                assert (
                    json.loads(socket.recv(30))["data"]["observation"]
                    == Observer(game).observation()
                )


def reset(data):
    return json.dumps({"type": "reset", "data": data})


def step(data):
    return json.dumps({"type": "step", "data": data})


BAD = [
    (reset({"task": "harder"}), "'easy', 'medium', 'hard' or 'expert'"),
    (reset({"task": "expert:7:20000"}), "'task' is 'expert:7:20000'"),
    (reset({"task": ["easy"]}), "'task' is ['easy']"),
    (reset({"tsak": "easy"}), "'tsak' is not a known field"),
    *((reset({"seed": seed}), "'seed' is") for seed in (-1, 2**64, 1.5, "seven", True)),
    (reset({"episode_id": 5}), "'episode_id' is 5"),
    (reset("easy"), "'data' is 'easy'"),
    ('{"type": "state", "data": {"x": 0}}', "'x' is not a known field"),
    (step({"x": 1}), "'y' is missing"),
    *((step({"x": x, "y": 0}), "'x' is") for x in ("one", "1.5", 1.5, None, True, float("nan"))),
    (step({"x": 0, "y": 0, "rotate": 90}), "'rotate' is 90"),
    (step({"x": 0, "y": 0, "z" * 9_000: 0}), "is not a known field"),
    ('{"type": "step"}', "'data' is missing"),
    ('{"type": "mcp", "data": {}}', "none of reset, step"),
    ("[]", "should be an object"),
    *((text, "not JSON") for text in ("", "{", "[" * 9_000, reset({"task": "\ud800"}))),
    (b"{}", "binary"),
]


def test_bad_messages_get_a_clear_error_and_leave_the_episode_whole(url):
    with connected(url) as socket:
        assert "send a reset first" in ask(socket, "step", {"x": 0, "y": 0})["message"]
        ask(socket, "reset", {})
        for x, y in WORKED:
            for message, words in BAD:
                socket.send(message)
                reply = json.loads(socket.recv(30))
                assert reply["type"] == "error", message
                assert words in reply["data"]["message"]
                assert len(reply["data"]["message"]) < 300
            result = ask(socket, "step", {"x": x, "y": y})
        assert result["observation"]["message"].endswith("FINAL_SCORE: 0.8811")
        assert "has ended" in ask(socket, "step", {"x": 0, "y": 0})["message"]
        assert ask(socket, "state")["placed_count"] == 4


def test_loose_spellings_mean_what_they_say(url):
    game = Game.of(fe.load_design("hard:7"))
    with connected(url) as socket:
        for empty in ('{"type": "reset"}', reset(None), reset({}), reset({"task": None})):
            socket.send(empty)
            assert json.loads(socket.recv(30))["data"]["metadata"]["design"] == "easy"
        ask(socket, "reset", {"task": "Hard", "seed": "7"})
        for x, rotate, turn in [(3.0, 1, 1), ("13", 0, 0), ("23.0", "false", 0), (30, "true", 1)]:
            game.step(Move(int(float(x)), 0, turn))
            result = ask(socket, "step", {"x": x, "y": 0, "rotate": rotate})
            assert result["observation"] == Observer(game).observation()
        assert ask(socket, "state", {})["task_name"] == "hard"
    shown = requests.post(f"{url}/reset", json={"task": "HARD", "seed": 7.0}).json()
    assert shown["observation"]["metadata"]["design"] == "hard:7"
    assert requests.post(f"{url}/reset").json()["observation"]["metadata"]["design"] == "easy"
    assert requests.post(f"{url}/reset", json={"seed": True}).status_code == 422
    assert requests.get(f"{url}/rivals?task=Easy").json()["best_known"] == 0.945125


def test_a_move_far_off_the_canvas_is_pulled_back(url):
    with connected(url) as socket:
        ask(socket, "reset", {})
        placed = ask(socket, "step", {"x": 10**30, "y": -(10**30)})["observation"]["placed_modules"]
    assert (placed[0]["x"], placed[0]["y"]) == (16, 0)


def test_a_task_is_never_a_file(url, tmp_path):
    fe.save_design(fe.load_design("easy"), path := tmp_path / "design.json")
    for task in (str(path), path.as_uri(), f"{url}/health", "soc:7"):
        with connected(url) as socket:
            assert ask(socket, "reset", {"task": task})["code"] == "VALIDATION_ERROR"
        assert requests.post(f"{url}/reset", json={"task": task}).status_code == 422
        assert requests.get(f"{url}/rivals", {"task": task}).status_code == 422


def test_http_shows_a_design_and_keeps_no_episode(url):
    shown = requests.post(f"{url}/reset", json={"task": "hard", "seed": 7}).json()
    assert shown["observation"] == Observer(Game.of(fe.load_design("hard:7"))).observation()
    refused = requests.post(f"{url}/step", json={"action": {"x": 0, "y": 0}})
    assert (refused.status_code, "/ws" in refused.json()["detail"]) == (409, True)
    for body in ('{"seed": -1}', '{"seed": NaN}', '{"self": 1}', '{"task": "\\ud800"}', "[]", "{"):
        refused = requests.post(f"{url}/reset", body, headers={"content-type": "application/json"})
        assert (refused.status_code, type(refused.json()["detail"])) == (422, str), body


def test_rivals(url):
    def rivals(query):
        return requests.get(f"{url}/rivals?{query}").json()

    with connected(url) as socket:
        result = ask(socket, "reset", {"task": "hard", "seed": 7})
        while not result["done"]:
            result = ask(socket, "step", suggested(result))
    greedy = result["metadata"]["score"]["score"]
    assert rivals("task=hard&seed=7") == {"greedy": pytest.approx(greedy), "best_known": None}
    assert rivals("task=easy")["best_known"] == 0.945125
    expert = rivals("task=expert&seed=1")
    assert expert["greedy"] < expert["best_known"] < 1
    assert "'seed' is '-1'" in rivals("task=hard&seed=-1")["detail"]
    assert rivals("seed=1") == {"detail": "'task' is missing"}


def test_clients_play_while_a_rival_thinks():
    thinking, enough = threading.Event(), threading.Event()

    def slow(game):
        thinking.set()
        enough.wait(60)
        yield from adviser(GreedyPolicy())(game)

    with serving(slow) as url, ThreadPoolExecutor(1) as pool, connected(url) as socket:
        asked = pool.submit(requests.get, f"{url}/rivals?task=easy")
        assert thinking.wait(30)
        assert ask(socket, "reset", {})["done"] is False
        assert not asked.done()
        enough.set()
        assert asked.result().ok


def test_openenv_finds_the_server_and_its_manifest_valid(url):
    from openenv.cli.__main__ import app
    from typer.testing import CliRunner

    from support.paths import ROOT

    for arguments in (["--url", url], [str(ROOT), "--level", "static", "--skip-build"]):
        result = CliRunner().invoke(app, ["validate", *arguments])
        assert (result.exit_code, "Verdict: PASS" in result.output) == (0, True), result.output
