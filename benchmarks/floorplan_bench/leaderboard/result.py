"""The result format. It is data only, and nothing in it is trusted until it is verified."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from floorplan_bench.leaderboard.suites import Suite, suite_named
from floorplan_env.errors import located
from floorplan_env.files import read_text, write_atomically
from floorplan_env.formats.document import dump, parse, validate

FORMAT, VERSION = "floorplan-result", 1
LONGEST_NAME = 200

Seconds = Annotated[float, Field(ge=0, le=1e9)]
Count = Annotated[int, Field(ge=0, le=2**64)]


class _Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, frozen=True)


class Entry(_Fields):
    """One case. Only its design, placement and score must be stated."""

    design: str
    seed: Count = 0
    design_hash: str | None = None
    intent: str | None = None
    score: float
    legal: bool | None = None
    violations: Count | None = None
    hpwl: float | None = None
    area: float | None = None
    proxy: dict[str, float] | None = None
    slack_ps: float | None = None
    met: bool | None = None  # legal, and within the intent
    seconds: Seconds | None = None
    lost: str | None = None  # why there is no placement
    assists: Count | None = None  # in a game: hints taken, and moves left to an agent
    placement: dict[str, Any] | None

    @property
    def key(self) -> tuple[str, int]:
        return self.design, self.seed


class Budget(_Fields):
    """For each case."""

    seconds: Seconds | None = None
    moves: Count | None = None
    samples: Count | None = None


class Machine(_Fields):
    processor: str
    system: str
    cores: Count


class Result(_Fields):
    suite: str
    suite_version: Count = 1
    agent: Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]
    source: str | None = None  # what was given as --agent, if the agent has another name
    checkpoint: str | None = None  # its SHA-256
    budget: Budget = Budget()
    intent: str | None = None
    versions: dict[str, str] = {}
    hardware: list[Machine] = []
    times: str = "self-reported"
    cases: list[Entry]

    def its_suite(self) -> Suite:
        return suite_named(f"{self.suite}-v{self.suite_version}")


_RESULT = TypeAdapter(Result)


def result_of(suite: Suite, **fields: Any) -> Result:
    own = {"suite": suite.name, "suite_version": suite.version, "intent": suite.intent, "cases": []}
    return validate(_RESULT, own | fields)


def read_result(path: Path) -> Result:
    text = read_text(path)
    with located(path):
        result = validate(_RESULT, parse(text, FORMAT, VERSION))
        result.its_suite()
    return result


def write_result(result: Result, path: Path) -> None:
    fields = result.model_dump(exclude_none=True) | {"intent": result.intent}
    rows = [{**row, "placement": row.get("placement")} for row in fields.pop("cases")]
    write_atomically(path, dump(FORMAT, VERSION, {**fields, "cases": rows}).encode())
