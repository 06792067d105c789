"""Everything that decides what a training run learns."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic_core import PydanticCustomError

from floorplan_agents.env_options import DRAFTED_LIST, EXACT_LIST
from floorplan_agents.learned.network import Network
from floorplan_agents.protocols import EnvOptions
from floorplan_env.limits import MAX_SEED
from floorplan_env.measures import METRICS, OBJECTIVES, Metric, rewarded_objectives

GROUP = 8  # episodes that share a design
DEFAULT_OBJECTIVE = "score"  # the tiers' own, which says little on other designs
ACTION_OPTIONS = ("order", "grid", "orientations")  # the settings that say what an action does
FLAGS = ("exact", "draft", "frozen")  # which files leave out if they are false


class Settings(BaseModel):
    """The settings that a checkpoint stores. None leaves the choice to the task."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    seed: Annotated[int, Field(ge=0, le=MAX_SEED)] = 0
    start: str | None = None
    exact: bool = Field(
        default=False,
        description="Play the exact short list of Design-v1, and not a grid. Several designs, "
        "generated chips and held-out designs imply it.",
    )
    draft: bool = Field(
        default=False,
        description="Place against an analytical draft, which implies exact. It is the default on "
        "real designs and chips, and on one design from a start that has it, unless exact, head, "
        "grid, order or orientations is given.",
    )
    frozen: bool = Field(
        default=False,
        description="Train only the weights for the draft, so that the policy plays without one "
        "exactly as its start did.",
    )
    head: Literal["list", "grid"] = "list"
    width: Annotated[int, Field(ge=4, le=512)] | None = Field(
        default=None,
        description="The width of the head's layers: by default 64, or 16 for the grid head.",
    )
    objective: str = DEFAULT_OBJECTIVE
    grid: int | None = None
    order: str | None = None
    orientations: str | None = None
    envs: Annotated[int, Field(ge=GROUP, le=65_536, multiple_of=GROUP)] | None = None
    minibatch: Annotated[int, Field(ge=GROUP, le=65_536, multiple_of=GROUP)] | None = Field(
        default=None, description="Steps in a minibatch, a multiple of 8: by default up to 512."
    )
    epochs: Annotated[int, Field(ge=1, le=100)] | None = Field(
        default=None,
        description="Passes over each update's steps: by default 1.",
    )
    learning_rate: float = Field(
        default=0.008, gt=0, le=1, description="The learning rate at the start."
    )
    entropy: float = Field(
        default=0.2,
        ge=0,
        le=10,
        description="The entropy bonus. It shrinks in proportion past 32 macros, and the grid head "
        "takes a tenth.",
    )
    decay_steps: int = Field(
        default=2_000_000,
        ge=1,
        le=10**15,
        description="The learning rate and the entropy bonus are divided by 1 + steps / this.",
    )
    gae_lambda: float = Field(
        default=0.95, ge=0, le=1, description="GAE's lambda. Rewards are not discounted."
    )

    @field_validator("objective")
    @classmethod
    def _check_trainable(cls, objective: str) -> str:
        if objective not in rewarded_objectives():
            choices = ", ".join(rewarded_objectives())
            raise PydanticCustomError("objective", "training takes {choices}", {"choices": choices})
        return objective

    @property
    def metric(self) -> Metric:
        """The figure that the objective optimises."""
        name = OBJECTIVES[self.objective].metric
        assert name is not None
        return METRICS[name]

    def action_options(self) -> EnvOptions:
        """The environment, order, grid and orientations, as far as they are set."""
        return self.model_dump(include=set(ACTION_OPTIONS), exclude_none=True) | self._env()

    def portable_options(self) -> EnvOptions:
        """The environment's options that suit any design, as far as they are set."""
        portable = {"objective", "order", "orientations"}
        return self.model_dump(include=portable, exclude_none=True) | self._env()

    def unset_flags(self) -> set[str]:
        return {name for name in FLAGS if not getattr(self, name)}

    def _env(self) -> EnvOptions:
        return DRAFTED_LIST if self.draft else EXACT_LIST if self.exact else {}

    def network(self) -> Network:
        return Network(self.head, self.width, self.draft, self.frozen)
