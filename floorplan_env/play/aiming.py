"""How the player's pointing, turning and nudging make a move, in each kind of game."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from floorplan_env.game.exact import DesignGame, Drop, Drops, ExactGame, RefineGame
from floorplan_env.game.game import BaseGame, Game, Move, MoveT
from floorplan_env.model.geometry import Floats
from floorplan_env.model.orientation import CODES, ORIENTATIONS, is_turned
from floorplan_env.model.parts import Position

RESHAPING = 1.15  # the factor by which a key changes a soft block's aspect
QUARTER_TURNS = 4
MIRRORS = (4, 6)  # the bits of an orientation's code that flip it left to right, and upside down
USUAL_NEIGHBOURS = 5

ExactGameT = TypeVar("ExactGameT", bound=ExactGame)


class Message(NamedTuple):
    text: str
    is_error: bool = False


ONE_ORIENTATION = Message("This macro has only one orientation.")
DEAD_END = Message("This macro fits nowhere. U takes a move back.", is_error=True)


class Outline(NamedTuple):
    name: str
    low: Floats
    high: Floats
    orientation: str


class Preview(NamedTuple):
    """Where a move's macros would land, and in words what that is worth."""

    landed: list[Outline]
    fits: bool
    figures: str
    wanted: Outline | None = None  # where the player holds the macro, if it lands elsewhere


class Aim(ABC, Generic[MoveT]):
    """`ghost` is the move that a click would play, and `hinted` the one that an agent would."""

    def __init__(self) -> None:
        self.ghost: MoveT | None = None
        self.hinted: MoveT | None = None

    @abstractmethod
    def follow(self) -> None:
        """Aim anew, after any change of position."""

    @abstractmethod
    def point(self, point: Floats, reach: float) -> None:
        """Bring the ghost to a point. It may snap by up to `reach`."""

    @abstractmethod
    def nudge(self, across: int, up: int) -> None:
        """By so many of the game's cells."""

    @abstractmethod
    def rotate(self, by: int) -> Message | None: ...

    @abstractmethod
    def preview(self, move: MoveT) -> Preview: ...

    @abstractmethod
    def prompt(self) -> Message:
        """What to do next, in a game that is not over."""

    def _clear(self) -> None:
        self.ghost = None
        self.hinted = None

    def suggest(self, move: MoveT) -> None:
        self.ghost = move
        self.hinted = move

    def take_back(self, move: MoveT) -> None:
        """The move has been undone."""
        self.ghost = move

    def centre(self) -> Floats | None:
        """Of where the ghost would land."""
        landed = self.preview(self.ghost).landed if self.ghost else []
        return (landed[0].low + landed[0].high) / 2 if landed else None


class GridAim(Aim[Move]):
    def __init__(self, game: Game) -> None:
        super().__init__()
        self.game = game

    def follow(self) -> None:
        """The ghost goes to the nearest free place."""
        game = self.game
        near = self.ghost or Move(0, 0)
        self._clear()
        if not game.done:
            moves = [game.clamped(near._replace(turn=turn)) for turn in game.allowed_turns()]
            free = (game.nearest_free(move) for move in moves)
            self.ghost = next(filter(None, free), moves[0])

    def point(self, point: Floats, reach: float) -> None:
        """It snaps to the hint, or to a free place."""
        if not self.ghost:
            return
        game = self.game
        turn = self.ghost.turn
        ghost = game.move_near(point - game.size(turn) / 2, turn)
        free = game.nearest_free(ghost) if reach and not game.allows(ghost) else None
        for target in (free, self.hinted):
            if target and target.turn == turn:
                distance = _distance(game.position(ghost), game.position(target))
                ghost = target if distance <= reach else ghost
        self.ghost = ghost

    def nudge(self, across: int, up: int) -> None:
        if self.ghost:
            x, y, turn = self.ghost
            self.ghost = self.game.clamped(Move(x + across, y + up, turn))

    def rotate(self, by: int) -> Message | None:
        if not self.ghost:
            return None
        turns = self.game.allowed_turns()
        index = turns.index(self.ghost.turn) if self.ghost.turn in turns else 0
        self.ghost = self.game.clamped(self.ghost._replace(turn=turns[(index + by) % len(turns)]))
        return ONE_ORIENTATION if len(turns) == 1 else None

    def find_room(self) -> Message | None:
        if not self.ghost:
            return None
        free = self.game.nearest_free(self.ghost)
        self.ghost = free or self.ghost
        return None if free else Message("It fits nowhere in this orientation.", is_error=True)

    def suggest(self, move: Move) -> None:
        super().suggest(self.game.clamped(move))

    def preview(self, move: Move) -> Preview:
        game = self.game
        assert game.current
        at = game.position(move)
        fits = game.allows(move)
        gain = game.plane("action_reward")[move.turn, move.y, move.x]
        verdict = f"score {gain:+.4f}" if fits else "does not fit"
        outline = Outline(game.current.name, *game.corners(move), at.orientation)
        return Preview([outline], fits, f"{_in_words(at)} · {verdict}")

    def prompt(self) -> Message:
        if self.game.info["dead_end"]:
            return DEAD_END
        return Message("Click to place, R to rotate, ? for all keys.")


