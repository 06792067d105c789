"""What each kind of clause means. `grammar.py` says which words make which kind."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from floorplan_env.errors import InputError
from planner_wrapper.goals import quantities
from planner_wrapper.goals.conditions import value_of
from planner_wrapper.goals.keys import (
    FIXED_UTILIZATION,
    GOAL_SUBJECT_OF,
    KEYS,
    NO_SHARE_OF_SLACK,
    SLACK,
    bound_of,
    compared,
    key_of,
)
from planner_wrapper.goals.metrics import Bound, higher_is_better
from planner_wrapper.goals.quantities import Quantity, scaled
from planner_wrapper.goals.vocabulary import (
    AMBIGUOUS_VIOLATIONS,
    EITHER_WAY,
    METRIC_WORDS,
    TIMING,
    MetricWord,
    Token,
)

SHORTEST_PERIOD_PS = 200  # a shorter time with no name is as likely to be a slack
_WORSE = "it may ask for a worse placement; say what to improve, or what must not get worse"
_PERIOD_OR_SLACK = (
    "its time may be a period or a slack; say 'at a 2 ns period' or 'with 50 ps of slack'"
)
_SIDES = {"MAX": "<=", "ORLESS": "<=", "MIN": ">=", "LEAST": ">=", "ORMORE": ">="}
_AIMING_VERBS = {"IMPROVE", "LOWER", "RAISE", "FIX", "REACH"}
_CLOCKS = (quantities.FREQUENCY, quantities.FMAX, quantities.PERIOD, quantities.CLOCK)


@dataclass
class Meaning:
    """What one clause adds to a goal."""

    objectives: list[str] = field(default_factory=list)
    bounds: list[Bound] = field(default_factory=list)
    analyses: list[str] = field(default_factory=list)
    closes: bool = False  # timing, so the worst slack is to be 0 unless another is given


class Clause:
    """The tokens of one clause, with the metrics and the number that they name.

    `hard` says that the words before it make a constraint of a threshold.
    """

    def __init__(self, tokens: Sequence[Token], hard: bool) -> None:
        self.tokens = tokens
        self.kinds = {token.kind for token in tokens}
        self.words = {token.text for token in tokens}
        self.hard = hard or bool(self.kinds & {"KEEP", "NOT", "BUDGET"})
        self.subjects = [METRIC_WORDS[one.text] for one in tokens if one.kind in ("METRIC", "UTIL")]
        self.numbers = [token for token in tokens if token.kind in ("NUM", "PCT")]
        self.value = value_of(self.numbers[0].text) if self.numbers else 0.0
        self.unit = self.numbers[0].unit if self.numbers else ""

    @property
    def objectives(self) -> list[str]:
        return [GOAL_SUBJECT_OF[subject.metric] for subject in self.subjects]

    @property
    def is_unsigned(self) -> bool:
        """Whether its number is above zero and has no plus sign."""
        return self.value > 0 and not self.numbers[0].text.startswith("+")

    def check_verb(self, improves: bool) -> None:
        """Refuse a verb that does not make each subject better, or else worse."""
        rises = self.words & {"gain", "pick up", "another"}
        if rises and any(not higher_is_better(one.metric) for one in self.subjects):
            raise InputError(_WORSE)
        for verb, other in (("LOWER", "RAISE"), ("RAISE", "LOWER")):
            wanted = verb if improves else other
            if verb in self.kinds and not all(wanted in one.better for one in self.subjects):
                raise InputError(_WORSE)

    def comparison(self, key: str) -> str:
        """The comparison that its words state for this key: `<=`, `<`, `>=` or `==`."""
        if "up to" in self.words and self.kinds & _AIMING_VERBS and KEYS[key].floor:
            return "=="  # "bring WNS up to 0"
        sides = {_SIDES[kind] for kind in self.kinds & _SIDES.keys()}
        if len(sides) > 1:
            raise InputError("it sets both a least and a most; give one")
        if not sides:
            return "=="
        if "NOT" in self.kinds:
            return ">=" if sides == {"<="} else "<="
        return "<" if key == "violations" and "<" in self.words else sides.pop()

    def amount(self, quantity: Quantity) -> float:
        """Its number, in the unit of the quantity's keys. Zero needs no unit."""
        if self.unit not in quantity.units and (self.unit or self.value):
            needs = "another unit" if self.unit else "a unit"
            raise InputError(f"its number needs {needs}; give {quantity.unit_names}")
        return scaled(self.value, quantity.units.get(self.unit, 0))


