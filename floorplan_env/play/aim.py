"""Positions for the ghost: the outline that previews where the current macro would go."""

import numpy as np

from floorplan_env.game.game import Game, Move
from floorplan_env.model.geometry import Floats
from floorplan_env.model.orientation import oriented


def turns_of(game: Game) -> list[int]:
    """Those of the game's orientations that the current macro allows."""
    allowed = game.current.orientations if game.current else ()
    return [turn for turn, name in enumerate(game.orientations) if name in allowed]


def size_of(game: Game, turn: int) -> Floats:
    macro = game.current
    assert macro
    return np.array(oriented(macro.width, macro.height, game.orientations[turn]))


def corners_of(game: Game, move: Move) -> tuple[Floats, Floats]:
    at = game.position(move)
    low = np.array([at.x, at.y])
    return low, low + size_of(game, move.turn)


def centred(game: Game, point: Floats, turn: int, reach: float = 0.0) -> Move:
    """The move that puts the macro's centre nearest a point, or a free one within `reach` of it."""
    corner = point - size_of(game, turn) / 2
    x, y = (int(abs(edges - at).argmin()) for edges, at in zip(game.edges, corner, strict=True))
    move = game.clamped(Move(x, y, turn))
    if reach and not game.allows(move) and (free := nearest_free(game, move)):
        return free if gap(game, move, free) <= reach else move
    return move


def gap(game: Game, one: Move, other: Move) -> float:
    """The distance between two moves, in the design's units."""
    return float(np.hypot(*(corners_of(game, one)[0] - corners_of(game, other)[0])))


def nearest_free(game: Game, move: Move) -> Move | None:
    """The nearest move in the same orientation that adds no violation, if there is one."""
    rows, columns = np.nonzero(game.plane("action_mask")[move.turn])
    if game.info["dead_end"] or not len(rows):
        return None
    best = ((columns - move.x) ** 2 + (rows - move.y) ** 2).argmin()
    return Move(int(columns[best]), int(rows[best]), move.turn)
