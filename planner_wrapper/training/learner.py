"""The update of both levels.

The inner level makes thousands of cheap choices for each update, and learns by PPO. The outer one
makes few and costly ones, so it keeps them all, and fits each candidate's advantage by regression.
"""

import numpy as np
import torch

from floorplan_agents.learned.checkpoint import check_arrays
from floorplan_env.kernels.records import Array
from planner_wrapper.execution.candidates import PROGRESS_WIDTH
from planner_wrapper.learned.policy import WIDTHS, shapes_of
from planner_wrapper.training.rollouts import CALL_WIDTH, Choices, Rollout, joined

LEARNING_RATE = 0.004
LAST_RATE = 0.15  # as a share of the first
CLIP = 0.2
EPOCHS = 2
MINIBATCH = 1_024
ENTROPY = 0.05
MOST_ADVANTAGE = 8.0
MASKED = -1e9  # the score of an action that is not allowed
KEPT_CALLS = 20_000
FITS = 100  # minibatches of the kept calls, for each network in an update
FIT_BATCH = 512
FIT_RATE = 0.5  # as a share of the learning rate
WEIGHT_DECAY = 0.05
LAMBDAS = {"critic.": 0.7, "outer.": 0.4}  # of generalised advantage estimation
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
        groups = [
            {"params": [w for name, w in self._weights.items() if name.startswith(prefix)]}
            for prefix in ("inner.", ("outer.", "critic."))
        ]
        self._optimiser = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY)
        self._optimiser.param_groups[0]["weight_decay"] = 0.0
        self._calls = arrays.get("calls", np.zeros((0, CALL_WIDTH), np.float32))
        check_arrays(
            {"calls": self._calls}, {"calls": (self._calls.size // CALL_WIDTH, CALL_WIDTH)}
        )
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
        arrays = {name: tensor.detach().numpy().copy() for name, tensor in tensors.items()}
        return arrays | {"calls": self._calls}

    def update(self, rollouts: list[Rollout], done: float, random: np.random.Generator) -> None:
        """Learn from these episodes, with the share `done` of the run behind."""
        rate = LEARNING_RATE * max(1 - done, LAST_RATE)
        for group, share in zip(self._optimiser.param_groups, (1.0, FIT_RATE), strict=True):
            group["lr"] = share * rate
        if inner := joined([one.inner for one in rollouts if one.inner]):
            self._improve_inner(inner, random)
        self._calls = np.vstack([self._calls, *(one.calls for one in rollouts)])[-KEPT_CALLS:]
        if not len(self._calls):
            return
        inputs = torch.from_numpy(self._calls[:, :-2])
        states = inputs[:, -PROGRESS_WIDTH:]
        for prefix, seen in (("critic.", states), ("outer.", inputs)):
            with torch.no_grad():
                values = self._forward("critic.", states)[:, 0].numpy()
            targets = _advantages(self._calls, values, LAMBDAS[prefix])
            self._fit(prefix, seen, targets + values if prefix == "critic." else targets, random)

    def _fit(
        self, prefix: str, inputs: torch.Tensor, targets: Array, random: np.random.Generator
    ) -> None:
        for rows in random.integers(len(targets), size=(FITS, FIT_BATCH)):
            errors = self._forward(prefix, inputs[rows])[:, 0] - torch.from_numpy(targets[rows])
            self._descend(errors.square().mean())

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

    def _improve_inner(self, choices: Choices, random: np.random.Generator) -> None:
        inputs, masks, actions, worths = map(torch.from_numpy, choices)
        advantages = worths.float().clamp(-MOST_ADVANTAGE, MOST_ADVANTAGE)

        def log_probabilities(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            """For each row: those of all actions, and that of the action that was taken."""
            scores = self._forward("inner.", inputs[rows]).flatten(1)
            logs = scores.masked_fill(masks[rows] == 0, MASKED).log_softmax(1)
            return logs, logs.gather(1, actions[rows, None])[:, 0]

        with torch.no_grad():
            _, first = log_probabilities(torch.arange(len(actions)))
        batches = max(1, len(actions) // MINIBATCH)
        for _ in range(EPOCHS):
            for rows in torch.from_numpy(random.permutation(len(actions))).tensor_split(batches):
                logs, taken = log_probabilities(rows)
                ratios = (taken - first[rows]).exp()
                clipped = ratios.clamp(1 - CLIP, 1 + CLIP)
                gains = torch.minimum(ratios * advantages[rows], clipped * advantages[rows])
                entropies = -(logs.exp() * logs).sum(1)
                self._descend(-(gains + ENTROPY * entropies).mean())


def _advantages(calls: Array, values: Array, decay: float) -> Array:
    """Generalised advantage estimates, from the critic's value before each call."""
    rewards, is_last = calls[:, -2:].T
    advantages = (rewards + (1 - is_last) * np.roll(values, -1) - values).tolist()
    for i in np.flatnonzero(is_last == 0)[::-1].tolist():
        advantages[i] += decay * advantages[i + 1]
    return np.array(advantages, np.float32)
