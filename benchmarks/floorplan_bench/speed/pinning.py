"""The time that `PinIntent` adds to a Hard episode, by reading an intent store at each reset."""

from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym

from floorplan_bench.speed.environments import HARD, HARD_STEPS, follow_hint, single
from floorplan_bench.speed.timing import Measure, Workload, duration, ratios, seconds_per_unit
from planner_wrapper import IntentStore, PinIntent

VERSIONS = 100
EPISODES = 20
CALLS = 1_000
TURN_SECONDS = 0.001  # so short that both sides of a small difference meet the same noise


def measure(rounds: int) -> list[Measure]:
    with TemporaryDirectory() as folder:
        store = IntentStore(Path(folder, "intent.db"))
        for period in range(1, VERSIONS + 1):
            store.store("floorplan", f"constraints.clock_period_ns = {period}".encode())
        envs = {
            "plain": gym.make(HARD),
            "frozen": gym.make(HARD, intent=store.intent()),
            "pinned": PinIntent(gym.make(HARD), store),
        }
        workloads = {name: single(env, follow_hint, EPISODES) for name, env in envs.items()}
        workloads["pin"] = Workload(lambda: [store.intent() for _ in range(CALLS)], CALLS)
        times = seconds_per_unit(workloads, rounds, TURN_SECONDS)

    pin = times.pop("pin")
    episode = {name: [HARD_STEPS * step for step in steps] for name, steps in times.items()}
    added = [a - b for a, b in zip(episode["pinned"], episode["frozen"], strict=True)]
    pin_share = [100 * share for share in ratios(pin, episode["plain"])]
    added_share = [100 * share for share in ratios(added, episode["plain"])]
    of_plain = "of an episode with no intent"
    return [
        duration("plain", "Hard episode, no intent", episode["plain"], "µs"),
        duration("frozen", "Hard episode, intent=", episode["frozen"], "µs"),
        duration("pinned", "Hard episode, PinIntent", episode["pinned"], "µs"),
        duration("pin", "store.intent()", pin, "µs"),
        Measure("pin_share", f"store.intent(), {of_plain}", pin_share, "%"),
        Measure("wrapper_share", f"PinIntent less intent=, {of_plain}", added_share, "%"),
    ]
