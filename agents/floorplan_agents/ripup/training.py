"""Training the rip-up policy on generated chips, as a contextual bandit.

Many searches anneal side by side, each on its own chip. Every update continues a few of them, and
follows the policy gradient of the logarithm of each one's reward for a unit of work. So a cold
search of a large chip counts as much as a hot one of a small chip.

The reward is not the gain alone. Under annealing, the easiest gains only undo the last few losses,
and a policy that is paid for those shuffles light macros to and fro. So it is paid for rearranging
several macros at once, at a cost that might be accepted, and for gains well above the temperature.
"""

import math
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
import torch

from floorplan_agents.drafting import draft
from floorplan_agents.protocols import Progress
from floorplan_agents.ripup.kernels.records import FIRST_MACRO, MOST_MEMBERS, Trace, Weights
from floorplan_agents.ripup.search import RipUpChain, new_trace
from floorplan_agents.ripup.weights import FORMAT, save_weights, zero_weights
from floorplan_agents.task import DRAWN_SEEDS
from floorplan_env import ChipGenerator
from floorplan_env.envs.exact.refine_env import RefineEnv, arrays_in
from floorplan_env.files import StrPath, as_path
from floorplan_env.kernels.records import Array
from floorplan_env.limits import MAX_SEED, checked_int
from floorplan_env.outputs import FileKind, check_output

MACROS = (20, 300)  # of the chips, drawn evenly in their logarithm
SWEEPS = (60, 500)  # a search's moves for each macro, likewise
DRAFTED_SHARE = 0.8  # of the searches. The others start from the rule of `Refine-v0`
SEARCHES = 32
SEARCHES_PER_UPDATE = 8
MOVES_PER_SEARCH = 512  # in one update

MOST_NOVELTY = 8.0
JUMPS_POWER = 2.3  # large rearrangements are rarer than small ones, and lead further
CONCAVITY = 0.7  # the power of a novelty or a gain, which keeps rare large ones from ruling
TOLERATED_LOSS = 0.04  # in units of cost: each such loss divides a novelty's worth by e
THERMAL_GAIN = 2.0  # in temperatures: the part of a gain that counts for nothing
GAIN_WEIGHT = 0.5  # beside the novelty's 1
WORK_OF_CHOOSING = 2.5  # in macros put back

# The learner sees a move with a chance in proportion to its advantage.
SURE_ADVANTAGE = 4.0
LEAST_CHANCE = 0.125
LEARNING_RATE = 0.02
ENTROPY_WEIGHT = 0.07
SEED_ENTROPY = 4.0  # times that weight: every macro needs its turn
FIRST_SPREAD = 0.3  # of the hidden layers' weights
MASKED = -1e9  # the logit of an option that is not allowed

Parameters = dict[str, torch.Tensor]


class SampledMoves(NamedTuple):
    trace: Trace
    advantages: Array
    shares: Array  # of all moves, that each row stands for


class Likelihoods(NamedTuple):
    """What the network makes of each move's choices, summed over them."""

    log_likelihoods: torch.Tensor
    seed_entropies: torch.Tensor
    other_entropies: torch.Tensor


class TrainingSearch:
    """One search of a new chip, from its start to the end of its schedule."""

    def __init__(self, weights: Weights, rng: np.random.Generator) -> None:
        macros = round(_log_uniform(rng, *MACROS))
        seed = int(rng.integers(*DRAWN_SEEDS))
        design = ChipGenerator(macros)(seed)
        start = draft(design) if rng.random() < DRAFTED_SHARE else None
        env = RefineEnv(design=design, start=start, objective="hpwl", obs_keys=["progress"])
        env.reset(seed=0)
        self._search = RipUpChain(arrays_in(env), weights, seed)
        self._moves = self._search.movable * _log_uniform(rng, *SWEEPS)
        self._done = 0

    @property
    def has_ended(self) -> bool:
        return self._done >= self._moves

    def collect(self, trace: Trace, rng: np.random.Generator) -> SampledMoves:
        count = len(trace.steps)
        self._search.anneal(count, self._done / self._moves, trace)
        self._done += count
        advantages = advantages_of(trace.steps, self._search.unit, self._search.temperature)
        chances = (np.abs(advantages) / SURE_ADVANTAGE).clip(LEAST_CHANCE, 1.0)
        kept = np.flatnonzero(rng.random(count) < chances)
        rows = Trace(*(array[kept] for array in trace))
        return SampledMoves(rows, advantages[kept], 1 / (count * chances[kept]))


def advantages_of(steps: Array, unit: float, temperature: float) -> Array:
    """Each move's share of the reward less its share of the work, where a mean move has 1."""
    changes = steps["change"] / unit
    acceptable = np.exp(-np.maximum(changes, -TOLERATED_LOSS) / TOLERATED_LOSS)
    novelties = np.minimum(steps["novelty"], MOST_NOVELTY) ** CONCAVITY * acceptable
    gains = np.maximum(-changes - THERMAL_GAIN * temperature, 0) ** CONCAVITY
    rewards = _relative(novelties * steps["jumps"] ** JUMPS_POWER)
    rewards += GAIN_WEIGHT * _relative(gains * np.maximum(steps["jumps"], 1))
    if not rewards.any():
        return rewards
    return _relative(rewards) - _relative(WORK_OF_CHOOSING + steps["handled"])


