"""Keep-outs that bind only some orientations, in every placer."""

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents import as_placer, load_agent
from floorplan_agents.anneal import AnnealPlacer
from floorplan_agents.anneal.lattice import initial
from floorplan_agents.exact import ExactPlacer
from floorplan_agents.repair import compact, legalise
from support import turning

INSTANT = 1e-9  # seconds


@pytest.fixture(autouse=True)
def _constraints(monkeypatch):
    turning.add_constraints(monkeypatch)


@pytest.fixture
def unrepaired(monkeypatch):
    """The legaliser cannot hide what the lattice annealer gets wrong."""
    monkeypatch.setattr("floorplan_agents.anneal.lattice.packing.legalise", None)


def check(placement):
    assert fe.grade(placement.design, placement).reasons == ()
    for name, at in placement.macros.items():
        assert turning.is_obeyed(placement.design, name, at), (name, at)
    return placement


def turned(placement):
    return {name for name, at in placement.macros.items() if at.orientation in turning.TURNED}


def tempting(width=2):
    """Each macro is drawn to where it may not stand, and gets nearest in only one outline."""
    sizes = {"left1": (width, 6), "left2": (5, 3), "top": (6, 2), "flat": (5, 1)}
    pulls = {"left1": (20, 2), "left2": (20, 9), "top": (17, 0), "flat": (0, 15)}
    macros = [fe.Macro(name, *size) for name, size in sizes.items()]
    return turning.pulled_design(macros, (20, 20), pulls)


def crowd():
    random = np.random.default_rng(0)
    names = [f"{kind}{k}" for kind in ("left", "top", "flat", "free") for k in range(6)]
    sizes = random.integers([2, 5], [5, 9], (len(names), 2)).tolist()
    macros = [fe.Macro(name, *size) for name, size in zip(names, sizes, strict=True)]
    pulls = {name: random.uniform(0, 50, 2).tolist() for name in names}
    return turning.pulled_design(macros, (50, 50), pulls)


@pytest.mark.parametrize("width", [2, 2.3])  # the second is off the pitch
@pytest.mark.usefixtures("unrepaired")
def test_the_lattice_annealer_meets_the_proven_optimum(width):
    design = tempting(width)
    solver = ExactPlacer()
    assert turned(check(solver.place(design, objective="hpwl"))) == {"left1", "top"}
    assert solver.report["proven"]
    annealed = check(AnnealPlacer(moves=50_000).place(design, objective="hpwl"))
    assert fe.grade(design, annealed).hpwl == pytest.approx(solver.report["bound"])


def test_the_mixed_annealer_turns_macros_on_their_edges():
    design = tempting()
    corners = {"left1": (0, 0), "left2": (0, 7), "top": (12, 18), "flat": (12, 0)}
    start = check(fe.Placement(design, {name: fe.Position(*at) for name, at in corners.items()}))
    placer = AnnealPlacer(moves=50_000, terms=[lambda _: 0.0])  # a term selects that annealer
    assert turned(check(placer.place(design, objective="hpwl", start=start))) == {"left1", "top"}


@pytest.mark.parametrize("objective", ["score", "hpwl", "area", "proxy", "timing"])
def test_every_objective_in_a_crowd(objective):
    assert turned(check(AnnealPlacer(moves=50_000).place(crowd(), objective=objective)))


def test_an_environments_agent():
    check(as_placer(load_agent("greedy")).place(tempting(), objective="hpwl"))


@pytest.mark.parametrize("seconds", [None, INSTANT])  # by search, and by skyline packing
@pytest.mark.parametrize("orientation", ["N", "W"])
def test_the_legaliser_and_the_compactor(orientation, seconds):
    design = crowd()
    heap = fe.Placement(design, {m.name: fe.Position(20, 20, orientation) for m in design.macros})
    legal = check(legalise(heap, seconds=seconds))
    assert turned(check(compact(legal))) == turned(legal)


@pytest.mark.parametrize("seconds", [None, INSTANT])
def test_the_legaliser_turns_macros_to_fit_an_edge(seconds):
    macros = [fe.Macro(f"left{k}", 2, 6) for k in range(4)]
    design = fe.Design("short", fe.Die(12, 8), macros, pitch=1)
    heap = fe.Placement(design, {macro.name: fe.Position(0, 0) for macro in macros})
    assert len(turned(check(legalise(heap, seconds=seconds)))) == 4


def test_a_square_turns_back_where_it_may_not_be_turned():
    design = fe.Design("narrow", fe.Die(6, 4), [fe.Macro("flat", 4, 4)], pitch=1)
    wrong = fe.Placement(design, {"flat": fe.Position(0, 0, "W")})
    assert not turned(check(legalise(wrong)))


def test_the_compactor_stops_a_turned_macro_at_its_region():
    design = fe.Design("two", fe.Die(20, 20), [fe.Macro(f"flat{k}", 4, 2) for k in (1, 2)])
    positions = {"flat1": fe.Position(15, 3, "W"), "flat2": fe.Position(15, 12)}
    after = check(compact(fe.Placement(design, positions)))
    assert [at.x for at in after.macros.values()] == [10, 0]


@pytest.mark.usefixtures("unrepaired")
def test_skyline_packing_on_the_lattice(monkeypatch):
    monkeypatch.setattr(initial, "MANY", 1)
    check(AnnealPlacer().place(crowd(), objective="hpwl", seconds=INSTANT))


def test_a_macro_is_refused_only_if_no_orientation_has_room():
    def place(orientations):
        design = fe.Design("narrow", fe.Die(6, 5), [fe.Macro("flat", 5, 4, orientations)])
        return AnnealPlacer(moves=1_000).place(design)

    check(place(("W", "N")))
    with pytest.raises(fe.FloorplanError, match=r"'flat'.*does not fit its place.*free it"):
        place(("W",))
