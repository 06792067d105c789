"""PPO, one update at a time, on a tier, on one design or on a set.

An update plays whole episodes, and takes its random numbers from the seed and its own number. So a
checkpoint needs neither episodes nor generators to resume exactly.

Episodes come in groups of `GROUP` that share a design, because designs differ in their scores far
more than good and bad moves do. Rewards and values are both measured from their group's mean, and
a minibatch holds whole groups. Each batch's rewards are divided by their own spread, which takes
out a design's units, and on a set each design has the same weight in the losses.

Each thread plays batches of its own, and then differentiates its own part of each minibatch.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numba.core.codegen import get_host_cpu_features
from torch import Tensor, nn

from floorplan_agents.learned.episodes import Episodes
from floorplan_agents.learned.graph import NetlistGraph
from floorplan_agents.learned.network import SLOPE, Ops, Weights, encode
from floorplan_agents.learned.settings import GROUP, Settings
from floorplan_agents.task import DRAWN_SEEDS
from floorplan_agents.training.experience import SetBatches, TaskBatches, potential_of
from floorplan_agents.training.soap import Soap
from floorplan_env.errors import InputError
from floorplan_env.kernels.candidates.columns import FEATURE_NAMES
from floorplan_env.kernels.exact.records import DRAFT_FEATURE_NAMES
from floorplan_env.kernels.records import Array
from floorplan_env.measures import for_kernels

EPOCHS = 1
CLIP_RANGE = 0.2  # of the ratio of a choice's probability to that with which it was played
VALUE_WEIGHT = 0.5
MOST_GRADIENT_NORM = 0.5
FEWEST_PARTS = 2  # of a minibatch
ENTROPY_SCALE = {"list": 1.0, "grid": 0.1}  # a grid has thousands of bad cells to spread over
SHORT_EPISODE = 32  # in longer ones, the same entropy a step drowns what each step adds
LEAST_SPREAD = 1e-6  # below it, episodes differ only by rounding
FORBIDDEN = -1e9  # the score of a choice that is not allowed
# Where the processor multiplies bfloat16 itself, that is about three times as fast as float32.
HAS_BFLOAT16 = "+avx512bf16" in get_host_cpu_features()

Item = TypeVar("Item")
Result = TypeVar("Result")


def _convolve(images: Tensor, kernel: Tensor, dilation: int) -> Tensor:
    images = images.permute(0, 3, 1, 2)
    kernel = kernel.permute(3, 2, 0, 1)
    return torch.conv2d(images, kernel, padding=dilation, dilation=dilation).permute(0, 2, 3, 1)


def _dense(values: Tensor, matrix: Tensor) -> Tensor:
    if HAS_BFLOAT16 and values.is_cpu:
        return (values.bfloat16() @ matrix.bfloat16()).float()
    return values @ matrix


TORCH = Ops(
    dense=_dense,
    leaky=lambda values: nn.functional.leaky_relu_(values, SLOPE),
    join=lambda parts: torch.cat(list(parts), dim=-1),
    rows=lambda table, indices: table.index_select(0, indices),
    convolve=_convolve,
)


class RolloutBuffer(NamedTuple):
    """A batch of ended episodes. Each array has a row for each group at each step."""

    episodes: Episodes
    graph: NetlistGraph  # on the device
    inputs: dict[str, Array]
    choices: Array
    log_probabilities: Array
    advantages: Array
    returns: Array


class MinibatchPart(NamedTuple):
    """What one thread differentiates of a minibatch."""

    rollout: RolloutBuffer
    rows: Array
    weight: float  # of each of its steps in the losses


class Learner:
    """The policy's trainable weights, and the PPO that updates them."""

    def __init__(
        self, batches: TaskBatches | SetBatches, settings: Settings, device: str, threads: int
    ) -> None:
        self._batches = batches
        self._settings = settings
        self._network = settings.network()
        self._device = _device(device)
        self._threads = threads
        self._pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
        self.optimiser = Soap(initial_weights(settings))
        # Of the last update:
        self.played: list[Episodes] = []
        self.steps_per_update = batches.usual_steps
        self.seconds = 0.0  # that a mean thread spent in the environments

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def update(self, number: int, steps_before: int) -> dict[str, float]:
        """Carry out update `number`, counted from 1, and give its figures."""
        settings = self._settings
        decay = 1 / (1 + steps_before / settings.decay_steps)
        entropy = settings.entropy * ENTROPY_SCALE[settings.head] * decay
        rollouts = self.play(number)
        random = np.random.default_rng([settings.seed, number])
        losses: list[dict[str, float]] = []
        for _ in range(settings.epochs or EPOCHS):
            for parts in self.minibatches(rollouts, random):
                results = self._map(partial(self._differentiate, entropy), parts)
                gradients, figures = zip(*results, strict=True)
                self.optimiser.step(_clipped_sum(gradients), settings.learning_rate * decay)
                losses += figures
        return (
            _means(figures_of(episodes, "episode") for episodes in self.played)
            | _means(losses)
            | {"train/learning_rate": settings.learning_rate * decay}
        )

    def play(self, number: int) -> list[RolloutBuffer]:
        """Sample the episodes of an update."""
        results = self._map(partial(self._play, number), list(range(self._batches.count)))
        rollouts = [rollout for rollout, _ in results]
        self.played = [rollout.episodes for rollout in rollouts]
        self.steps_per_update = sum(rollout.choices.size for rollout in rollouts)
        self.seconds = sum(seconds for _, seconds in results) / min(self._threads, len(results))
        return rollouts

    def _play(self, number: int, index: int) -> tuple[RolloutBuffer, float]:
        """One batch of an update, and the seconds that it spent in its environments."""
        random = np.random.default_rng([self._settings.seed, number, 1 + index])
        episodes = self._batches.batch(number, index, random)
        seconds_before = episodes.seconds
        inputs = episodes.reset(random.integers(*DRAWN_SEEDS, episodes.designs).tolist())
        shape = episodes.length, episodes.count
        seen = {key: np.empty((shape[0], *one.shape), one.dtype) for key, one in inputs.items()}
        choices = np.empty(shape, np.int64)
        scores = np.empty(seen["allowed"].shape, np.float32)
        summaries = []
        progress = []
        potentials = [potential_of(episodes, self._settings.objective)]
        weights = self._on_device(self.optimiser.weights)
        graph = NetlistGraph(**self._on_device(episodes.graph._asdict()))
        with torch.inference_mode():
            encoding = encode(TORCH, weights, graph)
            for step in range(episodes.length):
                for key, array in inputs.items():
                    seen[key][step] = array
                own, summary = self._network.scores(
                    TORCH, weights, encoding, self._on_device(inputs)
                )
                scores[step] = np.where(inputs["allowed"], own.cpu().numpy(), FORBIDDEN)
                choices[step] = (scores[step] + random.gumbel(size=own.shape)).argmax(axis=1)
                summaries.append(summary)
                progress.append(episodes.observation["progress"])
                inputs = episodes.step(choices[step])
                potentials.append(potential_of(episodes, self._settings.objective))
            relative = _relative_progress(np.concatenate(progress))
            values = self._values(weights, torch.cat(summaries), self._tensor(relative))

        seen["relative_progress"] = relative.reshape(*shape, -1)
        rewards = _centred(np.diff(potentials, axis=0).ravel()).reshape(shape)
        advantages, returns = _advantages(
            rewards, values.cpu().numpy().reshape(shape), self._settings.gae_lambda
        )
        logs = torch.from_numpy(scores).log_softmax(2).numpy()
        logs = np.take_along_axis(logs, choices[..., None], axis=2)[..., 0]
        rollout = RolloutBuffer(
            episodes,
            graph,
            {key: _grouped(array) for key, array in seen.items()},
            *map(_grouped, (choices, logs, advantages, returns)),
        )
        return rollout, episodes.seconds - seconds_before

    def minibatches(
        self, rollouts: list[RolloutBuffer], random: np.random.Generator
    ) -> Iterator[list[MinibatchPart]]:
        """One pass over the steps. Each part is of one batch, so it encodes only that one."""
        count = min(max(self._threads, FEWEST_PARTS), self._batches.minibatch // GROUP)
        mean_length = fmean(rollout.episodes.length for rollout in rollouts)
        parts = []
        for rollout in rollouts:
            weight = mean_length / rollout.episodes.length / self._batches.minibatch
            rows = random.permutation(len(rollout.choices))
            splits = math.ceil(rollout.choices.size * count / self._batches.minibatch)
            # Spread each batch's parts evenly over the pass, so that a minibatch mixes designs.
            parts += [
                ((index + random.random()) / splits, MinibatchPart(rollout, own, weight))
                for index, own in enumerate(np.array_split(rows, min(splits, len(rows))))
            ]
        ordered = [part for _, part in sorted(parts, key=lambda pair: pair[0])]
        for start in range(0, len(ordered), count):
            yield ordered[start : start + count]

    def _differentiate(
        self, entropy_bonus: float, part: MinibatchPart
    ) -> tuple[dict[str, Array], dict[str, float]]:
        """The gradient of a part's loss, and its figures."""
        rollout = part.rollout

        def pick(array: Array) -> Tensor:
            return self._tensor(array[part.rows]).flatten(0, 1)

        weights = self._on_device(self.optimiser.weights)
        trained = {name: weights[name].requires_grad_() for name in self._network.trained}
        inputs = {key: pick(array) for key, array in rollout.inputs.items()}
        encoding = encode(TORCH, weights, rollout.graph)
        scores, summary = self._network.scores(TORCH, weights, encoding, inputs)
        logs = scores.where(inputs["allowed"] > 0, FORBIDDEN).log_softmax(1)
        chosen = logs.gather(1, pick(rollout.choices)[:, None])[:, 0]
        log_ratio = chosen - pick(rollout.log_probabilities)
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE)
        advantages = pick(rollout.advantages)
        returns = pick(rollout.returns)
        values = self._values(weights, summary, inputs["relative_progress"])

        policy_loss = -torch.minimum(ratio * advantages, clipped * advantages).mean()
        value_loss = (values - returns).square().mean()
        entropy_loss = (logs.exp() * logs).sum(1).mean()
        entropy_bonus *= entropy_share(rollout.episodes.length)
        loss = policy_loss + VALUE_WEIGHT * value_loss + entropy_bonus * entropy_loss
        gradients = torch.autograd.grad(loss * (part.weight * len(logs)), list(trained.values()))
        with torch.no_grad():
            figures = {
                "loss": loss,
                "policy_gradient_loss": policy_loss,
                "value_loss": value_loss,
                "entropy_loss": entropy_loss,
                "approx_kl": (ratio - 1 - log_ratio).mean(),
                "clip_fraction": (ratio != clipped).float().mean(),
                "explained_variance": 1 - value_loss / (returns.square().mean() + LEAST_SPREAD),
            }
            return (
                {name: one.cpu().numpy() for name, one in zip(trained, gradients, strict=True)},
                {f"train/{name}": float(value) for name, value in figures.items()},
            )

    def _values(self, weights: Weights, summary: Tensor, relative_progress: Tensor) -> Tensor:
        values = self._network.values(TORCH, weights, summary, relative_progress).view(-1, GROUP)
        centred: Tensor = (values - values.mean(1, keepdim=True)).flatten()
        return centred

    def _map(self, function: Callable[[Item], Result], items: list[Item]) -> list[Result]:
        if self._threads == 1 or len(items) == 1:
            return list(map(function, items))
        return list(self._pool.map(function, items))

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _on_device(self, arrays: dict[str, Array]) -> dict[str, Any]:
        return {name: self._tensor(array) for name, array in arrays.items()}


