"""The `bench` commands that measure speed and quality. The leaderboard's are in `leaderboard`."""

import os
import platform
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import floorplan_env as fe
from floorplan_bench import machine
from floorplan_cli.options import TIER_NAMES, Json, shaped
from floorplan_cli.output import Bar, print_json, print_table, tell
from floorplan_env.errors import InputError, check_choice, needs_extra
from floorplan_env.limits import checked_float, checked_int
from floorplan_env.loading import Shaping
from floorplan_env.model.design import VIEWS
from floorplan_env.model.tiers import TIERS
from floorplan_env.server.settings import ServerSettings

if TYPE_CHECKING:
    from floorplan_bench.speed.timing import Measure

PEER_DESIGN = "reduced:ibm01"
GENERATED_DESIGN = "chip:0:246"  # of the same size, for when the public files are not at hand
TOPICS = ("stepping", "annealing", "proxy", "training", "exact")
ACTION_TOPICS = ("replay", "short-list", "refine")


def _checked_rounds(rounds: int) -> int:
    return checked_int("rounds", rounds, 1, 10_000)


Rounds = Annotated[int, Option(help="How often each thing is timed.", callback=_checked_rounds)]
Tilos = Annotated[
    Path | None, Option(help="A checkout of TILOS MacroPlacement, whose evaluator to run.")
]


