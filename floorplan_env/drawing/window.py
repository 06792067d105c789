"""A pygame window that shows frames at a steady rate. Importing this module loads pygame."""

import io
import os
from contextlib import redirect_stdout, suppress
from weakref import WeakSet

from PIL import Image

from floorplan_env.errors import FloorplanError, warn

with redirect_stdout(io.StringIO()):  # pygame greets on import
    import pygame

# With no display, SDL does not fail: it falls back on one of these.
INVISIBLE_DRIVERS = ("offscreen", "dummy", "evdev")

# SDL has one event queue, so whichever window reads it must serve them all.
_windows: "WeakSet[Window]" = WeakSet()


class Window:
    """Opens with its first frame. Once the user closes it, it is `dismissed`."""

    def __init__(self, fps: float) -> None:
        self.dismissed = False
        self._fps = fps
        self._clock = pygame.time.Clock()
        self._native: pygame.Window | None = None
        _windows.add(self)

    def show(self, image: Image.Image, title: str) -> None:
        _start_display()
        for event in pygame.event.get():
            if event.type == pygame.WINDOWCLOSE:
                for window in _windows:
                    if window._native is not None and window._native is event.window:
                        window.close()
        if self.dismissed:
            return
        if self._native is None or not _alive(self._native):
            # The dead one goes first: freeing it would destroy a new window at its old address.
            self._native = None
            self._native = pygame.Window(title, image.size)
        self._native.title = title
        if self._native.size != image.size:
            self._native.size = image.size
        frame = pygame.image.frombytes(image.tobytes(), image.size, "RGB")
        self._native.get_surface().blit(frame)
        self._native.flip()
        self._clock.tick(self._fps)

    def close(self) -> None:
        """Close this window only: pygame stays up for whatever else uses it."""
        native = self._native
        self._native = None
        self.dismissed = True
        if native is not None:
            with suppress(pygame.error):  # someone else has shut pygame down
                native.destroy()
                pygame.event.pump()


def _alive(native: pygame.Window) -> bool:
    """False once someone else has restarted the display."""
    try:
        native.get_surface()
    except pygame.error:
        return False
    return True


def _start_display() -> None:
    if pygame.display.get_init():
        return
    for window in _windows:  # any that were open went down with the display
        window._native = None
    try:
        pygame.display.init()
    except pygame.error as error:
        raise FloorplanError(
            f'render_mode="human" needs a display: {error}; use "rgb_array" or "ansi", '
            "or set SDL_VIDEODRIVER=dummy to run with no window"
        ) from None
    if pygame.display.get_driver() in INVISIBLE_DRIVERS and not os.environ.get("SDL_VIDEODRIVER"):
        warn('no display was found, so render_mode="human" shows nothing; use "rgb_array"')
