"""The window's event loop, which turns keys and clicks into commands and draws each frame."""

import os
import signal
import sys
from collections.abc import Callable
from functools import partial

import pygame

from floorplan_env.drawing.window import INVISIBLE_DRIVERS
from floorplan_env.errors import FloorplanError
from floorplan_env.game.exact import RefineGame
from floorplan_env.model.tiers import TIERS
from floorplan_env.play import keys
from floorplan_env.play.aiming import RefineAim
from floorplan_env.play.panel import PICK
from floorplan_env.play.pen import load_fonts
from floorplan_env.play.screen import Screen
from floorplan_env.play.session import Session

FPS = 60
SIZE = 1200, 860
ZOOM = 1.2  # for a notch of the wheel
DRAG = 8  # pixels: the shortest drag
SNAP = 9  # pixels: how far the ghost jumps to where it fits
PAGE = 3  # rows of the tray
FIRST_REPEAT_SECONDS = 0.3  # before a held key repeats
REPEAT_SECONDS = 0.04  # between repeats
DISPLAY_VARIABLES = "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "SDL_VIDEODRIVER"


def start_display() -> bool:
    """Start SDL's display. Return False if `SDL_VIDEODRIVER` chose an invisible one."""
    cause = "none was found"
    # With none of these, Wayland's library would print an error of its own.
    if sys.platform != "linux" or any(map(os.environ.get, DISPLAY_VARIABLES)):
        try:
            pygame.display.init()
        except pygame.error as error:
            cause = str(error)
        else:
            visible = pygame.display.get_driver() not in INVISIBLE_DRIVERS
            if visible or os.environ.get("SDL_VIDEODRIVER"):
                return visible
            pygame.display.quit()
    raise FloorplanError(
        f"play needs a display ({cause}); run `floorplan serve` to play in a browser instead"
    )


def usual_size() -> tuple[int, int]:
    width, height = pygame.display.get_desktop_sizes()[0]
    scale = min(max(1.0, 0.75 * height / SIZE[1]), 0.95 * width / SIZE[0], 0.88 * height / SIZE[1])
    return round(SIZE[0] * scale), round(SIZE[1] * scale)


