"""The `floorplan` command. Each command imports what it needs, so that `--help` is quick.

A command's docstring is its help. Typer keeps the line breaks of all paragraphs but the first, so
those are wrapped for a terminal of 80 columns.
"""

import io
import os
import sys
import warnings
from importlib.metadata import version
from typing import Annotated

import typer

from floorplan_cli import (
    benchmarks,
    cells,
    curves,
    data,
    demos,
    design_statistics,
    designs,
    evaluation,
    frontier,
    intent,
    interfaces,
    leaderboard,
    learning,
    placing,
    plan,
    ripup,
    training,
    workspaces,
)
from floorplan_cli.output import BAD_INPUT, show_warning, tell
from floorplan_env import FloorplanError

app = typer.Typer(
    help="Macro placement: environments, agents, and an exact grader.",
    epilog="Exit status: 0; 1 for an illegal placement, a failed plan or check; 2 for bad input.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(designs.info)
app.command()(placing.place)
app.command()(designs.score)
app.command()(designs.show)
app.command()(designs.convert)
app.command()(placing.legalise)
app.command()(placing.compact)
app.command()(training.train)
app.command()(training.train_options)
app.command()(ripup.train_ripup)
app.command("eval")(evaluation.evaluate)
app.command()(demos.demos)
app.command()(plan.plan)
app.command()(interfaces.play)
app.command()(interfaces.serve)
app.command()(interfaces.mcp)
app.command()(interfaces.tcl)

catalogue = typer.Typer(help="The catalogue of public designs.", no_args_is_help=True)
catalogue.command("list")(data.list_designs)
catalogue.command()(data.fetch)
app.add_typer(catalogue, name="data")
app.add_typer(intent.app, name="intent")
app.add_typer(workspaces.app, name="workspace")

bench = typer.Typer(help="Benchmarks.", no_args_is_help=True)
bench.command()(leaderboard.suites)
bench.command()(leaderboard.run)
bench.command()(leaderboard.enter)
bench.command()(leaderboard.verify)
bench.command()(leaderboard.report)
bench.command()(leaderboard.sweep)
bench.command()(benchmarks.speed)
bench.command()(benchmarks.proxy)
bench.command()(benchmarks.timing)
bench.command()(benchmarks.frames)
bench.command("serve")(benchmarks.bench_serve)
bench.command()(benchmarks.anneal)
bench.command()(benchmarks.policies)
bench.command("cells")(cells.bench_cells)
bench.command("ripup")(ripup.bench_ripup)
bench.command()(benchmarks.actions)
bench.command()(curves.curves)
bench.command()(frontier.frontier)
bench.command()(learning.learning)
bench.command()(benchmarks.reading)
bench.command()(benchmarks.planner)
bench.command()(benchmarks.intent)
bench.command()(design_statistics.designs)
app.add_typer(bench, name="bench")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"floorplan-env {version('floorplan-env')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # `--agent module:callable` may name a module of the current folder. It comes last on the
    # path, so that no file there can stand in for a library.
    sys.path.append(os.curdir)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may hold letters that its encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = show_warning
        try:
            app(prog_name="floorplan")
        except FloorplanError as error:
            tell(f"error: {error}")
            sys.exit(BAD_INPUT)
