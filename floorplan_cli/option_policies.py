"""The commands `train-options` and `bench planner`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from floorplan_cli.options import Json
from floorplan_cli.output import Bar, print_json, print_table, tell
from floorplan_env.limits import checked_int


def train_options(
    out: Annotated[Path, Option(help="The .safetensors file to write.")],
    steps: Annotated[int, Option(help="Calls of options.")] = 20_000,
    seed: Annotated[int, Option(help="The run's seed.")] = 0,
    processes: Annotated[int, Option(help="Environments side by side.")] = 1,
) -> None:
    """Train a policy over the planner's options with MaskablePPO, on soc designs."""
    from planner_wrapper.learned import training

    with Bar("training", logged=True) as bar:
        training.train_options(
            out, steps=steps, seed=seed, processes=processes, progress=bar.update
        )
    tell(f"Wrote {out}")


def planner(
    designs: Annotated[int, Option(help="How many unseen soc designs.")] = 50,
    faults: Annotated[bool, Option(help="Also run with a tool that fails at random.")] = True,
    as_json: Json = False,
) -> None:
    """Run the planner, its policies and flat annealing against one goal. Run nothing else."""
    from floorplan_bench.planning import measure

    with Bar("planning", logged=True) as bar:
        found: Any = measure(
            checked_int("designs", designs, 1, 10_000), faults, lambda share: bar.update(share, " ")
        )
    if as_json:
        print_json(found)
        return
    header = ["run", "met", "broke a constraint", "recovered", "failed", "faults", "mean slack"]
    rows = (
        [
            name,
            f"{one['met']} of {one['runs']}",
            *(str(one[key]) for key in ("broken", "recovered", "failed", "faults")),
            f"{one['mean_slack_ps']:+.0f} ps",
            *(f"{one[key]:.2f} s" for key in ("median_seconds", "most_seconds")),
            f"{one['overhead_ms']:.0f} ms, {one['overhead']:.1%}" if one["overhead"] else "",
        ]
        for name, one in found["results"].items()
    )
    print_table([*header, "median", "longest", "overhead"], rows)
    print(
        f"\nPlanning took at most {found['most_planning_ms']:.1f} ms. "
        f"{found['unreachable']} designs were passed over, as no long anneal met their goal."
    )