def _advantages(rewards: Array, values: Array, gae_lambda: float) -> tuple[Array, Array]:
    """GAE's advantages, with a spread of 1, and its returns. Each array is (steps, episodes)."""
    rewards = rewards / max(rewards.std() * len(rewards) ** 0.5, LEAST_SPREAD)
    advantages = (rewards - values).astype(np.float32)
    advantages[:-1] += values[1:]
    for step in reversed(range(len(rewards) - 1)):
        advantages[step] += gae_lambda * advantages[step + 1]
    return advantages / max(float(advantages.std()), LEAST_SPREAD), advantages + values


def _relative_progress(progress: Array) -> Array:
    """What the critic reads: each episode's progress beside its group's."""
    relative: Array = (10 * _centred(progress)).clip(-4, 4)
    relative[:, 0] = progress[:, 0]  # the share placed, which is the same in all
    return relative


def _centred(rows: Array) -> Array:
    """Each row less the mean of its group."""
    groups = rows.reshape(-1, GROUP, *rows.shape[1:])
    centred: Array = (groups - groups.mean(axis=1, keepdims=True)).reshape(rows.shape)
    return centred


def _grouped(array: Array) -> Array:
    """An array of (steps, episodes, ...) with a row for each group at each step."""
    return array.reshape(-1, GROUP, *array.shape[2:])


