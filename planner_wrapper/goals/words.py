"""The vocabulary of goals, and a goal's text as tokens."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from planner_wrapper.goals.conditions import NUMBER
from planner_wrapper.goals.keys import KEYS, SYNONYMS


class Subject(NamedTuple):
    """What a word is about. `better` has the verbs that improve it."""

    metric: str
    better: tuple[str, ...] = ("LOWER",)
    figure: bool = True  # whether a number after it is that metric's value
    fault: bool = False  # whether "no ..." makes sense of it


class Token(NamedTuple):
    kind: str
    text: str  # a number is without its unit
    start: int
    end: int
    unit: str = ""


_SLACK, _EITHER = "timing_slack_ps", ("LOWER", "RAISE")  # a WNS is spoken of by its size too
_SUBJECTS = {
    Subject(_SLACK, ("RAISE",)): "slack, slacks, worst slack, worst case slack, setup slack, "
    "timing slack, worst setup slack, critical path slack, timing margin",
    Subject(_SLACK, ()): "timing, setup timing, critical path timing, setup",
    Subject(_SLACK, _EITHER): "wns, setup wns, worst negative slack",
    Subject(_SLACK, figure=False): "critical path, critical paths, delay, critical path delay, "
    "path delay, critical path length",
    Subject(_SLACK, ("RAISE",), figure=False): "performance, frequency, clock frequency, fmax",
    Subject(_SLACK, figure=False, fault=True): "timing violations, timing violation, "
    "setup violations, setup violation, negative slack, failing paths, violating paths",
    Subject("tns_ps", _EITHER): "tns, total negative slack",
    Subject("transition_ns"): "transition, transition time, max transition, slew",
    Subject("hpwl"): "wirelength, wirelengths, wire length, wire lengths, hpwl, wl, wires, wiring, "
    "half perimeter wirelength, net length",
    Subject("area"): "area, bounding box, bounding box area, footprint",
    Subject("power_mw"): "power, power consumption, power dissipation",
    Subject("congestion"): "congestion, routing congestion",
    Subject("congestion", ("RAISE",), figure=False): "routability",
    Subject("violations", fault=True): "overlap, overlaps, macro overlaps, overlapping macros, "
    "violations, placement violations, legality violations",
    Subject("violations", (), figure=False): "legality",
}
_KINDS = {
    "IMPROVE": "optimise, optimize, optimising, optimizing, optimise for, optimize for, improve, "
    "improving, refine, refining, better, best, focus on, speed up, improvement, optimisation, "
    "optimization",
    "LOWER": "minimise, minimize, minimising, minimizing, minimal, reduce, reducing, "
    "reduction, lower, lowering, lowest, decrease, decreasing, shrink, shrinking, cut, cutting, "
    "shorten, shorter, shortest, smaller, smallest, less, save, saving, relieve, ease",
    "LEAST": "min, minimum",
    "LOW": "low, small, short, down",
    "RAISE": "maximise, maximize, maximising, maximizing, increase, increases, increasing, raise, "
    "raising, grow, growing, growth, go up, going up, rise, add, adding, more, extra, additional, "
    "larger, higher",
    "WORSEN": "degrade, degrading, degradation, worsen, worsening, worse, get worse, "
    "getting worse, hurt, hurting, harm, harming, regress, regressing, regression, sacrifice, "
    "sacrificing, penalty, overhead, loss, losing, affect, affecting, impact, impacting",
    "FIX": "fix, fixing, close, closing, meet, meeting, remove, removing, eliminate, eliminating, "
    "resolve, resolving, repair, clear, clean up, get rid of",
    "CLOSURE": "closure, met, closed",
    "POSITIVE": "positive, non negative, nonnegative",
    "MAKE": "make, making",
    "LEGALISE": "legalise, legalize, legalisation, legalization, make it legal, "
    "make the placement legal, make placement legal",
    "LEGAL": "legal, legally, legal placement, overlap free",
    "COMPACT": "compact",
    "PLACE": "place",
    "DESIGN": "it, design, placement, floorplan, layout, macros, chip, result",
    "ANALYSE": "analyse, analyze, estimate, report, check, measure, verify",
    "SKEW": "skew, clock skew",
    "NOT": "no, not, don't, dont, do not, does not, doesn't, never, without, must not, mustn't, "
    "should not, shouldn't, shall not, may not, cannot, can not, can't, avoid, "
    "avoiding, zero",
    "KEEP": "keep, keeping, keeps, maintain, maintaining, preserve, preserving, must, stay, stays, "
    "staying, remain, remains, limit, limiting, cap, ensure, ensuring, make sure",
    "ALLOW": "allow, allowing, let, letting, may, can, using, use",
    "COST": "at the cost of, at a cost of",
    "REACH": "reach, reaching, achieve, achieving, get, bring, target, targeting, hit, aim for",
    "SAME": "same, unchanged, constant, flat",
    "BUDGET": "budget",
    "MAX": "<=, <, under, below, at most, less than, lower than, smaller than, no more than, "
    "not more than, up to, max, maximum, fall below, falling below, drop below, dropping below",
    "MIN": ">=, >, above, over, at least, more than, greater than, higher than, larger than, "
    "no less than, not less than, exceed, exceeds, exceeding, beyond",
    "BEST": "better than, no worse than, not worse than",
    "WORST": "worse than, get worse than",
    "ORBETTER": "or better",
    "ORLESS": "or less, or lower, or below",
    "ORMORE": "or more, or higher, or above",
    "WITHIN": "within",
    "TO": "to, at, down to",
    "OF": "=, ==, :, of, in, on",
    "BY": "by",
    "OR": "or, nor",
    "AND": "and, &, &&",
    "THEN": ";, ., !, (, ), then, but, while, whilst, with, also, plus, so that, until",
    "GIVEN": "subject to, such that, s.t., as long as, provided, provided that",
    "": "the, a, an, please, total, overall, all, any, its, my, our, this, is, are, be, go, "
    "should, there, i want to, we want to, i need to, we need to, try to, as much as possible, "
    "of the start, of baseline, of the baseline, of the original, of the current value",
}
SUBJECTS = {word: one for one, words in _SUBJECTS.items() for word in words.split(", ")}
_PHRASES = (
    dict.fromkeys((*KEYS, *SYNONYMS), "KEY")
    | dict.fromkeys(SUBJECTS, "METRIC")
    | {word: kind for kind, words in _KINDS.items() for word in words.split(", ")}
    | {",": "COMMA"}
)
_LONGEST = max(phrase.count(" ") for phrase in _PHRASES) + 1
_PIECE = re.compile(
    rf"(?P<number>{NUMBER})(?:[ \t]*(?P<unit>%|(?:percent|per cent|pct|[pn]s|[muμ]?w"
    r"|(?:pico|nano)seconds?|[uμ]m(?:\^?2)?)(?!\w)))?"
    r"|(?P<gap>(?<=[a-z])-(?=[a-z])|^[ \t]*[-*•][ \t]+(?=[a-z]))"
    r"|s\.t\.|\w+(?:'t)?|[<>=!]=|&&|\S",
    re.MULTILINE,
)
_UNITS = {"percent": "%", "per cent": "%", "pct": "%", "picosecond": "ps", "nanosecond": "ns"}


def tokens_of(text: str) -> Iterator[Token]:
    """Of lower-case text. The longest known phrase counts, and an unknown word is of kind `?`."""
    pieces = [piece for piece in _PIECE.finditer(text) if not piece["gap"]]
    at = 0
    while at < len(pieces):
        first = pieces[at]
        if first["number"]:
            unit = (first["unit"] or "").replace("μ", "u").replace("^", "")
            unit = _UNITS.get(unit.replace("seconds", "second"), unit)
            yield Token("PCT" if unit == "%" else "NUM", first["number"], *first.span(), unit)
            at += 1
            continue
        for count in range(min(_LONGEST, len(pieces) - at), 0, -1):
            if (phrase := " ".join(piece[0] for piece in pieces[at : at + count])) in _PHRASES:
                break
        at += count
        if kind := _PHRASES.get(phrase, "?"):
            yield Token(kind, phrase, first.start(), pieces[at - 1].end())
