"""The forms that a clause of a goal may take, and what each means."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from floorplan_env.errors import InputError
from planner_wrapper.goals.conditions import value_of
from planner_wrapper.goals.keys import (
    BUDGETS,
    NO_SHARE_OF_SLACK,
    OBJECTIVE_OF,
    STEMS,
    bound_of,
    compared,
    is_floor,
    key_of,
)
from planner_wrapper.goals.metrics import Bound
from planner_wrapper.goals.words import SUBJECTS, Subject, Token

# Each metric's units, as powers of ten. Lengths and areas are in the design's own.
_UNITS = {
    "timing_slack_ps": {"ps": 0, "ns": 3},
    "tns_ps": {"ps": 0, "ns": 3},
    "transition_ns": {"ps": -3, "ns": 0},
    "power_mw": {"uw": -3, "mw": 0, "w": 3},
    "hpwl": {"": 0, "um": 0},
    "area": {"": 0, "um2": 0},
}
_WORSE = "it may ask for a worse placement; say what to improve, or what must not get worse"
_SIDES = {"MAX": "<=", "ORLESS": "<=", "MIN": ">=", "LEAST": ">=", "ORMORE": ">="}


@dataclass
class Meaning:
    objectives: list[str] = field(default_factory=list)
    bounds: list[Bound] = field(default_factory=list)
    analyses: list[str] = field(default_factory=list)
    closes: bool = False  # timing, so the worst slack is to be 0 unless another is given


class Clause:
    """`hard` says that the words before it make a constraint of a threshold."""

    def __init__(self, tokens: Sequence[Token], hard: bool) -> None:
        self.tokens, self.kinds = tokens, {token.kind for token in tokens}
        self.hard = hard or bool(self.kinds & {"KEEP", "NOT", "BUDGET"})
        self.subjects = [SUBJECTS[token.text] for token in tokens if token.kind == "METRIC"]
        self.figure = next((token for token in tokens if token.kind in ("NUM", "PCT")), None)
        self.value = value_of(self.figure.text) if self.figure else 0.0

    def check_verb(self, improves: bool) -> None:
        """That its verb makes each subject better, or worse."""
        for verb, other in (("LOWER", "RAISE"), ("RAISE", "LOWER")):
            wanted = verb if improves else other
            if verb in self.kinds and not all(wanted in one.better for one in self.subjects):
                raise InputError(_WORSE)

    def comparison(self, key: str) -> str:
        sides = {_SIDES[kind] for kind in self.kinds & _SIDES.keys()}
        if len(sides) > 1:
            raise InputError("it sets both a least and a most; give one")
        if not sides:
            return "=="
        if "NOT" in self.kinds:
            return ">=" if sides == {"<="} else "<="
        strict = key == "violations" and any(token.text == "<" for token in self.tokens)
        return "<" if strict else sides.pop()


def _objectives(clause: Clause) -> list[str]:
    return [OBJECTIVE_OF[subject.metric] for subject in clause.subjects]


def _improve(clause: Clause) -> Meaning:
    clause.check_verb(improves=True)
    if clause.kinds & {"LEAST", "LOW"} and any("LOWER" not in s.better for s in clause.subjects):
        raise InputError(_WORSE)
    return Meaning(_objectives(clause))


def _fix(clause: Clause) -> Meaning:
    names = _objectives(clause)
    if not {"timing", "legality", "congestion"}.issuperset(names) or any(
        one.metric == "transition_ns" or one.better == ("RAISE",) for one in clause.subjects
    ):
        raise InputError("it does not say how much is enough; say 'minimise', or give a limit")
    return Meaning(names, closes="timing" in names)


def _none(clause: Clause) -> Meaning:
    if not all(subject.fault for subject in clause.subjects):
        raise InputError("only overlaps and timing violations can be ruled out; give a limit")
    closes = "timing" in (names := _objectives(clause))
    legal = _legal(clause).bounds if "legality" in names else []
    return Meaning(["timing"] if closes else [], legal, closes=closes)


def _legal(_: Clause) -> Meaning:
    return Meaning(bounds=[bound_of("violations", 0, hard=True)])


def _share(subject: Subject, kind: str, clause: Clause, hard: bool) -> Bound:
    if subject.metric == "violations":
        raise InputError("a result is always legal; say 'no overlaps'")
    if clause.value and not subject.figure:
        raise InputError("it has no figure to take a percentage of; bound the slack or congestion")
    if subject.metric == "timing_slack_ps" and kind == "reduction":
        raise InputError(NO_SHARE_OF_SLACK)
    return bound_of(f"{STEMS[subject.metric]}_{kind}_pct", clause.value, hard)


def _reduce(clause: Clause) -> Meaning:
    clause.check_verb(improves=True)
    bounds = [_share(one, "reduction", clause, hard=False) for one in clause.subjects]
    return Meaning(_objectives(clause), bounds)


def _cap(clause: Clause) -> Meaning:
    clause.check_verb(improves=False)
    if "NOT" not in clause.kinds and any(subject.fault for subject in clause.subjects):
        raise InputError(_WORSE)
    return Meaning(
        bounds=[
            _legal(clause).bounds[0]
            if one.metric == "violations" and not clause.value
            else _share(one, "budget", clause, hard=True)
            for one in clause.subjects
        ]
    )


def _threshold(clause: Clause) -> Meaning:
    (subject,), figure = clause.subjects, clause.figure
    clause.check_verb(improves=True)
    if not (subject.figure and figure):
        raise InputError("no such figure is measured; bound the slack, as in 'WNS >= -50 ps'")
    key, units = subject.metric, _UNITS.get(subject.metric, {"": 0})
    if figure.unit not in units and (figure.unit or clause.value):
        named = " or ".join(unit or "no unit" for unit in units)
        raise InputError(f"its number needs another unit; give {named}")
    value = float(Decimal(repr(clause.value)).scaleb(units.get(figure.unit, 0)))
    comparison = clause.comparison(key)
    if comparison == "==" and value > 0 and is_floor(key) and "LOWER" in subject.better:
        raise InputError("its sign is in doubt; write 'WNS >= -50 ps', or 'slack >= 50 ps'")
    bound = compared(key, comparison, value, clause.hard)
    aimed = not bound.hard or clause.kinds & {"IMPROVE", "LOWER", "RAISE", "FIX", "REACH"}
    return Meaning(_objectives(clause) if aimed else [], [bound])


def _positive(clause: Clause) -> Meaning:
    (subject,) = clause.subjects
    if not (subject.figure and subject.metric == "timing_slack_ps"):
        raise InputError("only a slack can be asked to be positive; give a limit")
    return Meaning([] if clause.hard else ["timing"], [bound_of(subject.metric, 0, clause.hard)])


def _keyed(clause: Clause) -> Meaning:
    key = key_of(next(token.text for token in clause.tokens if token.kind == "KEY"))
    if clause.figure and clause.figure.unit not in ("", "%" if key.endswith("_pct") else ""):
        raise InputError(f"{key} has its unit in its name; give a plain number")
    bound = compared(key, clause.comparison(key), clause.value, clause.hard or key in BUDGETS)
    return Meaning([] if bound.hard else [OBJECTIVE_OF[bound.metric]], [bound])


def _analyse(clause: Clause) -> Meaning:
    """Every plan ends by measuring all the other metrics."""
    timing = ["timing"] if "timing" in _objectives(clause) else []
    return Meaning(analyses=[*timing, "skew" if "SKEW" in clause.kinds else "verify"])


_PARTS = {
    "METRICS": "METRIC (?:(?:COMMA |AND |COMMA AND )METRIC )*",
    "EITHER": "METRIC (?:(?:COMMA |COMMA ?AND |COMMA ?OR )METRIC )*",
    "BETTER": "(?:IMPROVE |LOWER |RAISE )",
    "GROW": "(?:WORSEN |RAISE |LOWER )",
    "EQ": "(?:TO |OF )",
    "CAP": "(?:MAX OF ?|WITHIN )",
    "LEAD": "(?:KEEP |ALLOW )?",
    "TAIL": "(?:ORBETTER |ORLESS |ORMORE )",
    "SIDE": "(?:MAX |MIN |BEST )",
}
# Each word is a kind of token or one of those parts, and `?` after a word makes it optional.
_FORMS: dict[Callable[[Clause], Meaning], tuple[str, ...]] = {
    _improve: (
        "REACH? (BETTER | LEAST) METRICS",
        "METRICS (IMPROVE | LOWER)",
        "KEEP METRICS LOW",
        "MAKE METRICS BETTER",
    ),
    _fix: ("FIX METRICS", "REACH? METRIC KEEP? CLOSURE"),
    _none: ("KEEP? NOT EITHER",),
    _legal: ("KEEP? DESIGN? KEEP? LEGAL",),
    _reduce: (
        "BETTER METRICS (BY | BY? MIN)? PCT ORMORE?",
        "REACH? MIN? PCT (BETTER OF? METRICS | METRICS BETTER)",
        "(REACH | MAKE)? METRICS MIN? PCT (IMPROVE | LOWER)",
        "REACH? METRICS (IMPROVE | LOWER) (OF | BY)? MIN? PCT ORMORE?",
    ),
    _cap: (
        "KEEP? NOT (GROW OF? EITHER | ALLOW? EITHER EQ? GROW) (BY? MIN PCT)?",
        "KEEP? METRICS NOT GROW (BY? MIN PCT)?",
        "KEEP (METRICS SAME? | SAME METRICS)",
        "METRICS KEEP? SAME",
        "EQ? SAME METRICS",
        "LEAD METRICS KEEP? EQ? WITHIN PCT BUDGET?",
        "LEAD METRICS (ALLOW? EQ? GROW | BUDGET) KEEP? (EQ | BY)? CAP PCT",
        "LEAD METRICS BUDGET EQ? PCT",
        "KEEP METRICS GROW EQ PCT",
        "(LEAD CAP | NOT MIN) PCT (GROW OF? EITHER | EITHER (GROW | BUDGET))",
        "(LEAD WITHIN | COST CAP?) PCT EITHER",
        "COST CAP? PCT (GROW OF? EITHER | EITHER GROW)",
        "LEAD METRICS KEEP? CAP PCT GROW",
        "NOT MAKE EITHER GROW",
        "KEEP? METRICS GROW NOT MIN PCT",
        "ALLOW PCT (GROW OF? METRICS | METRICS GROW)",
        "PCT METRICS BUDGET",
        "GROW METRICS BY CAP PCT",
    ),
    _threshold: (
        "(KEEP | REACH | BETTER | FIX)? METRIC KEEP? EQ? SIDE OF? NUM",
        "((KEEP | REACH)? METRIC KEEP? EQ? | (BETTER | FIX) METRIC TO) NUM TAIL?",
        "(KEEP | REACH)? SIDE? NUM EQ? METRIC",
        "(MAX | LEAST) METRIC EQ? NUM",
        "LEAST METRIC MIN NUM",
        "MAX METRIC MAX NUM",
        "METRIC BUDGET EQ? NUM",
        "(KEEP? METRIC NOT EQ? | NOT ALLOW? METRIC EQ?) (MAX | MIN | WORST) NUM",
        "NOT (MAX | MIN) (NUM EQ? METRIC | METRIC EQ NUM)",
    ),
    _positive: ("(KEEP | REACH | MAKE)? (METRIC KEEP? POSITIVE | POSITIVE METRIC)",),
    _keyed: ("KEEP? KEY (MAX | MIN | EQ)? (NUM | PCT)",),
    _analyse: (
        "ANALYSE (METRIC | SKEW) ((COMMA? AND | COMMA) (METRIC | SKEW))*",
        "ANALYSE DESIGN?",
    ),
    lambda _: Meaning(["legality"]): ("LEGALISE DESIGN?",),
    lambda _: Meaning(["area"]): ("COMPACT DESIGN?",),
    lambda _: Meaning(["wirelength"]): ("PLACE DESIGN",),
}


def _compiled(forms: Sequence[str]) -> re.Pattern[str]:
    parts = {name: re.sub(r"([A-Z]+ )\?", r"(?:\1)?", part) for name, part in _PARTS.items()}
    spelt = re.sub(
        r"[A-Z]+| ",
        lambda word: f"(?:{parts.get(word[0], word[0] + ' ')})" if word[0] != " " else "",
        "|".join(forms),
    )
    return re.compile(spelt)


_GRAMMAR = [(_compiled(forms), meaning) for meaning, forms in _FORMS.items()]


def reading_of(tokens: Sequence[Token]) -> Callable[[Clause], Meaning] | None:
    """How to understand these tokens, if all of them together have a known form."""
    kinds = "".join(f"{token.kind} " for token in tokens)
    return next((meaning for form, meaning in _GRAMMAR if form.fullmatch(kinds)), None)
