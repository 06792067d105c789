"""The limits that a goal's thresholds set on a design, and those that cannot be checked there."""

from dataclasses import replace

import pytest

import floorplan_env as fe
from floorplan_env.errors import InputError
from floorplan_env.measures import Rank, measure
from floorplan_env.model.clocks import Clock, Corner, Mode
from floorplan_env.model.intent import Constraints
from planner_wrapper import Goal, IntentStore, Planner, StopCriteria, Workspace
from planner_wrapper.goals.metrics import goal_metrics
from planner_wrapper.goals.resolved import ResolvedGoal
from planner_wrapper.goals.thresholds import caveats, check_thresholds, utilization_pct
from support.liberty_files import ram_liberty
from support.planning import PAIR, START, at

pytestmark = pytest.mark.filterwarnings("ignore::floorplan_env.FloorplanWarning")

# PAIR's clock is 100 ps, or 10 GHz. START has a slack of -100 ps, so it reaches 5 GHz.
FROM_FILES = replace(PAIR, generated=False)
CLOCK = Clock("clk", 0.1)


def under(*modes):
    corners = tuple(Corner(mode.name, mode) for mode in modes)
    return fe.load_design(PAIR, intent=fe.Intent(Constraints(corners)))


def limits(text, start=START):
    goal = Goal(text)
    resolved = ResolvedGoal.of(start, goal.objectives, goal.bounds)
    names = {bound.name for bound in goal.bounds}
    return [bound.limit for bound in resolved.bounds if bound.name in names]


@pytest.fixture
def chip(samples):
    return fe.load_design(samples / "lefdef" / "soc.def")


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("close timing", 0),
        ("close timing with 5ps margin", 5),
        ("close timing at 12.5 GHz", 20),
        ("close timing at 8 GHz", -25),
        ("close timing at 12.5 GHz with 5ps margin", 25),
        ("period under 90 ps", 10),
        ("improve WNS by 30ps", -70),
        ("minimise area, lose at most 30ps of slack", -130),
        ("improve fmax by 25%", -60),
        ("improve fmax by 3 GHz", -25),
        ("reduce TNS by 40 ps", -60),
        ("minimise area, TNS may get worse by up to 40 ps", -140),
        ("halve TNS", -50),
    ],
)
def test_timing_thresholds_become_slacks(text, limit):
    assert limits(text) == [pytest.approx(limit)]


def test_a_frequency_is_met_exactly_where_that_clock_is():
    goal = Goal("close timing at 12.5 GHz")
    resolved = ResolvedGoal.of(START, goal.objectives, goal.bounds)
    faster = replace(PAIR, timing=replace(PAIR.timing, period_ns=0.08))
    for x in (7, 8, 9):
        closed = fe.analyse_timing(at(x, design=faster)).wns_ps > -1e-6
        assert resolved.evaluate(at(x)).met == closed == (x <= 8)


@pytest.mark.parametrize(
    ("text", "wants"),
    [
        ("close timing at 12 GHz", True),
        ("improve WNS by 5ps", True),
        ("improve fmax by 5%", True),
        ("close timing with 5ps margin", False),
        ("close timing without hurting TNS", False),
    ],
)
def test_which_goals_a_slower_clock_cannot_serve(text, wants):
    goal = Goal(text)
    assert ResolvedGoal.of(START, goal.objectives, goal.bounds).wants_speed == wants


def test_changes_of_power_count_from_the_start():
    power = goal_metrics(START)["power_mw"]
    assert limits("save 5 uW") == [pytest.approx(power - 0.005)]
    assert limits("minimise area, allow 1 mW more power") == [pytest.approx(power + 1)]


def test_a_slower_frequency_never_loosens_the_intent():
    start = at(20, design=under(Mode("func", (CLOCK,))))
    assert limits("close timing at 800 MHz", start) == [0]
    assert limits("close timing at 12.5 GHz", start) == [pytest.approx(20)]
    said = caveats(start.design, Goal("close timing at 800 MHz").bounds, goal_metrics(start))
    assert "10,000 MHz is faster, and must still be met" in said["frequency_mhz"]


