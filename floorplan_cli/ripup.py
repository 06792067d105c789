"""The `train-ripup` and `bench ripup` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import floorplan_env as fe
from floorplan_cli.options import Json
from floorplan_cli.output import Bar, print_json, print_table, tell
from floorplan_env.errors import needs_extra
from floorplan_env.limits import SMALLEST, checked_float, checked_int

if TYPE_CHECKING:
    from floorplan_bench.ripup import Summary

MOST_RUNS = 10_000
SEEDS_OF_A_DESIGN = 10
SIZE_CLASSES = 3  # of the chips, each with a row of its own


def train_ripup(
    out: Annotated[Path, Option(help="The .safetensors file to write.")],
    moves: Annotated[int, Option(help="Groups to rip up in all.")] = 6_000_000,
    seed: Annotated[int, Option(help="The run's seed.")] = 0,
) -> None:
    """Train a policy that chooses what to rip up, on generated chips. It takes three minutes."""
    with needs_extra("train"):
        from floorplan_agents.ripup import training

    with Bar("training", logged=True) as bar:
        training.train_ripup(out, moves=moves, seed=seed, progress=bar.update)
    tell(f"Wrote {out}")


def bench_ripup(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[DESIGN]...",
            help="The designs to refine.",
            show_default="generated chips that no training meets",
        ),
    ] = None,
    chips: Annotated[int, Option(help="How many chips, of 30 to 1,000 macros.")] = 300,
    seconds: Annotated[float, Option(help="Each policy's time for each design and seed.")] = 0.25,
    seeds: Annotated[
        int | None, Option(help="Runs on each design.", show_default="1, or 10 on named designs")
    ] = None,
    policy: Annotated[str, Option(help="A file of train-ripup, to try.")] = "pretrained",
    dead_space: Annotated[
        float | None,
        Option(
            metavar="R", help="Make a named design's die a square of its macros' area x (1 + R)."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Compare learned with random rip-up at equal time. It takes about five minutes.

    Both refine the same analytical draft for wirelength, with the same seed.
    The interval is over the seeds in a design's row, and otherwise over the
    designs.
    """
    from floorplan_agents.ripup import RipUpPlacer
    from floorplan_bench.ripup import run_pair, summarise, unseen_chips

    checked_int("chips", chips, SIZE_CLASSES, MOST_RUNS)
    checked_float("seconds", seconds, SMALLEST)
    if seeds is None:
        seeds = SEEDS_OF_A_DESIGN if names else 1
    checked_int("seeds", seeds, 1, MOST_RUNS)
    learned = RipUpPlacer(policy)
    designs = [fe.load_design(name, dead_space=dead_space) for name in names or ()]
    designs = designs or unseen_chips(chips)
    runs = []
    with Bar("refining") as bar:
        for design in designs:
            runs.append([run_pair(design, learned, seconds, seed) for seed in range(seeds)])
            bar.count(len(runs), len(designs))

    if names:
        rows = [
            summarise(name, [[pair] for pair in pairs])
            for name, pairs in zip(names, runs, strict=True)
        ]
    else:
        rows = []
        for k in range(SIZE_CLASSES):
            part = slice(k * chips // SIZE_CLASSES, (k + 1) * chips // SIZE_CLASSES)
            sizes = [len(design.macros) for design in designs[part]]
            rows.append(summarise(f"{sizes[0]:,} to {sizes[-1]:,} macros", runs[part]))
    if len(runs) > 1:
        rows.append(summarise("all", runs))
    if as_json:
        print_json({"seconds": seconds, "seeds": seeds, "results": [row._asdict() for row in rows]})
        return
    header = ["designs", "random saves", "learned saves", "lead, 95%", "wins", "legal"]
    print_table(header, map(_table_row, rows))


def _table_row(row: "Summary") -> list[str]:
    margin = "" if row.margin is None else f" +/- {row.margin:.2%}"
    return [
        row.name,
        f"{row.random:.2%}",
        f"{row.learned:.2%}",
        f"{row.lead:.2%}{margin}",
        f"{row.wins:,} of {row.pairs:,}",
        f"{row.legal:,} of {row.pairs:,}",
    ]
