"""What it costs to pin a store's unchanged head at each reset, beside a Hard episode."""

from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym

from floorplan_bench.speed.environments import HARD, HARD_STEPS, least_wire, single
from floorplan_bench.speed.timing import Measure, Workload, ratios, seconds_per_unit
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
        workloads = {
            name: single(
                env, lambda seen: least_wire(seen["hint"], seen["action_mask"] == 0), EPISODES
            )
            for name, env in envs.items()
        }
        workloads["pin"] = Workload(lambda: [store.intent() for _ in range(CALLS)], CALLS)
        times = seconds_per_unit(workloads, rounds, TURN_SECONDS)

    pin = times.pop("pin")
    episode = {name: [HARD_STEPS * step for step in steps] for name, steps in times.items()}
    added = [a - b for a, b in zip(episode["pinned"], episode["frozen"], strict=True)]
    labels = {"plain": "no intent", "frozen": "intent=", "pinned": "PinIntent"}
    shares = {
        "pin_share": ("store.intent(), of an episode with no intent", pin),
        "wrapper_share": ("PinIntent less intent=, of an episode with no intent", added),
    }
    return [
        *(
            Measure(name, f"Hard episode, {label}", [1e6 * t for t in episode[name]], "µs")
            for name, label in labels.items()
        ),
        Measure("pin", "store.intent()", [1e6 * t for t in pin], "µs"),
        *(
            Measure(key, label, [100 * r for r in ratios(cost, episode["plain"])], "%")
            for key, (label, cost) in shares.items()
        ),
    ]
