"""The planner starts a design that is not generated from a placement made for its wirelength."""

from dataclasses import replace

import pytest

import floorplan_env as fe
from floorplan_agents import as_placer
from floorplan_agents.baselines import GreedyPolicy
from floorplan_env.measures import OBJECTIVES, extended
from planner_wrapper import Planner, Step, TypedPlan, placing_option
from planner_wrapper.execution.starts import greedy_start
from planner_wrapper.goals.goal import Goal
from support.planning import Log
from support.tracked_chip import LEFT, has_channels, spots, write

# The score packs both macros at the origin, and their terminal is in the opposite corner.
FAR = fe.Design(
    "far",
    fe.Die(40, 40),
    [fe.Macro("a", 8, 8), fe.Macro("b", 8, 8)],
    [fe.Net([fe.Pin("a"), fe.Pin("b")], weight=4), fe.Net([fe.Pin("a"), fe.Pin("pad")])],
    terminals=[fe.Terminal("pad", 40, 40)],
)
SHORTEST = 4 * 8 + 8
ONE_BRIEF_CALL = ["tool_calls <= 1", "work <= 20000"]


def run(goal, design=FAR, **stop):
    planner = Planner()
    return planner.execute(planner.plan(goal, stop=stop), design)


def test_every_start_is_made_for_the_wirelength():
    def hpwl(placement):
        return fe.grade(placement.design, placement).hpwl

    steps = [Step("verify", "verify")]
    greedy = Planner([placing_option("place", GreedyPolicy(), like="place")])
    played = greedy.execute(TypedPlan(Goal("legalise"), steps), FAR).start
    starts = [run("minimise wirelength").start, greedy_start(FAR, None), played]
    assert list(map(hpwl, starts)) == [SHORTEST] * 3
    assert hpwl(greedy_start(replace(FAR, generated=True), None)) > SHORTEST


@pytest.mark.parametrize(
    ("goal", "status"), [("minimise wirelength", "completed"), ("minimise area", "failed")]
)
def test_the_first_placement_counts_as_work_on_its_own_objective(goal, status):
    result = run(goal, hard=ONE_BRIEF_CALL)
    assert result.status == status
    assert ("no step has worked" in result.reason) == (status == "failed")


def height_cost(placement):
    return max(at.y for at in placement.macros.values())


@pytest.mark.parametrize(
    ("usual", "served"),
    [
        ("score", set()),
        ("hpwl", {"wirelength", "power"}),
        ("area", {"area"}),
        ("proxy", {"wirelength", "power", "congestion"}),
        ("tidy", {"wirelength", "power", "congestion"}),
        ("timing", {"timing"}),
        ("low", {"wirelength", "power"}),
    ],
)
def test_any_objective_can_be_a_designs_default(usual, served, monkeypatch):
    monkeypatch.setitem(OBJECTIVES, "low", extended("hpwl", height_cost))
    for module in ("costs", "placing"):
        monkeypatch.setattr(f"planner_wrapper.options.{module}.usual_objective", lambda _: usual)
    goal = "optimise timing, wirelength, power, area and congestion"
    result = run(goal, hard=ONE_BRIEF_CALL)
    assert result.execution_trace[0].result == "ok"
    objectives = result.plan.goal.objectives
    assert {name for name in objectives if f"worked on the {name}" not in result.reason} == served


@pytest.mark.parametrize(
    ("goal", "share"),
    [("minimise wirelength", 0.8), ("reduce HPWL by 5%", 0.5), ("minimise area", 0.5)],
)
def test_the_first_placement_has_most_of_the_time_if_it_is_the_whole_goal(goal, share):
    assert run(goal, hard=ONE_BRIEF_CALL).execution_trace[0].inputs["share"] == share


def test_a_policy_places_what_was_ripped_up_in_one_episode():
    episodes = Log()

    class Counting(GreedyPolicy):
        def reset(self, seed):
            episodes.append(seed)

    start = as_placer(GreedyPolicy()).place(FAR, objective="score", seconds=None, seed=0)
    planner = Planner([placing_option("rip-up", Counting())])
    steps = [Step("rip", "rip-up"), Step("verify", "verify", depends_on=["rip"])]
    result = planner.execute(TypedPlan(Goal("minimise wirelength"), steps), start)
    assert (result.status, len(episodes)) == ("completed", 1)


@pytest.mark.parametrize(
    "step",
    [
        Step("work", "refine-wirelength"),
        Step("work", "refine-area"),
        Step("work", "rip-up"),
        Step("work", "compact"),
    ],
    ids=lambda step: step.option,
)
@pytest.mark.parametrize("agent", [None, GreedyPolicy()], ids=["anneal", "greedy"])
def test_a_def_keeps_its_channels_at_pin_edges(agent, step, folder):
    write(pins=LEFT)
    planner = Planner([placing_option("place", agent, like="place")] if agent else [])
    goal = Goal("minimise area" if step.option in ("compact", "refine-area") else "minimise hpwl")
    stop = {"hard": "work <= 100000"}
    plan = TypedPlan(goal, [step, Step("verify", "verify", depends_on=["work"])], stop)
    result = planner.execute(plan, fe.load_design("top.def"))
    assert {entry.result for entry in result.execution_trace} == {"ok"}
    assert result.execution_trace[1].option == step.option
    fe.save_placement(result.placement, "out.def")
    assert has_channels(spots("out.def"), 2_000)
