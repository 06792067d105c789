"""The report of a run: its requirements, its labels, its steps, and the page in a browser."""

import io
import json
import shutil
from dataclasses import replace
from functools import cache

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from planner_wrapper import Goal, Outcome, Planner, Workspace
from planner_wrapper.report.files import numbered_steps, page
from planner_wrapper.report.picture import comparison, panels
from planner_wrapper.report.tables import figures, requirements
from planner_wrapper.report.text import remarks
from support.planning import GOAL, PAIR, START, at, crash, planner_with

PHONE, DESKTOP = 375, 1280
MARKUP = "<script>document.title='ran'</script><img src=x>&amp;{{ 7 * 7 }}" + "w" * 120


def run(planner, goal=GOAL, db=START, stop=None):
    return planner.execute(planner.plan(goal, stop=stop), db)


def statuses(result):
    return {(row.name, row.kind): row.status for row in requirements(result)}


def after(result):
    return {label: value for label, _, value, _ in figures(result)}


@pytest.fixture(scope="module")
def completed():
    goal = Goal("Optimize timing", {"area_budget_pct": 5.0}, {"timing_slack_ps": 0})
    return run(planner_with(8)[0], goal, stop={"hard": ["hpwl <= 30", "tool_calls <= 20"]})


@pytest.fixture(scope="module")
def relaxed():
    """The slack stays at -3 ps on the 100 ps clock, until the owner's policy slows that to 105."""
    workspace = Workspace(PAIR, START)
    workspace.store.store("floorplan", b"constraints.clock_period_ns = 0.1")
    workspace.store.set_policy("set_clock_period", auto_approve_pct=10)
    return run(planner_with(10.3)[0], Goal("close timing"), workspace)


@pytest.fixture(scope="module")
def failed():
    def rude(call):
        raise RuntimeError(MARKUP)

    return run(planner_with(rude)[0], db=at(20, design=replace(PAIR, name=MARKUP)))


@pytest.fixture(scope="module")
def estimated():
    """Its macros have no delays, so the intent's clock cannot be checked."""
    workspace = Workspace(replace(PAIR, generated=False), START)
    workspace.store.store("floorplan", b"constraints.clock_period_ns = 0.5")
    return run(Planner(), "Optimize timing", workspace, {"hard": "tool_calls <= 3"})


def test_every_threshold_and_constraint_has_its_result(completed):
    assert [tuple(row) for row in requirements(completed)] == [
        ("area_budget_pct <= 5", "constraint", "area 20", "at most 46.2", "met"),
        ("timing_slack_ps >= 0", "quality", "worst slack 20 ps", "at least 0 ps", "met"),
        ("legal placement", "constraint", "violations 0", "at most 0", "met"),
        ("hpwl <= 30", "hard stop", "wirelength 8", "at most 30", "met"),
        (
            "tool_calls <= 20",
            "hard stop",
            f"{len(completed.execution_trace)} calls",
            "at most 20 calls",
            "met",
        ),
    ]


def test_a_frequency_and_a_utilisation_show_what_they_come_to():
    result = run(planner_with(7)[0], "close timing at 12.5 GHz, utilisation under 70%")
    frequency, used, _ = requirements(result)
    assert frequency[2:] == ("worst slack 30 ps", "at least 20 ps on the 0.1 ns clock", "met")
    assert used[2:] == ("utilisation 0.5%", "at most 70%", "met")


def test_nothing_is_met_by_a_result_that_is_not_delivered():
    result = run(planner_with(15)[0], Goal("close timing", {"area": 10, "hpwl": 100}))
    assert result.placement is None
    assert set(statuses(result).values()) == {"missed", "no result"}
    assert statuses(result)["area <= 10", "constraint"] == "missed"


def test_a_run_that_made_no_placement_still_lists_its_requirements():
    result = run(Planner(), db=PAIR, stop={"hard": "runtime_sec <= 0.001"})
    assert result.start is None
    assert statuses(result)["timing_slack_ps >= 0", "quality"] == "no result"
    assert b"Not placed." in page("goal", result)
    assert Image.open(io.BytesIO(comparison("goal", result))).width == 1600


def test_figures_under_a_relaxed_intent_are_labelled(relaxed):
    assert relaxed.status == "recovered"
    assert statuses(relaxed) == {
        ("timing_slack_ps >= 0", "quality"): "missed",
        ("legal placement", "constraint"): "met",
        ("clock period", "intent's constraint"): "missed",
        ("clock period", "relaxed intent's constraint"): "met",
    }
    assert after(relaxed)["worst slack, ps"] == "-3"
    assert after(relaxed)["worst slack, ps, under the relaxed intent"] == "2"
    assert "area, under the relaxed intent" not in after(relaxed)
    assert [panel.title for panel in panels(relaxed)] == [
        "Before",
        "After, under the relaxed intent",
    ]
    steps = numbered_steps(relaxed)
    assert [step.relaxed for step in steps] == [step.entry.episode == 2 for step in steps]


