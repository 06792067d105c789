"""What lies over the board: the status bar, the heat map's legend, the help and the two dialogs."""

import pygame

from floorplan_env.drawing import palette
from floorplan_env.drawing.shapes import Colour
from floorplan_env.game.exact import DesignGame, RefineGame
from floorplan_env.game.game import Game
from floorplan_env.model.score import AREA_WEIGHT, HPWL_WEIGHT, OVERLAP_WEIGHT
from floorplan_env.play import pen
from floorplan_env.play.aiming import Message
from floorplan_env.play.board import HEAT
from floorplan_env.play.keys import groups_of
from floorplan_env.play.pen import Button, Canvas

BAR = 36  # its height in units
BAR_TEXT = 14
DIALOG_BACKDROP = palette.INK._replace(alpha=130)
ERROR_FILL = Colour(254, 236, 235)

GRID_RULES = (
    f"Place every macro, in the order of the queue. {OVERLAP_WEIGHT:.0%} of the score is for "
    f"having no violation, {HPWL_WEIGHT:.0%} for short wires, and {AREA_WEIGHT:.0%} for a small, "
    "full rectangle from the lower-left corner. Any violation takes away most of those last two."
)
RULES = {
    Game.kind: GRID_RULES,
    DesignGame.kind: "Place every macro, in any order: click one in the tray to take it. A macro "
    "lands at the nearest legal place, which the ghost shows, so push it against its neighbours to "
    "make it abut. Each move gains what it adds to the objective, and a violation costs most.",
    RefineGame.kind: "Improve the placement before the steps run out. In a step, move a macro "
    "yourself, or have the rule lift a group and put it back. Groups gain more than single macros. "
    "The best placement so far is kept, so a step may lose in order that the next can gain.",
}


def draw_status_bar(canvas: Canvas, rect: pygame.Rect, message: Message, figures: str) -> None:
    """A long message takes the figures' room, and then grows the bar upwards."""
    surface = canvas.surface
    unit = canvas.unit
    size = BAR_TEXT * unit
    margin = 14 * unit
    room = rect.width - 2 * margin
    if pen.width_of(message.text, size) + pen.width_of(figures, size) + margin > room:
        figures = ""
    lines = pen.wrapped(message.text, size, room, 4)
    more = round(20 * unit) * (len(lines) - 1)
    whole = pygame.Rect(rect.left, rect.top - more, rect.width, rect.height + more)
    surface.fill(ERROR_FILL if message.is_error else palette.PAPER, whole)
    surface.fill(pen.RULE, (whole.left, whole.top, whole.width, 1))
    for index, line in enumerate(lines):
        at = rect.left + margin, rect.centery - more + index * round(20 * unit)
        canvas.write(line, at, BAR_TEXT, palette.RED if message.is_error else palette.INK)
    canvas.write(figures, (rect.right - margin, rect.centery), BAR_TEXT, anchor="midright")


def draw_legend(canvas: Canvas, board: pygame.Rect, flat: bool) -> None:
    """`flat` says that no place has shorter wires than another."""
    surface = canvas.surface
    unit = canvas.unit
    rect = pygame.Rect(0, 10 * unit, 250 * unit, 28 * unit)
    rect.right = round(board.right - 10 * unit)
    pen.card(surface, rect, 6 * unit, palette.PAPER, pen.RULE)
    if flat:
        words = "It fits here; no wire pulls on it yet"
        canvas.write(words, rect.center, 13, anchor="center")
        return
    inner = rect.inflate(-20 * unit, 0)
    left = canvas.write("short wires", inner.midleft, 13).right
    right = canvas.write("long", inner.midright, 13, anchor="midright").left
    bar = pygame.Rect(left, rect.top, right - left, rect.height).inflate(-14 * unit, -16 * unit)
    shades = pygame.image.frombytes(HEAT.tobytes(), (len(HEAT), 1), "RGB")
    surface.blit(pygame.transform.scale(shades, bar.size), bar)


