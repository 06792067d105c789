"""Where a run begins: a checkpoint of its own, another policy's weights, or nothing."""

from functools import partial
from pathlib import Path

from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.catalogue import find_checkpoint
from floorplan_agents.deadline import NEVER
from floorplan_agents.learned.checkpoint import Checkpoint, Run, load_checkpoint
from floorplan_agents.learned.settings import Settings
from floorplan_agents.objectives import episode_objective
from floorplan_agents.option_search import OptionSearch, best_of, is_open
from floorplan_agents.pretrained import tier_for
from floorplan_agents.protocols import EnvOptions
from floorplan_agents.rollout import Rollout
from floorplan_agents.task import Task
from floorplan_env import Design
from floorplan_env.envs.grid import default_cells
from floorplan_env.envs.options import default_order, stated
from floorplan_env.errors import InputError, located

CLOSE_ENOUGH = 0.01  # a finer grid slows training, so it must gain more than this share


def new_run(task: Task, settings: Settings) -> Run:
    design = task.design
    return Run(
        task=design.name,
        design_hash=None if task.tier else design.hash,
        settings=settings,
        steps=0,
        updates=0,
        intent=design.intent.hash if design.intent else None,
    )


def starting_point(task: Task, settings: Settings) -> tuple[Settings, Checkpoint | None]:
    """The policy that `start` names, and the settings with its network and way of playing."""
    given = "objective" in settings.model_fields_set
    settings, start = _inherited(task, settings)
    if not given and settings.objective == "score":
        settings = settings.model_copy(update={"objective": episode_objective(task.design)})
    return settings.model_copy(update=_best_options(task.design, settings)), start


def _best_options(design: Design, settings: Settings) -> EnvOptions:
    """The order, grid and orientations under which greedy does best, where those are left open."""
    options = stated(settings.model_dump(include={"order", "grid", "orientations"}))
    if not is_open(design, options):
        return {}
    if settings.head == "grid":  # its cost grows with the number of actions
        options = {"grid": default_cells(design), "orientations": "rotate"} | options
    options["obs_keys"] = GreedyPolicy.obs_keys
    play = partial(Rollout(GreedyPolicy(), {}).play, design, seed=0, cutoff=NEVER)
    search = OptionSearch(play, design, settings.objective, options, NEVER)
    search.improve()
    best = best_of(search.episodes)
    if best.rank.legal:
        enough = best.rank._replace(loss=best.rank.loss + CLOSE_ENOUGH * abs(best.rank.loss))
        chosen = next(one for one in search.episodes if one.rank <= enough).options
    else:  # the most room to learn a legal placement: largest first, on the finest grid tried
        chosen = search.episodes[-1].options | {"order": "area"}
    return {name: chosen[name] for name in ("order", "grid", "orientations")}


def _inherited(task: Task, settings: Settings) -> tuple[Settings, Checkpoint | None]:
    if (name := settings.start) is None:
        return settings, None
    if name.lower() == "pretrained":
        name = f"pretrained:{tier_for(len(task.design.macros))}"
    start = find_checkpoint(name)
    theirs = {"head": start.run.settings.head, "width": start.run.settings.network().width}
    for key in settings.model_fields_set & theirs.keys():
        if getattr(settings, key) != theirs[key]:
            raise InputError(
                f"{name} has {key} {theirs[key]}, not {getattr(settings, key)}; "
                f"leave {key} out, or train from scratch"
            )
    habits = {"objective", "order", "orientations"}
    if start.run.design_hash == task.design.hash and task.tier is None:
        habits.add("grid")
    inherited = start.run.settings.model_dump(include=habits - settings.model_fields_set)
    if start.run.design_hash and "order" in inherited and not task.design.generated:
        inherited["order"] = inherited["order"] or default_order(task.design)
    return settings.model_copy(update=theirs | inherited), start


def resumed(folder: Path, asked: Run) -> Checkpoint:
    """The folder's checkpoint, if it is of the run that is asked for."""
    checkpoint = load_checkpoint(folder)
    saved = checkpoint.run
    with located(folder):
        if saved.intent != asked.intent:
            had = f"the intent {saved.intent[:12]}" if saved.intent else "no intent"
            remedy = "give that version (--store, --intent)" if saved.intent else "give none"
            raise InputError(f"the run was under {had}; {remedy}, or start a new run")
        if (saved.design_hash or saved.task) != (asked.design_hash or asked.task):
            raise InputError(
                f"the run was on {_task_text(saved)}, not on {_task_text(asked)}; "
                "give the same design and design options, or start a new run"
            )
        for name in sorted(asked.settings.model_fields_set):
            was, now = getattr(saved.settings, name), getattr(asked.settings, name)
            if was != now:
                had = f"no {name} set" if was is None else f"{name} {was!r}"
                raise InputError(
                    f"the run has {had}, and this asks for {now!r}; "
                    f"leave {name} out to resume it, or start a new run"
                )
    return checkpoint


def _task_text(run: Run) -> str:
    if run.design_hash is None:
        return f"the {run.task} tier"
    return f"the design {run.task!r} (hash {run.design_hash[:8]})"
