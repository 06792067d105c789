"""Agents by name: a built-in one, a checkpoint, or `module:callable`."""

import inspect
import os
import pkgutil
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from floorplan_agents.baselines import GreedyPolicy, RandomPolicy
from floorplan_agents.drafting import DraftPlacer
from floorplan_agents.protocols import Agent, Progress
from floorplan_env import Design, Placement
from floorplan_env.envs.options import without_none
from floorplan_env.errors import InputError, suggestion
from floorplan_env.files import StrPath, as_path
from floorplan_env.model.terms import Term

if TYPE_CHECKING:
    from floorplan_agents.learned.checkpoint import Checkpoint


def _anneal(
    drafts: bool,
    moves: int | None = None,
    threads: int = 1,
    progress: Progress | None = None,
    terms: Iterable[Term] = (),
) -> Agent:
    from floorplan_agents.anneal import AnnealPlacer

    return AnnealPlacer(moves=moves, threads=threads, progress=progress, terms=terms, drafts=drafts)


def _exact(threads: int = 1, progress: Progress | None = None) -> Agent:
    from floorplan_agents.anneal import AnnealPlacer
    from floorplan_agents.exact import ExactPlacer

    def start(design: Design, objective: str, seconds: float, seed: int) -> Placement:
        annealer = AnnealPlacer(threads=threads)
        return annealer.place(design, objective=objective, seconds=seconds, seed=seed)

    return ExactPlacer(threads=threads, start=start, progress=progress)


def _pretrained(is_tuned: bool, samples: int = 1, progress: Progress | None = None) -> Agent:
    from floorplan_agents.pretrained import Pretrained

    return Pretrained(samples, is_tuned, progress)


def _ripup(policy: StrPath, moves: int | None = None, progress: Progress | None = None) -> Agent:
    from floorplan_agents.ripup import RipUpPlacer

    return RipUpPlacer(policy, moves=moves, progress=progress)


def _llm(suggested: bool, progress: Progress | None = None) -> Agent:
    from floorplan_agents.llm.agent import LanguageModel
    from floorplan_agents.llm.endpoint import Endpoint

    return LanguageModel(Endpoint(), suggested, progress)


def _learned(name: StrPath, samples: int = 1, progress: Progress | None = None) -> Agent:
    from floorplan_agents.learned.policy import LearnedPolicy

    return LearnedPolicy(find_checkpoint(name), samples, progress)


BUILT_IN: dict[str, Callable[..., Agent]] = {
    "random": RandomPolicy,
    "greedy": GreedyPolicy,
    "greedy:tuned": partial(GreedyPolicy, True),
    "pretrained": partial(_pretrained, False),
    "pretrained:tuned": partial(_pretrained, True),
    "draft": DraftPlacer,
    "ripup": partial(_ripup, "pretrained"),
    "ripup:random": partial(_ripup, "random"),
    "pretrained+anneal": partial(_anneal, True),
    "anneal": partial(_anneal, False),
    "exact": _exact,
    "llm": partial(_llm, False),
    "llm:suggested": partial(_llm, True),
}

_CALLABLE = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*:[^\W\d]\w*(\.[^\W\d]\w*)*")


