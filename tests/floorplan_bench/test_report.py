"""`bench report`: its statistics, its ranking, and names that stay text in every format."""

import csv
import io
import itertools
import json
import random
import re
import statistics
import subprocess
import sys
from base64 import b64decode
from functools import cache
from html.parser import HTMLParser

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image

import floorplan_env as fe
from floorplan_agents import as_placer, load_agent
from floorplan_bench.leaderboard import suites
from floorplan_bench.leaderboard.result import (
    Budget,
    Entry,
    graded_entry,
    lost_entry,
    result_of,
    write_result,
)
from floorplan_bench.leaderboard.suites import suite_named
from floorplan_bench.leaderboard.verification import Regraded, Verification
from floorplan_bench.report import pictures, plots, sources
from floorplan_bench.report.figures import (
    SCORINGS,
    Overall,
    figures_of,
    interval,
    mean_of,
    parts_of,
    quality_of,
)
from floorplan_bench.report.published import PUBLISHED, Published


@cache
def placed(problem, agent):
    if agent != "heap":
        placer = as_placer(load_agent(agent))
        return placer.place(problem.design, objective="score", seconds=None, seed=0)
    macros = placed(problem, "greedy").macros
    return fe.Placement(problem.design, dict.fromkeys(macros, next(iter(macros.values()))))


@pytest.fixture
def enter(folder):
    """Write a result in which `players` take the cases in turn. None loses its case."""

    def enter(file, agent, players=("greedy",), suite="reference", each=None, **fields):
        suite = suite_named(suite)
        cases = [
            graded_entry(case, suite, placed(case.problem, player))
            if player
            else lost_entry(case, agent)
            for case, player in zip(suite.cases.values(), itertools.cycle(players))
        ]
        cases = [entry.model_copy(update=each or {"seconds": 0.5}) for entry in cases]
        (path := folder / file).parent.mkdir(parents=True, exist_ok=True)
        write_result(result_of(suite, agent=agent, cases=cases, **fields), path)
        return path

    return enter


@pytest.fixture
def shorten(monkeypatch):
    """Keep every `step`th design of a suite."""

    def shorten(name, step):
        whole, original = suite_named(name), suites._suite
        fields = whole.name, 1, whole.about, whole.objective, whole.seconds, whole.seeds
        short = suites.Suite(*fields, whole.problems[::step])
        monkeypatch.setattr(suites, "_suite", lambda n, v: short if n == name else original(n, v))
        return short

    return shorten


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def ranking(document, board=0):
    return [(one["rank"], one["label"]) for one in document["suites"][board]["results"]]


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text())))


def stated(case, **figures):
    entry = Entry(
        design=case.problem.name, placement=None, **{"score": 0.5, "legal": True} | figures
    )
    return Regraded(case, entry, None)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def plain_iqm(values):
    values = sorted(values)
    for _ in range(int(0.25 * len(values))):
        values = values[1:-1]
    return statistics.fmean(values)


@pytest.mark.parametrize("count", [1, 3, 4, 7, 9, 300])
def test_the_mean_leaves_out_a_quarter_at_each_end(count):
    values = [random.Random(i).expovariate(1) for i in range(count)]
    assert mean_of(np.array(values), None) == pytest.approx(plain_iqm(values))


def test_the_interval_is_that_of_all_stratified_resamples():
    strata = [[0.1, 0.25, 0.3, 0.7], [0.5, 0.62, 0.8, 0.97]]
    draws = itertools.product(*(itertools.product(values, repeat=4) for values in strata))
    low, *_, high = statistics.quantiles([plain_iqm(a + b) for a, b in draws], n=40)
    assert interval(strata) == pytest.approx((low, high), abs=0.006)
    assert interval(strata) == interval(strata)
    assert interval([[0.2] * 3, [0.8] * 3]) == (0.5, 0.5)
    assert interval([[0.2], [0.8, 0.9]]) is None


