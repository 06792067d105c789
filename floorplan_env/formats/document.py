"""Versioned JSON documents: parsing, and errors that name the field."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BeforeValidator, TypeAdapter, ValidationError

from floorplan_env.errors import InputError, errors_prefixed

T = TypeVar("T")

# For an integer field: a writer that keeps every number as a float gives 20.0.
WHOLE_FLOATS = BeforeValidator(lambda value: plain(value) if isinstance(value, float) else value)

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]++|\\.)*+"?)|//.*|#.*|/\*(?s:.*?)(?:\*/|\Z)')
_KINDS = {
    "float_type": "a number, without quotes",
    "string_type": "a string in double quotes",
    "bool_type": "true or false",
    "list_type": "a list in [ ]",
    "dict_type": "an object in { }",
}


def parse(text: str, kind: str, version: int) -> dict[str, Any]:
    """The fields of a document of format `kind` and at most `version`, without that header."""
    return check_header(loaded(text, kind), kind, version)


def loaded(text: str, kind: str) -> Any:
    """Parse JSON that may have comments. The names of fields become lower case."""
    if any(mark in text for mark in ("//", "/*", "#")):
        # Blanks keep every line and column where it was.
        text = _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(
            f"line {error.lineno}, column {error.colno}: {_syntax_message(error)}"
        ) from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError(f"nested too deeply or a number too long; give a {kind} file") from None


def format_of(document: Any) -> str | None:
    found = document.get("format") if isinstance(document, dict) else None
    return found.lower() if isinstance(found, str) else None


def format_in(text: str, path: Path, expected: str) -> str | None:
    """The format that a file's text states. An error names the file, and what was `expected`."""
    with errors_prefixed(path):
        return format_of(loaded(text, expected))


def check_header(document: Any, kind: str, version: int) -> dict[str, Any]:
    """Check a document's `format` and `version`, and return its other fields."""
    found = document.pop("format", None) if isinstance(document, dict) else None
    if str(found).lower() != kind:
        stated = "is missing" if found is None else f"is {found!r}"
        raise InputError(f'"format" {stated}; give a file with "format": "{kind}"')
    found = document.pop("version", None)
    if isinstance(found, bool) or not isinstance(found, int | float) or found % 1 or found < 1:
        raise InputError(f'"version" is {found!r}; give "version": {version}')
    if found > version:
        raise InputError(f"version {found} is newer than {version}; upgrade floorplan-env")
    return dict(document)


def _syntax_message(error: json.JSONDecodeError) -> str:
    before = error.doc[: error.pos].rstrip()
    rest = error.doc[error.pos :].rstrip()
    if not rest or (error.msg.startswith("Unterminated") and "\n" not in rest):
        return f"the file {'ends early' if before else 'is empty'}; check that it is whole"
    if "trailing comma" in error.msg or (before.endswith(",") and rest[0] in "]}"):
        return "a comma follows the last item; remove it"
    return (
        f"not valid JSON at {rest[:30].splitlines()[0] or rest[0]!r} ({error.msg}); "
        "write plain JSON, with straight double quotes and no code fences"
    )


def validate(schema: TypeAdapter[T], fields: Any) -> T:
    """Validate with pydantic, and raise the most telling problem as an `InputError`."""
    try:
        return schema.validate_python(fields)
    except ValidationError as error:
        # A misspelt field also makes one go missing, and the misspelling is the better clue.
        problems = error.errors(include_url=False)
        problem = min(problems, key=lambda problem: problem["type"] != "extra_forbidden")
        path = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])
        if problem["type"] == "extra_forbidden":
            message = "unknown field; correct its spelling or remove it"
        elif problem["type"] == "missing":
            message = "this field is missing; add it"
        else:
            wanted = _KINDS.get(problem["type"], f"another value ({problem['msg']})")
            found = json.dumps(problem["input"], ensure_ascii=False, default=repr, skipkeys=True)
            message = f"is {found:.60}; give {wanted}"
        raise InputError(f"{path.lstrip('.')}: {message}") from None


def dump(kind: str, version: int, fields: dict[str, Any]) -> str:
    """JSON with one list item a line, so that diffs of it can be read."""
    lines = []
    for key, value in {"format": kind, "version": version, **fields}.items():
        if isinstance(value, list) and value:
            items = ",\n".join(f"  {_compact(item)}" for item in value)
            lines.append(f' "{key}": [\n{items}\n ]')
        else:
            lines.append(f' "{key}": {_compact(value)}')
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {key.lower(): value for key, value in pairs}
    if len(fields) < len(pairs):
        repeated = Counter(key.lower() for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the field {repeated!r} stands twice in one object; remove one")
    return fields


def plain(value: float) -> int | float:
    """A number that prints without a needless `.0`, and reads back the same."""
    return int(value) if value.is_integer() else value
