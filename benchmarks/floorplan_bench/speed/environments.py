"""Environments to time. Actions are chosen beforehand, so that only stepping is on the clock."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gymnasium as gym
import numpy as np

from floorplan_bench.speed.timing import Workload
from floorplan_env import Design
from floorplan_env.envs.memory import allocate_together
from floorplan_env.kernels.records import Array

HARD = "Floorplan/Hard-v0"
HARD_STEPS = 12
PEER_GRID = 224

Chooser = Callable[[Any], Any]  # from an observation to an action


def recorded(env: gym.Env[Any, Any], choose: Chooser, episodes: int) -> list[list[Any]]:
    """The actions of each of the episodes that follow a reset with seed 0."""
    env.reset(seed=0)
    record: list[list[Any]] = [[] for _ in range(episodes)]
    for actions in record:
        observation, _ = env.reset()
        ended = False
        while not ended:
            actions.append(choose(observation))
            observation, _, terminated, truncated, _ = env.step(actions[-1])
            ended = terminated or truncated
    return record


def single(env: gym.Env[Any, Any], choose: Chooser, episodes: int) -> Workload:
    """Whole episodes, each with its reset. The unit is a step."""
    record = recorded(env, choose, episodes)

    def run() -> None:
        for actions in record:
            env.reset()
            for action in actions:
                env.step(action)

    return Workload(run, sum(map(len, record)), lambda: env.reset(seed=0))


def cartpole() -> Workload:
    random = np.random.default_rng(0)
    return single(gym.make("CartPole-v1"), lambda _: int(random.integers(2)), 100)


def single_hard() -> Workload:
    random = np.random.default_rng(0)
    return single(gym.make(HARD), lambda seen: int(_any_legal(seen["action_mask"], random)), 200)


def single_design(design: Design) -> Workload:
    """The peers' work: one orientation, with occupancy, mask and hint."""
    env = gym.make(
        "Floorplan/Design-v0",
        design=design,
        grid=PEER_GRID,
        orientations="fixed",
        obs_keys=["occupancy", "action_mask", "hint"],
    )
    return single(env, follow_hint, 1)


def follow_hint(observation: dict[str, Array]) -> int:
    return least_wire(observation["hint"], observation["action_mask"] == 0)


def least_wire(wire: Array, illegal: Array) -> int:
    """The legal position that adds the least wirelength."""
    return int(np.where(illegal.ravel(), np.inf, wire.ravel()).argmin())


def _any_legal(masks: Array, random: np.random.Generator) -> Any:
    return (masks * random.integers(1, 2**15, masks.shape, np.int16)).argmax(axis=-1)


def batched_hard(count: int, episodes: int, threads: int = 1) -> Workload:
    """The unit is a placed macro. Each episode takes a 13th call, which resets it."""
    envs = gym.make_vec(HARD, count, copy=False, threads=threads)
    random = np.random.default_rng(0)
    record = []
    observation, _ = envs.reset(seed=0)
    for _ in range(episodes * (HARD_STEPS + 1)):
        record.append(_any_legal(observation["action_mask"], random))
        observation, *_ = envs.step(record[-1])

    def run() -> None:
        for actions in record:
            envs.step(actions)

    return Workload(run, count * episodes * HARD_STEPS, lambda: envs.reset(seed=0))


def fill(count: int, episodes: int, threads: int = 1) -> Workload:
    """NumPy writes as many bytes as `batched_hard` does, into the same kind of memory."""
    size = count * sum(array.nbytes for array in gym.make(HARD).reset()[0].values())
    own, *others = np.array_split(allocate_together({"all": ((size,), np.uint8)})["all"], threads)
    pool = ThreadPoolExecutor(threads)

    def run() -> None:
        for _ in range(episodes * (HARD_STEPS + 1)):
            running = [pool.submit(other.fill, 1) for other in others]
            own.fill(1)
            for job in running:
                job.result()

    return Workload(run, count * episodes * HARD_STEPS)
