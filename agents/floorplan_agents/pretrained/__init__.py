"""The shipped policies, one for each tier: weights, and beside them a JSON description.

A description has the SHA-256 of the weights, the command that trained them, and the packages'
versions. Another processor may round differently, and reach other weights.
"""

from functools import cache
from pathlib import Path

from floorplan_agents.deadline import Deadline
from floorplan_agents.learned.checkpoint import Checkpoint, load_checkpoint
from floorplan_agents.learned.graph import count_macros
from floorplan_agents.learned.policy import LearnedPolicy
from floorplan_agents.protocols import EnvOptions, Observation, require_keys
from floorplan_env import Design, Placement
from floorplan_env.errors import check_choice

FOLDER = Path(__file__).parent
# The most macros for which each tier's policy is chosen.
MOST_MACROS = {"easy": 5, "medium": 9, "hard": 20, "expert": float("inf")}


def tier_for(macros: int) -> str:
    return next(tier for tier, most in MOST_MACROS.items() if macros <= most)


@cache
def shipped(tier: str) -> Checkpoint:
    check_choice("the pretrained policy", tier, MOST_MACROS)
    return load_checkpoint(FOLDER / f"{tier}.safetensors")


class Pretrained:
    """On each design, the shipped policy of the tier that is nearest in macros."""

    plays_any_grid = True

    def __init__(self, samples: int = 1, is_tuned: bool = False) -> None:
        self.is_tuned = is_tuned  # as for `GreedyPolicy`
        self._policies = {tier: LearnedPolicy(shipped(tier), samples) for tier in MOST_MACROS}
        self.obs_keys = self._policies["hard"].obs_keys

    def act(self, observation: Observation) -> int:
        require_keys(observation, self.obs_keys)
        return self._policies[tier_for(count_macros(observation["macros"]))].act(observation)

    def env_options_for(self, design: Design) -> EnvOptions:
        return self._policy_for(design).env_options_for(design)

    def check(self, design: Design, objective: str) -> None:
        self._policy_for(design).check(design, objective)

    def play(self, options: EnvOptions, seed: int, cutoff: Deadline) -> Placement:
        return self._policy_for(options["design"]).play(options, seed, cutoff)

    def _policy_for(self, design: Design) -> LearnedPolicy:
        return self._policies[tier_for(len(design.macros))]
