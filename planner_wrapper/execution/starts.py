"""The placement from which an episode over options starts."""

import floorplan_env as fe
from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.repair import legalise
from floorplan_agents.rollout import Rollout
from floorplan_env.loading import completed
from floorplan_env.model.placement import on_design


def greedy_start(design: fe.Design, given: fe.Placement | None) -> fe.Placement:
    """The given placement on this design, or else greedy's, legalised."""
    if given is not None:
        return completed(on_design(given, design))
    start = Rollout(GreedyPolicy(), options={}).place(design)
    return start if fe.grade(design, start).legal else legalise(start)
