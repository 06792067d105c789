import json
import logging
import re
import signal
import socket
import subprocess
import sys
import threading
import traceback
from copy import copy
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import floorplan_env as fe
from floorplan_agents import evaluate, load_agent
from floorplan_agents.advice import adviser
from floorplan_agents.llm import endpoint, read_transcript
from floorplan_agents.llm.replies import UnparseableError, action_in
from floorplan_env.game.game import Game, Move
from floorplan_env.game.record import load_game
from support.chat_server import ChatServer, completion, refusal

KEY = "sk-test/4f9a+Secret"
WORKED = [json.dumps({"x": x, "y": y}) for x, y in [(0, 0), (4, 0), (0, 3), (3, 3)]]
OLD = '{"format": "floorplan-placement"}'
AT_ONCE = {"Retry-After": "0.001"}


@pytest.fixture
def server(folder, monkeypatch):
    with ChatServer() as server:
        for name in ("MODEL_OPTIONS", "FLOORPLAN_TRANSCRIPTS", *endpoint.PROVIDERS):
            monkeypatch.delenv(name, raising=False)
        named = {"API_BASE_URL": server.url, "MODEL_NAME": "tiny", "API_KEY": KEY}
        for name, value in (named | {"no_proxy": "127.0.0.1"}).items():
            monkeypatch.setenv(name, value)
        server.answers = list(WORKED)
        yield server
        server.shutdown()


def transcripts():
    return [read_transcript(path) for path in sorted(Path("runs/llm").glob("*/*.jsonl"))]


def obedient(request):
    x, y, upright = re.search(r"fits at \((\d+), (\d+)\), (not )?rotated", request.prompt).groups()
    return json.dumps({"x": int(x), "y": int(y), "rotate": not upright})


def test_place_reports_and_records_the_worked_case(server, printed, monkeypatch):
    monkeypatch.setenv("MODEL_OPTIONS", '{"temperature": 0}')
    result = printed("place easy --agent llm --json")
    assert result["score"] == pytest.approx(0.881090, abs=1e-6)
    where = Path(result["llm"].pop("transcripts"))
    assert result["llm"] == {
        "model": "tiny",
        "suggested": False,
        "replies": 4,
        "failures": 0,
        "followed": 0,
        "prompt_tokens": 400,
        "completion_tokens": 28,
    }
    first = server.requests[0]
    assert (first.path, first.headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (first.body["model"], first.body["temperature"]) == ("tiny", 0)

    settings, turns, end = read_transcript(where / "0001-easy.jsonl")
    assert settings["system"] == first.body["messages"][0]["content"]
    assert (settings["model_options"], settings["suggested"]) == ({"temperature": 0}, False)
    assert [turn["prompt"] for turn in turns] == [request.prompt for request in server.requests]
    assert [turn["text"] for turn in turns] == WORKED
    assert end == {"end": "finished", "legal": True, "score": result["score"]}
    game, player = load_game(where / "0001-easy.game.json")
    assert (game.parts.score, player) == (pytest.approx(result["score"]), "tiny")


def test_a_plain_prompt_holds_the_position_and_no_advice(server, printed):
    out = printed("place easy --agent llm")
    assert server.requests[2].prompt.splitlines()[:-1] == [
        "Canvas: 20x20.",
        "Nets: A, B; C, D.",
        "Placed: A 4x3 at (0, 0); B 5x2 at (4, 0).",
        "Later: D 2x3.",
        "Place module C (3x4).",
    ]
    assert re.search(r"suggestions +none\n.*4 received, 0 unparseable\n.*400 tokens in, 28", out)


def test_following_every_suggestion_is_greedy(server, printed):
    server.answers = [obedient]
    result = printed("eval medium --agent llm:suggested --episodes 2 --json")
    assert result["mean_score"] == evaluate("greedy", "medium", episodes=2).mean_score
    assert (result["llm"]["suggested"], result["llm"]["followed"]) == (True, 14)
    found = transcripts()
    assert [one.settings["design"] for one in found] == ["medium:0", "medium:1"]
    assert all(turn["suggestion"] == turn["move"] for one in found for turn in one.turns)
    game, player = load_game(Path(result["llm"]["transcripts"]) / "0001-medium_0.game.json")
    assert (player, game.hints) == ("tiny (suggested)", 7)
    assert "4 of 4 replies followed" in printed("eval easy --agent llm:suggested --episodes 1")


def test_a_prompt_tells_of_obstacles_and_options(server, printed):
    macros = [
        fe.Macro("ram", 5, 3, orientations=("N", "FN"), halo=(1, 1, 1, 1), fence="west"),
        fe.Macro("pll", 2, 2, fixed=fe.Position(18, 0)),
        fe.Macro("outside", 2, 2, fixed=fe.Position(30, 0)),
    ]
    design = fe.Design(
        "demo",
        fe.Die(20, 16),
        macros,
        nets=[fe.Net([fe.Pin("ram"), fe.Pin("pll")], weight=2)],
        blockages=[fe.Blockage(0, 13, 3, 3)],
        fences=[fe.Fence("west", [(0, 0, 10, 16)])],
    )
    fe.save_design(design, "demo.json")
    server.answers = ['{"x": 1, "y": 1}']
    printed("place demo.json --agent llm --grid 10 --objective hpwl")
    system, prompt = (message["content"] for message in server.requests[0].body["messages"])
    assert system.endswith("no overlap, and short wires.")
    assert prompt.splitlines()[:-1] == [
        "Canvas: 10x8.",
        "Nets: ram, pll (weight 2).",
        "Fixed pins: pll at (9.5, 0.5).",
        "Keep off: 2x2 at (0, 6); 1x1 at (9, 0); 5x8 at (5, 0).",
        "Leave 1 free cells between this module and any other.",
        "This module may not be rotated.",
        "Place module ram (3x2).",
    ]


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        ("Next to B, I think.", "no object"),
        ("", "empty"),
        (completion(None), "empty"),
        ('{"x": 3, "y": 3', "not a whole number"),
        (completion('{"x": 3, "y": 3} or rather', "length"), "cut off"),
        (lambda request: request.prompt, "no object"),
    ],
)
def test_an_unparseable_reply_is_a_failure(server, call, answer, failure):
    server.answers = [*WORKED[:3], answer, WORKED[3]]
    status, out, _ = call("place easy --agent llm:suggested --json --out placed.json")
    result = json.loads(out)
    assert (status, result["legal"], result["llm"]["failures"]) == (1, False, 1)
    assert len(server.requests) == 4
    assert list(fe.load_placement("placed.json", fe.load_design("easy")).macros) == ["A", "B", "C"]
    [(_, turns, end)] = transcripts()
    assert failure in turns[-1]["failure"]
    assert (end["end"], end["score"]) == ("unparseable", result["score"])


