"""The store's file under many writers, kills and edits, and across releases."""

import json
import multiprocessing
import os
import shutil
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count

import pytest

import floorplan_env as fe
from floorplan_env.model.checks import content_hash
from planner_wrapper import IntentStore
from planner_wrapper.intent import ledger
from planner_wrapper.intent.database import SCHEMA, Database, chained
from support.intents import period, period_of

FORK = multiprocessing.get_context("fork")


def together(work, processes):
    barrier = FORK.Barrier(processes)

    def run(index):
        barrier.wait()
        work(index)

    running = [FORK.Process(target=run, args=[index]) for index in range(processes)]
    for process in running:
        process.start()
    for process in running:
        process.join(120)
    assert [process.exitcode for process in running] == [0] * processes


def write(store, index):
    for step in range(1, 7):
        store.store("floorplan", period(10 * index + step))
        store.propose("set_area_budget", step, "r")
        assert store.intent().hash != "0" * 64


def check_nothing_is_lost(store, writers):
    versions = store.history().versions
    expected = [period(10 * index + step) for index in range(writers) for step in range(1, 7)]
    assert sorted(version.content for version in versions) == sorted(expected)
    assert [v.parent for v in versions[1:]] == [v.hash for v in versions[:-1]]
    assert (len(store.proposals()), store.verify().problems) == (len(expected), ())


def test_eight_processes_make_a_store_and_write_at_once(folder):
    together(lambda index: write(IntentStore("intent.db"), index), 8)
    check_nothing_is_lost(IntentStore("intent.db"), 8)


def test_threads_and_forks_share_one_handle(folder):
    store = IntentStore("intent.db")
    with ThreadPoolExecutor(3) as pool:
        jobs = [pool.submit(write, store, index) for index in (2, 3, 4)]
        together(lambda index: write(store, index), 2)
    assert [job.result() for job in jobs] == [None] * 3
    check_nothing_is_lost(store, 5)


