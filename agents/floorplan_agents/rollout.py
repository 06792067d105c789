"""Any policy as a placer."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from floorplan_agents.llm.agent import LanguageModel
from floorplan_agents.protocols import Agent, Placer, Policy, Trained
from floorplan_env import Design, Placement
from floorplan_env.envs.options import design_options, stated
from floorplan_env.envs.registration import env_id
from floorplan_env.errors import InputError, warn


def as_placer(
    agent: Agent,
    *,
    grid: int | None = None,
    order: str | None = None,
    orientations: str | None = None,
) -> Placer:
    """A placer as it is, or a policy that plays one episode a design under these options."""
    options = stated({"grid": grid, "order": order, "orientations": orientations})
    if isinstance(agent, type):
        raise InputError(f"the agent is the class {agent.__name__}; give an instance of it")
    if isinstance(agent, LanguageModel) and options:
        return agent.under(options)
    if isinstance(agent, Placer):
        if options:
            warn(f"the agent is a placer and uses no environment, so {min(options)} has no effect")
        return agent
    if isinstance(agent, Policy):
        return _Rollout(agent, options)
    raise InputError(
        f"{agent!r:.60} is not an agent; give an object with act(observation), "
        "or with place(design, *, objective, seconds, seed)"
    )


def default_objective(agent: Agent) -> str:
    """The objective that a checkpoint was trained for, or else the score."""
    return getattr(agent, "trained_objective", "score")


@dataclass(frozen=True)
class _Rollout:
    policy: Policy
    options: dict[str, Any]

    def place(
        self,
        design: Design,
        *,
        objective: str | None = None,
        seconds: float | None = None,
        seed: int = 0,
    ) -> Placement:
        """Play one episode, however long that takes."""
        policy: Any = self.policy
        objective = objective or default_objective(policy)
        if isinstance(policy, Trained):
            return policy.play(design, objective, self.options, seed)
        options = design_options(
            design,
            **self.options,
            objective=objective,
            obs_keys=getattr(policy, "obs_keys", None),
        )
        with gym.make(env_id(None), **options) as env:
            (observation, _), terminated = env.reset(seed=seed), False
            if hasattr(policy, "reset"):
                policy.reset(seed)
            while not terminated:
                observation, _, terminated, _, _ = env.step(policy.act(observation))
            placement: Placement = env.get_wrapper_attr("placement")
        return placement
