"""The side panel: the design, the score and its parts, the queue or the result, and buttons."""

import math
from collections.abc import Set
from dataclasses import dataclass
from typing import Any

import pygame

from floorplan_env.drawing import palette
from floorplan_env.drawing.shapes import Box, Colour, Rect
from floorplan_env.drawing.status import counted, figure
from floorplan_env.game.exact import DesignGame, RefineGame
from floorplan_env.game.game import BaseGame, Game
from floorplan_env.loading import is_named, tier_of
from floorplan_env.model.parts import Macro
from floorplan_env.model.score import AREA_WEIGHT, HPWL_WEIGHT, OVERLAP_WEIGHT
from floorplan_env.model.tiers import TIERS
from floorplan_env.play import pen
from floorplan_env.play.aiming import RefineAim
from floorplan_env.play.keys import TIER_LINES
from floorplan_env.play.pen import Button, Canvas
from floorplan_env.play.session import BEST_KNOWN, Session

_LEVEL = 5e-5  # scores that are closer look the same in four decimals

# Lengths are in units, which `Canvas.unit` turns into pixels.
_MARGIN = 18
_BUTTON_ROW = 36
_QUEUE_ROW = 30
_STEP_ROW = 22
_TRAY_ROW = 50
_TRAY_COLUMNS = 6
_BUTTONS = 160  # the height of those at the foot
_MORE_BUTTON_ROWS = {Game.kind: 0, DesignGame.kind: 1, RefineGame.kind: 2}
WIDTH = 330
HEIGHT = 704 + _BUTTON_ROW * len(TIER_LINES)  # the least that holds everything

PICK = "pick "  # with a macro's name, the command of its place in the tray

_CURRENT = palette.Style(Colour(150, 210, 176), pen.GREEN, palette.INK)


@dataclass
class Tray:
    """How far the tray is scrolled. If it `follows`, it next brings the current macro into view."""

    row: int = 0
    follows: bool = True


def merit_name(game: BaseGame[Any]) -> str:
    if isinstance(game, RefineGame):
        return "Best gain"
    return "Score" if game.objective == "score" else "Return"