@pytest.mark.parametrize(
    "more", ["set_multicycle_path 2 -from clk -to clk", "set_multicycle_path 2 -to [get_cells b]"]
)
def test_a_faster_frequency_needs_paths_of_one_cycle(more):
    workspace = Workspace(PAIR)
    workspace.store.store("sdc", f"create_clock -name clk -period 0.1\n{more}".encode())
    design = workspace.design_under_intent()
    check_thresholds(design, Goal("close timing at 10 GHz").bounds)
    for text in ("close timing at 12 GHz", "improve fmax by 5%"):
        with pytest.raises(InputError, match="not every path has one cycle"):
            check_thresholds(design, Goal(text).bounds)


def test_a_transition_can_be_checked_only_where_the_intents_can():
    wired = replace(PAIR, timing=replace(PAIR.timing, wire_transition_ns=0.01))
    corner = Corner("func", Mode("func", (CLOCK,), max_transition_ns=1.0))
    intent = fe.Intent(Constraints((corner,)))
    bounds = Goal("max slew 150ps").bounds
    check_thresholds(fe.load_design(wired, intent=intent), bounds)
    with_cells = replace(wired, generated=False, clusters=(fe.Cluster("cells", 1, 1),))
    with pytest.raises(InputError, match="cannot be checked"):
        check_thresholds(fe.load_design(with_cells, intent=intent), bounds)


@pytest.mark.parametrize(
    ("text", "design", "why"),
    [
        ("close timing", replace(PAIR, timing=None), "there is no clock"),
        ("close timing at 800 MHz", replace(PAIR, timing=None), "there is no clock"),
        ("minimise area without hurting timing", replace(PAIR, timing=None), "there is no clock"),
        ("close timing", FROM_FILES, "--lib"),
        ("reduce TNS by 10%", FROM_FILES, "--lib"),
        ("close timing", replace(PAIR, nets=()), "no path is timed"),
        ("power under 1 W", FROM_FILES, "wire_energy_pj"),
        ("minimise area, keep power within 2%", FROM_FILES, "wire_energy_pj"),
        ("max slew 150ps", PAIR, "set_max_transition"),
        ("area under 0.1 mm2", PAIR, "not known to be microns"),
        ("reduce area by 5 um2", PAIR, "not known to be microns"),
        ("HPWL under 2 mm", PAIR, "not known to be microns"),
        ("keep utilisation under 70%", replace(PAIR, view="macros"), "standard cells"),
    ],
)
def test_a_threshold_that_cannot_be_checked_is_refused_before_any_step(text, design, why):
    planner, seen = Planner(), []
    with pytest.raises(InputError, match=f"cannot be checked on pair: .*{why}"):
        planner.execute(planner.plan(text), at(20, design=design), progress=seen.append)
    assert seen == []


def test_qualities_constraints_and_hard_stops_are_held_to_the_same_rule():
    for bounds in (
        Goal("timing", quality={"timing_slack_ps": -50}).bounds,
        Goal("area", constraints={"tns_ps": -50}).bounds,
        StopCriteria("frequency_mhz >= 500").bounds,
    ):
        with pytest.raises(InputError, match="cannot be checked"):
            check_thresholds(FROM_FILES, bounds)


def test_a_goal_with_no_threshold_may_be_guided_by_estimates():
    planner = Planner()
    plan = planner.plan("Optimize critical-path timing", stop={"hard": "tool_calls <= 3"})
    result = planner.execute(plan, at(20, design=FROM_FILES))
    assert result.metrics["timing_slack_ps"] > result.baseline["timing_slack_ps"]


def test_a_def_with_no_clock_cannot_close_timing(call, samples):
    chip = samples / "lefdef" / "soc.def"
    status, out, err = call(f"plan 'close timing' {chip} --execute")
    assert (status, out) == (2, "")
    assert "there is no clock" in err


