"""The `bench speed`, `bench proxy` and `bench timing` commands."""

import os
import platform
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import floorplan_env as fe
from floorplan_bench import machine
from floorplan_cli.options import Json
from floorplan_cli.output import Bar, print_json, print_table, tell
from floorplan_cli.shaping import shaped
from floorplan_env.errors import InputError, check_choice
from floorplan_env.limits import checked_int
from floorplan_env.loading import Shaping

if TYPE_CHECKING:
    from floorplan_bench.speed.timing import Measure

PEER_DESIGN = "peers/ibm01-macros.json"
TOPICS = ("stepping", "annealing", "proxy", "training")

Tilos = Annotated[
    Path | None, Option(help="A checkout of TILOS MacroPlacement, whose evaluator to run.")
]


@shaped
def speed(
    shaping: Shaping,
    design: Annotated[
        str | None,
        Option(
            help="The design to step at grid 224.", show_default=f"$FLOORPLAN_DATA/{PEER_DESIGN}"
        ),
    ] = None,
    maskplace: Annotated[Path | None, Option(help="A checkout of MaskPlace, to run.")] = None,
    efficientplace: Annotated[
        Path | None, Option(help="A checkout of EfficientPlace, to run.")
    ] = None,
    tilos: Tilos = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="|".join(TOPICS), help="Measure only this. Repeat it for several."),
    ] = None,
    rounds: Annotated[int, Option(help="How often each thing is timed.")] = 15,
    cold: Annotated[bool, Option("--cold", help="Also time a first compilation.")] = False,
    as_json: Json = False,
) -> None:
    """Time stepping, annealing, the proxy cost and training, beside peers. Run nothing else."""
    from floorplan_bench.speed import annealing, proxy

    rounds = checked_int("rounds", rounds, 1, 10_000)
    for topic in only or ():
        check_choice("only", topic, TOPICS)
    given = {"MaskPlace": maskplace, "EfficientPlace": efficientplace}
    checkouts = {name: path for name, path in given.items() if path}
    topics = only or TOPICS
    parts = _stepping(design, shaping, checkouts, cold) if "stepping" in topics else []
    if "annealing" in topics:
        parts.append(annealing.measure)
    if "proxy" in topics:
        parts.append(proxy.tenfold)
        if tilos:
            parts.append(lambda rounds: proxy.measure(min(rounds, 5), tilos)[0])
    if "training" in topics and (only or find_spec("sb3_contrib")):
        from floorplan_bench.speed import training

        parts.append(training.measure)
    elif "training" in topics:
        tell("Training is left out, as it needs the train extra.")

    results: list[Measure] = []
    with Bar("measuring") as bar:
        for done, part in enumerate(parts):
            bar.update(done / len(parts))
            results += part(rounds)

    report_measures(results, rounds, as_json)
    if not (checkouts or tilos):
        tell("To measure beside the peers, give --maskplace, --efficientplace and --tilos.")


def _stepping(
    design: str | None, shaping: Shaping, checkouts: dict[str, Path], cold: bool
) -> list[Callable[[int], list["Measure"]]]:
    from floorplan_bench.speed import stepping

    if design is None and "FLOORPLAN_DATA" in os.environ:
        design = str(Path(os.environ["FLOORPLAN_DATA"], PEER_DESIGN))
    parts: list[Callable[[int], list[Measure]]] = []
    if design is not None:  # first, so that a wrong path is told at once
        loaded = fe.load_design(design, **shaping)
        parts.append(partial(stepping.beside_peers, design=loaded, checkouts=checkouts))
    elif checkouts or shaping:
        raise InputError("these options need a design; give --design, or set FLOORPLAN_DATA")
    parts += [stepping.hard, stepping.tenfold, stepping.threads, stepping.warm_start]
    if cold:
        parts.append(lambda _: stepping.cold_start())
    return parts


def proxy(
    tilos: Tilos = None,
    rounds: Annotated[int, Option(help="How often each thing is timed.")] = 5,
    as_json: Json = False,
) -> None:
    """Time the proxy cost and the cluster placer on ct:ariane133. Run nothing else."""
    from floorplan_bench.speed.proxy import measure

    results, terms = measure(checked_int("rounds", rounds, 1, 10_000), tilos)
    report_measures(results, rounds, as_json, terms=terms)
    if not as_json:
        rows = ([name, *(f"{term:.6f}" for term in own)] for name, own in terms.items())
        print()
        print_table(["evaluator", "wirelength", "density", "congestion"], rows)
    if not tilos:
        tell("To measure beside the TILOS evaluator, give --tilos.")


def timing(
    rounds: Annotated[int, Option(help="How often each thing is timed.")] = 15,
    as_json: Json = False,
) -> None:
    """Time the static timing of 1,000 macros, soc:0:1000. Run nothing else."""
    from floorplan_bench.speed.slack import measure

    report_measures(measure(checked_int("rounds", rounds, 1, 10_000)), rounds, as_json)


def report_measures(results: list["Measure"], rounds: int, as_json: bool, **more: object) -> None:
    if as_json:
        figures = {measure.key: measure.summary() for measure in results}
        where = {"platform": platform.platform(), **machine.hardware()}
        print_json(
            {**where, "versions": machine.versions(), "rounds": rounds, "measures": figures} | more
        )
    else:
        print_table(["measure", "median", "range"], map(_row, results))


def _row(measure: "Measure") -> list[str]:
    def shown(value: float) -> str:
        return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.2f}"

    unit = measure.unit if measure.unit == "x" else f" {measure.unit}"
    return [
        measure.label,
        shown(measure.median) + unit,
        f"{shown(min(measure.samples))} to {shown(max(measure.samples))}",
    ]
