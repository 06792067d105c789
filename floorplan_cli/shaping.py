"""The options that shape a design, declared once for every command that takes one."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from floorplan_cli.options import DESIGN
from floorplan_cli.store_options import StorePath, open_store
from floorplan_env import Intent
from floorplan_env.errors import InputError
from floorplan_env.loading import is_for_a_flow


def _option(kind: Any, metavar: str, text: str, default: str | bool = False) -> Any:
    option = Option(metavar=metavar, help=text, show_default=default, rich_help_panel=DESIGN)
    return Annotated[kind | None, option]


# By the keywords of `load_design`.
_OPTIONS = {
    "lef": _option(list[str], "FILE", "A LEF file of a DEF. Repeat it for several."),
    "lib": _option(
        list[str],
        "FILE",
        "A Liberty file, for the macros' delays and power. Repeat it for several.",
    ),
    "plc": _option(
        str, "FILE", "The .plc of a Circuit Training netlist.", "the initial.plc beside it"
    ),
    "view": _option(
        str,
        "clustered|macros",
        "Group the standard cells, or drop them.",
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
    "clusters": _option(int, "N", "Group the cells into so many.", "chosen for the design"),
    "halo": _option(
        str,
        "WIDTH|X,Y",
        "A margin around each macro, in the design's units (a DEF's are microns). The channel "
        "between two macros is twice as wide. 5,2 is 5 in x and 2 in y.",
    ),
    "dead_space": _option(
        float, "R", "Make the die a square of the macros' area x (1 + R); 0.15 is 15%."
    ),
}
_INTENT = {
    "store": _option(str, "PATH", "Work under the design intent of this store."),
    "intent": _option(str, "HASH", "With --store: that version of the intent.", "the head"),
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
    options = _OPTIONS if own_store else _OPTIONS | _INTENT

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
