"""Clients send JSON of the form `{"type": ..., "data": {...}}` over the WebSocket at `/ws`.

The type is `reset`, `step`, `state` or `close`, and the last two need no data. A reset or a step is
answered by `{"type": "observation", "data": {"observation", "reward", "done", "metadata"}}`, and a
refusal is `{"type": "error", "data": {"message", "code"}}`.

As in the chip-floorplanner environment, `/ws/ws` works too, `3.0` and `"3"` are taken for 3, 0 and
1 for false and true, and `Easy` for `easy`.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import PydanticKnownError

from floorplan_env.errors import InputError
from floorplan_env.game.game import Move
from floorplan_env.limits import MAX_SEED
from floorplan_env.model.tiers import DEFAULT_TIER, TIERS
from floorplan_env.server.openenv_core import Action, Observation, State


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
    """Starts an episode. Every field is optional."""

    task: Task = Field(default=DEFAULT_TIER, description=f"A tier; {DEFAULT_TIER} by default.")
    seed: Seed | None = Field(
        default=None, description="From 0 to 2^64 - 1. Without it, the reference task is played."
    )
    episode_id: str | None = Field(
        default=None, max_length=255, description="Any text of up to 255 characters."
    )


class FloorplanAction(Action):
    """Where the current module goes. One that reaches off the canvas is pulled back onto it."""

    x: Cell = Field(description="The column of its left edge.")
    y: Cell = Field(description="The row of its lower edge.")
    rotate: bool = Field(default=False, description="Swap its width and height; false by default.")

    @property
    def move(self) -> Move:
        return Move(self.x, self.y, int(self.rotate))


class FloorplanObservation(Observation):
    """Clients refuse keys that they do not know, so all else is in `metadata`:

    - `task`, `seed` and `design` say what is played, and `modules` lists all of them in order.
    - `net_weights` has a weight for each net. If any pin is off its module's centre,
      `pin_offsets` has each net's offsets.
    - `occupancy` is rows of 0 and 1, indexed by y and then x. The reply's outer `metadata` repeats
      every key but this one.
    - `suggestions` are up to five legal moves of highest immediate `reward`. The first is greedy's.
    - `score` has the running `score`, `r_overlap`, `r_hpwl`, `r_area`, `viability`, `violations`,
      `hpwl` and `area`.
    - `clamped` says that the last move was pulled back onto the canvas, and `dead_end` that no
      legal move is left.
    - `game`, at the end, is a saved game. Its `player` is `client` and its `hints` 0, as the server
      cannot know which suggestions were read.
    """

    canvas_width: int = Field(description="In cells.")
    canvas_height: int = Field(description="In cells.")
    current_module: dict[str, Any] | None = Field(description="id, width and height.")
    placed_modules: list[dict[str, Any]] = Field(description="id, x, y, width and height.")
    modules_remaining: list[dict[str, Any]] = Field(description="The current module comes first.")
    netlist: list[list[str]] = Field(description="The ids on each net.")
    step_number: int = Field(description="How many modules are placed.")
    total_modules: int = Field(description="How many there are in all.")
    message: str = Field(description="Hints in words. The last ends with `FINAL_SCORE: 0.8811`.")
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
    """The answer to a `state` message."""

    task_name: str = Field(default=DEFAULT_TIER, description="The tier.")
    placed_count: int = Field(default=0, description="How many modules are placed.")
    total_overlap_count: int = Field(default=0, description="The violations so far.")
    current_bounding_area: float = Field(default=0.0, description="The score's `area` so far.")
    current_wirelength: float = Field(default=0.0, description="The score's `hpwl` so far.")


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
