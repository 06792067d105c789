"""The process in which an agent plays. Its seat sends it a contender, and then one case at a time.

It answers with lines of JSON, so nothing that an agent does here becomes code over there.
"""

import faulthandler
import json
import os
import random
import sys
import traceback
import warnings
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import numpy as np
from numba.core import event

from floorplan_agents import Placer, as_placer
from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.placing import place
from floorplan_bench.leaderboard.agent_files import FileWatcher
from floorplan_bench.leaderboard.contender import Contender
from floorplan_bench.leaderboard.processes import answers, orders
from floorplan_bench.leaderboard.seat import LOADING_SECONDS, limit_of
from floorplan_bench.leaderboard.suites import suite_named
from floorplan_env import FloorplanError, FloorplanWarning, load_design
from floorplan_env.formats.native import placement_text

Say = Callable[..., None]


class _Loading(event.Listener):  # type: ignore[misc]
    """Stops the seat's clock while Numba compiles or loads a kernel, whoever wrote it."""

    def __init__(self, say: Say) -> None:
        self._say, self._depth = say, 0

    def on_start(self, _: Any) -> None:
        self._depth += 1
        if self._depth == 1:
            self._say("paused")

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        if not self._depth:
            self._say("resumed")


def main() -> None:
    inbox = orders()
    with answers() as out:

        def say(word: str, content: Any = None) -> None:
            out.write(json.dumps([word, content]) + "\n")

        def warned(message: Warning | str, *_: Any, **__: Any) -> None:
            say("warning", str(message))

        warnings.showwarning = warned
        warnings.simplefilter("once", FloorplanWarning)
        try:
            _serve(inbox, say)
        except BaseException as error:
            say("refused", _described(error))


def _serve(inbox: SimpleQueue[Any], say: Say) -> None:
    contender: Contender = inbox.get()
    sys.path.append(contender.folder)
    if contender.is_callable:
        watcher = FileWatcher(contender.source)
        with watcher.watching():
            placer = contender.placer()
        files = watcher.files()
    else:
        placer = contender.placer()
        files = None
    place(as_placer(GreedyPolicy()), load_design("easy"), "score", None, 0)  # loads the engine
    event.register("numba:compiler_lock", _Loading(say))
    say("loaded", files)
    while True:
        title, key = inbox.get()
        _play(contender, placer, title, key, say)


def _play(contender: Contender, placer: Placer, title: str, key: tuple[str, int], say: Say) -> None:
    suite, budget = suite_named(title), contender.budget
    problem, seed = suite.cases[key]
    design = problem.design
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (for agents that draw from it)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    # If the seat was killed while native code hangs here, no thread of Python would ever notice.
    faulthandler.dump_traceback_later(limit_of(budget) + 2 * LOADING_SECONDS, exit=True, file=2)
    say("begun")
    try:
        seconds = None if budget.moves else budget.seconds
        placement = place(placer, design, suite.objective, seconds, seed)
    except BaseException as error:
        say("lost", _described(error))
    else:
        say("placed", placement_text(placement))
    faulthandler.cancel_dump_traceback_later()


def _described(error: BaseException) -> str:
    """Without the folders of this machine, as results are passed on."""
    if isinstance(error, FloorplanError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    name = os.path.basename(frame.filename)  # noqa: PTH119
    return f"{name}, line {frame.lineno}: {type(error).__name__}: {error}"


if __name__ == "__main__":
    main()
