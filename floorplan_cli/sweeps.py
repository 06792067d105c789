"""The `bench sweep` command."""

import statistics
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from floorplan_cli.options import Jobs, Json, Scheduler, TaskName
from floorplan_cli.output import INTERRUPTED, Bar, print_json, print_table, tell
from floorplan_cli.shaping import shaped
from floorplan_env.files import as_path
from floorplan_env.limits import checked_int
from floorplan_env.loading import Shaping


@shaped
def sweep(
    task: TaskName,
    shaping: Shaping,
    out: Annotated[Path, Option(help="The folder for the runs: seed-0, seed-1 and so on.")],
    seeds: Annotated[int, Option(help="How many runs. Their seeds count up from 0.")] = 5,
    config: Annotated[Path | None, Option(help="A TOML file of settings, as for train.")] = None,
    steps: Annotated[
        int | None, Option(help="For each run.", show_default="1,000,000 without --seconds")
    ] = None,
    seconds: Annotated[float | None, Option(help="For each run.")] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Train under several seeds. After a kill, the same command trains those that are missing."""
    from floorplan_bench.leaderboard.run import output_lock
    from floorplan_bench.leaderboard.sweep import Sweep
    from floorplan_bench.leaderboard.workers import workers

    seeds = checked_int("seeds", seeds, 1, 10_000)
    intent = shaping.pop("intent", None)
    flags = {"steps": steps, "seconds": seconds, **shaping}
    planned = Sweep.of(task, as_path(out), config and as_path(config), flags, intent)
    try:
        with (
            output_lock(planned.out),
            workers(jobs, scheduler) as executor,
            Bar("training", logged=True) as bar,
        ):
            done = planned.finished(seeds)
            if done:
                tell(f"Going on from {len(done):,} of {seeds:,} runs.")
            bar.update(len(done) / seeds)
            for seed, summary in planned.train(set(range(seeds)) - done.keys(), executor):
                done[seed] = summary
                bar.update(len(done) / seeds, f"{len(done):,} of {seeds:,} runs")
    except KeyboardInterrupt:
        tell("Interrupted. To go on, give the same command again.")
        raise typer.Exit(INTERRUPTED) from None
    runs = [
        {**done[seed], "seed": seed, "folder": str(planned.folder(seed))} for seed in sorted(done)
    ]
    scores = [run["mean_score"] for run in runs]
    mean = statistics.fmean(scores)
    spread = statistics.stdev(scores) if seeds > 1 else None
    if as_json:
        print_json({"mean_score": mean, "score_standard_deviation": spread, "runs": runs})
        return
    print_table(
        ["run", "steps", "legal", "mean score"],
        (
            [r["folder"], f"{r['steps']:,}", f"{r['legal_rate']:.0%}", f"{r['mean_score']:.4f}"]
            for r in runs
        ),
    )
    if spread is not None:
        print(f"\nmean {mean:.4f}, standard deviation {spread:.4f}")
