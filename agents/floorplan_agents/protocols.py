"""The two kinds of agent."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray

from floorplan_env import Design, Grade, Placement, grade, proxy_cost, verify
from floorplan_env.errors import InputError, check_choice
from floorplan_env.limits import MAX_SEED, SMALLEST, number, whole
from floorplan_env.model.binding import bare
from floorplan_env.model.checks import tuple_of
from floorplan_env.timing.report import timing_loss

Observation = dict[str, NDArray[Any]]
# It is told the share of the budget that is used, and a short note.
Progress = Callable[[float, str], None]

OBJECTIVES = ("score", "hpwl", "area", "proxy", "tidy", "timing")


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


@runtime_checkable
class Trained(Protocol):
    """A policy of ours, which plays whole episodes faster than step by step, and many at once."""

    trained_objective: str

    def play(
        self, design: Design, objective: str, options: dict[str, Any], seed: int
    ) -> Placement: ...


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


def usual_objective(design: Design) -> str:
    """What suits a design when the user names nothing. The score says little on a real chip."""
    own = bare(design).timing
    usual = "timing" if own and own.period_ns else "score"
    return {"clustered": "tidy", "macros": "hpwl"}.get(design.view or "", usual)


def placement_loss(placement: Placement, objective: str) -> tuple[float, float]:
    """As `loss_of`, with `faults_of` first. Only the annealer can weigh `tidy`."""
    verdict = verify(placement) if placement.design.intent else None
    result = verdict.grade if verdict else grade(placement.design, placement)
    faults = faults_of(result.violations, verdict.shortfall if verdict else 0.0)
    if objective == "proxy":
        return faults, proxy_cost(placement).total
    return faults, timing_loss(placement) if objective == "timing" else loss_of(result, objective)[
        1
    ]


def faults_of(violations: Any, shortfall: Any) -> Any:
    """The violations, and less than one more for all that is missed of an intent."""
    return violations + shortfall / (1 + shortfall)


def loss_of(result: Grade, objective: str) -> tuple[int, float]:
    """Lower is better, and violations come first."""
    return result.violations, -result.score if objective == "score" else getattr(result, objective)


def require_keys(observation: Observation, keys: tuple[str, ...]) -> None:
    for key in keys:
        if key not in observation:
            raise InputError(
                f"the policy needs the observation {key!r}; "
                "make the environment with obs_keys=policy.obs_keys"
            )
