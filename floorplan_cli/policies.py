"""The `bench policies` command."""

from typing import Annotated, Any

from typer import Option

from floorplan_cli.options import Json
from floorplan_cli.output import print_json, print_table, tell
from floorplan_env.errors import check_choice
from floorplan_env.limits import checked_int
from floorplan_env.model.tiers import TIERS


def policies(
    tiers: Annotated[
        list[str] | None, Option("--tier", help="Only this tier. Repeat it for several.")
    ] = None,
    episodes: Annotated[int, Option(help="Designs of each tier, from seed 1,000,000.")] = 100,
    seconds: Annotated[float, Option(help="The annealer's time for each.")] = 1.0,
    as_json: Json = False,
) -> None:
    """Compare the shipped policies with greedy and the annealer. It takes about eight minutes."""
    from floorplan_bench.policies import compare

    episodes = checked_int("episodes", episodes, 2, 1_000_000)
    for tier in tiers or ():
        check_choice("tier", tier, TIERS)
    rows = []
    for tier in tiers or TIERS:
        rows += compare(tier, episodes, seconds)
        tell(f"Measured {tier}.")
    if as_json:
        print_json({"episodes": episodes, "seconds": seconds, "results": rows})
        return
    header = ["tier", "agent", "legal", "mean score", "lead over greedy, 95%", "gap closed"]
    print_table(header, (_row(row, episodes) for row in rows))


def _row(row: dict[str, Any], episodes: int) -> list[str]:
    compared = row["agent"] != "greedy"
    return [
        row["tier"],
        row["agent"],
        f"{row['legal']:,} of {episodes:,}",
        f"{row['mean_score']:.4f}",
        f"{row['lead']:.4f} +/- {row['margin']:.4f}" if compared else "-",
        f"{row['gap_closed']:.0%}" if compared and row["gap_closed"] is not None else "-",
    ]