def test_strata_are_tiers_sizes_or_designs():
    def sizes(name):
        cases = [stated(case) for case in suite_named(name).cases.values()]
        return {part: len(own) for part, own in parts_of(cases).items()}

    assert sizes("tiers") == {"easy": 100, "medium": 100, "hard": 100}
    assert sizes("expert") == {"expert": 12, "expert:100": 4, "expert:300": 4}
    assert sizes("macros") == {"ibm:ibm01-cells": 3, "ct:ariane133": 3}


def test_quality_and_gap_of_costs():
    case = next(iter(suite_named("gsrc").cases.values()))
    best = case.problem.best
    cases = [stated(case, hpwl=2 * best), stated(case, hpwl=0.8 * best)]
    cases.append(stated(case, hpwl=1.0, legal=False))
    assert [quality_of(one, "hpwl") for one in cases] == pytest.approx([0.5, 1.25, 0])
    figures = figures_of(cases, "hpwl")
    assert (figures.legal, figures.gap, figures.median) == pytest.approx((2, 0.4, 1.4 * best))
    case = next(iter(suite_named("proxy").cases.values()))
    assert quality_of(stated(case, proxy={"total": 4 * case.problem.best}), "proxy") == 0.25


def test_quality_under_goals():
    case = next(iter(suite_named("goals").cases.values()))
    period, budget = 1e3 * case.problem.design.timing.period_ns, case.problem.area_budget

    def quality(slack, area, legal=True):
        return quality_of(stated(case, slack_ps=slack, area=area, legal=legal), "timing")

    assert [quality(slack, budget) for slack in (period, 0, -period)] == [1, 1, 0.5]
    assert quality(5, budget + 1) == quality(5, budget, legal=False) == 0


def test_legal_results_come_first(enter, printed):
    enter("a.json", "good but once illegal", ["heap", "greedy", "greedy"])
    enter("b.json", "poor", ["random"])
    enter("c.json", "good")
    enter("d.json", "as good")
    enter("e.json", "absent", [None])
    report = printed("bench report . --json")
    order = [(1, "as good"), (1, "good"), (3, "poor"), (4, "good but once illegal"), (5, "absent")]
    assert ranking(report) == order
    good, _, _, faulty, absent = report["suites"][0]["results"]
    problems = suite_named("reference").problems
    scores = [fe.grade(p.design, placed(p, "greedy")).score for p in problems]
    gaps = [problem.best - score for problem, score in zip(problems, scores, strict=True)]
    assert (good["iqm"], good["gap"]) == pytest.approx((sum(scores) / 3, sum(gaps) / 3))
    assert (faulty["iqm"], faulty["gap"]) == pytest.approx((sum(scores[1:]) / 3, sum(gaps[1:]) / 2))
    assert (faulty["legal_rate"], good["interval"], good["median_seconds"]) == (2 / 3, None, 0.5)
    assert (absent["iqm"], absent["lost"], absent["gap"]) == (0, 3, None)


def test_legality_and_then_goals_met_outrank_the_mean(enter, printed, shorten, monkeypatch):
    suite = shorten("goals", 13)
    budget = min(problem.area_budget for problem in suite.problems)
    grades = {
        "near": [-1, -1, -1, -1],
        "one met": [0, -900, -900, -900],
        "one lost": [0, 0, 0, None],
    }

    def verify(result, trusts_cells):
        cases = [
            stated(case, slack_ps=slack, area=budget, met=slack == 0, legal=slack is not None)
            for case, slack in zip(suite.cases.values(), grades[result.agent], strict=True)
        ]
        return Verification(result, suite, cases, [])

    monkeypatch.setattr("floorplan_bench.report.standings.verify", verify)
    for number, agent in enumerate(grades):
        enter(f"{number}.json", agent, [None], "goals")
    results = printed("bench report . --json")["suites"][0]["results"]
    assert [one["agent"] for one in results] == ["one met", "near", "one lost"]
    assert results[0]["iqm"] < results[1]["iqm"] < results[2]["iqm"]


