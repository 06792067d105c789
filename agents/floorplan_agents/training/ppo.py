"""MaskablePPO on a task, one update at a time.

An update plays one whole episode in every environment, and takes its random numbers from the seed
and its own number. So a checkpoint needs neither episodes nor generators to resume exactly.

Episodes come in groups of `GROUP` that share a design, because designs differ in their scores far
more than good and bad moves do. Rewards and values are both measured from their group's mean, and
a minibatch holds whole groups.
"""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import (
    MaskableDictRolloutBuffer,
    MaskableDictRolloutBufferSamples,
)
from sb3_contrib.common.maskable.policies import MaskableMultiInputActorCriticPolicy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from torch import Tensor, nn
from torch.distributions import Categorical

from floorplan_agents.learned.checkpoint import LEARNER, check_arrays
from floorplan_agents.learned.episodes import Episodes, episode_length
from floorplan_agents.learned.graph import NetlistGraph
from floorplan_agents.learned.network import SLOPE, Encoding, Ops, encode
from floorplan_agents.learned.settings import GROUP, Settings
from floorplan_agents.protocols import Observation
from floorplan_agents.task import DRAWN_SEEDS, Task
from floorplan_env.envs.options import design_options, without_none
from floorplan_env.errors import InputError
from floorplan_env.kernels.candidates.columns import FEATURE_NAMES
from floorplan_env.kernels.records import Array
from floorplan_env.measures import for_kernels
from floorplan_env.model.score import AREA_WEIGHT, COMPACTNESS_WEIGHT, HPWL_WEIGHT, PACKING_WEIGHT

STEPS_PER_UPDATE = 3_072
MINIBATCH = 512
TIER_EPOCHS = 2
DESIGN_EPOCHS = 3
ENTROPY_SCALE = {"list": 1.0, "grid": 0.1}  # a grid has thousands of bad cells to spread over
SHORT_EPISODE = 32  # in longer ones, the same entropy a step drowns what each step adds
USUAL_INPUT_BYTES = 2**26  # of an update
MOST_INPUT_BYTES = 2**30
USUAL_ACTIVATIONS = 2**21  # in one layer, for a minibatch
MOST_ACTIVATIONS = 2**25


class BaseLearner:
    """The policy's trainable weights, and the PPO that updates them in `env`."""

    steps_per_update: int  # of the last update, if they differ

    def __init__(
        self, env: "GroupedVecEnv", settings: Settings, device: str, **ppo_options: Any
    ) -> None:
        self._settings = settings
        self._logger = Logger(None, [])
        self._decay = 1.0  # of the learning rate and the entropy bonus
        self._model = MaskablePPO(
            ActorCritic,
            env,
            learning_rate=lambda _: settings.learning_rate * self._decay,
            gamma=1.0,
            gae_lambda=settings.gae_lambda,
            policy_kwargs={"settings": settings, "graphs": env.graphs},
            seed=self._seed_of(0),
            device=_device(device),
            **ppo_options,
        )
        self._model.set_logger(self._logger)
        assert isinstance(self._model.policy, ActorCritic)
        self.policy = self._model.policy

    def _seed_of(self, update: int) -> int:
        return int(np.random.SeedSequence([self._settings.seed, update]).generate_state(1)[0])

    def _learn(self, number: int, steps_before: int, entropy: float) -> dict[str, float]:
        """Play and learn from `steps_per_update` steps, and give PPO's figures."""
        self._decay = 1 / (1 + steps_before / self._settings.decay_steps)
        self._model.ent_coef = entropy * self._decay
        self._model.set_random_seed(self._seed_of(number))
        self._model.learn(self.steps_per_update, log_interval=None)  # type: ignore[arg-type]
        losses = self._logger.name_to_value
        return {key: float(losses[key]) for key in losses if key != "train/n_updates"}


