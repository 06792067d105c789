"""The `bench designs` command."""

from typing import Annotated

from typer import Argument, Option

import floorplan_env as fe
from floorplan_cli.options import Json
from floorplan_cli.output import Bar, print_json, print_table
from floorplan_env.errors import InputError
from floorplan_env.limits import checked_int
from floorplan_env.model.tiers import natural

MOST_SEEDS = 100_000


def designs(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[DESIGN]...",
            help="The designs to compare with.",
            show_default="some of GSRC at 15% dead space, MCNC, IBM and Ariane",
        ),
    ] = None,
    macros: Annotated[
        str, Option(metavar="N|LEAST-MOST", help="The macros of each generated chip.")
    ] = "10-300",
    seeds: Annotated[int, Option(help="How many chips to generate, from seed 0 on.")] = 200,
    as_json: Json = False,
) -> None:
    """Show the statistics of generated chips beside those of real designs.

    The chips' columns are percentiles over the seeds. A row that is named as a
    setting of ChipGenerator means the same. parallel nets is the share that
    join the same macros as an earlier net, and macro aspect is the median of
    long side over short. Rent's exponent is lower where nets are more local.
    """
    from floorplan_bench import design_statistics as figures

    checked_int("seeds", seeds, 1, MOST_SEEDS)
    generator = fe.ChipGenerator(_macro_range(macros))
    real = {
        name: figures.statistics_of(fe.load_design(name, dead_space=dead_space))._asdict()
        for name, dead_space in (dict.fromkeys(names) if names else figures.BENCHMARKS).items()
    }
    chips = []
    with Bar("generating") as bar:
        for seed in range(seeds):
            chips.append(figures.statistics_of(generator(seed)))
            bar.count(seed + 1, seeds)
    ranges = figures.percentiles_of(chips)

    if as_json:
        percentiles = figures.PERCENTILES
        print_json({"seeds": seeds, "percentiles": percentiles, "chips": ranges, "designs": real})
        return
    header = ["", *(f"chips\n{percent}%" for percent in figures.PERCENTILES)]
    header += [name.replace(":", "\n", 1) for name in real]
    rows = []
    blanks = [None] * len(figures.PERCENTILES)
    for figure, generated in ranges.items():
        values = [*(generated or blanks), *(own[figure] for own in real.values())]
        rows.append([figure.replace("_", " "), *map(_cell, values)])
    print_table(header, rows)


def _macro_range(text: str) -> tuple[int, int]:
    least, dash, most = text.partition("-")
    counts = natural(least), natural(most if dash else least)
    if min(counts) < 0:
        raise InputError(f"macros is {text!r}; give a count such as 100, or a range such as 10-300")
    return counts


def _cell(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2f}"