def test_each_suite_has_a_table_and_tiers_stand_apart(enter, printed, shorten):
    suite = shorten("tiers", 25)
    enter("a.json.gz", "mine", suite="tiers")
    enter("b.json", "mine")
    reference, tiers = printed("bench report a.json.gz b.json --json")["suites"]
    assert (reference["gap_to"], tiers["gap_to"]) == ("best known", None)
    (result,) = tiers["results"]
    scores = [fe.grade(p.design, placed(p, "greedy")).score for p in suite.problems]
    assert result["parts"]["hard"]["iqm"] == pytest.approx(plain_iqm(scores[8:]))
    assert result["interval"][0] < plain_iqm(scores) < result["interval"][1]
    out = printed("bench report .")
    assert "{:.4f}-{:.4f}".format(*result["interval"]) in out
    assert re.search(r"agent +easy +medium +hard\n.*\nmine +0\.\d{4} ", out)
    assert "seconds (self-reported)" in out


def test_figures_are_the_checkers_and_a_rejected_file_is_left_out(enter, call, folder):
    def strip(document):
        kept = ("design", "score", "placement")
        document["cases"] = [{key: case[key] for key in kept} for case in document["cases"]]

    edit(enter("bare.json", "bare"), strip)
    edit(enter("forged.json", "forger"), lambda d: d["cases"][2].update(score=0.99))
    status, out, _ = call("bench report . --out r.md --out r.csv --out r.html")
    assert status == 1
    assert re.search(r"1 +bare +3/3", out)
    for text in out, *(path.read_text() for path in folder.glob("r.*")):
        assert "forged.json" in text
        assert "hard: claims score 0.99" in text
        assert "forger" not in text
    status, out, _ = call("bench report forged.json --json --out r.html")
    assert (status, json.loads(out)["suites"], json.loads(out)["verified"]) == (1, [], False)


def test_a_folder_means_its_results(enter, call, folder):
    fe.save_design(fe.load_design("easy"), enter("all/a.json", "a").with_name("design.json"))
    enter("all/b.json.partial", "unfinished")
    (folder / "all/cut.json").write_text('{"format": "floorplan-result", ')
    status, out, _ = call("bench report all all/a.json ./all/../all/a.json --json")
    assert (status, ranking(json.loads(out))) == (1, [(1, "a")])
    assert [one["file"] for one in json.loads(out)["rejected"]] == ["all/cut.json"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "nothing to report"),
        ("empty", "holds no result"),
        ("a.json missing.json", "check the path"),
        ("a.json --out a.json", "end the name in .md, .csv or .html"),
        ("a.json --out a.json/r.md", "is not a folder"),
    ],
)
def test_bad_input_writes_nothing(enter, call, folder, arguments, message):
    enter("a.json", "a")
    (folder / "empty").mkdir()
    status, out, err = call(f"bench report --out r.csv {arguments}")
    assert (status, out, (folder / "r.csv").exists()) == (2, "", False)
    assert message in err


def test_baselines_and_namesakes(enter, printed, call, folder, shorten, monkeypatch):
    monkeypatch.setattr(sources, "BASELINES", folder / "shipped")
    shorten("tiers", 50)
    for file in "a.json", "x/b.json", "y/b.json":
        enter(file, "greedy")
    assert "reference-v1 has no baselines" in call("bench report a.json --baselines")[2]
    for suite in "reference", "tiers", "gsrc":
        enter(f"shipped/{suite}/greedy.json.gz", "greedy", [None], suite)
    report = printed("bench report a.json x y --baselines --json")
    labels = [f"greedy ({end})" for end in ("a.json", "x/b.json", "y/b.json", "baseline")]
    assert (len(report["suites"]), [label for _, label in ranking(report)]) == (1, labels)
    report = printed("bench report --baselines --json")
    assert [board["suite"] for board in report["suites"]] == ["reference", "tiers"]


