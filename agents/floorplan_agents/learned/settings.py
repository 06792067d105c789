"""Everything that decides what a training run learns."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from floorplan_env.limits import MAX_SEED


class Settings(BaseModel):
    """An environment option of None takes the task's default."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    seed: Annotated[int, Field(ge=0, le=MAX_SEED)] = 0
    objective: Literal["score", "hpwl"] = "score"
    grid: int | None = None
    order: str | None = None
    orientations: str | None = None
    # Episodes in each update; by default, as many as give about 3,000 steps.
    envs: Annotated[int, Field(ge=2, le=65_536)] | None = None
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.002
    epochs: Annotated[int, Field(ge=1, le=100)] = 2
    minibatches: Annotated[int, Field(ge=1, le=1_024)] = 6
    gae_lambda: Annotated[float, Field(ge=0, le=1)] = 0.95
    entropy: Annotated[float, Field(ge=0, le=10)] = 0.005