class ExactAim(Aim[Drops], Generic[ExactGameT]):
    """The ghost is where the player holds the current macro. Its preview is where that lands."""

    def __init__(self, game: ExactGameT) -> None:
        super().__init__()
        self.game = game
        self._grip = np.zeros(2)  # from the pointer to the macro's centre

    @abstractmethod
    def pick(self, name: str) -> None:
        """Make that macro the current one."""

    @abstractmethod
    def pick_next(self, by: int) -> None: ...

    @property
    def _held(self) -> Drop | None:
        return self.ghost[0] if self.ghost and self.game.current else None

    def _centre_of(self, drop: Drop) -> Floats:
        centre: Floats = np.mean(self.game.corners(drop), axis=0)
        return centre

    def _hold(self, drop: Drop, centre: Floats) -> None:
        """As near that centre as leaves it on the die."""
        die = self.game.design.die
        low, high = self.game.corners(drop)
        last = (die.width, die.height) - (high - low)
        x, y = np.fmax(np.fmin(centre - (high - low) / 2, last), 0).tolist()
        self.ghost = (Drop(drop.name, replace(drop.at, x=x, y=y)),)

    def _change(self, held: Drop, **changes: Any) -> None:
        self._hold(held._replace(at=replace(held.at, **changes)), self._centre_of(held))

    def point(self, point: Floats, reach: float) -> None:
        """It snaps to the hint, with that one's orientation and shape."""
        if held := self._held:
            centre = point + self._grip
            self._hold(held, centre)
            if self.hinted and math.dist(self._centre_of(self.hinted[0]), centre) <= reach:
                self.ghost = self.hinted

    def nudge(self, across: int, up: int) -> None:
        if held := self._held:
            self._hold(held, self._centre_of(held) + self.game.cell * np.array([across, up]))

    def rotate(self, by: int) -> Message | None:
        """By quarter turns, as far as the next that the macro allows."""
        if not (held := self._held):
            return None
        mirrored, turns = divmod(CODES[held.at.orientation], QUARTER_TURNS)
        others = ((turns + by * step) % QUARTER_TURNS for step in range(1, QUARTER_TURNS))
        codes = [mirrored * QUARTER_TURNS + other for other in others]
        return self._orient(held, codes, "This macro cannot be turned.")

    def flip(self) -> Message | None:
        if not (held := self._held):
            return None
        codes = [CODES[held.at.orientation] ^ mirror for mirror in MIRRORS]
        return self._orient(held, codes, "This macro cannot be flipped.")

    def _orient(self, held: Drop, codes: list[int], refusal: str) -> Message | None:
        allowed = self.game.allowed_orientations(held.name)
        for code in codes:
            if ORIENTATIONS[code] in allowed:
                self._change(held, orientation=ORIENTATIONS[code])
                return None
        return Message(refusal)

    def reshape(self, by: int) -> Message | None:
        """Wider as it is seen, or if `by` is negative, taller."""
        if not (held := self._held):
            return None
        macro = self.game.macros[held.name]
        if macro.aspect is None:
            return Message("Only a soft block can be reshaped.")
        at = held.at
        before = (at.width or macro.width) / (at.height or macro.height)
        least, most = macro.aspect
        aspect = before * RESHAPING ** (-by if is_turned(at.orientation) else by)
        aspect = min(max(aspect, least), most)
        width = math.sqrt(macro.area * aspect)
        self._change(held, width=width, height=macro.area / width)
        is_stuck = math.isclose(aspect, before)
        return Message(f"It can be no {'wider' if by > 0 else 'taller'}.") if is_stuck else None

    def preview(self, move: Drops) -> Preview:
        outcome = self.game.preview(move)
        drops = outcome.landed or move
        where = _in_words(drops[0].at) if len(drops) == 1 else f"{len(drops)} macros"
        verdict = f"gain {outcome.reward:+.6f}" if outcome.fits else "does not fit"
        landed = [self._outline(drop) for drop in drops]
        wanted = self._outline(move[0]) if len(move) == 1 else None
        return Preview(landed, outcome.fits, f"{where} · {verdict}", wanted)

    def _outline(self, drop: Drop) -> Outline:
        return Outline(drop.name, *self.game.corners(drop), drop.at.orientation)


