"""The leaderboard's `bench` commands: `suites`, `run`, `enter`, `verify`, `report` and `sweep`."""

import statistics
import sys
import textwrap
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from floorplan_cli.options import Jobs, Json, Moves, Samples, Scheduler, TaskName, shaped
from floorplan_cli.output import (
    FAILED,
    Bar,
    figure,
    print_fields,
    print_json,
    print_table,
    resumable,
    tell,
)
from floorplan_env.files import as_path
from floorplan_env.limits import checked_int
from floorplan_env.loading import Shaping

if TYPE_CHECKING:
    from floorplan_bench.leaderboard.result import Entry, Result
    from floorplan_bench.leaderboard.suites import Suite
    from floorplan_bench.report.standings import Report
    from floorplan_bench.report.tables import Table

SuiteName = Annotated[
    str,
    Argument(
        metavar="SUITE",
        help="One that bench suites lists, such as tiers or gsrc; one version of it, such as "
        "tiers-v1; or one tier of it, such as tiers:hard.",
    ),
]
Out = Annotated[Path, Option(help="The result to write: a .json or .json.gz file.")]


def suites(
    suite: Annotated[str | None, Argument(metavar="[SUITE]", help="List its designs.")] = None,
    as_json: Json = False,
) -> None:
    """List the leaderboard's suites, or the designs of one."""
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
        designs = [asdict(one) | {"checksums": dict(one.checksums)} for one in chosen.problems]
        return print_json(_described(chosen) | {"designs": designs})
    seeds = ", ".join(map(str, chosen.seeds))
    print(f"{chosen.title}: {chosen.about}. By {chosen.objective}, seeds {seeds}.")
    print_table(
        ["design", "hash", "die", "best known", "budget"],
        (
            [
                problem.name,
                problem.hash[:12] if problem.hash else "of its files",
                " x ".join(map(figure, problem.die)) if problem.die else "-",
                "-" if problem.best is None else figure(problem.best),
                ", ".join(f"{name} {figure(most)}" for name, most in problem.limits.items()) or "-",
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
        "tier": suite.tier,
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
            help="A built-in agent, a checkpoint or its folder, or module:callable. On goals and "
            "planning, also planner, planner:POLICY or planner:OPTION."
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
    """Run an agent on a suite. After a kill, the same command goes on where it stopped.

    Its JSON has `suite`, `suite_version`, `tier`, `agent`, `mean_score`,
    `file`, `cases`, `legal`, `lost`, and with goals `met`. So has that of
    `bench enter`.
    """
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

    with resumable(), output_lock(out), workers(jobs, scheduler) as executor:
        spec = runs.with_agent_files(spec, executor)
        result = runs.begin(chosen, spec, name, out)
        if result.cases:
            tell(f"Going on from {len(result.cases):,} of {total:,} cases.")
        with Bar(chosen.title, logged=True) as bar:
            bar.count(len(result.cases), total)
            result = runs.run(result, spec, out, executor, progress)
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
    label, value = _overall(summary)
    return print_fields(fields | {label: value, "file": out})


def _overall(summary: dict[str, Any]) -> tuple[str, str]:
    key = "weighted_cost" if "weighted_cost" in summary else "mean_score"
    return key.replace("_", " "), f"{summary[key]:.4f}"


def verify(
    results: Annotated[list[Path], Argument(metavar="RESULT...", help="Files from bench run.")],
    as_json: Json = False,
) -> None:
    """Regrade every case of a result with a plain checker. No submitted code is run.

    Its JSON has `verified`, and `results`, each with its `file`, `verified` and
    `faults`.
    """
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
        raise typer.Exit(FAILED)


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
            f"{verdict['cases']:,} legal, {' '.join(_overall(verdict))}; times are self-reported"
        }
    )


PROSE_WIDTH = 80


def report(
    results: Annotated[
        list[Path] | None,
        Argument(
            metavar="RESULT...",
            help="Your files from bench run or enter, which are marked, or folders of anyone's.",
        ),
    ] = None,
    baselines: Annotated[
        bool,
        Option(
            "--baselines",
            help="Add the built-in agents: on the results' suites and any --suite, or else on "
            "all that need no download.",
        ),
    ] = False,
    suite: Annotated[
        list[str] | None,
        Option(help="Show this suite's published figures, even with no result. May be repeated."),
    ] = None,
    out: Annotated[
        list[Path] | None, Option(help="A .md, .csv or .html file to write. May be repeated.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Regrade results and rank them, legal ones first."""
    from floorplan_bench.leaderboard.suites import suite_named
    from floorplan_bench.report.files import check_report_path, save_report
    from floorplan_bench.report.standings import report_of, summary_of

    paths = [as_path(path) for path in out or ()]
    for path in paths:
        check_report_path(path)
    shown = [suite_named(title) for title in suite or ()]
    made = report_of([as_path(path) for path in results or ()], baselines, shown)
    for board in made.boards:
        if baselines and not any(standing.source.baseline for standing in board.standings):
            tell(f"warning: {board.suite.title} has no baselines")
    for path in paths:
        save_report(made, path)
    if as_json:
        print_json(summary_of(made))
    else:
        _print_report(made)
    if made.rejected:
        raise typer.Exit(FAILED)


def _print_report(made: "Report") -> None:
    from floorplan_bench.report.tables import PREFACE, about, rejections, tables_of

    print(textwrap.fill(PREFACE, PROSE_WIDTH))
    for board in made.boards:
        ranking, *others = tables_of(board)
        title = textwrap.fill(f"{board.suite.title}  {about(board.suite)}", PROSE_WIDTH)
        for table in ranking._replace(title=title), *others:
            _print_report_table(table)
    if made.rejected:
        _print_report_table(rejections(made.rejected))


def _print_report_table(table: "Table") -> None:
    print(f"\n{table.title}")
    header = table.header
    if table.rows and sys.stdout.isatty():  # titles give way, so that no figure is folded
        widths = [max(8, *map(len, column)) for column in zip(*table.rows, strict=True)]
        pairs = zip(header, widths, strict=True)
        header = [textwrap.fill(title, width, break_long_words=False) for title, width in pairs]
    if table.rows:
        print_table(header, table.rows, table.words)
    for note in table.notes:
        print(textwrap.fill(note, PROSE_WIDTH, break_on_hyphens=False))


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
    """Train under several seeds. After a kill, the same command trains those that are missing.

    Its JSON has `mean_score`, `score_standard_deviation` and `runs`.
    """
    from floorplan_bench.leaderboard.run import output_lock
    from floorplan_bench.leaderboard.sweep import Sweep
    from floorplan_bench.leaderboard.workers import workers

    seeds = checked_int("seeds", seeds, 1, 10_000)
    intent = shaping.pop("intent", None)
    flags = {"steps": steps, "seconds": seconds, **shaping}
    planned = Sweep.of(task, as_path(out), config and as_path(config), flags, intent)
    with (
        resumable(),
        output_lock(planned.out),
        workers(jobs, scheduler) as executor,
        Bar("training", logged=True) as bar,
    ):
        done = planned.finished(seeds)
        if done:
            tell(f"Going on from {len(done):,} of {seeds:,} runs.")
        bar.count(len(done), seeds)
        for seed, summary in planned.train(set(range(seeds)) - done.keys(), executor):
            done[seed] = summary
            bar.update(len(done) / seeds, f"{len(done):,} of {seeds:,} runs")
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