def test_eval_goes_on_after_a_failure(server, printed):
    server.answers = ["Pass.", obedient]
    result = printed("eval easy --agent llm:suggested --episodes 2 --json")
    assert (result["legal_rate"], result["llm"]["failures"], result["llm"]["replies"]) == (
        0.5,
        1,
        5,
    )


def test_bad_moves_stand(server, call):
    server.answers = ['{"x": 99, "y": -5, "rotate": true}']
    status, out, _ = call("place easy --agent llm --json")
    assert (status, json.loads(out)["violations"], json.loads(out)["llm"]["failures"]) == (1, 6, 0)
    assert all(turn["clamped"] for turn in transcripts()[0].turns)
    _, out, _ = call("place easy --agent llm --json --orientations flip")
    assert json.loads(out)["llm"]["failures"] == 1


def test_tokens_that_were_not_counted_are_not_zero(server, printed):
    server.answers[1] = completion(WORKED[1], usage=False)
    assert re.search("tokens +not counted", printed("place easy --agent llm"))


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ('```json\n{"x": 1, "y": 2, "rotate": true}\n```', (1, 2, True)),
        ("{'X': 1, 'Y': 2, 'rotate': True,}", (1, 2, True)),
        ("{x: 1, // beside A\n y: 2, rotated: true}", (1, 2, True)),
        ('<think>{"x": 9, "y": 9}</think>{"action": {"x": 1, "y": 2}}', (1, 2, False)),
        ('<think>{"x": 9, "y": 9}', None),
        ('{"x": 9, "y": 9} No: {"x": 1.5, "y": 2}', None),
        ('{"x": 9, "y": 9} No: {"x": 1, "y": 2', None),
        ('{"x": true, "y": NaN}', None),
        ('{"x": 1, "y": 2, "rotate": 90}', None),
        ('{"x": 1}', None),
        ('{"placed": [{"x": 1, "y": 2}]}', None),
        pytest.param('{"x": 1, "y": ' + "9" * 5000 + "}", None, id="long"),
        pytest.param('{"a":' * 2000 + "}", None, id="deep"),
    ],
)
def test_reading_replies(text, action):
    if action:
        assert action_in(text) == action
    else:
        with pytest.raises(UnparseableError):
            action_in(text)