class Panel:
    """Draws from the top down. `wired` names what shares a net with the current macro."""

    def __init__(self, canvas: Canvas, rect: pygame.Rect, session: Session, tray: Tray) -> None:
        self._tray = tray
        self._canvas = canvas
        self._rect = rect
        self._session = session
        self._game = session.game
        self._unit = canvas.unit
        self._left = rect.left + _MARGIN * canvas.unit
        self._right = rect.right - _MARGIN * canvas.unit
        self._width = self._right - self._left
        self._y = 0.0

    def draw(self, wired: Set[str], heat: bool, nets: bool) -> None:
        surface = self._canvas.surface
        rect = self._rect
        surface.fill(palette.PAPER, rect)
        surface.fill(pen.RULE, (rect.left, rect.top, 1, rect.height))
        self._design()
        game = self._game
        floor = rect.bottom - (_BUTTONS + _BUTTON_ROW * _MORE_BUTTON_ROWS[game.kind]) * self._unit

        def rows_of(height: float, spare: float = 44) -> int:
            return int(((floor - self._y) / self._unit - spare) // height)

        if isinstance(game, RefineGame):
            self._refinement(game)
            self._steps(game, rows_of(_STEP_ROW))
        else:
            self._score()
            if game.done:
                self._result()
            elif isinstance(game, DesignGame):
                self._waiting(game, wired, max(1, rows_of(_TRAY_ROW, 60)))
            else:
                self._queue(wired, rows_of(_QUEUE_ROW))
        self._y = floor
        self._buttons(heat, nets)

    def _down(self, units: float) -> None:
        self._y += units * self._unit

    def _line(
        self,
        text: str,
        figures: str = "",
        size: float = 14,
        colour: Colour = palette.INK,
        indent: float = 0,
        bold: bool = False,
    ) -> pygame.Rect:
        """Write `figures` at the right, and at the left as much of `text` as then fits."""
        unit = self._unit
        end = self._canvas.write(figures, (self._right, self._y), size, colour, "midright", bold)
        text = pen.shortened(text, size * unit, self._width - indent * unit - end.width - 6 * unit)
        at = self._left + indent * unit, self._y
        return self._canvas.write(text, at, size, colour, bold=bold)

    def _heading(self, title: str, note: str = "", colour: Colour = palette.MUTED) -> None:
        self._canvas.surface.fill(pen.RULE, (self._left, self._y, self._width, 1))
        self._down(20)
        self._line(title, "", 12, palette.MUTED)
        self._line("", note, 13, colour)

    def _row(self, *buttons: Button) -> None:
        self._canvas.row(self._left, self._y, self._width, buttons)
        self._down(_BUTTON_ROW)

    def _bar(self, share: float, colour: Colour) -> None:
        for part, fill in ((1.0, palette.GRID), (share, colour)):
            rect = pygame.Rect(self._left, self._y, self._width * part, 6 * self._unit)
            pen.card(self._canvas.surface, rect, 3 * self._unit, fill)

    def _design(self) -> None:
        design = self._game.design
        self._down(28)
        self._line(design.name, size=24, bold=True)
        self._down(26)
        die = f"{figure(design.die.width)} x {figure(design.die.height)}"
        facts = (
            f"{counted(len(design.macros), 'macro')} · {counted(len(design.nets), 'net')} · {die}"
        )
        self._line(facts, size=13, colour=palette.MUTED)
        self._down(18)
        tier = tier_of(design.name)
        for line in TIER_LINES:
            self._row(*(Button(n.title(), f"open {n}", lit=TIERS[n] is tier) for n in line))
        seeded = is_named(design.name)
        self._row(
            Button("Seed -", "previous", "B", enabled=seeded),
            Button("Seed +", "next", "N", enabled=seeded),
            Button("Open", "ask", "O"),
        )
        self._down(8)

    def _headline(self, title: str, text: str, is_whole: bool) -> Colour:
        """A large figure, under a heading that says whether the placement is legal."""
        violations = self._game.parts.violations
        count = counted(violations, "violation")
        verdict = f"illegal: {count}" if violations else "legal" if is_whole else ""
        self._heading(title, verdict, palette.RED if violations else pen.GREEN)
        self._down(28)
        ink = palette.RED if violations else palette.INK
        self._line(text, size=36, colour=ink, bold=True)
        self._down(34)
        return ink

    def _score(self) -> None:
        game = self._game
        parts = game.parts
        so_far = "" if game.done else " SO FAR"
        if game.objective != "score":
            self._headline(f"HPWL{so_far}", figure(parts.hpwl), game.done)
            self._line(f"Return, for {game.objective}", f"{game.merit:.4f}")
            self._down(20)
            return
        ink = self._headline(f"SCORE{so_far}", f"{parts.score:.4f}", game.done)
        for name, fact, share, weight, viability in (
            ("No overlap", "", parts.r_overlap, OVERLAP_WEIGHT, 1.0),
            ("Wirelength", figure(parts.hpwl), parts.r_hpwl, HPWL_WEIGHT, parts.viability),
            ("Area", figure(parts.area), parts.r_area, AREA_WEIGHT, parts.viability),
        ):
            words = self._line(name, f"{share * weight * viability:.4f} of {weight:.2f}")
            at = words.right + 7 * self._unit, self._y
            fact = pen.shortened(fact, 13 * self._unit, 100 * self._unit)
            self._canvas.write(fact, at, 13)
            self._down(12)
            self._bar(share * viability, palette.RED if parts.violations else palette.ACCENT)
            self._down(22)
        self._line("Viability, on wirelength and area", f"x {parts.viability:.1f}", colour=ink)
        self._down(20)

    def _queue(self, wired: Set[str], rows: int) -> None:
        game = self._game
        unit = self._unit
        placed = len(game.played)
        self._heading("QUEUE", f"{placed:,} of {len(game.queue):,} placed")
        coming = game.queue[placed : placed + rows]
        longest = max(max(macro.width, macro.height) for macro in coming)
        for macro in coming:
            self._down(_QUEUE_ROW)
            is_current = macro is game.current
            self._thumbnail(macro, wired, self._left + 12 * unit, self._y, 24 / longest)
            size = f"{macro.width:.4g} x {macro.height:.4g}"
            size = f"wired · {size}" if macro.name in wired else size
            room = self._width - 44 * unit - pen.width_of(size, 14 * unit)
            name = pen.shortened(macro.name, 14 * unit, room, keep_end=True)
            colour = palette.INK if is_current else palette.MUTED
            self._line(name, size, colour=colour, indent=36, bold=is_current)

    def _thumbnail(self, macro: Macro, wired: Set[str], x: float, y: float, scale: float) -> None:
        is_shaped = macro.aspect and isinstance(self._game, DesignGame)
        style = palette.SOFT if is_shaped else palette.WAITING
        if macro is self._game.current:
            style = _CURRENT
        elif macro.name in wired:
            style = palette.NEWEST
        across, up = (scale * self._unit * side / 2 for side in (macro.width, macro.height))
        shape = Rect(x - across, y - up, x + across, y + up)
        pen.paint(self._canvas.surface, [Box(shape, style.fill, style.edge, 1)])

    def _waiting(self, game: DesignGame, wired: Set[str], rows: int) -> None:
        """The tray, in which each macro is a button."""
        canvas = self._canvas
        unit = self._unit
        tray = self._tray
        waiting = game.waiting
        assert game.current
        if tray.follows:
            row = waiting.index(game.current) // _TRAY_COLUMNS
            tray.row = min(max(tray.row, row - rows + 1), row)
            tray.follows = False
        tray.row = max(0, min(tray.row, (len(waiting) - 1) // _TRAY_COLUMNS - rows + 1))
        first = tray.row * _TRAY_COLUMNS
        shown = waiting[first : first + rows * _TRAY_COLUMNS]
        part = f"{first + 1:,} to {first + len(shown):,} of " * (len(shown) < len(waiting))
        self._heading("TRAY", f"{part}{len(waiting):,} waiting")
        self._down(12)
        longest = max(max(macro.width, macro.height) for macro in shown)
        width = self._width / _TRAY_COLUMNS
        labels = [pen.shortened(m.name, 11 * unit, width - 4 * unit, keep_end=True) for m in shown]
        named = game.current
        for index, macro in enumerate(shown):
            row, column = divmod(index, _TRAY_COLUMNS)
            top = self._y + row * _TRAY_ROW * unit
            cell = pygame.Rect(self._left + column * width, top, width, _TRAY_ROW * unit)
            canvas.buttons[PICK + macro.name] = cell
            if canvas.mouse and cell.collidepoint(canvas.mouse):
                named = macro
            if macro is named or macro is game.current:
                pen.card(canvas.surface, cell, 5 * unit, palette.DIE, pen.RULE)
            # Sizes are drawn by their square root, so that small macros show beside huge ones.
            scale = 30 / math.sqrt(longest * max(macro.width, macro.height))
            self._thumbnail(macro, wired, cell.centerx, top + 19 * unit, scale)
            if labels.count(labels[index]) == 1:  # an ending that several share names none of them
                canvas.write(labels[index], (cell.centerx, top + 42 * unit), 11, anchor="center")
        self._down(rows * _TRAY_ROW + 12)
        size = f"{named.width:.4g} x {named.height:.4g}{', soft' * bool(named.aspect)}"
        room = self._width - 8 * unit - pen.width_of(size, 13 * unit)
        self._line(pen.shortened(named.name, 13 * unit, room, keep_end=True), size, 13)

    def _refinement(self, game: RefineGame) -> None:
        refinement = game.refinement
        self._headline(f"GAIN, FOR {game.objective.upper()}", f"{refinement.gain:+.6f}", True)
        for name, figures in (
            ("Best gain so far", f"{refinement.best_gain:+.6f}"),
            ("HPWL", figure(game.parts.hpwl)),
            ("HPWL of the best", figure(refinement.best_hpwl)),
        ):
            self._line(name, figures)
            self._down(_STEP_ROW)

    def _steps(self, game: RefineGame, rows: int) -> None:
        """The latest, each with its gain."""
        self._heading("STEPS", f"{game.steps_left:,} of {game.length:,} left")
        self._down(14)
        self._bar(game.steps_left / game.length, palette.ACCENT)
        self._down(2)
        outcomes = game.outcomes
        for index in reversed(range(len(outcomes))[-max(1, rows) :]):
            self._down(_STEP_ROW)
            landed, reward, _, _ = outcomes[index]
            moved = landed[0].name if len(landed) == 1 else counted(len(landed), "macro")
            moved = moved if landed else "no change"
            agent = game.played[index].agent
            text = f"Step {index + 1:,}: {moved}{f', by {agent}' if agent else ''}"
            self._line(text, f"{reward:+.6f}", colour=pen.GREEN if reward > 0 else palette.MUTED)

    def _result(self) -> None:
        game = self._game
        rivals = self._session.rivals
        helped = sum(one.agent is not None for one in game.played)
        aids = {"hint": game.hints, "agent move": helped}
        self._heading("RESULT", ", ".join(counted(n, kind) for kind, n in aids.items() if n))
        score = game.merit
        scores = {"this game": score, **rivals}
        for name in sorted(scores, key=lambda name: -(scores[name] or 0)):
            self._down(25)
            other = scores[name]
            if name == "this game":
                self._line("This game", f"{score:.4f}", 16, palette.ACCENT, bold=True)
                continue
            self._line(name.capitalize(), "playing…" if other is None else f"{other:.4f}", 16)
            if other is not None:
                gap = score - other
                words = f"you are {abs(gap):.4f} {'ahead' if gap > 0 else 'behind'}"
                words = "level" if abs(gap) < _LEVEL else words
                colour = palette.MUTED if gap <= -_LEVEL else pen.GREEN
                self._line(words, size=13, colour=colour, indent=104)
        if rivals and BEST_KNOWN not in rivals and game.objective == "score":
            self._down(24)
            self._line("This design has no best known score.", size=13, colour=palette.MUTED)

    def _buttons(self, heat: bool, nets: bool) -> None:
        game = self._game
        session = self._session
        aim = session.aim
        last = Button(session.agent, "agent", "A")
        if isinstance(aim, RefineAim):
            last = Button("Write best", "write", "E")
        self._row(
            Button("Undo", "undo", "U", enabled=bool(game.played)),
            Button("Redo", "redo", "Y", enabled=bool(game.undone)),
            Button("Rotate", "rotate", "R", enabled=bool(game.current)),
        )
        self._row(
            Button("Hint", "hint", "H", enabled=not game.done),
            Button("Finish", "finish", "F", enabled=not game.done),
            last,
        )
        if isinstance(aim, RefineAim):
            self._row(
                Button("Apply the rule", "rule", "G", enabled=bool(aim.selected)),
                Button(counted(aim.neighbours, "neighbour"), "neighbours", "K"),
            )
        if not isinstance(game, Game):
            is_soft = bool(game.current and game.current.aspect)
            self._row(
                Button("Flip", "flip", "X", enabled=bool(game.current)),
                Button("Taller", "shape taller", ",", enabled=is_soft),
                Button("Wider", "shape wider", ".", enabled=is_soft),
            )
        self._row(
            *([Button("Heat", "heat", "M", lit=heat)] if isinstance(game, Game) else []),
            Button("Wires", "nets", "W", lit=nets),
            Button("Fit", "fit", "0"),
        )
        self._row(
            Button("Save", "save", "S", enabled=bool(game.played)),
            Button("Replay", "replay", "P", lit=session.replaying, enabled=bool(game.all_moves)),
            Button("Help", "help", "?"),
        )
