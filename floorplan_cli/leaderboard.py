"""The commands that make results and check them: `bench suites`, `run`, `enter` and `verify`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from floorplan_cli.options import Jobs, Json, Moves, Samples, Scheduler
from floorplan_cli.output import (
    ILLEGAL,
    INTERRUPTED,
    Bar,
    figure,
    print_fields,
    print_json,
    print_table,
    tell,
)
from floorplan_env.files import as_path

if TYPE_CHECKING:
    from floorplan_bench.leaderboard.result import Entry, Result
    from floorplan_bench.leaderboard.suites import Suite

SuiteName = Annotated[
    str,
    Argument(
        metavar="SUITE",
        help="reference, tiers, expert, gsrc, mcnc, macros, proxy or goals; or one version of "
        "it, such as tiers-v1.",
    ),
]
Out = Annotated[Path, Option(help="The result to write: a .json or .json.gz file.")]


def suites(
    suite: Annotated[str | None, Argument(metavar="[SUITE]", help="List its designs.")] = None,
    as_json: Json = False,
) -> None:
    """List the leaderboard's suites, or the designs of one."""
    from dataclasses import asdict

    from floorplan_bench.leaderboard.suites import NAMES, suite_named

    if suite is None:
        described = [_described(suite_named(name)) for name in NAMES]
        if as_json:
            return print_json({"suites": described})
        header = ["suite", "about", "objective", "download", "cases", "seconds a case"]
        rows = (
            [
                f"{one['suite']}-v{one['suite_version']}",
                one["about"],
                one["objective"],
                "yes" if one["download"] else "no",
                str(one["cases"]),
                f"{one['seconds']:g}",
            ]
            for one in described
        )
        return print_table(header, rows, words=4)
    chosen = suite_named(suite)
    if as_json:
        return print_json(_described(chosen) | {"designs": list(map(asdict, chosen.problems))})
    seeds = ", ".join(map(str, chosen.seeds))
    print(f"{chosen.title}: {chosen.about}. By {chosen.objective}, seeds {seeds}.")
    print_table(
        ["design", "hash", "die", "best known", "area budget"],
        (
            [
                problem.name,
                problem.hash[:12],
                " x ".join(map(figure, problem.die)),
                *("-" if n is None else figure(n) for n in (problem.best, problem.area_budget)),
            ]
            for problem in chosen.problems
        ),
        words=2,
    )
    return None


def _described(suite: "Suite") -> dict[str, Any]:
    return {
        "suite": suite.name,
        "suite_version": suite.version,
        "about": suite.about,
        "objective": suite.objective,
        "download": suite.needs_download,
        "cases": len(suite.cases),
        "seeds": suite.seeds,
        "seconds": suite.seconds,
        "intent": suite.intent,
    }


