"""The annealer: its results by the grader, its budgets, and its refusals."""

import json
import signal
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents import Interrupted, evaluate
from floorplan_agents.anneal import AnnealPlacer
from floorplan_agents.anneal.budget import ChainBudget
from floorplan_agents.anneal.lattice import chain, drafts, initial, schedule, search
from floorplan_agents.anneal.lattice.kernels import space
from floorplan_agents.anneal.lattice.kernels.lattice_records import Span
from floorplan_agents.anneal.lattice.kernels.rounds import run_rounds
from floorplan_agents.anneal.lattice.model import LatticeModel
from floorplan_env.measures import METRICS
from floorplan_env.planted import planted_placement
from support.designs import bounded_design, random_design
from support.paths import COMMAND

OBJECTIVES = ["score", "hpwl", "area"]


def loss_of(result, objective):
    return result.violations, METRICS[objective].loss(getattr(result, objective))


def anneal(design, objective="hpwl", moves=30_000, threads=1, **options):
    return AnnealPlacer(moves=moves, threads=threads).place(design, objective=objective, **options)


def graded(design, *arguments, **options):
    return fe.grade(design, anneal(design, *arguments, **options))


def whole_model(design, objective):
    moving = {macro.name for macro in design.macros if not macro.fixed}
    return LatticeModel(fe.Placement(design, {}), moving, objective)


def run_chain(model, rounds, seed=0):
    one = chain.LatticeChain(model, np.random.default_rng(seed))
    one.begin((model.scale["outline_x"], model.scale["outline_y"]), 0.5)
    for stage in (schedule.ELASTIC.cool, schedule.QUENCH):
        one.run(stage, Span(0.0, 1.0, rounds))
    return one


@pytest.mark.parametrize(("draw", "least"), [(random_design, 110), (bounded_design, 70)])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_what_the_kernel_calls_legal_has_the_graders_value(objective, draw, least):
    legal = 0
    for seed in range(150):
        design = draw(np.random.default_rng(seed))
        model = whole_model(design, objective)
        one = run_chain(model, 100)
        if one.status["least_overlap"] == 0:
            result = fe.grade(design, model.placement(one.state.best))
            assert loss_of(result, objective) == (
                0,
                pytest.approx(one.status["best_loss"], 1e-5, 1e-4),
            )
            legal += 1
    assert legal > least


@pytest.mark.parametrize("seed", range(18))
def test_uncompiled_kernels_stay_in_bounds(seed, monkeypatch):
    """As plain Python, an index past an array's end raises."""
    design = (random_design if seed < 12 else bounded_design)(np.random.default_rng(seed))
    if seed == 0:
        design = fe.load_design("expert:1:70")
        for module in (chain, space):
            monkeypatch.setattr(module, "UNSORTED_TILES", 1)
    model = whole_model(design, OBJECTIVES[seed % 3])
    monkeypatch.setattr(chain, "_kernel", run_rounds)
    with np.errstate(over="ignore"):
        bodies = run_chain(model, 1 if seed == 0 else 4).state.bodies
    reasons = fe.grade(design, model.placement(bodies)).reasons
    priced = "overlaps", "blockage", "fence"
    assert [reason for reason in reasons if not any(word in reason for word in priced)] == []


def test_the_search_for_neighbours_misses_no_overlap():
    design = fe.load_design("expert:1:700")
    one = chain.LatticeChain(model := whole_model(design, "hpwl"), np.random.default_rng(0))
    one.begin((model.scale["outline_x"], model.scale["outline_y"]), 0.5)
    one.run(schedule.FIXED.cool, Span(0.0, 0.1, 5))
    boxes = np.array(one.state.bodies[["left", "bottom", "right", "top"]].tolist())
    sides = np.minimum(boxes[:, None, 2:], boxes[:, 2:]) - np.maximum(
        boxes[:, None, :2], boxes[:, :2]
    )
    overlap = np.triu(sides.clip(0).prod(axis=2), 1).sum()
    assert one.status["overlap"] * model.scale["macro_area"] == pytest.approx(overlap)
    assert overlap > 0


def test_it_is_legal_wherever_greedy_is_and_nearly_always_better():
    met = Counter()
    for seed in range(90):
        design, objective = random_design(np.random.default_rng(seed)), OBJECTIVES[seed % 2]
        try:
            ours = loss_of(graded(design, objective, 100_000), objective)
        except fe.FloorplanError as error:
            met["refused"] += "need an area" in str(error)
            ours = (1, 0)
        greedy = evaluate_or_none(design, objective)
        if greedy is not None and greedy.legal:
            assert ours[0] == 0
            met["worse" if ours[1] > loss_of(greedy, objective)[1] + 1e-2 else "as good"] += 1
    assert met["as good"] > 60
    assert met["worse"] <= 2


