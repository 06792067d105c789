"""Proposals, the gate, the owner's policy, and who may do what."""

import pickle

import pytest

import floorplan_env as fe
from planner_wrapper import IntentProposal, IntentStore
from support.intents import FLOORPLAN, SDC, UPF, period, period_of, store_views

pytestmark = pytest.mark.usefixtures("shared_readings")

AT = {"A": (0, 0), "B": (10, 1), "C": (0, 10)}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "intent.db"
    store = IntentStore(path)
    store.store("sdc", SDC, actor="owner")
    store.store("floorplan", FLOORPLAN, actor="owner")
    return path.read_bytes()


@pytest.fixture
def store(folder, template):
    (folder / "intent.db").write_bytes(template)
    return IntentStore("intent.db")


@pytest.fixture
def placement():
    return fe.Placement(fe.load_design("easy"), {k: fe.Position(*at) for k, at in AT.items()})


def approve_proposal(store, constraint, value, **more):
    return store.approve(store.propose(constraint, value, "needed", **more))


def test_a_proposal_changes_nothing_until_it_is_approved(store):
    head = store.intent()
    proposal = store.propose(
        constraint="set_clock_period", new_value="1.2ns", reason="too tight", proposal_id="P-001"
    )
    assert isinstance(proposal, IntentProposal)
    assert (proposal.status, proposal.actor, proposal.effects) == ("pending", "agent", ())
    assert (proposal.current_value, proposal.new_value, proposal.base) == (1, 1.2, head.hash)
    assert "slack not measured" in store.audit()[-1].reason
    assert store.intent() is head
    assert store.proposals("pending") == (pickle.loads(pickle.dumps(proposal)),)

    version = store.approve("P-001")
    again = IntentStore("intent.db")
    assert (period_of(again.intent()), period_of(again.intent(head.hash))) == (1.2, 1)
    assert (again.history("sdc").versions[-1], again.content("sdc")) == (version, SDC)
    decided = again.proposal("P-001")
    assert (decided.status, decided.version) == ("approved", version.hash)
    for decide in (store.approve, store.reject):
        with pytest.raises(fe.FloorplanError, match="already approved"):
            decide("P-001")


def test_a_rejected_proposal_stays_rejected(store):
    head, proposal = store.head, store.propose("set_clock_period", 2, "why not")
    assert store.reject(proposal.proposal_id, "ada", "no").decided_by == "user:ada"
    with pytest.raises(fe.FloorplanError, match="already rejected by user:ada"):
        store.approve(proposal.proposal_id)
    assert store.head == head