def run(
    suite: SuiteName,
    agent: Annotated[
        str,
        Option(
            help="A built-in agent, a checkpoint or its folder, or module:callable. On goals, "
            "also planner or planner:learned."
        ),
    ],
    out: Out,
    name: Annotated[
        str | None, Option(help="The agent's name in reports.", show_default="--agent")
    ] = None,
    seconds: Annotated[
        float | None,
        Option(
            help="For each case. Reports mark more than the suite's.", show_default="the suite's"
        ),
    ] = None,
    moves: Moves = None,
    samples: Samples = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Run an agent on a suite. After a kill, the same command goes on where it stopped."""
    from floorplan_bench.leaderboard import run as runs
    from floorplan_bench.leaderboard.agent_spec import AgentSpec, budget_of
    from floorplan_bench.leaderboard.run import output_lock
    from floorplan_bench.leaderboard.suites import suite_named
    from floorplan_bench.leaderboard.workers import workers

    chosen = suite_named(suite)
    out = _destination(out)
    spec = AgentSpec.named(agent, budget_of(chosen, seconds, moves, samples))
    total = len(chosen.cases)
    reasons: set[str] = set()

    def progress(result: "Result", entries: list["Entry"]) -> None:
        for entry in entries:
            if entry.lost is not None and entry.lost not in reasons:
                reasons.add(entry.lost)
                tell(f"{entry.design} is lost: {entry.lost}")
        done = len(result.cases)
        legal = sum(bool(entry.legal) for entry in result.cases)
        bar.update(done / total, f"{done:,} of {total:,} cases, {legal:,} legal")

    try:
        with output_lock(out), workers(jobs, scheduler) as executor:
            spec = runs.with_agent_files(spec, executor)
            result = runs.begin(chosen, spec, name, out)
            if result.cases:
                tell(f"Going on from {len(result.cases):,} of {total:,} cases.")
            with Bar(chosen.title, logged=True) as bar:
                bar.update(len(result.cases) / total)
                result = runs.run(result, spec, out, executor, progress)
    except KeyboardInterrupt:
        tell("Interrupted. To go on, give the same command again.")
        raise typer.Exit(INTERRUPTED) from None
    _print_result(result, out, as_json)


def enter(
    suite: SuiteName,
    games: Annotated[list[Path], Argument(metavar="GAME...", help="Saved, finished games.")],
    out: Out,
    name: Annotated[
        str | None, Option(help="The name in reports.", show_default="the games' player")
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a result of saved games. A case that was not played is lost."""
    from floorplan_bench.leaderboard.games import result_of_games
    from floorplan_bench.leaderboard.result import write_result
    from floorplan_bench.leaderboard.run import output_lock
    from floorplan_bench.leaderboard.suites import suite_named

    out = _destination(out)
    paths = [as_path(game) for game in games]
    result = result_of_games(suite_named(suite), paths, name)
    with output_lock(out):
        write_result(result, out)
    _print_result(result, out, as_json)


def _destination(out: Path) -> Path:
    from floorplan_bench.leaderboard.result import check_replaceable

    out = as_path(out)
    check_replaceable(out)
    return out


def _print_result(result: "Result", out: Path, as_json: bool) -> None:
    from floorplan_bench.leaderboard.result import summary_of

    summary = summary_of(result)
    if as_json:
        return print_json(summary | {"file": str(out)})
    fields: dict[str, object] = {"suite": result.its_suite().title, "agent": result.agent}
    fields["legal"] = f"{summary['legal']:,} of {summary['cases']:,}"
    if "met" in summary:
        fields["goals met"] = f"{summary['met']:,} of {summary['cases']:,}"
    if reasons := Counter(entry.lost for entry in result.cases if entry.lost is not None):
        fields["lost"] = "; ".join(f"{n:,}: {why}" for why, n in reasons.most_common(3))
    fields |= {"mean score": f"{summary['mean_score']:.4f}", "file": out}
    return print_fields(fields)


def verify(
    results: Annotated[list[Path], Argument(metavar="RESULT...", help="Files from bench run.")],
    as_json: Json = False,
) -> None:
    """Regrade every case of a result with a plain checker. No submitted code is run."""
    from floorplan_bench.leaderboard import verification
    from floorplan_bench.leaderboard.result import read_result, summary_of

    verdicts = []
    for path, result in [(path, read_result(as_path(path))) for path in results]:
        checked = verification.verify(result)
        verdict = {"file": str(path), "verified": not checked.faults, "faults": checked.faults}
        if not checked.faults:
            verdict |= summary_of(checked.regraded())
        verdicts.append(verdict)
        if not as_json:
            _print_verdict(verdict, checked.suite.title)
    verified = all(verdict["verified"] for verdict in verdicts)
    if as_json:
        print_json({"verified": verified, "results": verdicts})
    if not verified:
        raise typer.Exit(ILLEGAL)


def _print_verdict(verdict: dict[str, Any], title: str) -> None:
    from floorplan_bench.leaderboard.verification import abridged

    faults = verdict["faults"]
    if faults:
        print_fields({verdict["file"]: f"REJECTED, with {len(faults):,} fault(s)"})
        for fault in abridged(faults):
            print_fields({"": fault})
        return
    print_fields(
        {
            verdict["file"]: f"verified: {verdict['agent']} on {title}, {verdict['legal']:,} of "
            f"{verdict['cases']:,} legal, mean score {verdict['mean_score']:.4f}; times are "
            "self-reported"
        }
    )
