"""A turn as the model is told it. It is prose, so that no echo of a prompt reads as a move."""

import math
from collections.abc import Iterator

import numpy as np

from floorplan_env import Macro
from floorplan_env.game.game import Game
from floorplan_env.game.observations import RULES, Plain
from floorplan_env.model.arrays import arrays_of
from floorplan_env.model.geometry import blockage_corners, fixed_corners

WHOLE_NETLIST = 200  # past so many nets, only the current module's are told

_BOX = "{width}x{height} at ({x}, {y})"
_AIMS = {"score": "", "area": "a small rectangle around all modules"}


def system_prompt(objective: str) -> str:
    aim = _AIMS.get(objective, "short wires")
    return f"{RULES} In this game, only two things count: no overlap, and {aim}." if aim else RULES


def turn_prompt(game: Game, observation: Plain, suggested: bool) -> str:
    """It stands alone, and unless `suggested` it holds the position and no advice."""
    macro = game.queue[len(game.played)]
    lines = {
        "Canvas": ["{canvas_width}x{canvas_height}".format(**observation)],
        "Nets": _nets(observation),
        "Fixed pins": _terminals(observation),
        "Keep off": list(_obstacles(game, macro)),
        "Placed": [f"{m['id']} {_BOX.format(**m)}" for m in observation["placed_modules"]],
        "Later": [
            "{id} {width}x{height}".format(**m) for m in observation["modules_remaining"][1:]
        ],
    }
    sentences = [f"{title}: {'; '.join(items)}." for title, items in lines.items() if items]
    if gap := _gap(game, macro):
        sentences.append(f"Leave {gap} free cells between this module and any other.")
    if "W" not in game.orientations or "W" not in macro.orientations:
        sentences.append("This module may not be rotated.")
    if suggested:
        sentences.append(observation["message"])
    else:
        sentences.append(
            "Place module {id} ({width}x{height}).".format(**observation["current_module"])
        )
    return "\n".join([*sentences, 'Reply with only the JSON object, with "x", "y" and "rotate".'])


def _listed_nets(observation: Plain) -> list[tuple[list[str], float]]:
    nets = list(zip(observation["netlist"], observation["metadata"]["net_weights"], strict=True))
    name = observation["current_module"]["id"]
    return nets if len(nets) <= WHOLE_NETLIST else [net for net in nets if name in net[0]]


def _nets(observation: Plain) -> list[str]:
    return [
        ", ".join(dict.fromkeys(names)) + (f" (weight {weight:g})" if weight != 1 else "")
        for names, weight in _listed_nets(observation)
    ]


def _terminals(observation: Plain) -> list[str]:
    wired = {name for names, _ in _listed_nets(observation) for name in names}
    terminals = observation["metadata"].get("terminals", {})
    return [f"{name} at ({x:.4g}, {y:.4g})" for name, (x, y) in terminals.items() if name in wired]


def _obstacles(game: Game, macro: Macro) -> Iterator[str]:
    """Blockages, fixed macros and what a fence rules out, grown to whole cells."""
    design = game.design
    corners = [blockage_corners(design), fixed_corners(design)]
    corners.append(arrays_of(design).walls_of(macro.name))
    boxes = np.vstack([np.hstack(pair) for pair in corners]).tolist()
    xs, ys = game.edges
    for left, bottom, right, top in boxes:
        x, width = _cells(xs, left, right, design.die.width, design.tolerance)
        y, height = _cells(ys, bottom, top, design.die.height, design.tolerance)
        if width and height:
            yield _BOX.format(x=x, y=y, width=width, height=height)


def _cells(edges: np.ndarray, low: float, high: float, end: float, slack: float) -> tuple[int, int]:
    """The first cell that a span reaches, and how many."""
    first = max(0, int(edges.searchsorted(low + slack)) - 1)
    return first, max(0, int(edges.searchsorted(high - slack)) - first) if low < end else 0


def _gap(game: Game, macro: Macro) -> int:
    """Enough cells for this macro's halo and any other's."""
    design = game.design
    widest = max(macro.halo) + max(max(other.halo) for other in design.macros)
    return math.ceil(widest * game.columns / design.die.width)
