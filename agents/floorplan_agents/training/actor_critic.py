"""The networks as a policy of sb3-contrib."""

import math
from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableMultiInputActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn
from torch.distributions import Categorical

from floorplan_agents.learned.checkpoint import check_arrays
from floorplan_agents.learned.network import ACTOR_SIZES, perceptron, shapes
from floorplan_agents.training.groups import CRITIC_INPUTS
from floorplan_env.kernels.layout import Array

CRITIC_SIZES = (CRITIC_INPUTS, 64, 64, 1)
SHAPES = shapes("actor", ACTOR_SIZES) | shapes("critic", CRITIC_SIZES)
LEARNER = "learner."
MOMENTS = ("exp_avg", "exp_avg_sq")


class ActorCritic(MaskableMultiInputActorCriticPolicy):
    def _build(self, lr_schedule: Schedule) -> None:
        self.weights: Any = nn.ParameterDict({k: _initial(shape) for k, shape in SHAPES.items()})
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), eps=1e-5, fused=True)

    def _choice(self, obs: Any, action_masks: Any) -> Categorical:
        scores = perceptron(self.weights, "actor", obs["candidates"])
        listed = torch.as_tensor(action_masks, dtype=torch.bool, device=scores.device)
        return Categorical(logits=scores.where(listed, -1e9), validate_args=False)

    def predict_values(self, obs: Any) -> Tensor:
        values: Tensor = perceptron(self.weights, "critic", obs["standing"])
        return values

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        choice = self._choice(obs, action_masks)
        actions = choice.mode if deterministic else choice.sample()
        return actions, self.predict_values(obs), choice.log_prob(actions)

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        choice = self._choice(obs, action_masks)
        return self.predict_values(obs), choice.log_prob(actions), choice.entropy()

    def arrays(self) -> dict[str, Array]:
        """The weights and the optimiser's state, after at least one update."""
        tensors = dict(self.weights)
        for name, weight in self.weights.items():
            tensors |= {
                f"{name}.{key}": value for key, value in self.optimizer.state[weight].items()
            }
        return {
            LEARNER + name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()
        }

    def restore(self, arrays: dict[str, Array]) -> None:
        for name, weight in self.weights.items():
            state = {"step": (), **dict.fromkeys(MOMENTS, SHAPES[name])}
            stored = LEARNER + name
            check_arrays(
                arrays, {stored: SHAPES[name]} | {f"{stored}.{k}": state[k] for k in state}
            )
            weight.data.copy_(torch.tensor(arrays[stored]))
            self.optimizer.state[weight] = {
                key: torch.tensor(arrays[f"{stored}.{key}"], device=self.device) for key in state
            }


def _initial(shape: tuple[int, ...]) -> nn.Parameter:
    """Last layers start small, so that the first policy chooses evenly from its list."""
    if len(shape) == 1:
        return nn.Parameter(torch.zeros(shape))
    gain = 0.01 if shape[1] == 1 else math.sqrt(2)
    return nn.Parameter(nn.init.orthogonal_(torch.empty(shape), gain))
