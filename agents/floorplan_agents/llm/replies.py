"""The move in a model's reply. The wrapping is forgiven, but no move is ever guessed."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

MAX_ANSWER = 100_000  # characters, after any thinking

_THINKING = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)
_OPENING = re.compile(r"""\{\s*+["'“\w/]""")
_FLAT = re.compile(r"\{([^{}]*+)\}")
_COMMENT = re.compile(r"(?://|#).*")
_FIELD = re.compile(r"""(?:^|[,\n])[ \t]*+["'“]?(\w++)["'”]?[ \t]*+:\s*+([^,\n]*+)""")
_WHOLE = re.compile(r"[+-]?[0-9]{1,18}(\.0*)?")
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


class UnparseableError(Exception):
    """Says what is wrong with a reply."""


class Action(NamedTuple):
    x: int
    y: int
    rotate: bool


def action_in(text: str, finish_reason: str | None = None) -> Action:
    """The last object with an `x` and a `y`. If that is unsound, no earlier draft stands in.

    >>> action_in('Not {"x": 0, "y": 0}, but: {"x": 3.0, "y": "4", "rotate": "false"}')
    Action(x=3, y=4, rotate=False)
    """
    if finish_reason in ("length", "content_filter"):
        raise UnparseableError(f"it was cut off ({finish_reason})")
    *before, answer = _THINKING.split(text)
    if before and before[-1] != "/":
        raise UnparseableError("its thinking never ends")
    if not answer.strip():
        raise UnparseableError("it is empty")
    if len(answer) > MAX_ANSWER:
        raise UnparseableError(f"it is longer than {MAX_ANSWER:,} characters")
    found = [fields for fields in _objects(answer) if fields.keys() & {"x", "y"}]
    if not found:
        raise UnparseableError('it holds no object with "x" and "y"')
    fields = {name: str(value).lower() for name, value in found[-1].items()}
    for name in "xy":
        if not _WHOLE.fullmatch(fields.get(name, "")):
            raise UnparseableError(f'its "{name}" is not a whole number')
    if (rotate := _TRUTHS.get(fields.get("rotate", fields.get("rotated", "false")))) is None:
        raise UnparseableError('its "rotate" is neither true nor false')
    x, y = (int(fields[name].partition(".")[0]) for name in "xy")
    return Action(x, y, rotate)


def _objects(text: str) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder()
    at = 0
    while opening := _OPENING.search(text, at):
        try:
            value, at = decoder.raw_decode(text, opening.start())
            yield from _nested(value)
        except (ValueError, RecursionError):
            at = opening.start() + 1
            if flat := _FLAT.match(text, opening.start()):
                yield _loose(flat[1])
            elif at > text.rfind("}"):  # it breaks off, so none of its values can be trusted
                yield dict.fromkeys(_loose(text[at:]))
                return


def _nested(value: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """As in {"action": {...}}. Lists hold an echo of the observation, or several moves."""
    for inner in value.values():
        if isinstance(inner, dict):
            yield from _nested(inner)
    yield {name.lower(): inner for name, inner in value.items()}


def _loose(inside: str) -> dict[str, Any]:
    """Of an object as Python or JavaScript has it: other quotes or none, comments, a last comma."""
    fields = _FIELD.findall(_COMMENT.sub("", inside))
    return {name.lower(): value.strip().strip("\"'“”") for name, value in fields}
