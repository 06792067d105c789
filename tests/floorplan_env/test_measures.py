"""The tables of metrics and objectives, and the one ranking of placements."""

import math
from dataclasses import replace

import pytest

import floorplan_env as fe
from floorplan_agents import as_placer, load_agent
from floorplan_env.measures import METRICS, OBJECTIVES, measure, rank


def row(design, *xs):
    positions = (fe.Position(x, 0) for x in xs)
    return fe.Placement(design, dict(zip("ABCD", positions, strict=True)))


def test_each_metric_is_the_figure_of_its_own_tool():
    placement = as_placer(load_agent("greedy")).place(fe.load_design("soc:7"))
    measured, verdict = measure(placement), fe.verify(placement)
    assert all(math.isfinite(measured[name]) for name in METRICS.keys() - {"floorset"})
    assert measured["hpwl"] == fe.grade(placement.design, placement).hpwl
    assert measured["proxy"] == fe.proxy_cost(placement).total
    assert measured["timing_slack_ps"] == verdict.timing.wns_ps
    assert measured["power_mw"] == verdict.power_mw
    with pytest.raises(fe.FloorplanError, match="choose from score, hpwl"):
        measured["hpwll"]


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_legality_comes_before_any_objective(objective):
    design = fe.load_design("easy")
    if objective == "floorset":
        design = replace(design, contest=fe.Contest(1, 1))
    assert rank(row(design, 0, 5, 11, 18), objective) < rank(row(design, 0, 0, 0, 0), objective)


def test_a_higher_score_ranks_first():
    design = fe.load_design("easy")
    assert rank(row(design, 0, 4, 9, 12), "score") < rank(row(design, 0, 5, 11, 18), "score")


def test_a_goal_comes_before_the_objective():
    free = fe.load_design("easy")
    bounded = fe.load_design("easy", intent=fe.Intent(goals=fe.Goals(area=60)))
    small, short = (0, 7, 4, 12), (0, 4, 15, 18)
    assert rank(row(free, *short), "hpwl") < rank(row(free, *small), "hpwl")
    assert rank(row(bounded, *small), "hpwl") < rank(row(bounded, *short), "hpwl")
    assert rank(row(bounded, *small), "hpwl").met
