"""What comes before an episode: its first placement, and whatever its options must load."""

from collections.abc import Collection

import floorplan_env as fe
from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.repair import legalise
from floorplan_agents.rollout import Rollout
from floorplan_env.loading import completed
from floorplan_env.model.placement import on_design
from planner_wrapper.execution.episode import OptionsEpisode
from planner_wrapper.options.library import is_built_in


def greedy_start(design: fe.Design, given: fe.Placement | None) -> fe.Placement:
    """The given placement on this design, or else greedy's, legalised."""
    if given is not None:
        return completed(on_design(given, design))
    start = Rollout(GreedyPolicy(), options={}).place(design)
    return start if fe.grade(design, start).legal else legalise(start)


def prepare_options(episode: OptionsEpisode, tools: Collection[str]) -> None:
    """Load the built-in options' kernels. A user's `prepare` runs in that option's process."""
    for option in episode.options.values():
        if option.prepare and is_built_in(option.prepare) and option.tool in tools:
            option.prepare(episode.situation)
