"""Proposals, the gate, the owner's policy, and who may do what."""

import pickle

import pytest

import floorplan_env as fe
from intents import FLOORPLAN, SDC, period, period_of, store_views
from planner_wrapper import IntentProposal, IntentStore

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


def enact(store, constraint, value, **more):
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
    enact(store, constraint, value, target=target)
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
    enact(store, "set_clock_period", 1.5, clock="clk")
    clocks = store.intent().constraints.corners[0].mode.clocks
    assert {clock.name: clock.period_ns for clock in clocks} == {"clk": 1.5, "io": 4, "half": 3}


def test_modes(folder):
    store = IntentStore("intent.db")
    store_views(store, folder)
    with pytest.raises(fe.FloorplanError, match="give mode, from func, scan"):
        store.propose("set_clock_period", 2, "r")
    assert enact(store, "set_clock_period", 10, mode="func").name == "mmmc"
    enact(store, "set_clock_period", 3)
    enact(store, "set_clock_period", 4, mode="scan")
    assert [period_of(store.intent(), corner) for corner in (0, 1)] == [3, 4]
    assert not store.intent().complete
    enact(store, "set_input_delay", 0.1, mode="func")
    assert store.intent().complete


def test_an_empty_store_can_be_given_a_clock(folder):
    store = IntentStore("intent.db")
    for constraint, value in (("clock_period", 2), ("input_delay", 0.5), ("clock_period", 3)):
        enact(store, f"set_{constraint}", value)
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
    with pytest.warns(fe.FloorplanWarning, match="drops the approved"):
        store.store("sdc", SDC + b"set_clock_uncertainty 0.1 clk")
    with pytest.raises(fe.FloorplanError, match="another sdc file"):
        store.approve(overtaken)


def test_a_proposal_may_not_open_a_gap(store):
    proposal = store.propose("set_input_delay", "none", "the inputs fail")
    assert (proposal.status, proposal.decision) == (
        "rejected",
        "less complete: default would lack input_delay",
    )


def test_a_stored_file_drops_the_overlays_on_it_and_no_others(store):
    enact(store, "set_clock_period", 2)
    enact(store, "set_area_budget", 300)
    with pytest.warns(fe.FloorplanWarning, match="drops the approved set_clock_period of 2 on clk"):
        version = store.store("sdc", SDC)
    assert list(map(str, version.diff)) == ["clock clk: period_ns: 2 -> 1"]
    assert store.intent().goals.area == 300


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
    enact(store, "set_clock_period", 0.8)
    store.set_policy("set_clock_period", auto_approve_pct=5)
    assert store.propose("set_clock_period", 1, "back").status == "pending"
    with pytest.warns(fe.FloorplanWarning, match="drops"):
        store.store("sdc", SDC)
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