class Learner(BaseLearner):
    """Learns on a tier or on one design, where all episodes have one length."""

    def __init__(self, task: Task, settings: Settings, device: str, threads: int) -> None:
        head = settings.network().head
        length = episode_length(task.design)
        options = environment_options(task, settings)
        with closing(Episodes(head, task.tier, options, 1)) as one:
            envs, minibatch = batch_sizes(one.reset(), settings, length)
        self._entropy = settings.entropy * (ENTROPY_SCALE[settings.head] * entropy_share(length))
        self.episodes = Episodes(head, task.tier, options | {"threads": threads}, envs, GROUP)
        self.steps_per_update = length * envs
        super().__init__(
            GroupedVecEnv(self.episodes, settings.objective),
            settings,
            device,
            n_steps=length,
            batch_size=minibatch,
            n_epochs=settings.epochs or (TIER_EPOCHS if task.tier else DESIGN_EPOCHS),
            rollout_buffer_class=GroupedRolloutBuffer,
        )

    def update(self, number: int) -> dict[str, float]:
        """Carry out update `number`, counted from 1, and give its figures."""
        losses = self._learn(number, (number - 1) * self.steps_per_update, self._entropy)
        return figures_of(self.episodes, "episode") | losses


def entropy_share(length: int) -> float:
    """The share of the entropy bonus that an episode of so many steps gets."""
    return min(1, SHORT_EPISODE / length)


def figures_of(episodes: Episodes, group: str) -> dict[str, float]:
    """The means of the ended episodes' results, named as TensorBoard scalars under `group`."""
    keys = (key for key in episodes.results if key != "violations")
    return {f"{group}/{key}": float(episodes.results[key].mean()) for key in keys}


def environment_options(task: Task, settings: Settings) -> dict[str, Any]:
    options = settings.portable_options()
    if settings.exact:
        return options | {"design": task.design}
    if task.tier is None:
        return design_options(task.design, grid=settings.grid, **options)
    if settings.grid is not None or task.shaping.keys() - {"intent"}:
        raise InputError(
            f"the {task.tier} tier has its own die and grid; to change them, "
            f"train on one design, such as {task.tier}:7"
        )
    return options | without_none({"intent": task.design.intent})


