"""The result format. It is data only, and nothing in it is trusted until it is verified."""

import json
import statistics
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

import floorplan_env as fe
from floorplan_bench.leaderboard.suites import Case, Suite, suite_named
from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.files import kind_of, read_text, write_atomically
from floorplan_env.formats.document import (
    WHOLE_FLOATS,
    dump,
    parse,
    validate,
)
from floorplan_env.formats.native import placement_text
from floorplan_env.measures import OBJECTIVES, measure
from floorplan_env.outputs import check_output, json_kind

FORMAT = "floorplan-result"
VERSION = 1
LONGEST_NAME = 200

Seconds = Annotated[float, Field(ge=0, le=1e9)]
Count = Annotated[int, Field(ge=0, le=2**64), WHOLE_FLOATS]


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
    """What the agent was given for each case."""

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
    checkpoint: str | None = None  # its SHA-256, or one over the files of a module:callable
    budget: Budget = Budget()
    intent: str | None = None
    versions: dict[str, str] = {}
    hardware: list[Machine] = []
    times: Literal["self-reported"] = "self-reported"
    cases: list[Entry]

    def its_suite(self) -> Suite:
        return suite_named(f"{self.suite.strip()}-v{self.suite_version}")


_RESULT = TypeAdapter(Result)


def result_of(suite: Suite, **fields: Any) -> Result:
    own = {"suite": suite.name, "suite_version": suite.version, "intent": suite.intent, "cases": []}
    return validate(_RESULT, own | fields)


def summary_of(result: Result) -> dict[str, Any]:
    cases = result.cases
    has_goals = result.its_suite().has_goals
    return {
        **result.model_dump(include={"suite", "suite_version", "agent"}),
        "cases": len(cases),
        "legal": sum(bool(entry.legal) for entry in cases),
        **({"met": sum(bool(entry.met) for entry in cases)} if has_goals else {}),
        "lost": sum(entry.placement is None for entry in cases),
        "mean_score": statistics.fmean(entry.score for entry in cases),
    }


def check_replaceable(path: Path) -> None:
    """Refuse a path at which a result would overwrite another kind of file."""
    if kind_of(path) != ".json":
        raise InputError(f"{path}: a result is JSON; end its name in .json or .json.gz")
    check_output(path, json_kind("a result", FORMAT))


def read_result(path: Path) -> Result:
    text = read_text(path)
    with errors_prefixed(path):
        result = validate(_RESULT, parse(text, FORMAT, VERSION))
        return result.model_copy(update={"suite": result.its_suite().name})


def write_result(result: Result, path: Path) -> None:
    fields = result.model_dump(exclude_none=True)
    fields.setdefault("intent", None)
    rows = [{**row, "placement": row.get("placement")} for row in fields.pop("cases")]
    write_atomically(path, dump(FORMAT, VERSION, {**fields, "cases": rows}).encode())


def graded_entry(case: Case, objective: str, placement: fe.Placement, **more: Any) -> Entry:
    """A case's entry, with the figures that the product's own grader gives its placement."""
    measured = measure(placement)
    figures: dict[str, Any] = measured.grade.summary()
    if OBJECTIVES[objective].reports_proxy:
        figures["proxy"] = measured.proxy.summary()
    if OBJECTIVES[objective].reports_timing:
        figures["slack_ps"] = measured.verdict.timing.wns_ps
        figures["met"] = measured.verdict.met
    document = json.loads(placement_text(placement))
    return Entry(**_identifying_fields(case), **figures, **more, placement=document)


def lost_entry(case: Case, reason: str, seconds: float | None = None) -> Entry:
    """The entry of a case that has no placement."""
    return Entry(
        **_identifying_fields(case),
        score=0.0,
        legal=False,
        seconds=seconds,
        lost=reason,
        placement=None,
    )


def _identifying_fields(case: Case) -> dict[str, Any]:
    problem = case.problem
    intent = problem.intent
    hashes = {"design_hash": problem.hash, "intent": intent and intent.hash}
    return {"design": problem.name, "seed": case.seed, **hashes}
