"""The `bench cells` command."""

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from floorplan_cli.options import Json
from floorplan_cli.output import Bar, print_json, print_table
from floorplan_env.limits import checked_int

if TYPE_CHECKING:
    from floorplan_bench.cells import Agreement


def bench_cells(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[DESIGN]...",
            help="Chips whose own files place their macros.",
            show_default="those of the suite chips",
        ),
    ] = None,
    halo: Annotated[float, Option(help="Each macro's margin.")] = 5.0,
    workers: Annotated[int, Option(help="Placements to measure at once.")] = 1,
    as_json: Json = False,
) -> None:
    """See how the model of cell placement, and the proxy cost, rank 30 placements of each chip.

    Each is compared with Coloquinte, by Spearman's rank correlation. So is
    Coloquinte itself, with another seed and more effort. It takes about half
    an hour a chip.
    """
    from floorplan_bench.cells import agreement, trials_of
    from floorplan_bench.leaderboard.suites import suite_named

    checked_int("workers", workers, 1, 1_024)
    rows = []
    with ThreadPoolExecutor(workers) as executor:
        for name in names or [problem.name for problem in suite_named("chips").problems]:
            jobs = trials_of(name, halo)
            trials = []
            with Bar(name, logged=True) as bar:
                for trial in executor.map(lambda job: job(), jobs):
                    trials.append(trial)
                    bar.count(len(trials), len(jobs))
            rows.append((agreement(name, trials), trials))
    if as_json:
        results = [
            row._asdict() | {"trials": [t._asdict() for t in trials]} for row, trials in rows
        ]
        print_json({"results": results})
        return
    header = ["design", "model", "proxy", "model, better half", "proxy, better half"]
    header += ["model / real", "Coloquinte again", "its largest change"]
    print_table(header, [_table_row(row) for row, _ in rows])


def _table_row(row: "Agreement") -> list[str]:
    correlations = row.model, row.proxy, row.model_on_better_half, row.proxy_on_better_half
    return [
        row.name,
        *(f"{value:.2f}" for value in correlations),
        f"{row.median_ratio:.2f}",
        f"{row.repeated:.2f}",
        f"{row.largest_change:.1%}",
    ]