def improve(clause: Clause) -> Meaning:
    """As in "minimise wirelength"."""
    clause.check_verb(improves=True)
    if clause.kinds & {"LEAST", "LOW"} and any("LOWER" not in s.better for s in clause.subjects):
        raise InputError(_WORSE)
    return Meaning(clause.objectives)


def fix(clause: Clause) -> Meaning:
    """As in "close timing" and "remove overlaps"."""
    for subject, objective in zip(clause.subjects, clause.objectives, strict=True):
        if subject.quantity in _CLOCKS and clause.words & {"fix", "fixing", "repair", "clean up"}:
            raise InputError("the clock itself is not changed here; say 'close timing'")
        wanted = "REMOVE" in clause.kinds and "LOWER" not in subject.better
        fixable = objective in ("legality", "congestion") or higher_is_better(subject.metric)
        if wanted or not fixable:
            raise InputError("it does not say how much is enough; say 'minimise', or give a limit")
    return Meaning(clause.objectives, closes="timing" in clause.objectives)


def close(clause: Clause) -> Meaning:
    """As in "close the block", which engineers say only of timing."""
    if not clause.words & {"close", "closing", "sign off", "signoff"}:
        raise InputError("it does not say what to fix; say 'timing', 'congestion' or 'overlaps'")
    return Meaning(["timing"], closes=True)


def rule_out(clause: Clause) -> Meaning:
    """As in "no overlaps" and "zero TNS"."""
    meaning = Meaning()
    for subject in clause.subjects:
        zero_slack = "zero" in clause.words and subject.quantity is quantities.WORST_SLACK
        if not (subject.fault or zero_slack):
            raise InputError("only overlaps and timing violations can be ruled out; give a limit")
        if subject.metric == "violations":
            meaning.bounds += legal(clause).bounds
            continue
        meaning.objectives.append("timing")
        if subject.metric == SLACK:
            meaning.closes = True
        else:
            meaning.bounds.append(bound_of(subject.metric, 0, hard=False))
    return meaning


def keep_timing_met(clause: Clause) -> Meaning:
    """As in "without breaking timing"."""
    if clause.subjects != [TIMING]:
        raise InputError("only timing has a limit of its own to keep; give a limit")
    return Meaning(bounds=[bound_of(SLACK, 0, hard=True)])


def legal(_: Clause) -> Meaning:
    return Meaning(bounds=[bound_of("violations", 0, hard=True)])


def gain(clause: Clause) -> Meaning:
    """As in "reduce HPWL by 10%" and "improve WNS by 50 ps"."""
    if not clause.subjects:  # "save 20 mW"
        clause.subjects = [_subject_of_unit(clause)]
    clause.check_verb(improves=True)
    names_a_rise = "RAISE" in clause.kinds and clause.tokens[0].kind != "RAISE"
    if names_a_rise and any(subject.better == EITHER_WAY for subject in clause.subjects):
        raise InputError(_WORSE)  # "50 ps more TNS"
    if "HALVE" in clause.kinds:
        clause.value = 50.0
        clause.unit = "%"
    bounds = [_change(subject.quantity, clause, better=True) for subject in clause.subjects]
    return Meaning(clause.objectives, bounds)


def budget(clause: Clause) -> Meaning:
    """As in "at most 5% more area" and "without hurting timing"."""
    clause.check_verb(improves=False)
    if "NOT" not in clause.kinds and not clause.numbers:
        counted = (quantities.OVERLAPS, quantities.FAILING_PATHS)
        if any(subject.quantity in counted for subject in clause.subjects):
            raise InputError(_WORSE)
    if "NUM" in clause.kinds and "BY" not in clause.kinds:
        after_subject = clause.tokens[-1].kind == "NUM"
        if after_subject and clause.words & {"to", "down to", "up to", "beyond", "above", "over"}:
            raise InputError(
                "its number may be a change or a limit; say 'by at most' or 'keep ... under'"
            )
    return Meaning(bounds=[_change(one.quantity, clause, better=False) for one in clause.subjects])


