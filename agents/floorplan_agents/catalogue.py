"""Agents by name: a built-in one, a checkpoint, or `module:callable`."""

import inspect
import os
import pkgutil
import re
from collections.abc import Callable

from floorplan_agents.baselines import GreedyPolicy, RandomPolicy
from floorplan_agents.protocols import Agent, Progress
from floorplan_agents.task import stated
from floorplan_env import Design, Placement
from floorplan_env.errors import InputError, suggestion
from floorplan_env.files import StrPath, as_path


def _anneal(moves: int | None = None, threads: int = 1, progress: Progress | None = None) -> Agent:
    from floorplan_agents.anneal import AnnealPlacer

    return AnnealPlacer(moves=moves, threads=threads, progress=progress)


def _exact(threads: int = 1, progress: Progress | None = None) -> Agent:
    from floorplan_agents.anneal import AnnealPlacer
    from floorplan_agents.exact import ExactPlacer

    def start(design: Design, objective: str, seconds: float, seed: int) -> Placement:
        annealer = AnnealPlacer(threads=threads)
        return annealer.place(design, objective=objective, seconds=seconds, seed=seed)

    return ExactPlacer(threads=threads, start=start, progress=progress)


BUILT_IN: dict[str, Callable[..., Agent]] = {
    "random": RandomPolicy,
    "greedy": GreedyPolicy,
    "anneal": _anneal,
    "exact": _exact,
}

_CALLABLE = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*:[^\W\d]\w*(\.[^\W\d]\w*)*")


def load_agent(
    name: StrPath,
    *,
    moves: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Agent:
    """`random`, `greedy`, `anneal`, `exact`, a checkpoint or its folder, or `module:callable`.

    The callable takes no arguments, and returns a `Policy` or a `Placer`. `moves` is a budget for
    `anneal`, and `threads` and `progress` serve it and `exact`.
    """
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"{name!r:.60} is not an agent; give a name, a Policy or a Placer")
    create = BUILT_IN.get(name.lower()) if isinstance(name, str) else None
    taken = inspect.signature(create).parameters if create else {}
    options = stated({"moves": moves, "threads": threads})
    if refused := sorted(options.keys() - taken):
        raise InputError(f"the agent {os.fspath(name)!r} takes no {refused[0]}; leave it out")
    if create:
        return create(**options, **({"progress": progress} if "progress" in taken else {}))
    path, name = as_path(name), os.fspath(name)
    if name and os.path.exists(path):  # noqa: PTH110 (Path's own raises on a name that is too long)
        from floorplan_agents.learned.checkpoint import load_checkpoint
        from floorplan_agents.learned.policy import LearnedPolicy

        return LearnedPolicy(load_checkpoint(path))
    if _CALLABLE.fullmatch(name):
        return _from_callable(name)
    raise InputError(
        f"no agent or file is named {name!r}{suggestion(name, list(BUILT_IN))}; "
        f"give {', '.join(BUILT_IN)}, a checkpoint, a run folder or module:callable"
    )


def _from_callable(name: str) -> Agent:
    try:
        create = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"{name}: {error}; name an importable module, without .py, and a callable in it"
        ) from None
    if not callable(create):
        raise InputError(f"{name} is not callable; name a function or class that makes the agent")
    try:
        inspect.signature(create).bind()
    except TypeError as error:
        raise InputError(f"{name}: {error}; name one that is called with no arguments") from None
    except ValueError:
        pass  # native code may state no signature
    agent = create()
    if isinstance(agent, type) or not isinstance(agent, Agent):
        raise InputError(
            f"{name} gave {agent!r:.60}; return an object with act(observation), "
            "or with place(design, *, objective, seconds, seed)"
        )
    return agent
