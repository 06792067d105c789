"""Agents for the floorplan environments, and the means to roll them out and evaluate them.

The names below are public, and those of `anneal`, `exact`, `llm`, `repair`, `ripup` and
`training`.
"""

from floorplan_agents.catalogue import load_agent
from floorplan_agents.demos import Demos, record_demos
from floorplan_agents.drafting import draft
from floorplan_agents.evaluation import Evaluation, SetEvaluation, evaluate
from floorplan_agents.protocols import Interrupted, Placer, Policy
from floorplan_agents.rollout import as_placer
from floorplan_agents.routable import place_with_margins
from floorplan_agents.sb3 import SB3Policy

__all__ = [
    "Demos",
    "Evaluation",
    "Interrupted",
    "Placer",
    "Policy",
    "SB3Policy",
    "SetEvaluation",
    "as_placer",
    "draft",
    "evaluate",
    "load_agent",
    "place_with_margins",
    "record_demos",
]
