"""The exact placer's proofs and bounds, against enumeration."""

import itertools
import json
import sys
from dataclasses import replace

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents import Interrupted, Placer
from floorplan_agents.exact import ExactPlacer
from floorplan_agents.repair import legalise
from support.naive import TURNS, is_astray, padded

OBJECTIVES = ["score", "hpwl", "area"]


def tiny_design(rng):
    """Three macros on a few pitches. Half the designs have nothing that breaks a symmetry."""
    pitch, plain, whole = rng.choice([1, 1, 0.35, 2]), rng.random() < 0.5, rng.random() < 0.6

    def length(low, high):
        return pitch * (
            rng.integers(low, high + 1) if whole else rng.integers(4 * low, 4 * high) / 4
        )

    def turns():
        return [o for o in TURNS if rng.random() < 0.4] or ["E"]

    width, height = length(4, 5), length(3, 5)
    macros = [
        fe.Macro(name, length(1, 3), length(1, 3), list(TURNS) if rng.random() < 0.7 else turns())
        for name in "abc"
    ]
    terminals, blockages = [], []
    if not plain:
        far = rng.choice([5, 40])  # far terminals take R_hpwl to its clamp
        terminals = [fe.Terminal(f"t{i}", length(-2, far), length(-2, 5)) for i in range(2)]
        if rng.random() < 0.5:
            at = fe.Position(length(-1, 4), length(-1, 4), turns()[0])
            macros.insert(1, fe.Macro("pll", length(1, 2), length(1, 2), fixed=at))
        if rng.random() < 0.5:
            blockages = [fe.Blockage(length(-1, 4), length(-1, 4), length(1, 2), length(1, 2))]
    names = [node.name for node in macros + terminals]

    def pin():
        offset = rng.integers(-4, 5, 2) / 4 if rng.random() < 0.4 else (0, 0)
        return fe.Pin(str(rng.choice(names)), *offset, relative=rng.random() < 0.3)

    nets = [
        fe.Net([pin() for _ in range(rng.integers(1, 5))], rng.choice([0, 0.5, 1, 1, 3]))
        for _ in range(rng.integers(6))
    ]
    nets += nets[: rng.integers(2)]
    return fe.Design("tiny", fe.Die(width, height), macros, nets, terminals, blockages, pitch=pitch)


def tiny_bounded_design(rng):
    """The same with halos, even or not, and sometimes a fence."""
    design = tiny_design(rng)
    pitch, even = design.pitch, rng.random() < 0.3
    rectangles = [
        np.array([*rng.integers(0, 5, 2), *rng.integers(4, 9, 2)]) * pitch / 2 for _ in "ab"
    ]
    fences = [fe.Fence("f", rectangles, rng.random() < 0.3)] if rng.random() < 0.5 else []
    macros = [
        replace(
            macro,
            width=macro.width / 2,
            halo=pitch / 2 if even else (rng.choice([0, 0, 0.3, 0.7, 1], 4) * pitch).tolist(),
            fence="f" if fences and rng.random() < 0.5 else None,
        )
        for macro in design.macros
    ]
    return replace(design, macros=macros, fences=fences)