@pytest.mark.parametrize(
    ("constraint", "value", "target", "change"),
    [
        ("set_clock_period", "1200 ps", None, "clock clk: period_ns: 1 -> 1.2"),
        ("set_clock_uncertainty", 0.05, None, "clock clk: uncertainty_ns: none -> 0.05"),
        ("set_input_delay", "-50%", None, "0.2 -> 0.1"),
        ("set_output_delay", "0", None, "0.1 -> 0"),
        ("set_max_transition", "0.4ns", None, "max_transition_ns: 0.3 -> 0.4"),
        ("set_halo", "none", "B", "halo of B: 1 -> none"),
        ("set_fence", "[[0, 0, 9, 20]]", "west", "[[0, 0, 8, 20]] -> [[0, 0, 9, 20]]"),
        ("set_fixed_macro", "16,15", "D", "fixed macro D: [17, 16, FN] -> [16, 15, N]"),
        ("set_target_frequency", "0.8GHz", None, "target_frequency_mhz: 900 -> 800"),
        ("set_area_budget", "+5%", None, "area_budget: 200 -> 210"),
        ("set_power_budget", "0.06 W", None, "power_budget_mw: 50 -> 60"),
    ],
)
def test_each_setting_changes_one_thing(store, constraint, value, target, change):
    approve_proposal(store, constraint, value, target=target)
    (found,) = IntentStore("intent.db").diff()
    assert str(found).endswith(change)
    assert found.kind == store.proposal("P-1").kind


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"constraint": "set_clock_perod"}, "did you mean 'set_clock_period'"),
        ({"new_value": "800MHz"}, "give a number in ns"),
        ({"new_value": "5%"}, "a change such as"),
        ({"new_value": "-1ns"}, "positive"),
        ({"new_value": float("nan")}, "give a number"),
        ({"new_value": "1e999"}, "give a number"),
        ({"new_value": None}, "give a number"),
        ({"new_value": "none"}, "cannot be removed"),
        ({"new_value": "1000ps"}, "already 1 ns"),
        ({"clock": "other"}, "choose from clk"),
        ({"mode": "scan"}, "choose from default"),
        ({"target": "A"}, "takes no target"),
        ({"reason": " "}, "reason is empty"),
        ({"constraint": "set_halo"}, "name it as target"),
        ({"constraint": "set_fence", "target": "east"}, "choose from west"),
        ({"constraint": "set_fence", "target": "west"}, "give rectangles"),
    ],
)
def test_a_malformed_proposal_is_refused_and_logged(store, arguments, message):
    usual = {"constraint": "set_clock_period", "new_value": 2, "reason": "r", "proposal_id": "P"}
    with pytest.raises(fe.FloorplanError, match=message):
        store.propose(**usual | arguments)
    assert (store.proposals(), store.audit()[-1].action) == ((), "refuse")
    assert store.propose(**usual).status == "pending"
    with pytest.raises(fe.FloorplanError, match="already named 'P'"):
        store.propose(**usual)


def test_several_clocks_need_a_name_and_generated_ones_follow(store):
    more = b"create_clock -name io -period 4\n"
    store.store("sdc", SDC + more + b"create_generated_clock -name half -source clk -divide_by 2 q")
    with pytest.raises(fe.FloorplanError, match="several clocks; give clock"):
        store.propose("set_clock_period", 1.5, "r")
    with pytest.raises(fe.FloorplanError, match="generated from clk"):
        store.propose("set_clock_period", 1.5, "r", clock="half")
    approve_proposal(store, "set_clock_period", 1.5, clock="clk")
    clocks = store.intent().constraints.corners[0].mode.clocks
    assert {clock.name: clock.period_ns for clock in clocks} == {"clk": 1.5, "io": 4, "half": 3}


def test_modes(folder):
    store = IntentStore("intent.db")
    store_views(store, folder)
    with pytest.raises(fe.FloorplanError, match="give mode, from func, scan"):
        store.propose("set_clock_period", 2, "r")
    assert approve_proposal(store, "set_clock_period", 10, mode="func").name == "mmmc"
    approve_proposal(store, "set_clock_period", 3)
    approve_proposal(store, "set_clock_period", 4, mode="scan")
    assert [period_of(store.intent(), corner) for corner in (0, 1)] == [3, 4]
    assert not store.intent().complete
    approve_proposal(store, "set_input_delay", 0.1, mode="func")
    assert store.intent().complete


def test_an_empty_store_can_be_given_a_clock(folder):
    store = IntentStore("intent.db")
    for constraint, value in (("clock_period", 2), ("input_delay", 0.5), ("clock_period", 3)):
        approve_proposal(store, f"set_{constraint}", value)
    mode = store.intent().constraints.corners[0].mode
    assert (mode.clocks[0].period_ns, mode.input_delays[0].delay_ns) == (3, 0.5)
    assert store.check_completeness().missing[0]["missing"] == ["output_delay", "drive", "load"]


def test_stale_proposals(store):
    wrong = store.propose("set_clock_period", 2, "r", current_value="1.1ns")
    assert (wrong.status, wrong.decided_by) == ("rejected", "script:gate")
    first, second = (store.propose("set_clock_period", v, "r", current_value=1) for v in (2, 3))
    unrelated, overtaken = (store.propose(f"set_{k}_delay", 0.3, "r") for k in ("input", "output"))
    store.approve(first)
    with pytest.raises(fe.FloorplanError, match="stale: the value is 2 ns, not 1 ns"):
        store.approve(second)
    assert store.proposal(second.proposal_id).status == "rejected"
    store.approve(unrelated)
    store.store("sdc", SDC + b"set_clock_uncertainty 0.1 clk")
    with pytest.raises(fe.FloorplanError, match="another sdc file"):
        store.approve(overtaken)


