"""Ways to skip slow work that a test is not about."""

from functools import cache

import floorplan_env as fe

TRAINING = "floorplan_agents.training"
loaded_once = cache(fe.load_design)  # designs never change, so tests may share one


def skip_pictures(monkeypatch):
    """Training runs draw neither their placements nor their curves."""
    for module in ("folder", "validation"):
        monkeypatch.setattr(f"{TRAINING}.{module}.save_picture", lambda *_: None)
    monkeypatch.setattr(f"{TRAINING}.folder.plot_curve", lambda *_: b"")
    monkeypatch.setattr(f"{TRAINING}.validation.Validation.plot", lambda *_: b"")


def skip_finer_grids(monkeypatch):
    """A search of a policy's options ends with the default grid, once that is legal."""
    monkeypatch.setattr("floorplan_agents.option_search.ACTIONS_TO_IMPROVE", 0)


def give_up_early(monkeypatch):
    """A tenth of the legaliser's effort, which is ample for a few macros. Hopeless ones use all."""
    monkeypatch.setattr("floorplan_agents.repair.legaliser.EFFORT_PER_MACRO", 2e6)
