"""Parses a goal's text, clause by clause. Every word must be understood."""

import re
from collections.abc import Iterable, Sequence

from floorplan_env.errors import InputError, suggestion
from planner_wrapper.goals.clauses import Clause, Meaning
from planner_wrapper.goals.conditions import normalised
from planner_wrapper.goals.grammar import interpreter_for
from planner_wrapper.goals.keys import (
    FIXED_UTILIZATION,
    GOAL_SUBJECT_OF,
    KEYS,
    NO_SHARE_OF_SLACK,
    SLACK,
    Basis,
    describe_bound,
    key_for,
)
from planner_wrapper.goals.vocabulary import (
    AMBIGUOUS_VIOLATIONS,
    METRIC_WORDS,
    REFUSALS,
    Token,
    tokens_of,
)

CONNECTIVES = ("COMMA", "AND", "THEN", "GIVEN")
LONGEST_CLAUSE = 32  # tokens
FORMS = (
    "optimise timing, wirelength, area, power or congestion",
    "close timing",
    "close timing at 800 MHz with 50 ps margin",
    "improve WNS by 50 ps",
    "reduce HPWL by 10%",
    "no more than 5% area increase",
    "keep power within 2%",
    "without increasing area",
    "WNS >= -50 ps",
    "area under 0.1 mm2",
    "keep utilisation under 70%",
    "no overlaps",
    "estimate clock skew",
    "area_budget_pct <= 5",
)
_OPENERS = (
    "without",
    "w / o",
    "keeping",
    "maintaining",
    "allowing",
    "using",
    "at the cost of",
    "leaving",
    "losing",
)
_SHARED_VERB = re.compile(
    rf"(?:^|(?:{'|'.join(CONNECTIVES)}) )"
    r"(?P<clauses>(?:IMPROVE|LOWER|RAISE) METRIC BY (?:MIN )?(?:NUM|PCT) "
    r"(?:COMMA |AND )+METRIC BY)$"
)
_VERBS = ["optimise", "minimise", "maximise", "improve", "reduce", "increase", "legalise"]


def parse(target: str) -> list[Meaning]:
    """The meaning of each clause. An error quotes the first clause that is not understood."""
    text = normalised("the goal", target).lower()
    tokens = _with_repeated_verbs(_with_repeated_negations(tokens_of(text)))
    if [token.kind for token in tokens] == ["METRIC"]:
        return [Meaning([GOAL_SUBJECT_OF[METRIC_WORDS[tokens[0].text].metric]])]
    ends = [i for i in range(1, len(tokens) + 1) if _ends_clause(text, tokens, i)]
    meanings: list[Meaning] = []
    understood: list[str] = []
    at = 0
    hard = False  # whether "keep" or "subject to" still covers the next clause
    negated = False  # whether "without" may still cover it
    while at < len(tokens):
        first = tokens[at]
        if first.kind in CONNECTIVES:
            goes_on = first.kind == "AND"
            hard = first.kind == "GIVEN" or (hard and goes_on)
            negated = negated and goes_on
            at += 1
            continue
        end = _clause_end(tokens, at, ends)
        words = tokens[at:end]
        said = " ".join(text[first.start : words[-1].end].split())
        hard = hard and first.kind in ("METRIC", "KEY")
        try:
            meaning = _interpret(words, hard, negated)
            if first.kind == "AT" and meanings:
                _check_at_clock(meanings[-1], meaning)
        except InputError as error:
            raise InputError(
                f"the goal's clause {said!r} is not understood: {error}. "
                f"Understood before it: {'; '.join(understood) or 'nothing'}. "
                f"A clause may be like: {'; '.join(FORMS)}"
            ) from None
        meanings.append(meaning)
        understood.append(f"{said!r} as {_summary(meaning)}")
        joined = end < len(tokens) and tokens[end].kind == "AND"
        hard = joined and (hard or first.kind == "KEEP")
        negated = joined and first.kind == "NOT" and first.text not in ("no", "zero")
        at = end
    return meanings


def _clause_end(tokens: Sequence[Token], start: int, ends: Sequence[int]) -> int:
    """The end of the longest clause with a known form, or else of the one to report."""
    later = [end for end in ends if end > start]
    for end in reversed(later):
        if end <= start + LONGEST_CLAUSE and interpreter_for(tokens[start:end]):
            return end
    return next(end for end in later if end == len(tokens) or tokens[end].kind != "AT")