def test_metric_units_need_microns(chip, samples):
    bounds = Goal("area under 0.1 mm2").bounds
    assert [bound.limit for bound in bounds] == [100_000]
    workspace = Workspace(chip)
    for design in (chip, Workspace.open(workspace.path).design, fe.load_design("soc:7")):
        check_thresholds(design, bounds)
    for source in ("hard:7", samples / "ispd" / "mini.aux", samples / "bookshelf" / "tiny.blocks"):
        with pytest.raises(InputError, match="microns"):
            check_thresholds(fe.load_design(source), bounds)


def test_a_limit_on_congestion_needs_a_stated_capacity(samples):
    design = fe.load_design(samples / "ispd" / "mini.aux")
    check_thresholds(design, Goal("reduce congestion by 5%").bounds)
    with pytest.raises(InputError, match="no routing capacity"):
        check_thresholds(design, Goal("congestion under 0.9").bounds)


def test_utilisation_counts_macros_and_cells_and_no_placement_changes_it():
    design = replace(PAIR, clusters=(fe.Cluster("cells", 20, 20),))
    assert utilization_pct(design) == pytest.approx(25.5)
    with pytest.raises(InputError, match=r"fill 25\.5% of its die"):
        check_thresholds(design, Goal("keep utilization under 25%").bounds)
    planner = Planner()
    result = planner.execute(planner.plan("keep utilization under 70%"), START)
    assert (result.status, result.placement.macros) == ("completed", START.macros)


@pytest.mark.parametrize(
    ("text", "corner", "binds"),
    [
        ("timing, area within 5%", (38, 38), False),
        ("timing, area within 5%", (38, 37), False),
        ("timing, area within 5%", (38, 35), True),
        ("area under 1600", (20, 0), False),
        ("area under 1599", (20, 0), True),
    ],
)
def test_an_area_budget_that_cannot_bind_says_so(text, corner, binds):
    goal = Goal(f"optimise {text}")
    said = caveats(PAIR, goal.bounds, goal_metrics(at(*corner)))
    assert ["cannot bind" in one for one in said.values()] == ([] if binds else [True])


def test_fences_bound_the_largest_area():
    macros = [replace(macro, fence="low") for macro in PAIR.macros]
    design = replace(PAIR, macros=macros, fences=(fe.Fence("low", ((0, 0, 30, 10),)),))
    said = caveats(design, Goal("area under 300").bounds, goal_metrics(at(20, design=design)))
    assert "no legal placement takes more than 300" in said["area"]


def test_the_strictest_hard_stop_of_a_name_counts():
    stop = StopCriteria(
        [
            "frequency_mhz >= 500",
            "frequency_mhz >= 600",
            "timing_loss_ps <= 9",
            "timing_loss_ps <= 5",
        ]
    )
    assert [bound.limit for bound in stop.bounds] == [600, 5]


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ("close timing at 3 GHz", True),
        ("close timing at 4 GHz", False),
        ("improve fmax by 5%", True),
        ("improve fmax by 100%", False),
    ],
)
def test_a_frequency_is_refused_only_if_a_library_forbids_it(samples, folder, text, allowed):
    library = ram_liberty(0.2).replace("clock : true;", "clock : true; min_period : 0.3;")
    (folder / "ram.lib").write_text(library)
    store = IntentStore("s.db")
    store.store("sdc", b"create_clock -name clk -period 1 clk")
    store.store("floorplan", b"timing.wire_delay_ns = 0.0005")
    top = samples / "cases" / "intent" / "top.def"
    start = fe.load_placement(top, fe.load_design(top, lib="ram.lib", intent=store.intent()))
    if allowed:
        assert limits(text, start)
    else:
        with pytest.raises(InputError, match=r"cannot be met on top: RAM needs a period of 0\.3"):
            limits(text, start)


def test_a_standing_has_the_shared_metrics_and_ranks_legality_first():
    goal = Goal("minimise wirelength", {"area": 10})
    resolved = ResolvedGoal.of(at(2), goal.objectives, goal.bounds)
    overlapping = resolved.evaluate(at(1))
    far_too_large = resolved.evaluate(at(30))
    assert far_too_large.rank == Rank(0, pytest.approx(5.4), 0, pytest.approx(15))
    assert far_too_large.rank < overlapping.rank
    assert overlapping.metrics == {name: measure(at(1))[name] for name in overlapping.metrics}
