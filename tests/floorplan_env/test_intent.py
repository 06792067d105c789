"""The frozen intent: its types, how it binds to a design, and the verdict."""

import json
import pickle
from dataclasses import FrozenInstanceError, replace

import pytest

import floorplan_env as fe
from floorplan_env.model.intent import sealed
from floorplan_env.model.patterns import NameMatcher
from support.constraints import clocked, constrained, region

# cpu's centre is 40 from ram's, and a unit of wire takes 10 ps: a path of 0.1 + 0.4 + 0.05 ns.
CHIP = fe.Design(
    "chip",
    fe.Die(100, 50),
    [
        fe.Macro("core/cpu", 10, 10, timing=fe.MacroTiming(0.1), power_mw=2),
        fe.Macro(r"mem/ram\[0\]", 10, 10, timing=fe.MacroTiming(setup_ns=0.05), power_mw=1),
    ],
    [fe.Net([fe.Pin("core/cpu"), fe.Pin(r"mem/ram\[0\]")], 2)],
    timing=fe.DesignTiming(wire_delay_ns=0.01, wire_transition_ns=0.005, wire_energy_pj=0.01),
)
CPU, RAM = (macro.name for macro in CHIP.macros)
PLACED = fe.Placement(CHIP, {CPU: fe.Position(0, 0), RAM: fe.Position(40, 0)})
LEFT, RIGHT = [(0, 0, 30, 50)], [(30, 0, 70, 50)]


def reasons(intent, design=CHIP, **spots):
    macros = PLACED.macros | {
        {"cpu": CPU, "ram": RAM}[k]: fe.Position(*v) for k, v in spots.items()
    }
    return fe.verify(fe.Placement(design, macros), intent).grade.reasons


def test_goals_and_constraints_cannot_be_confused_or_changed():
    with pytest.raises(fe.FloorplanError, match="give Constraints"):
        fe.Intent(fe.Goals(area=1))
    with pytest.raises(fe.FloorplanError, match="give Goals"):
        fe.Intent(goals=fe.Constraints())
    corners = [fe.Corner("a", fe.Mode.single(1))]
    intent = constrained(corners=corners)
    corners.clear()
    assert len(intent.constraints.corners) == 1
    with pytest.raises(FrozenInstanceError):
        intent.goals.area = 5


def test_an_altered_intent_cannot_keep_a_stored_hash():
    stored = sealed(clocked(1, scales=(1, 2)), "a" * 64)
    assert stored.hash == stored.focused(["x2"]).hash == pickle.loads(pickle.dumps(stored)).hash
    looser = replace(stored, constraints=clocked(9).constraints)
    assert looser.hash == clocked(9).hash != stored.hash
    assert replace(stored, complete=False).hash not in (stored.hash, replace(stored).hash)


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("*", "0 1 2 3"),
        ("u", "0 1"),
        ("u/ram", "0 1"),
        ("u/ram[1]", "1"),
        (r"u/ram\[*\]", "0 1"),
        ("u?", "2"),
        ("d", "3"),
        ("d[7]", "3"),
        ("ram", ""),
        ("U", ""),
    ],
)
def test_patterns(pattern, found):
    names = NameMatcher([r"u/ram\[0\]", "u/ram[1]", "u2/x", "d[7]"])
    assert " ".join(map(str, names.matching([pattern]).nonzero()[0])) == found


def test_fences_halos_and_fixed_macros_become_violations():
    assert reasons(fe.Intent()) == ()
    assert reasons(constrained(regions=[region("f", LEFT, "mem")])) == (
        f"{RAM} is outside its fence f",
    )
    assert "halos included" in reasons(constrained(margins=[fe.Margin(["*"], 15.5)]))[0]
    assert reasons(constrained(margins=[fe.Margin(["*"], 15)])) == ()
    anchored = constrained(anchors=[fe.Anchor("mem/ram[0]", fe.Position(50, 0))])
    assert reasons(anchored) == (f"{RAM} is fixed but was moved",)
    assert reasons(anchored, ram=(50, 0)) == ()


def test_a_domains_area_holds_its_macros_and_no_others():
    domains = [fe.Domain("top", ["."]), fe.Domain("PD", ["mem"], RIGHT)]
    assert reasons(constrained(domains=domains)) == ()
    assert reasons(constrained(domains=domains), ram=(15, 0)) == (f"{RAM} is outside its fence PD",)
    assert "exclusive" in reasons(constrained(domains=domains), cpu=(80, 0))[0]
    nested = [fe.Domain("inner", ["mem/ram[0]"], LEFT), fe.Domain("outer", ["mem", "core"], RIGHT)]
    assert reasons(constrained(domains=nested), ram=(0, 0), cpu=(50, 0)) == ()


