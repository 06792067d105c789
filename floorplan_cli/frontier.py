"""`bench frontier`: quality against time."""

from pathlib import Path
from typing import Annotated

from typer import Option

from floorplan_bench import machine
from floorplan_cli.options import Json, check_png
from floorplan_cli.output import Bar, print_json, print_table, tell
from floorplan_env.errors import check_choice
from floorplan_env.files import write_atomically
from floorplan_env.limits import checked_int


def frontier(
    out: Annotated[Path, Option(help="The picture to write, a PNG.")] = Path("frontier.png"),
    only: Annotated[
        list[str] | None,
        Option(metavar="real|large|hard", help="Only these designs. Repeat it for several."),
    ] = None,
    seeds: Annotated[int, Option(help="Runs of each agent on each design.")] = 1,
    as_json: Json = False,
) -> None:
    """Plot quality against time for greedy, the policies and the annealer. It takes ten minutes.

    HPWL is a geometric mean, over that of 5,000,000 moves of annealing.
    --json adds each design's own figure.
    """
    checked_int("--seeds", seeds, 1, 1_000)
    check_png(out)
    from floorplan_bench.frontier import PANELS, measure, plot

    for name in only or ():
        check_choice("--only", name, PANELS)
    results = {}
    for name in dict.fromkeys(only or PANELS):
        with Bar(name, logged=True) as bar:
            results[name] = PANELS[name], measure(PANELS[name], seeds, bar.update)
        write_atomically(out, plot(list(results.values())))  # so an interruption keeps these
    tell(f"Wrote {out}.")
    if as_json:
        panels = {
            name: {**panel._asdict(), "points": [point._asdict() for point in points]}
            for name, (panel, points) in results.items()
        }
        print_json({**machine.hardware(), "versions": machine.versions(), "panels": panels})
        return
    rows = (
        [
            name,
            point.agent + (f" --seconds {point.budget:g}" if point.budget else ""),
            f"{point.seconds:.3f}",
            f"{point.quality:.4f}",
            f"{point.legal_rate:.0%}",
        ]
        for name, (_, points) in results.items()
        for point in points
    )
    print_table(["designs", "agent", "seconds", "HPWL ratio or score", "legal"], rows, 2)
