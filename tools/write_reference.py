"""Write the manual's generated pages: the home page, the changelog and the reference.

`make docs` runs this before it builds the site. Git ignores what it writes.
"""

import html
import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium as gym
import typer
from reference import formats, intent, leaderboard, planner, play, table, training

from floorplan_cli import app
from floorplan_env.envs.spaces import OBSERVATIONS
from floorplan_env.kernels.candidates import columns as short_list
from floorplan_env.kernels.exact import records as exact

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
PUBLIC_MODULES = {
    "floorplan_env": ("drawing", "sb3"),
    "floorplan_agents": ("anneal", "exact", "llm", "repair", "ripup", "training"),
    "planner_wrapper": ("readers",),
}


def package_page(package: str) -> Iterator[str]:
    """One mkdocstrings directive for each public name of the package."""
    yield f"# {package}"
    for name in (package, *(f"{package}.{module}" for module in PUBLIC_MODULES[package])):
        module = import_module(name)
        yield f"## `{name}`"
        yield inspect.getdoc(module) or ""
        for member in module.__all__:
            yield f"::: {name}.{member}"


def environments_page() -> Iterator[str]:
    """The classes behind the registered environment ids."""
    yield "# Environment classes"
    yield "`gym.make` and `gym.make_vec` build these. Their import paths are not public."
    specs = [spec for spec in gym.registry.values() if spec.namespace == "Floorplan"]
    entry_points = [path for spec in specs for path in (spec.entry_point, spec.vector_entry_point)]
    for path in dict.fromkeys(entry_points):
        if isinstance(path, str):
            yield f"::: {path.replace(':', '.')}\n    options:\n      heading_level: 2"

    yield "::: floorplan_env.envs.exact.netlist.SparseNetlist\n    options:\n      heading_level: 2"
    yield "## Observations"
    yield (
        "The grid has H x W cells and O orientations. The N macros come in the order of placing, "
        "fixed ones first. HPWL is *scaled* by 0.4 x (die width + height) x total net weight."
    )
    keys = [(f"`{key}`", f"({shape})", text) for key, (shape, text) in OBSERVATIONS.items()]
    yield table(("Key", "Shape", "Holds"), keys)

    yield "## Features of a candidate"
    yield short_list.TERMS
    yield column_table(short_list.COLUMNS)

    yield "## Features against a draft"
    yield exact.DRAFT_TERMS
    yield column_table(exact.DRAFT_COLUMNS)


def column_table(columns: dict[str, str]) -> str:
    """From a text for each group of names."""
    every = " ".join(columns).split()
    rows = [
        (", ".join(str(every.index(name)) for name in names.split()), text)
        for names, text in columns.items()
    ]
    return table(("Column", "Is"), rows)


def as_text(help_text: str) -> str:
    """Help as Markdown that shows it literally, apart from its code spans."""
    parts = re.split(r"(`[^`]*`)", " ".join(help_text.split()))
    return "".join(
        part if part.startswith("`") else re.sub(r"([\[\]*|])", r"\\\1", html.escape(part, False))
        for part in parts
    )


def placeholder(argument: Any) -> str:
    name = (argument.metavar or argument.name.upper()).strip("[]")
    return name if argument.required else f"[{name}]"


def parameter_entry(parameter: Any) -> str:
    """An argument or an option, as an item of a definition list."""
    if parameter.param_type_name == "argument":
        name = placeholder(parameter)
    else:
        name = ", ".join(parameter.opts + parameter.secondary_opts)
        if not parameter.is_flag:
            name += f" {parameter.metavar or parameter.name.upper()}"

    description = parameter.help or ""
    if parameter.required:
        description += " Required."
    elif isinstance(parameter.show_default, str):
        description += f" Default: {parameter.show_default}."
    elif parameter.default is not None and not isinstance(parameter.default, bool):
        description += f" Default: {parameter.default}."
    return f"`{name}`\n:   {as_text(description)}"


def command_sections(command: Any, words: tuple[str, ...]) -> Iterator[str]:
    """The help of a command, and of every command below it."""
    subcommands = getattr(command, "commands", {})
    yield f"{'#' * len(words)} {' '.join(words[1:]) or 'Commands'}"
    yield as_text(command.help or "")
    if not subcommands:
        arguments = [placeholder(p) for p in command.params if p.param_type_name == "argument"]
        yield f"```text\n{' '.join([*words, *arguments])}\n```"
    yield from (parameter_entry(parameter) for parameter in command.params if not parameter.hidden)
    for name, subcommand in subcommands.items():
        yield from command_sections(subcommand, (*words, name))


def relinked(name: str, docs: str) -> str:
    """A file of the repository's root, with `docs` as the path from its new place to docs/."""
    text = (ROOT / name).read_text(encoding="utf-8").replace("](docs/", f"]({docs}")
    return text.replace("](CHANGELOG.md", f"]({docs}reference/changelog.md")


def main() -> None:
    import_module("planner_wrapper")  # registers its environments
    pages = {
        "index.md": [relinked("README.md", "")],
        "reference/changelog.md": [relinked("CHANGELOG.md", "../")],
        "reference/commands.md": command_sections(typer.main.get_command(app), ("floorplan",)),
        "reference/environments.md": environments_page(),
        "reference/formats.md": formats.formats_page(),
        "reference/intent.md": intent.intent_page(),
        "reference/leaderboard.md": leaderboard.leaderboard_page(),
        "reference/planner.md": planner.planner_page(),
        "reference/play.md": play.play_page(),
        "reference/training.md": training.training_page(),
        **{f"reference/{package}.md": package_page(package) for package in PUBLIC_MODULES},
    }
    (DOCS / "reference").mkdir(exist_ok=True)
    for name, blocks in pages.items():
        (DOCS / name).write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
