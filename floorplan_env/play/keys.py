"""The keys. The help overlay and the manual are made from the same table that serves them."""

from typing import NamedTuple

import pygame

from floorplan_env.game.exact import DesignGame, RefineGame
from floorplan_env.game.game import Game
from floorplan_env.model.tiers import TIERS

# The tiers in lines of four, as the panel and the help show them. The first nine have a digit key.
TIER_LINES = [list(TIERS)[first : first + 4] for first in range(0, len(TIERS), 4)]
TIER_KEYS = dict(zip(TIERS, "123456789", strict=False))

# The kinds of game that a key may serve.
GRID = (Game.kind,)
DESIGN = (DesignGame.kind,)
REFINE = (RefineGame.kind,)
PLACING = GRID + DESIGN
EXACT = DESIGN + REFINE
EVERY_KIND = GRID + EXACT


class KeyBinding(NamedTuple):
    shown: str
    does: str
    commands: dict[str, str]  # by the names that `name_of` gives
    kinds: tuple[str, ...] = EVERY_KIND


ARROWS = {"left": (-1, 0), "right": (1, 0), "up": (0, 1), "down": (0, -1)}
MODIFIERS = {
    "alt": pygame.KMOD_ALT,
    "ctrl": pygame.KMOD_CTRL | pygame.KMOD_GUI,
    "shift": pygame.KMOD_SHIFT,
}


def _all(names: str, command: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), command)


def _arrows(modifier: str, verb: str) -> dict[str, str]:
    return {modifier + arrow: f"{verb} {arrow}" for arrow in ARROWS}


def _open_tiers(line: list[str]) -> KeyBinding:
    tiers = {TIER_KEYS[tier]: tier for tier in line if tier in TIER_KEYS}
    commands = {key: f"open {tier}" for key, tier in tiers.items()}
    return KeyBinding(", ".join(tiers), ", ".join(tiers.values()).title(), commands)


_PLACE = _all("return enter space", "place")
_ROTATE = {"r": "rotate", "shift+r": "rotate back"}
_PICK = {"tab": "cycle on", "shift+tab": "cycle back"}
_RESHAPE = {",": "shape taller", ".": "shape wider"}
_SCROLL = {"page up": "scroll up", "page down": "scroll down"}
GROUPS = {
    "Place": [
        KeyBinding("Click, Enter, Space", "place the macro", _PLACE, PLACING),
        KeyBinding("R, right click", "rotate it; Shift + R goes back", _ROTATE, PLACING),
        KeyBinding("Drag", "move a macro", {}, REFINE),
        KeyBinding("Tab, Shift + Tab", "take another macro", _PICK, EXACT),
        KeyBinding("Enter, Space", "drop it", _PLACE, REFINE),
        KeyBinding("R", "rotate it; Shift + R goes back", _ROTATE, REFINE),
        KeyBinding("X", "flip it", {"x": "flip"}, EXACT),
        KeyBinding("Comma, period", "a soft block: taller, wider", _RESHAPE, EXACT),
        KeyBinding("Arrows", "nudge it a cell", _arrows("", "nudge")),
        KeyBinding("Shift + arrows", "nudge it further", _arrows("shift+", "stride")),
        KeyBinding("Tab", "move it to the nearest room", {"tab": "room"}, GRID),
        KeyBinding("Page Up, Page Down", "scroll the tray", _SCROLL, DESIGN),
        KeyBinding("U, Ctrl + Z", "undo", _all("u z ctrl+z backspace", "undo")),
        KeyBinding("Y, Ctrl + Y", "redo", _all("y ctrl+y ctrl+shift+z", "redo")),
        KeyBinding("Home, End", "undo all, redo all", {"home": "rewind", "end": "forward"}),
    ],
    "Ask an agent": [
        KeyBinding("Right click", "redo a macro with its neighbours", {}, REFINE),
        KeyBinding("K", "choose how many neighbours", {"k": "neighbours"}, REFINE),
        KeyBinding("Click, C", "select a macro, or deselect it", {"c": "select"}, REFINE),
        KeyBinding("G", "redo the selected group", {"g": "rule"}, REFINE),
        KeyBinding("H", "for a hint", {"h": "hint"}),
        KeyBinding("F", "to finish the game", {"f": "finish"}),
        KeyBinding("A", "choose the next agent", {"a": "agent"}, PLACING),
        KeyBinding("Esc", "stop it, or a replay", {"escape": "stop"}),
    ],
    "Look": [
        KeyBinding("M", "the hint heat map", {"m": "heat"}, GRID),
        KeyBinding("W", "the wires", {"w": "nets"}),
        KeyBinding("Wheel, +, -", "zoom", {"+": "zoom in", "=": "zoom in", "-": "zoom out"}),
        KeyBinding("Drag, Ctrl + arrows", "pan", _arrows("ctrl+", "pan")),
        KeyBinding("0", "fit the die to the window", {"0": "fit"}),
    ],
    "Games": [
        *(_open_tiers(line) for line in TIER_LINES if line[0] in TIER_KEYS),
        KeyBinding("N, B", "the next seed, the one before", {"n": "next", "b": "previous"}),
        KeyBinding("O", "open a design or a saved game", _all("o ctrl+o", "ask")),
        KeyBinding("S", "save", _all("s ctrl+s", "save")),
        KeyBinding("E", "write the best placement", {"e": "write"}, REFINE),
        KeyBinding("P", "replay, or pause", {"p": "replay"}),
        KeyBinding("?, F1", "this help", _all("? / f1", "help")),
        KeyBinding("Q", "quit", _all("q ctrl+q", "quit")),
    ],
}


def groups_of(kind: str) -> dict[str, list[KeyBinding]]:
    """Those of `GROUPS` that serve this kind of game."""
    return {title: [one for one in group if kind in one.kinds] for title, group in GROUPS.items()}


COMMANDS = {
    kind: {
        name: command
        for bindings in groups_of(kind).values()
        for binding in bindings
        for name, command in binding.commands.items()
    }
    for kind in EVERY_KIND
}
OPEN_DIALOG = {"return": "enter", "enter": "enter", "escape": "cancel"}
SAVE_DIALOG = _all("return enter s", "keep") | {"d": "discard", "escape": "cancel"}
# While the key is held:
REPEATING = ("nudge", "stride", "pan", "zoom", "undo", "redo", "cycle", "shape", "scroll")


def name_of(event: pygame.Event) -> str:
    """Such as `ctrl+z`. Signs go by what is typed, as keyboards put them in different places."""
    if (typed := getattr(event, "unicode", "")) and typed in "?+-=,.":
        return typed
    held = getattr(event, "mod", 0)
    key = pygame.key.name(event.key).strip("[]")  # the keypad's are in brackets
    return "+".join([*(name for name, bits in MODIFIERS.items() if held & bits), key])


def command_of(name: str, kind: str) -> str | None:
    return COMMANDS[kind].get(name) or COMMANDS[kind].get(name.removeprefix("shift+"))
