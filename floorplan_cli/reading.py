"""The `bench reading` command."""

from typing import Annotated

from typer import Option

from floorplan_cli.options import Json
from floorplan_cli.output import Bar, print_json, print_table
from floorplan_env.errors import check_choice
from floorplan_env.limits import checked_int
from floorplan_env.model.design import VIEWS


def reading(
    cells: Annotated[
        int, Option(help="Cells in the small set. The large one has ten times as many.")
    ] = 200_000,
    view: Annotated[
        str | None, Option(help="clustered or macros.", show_default="each in turn")
    ] = None,
    rounds: Annotated[int, Option(help="Reads of each set, of which the quickest counts.")] = 1,
    as_json: Json = False,
) -> None:
    """Generate two Bookshelf placement sets, and compare the time and memory to read them."""
    from floorplan_bench.reading import GROWTH, ReadingCost, growth, measure

    cells = checked_int("cells", cells, 100, 400_000)
    rounds = checked_int("rounds", rounds, 1, 100)
    if view is not None:
        check_choice("view", view, VIEWS)
    views = [view] if view else list(VIEWS)
    readings: list[ReadingCost] = []
    with Bar("reading") as bar:
        bar.update(0)
        for size in (cells, GROWTH * cells):
            for result in measure(size, views, rounds):
                readings.append(result)
                bar.update(sum(r.cells for r in readings) / ((1 + GROWTH) * cells * len(views)))

    pairs = {name: [r for r in readings if r.view == name] for name in views}
    ratios = {name: growth(*pair) for name, pair in pairs.items()}
    if as_json:
        named = {name: ratio._asdict() for name, ratio in ratios.items()}
        print_json({"readings": [r._asdict() for r in readings], "ratios": named})
        return
    rows = []
    for name, pair in pairs.items():
        for read in pair:
            seconds = f"{read.seconds:.2f} s"
            rows.append(
                [name, f"{read.cells:,}", _mib(read.file_bytes), seconds, _mib(read.memory_bytes)]
            )
        figures = (f"{ratio:.1f}x" if ratio else "" for ratio in ratios[name])
        rows.append(["  ratio", f"{GROWTH}x", "", *figures])
    print_table(["view", "cells", "files", "time", "memory"], rows)


def _mib(size: int) -> str:
    return f"{size / 2**20:,.0f} MiB"
