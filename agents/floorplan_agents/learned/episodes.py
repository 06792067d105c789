"""A batch of episodes as the network sees it, and playing it to the end in NumPy."""

import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from floorplan_agents.deadline import NEVER, Deadline
from floorplan_agents.env_options import EXACT_ENV, make_arguments, with_draft
from floorplan_agents.learned import graph
from floorplan_agents.learned.graph import NetlistGraph, graph_of, graph_state
from floorplan_agents.learned.network import NUMPY, Encoding, Head, Network, Weights, encode
from floorplan_agents.protocols import Observation
from floorplan_env import Design, Placement
from floorplan_env.envs.options import RESULT_KEYS
from floorplan_env.envs.registration import env_id
from floorplan_env.envs.vector import PlacementVectorEnv
from floorplan_env.kernels.records import Array
from floorplan_env.measures import METRICS, OBJECTIVES, Rank, for_kernels, rank

# The keys of an episode's last `info` that are kept, where it has them.
RESULTS = (
    *RESULT_KEYS,
    *(cost.metric for one in OBJECTIVES.values() if (cost := one.final_cost)),
    *("terms", "timing", "wns_ps", "met", "shortfall", "penalty"),
)


def episode_length(design: Design) -> int:
    return sum(macro.fixed is None for macro in design.macros)


def inputs_of(
    head: Head, design_graph: NetlistGraph, designs: Array, batch: Observation
) -> Observation:
    """The network's inputs for a batch of observations. `designs` index into the graph."""
    state = graph_state(design_graph, designs, batch["macros"])
    return {**head.inputs(batch, state), "macro": state.row}


def choose(
    network: Network, weights: Weights, encoding: Encoding, inputs: Observation, noise: Any = 0.0
) -> Array:
    """Each episode's allowed choice with the highest score. Gumbel `noise` makes it a sample."""
    scores, _ = network.scores(NUMPY, weights, encoding, inputs)
    choices: Array = np.where(inputs["allowed"], scores + noise, -np.inf).argmax(axis=1)
    return choices


class Episodes:
    """`count` episodes, in runs of `group` that share a design of `tier`, or all on one design.

    A netlist is large and never changes, so a second batch observes it, once for each design.
    With `EXACT_LIST` among the options, it plays one design in `Design-v1`.
    """

    def __init__(
        self,
        head: Head,
        tier: str | None,
        options: dict[str, Any],
        count: int,
        group: int = 1,
        deadline: Deadline = NEVER,
    ) -> None:
        if tier is None:
            graph.check_size(len(options["design"].macros))
            options = with_draft(options["design"], options)
        self.head = head
        self.count = count
        self._draws_designs = tier is not None
        self._deadline = deadline
        self.designs = count // group if tier else 1
        self._design_of = np.arange(count) * self.designs // count
        keys = (*head.obs_keys, "progress", *(["draft_features"] if "draft" in options else []))
        self._envs = _make(tier, count, keys, options)
        self._netlists = _make(tier, self.designs, graph.OBS_KEYS, options)
        self.graph = graph_of(self._netlists.reset(seed=0)[0], deadline)
        self.observation: Observation = {}
        self.results: dict[str, Array] = {}  # of the episodes, once they have ended
        self.seconds = 0.0  # spent in the environments

    @cached_property
    def length(self) -> int:
        """The steps of an episode."""
        return episode_length(self._netlists.designs[0])

    def reset(self, seeds: Sequence[int] = (0,)) -> Observation:
        """Begin episodes on the designs of these seeds, and give the network's inputs."""
        start = time.perf_counter()
        netlists = self._netlists.reset(seed=list(seeds))[0] if self._draws_designs else None
        self.observation, _ = self._envs.reset(seed=[seeds[d] for d in self._design_of.tolist()])
        self.seconds += time.perf_counter() - start
        if netlists:
            self.graph = graph_of(netlists)
        self.results = {}
        return inputs_of(self.head, self.graph, self._design_of, self.observation)

    def step(self, choices: Array) -> Observation:
        """Give the next inputs, or none once the episodes have ended and have `results`."""
        actions = self.head.actions(self.observation, choices)
        start = time.perf_counter()
        self.observation, _, ended, _, info = self._envs.step(actions)
        self.seconds += time.perf_counter() - start
        if ended[0]:  # every episode has the same length
            self.results = {key: info[key] for key in RESULTS if key in info}
            return {}
        return inputs_of(self.head, self.graph, self._design_of, self.observation)

    def play(
        self,
        network: Network,
        weights: Weights,
        seeds: Sequence[int] = (0,),
        random: np.random.Generator | None = None,
    ) -> None:
        """Take the best choices. With `random`, all episodes but the first sample theirs.

        If the deadline passes first, there are no `results`.
        """
        inputs = self.reset(seeds)
        encoding = encode(NUMPY, weights, self.graph)
        noise = np.zeros(inputs["allowed"].shape)
        while not self.results and not self._deadline.passed:
            if random:
                noise[1:] = random.gumbel(size=noise[1:].shape)
            inputs = self.step(choose(network, weights, encoding, inputs, noise))

    def best(self, objective: str) -> tuple[Rank, int]:
        """The best rank among the ended episodes, and the index of the episode that has it."""
        violations = self.results["violations"]
        fewest = violations == violations.min()
        within_limits = fewest & (self.results.get("shortfall", 0.0) == 0)
        _, terms = for_kernels(objective)
        metric = OBJECTIVES[objective].metric
        if within_limits.any() and metric in self.results and not terms:  # no need to regrade
            losses = METRICS[metric].loss(self.results[metric])
            index = int(np.where(within_limits, losses, np.inf).argmin())
            return Rank(int(violations[index]), 0.0, 0.0, float(losses[index])), index
        return min((rank(self.placement(i), objective), i) for i in np.flatnonzero(fewest).tolist())

    def placement(self, index: int) -> Placement:
        return self._envs.placement(index)

    def close(self) -> None:
        self._envs.close()
        self._netlists.close()


def _make(
    tier: str | None, count: int, keys: tuple[str, ...], options: dict[str, Any]
) -> PlacementVectorEnv[Any]:
    name = env_id(tier)
    if options.get("env") == EXACT_ENV:
        name, options = make_arguments(options["design"], options)
    envs = gym.make_vec(gym.spec(name), count, obs_keys=keys, **options)
    assert isinstance(envs, PlacementVectorEnv)
    return envs
