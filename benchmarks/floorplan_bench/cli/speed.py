"""The `bench speed`, `bench proxy` and `bench timing` commands."""

import os
import platform
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import floorplan_env as fe
from floorplan_bench.cli.options import Json
from floorplan_bench.cli.output import Bar, print_json, print_table, tell
from floorplan_bench.cli.shaping import shaped
from floorplan_env.errors import InputError
from floorplan_env.limits import whole
from floorplan_env.loading import Shaping

if TYPE_CHECKING:
    from floorplan_bench.speed.timing import Measure

PEER_DESIGN = "peers/ibm01-macros.json"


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
    rounds: Annotated[int, Option(help="Turns for each contestant.")] = 15,
    cold: Annotated[bool, Option("--cold", help="Also time a first compilation.")] = False,
    as_json: Json = False,
) -> None:
    """Measure the environments beside NumPy's fill, CartPole and peers. Run nothing else."""
    from floorplan_bench.speed import measures

    rounds = whole("rounds", rounds, 1, 10_000)
    given = {"MaskPlace": maskplace, "EfficientPlace": efficientplace}
    checkouts = {name: path for name, path in given.items() if path}
    if design is None and "FLOORPLAN_DATA" in os.environ:
        design = str(Path(os.environ["FLOORPLAN_DATA"], PEER_DESIGN))
    parts = [partial(f, rounds) for f in (measures.hard, measures.threads, measures.warm_start)]
    if design is not None:  # first, so that a wrong path is told at once
        loaded = fe.load_design(design, **shaping)
        parts.insert(0, partial(measures.beside_peers, rounds, loaded, checkouts))
    elif checkouts or shaping:
        raise InputError("these options need a design; give --design, or set FLOORPLAN_DATA")
    if cold:
        parts.append(partial(measures.cold_start))

    results: list[Measure] = []
    with Bar("measuring") as bar:
        for done, part in enumerate(parts):
            bar.update(done / len(parts))
            results += part()

    report_measures(results, rounds, as_json)
    if not checkouts:
        tell("To measure beside the peers, give --maskplace and --efficientplace.")


def proxy(
    tilos: Annotated[
        Path | None, Option(help="A checkout of TILOS MacroPlacement, whose evaluator to run.")
    ] = None,
    rounds: Annotated[int, Option(help="Turns for each contestant.")] = 5,
    as_json: Json = False,
) -> None:
    """Time the proxy cost and the cluster placer on ct:ariane133. Run nothing else."""
    from floorplan_bench.speed.proxy import measure

    results, terms = measure(whole("rounds", rounds, 1, 10_000), tilos)
    report_measures(results, rounds, as_json, terms=terms)
    if not as_json:
        rows = ([name, *(f"{term:.6f}" for term in own)] for name, own in terms.items())
        print()
        print_table(["evaluator", "wirelength", "density", "congestion"], rows)
    if not tilos:
        tell("To measure beside the TILOS evaluator, give --tilos.")


def timing(
    rounds: Annotated[int, Option(help="Turns for each contestant.")] = 15, as_json: Json = False
) -> None:
    """Time the static timing of 1,000 macros, soc:0:1000. Run nothing else."""
    from floorplan_bench.speed.slack import measure

    report_measures(measure(whole("rounds", rounds, 1, 10_000)), rounds, as_json)


def report_measures(results: list["Measure"], rounds: int, as_json: bool, **more: object) -> None:
    machine = {"platform": platform.platform(), "cores": os.cpu_count()}
    versions = {name: version(name) for name in ("floorplan-env", "gymnasium", "numba", "numpy")}
    if as_json:
        figures = {measure.key: measure.summary() for measure in results}
        print_json({**machine, "versions": versions, "rounds": rounds, "measures": figures} | more)
    else:
        print_table(["measure", "median", "range", "target", "met"], map(_row, results))


def _row(measure: "Measure") -> list[str]:
    def shown(value: float) -> str:
        return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.2f}"

    unit = measure.unit if measure.unit == "x" else f" {measure.unit}"
    bounds = {"at least": measure.at_least, "at most": measure.at_most}
    return [
        measure.label,
        shown(measure.median) + unit,
        f"{shown(min(measure.samples))} to {shown(max(measure.samples))}",
        "".join(f"{words} {bound:g}{unit}" for words, bound in bounds.items() if bound),
        {True: "yes", False: "NO", None: ""}[measure.met],
    ]