def test_a_proposal_may_not_open_a_gap(store):
    proposal = store.propose("set_input_delay", "none", "the inputs fail")
    assert (proposal.status, proposal.decision) == (
        "rejected",
        "less complete: default would lack input_delay",
    )


APPROVED = [
    ("set_clock_period", 2, None, "sdc", b"-period 1.0", b"-period 1.1"),
    (
        "set_clock_uncertainty",
        0.1,
        None,
        "sdc",
        b"set_load",
        b"set_clock_uncertainty 1 clk\nset_load",
    ),
    ("set_input_delay", 0.1, None, "sdc", b"delay 0.2", b"delay 0.3"),
    (
        "set_input_delay",
        0.1,
        None,
        "sdc",
        b"set_load",
        b"set_input_delay 0.15 -clock clk a\nset_load",
    ),
    ("set_output_delay", 0.3, None, "sdc", b"delay 0.1", b"delay 0.05"),
    ("set_max_transition", 0.5, None, "floorplan", b"ns = 0.3\n", b"ns = 0.2\n"),
    (
        "set_max_transition",
        0.5,
        None,
        "sdc",
        b"set_load",
        b"set_max_transition 0.4 [current_design]\nset_load",
    ),
    ("set_halo", 2, "B", "floorplan", b"width = 1", b"width = [1, 0, 1, 0]"),
    ("set_fence", [[0, 0, 9, 20]], "west", "floorplan", b"8, 20", b"7, 20"),
    ("set_fence", [[0, 0, 9, 20]], "west", "floorplan", b'"west"', b'"left"'),
    ("set_fixed_macro", "16,15", "D", "floorplan", b'"FN"', b'"N"'),
    ("set_target_frequency", 800, None, "floorplan", b"900", b"950"),
    ("set_area_budget", "none", None, "floorplan", b"200", b"190"),
    ("set_power_budget", 60, None, "floorplan", b"power_budget_mw = 50", b""),
]
FILES = {"sdc": SDC, "floorplan": FLOORPLAN, "upf": UPF}


@pytest.mark.parametrize(("constraint", "value", "target", "name", "old", "new"), APPROVED)
def test_a_stored_file_drops_an_approved_change_only_if_it_changes_that_value(
    store, constraint, value, target, name, old, new
):
    store.store("upf", UPF)
    approve_proposal(store, constraint, value, target=target)
    approved = store.intent()
    for own, content in FILES.items():
        assert store.store(own, b"# a comment\n" + content).diff == ()
    kept = IntentStore("intent.db").intent()
    assert (kept.constraints, kept.goals) == (approved.constraints, approved.goals)

    changed = FILES[name].replace(old, new)
    with pytest.warns(fe.FloorplanWarning, match=f"drops the approved {constraint}"):
        store.store(name, changed)
    plain = IntentStore("plain.db")
    for own, content in (FILES | {name: changed}).items():
        plain.store(own, content)
    dropped = IntentStore("intent.db").intent()
    assert (dropped.constraints, dropped.goals) == (
        plain.intent().constraints,
        plain.intent().goals,
    )


def test_a_file_that_changes_other_values_leaves_an_approved_one(store):
    approve_proposal(store, "set_clock_period", 2)
    approve_proposal(store, "set_input_delay", 0.1)
    more = b"create_generated_clock -name half -source clk -divide_by 2 q\n"
    more += b"set_input_delay 0.05 -clock clk a\n"
    store.store("sdc", SDC.replace(b"delay 0.1", b"delay 0.3") + more)
    mode = store.intent().constraints.corners[0].mode
    assert [clock.period_ns for clock in mode.clocks] == [2, 4]
    assert [delay.delay_ns for delay in mode.input_delays + mode.output_delays] == [0.1, 0.05, 0.3]


