"""The environment of a data set of demonstrations, as the JSON that Minari stores and makes again.

Stored data sets name `make_env` and its keywords, so those never move.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from pydantic import TypeAdapter

from floorplan_agents.catalogue import load_terms
from floorplan_agents.task import Task, TaskSet, TaskSource, sources_of
from floorplan_env import Intent
from floorplan_env.catalogue.entries import is_catalogued
from floorplan_env.envs.options import FILE_OPTIONS
from floorplan_env.envs.registration import DESIGN_V1
from floorplan_env.errors import warn
from floorplan_env.formats import native
from floorplan_env.formats.document import check_header, parse
from floorplan_env.loading import Shaping, is_named
from floorplan_env.model.binding import without_intent

FORMAT = "floorplan-demos"
VERSION = 1


def env_spec(
    sources: TaskSource, tasks: TaskSet, reference: bool, options: Mapping[str, Any]
) -> EnvSpec:
    """`Design-v1` on the tasks that were loaded from these sources. It refers to no user's file."""
    shaping: dict[str, Any] = dict(tasks.tasks[0].shaping)
    intent = shaping.pop("intent", None)
    files = [shaping.pop(name, None) for name in FILE_OPTIONS]
    stored = []
    for source, task in zip(sources_of(sources), tasks.tasks, strict=True):
        design = without_intent(task.design)
        if task.family:
            entry: dict[str, Any] = {"name": source}
        elif (is_named(source) or is_catalogued(source)) and not any(files):
            entry = {"name": source, "reference": reference, "hash": design.hash}
        else:
            entry = {"design": native.design_text(design), "generated": design.generated}
        if own := intent or task.design.intent:
            entry["intent"] = TypeAdapter(Intent).dump_python(own, exclude={"focus", "_version"})
        stored.append(entry)
    return EnvSpec(
        DESIGN_V1,
        entry_point=f"{__name__}:{make_env.__name__}",
        order_enforce=False,
        disable_env_checker=True,
        kwargs={
            "format": FORMAT,
            "version": VERSION,
            "tasks": stored,
            "shaping": shaping,
            "max_macros": tasks.most_macros,
            **options,
        },
    )


def make_env(
    format: str,
    version: int,
    tasks: Sequence[Mapping[str, Any]],
    shaping: Shaping,
    term_names: list[str] | None = None,
    **options: Any,
) -> gym.Env[Any, Any]:
    """What `recover_environment(**options)` calls. Any option of `Design-v1` may be changed."""
    check_header({"format": format, "version": version}, FORMAT, VERSION)
    own: dict[str, Any] = {"terms": load_terms(term_names)}
    if "design" not in options:
        own |= TaskSet(tuple(_task(entry, shaping) for entry in tasks)).env_options()
    return gym.make(DESIGN_V1, **own | options)


def _task(entry: Mapping[str, Any], shaping: Shaping) -> Task:
    under_intent = Shaping()
    if "intent" in entry:
        under_intent["intent"] = TypeAdapter(Intent).validate_python(entry["intent"])
    if "design" in entry:
        fields = parse(entry["design"], native.DESIGN_FORMAT, native.DESIGN_VERSION)
        design = replace(native.design_of(fields, FORMAT), generated=entry["generated"])
        return Task.load(design, False, under_intent)
    task = Task.load(entry["name"], entry.get("reference", False), shaping | under_intent)
    if "hash" in entry and entry["hash"] != without_intent(task.design).hash:
        warn(
            f"{entry['name']} is not the design that was recorded, so its episodes may not replay; "
            "use the same files and the same version of floorplan-env"
        )
    return task
