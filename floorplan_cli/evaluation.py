"""The command that evaluates an agent: `eval`."""

from typing import Annotated, Any

from typer import Option

from floorplan_cli.options import (
    ActionMode,
    AgentName,
    Budget,
    Env,
    Grid,
    Json,
    Moves,
    Objective,
    Order,
    Orientations,
    Reference,
    Samples,
    TaskName,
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
from floorplan_env import Routing, load_design
from floorplan_env.catalogue.entries import file_of, is_catalogued
from floorplan_env.loading import DesignSource, Shaping, is_named


@shaped
def evaluate(
    task: TaskName,
    agent: AgentName,
    shaping: Shaping,
    episodes: Annotated[
        int | None, Option(help="How many seeds.", show_default="100 in a tier, else 1")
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
) -> None:
    """Evaluate an agent on the seeds K, K + 1, ...

    `floorplan_agents.Evaluation.summary` lists the keys of its JSON.
    """
    from floorplan_agents import evaluation
    from floorplan_agents.catalogue import load_agent, load_terms
    from floorplan_agents.placing import check_worth_placing

    source: DesignSource = task
    if not (reference or is_named(task)):
        source = load_design(task, **shaping)
        shaping = Shaping()
        check_worth_placing(source, objective, has_terms=bool(term))
    with running_agent(agent, term), Bar("evaluating") as bar:
        terms = load_terms(term)
        loaded = load_agent(agent, moves=moves, threads=threads, samples=samples, terms=terms)
        with llm_usage(loaded) as usage:
            result = evaluation.evaluate(
                loaded,
                source,
                episodes=episodes,
                seed=seed,
                seconds=seconds,
                reference=reference,
                objective=objective,
                grid=grid,
                order=order,
                orientations=orientations,
                action_mode=action_mode,
                env=env,
                progress=bar.count,
                **shaping,
            )
    summary = result.summary() | usage
    if as_json:
        print_json(summary)
    else:
        print_evaluations(task, {agent: summary})
        if "llm" in summary:
            print()
            print_fields(usage_lines(summary["llm"]))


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
    print_table(
        ["agent", "legal", "mean score", "standard error", "mean hpwl", "mean area"]
        + ["gap to optimum"] * ("mean_gap" in first),
        [
            [
                name,
                f"{round(one['legal_rate'] * count):,} of {count:,}",
                f"{one['mean_score']:.4f}",
                "-" if count == 1 else f"{one['score_standard_error']:.4f}",
                figure(one["mean_hpwl"]),
                figure(one["mean_area"]),
                *([f"{one['mean_gap']:.4f}"] if "mean_gap" in first else []),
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
