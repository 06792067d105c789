"""Two constraints whose keep-outs depend on the orientation, and designs to try them on.

A macro's name says what binds it: one named `left...` or `top...` stands on that edge of the die,
and one named `flat...` may not be turned in the die's left half.
"""

import numpy as np

import floorplan_env as fe
from floorplan_env.model import keep_outs

UPRIGHT = ("N", "S", "FN", "FS")
TURNED = ("W", "E", "FW", "FE")


def add_constraints(monkeypatch):
    monkeypatch.setattr(keep_outs, "CONSTRAINTS", [*keep_outs.CONSTRAINTS, _keep_outs])


def _keep_outs(design):
    right, top = design.die.width, design.die.height
    for macro in design.macros:
        sizes = {UPRIGHT: (macro.width, macro.height), TURNED: (macro.height, macro.width)}
        for orientations, (width, height) in sizes.items():
            if macro.name.startswith("left"):
                box, violation = (width, 0, right, top), "is off the left edge"
            elif macro.name.startswith("top"):
                box, violation = (0, 0, right, top - height), "is off the top edge"
            elif macro.name.startswith("flat") and orientations == TURNED:
                box, violation = (0, 0, right / 2, top), "is turned in the left half"
            else:
                continue
            yield keep_outs.KeepOut(
                macros=np.array([other is macro for other in design.macros]),
                corners=(np.array([box[:2]], float), np.array([box[2:]], float)),
                violation=violation,
                members=macro.name,
                room="its place",
                remedy="free it",
                orientations=orientations,
            )


def is_obeyed(design, name, at):
    """The same rules, without keep-outs."""
    macro = next(macro for macro in design.macros if macro.name == name)
    is_turned = at.orientation in TURNED
    if name.startswith("left"):
        return abs(at.x) < 1e-6
    if name.startswith("top"):
        return abs(at.y + (macro.width if is_turned else macro.height) - design.die.height) < 1e-6
    return not (name.startswith("flat") and is_turned and at.x < design.die.width / 2 - 1e-6)


def pulled_design(macros, die, pulls, pitch=1):
    """Each macro has a net to a terminal at its point in `pulls`."""
    terminals = [fe.Terminal(f"to_{name}", *point) for name, point in pulls.items()]
    nets = [fe.Net([fe.Pin(name), fe.Pin(f"to_{name}")]) for name in pulls]
    return fe.Design("pulled", fe.Die(*die), macros, nets, terminals, pitch=pitch)
