"""The command that evaluates an agent: `eval`."""

import math
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

from floorplan_cli.options import (
    TIER_NAMES,
    ActionMode,
    AgentName,
    Budget,
    Draft,
    Env,
    Grid,
    Json,
    Moves,
    Objective,
    Order,
    Orientations,
    Reference,
    Samples,
    Terms,
    Threads,
    shaped,
)
from floorplan_cli.output import (
    Bar,
    figure,
    print_fields,
    print_json,
    print_table,
    running_agent,
)
from floorplan_cli.results import (
    ESTIMATE,
    intent_text,
    llm_usage,
    print_unchecked,
    routing_text,
    usage_lines,
)
from floorplan_env import Routing
from floorplan_env.catalogue.entries import file_of, is_catalogued
from floorplan_env.loading import Shaping, is_named


@shaped
def evaluate(
    tasks: Annotated[
        list[str],
        Argument(
            metavar="TASK...",
            help=f"Any designs; or for a new design each episode {TIER_NAMES}, soc, chip, or "
            "chips by their macros, as in chip::100 or chip::20-100.",
        ),
    ],
    agent: AgentName,
    shaping: Shaping,
    held_out: Annotated[
        list[str] | None,
        Option(
            metavar="TASK",
            help="A design or family to report apart from the others. Repeat it for several.",
        ),
    ] = None,
    episodes: Annotated[
        int | None,
        Option(help="How many seeds, for each task.", show_default="100 in a family, else 1"),
    ] = None,
    seed: Annotated[int, Option(help="The first seed, of the designs and of the agent.")] = 0,
    seconds: Budget = None,
    moves: Moves = None,
    threads: Threads = None,
    samples: Samples = None,
    as_json: Json = False,
    reference: Reference = False,
    objective: Objective = None,
    term: Terms = None,
    grid: Grid = None,
    order: Order = None,
    orientations: Orientations = None,
    action_mode: ActionMode = None,
    env: Env = None,
    draft: Draft = None,
) -> None:
    """Evaluate an agent on the seeds K, K + 1, ...

    Several tasks get a row each, and overall figures in which each counts once.
    Their wirelengths are compared with those of greedy in exact mode.

    `floorplan_agents.Evaluation.summary` lists the keys of its JSON, and
    `SetEvaluation.summary` those for several tasks.
    """
    from floorplan_agents import evaluation
    from floorplan_agents.catalogue import load_agent, load_terms
    from floorplan_agents.placing import check_worth_placing
    from floorplan_agents.task import TaskSet, is_family

    def checked(names: list[str]) -> TaskSet:
        found = TaskSet.load(names, reference, shaping)
        for name, task in zip(names, found.tasks, strict=True):
            if not (is_named(name) or is_family(name)):
                check_worth_placing(task.design, objective, has_terms=bool(term))
        return found

    chosen = checked(tasks)
    apart = checked(held_out) if held_out else None
    with running_agent(agent, term), Bar("evaluating") as bar:
        terms = load_terms(term)
        loaded = load_agent(agent, moves=moves, threads=threads, samples=samples, terms=terms)
        with llm_usage(loaded) as usage:
            result = evaluation.evaluate(
                loaded,
                chosen if apart or len(tasks) > 1 else chosen.tasks[0],
                held_out=apart,
                episodes=episodes,
                seed=seed,
                seconds=seconds,
                objective=objective,
                grid=grid,
                order=order,
                orientations=orientations,
                action_mode=action_mode,
                env=env,
                draft=draft,
                progress=bar.count,
            )
    summary = result.summary() | usage
    if as_json:
        print_json(summary)
        return
    if "designs" in summary:
        _print_set(agent, summary)
    else:
        print_evaluations(tasks[0], {agent: summary})
    if "llm" in summary:
        print()
        print_fields(usage_lines(summary["llm"]))


# A set's columns by their keys in a row. Those that no row has are left out.
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "mean_score": ("mean score", "{:.4f}".format),
    "mean_hpwl": ("mean hpwl", figure),
    "hpwl_ratio": ("hpwl / greedy", "{:.3f}".format),
    "mean_cells": ("mean with cells", figure),
    "mean_floorset": ("mean floorset", "{:.4f}".format),
    "mean_proxy": ("mean proxy", "{0[total]:.4f}".format),
    "proxy_ratio": ("proxy / greedy", "{:.3f}".format),
    "slack": ("mean worst slack", str),
    "met_rate": ("intent met", "{:.0%}".format),
}


