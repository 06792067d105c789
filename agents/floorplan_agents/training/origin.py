"""Where a run begins: a checkpoint of its own, another policy's weights, or nothing."""

from pathlib import Path

from floorplan_agents.catalogue import find_checkpoint
from floorplan_agents.learned.checkpoint import Checkpoint, Run, load_checkpoint
from floorplan_agents.learned.settings import Settings
from floorplan_agents.objectives import usual_objective
from floorplan_agents.pretrained import tier_for
from floorplan_agents.task import Task
from floorplan_env.errors import InputError, located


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
        usual = usual_objective(task.design)  # no environment pays for being tidy
        settings = settings.model_copy(update={"objective": "proxy" if usual == "tidy" else usual})
    return settings, start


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
    theirs |= start.run.settings.model_dump(include=habits - settings.model_fields_set)
    return settings.model_copy(update=theirs), start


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
