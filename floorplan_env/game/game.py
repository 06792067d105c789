"""An episode with undo and redo. Every move goes through the environment's step."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from floorplan_env.envs.options import ORIENTATION_SETS, design_options, usual_order
from floorplan_env.envs.single import FloorplanEnv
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


class Move(NamedTuple):
    """The cell of a macro's lower-left corner, and an index into `Game.orientations`."""

    x: int
    y: int
    turn: int = 0


class Played(NamedTuple):
    move: Move  # after any clamping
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


class Game:
    """Plays one episode of `env`, which must observe `OBS_KEYS` and be used by nothing else.

    >>> from floorplan_env import load_design
    >>> game = Game.of(load_design("easy"))
    >>> for x, y in [(0, 0), (4, 0), (0, 3), (3, 3)]:
    ...     _ = game.step(Move(x, y))
    >>> game.done, round(game.parts.score, 6)
    (True, 0.88109)
    >>> game.undo(), game.current.name
    (True, 'D')
    """

    def __init__(self, env: FloorplanEnv, seed: int | None = None) -> None:
        self._env = env
        self.observation, self.info = env.reset(seed=seed)
        self.orientations = ORIENTATION_SETS[env.options.orientations]
        self._grid = env.grid
        self._footprints = env.footprints
        self.rows = self._grid.y.cells
        self.columns = self._grid.x.cells
        self.played: list[Played] = []
        self.undone: list[Played] = []
        self.hints = 0  # how often the player asked an agent for a move

    @classmethod
    def of(cls, design: Design, **options: Any) -> "Game":
        """`options` are `grid`, `order` and `orientations`."""
        options["order"] = options.get("order") or usual_order(design)
        return cls(FloorplanEnv(**design_options(design, **options), obs_keys=OBS_KEYS))

    def restarted(self) -> "Game":
        """A new game of the same design and options, in an environment of its own."""
        return Game.of(self.design, **self.options)

    def copy(self) -> "Game":
        """The same position, which another thread may play on."""
        other = self.restarted()
        other.played = list(self.played)
        other.hints = self.hints
        other._replay()
        return other

    @cached_property
    def design(self) -> Design:
        return self._env.design

    @property
    def has_generated_design(self) -> bool:
        """Whether the design's name is enough to generate it again."""
        return self._env.options.generates is not None or is_generated(without_intent(self.design))

    @property
    def options(self) -> dict[str, Any]:
        options = self._env.options
        return {"grid": options.grid, "order": options.order, "orientations": options.orientations}

    @cached_property
    def queue(self) -> tuple[Macro, ...]:
        """The movable macros, placed or not, in the order of placing."""
        return self._env.queue

    @property
    def done(self) -> bool:
        return len(self.played) == len(self.queue)

    @property
    def current(self) -> Macro | None:
        return None if self.done else self.queue[len(self.played)]

    @property
    def placement(self) -> Placement:
        return self._env.placement

    @property
    def parts(self) -> ScoreParts:
        """The running score is 0 before the first move, and so are its three terms."""
        score, violations, hpwl, area, placed_area = self._env.totals
        if not self.played:
            return ScoreParts(0.0, 0.0, 0.0, 0.0, 1.0, 0, hpwl, area)
        design = self.design
        share_placed = len(self.played) / len(self.queue)
        r_area = area_term(share_placed, placed_area, area, design.die.width * design.die.height)
        r_overlap, r_hpwl, viability = score_terms(violations, hpwl / (design.hpwl_scale or np.inf))
        return ScoreParts(score, r_overlap, r_hpwl, r_area, viability, violations, hpwl, area)

    @property
    def cell(self) -> float:
        """The side of a cell, in the design's units."""
        return self._grid.cell

    @property
    def edges(self) -> tuple[Array, Array]:
        """Where each column and each row of cells begins, in the design's units."""
        return self._grid.x.edges[: self.columns], self._grid.y.edges[: self.rows]

    def plane(self, key: str) -> Array:
        """`action_mask`, `hint` or `action_reward`, indexed by turn, y and x."""
        return self.observation[key].reshape(-1, self.rows, self.columns)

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

    def _step(self, played: Played) -> float:
        self.observation, reward, _, _, self.info = self._env.step(self._action(played.move))
        self.played.append(played)
        return reward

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
    def all_moves(self) -> list[Played]:
        """The moves played, then those that `redo` would play."""
        return self.played + self.undone[::-1]

    def seek(self, count: int) -> None:
        """Undo or redo until so many of `all_moves` stand."""
        moves = self.all_moves
        self.played = moves[:count]
        self.undone = moves[count:][::-1]
        self._replay()

    def snapshot(self) -> Snapshot:
        """The moves played, for any environment with this game's `options`."""
        actions = tuple(self._action(played.move) for played in self.played)
        start: Snapshot = self._env.snapshot()
        return replace(start, actions=actions)

    def _replay(self) -> None:
        self.observation = self._env.restore(self.snapshot())
        self.info = self._env.current_info()


# An agent, as the command line hands it over: it yields its moves for the rest of a game, one by
# one, and leaves the game that it is given as it is.
Adviser = Callable[[Game], Iterator[Move]]