def test_a_result_on_one_tier_ranks_only_among_those_of_its_tier(enter, printed, shorten):
    shorten("tiers", 25)
    enter("hard.json", "mine", suite="tiers:hard")
    enter("others/hard.json", "rival", ["random"], suite="tiers:hard")
    enter("others/whole.json", "whole", suite="tiers")
    whole, hard = printed("bench report hard.json others --baselines --json")["suites"]
    assert (whole["tier"], hard["tier"]) == (None, "hard")
    on_whole, on_hard = ({one["agent"]: one for one in b["results"]} for b in (whole, hard))
    assert on_whole.keys() ^ on_hard.keys() == {"mine", "rival", "whole"}
    assert {one["cases"] for one in hard["results"]} == {4}
    assert on_hard["anneal"]["iqm"] == on_whole["anneal"]["parts"]["hard"]["iqm"]
    assert on_hard["mine"]["iqm"] == on_whole["whole"]["parts"]["hard"]["iqm"]


def test_the_readers_row_is_marked(enter, printed, folder):
    enter("all/a.json", "theirs")
    enter("all/b.json", "mine", ["random"])
    command = "bench report all/b.json all --out r.csv --out r.html --out r.md"
    results = printed(f"{command} --json")["suites"][0]["results"]
    assert [(one["label"], one["own"]) for one in results] == [("theirs", False), ("mine", True)]
    assert [row["own"] for row in rows_of(folder / "r.csv")] == ["no", "yes"]
    page = (folder / "r.html").read_text()
    for text in (printed("bench report all all/b.json"), page, (folder / "r.md").read_text()):
        assert set(re.findall(r"(\w+) \(yours\)", text)) == {"mine"}
    assert re.findall(r'<tr class="own">.*?>([a-z]+) \(', page) == ["mine", "mine"]


def test_published_figures_need_no_result(printed, folder):
    command = "bench report --suite maskplace --out r.csv --out r.html --out r.md"
    (board,) = printed(f"{command} --json")["suites"]
    rows = {one["name"]: one for one in board["published"]}
    assert (board["results"], rows["WireMask-EA (1k)"]["values"]["maskplace:adaptec1"]) == (
        [],
        615e3,
    )
    at_224 = [one["values"] for one in rows.values() if "224" in one["protocol"]]
    for problem in suite_named("maskplace-v1").problems:
        assert min(values[problem.name] for values in at_224) == round(problem.best, -3)
    assert {row["status"] for row in rows_of(folder / "r.csv")} == {"published"}
    for text in (
        printed("bench report --suite maskplace"),
        *(p.read_text() for p in folder.iterdir()),
    ):
        assert all(word in text for word in ("WireMask-EA", "LinkPlace-release", "Protocol: "))


def test_a_suite_may_rank_by_a_weighted_cost(enter, printed, folder, monkeypatch):
    weights = {"easy": 1, "medium": 2, "hard": 97}
    overall = Overall("cost", "weighted cost", "cost", lambda p: weights[p.name], 10, is_cost=True)
    scoring = SCORINGS["score"]._replace(quality=lambda score, _: 1 / score, overall=overall)
    monkeypatch.setitem(SCORINGS, "score", scoring)
    monkeypatch.setitem(
        PUBLISHED, "reference", [Published("winner", "a table", "hidden", {}, 1.0845)]
    )
    enter("a.json", "loses easy", [None, "greedy", "greedy"])
    enter("b.json", "poor", ["random"])
    first, second = printed("bench report . --out r.csv --out r.html --json")["suites"][0][
        "results"
    ]
    _, *others = suite_named("reference").problems
    costs = [weights[p.name] / fe.grade(p.design, placed(p, "greedy")).score for p in others]
    assert (first["agent"], first["cost"]) == ("loses easy", pytest.approx((10 + sum(costs)) / 100))
    assert first["cost"] < second["cost"]
    assert float(rows_of(folder / "r.csv")[-1]["cost"]) == 1.0845
    assert re.search(r"published +weighted cost\n.*\nwinner +1.0845\n", printed("bench report ."))
    assert interval([[1.0, 3.0]], [1, 1]) == (1, 3)
    assert interval([[1.0] * 10 + [3.0] * 10], [1] * 10 + [1e9] * 10) == pytest.approx((3, 3))