def _relative(values: Array) -> Array:
    return values / (values.mean() or 1.0)


def _log_uniform(rng: np.random.Generator, least: float, most: float) -> float:
    return math.exp(rng.uniform(math.log(least), math.log(most)))


def train_ripup(
    out: StrPath, *, moves: int, seed: int = 0, progress: Progress | None = None
) -> None:
    """Train a rip-up policy for so many moves, on one core, and write it to `out`."""
    path = as_path(out)
    checked_int("moves", moves, 1, 10**12)
    checked_int("seed", seed, 0, MAX_SEED)
    check_output(path, FileKind("a rip-up policy", FORMAT))
    with ExitStack() as cleanup:
        cleanup.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        weights = _trained(moves, np.random.default_rng(seed), progress)
    save_weights(weights, path, {"moves": moves, "seed": seed})


def _trained(moves: int, rng: np.random.Generator, progress: Progress | None) -> Weights:
    weights = _first_weights(rng)
    # These share their memory with `weights`, so the searches see each update.
    parameters = {k: torch.from_numpy(v).requires_grad_() for k, v in weights._asdict().items()}
    optimiser = torch.optim.Adam(parameters.values(), LEARNING_RATE)
    trace = new_trace(MOVES_PER_SEARCH)
    searches: dict[int, TrainingSearch] = {}
    updates = math.ceil(moves / (SEARCHES_PER_UPDATE * MOVES_PER_SEARCH))
    for update in range(updates):
        batches = []
        for i in rng.choice(SEARCHES, SEARCHES_PER_UPDATE, replace=False).tolist():
            if i not in searches or searches[i].has_ended:
                searches[i] = TrainingSearch(weights, rng)
            batches.append(searches[i].collect(trace, rng))
        batch = _joined(batches)
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / updates)
        optimiser.zero_grad()
        choices = choices_in(batch.trace, parameters)
        entropies = SEED_ENTROPY * choices.seed_entropies + choices.other_entropies
        gains = (
            torch.from_numpy(batch.advantages) * choices.log_likelihoods
            + ENTROPY_WEIGHT * entropies
        )
        (-gains @ torch.from_numpy(batch.shares)).backward()
        optimiser.step()
        if progress:
            steps = batch.trace.steps
            accepted = np.average(steps["is_accepted"], weights=batch.shares)
            size = np.average(steps["handled"], weights=batch.shares)
            progress((update + 1) / updates, f"{accepted:.0%} accepted, {size:.1f} macros a group")
    return weights


def _first_weights(rng: np.random.Generator) -> Weights:
    """Random hidden layers. The outputs are zero, so at first all options are alike."""
    weights = zero_weights()
    for array in weights:
        if array.ndim == 2:
            array[:] = rng.normal(0, FIRST_SPREAD, array.shape)
    weights.option_kind[:FIRST_MACRO] *= 3  # so that they answer to the group in different ways
    return weights


def _joined(batches: list[SampledMoves]) -> SampledMoves:
    traces, advantages, shares = zip(*batches, strict=True)
    trace = Trace(*map(np.concatenate, zip(*traces, strict=True)))
    return SampledMoves(trace, np.concatenate(advantages), np.concatenate(shares))


def choices_in(trace: Trace, weights: Parameters) -> Likelihoods:
    """The network of `kernels.choice` again, for a batch."""
    tensor = torch.from_numpy
    rows = np.arange(len(trace.steps))
    picked_seeds = np.ascontiguousarray(trace.steps["seed"])
    hidden = tensor(trace.seeds) @ weights["seed"] + weights["seed_bias"]
    seed_logs = (hidden.relu() @ weights["seed_out"]).log_softmax(-1)

    bias = weights["option_kind"][FIRST_MACRO]
    of_seed = tensor(trace.seeds[rows, picked_seeds]) @ weights["option_seed"] + bias
    kinds = weights["option_kind"][:FIRST_MACRO].expand(len(rows), -1, -1)
    macros = tensor(trace.options[:, FIRST_MACRO:]) @ weights["option"]
    of_options = torch.cat([kinds, macros], 1)

    row, pick = np.nonzero(np.arange(MOST_MEMBERS) < trace.steps["picks"][:, None])
    of_group = tensor(trace.groups[row, pick]) @ weights["option_group"] + bias
    shared = of_group + of_seed.index_select(0, tensor(row))
    hidden = tensor(trace.pairs[row, pick]) @ weights["option_pair"]
    hidden = hidden + of_options.index_select(0, tensor(row)) + shared[:, None]
    logits = hidden.relu() @ weights["option_out"]
    logs = logits.masked_fill(~tensor(trace.allowed[row, pick]), MASKED).log_softmax(-1)

    picked = logs.gather(1, tensor(trace.picked[row, pick, None]))[:, 0]
    likelihoods = seed_logs.gather(1, tensor(picked_seeds[:, None]))[:, 0]
    likelihoods = likelihoods.index_add(0, tensor(row), picked)
    entropies = torch.zeros(len(rows)).index_add(0, tensor(row), _entropy(logs))
    return Likelihoods(likelihoods, _entropy(seed_logs), entropies)


def _entropy(logs: torch.Tensor) -> torch.Tensor:
    return -(logs.exp() * logs).sum(-1)