def evaluate_or_none(design, objective):
    try:
        return evaluate("greedy", design, objective=objective, grid=24).grades[0]
    except fe.FloorplanError:
        return None


@pytest.mark.parametrize(
    ("task", "moves", "best"), [("easy", 300_000, 0.945125), ("medium", 1_000_000, 0.907202)]
)
def test_it_reaches_the_proven_optima(task, moves, best):
    assert graded(fe.load_design(task), "score", moves).score == pytest.approx(best, abs=1e-6)


def test_it_passes_the_published_best_on_n100(data):
    design = fe.load_design(data / "gsrc/course/n100.hardblocks", dead_space=0.15)
    result = graded(design, moves=1_500_000)
    assert result.legal
    assert result.hpwl < 194_369


def test_it_packs_tightly_for_area(data):
    design = fe.load_design(data / "mcnc/course/ami33.block")
    result = graded(design, "area", 1_000_000)
    assert result.legal
    assert result.area < 1.06 * design.macro_area


@pytest.mark.filterwarnings("ignore::floorplan_env.FloorplanWarning")
def test_giants_among_soft_blocks_end_legal(data):
    assert graded(fe.load_design(data / "bookshelf/hbplus/ibm01/ibm01.blocks"), moves=700_000).legal


def test_it_flips_a_pin_towards_its_terminal():
    net = fe.Net([fe.Pin("ram", 1.5, 0.5), fe.Pin("pad")])
    macro = fe.Macro("ram", 4, 2, orientations=("N", "FN", "FS", "S"))
    design = fe.Design("flip", fe.Die(10, 10), [macro], [net], [fe.Terminal("pad", -1e6, 0)])
    assert anneal(design).macros["ram"] == fe.Position(0, 0, "S")


def test_it_reshapes_soft_blocks_to_fit():
    macros = [fe.Macro.soft(name, 30, (0.1, 10)) for name in "abc"]
    design = fe.Design("strip", fe.Die(32, 3), macros)
    assert graded(design).legal


def test_exact_fits_in_decimal_units():
    macros = [fe.Macro(f"m{i}", width, 0.7) for i, width in enumerate([0.1, 0.2, 0.3, 0.7])]
    design = fe.Design("full", fe.Die(1.3, 0.7), macros)
    placement = anneal(design)
    assert fe.grade(design, placement).legal
    assert all(at.x == round(at.x, 1) for at in placement.macros.values())


@pytest.mark.parametrize(("x", "y", "best"), [(90, 3, 0.880895), (80, 80, None), (3, 90, 0.880895)])
def test_a_far_terminal_can_outweigh_the_area(x, y, best):
    net = fe.Net([fe.Pin("a"), fe.Pin("t")])
    design = fe.Design(
        "far", fe.Die(100, 100), [fe.Macro("a", 6, 2)], [net], [fe.Terminal("t", x, y)]
    )
    best = best or evaluate("greedy", design).mean_score
    assert graded(design, "score", 300_000).score > best - 0.003


@pytest.mark.parametrize("unit", [1, 100_000, 7_654_321])
def test_an_exact_fit_in_any_whole_unit(unit):
    sizes = [(21, 9), (9, 21), (21, 9), (9, 21), (12, 12)]
    macros = [fe.Macro(f"m{i}", w * unit, h * unit) for i, (w, h) in enumerate(sizes)]
    design = fe.Design("pinwheel", fe.Die(30 * unit, 30 * unit), macros)
    placement = anneal(design, moves=100_000)
    assert fe.grade(design, placement).legal
    assert all(at.x % unit == at.y % unit == 0 for at in placement.macros.values())


@pytest.mark.parametrize("die", [(100_000, 8), (8, 1_000)])
def test_a_thin_die_is_packed_from_its_end(die):
    design = fe.Design("thin", fe.Die(*die), fe.load_design("hard").macros)
    assert graded(design, "area", 300_000).area <= 1.1 * design.macro_area


def test_blockages_count_once_where_they_overlap():
    def area(copies):
        blockages = [fe.Blockage(0, 0, 10, 10)] * copies
        return graded(replace(fe.load_design("hard"), blockages=blockages), "area", 500_000).area

    assert max(area(1), area(20)) <= 1.04 * (290 + 100)