def test_a_macro_in_several_fences_keeps_to_all_and_off_other_domains():
    low, domain = region("low", [(0, 0, 100, 20)], "*"), fe.Domain("PD", ["mem"], RIGHT)
    intent = constrained(regions=[low], domains=[domain])
    assert reasons(intent) == ()
    assert reasons(intent, ram=(40, 30)) == (f"{RAM} is outside its fence low and PD",)
    assert reasons(intent, cpu=(80, 0)) == (f"{CPU} is outside its fence low, less PD",)


def test_an_intent_tightens_the_designs_fences_or_replaces_them_by_name():
    macros = [CHIP.macros[0], replace(CHIP.macros[1], fence="own")]
    fenced = replace(CHIP, macros=macros, fences=[fe.Fence("own", LEFT)])
    assert reasons(constrained(regions=[region("all", LEFT + RIGHT, "mem")]), fenced) != ()
    assert reasons(constrained(regions=[region("own", RIGHT, "mem")]), fenced) == ()


def test_lengths_are_in_the_chips_own_coordinates():
    intent = constrained(
        regions=[region("f", [(1000, 500, 10, 10)], "core")],
        anchors=[fe.Anchor(RAM, fe.Position(1040, 500))],
    )
    assert reasons(intent, replace(CHIP, origin=(1000, 500))) == ()


@pytest.mark.parametrize(
    ("intent", "message"),
    [
        (constrained(regions=[region("f", LEFT, "core/cpv")]), "did you mean 'core/cpu'"),
        (constrained(margins=[fe.Margin(["nothing*"], 1)]), "matches no macro"),
        (constrained(margins=[fe.Margin([], 1)]), "a halo names no macro"),
        (constrained(anchors=[fe.Anchor("*", fe.Position(0, 0))]), "names several"),
        (constrained(regions=[region("a", LEFT, "*"), region("b", RIGHT, "*")]), "no room"),
        (fe.Intent(models=[fe.MacroModel(["gpu"], power_mw=1)]), "matches no macro"),
        ("store.db", "give an Intent"),
    ],
)
def test_an_intent_that_cannot_bind_is_refused(intent, message):
    with pytest.raises(fe.FloorplanError, match=message):
        fe.load_design(CHIP, intent=intent)


def test_another_intent_replaces_the_first_whole():
    first, second = constrained(regions=[region("f", LEFT, "mem")]), clocked(1)
    under = fe.load_design(CHIP, intent=first)
    assert fe.load_design(under) is under
    assert fe.load_design(under, intent=second) == fe.load_design(CHIP, intent=second)
    assert fe.load_design(under, halo=1) == fe.load_design(CHIP, halo=1, intent=first)
    assert len({CHIP.hash, under.hash, fe.load_design(CHIP, intent=second).hash}) == 3


def test_an_intent_supplies_timing_data():
    models = [fe.MacroModel(["core"], fe.MacroTiming(0.2)), fe.MacroModel(["*"], power_mw=5)]
    intent = replace(clocked(1), timing=fe.DesignTiming(wire_delay_ns=0.005), models=models)
    verdict = fe.verify(PLACED, intent)
    assert (verdict.timing.wns_ps, verdict.power_mw) == pytest.approx((550, 10.8))


@pytest.mark.parametrize(
    ("name", "just", "short", "margin"),
    [
        ("clock_period", clocked(0.55), clocked(0.5), -0.1),
        ("clock_period", clocked(1.1, scales=(1, 2)), clocked(1, scales=(1, 2)), -0.1),
        ("max_transition", clocked(1, 0.2), clocked(1, 0.16), -0.25),
        ("frequency", clocked(1, frequency_mhz=1000 / 0.55), clocked(1, frequency_mhz=2000), -0.05),
        ("area", clocked(1, area=500), clocked(1, area=400), -0.25),
        ("power", clocked(1, power_mw=3.8), clocked(1, power_mw=1.9), -1),
    ],
)
def test_each_limit_is_met_exactly_and_can_be_missed(name, just, short, margin):
    assert (fe.verify(PLACED, just).met, fe.verify(PLACED, just).shortfall) == (True, 0)
    verdict = fe.verify(PLACED, short)
    (missed,) = (check for check in verdict.checks if not check.met)
    assert (missed.name, missed.margin) == (name, pytest.approx(margin))
    assert (verdict.met, verdict.intent) == (False, short.hash)
    assert verdict.constraints_met == (missed.kind == "goal")


