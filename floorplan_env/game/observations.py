"""A game's observations as text and JSON values, for OpenEnv clients and language models.

Every length is in cells of the game's grid, which in the tiers are the design's own units.
"""

from typing import Any

import numpy as np

from floorplan_env.game.game import Game
from floorplan_env.game.record import document_of
from floorplan_env.loading import tier_of
from floorplan_env.model.orientation import oriented
from floorplan_env.model.parts import Pin
from floorplan_env.model.score import AREA_WEIGHT, HPWL_WEIGHT, OVERLAP_WEIGHT
from floorplan_env.model.tiers import natural

CLIENT = "client"
SUGGESTIONS = 5
NEIGHBOURS = 4  # named in a message

RULES = (
    "Place the rectangular modules of a chip on a grid, one a turn, in the order given. A move "
    "gives the cell of the module's lower-left corner: (0, 0) is the canvas's lower-left cell, and "
    "y points up. Rotating swaps its width and height. Modules may touch, but an overlap costs "
    "most of the score, and a module that reaches off the canvas is pulled back onto it. With no "
    f"overlap the score is {OVERLAP_WEIGHT}, plus up to {HPWL_WEIGHT} for short wires between the "
    f"modules that share a net, plus up to {AREA_WEIGHT} for a small, full rectangle from (0, 0) "
    "around all modules. "
    'Reply with one JSON object, such as {"x": 4, "y": 0, "rotate": false}.'
)

Plain = dict[str, Any]


class Observer:
    """Builds a game's observations, with the keys of the server's `FloorplanObservation`.

    What no move changes is computed once, and shared by them.

    >>> from floorplan_env import load_design
    >>> from floorplan_env.game.game import Move
    >>> game = Game.of(load_design("easy"))
    >>> for x, y in [(0, 0), (4, 0), (0, 3), (3, 3)]:
    ...     _ = game.step(Move(x, y))
    >>> Observer(game).observation()["message"]
    'All modules are placed. FINAL_SCORE: 0.8811'
    """

    def __init__(self, game: Game) -> None:
        self.game = game
        design = game.design
        self._modules: list[Plain] = []
        for index, macro in enumerate(game.queue):
            width, height = game.footprint(0, index)
            self._modules.append({"id": macro.name, "width": width, "height": height})
        self._netlist = [[pin.node for pin in net.pins] for net in design.nets]
        tier = tier_of(design.name)
        seed = natural(design.name.partition(":")[2].partition(":")[0]) if tier else -1
        self._constant_metadata = {
            "task": tier.name if tier else design.name,
            "seed": None if seed < 0 else seed,
            "design": design.name,
            "modules": self._modules,
            "net_weights": [net.weight for net in design.nets],
            **_pin_metadata(game),
        }

    def observation(self) -> Plain:
        game = self.game
        modules = self._modules
        count = len(game.played)
        parts = game.parts
        placed = self._placed()
        suggestions = self._suggestions()
        metadata = self._constant_metadata | {
            "occupancy": game.observation["occupancy"].tolist(),
            "suggestions": suggestions,
            "score": parts._asdict(),
            "clamped": bool(game.info["clamped"]),
            "dead_end": not game.done and game.info["dead_end"],
        }
        words = []
        if metadata["clamped"]:
            words.append(
                "{id} was pulled back onto the canvas, to ({x}, {y}).".format(**placed[-1])
            )
        if parts.violations:
            words.append(f"Overlaps and other violations: {parts.violations}.")
        if game.done:
            words.append(f"All modules are placed. FINAL_SCORE: {parts.score:.4f}")
            metadata["game"] = document_of(game, CLIENT)
        else:
            words += self._hints(placed, suggestions)
        return {
            "canvas_width": game.columns,
            "canvas_height": game.rows,
            "current_module": None if game.done else modules[count],
            "placed_modules": placed,
            "modules_remaining": modules[count:],
            "netlist": self._netlist,
            "step_number": count,
            "total_modules": len(modules),
            "message": " ".join(words),
            "metadata": metadata,
        }

    def _placed(self) -> list[Plain]:
        placed = []
        for module, ((x, y, turn), _) in zip(self._modules, self.game.played, strict=False):
            orientation = self.game.orientations[turn]
            width, height = oriented(module["width"], module["height"], orientation)
            placed.append({"id": module["id"], "x": x, "y": y, "width": width, "height": height})
        return placed

    def _suggestions(self) -> list[Plain]:
        """The legal moves of highest reward. A move is upright or rotated, so none is mirrored."""
        game = self.game
        if game.done or game.info["dead_end"]:
            return []
        turns = 2 if game.orientations[:2] == ("N", "W") else 1
        mask = game.plane("action_mask")[:turns]
        rewards = game.observation["action_reward"]
        remaining = np.where(mask.ravel(), rewards[: mask.size], -np.inf)
        suggestions = []
        for _ in range(SUGGESTIONS):
            action = int(remaining.argmax())
            if (reward := remaining.item(action)) == -np.inf:
                break
            remaining[action] = -np.inf
            x, y, turn = game.move_of(action)
            suggestions.append({"x": x, "y": y, "rotate": bool(turn), "reward": round(reward, 6)})
        return suggestions

    def _hints(self, placed: list[Plain], suggestions: list[Plain]) -> list[str]:
        module = self._modules[len(placed)]
        words = ["Place module {id} ({width}x{height}).".format(**module)]
        shared_weight: dict[str, float] = {}
        for net, weight in zip(self._netlist, self._constant_metadata["net_weights"], strict=True):
            if module["id"] in net:
                for name in net:
                    shared_weight[name] = shared_weight.get(name, 0.0) + weight
        wired = sorted(
            (m for m in placed if m["id"] in shared_weight), key=lambda m: -shared_weight[m["id"]]
        )
        if wired:
            where = "{id} ({width}x{height}) at ({x}, {y})"
            near = ", ".join(where.format(**other) for other in wired[:NEIGHBOURS])
            words.append(f"It is wired to {near}: place it close by.")
        else:
            words.append("It is wired to no placed module: keep it close to (0, 0).")
        if suggestions:
            best = suggestions[0]
            how = ", rotated" if best["rotate"] else ", not rotated"
            words.append(f"It fits at ({best['x']}, {best['y']}){how}.")
        else:
            words.append("It fits nowhere without a violation.")
        return words


def _pin_metadata(game: Game) -> Plain:
    """`pin_offsets` beside the netlist, and the `terminals` that never move, if there are any."""
    design = game.design
    cell = game.cell

    def cells(x: float, y: float) -> list[float]:
        return [x / cell, y / cell]

    def offset(pin: Pin) -> list[float]:
        node = sized.get(pin.node) if pin.relative else None
        return cells(pin.dx * node.width, pin.dy * node.height) if node else cells(pin.dx, pin.dy)

    sized = {macro.name: macro for macro in design.macros}
    terminals = {terminal.name: cells(terminal.x, terminal.y) for terminal in design.terminals}
    for macro in design.macros:
        if at := macro.fixed:
            width, height = oriented(macro.width, macro.height, at.orientation)
            terminals[macro.name] = cells(at.x + width / 2, at.y + height / 2)
    metadata: Plain = {"terminals": terminals} if terminals else {}
    if any(pin.dx or pin.dy for net in design.nets for pin in net.pins):
        metadata["pin_offsets"] = [[offset(pin) for pin in net.pins] for net in design.nets]
    return metadata
