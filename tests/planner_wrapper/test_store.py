"""Versions, the floorplan file, diffs, completeness and the audit log."""

import pickle
import re
from dataclasses import FrozenInstanceError, replace
from datetime import UTC, datetime, timedelta

import pytest

import floorplan_env as fe
from planner_wrapper import AuditEntry, IntentStore, IntentVersion
from support.intents import CLOCK, FLOORPLAN, SDC, UPF, period, period_of, store_views
from support.paths import ROOT

EVERYTHING = ["clock", "input_delay", "output_delay", "drive", "load"]


@pytest.fixture
def store(folder):
    return IntentStore(db="intent.db")


def test_an_empty_store_constrains_nothing_and_is_incomplete(store):
    intent = store.intent()
    assert (intent.hash, intent.complete, store.history().versions) == ("0" * 64, False, ())
    assert store.check_completeness().missing == [{"corner": "default", "missing": EVERYTHING}]
    assert fe.load_design("easy", intent=intent).macros == fe.load_design("easy").macros


def test_a_version_names_all_of_the_intent_and_gives_its_bytes_back(store):
    saved = b"\xef\xbb\xbf# saved on Windows\r\n" + SDC.replace(b"\n", b"\r\n")
    first = store.store("sdc", saved, metadata={"source": "user", "proposal_id": "init"})
    second = store.store("floorplan", FLOORPLAN)
    third = store.store("sdc", saved)
    assert isinstance(first, IntentVersion)
    assert len({first.hash, second.hash, third.hash}) == 3
    assert (second.parent, third.parent, store.head) == (first.hash, second.hash, third.hash)
    assert first.timestamp <= third.timestamp <= datetime.now(UTC)
    assert (first.proposal_id, first.metadata["source"]) == ("init", "user")

    again = IntentStore("intent.db")
    assert again.history("sdc").versions == (first, third)
    assert again.history("sdc", since=first.hash).versions == (third,)
    assert again.history(since=first.hash[:8].upper()).versions == (second, third)
    assert again.content("sdc", second.hash) == pickle.loads(pickle.dumps(first)).content == saved
    assert again.intent(first.hash[:10]).goals == fe.Goals()
    assert (again.intent().goals.area, again.intent().hash) == (200, third.hash)
    with pytest.raises(FrozenInstanceError):
        first.hash = second.hash
    with pytest.raises(fe.FloorplanError, match="no floorplan file"):
        again.content("floorplan", first.hash)


def test_the_head_is_one_object_until_it_changes(store):
    store.store("floorplan", period(1))
    head = store.intent()
    store.propose("set_clock_period", 2, "only pending")
    assert store.intent() is head is store.intent(head.hash)
    assert replace(head, goals=fe.Goals(area=1)).hash != head.hash
    IntentStore("intent.db").store("floorplan", period(2))
    assert (period_of(store.intent()), period_of(head)) == (2, 1)


def test_files_are_evaluated_once(store, folder, monkeypatch):
    (folder / "part.sdc").write_bytes(b"set half $::env(HALF)\n")
    top = b"source part.sdc\ncreate_clock -name clk -period [expr {$n * $half}] clk"
    given = {"env": {"HALF": 400}, "variables": {"n": 2}, "time_unit": "ps"}
    store.store("sdc", top, path=folder / "top.sdc", **given)
    (folder / "part.sdc").unlink()
    monkeypatch.setattr("planner_wrapper.readers.read", None)
    again = IntentStore("intent.db")
    assert period_of(again.intent()) == pytest.approx(0.8)
    assert again.sourced("sdc") == {"part.sdc": b"set half $::env(HALF)\n"}


def test_the_floorplan_file(store):
    corners = b"[corners.slow]\nscale = 1.2\npriority = 2\n[corners.long]\nwire_scale = 3\n"
    store.store("floorplan", FLOORPLAN.replace(b"max_tr", b"clock_period_ns = 2\nmax_tr") + corners)
    mode = replace(fe.Mode.single(2), max_transition_ns=0.3)
    constraints = fe.Constraints(
        (fe.Corner("slow", mode, 1.2, priority=2), fe.Corner("long", mode, wire_scale=3)),
        regions=(fe.Region(fe.Fence("west", [(0, 0, 8, 20)]), ["A"]),),
        margins=(fe.Margin(["B"], 1),),
        anchors=(fe.Anchor("D", fe.Position(17, 16, "FN")),),
    )
    models = (fe.MacroModel(["*"], fe.MacroTiming(0.3, 0.05), 2),)
    timing = fe.DesignTiming(wire_delay_ns=0.02)
    expected = fe.Intent(constraints, fe.Goals(900, 200, 50), timing, models, complete=False)
    assert replace(store.intent()) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("goals.clock_period_ns = 1", "goals.clock_period_ns: this is a constraint, not a goal"),
        ("goals.fences = []", "this is a constraint"),
        ("constraints.area_budget = 1", "constraints.area_budget: this is a goal, not a constr"),
        ("constraints.frequency = 1", "this is a goal"),
        ("goals.area_budgte = 1", "goals.area_budgte: unknown field"),
        ("goals.area_budget = -1", "goals.area_budget is -1"),
        ("goals.area_budget = nan", "goals.area_budget is nan"),
        ("constraints.clock_period_ns = '1ns'", "constraints.clock_period_ns: is"),
        ("constraints.halos = [{macros = [], width = 1}]", "halos[0]: macros is empty"),
        ("constraints.fixed = [{macro = 'A', x = 1}]", "constraints.fixed[0].y: this field is"),
        (
            "constraints.fences = [{name='f', macros='A', rectangles=[[1]]}]",
            "fences[0]: rectangles",
        ),
        ("constraints.domains = [{name='d', rectangles=[[0,0,1,1]]}]", "no UPF file has it"),
        ("corners.slow.scale = 0", "corners.slow: scale is 0"),
        ("version = 3", "upgrade floorplan-env"),
        ("[goals]\narea_budget 1", "line 2"),
    ],
)
def test_a_bad_floorplan_file_is_refused_by_field(store, text, message):
    with pytest.raises(fe.FloorplanError, match=re.escape(message)):
        store.store("floorplan", text.encode())
    assert store.history().versions == ()


