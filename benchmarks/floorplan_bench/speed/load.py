"""`floorplan serve` in one process, and many clients in this one."""

import asyncio
import json
import math
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import psutil
from websockets.asyncio.client import ClientConnection, connect

from floorplan_bench.speed.timing import Measure
from floorplan_env.errors import FloorplanError

STAGES = 10  # of the memory measure; the first warms up

Progress = Callable[[float], None]


@contextmanager
def server(clients: int) -> Iterator[tuple[str, "subprocess.Popen[str]"]]:
    # Twice the places, since one turn's clients may still be leaving when the next arrive.
    options = ["--port", "0", "--clients", str(min(2 * clients, 10_000))]
    command = [sys.executable, "-m", "floorplan_cli", "serve", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (words := process.stdout and process.stdout.readline().split()):
                raise FloorplanError("the server did not start; see its message above")
            yield words[-1], process
        finally:
            process.send_signal(signal.SIGTERM)


class ClientPool:
    """Each client parses every reply, and plays the first suggestion in it."""

    def __init__(self, url: str, task: str, clients: int) -> None:
        self.clients = clients
        self._url = f"ws{url.removeprefix('http')}/ws"
        self._task = task
        self._seeds = count()  # no design is played twice

    def play(self, generated: bool, seconds: float = math.inf, episodes: float = math.inf) -> float:
        """Steps a second, over whole episodes. Connecting and resets take time but do not count."""
        started = time.perf_counter()
        begun = count()

        async def client() -> int:
            steps = 0
            async with connect(self._url, proxy=None, open_timeout=None) as socket:
                while next(begun) < episodes and time.perf_counter() - started < seconds:
                    steps += await self._episode(socket, next(self._seeds) if generated else None)
            return steps

        async def all_clients() -> int:
            return sum(await asyncio.gather(*(client() for _ in range(self.clients))))

        return asyncio.run(all_clients()) / (time.perf_counter() - started)

    async def _episode(self, socket: ClientConnection, seed: int | None) -> int:
        result = await _ask(socket, "reset", {"task": self._task, "seed": seed})
        while not result["done"]:
            suggestions = result["observation"]["metadata"]["suggestions"]
            move = {key: suggestions[0][key] for key in ("x", "y", "rotate")} if suggestions else {}
            result = await _ask(socket, "step", move or {"x": 0, "y": 0})
        return int(result["observation"]["step_number"])


async def _ask(socket: ClientConnection, kind: str, data: dict[str, Any]) -> Any:
    await socket.send(json.dumps({"type": kind, "data": data}))
    reply = json.loads(await socket.recv())
    if reply["type"] != "observation":
        raise FloorplanError(f"the server refused a {kind}: {reply['data']['message']}")
    return reply["data"]


def speed(pool: ClientPool, rounds: int, seconds: float, progress: Progress) -> list[Measure]:
    labels = {"reference": "the reference task", "generated": "a new design each episode"}
    rates: dict[str, list[float]] = {key: [] for key in labels}
    pool.play(True, episodes=pool.clients)
    for done in range(rounds):
        progress(done / rounds)
        for key, samples in rates.items():
            samples.append(pool.play(key == "generated", seconds))
    return [
        Measure(key, f"{pool.clients} clients, {label}", rates[key], "steps/s")
        for key, label in labels.items()
    ]


def memory(pool: ClientPool, pid: int, episodes: int, progress: Progress) -> list[Measure]:
    """Every episode has a design of its own, and every stage new connections."""
    sizes = []
    for stage in range(STAGES):
        progress(stage / STAGES)
        pool.play(True, episodes=math.ceil(episodes / STAGES))
        sizes.append(psutil.Process(pid).memory_info().rss / 2**20)
    growth = [sizes[-1] - sizes[0]]
    return [
        Measure("resident", f"resident memory over {episodes:,} episodes", sizes, "MiB"),
        Measure("growth", "growth after the first tenth", growth, "MiB"),
    ]
