"""The shipped policies: weights, and beside each a JSON description.

A description has the SHA-256 of the weights, the command that trained them, and the packages'
versions. Another processor may round differently, and reach other weights.
"""

from functools import cache
from pathlib import Path

from floorplan_agents.deadline import Deadline
from floorplan_agents.env_options import DRAFTED_LIST
from floorplan_agents.learned.checkpoint import Checkpoint, load_checkpoint
from floorplan_agents.learned.graph import count_macros
from floorplan_agents.learned.policy import LearnedPolicy
from floorplan_agents.learned.settings import DEFAULT_OBJECTIVE
from floorplan_agents.protocols import EnvOptions, Observation, Progress, has_draft, require_keys
from floorplan_env import Design, Placement
from floorplan_env.errors import check_choice
from floorplan_env.loading import tier_of

FOLDER = Path(__file__).parent
GENERAL = "general"
# The most macros for which each tier's policy is chosen.
MOST_MACROS = {"easy": 5, "medium": 9, "hard": 20, "expert": float("inf")}
NAMES = (*MOST_MACROS, GENERAL)


def tier_for(macros: int) -> str:
    return next(tier for tier, most in MOST_MACROS.items() if macros <= most)


@cache
def shipped(name: str) -> Checkpoint:
    check_choice("the pretrained policy", name, NAMES)
    return load_checkpoint(FOLDER / f"{name}.safetensors")


class Pretrained:
    """A tier's own policy on its designs, and the general one on any other.

    The general policy has learned only to place against a draft. Where there is none, that of the
    tier which is nearest in macros plays.
    """

    plays_any_grid = True

    def __init__(
        self, samples: int = 1, is_tuned: bool = False, progress: Progress | None = None
    ) -> None:
        self.is_tuned = is_tuned  # as for `GreedyPolicy`. It then takes no draft
        self.progress = progress
        self._policies = {name: LearnedPolicy(shipped(name), samples) for name in NAMES}
        self.samples = self._policies[GENERAL].samples
        self.obs_keys = self._policies[GENERAL].obs_keys

    def act(self, observation: Observation) -> int:
        require_keys(observation, self.obs_keys)
        name = GENERAL if has_draft(observation) else tier_for(count_macros(observation["macros"]))
        return self._policies[name].act(observation)

    def env_options_for(self, design: Design) -> EnvOptions:
        stated = {"objective": DEFAULT_OBJECTIVE} if design.generated else {}
        drafts = not self.is_tuned and _drafts(own_tier(design) or GENERAL)
        return stated | DRAFTED_LIST if drafts else stated

    def check(self, design: Design, objective: str) -> None:
        if tier := own_tier(design):
            self._policies[tier].check(design, objective)

    def play(self, options: EnvOptions, seed: int, cutoff: Deadline, samples: int) -> Placement:
        design = options["design"]
        name = tier_for(len(design.macros))
        if "draft" in options and not (own_tier(design) and _drafts(name)):
            name = GENERAL
        return self._policies[name].play(options, seed, cutoff, samples)


def _drafts(name: str) -> bool:
    return shipped(name).run.settings.draft


def own_tier(design: Design) -> str | None:
    """The shipped policy for a tier's design. A tier that has none takes the nearest."""
    return tier_for(len(design.macros)) if design.generated and tier_of(design.name) else None
