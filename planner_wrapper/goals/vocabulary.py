"""The vocabulary of goals, and a goal's text as tokens."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from planner_wrapper.goals import quantities
from planner_wrapper.goals.conditions import NUMBER, value_of
from planner_wrapper.goals.keys import KEYS, SYNONYMS
from planner_wrapper.goals.quantities import SPELLINGS, Quantity, scaled, unit_of


class MetricWord(NamedTuple):
    """What a word such as "WNS" or "footprint" measures."""

    quantity: Quantity
    better: tuple[str, ...] = ("LOWER",)  # the kinds of verb that improve it
    fault: bool = False  # whether "no ..." makes sense of it

    @property
    def metric(self) -> str:
        return self.quantity.metric


class Token(NamedTuple):
    """A word, phrase or number of a goal. Its `kind` is what the grammar matches."""

    kind: str
    text: str  # a number is without its unit
    start: int
    end: int
    unit: str = ""


_UP = ("RAISE",)
EITHER_WAY = ("LOWER", "RAISE")  # a negative slack is spoken of by its size too
TIMING = MetricWord(quantities.WORST_SLACK, ())
_METRIC_WORDS = [
    (TIMING, "timing, setup timing, critical path timing, setup, timing constraints"),
    (
        MetricWord(quantities.WORST_SLACK, _UP),
        "slack, slacks, worst slack, worst case slack, setup slack, timing slack, "
        "worst setup slack, critical path slack, margin, timing margin, setup margin, "
        "slack margin, guardband, guard band, headroom, to spare",
    ),
    (
        MetricWord(quantities.WORST_SLACK, EITHER_WAY, fault=True),
        "wns, setup wns, worst negative slack",
    ),
    (
        MetricWord(quantities.TOTAL_SLACK, EITHER_WAY, fault=True),
        "tns, setup tns, total negative slack",
    ),
    (
        MetricWord(quantities.PATH_DELAY),
        "critical path, critical paths, worst path, worst paths, delay, critical path delay, "
        "path delay, critical path length",
    ),
    (
        MetricWord(quantities.FAILING_PATHS, fault=True),
        "timing violations, timing violation, setup violations, setup violation, "
        "setup timing violations, negative slack, failing paths, violating paths, "
        "failing endpoints, violating endpoints, timing failures, setup failures",
    ),
    (
        MetricWord(quantities.FMAX, _UP),
        "fmax, performance, max frequency, maximum frequency, max freq",
    ),
    (
        MetricWord(quantities.FREQUENCY, _UP),
        "frequency, freq, clock frequency, clock speed, clock rate, operating frequency",
    ),
    (
        MetricWord(quantities.PERIOD),
        "period, clock period, cycle time, clock cycle, min period, minimum period",
    ),
    (MetricWord(quantities.CLOCK, ()), "clock, clk"),
    (
        MetricWord(quantities.TRANSITION),
        "transition, transitions, transition time, max transition, max tran, slew, slews",
    ),
    (
        MetricWord(quantities.WIRELENGTH),
        "wirelength, wirelengths, wire length, wire lengths, hpwl, wl, wires, wiring, "
        "half perimeter wirelength, net length",
    ),
    (
        MetricWord(quantities.AREA),
        "area, bounding box, bounding box area, footprint, floorplan area, placement area",
    ),
    (MetricWord(quantities.POWER), "power, power consumption, power dissipation"),
    (
        MetricWord(quantities.CONGESTION),
        "congestion, routing congestion, congestion hotspots, congestion hot spots, "
        "peak congestion",
    ),
    (MetricWord(quantities.ROUTABILITY, _UP), "routability"),
    (
        MetricWord(quantities.OVERLAPS, fault=True),
        "overlap, overlaps, macro overlap, macro overlaps, overlapping macros, "
        "overlap violations, placement violations, legality violations",
    ),
    (MetricWord(quantities.OVERLAPS, ()), "legality"),
]
_UTILIZATION = (
    "utilization, utilisation, util, core utilization, core utilisation, core util, "
    "area utilization, area utilisation, design utilization, design utilisation"
)
_KINDS = {
    "IMPROVE": "optimise, optimize, optimising, optimizing, optimise for, optimize for, improve, "
    "improving, refine, refining, better, best, focus on, speed up, improvement, optimisation, "
    "optimization",
    "LOWER": "minimise, minimize, minimising, minimizing, minimal, reduce, reducing, "
    "reduction, lower, lowering, lowest, decrease, decreasing, shrink, shrinking, cut, cutting, "
    "shorten, shorter, shortest, smaller, smallest, less, save, saving, savings, relieve, ease, "
    "trim, shave, squeeze, bring down, cut down",
    "HALVE": "halve",
    "GAIN": "gain, recover, recovery, claw back, pick up, another",
    "LEAST": "min, minimum",
    "LOW": "low, small, short, down",
    "RAISE": "maximise, maximize, maximising, maximizing, increase, increases, increasing, raise, "
    "raising, grow, growing, growth, go up, going up, rise, add, adding, more, extra, additional, "
    "larger, higher, boost",
    "WORSEN": "degrade, degrading, degradation, worsen, worsening, worse, get worse, "
    "getting worse, hurt, hurting, harm, harming, regress, regressing, regression, sacrifice, "
    "sacrificing, penalty, overhead, loss, lose, losing, give up, giving up, affect, affecting, "
    "impact, impacting, touch, touching",
    "BREAK": "break, breaking, violate, violating, fail, failing",
    "FIX": "fix, fixing, close, closing, meet, meets, meeting, resolve, resolving, repair, "
    "clean up, sign off, signoff",
    "REMOVE": "remove, removing, eliminate, eliminating, clear, get rid of",
    "CLOSURE": "closure, met, closed, clean",
    "POSITIVE": "positive, non negative, nonnegative",
    "MAKE": "make, making",
    "LEGALISE": "legalise, legalize, legalisation, legalization, make it legal, "
    "make the placement legal, make placement legal",
    "LEGAL": "legal, legally, legal placement, overlap free",
    "COMPACT": "compact",
    "PLACE": "place",
    "DESIGN": "it, design, placement, floorplan, layout, macros, chip, block, result, paths, "
    "everything",
    "ANALYSE": "analyse, analyze, estimate, report, check, measure, verify",
    "SKEW": "skew, clock skew",
    "NOT": "no, not, don't, dont, do not, does not, doesn't, never, without, w / o, must not, "
    "mustn't, should not, shouldn't, shall not, may not, cannot, can not, can't, avoid, "
    "avoiding, zero",
    "KEEP": "keep, keeping, keeps, maintain, maintaining, preserve, preserving, must, stay, stays, "
    "staying, remain, remains, limit, limiting, cap, ensure, ensuring, make sure",
    "ALLOW": "allow, allowing, let, letting, may, can, using, use",
    "COST": "at the cost of, at a cost of",
    "REACH": "reach, reaching, achieve, achieving, get, bring, target, targeting, hit, aim for, "
    "push, drive, run, fit, leave, leaving",
    "IS": "is",
    "SAME": "same, unchanged, constant, flat, iso",
    "BUDGET": "budget",
    "MAX": "<=, <, under, below, at most, less than, lower than, smaller than, no more than, "
    "not more than, up to, max, maximum, fall below, falling below, drop below, dropping below",
    "MIN": ">=, >, above, over, at least, more than, greater than, higher than, larger than, "
    "no less than, not less than, exceed, exceeds, exceeding, beyond",
    "BEST": "better than, no worse than, not worse than",
    "WORST": "worse than, get worse than",
    "ORBETTER": "or better, or faster",
    "ORLESS": "or less, or lower, or below",
    "ORMORE": "or more, or higher, or above",
    "WITHIN": "within",
    "TO": "to, down to, into",
    "AT": "at, @, for",
    "OF": "=, ==, :, of, in, on, off, from",
    "BY": "by",
    "START": "of the start, of baseline, of the baseline, of the original, of the current value",
    "OR": "or, nor",
    "AND": "and, &, &&, /",
    "THEN": ";, ., !, (, ), then, but, while, whilst, with, w /, also, plus, so that, until",
    "GIVEN": "subject to, such that, s.t., as long as, provided, provided that",
    "UTIL": _UTILIZATION,
    "": "the, a, an, please, total, overall, all, any, its, my, our, this, are, be, go, "
    "should, there, i want to, we want to, i need to, we need to, need to, needs to, i need, "
    "we need, need, i want, we want, try to, as much as possible, first, still, remaining, "
    "in all corners, across all corners, across corners, at all corners, in every corner, "
    "on this block, for this block, on this design, for this design, on the block, "
    "on the design, on all paths, on every path",
}
AMBIGUOUS_VIOLATIONS = "'violations' is ambiguous; say 'timing violations' or 'overlaps'"
# What engineers ask for that cannot be planned here, under the reason that its refusal gives.
_UNSUPPORTED = {
    AMBIGUOUS_VIOLATIONS: "violation, violators",
    "only setup timing is analysed; fix hold in your flow, after clock tree synthesis": (
        "hold, whs, ths"
    ),
    "nothing is routed here; bound 'congestion', which estimates the demand for routing": (
        "drc, drcs, drv, drvs, lvs, shorts, antenna, overflow, vias, via count, routed, "
        "crosstalk, route, routing"
    ),
    "the power grid is not modelled; only the total 'power' is": "ir, ir drop, em, voltage drop",
    "only the total power is modelled; say 'power'": (
        "leakage, leakage power, dynamic power, static power, switching power, internal power"
    ),
    "the die's size is fixed; say 'area' for the rectangle that the macros take up": (
        "die, die area, die size, core area, core size, chip area, chip size, aspect ratio"
    ),
    "no placement changes the area of the cells or macros; say 'area' for the rectangle that the "
    "macros take up": "cell area, macro area, instance area, gate count",
    "capacitance and fanout are not modelled; of the design rules, only 'max transition' is": (
        "max cap, capacitance, fanout"
    ),
    "the clock tree is not built here, and clocks are ideal": (
        "insertion delay, clock latency, clock tree, cts"
    ),
    "a range is not a goal; give the worst value allowed": "between, around, about, roughly, ~",
    "local density is not a goal; bound 'congestion' or 'utilisation'": "density",
    "a goal cannot loosen the intent; ask for that with `floorplan intent propose`": (
        "relax, loosen, slow, slow down, waive, ignore"
    ),
    "say which of timing, power and area to improve, and how much the others may grow": "ppa, qor",
    "a time limit is a hard stop; give one such as 'runtime_sec <= 600'": (
        "runtime, run time, seconds, secs, minute, minutes, mins, hour, hours"
    ),
}
METRIC_WORDS = {word: one for one, words in _METRIC_WORDS for word in words.split(", ")}
METRIC_WORDS |= dict.fromkeys(_UTILIZATION.split(", "), MetricWord(quantities.FILL))
REFUSALS = {word: why for why, words in _UNSUPPORTED.items() for word in words.split(", ")}
_PHRASES = (
    dict.fromkeys((*KEYS, *SYNONYMS), "KEY")
    | dict.fromkeys(METRIC_WORDS, "METRIC")
    | dict.fromkeys(REFUSALS, "REFUSED")
    | {word: kind for kind, words in _KINDS.items() for word in words.split(", ")}
    | {",": "COMMA", "in half": "HALF", "by half": "HALF"}
)
_LONGEST = max(phrase.count(" ") for phrase in _PHRASES) + 1
_UNIT = "|".join(SPELLINGS.values())
_SCALES = {"k": 3, "thousand": 3, "m": 6, "million": 6}
_PIECE = re.compile(
    rf"(?P<number>{NUMBER})"
    rf"(?:[ \t]*(?P<scale>(?:k|thousand|million)\b|m(?=[ \t]+(?:sq|[uμ]m|micro))))?"
    rf"(?:[ \t]*(?P<unit>%|(?:{_UNIT})(?!\w)))?"
    r"|(?P<gap>(?<=[a-z])-(?=[a-z])|^[ \t]*[-*•][ \t]+(?=[a-z]))"
    r"|s\.t\.|\w+(?:'t)?|[<>=!]=|&&|\S",
    re.MULTILINE,
)
_AFTER_ZERO_AS_NO = ("METRIC", "KEY", "REFUSED", "RAISE", "LOWER", "WORSEN")


def tokens_of(text: str) -> list[Token]:
    """Split lower-case text by the longest known phrases. An unknown word is of kind `?`."""
    found = list(_phrases(text))
    edge = Token("", "", 0, 0)
    tokens = map(_in_context, [edge, *found], found, [*found[1:], edge])
    return [token for token in tokens if token.kind]


def _phrases(text: str) -> Iterator[Token]:
    pieces = [piece for piece in _PIECE.finditer(text) if not piece["gap"]]
    at = 0
    while at < len(pieces):
        first = pieces[at]
        if first["number"]:
            number = _number(first)
            yield number
            after_by = at > 0 and pieces[at - 1][0] == "by"
            if number.kind == "PCT" and number.text[0] == "+" and not after_by:  # "area +3% max"
                yield number._replace(kind="RAISE", text="+")
            at += 1
            continue
        for count in range(min(_LONGEST, len(pieces) - at), 0, -1):
            if (phrase := " ".join(piece[0] for piece in pieces[at : at + count])) in _PHRASES:
                break
        at += count
        if kind := _PHRASES.get(phrase, "?"):
            yield Token(kind, phrase, first.start(), pieces[at - 1].end())


def _number(piece: re.Match[str]) -> Token:
    digits = piece["number"]
    if piece["scale"]:
        digits = repr(scaled(value_of(digits), _SCALES[piece["scale"]]))
    unit = unit_of(piece["unit"] or "")
    return Token("PCT" if unit == "%" else "NUM", digits, *piece.span(), unit)


def _in_context(before: Token, token: Token, after: Token) -> Token:
    """Settle the words whose kind depends on their neighbours."""
    if token.kind == "HALF":
        return token._replace(kind="PCT", text="50", unit="%")
    if token.text == "zero" and after.kind not in _AFTER_ZERO_AS_NO:
        return token._replace(kind="NUM", text="0")
    if token.kind == "START" and before.kind != "NUM":  # a percentage is always of the start
        return token._replace(kind="")
    if token.kind == "IS":  # "WNS is -200 ps" has no form, as it may only describe the start
        describes = before.kind in ("METRIC", "UTIL") and after.kind in ("NUM", "PCT")
        return token if describes else token._replace(kind="")
    if token.text == "hold" and after.kind in ("METRIC", "UTIL"):
        timed = METRIC_WORDS[after.text].metric in (TIMING.metric, "tns_ps")
        return token if timed else token._replace(kind="KEEP")
    return token
