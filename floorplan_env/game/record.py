"""Saved games. Reading one replays it, so its score is never taken on trust."""

import json
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any, NotRequired

import numpy as np
from pydantic import ConfigDict, NonNegativeInt, TypeAdapter, with_config
from typing_extensions import TypedDict

from floorplan_env.envs.options import without_none
from floorplan_env.errors import InputError, check_choice, errors_prefixed, warn
from floorplan_env.files import StrPath, as_path, read_text, write_atomically
from floorplan_env.formats import native
from floorplan_env.formats.document import WHOLE_FLOATS, check_header, dump, parse, plain, validate
from floorplan_env.game.exact import DesignGame, Drop, ExactGame, RefineGame
from floorplan_env.game.game import BaseGame, Game, Move
from floorplan_env.loading import is_named, load_design
from floorplan_env.model.binding import without_intent
from floorplan_env.model.design import Design
from floorplan_env.model.intent import Intent
from floorplan_env.model.parts import Position

HUMAN = "human"
GRID_VERSION = 1  # which every release opens
_STRICT = with_config(ConfigDict(extra="forbid", strict=True, allow_inf_nan=False))
_Count = Annotated[NonNegativeInt, WHOLE_FLOATS]


@_STRICT
class _Row(TypedDict):
    name: str
    x: float
    y: float
    orientation: str
    agent: NotRequired[str]


@_STRICT
class _Options(TypedDict):
    grid: _Count
    order: str
    orientations: str


class _Common(TypedDict):
    design: str
    design_hash: str
    intent: NotRequired[str]
    player: str
    hints: _Count
    score: float
    source: NotRequired[dict[str, Any]]


@_STRICT
class SavedGame(_Common):
    """A saved game is JSON whose `format` is `floorplan-game`. On the grid, its `version` is 1.

    - `design` and `design_hash` are the design's name and content hash. `source` is the whole
      design, unless its name is enough to generate it.
    - `intent` is the hash of any intent. Opening the game then takes the same `--store`.
    - `options` are the environment's `grid`, `order` and `orientations`.
    - `player` and `hints` say who played, and how many hints they had.
    - `score` is the running score. Opening a game replays it, and warns if that gives another.
    - `macros` are the moves in order, each with `name`, `x`, `y`, `orientation`, and the `agent` if
      one made it.
    """

    options: _Options
    macros: list[_Row]


@_STRICT
class _ShapedRow(_Row):
    width: NotRequired[float]
    height: NotRequired[float]


@_STRICT
class _Step(TypedDict):
    macros: list[_ShapedRow]
    agent: NotRequired[str]


@_STRICT
class _ExactOptions(TypedDict):
    orientations: str
    objective: str


@_STRICT
class _RefineOptions(_ExactOptions):
    steps: _Count


@_STRICT
class SavedExactGame(_Common):
    """A game of `--exact` has the `version` 2 and the `kind` `exact`.

    Its `options` are `orientations` and `objective`. Each of `macros` is where that macro landed,
    and a soft block's has its `width` and `height`.
    """

    kind: str
    options: _ExactOptions
    macros: list[_ShapedRow]


@_STRICT
class SavedRefinement(_Common):
    """A game of `--refine` has the `version` 2 and the `kind` `refine`.

    Its `options` also have the budget of `steps`. `start` is the placement that it began from. Each
    of `steps` has the `macros` that it moved, and the `agent` if one made it. The game's own
    `macros` are the best placement so far, so that is what other commands read.
    """

    kind: str
    options: _RefineOptions
    start: dict[str, Any]
    steps: list[_Step]
    macros: list[_ShapedRow]


_SCHEMAS: dict[str, TypeAdapter[Any]] = {
    Game.kind: TypeAdapter(SavedGame),
    DesignGame.kind: TypeAdapter(SavedExactGame),
    RefineGame.kind: TypeAdapter(SavedRefinement),
}


def document_of(game: BaseGame[Any], player: str = HUMAN) -> dict[str, Any]:
    """A game, finished or not. It holds its design, unless a name is enough to generate that."""
    design = game.design
    own = without_intent(design)
    is_on_grid = isinstance(game, Game)
    return {
        "format": native.GAME_FORMAT,
        "version": GRID_VERSION if is_on_grid else native.GAME_VERSION,
        **({} if is_on_grid else {"kind": game.kind}),
        "design": design.name,
        "design_hash": own.hash,
        **({"intent": design.intent.hash} if design.intent else {}),
        "options": game.options,
        "player": player,
        "hints": game.hints,
        "score": game.parts.score,
        **_moves_of(game),
        **({} if game.has_generated_design else {"source": json.loads(native.design_text(own))}),
    }


def _moves_of(game: BaseGame[Any]) -> dict[str, Any]:
    if isinstance(game, Game):
        moves = zip(game.queue, game.played, strict=False)
        return {"macros": [_row(m.name, game.position(move), agent) for m, (move, agent) in moves]}
    if not isinstance(game, RefineGame):
        return {"macros": [_row(drop.name, drop.at, agent) for (drop,), agent in game.played]}
    return {
        "start": json.loads(native.placement_text(game.start)),
        "steps": [
            without_none({"macros": [_row(name, at) for name, at in move], "agent": agent})
            for move, agent in game.played
        ],
        "macros": [_row(name, at) for name, at in game.best.macros.items()],
    }


