"""What a run starts from: its tasks, its settings, and any checkpoint that it goes on from."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.catalogue import find_checkpoint
from floorplan_agents.deadline import NEVER
from floorplan_agents.learned.checkpoint import Checkpoint, Run, RunDesign, load_checkpoint
from floorplan_agents.learned.settings import ACTION_OPTIONS, DEFAULT_OBJECTIVE, Settings
from floorplan_agents.option_search import OptionSearch, best_of, should_search
from floorplan_agents.pretrained import GENERAL, own_tier, tier_for
from floorplan_agents.protocols import EnvOptions
from floorplan_agents.rollout import Rollout
from floorplan_agents.task import Task, TaskSet
from floorplan_env import Design
from floorplan_env.envs.grid import default_cells
from floorplan_env.envs.options import ORDERS, default_order
from floorplan_env.errors import InputError, check_choice, errors_prefixed
from floorplan_env.measures import episode_objective

CLOSE_ENOUGH = 0.01  # a finer grid slows training, so it must gain more than this share
PRETRAINED = "pretrained"
MIXED_OBJECTIVE = "hpwl"  # of a set whose designs' usual objectives differ


def run_name(tasks: TaskSet) -> str:
    """A run's name, which its folder and its checkpoint have."""
    first, *others = (task.family or task.design.name for task in tasks.tasks)
    if len(tasks.tasks) == 1 and tasks.tasks[0].tier:
        return tasks.tasks[0].design.name
    return f"{first} and {len(others)} more" if others else first


class RunTasks(NamedTuple):
    trained: TaskSet
    held_out: TaskSet

    @property
    def first(self) -> Task:
        return self.trained.tasks[0]

    @property
    def need_exact(self) -> bool:
        """Whether no environment on a grid plays them."""
        is_one = len(self.trained.tasks) == 1 and not self.held_out.tasks
        return not is_one or self.first.family != self.first.tier

    def are_set(self, settings: Settings) -> bool:
        return self.need_exact or (settings.exact and self.trained.has_family)


def new_run(tasks: RunTasks, settings: Settings) -> Run:
    design = tasks.first.design
    is_set = tasks.are_set(settings)
    return Run(
        task=run_name(tasks.trained),
        design_hash=None if is_set or tasks.first.tier else design.hash,
        settings=settings,
        steps=0,
        updates=0,
        intent=design.intent.hash if design.intent else None,
        designs=_run_designs(tasks.trained) if is_set else (),
        held_out=_run_designs(tasks.held_out),
    )


def _run_designs(tasks: TaskSet) -> tuple[RunDesign, ...]:
    return tuple(
        RunDesign(name=task.name, hash=None if task.family else task.design.hash)
        for task in tasks.tasks
    )


def starting_point(tasks: RunTasks, settings: Settings) -> tuple[Settings, Checkpoint | None]:
    """A new run's settings with the open ones chosen, and any checkpoint that `start` names."""
    given = "objective" in settings.model_fields_set
    if _drafts_by_default(tasks, settings):
        settings = settings.model_copy(update={"draft": True})
    if settings.frozen and not (settings.draft and settings.start):
        raise InputError("frozen trains only what a draft adds to a start; give draft and start")
    if tasks.need_exact or settings.draft:
        if "exact" in settings.model_fields_set and not settings.exact:
            raise InputError(
                "a grid plays only a tier or one design, with no draft and none held out; "
                "leave exact unset"
            )
        settings = settings.model_copy(update={"exact": True})
    settings, start = _inherit_from_start(tasks, settings)
    if settings.exact:
        _check_exact(settings)
    if not given and settings.objective == DEFAULT_OBJECTIVE:
        usual = {episode_objective(task.design) for task in tasks.trained.tasks}
        objective = usual.pop() if len(usual) == 1 else MIXED_OBJECTIVE
        settings = settings.model_copy(update={"objective": objective})
    if tasks.are_set(settings):
        return settings, start
    return settings.model_copy(update=_best_options(tasks.first.design, settings)), start


def _drafts_by_default(tasks: RunTasks, settings: Settings) -> bool:
    """From scratch on real designs and chips, and else as the start does. Never on a whole tier."""
    is_stated = settings.model_fields_set & {"draft", "exact", *ACTION_OPTIONS}
    if is_stated or settings.head != "list" or any(task.tier for task in tasks.trained.tasks):
        return False
    if settings.start is None:
        return not any(task.design.generated for task in tasks.trained.tasks)
    return find_checkpoint(_start_name(settings.start, tasks, drafts=True)).run.settings.draft


