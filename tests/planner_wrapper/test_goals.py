import copy
import math
import pickle
import random

import pytest

from floorplan_env.errors import InputError
from planner_wrapper.goals.conditions import Condition
from planner_wrapper.goals.goal import Goal
from planner_wrapper.goals.keys import describe_bound
from planner_wrapper.goals.metrics import Bound
from planner_wrapper.goals.parsing import FORMS
from planner_wrapper.goals.stops import StopCriteria

EXAMPLE = "Optimize critical-path timing, no more than 5% area increase"
AREA_5, SAME_AREA = "area_budget_pct <= 5!", "area_budget_pct <= 0!"
SLACK_50, CLOSED, LEGAL = "timing_slack_ps >= -50", "timing_slack_ps >= 0", "violations == 0!"


def meaning(goal):
    """Constraints are marked with `!`."""
    return [*goal.objectives, *(describe_bound(bound) + "!" * bound.hard for bound in goal.bounds)]


def full_width(text):
    return "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text)


def test_the_target_may_repeat_the_constraints():
    goal = Goal(EXAMPLE, constraints={"area_budget_pct": 5.0}, quality={"timing_slack_ps": -50})
    assert goal.objectives == ("timing",)
    assert goal.bounds == (
        Bound("area_budget_pct", "area", 5.0, relative=True, hard=True),
        Bound("timing_slack_ps", "timing_slack_ps", -50.0),
    )
    assert pickle.loads(pickle.dumps(goal)) == copy.deepcopy(goal) == goal
    with pytest.raises(TypeError):
        goal.constraints["area_budget_pct"] = 50


SAYINGS = {
    EXAMPLE: ["timing", AREA_5],
    "timing": ["timing"],
    "close timing": ["timing", CLOSED],
    "Please achieve timing closure.": ["timing", CLOSED],
    "close timing to -50 ps": ["timing", SLACK_50],
    "fix all timing violations": ["timing", CLOSED],
    "no overlaps or timing violations": ["timing", LEGAL, CLOSED],
    "minimise wirelength without increasing area": ["wirelength", SAME_AREA],
    "minimize wire-length, area and power": ["wirelength", "area", "power"],
    "reduce HPWL by 10%, keep power within 2%": [
        "wirelength",
        "wirelength_reduction_pct >= 10",
        "power_budget_pct <= 2!",
    ],
    "at least 10 percent less power": ["power", "power_reduction_pct >= 10"],
    "reduce TNS by 50%": ["timing", "tns_reduction_pct >= 50"],
    "WNS >= -0.05 ns": ["timing", SLACK_50],
    "WNS ≥ \N{MINUS SIGN}50ps": ["timing", SLACK_50],
    "minimum slack of -50ps": ["timing", SLACK_50],
    "slack no worse than -50 picoseconds": ["timing", SLACK_50],
    "worst slack better than -50ps and no overlaps": ["timing", SLACK_50, LEGAL],
    "don't let the slack fall below -50ps": ["timing", SLACK_50 + "!"],
    "area under 1.5e6": ["area", "area <= 1500000"],
    "area ≤ 1,500,000, power below 0.2 W": ["area", "power", "area <= 1500000", "power_mw <= 200"],
    "minimise wirelength and area under 100": ["wirelength", "area", "area <= 100"],
    "minimise power; area must not exceed 100": ["power", "area <= 100!"],
    "minimise power subject to area <= 9 and hpwl <= 7": ["power", "area <= 9!", "hpwl <= 7!"],
    "improve timing but do not increase area by more than 5%": ["timing", AREA_5],
    "improve timing; area may grow by up to 5%": ["timing", AREA_5],
    "improve timing, area increase must not exceed 5%": ["timing", AREA_5],
    "improve timing within a 5% area budget": ["timing", AREA_5],
    "improve timing with at most 5% more area": ["timing", AREA_5],
    "improve timing keeping area within 5%": ["timing", AREA_5],
    "improve timing, no increase in area": ["timing", SAME_AREA],
    "improve timing while keeping the area unchanged": ["timing", SAME_AREA],
    "cut power without increasing area or wirelength": [
        "power",
        SAME_AREA,
        "wirelength_budget_pct <= 0!",
    ],
    "cut power without hurting timing or increasing area": [
        "power",
        "timing_budget_pct <= 0!",
        SAME_AREA,
    ],
    "- reduce congestion\r\n- no more than 5%\r\n  area increase\r\n": ["congestion", AREA_5],
    "maximise slack s.t. area_budget_pct <= 5; timing_slack_ps: -50": ["timing", AREA_5, SLACK_50],
    "optimise timing。no overlaps、area within 5%": ["timing", LEGAL, AREA_5],
    "optimize timing (no more than 5% area increase)": ["timing", AREA_5],
    "optimize timing at the cost of at most 5% area": ["timing", AREA_5],
    "make timing better, but don't make area worse": ["timing", SAME_AREA],
    "minimise power, slack must be positive": ["power", CLOSED + "!"],
    "area at least 5% smaller": ["area", "area_reduction_pct >= 5"],
    "legalise": ["legality"],
    "no overlaps": ["legality", LEGAL],
    "estimate clock skew": [],
}