def test_marks(enter, printed):
    enter("a.json", "fair", each={"seconds": 5.2, "assists": 0}, budget=Budget(seconds=5.0))
    enter("b.json", "rich", budget=Budget(seconds=60.0))
    enter("c.json", "slow", each={"seconds": 6.0})
    enter("d.json", "helped", each={"assists": 2}, source="games")
    out = printed("bench report .")
    assert "fair †" not in out
    assert "rich †: a budget of 60 s" in out
    assert "slow †: 3 case(s) took more than 5 s, up to 6.0 s" in out
    assert "helped †: human games with 6 assist(s)" in out


def test_published_figures_stand_apart(printed, folder, data, monkeypatch):
    monkeypatch.setenv("FLOORPLAN_DATA", str(data))
    suite = suite_named("mcnc")
    files = {p: f"{p.name}/{p.name[5:].removesuffix('-course')}.rpt" for p in suite.problems}
    cases = [
        graded_entry(case, suite, fe.load_placement(files[case.problem], case.problem.design))
        for case in suite.cases.values()
    ]
    write_result(result_of(suite, agent="theirs", cases=cases), folder / "a.json")
    out = printed("bench report a.json --out r.csv")
    assert out.index("Published HPWL, not ranked") < out.index("Sequence pair")
    assert "mirkat1206/Sequence-Pair-Floorplanner" in out
    ranked, published = rows_of(folder / "r.csv")
    assert (ranked["rank"], published["rank"], published["status"]) == ("1", "", "published")
    for problem in suite.problems:
        column = f"hpwl {problem.name}"
        assert float(ranked[column]) == float(published[column])


def test_the_supplied_ariane_is_as_its_header_states(data):
    (course,), (ariane,) = PUBLISHED["gsrc"], PUBLISHED["proxy"]
    header = (data / "ct/ariane133_ng45/legalized.plc").read_text()
    terms = {name: float(cost) for name, cost in re.findall(r"# (\w+) cost : ([\d.]+)", header)}
    total = terms["Wirelength"] + (terms["Density"] + terms["Congestion"]) / 2
    assert ariane.values == {"ct:ariane133": pytest.approx(total, abs=1e-4)}
    assert list(course.values) == [problem.name for problem in suite_named("gsrc").problems]


NAMES = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)> &amp;',
    "a | b \\| [c](d) ![e](f) *g* `h` ~~i~~ _j_",
    "# [bold red]one",
    "1. www.example.com http://example.com",
    "=1+1",
    "+1",
    "-1",
    "@SUM(A1)",
    " =2,3",
]
CONTROLS = ["\t=3", "\r=4", "\x1b[2J\x1b]0;x\x07", "a\nb\u202e\x9b"]


@pytest.fixture
def awkward(enter):
    for number, name in enumerate(NAMES + CONTROLS):
        enter(f"{number}.json", name, ["greedy", None, None], budget=Budget(seconds=9.0))
    edit(enter("=<b>\x1b.json", "rejected"), lambda d: d["cases"][0].update(design="<i>|\x1b"))
    return [name.strip() for name in NAMES] + [ascii(name)[1:-1] for name in CONTROLS]


def test_names_stay_text_in_the_terminal(awkward, call):
    status, out, _ = call("bench report .")
    assert status == 1
    assert out.replace("\n", "").isprintable()
    assert all(f"{name} † " in out for name in awkward)