def test_an_empty_floorplan_file_is_doubtful(store):
    with pytest.warns(fe.FloorplanWarning, match="states nothing"):
        store.store("floorplan", b"")


def test_files_that_overlap(store, folder):
    store.store("upf", UPF)
    area = b"constraints.domains = [{name = 'LOW', rectangles = [[10, 0, 10, 20]]}]\n"
    store.store("floorplan", area + b"constraints.max_transition_ns = 0.3\n" + period(5))
    assert store.intent().constraints.domains[1] == fe.Domain("LOW", ["C", "D"], [(10, 0, 10, 20)])
    with pytest.raises(fe.FloorplanError, match="no UPF file has it"):
        store.store("upf", UPF.replace(b"LOW", b"SLOW"))
    with pytest.warns(fe.FloorplanWarning, match="clock_period_ns has no effect"):
        store.store("sdc", SDC + b"set_max_transition 0.2 [current_design]")
    mode = store.intent().constraints.corners[0].mode
    assert (mode.clocks[0].period_ns, mode.max_transition_ns) == (1, 0.2)

    store.store("floorplan", b"corners.wc_scan.scale = 2")
    with pytest.warns(fe.FloorplanWarning, match="the sdc file has no effect"):
        store_views(store, folder)
    assert [corner.scale for corner in store.intent().constraints.corners] == [1, 2]
    with pytest.raises(fe.FloorplanError, match="did you mean 'wc_scan'"):
        store.store("floorplan", b"corners.wc_scam.scale = 2")


def test_an_sdc_that_no_mode_would_use_is_refused(store, folder):
    head = store_views(store, folder).hash
    with pytest.raises(fe.FloorplanError, match=r"no mode would use this SDC.*-sdc_files"):
        store.store("sdc", SDC.replace(b"1.0", b"0.2"))
    assert (store.head, store.audit()[-1].action) == (head, "refuse")


@pytest.mark.parametrize(
    ("source", "actor", "logged"),
    [
        ("optimiser", None, ("script", "optimiser")),
        ("robot:r2", None, ("script", "robot:r2")),
        ("users", None, ("script", "users")),
        ("a\nb" * 150, None, ("script", "ab" * 100)),
        (7, None, ("script", "7")),
        ("User:ada", None, ("user", "ada")),
        ("optimiser", "ada", ("user", "ada")),
    ],
)
def test_only_a_source_that_says_so_is_logged_as_a_user(store, source, actor, logged):
    version = store.store("floorplan", period(1), {"source": source}, actor=actor)
    assert (version.actor, version.actor_name) == logged


def test_a_cited_proposal_that_does_not_exist_is_a_claim(store):
    def cite(key):
        return store.store("floorplan", period(1), {"proposal_id": key}).citation

    assert (cite(None), cite("P-1")) == (None, "claim")
    proposal = store.propose("set_area_budget", 9, "r")
    assert (proposal.proposal_id, cite("P-1")) == ("P-1", "pending")
    store.approve(proposal)
    assert cite("P-1") == "approved"
    entries = IntentStore("intent.db").audit(proposal_id="P-1", action="store")
    assert [entry.summary()["citation"] for entry in entries] == ["claim", "pending", "approved"]


def test_a_diff_is_by_meaning(store):
    first = store.store("sdc", SDC)
    lines = SDC.replace(b"1.0", b"[expr {2 / 2.0}]").splitlines()
    assert store.store("sdc", b"\n# same\n".join([lines[0], *lines[:0:-1]])).diff == ()
    last = store.store("sdc", SDC.replace(b"1.0", b"1.25").replace(b"set_load", b"# set_load"))
    assert last.diff == store.diff() == store.diff(first.hash, last.hash)
    assert list(map(str, last.diff)) == [
        "clock clk: period_ns: 1 -> 1.25",
        "default lacks: none -> [load]",
        "load of output *: 0.01 -> none",
    ]
    assert store.diff(last.hash, first.hash)[0] == ("constraint", "clock clk: period_ns", 1.25, 1)
    assert store.store("floorplan", b"goals.area_budget = 9").diff == (
        ("goal", "area_budget", None, 9),
    )


