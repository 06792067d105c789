"""How fast `Design-v1` and `Refine-v0` step, with their default observations."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import floorplan_env as fe
from floorplan_bench.actions import GROUP
from floorplan_bench.speed.environments import recorded, single
from floorplan_bench.speed.stepping import PEERS
from floorplan_bench.speed.timing import Measure, Workload, duration, rate, ratios, seconds_per_unit
from floorplan_env.envs.registration import DESIGN_V1, REFINE_V0
from floorplan_env.kernels.candidates.columns import LENGTH
from floorplan_env.kernels.records import Array

BATCH = 64
BATCH_POLICIES = {"greedy": 1, "random": LENGTH}  # each draws among so many first places
MIXED_SIZES = (10, 32, 100)  # of the chips that share a batch with the design
GENERATED_SIZES = (32, 246)
SCALING_SIZES = (200, 2_000)
DRAWS = 16  # generated designs in a turn
SCALING_SEEDS = 3


def steps(rounds: int, design: fe.Design, checkouts: dict[str, Path]) -> list[Measure]:
    """Each kind of step on one design, beside the peers' steps."""
    random = _exact_env(design)
    ours = {
        "exact_greedy": (f"{design.name}, an exact step, greedy", _greedy_episodes(design, 1)),
        "exact_random": ("The same, random", single(random, _sampler(random), 4)),
        "refine_single": ("Refine-v0, one macro by the rule", _moves_by_rule(design, 1)),
        "refine_exact": ("Refine-v0, one macro to a random place", _exact_moves(design)),
        "refine_group": (f"Refine-v0, {GROUP} macros by the rule", _moves_by_rule(design, GROUP)),
    }
    workloads = {key: workload for key, (_, workload) in ours.items()}
    workloads |= {name: PEERS[name](path, design) for name, path in checkouts.items()}
    times = seconds_per_unit(workloads, rounds)
    measures = []
    for key, (label, _) in ours.items():
        measures.append(rate(key, label, times[key]))
        for name in checkouts:
            lead = ratios(times[name], times[key])
            measures.append(Measure(f"{key}_to_{name.lower()}", f"  rate against {name}", lead))
    return measures + [rate(f"exact_{name.lower()}", name, times[name]) for name in checkouts]


def netlist(rounds: int, design: fe.Design) -> list[Measure]:
    """What it costs to read the sparse netlist at each step, and the bytes that a step gives."""
    env = _exact_env(design)
    (actions,) = recorded(env, _first_listed, 1)

    def play(reads_netlist: bool) -> None:
        env.reset()
        for action in actions:
            env.step(action)
            if reads_netlist:
                env.unwrapped.netlist.pin_index  # noqa: B018

    workloads = {
        str(reads): Workload(partial(play, reads), len(actions)) for reads in (False, True)
    }
    without, reading = seconds_per_unit(workloads, rounds).values()
    step_bytes = sum(array.nbytes for array in env.reset()[0].values())
    parts = vars(env.unwrapped.netlist).values()
    netlist_bytes = sum(part.nbytes for part in parts if isinstance(part, np.ndarray))
    return [
        rate("netlist", "A greedy step that reads the netlist", reading),
        Measure("netlist_to_plain", "  time against one that does not", ratios(reading, without)),
        Measure("step_bytes", "  each step's observation", [step_bytes], "bytes"),
        Measure("netlist_bytes", "  the netlist, made once", [netlist_bytes], "bytes"),
    ]


def mixed_batch(rounds: int, design: fe.Design, policy: str) -> list[Measure]:
    """One batch of designs of many sizes, beside the same steps in a batch for each design.

    Under the greedy policy, all environments of one design play the very same episode, which a
    processor runs faster than it does different ones.
    """
    designs = [design, *(fe.load_design(f"chip:0:{size}") for size in MIXED_SIZES)]
    workloads = {}
    workloads["mixed"], counts = _batch(designs, policy)
    workloads["netlist"], _ = _batch(designs, policy, reads_netlist=True)
    workloads |= {f"only {one.name}": _batch([one], policy)[0] for one in designs}
    times = seconds_per_unit(workloads, rounds)
    apart = [times[f"only {name}"] for name in counts]
    separate = np.average(apart, axis=0, weights=list(counts.values())).tolist()
    mixed = times["mixed"]
    sizes = ", ".join(map(str, sorted(len(one.macros) for one in designs)))
    key = f"mixed_{policy}"
    return [
        rate(key, f"{BATCH} environments of {sizes} macros, {policy}", mixed),
        Measure(f"{key}_to_separate", "  rate against separate batches", ratios(separate, mixed)),
        Measure(
            f"{key}_netlist", "  time if it reads the netlist", ratios(times["netlist"], mixed)
        ),
    ]


