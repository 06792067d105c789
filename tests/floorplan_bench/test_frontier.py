"""`bench frontier` reports what the agents and the grader give."""

import sys
from statistics import fmean, geometric_mean

import pytest
from PIL import Image

import floorplan_env as fe
from floorplan_agents import draft, evaluate, load_agent
from floorplan_bench import frontier
from floorplan_bench.frontier import Panel

MOVES = 20_000
CHIPS = ("chip:1:20", "chip:2:30")


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(frontier, "REFERENCE_MOVES", MOVES)
    monkeypatch.setattr(frontier, "WARM_UP_SECONDS", 0.01)
    panels = {
        "real": Panel("two chips", CHIPS, "hpwl", (0.02, 0.04)),
        "hard": Panel("two of Hard", ("hard:1", "hard:2"), "score", (0.02,)),
    }
    monkeypatch.setattr(frontier, "PANELS", panels)


def test_it_plots_and_prints_each_agent_at_each_budget(printed):
    panels = printed("bench frontier --json")["panels"]
    real, hard = (
        {(point["agent"], point["budget"]): point for point in panel["points"]}
        for panel in panels.values()
    )
    assert len(real) == len(frontier.SINGLE_RUNS) + 2 * len(frontier.SEARCHES)
    assert all(point["legal_rate"] == 1 for point in real.values())

    annealer = load_agent("anneal", moves=MOVES)
    ratios = [
        fe.grade(one, draft(one)).hpwl / fe.grade(one, annealer.place(one, objective="hpwl")).hpwl
        for one in map(fe.load_design, CHIPS)
    ]
    assert real["draft", None]["quality"] == pytest.approx(geometric_mean(ratios))
    scores = [evaluate("greedy", f"hard:{seed}", episodes=1).mean_score for seed in (1, 2)]
    assert hard["greedy", None]["quality"] == pytest.approx(fmean(scores))
    with Image.open("frontier.png") as picture:
        assert len(picture.getcolors(2**16)) > 50


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--only rael", "choose from real, hard"), ("--out a.pdf", "ends in .png")],
)
def test_bad_options_are_refused_before_the_work(call, flags, message):
    status, _, err = call(f"bench frontier {flags}")
    assert status == 2
    assert message in err


def test_without_matplotlib_it_names_the_extra(call, monkeypatch):
    monkeypatch.delitem(sys.modules, frontier.__name__)
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    status, _, err = call("bench frontier")
    assert (status, 'pip install "floorplan-env[train]"' in err) == (2, True)
