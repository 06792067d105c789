"""A player who works the window through injected events."""

import time

import numpy as np
import pygame

from floorplan_agents import load_agent
from floorplan_agents.advice import adviser
from floorplan_env.play.app import App
from floorplan_env.play.game_files import Request
from floorplan_env.play.session import Session

MODIFIERS = {"ctrl": pygame.KMOD_LCTRL, "shift": pygame.KMOD_LSHIFT}


def post(kind, **fields):
    pygame.event.post(pygame.Event(kind, fields))


def post_key(name):
    *held, key = name.split("+") if name != "+" else name
    typed = key if len(key) == 1 and not held else ""
    mod = sum(MODIFIERS[modifier] for modifier in held)
    post(pygame.KEYDOWN, key=pygame.key.key_code(key), mod=mod, unicode=typed)
    if typed:
        post(pygame.TEXTINPUT, text=typed)


class Player:
    def __init__(
        self, source, size=(720, 520), agents=None, shaping=None, kind="grid", start=None, **options
    ):
        pygame.display.init()
        advisers = (agents or {}) | {"greedy": adviser(load_agent("greedy"))}
        self.session = Session(Request(str(source), shaping or {}, options, kind, start), advisers)
        self.app = App(self.session, size)
        self.screen = self.app.screen
        self.app.frame(0)

    @property
    def game(self):
        return self.session.game

    @property
    def moves(self):
        return [one.move for one in self.game.played]

    def send(self, kind, **fields):
        post(kind, **fields)
        self.app.frame(0)

    def press(self, names):
        for name in names.split():
            post_key(name)
            self.app.frame(0)

    def wait(self):
        deadline = time.monotonic() + 300
        while self.session.busy:
            assert time.monotonic() < deadline
            time.sleep(0.002)
            self.app.frame(1)

    def pixel(self, point):
        return tuple(round(v) for v in self.screen.camera.pixels(np.array(point, float)).tolist())

    def colour(self, point):
        return tuple(pygame.display.get_surface().get_at(self.pixel(point)))

    def picture(self):
        return pygame.image.tobytes(pygame.display.get_surface(), "RGB")

    def hover(self, point):
        self.send(pygame.MOUSEMOTION, pos=self.pixel(point))

    def click(self, target, button=1):
        """A point of the design, or a button by its command."""
        buttons = self.screen.canvas.buttons
        at = buttons[target].center if isinstance(target, str) else self.pixel(target)
        post(pygame.MOUSEBUTTONDOWN, pos=at, button=button)
        self.send(pygame.MOUSEBUTTONUP, pos=at, button=button)

    def drag(self, start, end, release=True):
        self.send(pygame.MOUSEBUTTONDOWN, pos=self.pixel(start), button=1)
        self.hover(end)
        if release:
            self.send(pygame.MOUSEBUTTONUP, pos=self.pixel(end), button=1)

    def open(self, source):
        self.press("o")
        self.send(pygame.TEXTINPUT, text=source)
        self.press("return")
        self.wait()
