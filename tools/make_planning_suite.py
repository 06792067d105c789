"""Write the `planning` suite, and the placements that show each of its goals to be reachable.

A long search on each design finds a placement that trades slack against one other figure. The
goal is that placement's figures, loosened by a margin. Its argument is a count of processes.
"""

import math
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import floorplan_env as fe
from floorplan_bench import leaderboard, machine
from floorplan_bench.leaderboard.result import Budget, graded_entry, result_of, write_result
from floorplan_bench.leaderboard.suites import SuiteCorner, SuiteDesign, suite_named, suite_text
from floorplan_env.measures import measure
from floorplan_env.model.placement import on_design
from planner_wrapper import Goal, Planner, StopCriteria

FOLDER = Path(leaderboard.__file__).parent
FIRST_SEED = 2_000_100
SECONDS = 2
MACROS = (100, 200, 400, 1_000)
CORNERS = (
    SuiteCorner("typical"),
    SuiteCorner("slow-cells", 1.01, 0.75),
    SuiteCorner("slow-wires", 0.96, 1.35),
)
# For each figure: its field, what the long search is asked for as a share of a closed placement's,
# and the least margin, as a share.
FIGURES = {
    "area": ("area_budget", 0.94, 0.002),
    "power_mw": ("power_budget", 0.97, 0.001),
    "congestion": ("congestion_budget", 0.85, 0.005),
}
SLACK_MARGIN_PS = 1.5  # the least
MARGINS = (1, 2, 4, 8)  # times the least
FIRST_WORK = 2_000_000
LONG_WORK = 8_000_000
WORK_PER_MACRO = 8_000  # more
DIGITS = 5


def search(
    start: fe.Design | fe.Placement, quality: dict[str, float], work: int, seed: int
) -> fe.Placement:
    planner = Planner(policy="plan")
    stop = StopCriteria([f"work <= {work}", "tool_calls <= 10000"], rounds=1_000)
    goal = Goal("Optimize timing", quality={"timing_slack_ps": 0, **quality})
    placement = planner.execute(planner.plan(goal, stop=stop), start, seed=seed).placement
    assert placement
    return placement


def make_case(seed: int, case: tuple[int, str, int]) -> tuple[dict[str, Any], Any, float]:
    """A row of the suite, the macros of the placement that meets it, and the seconds taken."""
    macros, metric, margin = case
    field, share, least = FIGURES[metric]
    began = time.perf_counter()
    design = fe.load_design(name := f"soc:{seed}:{macros}")
    assert design.timing
    assert design.timing.period_ns
    die = design.die.width, design.die.height
    period = design.timing.period_ns
    unbounded = SuiteDesign(
        name, design.hash, die, congestion_budget=math.inf, period_ns=period, corners=CORNERS
    )
    first = search(unbounded.design, {}, FIRST_WORK, seed)
    wanted = {metric: share * measure(first)[metric]}
    found = search(first, wanted, LONG_WORK + WORK_PER_MACRO * macros, seed)

    spare_ps = measure(found)["timing_slack_ps"] - margin * SLACK_MARGIN_PS
    period = math.ceil(10 * (1e3 * period - spare_ps)) / 1e4
    value = measure(on_design(found, replace(unbounded, period_ns=period).design))[metric]
    budget = float(f"{value * (1 + margin * least):.{DIGITS}g}")
    row = {"name": name, "hash": design.hash, "die": die, "period_ns": period, field: budget}
    return row, dict(found.macros), time.perf_counter() - began


def write_suite(rows: list[dict[str, Any]]) -> None:
    fields = {
        "format": "floorplan-suite",
        "version": 2,
        "about": "100 to 1,000 macros: close three corners within an area, power or congestion",
        "objective": "timing",
        "seconds": SECONDS,
        "seeds": [0],
        "corners": [vars(corner) for corner in CORNERS],
        "designs": rows,
    }
    (FOLDER / "suites/planning-v1.json").write_text(suite_text(fields))


def main(processes: int) -> None:
    cases = list(product(MACROS, FIGURES, MARGINS))
    with ProcessPoolExecutor(processes) as pool:
        made = list(pool.map(make_case, range(FIRST_SEED, FIRST_SEED + len(cases)), cases))
    write_suite([row for row, _, _ in made])
    suite = suite_named("planning")
    entries = [
        graded_entry(case, suite, fe.Placement(case.problem.design, macros), seconds=seconds)
        for case, (_, macros, seconds) in zip(suite.cases.values(), made, strict=True)
    ]
    budget = Budget(seconds=float(math.ceil(max(seconds for _, _, seconds in made))))
    result = result_of(suite, agent="long search", budget=budget, versions=machine.versions())
    (folder := FOLDER / "baselines/planning").mkdir(exist_ok=True)
    write_result(result.model_copy(update={"cases": entries}), folder / "long-search.json.gz")


if __name__ == "__main__":
    main(int(sys.argv[1]))
