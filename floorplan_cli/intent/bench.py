"""The `bench intent` command."""

from typing import Annotated

from typer import Option

from floorplan_cli.options import Json
from floorplan_cli.speed import report_measures
from floorplan_env.limits import checked_int


def intent(
    rounds: Annotated[int, Option(help="How often each thing is timed.")] = 400,
    as_json: Json = False,
) -> None:
    """Time the pinning of a store's unchanged head, beside a Hard episode. Run nothing else."""
    from floorplan_bench.speed.pinning import measure

    report_measures(measure(checked_int("rounds", rounds, 1, 10_000)), rounds, as_json)
