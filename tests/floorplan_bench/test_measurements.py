"""The `bench` commands that measure quality and speed."""

import math
from dataclasses import replace

import numpy as np
import pytest

from floorplan_bench import planning, quality
from floorplan_bench.reading import ReadingCost, growth
from floorplan_bench.speed import annealing
from floorplan_bench.speed.timing import Measure
from planner_wrapper import Planner


def test_a_measure_is_summarised_by_its_median_and_range():
    summary = Measure("key", "label", [9, 1, 2], "ms").summary()
    assert summary == {"label": "label", "unit": "ms", "median": 2, "lowest": 1, "highest": 9}


def test_annealed_scores_come_best_first(printed, monkeypatch, brief_turns):
    monkeypatch.setattr(annealing, "SIZES", (30, 100))
    monkeypatch.setattr(quality, "CASES", [quality.AnnealCase("hard", "score", 0.05)])
    report = printed("bench anneal --seeds 3 --json")
    (case,) = report["cases"]
    assert list(case) == ["case", "objective", "median", "values", "legal"]
    assert case["values"] == sorted(case["values"], reverse=True)
    assert (case["legal"], case["median"]) == (3, case["values"][1])
    assert report["microseconds_per_move"]["ratio"] > 0


def test_annealed_slack_is_set_beside_its_rivals(printed, monkeypatch):
    monkeypatch.setattr(quality, "CASES", [quality.AnnealCase("soc:2", "timing", 0.05)])
    (case,) = printed("bench anneal --seeds 1 --json --no-scaling")["cases"]
    assert (case["objective"], case["legal"]) == ("timing", 1)
    assert max(case["rivals"]["greedy"], case["rivals"]["hpwl anneal"]) < 0


@pytest.mark.parametrize(("small_memory", "memory_growth"), [(10, 9), (0, None)])
def test_growth_is_the_large_read_over_the_small(small_memory, memory_growth):
    small = ReadingCost(1, "macros", 1, 2, small_memory)
    large = ReadingCost(10, "macros", 10, 24, 90)
    assert growth(small, large)._asdict() == {"time": 12, "memory": memory_growth}


def test_the_timer_is_measured_in_a_table(printed, brief_turns):
    header, *rows = printed("bench timing --rounds 1").splitlines()
    assert header.split() == ["measure", "median", "range"]
    assert sum(" us " in row for row in rows) == 5


def test_frames_are_measured_with_and_without_the_heat_map(printed, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr("floorplan_bench.speed.frames.STRETCH", 4)
    report = printed("bench frames --design hard --rounds 1 --json")
    assert report["window"]["driver"] == "dummy"
    assert list(report["measures"]) == ["plain", "plain_p95", "heat", "heat_p95"]
    assert all(0 < measure["median"] < math.inf for measure in report["measures"].values())


class FailsAtTheEnd(Planner):
    def execute(self, *arguments, **options):
        return replace(super().execute(*arguments, **options), status="failed")


def test_a_failed_run_of_the_planner_is_not_counted_as_met():
    case = planning.case_of("soc:{}", 7, planning.USUAL_GOAL)
    completed = planning.planned(case, Planner(), "work <= 10000000")
    failed = planning.planned(case, FailsAtTheEnd(), "work <= 10000000")
    assert (completed.met, failed.met) == (True, False)
    assert failed.slack_ps == completed.slack_ps
    summary = planning.summary([failed])
    assert (summary["met"], summary["failed"]) == (0, 1)


def test_a_lead_s_interval_resamples_the_cases():
    met = np.array([[1, 1, 1, 0] * 10, [1, 1, 0, 0] * 10], bool)
    assert planning.lead(met, met) == (0, 0, 0)
    lead, low, high = planning.lead(met, np.zeros_like(met))
    assert (lead, low, high) == (62.5, pytest.approx(49, abs=2), pytest.approx(75, abs=2))