def optima(design):
    """The best score, HPWL and area of all legal placements, or None. Each macro is an axis."""
    die, pitch, gap = design.die, design.pitch, design.tolerance
    movable = [macro for macro in design.macros if not macro.fixed]
    boxes, halos = {}, {}
    spots = {t.name: (t.x, t.y, 0, 0, np.eye(2)) for t in design.terminals}
    for macro in design.macros:
        cells = itertools.product(np.arange(6) * pitch, np.arange(6) * pitch, macro.orientations)
        rows = []
        for x, y, turn in [(at.x, at.y, at.orientation)] if (at := macro.fixed) else cells:
            matrix = np.array([TURNS[turn](1, 0), TURNS[turn](0, 1)]).T
            w, h = abs(matrix) @ (macro.width, macro.height)
            box = x, y, x + w, y + h
            on_die = x + w <= die.width + gap and y + h <= die.height + gap
            if at or (on_die and not is_astray(design, macro, box, gap)):
                rows.append((*box, *matrix.ravel(), *padded(macro, (x, y, turn))))
        shape = [-1 if other is macro else 1 for other in movable]
        x, y, right, top, *rest = (c.reshape(shape) for c in np.array(rows).reshape(-1, 12).T)
        boxes[macro.name], matrix, halos[macro.name] = (x, y, right, top), rest[:4], rest[4:]
        spots[macro.name] = (x + right) / 2, (y + top) / 2, macro.width, macro.height, matrix

    own, grown = ([table.pop(macro.name) for macro in movable] for table in (boxes, halos))
    walls = [(b.x, b.y, b.x + b.width, b.y + b.height) for b in design.blockages]
    pairs = [*itertools.combinations(grown, 2), *itertools.product(grown, halos.values())]
    legal = np.ones(np.broadcast_shapes(*(box[0].shape for box in own)), bool)
    for a, b in [*pairs, *itertools.product(own, walls)]:
        across, up = (np.minimum(a[k + 2], b[k + 2]) - np.maximum(a[k], b[k]) for k in (0, 1))
        legal &= np.minimum(across, up) <= gap
    if not legal.any():
        return None

    def extreme(reduce, arrays):
        return reduce([np.broadcast_to(array, legal.shape)[legal] for array in arrays], axis=0)

    hpwl = np.zeros(legal.sum())
    for net in design.nets:
        points = []
        for pin in net.pins:
            x, y, width, height, matrix = spots[pin.node]
            a, b = (pin.dx * width, pin.dy * height) if pin.relative else (pin.dx, pin.dy)
            xa, xb, ya, yb = matrix if isinstance(matrix, list) else matrix.ravel()
            points.append((x + xa * a + xb * b, y + ya * a + yb * b))
        hpwl += net.weight * sum(extreme(np.ptp, axis) for axis in zip(*points, strict=True))
    area = extreme(np.max, [box[2] for box in own]) * extreme(np.max, [box[3] for box in own])
    filled = sum(macro.area for macro in movable)
    r_area = 0.2 + 0.48 * filled / area + 0.32 * (1 - area / (die.width * die.height))
    r_hpwl = np.maximum(0, 1 - hpwl / design.hpwl_scale) if design.hpwl_scale else 1
    score = 0.5 + 0.25 * r_hpwl + 0.25 * r_area
    return {"score": score.max(), "hpwl": hpwl.min(), "area": area.min()}


def solved(design, objective="score", seconds=120, **options):
    placer = ExactPlacer(**options)
    placement = placer.place(design, objective=objective, seconds=seconds, seed=0)
    assert placement.design is design
    return fe.grade(design, placement), json.loads(json.dumps(placer.report, allow_nan=False))


def from_nothing(design, objective, seconds, seed):
    """A poor start, which leaves the optimum to the branch and bound."""
    return fe.Placement(design, {})


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("draw", [tiny_design, tiny_bounded_design])
def test_proofs_agree_with_enumeration(draw, seed):
    design = draw(np.random.default_rng(seed))
    best = optima(design)
    for objective in OBJECTIVES if seed < 1 else [OBJECTIVES[seed % 3]]:
        if best is None:
            with pytest.raises(fe.FloorplanError, match="no legal placement exists"):
                solved(design, objective)
            continue
        result, report = solved(design, objective, start=from_nothing)
        assert (result.legal, report["proven"], report["pitch"]) == (True, True, design.pitch)
        figures = getattr(result, objective), report["value"], report["bound"]
        assert figures == pytest.approx([best[objective]] * 3, abs=1e-9)


@pytest.mark.parametrize("seed", range(2))
def test_bounds_hold_for_numbers_that_are_no_fractions(seed):
    rng = np.random.default_rng(seed)
    design = tiny_design(rng)
    macros = [replace(m, width=m.width * rng.uniform(0.6, 0.9)) for m in design.macros]
    nets = [replace(net, weight=rng.random()) for net in design.nets]
    design = replace(design, macros=macros, nets=nets)
    for objective, best in optima(design).items():
        result, report = solved(design, objective, start=from_nothing)
        slack = (best - report["bound"]) * (-1 if objective == "score" else 1)
        assert -1e-12 <= slack < 1e-3 * max(1, best)
        assert getattr(result, objective) == pytest.approx(best, rel=1e-3)
        assert report["proven"] == (report["value"] == pytest.approx(report["bound"], rel=1e-9))


@pytest.mark.parametrize(("task", "best"), [("easy", 0.945125), ("medium", 0.907202)])
def test_the_reference_tasks_are_proven(task, best):
    result, report = solved(fe.load_design(task))
    assert report["proven"]
    assert round(result.score, 6) == round(report["bound"], 6) == best


