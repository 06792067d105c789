"""The two kinds of agent."""

from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray

from floorplan_env import Design, Placement
from floorplan_env.errors import InputError

Observation = dict[str, NDArray[Any]]


@runtime_checkable
class Policy(Protocol):
    """Chooses one action at a time.

    It may also have `obs_keys`, the keys it needs if not the default ones, and `reset(seed)`,
    which is called before each episode.
    """

    def act(self, observation: Observation) -> Any: ...


@runtime_checkable
class Placer(Protocol):
    """Places a whole design. `seconds` is its budget, or None if the caller set none."""

    def place(
        self, design: Design, *, objective: str, seconds: float | None, seed: int
    ) -> Placement: ...


Agent = Policy | Placer


def require_keys(observation: Observation, keys: tuple[str, ...]) -> None:
    for key in keys:
        if key not in observation:
            raise InputError(
                f"the policy needs the observation {key!r}; "
                "make the environment with obs_keys=policy.obs_keys"
            )
