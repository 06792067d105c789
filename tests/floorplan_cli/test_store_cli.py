"""`floorplan intent`, as its users call it."""

import json
import re

import pytest

import floorplan_env as fe
from support.intents import CLOCK, FLOORPLAN, SDC

STORE = "--store intent.db"


@pytest.fixture
def intent(printed, folder):
    (folder / "top.sdc").write_bytes(SDC)
    (folder / "plan.toml").write_bytes(FLOORPLAN + b"[corners.slow]\nscale = 2\n[corners.fast]")
    at = {"A": fe.Position(0, 0), "B": fe.Position(10, 1), "C": fe.Position(0, 10)}
    fe.save_placement(fe.Placement(fe.load_design("easy"), at), "placed.json")
    return lambda words: printed(f"intent {words} {STORE}")


@pytest.mark.parametrize(
    "words",
    ["check", "history", "diff", "audit", "verify", "show", "proposals", "policy", "approve P"],
)
def test_only_store_makes_a_store(call, folder, words):
    status, out, err = call(f"intent {words} {STORE}")
    assert (status, out, "no store is there" in err, list(folder.iterdir())) == (2, "", True, [])


def test_from_files_to_an_approved_change(intent, call, folder):
    first = intent("store sdc top.sdc --json")
    assert intent("store plan.toml --actor script:flow --json")["name"] == "floorplan"
    assert intent("check --json")["missing"] == []
    intent("reference easy placed.json")
    assert "1.5" in intent("policy set_clock_period --maximum 1500ps")
    assert call(f"intent propose set_clock_period 2ns --reason r {STORE}")[0] == 1
    assert "on easy" in intent("propose set_clock_period -5% --reason '[red]r\x1b' --id early")
    proposal = intent("propose set_clock_period 1.2ns --reason tight --id late --json")
    before, after = proposal["effects"][0]["wns_ps"]
    assert (proposal["status"], after - before) == ("pending", pytest.approx(200))
    assert call(f"intent approve late --actor agent {STORE}")[0] == 2
    version = intent("approve late --json")
    status, out, err = call(f"intent approve early --json {STORE}")
    assert (status, json.loads(out)["status"], "stale" in err) == (1, "rejected", True)
    intent("propose set_area_budget +5% --reason more --design easy --placement placed.json")
    assert intent("reject P-4 --reason no --json")["decision"] == "no"

    assert intent(f"history sdc --since {first['hash'][:8]} --json")["versions"] == [version]
    assert intent("diff --json")["diff"] == version["diff"]
    assert len(intent("audit --proposal late --json")["entries"]) == 5
    assert len(intent("proposals --status rejected --json")["proposals"]) == 3
    assert intent(f"verify --known {version['hash']} --json")["ok"]
    assert intent("show --json")["overlays"][0]["value"] == 1.2
    assert intent("show --name sdc") == SDC.decode()
    assert call(f"intent show --name sdc --out intent.db {STORE}")[0] == 2
    assert intent("reduce easy --mode worst-case --json")["corners"] == ["slow"]
    assert "fast" in intent("reduce easy placed.json --priority fast=2")
    for words in ("history", "diff", "show", "proposals late"):
        assert "1.2" in intent(words)
    for words in ("audit", "proposals"):
        assert r"[red]r\x1b" in intent(words)


def test_gaps_are_warnings(intent, call, folder):
    (folder / "top.sdc").write_bytes(CLOCK.replace(b"1.0", b"$period"))
    status, _, err = call(f"intent store top.sdc --set period=800 --time-unit ps {STORE}")
    assert (status, "lacks input_delay, output_delay, drive, load" in err) == (0, True)
    assert "0.8" in intent("show")
    assert [call(f"intent check {more} {STORE}")[0] for more in ("", "--strict")] == [0, 1]
    intent("waive input_delay output_delay drive load --reason 'an early study'")
    assert intent("check --strict --json")["complete"]


def test_the_log_marks_claims_and_sources(intent):
    assert intent("store top.sdc --json")["actor"] == "user"
    assert intent("store top.sdc --source nightly --proposal-id P-7 --json")["actor"] == "script"
    for words in ("history", "audit"):
        assert re.search(r"script:nightly +store .*P-7 \(claim\)", intent(words))


def test_the_benchmark_reports_shares_of_an_episode(printed, monkeypatch, brief_turns):
    monkeypatch.setattr("floorplan_bench.speed.pinning.VERSIONS", 2)
    figures = printed("bench intent --rounds 1 --json")["measures"]
    share = 100 * figures["pin"]["median"] / figures["plain"]["median"]
    assert figures["pin_share"]["median"] == pytest.approx(share)