def _start_name(name: str, tasks: RunTasks, drafts: bool) -> str:
    """With `pretrained` replaced by the shipped policy that it would play."""
    if name.lower() != PRETRAINED:
        return name
    is_general = drafts and not own_tier(tasks.first.design)
    return f"{PRETRAINED}:{GENERAL if is_general else tier_for(tasks.trained.most_macros)}"


def _check_exact(settings: Settings) -> None:
    if settings.head != "list" or settings.grid is not None:
        raise InputError(
            "sets of designs and exact play the short list, which has no grid; "
            "leave out grid, and use the list head"
        )
    if settings.draft and settings.orientations is not None:
        raise InputError("a draft takes any orientation; leave out orientations, or the draft")
    if settings.order is not None:
        check_choice("order", settings.order, ORDERS)


def _best_options(design: Design, settings: Settings) -> EnvOptions:
    """The order, grid and orientations under which greedy does best, where those are left open."""
    options = settings.action_options()
    if not should_search(design, options):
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
    return {name: chosen[name] for name in ACTION_OPTIONS if name in chosen}


def _inherit_from_start(tasks: RunTasks, settings: Settings) -> tuple[Settings, Checkpoint | None]:
    """The checkpoint that `start` names, whose network and options fill in the settings."""
    if (name := settings.start) is None:
        return settings, None
    name = _start_name(name, tasks, settings.draft)
    start = find_checkpoint(name)
    theirs = {"head": start.run.settings.head, "width": start.run.settings.network().width}
    for key in settings.model_fields_set & theirs.keys():
        if getattr(settings, key) != theirs[key]:
            raise InputError(
                f"{name} has {key} {theirs[key]}, not {getattr(settings, key)}; "
                f"leave {key} out, or train from scratch"
            )
    task = tasks.first
    options = {"objective", "order", "orientations"}
    if start.run.settings.exact and not start.run.settings.draft:
        options.add("exact")
    if settings.draft and start.run.design_hash is None:
        options = set()  # a policy for many designs takes each one's own objective
    elif settings.exact and not start.run.settings.exact:  # what suited a grid need not suit it
        options = {"objective"}
    elif tasks.need_exact and start.run.design_hash:  # nor one design's order a set
        options.remove("order")
    elif start.run.design_hash == task.design.hash and task.tier is None:
        options.add("grid")
    inherited = start.run.settings.model_dump(include=options - settings.model_fields_set)
    if start.run.design_hash and "order" in inherited and not task.design.generated:
        inherited["order"] = inherited["order"] or default_order(task.design)
    return settings.model_copy(update=theirs | inherited), start


def load_to_resume(folder: Path, tasks: RunTasks, settings: Settings) -> Checkpoint:
    """The folder's checkpoint, if it is of the run that is asked for."""
    checkpoint = load_checkpoint(folder)
    saved = checkpoint.run
    asked = new_run(tasks, saved.settings)
    with errors_prefixed(folder):
        if saved.intent != asked.intent:
            had = f"the intent {saved.intent[:12]}" if saved.intent else "no intent"
            remedy = "give that version (--store, --intent)" if saved.intent else "give none"
            raise InputError(f"the run was under {had}; {remedy}, or start a new run")
        if _trained_on(saved) != _trained_on(asked):
            raise InputError(
                f"the run was on {_task_text(saved)}, not on {_task_text(asked)}; "
                "give the same design and design options, or start a new run"
            )
        if _identities(saved.held_out) != _identities(asked.held_out):
            raise InputError(
                f"the run held out {_names(saved.held_out)}, not {_names(asked.held_out)}; "
                "hold out the same designs, or start a new run"
            )
        for name in sorted(settings.model_fields_set):
            was = getattr(saved.settings, name)
            now = getattr(settings, name)
            if was != now:
                had = f"no {name} set" if was is None else f"{name} {was!r}"
                raise InputError(
                    f"the run has {had}, and this asks for {now!r}; "
                    f"leave {name} out to resume it, or start a new run"
                )
    return checkpoint


def _identities(designs: tuple[RunDesign, ...]) -> list[str]:
    return [design.hash or design.name for design in designs]


def _trained_on(run: Run) -> list[str]:
    return _identities(run.designs) or [run.design_hash or run.task]


def _names(designs: tuple[RunDesign, ...]) -> str:
    named = (f"{one.name} (hash {one.hash[:8]})" if one.hash else one.name for one in designs)
    return ", ".join(named) or "nothing"


def _task_text(run: Run) -> str:
    if run.designs:
        return _names(run.designs)
    if run.design_hash is None:
        return f"the {run.task} tier"
    return f"the design {run.task!r} (hash {run.design_hash[:8]})"