def test_a_verdict_times_every_corner_of_a_focused_intent():
    assert not fe.verify(PLACED, clocked(1, scales=(1, 2)).focused(["x1"])).met


def test_a_verdict_pickles():
    verdict = fe.verify(PLACED, clocked(0.5))
    assert pickle.loads(pickle.dumps(verdict)).summary() == verdict.summary()


def test_an_illegal_placement_meets_nothing():
    assert not fe.verify(replace(PLACED, macros={CPU: fe.Position(0, 0)}), clocked(9)).met


def test_no_clock_means_no_check_of_slack():
    slow = replace(CHIP, timing=fe.DesignTiming(wire_delay_ns=1))
    verdict = fe.verify(replace(PLACED, design=slow), fe.Intent())
    assert (verdict.met, verdict.checks, verdict.timing.wns_ps < 0) == (True, (), True)
    own = replace(CHIP, timing=fe.DesignTiming(period_ns=1, wire_delay_ns=1))
    assert not fe.verify(replace(PLACED, design=own), fe.Intent()).met


def test_a_verdict_with_no_timed_path_is_plain_json():
    verdict = fe.verify(replace(PLACED, design=replace(CHIP, nets=())), clocked(1, frequency_mhz=9))
    assert (verdict.status, verdict.unchecked[0][:16]) == ("unknown", "no path is timed")
    assert json.loads(json.dumps(verdict.summary(), allow_nan=False))["timing"]["wns_ps"] is None


def test_a_saved_placement_names_its_intent(folder):
    design = fe.load_design(CHIP, intent=clocked(1))
    fe.save_placement(replace(PLACED, design=design), "p.json")
    assert json.loads((folder / "p.json").read_text())["intent"] == clocked(1).hash
    assert fe.load_placement("p.json", design).macros == fe.load_placement("p.json", CHIP).macros
    with pytest.warns(fe.FloorplanWarning, match="made under the intent"):
        fe.load_placement("p.json", fe.load_design(CHIP, intent=clocked(2)))


def test_nothing_of_a_loose_intent_survives_into_a_strict_one(folder):
    loose = fe.load_design(CHIP, intent=fe.Intent(timing=fe.DesignTiming(wire_delay_ns=0)))
    with pytest.warns(fe.FloorplanWarning, match="without its intent"):
        fe.save_design(loose, "d.json")
    for design in (
        fe.load_design("d.json"),
        replace(loose, name="x"),
        pickle.loads(pickle.dumps(loose)),
    ):
        verdict = fe.verify(replace(PLACED, design=design), clocked(0.5))
        assert verdict.timing.wns_ps == pytest.approx(-50)


def test_a_design_cannot_wear_an_intent_that_it_does_not_keep():
    intent = constrained(regions=[region("f", LEFT, "mem")])
    under = fe.load_design(CHIP, intent=intent)
    for design, changes in (
        (CHIP, {"intent": intent}),
        (under, {"intent": clocked(1)}),
        (under, {"macros": CHIP.macros}),
    ):
        with pytest.raises(fe.FloorplanError, match="intent"):
            replace(design, **changes)
    assert replace(under, pitch=1).intent is intent


def test_what_cannot_bind_is_said():
    mode = replace(
        clocked(1, 0.1).constraints.corners[0].mode, input_delays=[fe.PortDelay(["inn*"], 5)]
    )
    silent = replace(PLACED, design=replace(CHIP, timing=None, nets=()))
    notes = fe.verify(silent, constrained(corners=[fe.Corner("a", mode)])).unchecked
    assert [note.rpartition(" ")[2] for note in notes] == [
        "[not_modelled:set_max_transition]",
        "[timing_model:wires]",
        "[no_match:inn*]",
        "[no_match:paths]",
    ]
    assert fe.verify(PLACED, clocked(1, 0.1)).unchecked == ()
    with pytest.warns(fe.FloorplanWarning, match="an area but no macro"):
        fe.load_design(CHIP, intent=constrained(domains=[fe.Domain("PD", ["memm"], LEFT)]))
