"""SDC's collections of objects. With no netlist at hand, each is a Tcl list of patterns."""

from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote, unquote

from floorplan_env.model.patterns import is_wild, matches

PORTS = ("port", "input", "output")
_KINDS = (*PORTS, "clock", "cell", "pin", "net", "design", "unknown")
UNKNOWN = "unknown:"  # whatever only the netlist could tell


class ObjectPattern(NamedTuple):
    """All that match `pattern` and none of `excluded`. A name written bare has no `kind`."""

    kind: str
    pattern: str
    excluded: tuple[str, ...] = ()

    @property
    def word(self) -> str:
        """The pattern as one word, with nothing that is special to a Tcl list or to `lsearch`."""
        names = "!".join(quote(name) for name in (self.pattern, *self.excluded))
        return f"{self.kind}:{names}" if self.kind else self.pattern


def parse_objects(words: Iterable[str]) -> list[ObjectPattern]:
    return [_parse_object(word) for word in words if word]


def _parse_object(word: str) -> ObjectPattern:
    kind, colon, names = word.partition(":")
    if not colon or kind not in _KINDS:
        return ObjectPattern("", word.replace("\\", ""))
    pattern, *excluded = map(unquote, names.split("!"))
    return ObjectPattern(kind, pattern, tuple(excluded))


def merged(objects: list[ObjectPattern]) -> list[ObjectPattern]:
    """Put ports that were listed beside "all the others" back among them."""
    rest = next((one for one in objects if one.pattern == "*" and one.excluded), None)
    if rest is None or rest.kind not in PORTS:
        return objects
    back = {one for one in objects if one.kind == "port" and not one.excluded}
    back &= {ObjectPattern("port", name) for name in rest.excluded}
    whole = rest._replace(excluded=tuple(n for n in rest.excluded if ("port", n, ()) not in back))
    return [whole if one == rest else one for one in objects if one not in back]


def without(objects: list[ObjectPattern], removed: list[ObjectPattern]) -> list[ObjectPattern]:
    """`remove_from_collection` on patterns. The result is unknown if only a netlist could tell."""
    objects = merged(objects)
    removed = merged(removed)
    for side, other in (("input", "output"), ("output", "input")):
        if (all_of := ObjectPattern(side, "*")) in removed:
            removed = [one for one in removed if one != all_of]
            objects = [o._replace(kind=other) if o.kind == "port" else o for o in objects]
            objects = [one for one in objects if one.kind != side]
    if any(one.kind in ("unknown", "input", "output") or one.excluded for one in removed):
        return parse_objects([UNKNOWN])
    left = []
    for one in objects:
        family = "port" if one.kind in PORTS else one.kind
        names = [gone.pattern for gone in removed if not family or gone.kind in ("", family)]
        if one.pattern in names:
            continue
        if is_wild(one.pattern):
            left.append(one._replace(excluded=tuple(dict.fromkeys((*one.excluded, *names)))))
        elif not any(matches(one.pattern, name) for name in names):
            bits = [name for name in names if name.startswith(f"{one.pattern}[")]
            left.append(one._replace(excluded=(*one.excluded, *bits)))
    return [one if one.kind or not one.excluded else one._replace(kind="port") for one in left]