def _row(name: str, at: Position, agent: str | None = None) -> dict[str, Any]:
    row = {"name": name, "x": plain(at.x), "y": plain(at.y), "orientation": at.orientation}
    return row | without_none({"width": at.width, "height": at.height, "agent": agent})


def save_game(game: BaseGame[Any], path: StrPath, player: str = HUMAN) -> None:
    document = document_of(game, player)
    text = dump(native.GAME_FORMAT, document["version"], document)
    write_atomically(as_path(path), text.encode())


def load_game(path: StrPath, intent: Intent | None = None) -> tuple[BaseGame[Any], str]:
    """The game at its last move, and its player. `intent` is the one that it was played under."""
    fields = _read(path := as_path(path))
    with errors_prefixed(path):
        game = _replayed(fields, _design(fields, intent))
    game.hints = fields["hints"]
    if abs(game.parts.score - fields["score"]) > 1e-6:
        warn(f"{path}: claims {fields['score']:.6f}, but its moves score {game.parts.score:.6f}")
    return game, fields["player"]


def _replayed(fields: Any, design: Design) -> BaseGame[Any]:
    options = fields["options"]
    if fields.get("kind") == RefineGame.kind:
        with errors_prefixed("start"):
            raw = check_header(fields["start"], native.PLACEMENT_FORMAT, native.PLACEMENT_VERSION)
            start = native.placement_of(raw, design)
        refinement = RefineGame(start, **options)
        for index, step in enumerate(fields["steps"]):
            with errors_prefixed(f"steps[{index}]"):
                _drop(refinement, step["macros"], step.get("agent"))
        return refinement
    game = DesignGame(design, **options) if "kind" in fields else Game.of(design, **options)
    for index, row in enumerate(fields["macros"]):
        with errors_prefixed(f"macros[{index}]"):
            if isinstance(game, Game):
                game.step(_move(game, row), row.get("agent"))
            else:
                _drop(game, [row], row.get("agent"))
    return game


def _drop(game: ExactGame, rows: list[_ShapedRow], agent: str | None) -> None:
    move = tuple(Drop(row["name"], _position(row)) for row in rows)
    game.step(move, agent)
    for wanted, landed in zip_longest(move, game.played[-1].move):
        miss = np.subtract(game.corners(wanted), game.corners(landed)) if landed else np.inf
        if np.abs(miss).max() > game.design.tolerance:
            at = wanted.at
            raise InputError(f"no move leads to ({at.x:g}, {at.y:g}); use the unedited file")


def _position(row: _ShapedRow) -> Position:
    shape = row.get("width"), row.get("height")
    return Position(row["x"], row["y"], row["orientation"].upper(), *shape)


def played_on(path: Path) -> tuple[str, str, str | None]:
    """The name and hash of the design that a saved game placed, and the hash of its intent."""
    fields = _read(path)
    if fields.get("kind") == RefineGame.kind:
        raise InputError(
            f"{path}: refines a placement that may be anyone's; give a game without --refine"
        )
    return fields["design"], fields["design_hash"], fields.get("intent")


def _read(path: Path) -> Any:
    """The fields of one of `_SCHEMAS`."""
    text = read_text(path)
    with errors_prefixed(path):
        fields = parse(text, native.GAME_FORMAT, native.GAME_VERSION)
        if "kind" in fields:
            check_choice("kind", fields["kind"], (DesignGame.kind, RefineGame.kind))
        return validate(_SCHEMAS[fields.get("kind", Game.kind)], fields)


def _design(fields: _Common, intent: Intent | None) -> Design:
    name = fields["design"]
    if "source" in fields:
        with errors_prefixed("source"):
            raw = check_header(fields["source"], native.DESIGN_FORMAT, native.DESIGN_VERSION)
            design = native.design_of(raw, name)
    elif is_named(name):  # so a game never leads to a path or a download
        design = load_design(name)
    else:
        raise InputError(f'{name!r:.60} is not a generated design, and "source" is missing')
    if design.hash != fields["design_hash"]:
        raise InputError(f"was played on another design than this {name}; use the unedited file")
    if (pinned := fields.get("intent")) != (intent and intent.hash):
        remedy = f"give its --store and --intent {pinned[:12]}" if pinned else "leave out --store"
        raise InputError(f"was played under {'an' if pinned else 'no'} intent; {remedy}")
    return load_design(design, intent=intent)


def _move(game: Game, row: _Row) -> Move:
    if game.current is None or row["name"] != game.current.name:
        due = repr(game.current.name) if game.current else "no macro"
        raise InputError(f"places {row['name']!r:.60} where {due} is next; keep the rows in order")
    check_choice("orientation", row["orientation"].upper(), game.orientations)
    wanted = np.array([row["x"], row["y"]])
    move = game.move_near(wanted, game.orientations.index(row["orientation"].upper()))
    at = game.position(move)
    if abs(wanted - (at.x, at.y)).max() > game.design.tolerance:
        raise InputError(f"no move leads to ({row['x']:g}, {row['y']:g}); use the unedited file")
    return move
