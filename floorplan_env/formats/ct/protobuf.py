"""The nodes of a TensorFlow `GraphDef` in protobuf's text format.

Protobuf's own parser is several times slower, and forgets the line that a node stood on.
"""

import codecs
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

from floorplan_env.errors import InputError
from floorplan_env.formats.lines import line_of, unreadable

_STRING = r""""(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'"""
_SCALAR = rf"(?:{_STRING}|[-+.\w]++)"
_GAP = r"(?:[\s,;]++|\#.*+)*+"
# The first choice reads a whole attribute as it is usually written. The others read any.
_TOKEN = re.compile(
    rf"""{_GAP}(?:
      attr\s*+\{{\s*+key:\s*+"(?P<key>\w++)"\s*+value\s*+\{{
        \s*+(?:f|placeholder):\s*+(?P<attr>{_SCALAR})\s*+\}}\s*+\}}
    | (?P<field>\w++){_GAP}(?:
        :?{_GAP}(?P<open>[{{<])
      | :{_GAP}(?P<scalar>{_SCALAR})
      | :{_GAP}\[(?P<list>(?:{_GAP}{_SCALAR})*+){_GAP}\])
    | (?P<close>[}}>])
    | (?P<end>\Z)
    | (?P<other>.++))""",
    re.VERBOSE,
)
_ITEM = re.compile(rf"{_GAP}({_SCALAR})")
_FIELDS = {
    "": ("node", "versions", "version", "library"),
    "node": ("name", "input", "attr", "op", "device"),
    "attr": ("key", "value"),
}
_DEEPEST = 16


@dataclass(slots=True)
class GraphNode:
    line: int
    name: str = ""
    inputs: list[str] = field(default_factory=list)
    attrs: dict[str, str] = field(default_factory=dict)

    def set(self, key: str, value: str) -> None:
        if self.attrs.setdefault(key.lower(), value) != value:
            raise InputError(f"the attribute {key!r} of {self.name!r} stands twice; remove one")


def read_nodes(text: str) -> Iterator[GraphNode]:
    inside: list[str] = []
    node = GraphNode(1)
    counted = 0
    key = ""
    value = ""
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup
        try:
            if kind == "attr":
                if inside != ["node"]:
                    raise InputError("an attr outside a node; check the braces above it")
                node.set(token["key"], _unquoted(token["attr"]))
            elif kind == "close":
                if not inside:
                    raise InputError("a closing brace that closes nothing; remove it")
                if inside == ["node"]:
                    yield node
                elif inside == ["node", "attr"]:
                    node.set(key, value)
                inside.pop()
            elif kind == "end" or (kind == "other" and not text[token.end() :].strip()):
                if inside or kind == "other":
                    raise InputError("the file ends inside a node; check that it is whole")
            elif kind == "other":
                raise unreadable(token["other"], 'FIELD: "TEXT", FIELD: NUMBER or FIELD { ... }')
            else:
                name = _field(token["field"].lower(), inside, kind == "open")
                if kind == "open":
                    inside.append(name)
                    if inside == ["node"]:
                        start = token.start("field")
                        node = GraphNode(node.line + text.count("\n", counted, start))
                        counted = start
                    elif inside == ["node", "attr"]:
                        key = value = ""
                    continue
                items = [token["scalar"]] if kind == "scalar" else _ITEM.findall(token["list"])
                for item in map(_unquoted, items):
                    if inside == ["node"] and name == "input":
                        node.inputs.append(item)
                    elif inside == ["node"] and name == "name":
                        if node.name:
                            raise InputError(f"a second name for {node.name!r}; remove one")
                        node.name = item
                    elif inside == ["node", "attr"]:
                        key = item
                    elif inside == ["node", "attr", "value"]:
                        value = item
        except InputError as error:
            line = line_of(text, min(token.end(), len(text.rstrip())))
            raise InputError(f"line {line}: {error}") from None


def _field(name: str, inside: list[str], opens: bool) -> str:
    """The name, if such a field may stand here."""
    if len(inside) > _DEEPEST:
        raise InputError("nested too deeply; check the braces above it")
    if inside not in ([], ["node"], ["node", "attr"]):
        if name in ("node", "attr"):
            raise InputError(f"{name} stands inside {inside[-1]}; close the braces above it")
        return name
    known = _FIELDS[inside[-1] if inside else ""]
    if name not in known:
        raise InputError(
            f"{name!r:.40} cannot stand here; write {', '.join(known[:3] if inside else known[:1])}"
            ", and check the braces above it"
        )
    if opens != (name in ("node", "attr", "value", "versions", "library")):
        raise InputError(
            f"write {name} as " + (f'{name}: "TEXT"' if opens else f"{name} {{ ... }}")
        )
    return name


def _unquoted(scalar: str) -> str:
    if scalar[0] not in "\"'":
        return scalar
    if "\\" not in scalar:
        return scalar[1:-1]
    try:
        # Converters leave DEF's `\[` unescaped. It stays as it is, and Python would warn of it.
        with warnings.catch_warnings(action="ignore"):
            return codecs.escape_decode(scalar[1:-1].encode())[0].decode()
    except ValueError:
        raise InputError(f"{scalar:.60} has a bad escape; write a backslash as \\\\") from None


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
