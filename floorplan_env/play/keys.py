"""The keys. The help overlay and the manual are made from the same table that serves them."""

from typing import NamedTuple

import pygame

from floorplan_env.model.tiers import TIERS

# The tiers in lines of four, as the panel and the help show them. The first nine have a digit key.
TIER_LINES = [list(TIERS)[first : first + 4] for first in range(0, len(TIERS), 4)]
TIER_KEYS = dict(zip(TIERS, "123456789", strict=False))


class KeyBinding(NamedTuple):
    shown: str
    does: str
    commands: dict[str, str]  # by the names that `name_of` gives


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


GROUPS = {
    "Place": [
        KeyBinding("Click, Enter, Space", "place the macro", _all("return enter space", "place")),
        KeyBinding(
            "R, right click",
            "rotate it; Shift + R goes back",
            {"r": "rotate", "shift+r": "rotate back"},
        ),
        KeyBinding("Arrows", "nudge it a cell", _arrows("", "nudge")),
        KeyBinding("Shift + arrows", "nudge it further", _arrows("shift+", "stride")),
        KeyBinding("Tab", "move it to the nearest room", {"tab": "room"}),
        KeyBinding("U, Ctrl + Z", "undo", _all("u z ctrl+z backspace", "undo")),
        KeyBinding("Y, Ctrl + Y", "redo", _all("y ctrl+y ctrl+shift+z", "redo")),
        KeyBinding("Home, End", "undo all, redo all", {"home": "rewind", "end": "forward"}),
    ],
    "Ask an agent": [
        KeyBinding("H", "for a hint", {"h": "hint"}),
        KeyBinding("F", "to finish the game", {"f": "finish"}),
        KeyBinding("A", "choose the next agent", {"a": "agent"}),
        KeyBinding("Esc", "stop it, or a replay", {"escape": "stop"}),
    ],
    "Look": [
        KeyBinding("M", "the hint heat map", {"m": "heat"}),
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
        KeyBinding("P", "replay, or pause", {"p": "replay"}),
        KeyBinding("?, F1", "this help", _all("? / f1", "help")),
        KeyBinding("Q", "quit", _all("q ctrl+q", "quit")),
    ],
}
COMMANDS = {
    name: command
    for bindings in GROUPS.values()
    for binding in bindings
    for name, command in binding.commands.items()
}
OPEN_DIALOG = {"return": "enter", "enter": "enter", "escape": "cancel"}
SAVE_DIALOG = _all("return enter s", "keep") | {"d": "discard", "escape": "cancel"}
REPEATING = ("nudge", "stride", "pan", "zoom", "undo", "redo")  # while the key is held


def name_of(event: pygame.Event) -> str:
    """Such as `ctrl+z`. Signs go by what is typed, as keyboards put them in different places."""
    if (typed := getattr(event, "unicode", "")) and typed in "?+-=":
        return typed
    held = getattr(event, "mod", 0)
    key = pygame.key.name(event.key).strip("[]")  # the keypad's are in brackets
    return "+".join([*(name for name, bits in MODIFIERS.items() if held & bits), key])


def command_of(name: str) -> str | None:
    return COMMANDS.get(name) or COMMANDS.get(name.removeprefix("shift+"))