def load_agent(
    name: StrPath,
    *,
    moves: int | None = None,
    threads: int | None = None,
    samples: int | None = None,
    terms: Iterable[Term] | None = None,
    progress: Progress | None = None,
) -> Agent:
    """A built-in agent, `pretrained:TIER`, a checkpoint or its folder, or `module:callable`.

    The callable takes no arguments, and returns a `Policy` or a `Placer`. `moves` is a budget for
    `anneal` and `ripup`, `threads` serves `anneal` and `exact`, and `progress` every search. With
    `samples`, a trained policy places by the best of so many episodes. `anneal` adds `terms` to its
    objective.

    `pretrained` plays a tier's own policy on its designs, and `pretrained:general` on any other.
    With no draft, it plays Easy's on up to 5 macros, Medium's on up to 9, Hard's on up to 20, and
    otherwise Expert's. `greedy:tuned` and `pretrained:tuned` take no draft, and search their
    options, as `as_placer` describes, on generated designs too. `pretrained+anneal` is `anneal`,
    which begins with the draft that `pretrained` places against.

    A checkpoint brings its objective, order and orientations, and on its own design its grid. One
    that was trained on a tier for the score takes a real design's own objective.
    """
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"{name!r:.60} is not an agent; give a name, a Policy or a Placer")
    create = _factory(name)
    taken = inspect.signature(create).parameters
    options = without_none({"moves": moves, "threads": threads, "samples": samples, "terms": terms})
    if refused := sorted(options.keys() - taken):
        raise InputError(f"the agent {os.fspath(name)!r} takes no {refused[0]}; leave it out")
    return create(**options, **({"progress": progress} if "progress" in taken else {}))


def takes_moves(name: StrPath) -> bool:
    """Whether `load_agent` takes a budget in `moves` for this agent."""
    return "moves" in inspect.signature(_factory(name)).parameters


def _factory(name: StrPath) -> Callable[..., Agent]:
    if isinstance(name, str) and name.lower() in BUILT_IN:
        return BUILT_IN[name.lower()]
    path, text = as_path(name), os.fspath(name)
    # Path's own `exists` raises on a name that is too long.
    if _shipped_tier(name) is not None:
        return partial(_learned, name)
    if text and os.path.exists(path):  # noqa: PTH110
        from floorplan_agents.ripup.weights import is_ripup_file

        return partial(_ripup if is_ripup_file(path) else _learned, name)
    if _CALLABLE.fullmatch(text):
        return partial(_from_callable, text)
    raise InputError(
        f"no agent or file is named {text!r}{suggestion(text, list(BUILT_IN))}; "
        f"give {', '.join(BUILT_IN)}, a checkpoint, a run folder or module:callable"
    )


def is_module_callable(name: StrPath) -> bool:
    """Whether an agent's name is the user's own `module:callable`."""
    try:
        return getattr(_factory(name), "func", None) is _from_callable
    except InputError:  # it names no agent at all
        return False


def checkpoint_file(name: str) -> Path | None:
    """The user's file that an agent's name leads to, once it has passed as a checkpoint."""
    from floorplan_agents.learned.checkpoint import LATEST

    is_file = getattr(_factory(name), "func", None) in (_learned, _ripup)
    if not is_file or name.lower() in BUILT_IN or _shipped_tier(name) is not None:
        return None
    load_agent(name)
    path = as_path(name)
    return path / LATEST if path.is_dir() else path


def find_checkpoint(name: StrPath) -> "Checkpoint":
    """That of `pretrained:TIER`, of a file, or of a run folder."""
    from floorplan_agents.learned.checkpoint import load_checkpoint
    from floorplan_agents.pretrained import shipped

    tier = _shipped_tier(name)
    return load_checkpoint(as_path(name)) if tier is None else shipped(tier)


def _shipped_tier(name: StrPath) -> str | None:
    kind, colon, tier = name.lower().partition(":") if isinstance(name, str) else ("", "", "")
    return tier if kind == "pretrained" and colon else None


def load_terms(names: list[str] | None) -> tuple[Term, ...] | None:
    """The cost terms that are named as `module:callable`."""
    return tuple(map(_term, names)) if names else None


def _term(name: str) -> Term:
    if not _CALLABLE.fullmatch(name):
        raise InputError(f"the term {name!r} is not module:callable; write it as in mine:spacing")
    found = _imported(name)
    if not callable(found):
        raise InputError(f"{name} is not callable; name a function from a Placement to a cost")
    term: Term = found
    return term


def _imported(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"{name}: {error}; name an importable module, without .py, and a callable in it"
        ) from None


def _from_callable(name: str) -> Agent:
    create = _imported(name)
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
