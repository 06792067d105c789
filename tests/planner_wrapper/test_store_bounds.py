"""The owner's bounds hold against the files that scripts store."""

import re

import pytest

import floorplan_env as fe
from planner_wrapper import IntentStore
from support.intents import FLOORPLAN, MMMC, SDC, UPF, period, period_of

# Whether a file is taken is the subject here, and not what the readers say of it.
pytestmark = [
    pytest.mark.filterwarnings("ignore::floorplan_env.FloorplanWarning"),
    pytest.mark.usefixtures("shared_readings"),
]

SCRIPT = "script:flow"
FILES = {"sdc": SDC + b"set_clock_uncertainty 0.05 clk\n", "floorplan": FLOORPLAN}
HALF = b"create_generated_clock -name half -source clk -divide_by 2 q\n"


def clock_of(value):
    return SDC.replace(b"1.0", str(value).encode())


@pytest.fixture
def store(folder):
    store = IntentStore("intent.db")
    for name, content in FILES.items():
        store.store(name, content)
    return store


def check_refused(store, name, content, message, **more):
    head = store.head
    with pytest.raises(fe.FloorplanError, match=re.escape(message)):
        store.store(name, content, actor=SCRIPT, **more)
    entry = IntentStore("intent.db").audit()[-1]
    assert (store.head, entry.action, entry.actor_name) == (head, "refuse", "flow")
    assert message in entry.reason


@pytest.mark.parametrize(
    ("constraint", "rule", "name", "old", "within", "beyond", "message"),
    [
        ("clock_period", {"maximum": 1.1}, "sdc", b"1.0", b"1.1", b"10", "10 ns is above"),
        ("clock_period", {"minimum": 0.9}, "sdc", b"1.0", b"0.9", b"0.8", "below the minimum"),
        ("clock_period", {"max_change_pct": 5}, "sdc", b"1.0", b"1.05", b"1.06", "within 5%"),
        ("clock_period", {"maximum": 1.1}, "sdc", b"clk", b"clk", b"core", "cannot be removed"),
        ("clock_uncertainty", {"minimum": 0.04}, "sdc", b"0.05", b"0.04", b"0", "below"),
        ("input_delay", {"minimum": 0.15}, "sdc", b"0.2", b"0.15", b"0.1", "below"),
        ("input_delay", {"minimum": 0.1}, "sdc", b"set_input", b"set_input", b"#", "removed"),
        ("output_delay", {"maximum": 0.2}, "sdc", b"0.1", b"0.2", b"0.25", "above"),
        ("max_transition", {"maximum": 0.4}, "floorplan", b"0.3\n", b"0.4\n", b"4\n", "above"),
        ("max_transition", {"maximum": 0.4}, "floorplan", b"max_", b"max_", b"#", "removed"),
        ("halo", {"minimum": 1}, "floorplan", b"1}", b"2}", b"[2, 0, 2, 2]}", "(bottom): 0 is"),
        ("halo", {"minimum": 1, "target": "B"}, "floorplan", b'"B"', b'["B", "C"]', b'"C"', "remo"),
        ("target_frequency", {"minimum": 850}, "floorplan", b"900", b"850", b"90", "below"),
        ("area_budget", {"max_change_pct": 10}, "floorplan", b"200", b"220", b"221", "within"),
        ("power_budget", {"maximum": 60}, "floorplan", b"power_b", b"power_b", b"#", "removed"),
    ],
)
def test_a_scripts_file_keeps_within_the_bounds(
    store, constraint, rule, name, old, within, beyond, message
):
    store.set_policy(f"set_{constraint}", **rule)
    check_refused(store, name, FILES[name].replace(old, beyond), message)
    assert store.store(name, FILES[name].replace(old, within), actor=SCRIPT).hash == store.head
    assert store.store(name, FILES[name].replace(old, beyond)).diff


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("sdc", b"", "cannot be removed"),
        (
            "sdc",
            b"create_clock -name clk -period 1\ncreate_clock -name slow -period 10 clk",
            "cannot be taken off clk",
        ),
        ("sdc", SDC + b"set_multicycle_path 10 -from [get_clocks clk]", "timing exception"),
        ("sdc", SDC + b"set_false_path -to [get_clocks clk]", "timing exception"),
        ("sdc", SDC + b"set_false_path -from [get_cells A]", "timing exception"),
        ("sdc", SDC + b"set_max_delay 10 -to [get_clocks clk]", "timing exception"),
        ("sdc", SDC + b"set_timing_derate -late 0.1", "made faster"),
        ("sdc", SDC + b"set_timing_derate -late -cell_check 0.1", "made faster"),
        ("floorplan", b"corners.fast.scale = 0.1", "made faster"),
        ("floorplan", b"corners.short.wire_scale = 0.1", "made faster"),
    ],
)
def test_a_bounded_period_cannot_be_relaxed_in_another_way(store, name, content, message):
    store.set_policy("set_clock_period", clock="clk", maximum=1.1)
    check_refused(store, name, content, message)