def _interpret(words: Sequence[Token], hard: bool, negated: bool) -> Meaning:
    interpreter = interpreter_for(words)
    if interpreter is None:
        raise InputError(_why_unparsed(words))
    first = words[0]
    if negated and first.text.endswith("ing") and first.kind not in ("METRIC", "KEEP"):
        raise InputError("the negation before it may cover it; use 'or', or a comma")
    return interpreter(Clause(words, hard))


def _with_repeated_negations(tokens: Iterable[Token]) -> list[Token]:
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


def _with_repeated_verbs(tokens: Sequence[Token]) -> list[Token]:
    """In "reduce area by 5% and power by 10%", the second clause has the verb of the first."""
    whole: list[Token] = []
    for at, token in enumerate(tokens):
        kinds = " ".join(one.kind for one in [*whole[-8:], *tokens[at : at + 2]])
        if found := _SHARED_VERB.search(kinds):
            verb = whole[2 - len(found["clauses"].split())]
            whole.append(verb._replace(start=token.start, end=token.start))
        whole.append(token)
    return whole


def _ends_clause(text: str, tokens: Sequence[Token], at: int) -> bool:
    """Whether a clause may end before the token at this index."""
    if at == len(tokens) or tokens[at].kind in (*CONNECTIVES, "AT") or tokens[at].text in _OPENERS:
        return True
    ahead = [token.kind for token in tokens[at : at + 3]]
    if ahead in (["WITHIN", "PCT", "METRIC"], ["WITHIN", "NUM", "METRIC"]):
        return True
    return "\n" in text[tokens[at - 1].end : tokens[at].start]


def _check_at_clock(before: Meaning, at: Meaning) -> None:
    """Refuse "TNS above -1 ns at 800 MHz": only the worst slack is known at another clock."""
    if not any(key_for(bound).basis is Basis.CLOCK for bound in at.bounds):
        return
    for bound in before.bounds:
        at_own_clock = bound.metric == "power_mw" or (bound.metric == "tns_ps" and bound.limit)
        if at_own_clock or (bound.metric == SLACK and bound.relative):
            raise InputError(
                f"{bound.name} is measured at the design's own clock; leave out the frequency, "
                "or ask for it in a clause of its own, as in 'and close timing at 800 MHz'"
            )


def _why_unparsed(words: Sequence[Token]) -> str:
    """Why these tokens have no known form."""
    kinds = {word.kind for word in words}
    metrics = {METRIC_WORDS[word.text].metric for word in words if word.kind == "METRIC"}
    if refused := next((word.text for word in words if word.kind == "REFUSED"), None):
        return REFUSALS[refused]
    if unknown := next((word.text for word in words if word.kind == "?"), None):
        near = suggestion(unknown, [*METRIC_WORDS, *KEYS, *_VERBS]) if len(unknown) > 4 else ""
        return f"{unknown!r} is unknown{near}"
    if any(word.text == "violations" for word in words):
        return AMBIGUOUS_VIOLATIONS
    if "IS" in kinds:
        return "it may describe the start; give only what to reach, as in 'WNS >= -50 ps'"
    if "UTIL" in kinds:
        return FIXED_UTILIZATION
    if "SKEW" in kinds:
        return "clock skew is only estimated, and cannot be optimised or bounded"
    if "PCT" in kinds and metrics == {SLACK}:
        return NO_SHARE_OF_SLACK
    if "PCT" in kinds:
        ratio = "; a limit on congestion is a plain ratio" if "congestion" in metrics else ""
        return f"say if the percentage is a reduction to reach, or the most growth to allow{ratio}"
    if "NUM" in kinds and metrics and kinds & {"IMPROVE", "LOWER", "RAISE"}:
        return "its number may be a change or a limit; say 'by' or 'to' before it"
    return "its words are known, but not in this form"


def _summary(meaning: Meaning) -> str:
    return ", ".join(
        [
            *(f"improve {name}" for name in meaning.objectives),
            *map(describe_bound, meaning.bounds),
            *(["timing_slack_ps >= 0"] if meaning.closes else []),
            *(f"report {name}" if name != "verify" else name for name in meaning.analyses),
        ]
    )
