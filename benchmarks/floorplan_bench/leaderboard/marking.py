"""A case's entry, by the product's own grader."""

import json
from typing import Any

import floorplan_env as fe
from floorplan_bench.leaderboard.result import Entry
from floorplan_bench.leaderboard.suites import Case
from floorplan_env.formats.native import placement_text


def marked(case: Case, objective: str, placement: fe.Placement, **more: Any) -> Entry:
    figures: dict[str, Any] = fe.grade(placement.design, placement).summary()
    if objective == "proxy":
        figures["proxy"] = fe.proxy_cost(placement).summary()
    if objective == "timing":
        verdict = fe.verify(placement)
        figures |= {"slack_ps": verdict.timing.wns_ps, "met": verdict.met}
    document = json.loads(placement_text(placement))
    return Entry(**_named(case), **figures, **more, placement=document)


def lost(case: Case, reason: str, seconds: float | None = None) -> Entry:
    return Entry(
        **_named(case), score=0.0, legal=False, seconds=seconds, lost=reason, placement=None
    )


def _named(case: Case) -> dict[str, Any]:
    problem, intent = case.problem, case.problem.intent
    hashes = {"design_hash": problem.hash, "intent": intent and intent.hash}
    return {"design": problem.name, "seed": case.seed, **hashes}
