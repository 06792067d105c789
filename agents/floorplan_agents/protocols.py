"""The two kinds of agent."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray

from floorplan_agents.deadline import Deadline
from floorplan_env import Design, Placement
from floorplan_env.errors import InputError, check_choice
from floorplan_env.limits import MAX_SEED, SMALLEST, number, whole
from floorplan_env.measures import OBJECTIVES
from floorplan_env.model.checks import tuple_of

Observation = dict[str, NDArray[Any]]
EnvOptions = dict[str, Any]  # keywords of `Design-v0`
# It is told the share of the budget that is used, and a short note.
Progress = Callable[[float, str], None]


@runtime_checkable
class Policy(Protocol):
    """Chooses one action at a time.

    It may also have `obs_keys`, the keys it needs if not the default ones; `env_options`, a dict
    of other options for its environment; and `reset(seed)`, which is called before each episode.
    """

    def act(self, observation: Observation) -> Any: ...


@runtime_checkable
class Placer(Protocol):
    """Places a whole design. `seconds` is its budget, or None if the caller set none."""

    def place(
        self, design: Design, *, objective: str, seconds: float | None, seed: int
    ) -> Placement: ...


Agent = Policy | Placer


@runtime_checkable
class Trained(Protocol):
    """A policy of ours, which plays whole episodes faster than step by step, and many at once."""

    def env_options_for(self, design: Design) -> EnvOptions:
        """Those of its training that carry over to this design."""

    def check(self, design: Design, objective: str) -> None:
        """Warn if it was trained for something else."""

    def play(self, options: EnvOptions, seed: int, cutoff: Deadline) -> Placement:
        """Play `Design-v0` under these options, to the end or until the cutoff."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a placer's search. `placement` is the best that it had found."""

    def __init__(self, placement: Placement) -> None:
        super().__init__()
        self.placement = placement


def check_request(design: Design, objective: str, seconds: float | None, seed: int) -> None:
    tuple_of(Design, "design", [design])
    check_choice("objective", objective, OBJECTIVES)
    if seconds is not None:
        number("seconds", seconds, SMALLEST)
    whole("seed", seed, 0, MAX_SEED)


def require_keys(observation: Observation, keys: tuple[str, ...]) -> None:
    for key in keys:
        if key not in observation:
            raise InputError(
                f"the policy needs the observation {key!r}; "
                "make the environment with obs_keys=policy.obs_keys"
            )