def test_clusters_are_placed_too(samples):
    assert graded(fe.load_design(samples / "design-v1.json")).legal


@pytest.mark.parametrize("threads", [1, 2])
def test_a_seed_and_a_move_count_give_one_result(threads):
    design = fe.load_design("expert:1")
    first, again, other = (anneal(design, "score", threads=threads, seed=s) for s in (1, 1, 2))
    assert first == again != other


def test_more_chains_are_never_worse():
    design = fe.load_design("expert:1")
    gains = [graded(design, seed=s).hpwl - graded(design, seed=s, threads=3).hpwl for s in range(4)]
    assert min(gains) >= 0 < max(gains)


def test_the_move_budget_is_kept(monkeypatch):
    spent = []
    monkeypatch.setattr(ChainBudget, "spend", recording(ChainBudget.spend, spent))
    anneal(fe.load_design("hard"), "score", 500_000)
    assert sum(spent) == pytest.approx(500_000, rel=0.002)


def recording(spend, spent):
    return lambda self, moves, since: (spent.append(moves), spend(self, moves, since))


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_start_is_never_made_worse(objective):
    design = fe.load_design("expert:2")
    start = planted_placement(design)
    assert graded(design, objective, start=start) == fe.grade(design, start)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_subset_finds_its_way_back_among_the_rest(objective):
    design = fe.load_design("expert:2")
    planted = planted_placement(design)
    names = [macro.name for macro in design.macros[:4]]
    start = fe.Placement(design, {**planted.macros, **dict.fromkeys(names, fe.Position(3, 3))})
    placement = anneal(design, objective, 300_000, start=start, movable=names)
    assert all(placement.macros[k] == at for k, at in planted.macros.items() if k not in names)
    expected = loss_of(fe.grade(design, planted), objective)
    assert loss_of(fe.grade(design, placement), objective) == expected


def test_a_start_is_refined_rather_than_forgotten():
    design = fe.load_design("expert:3:100")
    planted = planted_placement(design)
    start = fe.Placement(design, {k: replace(at, x=at.x + 1) for k, at in planted.macros.items()})
    start = fe.Placement(design, {**start.macros, design.macros[0].name: fe.Position(5, 5)})
    warm = graded(design, moves=100_000, start=start)
    assert warm.legal
    assert warm.hpwl < 0.85 * graded(design, moves=100_000).hpwl


def test_ctrl_c_carries_a_legal_placement():
    def interrupt(share, note):
        raise KeyboardInterrupt

    design = fe.load_design("expert:1:100")
    with pytest.raises(Interrupted) as interruption:
        AnnealPlacer(progress=interrupt).place(design, seconds=600)
    assert fe.grade(design, interruption.value.placement).legal


def test_ctrl_c_writes_the_best_so_far(printed):
    command = [*COMMAND, "place", "expert:1", "--seconds", "600", "--out", "p.json", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if b"placing" in line)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert (process.returncode, b"Interrupted" in err) == (0, True)
    assert json.loads(out) == printed("score expert:1 p.json --json")


def pair(side, **options):
    return fe.Design("pair", fe.Die(10, 10), [fe.Macro(n, side, side) for n in "ab"], **options)


@pytest.mark.parametrize(
    ("design", "options", "message"),
    [
        (pair(8), {}, "need an area of 128, and the die .10 x 10. has 100 free"),
        (pair(11), {}, "'a' .11 x 11. does not fit the die"),
        (pair(6, blockages=[fe.Blockage(-5, 0, 8, 10)] * 2), {}, "has 70 free"),
        (fe.Design("s", fe.Die(99, 3), [fe.Macro.soft("a", 40, (1, 2))]), {}, "does not fit"),
        (pair(2), {"movable": ["A"]}, "did you mean 'a'"),
        (pair(2), {"movable": ["a"]}, "'b' may not move, and has no position"),
        (pair(2), {"movable": "ab"}, "give a list"),
        (pair(2), {"start": {}}, "give Placement"),
        (pair(2), {"seconds": 1}, "both seconds and moves"),
        (pair(2), {"objective": "power"}, "choose from score, hpwl, area"),
        (pair(2), {"moves": 0}, "moves is 0"),
    ],
)
def test_refusals(design, options, message):
    with pytest.raises(fe.FloorplanError, match=message):
        anneal(design, **options)


