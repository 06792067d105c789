"""Comparisons such as `violations > 0`, which are read and never evaluated as code."""

import math
import operator
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any

from floorplan_env.errors import InputError

MAX_CHARACTERS = 2000
NUMBER = r"[-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+(?:_\d+)*)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_TESTS = {
    "<=": operator.le,
    "<": operator.lt,
    ">=": operator.ge,
    ">": operator.gt,
    "==": operator.eq,
    "!=": operator.ne,
}
_MARKS = str.maketrans(
    dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}\N{HYPHEN}\N{FIGURE DASH}", "-")
    | dict.fromkeys("≤≦⩽", "<=")
    | dict.fromkeys("≥≧⩾", ">=")
    | {"≠": "!=", "。": ".", "、": ",", "\N{RIGHT SINGLE QUOTATION MARK}": "'", "\ufeff": ""}
)
_TRUTHS = {"true": 1.0, "false": 0.0}
_CONDITION = re.compile(
    r"(?P<name>[^\W\d]\w*)\s*(?P<comparison>[<>=!]=|[<>=])\s*"
    rf"(?P<value>{NUMBER}|(?i:true|false))\s*(?P<percent>%?)"
)


def normalised(what: str, text: Any) -> str:
    """Check a text, and put ASCII in place of its full-width and typographic signs."""
    if not isinstance(text, str):
        raise InputError(f"{what} is {text!r:.60}; give a string")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{what} is longer than {MAX_CHARACTERS:,} characters; shorten it")
    # NFKC would make 10⁶ into 106, and 1½ into 11/2.
    text = re.sub(r"(?<=\d)(?=[²³¹¼-¾\u2070-\u2089\u2150-\u215f])", "^", text)
    return unicodedata.normalize("NFKC", text).translate(_MARKS).strip()


def value_of(number: str) -> float:
    if not math.isfinite(value := float(number.replace(",", ""))):
        raise InputError(f"{number:.60} is too large a number; give a smaller one")
    return value + 0.0


@dataclass(frozen=True, slots=True)
class Condition:
    name: str
    comparison: str
    value: float

    @staticmethod
    def parse(text: "str | Condition") -> "Condition":
        return text if isinstance(text, Condition) else _parsed(normalised("a condition", text))

    def holds(self, values: Mapping[str, Any]) -> bool:
        """Whether it is true of these values. It is false if the name is absent or no number."""
        found = values.get(self.name)
        return isinstance(found, Real) and _TESTS[self.comparison](float(found), self.value)

    def __str__(self) -> str:
        return f"{self.name} {self.comparison} {str(self.value).removesuffix('.0')}"


@lru_cache(maxsize=1024)
def _parsed(text: str) -> Condition:
    found = _CONDITION.fullmatch(text)
    if not found or (found["percent"] and not found["name"].lower().endswith("_pct")):
        raise InputError(
            f"{text!r:.80} is not a condition; give a name, one of {' '.join(_TESTS)}, and a "
            "number without a unit, as in 'runtime_sec <= 3600'"
        )
    name, comparison, word = found.group("name", "comparison", "value")
    value = _TRUTHS[word.lower()] if word.isalpha() else value_of(word)
    return Condition(name, "==" if comparison == "=" else comparison, value)