def test_a_file_that_takes_up_the_approved_value_is_no_cause_for_warning(store):
    approve_proposal(store, "set_clock_period", 2)
    assert store.store("sdc", SDC.replace(b"1.0", b"2")).warnings == ()
    store.store("sdc", SDC)
    assert period_of(store.intent()) == 1


@pytest.mark.filterwarnings("ignore:the sdc file has no effect")
def test_an_approved_change_stands_in_the_modes_that_keep_its_value(store, folder):
    approve_proposal(store, "set_clock_period", 2)
    with pytest.warns(fe.FloorplanWarning, match="set_clock_period of 2 on clk, except in func"):
        store_views(store, folder)
    store_views(store, folder)
    assert [period_of(IntentStore("intent.db").intent(), corner) for corner in (0, 1)] == [2, 10]


def test_an_approved_clock_stands_until_a_file_has_clocks(folder):
    store = IntentStore("intent.db")
    approve_proposal(store, "set_clock_period", 2)
    approve_proposal(store, "set_clock_uncertainty", 0.1)
    store.store("floorplan", b"goals.area_budget = 9")
    (clock,) = store.intent().constraints.corners[0].mode.clocks
    assert (clock.period_ns, clock.uncertainty_ns) == (2, 0.1)
    with pytest.warns(fe.FloorplanWarning, match="drops the approved") as dropped:
        store.store("sdc", SDC.replace(b"clk", b"core"))
    assert len(dropped) == 2


def test_bounds_hold_at_proposal_and_at_approval(store):
    early = store.propose("set_clock_period", 1.6, "r")
    store.set_policy("set_clock_period", minimum="900ps", maximum=1.5)
    store.set_policy("set_clock_period", clock="clk", max_change_pct=80)
    store.set_policy("set_area_budget", max_change_pct=10)
    tried = [("clock_period", value) for value in (0.8, 0.9, 1.5, 1.51)]
    tried += [("area_budget", value) for value in (221, "+10%", "none")]
    passed = [store.propose(f"set_{k}", value, "r").status == "pending" for k, value in tried]
    assert passed == [False, True, True, False, False, True, False]
    with pytest.raises(fe.FloorplanError, match="above the maximum"):
        store.approve(early)
    store.set_policy("set_area_budget")
    assert len(IntentStore("intent.db").policy()) == 2


def test_small_steps_cannot_creep_past_the_policy(store):
    store.set_policy("set_clock_period", auto_approve_pct=5, max_change_pct=6, actor="owner")
    agent = store.for_agent("placer")
    steps = [agent.propose("set_clock_period", "+1%", "a little more") for _ in range(6)]
    assert [step.status for step in steps] == ["approved"] * 4 + ["pending"] * 2
    assert (steps[0].decided_by, period_of(store.intent())) == ("script:policy", 1.04060401)
    store.approve(steps[4])
    assert agent.propose("set_clock_period", "+1%", "and more").status == "rejected"
    assert agent.propose("set_area_budget", "+1%", "no rule covers it").status == "pending"
    assert store.propose("set_clock_period", 1.01, "mine", actor="user:owner").status == "pending"


def test_the_policy_does_not_undo_a_persons_choice(store):
    approve_proposal(store, "set_clock_period", 0.8)
    store.set_policy("set_clock_period", auto_approve_pct=5)
    assert store.propose("set_clock_period", 1, "back").status == "pending"
    store.store("sdc", SDC)
    assert store.propose("set_clock_period", 1, "it still stands").status == "pending"
    with pytest.warns(fe.FloorplanWarning, match="drops"):
        store.store("sdc", SDC.replace(b"1.0", b"1.01"))
    assert store.propose("set_clock_period", 1.05, "near the file's").status == "approved"


