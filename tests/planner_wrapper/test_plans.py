import json
import pickle
from dataclasses import FrozenInstanceError, replace

import pytest

import floorplan_env as fe
from floorplan_env.errors import InputError
from planner_wrapper.goals.goal import Goal
from planner_wrapper.goals.metrics import GOAL_SUBJECTS
from planner_wrapper.options.contract import Option, Outcome
from planner_wrapper.options.library import library
from planner_wrapper.plans.checking import check_plan
from planner_wrapper.plans.drafting import draft
from planner_wrapper.plans.plan import Contract, Step, TypedPlan
from support.paths import SAMPLES

SAMPLE = SAMPLES / "plan-v1.json"
OPTIONS = library()
GOAL = Goal(
    "Optimize critical-path timing, no more than 5% area increase",
    {"area_budget_pct": 5.0},
    {"timing_slack_ps": -50},
)


def idle(call):
    return Outcome()


PROBE = Option("probe", idle, "clock", outputs={"hot": int, "spots": list})
NUDGE = Option("nudge", idle, "clock", inputs={"gain": 0.5}, needs=("spots",), improves=("area",))
OWN = library([PROBE, NUDGE])


def shape(plan):
    return [(step.id, *step.depends_on) for step in plan.steps]


def test_the_example():
    plan = draft(GOAL, OPTIONS)
    assert plan.result is plan
    assert shape(plan) == [
        ("sta-analyze",),
        ("resize-critical", "sta-analyze"),
        ("verify", "resize-critical"),
    ]
    assert [step.option for step in plan.steps if step.repeat] == ["refine-critical"]
    assert list(map(str, plan.stop.soft)) == ["delta_timing_pct < 0.5"]
    assert plan.critic.constraints == ("area_budget_pct <= 5", "violations == 0")
    assert plan.critic.quality == ("timing_slack_ps >= -50",)
    with pytest.raises(FrozenInstanceError):
        plan.critic.quality = ()


@pytest.mark.parametrize("objective", GOAL_SUBJECTS)
def test_every_objective_has_a_repeating_step(objective):
    steps = draft(f"optimise {objective}", OPTIONS).steps
    assert [s for s in steps if s.repeat and objective in OPTIONS[s.option].improves]
    assert steps[-1].option == "verify"


def test_conditional_and_parallel_steps():
    plan = draft("minimise wirelength, power and congestion", OPTIONS)
    assert plan.steps[0].when == "violations > 0"
    assert shape(plan) == [
        ("legalise",),
        ("refine-wirelength", "legalise"),
        ("refine-congestion", "legalise"),
        ("verify", "refine-wirelength", "refine-congestion"),
    ]
    named = draft(GOAL, OPTIONS, tool_capabilities=["iSTA", "iPL", "iCTS"])
    assert [step.tool for step in named.steps] == ["iSTA", "iCTS", "iPL", "iSTA"]
    assert shape(named)[2] == ("resize-critical", "sta-analyze", "estimate-skew")
    assert shape(draft("close timing and report the skew", OPTIONS)) == shape(named)


@pytest.mark.parametrize(
    ("goal", "tools", "missing"),
    [
        ("close timing", ["iSTA"], "iPL"),
        ("close timing", ["iPL"], "iSTA"),
        ("minimise area", [], "iPL"),
        ("minimise area, estimate skew", "iPL", "iCTS"),
    ],
)
def test_a_missing_tool_is_named(goal, tools, missing):
    with pytest.raises(InputError, match=rf"tool \({missing}\); add"):
        draft(goal, OPTIONS, tool_capabilities=tools)


def test_the_users_option_stands_in_with_what_it_needs():
    plan = draft("minimise area", OWN, tool_capabilities=["clock"])
    assert shape(plan) == [("probe",), ("nudge", "probe"), ("verify", "nudge")]
    assert "nudge" not in [step.id for step in draft("minimise area", OWN).steps]


def test_the_arguments_of_drafting():
    stop = {"hard": "tool_calls <= 9", "soft": ["delta_timing_pct < 2"]}
    plan = draft(GOAL, OPTIONS, {"power_budget_pct": 2}, None, "checkpoint:v3", stop)
    assert plan.goal.constraints == {"area_budget_pct": 5, "power_budget_pct": 2}
    assert (plan.design_snapshot, plan.stop.tool_calls) == ("checkpoint:v3", 9)
    assert list(map(str, plan.stop.soft)) == stop["soft"]
    with pytest.raises(InputError, match="both 5 and 6"):
        draft(GOAL, OPTIONS, {"area_budget_pct": 6})
    with pytest.raises(InputError, match="design_snapshot is 'v3'"):
        draft(GOAL, OPTIONS, design_snapshot="v3")


