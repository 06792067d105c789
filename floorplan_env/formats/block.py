"""The `.block` form of university courses: an outline, blocks and terminals, with a `.nets`."""

import re
from pathlib import Path

from floorplan_env.errors import InputError, errors_prefixed, warn
from floorplan_env.files import name_of
from floorplan_env.formats.bookshelf import implied_die
from floorplan_env.formats.lines import check_counts, read_rows, to_number, unreadable
from floorplan_env.formats.nets import Nodes, nets_beside
from floorplan_env.limits import check_size
from floorplan_env.model.design import Design
from floorplan_env.model.parts import Die, Macro, Terminal

_OUTLINE = re.compile(r"Outline\s*:(.*)", re.IGNORECASE)


def read_design(path: Path) -> Design:
    nodes: Nodes = {}
    dies: list[Die] = []
    macros: list[Macro] = []
    terminals: list[Terminal] = []

    def take(row: str, line: int) -> None:
        name, *words = row.split()
        if outline := _OUTLINE.fullmatch(row):
            if dies:
                raise InputError("a second Outline; remove one")
            if len(sides := outline[1].split()) != 2:
                raise unreadable(row, "Outline: WIDTH HEIGHT")
            dies.append(Die(to_number("width", sides[0]), to_number("height", sides[1])))
        elif name in nodes:
            raise InputError(f"the name {name!r} is used twice; rename one")
        elif len(words) == 3 and words[0].lower() == "terminal":
            terminals.append(Terminal(name, to_number("x", words[1]), to_number("y", words[2])))
            nodes[name] = None
        elif len(words) == 2 and words[0].lower() != "terminal":
            macros.append(Macro(name, to_number("width", words[0]), to_number("height", words[1])))
            nodes[name] = macros[-1]
            check_size(macros=len(macros))
        else:
            raise unreadable(row, "NAME WIDTH HEIGHT, NAME terminal X Y, or Outline: WIDTH HEIGHT")

    counts = read_rows(path, take)
    if not macros:
        raise InputError(f"{path}: holds no blocks; check that the file is whole")
    check_counts(path, counts, NumBlocks=len(macros), NumTerminals=len(terminals))
    nets = nets_beside(path, nodes)
    if not dies:
        warn(f"{path}: has no row Outline: WIDTH HEIGHT, so the die comes from its blocks' area")
    with errors_prefixed(path):
        die = dies[0] if dies else implied_die(tuple(macros), terminals)
        return Design(name_of(path), die, tuple(macros), nets, tuple(terminals))
