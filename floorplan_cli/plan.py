"""`floorplan plan`: from a goal in words to a plan, and with `--execute` to a placement."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from floorplan_cli.options import Json, pairs, shaped
from floorplan_cli.output import print_fields, print_json, print_table, tell
from floorplan_env.errors import InputError
from floorplan_env.files import kind_of
from floorplan_env.limits import SMALLEST, checked_float
from floorplan_env.loading import Shaping, files_of
from floorplan_env.outputs import check_output, json_kind

if TYPE_CHECKING:
    from planner_wrapper.goals.metrics import Bound
    from planner_wrapper.plans.plan import TypedPlan


def _goal_option(name: str, metavar: str, text: str) -> Any:
    return Option(name, metavar=metavar, help=text, rich_help_panel="Goal")


def _run_option(text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel="With --execute", **more)


Words = list[str] | None


@shaped
def plan(
    goal: Annotated[
        str,
        Argument(
            metavar="GOAL",
            help='Such as "Optimize timing, no more than 5% area increase"; or a saved plan.',
        ),
    ],
    source: Annotated[
        str | None,
        Argument(metavar="DESIGN", help="Any design, or a workspace's folder. A run needs one."),
    ] = None,
    *,
    shaping: Shaping,
    placement: Annotated[
        str | None,
        Option(metavar="FILE", help="Start here.", show_default="the workspace's, or place first"),
    ] = None,
    execute: Annotated[bool, Option("--execute", help="Run the plan.")] = False,
    out: Annotated[
        list[Path] | None,
        Option(
            help="The plan, as .json. With --execute: a placement (.def, .def.gz, .tcl, .plc, .pl, "
            ".json), a picture of it (.png, .svg, .gif) or the report (.html). Repeat it for "
            "several."
        ),
    ] = None,
    as_json: Json = False,
    constraint: Annotated[
        Words, _goal_option("--constraint", "NAME=VALUE", "What must hold, as area_budget_pct=5.")
    ] = None,
    quality: Annotated[
        Words, _goal_option("--quality", "NAME=VALUE", "What to reach, as timing_slack_ps=-50.")
    ] = None,
    tools: Annotated[
        Words,
        _goal_option("--tools", "A,B", "Only these of timing, placement, clock (iSTA, iPL, iCTS)."),
    ] = None,
    hard: Annotated[
        Words,
        _goal_option("--hard", "RULE", 'Stop unless this stays true, as "runtime_sec <= 60".'),
    ] = None,
    seconds: Annotated[
        float | None,
        _goal_option("--seconds", "N", 'The time limit; short for "runtime_sec <= N".'),
    ] = None,
    soft: Annotated[
        Words,
        _goal_option("--soft", "RULE", 'Stop on too little gain, as "delta_timing_pct < 0.5".'),
    ] = None,
    snapshot: Annotated[
        str | None,
        _goal_option("--snapshot", "checkpoint:NAME", "Start from a workspace's checkpoint."),
    ] = None,
    report: Annotated[
        list[Path] | None,
        _run_option(
            "Before and after: a .png, or an .html page that also has the trace. A .gif shows "
            "each step.",
            show_default="a page in the cache folder, unless --json",
        ),
    ] = None,
    policy: Annotated[
        str,
        _run_option("What chooses options: auto, plan, learned, random or a .safetensors file."),
    ] = "auto",
    threads: Annotated[int, _run_option("Parts that are refined side by side.")] = 1,
    keep_arrays: Annotated[bool, _run_option("Keep a chip's arrays of macros whole.")] = True,
    seed: Annotated[int, _run_option("The run's seed.")] = 0,
    recovery: Annotated[bool, _run_option("Try alternatives after a failure.")] = True,
    trace: Annotated[Path | None, _run_option("Keep the trace in this file.")] = None,
    resume: Annotated[
        bool, _run_option("Go on with the run of --trace, or the workspace's last.", "--resume")
    ] = False,
) -> None:
    """Plan for a goal, and with --execute reach it or say why not. Goal options may be repeated.

    The JSON of a run has `status`, `reason`, `goal_met`, `baseline`, `metrics`,
    `missed`, `relaxed`, `execution_trace`, `recovery_log`, `checkpoint` and
    `plan`.
    """
    from floorplan_cli.plan_run import open_input, run
    from planner_wrapper.goals.goal import Goal
    from planner_wrapper.goals.thresholds import check_thresholds
    from planner_wrapper.options.library import library
    from planner_wrapper.planner import Planner
    from planner_wrapper.plans.checking import check_plan
    from planner_wrapper.plans.plan import FORMAT, TypedPlan

    planner = Planner(policy=policy, recovery=recovery, threads=threads, keep_arrays=keep_arrays)
    if seconds is not None:
        hard = [*(hard or ()), f"runtime_sec <= {checked_float('--seconds', seconds, SMALLEST)}"]
    goal_file = goal if kind_of(Path(goal)) == ".json" else None
    if goal_file:
        if constraint or quality or tools or hard or soft or snapshot:
            raise InputError(f"{goal}: a saved plan has its goal; leave out the goal's options")
        check_plan(drafted := TypedPlan.load(goal), library())
    else:
        drafted = planner.plan(
            Goal(goal, _limits("--constraint", constraint), _limits("--quality", quality)),
            tool_capabilities=",".join(tools).replace(",", " ").split() if tools else None,
            design_snapshot=snapshot,
            stop={"hard": hard, "soft": soft},
        )
    if placement and drafted.design_snapshot:
        raise InputError(f"the plan starts from {drafted.design_snapshot}; leave out --placement")
    if source is None and (execute or placement or shaping):
        raise InputError("no design is named; give a design or a workspace after the goal")
    inputs = None if source is None else open_input(source, placement, shaping)
    if execute and inputs:
        run(planner, drafted, inputs, out or [], report or [], as_json, seed, trace, resume)
        return
    if report or trace or resume:
        raise InputError("--report, --trace and --resume are for a run; add --execute")
    if inputs:
        design = inputs.workspace.design_under_intent() if inputs.workspace else inputs.design
        check_thresholds(design, drafted.goal.bounds + drafted.stop.bounds)
    for path in out or ():
        if kind_of(path) != ".json":
            raise InputError(f"{path}: a plan is saved as .json; for a placement, add --execute")
        design_files = files_of(inputs.source, inputs.design) if inputs else ()
        check_output(path, json_kind("a plan", FORMAT), design_files, [goal_file, placement])
    for path in out or ():
        drafted.save(path)
        tell(f"Wrote {path}")
    if as_json:
        print_json(drafted.to_dict())
    else:
        _print(drafted)


def _limits(option: str, texts: Words) -> dict[str, float]:
    from planner_wrapper.goals.keys import limits_of

    limits = limits_of(option, {name.strip(): text for name, text in pairs(option, texts).items()})
    if len(limits) < len(texts or ()):
        raise InputError(f"{option} has a name twice; give each once")
    return limits


def _stated(bound: "Bound") -> str:
    from planner_wrapper.goals.keys import stated_value

    slack = f" with {bound.slack_ps:g} ps of slack" if bound.slack_ps else ""
    return f"{bound.name} {stated_value(bound):.12g}{slack}"


def _print(plan: "TypedPlan") -> None:
    goal = plan.goal
    stop = plan.stop
    bounds = dict.fromkeys((*goal.bounds, *stop.bounds))

    soft = " and ".join(map(str, stop.soft))
    fields: dict[str, object] = {
        "goal": goal.target,
        "objectives": ", ".join(goal.objectives),
        "constraints": ", ".join(_stated(bound) for bound in bounds if bound.hard),
        "quality": ", ".join(_stated(bound) for bound in bounds if not bound.hard),
        "start": plan.design_snapshot,
        "hard stop": ", ".join(map(str, stop.hard)),
        "budget": f"{stop.runtime_sec:g} s, {stop.tool_calls:g} tool calls",
        "soft stop": soft and f"{stop.rounds} rounds with {soft}",
    }
    print_fields({name: value for name, value in fields.items() if value})
    print()
    rows = (
        [
            step.id,
            f"{step.option}, repeated" if step.repeat else step.option,
            step.tool or "",
            ", ".join(step.depends_on),
            step.when or "",
            ", ".join(step.contract.expects if step.contract else ()),
        ]
        for step in plan.steps
    )
    print_table(["step", "option", "tool", "after", "if", "expects"], rows, words=6)
