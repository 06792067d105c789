"""The update of both levels, by proximal policy optimisation."""

import numpy as np
import torch

from floorplan_agents.learned.checkpoint import check_arrays
from floorplan_env.kernels.records import Array
from planner_wrapper.execution.candidates import PROGRESS_WIDTH
from planner_wrapper.learned.networks import forward, layers_in
from planner_wrapper.learned.policy import WIDTHS, shapes_of
from planner_wrapper.training.rollouts import Choices, Rollout, joined

LEARNING_RATE = 0.004
LAST_RATE = 0.15  # as a share of the first
CLIP = 0.2
GAE_LAMBDA = 0.7
CRITIC_EPOCHS = 40
# Of each level: its passes over an update's choices, its minibatch, and the weight of its entropy.
EPOCHS = {"outer.": 6, "inner.": 2}
MINIBATCH = {"outer.": 128, "inner.": 1_024}
ENTROPY = {"outer.": 0.03, "inner.": 0.04}
MOST_ADVANTAGE = 8.0
MASKED = -1e9  # the score of an action that is not allowed
MOMENTS = ("exp_avg", "exp_avg_sq", "step")


def first_arrays(seed: int) -> dict[str, Array]:
    """Random hidden layers. The outputs are zero, so at first all actions are alike."""
    random = np.random.default_rng(seed)
    arrays = {}
    for prefix, widths in WIDTHS.items():
        for name, shape in shapes_of(prefix, widths).items():
            is_hidden = len(shape) == 2 and not name.endswith(str(len(widths) - 2))
            arrays[name] = (is_hidden * random.normal(0, shape[-1] ** -0.5, shape)).astype("f4")
    return arrays


class Learner:
    """Holds the networks and their optimiser, from arrays such as `arrays` gives."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        shapes = {k: v for one in WIDTHS.items() for k, v in shapes_of(*one).items()}
        check_arrays(arrays, shapes)
        self._weights = {name: torch.tensor(arrays[name], requires_grad=True) for name in shapes}
        self._optimiser = torch.optim.Adam(self._weights.values())
        for name, weight in self._weights.items():
            if f"{name}.step" in arrays:
                wanted = dict(zip(MOMENTS, (shapes[name], shapes[name], ()), strict=True))
                check_arrays(arrays, {f"{name}.{key}": shape for key, shape in wanted.items()})
                moments = {key: torch.tensor(arrays[f"{name}.{key}"]) for key in MOMENTS}
                self._optimiser.state[weight] = moments

    def arrays(self) -> dict[str, Array]:
        tensors = dict(self._weights)
        for name, weight in self._weights.items():
            moments = self._optimiser.state.get(weight, {})
            tensors |= {f"{name}.{key}": moment for key, moment in moments.items()}
        return {name: tensor.detach().numpy().copy() for name, tensor in tensors.items()}

    def update(self, rollouts: list[Rollout], done: float, random: np.random.Generator) -> None:
        """Learn from these episodes, with the share `done` of the run behind."""
        self._optimiser.param_groups[0]["lr"] = LEARNING_RATE * max(1 - done, LAST_RATE)
        if inner := joined([one.inner for one in rollouts if one.inner]):
            self._improve("inner.", inner, random)
        episodes = [one.outer for one in rollouts if one.outer]
        if outer := joined(episodes):
            states = _states(outer)
            critic = layers_in(self.arrays(), "critic.")
            advantages = np.concatenate(
                [_advantages(one.worths, forward(critic, _states(one))[:, 0]) for one in episodes]
            )
            returns = advantages + forward(critic, states)[:, 0]
            for _ in range(CRITIC_EPOCHS):
                values = self._forward("critic.", torch.from_numpy(states))[:, 0]
                self._descend(torch.nn.functional.huber_loss(values, torch.tensor(returns).float()))
            advantages = (advantages - advantages.mean()) / (advantages.std() or 1.0)
            self._improve("outer.", outer._replace(worths=advantages), random)

    def _forward(self, prefix: str, values: torch.Tensor) -> torch.Tensor:
        last = len(WIDTHS[prefix]) - 2
        for i in range(last + 1):
            weight, bias = (self._weights[f"{prefix}{kind}{i}"] for kind in ("weight", "bias"))
            values = torch.nn.functional.linear(values, weight, bias)
            values = values if i == last else values.tanh()
        return values

    def _descend(self, loss: torch.Tensor) -> None:
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()

    def _improve(self, prefix: str, choices: Choices, random: np.random.Generator) -> None:
        inputs, masks, actions, worths = map(torch.from_numpy, choices)
        advantages = worths.float().clamp(-MOST_ADVANTAGE, MOST_ADVANTAGE)

        def log_chances(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            """Of every action, and of the one that was taken."""
            scores = self._forward(prefix, inputs[rows]).flatten(1)
            logs = scores.masked_fill(masks[rows] == 0, MASKED).log_softmax(1)
            return logs, logs.gather(1, actions[rows, None])[:, 0]

        with torch.no_grad():
            _, first = log_chances(torch.arange(len(actions)))
        batches = max(1, len(actions) // MINIBATCH[prefix])
        for _ in range(EPOCHS[prefix]):
            for rows in torch.from_numpy(random.permutation(len(actions))).tensor_split(batches):
                logs, taken = log_chances(rows)
                ratios = (taken - first[rows]).exp()
                clipped = ratios.clamp(1 - CLIP, 1 + CLIP)
                gains = torch.minimum(ratios * advantages[rows], clipped * advantages[rows])
                entropies = -(logs.exp() * logs).sum(1)
                self._descend(-(gains + ENTROPY[prefix] * entropies).mean())


def _states(outer: Choices) -> Array:
    """The `progress` before each choice."""
    return np.ascontiguousarray(outer.inputs[:, 0, -PROGRESS_WIDTH:])


def _advantages(rewards: Array, values: Array) -> Array:
    """By generalised advantage estimation, over one whole episode."""
    advantages: Array = rewards + np.append(values[1:], 0.0) - values
    for i in reversed(range(len(advantages) - 1)):
        advantages[i] += GAE_LAMBDA * advantages[i + 1]
    return advantages