@pytest.mark.parametrize("text", SAYINGS)
def test_goals_as_engineers_write_them(text):
    for spelling in (text, text.upper(), full_width(text)):
        assert meaning(Goal(spelling)) == SAYINGS[text]


@pytest.mark.parametrize(
    "clause",
    [
        "make it pretty",
        "do not optimise area",
        "don't reduce area",
        "never close timing",
        "not area",
        "increase area",
        "reduce slack",
        "minimum slack",
        "remove slack",
        "keep overlaps",
        "allow overlaps",
        "no congestion",
        "area over 100",
        "area not under 100",
        "minimum area 100",
        "area reduction to 90%",
        "reduce area to 90%",
        "reduce area by 1000",
        "reduce area by at most 5%",
        "reduce area by -5%",
        "reduce area by 150%",
        "at most 90% area",
        "at least 5% area increase",
        "area under 10⁶",
        "area under 1,5",
        "area under 1.5M",
        "area under 1e999",
        "area under 5 mW",
        "area within 5-10%",
        "WNS >= -0.05",
        "WNS < -50ps",
        "WNS no worse than 50ps",
        "improve slack 20ps",
        "improve WNS by 10%",
        "critical path delay of 2 ns",
        "make timing worse",
        "don't make area smaller",
        "area at most 5% smaller",
        "minimise skew",
        "minimise area or power",
        "at most 3 overlaps",
        "without increasing area and reducing power",
        "timing_slack_ps >= -1 ns",
        "优化时序",
    ],
)
def test_a_clause_is_never_dropped_or_turned_round(clause):
    with pytest.raises(InputError, match="is not understood") as caught:
        Goal(f"minimise wirelength; {clause}")
    assert "'minimise wirelength' as improve wirelength" in str(caught.value)
    assert "close timing" in str(caught.value)


def test_a_strange_word_anywhere_is_an_error():
    chance = random.Random(7)
    for text in SAYINGS:
        words = text.split(" ")
        words.insert(chance.randint(0, len(words)), "hardly")
        with pytest.raises(InputError, match="not understood"):
            Goal(" ".join(words))