@pytest.mark.parametrize(
    "failure", [completion("", "error"), (200, {"choices": [{"finish_reason": "error"}]}, {})]
)
def test_a_providers_error_is_retried_and_never_the_models_failure(
    server, call, printed, monkeypatch, failure
):
    monkeypatch.setattr(endpoint, "FIRST_PAUSE", 0)
    server.answers[1:1] = [failure] * 2
    result = printed("place easy --agent llm --json")
    assert (result["legal"], result["llm"]["replies"], len(server.requests)) == (True, 4, 6)
    server.answers = [failure]
    status, out, err = call("place easy --agent llm")
    assert (status, out, len(server.requests)) == (2, "", 12)
    assert "reported an error of its own" in err


@pytest.mark.parametrize("spelling", ["Authorization", "authorization"])
@pytest.mark.parametrize("key", [KEY, ""])
def test_custom_headers_for_openai_go_to_no_other_endpoint(server, monkeypatch, spelling, key):
    lines = ["X-Gateway : private", f"{spelling}: Bearer private", "content-type: text/private"]
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "\n".join(lines))
    monkeypatch.setenv("API_KEY", key)
    endpoint.Endpoint().ask("system", "prompt")
    headers = server.requests[0].headers
    assert "private" not in str(headers)
    assert headers["Authorization"] == (f"Bearer {key}" if key else None)
    assert headers["Content-Type"] == "application/json"


def test_the_client_retries_after_the_wait_it_is_told(server, printed):
    server.answers[:0] = [refusal(429, "slow down", **{"Retry-After": "0.7"})]
    server.answers[2:2] = [refusal(503, "loading", **AT_ONCE)]
    result = printed("place easy --agent llm --json")
    assert (result["legal"], result["llm"]["replies"]) == (True, 4)
    counts = [request.headers["X-Stainless-Retry-Count"] for request in server.requests]
    assert counts == ["0", "1", "0", "1", "0", "0"]
    assert server.requests[1].time - server.requests[0].time >= 0.7  # its own first wait is 0.5


@pytest.mark.parametrize(
    ("answer", "tries", "words"),
    [
        (refusal(401, "bad key"), 1, "401 (bad key); check the key in API_KEY"),
        (refusal(404, "no such model"), 1, "check MODEL_NAME (tiny)"),
        (refusal(400, "too long"), 1, "context length"),
        (refusal(429, "slow down", **AT_ONCE), 6, "check your quota"),
        ((200, "<html>Welcome</html>", {"Content-Type": "text/html"}), 1, "no chat completion"),
        ((200, "", {}), 1, "no chat completion"),
        ((200, {"choices": []}, {}), 1, "no chat completion"),
    ],
)
def test_an_endpoint_that_fails_gives_an_error_and_no_result(server, call, answer, tries, words):
    server.answers = [WORKED[0], answer]
    status, out, err = call("place easy --agent llm --json --out placed.json")
    assert (status, out, len(server.requests)) == (2, "", 1 + tries)
    assert words in err
    assert "So far: 1 received" in err
    assert not Path("placed.json").exists()
    [(_, turns, end)] = transcripts()
    assert (len(turns), end["end"], words in end["error"]) == (1, "error", True)


def test_a_dead_port_and_a_broken_answer(server, call, monkeypatch):
    monkeypatch.setattr(endpoint, "RETRIES", 0)
    server.answers = [(200, '{"choices": [', {"Content-Length": 500})]
    assert "did not answer" in call("place easy --agent llm")[2]
    with socket.socket() as held:  # ours, and nobody listens
        held.bind(("127.0.0.1", 0))
        monkeypatch.setenv("API_BASE_URL", f"http://127.0.0.1:{held.getsockname()[1]}/v1")
        status, _, err = call("eval easy --agent llm")
    assert (status, "check API_BASE_URL, and that the server runs" in err) == (2, True)


