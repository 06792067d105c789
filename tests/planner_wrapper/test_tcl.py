"""The Tcl package, in a real tclsh."""

import os
import shutil
import subprocess
import sys

import pytest

import floorplan_env as fe
from planner_wrapper import IntentStore
from planner_wrapper.workspace import Workspace
from support.intents import CLOCK, SDC, period_of

TEXTS = ["> taken", "2>@1", "| cat", "[exit 3] $x {", 'a\\\n"b",}', "时序 é 🙂", "-db"]


@pytest.fixture
def tclsh(printed, folder):
    """The lines that a script prints."""
    if not shutil.which("tclsh"):
        pytest.skip("tclsh is not installed")
    own = {"TCLLIBPATH": f"{{{printed('tcl').strip()}}}", "FLOORPLAN_PYTHON": sys.executable}

    def tclsh(script, *words):
        (folder / "flow.tcl").write_text(f"package require ieda\n{script}", encoding="utf-8")
        command, env = ["tclsh", "flow.tcl", *words], os.environ | own | {"LC_ALL": "C.UTF-8"}
        done = subprocess.run(command, env=env, capture_output=True, encoding="utf-8", timeout=300)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return tclsh


def test_a_run_replaces_no_input_and_no_file_of_the_workspace(tclsh, folder):
    workspace = Workspace("easy", path="ws")
    fe.save_placement(fe.Placement(workspace.design, {}), "start.json")
    (folder / "index.html").write_text("<title>Mine</title>")
    told = tclsh("""
        ieda::planner plan -goal "Minimize wirelength"
        foreach more {
            {-out ws/design.json} {-trace ws/placement.json} {-out flow.tcl} {-report index.html}
            {-placement start.json -out start.json} {-out a.json -trace a.json}
        } {
            catch {ieda::planner execute -db ws {*}$more} message
            puts $message
        }
    """)
    reasons = [*["keeps its own"] * 2, *["something other"] * 2, "also read", "share a file"]
    assert [reason in line for reason, line in zip(reasons, told, strict=True)] == [True] * 6


def test_the_documented_commands(tclsh, folder):
    (folder / "top.sdc").write_bytes(CLOCK)
    Workspace(fe.load_design("easy"), path="ws")
    *progress, steps, status, gaps, versions, intent, own = tclsh("""
        set plan [ieda::planner plan -goal "Optimize critical-path timing" \\
            -constraint {area_budget_pct 5.0} -quality {timing_slack_ps -50} -tools {iSTA iPL iCTS}]
        set version [ieda::intent store -name sdc -file top.sdc]
        set result [ieda::planner execute -db easy -monitor on -out placed.json -report run.gif]
        puts [lmap step [dict get $plan steps] {dict get $step id}]
        puts [dict get [ieda::planner status] status]
        set report [ieda::intent check -name sdc -mode completeness]
        puts [dict get [lindex [dict get $report missing] 0] missing]
        puts [llength [dict get [ieda::intent history -name sdc] versions]]
        puts [dict get $result intent]
        ieda::intent check -db ws
        puts [dict get [ieda::intent store -name sdc -file top.sdc] hash]
    """)
    assert steps == "sta-analyze estimate-skew resize-critical verify"
    assert any(line.startswith("sta-analyze") for line in progress)
    assert (status, versions, intent) == ("completed", "1", IntentStore("intent.db").head)
    assert gaps == "input_delay output_delay drive load"
    assert own == Workspace.open("ws").store.head
    assert fe.verify(fe.load_placement("placed.json", fe.load_design("easy"))).grade.legal
    assert (folder / "run.gif").read_bytes().startswith(b"GIF")


def test_text_stays_text_and_errors_are_errors(tclsh, folder):
    (folder / "sub").mkdir()
    (folder / "sub" / "> [é] |.sdc").write_bytes(SDC)
    script = """
        foreach command {
            {ieda::planner execute -db easy}
            {ieda::planner plan -goal {Minimize area, [bake] a $cake}}
            {ieda::planner plan -goal {Minimize area} -constraint {area_budget_pct}}
            {ieda::planner plan -gaol x}
            {ieda::planner plan -goal}
            {ieda::intent store -name sdc}
            {ieda::intent history}
            {ieda::intent approve}
        } {
            try $command trap {IEDA INPUT} message {puts [string map {\\n " "} $message]}
        }
        cd sub
        foreach text $argv {
            set version [ieda::intent store -name sdc -file {> [é] |.sdc} -reason $text]
            puts [string equal $text [dict get $version reason]]
        }
    """
    lines = tclsh(script, *TEXTS)
    said = ["no plan", "[bake] a $cake", "with a value", "-goal", "no value", "needs -file"]
    for words, line in zip([*said, "no store", "store, check, history"], lines[:8], strict=True):
        assert words in line
    assert lines[8:] == ["1"] * len(TEXTS)
    assert [v.reason for v in IntentStore("sub/intent.db").history().versions] == TEXTS
    assert {path.name for path in folder.iterdir()} == {"sub", "flow.tcl"}