@shaped
def speed(
    shaping: Shaping,
    design: Annotated[
        str | None,
        Option(
            help="The design to step, at grid 224 and in exact coordinates.",
            show_default=f"{PEER_DESIGN}, beside a peer or with $FLOORPLAN_DATA",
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
    rounds: Rounds = 15,
    cold: Annotated[bool, Option("--cold", help="Also time a first compilation.")] = False,
    as_json: Json = False,
) -> None:
    """Time stepping, annealing, the proxy cost and training, beside peers. Run nothing else.

    The topic `stepping` is the grid, and `exact` is Design-v1 and Refine-v0.
    """
    from floorplan_bench.speed import annealing, proxy

    for topic in only or ():
        check_choice("only", topic, TOPICS)
    given = {"MaskPlace": maskplace, "EfficientPlace": efficientplace}
    checkouts = {name: path for name, path in given.items() if path}
    topics = only or TOPICS
    if design is None and (checkouts or shaping or "FLOORPLAN_DATA" in os.environ):
        design = PEER_DESIGN
    parts = _stepping(design, shaping, checkouts, cold) if "stepping" in topics else []
    if "exact" in topics:
        parts += _exact(fe.load_design(design or GENERATED_DESIGN, **shaping), checkouts)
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

    _print_measures(results, rounds, as_json)
    if not (checkouts or tilos):
        tell("To measure beside the peers, give --maskplace, --efficientplace and --tilos.")


def _stepping(
    design: str | None, shaping: Shaping, checkouts: dict[str, Path], cold: bool
) -> list[Callable[[int], list["Measure"]]]:
    from floorplan_bench.speed import stepping

    parts: list[Callable[[int], list[Measure]]] = []
    if design is not None:  # first, so that a wrong path is told at once
        loaded = fe.load_design(design, **shaping)
        parts.append(partial(stepping.beside_peers, design=loaded, checkouts=checkouts))
    parts += [stepping.hard, stepping.tenfold, stepping.threads, stepping.warm_start]
    if cold:
        parts.append(lambda _: stepping.cold_start())
    return parts


def _exact(design: fe.Design, checkouts: dict[str, Path]) -> list[Callable[[int], list["Measure"]]]:
    from floorplan_bench.speed import exact

    return [
        partial(exact.steps, design=design, checkouts=checkouts),
        partial(exact.netlist, design=design),
        *(partial(exact.mixed_batch, design=design, policy=one) for one in exact.BATCH_POLICIES),
        exact.generating,
        exact.scaling,
    ]


def proxy(
    tilos: Tilos = None,
    rounds: Rounds = 5,
    as_json: Json = False,
) -> None:
    """Time the proxy cost and the cluster placer on ct:ariane133. Run nothing else."""
    from floorplan_bench.speed.proxy import measure

    results, terms = measure(rounds, tilos)
    _print_measures(results, rounds, as_json, terms=terms)
    if not as_json:
        rows = ([name, *(f"{term:.6f}" for term in own)] for name, own in terms.items())
        print()
        print_table(["evaluator", "wirelength", "density", "congestion"], rows)
    if not tilos:
        tell("To measure beside the TILOS evaluator, give --tilos.")


def timing(
    rounds: Rounds = 15,
    as_json: Json = False,
) -> None:
    """Time the static timing of 1,000 macros, soc:0:1000. Run nothing else."""
    from floorplan_bench.speed.slack import measure

    _print_measures(measure(rounds), rounds, as_json)


def _print_measures(results: list["Measure"], rounds: int, as_json: bool, **more: object) -> None:
    if as_json:
        figures = {measure.key: measure.summary() for measure in results}
        where = {"platform": platform.platform(), **machine.hardware()}
        print_json(
            {**where, "versions": machine.versions(), "rounds": rounds, "measures": figures} | more
        )
    else:
        print_table(["measure", "median", "range"], map(_measure_row, results))


def _measure_row(measure: "Measure") -> list[str]:
    def shown(value: float) -> str:
        return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.2f}"

    unit = measure.unit if measure.unit == "x" else f" {measure.unit}"
    return [
        measure.label,
        shown(measure.median) + unit,
        f"{shown(min(measure.samples))} to {shown(max(measure.samples))}",
    ]


@shaped
def frames(
    shaping: Shaping,
    design: Annotated[str, Option(help="The design to look at.")] = "expert:7:300",
    rounds: Annotated[int, Option(help="Sweeps of 120 frames.", callback=_checked_rounds)] = 5,
    as_json: Json = False,
) -> None:
    """Time the frames of `play` while it zooms and pans. Run nothing else."""
    with redirect_stdout(None):  # pygame greets on import
        from floorplan_bench.speed.frames import measure

    results, window = measure(design, shaping, rounds)
    _print_measures(results, rounds, as_json, window=window)
    if not as_json:
        tell("In a window of {width} x {height}, on SDL's {driver} driver.".format(**window))


def bench_serve(
    tier: Annotated[str, Option(help=f"The tier to play: {TIER_NAMES}.")] = "hard",
    clients: Annotated[int, Option(help="How many play at once.")] = ServerSettings.clients,
    rounds: Annotated[int, Option(help="Turns for each kind of design.")] = 5,
    seconds: Annotated[float, Option(help="The length of a turn.")] = 3,
    episodes: Annotated[
        int, Option(help="Also follow the server's memory over so many, such as 100000.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Measure a server of its own under many clients. Run nothing else."""
    check_choice("--tier", tier, TIERS)
    ServerSettings(clients=clients)
    checked_int("--rounds", rounds, 1, 10_000)
    checked_float("--seconds", seconds, 0.01)
    checked_int("--episodes", episodes, 0, 10**9)
    with needs_extra("openenv"):
        import openenv  # noqa: F401

        from floorplan_bench.speed import load

    with load.server(clients) as (url, process), Bar("measuring") as bar:
        pool = load.ClientPool(url, tier, clients)
        measures = load.speed(pool, rounds, seconds, bar.update)
        if episodes:
            measures += load.memory(pool, process.pid, episodes, bar.update)
    _print_measures(measures, rounds, as_json, tier=tier, clients=clients)


def intent(
    rounds: Rounds = 400,
    as_json: Json = False,
) -> None:
    """Time the pinning of a store's unchanged head, beside a Hard episode. Run nothing else."""
    from floorplan_bench.speed.pinning import measure

    _print_measures(measure(rounds), rounds, as_json)


def reading(
    cells: Annotated[
        int, Option(help="Cells in the small set. The large one has ten times as many.")
    ] = 200_000,
    view: Annotated[
        str | None, Option(help="clustered, macros or maskplace.", show_default="the first two")
    ] = None,
    rounds: Annotated[int, Option(help="Reads of each set, of which the quickest counts.")] = 1,
    as_json: Json = False,
) -> None:
    """Generate two Bookshelf placement sets, and compare the time and memory to read them."""
    from floorplan_bench.reading import GROWTH, ReadingCost, growth, measure

    cells = checked_int("cells", cells, 100, 400_000)
    rounds = checked_int("rounds", rounds, 1, 100)
    if view is not None:
        check_choice("view", view, VIEWS)
    views = [view] if view else ["clustered", "macros"]
    readings: list[ReadingCost] = []
    with Bar("reading") as bar:
        bar.update(0)
        for size in (cells, GROWTH * cells):
            for result in measure(size, views, rounds):
                readings.append(result)
                bar.update(sum(r.cells for r in readings) / ((1 + GROWTH) * cells * len(views)))

    pairs = {name: [r for r in readings if r.view == name] for name in views}
    ratios = {name: growth(*pair) for name, pair in pairs.items()}
    if as_json:
        named = {name: ratio._asdict() for name, ratio in ratios.items()}
        print_json({"readings": [r._asdict() for r in readings], "ratios": named})
        return
    rows = []
    for name, pair in pairs.items():
        for read in pair:
            seconds = f"{read.seconds:.2f} s"
            rows.append(
                [name, f"{read.cells:,}", _mib(read.file_bytes), seconds, _mib(read.memory_bytes)]
            )
        figures = (f"{ratio:.1f}x" if ratio else "" for ratio in ratios[name])
        rows.append(["  ratio", f"{GROWTH}x", "", *figures])
    print_table(["view", "cells", "files", "time", "memory"], rows)


def _mib(size: int) -> str:
    return f"{size / 2**20:,.0f} MiB"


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
    cases = [case for case in quality.CASES if match in case.name]
    if not cases:
        raise InputError(f"no case has {match!r} in its name; try one such as gsrc or soc")
    if data:
        os.environ["FLOORPLAN_DATA"] = str(data)  # where the catalogue looks before it downloads
    timing = quality.time_per_move() if scaling else None
    results = []
    for case in cases:
        results.append(quality.run_case(case, seeds))
        tell("  ".join(_case_row(results[-1])))
    if as_json:
        print_json({"seeds": seeds, "cases": results, "microseconds_per_move": timing})
        return
    print_table(["case", "legal", "median", "best", "worst"], map(_case_row, results))
    for result in results:
        if rivals := result.get("rivals"):
            slacks = ", ".join(f"{name} {slack:.0f} ps" for name, slack in rivals.items())
            print(f"Worst slack on {result['case']}: {slacks}.")
    if timing:
        print(
            f"\nA move takes {timing['300']:.2f} us at 300 macros and {timing['3000']:.2f} us at "
            f"3,000: {timing['ratio']:.2f}x, where n log n is {timing['n_log_n']:.1f}x."
        )


def _case_row(result: dict[str, Any]) -> list[str]:
    from floorplan_bench.report.figures import SCORINGS

    shown = SCORINGS[result["objective"]].value_format.format
    values = result["values"]
    return [
        result["case"],
        f"{result['legal']} of {len(values)}",
        *map(shown, (result["median"], values[0], values[-1])),
    ]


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
    print_table(header, (_policy_row(row, episodes) for row in rows))


def _policy_row(row: dict[str, Any], episodes: int) -> list[str]:
    compared = row["agent"] != "greedy"
    return [
        row["tier"],
        row["agent"],
        f"{row['legal']:,} of {episodes:,}",
        f"{row['mean_score']:.4f}",
        f"{row['lead']:.4f} +/- {row['margin']:.4f}" if compared else "-",
        f"{row['gap_closed']:.0%}" if compared and row["gap_closed"] is not None else "-",
    ]


def actions(
    only: Annotated[
        list[str] | None,
        Option(metavar="|".join(ACTION_TOPICS), help="Measure only this. Repeat it for several."),
    ] = None,
    designs: Annotated[
        list[str] | None,
        Option(
            "--design",
            help="Replay and refine this one. Repeat it for several.",
            show_default="the GSRC, MCNC and reduced designs",
        ),
    ] = None,
    episodes: Annotated[int, Option(help="Hard designs, from seed 1,000,000.")] = 100,
    moves: Annotated[int, Option(help="The annealer's moves for each design.")] = 2_000_000,
    steps: Annotated[int, Option(help="The steps of each refinement.")] = 20_000,
    as_json: Json = False,
) -> None:
    """Replay annealed placements in Design-v1, and measure what Refine-v0's rule gains.

    `replay` plays them in exact mode, and `short-list` plays those of Hard from the short list in
    each order. `refine` takes random actions, and keeps those that shorten the wires. No figure
    depends on the machine's speed.
    """
    from floorplan_bench import actions as bench

    for topic in only or ():
        check_choice("only", topic, ACTION_TOPICS)
    checked_int("episodes", episodes, 1, 1_000_000)
    checked_int("moves", moves, 1, 10**12)
    checked_int("steps", steps, 1, 10**7)
    topics = only or ACTION_TOPICS

    @cache
    def annealed(name: str) -> fe.Placement:
        tell(f"Annealing {name}.")
        return bench.annealed(name, moves)

    tables: dict[str, list[Any]] = {}
    if "replay" in topics:
        tables["replay"] = [
            bench.replay(name, annealed(name)) for name in designs or bench.REPLAYED
        ]
    if "short-list" in topics:
        tell(f"Annealing {episodes:,} Hard designs.")
        tables["short-list"] = list(bench.listed_shares(bench.annealed_hard(episodes, moves)))
    if "refine" in topics:
        tables["refine"] = [
            row
            for name in designs or bench.REFINED
            for row in bench.refinements(name, annealed(name), steps)
        ]
    if as_json:
        results = {topic: [row._asdict() for row in rows] for topic, rows in tables.items()}
        print_json({"episodes": episodes, "moves": moves, "steps": steps, **results})
        return
    for rows in tables.values():
        header = [field.replace("_", " ") for field in rows[0]._fields]
        print_table(header, (list(map(_action_cell, row._fields, row)) for row in rows))
        print()


def _action_cell(field: str, value: str | bool | float) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    return format(value, {"hpwl": ",.0f", "hpwl_error": ".4%"}.get(field, ".1%"))


def planner(
    designs: Annotated[int, Option(help="How many unseen soc designs, of each size.")] = 12,
    faults: Annotated[bool, Option(help="Also run with a tool that fails at random.")] = True,
    seeds: Annotated[int, Option(help="Runs of each case of the planning suite; 0 for none.")] = 3,
    drawn: Annotated[int, Option(help="Goals that are drawn as in training, from new seeds.")] = 0,
    as_json: Json = False,
) -> None:
    """Compare the planner's policies, a random inner one and flat annealing. Run nothing else."""
    from floorplan_bench.planning import measure

    designs = checked_int("designs", designs, 1, 10_000)
    seeds = checked_int("seeds", seeds, 0, 1_000)
    drawn = checked_int("drawn", drawn, 0, 100_000)
    with Bar("planning", logged=True) as bar:
        found: Any = measure(designs, faults, seeds, drawn, bar.update)
    if as_json:
        print_json(found)
        return
    header = ["run", "met", "broke a constraint", "recovered", "failed", "faults", "median slack"]
    rows = (
        [
            name,
            f"{one['met']} of {one['runs']}",
            *(str(one[key]) for key in ("broken", "recovered", "failed", "faults")),
            f"{one['median_slack_ps']:+.1f} ps",
            *(f"{one[key]:.2f} s" for key in ("median_seconds", "most_seconds")),
            f"{one['overhead_ms']:.0f} ms, {one['overhead']:.1%}" if one["overhead"] else "",
        ]
        for name, one in found["results"].items()
    )
    print_table([*header, "median", "longest", "overhead"], rows)
    for name, (lead, low, high) in found["leads"].items():
        print(
            f"{name} meets {lead:.1f} points fewer of the goals than learned, with a 95% interval "
            f"of {low:+.1f} to {high:+.1f}."
        )
