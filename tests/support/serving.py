"""A real server on a free port of 127.0.0.1, in a thread of the test's process."""

import json
import socket as sockets
from contextlib import contextmanager
from threading import Thread

from websockets.sync.client import connect

from floorplan_agents.advice import adviser
from floorplan_agents.baselines import GreedyPolicy
from floorplan_env.server.settings import ServerSettings, listen, url_of


@contextmanager
def serving(greedy=None, **settings):
    """Gives `http://127.0.0.1:PORT`. The keywords are those of `ServerSettings`."""
    from floorplan_env.server.app import make_server

    settings = ServerSettings(**{"port": 0, **settings})
    server = make_server(settings, greedy or adviser(GreedyPolicy()))
    with listen(settings) as listener:
        url = url_of(listener)
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def raw(url):
    return sockets.create_connection(("127.0.0.1", int(url.rpartition(":")[2])))


def connected(url, path="/ws", **options):
    return connect(f"ws{url.removeprefix('http')}{path}", proxy=None, open_timeout=60, **options)


def ask(socket, kind, data=None):
    """The data of the reply, which may be an error's."""
    socket.send(json.dumps({"type": kind} if data is None else {"type": kind, "data": data}))
    return json.loads(socket.recv(30))["data"]


def suggested(result):
    best = next(iter(result["metadata"]["suggestions"]), {"x": 0, "y": 0, "rotate": False})
    return {key: best[key] for key in ("x", "y", "rotate")}