def test_a_script_may_change_what_the_bounds_leave_free(store):
    store.store("sdc", SDC + HALF + b"set_false_path -from [get_cells A]\n")
    store.set_policy("set_clock_period", maximum=1.1)
    store.set_policy("set_area_budget", auto_approve_pct=1)
    store.store(
        "sdc", b"\nset_false_path -from [get_cells A]\n" + clock_of(1.1) + HALF, actor=SCRIPT
    )
    store.store("floorplan", b"corners.slow.scale = 1.2\ncorners.fast.scale = 0.8", actor=SCRIPT)
    store.store("upf", UPF, actor=SCRIPT)
    assert [period_of(store.intent(), clock=clock) for clock in (0, 1)] == [1.1, 2.2]
    check_refused(store, "sdc", SDC + HALF.replace(b"by 2", b"by 3"), "of half: 3 ns is above")
    check_refused(store, "sdc", SDC + HALF + b"create_clock -name io -period 5", "of io: 5 ns")


def test_loads_and_other_clocks_exceptions_are_free_under_a_bounded_period(store):
    store.set_policy("set_clock_period", clock="clk", maximum=1.1)
    others = b"create_clock -name a -period 5\ncreate_clock -name b -period 7\n"
    others += b"set_false_path -from [get_clocks a] -to [get_clocks b]\n"
    assert store.store("sdc", SDC.replace(b"0.01", b"0.02") + others, actor=SCRIPT).diff


def test_an_uncertainty_between_clocks_is_bounded_too(store):
    store.set_policy("set_clock_uncertainty", clock="clk", minimum=0.05)
    between = b"set_clock_uncertainty 0 -from [get_clocks clk] -to [get_clocks clk]"
    check_refused(store, "sdc", FILES["sdc"] + between, "0 ns is below the minimum")


def test_a_delay_cannot_be_lowered_port_by_port(store):
    store.set_policy("set_input_delay", clock="clk", minimum=0.2)
    check_refused(store, "sdc", SDC + b"set_input_delay 0 -clock clk a", "(a): 0 ns is below")
    check_refused(store, "sdc", SDC + b"set_input_delay 0 -rise -clock clk a", "(a, rise): 0 ns")
    moved = b"create_clock -name io -period 9\nset_input_delay 0 -clock io [all_inputs]"
    check_refused(store, "sdc", SDC + moved, "cannot be removed")


def test_the_floorplan_files_clock_is_bounded_too(folder):
    store = IntentStore("intent.db")
    store.set_policy("set_clock_period", maximum=1.1)
    check_refused(store, "floorplan", period(10), "above the maximum")
    store.store("floorplan", period(1), actor=SCRIPT)
    check_refused(store, "floorplan", b"", "cannot be removed")
    check_refused(store, "sdc", clock_of(10), "above the maximum")