FIRST = Step("a", "probe")


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([], "0 steps"),
        ([Step("a", "legalize")], "did you mean 'legalise'"),
        ([FIRST, FIRST], "two steps have this id"),
        ([FIRST, Step("a", "verify")], "two steps have this id"),
        ([Step("a", "probe", depends_on=["z"])], "dependency 'z' is unknown"),
        ([replace(FIRST, depends_on="b"), Step("b", "probe", depends_on="a")], "each other"),
        ([FIRST, Step("b", "nudge", inputs={"gian": 1}, depends_on="a")], "did you mean 'gain'"),
        ([FIRST, Step("b", "nudge", inputs={"gain": True}, depends_on="a")], "type float"),
        ([FIRST, Step("b", "nudge")], "needs spots.* a step of probe"),
        ([FIRST, Step("b", "verify", when="hot > 0")], "'hot' is unknown"),
        ([FIRST, Step("b", "verify", when="spots > 0", depends_on="a")], "'spots' is unknown"),
        ([Step("a", "legalise")], "needs the placement tool"),
        ([Step("a", "probe", "iPL")], "of the clock tool"),
        ([replace(FIRST, contract=Contract(outputs={"hot": "str"}))], "output hot"),
        ([replace(FIRST, contract=Contract(expects=["cold > 0"]))], "'cold' is unknown"),
    ],
)
def test_checking(steps, message):
    with pytest.raises(InputError, match=message):
        check_plan(TypedPlan(GOAL, steps, tools=["iCTS"]), OWN)


def test_a_plan_by_hand_may_use_any_ancestor_and_is_saved_whole(tmp_path):
    steps = [
        Step("c", "nudge", inputs={"gain": 1}, depends_on=["b"], when="hot>2", repeat=True),
        Step("b", "verify", depends_on=["a"]),
        FIRST,
    ]
    check_plan(plan := TypedPlan(GOAL, steps, tools=["iCTS"]), OWN)
    plan.save(tmp_path / "plan.json")
    assert TypedPlan.load(tmp_path / "plan.json") == plan == pickle.loads(pickle.dumps(plan))
    assert json.loads((tmp_path / "plan.json").read_text()) == plan.to_dict()
    assert TypedPlan.from_dict(plan.to_dict()) == plan


def test_the_sample_still_loads():
    check_plan(plan := TypedPlan.load(SAMPLE), OPTIONS)
    assert (plan.goal, plan.stop.runtime_sec, plan.design_snapshot) == (GOAL, 60, "checkpoint:v3")
    assert [step.tool for step in plan.steps] == ["iSTA", "iCTS", "iPL", "iSTA"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "upgrade"),
        ("floorplan-plan", "floorplan-design", '"format"'),
        ('"repeat": true', '"repeat": "yes"', r"steps\[2\].repeat"),
        ('"depends_on"', '"depends"', r"steps\[0\].depends: unknown field"),
        ('"when": null', '"when": "soon"', r"steps\[0\]: when: 'soon'"),
        ("Optimize", "Ruin", "goal: .*'ruin' is unknown"),
        ("runtime_sec", "time", "stop: a hard stop"),
    ],
)
def test_errors_name_the_field(tmp_path, old, new, message):
    (path := tmp_path / "plan.json").write_text(SAMPLE.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=f"plan.json: .*{message}"):
        TypedPlan.load(path)


def test_editing_the_critic_changes_nothing():
    document = (plan := draft(GOAL, OPTIONS)).to_dict()
    document["critic"]["constraints"] = []
    with pytest.warns(fe.FloorplanWarning, match="critic"):
        assert TypedPlan.from_dict(document).critic == plan.critic


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"id": " "}, "id is ' '; give a name"),
        ({"tool": 3}, "tool is 3; give a name"),
        ({"repeat": "yes"}, "repeat is 'yes'; give True or False"),
        ({"contract": {}}, "contract is {}; give a Contract"),
    ],
)
def test_a_bad_step_names_its_field_and_the_remedy(fields, message):
    with pytest.raises(InputError, match=message):
        replace(FIRST, **fields)
