"""The side panel: the design, the score and its parts, the queue or the result, and buttons."""

from collections.abc import Set

import pygame

from floorplan_env.drawing import palette
from floorplan_env.drawing.shapes import Box, Colour, Rect
from floorplan_env.drawing.status import counted, figure
from floorplan_env.loading import is_named, tier_of
from floorplan_env.model.score import AREA_WEIGHT, HPWL_WEIGHT, OVERLAP_WEIGHT
from floorplan_env.model.tiers import TIERS
from floorplan_env.play import pen
from floorplan_env.play.keys import TIER_LINES
from floorplan_env.play.pen import Button, Canvas
from floorplan_env.play.session import BEST_KNOWN, Session

_LEVEL = 5e-5  # scores that are closer look the same in four decimals

# Lengths are in units, which `Canvas.unit` turns into pixels.
_MARGIN = 18
_BUTTON_ROW = 36
_QUEUE_ROW = 30
_BUTTONS = 160  # the height of those at the foot
WIDTH = 330
HEIGHT = 704 + _BUTTON_ROW * len(TIER_LINES)  # the least that holds everything


class Panel:
    """Draws from the top down. `wired` names what shares a net with the current macro."""

    def __init__(self, canvas: Canvas, rect: pygame.Rect, session: Session) -> None:
        self._canvas = canvas
        self._rect = rect
        self._session = session
        self._game = session.game
        self._unit = unit = canvas.unit
        self._left = rect.left + _MARGIN * unit
        self._right = rect.right - _MARGIN * unit
        self._width = self._right - self._left
        self._y = 0.0

    def draw(self, wired: Set[str], heat: bool, nets: bool) -> None:
        surface = self._canvas.surface
        rect = self._rect
        surface.fill(palette.PAPER, rect)
        surface.fill(pen.RULE, (rect.left, rect.top, 1, rect.height))
        self._design()
        self._score()
        floor = rect.bottom - _BUTTONS * self._unit
        if self._game.done:
            self._result()
        else:
            self._queue(wired, int((floor - self._y) / self._unit - 44) // _QUEUE_ROW)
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

    def _score(self) -> None:
        parts = self._game.parts
        done = self._game.done
        count = counted(parts.violations, "violation")
        verdict = f"illegal: {count}" if parts.violations else "legal" if done else ""
        colour = palette.RED if parts.violations else pen.GREEN
        self._heading("SCORE" if done else "SCORE SO FAR", verdict, colour)
        self._down(28)
        ink = palette.RED if parts.violations else palette.INK
        self._line(f"{parts.score:.4f}", size=36, colour=ink, bold=True)
        self._down(34)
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
            style = palette.NEWEST if macro.name in wired else palette.WAITING
            is_current = macro is game.current
            if is_current:
                style = palette.Style(Colour(150, 210, 176), pen.GREEN, palette.INK)
            across, up = (12 * unit * side / longest for side in (macro.width, macro.height))
            x, y = self._left + 12 * unit, self._y
            shape = Rect(x - across, y - up, x + across, y + up)
            pen.paint(self._canvas.surface, [Box(shape, style.fill, style.edge, 1)])
            size = f"{macro.width:.4g} x {macro.height:.4g}"
            size = f"wired · {size}" if macro.name in wired else size
            room = self._width - 44 * unit - pen.width_of(size, 14 * unit)
            name = pen.shortened(macro.name, 14 * unit, room, keep_end=True)
            colour = palette.INK if is_current else palette.MUTED
            self._line(name, size, colour=colour, indent=36, bold=is_current)

    def _result(self) -> None:
        game = self._game
        rivals = self._session.rivals
        helped = sum(one.agent is not None for one in game.played)
        aids = {"hint": game.hints, "agent move": helped}
        self._heading("RESULT", ", ".join(counted(n, kind) for kind, n in aids.items() if n))
        score = game.parts.score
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
        if rivals and BEST_KNOWN not in rivals:
            self._down(24)
            self._line("This design has no best known score.", size=13, colour=palette.MUTED)

    def _buttons(self, heat: bool, nets: bool) -> None:
        game = self._game
        session = self._session
        self._row(
            Button("Undo", "undo", "U", enabled=bool(game.played)),
            Button("Redo", "redo", "Y", enabled=bool(game.undone)),
            Button("Rotate", "rotate", "R", enabled=not game.done),
        )
        self._row(
            Button("Hint", "hint", "H", enabled=not game.done),
            Button("Finish", "finish", "F", enabled=not game.done),
            Button(session.agent, "agent", "A"),
        )
        self._row(
            Button("Heat", "heat", "M", lit=heat),
            Button("Wires", "nets", "W", lit=nets),
            Button("Fit", "fit", "0"),
        )
        self._row(
            Button("Save", "save", "S", enabled=bool(game.played)),
            Button("Replay", "replay", "P", lit=session.replaying, enabled=bool(game.all_moves)),
            Button("Help", "help", "?"),
        )
