"""The `intent reduce` command."""

from typing import Annotated

from typer import Argument, Option

import floorplan_env as fe
from floorplan_cli.options import DesignName, Json
from floorplan_cli.output import print_fields, print_json, print_table
from floorplan_cli.shaping import shaped
from floorplan_cli.store_options import StorePath, open_store
from floorplan_env.errors import InputError
from floorplan_env.loading import Shaping


@shaped
def reduce(
    source: DesignName,
    placements: Annotated[
        list[str] | None,
        Argument(
            metavar="[PLACEMENT]...",
            help="Every other one chooses the corners, and the rest measure the error.",
            show_default="16 random scatterings",
        ),
    ] = None,
    *,
    path: StorePath,
    mode: Annotated[str, Option(help="worst-case, representative or full.")] = "representative",
    priority: Annotated[
        list[str] | None,
        Option(metavar="CORNER=WEIGHT", help="In place of the stored one. Repeat it for several."),
    ] = None,
    correlation: Annotated[
        float, Option(help="The least among the corners of a cluster, at equal priorities.")
    ] = 0.95,
    version: Annotated[
        str | None, Option("--hash", help="A version.", show_default="the head")
    ] = None,
    seed: Annotated[int, Option(help="Of the scatterings.")] = 0,
    shaping: Shaping,
    as_json: Json = False,
) -> None:
    """Choose fewer corners for a search to time, and report the slack error against all."""
    store = open_store(path)
    design = fe.load_design(source, **shaping)
    result = store.reduce(
        [fe.load_placement(one, design) for one in placements or ()] or design,
        mode,
        hash=version,
        priorities=dict(map(_priority, priority or ())),
        correlation=correlation,
        seed=seed,
    )
    if as_json:
        print_json(result.summary())
        return
    rows = (
        [name, " ".join(members), f"{result.weights[name]:.0%}"]
        for name, members in result.clusters.items()
    )
    print_table(["corner", "stands for", "priority"], rows, words=2)
    error = result.error
    used = "not used" if result.held_out else "also used"
    print()
    print_fields(
        {
            "intent": result.intent.hash,
            "worst slack error": f"{error.wns_mean_ps:,.1f} ps mean, {error.wns_max_ps:,.1f} most",
            "total slack error": f"{error.tns_mean_ps:,.1f} ps mean, {error.tns_max_ps:,.1f} most",
            "endpoint error": f"{error.endpoint_max_ps:,.1f} ps most",
            "endpoints left untimed": f"{error.untimed_endpoints:,}",
            "placements tested": f"{result.tested_on}, {used} to choose",
        }
    )


def _priority(text: str) -> tuple[str, float]:
    name, _, weight = text.rpartition("=")
    try:
        return name, float(weight)
    except ValueError:
        raise InputError(f"--priority is {text!r}; give CORNER=WEIGHT, as in slow=2") from None