class App:
    """Opens the window, after `start_display`."""

    def __init__(self, session: Session, size: tuple[int, int] | None = None) -> None:
        load_fonts()
        pygame.display.set_mode(size or usual_size(), pygame.RESIZABLE)
        pygame.display.set_allow_screensaver(True)
        self.session = session
        self.screen = Screen(session)
        self._commands = self._command_table()
        self._pointing = False  # whether the mouse leads the ghost, and not the keys or an agent
        self._press: tuple[int, int] | None = None  # where a button went down on the board
        self._dragging = False
        self._seized: str | None = None  # the macro under that press, which a drag moves
        self._ended = False
        self._held: tuple[pygame.Event, float] | None = None  # a key, and when it repeats
        self._opening_key: str | None = None  # it opened the text field, and is not typed in it
        self._title = ""
        self._stale = True
        self.screen.arrange(self._surface().size)

    @staticmethod
    def _surface() -> pygame.Surface:
        surface = pygame.display.get_surface()
        assert surface
        return surface

    def run(self) -> None:
        """Draw frames until the player quits. If it ends in any other way, save a long game."""
        clock = pygame.time.Clock()
        # SDL turns SIGTERM into QUIT itself. A terminal that is closed sends SIGHUP.
        hang_up = getattr(signal, "SIGHUP", signal.SIGTERM)
        before = signal.getsignal(hang_up)
        if before == signal.SIG_DFL:
            signal.signal(hang_up, lambda *_: setattr(self, "_ended", True))
        try:
            while not (self.session.closed or self._ended):
                self.frame(min(clock.tick(FPS) / 1_000, 0.1))
        finally:
            if before == signal.SIG_DFL:
                signal.signal(hang_up, before)
            pygame.display.quit()
            self.session.close()

    def frame(self, seconds: float) -> None:
        """Handle the waiting events, advance by `seconds`, and draw if anything has changed."""
        session = self.session
        screen = self.screen
        events = pygame.event.get()
        if any(event.type == pygame.WINDOWCLOSE for event in events):  # it brings a QUIT along
            events = [event for event in events if event.type != pygame.QUIT]
        screen.arrange(self._surface().size)
        for event in events:
            self._handle_event(event)
        self._repeat(seconds)
        is_changing = bool(events or self._held or session.busy or screen.moving)
        hints = session.game.hints
        session.update(seconds)
        if session.game.hints > hints:
            self._stop_following_mouse()
        if is_changing or self._stale:
            if self._title != (title := f"floorplan: {session.game.design.name}"):
                pygame.display.set_caption(title)
                self._title = title
            screen.draw(self._surface(), seconds)
            pygame.display.flip()
        self._stale = is_changing

    def _command_table(self) -> dict[str, Callable[[], object]]:
        session = self.session
        screen = self.screen
        table: dict[str, Callable[[], object]] = {
            "place": self._place,
            "rotate": partial(self._rotate, 1),
            "rotate back": partial(self._rotate, -1),
            "flip": partial(self._adjust, session.flip),
            "shape taller": partial(self._adjust, partial(session.reshape, -1)),
            "shape wider": partial(self._adjust, partial(session.reshape, 1)),
            "cycle on": partial(self._cycle, 1),
            "cycle back": partial(self._cycle, -1),
            "scroll up": partial(self._scroll, -PAGE),
            "scroll down": partial(self._scroll, PAGE),
            "select": lambda: session.select(self._indicated()),
            "rule": self._apply_rule,
            "neighbours": session.more_neighbours,
            "write": session.write_best,
            "room": partial(self._aim, session.find_room),
            "undo": partial(self._aim, session.undo),
            "redo": session.redo,
            "rewind": session.rewind,
            "forward": session.fast_forward,
            "hint": session.hint,
            "finish": session.finish,
            "agent": session.next_agent,
            "stop": session.let_go,
            "heat": lambda: setattr(screen, "heat", not screen.heat),
            "nets": lambda: setattr(screen, "nets", not screen.nets),
            "zoom in": partial(self._zoom, ZOOM),
            "zoom out": partial(self._zoom, 1 / ZOOM),
            "fit": lambda: screen.camera.fit(),
            "next": partial(session.shift_seed, 1),
            "previous": partial(session.shift_seed, -1),
            "ask": self._show_open_dialog,
            "save": session.save,
            "replay": session.replay,
            "help": lambda: setattr(screen, "shows_help", True),
            "quit": session.quit,
            # The dialogs' own:
            "keep": partial(session.answer, save=True),
            "discard": partial(session.answer, save=False),
            "enter": self._open_typed,
            "cancel": self._close_dialogs,
        }
        for arrow, step in keys.ARROWS.items():
            table[f"nudge {arrow}"] = partial(self._nudge, *step, far=False)
            table[f"stride {arrow}"] = partial(self._nudge, *step, far=True)
            table[f"pan {arrow}"] = partial(self._pan, *step)
        return table | {f"open {tier}": partial(session.open, tier) for tier in TIERS}

    # Events

    def _handle_event(self, event: pygame.Event) -> None:
        screen = self.screen
        match event.type:
            case pygame.QUIT:  # from the system, which will not wait for an answer
                self._ended = True
            case pygame.WINDOWCLOSE:
                self._close_dialogs()
                self.session.quit()
            case pygame.DROPFILE:
                self._close_dialogs()
                self.session.open(event.file)
            case pygame.KEYDOWN:
                typing = screen.typed is not None
                self._held = (event, FIRST_REPEAT_SECONDS) if self._on_key(event) else None
                opened_field = not typing and screen.typed is not None
                self._opening_key = keys.name_of(event)[-1] if opened_field else None
            case pygame.TEXTINPUT if (
                screen.typed is not None and event.text.lower() != self._opening_key
            ):
                screen.typed += event.text
            case pygame.MOUSEMOTION:
                self._on_motion(event.pos)
            case pygame.MOUSEBUTTONDOWN if event.button <= pygame.BUTTON_RIGHT:
                self._on_button_down(event.pos, event.button)
            case pygame.MOUSEBUTTONUP if event.button <= pygame.BUTTON_RIGHT:
                clicks = getattr(event, "clicks", 1)  # from pygame-ce 2.5.7
                self._on_button_up(event.button, clicks)
            case pygame.MOUSEWHEEL if screen.is_over_tray:
                self._scroll(-event.y)
            case pygame.MOUSEWHEEL if not screen.has_dialog:
                self._zoom(ZOOM ** getattr(event, "precise_y", event.y), screen.mouse)
            case pygame.WINDOWLEAVE if not self._press:
                screen.mouse = None
                self._pointing = False

    def _on_key(self, event: pygame.Event) -> bool:
        """Act on a key. Return whether holding it down repeats that."""
        screen = self.screen
        name = keys.name_of(event)
        command: str | None = None
        if self.session.pending_exit:
            command = keys.SAVE_DIALOG.get(name)
        elif screen.typed is not None:
            command = keys.OPEN_DIALOG.get(name)
            if name == "ctrl+v":
                screen.typed += pygame.scrap.get_text().strip()
            elif name == "backspace":
                screen.typed = screen.typed[:-1]
                return True
        elif screen.shows_help:
            screen.shows_help = pygame.K_LCTRL <= event.key <= pygame.K_RGUI  # a modifier is no key
        else:
            command = keys.command_of(name, self.session.game.kind)
        if command:
            self._commands[command]()
        return bool(command and command.startswith(keys.REPEATING))

    def _repeat(self, seconds: float) -> None:
        if self._held:
            event, wait = self._held
            if not pygame.key.get_pressed()[event.key]:
                self._held = None
            elif wait > seconds:
                self._held = event, wait - seconds
            else:
                self._held = (event, REPEAT_SECONDS) if self._on_key(event) else None

    def _on_motion(self, pixel: tuple[int, int]) -> None:
        screen = self.screen
        last = screen.mouse
        screen.mouse = pixel
        if self._press and last:
            if not self._dragging and pygame.Vector2(pixel).distance_to(self._press) >= DRAG:
                self._dragging = True
                last = self._press
                if self._seized:
                    self.session.seize(self._seized, screen.camera.point(self._press))
                    self._pointing = True
            if self._dragging and self._seized:
                self._follow_mouse()
            elif self._dragging:
                screen.camera.pan(pixel[0] - last[0], pixel[1] - last[1])
        elif not (screen.has_dialog or self._refines):
            self._pointing = screen.area.collidepoint(pixel)
            self._follow_mouse()

    def _on_button_down(self, pixel: tuple[int, int], button: int) -> None:
        screen = self.screen
        if self._seized and self._dragging:  # a second button, while a macro is held
            return
        if pixel != screen.mouse:  # a touch comes with no motion before it
            self._on_motion(pixel)
        if screen.shows_help:
            screen.shows_help = False
        elif command := screen.canvas.command_at(pixel):
            if command.startswith(PICK):
                self.session.pick(command.removeprefix(PICK))
            else:
                self._commands[command]()
        elif not screen.has_dialog and screen.area.collidepoint(pixel):
            self._press = pixel
            self._dragging = False
            self._seized = self._movable_at(pixel) if button == pygame.BUTTON_LEFT else None

    @property
    def _refines(self) -> bool:
        return isinstance(self.session.game, RefineGame)

    def _movable_at(self, pixel: tuple[int, int]) -> str | None:
        game = self.session.game
        if not isinstance(game, RefineGame) or game.done:
            return None
        name = self.screen.macro_at(pixel)
        return name if name in game.macros else None

    def _on_button_up(self, button: int, clicks: int) -> None:
        screen = self.screen
        if self._seized and self._dragging:
            self._end_drag(button)
            return
        clicked = self._press and not self._dragging and not screen.has_dialog
        self._press = None
        self._seized = None
        self._dragging = False
        if clicked and self._refines:
            self._click_in_refinement(button, clicks)
        elif clicked and button == pygame.BUTTON_LEFT and clicks == 1:
            self._place()
            self._pointing = True
            self._follow_mouse()
        elif clicked and button == pygame.BUTTON_RIGHT:
            self._rotate(1)

    def _end_drag(self, button: int) -> None:
        """A macro that is let go off the board stays where it was. A right click turns it."""
        screen = self.screen
        if button == pygame.BUTTON_RIGHT:
            self._rotate(1)
        elif button == pygame.BUTTON_LEFT:
            self._press = None
            self._seized = None
            self._dragging = False
            self._pointing = False
            if screen.mouse and screen.area.collidepoint(screen.mouse) and not screen.has_dialog:
                self.session.place()
            else:
                self.session.let_go()

    def _click_in_refinement(self, button: int, clicks: int) -> None:
        name = self.screen.macro_at(self.screen.mouse)
        if not name:
            self.session.let_go()
        elif button == pygame.BUTTON_RIGHT:
            self.session.apply_rule([name])
        elif button == pygame.BUTTON_LEFT and clicks == 1:
            self.session.select(name)

    # Commands

    def _follow_mouse(self) -> None:
        if self._pointing and self.screen.mouse:
            camera = self.screen.camera
            self.session.aim.point(camera.point(self.screen.mouse), SNAP / camera.scale)

    def _stop_following_mouse(self) -> None:
        self._pointing = False
        if (centre := self.session.aim.centre()) is not None:
            self.screen.camera.reveal(centre)

    def _indicated(self) -> str | None:
        """The macro that is held, or else the one under the mouse."""
        held = self.session.game.current
        return held.name if held else self.screen.macro_at(self.screen.mouse)

    def _adjust(self, command: Callable[[], None]) -> None:
        """Turn or reshape the ghost. In a refinement with none, take the macro under the mouse."""
        session = self.session
        if self._refines and not session.game.current and (name := self._indicated()):
            session.pick(name)
            self._pointing = False
        command()
        self._follow_mouse()

    def _cycle(self, by: int) -> None:
        self.session.pick_next(by)
        if self._refines:
            self._stop_following_mouse()
        self._follow_mouse()

    def _scroll(self, rows: int) -> None:
        self.screen.tray.row += rows

    def _apply_rule(self) -> None:
        aim = self.session.aim
        if isinstance(aim, RefineAim):
            self.session.apply_rule(aim.selected or list(filter(None, [self._indicated()])))

    def _aim(self, command: Callable[[], None]) -> None:
        command()
        self._stop_following_mouse()

    def _place(self) -> None:
        self.session.place()
        self._follow_mouse()

    def _rotate(self, by: int) -> None:
        self._adjust(partial(self.session.rotate, by))

    def _nudge(self, across: int, up: int, far: bool) -> None:
        game = self.session.game
        across_die = round(max(game.design.die.width, game.design.die.height) / game.cell)
        cells = max(5, across_die // 16) if far else 1
        self.session.aim.nudge(cells * across, cells * up)
        self._stop_following_mouse()

    def _pan(self, across: int, up: int) -> None:
        step = min(self.screen.area.size) / 16
        self.screen.camera.pan(-across * step, up * step)
        self._follow_mouse()

    def _zoom(self, factor: float, pixel: tuple[float, float] | None = None) -> None:
        """Zoom about the pixel if it is on the board, or else about the ghost."""
        screen = self.screen
        if not (pixel and screen.area.collidepoint(pixel)):
            pixel = screen.area.center
            if (centre := self.session.aim.centre()) is not None:
                x, y = screen.camera.pixels(centre).clip(0, screen.area.size)
                pixel = x, y
        screen.camera.zoom_by(factor, pixel)
        self._follow_mouse()

    def _show_open_dialog(self) -> None:
        self.session.stop()
        self.screen.typed = ""

    def _open_typed(self) -> None:
        source = (self.screen.typed or "").strip()
        self._close_dialogs()
        if source:
            self.session.open(source)

    def _close_dialogs(self) -> None:
        self.screen.typed = None
        self.screen.shows_help = False
        self.session.pending_exit = None
