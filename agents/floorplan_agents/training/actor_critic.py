"""The network as a policy of sb3-contrib."""

import math
from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.policies import MaskableMultiInputActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn
from torch.distributions import Categorical

from floorplan_agents.learned.checkpoint import LEARNER, check_arrays
from floorplan_agents.learned.encoder import Plan, encode
from floorplan_agents.learned.episodes import Episodes
from floorplan_agents.learned.graph import Graph
from floorplan_agents.learned.network import Network
from floorplan_agents.learned.ops import SLOPE, Ops
from floorplan_agents.learned.settings import GROUP
from floorplan_env.kernels.layout import Array


def _convolve(images: Tensor, kernel: Tensor, dilation: int) -> Tensor:
    images, kernel = images.permute(0, 3, 1, 2), kernel.permute(3, 2, 0, 1)
    return torch.conv2d(images, kernel, padding=dilation, dilation=dilation).permute(0, 2, 3, 1)


TORCH = Ops(
    leaky=lambda values: nn.functional.leaky_relu_(values, SLOPE),
    join=lambda parts: torch.cat(list(parts), dim=-1),
    rows=lambda table, indices: table.index_select(0, indices),
    convolve=_convolve,
)


class ActorCritic(MaskableMultiInputActorCriticPolicy):
    """Its batches come in runs of `GROUP` at one step of one design, as values are relative."""

    def __init__(self, *args: Any, network: Network, episodes: Episodes, **kwargs: Any) -> None:
        self._network, self._episodes = network, episodes
        self._graphs: tuple[Graph, Graph] | None = None  # in NumPy, and on the device
        self._last_plan: Plan | None = None
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        first = {name: _initial(name, shape) for name, shape in self._network.shapes.items()}
        first["shortcut"][self._network.head.regret] = -1.0  # it starts near greedy
        self.weights: Any = nn.ParameterDict(first)
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), eps=1e-5, fused=True)

    def set_training_mode(self, mode: bool) -> None:
        self._last_plan = None
        super().set_training_mode(mode)

    def _plan(self) -> Plan:
        """While episodes are played, neither the weights nor the designs change."""
        graph = self._episodes.graph
        if self._graphs is None or self._graphs[0] is not graph:
            tensors: list[Any] = [torch.as_tensor(array, device=self.device) for array in graph]
            self._graphs, self._last_plan = (graph, Graph(*tensors)), None
        if self.training or self._last_plan is None:
            self._last_plan = encode(TORCH, self.weights, self._graphs[1])
        return self._last_plan

    def _judge(self, obs: Any) -> tuple[Categorical, Tensor]:
        scores, summary = self._network.scores(TORCH, self.weights, self._plan(), obs)
        values = self._network.values(TORCH, self.weights, summary, obs["standing"]).view(-1, GROUP)
        choice = Categorical(logits=scores.where(obs["allowed"] > 0, -1e9), validate_args=False)
        return choice, (values - values.mean(1, keepdim=True)).flatten()

    def predict_values(self, obs: Any) -> Tensor:
        """SB3 asks only at the end of a rollout, where every episode has ended."""
        return torch.zeros(len(obs["macro"]), device=self.device)

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        choice, values = self._judge(obs)
        actions = choice.mode if deterministic else choice.sample()
        return actions, values, choice.log_prob(actions)

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        choice, values = self._judge(obs)
        return values, choice.log_prob(actions), choice.entropy()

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

    def adopt(self, arrays: dict[str, Array]) -> None:
        """Take another policy's weights."""
        for name, weight in self.weights.items():
            weight.data.copy_(torch.tensor(arrays[name]))

    def restore(self, arrays: dict[str, Array]) -> None:
        for name, weight in self.weights.items():
            state, stored = self._state_shapes(name), LEARNER + name
            check_arrays(
                arrays, {stored: weight.shape} | {f"{stored}.{k}": state[k] for k in state}
            )
            self.optimizer.state[weight] = {
                key: torch.tensor(arrays[f"{stored}.{key}"], device=self.device) for key in state
            }
        self.adopt({name: arrays[LEARNER + name] for name in self.weights})

    def _state_shapes(self, name: str) -> dict[str, tuple[int, ...]]:
        return {"step": (), **dict.fromkeys(("exp_avg", "exp_avg_sq"), self._network.shapes[name])}


def _copied(tensor: Tensor) -> Array:
    return tensor.detach().cpu().numpy().copy()


def _initial(name: str, shape: tuple[int, ...]) -> Tensor:
    if len(shape) == 1:
        return torch.zeros(shape)
    gain = {"pull": 0.1, "context": 0.3, "rivals": 0.3}.get(name, 1.0)
    return torch.randn(shape) * gain / math.sqrt(math.prod(shape[:-1]))
