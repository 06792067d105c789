from functools import cache

import pytest
import typer.main

_get_command = cache(typer.main.get_command)


@pytest.fixture(autouse=True)
def _one_parser(monkeypatch):
    """Typer would build the parsers of all commands again for each call."""
    monkeypatch.setattr(typer.main, "get_command", _get_command)


@pytest.fixture
def hasty_greedy(monkeypatch):
    """Greedy stops trying other orders and grids once it has a legal placement."""
    monkeypatch.setattr("floorplan_agents.option_search.ACTIONS_TO_IMPROVE", 0)