class DesignAim(ExactAim[DesignGame]):
    def follow(self) -> None:
        """The current macro is held where the last one was."""
        centre = self._centre_of(self.ghost[0]) if self.ghost else np.zeros(2)
        self._clear()
        if macro := self.game.current:
            orientation = self.game.allowed_orientations(macro.name)[0]
            self._hold(Drop(macro.name, Position(0, 0, orientation)), centre)

    def pick(self, name: str) -> None:
        if self.game.macros[name] in self.game.waiting:
            self.game.picked = name
            self.follow()

    def pick_next(self, by: int) -> None:
        if macro := self.game.current:
            waiting = self.game.waiting
            self.pick(waiting[(waiting.index(macro) + by) % len(waiting)].name)

    def suggest(self, move: Drops) -> None:
        self.take_back(move)
        self.hinted = move

    def take_back(self, move: Drops) -> None:
        self.game.picked = move[0].name
        self.ghost = move

    def prompt(self) -> Message:
        if self.ghost and not self.game.preview(self.ghost).fits:
            return DEAD_END
        return Message("Click to place, R to turn, Tab for another macro, ? for all keys.")


class RefineAim(ExactAim[RefineGame]):
    """There is a ghost only while a macro is held, or after a hint."""

    def __init__(self, game: RefineGame) -> None:
        super().__init__(game)
        self.selected: list[str] = []  # in the order in which the rule is to put them back
        self.neighbours = USUAL_NEIGHBOURS

    def follow(self) -> None:
        self.game.picked = None
        self._clear()
        self.selected = []

    def pick(self, name: str, by: Floats | None = None) -> None:
        """`by` is the point at which the pointer has seized it."""
        if self.game.done or name not in self.game.macros:
            return
        self.game.picked = name
        self.hinted = None
        self.ghost = (self.game.standing(name),)
        self._grip = np.zeros(2) if by is None else self._centre_of(self.ghost[0]) - by

    def pick_next(self, by: int) -> None:
        names = list(self.game.macros)
        index = names.index(self.game.picked) + by if self.game.picked else min(by, 0)
        self.pick(names[index % len(names)])

    def toggle(self, name: str) -> None:
        if name in self.selected:
            self.selected.remove(name)
        elif name in self.game.macros:
            self.selected.append(name)

    def suggest(self, move: Drops) -> None:
        self.follow()
        super().suggest(move)

    def take_back(self, move: Drops) -> None:
        """Nothing is held afterwards."""

    def prompt(self) -> Message:
        if self.game.current:
            return Message("R turns it. Enter drops it, and Esc lets go.")
        if len(self.selected) > 1:
            return Message(f"G has the rule redo these {len(self.selected)}, in that order.")
        if self.selected:
            return Message("G has the rule redo it with its neighbours. Or click more macros.")
        return Message("Drag a macro, or right click to redo it with its neighbours. ? for keys.")


def aim_for(game: BaseGame[Any]) -> Aim[Any]:
    if isinstance(game, RefineGame):
        return RefineAim(game)
    if isinstance(game, DesignGame):
        return DesignAim(game)
    assert isinstance(game, Game)
    return GridAim(game)


def _distance(start: Position, end: Position) -> float:
    return math.hypot(end.x - start.x, end.y - start.y)


def _in_words(at: Position) -> str:
    shape = f" {at.width:.4g} x {at.height:.4g}" if at.width else ""
    return f"({at.x:g}, {at.y:g}) {at.orientation}{shape}"
