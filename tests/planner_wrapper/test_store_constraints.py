"""Named placement constraints in the floorplan file, the store's diffs, and its gate."""

import re
from pathlib import Path

import pytest

import floorplan_env as fe
from planner_wrapper import IntentStore
from planner_wrapper.options.subenv import SubProblem
from support.constrained_designs import EVERY_KIND, scattered, small_chip

STAY = (
    b'[[constraints.placement]]\nkind = "stay"\nname = "s"\nmacros = "pll"\nplacement = "at.json"'
)


@pytest.fixture
def text(samples):
    return (samples / "floorplan-v2.toml").read_bytes()


@pytest.fixture
def store(folder, text):
    store = IntentStore("intent.db")
    store.store("floorplan", text)
    return store


def named(store):
    return {one.name: one for one in IntentStore("intent.db").intent().constraints.placement}


def test_the_sample_states_every_kind(store):
    assert fe.load_design(small_chip(()), intent=store.intent()).constraints == EVERY_KIND


def test_a_diff_names_what_changed(store, text):
    edited = text.replace(b"columns = 3", b"columns = 2").replace(
        b'"io0", "io1"]', b'"io1", "io0"]'
    )
    assert list(map(str, store.store("floorplan", edited).diff)) == ["array banks: columns: 3 -> 2"]


def test_a_named_placement_is_read_once_and_kept(folder):
    design = small_chip(())
    fe.save_placement(fe.Placement(design, {"pll": fe.Position(3, 4, "FN")}), "at.json")
    store = IntentStore("intent.db")
    version = store.store("floorplan", STAY, path="floorplan.toml")
    assert "stay s: position of pll: none -> [3, 4, FN]" in map(str, version.diff)
    Path("at.json").unlink()
    held = fe.load_design(design, intent=IntentStore("intent.db").intent())
    assert [m.fixed for m in held.macros if m.fixed] == [fe.Position(3, 4, "FN")]
    with pytest.raises(fe.FloorplanError, match=r"at\.json"):
        store.store("floorplan", STAY, path="floorplan.toml")


def test_only_approval_adds_changes_or_removes_one(store):
    agent = store.for_agent()
    edge = '{kind = "edge", macros = "spare0", edge = "top"}'
    proposals = [
        agent.propose("set_constraint", "none", target="banks", reason="no room"),
        agent.propose("set_constraint", edge, target="north", reason="near its pads"),
        agent.propose("set_max_distance", "+20%", target="near", reason="too tight"),
    ]
    assert tuple(named(store).values()) == EVERY_KIND
    for proposal in proposals:
        store.approve(proposal.proposal_id)
    now = named(store)
    assert "banks" not in now
    assert (now["north"], now["near"].within) == (fe.OnEdge("north", "spare0", "top"), 6)


def test_the_latest_approval_counts(store):
    whole = {"kind": "channel", "width": 5}
    for setting, value in (("set_channel_width", 3), ("set_constraint", whole)) * 2:
        proposal = store.for_agent().propose(setting, value, target="channel", reason="routing")
        store.approve(proposal.proposal_id)
        assert named(store)["channel"].width == (5 if value is whole else 3)


def test_a_bound_holds_against_proposals_and_scripts(store, text):
    store.set_policy("set_channel_width", minimum=2)
    agent = store.for_agent()
    for setting, value in (
        ("set_channel_width", 1),
        ("set_constraint", "none"),
        ("set_constraint", '{"kind": "channel", "width": 1}'),
        ("set_constraint", '{"kind": "channel", "macros": "rom", "width": 2}'),
    ):
        assert agent.propose(setting, value, target="channel", reason="room").status == "rejected"
    with pytest.raises(fe.FloorplanError, match="below the minimum"):
        store.store("floorplan", text.replace(b"width = 2", b"width = 1"), actor="script:flow")


def test_a_bounded_distance_cannot_be_moved_to_another_kind(store):
    store.set_policy("set_max_distance", maximum=5)
    edge = {"kind": "edge", "macros": named(store)["near"].macros, "edge": "any", "within": 5}
    assert store.propose("set_constraint", edge, "room", target="near").status == "rejected"


def test_the_policy_does_not_undo_a_length_that_a_person_approved_in_a_whole_constraint(store):
    store.set_policy("set_channel_width", auto_approve_pct=10)
    whole = {"kind": "channel", "width": 5}
    store.approve(store.propose("set_constraint", whole, "routing", target="channel"))
    assert store.propose("set_channel_width", 2, "room", target="channel").status == "pending"


def test_an_approved_constraint_outlasts_a_file_that_only_reorders_its_macros(store, text):
    store.approve(store.propose("set_constraint", "none", "no room", target="near"))
    version = store.store("floorplan", text.replace(b'"io0", "io1"', b'"io1", "io0"'))
    assert (version.diff, "near" in named(store)) == ((), False)


def test_a_rule_can_be_removed_once_its_constraint_is_gone(store):
    store.set_policy("set_channel_width", minimum=2, target="channel")
    store.store("floorplan", b"goals.area_budget = 999")
    store.set_policy("set_channel_width", target="channel")
    assert store.policy() == ()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"array"', b'"matrix"', "constraints.placement[3]: kind is 'matrix'; choose from"),
        (b"columns = 3", b"", "the kind array needs the field 'columns'"),
        (b"width = 2", b'width = "2"', "the channel constraint 'channel': width is '2'"),
        (b"width = 2", b'width = 2\nplacement = "a.json"', "only a stay"),
    ],
)
def test_a_bad_table_is_named(store, text, old, new, message):
    with pytest.raises(fe.FloorplanError, match=re.escape(message)):
        store.store("floorplan", text.replace(old, new))


def test_a_part_keeps_the_constraints_of_the_macros_that_it_has():
    whole = scattered(small_chip(), 0)
    present = {name: at for name, at in whole.macros.items() if name not in ("io2", "bank0")}
    part = SubProblem(fe.Placement(whole.design, present), ["io0"])
    kept = {one.name: one for one in part.design.constraints}
    assert kept["near"].macros == ("io0", "io1")
    assert "banks" not in kept
