import pytest


@pytest.fixture
def hasty_greedy(monkeypatch):
    """Greedy stops trying other orders and grids once it has a legal placement."""
    monkeypatch.setattr("floorplan_agents.option_search.ACTIONS_TO_IMPROVE", 0)
