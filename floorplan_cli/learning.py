"""`bench learning`: the CPU time that training takes to reach a score."""

from pathlib import Path
from typing import Annotated

from typer import Option

from floorplan_bench import machine
from floorplan_cli.options import Json
from floorplan_cli.output import Bar, print_json, print_table
from floorplan_env.errors import check_choice
from floorplan_env.limits import checked_float, checked_int
from floorplan_env.model.tiers import TIERS

INSTALLED = "installed"


def learning(
    against: Annotated[
        Path | None, Option(help="Another checkout of floorplan-env, to run by turns with this.")
    ] = None,
    tier: Annotated[str, Option(help="The tier to train on.")] = "hard",
    score: Annotated[float, Option(help="The mean score of one rollout to reach.")] = 0.85,
    seeds: Annotated[int, Option(help="Training runs.")] = 3,
    episodes: Annotated[int, Option(help="Designs to score on, from seed 1,000,000.")] = 100,
    seconds: Annotated[float, Option(help="The CPU time after which a run gives up.")] = 180.0,
    as_json: Json = False,
) -> None:
    """Measure the CPU time from scratch to a score. Alone, it takes about a minute.

    Each run is a new process with the usual settings. Its time counts all threads
    and the imports, but not compiling or scoring. It is scored whenever its time
    has grown by a tenth.
    """
    from floorplan_bench import learning as bench

    check_choice("--tier", tier, TIERS)
    checked_int("--seeds", seeds, 1, 1_000)
    goal = bench.Goal(
        tier,
        checked_float("--score", score, 0),
        checked_int("--episodes", episodes, 1, 1_000_000),
        checked_float("--seconds", seconds, 0),
    )
    checkouts: dict[str, Path | None] = {INSTALLED: None}
    if against:
        bench.check_checkout(against)
        checkouts[str(against.resolve())] = against
    runs: dict[str, list[bench.TimedRun]] = {name: [] for name in checkouts}
    with Bar("training", logged=True) as bar:
        for checkout in checkouts.values():
            bench.warm_up(goal, checkout)
        for seed in range(seeds):
            for name, checkout in checkouts.items():
                runs[name].append(bench.timed_run(goal, seed, checkout))
            bar.count(seed + 1, seeds)
    medians = {name: bench.median_seconds(own) for name, own in runs.items()}
    if as_json:
        results = [
            {"checkout": name, "median": medians[name], "runs": [run._asdict() for run in own]}
            for name, own in runs.items()
        ]
        print_json({"machine": machine.hardware(), **goal._asdict(), "results": results})
        return
    rows = []
    for name, own in runs.items():
        for run in own:
            spent = f"{'' if run.reached else 'over '}{run.seconds:.1f}"
            rows.append([name, str(run.seed), spent, f"{run.steps:,}", f"{run.score:.4f}"])
        median = medians[name]
        rows.append([name, "median", "not reached" if median is None else f"{median:.1f}", "", ""])
    print_table(["checkout", "seed", "CPU seconds", "steps", "score"], rows)
