"""Saved games. Reading one replays it, so its score is never taken on trust."""

import json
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
from floorplan_env.game.game import Game, Move
from floorplan_env.loading import is_named, load_design
from floorplan_env.model.binding import without_intent
from floorplan_env.model.design import Design
from floorplan_env.model.intent import Intent

HUMAN = "human"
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


@_STRICT
class SavedGame(TypedDict):
    """A saved game is JSON whose `format` is `floorplan-game` and whose `version` is 1.

    - `design` and `design_hash` are the design's name and content hash. `source` is the whole
      design, unless its name is enough to generate it.
    - `intent` is the hash of any intent. Opening the game then takes the same `--store`.
    - `options` are the environment's `grid`, `order` and `orientations`.
    - `player` and `hints` say who played, and how many hints they had.
    - `score` is the running score. Opening a game replays it, and warns if that gives another.
    - `macros` are the moves in order, each with `name`, `x`, `y`, `orientation`, and the `agent` if
      one made it.
    """

    design: str
    design_hash: str
    intent: NotRequired[str]
    options: _Options
    player: str
    hints: _Count
    score: float
    macros: list[_Row]
    source: NotRequired[dict[str, Any]]


_GAME = TypeAdapter(SavedGame)


def document_of(game: Game, player: str = HUMAN) -> dict[str, Any]:
    """A game, finished or not. It holds its design, unless a name is enough to generate that."""
    design = game.design
    own = without_intent(design)
    rows = []
    for macro, (move, agent) in zip(game.queue, game.played, strict=False):
        at = game.position(move)
        row = {"name": macro.name, "x": plain(at.x), "y": plain(at.y)}
        rows.append(row | without_none({"orientation": at.orientation, "agent": agent}))
    return {
        "format": native.GAME_FORMAT,
        "version": native.GAME_VERSION,
        "design": design.name,
        "design_hash": own.hash,
        **({"intent": design.intent.hash} if design.intent else {}),
        "options": game.options,
        "player": player,
        "hints": game.hints,
        "score": game.parts.score,
        "macros": rows,
        **({} if game.has_generated_design else {"source": json.loads(native.design_text(own))}),
    }


def save_game(game: Game, path: StrPath, player: str = HUMAN) -> None:
    text = dump(native.GAME_FORMAT, native.GAME_VERSION, document_of(game, player))
    write_atomically(as_path(path), text.encode())


def load_game(path: StrPath, intent: Intent | None = None) -> tuple[Game, str]:
    """The game at its last move, and its player. `intent` is the one that it was played under."""
    fields = _read(path := as_path(path))
    with errors_prefixed(path):
        game = Game.of(_design(fields, intent), **fields["options"])
        for index, row in enumerate(fields["macros"]):
            with errors_prefixed(f"macros[{index}]"):
                game.step(_move(game, row), row.get("agent"))
    game.hints = fields["hints"]
    if abs(game.parts.score - fields["score"]) > 1e-6:
        warn(f"{path}: claims {fields['score']:.6f}, but its moves score {game.parts.score:.6f}")
    return game, fields["player"]


def played_on(path: Path) -> tuple[str, str, str | None]:
    """The name and hash of a saved game's design, and the hash of its intent."""
    fields = _read(path)
    return fields["design"], fields["design_hash"], fields.get("intent")


def _read(path: Path) -> SavedGame:
    text = read_text(path)
    with errors_prefixed(path):
        return validate(_GAME, parse(text, native.GAME_FORMAT, native.GAME_VERSION))


def _design(fields: SavedGame, intent: Intent | None) -> Design:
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
