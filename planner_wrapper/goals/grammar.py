"""The forms that a clause of a goal may take, as patterns over the kinds of its tokens."""

import re
from collections.abc import Callable, Sequence

from planner_wrapper.goals import clauses
from planner_wrapper.goals.clauses import Clause, Meaning
from planner_wrapper.goals.vocabulary import Token

_PARTS = {
    "METRICS": "METRIC (?:(?:COMMA |AND |COMMA AND )METRIC )*",
    "EITHER": "METRIC (?:(?:COMMA |COMMA ?AND |COMMA ?OR )METRIC )*",
    "BETTER": "(?:IMPROVE |LOWER |RAISE )",
    "GROW": "(?:WORSEN |RAISE |LOWER )",
    "EQ": "(?:TO |AT |OF )",
    "CAP": "(?:MAX OF ?|WITHIN )",
    "LEAD": "(?:KEEP |ALLOW )?",
    "TAIL": "(?:ORBETTER |ORLESS |ORMORE )",
    "SIDE": "(?:MAX |MIN |BEST )",
    "AMOUNT": "(?:PCT |NUM )",
}
# Each word is a kind of token or one of those parts, and `?` after a word makes it optional.
_LIMITS = (
    "(KEEP | REACH | BETTER | FIX)? METRIC KEEP? EQ? SIDE OF? NUM",
    "((KEEP | REACH)? METRIC (KEEP | REACH)? EQ? | (BETTER | FIX) METRIC TO) NUM TAIL?",
    "(KEEP | REACH | FIX)? AT? SIDE? NUM EQ? POSITIVE? METRIC (REACH | TAIL | MAX | LEAST)?",
    "(MAX | LEAST) METRIC EQ? NUM",
    "LEAST METRIC MIN NUM",
    "LEAST NUM OF? METRIC",
    "MAX METRIC MAX NUM",
    "METRIC EQ? NUM (MAX | LEAST)",
    "(KEEP | FIX)? METRIC BUDGET EQ? NUM",
    "(KEEP? (WITHIN | MAX) | FIX)? NUM METRIC BUDGET",
    "(KEEP? METRIC NOT EQ? | NOT ALLOW? METRIC EQ?) (MAX | MIN | WORST) NUM",
    "NOT (MAX | MIN) (NUM EQ? METRIC | METRIC EQ NUM)",
)
_FORMS: dict[Callable[[Clause], Meaning], tuple[str, ...]] = {
    clauses.improve: (
        "REACH? (BETTER | LEAST | GAIN) METRICS",
        "METRICS (IMPROVE | LOWER | GAIN)",
        "(KEEP | REACH) METRICS LOW",
        "MAKE METRICS BETTER",
    ),
    clauses.fix: (
        "(MAKE? DESIGN)? KEEP? (FIX | REMOVE) METRICS",
        "(KEEP | REACH | MAKE)? DESIGN? METRIC KEEP? CLOSURE",
        "METRIC KEEP FIX",
    ),
    clauses.close: ("DESIGN? KEEP? FIX DESIGN?",),
    clauses.rule_out: ("(KEEP | REACH TO?)? NOT EITHER",),
    clauses.keep_timing_met: ("NOT BREAK METRIC",),
    clauses.legal: ("KEEP? DESIGN? KEEP? LEGAL",),
    clauses.gain: (
        "BETTER METRICS (BY | BY? MIN)? PCT ORMORE?",
        "BETTER METRICS BY MIN? NUM ORMORE?",
        "REACH METRICS LOW BY MIN? AMOUNT",
        "REACH? MIN? AMOUNT ((BETTER | GAIN) OF? METRICS | METRICS (BETTER | GAIN))",
        "(REACH | MAKE)? METRICS MIN? AMOUNT (IMPROVE | LOWER)",
        "REACH? METRICS (IMPROVE | LOWER) (OF | BY)? MIN? PCT ORMORE?",
        "REACH? METRICS (IMPROVE | LOWER | GAIN) (OF | BY) MIN? NUM ORMORE?",
        "(REACH? GAIN | LOWER) MIN? (AMOUNT OF? METRIC | NUM)",
        "HALVE METRICS",
    ),
    clauses.budget: (
        "KEEP? NOT (GROW OF? EITHER | ALLOW? EITHER EQ? GROW) (BY? MIN AMOUNT)?",
        "KEEP? METRICS NOT GROW (BY? MIN AMOUNT)?",
        "KEEP (METRICS SAME? | SAME METRICS)",
        "METRICS KEEP? SAME",
        "EQ? SAME METRICS",
        "LEAD METRICS KEEP? EQ? WITHIN (PCT BUDGET? | NUM START)",
        "LEAD METRICS ALLOW? EQ? GROW KEEP? (EQ | BY)? CAP AMOUNT",
        "LEAD METRICS BUDGET (KEEP? (EQ | BY)? CAP | EQ?) PCT",
        "KEEP METRICS GROW EQ PCT",
        "(LEAD CAP | NOT MIN) AMOUNT (GROW OF? EITHER | OF? EITHER GROW)",
        "(LEAD CAP | NOT MIN) PCT EITHER BUDGET",
        "LEAD WITHIN PCT EITHER",
        "COST CAP? AMOUNT (GROW OF? EITHER | OF? EITHER GROW?)",
        "LEAD METRICS KEEP? (CAP AMOUNT GROW | AMOUNT GROW MAX)",
        "NOT MAKE EITHER GROW",
        "KEEP? METRICS GROW NOT MIN AMOUNT",
        "ALLOW AMOUNT (GROW OF? METRICS | OF? METRICS GROW)",
        "PCT METRICS BUDGET",
        "GROW METRICS BY CAP AMOUNT",
        "(ALLOW? WORSEN CAP | NOT WORSEN MIN) AMOUNT OF? EITHER",
    ),
    clauses.threshold: (
        *_LIMITS,
        "(KEEP | REACH | BETTER | FIX) METRICS TO NUM",
        # With no name, the unit says what is meant.
        "(MAKE? DESIGN)? KEEP? (REACH | FIX | MAKE) DESIGN? (EQ | WITHIN)? SIDE? NUM TAIL?",
        "(KEEP DESIGN? (SIDE | WITHIN | AT) | AT SIDE? | NOT? SIDE) NUM TAIL?",
    ),
    clauses.frequency: ("NUM (REACH | TAIL)?", "REACH? NUM METRIC? CLOSURE"),
    clauses.within: (
        "(KEEP | REACH | FIX)? METRIC KEEP? (REACH | TO)? WITHIN NUM (OF (NUM | CLOSURE))?",
    ),
    clauses.utilization: tuple(
        form.replace("METRIC", "UTIL").replace("NUM", "AMOUNT") for form in _LIMITS
    ),
    clauses.positive: ("(KEEP | REACH | MAKE)? (METRIC KEEP? POSITIVE | POSITIVE METRIC)",),
    clauses.keyed: ("KEEP? KEY (MAX | MIN | EQ)? AMOUNT",),
    clauses.analyse: (
        "ANALYSE (METRIC | SKEW) ((COMMA? AND | COMMA) (METRIC | SKEW))*",
        "ANALYSE DESIGN?",
    ),
    lambda _: Meaning(["legality"]): ("LEGALISE DESIGN?",),
    lambda _: Meaning(["area"]): ("COMPACT DESIGN?",),
    lambda _: Meaning(["wirelength"]): ("PLACE DESIGN",),
}


def _compiled(forms: Sequence[str]) -> re.Pattern[str]:
    """One regular expression for these forms, over kinds that are each followed by a space."""
    parts = {name: re.sub(r"([A-Z]+ )\?", r"(?:\1)?", part) for name, part in _PARTS.items()}
    spelt = re.sub(
        r"[A-Z]+| ",
        lambda word: f"(?:{parts.get(word[0], word[0] + ' ')})" if word[0] != " " else "",
        "|".join(forms),
    )
    return re.compile(spelt)


_GRAMMAR = [(_compiled(forms), meaning) for meaning, forms in _FORMS.items()]


def interpreter_for(tokens: Sequence[Token]) -> Callable[[Clause], Meaning] | None:
    """The function that gives these tokens their meaning, if together they have a known form."""
    kinds = "".join(f"{token.kind} " for token in tokens)
    return next((meaning for form, meaning in _GRAMMAR if form.fullmatch(kinds)), None)
