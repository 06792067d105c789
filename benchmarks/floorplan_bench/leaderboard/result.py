"""The result format. It is data only, and nothing in it is trusted until it is verified."""

import json
import statistics
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

import floorplan_env as fe
from floorplan_bench.leaderboard.suites import Case, Suite, suite_named
from floorplan_env.contest import INFEASIBLE
from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.files import kind_of, read_text, write_atomically
from floorplan_env.formats.document import WHOLE_FLOATS, dump, parse, validate
from floorplan_env.formats.native import placement_text
from floorplan_env.measures import OBJECTIVES, measure
from floorplan_env.outputs import check_output, json_kind
from floorplan_env.timing.limits import GRACE

FORMAT = "floorplan-result"
VERSION = 1
LONGEST_NAME = 200

Seconds = Annotated[float, Field(ge=0, le=1e9)]
Count = Annotated[int, Field(ge=0, le=2**64), WHOLE_FLOATS]


class _Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, frozen=True)


def _optional(description: str) -> Any:
    return Field(default=None, description=description)


class Entry(_Fields):
    """One case. The manual's reference shows the descriptions here and in `Result`."""

    design: str = Field(description="the design's name in the suite")
    seed: Count = Field(default=0, description="the agent's seed, 0 by default")
    design_hash: str | None = _optional("the hash of the design that was played")
    intent: str | None = _optional("the hash of its intent")
    score: float = Field(description="the score, which is 0 without a placement")
    legal: bool | None = _optional("whether the placement is legal")
    violations: Count | None = _optional("its count of violations")
    hpwl: float | None = _optional("its wirelength")
    area: float | None = _optional("its area")
    proxy: dict[str, float] | None = _optional("its proxy cost, by term")
    cells: dict[str, float] | None = _optional("its `hpwl` and `congestion` after cell placement")
    floorset: float | None = _optional("its FloorSet cost")
    slack_ps: float | None = _optional("its worst slack")
    met: bool | None = _optional("whether it is legal, closes timing and keeps the budgets")
    seconds: Seconds | None = _optional("the time taken, which cannot be verified")
    lost: str | None = _optional("why there is no placement")
    assists: Count | None = _optional("a game's hints and moves left to an agent, unverified")
    placement: dict[str, Any] | None = Field(description="a placement in JSON, or null")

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
    suite: str = Field(description="the suite's name")
    suite_version: Count = Field(default=1, description="its version, 1 by default")
    tier: str | None = _optional("the one tier of the suite that it covers, if not all")
    agent: str = Field(min_length=1, max_length=LONGEST_NAME, description="the name in reports")
    source: str | None = _optional("what `--agent` was, if `--name` differs")
    checkpoint: str | None = _optional("the SHA-256 of the agent's checkpoint or files")
    budget: Budget = Field(default=Budget(), description="`seconds`, `moves` and `samples`")
    intent: str | None = _optional("a hash over the intents of the suite's designs")
    versions: dict[str, str] = Field(default={}, description="those of Python, packages and LLM")
    hardware: list[Machine] = Field(default=[], description="each kind of machine")
    times: Literal["self-reported"] = Field(default="self-reported", description="`self-reported`")
    cases: list[Entry] = Field(description="one for each design and seed")

    def its_suite(self) -> Suite:
        whole = suite_named(f"{self.suite.strip()}-v{self.suite_version}")
        return whole.on_tier(self.tier and self.tier.strip().lower())

    def moved_to(self, suite: Suite) -> "Result | None":
        """The same placements on another version or on one tier, if that has the same cases."""
        if self.tier or not self.its_suite().on_tier(suite.tier).has_cases_of(suite):
            return None
        cases = [entry for entry in self.cases if entry.key in suite.cases]
        return self.model_copy(update=_naming(suite) | {"cases": cases})


_RESULT = TypeAdapter(Result)


def _naming(suite: Suite) -> dict[str, Any]:
    """The fields by which a result names its suite."""
    return {
        "suite": suite.name,
        "suite_version": suite.version,
        "tier": suite.tier,
        "intent": suite.intent,
    }


def result_of(suite: Suite, **fields: Any) -> Result:
    return validate(_RESULT, _naming(suite) | {"cases": []} | fields)


def summary_of(result: Result) -> dict[str, Any]:
    cases = result.cases
    suite = result.its_suite()
    return {
        **result.model_dump(include={"suite", "suite_version", "tier", "agent"}),
        "cases": len(cases),
        "legal": sum(bool(entry.legal) for entry in cases),
        **({"met": sum(bool(entry.met) for entry in cases)} if suite.has_goals else {}),
        "lost": sum(entry.placement is None for entry in cases),
        "mean_score": statistics.fmean(entry.score for entry in cases),
        **({"weighted_cost": _weighted_cost(result)} if suite.objective == "floorset" else {}),
    }


def _weighted_cost(result: Result) -> float:
    cases = result.its_suite().cases
    costs = [entry.floorset or INFEASIBLE for entry in result.cases]
    return statistics.fmean(costs, [cases[one.key].problem.contest_weight for one in result.cases])


def check_replaceable(path: Path) -> None:
    """Refuse a path at which a result would overwrite another kind of file."""
    if kind_of(path) != ".json":
        raise InputError(f"{path}: a result is JSON; end its name in .json or .json.gz")
    check_output(path, json_kind("a result", FORMAT))


def read_result(path: Path) -> Result:
    text = read_text(path)
    with errors_prefixed(path):
        result = validate(_RESULT, parse(text, FORMAT, VERSION))
        suite = result.its_suite()
        return result.model_copy(update={"suite": suite.name, "tier": suite.tier})


def write_result(result: Result, path: Path) -> None:
    fields = result.model_dump(exclude_none=True)
    fields.setdefault("intent", None)
    rows = [{**row, "placement": row.get("placement")} for row in fields.pop("cases")]
    write_atomically(path, dump(FORMAT, VERSION, {**fields, "cases": rows}).encode())


def cell_figures(placement: fe.Placement) -> dict[str, float]:
    cells = fe.place_cells(placement).cells
    assert cells
    return {"hpwl": cells.hpwl, "congestion": cells.congestion}


def graded_entry(case: Case, suite: Suite, placement: fe.Placement, **more: Any) -> Entry:
    """A case's entry, with the figures that the product's own grader gives its placement."""
    measured = measure(placement)
    figures: dict[str, Any] = measured.grade.summary()
    congestion = case.problem.congestion_budget
    objective = OBJECTIVES[suite.objective]
    if suite.places_cells and measured.grade.legal:
        figures["cells"] = cell_figures(placement)
    if placement.design.contest:
        figures["floorset"] = measured.floorset.cost
    if objective.reports_proxy or congestion:
        figures["proxy"] = measured.proxy.summary()
    if objective.reports_timing:
        figures["slack_ps"] = measured.verdict.timing.wns_ps
        is_congested = congestion and measured["congestion"] > congestion * (1 + GRACE)
        figures["met"] = measured.verdict.met and not is_congested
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
    hashes = {"design_hash": problem.design_hash, "intent": intent and intent.hash}
    return {"design": problem.name, "seed": case.seed, **hashes}