def _change(quantity: Quantity, clause: Clause, better: bool) -> Bound:
    """The bound on a change from the start: one to reach, or else the most to allow."""
    if not (better or clause.value):
        if quantity is quantities.OVERLAPS:
            return legal(clause).bounds[0]
        same = "timing_budget_pct" if quantity.metric == SLACK else "congestion_budget_pct"
        return bound_of(quantity.loss_pct or same, 0, hard=True)
    if clause.unit == "%":
        key = quantity.gain_pct if better else quantity.loss_pct
    else:
        key = quantity.gain if better else quantity.loss
    if not key:
        raise InputError(_why_no_change(quantity, clause))
    value = clause.value if clause.unit == "%" else clause.amount(quantity)
    return bound_of(key, value, hard=not better)


def _why_no_change(quantity: Quantity, clause: Clause) -> str:
    if quantity is quantities.OVERLAPS:
        return "a result is always legal; say 'no overlaps'"
    if quantity in _CLOCKS:
        return (
            "the change may count from the stated clock or from what the start reaches; "
            "give the frequency to reach, or say 'improve fmax by 5%'"
        )
    if quantity is quantities.WORST_SLACK:
        return NO_SHARE_OF_SLACK
    if quantity.gain_pct:
        return "its change can only be a percentage; give one, or the value to reach"
    if clause.unit == "%":
        return "it has no figure to take a percentage of; bound the slack, TNS or congestion"
    return "it has no figure to change; bound the slack, TNS or congestion"


def threshold(clause: Clause) -> Meaning:
    """As in "WNS >= -50 ps", "area under 0.1 mm2" and "at 800 MHz"."""
    if not clause.subjects:
        clause.subjects = [_subject_of_unit(clause)]
    if len(clause.subjects) > 1 and clause.value:
        raise InputError("one number is given for several things; give each its own")
    clause.check_verb(improves=True)
    verbs = clause.kinds & {"IMPROVE", "LOWER", "RAISE"}
    if verbs and "at least" in clause.words and "TO" not in clause.kinds and clause.is_unsigned:
        raise InputError("its number may be a change or a limit; say 'by' or 'to' before it")
    about_clock = clause.subjects[0].quantity in _CLOCKS
    fixes = "FIX" in clause.kinds and not clause.words & {"meet", "meeting"}
    if fixes and clause.tokens[1].kind == "NUM" and not about_clock:  # "fix the -200 ps slack"
        raise InputError("its number may describe the start; say 'close timing', or 'to' a value")
    if "down to" in clause.words and clause.unit in quantities.FREQUENCY.units:
        raise InputError(_WORSE)
    bounds = [_limit(subject, clause) for subject in clause.subjects]
    aimed = not clause.hard or bool(clause.kinds & _AIMING_VERBS)
    return Meaning(clause.objectives if aimed else [], bounds)


def frequency(clause: Clause) -> Meaning:
    """As in "800 MHz" and "1 GHz timing closure"."""
    if clause.unit not in quantities.FREQUENCY.units:
        raise InputError("it does not say what its number is a limit on; say 'area under ...'")
    return threshold(clause)


def _subject_of_unit(clause: Clause) -> MetricWord:
    """What a number with no name is about."""
    if clause.unit in quantities.AREA.units:
        return METRIC_WORDS["area"]
    if clause.unit in quantities.POWER.units:
        return METRIC_WORDS["power"]
    if clause.unit in quantities.FMAX.units:
        return METRIC_WORDS["fmax"]
    if clause.unit not in quantities.PERIOD.units:
        raise InputError(
            "its number measures nothing by itself; give MHz, GHz, ps or ns for a clock, "
            "or name what it is of"
        )
    if clause.kinds & {"GAIN", "LOWER"}:
        return METRIC_WORDS["delay"]
    if not clause.is_unsigned:
        return METRIC_WORDS["slack"]
    named_as_clock = "AT" in clause.kinds or clause.words & {"meet", "meeting", "hit"}
    if named_as_clock and clause.amount(quantities.WORST_SLACK) >= SHORTEST_PERIOD_PS:
        return METRIC_WORDS["period"]
    raise InputError(_PERIOD_OR_SLACK)


