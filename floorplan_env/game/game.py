"""An episode with undo and redo. Every move goes through the environment's step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from floorplan_env.envs.options import ORIENTATION_SETS, design_options, usual_order
from floorplan_env.envs.single import FloorplanEnv, PlacementEnv
from floorplan_env.envs.snapshot import Snapshot
from floorplan_env.errors import EpisodeError, InputError
from floorplan_env.kernels.records import Array
from floorplan_env.limits import checked_int
from floorplan_env.loading import is_generated
from floorplan_env.model.binding import without_intent
from floorplan_env.model.design import Design
from floorplan_env.model.geometry import Floats
from floorplan_env.model.orientation import ORIENTATIONS, oriented
from floorplan_env.model.parts import Macro, Position
from floorplan_env.model.placement import Placement
from floorplan_env.model.score import area_term, score_terms

OBS_KEYS = ("occupancy", "action_mask", "hint", "action_reward")
MoveT = TypeVar("MoveT")


class Move(NamedTuple):
    """The cell of a macro's lower-left corner, and an index into `Game.orientations`."""

    x: int
    y: int
    turn: int = 0


class Played(NamedTuple, Generic[MoveT]):
    move: MoveT  # after any clamping
    agent: str | None  # who made it in the player's place


class ScoreParts(NamedTuple):
    """The running score, its terms as `model.score` weighs them, and what they measure."""

    score: float
    r_overlap: float
    r_hpwl: float
    r_area: float
    viability: float
    violations: int
    hpwl: float
    area: float


class BaseGame(ABC, Generic[MoveT]):
    """The moves of one episode of `env`, which nothing else may use. Each `kind` adds its own."""

    kind: ClassVar[str]
    objective = "score"

    def __init__(self, env: Any, seed: int | None) -> None:
        self._env: PlacementEnv[Any] = env
        self.observation, self.info = env.reset(seed=seed)
        self.orientations = ORIENTATION_SETS[env.options.orientations]
        self.played: list[Played[MoveT]] = []
        self.undone: list[Played[MoveT]] = []
        self.hints = 0  # how often the player asked an agent for a move
        self.picked: str | None = None  # the macro that the player took, where they may choose

    @abstractmethod
    def restarted(self) -> Self:
        """A new game of the same design and options, in an environment of its own."""

    @property
    @abstractmethod
    def options(self) -> dict[str, Any]: ...

    @cached_property
    @abstractmethod
    def queue(self) -> tuple[Macro, ...]:
        """The movable macros, placed or not, in the usual order of placing."""

    @property
    @abstractmethod
    def current(self) -> Macro | None: ...

    @property
    @abstractmethod
    def cell(self) -> float:
        """The least step by which a player moves a macro, in the design's units."""

    @abstractmethod
    def step(self, move: MoveT, agent: str | None = None) -> float:
        """Play a move, and return its reward."""

    @abstractmethod
    def _step(self, played: Played[MoveT]) -> float:
        """Play a move again, and add it to `played`."""

    @abstractmethod
    def _replay(self) -> None:
        """Bring the environment to the position after `played`."""

    def copy(self) -> Self:
        """The same position, which another thread may play on."""
        return self.copier()()

    def copier(self) -> "partial[Self]":
        """A function that copies the present position, on any thread and at any later time."""
        return partial(self._copy_with, list(self.played), self.hints, self.picked)

    def _copy_with(self, played: list[Played[MoveT]], hints: int, picked: str | None) -> Self:
        other = self.restarted()
        other.played = list(played)
        other._replay()
        other.hints = hints
        other.picked = picked
        return other

    @cached_property
    def design(self) -> Design:
        return self._env.design

    @property
    def has_generated_design(self) -> bool:
        """Whether the design's name is enough to generate it again."""
        return is_generated(without_intent(self.design))

    @property
    def length(self) -> int:
        """The moves of a whole game."""
        return len(self.queue)

    @property
    def placed(self) -> int:
        """How many macros of the queue are on the die."""
        return len(self.played)

    @property
    def done(self) -> bool:
        return len(self.played) == self.length

    @property
    def merit(self) -> float:
        """What games of one kind and design are compared by. Higher is better."""
        return self.parts.score

    @property
    def placement(self) -> Placement:
        return self._env.placement

    @property
    def parts(self) -> ScoreParts:
        """The running score is 0 before the first move, and so are its three terms."""
        score, violations, hpwl, area, placed_area = self._env.totals
        if not self.placed:
            return ScoreParts(0.0, 0.0, 0.0, 0.0, 1.0, 0, hpwl, area)
        design = self.design
        share_placed = self.placed / len(self.queue)
        r_area = area_term(share_placed, placed_area, area, design.die.width * design.die.height)
        r_overlap, r_hpwl, viability = score_terms(violations, hpwl / (design.hpwl_scale or np.inf))
        return ScoreParts(score, r_overlap, r_hpwl, r_area, viability, violations, hpwl, area)

    def undo(self) -> bool:
        """Take back the last move. Return False if there is none."""
        if not self.played:
            return False
        self.undone.append(self.played.pop())
        self._replay()
        return True

    def redo(self) -> bool:
        if not self.undone:
            return False
        self._step(self.undone.pop())
        return True

    @property
    def all_moves(self) -> list[Played[MoveT]]:
        """The moves played, then those that `redo` would play."""
        return self.played + self.undone[::-1]

    def seek(self, count: int) -> None:
        """Undo or redo until so many of `all_moves` stand."""
        moves = self.all_moves
        self.played = moves[:count]
        self.undone = moves[count:][::-1]
        self._replay()