def test_who_may_do_what(store, placement):
    head = store.head
    store.propose("set_clock_period", 2, "r", "agents")
    store.propose("set_clock_period", 3, "r", "adas", actor="user:ada")
    store.propose("set_clock_period", 4, "r", "mine", actor="user")
    attempts = [
        lambda: store.store("floorplan", period(9), actor="agent"),
        lambda: store.store("floorplan", period(9), {"source": "agent"}),
        lambda: store.approve("adas", "agent:other"),
        lambda: store.reject("adas", "agent"),
        lambda: store.waive("load", "r", actor="agent"),
        lambda: store.set_policy("set_clock_period", auto_approve_pct=900, actor="Agent"),
        lambda: store.set_reference(placement, actor="agent"),
        lambda: store.approve("agents", "script"),
        lambda: store.approve("adas", "Ada"),
        lambda: store.approve("mine"),
    ]
    for attempt in attempts:
        with pytest.raises(fe.FloorplanError, match=r"an agent may only|only a user|their own"):
            attempt()
    assert (store.head, store.policy(), len(store.proposals("pending"))) == (head, (), 3)
    assert len(store.audit(action="refuse")) == len(attempts)


def test_an_agents_handle_only_reads_and_proposes(store):
    agent = pickle.loads(pickle.dumps(store.for_agent("placer")))
    owners = {"store", "approve", "reject", "waive", "set_policy", "set_reference", "for_agent"}
    assert {name for name in set(dir(store)) - set(dir(agent)) if name[0] != "_"} == owners
    assert agent.propose("set_clock_period", 2, "r").actor_name == "placer"
    with pytest.raises(fe.FloorplanError, match="acts as agent:placer"):
        agent.propose("set_clock_period", 2, "r", actor="user")


def test_the_effect_on_slack_is_measured(store, placement):
    before = fe.verify(placement, store.intent()).timing.wns_ps
    store.set_reference(placement)
    nearer = fe.Placement(placement.design, placement.macros | {"B": fe.Position(5, 1)})
    claim = {"wns_ps": 1e6}
    IntentStore("intent.db").propose(
        "set_clock_period", 1.2, "r", impact_analysis=claim, placement=nearer
    )
    proposal = store.proposal("P-1")
    reference, own = proposal.effects
    assert reference.wns_ps == pytest.approx((before, before + 200))
    assert (reference.placement, own.placement) == ("reference", "proposer")
    assert proposal.impact_analysis == claim
    (effect,) = store.propose("set_fence", [[1, 0, 7, 20]], "r", target="west").effects
    assert effect.violations == (0, 1)
    with pytest.raises(fe.FloorplanError, match="matches no macro"):
        store.propose("set_halo", 1, "r", target="Z")


def test_effects_give_the_verdict_and_say_when_slack_is_an_estimate(store, placement, printed):
    store.store("floorplan", b"goals.area_budget = 400")
    design = fe.Design(
        "pair",
        fe.Die(20, 20),
        [fe.Macro(name, 1, 1) for name in "AB"],
        [fe.Net([fe.Pin("A"), fe.Pin("B")])],
    )
    unmodelled = fe.Placement(design, {"A": fe.Position(0, 0), "B": fe.Position(9, 9)})
    (effect,) = store.propose("set_area_budget", 50, "r", placement=unmodelled).effects
    assert (effect.status, effect.estimated) == (("unknown", "missed"), True)
    assert effect.met == (False, False)
    shown = printed("intent proposals P-1 --store intent.db")
    assert ("estimated slack, proposer" in shown, "unknown -> missed" in shown) == (True, True)
    assert not store.propose("set_area_budget", 50, "r", placement=placement).effects[0].estimated


def test_a_contradiction_cannot_be_proposed_and_can_be_mended(store, placement):
    with pytest.raises(fe.FloorplanError, match="'D' is off the die"):
        store.propose("set_fixed_macro", "19,19", "r", target="D", placement=placement)
    store.store("floorplan", FLOORPLAN.replace(b"x = 17", b"x = 19"))
    mending = store.propose("set_fixed_macro", "17,16", "r", target="D", placement=placement)
    assert (mending.status, mending.effects) == ("pending", ())