@pytest.mark.parametrize("form", FORMS[1:])
def test_the_forms_that_errors_offer_are_understood(form):
    goal = Goal(f"reduce congestion; {form}")
    assert goal.bounds or goal.analyses


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((EXAMPLE, {"area_budget_pct": 3}), "both area_budget_pct <= 5 and area_budget_pct <= 3"),
        (("WNS >= -50ps", None, {"timing_slack_ps": -20}), "make them agree"),
        (("WNS >= -50ps", {"timing_slack_ps": -20}), "make them agree"),
        (("timing", {"area_budget": 5}), "constraints: .*did you mean 'area_budget_pct'"),
        (("timing", None, {"timing_slack_ps": "-50"}), "quality: timing_slack_ps is '-50'"),
        (("timing", {"area_budget_pct": math.nan}), "give a number"),
        (("timing", {"area_budget_pct": True}), "give a number"),
        (("timing", {"wns_ps": 1, "timing_slack_ps": 2}), "both 1 and 2"),
        (("timing", ["area_budget_pct"]), "give a dict"),
        (("minimise wirelenght",), "did you mean 'wirelength'"),
        (("without increasing area",), "nothing to improve"),
        (("",), "nothing to improve"),
        ((None,), "give a string"),
        (("close timing, " * 200,), "longer than"),
    ],
)
def test_bad_goals(arguments, message):
    with pytest.raises(InputError, match=message):
        Goal(*arguments)


def test_a_quality_adds_its_objective_and_may_be_stricter_than_a_constraint():
    goal = Goal("minimise area", {"timing_slack_ps": -200}, {"timing_slack_ps": -50})
    assert meaning(goal) == ["area", "timing", "constraints.timing_slack_ps >= -200!", SLACK_50]
    assert meaning(Goal("close timing", quality={"WNS_ps": -50})) == ["timing", SLACK_50]


def test_conditions():
    condition = Condition.parse(full_width("violations>0"))
    assert (condition.name, str(condition)) == ("violations", "violations > 0")
    values = [{"violations": 2}, {"violations": 0}, {"violations": "2"}, {}]
    assert [condition.holds(one) for one in values] == [True, False, False, False]
    assert Condition.parse("legal == true").holds({"legal": True})
    for text in ("x < 1 or True", "len('a') > 0", "x <", "x < nan", "work < 5%", "x < 5 min", 5):
        with pytest.raises(InputError):
            Condition.parse(text)


def test_stops():
    hard = [
        "area_budget_pct <= 5.0",
        "area_budget_pct ≤ 8%",
        "runtime_sec <= 60",
        "tool_calls < 50",
    ]
    stop = StopCriteria(hard=[*hard, "work <= 500,000"], soft="delta_timing_pct < 0.5")
    assert stop.bounds == (Bound("stop.area_budget_pct", "area", 5.0, relative=True, hard=True),)
    assert (stop.runtime_sec, stop.tool_calls, stop.work) == (60, 49, 500_000)
    assert [one.holds({"delta_timing_pct": 0.4}) for one in stop.soft] == [True]
    assert StopCriteria.of(stop.to_dict()) == stop
    usual = StopCriteria.of(None)
    assert (usual.runtime_sec, usual.tool_calls, usual.work) == (3600, 200, math.inf)
    assert StopCriteria("runtime_sec <= 7200").runtime_sec == 7200


@pytest.mark.parametrize(
    ("stop", "message"),
    [
        ({"hard": "runtime <= 5"}, "did you mean 'runtime_sec'"),
        ({"hard": "runtime_sec > 5"}, "what must stay true"),
        ({"hard": "tool_calls < 1"}, "no budget"),
        ({"hard": "area_budget_pct > 5"}, "worse placement"),
        ({"hard": "area == 5"}, "no bound"),
        ({"hard": "delta_timing_pct < 1"}, "make it a soft stop"),
        ({"soft": "runtime_sec <= 5"}, "a hard stop"),
        ({"soft": "delta_timing_pct > 5"}, "no least gain"),
        ({"hard": {"runtime_sec": 5}}, "give strings"),
        ({"hadr": []}, "did you mean 'hard'"),
        ({"rounds": 0}, "rounds is 0"),
        ("runtime_sec <= 5", "give StopCriteria"),
    ],
)
def test_bad_stops(stop, message):
    with pytest.raises(InputError, match=message):
        StopCriteria.of(stop)
