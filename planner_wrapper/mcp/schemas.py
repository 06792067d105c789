"""The pydantic models of the tools' arguments and answers."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Limits = dict[str, float]
Snapshot = Annotated[
    str | None,
    Field(description="current, which is the default, or checkpoint:NAME as in checkpoint:v3."),
]


class _Argument(BaseModel):
    model_config = ConfigDict(extra="forbid")


class WholeGoal(_Argument):
    target: str
    constraints: Limits | None = None
    quality: Limits | None = None


class Stop(_Argument):
    hard: list[str] | str | None = Field(
        None, description="What must stay true: area_budget_pct <= 5.0, runtime_sec <= 3600."
    )
    soft: list[str] | str | None = Field(
        None, description="When a round gains too little: delta_timing_pct < 0.5."
    )
    rounds: int | None = Field(None, description="So many such rounds in a row stop a step.")


class _Answer(BaseModel):
    """It names the fields that a client acts on, and has the record's others too."""

    model_config = ConfigDict(extra="allow")


class Plan(_Answer):
    plan_id: str
    steps: list[dict[str, Any]]


class RunStatus(_Answer):
    status: Literal["running", "completed", "recovered", "failed"]
    reason: str = ""
    goal_met: bool = False
    checkpoint: str | None = None
    intent_status: Literal["met", "missed", "unknown"] | None = None
    unchecked: list[str] = []
    estimated: list[str] = []
    execution_trace: list[dict[str, Any]] = []
    recovery_log: list[dict[str, Any]] = []


class Proposal(_Answer):
    proposal_id: str
    status: Literal["pending", "approved", "rejected"]


class IntentAnswer(_Answer):
    hash: str
    complete: bool
    facts: list[dict[str, Any]]
    missing: list[dict[str, Any]]


class History(_Answer):
    versions: list[dict[str, Any]]


class Proposals(_Answer):
    proposals: list[Proposal]


class Scores(_Answer):
    legal: bool
    metrics: dict[str, float]
    estimated: list[str]


class Contents(_Answer):
    design: str
    placed: bool
    checkpoints: list[str]
