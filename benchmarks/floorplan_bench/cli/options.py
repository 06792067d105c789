"""Arguments and options that mean the same on every command."""

from typing import Annotated

from typer import Argument, Option

_DESIGN, _ENVIRONMENT = "Design", "Environment"

DesignName = Annotated[
    str,
    Argument(
        metavar="DESIGN",
        help="A .json or .blocks file, a reference task (easy, medium, hard), or hard:7.",
    ),
]
TaskName = Annotated[
    str,
    Argument(
        metavar="TASK",
        help="easy, medium or hard, for a new design in each episode; or any one design.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else.")]
AgentName = Annotated[
    str,
    Option("--agent", help="random, greedy, a checkpoint, a run folder, or module:callable."),
]
Budget = Annotated[
    float | None,
    Option(help="A placer's time for each design. A policy plays one episode regardless."),
]

DeadSpace = Annotated[
    float | None,
    Option(
        metavar="R",
        help="Make the die a square of the macros' area x (1 + R); 0.15 is 15%.",
        rich_help_panel=_DESIGN,
    ),
]
Reference = Annotated[
    bool,
    Option("--reference", help="Play the tier's reference task.", rich_help_panel=_DESIGN),
]

Objective = Annotated[
    str | None,
    Option(
        metavar="score|hpwl",
        help="What to optimise.",
        show_default="a checkpoint's own, else score",
        rich_help_panel=_ENVIRONMENT,
    ),
]
Grid = Annotated[
    int | None,
    Option(
        help="Cells along the die's longer side.",
        show_default="chosen for the design",
        rich_help_panel=_ENVIRONMENT,
    ),
]
Order = Annotated[
    str | None,
    Option(
        metavar="given|area|connected",
        help="The order of placing.",
        show_default="given in a tier, else area",
        rich_help_panel=_ENVIRONMENT,
    ),
]
Orientations = Annotated[
    str | None,
    Option(
        metavar="rotate|fixed|flip|all",
        help="The orientations that actions offer.",
        show_default="rotate",
        rich_help_panel=_ENVIRONMENT,
    ),
]
