"""What the server refuses, how it frees places, and its commands."""

import gc
import json
import signal
import socket as sockets
import sys
import time
from contextlib import contextmanager, suppress

import pytest
import requests
from websockets.exceptions import ConnectionClosed, InvalidStatus

from floorplan_bench.speed import load
from floorplan_env.game.game import Game
from floorplan_env.server.settings import MAX_MESSAGE_BYTES
from support.serving import ask, connected, raw, serving


@pytest.fixture(scope="module")
def url():
    with serving(allowed_hosts=("Lab.test",)) as url:
        yield url


def wait_for_a_place(url):
    for _ in range(1_000):
        with connected(url) as socket, suppress(ConnectionClosed):
            if "observation" in ask(socket, "reset", {}):
                return True
        time.sleep(0.03)
    return False


def test_a_dropped_client_frees_its_place():
    with serving(clients=1) as url, connected(url) as dropped:
        ask(dropped, "reset", {})
        with connected(url) as late:
            assert "CAPACITY_REACHED" in late.recv(30)
        dropped.socket.shutdown(sockets.SHUT_RDWR)
        assert wait_for_a_place(url)


def test_an_idle_client_is_told_and_frees_its_place():
    with serving(clients=1, idle_seconds=0.2) as url, connected(url) as idle:
        assert "0.2 idle seconds" in json.loads(idle.recv(30))["data"]["message"]
        with pytest.raises(ConnectionClosed, match="1001"):
            idle.recv(30)
        assert wait_for_a_place(url)


def test_every_message_renews_a_place():
    with serving(idle_seconds=1.5) as url, connected(url) as busy:
        for _ in range(18):
            assert "observation" in ask(busy, "reset", {})
            time.sleep(0.1)


def test_a_client_that_stops_reading_frees_its_place():
    with serving(clients=1, idle_seconds=0.3) as url:
        line = raw(url)
        line.setsockopt(sockets.SOL_SOCKET, sockets.SO_RCVBUF, 4_096)
        with connected(url, sock=line, max_queue=1, close_timeout=0) as deaf:
            for _ in range(600):  # 15 MB of replies
                deaf.send('{"type": "reset", "data": {"task": "expert"}}')
            assert wait_for_a_place(url)


def test_mcp_takes_no_place():
    with serving(clients=1) as url:
        request = {"jsonrpc": "2.0", "id": 1, "method": "openenv/session/create", "params": {}}
        assert "no tools" in requests.post(f"{url}/mcp", json=request).json()["error"]["message"]
        with pytest.raises(InvalidStatus, match="403"), connected(url, "/mcp"):
            pass
        with connected(url, "/ws?session_id=other") as socket:
            assert "observation" in ask(socket, "reset", {})


def test_episodes_and_clients_leave_no_game_behind():
    def games():
        gc.collect()
        return sum(type(thing) is Game for thing in gc.get_objects())

    before = games()
    with serving() as url:
        assert load.ClientPool(url, "easy", 4).play(generated=True, episodes=40) > 0
        assert games() <= before + 4  # the last four may still be leaving


def test_oversize_messages_are_refused(url):
    with connected(url) as socket:
        socket.send('{"type": "state"}'.ljust(MAX_MESSAGE_BYTES))
        assert json.loads(socket.recv(30))["type"] == "state"
        with pytest.raises(ConnectionClosed, match="1009"):
            socket.send(" " * (MAX_MESSAGE_BYTES + 1)) or socket.recv(30)
    body = b"{}".ljust(MAX_MESSAGE_BYTES + 1)
    assert requests.post(f"{url}/reset", body).status_code == 413
    assert requests.post(f"{url}/reset", iter([body])).status_code == 413  # of no stated length


@pytest.mark.parametrize("origin", ["http://other.test", "null", "http://127.0.0.1", "{}.test"])
def test_foreign_origins_are_refused(url, origin):
    origin = origin.format(url)
    with pytest.raises(InvalidStatus, match="403"), connected(url, origin=origin):
        pass
    refused = requests.post(f"{url}/reset", json={}, headers={"origin": origin})
    assert (refused.status_code, "may not use" in refused.text) == (403, True)


@pytest.mark.parametrize(
    ("host", "known"),
    [
        *((host, True) for host in ("localhost:80", "127.0.0.1:80", "[::1]:80", "lab.test")),
        *((host, False) for host in ("other.test", "localhost.other.test", "[", "")),
    ],
)
def test_a_host_name_must_be_the_servers_own(url, host, known):
    answer = requests.get(f"{url}/health", headers={"host": host, "origin": f"https://{host}"})
    assert (answer.status_code, "--allow-host" in answer.text) == (200 if known else 403, not known)


def test_a_websocket_under_a_foreign_name_is_refused(url):
    with connected(url, origin=url) as socket:
        assert "observation" in ask(socket, "reset", {})
    options = {"sock": raw(url), "origin": "http://other.test"}
    with pytest.raises(InvalidStatus, match="403"), connected("http://other.test", **options):
        pass


def test_only_the_page_is_served_and_it_may_load_nothing_from_elsewhere(url):
    page = requests.get(url)
    assert page.headers["content-type"].startswith("text/html")
    assert "default-src 'self';" in page.headers["content-security-policy"]
    assert requests.get(f"{url}/page/index.html").text == page.text
    for path in ("/docs", "/redoc", "/web", "/page/..%2fapp.py", "/page/%00", "/page/nothing.js"):
        assert requests.get(url + path).status_code == 404, path


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("serve --port {port}", "address already in use; give another --port"),
        ("serve --port 70000", "--port is 70000"),
        ("serve --port 0 --host a..b", "'a..b' is not an address"),
        ("serve --port 0 --clients 0", "--clients is 0"),
        ("serve --port 0 --idle-seconds 0", "--idle-seconds is 0"),
        ("serve --port 0 --allow-host http://lab.test", "give a name alone"),
        ("bench serve --tier soc", "choose from easy"),
    ],
)
def test_bad_options(call, url, arguments, words):
    status, out, err = call(arguments.format(port=url.rpartition(":")[2]))
    assert (status, out, words in err, err.count("\n")) == (2, "", True, 1)


def test_without_the_extra(call, monkeypatch):
    monkeypatch.delitem(sys.modules, "floorplan_env.server.app", raising=False)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    monkeypatch.setattr("os.environ", {})
    status, _, err = call("serve --port 0")
    assert (status, 'pip install "floorplan-env[openenv]"' in err) == (2, True)


def test_the_benchmark_runs_the_command_which_ctrl_c_stops_quietly(call, monkeypatch):
    server, started = load.server, []

    @contextmanager
    def interrupted(clients):
        with server(clients) as (url, process):
            yield url, process
            process.send_signal(signal.SIGINT)
            started.append((url, process.wait(60)))

    monkeypatch.setattr(load, "server", interrupted)
    options = "--tier easy --clients 3 --rounds 1 --seconds 0.2 --episodes 20 --json"
    status, out, _ = call(f"bench serve {options}")
    measures = json.loads(out)["measures"]
    assert (status, list(measures)) == (0, ["reference", "generated", "resident", "growth"])
    assert measures["resident"]["lowest"] > 50
    [(url, status)] = started
    assert (url.startswith("http://127.0.0.1:"), status) == (True, 0)