def test_a_script_proposes_and_cannot_pass_the_owners_bounds(tclsh, folder):
    (folder / "slow.sdc").write_bytes(SDC.replace(b"1.0", b"10"))
    store = IntentStore("intent.db")
    store.store("sdc", SDC)
    store.set_policy("set_clock_period", maximum=1.1, auto_approve_pct=2)
    script = """
        foreach actor {script:tcl nightly user:ada} {
            try {ieda::intent store -name sdc -file slow.sdc -actor $actor} \\
                trap {IEDA INPUT} message {puts $message}
        }
        foreach value {10ns +1% 1100ps} {
            set proposal [ieda::intent propose -constraint set_clock_period -value $value \\
                -clock clk -reason [lindex $argv 0]]
            puts [dict get $proposal status]
        }
        puts [llength [dict get [ieda::intent proposals -status pending] proposals]]
        foreach constraint {{} {set_clock_period extra}} {
            try {ieda::intent propose -constraint $constraint -value 1.05 -reason r} \\
                trap {IEDA INPUT} message {puts [lindex $message 0]}
        }
    """
    lines = tclsh(script, TEXTS[3])
    assert all("10 ns is above the maximum, 1.1 ns" in line for line in lines[:3])
    refusals = store.audit(action="refuse", actor="script")
    assert [entry.actor_name for entry in refusals[:3]] == ["tcl", "nightly", "ada"]
    assert lines[3:] == ["rejected", "approved", "pending", "1", "constraint", "constraint"]
    assert period_of(store.intent()) == 1.01
    proposers = {(one.actor, one.actor_name, one.reason) for one in store.proposals()}
    assert proposers == {("script", "tcl", TEXTS[3])}


def test_store_takes_libraries_a_prelude_and_a_time_unit(tclsh, folder, printed):
    (folder / "a b.lib").write_text('library (slow) { time_unit : "1ps"; cell (R) { } }')
    (folder / "a b.tcl").write_text("set period 800")
    (folder / "top.sdc").write_bytes(CLOCK.replace(b"1.0", b"900"))
    (folder / "open.sdc").write_bytes(CLOCK.replace(b"1.0", b"$period"))
    tclsh("""
        ieda::intent store -name sdc -file top.sdc -lib [list {a b.lib}]
        ieda::intent store -name sdc -file open.sdc -prelude [list {a b.tcl}] -time_unit ps -db p.db
    """)
    assert period_of(IntentStore("p.db").intent()) == pytest.approx(0.8)
    printed("intent store top.sdc --lib 'a b.lib' --store other.db")
    for path in ("intent.db", "other.db"):
        intent = IntentStore(path).intent()
        assert [library.name for library in intent.constraints.corners[0].libraries] == ["slow"]
        assert period_of(intent) == pytest.approx(0.9)


RUN = """
    ieda::planner plan -goal "Minimize wirelength" -hard {runtime_sec <= 5}
    proc run {db} {
        try {
            puts [dict get [ieda::planner execute -db $db] intent]
        } trap {IEDA INPUT} message {puts $message}
    }
"""


def test_a_run_goes_by_the_sdc_that_was_stored_or_is_refused(tclsh, folder):
    (folder / "top.sdc").write_bytes(CLOCK)
    (folder / "tight.sdc").write_bytes(CLOCK.replace(b"1.0", b"0.9"))
    (folder / "plan.toml").write_text("goals.area_budget = 400")
    first, second = (Workspace("easy", path=name).store for name in ("ws", "other"))
    first.store("sdc", SDC)
    lines = tclsh(f"""{RUN}
        ieda::intent store -name sdc -file top.sdc
        run ws
        ieda::intent store -name sdc -file top.sdc -db other
        ieda::intent store -name sdc -file tight.sdc -db ws
        run other
        ieda::intent store -name sdc -file top.sdc
        run ws
        run easy
        ieda::intent store -name floorplan -file plan.toml -db side.db
        run other
    """)
    assert lines[1] == second.history().versions[0].hash
    for line, store in zip(lines[::2], ("intent.db", "other/intent.db", "side.db"), strict=True):
        assert f"was stored in {folder / store}, which a run of" in line
    assert lines[3] == IntentStore("intent.db").head


def test_a_later_script_does_not_ignore_the_folders_store(tclsh):
    own = Workspace("easy", path="ws").store
    own.store("sdc", SDC)
    IntentStore("intent.db").store("sdc", CLOCK)
    assert "store it with -db ws" in tclsh(f"{RUN} run ws")[0]
    own.store("sdc", CLOCK)
    assert tclsh(f"{RUN} run ws") == [own.head]
