"""The `bench anneal` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from floorplan_cli.options import Json
from floorplan_cli.output import print_json, print_table, tell
from floorplan_env.errors import InputError
from floorplan_env.limits import checked_int


def anneal(
    data: Annotated[
        Path | None, Option(envvar="FLOORPLAN_DATA", help="The folder of public benchmarks.")
    ] = None,
    match: Annotated[str, Option(help="Run only the cases with this in their name.")] = "",
    seeds: Annotated[int, Option(help="Runs of each case.")] = 5,
    scaling: Annotated[bool, Option(help="Also time a move at 300 and 3,000 macros.")] = True,
    as_json: Json = False,
) -> None:
    """Measure the annealer's placements, on one core. All cases take about an hour."""
    from floorplan_bench import quality

    seeds = checked_int("seeds", seeds, 1, 1_000)
    cases = [case for case in quality.CASES if match in case.name and (data or not case.needs_data)]
    if not cases:
        raise InputError(f"no case has {match!r} in its name; real benchmarks also need --data")
    for case in cases:
        if data and case.needs_data and not (data / case.source).is_file():
            raise InputError(f"{data / case.source}: missing; add it, or choose cases with --match")
    timing = quality.time_per_move() if scaling else None
    results = []
    for case in cases:
        results.append(quality.run_case(case, data or Path(), seeds))
        tell("  ".join(_row(results[-1])))
    if as_json:
        print_json({"seeds": seeds, "cases": results, "microseconds_per_move": timing})
        return
    print_table(["case", "legal", "median", "best", "worst"], map(_row, results))
    for result in results:
        if rivals := result.get("rivals"):
            slacks = ", ".join(f"{name} {slack:.0f} ps" for name, slack in rivals.items())
            print(f"Worst slack on {result['case']}: {slacks}.")
    if timing:
        print(
            f"\nA move takes {timing['300']:.2f} us at 300 macros and {timing['3000']:.2f} us at "
            f"3,000: {timing['ratio']:.2f}x, where n log n is {timing['n_log_n']:.1f}x."
        )


def _row(result: dict[str, Any]) -> list[str]:
    from floorplan_bench.report.figures import SCORINGS

    shown = SCORINGS[result["objective"]].value_format.format
    values = result["values"]
    return [
        result["case"],
        f"{result['legal']} of {len(values)}",
        *map(shown, (result["median"], values[0], values[-1])),
    ]
