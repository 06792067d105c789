"""Liberty's syntax: nested groups of attributes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from floorplan_env.errors import InputError
from floorplan_env.formats.lines import line_of

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_COMMENT = r"/\*.*?\*/|//[^\n]*+"
_SPACE = re.compile(rf"(?:[\s\\;]++|{_COMMENT})*+", re.DOTALL)
# Files often leave out the semicolon at the end of a line.
_STATEMENT = re.compile(
    rf"""{_SPACE.pattern}(?:
        (?P<close>}})
      | (?P<name>[\w.]++) [\s\\]*+ (?:
            : [\s\\]*+ (?P<value>{_STRING} | (?:[^;\n}}/\\] | /(?![/*]))++)
          | \( (?P<arguments>(?:{_STRING} | {_COMMENT} | [^"()])*+) \)
            {_SPACE.pattern} (?P<open>{{)?
        )
    )""",
    re.DOTALL | re.VERBOSE,
)
_ARGUMENT = re.compile(rf'{_COMMENT}|({_STRING}|[^\s,"\\]+)', re.DOTALL)


@dataclass
class Group:
    """A group such as `cell (NAME) { ... }`, which begins at the character `start`."""

    kind: str
    names: list[str]
    start: int
    attributes: dict[str, list[str]] = field(default_factory=dict)
    groups: list["Group"] = field(default_factory=list)

    def get(self, name: str, default: str = "") -> str:
        return next(iter(self.attributes.get(name, ())), default)

    def each(self, *kinds: str) -> Iterator["Group"]:
        return (group for group in self.groups if group.kind in kinds)


def parse(text: str) -> Group:
    """Parse a Liberty file into one group, which holds its top-level groups."""
    stack = [Group("file", [], 0)]
    at = 0
    while found := _STATEMENT.match(text, at):
        if found["close"]:
            if len(stack) == 1:
                break
            stack.pop()
        elif found["value"] is not None:
            stack[-1].attributes[found["name"]] = [found["value"].strip().strip('"')]
        else:
            words = [word.strip('"') for word in _ARGUMENT.findall(found["arguments"]) if word]
            if found["open"]:
                group = Group(found["name"], words, found.start("name"))
                stack[-1].groups.append(group)
                stack.append(group)
            else:
                stack[-1].attributes[found["name"]] = words
        at = found.end()
    space = _SPACE.match(text, at)
    at = space.end() if space else at
    if at < len(text):
        statement = text[at : at + 60].partition("\n")[0]
        raise InputError(
            f"line {line_of(text, at)}: cannot read {statement!r}; give a whole Liberty text "
            "file, and not a compiled .db"
        )
    if len(stack) > 1:
        raise InputError(
            f"cut short inside the {stack[-1].kind} group of line "
            f"{line_of(text, stack[-1].start)}; copy or export the file again"
        )
    return stack[0]