def _print_set(agent: str, summary: dict[str, Any]) -> None:
    rows = []
    groups = {"overall": False} | ({"held_out": True} if "held_out" in summary else {})
    for group, is_held_out in groups.items():
        label = "held out, " if is_held_out else ""
        rows += [
            _design_row(row, label) for row in summary["designs"] if row["held_out"] == is_held_out
        ]
        total = summary[group]
        legal = f"{math.floor(round(total['legal_rate'] * 100, 6))}%"  # 100 only if all are
        rows.append(total | {"name": f"{label}overall", "objective": "", "legal": legal})
    keys = [key for key in _COLUMNS if any(key in row for row in rows)]
    print(f"{agent}, from seed {summary['designs'][0]['seed']:,}")
    print_table(
        ["design", "objective", "legal", *(_COLUMNS[key][0] for key in keys)],
        [
            [row["name"], row["objective"], row["legal"]]
            + ["-" if row.get(key) is None else _COLUMNS[key][1](row[key]) for key in keys]
            for row in rows
        ],
        words=2,
    )
    print("Ratios are geometric means against greedy in exact mode, where both are legal.")
    for group in groups:
        total = summary[group]
        if total["compared"] < total["designs"]:
            print(
                f"The {group.replace('_', '-')} HPWL ratio covers {total['compared']:,} of "
                f"{total['designs']:,} designs."
            )


def _design_row(row: dict[str, Any], label: str) -> dict[str, Any]:
    count = row["episodes"]
    texts = {
        "name": label + row["name"],
        "objective": row.get("objective", "score"),
        "legal": f"{round(row['legal_rate'] * count):,} of {count:,}",
    }
    if row.get("mean_wns_ps") is not None:
        texts["slack"] = f"{row['mean_wns_ps']:+,.1f} ps{ESTIMATE * row['timing_estimated']}"
    return row | texts


def print_evaluations(task: str, summaries: dict[str, dict[str, Any]], note: str = "") -> None:
    first = next(iter(summaries.values()))
    seed = first["seed"]
    count = first["episodes"]
    seeds = f"seeds {seed:,} to {seed + count - 1:,}" if count > 1 else f"seed {seed:,}"
    title = f"{task} ({file_of(task)[1]})" if is_catalogued(task) else task
    view = f"{first['view']} view" if "view" in first else ""
    intent = (
        f"intent {intent_text(first['intent'], first['complete'])}" if "intent" in first else ""
    )
    objective = f"objective {first['objective']}" if "objective" in first else ""
    print(", ".join(filter(None, (title, note, view, intent, objective, seeds))))
    costs = [key for key in ("mean_cells", "mean_floorset") if key in first]
    print_table(
        ["agent", "legal", "mean score", "standard error", "mean hpwl", "mean area"]
        + ["gap to optimum"] * ("mean_gap" in first)
        + [_COLUMNS[key][0] for key in costs],
        [
            [
                name,
                f"{round(one['legal_rate'] * count):,} of {count:,}",
                f"{one['mean_score']:.4f}",
                "-" if count == 1 else f"{one['score_standard_error']:.4f}",
                figure(one["mean_hpwl"]),
                figure(one["mean_area"]),
                *([f"{one['mean_gap']:.4f}"] if "mean_gap" in first else []),
                *(_COLUMNS[key][1](one[key]) for key in costs),
            ]
            for name, one in summaries.items()
        ],
    )
    if "mean_wns_ps" in first:
        _print_timing(summaries, count)
    if "mean_proxy" in first:
        parts = ("total", "wirelength", "density", "congestion")
        print(f"\nOn {routing_text(Routing(**first['routing']))}")
        print_table(
            ["agent", "mean proxy", *parts[1:]],
            [
                [name, *(f"{one['mean_proxy'][part]:.4f}" for part in parts)]
                for name, one in summaries.items()
            ],
        )


def _print_timing(summaries: dict[str, dict[str, Any]], count: int) -> None:
    *_, last = summaries.values()
    has_intent = "intent" in last
    slack_mark = ESTIMATE if last["timing_estimated"] else ""
    power_mark = ESTIMATE if last["power_estimated"] else ""
    header = ["agent", "intent met"] if has_intent else ["agent"]
    header += [f"mean worst slack{slack_mark}", f"total slack{slack_mark}", f"power{power_mark}"]
    rows = []
    for name, one in summaries.items():
        row = [name]
        if has_intent:
            row.append(f"{round(one['met_rate'] * count):,} of {count:,}")
        row.append("-" if one["mean_wns_ps"] is None else f"{one['mean_wns_ps']:+,.1f} ps")
        row.append(f"{one['mean_tns_ps']:,.1f} ps")
        row.append(f"{one['mean_power_mw']:,.4g} mW")
        rows.append(row)
    print()
    print_table(header, rows)
    print_unchecked(last.get("unchecked", ()), last.get("waived", ()))