def test_names_stay_text_in_markdown(awkward, call, folder):
    call("bench report . --out r.md")
    text = (folder / "r.md").read_text()
    page = Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))
    tags = {"h1", "h2", "h3", "p", "table", "thead", "tbody", "tr", "th", "td"}
    assert ({tag for tag, _ in page.tags}, len(page.all("h1"))) == (tags, 1)
    assert {f"{name} †" for name in awkward} | {"=<b>\\x1b.json"} <= set(page.texts)
    assert not re.search(r"www\.|http://", text)


def test_names_stay_text_in_a_spreadsheet(awkward, call, folder):
    call("bench report . --out r.csv")
    *rows, rejected = rows_of(folder / "r.csv")
    assert {row["agent"].removeprefix("'") for row in rows} == set(awkward)
    cells = [cell for row in [*rows, rejected] for cell in row.values()]
    assert not [cell for cell in cells if cell.lstrip(" ").startswith(tuple("=+-@\t\r"))]
    assert {(row["legal"], float(row["legal_rate"])) for row in rows} == {("1", 1 / 3)}


def test_a_negative_number_stays_a_number(enter, printed, folder, monkeypatch):
    monkeypatch.setattr("floorplan_bench.report.figures.value_of", lambda *_: 1.0)
    enter("a.json", "record")
    printed("bench report a.json --out r.csv")
    assert float(rows_of(folder / "r.csv")[0]["gap"]) < 0


def test_names_stay_text_on_a_page_that_stands_alone(awkward, call, folder):
    call("bench report . --out r.html")
    text = (folder / "r.html").read_text()
    page = Page(text)
    assert {f"{name} †" for name in awkward} | {"=<b>\\x1b.json"} <= set(page.texts)
    assert not {"script", "link", "i"} & {tag for tag, _ in page.tags}
    assert not [key for _, own in page.tags for key in own if key.startswith("on")]
    assert all(own["src"].startswith("data:image/png;") for own in page.all("img"))
    assert not re.search(r"url\(|@import|\x1b|\u202e", text)
    assert len(page.all("img")) == pictures.MOST_RESULTS


def test_the_page_plots_and_draws_each_result(enter, printed, folder):
    enter("a.json", "good", each={"seconds": 1.0})
    enter("b.json", "poor", ["random"], each={"seconds": 0.01})
    enter("c.json", "illegal", ["heap"], each={"seconds": 0.1})
    enter("d.json", "untimed", [None], each={"seconds": None})
    printed("bench report . --out r.html")
    page = Page((folder / "r.html").read_text())
    illegal, poor, good = [(float(c["cx"][:-1]), float(c["cy"])) for c in page.all("circle")]
    assert illegal[0] == pytest.approx((good[0] + poor[0]) / 2)
    assert good[1] < poor[1] < illegal[1]
    means = [float(own["x1"][:-1]) for own in page.all("line") if own["class"] == "mean"]
    assert means[0] > means[1] > means[2] == means[3]
    images = [b64decode(own["src"].partition(",")[2]) for own in page.all("img")]
    assert len(set(images)) == 9
    colours = [Image.open(io.BytesIO(image)).convert("RGB").getcolors() for image in images[:3]]
    assert [any(r > 2 * g for _, (r, g, _) in own) for own in colours] == [False, False, True]


@pytest.mark.parametrize("values", [[0], [1], [0.9, 0.9001], [0, 1.3], [0.6031, 0.9043]])
def test_axes_hold_their_values(values):
    for axis in plots.linear_axis(values), plots.log_axis(values):
        assert all(-1e-9 <= axis.share(value) <= 1 + 1e-9 for value in values)
        assert 2 <= len(set(axis.labels)) == len(axis.ticks) <= 7


def test_a_page_needs_no_extra(enter, folder):
    enter("a.json", "a")
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['matplotlib', 'torch', 'distributed']));"
        "from floorplan_cli import main; assert 'numba' not in sys.modules; main()"
    )
    command = [sys.executable, "-c", code, "bench", "report", "a.json", "--out", "r.html"]
    subprocess.run(command, check=True, capture_output=True)
    assert len(Page((folder / "r.html").read_text()).all("img")) == 3