@pytest.mark.parametrize(
    "echo",
    [
        lambda said: refusal(401, f"wrong key {said}"),
        lambda said: refusal(401, "x" * 285 + said),
        lambda said: (403, json.dumps([said]).replace("/", r"\/"), {}),
        lambda said: (200, f"<p>{said}</p>", {}),
        lambda said: completion(said, said, reasoning_content=said),
    ],
)
def test_a_key_that_is_echoed_is_kept_nowhere(server, call, folder, caplog, monkeypatch, echo):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("MODEL_OPTIONS", json.dumps({"user": [KEY]}))
    server.answers = [WORKED[0], lambda request: echo(request.headers["Authorization"])]
    _, out, err = call("place easy --agent llm --json")
    with pytest.raises(fe.FloorplanError) as raised:
        next(adviser(load_agent("llm"))(Game.of(fe.load_design("easy"))))
    files = "".join(path.read_text() for path in folder.rglob("*.json*"))
    assert (files.count("[hidden]") > 2, "HTTP Request" in caplog.text) == (True, True)
    stack = "".join(traceback.format_exception(raised.value))
    assert not re.search("sk-test|4f9a", out + err + files + caplog.text + stack)


def test_credentials_in_the_url_are_sent_and_not_kept(server, call, folder, monkeypatch):
    monkeypatch.setenv(
        "API_BASE_URL", server.url.replace("//", "//me:hunter2@") + "?key=opensesame"
    )
    server.answers = [lambda r: refusal(401, f"{r.path} {r.headers['Authorization']}")]
    _, _, err = call("place easy --agent llm")
    assert "(/v1/chat/completions?key=[hidden] Basic [hidden])" in err
    assert not re.search("hunter2|opensesame", err + str(transcripts()))


def test_a_providers_key_goes_only_to_that_provider(server, printed, monkeypatch):
    keys = {"OPENAI_API_KEY": "one-key", "HF_TOKEN": "two-key", "OPENAI_ORG_ID": "org-key"}
    monkeypatch.delenv("API_KEY")
    for name, value in keys.items():
        monkeypatch.setenv(name, value)
    printed("place easy --agent llm")
    assert "Authorization" not in server.requests[0].headers
    assert not set(keys.values()) & set(server.requests[0].headers.values())
    hosts = "https://api.openai.com", "https://router.huggingface.co", "http://api.openai.com"
    chosen = [endpoint.key_name(urlsplit(url), keys) for url in (*hosts, "https://notopenai.com")]
    assert chosen == ["OPENAI_API_KEY", "HF_TOKEN", None, None]


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("API_BASE_URL", "", "API_BASE_URL is not set"),
        ("API_BASE_URL", "127.0.0.1/v1", "not an http or https URL"),
        ("MODEL_NAME", " ", "MODEL_NAME is not set"),
        ("API_KEY", "sk-test\n4f9a", "API_KEY has a character"),
        ("MODEL_OPTIONS", "temperature=0", "MODEL_OPTIONS: not a JSON object"),
        ("MODEL_OPTIONS", '{"stream": true}', "sets 'stream' itself"),
        ("FLOORPLAN_TRANSCRIPTS", __file__, "set FLOORPLAN_TRANSCRIPTS to another"),
    ],
)
def test_bad_settings_are_refused_before_any_request(server, call, monkeypatch, name, value, words):
    monkeypatch.setenv(name, value)
    status, _, err = call("place easy --agent llm")
    assert (status, words in err, "4f9a" in err, server.requests) == (2, True, False, [])


