"""Games in exact coordinates: placing in `Design-v1`, and improving in `Refine-v0`."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from floorplan_env.envs.exact.design_env import DesignEnv
from floorplan_env.envs.exact.options import DEFAULT_GROUP, DEFAULT_STEPS, MAX_GROUP
from floorplan_env.envs.exact.refine_env import RefineEnv
from floorplan_env.envs.exact.spaces import MIDDLE_ASPECT
from floorplan_env.envs.options import MAX_STEPS, without_none
from floorplan_env.envs.rendering import Refinement
from floorplan_env.errors import EpisodeError, InputError, check_choice
from floorplan_env.game.game import BaseGame, Played
from floorplan_env.model.design import Design
from floorplan_env.model.geometry import Floats
from floorplan_env.model.orientation import oriented
from floorplan_env.model.parts import Macro, Position
from floorplan_env.model.placement import Placement

OBS_KEYS = ("progress",)  # a game reads none, and this is the cheapest
NUDGES = 128  # across the die's longer side
TRIES_PER_MACRO = 30  # without a gain, after which the rule gives up
MOST_NEIGHBOURS = DEFAULT_GROUP - 1


class Drop(NamedTuple):
    """A macro, and where it is wanted or has landed."""

    name: str
    at: Position


Drops = tuple[Drop, ...]


class MoveResult(NamedTuple):
    """What a move does."""

    landed: Drops  # none if `Refine-v0` undoes the move
    reward: float
    fits: bool  # whether it adds no violation
    lifted: Mapping[str, Position]  # where its macros stood before


class ExactGame(BaseGame[Drops]):
    """A move names positions, and each macro lands at the nearest legal place.

    `played` holds where they landed. `current` is the macro that the player has picked.
    """

    _env: DesignEnv | RefineEnv

    def __init__(self, env: DesignEnv | RefineEnv) -> None:
        super().__init__(env, seed=0)
        self.objective = env.objective
        movable = {macro.name: macro for macro in self.design.macros if not macro.fixed}
        names = enumerate(env.netlist.macro_names)
        self._rows = {name: row for row, name in names if name is not None and name in movable}
        self.macros = {name: movable[name] for name in self._rows}
        # Both follow `all_moves`, as far as those have been played in this environment.
        self._snapshots = [env.snapshot()]
        self._outcomes: list[MoveResult] = []
        self._previews: dict[Drops, MoveResult] = {}

    @property
    def options(self) -> dict[str, Any]:
        return {"orientations": self._env.options.orientations, "objective": self.objective}

    @cached_property
    def queue(self) -> tuple[Macro, ...]:
        return tuple(self.macros.values())

    @property
    def cell(self) -> float:
        die = self.design.die
        cell = max(die.width, die.height) / NUDGES
        pitch = self.design.pitch
        return pitch * math.ceil(cell / pitch) if pitch else cell

    @property
    def outcomes(self) -> list[MoveResult]:
        """Those of the moves played."""
        return self._outcomes[: len(self.played)]

    def allowed_orientations(self, name: str) -> list[str]:
        return [one for one in self.orientations if one in self.macros[name].orientations]

    def corners(self, drop: Drop) -> tuple[Floats, Floats]:
        """The lower-left and upper-right corners, in the design's units."""
        macro = self.macros[drop.name]
        at = drop.at
        low = np.array([at.x, at.y])
        size = oriented(at.width or macro.width, at.height or macro.height, at.orientation)
        return low, low + size

    def preview(self, move: Drops) -> MoveResult:
        """Take the step, and then take it back."""
        if move not in self._previews:
            self._check(move)
            if len(self._previews) > 1:  # a window shows its ghost and a hint
                del self._previews[next(iter(self._previews))]
            self._previews[move] = self._outcome_of(move)
            self._env.restore(self._snapshots[len(self.played)])
        return self._previews[move]

    def step(self, move: Drops, agent: str | None = None) -> float:
        self._check(move)
        del self._snapshots[len(self.played) + 1 :]
        del self._outcomes[len(self.played) :]
        self.undone.clear()
        outcome = self._advance(move)
        self.played.append(Played(outcome.landed, agent))
        self._arrive()
        return outcome.reward

    def _check(self, move: Drops) -> None:
        if self.done:
            raise EpisodeError("the game is over; take a move back, or start a new game")
        for name, at in move:
            if name not in self.macros:
                raise InputError(f"{name!r:.60} is no movable macro of {self.design.name}")
            check_choice("orientation", at.orientation, self.orientations)

    def _advance(self, move: Drops) -> MoveResult:
        self._outcomes.append(self._outcome_of(move))
        self._snapshots.append(self._env.snapshot())
        return self._outcomes[-1]

    def _step(self, played: Played[Drops]) -> float:
        self.played.append(played)
        self._replay()
        return self.outcomes[-1].reward

    def _replay(self) -> None:
        known = min(len(self.played), len(self._outcomes))
        self._env.restore(self._snapshots[known])
        for played in self.played[known:]:
            self._advance(played.move)
        self._arrive()

    def _arrive(self) -> None:
        self.info = self._env.current_info()
        self.picked = None
        self._previews.clear()

    @abstractmethod
    def _outcome_of(self, move: Drops) -> MoveResult:
        """Step the environment."""

    def _action(self, move: Drops) -> dict[str, Any]:
        """With a row for each macro."""
        die = self.design.die
        centres = [np.mean(self.corners(drop), axis=0) for drop in move]
        return {
            "macro": np.array([self._rows[name] for name, _ in move]),
            "position": np.divide(centres, (die.width, die.height)).clip(0, 1),
            "orientation": np.array([self.orientations.index(at.orientation) for _, at in move]),
            "aspect": np.array([_aspect_share(self.macros[name], at) for name, at in move]),
        }

    def _standing(self, env: DesignEnv | RefineEnv, names: Sequence[str]) -> Drops:
        positions = env.positions([self._rows[name] for name in names])
        return tuple(Drop(name, positions[name]) for name in names)


