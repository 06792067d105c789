"""A suite's next version, made in a copy of the suites' folder."""

import hashlib
import json
import runpy
from functools import cache

import pytest

from floorplan_bench.leaderboard import suites
from floorplan_bench.leaderboard.result import read_result
from floorplan_bench.report.sources import BASELINES
from floorplan_env.errors import InputError
from support.paths import ROOT


@pytest.fixture
def write_next(folder, monkeypatch, capsys):
    """`reference` has one version, whose best score of Hard is `best`."""
    fields = json.loads((suites.FOLDER / "reference-v1.json").read_text())
    monkeypatch.setattr(suites, "FOLDER", folder)
    monkeypatch.setattr(suites, "_suite", cache(suites._suite.__wrapped__))
    write = runpy.run_path(str(ROOT / "tools/next_suite.py"))["write_next"]
    write.__globals__["CHECKSUMS"] = folder / "checksums.json"
    (folder / "checksums.json").write_text("{}")

    def write_next(*paths, **hard):
        fields["designs"][2] |= hard
        (folder / "reference-v1.json").write_text(suites.suite_text(fields))
        path = write("reference", paths)
        assert ("hard: 0.5 becomes" in capsys.readouterr().out) == bool(path)
        return path

    return write_next


def test_results_on_either_version_keep_their_baselines(write_next, samples, folder, printed):
    path = write_next(samples / "result-v1.json", best=0.5)
    baselines = [read_result(path) for path in BASELINES.glob("reference/*.json.gz")]
    old, new = suites.suite_named("reference-v1"), suites.suite_named("reference")
    record = max(result.cases[2].score for result in baselines)
    assert [p.best for p in new.problems] == pytest.approx(
        [*(p.best for p in old.problems[:2]), record]
    )
    assert json.loads((folder / "checksums.json").read_text()) == {
        "reference-v2.json": hashlib.sha256(path.read_bytes()).hexdigest()
    }
    command = f"bench report {samples / 'result-v1.json'} --suite reference --baselines --json"
    boards = printed(command)["suites"]
    assert [(one["suite_version"], len(one["results"])) for one in boards] == [
        (2, len(baselines)),
        (1, len(baselines) + 1),
    ]
    assert boards[0]["results"][0]["gap"] > boards[1]["results"][0]["gap"]
    assert write_next() is None


def test_other_cases_do_not_share_baselines(write_next, folder, printed):
    path = write_next(best=0.5)
    path.write_text(path.read_text().replace('"seconds": 5', '"seconds": 1'))
    assert (
        printed("bench report --suite reference --baselines --json")["suites"][0]["results"] == []
    )


def test_only_verified_results_count_and_none_beats_a_proof(write_next, samples, folder):
    forged = json.loads((samples / "result-v1.json").read_text())
    forged["cases"][2]["score"] = 0.99
    (folder / "forged.json").write_text(json.dumps(forged))
    with pytest.raises(InputError, match="beats the proven optimum of hard"):
        write_next(best=0.5, proven=True)
    suites._suite.cache_clear()
    with pytest.raises(InputError, match=r"forged\.json: hard: claims score 0\.99"):
        write_next(folder / "forged.json", proven=False)
    assert not (folder / "reference-v2.json").exists()