def generating(rounds: int) -> list[Measure]:
    """A reset that generates its design and lays it out, beside a greedy episode on such a one."""
    measures = []
    for size in GENERATED_SIZES:
        functions = {
            "ChipGenerator": fe.ChipGenerator(macros=size),
            "generate": partial(fe.generate, macros=size),
        }
        episodes = _greedy_episodes(
            [fe.generate(seed, macros=size) for seed in range(DRAWS)], DRAWS
        )
        workloads = {name: _resets(function, size) for name, function in functions.items()}
        workloads["episode"] = Workload(episodes.run, DRAWS, episodes.prepare)
        times = seconds_per_unit(workloads, rounds)
        episode = times.pop("episode")
        measures.append(duration(f"episode_{size}", f"An episode of {size} macros", episode, "ms"))
        for name, reset in times.items():
            key = f"{name.lower()}_to_episode_{size}"
            measures.append(Measure(key, f"  a reset by fe.{name}", ratios(reset, episode)))
    return measures


def scaling(rounds: int) -> list[Measure]:
    """A greedy step on small chips and on large ones, whose other settings come from each seed."""
    small, large = SCALING_SIZES
    names = [f"chip:{seed}:{size}" for size in SCALING_SIZES for seed in range(SCALING_SEEDS)]
    times = seconds_per_unit({name: _greedy_episodes(name, 1) for name in names}, rounds)
    by_size = np.reshape(list(times.values()), (len(SCALING_SIZES), SCALING_SEEDS, rounds))
    few, many = by_size.mean(axis=1).tolist()
    return [
        rate("chip_small", f"Chips of {small:,} macros", few),
        rate("chip_large", f"Chips of {large:,} macros", many),
        Measure("chip_large_to_small", f"  a step's time against {small:,}", ratios(many, few)),
    ]


def _exact_env(designs: Any, **options: Any) -> Any:
    return gym.make(DESIGN_V1, design=designs, action_mode="exact", **options)


def _first_listed(observation: dict[str, Array]) -> Array:
    return np.array(observation["candidate_actions"][0])


def _sampler(env: gym.Env[Any, Any]) -> Any:
    env.action_space.seed(0)
    return lambda _: env.action_space.sample()


def _greedy_episodes(designs: Any, episodes: int) -> Workload:
    return single(_exact_env(designs), _first_listed, episodes)


def _moves_by_rule(design: fe.Design, size: int) -> Workload:
    """Each step lifts a random macro, and so many in all with its neighbours."""
    random = np.random.default_rng(0)

    def choose(observation: dict[str, Array]) -> Array:
        return np.array([random.choice(np.flatnonzero(observation["macro_mask"])), size - 1])

    return single(gym.make(REFINE_V0, design=design), choose, 1)


def _exact_moves(design: fe.Design) -> Workload:
    env = gym.make(REFINE_V0, design=design, action_mode="exact", max_group=1)
    return single(env, _sampler(env), 1)


def _resets(function: Any, size: int) -> Workload:
    env = _exact_env(function, max_macros=size)

    def run() -> None:
        for _ in range(DRAWS):
            env.reset()

    return Workload(run, DRAWS, lambda: env.reset(seed=0))


def _batch(
    designs: Sequence[fe.Design], policy: str, reads_netlist: bool = False
) -> tuple[Workload, Counter[str]]:
    """Play from the short list, with a count of the steps on each design. The unit is a step.

    The longest episode passes before the clock starts, so that early steps are not favoured.
    """
    envs: Any = gym.make_vec(DESIGN_V1, BATCH, design=designs, action_mode="exact", copy=False)
    calls = max(sum(not macro.fixed for macro in one.macros) for one in designs) + 1
    observation, _ = envs.reset(seed=0)
    ended = np.zeros(BATCH, np.bool_)
    counts: Counter[str] = Counter()
    random = np.random.default_rng(0)
    record = []
    for call in range(2 * calls):
        listed = observation["candidate_actions"]
        lengths = (listed[..., 0] >= 0).sum(axis=1).clip(1, BATCH_POLICIES[policy])
        chosen = listed[np.arange(BATCH), random.integers(lengths)]
        record.append(np.where(ended[:, None], 0.0, chosen))
        is_placing = ~ended
        observation, _, ended, _, info = envs.step(record[-1])
        ended = ended.copy()
        if call >= calls:
            counts.update(info["design"][is_placing].tolist())

    def prepare() -> None:
        envs.reset(seed=0)
        for actions in record[:calls]:
            envs.step(actions)

    def run() -> None:
        for actions in record[calls:]:
            envs.step(actions)
            if reads_netlist:
                envs.unwrapped.netlist.pin_index  # noqa: B018

    return Workload(run, counts.total(), prepare), counts