def _aspect_share(macro: Macro, at: Position) -> float:
    """A soft block's shape, from its tallest at 0 to its widest at 1."""
    if macro.aspect is None or macro.aspect[0] == macro.aspect[1]:
        return MIDDLE_ASPECT
    least, most = macro.aspect
    ratio = (at.width or macro.width) / (at.height or macro.height)
    return math.log(ratio / least) / math.log(most / least)


class DesignGame(ExactGame):
    """Plays `Design-v1`. A move drops one waiting macro, whichever the player likes.

    >>> from floorplan_env import load_design
    >>> game = DesignGame(load_design("easy"))
    >>> for name in "BA":
    ...     _ = game.step((Drop(name, Position(0, 0)),))
    >>> game.placement.macros["A"].y, game.current.name
    (2.0, 'C')
    """

    kind = "exact"

    def __init__(
        self, design: Design, orientations: str | None = None, objective: str | None = None
    ) -> None:
        options: dict[str, Any] = {"orientations": orientations, "objective": objective}
        super().__init__(
            DesignEnv(
                design=design, action_mode="exact", order="agent", obs_keys=OBS_KEYS, **options
            )
        )

    def restarted(self) -> Self:
        return type(self)(self.design, **self.options)

    @property
    def waiting(self) -> list[Macro]:
        """In the usual order."""
        placed = {played.move[0].name for played in self.played}
        return [macro for macro in self.queue if macro.name not in placed]

    @property
    def current(self) -> Macro | None:
        return self.macros[self.picked] if self.picked else next(iter(self.waiting), None)

    @property
    def merit(self) -> float:
        return math.fsum(outcome.reward for outcome in self.outcomes)

    def _check(self, move: Drops) -> None:
        super()._check(move)
        if len(move) != 1:
            raise InputError(f"the move has {len(move)} macros; place one at a time")
        if self._env.positions([self._rows[move[0].name]]):
            raise InputError(f"{move[0].name!r:.60} is already placed; choose one that waits")

    def _outcome_of(self, move: Drops) -> MoveResult:
        violations = self._env.totals.violations
        reward = self._env.step(self._action(move))[1]
        fits = self._env.totals.violations == violations
        return MoveResult(self._standing(self._env, [move[0].name]), reward, fits, {})