def test_modes_are_bounded_under_any_name(store, folder):
    def views(func, scan, text=MMMC):
        (folder / "func.sdc").write_bytes(clock_of(func))
        (folder / "scan.sdc").write_bytes(clock_of(scan))
        return text

    where = {"path": folder / "views.tcl"}
    store.set_policy("set_clock_period", maximum=1.1)
    check_refused(store, "mmmc", views(10, 10), "10 ns is above", **where)
    check_refused(store, "mmmc", views(1, 10), "in scan: 10 ns is above", **where)
    store.store("mmmc", views(1, 10), **where)
    store.store("mmmc", views(1.05, 10), actor=SCRIPT, **where)
    check_refused(store, "mmmc", views(10, 10), "in func: 10 ns is above", **where)
    only_scan = MMMC.replace(b"{wc_cmax wc_scan} -hold {wc_cmax}", b"{wc_scan} -hold {wc_scan}")
    check_refused(store, "mmmc", views(1, 10, only_scan), "in func: the owner bounds it", **where)
    renamed = re.sub(rb"\b(func|scan) -", rb"\1_2 -", MMMC)
    check_refused(store, "mmmc", views(10, 10, renamed), "above the maximum", **where)
    store.store("mmmc", views(1.05, 10, renamed), actor=SCRIPT, **where)
    assert list(store.check_completeness().modes.values()) == ["func_2", "scan_2"]


def test_a_script_cannot_move_the_value_that_percentages_count_from(store):
    store.set_policy("set_clock_period", max_change_pct=5)
    store.store("sdc", clock_of(1.05), actor=SCRIPT)
    store.store("floorplan", b"goals.area_budget = 9")
    check_refused(store, "sdc", clock_of(1.1), "within 5% of the value in the owner's files, 1 ns")
    assert store.propose("set_clock_period", 1.1, "r").status == "rejected"
    store.store("sdc", clock_of(1.05))
    assert store.propose("set_clock_period", 1.1, "r").status == "pending"
    assert store.store("sdc", clock_of(1.1), actor=SCRIPT).hash == store.head


def test_the_first_value_counts_where_the_owner_has_stored_none(folder):
    store = IntentStore("intent.db")
    store.set_policy("set_clock_period", max_change_pct=5)
    store.store("floorplan", period(2), actor=SCRIPT)
    store.store("floorplan", period(2.1), actor=SCRIPT)
    check_refused(store, "floorplan", period(2.2), "not within 5%")


def test_an_unknown_source_is_held_to_the_bounds(store):
    store.set_policy("set_clock_period", maximum=1.1)
    with pytest.raises(fe.FloorplanError, match="of script:optimiser is out of the owner's bounds"):
        store.store("sdc", clock_of(10), {"source": "optimiser"})


def test_a_script_cannot_change_the_rules_on_what_the_owner_bounds(store):
    store.set_policy("set_clock_period", maximum=1.1, actor="ada")
    rules = store.policy()
    for change in ({}, {"maximum": 10}, {"clock": "clk", "auto_approve_pct": 10}):
        with pytest.raises(fe.FloorplanError, match="user:ada has a rule on set_clock_period"):
            store.set_policy("set_clock_period", actor="script:ada", **change)
    assert (store.policy(), len(store.audit(action="refuse"))) == (rules, 3)
    store.set_policy("set_area_budget", maximum=300, actor=SCRIPT)
    assert len(store.policy()) == 2


def test_a_proposal_cannot_take_a_generated_clock_past_its_own_bound(store):
    store.store("sdc", SDC + HALF)
    store.set_policy("set_clock_period", clock="half", maximum=2.2)
    assert store.propose("set_clock_period", 1.1, "r", clock="clk").status == "pending"
    refused = store.propose("set_clock_period", 1.2, "r", clock="clk")
    assert "of half: 2.4 ns is above the maximum" in refused.decision
