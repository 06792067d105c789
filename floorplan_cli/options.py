"""Arguments and options that mean the same on every command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from floorplan_env.errors import InputError
from floorplan_env.measures import OBJECTIVES
from floorplan_env.model.tiers import TIERS

DESIGN = "Design"
_ENVIRONMENT = "Environment"
TIER_NAMES = ", ".join(TIERS)

DesignName = Annotated[
    str,
    Argument(
        metavar="DESIGN",
        help="A .def, .pb.txt, .aux, .json, .blocks, .hardblocks, .softblocks or .block file; a "
        f"reference task ({TIER_NAMES}); a generated design such as hard:7 or "
        "soc:7; or a catalogue name such as gsrc:n100.",
    ),
]
TaskName = Annotated[
    str,
    Argument(
        metavar="TASK",
        help=f"{TIER_NAMES} or soc, for a new design each episode; or any one design.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else.")]
AgentName = Annotated[
    str,
    Option(
        "--agent",
        help="random, greedy, greedy:tuned, pretrained, pretrained:tuned, pretrained:TIER, anneal, "
        "exact, llm, llm:suggested, a checkpoint or its folder, or module:callable.",
    ),
]
Budget = Annotated[
    float | None,
    Option(
        help="The agent's time for each design.",
        show_default="10 for anneal, 60 for exact, else no limit",
    ),
]
Moves = Annotated[
    int | None,
    Option(help="For anneal: a budget in moves, which gives the same result every time."),
]
Threads = Annotated[
    int | None, Option(help="For anneal and exact: searches side by side.", show_default="1")
]
Samples = Annotated[
    int | None,
    Option(help="For a trained policy: take the best of so many episodes.", show_default="1"),
]
Jobs = Annotated[
    int | None, Option(help="How many to run side by side.", show_default="one for each core")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster, such as tcp://host:8786.")
]
Terms = Annotated[
    list[str] | None,
    Option(
        metavar="MODULE:CALLABLE",
        help="For anneal: a function from a Placement to a cost, which is added to the objective. "
        "Repeat it for several.",
    ),
]
PLACEMENT = Argument(
    metavar="PLACEMENT",
    help="A .def, .plc, .pl, .json, .floorplan, .rpt or .out file, or one of the catalogue's, such "
    "as ct:ariane133/legalized.plc.",
    show_default=False,
)
Outputs = Annotated[
    list[Path] | None,
    Option(
        "--out",
        help="A placement to write (.def, .def.gz, .tcl, .plc, .pl, .json) or a picture of it "
        "(.png, .svg, .gif). Repeat it for several.",
    ),
]
Only = Annotated[
    list[str] | None,
    Option(metavar="MACRO", help="Move only this macro. Repeat it for several."),
]

Reference = Annotated[
    bool,
    Option("--reference", help="Play the tier's reference task.", rich_help_panel=DESIGN),
]

Objective = Annotated[
    str | None,
    Option(
        metavar="|".join(OBJECTIVES),
        help="What to optimise. tidy is the proxy cost, with the macros packed at the periphery. "
        "Only placers take it, and area.",
        show_default="a policy's own; on a chip, proxy, or tidy for a placer if it has cells; "
        "with a clock, timing; score if generated; else hpwl",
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
        show_default="given in a tier, else chosen for the design",
        rich_help_panel=_ENVIRONMENT,
    ),
]
Orientations = Annotated[
    str | None,
    Option(
        metavar="rotate|fixed|flip|all",
        help="The orientations that actions offer.",
        show_default="rotate, or chosen with the order",
        rich_help_panel=_ENVIRONMENT,
    ),
]


def pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    """The values of an option that is repeated as NAME=VALUE."""
    for text in texts or ():
        if text.find("=") < 1:
            raise InputError(f"{option} is {text!r}; give NAME=VALUE")
    return dict(text.split("=", 1) for text in texts or ())