class RefineGame(ExactGame):
    """Plays `Refine-v0` from `start`, whose missing macros the rule places.

    A move lifts its macros together and drops each in turn. The rule's moves are worked out in a
    second environment and then played as positions, so one episode takes both kinds.

    >>> from floorplan_env import load_design
    >>> game = RefineGame(Placement(load_design("hard:7"), {}), steps=10)
    >>> gain = game.step(next(game.improvements()))
    >>> gain > 0, game.steps_left
    (True, 9)
    """

    kind = "refine"
    _env: RefineEnv

    def __init__(
        self,
        start: Placement,
        orientations: str | None = None,
        objective: str | None = None,
        steps: int | None = None,
    ) -> None:
        self.max_group = min(len(start.design.macros), MAX_GROUP)
        options = without_none({"orientations": orientations, "objective": objective})
        super().__init__(
            RefineEnv(
                design=start,
                steps=DEFAULT_STEPS if steps is None else steps,
                action_mode="exact",
                max_group=self.max_group,
                obs_keys=OBS_KEYS,
                **options,
            )
        )
        self.start = self.placement

    def restarted(self) -> Self:
        return type(self)(self.start, **self.options)

    @property
    def options(self) -> dict[str, Any]:
        return super().options | {"steps": self.length}

    @property
    def length(self) -> int:
        return self._env.options.steps

    @property
    def steps_left(self) -> int:
        return self.length - len(self.played)

    @property
    def placed(self) -> int:
        return len(self.queue)

    @property
    def current(self) -> Macro | None:
        return self.macros[self.picked] if self.picked else None

    @property
    def refinement(self) -> Refinement:
        return self._env.refinement

    @property
    def best(self) -> Placement:
        return self._env.best

    @property
    def merit(self) -> float:
        return self.refinement.best_gain

    def standing(self, name: str) -> Drop:
        return self._standing(self._env, [name])[0]

    def redone(self, names: Sequence[str]) -> Drops:
        """The rule's move for this group, which it puts back in this order."""
        env = self._rule_env(action_mode="group", max_group=len(names))
        env.step([self._rows[name] for name in names])
        return self._last_move_in(env)

    def redone_with_neighbours(self, name: str, count: int) -> Drops:
        """The rule's move for a macro and so many of the nearest."""
        env = self._rule_env(action_mode="neighbours")
        env.step([self._rows[name], count])
        return self._last_move_in(env)

    def improvements(self, progress: Callable[[], None] = lambda: None) -> Iterator[Drops]:
        """An `Adviser`: the rule redoes random groups of neighbours, and each gain is a move.

        It ends when it finds no more. `progress` is called at every try, and may raise to stop it.
        """
        env = self._rule_env(action_mode="neighbours", accept="better")
        random = np.random.default_rng(len(self.played))
        rows = list(self._rows.values())
        for _ in range(self.steps_left):
            for _ in range(TRIES_PER_MACRO * len(rows)):
                progress()
                action = rows[random.integers(len(rows))], random.integers(MOST_NEIGHBOURS + 1)
                if env.step(action)[-1]["improved"]:
                    yield self._last_move_in(env)
                    break
            else:
                return

    def _rule_env(self, **options: Any) -> RefineEnv:
        """One that starts from the present placement, and has steps to spare."""
        options = self.options | options | {"steps": MAX_STEPS}
        env = RefineEnv(design=self.placement, obs_keys=OBS_KEYS, **options)
        env.reset(seed=len(self.played))
        return env

    def _last_move_in(self, env: RefineEnv) -> Drops:
        """Without the macros that are back where they were."""
        lifted = env.refinement.lifted.macros
        landed = self._standing(env, list(lifted))
        return tuple(drop for drop in landed if drop.at != lifted[drop.name])

    def _check(self, move: Drops) -> None:
        super()._check(move)
        if len({name for name, _ in move}) < len(move) or len(move) > self.max_group:
            raise InputError(f"a move names each macro once, and at most {self.max_group:,}")

    def _outcome_of(self, move: Drops) -> MoveResult:
        names = [name for name, _ in move]
        lifted = dict(self._standing(self._env, names))
        no_macro = {"macro": [self._env.options.max_macros], "position": [(0, 0)]}
        _, reward, _, _, info = self._env.step(self._action(move) if move else no_macro)
        if info["undone"]:
            return MoveResult((), reward, False, {})
        return MoveResult(self._standing(self._env, names), reward, True, lifted)
