"""Everything that decides what a training run learns."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from floorplan_agents.learned.network import Network
from floorplan_env.limits import MAX_SEED

GROUP = 8  # episodes that share a design


class Settings(BaseModel):
    """`docs/training.md` explains them. None leaves the choice to the task."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    seed: Annotated[int, Field(ge=0, le=MAX_SEED)] = 0
    start: str | None = None
    head: Literal["list", "grid"] = "list"
    width: Annotated[int, Field(ge=4, le=512)] | None = None
    objective: Literal["score", "hpwl", "proxy", "timing"] = "score"
    grid: int | None = None
    order: str | None = None
    orientations: str | None = None
    envs: Annotated[int, Field(ge=GROUP, le=65_536, multiple_of=GROUP)] | None = None
    minibatch: Annotated[int, Field(ge=GROUP, le=65_536, multiple_of=GROUP)] | None = None
    epochs: Annotated[int, Field(ge=1, le=100)] | None = None
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.003
    entropy: Annotated[float, Field(ge=0, le=10)] = 0.12
    decay_steps: Annotated[int, Field(ge=1, le=10**15)] = 2_000_000
    gae_lambda: Annotated[float, Field(ge=0, le=1)] = 0.95

    def network(self) -> Network:
        return Network(self.head, self.width)