def _limit(subject: MetricWord, clause: Clause) -> Bound:
    """The bound that the clause's number sets on this subject."""
    quantity = subject.quantity
    if quantity is quantities.CLOCK or subject == TIMING:
        quantity = _timing_quantity(quantity, clause)
    if quantity is quantities.FAILING_PATHS and not clause.value:
        return bound_of(SLACK, 0, clause.hard)
    if quantity.unitless and not (clause.unit and quantity.value):
        if clause.unit:
            raise InputError(f"its number needs another unit; give {quantity.unit_names}")
        key = quantity.unitless
        return compared(key, clause.comparison(key), clause.value, clause.hard)
    if not quantity.value:
        raise InputError(
            "no such figure is measured; bound the slack or the clock, "
            "as in 'WNS >= -50 ps' or 'period under 2 ns'"
        )
    value = clause.amount(quantity)
    comparison = clause.comparison(quantity.value)
    if subject.better == EITHER_WAY and clause.is_unsigned:
        # "WNS under 50 ps" speaks of its size, and so does any TNS above zero.
        if comparison == "<=" or (comparison == "==" and quantity is quantities.TOTAL_SLACK):
            return bound_of(quantity.value, -value, clause.hard)
        if comparison == "==":
            raise InputError("its sign is in doubt; write 'WNS >= -50 ps', or 'slack >= 50 ps'")
    return compared(quantity.value, comparison, value, clause.hard)


def _timing_quantity(quantity: Quantity, clause: Clause) -> Quantity:
    """Whether a number after "timing" or "clock" is a frequency, a period or a slack."""
    if clause.unit in quantities.FREQUENCY.units:
        return quantities.FREQUENCY
    if quantity is quantities.CLOCK:
        if clause.unit not in quantities.PERIOD.units:
            raise InputError(f"its number needs a unit; give {quantity.unit_names}")
        return quantities.PERIOD
    if clause.unit and clause.is_unsigned and "MIN" not in clause.kinds:
        raise InputError(_PERIOD_OR_SLACK)
    return quantity


def within(clause: Clause) -> Meaning:
    """As in "WNS within 10 ps of zero" and "power within 200 mW"."""
    (subject,) = clause.subjects
    quantity = subject.quantity
    if any(value_of(number.text) for number in clause.numbers[1:]):
        raise InputError("it gives a range; give the worst value allowed")
    of_zero = len(clause.numbers) > 1 or bool(clause.kinds & {"CLOSURE", "FIX"})
    if quantity not in (quantities.WORST_SLACK, quantities.TOTAL_SLACK):
        if of_zero or quantity in (quantities.FREQUENCY, quantities.FMAX):
            raise InputError("it gives a range; give the worst value allowed")
        return threshold(clause)
    if not of_zero:
        raise InputError("say if it is to be within that 'of zero' or 'of the start'")
    bound = bound_of(quantity.value, -abs(clause.amount(quantity)) + 0.0, clause.hard)
    return Meaning([] if clause.hard else ["timing"], [bound])


def utilization(clause: Clause) -> Meaning:
    """As in "keep utilisation under 70%". A plain number up to 1 is a share."""
    if "RAISE" in clause.kinds:
        raise InputError(FIXED_UTILIZATION)
    if not clause.unit:
        clause.value = scaled(clause.value, 2) if clause.value <= 1 else clause.value
        clause.unit = "%"
    return Meaning(bounds=[_limit(clause.subjects[0], clause)])


def positive(clause: Clause) -> Meaning:
    """As in "slack must be positive"."""
    (subject,) = clause.subjects
    if subject.quantity is not quantities.WORST_SLACK:
        raise InputError("only a slack can be asked to be positive; give a limit")
    return Meaning([] if clause.hard else ["timing"], [bound_of(SLACK, 0, clause.hard)])


def keyed(clause: Clause) -> Meaning:
    """As in "area_budget_pct <= 5"."""
    key = key_of(next(token.text for token in clause.tokens if token.kind == "KEY"))
    if key == "violations" and not clause.words & {"=", "==", ":", "<", "<="}:
        raise InputError(AMBIGUOUS_VIOLATIONS)
    if clause.unit not in ("", "%" if key.endswith("_pct") else ""):
        raise InputError(f"{key} has its unit in its name; give a plain number")
    bound = compared(key, clause.comparison(key), clause.value, clause.hard or KEYS[key].is_budget)
    return Meaning([] if bound.hard else [GOAL_SUBJECT_OF[bound.metric]], [bound])


def analyse(clause: Clause) -> Meaning:
    """As in "report timing". Every plan ends by measuring all the other metrics."""
    timing = ["timing"] if "timing" in clause.objectives else []
    return Meaning(analyses=[*timing, "skew" if "SKEW" in clause.kinds else "verify"])
