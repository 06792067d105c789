"""Arguments and options that mean the same on every command."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from floorplan_env import Intent
from floorplan_env.errors import InputError
from floorplan_env.files import StrPath, check_writable
from floorplan_env.loading import is_for_a_flow
from floorplan_env.measures import OBJECTIVES
from floorplan_env.model.tiers import TIERS

if TYPE_CHECKING:
    from planner_wrapper import IntentStore

DESIGN = "Design"
_ENVIRONMENT = "Environment"
TIER_NAMES = ", ".join(TIERS)

DesignName = Annotated[
    str,
    Argument(
        metavar="DESIGN",
        help="A .def, .pb.txt, .aux, .json, .blocks, .hardblocks, .softblocks or .block file; a "
        f"reference task ({TIER_NAMES}); a generated design such as hard:7, "
        "soc:7 or chip:7:100; or a catalogue name such as gsrc:n100.",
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
        help="random, greedy, greedy:tuned, pretrained, pretrained:tuned, pretrained:TIER, "
        "pretrained:general, pretrained+anneal, draft, ripup, ripup:random, anneal, exact, llm, "
        "llm:suggested, a checkpoint or its folder, or module:callable.",
    ),
]
Budget = Annotated[
    float | None,
    Option(
        help="The agent's time for each design, which it keeps to within 20% and a second. "
        "Reading, writing and compiling do not count. With a draft, a trained policy uses it all.",
        show_default="10 for anneal and ripup, 60 for exact, else no limit",
    ),
]
Moves = Annotated[
    int | None,
    Option(help="For anneal and ripup: a budget in moves, which gives the same result every time."),
]
Threads = Annotated[
    int | None, Option(help="For anneal and exact: searches side by side.", show_default="1")
]
Samples = Annotated[
    int | None,
    Option(
        help="For a trained policy: the best of so many episodes, up to 4,096.",
        show_default="1",
    ),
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
    help="A .def, .plc, .pl, .json, .floorset.json, .floorplan, .rpt or .out file, or one of the "
    "catalogue's, such as ct:ariane133/legalized.plc.",
    show_default=False,
)
Outputs = Annotated[
    list[Path] | None,
    Option(
        "--out",
        help="A placement to write (.def, .def.gz, .tcl, .plc, .pl, .json, .floorset.json) or a "
        "picture of it (.png, .svg, .gif). Repeat it for several.",
    ),
]
Only = Annotated[
    list[str] | None,
    Option(
        metavar="PATTERN",
        help="Move only these macros: a name, a module with all below it, or a pattern with * "
        "and ?. Repeat it for several.",
    ),
]
Cells = Annotated[
    bool,
    Option(
        "--cells",
        help="Place the standard cells around the macros with Coloquinte, and measure the whole "
        "design. Pictures then show the cells, and a file in the design's own format holds them.",
    ),
]

Reference = Annotated[
    bool,
    Option("--reference", help="Play the tier's reference task.", rich_help_panel=DESIGN),
]

Objective = Annotated[
    str | None,
    Option(
        metavar="|".join(OBJECTIVES),
        help="What to optimise. cells is an estimate of the wirelength after cell placement. tidy "
        "is the proxy cost, with the macros packed at the periphery. "
        "Only placers take tidy and area. A chip with no nets needs area, score or a --term.",
        show_default="a policy's own; on a chip with cells, cells for anneal and tidy for other "
        "placers; else on a chip, proxy; with a clock, timing; score if generated; else hpwl",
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
        metavar="given|area|connected|agent",
        help="The order of placing. With agent, a policy picks each macro, in Design-v1.",
        show_default="given in a tier, else chosen for the design",
        rich_help_panel=_ENVIRONMENT,
    ),
]
Orientations = Annotated[
    str | None,
    Option(
        metavar="rotate|fixed|flip|all",
        help="The orientations that actions offer.",
        show_default="rotate, or chosen with the order; all for exact positions",
        rich_help_panel=_ENVIRONMENT,
    ),
]
ActionMode = Annotated[
    str | None,
    Option(
        metavar="MODE",
        help="What a policy's action names: a cell (discrete, coordinates), a place on the short "
        "list (candidates), or a position in Design-v1 (exact, continuous).",
        show_default="a policy's own, else discrete",
        rich_help_panel=_ENVIRONMENT,
    ),
]
Env = Annotated[
    str | None,
    Option(
        "--env",
        metavar="Design-v0|Design-v1",
        help="What a policy plays: the grid, or exact coordinates.",
        show_default="a policy's own, else the first that has the other options",
        rich_help_panel=_ENVIRONMENT,
    ),
]
Draft = Annotated[
    bool | None,
    Option(
        "--draft/--no-draft",
        help="Have a policy place against an analytical draft of all macros, in Design-v1.",
        show_default="a policy's own",
        rich_help_panel=_ENVIRONMENT,
    ),
]


def check_png(out: Path) -> None:
    if out.suffix.lower() != ".png":
        raise InputError(f"{out}: the picture is a PNG; give a name that ends in .png")
    check_writable(out)


def pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    """The values of an option that is repeated as NAME=VALUE."""
    for text in texts or ():
        if text.find("=") < 1:
            raise InputError(f"{option} is {text!r}; give NAME=VALUE")
    return dict(text.split("=", 1) for text in texts or ())


StorePath = Annotated[
    Path, Option("--store", metavar="PATH", help="The store's file.", show_default=False)
]


def open_store(path: StrPath) -> "IntentStore":
    """Open a store that exists. Only `intent store` makes a new one."""
    from planner_wrapper import IntentStore

    return IntentStore(path, create=False)


def _design_option(kind: Any, metavar: str, text: str, default: str | bool = False) -> Any:
    option = Option(metavar=metavar, help=text, show_default=default, rich_help_panel=DESIGN)
    return Annotated[kind | None, option]


# By the keywords of `load_design`.
_DESIGN_OPTIONS = {
    "lef": _design_option(list[str], "FILE", "A LEF file of a DEF. Repeat it for several."),
    "lib": _design_option(
        list[str],
        "FILE",
        "A Liberty file, for the macros' delays and power. Repeat it for several.",
    ),
    "plc": _design_option(
        str, "FILE", "The .plc of a Circuit Training netlist.", "the initial.plc beside it"
    ),
    "view": _design_option(
        str,
        "clustered|macros|maskplace",
        "Group the standard cells, or drop them. maskplace reduces a Bookshelf placement set as "
        "the RL papers do, on a grid of 224; maskplace:448 is on a grid of 448.",
        "clustered",
    ),
    "move_fixed": Annotated[
        bool | None,
        Option(
            "--move-fixed/--keep-fixed",
            help="Free the design's fixed macros, or keep them where they are.",
            show_default="keep, except in the macros view when no DEF or Tcl is written",
            rich_help_panel=DESIGN,
        ),
    ],
    "clusters": _design_option(int, "N", "Group the cells into so many.", "chosen for the design"),
    "halo": _design_option(
        str,
        "WIDTH|X,Y",
        "A margin around each macro, in the design's units (a DEF's are microns). The channel "
        "between two macros is twice as wide. 5,2 is 5 in x and 2 in y.",
    ),
    "dead_space": _design_option(
        float, "R", "Make the die a square of the macros' area x (1 + R); 0.15 is 15%."
    ),
}
_INTENT_OPTIONS = {
    "store": _design_option(str, "PATH", "Work under the design intent of this store."),
    "intent": _design_option(str, "HASH", "With --store: that version of the intent.", "the head"),
}


def _intent(store: str | None, version: str | None) -> Intent | None:
    if store is None and version is not None:
        raise InputError("--intent names a version of a store; give that with --store PATH")
    return None if store is None else open_store(store).intent(version)


def _halo(text: str | None) -> float | list[float] | None:
    if text is None:
        return None
    try:
        widths = [float(word) for word in text.split(",")]
    except ValueError:
        raise InputError(f"--halo is {text!r:.60}; give a width such as 2.5, or X,Y") from None
    return widths[0] if len(widths) == 1 else widths


def _feeds_a_flow(arguments: dict[str, Any]) -> bool:
    """Whether the command's `--out` names a DEF or an OpenROAD script."""
    outputs = arguments.get("out")
    return isinstance(outputs, list) and any(map(is_for_a_flow, outputs))


def shaped(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options. Those that are used arrive as its parameter `shaping`.

    One that works on a store has its own `--store`, and applies the intent itself.
    """
    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "shaping"]
    own_store = any(parameter.annotation is StorePath for parameter in parameters)
    options = _DESIGN_OPTIONS if own_store else _DESIGN_OPTIONS | _INTENT_OPTIONS

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in options}
        given["halo"] = _halo(given["halo"])
        if given["view"] == "macros" and given["move_fixed"] is None and _feeds_a_flow(arguments):
            given["move_fixed"] = False
        given["intent"] = _intent(given.pop("store", None), given.get("intent"))
        command(shaping={k: v for k, v in given.items() if v not in (None, [])}, **arguments)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters += [
        inspect.Parameter(name, keyword, default=None, annotation=annotation)
        for name, annotation in options.items()
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
