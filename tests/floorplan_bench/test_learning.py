"""`bench learning` times the checkout that it is given, and says when a run gives up."""

import pytest

from floorplan_bench import learning, learning_run
from floorplan_bench.learning import Goal, TimedRun

# A checkout whose policy gains 0.25 with each update of 10 steps.
AGENTS = """
from types import SimpleNamespace
def evaluate(folder, tier, **_):
    return SimpleNamespace(mean_score=folder / 4)
"""
TRAINING = """
import itertools, types
Update = types.SimpleNamespace
def train(tier, folder, progress, **_):
    for number in itertools.count():
        progress(Update(folder=min(number, 3), steps=10 * number))
"""


@pytest.fixture
def checkout(tmp_path):
    package = tmp_path / "agents/floorplan_agents"
    (package / "training").mkdir(parents=True)
    (package / "__init__.py").write_text(AGENTS)
    (package / "training/__init__.py").write_text(TRAINING)
    return tmp_path


def test_a_run_trains_until_it_has_the_score():
    result = learning_run.run("easy", 0.5, seed=0, episodes=2, most_seconds=1e9)
    assert result["steps"] == 3_072
    assert result["score"] > 0.9


def test_another_checkout_runs_its_own_code(checkout):
    reached = learning.timed_run(Goal("hard", 0.75, 1, 1e9), 0, checkout)
    given_up = learning.timed_run(Goal("hard", 0.75, 1, 0.0), 0, checkout)
    assert (reached.reached, reached.score) == (True, 0.75)
    assert (given_up.reached, given_up.score, given_up.steps) == (False, 0.25, 10)


def test_a_run_that_gave_up_counts_as_the_slowest():
    quick, slow = (TimedRun(0, seconds, 1, 0.9, True) for seconds in (2.0, 5.0))
    given_up = TimedRun(0, 1.0, 1, 0.1, False)
    assert learning.median_seconds([quick, given_up, slow]) == 5.0
    assert learning.median_seconds([quick, given_up]) is None


def test_the_command_shows_both_checkouts(checkout, printed, call, monkeypatch):
    timed_run = learning.timed_run
    monkeypatch.setattr(
        learning, "timed_run", lambda goal, seed, _: timed_run(goal, seed, checkout)
    )
    command = f"bench learning --against {checkout} --seeds 1 --score 0.5"
    results = printed(f"{command} --json")["results"]
    assert [one["checkout"] for one in results] == ["installed", str(checkout)]
    assert results[0]["median"] == results[0]["runs"][0]["seconds"]
    assert "not reached" in printed(f"{command} --seconds 1e-9")

    (checkout / "agents/floorplan_agents/__init__.py").write_text("raise OSError('broken')")
    assert "OSError: broken" in call(command)[2]
    assert "give the top folder" in call(f"bench learning --against {checkout}/agents")[2]