def test_a_net_on_many_macros():
    macros = [fe.Macro(f"m{i}", 1, 1) for i in range(7)]
    net = fe.Net([fe.Pin(node) for node in ["t", *(macro.name for macro in macros)]])
    design = fe.Design("star", fe.Die(4, 2), macros, [net], [fe.Terminal("t", 9, 1)], pitch=1)
    result, report = solved(design, "hpwl")
    assert (result.hpwl, report["bound"]) == (9.5, 9.5)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_spent_budget_gives_a_placement_and_an_honest_bound(objective):
    result, report = solved(fe.load_design("medium"), objective, seconds=1e-9)
    assert result.legal
    assert not report["proven"]
    assert report["bound"] == pytest.approx(
        {"score": 0.98969, "hpwl": 0, "area": 116}[objective], 1e-5
    )


def test_a_spent_budget_with_nothing_legal_gives_an_illegal_placement():
    design = fe.Design("five", fe.Die(11, 11), [fe.Macro(name, 4, 4) for name in "abcde"], pitch=1)
    result, report = solved(design, seconds=1e-9)
    assert (result.legal, report["proven"], report["value"]) == (False, False, None)
    with pytest.raises(fe.FloorplanError, match="no legal placement exists on a pitch of 1"):
        solved(design)


def test_ctrl_c_keeps_the_start_and_the_bound_so_far():
    design, heard, asked = fe.load_design("hard"), [], []
    heap = fe.Placement(design, {m.name: fe.Position(0, 0) for m in design.macros})

    def start(*arguments):
        asked.append(arguments)
        return heap

    def progress(share, note):
        heard.append((share, note))
        if len(heard) == 30:
            raise KeyboardInterrupt

    placer = ExactPlacer(start=start, progress=progress)
    with pytest.raises(Interrupted) as interruption:
        placer.place(design)
    result, report = fe.grade(design, interruption.value.placement), placer.report
    assert asked == [(design, "score", 1.44, 0)]
    assert (len(heard), report["proven"]) == (30, False)
    assert result.score >= fe.grade(design, legalise(heap)).score
    assert 0.891870 < report["bound"] < 0.94
    assert heard == sorted(heard, key=lambda call: call[0])
    assert heard[-1][1].startswith(f"score {result.score:.6g}, bound 0.9")


@pytest.mark.parametrize(("width", "pitch"), [(3, 1), (2.5, 0.1), (2**0.5, 1e-6)])
def test_a_design_with_no_pitch_is_told_the_pitch_of_its_proof(width, pitch):
    macros = [fe.Macro(name, width, 2, ["N"]) for name in "ab"]
    result, report = solved(fe.Design("free", fe.Die(9, 3), macros), "area")
    assert report["pitch"] == pitch
    assert report["bound"] <= result.area == pytest.approx(4 * width, abs=1e-5)


def test_nothing_to_place():
    design = fe.Design("done", fe.Die(9, 9), [fe.Macro("a", 2, 2, fixed=fe.Position(1, 1))])
    result, report = solved(design)
    assert (report["proven"], report["bound"]) == (True, result.score)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"macros": [fe.Macro(f"m{i}", 1, 1) for i in range(65)]}, "65 movable macros.*anneal"),
        ({"macros": [fe.Macro.soft("a", 4, (0.5, 2))]}, "soft blocks.*anneal"),
        ({"clusters": [fe.Cluster("c", 1, 1)]}, "clusters.*anneal"),
        ({"pitch": 1e-12}, "coarser pitch"),
        ({"macros": [fe.Macro("a", 21, 1)]}, "'a' is larger than the die"),
        ({"macros": [fe.Macro(name, 12, 12) for name in "abc"]}, "proven not to fit"),
    ],
)
def test_refusals(changes, message):
    design = replace(fe.Design("refused", fe.Die(20, 20), [fe.Macro("a", 1, 1)]), **changes)
    with pytest.raises(fe.FloorplanError, match=message):
        solved(design)


def test_bad_arguments():
    design = fe.load_design("easy")
    assert isinstance(ExactPlacer(), Placer)
    for options, message in [
        ({"objective": "power"}, "choose from score, hpwl, area"),
        ({"objective": "proxy"}, "cannot bound the objective 'proxy'.*anneal"),
        ({"objective": "tidy"}, "cannot bound the objective 'tidy'.*anneal"),
        ({"seconds": 0}, "seconds is 0"),
        ({"threads": 0}, "threads is 0"),
        ({"start": lambda *_: None}, "return a Placement"),
    ]:
        with pytest.raises(fe.FloorplanError, match=message):
            solved(design, **options)


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "ortools.sat.python.cp_model", None)
    with pytest.raises(fe.FloorplanError, match=r'pip install "floorplan-env\[exact\]"'):
        ExactPlacer()