def test_a_missing_extra_names_the_install_command(server, call, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    monkeypatch.delitem(sys.modules, endpoint.__name__)
    status, _, err = call("place easy --agent llm")
    assert (status, 'pip install "floorplan-env[llm]"' in err) == (2, True)


def test_the_model_advises_a_begun_game_and_is_not_corrected(server):
    game = Game.of(fe.load_design("easy"))
    game.step(Move(0, 0))
    advise = adviser(load_agent("llm"))
    server.answers = ['{"x": 1, "y": 1, "rotate": true}', WORKED[1], "Hmm.", *WORKED[1:]]
    assert next(advise(game)) == Move(1, 1, 1)
    assert (len(server.requests), len(game.played), game.allows(Move(1, 1, 1))) == (1, 1, False)
    with pytest.raises(fe.FloorplanError, match="the reply of tiny is no move"):
        list(advise(game))
    assert list(advise(game)) == [Move(4, 0), Move(0, 3), Move(3, 3)]
    ends = [(one.settings["begun_at"], one.end["end"]) for one in transcripts()]
    assert ends == [(1, "interrupted"), (1, "unparseable"), (1, "finished")]


def test_ctrl_c_keeps_the_transcript_and_the_old_file(server, call):
    Path("placed.json").write_text(OLD)
    main, released = threading.get_ident(), threading.Event()

    def interrupt(_):
        signal.pthread_kill(main, signal.SIGINT)
        released.wait(60)

    server.answers[2] = interrupt
    status, _, err = call("place easy --agent llm --out placed.json")
    released.set()
    assert (status, Path("placed.json").read_text()) == (130, OLD)
    assert "So far: 2 received, 0 unparseable; 200 tokens in, 14 out" in err
    [(_, turns, end)] = transcripts()
    assert (len(turns), end["end"]) == (2, "interrupted")


def test_processes_keep_their_own_transcripts_even_if_killed(server):
    command = [sys.executable, "-m", "floorplan_cli", "place", "easy", "--agent", "llm:suggested"]

    def kill(_):
        other.kill()

    server.answers = [obedient, obedient, kill, obedient]
    with subprocess.Popen(command) as other:
        assert other.wait(120) != 0
    load_agent("llm:suggested").place(fe.load_design("easy"))
    found = sorted(transcripts(), key=lambda one: len(one.turns))
    assert [(len(one.turns), bool(one.end)) for one in found] == [(2, False), (4, True)]


def test_copies_of_one_agent_never_share_a_file(server):
    agent = load_agent("llm:suggested")
    forked = copy(agent)  # as a child process has it: the same folder, and the same next number
    forked._transcripts = copy(agent._transcripts)
    forked._transcripts._numbers = iter(range(1, 9))
    server.answers = [obedient]
    for one in (agent, forked):
        one.place(fe.load_design("easy"))
    assert [len(one.turns) for one in transcripts()] == [4, 4]


def test_the_sample_transcript_opens(samples):
    settings, turns, end = read_transcript(samples / "transcript-v1.jsonl")
    assert (settings["design"], settings["model"], settings["suggested"]) == ("easy", "tiny", True)
    assert [turn["macro"] for turn in turns] == ["A", "B", "C"]
    assert (turns[1]["move"], turns[1]["clamped"]) == ({"x": 99, "y": 0, "rotate": True}, True)
    assert ("move" in turns[2], "failure" in turns[2]) == (False, True)
    assert (end["end"], end["legal"]) == ("unparseable", False)


def test_a_cut_transcript_opens_and_a_damaged_one_does_not(samples, folder):
    text, path = (samples / "transcript-v1.jsonl").read_text(), folder / "copy.jsonl"
    path.write_text(text[:-20])
    _, turns, end = read_transcript(path)
    assert (len(turns), end) == (3, None)
    for damaged, words in [
        ("", '"format" is missing'),
        (text.replace('"version": 1', '"version": 2'), "upgrade"),
        (text.replace('{"turn": 1', "{turn"), "line 3"),
    ]:
        path.write_text(damaged)
        with pytest.raises(fe.FloorplanError, match=words):
            read_transcript(path)


@pytest.mark.parametrize("stall", ["silent", "busy"])
def test_the_episode_ends_with_its_seconds(server, call, monkeypatch, stall):
    clock, released, asking = [0.0], threading.Event(), []
    monkeypatch.setattr("floorplan_agents.deadline.perf_counter", lambda: clock[0])

    def late(request):
        clock[0] = 100.0
        released.wait(60)
        return WORKED[2] if stall == "silent" else refusal(429, "busy", **AT_ONCE)

    def thread(**options):
        asking.append(threading.Thread(**options))
        return asking[-1]

    monkeypatch.setattr(endpoint, "Thread", thread)
    monkeypatch.setattr(endpoint, "RETRIES", 1)
    server.answers = [*WORKED[:2], late]
    status, out, _ = call("place easy --agent llm --seconds 50 --json")
    released.set()
    asking[-1].join()
    result = json.loads(out)
    assert (status, result["violations"], result["llm"]["replies"]) == (1, 2, 2)
    assert transcripts()[0].end["end"] == "out_of_time"
    assert len(server.requests) == 3
