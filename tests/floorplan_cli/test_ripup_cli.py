import pytest

from floorplan_bench.ripup import Pair, summarise


def test_a_summary_pairs_the_runs_and_takes_its_interval_over_samples():
    samples = [[Pair(100, 90, 81, True), Pair(10, 9, 8.1, False)], [Pair(50, 45, 45, True)]]
    row = summarise("two", samples)
    assert (row.wins, row.legal, row.pairs) == (2, 2, 3)
    assert row.random == pytest.approx(0.1)
    assert row.lead == pytest.approx(1 - 0.9**0.5)
    assert row.margin == pytest.approx(1.96 * 0.10536 / 2, rel=1e-3)
    assert summarise("one", samples[:1]).margin is None


def test_a_trained_file_is_compared_with_random_on_named_designs(printed):
    printed("train-ripup --out mine.safetensors --moves 1")
    command = "bench ripup chip:1:30 chip:2:30 --policy mine.safetensors --seconds 0.01 --seeds 2"
    rows = printed(f"{command} --json")["results"]
    counts = [(row["name"], row["legal"]) for row in rows]
    assert counts == [("chip:1:30", 2), ("chip:2:30", 2), ("all", 4)]


def test_chips_are_reported_by_size(printed, monkeypatch):
    monkeypatch.setattr("floorplan_bench.ripup.MOST_MACROS", 60)
    table = printed("bench ripup --chips 6 --seconds 0.01")
    assert "30 to 34 macros" in table
    assert "6 of 6" in table


@pytest.mark.parametrize("flags", ["--chips 0", "--seeds 0", "--seconds 0", "--policy missing"])
def test_bad_options_are_refused(call, flags):
    status, _, err = call(f"bench ripup {flags}")
    assert status == 2
    assert "give" in err
