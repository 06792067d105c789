"""The main program of an agent's process. It is sent an `AgentSpec`, then one case at a time.

It replies in lines of JSON, so nothing that an agent does here becomes code in the parent.
Each line is `[kind, content]`:

- `loaded` with the agent's files, once, or `refused` with the error that ends the process;
- for each case, `begun`, and then `placed` with the placement or `lost` with the reason;
- at any time, a `warning`, or `compiling` and `compiled` around Numba's work.
"""

import faulthandler
import os
import random
import sys
import traceback
import warnings
from queue import SimpleQueue
from typing import Any

import numpy as np
from numba.core import event

from floorplan_agents import Placer, as_placer
from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.placing import place
from floorplan_bench.leaderboard.agent_files import FileWatcher
from floorplan_bench.leaderboard.agent_process import LOADING_SECONDS, time_limit
from floorplan_bench.leaderboard.agent_spec import AgentSpec
from floorplan_bench.leaderboard.suites import suite_named
from floorplan_env import FloorplanError, FloorplanWarning, load_design
from floorplan_env.formats.native import placement_text
from floorplan_env.processes import Reply, connect_to_parent


class _CompilationListener(event.Listener):  # type: ignore[misc]
    """Stops the parent's clock while Numba compiles or loads a kernel, whoever wrote it."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._depth = 0

    def on_start(self, _: Any) -> None:
        self._depth += 1
        if self._depth == 1:
            self._reply("compiling", None)

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        if not self._depth:
            self._reply("compiled", None)


def main() -> None:
    requests, reply = connect_to_parent()

    def warned(message: Warning | str, *_: Any, **__: Any) -> None:
        reply("warning", str(message))

    warnings.showwarning = warned
    warnings.simplefilter("once", FloorplanWarning)
    try:
        _serve(requests, reply)
    except BaseException as error:
        reply("refused", _described(error))


def _serve(requests: SimpleQueue[Any], reply: Reply) -> None:
    spec: AgentSpec = requests.get()
    sys.path.append(spec.folder)
    if spec.is_callable:
        watcher = FileWatcher(spec.source)
        with watcher.watching():
            placer = spec.placer()
        files = watcher.files()
    else:
        placer = spec.placer()
        files = None
    place(as_placer(GreedyPolicy()), load_design("easy"), "score", None, 0)  # loads the engine
    event.register("numba:compiler_lock", _CompilationListener(reply))
    reply("loaded", files)
    while True:
        title, key = requests.get()
        _play(spec, placer, title, key, reply)


def _play(spec: AgentSpec, placer: Placer, title: str, key: tuple[str, int], reply: Reply) -> None:
    suite = suite_named(title)
    budget = spec.budget
    problem, seed = suite.cases[key]
    design = problem.design
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (for agents that draw from it)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    # If the parent was killed while native code hangs here, no thread of Python would ever notice.
    faulthandler.dump_traceback_later(time_limit(budget) + 2 * LOADING_SECONDS, exit=True, file=2)
    reply("begun", None)
    try:
        seconds = None if budget.moves else budget.seconds
        if set_limits := getattr(placer, "set_limits", None):
            set_limits(problem.limits)
        placement = place(placer, design, suite.objective, seconds, seed)
    except BaseException as error:
        reply("lost", _described(error))
    else:
        reply("placed", placement_text(placement))
    faulthandler.cancel_dump_traceback_later()


def _described(error: BaseException) -> str:
    """The error in one line, without this machine's folders, since results are shared."""
    if isinstance(error, FloorplanError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    name = os.path.basename(frame.filename)  # noqa: PTH119
    return f"{name}, line {frame.lineno}: {type(error).__name__}: {error}"


if __name__ == "__main__":
    main()