def test_estimates_are_labelled_and_never_met(estimated, completed):
    (clock,) = (row for row in requirements(estimated) if row.name == "clock period")
    assert (clock.status, clock.value.endswith("(estimate)")) == ("unknown", True)
    assert any("--lib" in row.value and row.status == "unknown" for row in requirements(estimated))
    labelled = {label for label in after(estimated) if "(estimate)" in label}
    assert {label.split(",")[0] for label in labelled} == {
        "worst slack",
        "total negative slack",
        "power",
    }
    assert all("estimates" in panel.note for panel in panels(estimated))
    assert b"estimate" not in page("goal", completed)


def test_a_slack_on_a_clock_that_nobody_stated_is_an_estimate():
    start = at(20, design=replace(PAIR, timing=None))
    result = run(Planner(), "minimise wirelength", start, {"hard": "tool_calls <= 2"})
    assert "worst slack, ps (estimate)" in after(result)


def test_an_area_budget_that_cannot_bind_says_so(completed):
    result = run(planner_with(8)[0], db=at(38, 38))
    assert any("area_budget_pct: it cannot bind" in remark for remark in remarks(result))
    assert remarks(completed) == []


def test_each_recovery_is_tied_to_the_step_that_it_answers():
    result = run(planner_with(crash, 15, crash, 8)[0])
    steps = numbered_steps(result)
    assert [step.number for step in steps] == list(range(1, len(result.execution_trace) + 1))
    assert [step.number for step in steps if step.recoveries] == [2, 4]
    for step in (steps[1], steps[3]):
        (recovery,) = step.recoveries
        assert (step.entry.result, recovery.taken[0].strategy) == ("crashed", "roll-back")


def test_a_stall_is_tied_to_its_last_idle_step():
    result = run(planner_with(lambda call: Outcome(at(8) if call.work > 100 else None))[0])
    (step,) = (step for step in numbered_steps(result) if step.recoveries)
    works = [entry.inputs["work"] for entry in result.execution_trace[step.number - 1 :]]
    assert works[:2] == [100, 300]


def test_the_commands_qualities_and_constraints_reach_the_page(call, folder):
    limits = "--quality timing_slack_ps=-900 --constraint power_budget_pct=40"
    status, out, _ = call(f"plan 'reduce HPWL by 1%' soc:7 {limits} --execute --out r.html --json")
    text = (folder / "r.html").read_text()
    assert (status, json.loads(out)["goal_met"]) == (0, True)
    for stated in (
        "timing_slack_ps &gt;= -900",
        "power_budget_pct &lt;= 40",
        "reduction_pct &gt;= 1",
    ):
        assert stated in text


def test_the_picture_grows_with_its_requirements(completed):
    fewer = replace(completed, plan=replace(completed.plan, stop=None))
    tall, short = (Image.open(io.BytesIO(comparison("goal", one))) for one in (completed, fewer))
    assert tall.height - short.height == 2 * 30


@pytest.fixture(scope="module")
def shown():
    """Opens a result's page in a browser of some width."""
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)

        @cache
        def tab_of(width):
            viewport = {"width": width, "height": 800}
            return browser.new_page(viewport=viewport, is_mobile=width == PHONE)

        def shown(result, width, goal="goal"):
            tab = tab_of(width)
            tab.set_content(page(goal, result).decode())
            return tab

        yield shown


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
@pytest.mark.parametrize("name", ["completed", "relaxed", "failed", "estimated"])
def test_the_page_fits_the_screen(shown, request, name, width):
    result = request.getfixturevalue(name)
    tab = shown(result, width)
    assert tab.evaluate("document.documentElement.scrollWidth") == width
    assert tab.locator(".requirements .badge:visible").count() == len(requirements(result))
    numbers = tab.locator(".call th").all_inner_texts()
    assert numbers == [str(i + 1) for i in range(len(result.execution_trace))]
    assert tab.locator(".recovery li").count() == len(result.recovery_log)


def test_users_text_stays_text(shown, failed):
    tab = shown(failed, PHONE, MARKUP)
    assert tab.locator("h1").inner_text() == MARKUP
    assert MARKUP in tab.locator("dl").inner_text()
    assert MARKUP[:60] in tab.locator("#step-2").inner_text()
    assert (tab.locator("script").count(), tab.locator("img").count()) == (0, 2)
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
