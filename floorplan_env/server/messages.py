"""What clients send and get, in the shapes of the chip-floorplanner environment.

That one takes 3.0 and "3" for 3, and 1 for true, so its clients may send them.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from openenv.core.env_server import Action, Observation, State
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import PydanticKnownError

from floorplan_env.errors import InputError
from floorplan_env.game.game import Move
from floorplan_env.limits import MAX_SEED
from floorplan_env.model.tiers import DEFAULT_TIER, TIERS


def _lower_case_or_default(value: Any) -> Any:
    if value is None:
        return DEFAULT_TIER
    return value.lower() if isinstance(value, str) else value


def _refuse_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise PydanticKnownError("int_type")
    return value


if TYPE_CHECKING:
    TierName = str
else:
    TierName = Literal[*TIERS]
Task = Annotated[TierName, BeforeValidator(_lower_case_or_default)]
Seed = Annotated[int, Field(ge=0, le=MAX_SEED), BeforeValidator(_refuse_bool)]
Cell = Annotated[int, BeforeValidator(_refuse_bool)]


class _NoExtraFields(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Reset(_NoExtraFields):
    task: Task = DEFAULT_TIER
    seed: Seed | None = None
    episode_id: str | None = Field(default=None, max_length=255)


class FloorplanAction(Action):
    """Where the current module goes. One that reaches off the canvas is pulled back onto it."""

    x: Cell = Field(description="The column of its left edge.")
    y: Cell = Field(description="The row of its lower edge.")
    rotate: bool = Field(default=False, description="Swap its width and height.")

    @property
    def move(self) -> Move:
        return Move(self.x, self.y, int(self.rotate))


class FloorplanObservation(Observation):
    """Clients refuse keys that they do not know, so anything new goes into `metadata`."""

    canvas_width: int
    canvas_height: int
    current_module: dict[str, Any] | None = Field(description="id, width and height.")
    placed_modules: list[dict[str, Any]] = Field(description="id, x, y, width and height.")
    modules_remaining: list[dict[str, Any]] = Field(description="The current module comes first.")
    netlist: list[list[str]] = Field(description="The ids on each net.")
    step_number: int
    total_modules: int
    message: str = Field(description="Hints in words, and at the end FINAL_SCORE.")
    # OpenEnv sends `metadata` twice. The grid is most of a reply, so only one copy gets it.
    occupancy: SkipJsonSchema[Any] = Field(default=None, exclude=True)

    def model_dump(self, **options: Any) -> dict[str, Any]:
        """What OpenEnv is about to write is not copied, which would take longer than a step."""
        if options != {"exclude": {"reward", "done"}}:
            return super().model_dump(**options)
        fields = vars(self) | {"metadata": self.metadata | {"occupancy": self.occupancy}}
        del fields["reward"], fields["done"], fields["occupancy"]
        return fields


class FloorplanState(State):
    task_name: str = DEFAULT_TIER
    placed_count: int = 0
    total_overlap_count: int = 0
    current_bounding_area: float = 0.0
    current_wirelength: float = 0.0


class _ResetMessage(_NoExtraFields):
    type: Literal["reset"]
    data: Reset | None = None


class _StepMessage(_NoExtraFields):
    type: Literal["step"]
    data: FloorplanAction


class _BareMessage(_NoExtraFields):
    type: Literal["state", "close"]
    data: _NoExtraFields | None = Field(default=None, exclude=True)


MESSAGE: TypeAdapter[Any] = TypeAdapter(
    Annotated[_ResetMessage | _StepMessage | _BareMessage, Field(discriminator="type")]
)
EXAMPLES = {
    "reset": '{"type": "reset", "data": {"task": "hard", "seed": 7}}',
    "step": '{"type": "step", "data": {"x": 4, "y": 0, "rotate": false}}',
}


def checked_reset(arguments: Mapping[str, Any]) -> Reset:
    try:
        return Reset.model_validate(arguments)
    except ValidationError as error:
        raise InputError(first_error_in_words(error.errors())) from None


def first_error_in_words(errors: Iterable[Mapping[str, Any]]) -> str:
    """The first of pydantic's errors in words. It quotes little of the input, all as ASCII."""
    error = next(iter(errors))
    field = f"{error['loc'][-1]!a:.40}" if error["loc"] else "the message"
    match error["type"]:
        case "missing":
            return f"{field} is missing"
        case "extra_forbidden":
            return f"{field} is not a known field"
        case "json_invalid":
            return "the message is not JSON"
        case "union_tag_invalid" | "union_tag_not_found":
            return "the message's 'type' is none of reset, step, state and close"
    return f"{field} is {error['input']!a:.60}, but {error['msg'].replace('Input', 'it', 1)}"
