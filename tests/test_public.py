"""Public names and the commands' options are only ever added to.

After adding one, run `PYTHONPATH=tests python tests/test_public.py` to list it in the sample.
"""

import inspect
import json
from importlib import import_module

import typer

from floorplan_cli import app
from support.paths import SAMPLES

SAMPLE = SAMPLES / "public.json"
MODULES = (
    "floorplan_env",
    "floorplan_env.drawing",
    "floorplan_env.sb3",
    "floorplan_agents",
    "floorplan_agents.anneal",
    "floorplan_agents.exact",
    "floorplan_agents.llm",
    "floorplan_agents.repair",
    "floorplan_agents.ripup",
    "floorplan_agents.training",
    "planner_wrapper",
    "planner_wrapper.readers",
)


def members_of(value):
    """A function's parameters, or the public attributes that our own code gives a class."""
    if inspect.isfunction(value):
        return list(inspect.signature(value).parameters)
    ours = [c for c in getattr(value, "__mro__", ()) if c.__module__.startswith(MODULES)]
    names = {name for c in ours for name in (*vars(c), *vars(c).get("__annotations__", ()))}
    return sorted(name for name in names if not name.startswith("_"))


def options_of(command, path="floorplan"):
    found = {path: sorted(flag for p in command.params for flag in p.opts + p.secondary_opts)}
    for name, below in getattr(command, "commands", {}).items():
        found |= options_of(below, f"{path} {name}")
    return found


def surface():
    modules = map(import_module, MODULES)
    names = {f"{m.__name__}.{n}": members_of(getattr(m, n)) for m in modules for n in m.__all__}
    return names | options_of(typer.main.get_command(app))


def test_nothing_public_is_lost():
    now = surface()
    for name, members in json.loads(SAMPLE.read_text()).items():
        assert name in now
        assert set(members) <= set(now[name]), name


if __name__ == "__main__":
    rows = (f" {json.dumps(name)}: {json.dumps(members)}" for name, members in surface().items())
    SAMPLE.write_text("{\n" + ",\n".join(rows) + "\n}\n")
