"""The words of one Tcl command, sorted into options and the rest."""

import re
from collections.abc import Sequence

from floorplan_env.errors import InputError, suggestion
from floorplan_env.limits import LARGEST
from planner_wrapper.readers.notes import ReaderNotes
from planner_wrapper.readers.objects import parse_objects

TclResult = str | list[str]
_DASHES = ("\N{EN DASH}", "\N{EM DASH}", "\N{MINUS SIGN}")
_OPTION = re.compile(r"-[A-Za-z]\w*")
_NUMBER = re.compile(r"[-+]?\.?\d.*")
# Options by which tools limit any command to some modes or corners. Each takes a value.
_SCOPES = ("mode", "modes", "corner", "corners", "scenario", "scenarios", "view", "views")


class Word(str):
    """One argument of a Tcl command. It is text, and also a list.

    `items` are its elements, and `words` those with all nesting undone.
    """

    items: Sequence[str]
    words: Sequence[str]

    def __new__(
        cls, text: str, items: Sequence[str] | None = None, words: Sequence[str] | None = None
    ) -> "Word":
        word = super().__new__(cls, text)
        word.items = [text] if items is None else items
        word.words = [text] if words is None else words
        return word


class Arguments:
    """A command's words, sorted into options, `positional` words and `unknown_options`.

    `valued` names the options that take a value, and `flags` the others. Options may be cut short,
    as tools allow. With no `flags` stated, an unlisted option is expected, and takes a value.
    """

    def __init__(self, words: list[Word], valued: str = "", flags: str | None = None) -> None:
        self.positional: list[Word] = []
        self.unknown_options: list[str] = []
        self._found: dict[str, list[Word]] = {}
        self._after_unknown: list[int] = []  # places in `positional` that follow an unknown option
        takes = valued.split()
        known = f"{valued} {flags or ''}".split()
        stack = words[::-1]
        while stack:
            word = stack.pop()
            if word.startswith("#"):  # a comment, written without the semicolon before it
                break
            if word.startswith(_DASHES):
                raise InputError(f"{word:.60} starts with a typeset dash; type - in its place")
            if not _OPTION.fullmatch(word):
                self.positional.append(word)
                continue
            name = word[1:]
            close = [name] if name in known else [one for one in known if one.startswith(name)]
            if len(close) != 1:
                if flags is not None:
                    self.unknown_options.append(
                        f"{word:.60}{suggestion(word, [f'-{k}' for k in known])}"
                    )
                if not stack or _OPTION.fullmatch(stack[-1]) or stack[-1].startswith("#"):
                    continue
                if flags is None or name in _SCOPES:
                    stack.pop()
                else:
                    self._after_unknown.append(len(self.positional))
            elif close[0] not in takes:
                self._found[close[0]] = []
            elif stack:
                self._found.setdefault(close[0], []).append(stack.pop())
            else:
                raise InputError(f"{word} has no value; give one")

    def report_unknown(self, notes: ReaderNotes, needed: int = 0) -> "Arguments":
        """List the unknown options as unchecked, and take their values out of `positional`.

        The word after one is its value if the command, which takes `needed` such words, can spare
        it. Numbers and collections are spared last, and never as the only word.
        """
        for option in self.unknown_options:
            notes.unknown_option(option)
        is_operand = {place: _is_operand(self.positional[place]) for place in self._after_unknown}
        values: set[int] = set()
        for place in sorted(is_operand, key=is_operand.__getitem__):
            least = max(needed, 1 if is_operand[place] else 0)
            if len(self.positional) - len(values) > least:
                values.add(place)
        self.positional = [word for i, word in enumerate(self.positional) if i not in values]
        self._after_unknown = []
        return self

    def has(self, *names: str) -> bool:
        """Whether any of these options is given."""
        return any(name in self._found for name in names)

    def only(self, one: str, other: str) -> bool:
        """Whether the first option is given, and the other is not."""
        return self.has(one) and not self.has(other)

    def every(self, *names: str) -> list[Word]:
        return [word for name in names for word in self._found.get(name, ())]

    def words(self, *names: str) -> list[str]:
        return [word for value in self.every(*names) for word in value.words]

    def get(self, *names: str) -> Word | None:
        """The last value given for any of these options."""
        return next(reversed(self.every(*names)), None)

    def required(self, name: str) -> Word:
        if (value := self.get(name)) is None:
            unknown = "".join(f", and {one} is not known" for one in self.unknown_options[:1])
            raise InputError(f"-{name} is missing{unknown}; give it")
        return value

    def first(self, what: str) -> Word:
        """Take the first word that is no option."""
        if not self.positional:
            raise InputError(f"{what} is missing; give it")
        return self.positional.pop(0)

    def objects(self) -> list[str]:
        """The positional words, with all nesting undone."""
        return [word for value in self.positional for word in value.words]


def _is_operand(word: Word) -> bool:
    return bool(_NUMBER.fullmatch(word)) or any(one.kind for one in parse_objects(word.words))


def numeric(what: str, text: str) -> float:
    try:
        if abs(value := float(text)) <= LARGEST:
            return value
    except ValueError:
        pass
    raise InputError(f"{what} is {text!r:.60}; give a number")


def positive(what: str, text: str) -> float:
    if (value := numeric(what, text)) < 1 / LARGEST:
        raise InputError(f"{what} is {text!r:.60}; give a number above 0")
    return value
