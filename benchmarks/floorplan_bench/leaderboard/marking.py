"""A case's entry, by the product's own grader."""

import json
from typing import Any

import floorplan_env as fe
from floorplan_bench.leaderboard.result import Entry
from floorplan_bench.leaderboard.suites import Case
from floorplan_env.formats.native import placement_text
from floorplan_env.measures import OBJECTIVES, measure


def marked(case: Case, objective: str, placement: fe.Placement, **more: Any) -> Entry:
    measured = measure(placement)
    figures: dict[str, Any] = measured.grade.summary()
    if OBJECTIVES[objective].reports_proxy:
        figures["proxy"] = measured.proxy.summary()
    if OBJECTIVES[objective].reports_timing:
        figures["slack_ps"] = measured.verdict.timing.wns_ps
        figures["met"] = measured.verdict.met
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
