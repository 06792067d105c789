"""Lays out the board, the panel, the status bar and any dialog, and draws them as one frame."""

from typing import NamedTuple

import pygame

from floorplan_env.game.exact import DesignGame, RefineGame
from floorplan_env.play import overlays, panel
from floorplan_env.play.aiming import GridAim, Message, RefineAim
from floorplan_env.play.board import BoardView, draw_hint
from floorplan_env.play.camera import Camera
from floorplan_env.play.pen import Canvas
from floorplan_env.play.session import OUT_OF_STEPS, Session

SMALLEST_UNIT = 0.62  # pixels; a window too small for the panel at this size has none
SETTLE_SECONDS = 0.15  # after the camera's last move, the picture is drawn with more care


class _DrawnPanel(NamedTuple):
    state: object  # all that it depends on
    image: pygame.Surface
    buttons: dict[str, pygame.Rect]


class Screen:
    """What is shown, and how. The board and the panel are only drawn again when they change."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._game = session.game
        self._revision = session.revision
        self.tray = panel.Tray()
        self.camera = Camera(session.game)
        self.board = BoardView(session.game)
        self.heat = False
        self.nets = True
        self.shows_help = False
        self.typed: str | None = None  # the text of the Open dialog, while that is shown
        self.mouse: tuple[int, int] | None = None
        self.canvas = Canvas(pygame.Surface((1, 1)), 1.0, None)
        self._board_image = pygame.Surface((1, 1))
        self._drawn: tuple[object, ...] = ()
        self._panel: _DrawnPanel | None = None
        self._clock = 0.0
        self._moved = -SETTLE_SECONDS
        self._view = self.camera.state

    @property
    def has_dialog(self) -> bool:
        return self.shows_help or self.typed is not None or self._session.pending_exit is not None

    @property
    def is_over_tray(self) -> bool:
        """Whether the mouse is on the panel of a game that has a tray."""
        has_tray = isinstance(self._session.game, DesignGame) and not self.has_dialog
        return bool(has_tray and self.mouse and self._side.collidepoint(self.mouse))

    @property
    def moving(self) -> bool:
        return self._clock < self._moved + SETTLE_SECONDS

    def arrange(self, size: tuple[int, int]) -> None:
        """Follow the window's size, and the session's game."""
        if self._game is not self._session.game:
            self._game = self._session.game
            self.camera = Camera(self._session.game)
        width, height = size
        fitting = min(height / panel.HEIGHT, width / (2.5 * panel.WIDTH))
        self._unit = max(SMALLEST_UNIT, min(fitting, max(1.0, 0.87 * fitting)))
        side = round(panel.WIDTH * self._unit) if fitting >= SMALLEST_UNIT else 0
        bar = round(overlays.BAR * self._unit)
        self.area = pygame.Rect(0, 0, width - side, max(1, height - bar))
        self._bar = pygame.Rect(0, height - bar, width - side, bar)
        self._side = pygame.Rect(width - side, 0, side, height)
        self.camera.size = self.area.size

    def draw(self, surface: pygame.Surface, seconds: float) -> None:
        """`seconds` have passed since the last frame."""
        self._clock += seconds
        self.arrange(surface.size)
        session = self._session
        self._follow_session()
        canvas = Canvas(surface, self._unit, None if self.has_dialog else self.mouse)
        self.canvas = canvas
        self._draw_board(canvas)
        if self._side:
            self._draw_panel(canvas)
        overlays.draw_status_bar(canvas, self._bar, self._message(), self._figures())
        canvas.mouse = self.mouse
        if session.pending_exit:
            overlays.draw_save_dialog(canvas, len(session.game.all_moves), session.message)
        elif self.typed is not None:
            overlays.draw_open_dialog(canvas, self.typed)
        elif self.shows_help:
            overlays.draw_help(canvas, session.game.kind)

    def _follow_session(self) -> None:
        session = self._session
        if self._revision != session.revision:
            self._revision = session.revision
            selected = session.aim.selected if isinstance(session.aim, RefineAim) else ()
            self.board = BoardView(session.game, selected)
            self.tray.follows = True

    def macro_at(self, pixel: tuple[int, int] | None) -> str | None:
        if not (pixel and self.area.collidepoint(pixel)):
            return None
        self._follow_session()
        return self.board.macro_at(self.camera.point(pixel))

    def _draw_board(self, canvas: Canvas) -> None:
        session = self._session
        camera = self.camera
        unit = self._unit
        ghost = None if session.is_autoplaying else session.ghost
        heat = ghost.turn if ghost and self.heat and isinstance(session.aim, GridAim) else None
        if self._view != camera.state or session.is_autoplaying:
            self._view = camera.state
            self._moved = self._clock
        state = self.board, camera.state, unit, heat, self.nets, self.moving
        if state != self._drawn:
            if self._board_image.size != self.area.size:
                self._board_image = pygame.Surface(self.area.size)
            self.board.draw(
                self._board_image, camera, unit, heat=heat, nets=self.nets, moving=self.moving
            )
            self._drawn = state
        canvas.surface.blit(self._board_image)
        if ghost:
            area = canvas.surface.subsurface(self.area)
            aim = session.aim
            if aim.hinted:
                draw_hint(area, aim.preview(aim.hinted), camera.layout(unit))
            self.board.draw_ghost(area, aim.preview(ghost), camera, unit)
        if heat is not None:
            overlays.draw_legend(canvas, self.area, flat=not len(self.board.wiring.anchors))

    def _draw_panel(self, canvas: Canvas) -> None:
        session = self._session
        side = self._side
        mouse = canvas.mouse if canvas.mouse and side.collidepoint(canvas.mouse) else None
        neighbours = session.aim.neighbours if isinstance(session.aim, RefineAim) else None
        switches = self.heat, self.nets, session.agent, session.replaying, self.tray.row, neighbours
        state = self.board, side, self._unit, mouse, switches, dict(session.rivals)
        if self._panel is None or self._panel.state != state:
            panel.Panel(canvas, side, session, self.tray).draw(
                self.board.wired, self.heat, self.nets
            )
            image = canvas.surface.subsurface(side).copy()
            self._panel = _DrawnPanel(state, image, dict(canvas.buttons))
        canvas.surface.blit(self._panel.image, side)
        canvas.buttons |= self._panel.buttons

    def _message(self) -> Message:
        session = self._session
        game = session.game
        if session.activity:
            dots = "." * (1 + int(3 * self._clock) % 3)
            return Message(f"{session.activity} (Esc stops) {dots}")
        if session.message:
            return session.message
        refines = isinstance(game, RefineGame)
        if not self._side:
            count = f"{len(game.played):,} of {game.length:,} {'steps' if refines else 'placed'}"
            return Message(f"{panel.merit_name(game)} {game.merit:.4f} · {count} · ? for keys")
        if game.done:
            finished = "Finished. S saves the game, P replays it, and U takes a move back."
            return Message(OUT_OF_STEPS if refines else finished)
        return session.aim.prompt()

    def _figures(self) -> str:
        """Of the ghost, or with none, the name of the macro under the mouse."""
        session = self._session
        if session.is_autoplaying:
            return ""
        if session.ghost:
            return session.aim.preview(session.ghost).figures
        return self.macro_at(self.mouse) or ""
