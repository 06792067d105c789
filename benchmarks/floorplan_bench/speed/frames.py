"""The frames of `floorplan play`, under the mouse events of somebody who zooms and pans."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pygame

from floorplan_agents import load_agent
from floorplan_agents.advice import adviser
from floorplan_bench.speed.timing import Measure
from floorplan_env.loading import Shaping
from floorplan_env.play.app import FPS, SIZE, App
from floorplan_env.play.game_files import Request
from floorplan_env.play.session import Session

STRETCH = 30  # frames; a sweep zooms in, pans, zooms out and pans
NOTCH = 0.4  # of the wheel in a frame, which zooms to 9x


def measure(source: str, shaping: Shaping, rounds: int) -> tuple[list[Measure], dict[str, Any]]:
    """Greedy places all but the last macro, which follows the mouse. No round is a warm-up."""
    greedy = adviser(load_agent("greedy"))
    session = Session(Request(source, shaping), {"greedy": greedy})
    for move in islice(greedy(session.game), len(session.game.queue) - 1):
        session.game.step(move)
    session.fast_forward()
    pygame.display.init()
    try:
        app = App(session, SIZE)
        results = []
        window = {"width": SIZE[0], "height": SIZE[1], "driver": pygame.display.get_driver()}
        app.frame(0.0)
        for key, words in (("plain", "zooming and panning"), ("heat", "with the heat map")):
            app.screen.heat = key == "heat"
            times = np.array([list(_sweep(app)) for _ in range(rounds)])
            rates = 1 / times.mean(axis=1)
            slow = 1_000 * np.percentile(times, 95, axis=1)
            results += [
                Measure(key, words, rates.tolist(), "frames/s"),
                Measure(f"{key}_p95", "  95% of frames within", slow.tolist(), "ms"),
            ]
    finally:
        pygame.display.quit()
    return results, window


def _sweep(app: App) -> Iterator[float]:
    """The seconds of each frame, from its events to its flip. The view differs in every one."""
    camera = app.screen.camera
    middle = pygame.Vector2(app.screen.area.center)
    camera.fit()

    def frame(kind: int, **fields: Any) -> float:
        before = camera.state
        pygame.event.post(pygame.Event(kind, fields))
        start = time.perf_counter()
        app.frame(1 / FPS)
        assert kind == pygame.MOUSEWHEEL or camera.state != before, "the drag did not pan"
        return time.perf_counter() - start

    at = round(middle.x), round(middle.y)
    for notch in (NOTCH, -NOTCH):
        pygame.event.post(pygame.Event(pygame.MOUSEMOTION, pos=at))
        for _ in range(STRETCH):
            yield frame(pygame.MOUSEWHEEL, y=0, precise_y=notch)
        pygame.event.post(pygame.Event(pygame.MOUSEBUTTONDOWN, pos=at, button=1))
        for step in range(1, STRETCH + 1):  # round a circle, back to where it began
            x, y = middle + pygame.Vector2(80, 0).rotate(360 * step / STRETCH) - (80, 0)
            yield frame(pygame.MOUSEMOTION, pos=(round(x), round(y)))
        pygame.event.post(pygame.Event(pygame.MOUSEBUTTONUP, pos=at, button=1))
