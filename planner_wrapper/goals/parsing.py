"""A goal's text, clause by clause. Every word must be understood."""

from collections.abc import Iterable, Sequence

from floorplan_env.errors import InputError, suggestion
from planner_wrapper.goals.clauses import Clause, Meaning, reading_of
from planner_wrapper.goals.conditions import normalised
from planner_wrapper.goals.keys import KEYS, OBJECTIVE_OF, described
from planner_wrapper.goals.words import SUBJECTS, Token, tokens_of

JOINTS = ("COMMA", "AND", "THEN", "GIVEN")
LONGEST_CLAUSE = 32  # tokens
FORMS = (
    "optimise timing, wirelength, area, power or congestion",
    "close timing",
    "reduce HPWL by 10%",
    "no more than 5% area increase",
    "keep power within 2%",
    "without increasing area",
    "WNS >= -50 ps",
    "area under 1.5e6",
    "no overlaps",
    "estimate clock skew",
    "area_budget_pct <= 5",
)
_OPENERS = ("without", "keeping", "maintaining", "allowing", "using", "at the cost of")
_VERBS = ["optimise", "minimise", "maximise", "improve", "reduce", "increase", "legalise"]


def parse(target: str) -> list[Meaning]:
    text = normalised("the goal", target).lower()
    tokens = _spelt_out(tokens_of(text))
    if [token.kind for token in tokens] == ["METRIC"]:
        return [Meaning([OBJECTIVE_OF[SUBJECTS[tokens[0].text].metric]])]
    ends = [i for i in range(1, len(tokens) + 1) if _ends_clause(text, tokens, i)]
    meanings: list[Meaning] = []
    understood: list[str] = []
    at, hard, negated = 0, False, False
    while at < len(tokens):
        if (first := tokens[at]).kind in JOINTS:
            goes_on = first.kind == "AND"  # what "keep" or "without" began
            at, hard, negated = (
                at + 1,
                first.kind == "GIVEN" or (hard and goes_on),
                negated and goes_on,
            )
            continue
        later = [end for end in ends if end > at]
        near = (end for end in reversed(later) if end <= at + LONGEST_CLAUSE)
        end = next((end for end in near if reading_of(tokens[at:end])), later[0])
        words = tokens[at:end]
        said = " ".join(text[first.start : words[-1].end].split())
        try:
            if not (reading := reading_of(words)):
                raise InputError(_trouble(words))
            if negated and first.text.endswith("ing") and first.kind not in ("METRIC", "KEEP"):
                raise InputError("the negation before it may cover it; use 'or', or a comma")
            hard = hard and first.kind in ("METRIC", "KEY")
            meanings.append(meaning := reading(Clause(words, hard)))
        except InputError as error:
            raise InputError(
                f"the goal's clause {said!r} is not understood: {error}\n"
                f"Understood before it: {'; '.join(understood) or 'nothing'}\n"
                f"A clause may be like: {'; '.join(FORMS)}"
            ) from None
        understood.append(f"{said!r} as {_summary(meaning)}")
        joined = end < len(tokens) and tokens[end].kind == "AND"
        at, hard = end, joined and (hard or first.kind == "KEEP")
        negated = joined and first.kind == "NOT" and first.text not in ("no", "zero")
    return meanings


def _spelt_out(tokens: Iterable[Token]) -> list[Token]:
    """In "without hurting timing or increasing area", the negation covers the second verb too."""
    spelt: list[Token] = []
    negated = False
    for token in tokens:
        if negated and token.kind in ("RAISE", "LOWER", "WORSEN") and spelt[-1].kind == "OR":
            joint = spelt.pop()
            spelt += [joint._replace(kind="THEN"), joint._replace(kind="NOT")]
        negated = token.kind == "NOT" or (negated and token.kind not in ("THEN", "GIVEN", "AND"))
        spelt.append(token)
    return spelt


def _ends_clause(text: str, tokens: Sequence[Token], at: int) -> bool:
    """Whether one may end before this token."""
    if at == len(tokens) or tokens[at].kind in JOINTS or tokens[at].text in _OPENERS:
        return True
    if [token.kind for token in tokens[at : at + 3]] == ["WITHIN", "PCT", "METRIC"]:
        return True
    return "\n" in text[tokens[at - 1].end : tokens[at].start]


def _trouble(words: Sequence[Token]) -> str:
    if unknown := next((word.text for word in words if word.kind == "?"), None):
        near = suggestion(unknown, [*SUBJECTS, *KEYS, *_VERBS]) if len(unknown) > 4 else ""
        return f"{unknown!r} is unknown{near}"
    if any(word.kind == "SKEW" for word in words):
        return "clock skew is only estimated, and cannot be optimised or bounded"
    if any(word.kind == "PCT" for word in words):
        return "say if the percentage is a reduction to reach, or the most growth to allow"
    return "its words are known, but not in this form"


def _summary(meaning: Meaning) -> str:
    return ", ".join(
        [
            *(f"improve {name}" for name in meaning.objectives),
            *map(described, meaning.bounds),
            *(["timing_slack_ps >= 0"] if meaning.closes else []),
            *(f"report {name}" if name != "verify" else name for name in meaning.analyses),
        ]
    )
