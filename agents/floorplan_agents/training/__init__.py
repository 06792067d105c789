"""Training with PPO on the batched engine. It needs the `train` extra."""

from floorplan_env.errors import needs_extra

with needs_extra("train"):
    from floorplan_agents.training.run import Update, train

__all__ = ["Update", "train"]