def test_with_nothing_legal_the_best_is_written_and_the_status_is_1(call):
    fe.save_design(pair(6), "pair.json")
    status, out, err = call("place pair.json --moves 9000 --out p.json --json")
    assert (status, json.loads(out)["violations"]) == (1, 1)
    assert "violation: " in err
    assert call("score pair.json p.json --json")[:2] == (1, out)


def test_commands_refine_repair_and_report_gaps(printed, call):
    first = printed("place expert:4 --agent greedy --json")
    assert first["gap"] == pytest.approx(first["optimal_score"] - first["score"])
    summary = printed("eval expert --agent anneal --moves 50000 --episodes 1 --seed 4 --json")
    assert 0 <= summary["mean_gap"] == pytest.approx(first["optimal_score"] - summary["mean_score"])

    loose = printed("place hard --agent random --out 1.json --json")
    assert "gap" not in loose
    assert printed("compact hard 1.json --json")["area"] < loose["area"] / 2
    refined = printed(
        "place hard --start 1.json --only A --only B --moves 9000 --out 2.json --json"
    )
    assert refined["score"] > loose["score"]
    before, after = (json.loads(Path(name).read_text())["macros"] for name in ("1.json", "2.json"))
    assert {row["name"] for row in after if row not in before} == {"A", "B"}

    after[0] |= {"x": after[1]["x"], "y": after[1]["y"]}
    Path("3.json").write_text(
        json.dumps({"format": "floorplan-placement", "version": 1, "macros": after})
    )
    assert call("compact hard 3.json")[0] == 2
    repaired = printed("legalise hard 3.json --json")
    assert (repaired["legal"], repaired["movement"] >= repaired["moved"] > 0) == (True, True)
    assert "takes no moves" in call("place hard --agent greedy --moves 5")[2]


def test_drafts_give_shorter_wires_for_the_same_moves(monkeypatch):
    design = fe.load_design("expert:1:150")
    drafted = anneal(design, moves=150_000)
    assert drafted == anneal(design, moves=150_000)
    assert fe.grade(design, drafted).legal
    monkeypatch.setattr(drafts, "FEWEST_MACROS", 151)
    assert fe.grade(design, drafted).hpwl < 0.85 * graded(design, moves=150_000).hpwl


@pytest.mark.parametrize("draw", [random_design, bounded_design])
def test_drafts_end_legal_where_annealing_alone_does(draw, monkeypatch):
    monkeypatch.setattr(drafts, "MOST_ITERATIONS", 300)
    monkeypatch.setattr(drafts, "MOST_OBSTACLES", 100)
    monkeypatch.setattr(drafts, "FEWEST_MACROS", 1)
    compared = 0
    for seed in range(40):
        design = draw(np.random.default_rng(seed))
        model = whole_model(design, "hpwl")
        if drafts.suits_drafts(model) and run_chain(model, 100).status["least_overlap"] == 0:
            assert graded(design, moves=10_000).legal
            compared += 1
    assert compared >= 10


def test_after_a_draft_that_jams_the_rest_of_the_budget_starts_afresh(monkeypatch):
    def cycle(self, stages, *arguments):
        schedules.append(stages)
        if stages is not schedule.DRAFTED:
            usual(self, stages, *arguments)

    schedules = []
    usual = search.LatticeSearch._cycle
    monkeypatch.setattr(search.LatticeSearch, "_cycle", cycle)
    assert graded(fe.load_design("expert:1:60"), moves=450_000).legal
    assert [one is schedule.DRAFTED for one in schedules[:2]] == [True, False]


def test_ctrl_c_in_a_draft_carries_a_legal_placement(monkeypatch):
    def stopping(self, random, budget, share, stop):
        stop.set()
        return usual(self, random, budget, share, stop)

    usual = drafts.DraftMaker.bodies
    monkeypatch.setattr(drafts.DraftMaker, "bodies", stopping)
    design = fe.load_design("chip:7:60")
    with pytest.raises(Interrupted) as interruption:
        anneal(design, moves=10**12)
    assert fe.grade(design, interruption.value.placement).legal


def test_a_large_design_starts_in_order(monkeypatch):
    monkeypatch.setattr(drafts, "FEWEST_MACROS", 1_000)
    design = fe.load_design("expert:1:600")
    ordered = graded(design, moves=400_000)
    monkeypatch.setattr(initial, "LARGE", 1_000)
    assert ordered.legal
    assert ordered.hpwl < 0.6 * graded(design, moves=400_000).hpwl
