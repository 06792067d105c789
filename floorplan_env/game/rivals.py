"""The scores that a player's is compared with: the best known, and those of agents."""

from typing import Any

from floorplan_env.game.game import Adviser, BaseGame
from floorplan_env.grader import grade
from floorplan_env.loading import is_of_a_tier
from floorplan_env.model.design import Design
from floorplan_env.model.tiers import TIERS, Tier
from floorplan_env.planted import planted_placement


def best_known(design: Design) -> float | None:
    """A reference task's record, or a planted design's optimum. No other design has one."""
    if planted := planted_placement(design):
        return grade(planted.design, planted).score
    tier = TIERS.get(design.name)
    return tier.best_known if isinstance(tier, Tier) and is_of_a_tier(design) else None


def score_of(adviser: Adviser, game: BaseGame[Any]) -> float:
    """What an agent scores when it plays the whole game itself."""
    own = game.restarted()
    for move in adviser(own.restarted()):
        own.step(move)
    return own.merit
