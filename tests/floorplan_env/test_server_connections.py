"""Connections that hold no episode can neither stay for ever nor crowd others out."""

import socket as sockets
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from threading import Event

import psutil
import pytest
import requests

from floorplan_agents.advice import adviser
from floorplan_agents.baselines import GreedyPolicy
from floorplan_env.server import connections
from support.serving import ask, connected, raw, serving

HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
UPGRADE = (
    b"GET /ws HTTP/1.1\r\nHost: localhost\r\nConnection: upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)
STALLED = {
    "silent": b"",
    "half a head": HEALTH[:-6],
    "half a body": b"POST /reset HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{",
    "half a second request": HEALTH + HEALTH[:-6],
    "half a handshake": UPGRADE[:-6],
}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 1.0)


def wait_for_the_end(line):
    """What was received. It fails if the server keeps the connection."""
    line.settimeout(60)
    received = b""
    with suppress(ConnectionError):
        while more := line.recv(2**16):
            received += more
    return received


def is_dropped_while_sending(line, text):
    line.settimeout(60)
    for _ in range(1_000):
        try:
            line.sendall(text)
        except ConnectionError:
            return True
        time.sleep(0.05)
    return False


def test_stalled_requests_are_dropped_quietly_and_players_are_not(impatient, capfd):
    with serving() as url, connected(url) as player, ExitStack() as stack:
        lines = {name: stack.enter_context(raw(url)) for name in STALLED}
        for name, line in lines.items():
            line.sendall(STALLED[name])
        answered = [name for name, line in lines.items() if wait_for_the_end(line)]
        assert answered == ["half a second request"]
        assert "observation" in ask(player, "reset", {})
    assert "Traceback" not in capfd.readouterr().err


def test_a_trickle_earns_no_more_time(impatient):
    with serving() as url, raw(url) as line:
        line.sendall(HEALTH[:-2] + b"Slow: ")
        assert is_dropped_while_sending(line, b"a")


def test_replies_that_are_never_read_end_the_connection(impatient):
    request = HEALTH.replace(b"/health", b"/openapi.json")
    with serving() as url, raw(url) as line:
        line.setsockopt(sockets.SOL_SOCKET, sockets.SO_RCVBUF, 4_096)
        assert is_dropped_while_sending(line, request * 100)


def test_the_servers_own_slowness_is_not_held_against_a_client(impatient):
    asked, released = Event(), Event()

    def slow(game):
        asked.set()
        released.wait(60)
        return adviser(GreedyPolicy())(game)

    with serving(slow) as url, raw(url) as patient:
        patient.sendall(HEALTH.replace(b"/health", b"/rivals?task=easy"))
        assert asked.wait(60)
        with raw(url) as later:
            wait_for_the_end(later)
        released.set()
        assert b'"greedy"' in wait_for_the_end(patient)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on open files to lower")
def test_more_stalled_connections_than_open_files_starve_nobody():
    """Time frees none of them here, and the only place for a player is taken."""
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (128, 256));"
        "from floorplan_env.server import connections; connections.REQUEST_SECONDS = 3_600;"
        "import sys, floorplan_env.server.app; assert 'gradio' not in sys.modules, 'slow start';"
        "from floorplan_cli import main; main()"
    )
    command = [sys.executable, "-c", script, "serve", "--port", "0", "--clients", "1"]
    with ExitStack() as stack:
        server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(server.kill)
        url = server.stdout.readline().split()[-1]
        player = stack.enter_context(connected(url))
        assert "observation" in ask(player, "reset", {})
        for _ in range(10):
            for text in [*STALLED.values(), UPGRADE] * 6:
                stack.enter_context(raw(url)).sendall(text)
            assert requests.get(url, timeout=60).status_code == 200
        assert 64 < psutil.Process(server.pid).num_fds() < 160
        assert "observation" in ask(player, "reset", {})