@pytest.mark.parametrize(
    "number", list(re.finditer(rb"\b[\d.]+\b", FLOORPLAN))[1:], ids=lambda m: m[0]
)
def test_every_number_of_a_floorplan_file_shows_in_the_diff(store, number):
    store.store("floorplan", FLOORPLAN)
    other = b"%b%g%b" % (
        FLOORPLAN[: number.start()],
        float(number[0]) + 1,
        FLOORPLAN[number.end() :],
    )
    assert len(store.store("floorplan", other).diff) == 1


def test_completeness_and_waivers(store, folder):
    early = store.store("sdc", CLOCK)
    with pytest.warns(fe.FloorplanWarning):
        views = store_views(store, folder)
    report = store.check_completeness(views.hash)
    assert report.missing == [{"corner": "wc_cmax", "missing": ["input_delay"]}]
    assert report.modes == {"wc_cmax": "func", "wc_scan": "scan"}
    assert store.check_completeness(early.hash).missing[0]["missing"] == EVERYTHING[1:]
    assert not store.intent().complete

    for items, corner in (("load", None), ("input_delay", "wc_scan"), ("input_delay", "other")):
        with pytest.raises(fe.FloorplanError):
            store.waive(items, "no such gap", corner=corner)
    waived = store.waive("input_delay", "inputs are static", actor="ada")
    assert (store.intent().complete, store.intent().hash) == (True, waived.hash)
    assert store.check_completeness().waived == report.missing
    assert not store.intent(views.hash).complete
    (entry,) = store.audit(action="waive")
    assert (entry.actor_name, entry.reason) == ("ada", "inputs are static")
    assert entry.diff == (("waiver", "input_delay in wc_cmax", None, "waived"),)
    store.waive("input_delay", "no longer", revoke=True)
    assert not store.intent().complete


def test_the_audit_log_and_its_filters(store):
    store.store("floorplan", period(1), {"source": "script:flow", "proposal_id": "T-7"})
    store.propose("set_clock_period", "1.2ns", "too tight", "P-9", actor="agent:placer")
    version = store.approve("P-9", "user:ada", "agreed")
    entries = store.audit()
    assert all(isinstance(entry, AuditEntry) for entry in entries)
    assert [(e.actor, e.actor_name, e.action, e.proposal_id) for e in entries] == [
        ("script", "flow", "store", "T-7"),
        ("agent", "placer", "propose", "P-9"),
        ("script", "gate", "evaluate", "P-9"),
        ("script", "gate", "evaluate", "P-9"),
        ("user", "ada", "approve", "P-9"),
    ]
    assert (entries[-1].version, entries[-1].diff) == (version.hash, entries[1].diff)
    assert store.audit(proposal_id="P-9") == entries[1:]
    assert store.audit(actor="agent") == store.audit(actor="placer") == entries[1:2]
    assert store.audit(since=entries[1].timestamp, until=entries[2].timestamp) == entries[1:3]
    assert store.audit(until=entries[0].timestamp.isoformat()) == entries[:1]
    assert store.audit(since=datetime.now() + timedelta(seconds=1)) == ()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda store: store.store("spef", b""), "choose from sdc, upf, mmmc, floorplan"),
        (lambda store: store.store("sdc", "top.sdc"), "give the file's bytes"),
        (lambda store: store.store("sdc", b"", {"source": float("nan")}), "cannot be stored"),
        (lambda store: store.store("sdc", b"", actor="robot:r2"), "give agent, user or script"),
        (lambda store: store.store("floorplan", b"", time_unit="ps"), "takes no time_unit"),
        (lambda store: store.intent("abcdef"), "no version begins with abcdef"),
        (lambda store: store.intent("%"), "give a hash"),
        (lambda store: store.audit(since="yesterday"), "give a time"),
        (lambda store: store.approve("P-1"), "no proposal is named"),
        (lambda store: IntentStore(f"{__file__}/intent.db"), "is not a folder"),
        (lambda store: IntentStore("other.db", create=False), "no store is there"),
        (lambda store: IntentStore(":memory:"), "give a path"),
    ],
)
def test_bad_input(store, call, message):
    with pytest.raises(fe.FloorplanError, match=message):
        call(store)


def test_the_floorplan_file_of_the_docs_applies_to_hard(store):
    (text,) = re.findall(rb"```toml\n(.*?)```", (ROOT / "docs/intent.md").read_bytes(), re.DOTALL)
    store.store("floorplan", text)
    design = fe.load_design("hard", intent=store.intent())
    assert [macro.fence for macro in design.macros[:4]] == ["west"] * 2 + ["PD_LOW"] * 2