def test_of_rival_approvals_one_wins(folder):
    store = IntentStore("intent.db")
    store.store("floorplan", period(1))
    rivals = [store.propose("set_clock_period", value, "r") for value in (2, 3, 4)]

    def approve(index):
        with suppress(fe.FloorplanError):
            store.approve(rivals[index // 2])

    together(approve, 6)
    (winner,) = store.proposals("approved")
    assert (len(store.history().versions), period_of(store.intent())) == (2, winner.new_value)


def test_a_kill_in_a_half_written_file(folder):
    store = IntentStore("intent.db")
    first, size = store.store("floorplan", period(1)), (folder / "intent.db").stat().st_size

    def die():
        Database.append = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        store.store("floorplan", period(2) + b"#" * 8_000_000)  # more than SQLite keeps in memory

    (process := FORK.Process(target=die)).start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert (folder / "intent.db").stat().st_size > size + 1_000_000
    again = IntentStore("intent.db", create=False)
    assert (again.verify().ok, again.history().versions) == (True, (first,))
    assert again.store("floorplan", period(3)).parent == first.hash


def test_kills_at_any_moment_lose_nothing_that_was_acknowledged(folder):
    store = IntentStore("intent.db")
    store.store("floorplan", period(1))
    store.set_policy("set_clock_period", auto_approve_pct=1e6)

    def keep_writing(pipe):
        for _ in count():
            pipe.send(store.propose("set_clock_period", "+0.1%", "r").version)

    for pause in range(10):
        ours, theirs = FORK.Pipe()
        (process := FORK.Process(target=keep_writing, args=[theirs])).start()
        acknowledged = ours.recv()
        time.sleep(pause / 700)
        process.kill()
        process.join()
        again = IntentStore("intent.db", create=False)
        assert again.verify(known=acknowledged).problems == ()
        assert again.proposals("pending") == ()


def test_a_failed_write_leaves_the_handle_as_the_file_is(folder, monkeypatch):
    store = IntentStore("intent.db")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setattr("planner_wrapper.intent.proposing.evaluate_proposal", lambda *_: 1 / 0)
        store.propose("set_clock_period", 2, "r")
    assert (store.audit(), store.proposals()) == ((), ())


def test_pinning_reads_the_file_only_when_it_may_have_changed(folder, monkeypatch):
    store, other = IntentStore("intent.db"), IntentStore("intent.db")
    monkeypatch.setattr(ledger, "FINE_TICK", 1e9)
    with monkeypatch.context() as patch:
        patch.setattr(Database, "stamp", lambda _: (1, 1, 1))  # all writes fall in one tick
        for value in (1, 2):
            version = other.store("floorplan", period(value))
            assert store.intent().hash == version.hash
    for name in ("FINE_TICK", "COARSE_TICK"):
        monkeypatch.setattr(ledger, name, 0.01)
    head = store.intent()
    time.sleep(0.02)
    store.intent()
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", None)
        assert store.intent() is head
    other.store("floorplan", period(3))
    assert period_of(store.intent()) == 3


@pytest.fixture
def sample(folder, samples):
    return shutil.copy(samples / "intent-v1.db", "intent.db")


def edit(script):
    with closing(sqlite3.connect("intent.db")) as connection:
        for (name,) in connection.execute(
            "SELECT name FROM sqlite_master WHERE type = 'trigger'"
        ).fetchall():
            connection.execute(f"DROP TRIGGER {name}")
        connection.executescript(script)


def hash_of_schema_1(intent):
    """Of all but the loads, drives and time units, which an intent of that schema did not keep."""
    corners = [
        replace(corner, mode=replace(corner.mode, loads=(), drives=(), unit_assumed=False))
        for corner in intent.constraints.corners
    ]
    constraints = replace(intent.constraints, corners=corners)
    return content_hash([constraints, intent.goals, intent.timing, intent.models, intent.complete])


def test_the_sample_store_opens_and_means_the_same(sample, samples):
    store, expected = IntentStore(sample), json.loads((samples / "intent-v1.json").read_text())
    assert store.verify(expected["last"]).ok
    intents = [store.intent(version.hash) for version in store.history().versions]
    assert {one.hash: hash_of_schema_1(one) for one in intents} == expected["versions"]
    assert [one.status for one in store.proposals()] == ["approved"] * 2 + ["rejected", "pending"]
    assert {entry.action for entry in store.audit()} == set(ledger.ACTIONS)
    assert store.propose("set_area_budget", "+1%", "r").effects[0].design == "easy"
    assert store.approve("P-4").parent == store.proposal("P-5").version


@pytest.mark.parametrize("name", ["intent-v1-dropped", "intent-v2"])
def test_each_version_keeps_the_overlays_that_it_had_when_it_was_written(samples, printed, name):
    store = IntentStore(shutil.copy(samples / f"{name}.db", "intent.db"))
    expected = json.loads((samples / f"{name}.json").read_text())
    approved = period_of(store.intent())
    home = store.history().versions[0].name
    store.store(home, store.content(home) + b"# once more\n")
    assert period_of(IntentStore("intent.db").intent()) == approved != 1
    assert store.verify(expected["last"]).ok
    for version, overlays in expected["overlays"].items():
        shown = printed(f"intent show {version} --store intent.db --json")["overlays"]
        assert [list(overlay.values()) for overlay in shown] == overlays
    assert [one.citation for one in store.audit(proposal_id="P-9")] == ["claim"]


def test_effects_and_waivers_of_each_schema(samples, printed):
    old, new = (
        IntentStore(shutil.copy(samples / name, name))
        for name in ("intent-v1-dropped.db", "intent-v2.db")
    )
    assert [store.proposal("P-1").effects[0][-2:] for store in (old, new)] == [
        (None, True),
        (("missed", "missed"), False),
    ]
    assert "not recorded" in printed(f"intent proposals P-1 --store {old.path}")
    assert (old.intent().waivers, new.intent().waivers) == ((), ("no_match:din",))


def test_a_store_takes_the_new_schema_only_when_it_is_written_to(sample):
    def schema():
        with closing(sqlite3.connect(sample)) as connection:
            return connection.execute("PRAGMA user_version").fetchone()[0]

    store = IntentStore(sample)
    assert (store.verify().ok, store.intent().hash, schema()) == (True, store.head, 1)
    store.waive("hold", "r")
    assert schema() == 2


def test_an_emptied_file_is_not_a_new_store(sample, call, folder):
    store = IntentStore(sample)
    (folder / sample).write_bytes(b"")
    (folder / "plan.toml").write_bytes(period(1))
    for attempt in (store.verify, lambda: IntentStore(sample).verify()):
        with pytest.raises(fe.FloorplanError, match=r"is empty.*restore the store"):
            attempt()
    for words in ("verify", "store plan.toml"):
        status, _, err = call(f"intent {words} --store {sample}")
        assert (status, "is empty" in err) == (2, True)
    assert (folder / sample).read_bytes() == b""


def test_a_store_is_made_where_there_are_no_hard_links(folder, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    assert IntentStore("intent.db").verify().ok
    assert [path.name for path in folder.iterdir()] == ["intent.db"]


@pytest.mark.parametrize("table", ["entries", "blobs"])
def test_sql_can_neither_update_nor_delete(sample, table):
    with closing(sqlite3.connect(sample)) as connection:
        for statement in (f"DELETE FROM {table}", f"UPDATE {table} SET rowid = rowid + 99"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                connection.execute(statement)


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("UPDATE entries SET record = replace(record, 'ada', 'eve')", "entry 1 was altered"),
        ("UPDATE entries SET record = x'ff' WHERE number = 2", "entry 2 was altered"),
        ("UPDATE entries SET hash = 7 WHERE number = 2", "entry 2 was altered"),
        ("DELETE FROM entries WHERE number = 3", "entry 3 is missing"),
        ("DELETE FROM entries WHERE number > 4", "the entries after 4 were deleted"),
        (
            "UPDATE entries SET number = -number WHERE number IN (2, 3);"
            "UPDATE entries SET number = 5 + number WHERE number < 0",
            "entry 2 was altered or moved",
        ),
        ("UPDATE blobs SET content = replace(content, '200', '900')", "is altered"),
        ("DELETE FROM blobs", "is missing"),
        ("DROP TABLE entries", "damaged"),
    ],
)
def test_tampering_is_found_and_such_a_store_is_not_used(sample, call, script, problem):
    store = IntentStore(sample)
    assert store.verify()
    edit(script)
    assert problem in store.verify().problems[0]
    status, out, _ = call("intent verify --store intent.db --json")
    assert (status, json.loads(out)["ok"]) == (1, False)
    with pytest.raises(fe.FloorplanError, match="restore the store"):
        IntentStore(sample).intent()


def test_only_a_known_hash_shows_a_careful_forgery(sample):
    store = IntentStore(sample)
    last = store.audit()[-1]
    edit("DELETE FROM entries WHERE number > 3; UPDATE sqlite_sequence SET seq = 3")
    assert (store.verify().ok, store.verify(known=last.hash[:16]).ok) == (True, False)
    with pytest.raises(fe.FloorplanError, match="cut short while open"):
        store.intent()

    known = store.verify().last
    _, before, row = Database(sample).rows(1)
    forged = chained(before.hash, row.record.replace(b"ada", b"eve"))
    edit("UPDATE entries SET record = replace(record, 'ada', 'eve') WHERE number = 3")
    edit(f"UPDATE entries SET hash = '{forged}' WHERE number = 3")
    assert (store.verify().ok, store.verify(known).ok) == (True, False)


def test_newer_and_foreign_files_are_refused_and_left_alone(sample, folder):
    edit(f"PRAGMA user_version = {SCHEMA + 1}")
    (folder / "text.db").write_text("create_clock -period 1 clk\n" * 20)
    with closing(sqlite3.connect("other.db")) as connection:
        connection.execute("CREATE TABLE theirs (x)")
    for name, message in {sample: "upgrade", "text.db": "not an", "other.db": "not an"}.items():
        before = (folder / name).read_bytes()
        with pytest.raises(fe.FloorplanError, match=message):
            IntentStore(name)
        assert (folder / name).read_bytes() == before