def batch_sizes(
    inputs: Observation, settings: Settings, length: int, fewest_envs: int = GROUP
) -> tuple[int, int]:
    """The episodes in an update, and the steps in a minibatch, from one episode's `inputs`."""
    network = settings.network()
    input_bytes = length * sum(array.nbytes for array in inputs.values())
    activations = inputs["allowed"].size * network.width
    usual = min(STEPS_PER_UPDATE // length, USUAL_INPUT_BYTES // input_bytes)
    fewest = min(fewest_envs, MOST_INPUT_BYTES // input_bytes // GROUP * GROUP)
    envs = settings.envs or _whole_groups(max(usual, fewest))
    minibatch = settings.minibatch or _whole_groups(
        min(MINIBATCH, USUAL_ACTIVATIONS // activations)
    )
    if (
        envs * input_bytes > MOST_INPUT_BYTES
        or max(envs, minibatch) * activations > MOST_ACTIVATIONS
    ):
        raise InputError(
            f"updates of {envs:,} episodes in minibatches of {minibatch:,} steps would take over "
            "4 GiB; lower envs, minibatch or width, or give the grid head a coarser grid"
        )
    return envs, minibatch


def _whole_groups(count: int) -> int:
    return max(1, round(count / GROUP)) * GROUP


def _device(name: str) -> torch.device:
    """The device, if it works. SB3 would fall back to the CPU without a word."""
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


# A step's reward is the rise in a *potential*: the objective so far, less a cost of violations.
REWARD_SCALE = 100.0  # a hundredth of a point of the score is a reward of 1
VIOLATION_COST = 0.1  # of the first. The score's own 0.6 would drown all else
PROXY_WIRES = 0.4  # the proxy cost's wirelength over hpwl / scale


class ProgressColumns(NamedTuple):
    """The columns of the `progress` observation. Lengths and areas are shares of the die's."""

    share_placed: Array
    right: Array
    top: Array
    placed_area: Array
    scaled_hpwl: Array
    violations: Array
    dense_return: Array


Results = dict[str, Array]  # of the episodes, and empty until they end


def _add_score(potential: Array, progress: ProgressColumns, results: Results) -> None:
    potential -= results.get("penalty", 0.0)
    if results:  # before the end, area swings to no purpose
        area = progress.right * progress.top
        packing = np.minimum(1, progress.placed_area / area)
        compactness = np.maximum(0, 1 - area)
        potential += AREA_WEIGHT * (PACKING_WEIGHT * packing + COMPACTNESS_WEIGHT * compactness)
    potential -= HPWL_WEIGHT * np.minimum(1, progress.scaled_hpwl)


def _add_hpwl(potential: Array, progress: ProgressColumns, results: Results) -> None:
    potential -= results.get("penalty", 0.0)
    potential -= progress.scaled_hpwl


def _add_proxy(potential: Array, progress: ProgressColumns, results: Results) -> None:
    """Before the end, only the proxy cost's wirelength is known."""
    potential -= results.get("penalty", 0.0)
    potential -= results.get("proxy", PROXY_WIRES * progress.scaled_hpwl)


def _add_timing(potential: Array, progress: ProgressColumns, results: Results) -> None:
    """The environment's own return, without what it charges for violations."""
    potential += progress.dense_return + progress.violations


# For each objective that the kernels reward, what adds its share to the potential.
POTENTIALS = {"score": _add_score, "hpwl": _add_hpwl, "proxy": _add_proxy, "timing": _add_timing}


class GroupedVecEnv(VecEnv):
    """`Episodes` as an SB3 vector environment, whose rewards are measured from the group's mean."""

    def __init__(self, episodes: Episodes, objective: str) -> None:
        self._episodes = episodes
        self._add_objective = POTENTIALS[for_kernels(objective)[0]]
        self._random = np.random.default_rng(0)
        example = self.reset()
        boxes: dict[str, spaces.Space[Any]] = {
            key: spaces.Box(-np.inf, np.inf, array.shape[1:], array.dtype.type)
            for key, array in example.items()
        }
        choices = spaces.Discrete(example["allowed"].shape[1])
        super().__init__(episodes.count, spaces.Dict(boxes), choices)

    def graphs(self) -> tuple[NetlistGraph, ...]:
        """Those of the update's designs. The `macro` input counts their rows, one after another."""
        return (self._episodes.graph,)

    def seed(self, seed: int | None = None) -> list[int | None]:
        self._random = np.random.default_rng(seed)
        return [seed] * self.num_envs

    def reset(self) -> Observation:
        """Draw a design for each group, from seeds that no evaluation uses."""
        seeds = self._random.integers(*DRAWN_SEEDS, self._episodes.designs).tolist()
        inputs = self._episodes.reset(seeds)
        self._potential = self._current_potential()
        return self._observe(inputs)

    def step_async(self, actions: Array) -> None:
        self._choices = actions

    def step_wait(self) -> VecEnvStepReturn:
        inputs = self._episodes.step(self._choices)
        before = self._potential
        self._potential = self._current_potential()
        rewards = REWARD_SCALE * _centred(self._potential - before)
        ended = np.full(self.num_envs, bool(self._episodes.results))
        return self._observe(inputs), rewards, ended, [{}] * self.num_envs

    def _current_potential(self) -> Array:
        progress = ProgressColumns(*self._episodes.observation["progress"].T)
        potential: Array = -VIOLATION_COST * np.sqrt(progress.violations)
        self._add_objective(potential, progress, self._episodes.results)
        potential -= self._episodes.results.get("terms", 0.0)
        return potential

    def _observe(self, inputs: Observation) -> Observation:
        """Add what the critic reads: each episode's progress beside its group's."""
        progress = self._episodes.observation["progress"]
        relative = (10 * _centred(progress)).clip(-4, 4)
        relative[:, 0] = progress[:, 0]  # the share placed, which is the same in all
        self._allowed = inputs["allowed"]
        return inputs | {"relative_progress": relative}

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> Any:
        assert method_name == "action_masks"
        return self._allowed

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise AttributeError(attr_name)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        self._episodes.close()


def _centred(rows: Array) -> Array:
    """Each row less the mean of its group."""
    groups = rows.reshape(-1, GROUP, *rows.shape[1:])
    centred: Array = (groups - groups.mean(axis=1, keepdims=True)).reshape(rows.shape)
    return centred


class GroupedRolloutBuffer(MaskableDictRolloutBuffer):
    """Shuffles whole groups at one step, where its parent shuffles single episodes."""

    def get(  # type: ignore[override]
        self, batch_size: int | None = None
    ) -> Generator[MaskableDictRolloutBufferSamples, None, None]:
        groups = self.buffer_size * self.n_envs // GROUP
        order = np.random.permutation(groups)  # noqa: NPY002 (the one that SB3 seeds)
        minibatches = math.ceil(groups * GROUP / batch_size) if batch_size else 1
        for chosen in np.array_split(order, minibatches):
            yield self._samples(chosen)

    def _samples(self, chosen: Array) -> MaskableDictRolloutBufferSamples:
        def pick(array: Array) -> Any:
            rows = array.reshape(-1, GROUP, *array.shape[2:])[chosen]
            return self.to_torch(rows.reshape(-1, *array.shape[2:]), copy=False)

        return MaskableDictRolloutBufferSamples(
            observations={key: pick(array) for key, array in self.observations.items()},
            actions=pick(self.actions),
            old_values=pick(self.values),
            old_log_prob=pick(self.log_probs),
            advantages=pick(self.advantages),
            returns=pick(self.returns),
            action_masks=pick(self.action_masks),
        )


def _convolve(images: Tensor, kernel: Tensor, dilation: int) -> Tensor:
    images = images.permute(0, 3, 1, 2)
    kernel = kernel.permute(3, 2, 0, 1)
    return torch.conv2d(images, kernel, padding=dilation, dilation=dilation).permute(0, 2, 3, 1)


TORCH = Ops(
    leaky=lambda values: nn.functional.leaky_relu_(values, SLOPE),
    join=lambda parts: torch.cat(list(parts), dim=-1),
    rows=lambda table, indices: table.index_select(0, indices),
    convolve=_convolve,
)


class ActorCritic(MaskableMultiInputActorCriticPolicy):
    """The network as a policy of sb3-contrib.

    Its values are relative, so its batches must come in runs of `GROUP` at one step of one design.
    """

    def __init__(
        self,
        *args: Any,
        settings: Settings,
        graphs: Callable[[], tuple[NetlistGraph, ...]],
        **kwargs: Any,
    ) -> None:
        self._network = settings.network()
        self._greedy_weights = _greedy_weights(settings)
        self._current_graphs = graphs
        self._graphs: tuple[NetlistGraph, ...] = ()
        self._graphs_on_device: list[NetlistGraph] = []
        self._last_encoding: Encoding | None = None
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        first = {name: _initial(name, shape) for name, shape in self._network.shapes.items()}
        for column, weight in self._greedy_weights.items():
            first["shortcut"][column] = weight
        self.weights: Any = nn.ParameterDict(first)
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), eps=1e-5, fused=True)

    def set_training_mode(self, mode: bool) -> None:
        self._last_encoding = None
        super().set_training_mode(mode)

    def _encoding(self) -> Encoding:
        """Encode the designs: for each minibatch, but only once while episodes are played."""
        graphs = self._current_graphs()
        if list(map(id, graphs)) != list(map(id, self._graphs)):
            self._graphs = graphs
            self._graphs_on_device = list(map(self._on_device, graphs))
            self._last_encoding = None
        if self.training or self._last_encoding is None:
            parts = [encode(TORCH, self.weights, graph) for graph in self._graphs_on_device]
            self._last_encoding = parts[0]
            if len(parts) > 1:
                self._last_encoding = Encoding(*map(torch.cat, zip(*parts, strict=True)))
        return self._last_encoding

    def _on_device(self, graph: NetlistGraph) -> NetlistGraph:
        tensors: list[Any] = [torch.as_tensor(array, device=self.device) for array in graph]
        return NetlistGraph(*tensors)

    def _distribution_and_values(self, obs: Any) -> tuple[Categorical, Tensor]:
        scores, summary = self._network.scores(TORCH, self.weights, self._encoding(), obs)
        values = self._network.values(TORCH, self.weights, summary, obs["relative_progress"])
        values = values.view(-1, GROUP)
        choice = Categorical(logits=scores.where(obs["allowed"] > 0, -1e9), validate_args=False)
        return choice, (values - values.mean(1, keepdim=True)).flatten()

    def predict_values(self, obs: Any) -> Tensor:
        """SB3 asks only at the end of a rollout, where every episode has ended."""
        return torch.zeros(len(obs["macro"]), device=self.device)

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        choice, values = self._distribution_and_values(obs)
        actions = choice.mode if deterministic else choice.sample()
        return actions, values, choice.log_prob(actions)

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        choice, values = self._distribution_and_values(obs)
        log_prob = choice.log_prob(actions)
        entropy = choice.entropy()
        if "weight" in obs:  # of each step's design in the losses
            values = values * obs["weight"][:, 0].sqrt()
            entropy = entropy * obs["entropy_weight"][:, 0]
        return values, log_prob, entropy

    def arrays(self) -> dict[str, Array]:
        """The weights and the optimiser's state."""
        arrays = {}
        for name, weight in self.weights.items():
            state = self.optimizer.state[weight]
            arrays[LEARNER + name] = _copied(weight)
            for key, shape in self._state_shapes(name).items():
                value = _copied(state[key]) if state else np.zeros(shape, np.float32)
                arrays[f"{LEARNER}{name}.{key}"] = value
        return arrays

    def load_weights(self, arrays: dict[str, Array]) -> None:
        """Take another policy's weights."""
        for name, weight in self.weights.items():
            weight.data.copy_(torch.tensor(arrays[name]))

    def restore(self, arrays: dict[str, Array]) -> None:
        """Take back the weights and the optimiser's state that `arrays()` gave."""
        for name, weight in self.weights.items():
            state = self._state_shapes(name)
            stored = LEARNER + name
            check_arrays(
                arrays, {stored: weight.shape} | {f"{stored}.{k}": state[k] for k in state}
            )
            self.optimizer.state[weight] = {
                key: torch.tensor(arrays[f"{stored}.{key}"], device=self.device) for key in state
            }
        self.load_weights({name: arrays[LEARNER + name] for name in self.weights})

    def _state_shapes(self, name: str) -> dict[str, tuple[int, ...]]:
        return {"step": (), **dict.fromkeys(("exp_avg", "exp_avg_sq"), self._network.shapes[name])}


def _greedy_weights(settings: Settings) -> dict[int, float]:
    """The shortcut's weights, by input, with which an untrained network plays near greedy.

    On the exact short list, greedy also heeds the pull. `added_hpwl` is halved, and that is not.
    """
    if settings.exact and for_kernels(settings.objective)[0] != "score":
        return {FEATURE_NAMES.index("added_hpwl"): -2.0, FEATURE_NAMES.index("pull_cost"): -1.0}
    return {settings.network().head.regret: -1.0}


def _copied(tensor: Tensor) -> Array:
    return tensor.detach().cpu().numpy().copy()


def _initial(name: str, shape: tuple[int, ...]) -> Tensor:
    if len(shape) == 1:
        return torch.zeros(shape)
    gain = {"pull": 0.1, "context": 0.3, "rivals": 0.3}.get(name, 1.0)
    return torch.randn(shape) * gain / math.sqrt(math.prod(shape[:-1]))
