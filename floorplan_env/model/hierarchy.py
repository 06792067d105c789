"""The hierarchy that macros' names spell out, as in `i_cache/sram_block[3].data_sram/i_ram`.

A `/` parts its levels. Instances whose names differ only in their numbers get a level of their own,
and one more for each number: `bank#_ram#` holds `bank12_ram#`, which holds `bank12_ram0`.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from floorplan_env.model.design import Design, cached_on
from floorplan_env.model.patterns import natural_key

_NUMBER = re.compile(r"\d+")


class Module(NamedTuple):
    """A branch of the hierarchy. Levels with a single branch below them are passed over."""

    name: str  # of the level at which it parts from its siblings, with `#` for any number
    macros: tuple[int, ...]  # all below it, as places in `Design.macros`
    children: tuple["Module", ...]  # none if its macros have no grouping among them

    def leaves(self) -> Iterator["Module"]:
        """The smallest groups, related ones next to each other. Each macro is in exactly one."""
        if not self.children:
            yield self
        for child in self.children:
            yield from child.leaves()


def hierarchy_of(design: Design) -> Module:
    """The top module. It has no children if the names are flat."""
    return cached_on(design, _hierarchy)


def _hierarchy(design: Design) -> Module:
    paths = [_levels(macro.name) for macro in design.macros]
    return _module(design.name, range(len(paths)), paths, 0)


def _levels(name: str) -> list[str]:
    """Those above the macro itself."""
    levels = []
    for instance in name.replace("\\", "").split("/")[:-1]:
        ends = [0, *(number.end() for number in _NUMBER.finditer(instance))]
        levels += [instance[:end] + _NUMBER.sub("#", instance[end:]) for end in ends]
    return levels


def _module(name: str, macros: Sequence[int], paths: list[list[str]], depth: int) -> Module:
    while True:
        branches: dict[str, list[int]] = {}
        for i in macros:
            branches.setdefault(paths[i][depth] if depth < len(paths[i]) else "", []).append(i)
        depth += 1
        if len(branches) > 1 or "" in branches:
            break
    if len(branches) in (1, len(macros)):
        return Module(name, tuple(macros), ())
    children = (
        _module(level or name, branches[level], paths, depth)
        for level in sorted(branches, key=natural_key)
    )
    return Module(name, tuple(macros), tuple(children))
