"""The owner waives what goes unchecked, by key or by kind."""

from dataclasses import replace

import pytest

import floorplan_env as fe
from floorplan_env.model.unchecked import KINDS
from planner_wrapper import IntentStore
from support.intents import CLOCK, SDC

AT = {"A": (0, 0), "B": (10, 1), "C": (0, 10), "D": (12, 12)}
STRAY = CLOCK.replace(b"1.0", b"9") + b"set_input_delay 0.1 -clock clk [get_ports {din sel}]\n"


@pytest.fixture
def store(folder):
    store = IntentStore("intent.db")
    store.store("sdc", STRAY)
    return store


@pytest.fixture
def placement():
    easy = fe.load_design("easy")
    design = replace(easy, terminals=[*easy.terminals, fe.Terminal("clk", 0, 0)])
    return fe.Placement(design, {name: fe.Position(*at) for name, at in AT.items()})


def test_a_key_or_its_kind_is_waived_until_that_is_revoked(store, placement):
    def status(version=None):
        return fe.verify(placement, IntentStore("intent.db").intent(version)).status

    first = store.waive("no_match:din", "it is tied off", actor="ada")
    assert status() == "unknown"
    both = store.waive("[no_match:sel]", "so is this")
    assert (status(), status(first.hash)) == ("met", "unknown")
    store.store("sdc", b"# a comment\n" + STRAY)
    assert (status(), store.intent().waivers) == ("met", ("no_match:din", "no_match:sel"))
    assert store.propose("set_clock_period", 8, "r", placement=placement).effects[0].status == (
        "met",
        "met",
    )
    store.waive(["no_match:din", "no_match:sel"], "no longer", revoke=True)
    assert (status(), status(both.hash)) == ("unknown", "met")
    store.waive(["no_match", "load"], "an early study")
    assert status() == "met"
    assert store.check_completeness().waived == [{"corner": "default", "missing": ["load"]}]

    entry = store.audit(action="waive")[0]
    assert (entry.actor_name, entry.reason, entry.version) == ("ada", "it is tied off", first.hash)
    assert list(map(str, entry.diff)) == ["no_match:din in every corner: none -> waived"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_waivable_unless_its_row_says_otherwise(store, kind):
    for item in (kind, f"{kind}:all"):
        if KINDS[kind].waivable:
            store.waive(item, "r")
            assert item in store.intent().waivers
        else:
            with pytest.raises(fe.FloorplanError, match="cannot be waived"):
                store.waive(item, "r")


@pytest.mark.parametrize(
    ("items", "more", "message"),
    [
        ("no_mach", {}, "did you mean 'no_match'"),
        (["load", "no_mach:din"], {}, "did you mean 'no_match'"),
        ("laod", {}, "did you mean 'load'"),
        ("no_match:", {}, "has no subject"),
        ([], {}, "nothing is named"),
        ("hold", {}, "already waived"),
        ("no_match", {"revoke": True}, "no waiver is named no_match"),
        ("no_match", {"corner": "default"}, "holds in every corner"),
        ("no_match", {"actor": "script:flow"}, "only a user"),
        ("hold", {"actor": "script:flow", "revoke": True}, "only a user"),
        ("no_match", {"actor": "agent"}, "an agent may only"),
    ],
)
def test_a_bad_waiver_is_refused_and_logged(store, items, more, message):
    head = store.waive("hold", "r").hash
    with pytest.raises(fe.FloorplanError, match=message):
        store.waive(items, "r", **more)
    assert (store.head, store.audit()[-1].action) == (head, "refuse")


@pytest.mark.filterwarnings("ignore::floorplan_env.FloorplanWarning")
def test_the_commands_list_what_the_files_leave_unchecked(folder, call, printed):
    key = "not_understood:set_clock_uncertanty"
    (folder / "top.sdc").write_bytes(SDC + b"set_clock_uncertanty 0.9 clk\n")
    for words in ("store top.sdc", "show", "check"):
        lines = printed(f"intent {words} --store s.db").splitlines()
        assert any(key in line and "line 6" in line for line in lines)
        (row,) = printed(f"intent {words} --store s.db --json")["unchecked"]
        assert (row["key"], row["waived"]) == (key, False)
    status, _, err = call("intent check --strict --store s.db")
    assert (status, "floorplan intent waive" in err) == (1, True)

    printed(f"intent waive {key} --reason 'it is harmless' --store s.db")
    report = printed("intent check --strict --store s.db --json")
    assert (report["unchecked"][0]["waived"], report["waivers"]) == (True, [key])
    printed(f"intent waive {key} --revoke --reason 'it is not' --store s.db")
    assert call("intent check --strict --store s.db")[0] == 1