def _clipped_sum(gradients: tuple[dict[str, Array], ...]) -> dict[str, Array]:
    first, *others = gradients
    total = {name: sum((one[name] for one in others), first[name]) for name in first}
    norm = math.sqrt(sum(float(np.vdot(one, one)) for one in total.values()))
    scale = MOST_GRADIENT_NORM / max(norm, MOST_GRADIENT_NORM)
    return {name: scale * one for name, one in total.items()}


def _means(rows: Iterable[dict[str, float]]) -> dict[str, float]:
    columns = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(value)
    return {name: fmean(values) for name, values in columns.items()}


def entropy_share(length: int) -> float:
    """The share of the entropy bonus that an episode of so many steps gets."""
    return min(1, SHORT_EPISODE / length)


def figures_of(episodes: Episodes, group: str) -> dict[str, float]:
    """The means of the ended episodes' results, named as TensorBoard scalars under `group`."""
    keys = (key for key in episodes.results if key != "violations")
    return {f"{group}/{key}": float(episodes.results[key].mean()) for key in keys}


def _device(name: str) -> torch.device:
    """The device, if it works."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError, TypeError):
        raise InputError(
            f"torch cannot use the device {name!r} here; choose cpu, auto, or a GPU that it sees"
        ) from None
    return device


def initial_weights(settings: Settings) -> dict[str, Array]:
    random = np.random.default_rng([settings.seed, 0])
    weights = {}
    for name, shape in settings.network().shapes.items():
        gain = {"pull": 0.1, "context": 0.3, "rivals": 0.3}.get(name, 1.0) * (len(shape) > 1)
        spread = gain / math.sqrt(math.prod(shape[:-1]))
        weights[name] = random.normal(0, spread, shape).astype(np.float32)
    for column, weight in _greedy_weights(settings).items():
        weights["shortcut"][column] = weight
    if settings.draft:  # near the list's own rule
        weights["draft_shortcut"][DRAFT_FEATURE_NAMES.index("shortfall")] = -1.0
    return weights


def _greedy_weights(settings: Settings) -> dict[int, float]:
    """The shortcut's weights, by input, with which an untrained network plays near greedy.

    On the exact short list, greedy also heeds the pull. `added_hpwl` is halved, and that is not.
    """
    if settings.exact and for_kernels(settings.objective)[0] != "score":
        return {FEATURE_NAMES.index("added_hpwl"): -2.0, FEATURE_NAMES.index("pull_cost"): -1.0}
    return {settings.network().head.regret: -1.0}
