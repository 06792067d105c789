"""`floorplan plan` and `floorplan workspace`, as their users call them."""

import json
import shlex
import shutil

import pytest
from PIL import Image

import floorplan_env as fe
from planner_wrapper.report.text import ProgressReporter

TIMING = "'Optimize critical-path timing, no more than 5% area increase'"
WIRES = "'Minimize wirelength' easy"


def test_a_plan_is_shown_and_saved(printed, folder):
    more = "--quality timing_slack_ps=-50 --tools iSTA,iPL --hard 'runtime_sec <= 60'"
    shown = printed(f"plan {TIMING} soc:7 {more} --out plan.json")
    for words in ("sta-analyze", "resize-critical", "verify", "timing_slack_ps -50", "60 s"):
        assert words in shown
    assert printed("plan plan.json --json") == printed(f"plan {TIMING} {more} --json")


def test_a_plan_shows_its_thresholds_as_they_were_stated(printed):
    shown = printed("plan 'close timing at 800 MHz with 50ps margin, reduce HPWL by 5%'")
    assert "frequency_mhz 800 with 50 ps of slack, wirelength_reduction_pct 5" in shown


def test_a_run_writes_its_placement_and_reports(call, folder):
    files = "--out p.json --out p.svg --out r.html --report r.png --trace t.jsonl"
    status, out, err = call(f"plan {WIRES} --execute {files} --json")
    result, design = json.loads(out), fe.load_design("easy")
    grade = fe.grade(design, fe.load_placement("p.json", design))
    assert (status, result["goal_met"], grade.legal) == (0, True, True)
    assert grade.hpwl == pytest.approx(result["metrics"]["hpwl"])
    assert grade.hpwl <= result["baseline"]["hpwl"]
    page = (folder / "r.html").read_text()
    assert page.count("data:image/svg+xml") == 2
    for entry in result["execution_trace"]:
        assert entry["step"] in err
        assert f"<td>{entry['option']}</td>" in page
    with Image.open("r.png") as picture:
        assert picture.width > picture.height > 800


def test_an_impossible_goal_exits_with_1_and_says_why(call, folder):
    status, out, err = call("plan 'Optimize timing' soc:7 --quality timing_slack_ps=1e6 --execute")
    assert status == 1
    assert "timing_slack_ps cannot be met" in err.splitlines()[-1]
    assert "failed" in out
    assert "last-plan.html" in out


def test_ctrl_c_gives_the_command_that_goes_on(call, printed, monkeypatch):
    def interrupt(self, result):
        if len(result.execution_trace) == 2:
            raise KeyboardInterrupt

    command = f"plan {WIRES} --execute --json"
    with monkeypatch.context() as patch:
        patch.setattr(ProgressReporter, "__call__", interrupt)
        patch.setattr("tempfile.tempdir", ".")
        status, out, err = call(command)
    assert (status, out) == (130, "")
    resumed = printed(shlex.join(shlex.split(err.partition("To go on: ")[2])[1:]))
    assert resumed["metrics"] == printed(command)["metrics"]


def test_a_workspace_keeps_each_result(printed, folder):
    assert not printed("workspace create easy ws --json")["placed"]
    printed("plan 'Minimize wirelength' --out plan.json")
    result = printed("plan plan.json ws --execute --json")
    found = printed("workspace show ws --out p.json --json")
    assert (found["placed"], found["runs"]) == (True, 1)
    assert result["checkpoint"] in found["checkpoints"]
    assert printed("score easy p.json --json")["hpwl"] == pytest.approx(result["metrics"]["hpwl"])


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("'Minimize wirelength, and bake a cake' easy", "bake a cake"),
        ("'Minimize wirelength' --execute", "no design"),
        (f"{WIRES} --out p.png", "--execute"),
        (f"{WIRES} --resume", "--execute"),
        (f"{WIRES} --execute --resume", "no run to resume"),
        (f"{WIRES} --execute --report r.pdf", ".png, .html or .gif"),
        (f"{WIRES} --execute --report r.png --out r.png", "share a file"),
        (f"{WIRES} --constraint area_budget_pct=much", "give a number"),
        (f"{WIRES} --policy best", "learned"),
        (f"{WIRES} --seconds 0", "--seconds is 0"),
        ("plan.json easy --seconds 5", "a saved plan"),
        ("plan.json easy --tools iPL", "a saved plan"),
    ],
)
def test_bad_input_is_refused_before_any_work(call, folder, words, said):
    status, out, err = call(f"plan {words}")
    assert (status, out, list(folder.iterdir())) == (2, "", [])
    assert said in err


def test_seconds_is_a_hard_stop(printed):
    assert printed(f"plan {WIRES} --seconds 2.5 --json") == printed(
        f"plan {WIRES} --hard 'runtime_sec <= 2.5' --json"
    )


def test_a_report_that_would_overrun_the_time_limit_is_drawn_only_on_request(
    call, folder, monkeypatch
):
    monkeypatch.setattr("floorplan_cli.plan_run.REPORTED_BODIES_PER_SECOND", 3)
    command = "plan 'minimise wirelength' easy --execute --seconds 1"
    assert "last-plan.html" not in call(command)[1]
    call(f"{command} --report r.html")
    assert (folder / "r.html").exists()


@pytest.mark.parametrize(
    ("case", "said", "possible"),
    [
        ("all-fixed", "nothing to place", "analyse timing"),
        ("no-nets", "has no nets", "minimise area"),
    ],
)
def test_a_goal_that_no_placement_could_serve_is_refused(call, samples, case, said, possible):
    design = samples / "cases" / "files" / case / "top.def"
    status, out, err = call(f"plan 'minimise wirelength' {design} --execute")
    assert (status, out) == (2, "")
    assert said in err
    assert call(f"plan '{possible}' {design} --execute --json")[0] == 0


def test_a_failed_run_prints_the_checks_and_what_to_supply_as_score_does(call, folder, samples):
    shutil.copytree(samples / "cases" / "intent", folder, dirs_exist_ok=True)
    call("workspace create top.def ws")
    call("intent store base.sdc --store ws/intent.db")
    status, out, _ = call("plan 'analyse timing' ws --execute --out o.def")
    scored = call("score top.def o.def --store ws/intent.db")[1]
    checks = [line for line in scored.splitlines() if "UNKNOWN" in line]
    assert (status, len(checks)) == (1, 2)
    assert all(" ".join(line.split()) in " ".join(out.split()) for line in checks)
    assert out.endswith(scored[scored.index("NOT checked") :])
    assert "--snapshot checkpoint:v1" in call("workspace show ws --out p.json")[2]
    assert "intent store SDC --lib" in call("plan 'analyse timing' ws --lib ram.lib")[2]
