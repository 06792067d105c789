"""Commands that place and grade, under the intent of a store."""

import json

import pytest

from planner_wrapper import IntentStore

TIGHT = b"""
[constraints]
clock_period_ns = 0.05
[[constraints.fences]]
name = "east"
macros = "A"
rectangles = [[10, 0, 10, 20]]
"""


@pytest.fixture
def versions(folder):
    """A clock that nothing meets, and then one that anything does."""
    store = IntentStore("s.db")
    return [store.store("floorplan", text).hash for text in (TIGHT, TIGHT.replace(b"0.05", b"5"))]


@pytest.mark.filterwarnings("default::floorplan_env.FloorplanWarning")
def test_results_name_their_version_and_a_miss_is_status_1(versions, call, printed, folder):
    tight, loose = versions
    placed = printed("place easy --agent greedy --store s.db --out p.json --json")
    assert (placed["intent"], placed["met"], placed["complete"]) == (loose, True, False)
    saved = json.loads((folder / "p.json").read_text())
    assert (saved["intent"], saved["macros"][0]["x"]) == (loose, 10)

    status, out, err = call(f"score easy p.json --store s.db --intent {tight[:8]}")
    assert f"made under the intent {loose[:12]}" in err
    assert (status, f"{tight[:12]} (incomplete): NOT MET" in out) == (1, True)
    assert "MISSED constraint" in out
    assert printed("score easy p.json --json").keys() == {
        "legal",
        "violations",
        "hpwl",
        "area",
        "score",
    }
    assert printed("score easy p.json --timing --json")["timing"]["period_ns"] == 1


def test_a_placement_made_without_the_intent_breaks_its_fence(versions, call, printed):
    printed("place easy --agent greedy --out p.json")
    status, _, err = call("score easy p.json --store s.db")
    assert (status, "A is outside its fence east" in err) == (1, True)


def test_eval_and_train_report_what_is_met(versions, printed):
    for version, rate in zip(versions, (0, 1), strict=True):
        result = printed(
            f"eval easy --agent greedy --episodes 3 --store s.db --intent {version} --json"
        )
        assert (result["intent"], result["met_rate"]) == (version, rate)
    trained = printed("train easy:1 --steps 32 --envs 8 --store s.db --json")
    assert trained["intent"] == trained["baselines"]["greedy"]["intent"] == versions[1]


def test_soc_is_a_design_a_seed_and_its_own_clock_is_no_verdict(printed):
    slacks = [printed(f"place soc:{k} --agent greedy --json")["timing"]["wns_ps"] for k in (3, 4)]
    result = printed("eval soc --agent greedy --episodes 2 --seed 3 --json")
    assert result["mean_wns_ps"] == pytest.approx(sum(slacks) / 2)
    assert (max(slacks) < 0, "met_rate" in result) == (True, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("info easy --intent abc", "--store PATH"),
        ("info easy --store none.db", "none.db"),
        ("info soc:1 --store s.db", "matches no macro"),
        ("train soc", "such as soc:7"),
    ],
)
def test_bad_input(versions, call, folder, arguments, message):
    status, _, err = call(arguments)
    assert (status, message in err, (folder / "none.db").exists()) == (2, True, False)