class Game(BaseGame[Move]):
    """Plays on the grid of `env`, which must observe `OBS_KEYS`.

    >>> from floorplan_env import load_design
    >>> game = Game.of(load_design("easy"))
    >>> for x, y in [(0, 0), (4, 0), (0, 3), (3, 3)]:
    ...     _ = game.step(Move(x, y))
    >>> game.done, round(game.parts.score, 6)
    (True, 0.88109)
    >>> game.undo(), game.current.name
    (True, 'D')
    """

    kind = "grid"
    _env: FloorplanEnv

    def __init__(self, env: FloorplanEnv, seed: int | None = None) -> None:
        super().__init__(env, seed)
        self._grid = env.grid
        self._footprints = env.footprints
        self.rows = self._grid.y.cells
        self.columns = self._grid.x.cells

    @classmethod
    def of(cls, design: Design, **options: Any) -> Self:
        """`options` are `grid`, `order` and `orientations`."""
        options["order"] = options.get("order") or usual_order(design)
        return cls(FloorplanEnv(**design_options(design, **options), obs_keys=OBS_KEYS))

    def restarted(self) -> Self:
        return self.of(self.design, **self.options)

    @property
    def has_generated_design(self) -> bool:
        return self._env.options.generates is not None or super().has_generated_design

    @property
    def options(self) -> dict[str, Any]:
        options = self._env.options
        return {"grid": options.grid, "order": options.order, "orientations": options.orientations}

    @cached_property
    def queue(self) -> tuple[Macro, ...]:
        return self._env.queue

    @property
    def current(self) -> Macro | None:
        return None if self.done else self.queue[len(self.played)]

    @property
    def cell(self) -> float:
        return self._grid.cell

    @property
    def edges(self) -> tuple[Array, Array]:
        """Where each column and each row of cells begins, in the design's units."""
        return self._grid.x.edges[: self.columns], self._grid.y.edges[: self.rows]

    def plane(self, key: str) -> Array:
        """`action_mask`, `hint` or `action_reward`, indexed by turn, y and x."""
        plane: Array = self.observation[key].reshape(-1, self.rows, self.columns)
        return plane

    def footprint(self, turn: int, index: int | None = None) -> tuple[int, int]:
        """The columns and rows that a macro of the queue covers; by default, the current one."""
        columns, rows, _, _ = self._footprint(turn, index)
        return columns, rows

    def _footprint(self, turn: int, index: int | None) -> tuple[int, int, int, int]:
        if index is None and self.done:
            raise EpisodeError("every macro is placed; start a new game")
        turn = checked_int("turn", turn, 0, len(self.orientations) - 1)
        turned = ORIENTATIONS.index(self.orientations[turn]) & 1
        place = len(self.played) if index is None else index
        footprint: tuple[int, int, int, int] = self._footprints[place, turned].item()
        return footprint

    def clamped(self, move: Move) -> Move:
        """Where the current macro lands: a move that reaches off the die is pulled back on."""
        _, _, last_x, last_y = self._footprint(move.turn, None)
        return Move(max(0, min(move.x, last_x)), max(0, min(move.y, last_y)), move.turn)

    def position(self, move: Move) -> Position:
        x, y = self.edges
        return Position(x.item(move.x), y.item(move.y), self.orientations[move.turn])

    def allowed_turns(self) -> list[int]:
        """The indices of the game's orientations that the current macro allows."""
        allowed = self.current.orientations if self.current else ()
        return [turn for turn, name in enumerate(self.orientations) if name in allowed]

    def size(self, turn: int) -> Floats:
        """The current macro's width and height in that orientation, in the design's units."""
        assert self.current
        return np.array(oriented(self.current.width, self.current.height, self.orientations[turn]))

    def corners(self, move: Move) -> tuple[Floats, Floats]:
        """The current macro's lower-left and upper-right corners, in the design's units."""
        at = self.position(move)
        low = np.array([at.x, at.y])
        return low, low + self.size(move.turn)

    def move_near(self, corner: Floats, turn: int) -> Move:
        """The move that puts the current macro's lower-left corner nearest that point."""
        x, y = (int(abs(edges - at).argmin()) for edges, at in zip(self.edges, corner, strict=True))
        return self.clamped(Move(x, y, turn))

    def nearest_free(self, move: Move) -> Move | None:
        """The nearest move in the same orientation that adds no violation, if there is one."""
        rows, columns = np.nonzero(self.plane("action_mask")[move.turn])
        if self.info["dead_end"] or not len(rows):
            return None
        best = ((columns - move.x) ** 2 + (rows - move.y) ** 2).argmin()
        return Move(int(columns[best]), int(rows[best]), move.turn)

    def allows(self, move: Move) -> bool:
        """Whether the move, once clamped, is sure to add no violation."""
        x, y, turn = self.clamped(move)
        return bool(self.plane("action_mask")[turn, y, x]) and not self.info["dead_end"]

    def move_of(self, action: int) -> Move:
        line, x = divmod(int(action), self.columns)
        turn, y = divmod(line, self.rows)
        return Move(x, y, turn)

    def _action(self, move: Move) -> int:
        return (move.turn * self.rows + move.y) * self.columns + move.x

    def step(self, move: Move, agent: str | None = None) -> float:
        """Place the current macro at any whole x and y. Return the change in running score."""
        if not all(isinstance(part, int | np.integer) for part in move):
            raise InputError(f"the move {tuple(move)!r:.60} is not three whole numbers")
        reward = self._step(Played(self.clamped(Move(*map(int, move))), agent))
        self.info["clamped"] = self.played[-1].move != move
        self.undone.clear()
        return reward

    def _step(self, played: Played[Move]) -> float:
        self.observation, reward, _, _, self.info = self._env.step(self._action(played.move))
        self.played.append(played)
        return reward

    def snapshot(self) -> Snapshot:
        """The moves played, for any environment with this game's `options`."""
        actions = tuple(self._action(played.move) for played in self.played)
        start: Snapshot = self._env.snapshot()
        return replace(start, actions=actions)

    def _replay(self) -> None:
        self.observation = self._env.restore(self.snapshot())
        self.info = self._env.current_info()


# An agent, as the command line hands it over: it yields its moves for the rest of a `BaseGame`, one
# by one, and leaves the game that it is given as it is.
Adviser = Callable[[Any], Iterator[Any]]
