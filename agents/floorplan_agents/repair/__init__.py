"""Small changes to a placement: `legalise` removes its violations, `compact` closes its gaps."""

from floorplan_agents.repair.compactor import compact
from floorplan_agents.repair.legaliser import legalise

__all__ = ["compact", "legalise"]
