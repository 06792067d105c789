"""The two kinds of agent, and what one may declare about itself."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

from numpy.typing import NDArray

from floorplan_agents.deadline import Deadline
from floorplan_env import Design, Placement
from floorplan_env.errors import InputError
from floorplan_env.game.game import Game, Move
from floorplan_env.limits import MAX_SEED, SMALLEST, checked_float, checked_int
from floorplan_env.measures import check_objective
from floorplan_env.model.checks import check_type

Observation = dict[str, NDArray[Any]]
EnvOptions = dict[str, Any]  # keywords of `Design-v0` or `Design-v1`, and `env`
# It is told the share of the budget that is used, and a short note.
Progress = Callable[[float, str], None]


@runtime_checkable
class Policy(Protocol):
    """Chooses one action at a time.

    It may also have `obs_keys`, the keys it needs if not the default ones, and `reset(seed)`, which
    is called before each episode. Before that, `attach(env)` is given the episode's environment,
    for what is not observed at each step, such as the `netlist` of `Design-v1`.

    A dict `env_options` may set the environment's `action_mode`, `obs_keys`, `order`, `grid`,
    `orientations`, `objective`, `reward_mode`, `max_macros` and `keep_room`. The environment keeps
    a stated `objective` even where the result is ranked by another. With `"draft": True` it places
    against `floorplan_agents.draft`, by default on the short list and from the middle outwards.

    It plays `Design-v0`, unless `env_options` has `"env": "Design-v1"` or asks for what only that
    has: exact or continuous actions, the order `"agent"` or a list of names, `max_macros`,
    `keep_room` or a draft.
    """

    def act(self, observation: Observation) -> Any: ...


@runtime_checkable
class Placer(Protocol):
    """Places a whole design. `seconds` is its budget, or None if the caller set none.

    With the attribute `takes_start = True`, `place` also gets `start` and `movable`, from the
    options `--start` and `--only`.
    """

    def place(
        self, design: Design, *, objective: str, seconds: float | None, seed: int
    ) -> Placement: ...


Agent = Policy | Placer


@runtime_checkable
class Trained(Protocol):
    """A policy of ours, which plays whole episodes faster than step by step, and many at once."""

    samples: int  # episodes, of which the best counts
    progress: Progress | None  # which its search reports to

    def env_options_for(self, design: Design) -> EnvOptions:
        """Those of its training that carry over to this design."""

    def check(self, design: Design, objective: str) -> None:
        """Warn if it was trained for something else."""

    def play(self, options: EnvOptions, seed: int, cutoff: Deadline, samples: int) -> Placement:
        """The best of so many episodes, played to the end or until the cutoff.

        The options have an `env` only for `Design-v1`.
        """


@runtime_checkable
class AnyMode(Protocol):
    """A policy that plays every action mode, and learns from `attach` which one it is."""

    def options_under(self, options: EnvOptions) -> EnvOptions:
        """These options, with what it needs to play under them."""


@runtime_checkable
class GamePlayer(Protocol):
    """A placer that moves one macro at a time in a `Game`, as a language model does."""

    def under(self, options: EnvOptions) -> Placer:
        """Itself, with this `grid`, `order` and `orientations`."""

    def advise(self, game: Game) -> Iterator[Move]:
        """Its moves for the rest of a game that somebody else has begun."""


class Abilities(NamedTuple):
    """What an agent can do beyond its protocol. It declares each by an attribute of that name."""

    takes_start: bool = False  # `place` also takes `start`, and the names of the `movable` macros
    only_objectives: tuple[str, ...] | None = None  # those that it optimises, if not all
    models_cells: bool = False  # on a chip with cells, its default is `cells` and not `tidy`
    proves_bounds: bool = False  # after `place`, its `report` has `proven`, `bound` and `pitch`
    plays_any_grid: bool = False  # a policy that may be tried on other grids and orientations
    is_tuned: bool = False  # and on generated designs too


def abilities_of(agent: object) -> Abilities:
    declared = (name for name in Abilities._fields if hasattr(agent, name))
    return Abilities(**{name: getattr(agent, name) for name in declared})


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a placer's search. `placement` is the best that it had found."""

    def __init__(self, placement: Placement) -> None:
        super().__init__()
        self.placement = placement


def check_request(design: Design, objective: str, seconds: float | None, seed: int) -> None:
    check_type(Design, "design", design)
    check_objective(objective, design)
    if seconds is not None:
        checked_float("seconds", seconds, SMALLEST)
    checked_int("seed", seed, 0, MAX_SEED)


def has_draft(observation: Observation) -> bool:
    return "draft_features" in observation and bool(observation["draft_features"].any())


def require_keys(observation: Observation, keys: tuple[str, ...]) -> None:
    for key in keys:
        if key not in observation:
            raise InputError(
                f"the policy needs the observation {key!r}; "
                "make the environment with obs_keys=policy.obs_keys"
            )
