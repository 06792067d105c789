"""How fast the environments step: alone, batched, on two threads, and beside other projects."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from floorplan_bench.speed import environments, peers
from floorplan_bench.speed.timing import Measure, rate, ratios, seconds_per_unit
from floorplan_env import Design, load_design

_FIRST_STEP = """
import gymnasium as gym
env = gym.make("floorplan_env:Floorplan/Hard-v0")
env.reset(seed=0)
env.step(0)
"""


def hard(rounds: int) -> list[Measure]:
    """The Hard tier, beside CartPole and beside a plain fill of its observations' memory."""
    workloads = {
        "batched": environments.batched_hard(256, 10),
        "fill": environments.fill(256, 10),
        "cartpole": environments.cartpole(),
        "single": environments.single_hard(),
    }
    batched, fill, cartpole, single = seconds_per_unit(workloads, rounds).values()
    return [
        rate("batched", "Hard, 256 environments", batched),
        Measure("batched_to_fill", "  time against a fill", ratios(batched, fill)),
        Measure("batched_to_cartpole", "  rate against CartPole", ratios(cartpole, batched)),
        rate("single", "Hard, one environment", single),
        Measure("single_to_cartpole", "  rate against CartPole", ratios(cartpole, single)),
        rate("cartpole", "CartPole-v1", cartpole),
    ]


def tenfold(rounds: int) -> list[Measure]:
    """Stepping with ten times the usual environments, and with ten times the macros."""
    workloads = {
        "batched": environments.batched_hard(2_560, 1),
        "fill": environments.fill(2_560, 1),
        **{str(n): environments.single_design(load_design(f"expert:0:{n}")) for n in (246, 2_460)},
    }
    batched, fill, usual, large = seconds_per_unit(workloads, rounds).values()
    return [
        rate("batched_tenfold", "Hard, 2,560 environments", batched),
        Measure("batched_tenfold_to_fill", "  time against a fill", ratios(batched, fill)),
        rate("design_tenfold", f"2,460 macros, grid {environments.PEER_GRID}", large),
        Measure("design_tenfold_to_usual", "  a step's time against 246", ratios(large, usual)),
    ]


def threads(rounds: int) -> list[Measure]:
    """The gain from a second thread, beside the gain that this machine gives a memory fill."""
    workloads = {
        f"{make.__name__} {count}": make(4_096, 1, count)
        for make in (environments.batched_hard, environments.fill)
        for count in (1, 2)
    }
    one, two, fill_one, fill_two = seconds_per_unit(workloads, rounds).values()
    return [
        rate("two_threads", "Hard, 4,096 environments, two threads", two),
        Measure("two_threads_to_one", "  against one thread", ratios(one, two)),
        Measure("fill_two_threads_to_one", "  the same for a fill", ratios(fill_one, fill_two)),
    ]


PEERS = {"MaskPlace": peers.maskplace, "EfficientPlace": peers.efficientplace}


def beside_peers(rounds: int, design: Design, checkouts: dict[str, Path]) -> list[Measure]:
    workloads = {"ours": environments.single_design(design)}
    workloads |= {name: PEERS[name](path, design) for name, path in checkouts.items()}
    times = seconds_per_unit(workloads, rounds)
    measures = [rate("design", f"{design.name}, grid {environments.PEER_GRID}", times["ours"])]
    for name in checkouts:
        key = f"design_to_{name.lower()}"
        lead = ratios(times[name], times["ours"])
        measures.append(Measure(key, f"  rate against {name}", lead))
    return measures + [rate(name.lower(), name, times[name]) for name in checkouts]


def warm_start(rounds: int) -> list[Measure]:
    seconds = [_first_step() for _ in range(min(rounds, 5) + 1)][1:]  # the first may compile
    return [Measure("warm_start", "New process to first step", seconds, "s")]


def cold_start() -> list[Measure]:
    with tempfile.TemporaryDirectory() as empty:
        seconds = _first_step(NUMBA_CACHE_DIR=empty)
    return [Measure("cold_start", "  when compiling", [seconds], "s")]


def _first_step(**variables: str) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-c", _FIRST_STEP]
    subprocess.run(command, env=os.environ | variables, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start
