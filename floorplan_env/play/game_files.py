"""Opens designs and saved games for the window, and saves its games in a folder."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from floorplan_env.catalogue.entries import is_catalogued
from floorplan_env.envs.options import without_none
from floorplan_env.errors import InputError
from floorplan_env.files import as_path, cache_folder, kind_of, read_text
from floorplan_env.formats.document import format_in
from floorplan_env.formats.native import DESIGN_FORMAT, GAME_FORMAT
from floorplan_env.game.exact import DesignGame, RefineGame
from floorplan_env.game.game import BaseGame, Game, Played
from floorplan_env.game.record import HUMAN, load_game, save_game
from floorplan_env.loading import Shaping, is_named, load_design, load_placement, save_placement
from floorplan_env.model.placement import Placement


class Opened(NamedTuple):
    game: BaseGame[Any]
    path: Path | None = None  # of a saved game


def is_saved_game(source: str) -> bool:
    if is_named(source) or is_catalogued(source) or kind_of(path := as_path(source)) != ".json":
        return False
    return format_in(read_text(path), path, DESIGN_FORMAT) == GAME_FORMAT


def _without_seed(source: str) -> str:
    return source.partition(":")[0].lower() if is_named(source) else source


@dataclass(frozen=True)
class Request:
    """What the command line asked for. `options` are those of that `kind` of game."""

    source: str
    shaping: Shaping = field(default_factory=Shaping)
    options: dict[str, Any] = field(default_factory=dict)
    kind: str = Game.kind
    start: str | None = None  # the file of a placement of `source`, to refine

    def open(self, source: str) -> Opened:
        """Open a design or a game. The grid and the shaping apply only to seeds of the first."""
        asked = _without_seed(source) == _without_seed(self.source)
        if is_saved_game(source):
            given = (*self.shaping, *without_none(self.options | {"start": self.start}))
            unused = [name for name in given if name != "intent"]
            if asked and unused:
                flag = unused[0].replace("_", "-")
                raise InputError(f"{source}: a saved game has its own options; leave out --{flag}")
            game, player = load_game(source, self.shaping.get("intent"))
            if asked and self.kind not in (Game.kind, game.kind):
                remedy = f"leave out --{self.kind}"
                if self.kind == RefineGame.kind:
                    remedy = f"give its design, and the game as --start; or {remedy}"
                raise InputError(f"{source}: is another kind of game; {remedy}")
            if player != HUMAN:  # whoever plays on must not get the credit for these moves
                game.played = [Played(move, agent or player) for move, agent in game.played]
            return Opened(game, as_path(source))
        design = load_design(source, **self.shaping) if asked else load_design(source)
        if self.kind == DesignGame.kind:
            return Opened(DesignGame(design, **self.options))
        if self.kind == RefineGame.kind:
            start = Placement(design, {})
            if self.start and source == self.source:
                start = load_placement(self.start, design)
            return Opened(RefineGame(start, **self.options))
        options: dict[str, Any] = self.options if asked else self.options | {"grid": None}
        return Opened(Game.of(design, **options))


class _Save(NamedTuple):
    path: Path
    moves: list[Played[Any]]
    content: bytes | None  # as it was written here; None for a file that was opened


class SavedGames:
    """The files of one game. A file is replaced only by the same game with further moves."""

    def __init__(self, opened: Opened, folder: Path) -> None:
        self._game = opened.game
        self._folder = folder
        self._saves = [_Save(opened.path, list(opened.game.played), None)] if opened.path else []

    def holds(self, moves: list[Played[Any]]) -> bool:
        return any(save.moves[: len(moves)] == moves for save in self._saves)

    def save(self) -> Path:
        moves = list(self._game.played)
        earlier = next((save for save in self._saves if _continues(save, moves)), None)
        write = partial(save_game, self._game)
        if earlier:
            path = earlier.path
            write(path)
        else:
            path = self._write_new("game", write)
        self._saves = [save for save in self._saves if save.path != path]
        self._saves.insert(0, _Save(path, moves, path.read_bytes()))
        return path

    def write_placement(self, placement: Placement) -> Path:
        """Always to a new file."""
        return self._write_new("placement", partial(save_placement, placement))

    def _write_new(self, kind: str, write: Callable[[Path], object]) -> Path:
        path = self._claim(kind)
        try:
            write(path)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        return path

    def _claim(self, kind: str) -> Path:
        """Create an empty file under a free name, even if other windows are saving too."""
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", self._game.design.name)[:60].strip("-") or "design"
        causes = []
        for folder in (self._folder, cache_folder() / "games"):
            try:
                folder.mkdir(parents=True, exist_ok=True)
                for number in count(1):
                    with suppress(FileExistsError):
                        (path := folder / f"{stem}-{kind}-{number}.json").touch(exist_ok=False)
                        return path
            except OSError as error:
                causes.append(error.strerror)
        raise InputError(
            f"{self._folder}: the {kind} is not saved: {causes[0]}; make that a folder that you "
            "can write to"
        )


def _continues(save: _Save, moves: list[Played[Any]]) -> bool:
    try:
        return moves[: len(save.moves)] == save.moves and save.path.read_bytes() == save.content
    except OSError:
        return False
