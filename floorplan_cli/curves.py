"""`bench curves`: the reference learning curves of Stable-Baselines3."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

from typer import Option

from floorplan_bench import machine
from floorplan_cli.options import Json, check_png
from floorplan_cli.output import Bar, print_json, print_table, tell
from floorplan_env.errors import check_choice
from floorplan_env.files import write_atomically
from floorplan_env.limits import checked_int

if TYPE_CHECKING:
    from floorplan_bench.curves import Curves, Score

_LIBRARIES = ("stable-baselines3", "sb3-contrib", "torch")


def curves(
    out: Annotated[Path, Option(help="The picture to write, a PNG.")] = Path("curves.png"),
    only: Annotated[
        list[str] | None,
        Option(
            metavar="continuous|candidates|refine", help="Run only this. Repeat it for several."
        ),
    ] = None,
    seeds: Annotated[int, Option(help="Training runs of each experiment.")] = 3,
    steps: Annotated[
        int, Option(help="Steps of each run, rounded up to rollouts of 2,048.")
    ] = 102_400,
    as_json: Json = False,
) -> None:
    """Draw learning curves of stock PPO and MaskablePPO. It takes about seven minutes.

    They learn the HPWL with 16 environments, n_steps=128 and batch_size=256.
    All else is Stable-Baselines3's default. A point is the mean of 64 episodes.
    --json prints every point, and each experiment's settings.
    """
    checked_int("--seeds", seeds, 1, 1_000)
    checked_int("--steps", steps, 1, 10**12)
    check_png(out)
    from floorplan_bench.curves import EXPERIMENTS, as_document, measure, plot

    for name in only or ():
        check_choice("--only", name, EXPERIMENTS)
    results: dict[str, Curves] = {}
    for name in dict.fromkeys(only or EXPERIMENTS):
        with Bar(name, logged=True) as bar:
            results[name] = measure(EXPERIMENTS[name], seeds, steps, bar.update)
        write_atomically(out, plot(list(results.values())))  # so an interruption keeps these
    tell(f"Wrote {out}.")
    if as_json:
        versions = machine.versions() | {name: version(name) for name in _LIBRARIES}
        documents = {name: as_document(one) for name, one in results.items()}
        print_json({**machine.hardware(), "versions": versions, "experiments": documents})
        return
    header = ["experiment", "agent", "HPWL over the annealer's", "range of seeds", "legal"]
    print_table(header, ([name, *row] for name, one in results.items() for row in _rows(one)), 2)


def _rows(result: "Curves") -> Iterator[list[str]]:
    """The baselines, and the models as they are after their last steps."""
    for name, score in result.baselines.items():
        yield _row(name, [score])
    algorithm = result.experiment.algorithm.__name__
    yield _row(f"{algorithm}, sampled", [run[-1].sampled for run in result.runs])
    yield _row(f"{algorithm}, deterministic", [run[-1].deterministic for run in result.runs])


def _row(agent: str, scores: Sequence["Score"]) -> list[str]:
    lengths = [score.hpwl for score in scores]
    spread = f"{min(lengths):.3f} to {max(lengths):.3f}" if len(scores) > 1 else ""
    return [agent, f"{fmean(lengths):.3f}", spread, f"{fmean(one.legal for one in scores):.0%}"]