def _dialog(canvas: Canvas, width: float, height: float, title: str) -> pygame.Rect:
    """The room inside a card, under its title. The canvas's unit shrinks until the card fits."""
    surface = canvas.surface
    unit = min(canvas.unit, surface.width / width, surface.height / height)
    canvas.unit = unit
    canvas.buttons.clear()
    pen.tint(surface, surface.get_rect(), DIALOG_BACKDROP)
    rect = pygame.Rect(0, 0, width * unit, height * unit)
    rect.center = surface.get_rect().center
    pen.card(surface, rect, 12 * unit, palette.PAPER)
    left = rect.left + 28 * unit
    top = rect.top + 62 * unit
    canvas.write(title, (left, top - 24 * unit), 22, palette.INK, bold=True)
    return pygame.Rect(left, top, rect.width - 56 * unit, rect.height - 86 * unit)


def _paragraph(
    canvas: Canvas, room: pygame.Rect, text: str, colour: Colour = palette.MUTED
) -> None:
    unit = canvas.unit
    for index, line in enumerate(pen.wrapped(text, 15 * unit, room.width, 3)):
        at = room.left, room.top + (10 + 21 * index) * unit
        canvas.write(line, at, 15, colour)


def draw_help(canvas: Canvas, kind: str) -> None:
    groups = list(groups_of(kind).items())
    columns = groups[:2], groups[2:]
    rows = max(sum(len(bindings) for _, bindings in column) for column in columns)
    room = _dialog(canvas, 820, 248 + 25 * rows, "How to play")
    unit = canvas.unit
    _paragraph(canvas, room, RULES[kind])
    for x, column in zip((room.left, room.centerx + 8 * unit), columns, strict=True):
        y = room.top + 48 * unit
        for title, bindings in column:
            y += 38 * unit
            canvas.write(title.upper(), (x, y), 12)
            for binding in bindings:
                y += 25 * unit
                canvas.write(binding.shown, (x, y), 15, palette.ACCENT)
                canvas.write(binding.does, (x + 150 * unit, y), 15, palette.INK)
    at = room.right, room.top - 24 * unit
    canvas.write("Any key closes this", at, 13, anchor="midright")


def draw_save_dialog(canvas: Canvas, moves: int, message: Message | None) -> None:
    room = _dialog(canvas, 480, 192, "Save this game first?")
    if message and message.is_error:
        _paragraph(canvas, room, message.text, palette.RED)
    else:
        _paragraph(canvas, room, f"Its {moves:,} moves are lost if you leave without saving.")
    buttons = (
        Button("Save", "keep", "Enter", lit=True),
        Button("Discard", "discard", "D"),
        Button("Stay", "cancel", "Esc"),
    )
    canvas.row(room.left, room.bottom - 30 * canvas.unit, room.width, buttons)


def draw_open_dialog(canvas: Canvas, typed: str) -> None:
    room = _dialog(canvas, 520, 226, "Open")
    surface = canvas.surface
    unit = canvas.unit
    words = "A design such as hard:7, expert:7:300 or gsrc:n100, or the path of a design or a "
    _paragraph(canvas, room, words + "saved game. You can also drop a file on the window.")
    field = pygame.Rect(room.left, room.top + 56 * unit, room.width, 38 * unit)
    pen.card(surface, field, 6 * unit, palette.PAPER, palette.ACCENT)
    shown = pen.shortened(typed, 17 * unit, field.width - 24 * unit, keep_end=True)
    end = canvas.write(shown, (field.left + 10 * unit, field.centery), 17, palette.INK)
    surface.fill(palette.ACCENT, (end.right + 1, field.top + 9 * unit, 2, 20 * unit))
    buttons = Button("Open", "enter", "Enter", lit=True), Button("Cancel", "cancel", "Esc")
    canvas.row(room.left, room.bottom - 30 * unit, room.width, buttons)
