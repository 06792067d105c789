"""The planner's reference: its goal vocabulary, options, recovery, MCP tools and Tcl commands."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import floorplan_env as fe
from floorplan_agents.anneal.parts import FEATURES, STEPS
from floorplan_env.errors import InputError
from floorplan_env.measures import METRICS
from planner_wrapper import Goal
from planner_wrapper.execution import candidates
from planner_wrapper.execution.recovery import STALL_TRIES, TRIES
from planner_wrapper.goals.keys import KEYS, SYNONYMS, Basis, Key, describe_bound
from planner_wrapper.goals.parsing import FORMS
from planner_wrapper.goals.vocabulary import METRIC_WORDS, REFUSALS
from planner_wrapper.mcp.server import READING_TOOLS, WRITING_TOOLS
from planner_wrapper.options import targets
from planner_wrapper.options.library import BUILT_IN
from planner_wrapper.tcl.bridge import SUBCOMMANDS
from planner_wrapper.tcl.commands import Commands
from reference import table

# Beside `FORMS`, whose budgets need an objective before them to be whole goals.
GOALS = (
    "minimise wirelength and area",
    "maximise fmax",
    "meet a 1.25 ns clock",
    "WNS under 50 ps",
    "TNS below 2 ns",
    "save 20 mW",
    "improve fmax by 5%",
    "minimise area, lose at most 10 ps of slack",
    "minimise area without hurting timing",
    "minimise wirelength subject to power below 200 mW",
    "legalise",
    "analyse timing",
)
SAMPLE_DESIGN = "soc:7"


def planner_page() -> Iterator[str]:
    yield "# The planner's tables"
    yield from _goal_sections()
    yield from _option_sections()
    yield from _policy_sections()

    yield "## Recovery"
    yield (
        "How often each strategy is tried. `swap-tool` counts for each option, and `relax-goal` "
        "for each budget or clock. A strategy is rejected if its tool is not allowed or cannot "
        "start, and so is a relaxation that could not help; `recovery_log` gives the reason."
    )
    rows = [[_code([name]), TRIES[name], STALL_TRIES[name]] for name in TRIES]
    yield table(["Strategy", "After faults in a row", "After stalls"], rows)

    yield "## MCP tools"
    yield "An unknown argument is an error. Without a workspace, the server can only make plans."
    for name, method in sorted((READING_TOOLS | WRITING_TOOLS).items()):
        yield from _command(name, method, prefix="")

    yield "## Tcl commands"
    for command, subcommands in SUBCOMMANDS.items():
        for name in subcommands:
            yield from _command(f"ieda::{command} {name}", getattr(Commands, name), prefix="-")


def _goal_sections() -> Iterator[str]:
    yield "## Goal clauses"
    yield "Each example is shown as the planner reads it. Case does not matter."
    rows = []
    for text in (*FORMS[1:], *GOALS):
        goal = _whole_goal(text)
        constraints = [describe_bound(bound) for bound in goal.bounds if bound.hard]
        qualities = [describe_bound(bound) for bound in goal.bounds if not bound.hard]
        work = [
            *goal.objectives,
            *(f"reports {name}" for name in goal.analyses if name != "verify"),
        ]
        rows.append([_code([goal.target]), ", ".join(work), _code(constraints), _code(qualities)])
    yield table(["Goal", "Objectives", "Constraints", "Qualities"], rows)

    yield "## Words and units"
    yield "A number needs its unit, except that a plain length or area is in the design's units."
    synonyms = defaultdict(list)
    for word, meaning in METRIC_WORDS.items():
        synonyms[_label(meaning.metric), meaning.quantity.unit_names].append(word)
    rows = [[label, units, ", ".join(words)] for (label, units), words in synonyms.items()]
    yield table(["Measured as", "Units", "Words"], rows)

    yield "These words are refused:"
    refused = defaultdict(list)
    for word, reason in REFUSALS.items():
        refused[reason].append(word)
    yield table(["Words", "Why"], [[", ".join(words), why] for why, words in refused.items()])

    yield "## Goal keys"
    yield (
        "`constraints`, `quality` and hard stops take these keys, and so does a goal's text. "
        "`timing_budget_pct` and `violations` can only be 0. Utilisation is the share of the die, "
        "or of a DEF's core, that macros and cells fill."
    )
    rows = []
    for name, key in KEYS.items():
        spellings = [name, *(other for other, usual in SYNONYMS.items() if usual == name)]
        rows.append([_code(spellings), _key_meaning(key)])
    yield table(["Key", "Gives"], rows)


def _whole_goal(clause: str) -> Goal:
    try:
        return Goal(clause)
    except InputError:
        return Goal(f"optimise timing, {clause}")


def _label(metric: str) -> str:
    return METRICS[metric].label if metric in METRICS else "utilisation"


def _key_meaning(key: Key) -> str:
    side = "the least" if key.floor else "the most"
    label = _label(key.metric)
    change = "must improve" if key.floor else "may worsen"
    meaning = {
        Basis.VALUE: f"{'a lower' if key.floor else 'an upper'} limit on {label}",
        Basis.PERCENT: f"{side} that {label} {change}, in %",
        Basis.CHANGE: f"{side} that {label} {change}",
        Basis.CLOCK: "the clock that the placement must be able to run at",
        Basis.FMAX_CHANGE: "the least gain over the frequency that the start reaches",
    }[key.basis]
    return f"{meaning}; the design must be in microns" if key.microns else meaning


def _option_sections() -> Iterator[str]:
    yield "## Built-in options"
    yield f"The work is that for `{SAMPLE_DESIGN}`, and it grows with the design."
    design = fe.load_design(SAMPLE_DESIGN)
    for option in BUILT_IN:
        function = getattr(option.run, "func", option.run)  # of a `partial`
        _, _, details = (inspect.getdoc(function) or "").partition("\n\n")
        work = option.work(design) if callable(option.work) else option.work
        facts = {
            "Starts": inspect.getdoc(option.starts),
            "Tool": _code([option.tool]),
            "Improves": ", ".join(option.improves),
            "Inputs": _code(f"{name}={default!r}" for name, default in option.inputs.items()),
            "Outputs": _code(option.outputs),
            "Work": f"{work:,}",
        }
        yield f"### `{option.name}`"
        yield f"{option.summary}. {details}".strip()
        yield "\n".join(f"- **{name}:** {fact}" for name, fact in facts.items() if fact)


def _policy_sections() -> Iterator[str]:
    yield "## Candidates"
    efforts = ", ".join(f"{effort:g}" for effort in candidates.EFFORTS)
    yield (
        f"The last actions of `Options-v1` are these, each with {efforts} times its usual work. "
        "Subsystems and regions lie around the two most urgent macros that are far apart."
    )
    count = len(candidates.EFFORTS)
    rows = [
        [f"{count * i} to {count * i + count - 1}", _code([slot.option]), str(slot)]
        for i, slot in enumerate(candidates.SLOTS)
    ]
    yield table(["Rows", "Option", "On"], rows)
    flags = _code([*candidates.OPTIONS, *targets.KINDS])
    yield f"A row starts with a flag for each of {flags}. Most other columns are logarithms."
    yield _columns(candidates.COLUMNS, candidates.WIDTH)
    yield (
        f"`progress` starts with the shortfall in each of {_code(candidates.SUBJECTS)}, and then a "
        "flag for each that is to be optimised with no threshold."
    )
    yield _columns(candidates.PROGRESS, candidates.PROGRESS_WIDTH)

    yield "## Bodies of a part"
    yield "Lengths are in sides of a mean macro, and most columns are logarithms."
    yield _columns(FEATURES, len(FEATURES))
    yield "## Steps in a part"
    yield (
        "`jump` first takes the body towards its nets, and the last three first move its whole "
        "subsystem or array. A heat of 1 often moves a body by its own side."
    )
    steps = [[i, _code([s.name]), s.bodies, s.moves, s.heat] for i, s in enumerate(STEPS)]
    yield table(["Kind", "Name", "Bodies annealed", "Moves for each", "Heat"], steps)


def _columns(columns: dict[str, str], width: int) -> str:
    """The last columns of a row of this width."""
    numbered = enumerate(columns.items(), width - len(columns))
    return table(["Column", "Name", "Is"], [[i, _code([k]), text] for i, (k, text) in numbered])


def _command(name: str, method: Callable[..., Any], prefix: str) -> Iterator[str]:
    """An MCP tool or a Tcl subcommand, from the method that answers it."""
    yield f"### `{name}`"
    yield inspect.getdoc(method) or ""
    lines = []
    for parameter in inspect.signature(method).parameters.values():
        if parameter.name in ("self", "context"):
            continue
        line = f"- `{prefix}{parameter.name}`"
        if parameter.default is parameter.empty:
            line += ", required"
        elif parameter.default == ():
            line += ", a list"
        elif parameter.default not in (None, ""):
            line += f", by default `{parameter.default}`"
        lines.append(line)
    yield "\n".join(lines)


def _code(items: Iterable[str]) -> str:
    return ", ".join(f"`{item}`" for item in items)
