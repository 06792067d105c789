"""Pins on tracks, channels at pin edges, clear IO pins and FIXED macros, in written files.

What a file holds is worked out here from its text, in database units of a nanometre.
"""

import shutil
import warnings
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import floorplan_env as fe
from floorplan_agents import as_placer, load_agent, place_with_margins
from floorplan_env.errors import InputError
from floorplan_env.formats.lefdef.margins import MARGINS, with_margins
from floorplan_env.model.design import as_loaded
from support.lefdef_sample import ALL, FLIPS
from support.tracked_chip import (
    CORE,
    HEIGHT,
    LEFT,
    MIXED,
    NAMES,
    TRACKS,
    WIDTH,
    box,
    has_channels,
    meet,
    point,
    spots,
    write,
)

pytestmark = pytest.mark.usefixtures("folder", "hasty_greedy")

UNEVEN = {"m1": [(45, 200), (80, 200), (130, 200)]}
NAMES |= {"MYR90": "FE"}
AGENTS = ["anneal --moves 20000 --objective hpwl", "greedy", "random", "exact --seconds 1"]


def on_track(spot, pins=MIXED, tracks=TRACKS):
    return sum(
        any((point(spot, x, y)[layer != "m2"] - first) % step == 0 for first, step in tracks[layer])
        for layer, x, y in pins
    )


def most_on_track(orientation, pins, tracks):
    """By trying each point of the grid over the 600 units in which all tracks repeat."""
    across = [[pin for pin in pins if (pin[0] == "m2") == is_x] for is_x in (True, False)]
    return sum(
        max(on_track((at, at, orientation), some, tracks) for at in range(0, 600, 5))
        for some in across
    )


def snapped(design, positions):
    placement = fe.Placement(design, {f"r{i}": at for i, at in enumerate(positions)})
    assert fe.grade(design, placement).legal
    fe.save_placement(fe.snap_to_tracks(placement), "out.def")
    assert fe.grade(design, fe.load_placement("out.def", design)).legal
    return spots("out.def")


@pytest.mark.filterwarnings("ignore:no position puts all the pins")
@pytest.mark.parametrize("orientation", ALL)
@pytest.mark.parametrize(("pins", "tracks"), [(MIXED, TRACKS), (LEFT, UNEVEN)])
def test_the_most_pins_land_on_tracks(orientation, pins, tracks):
    write(1, pins, tracks)
    (spot,) = snapped(fe.load_design("top.def"), [fe.Position(7.005, 9.01, orientation)]).values()
    assert on_track(spot, pins, tracks) == most_on_track(orientation, pins, tracks)
    assert on_track(spot, pins, tracks) == len(pins) or orientation not in FLIPS
    assert max(abs(spot[0] - CORE[0] - 7_005), abs(spot[1] - CORE[1] - 9_010)) <= 150


@pytest.mark.parametrize(
    ("rules", "stated", "tracks"),
    [
        ("PITCH 0.2 ;", {}, [(100, 200)]),
        ("PITCH 0.3 0.2 ; OFFSET 0.01 -0.03 ;", {}, [(170, 200)]),
        ("PITCH 0.2 ; OFFSET 0 ;", {"m1": [(35, 200)]}, [(35, 200)]),
        (None, {"m1": [(35, 200)]}, [(35, 200)]),
    ],
)
def test_where_tracks_come_from(rules, stated, tracks):
    layers = f"LAYER m1 TYPE ROUTING ; DIRECTION HORIZONTAL ; {rules} END m1\n" if rules else "\n"
    write(1, LEFT, stated, layers=layers, more="TRACKS X 5 DO 999 STEP 70 LAYER m1 ;\n")
    (spot,) = snapped(fe.load_design("top.def"), [fe.Position(7, 9)]).values()
    assert (spot[0], on_track(spot, LEFT, {"m1": tracks})) == (CORE[0] + 7_000, 10)


def test_tracks_that_change_their_phase_across_the_die():
    halves = "TRACKS Y 0 DO 150 STEP 100 LAYER m1 ; TRACKS Y 15040 DO 150 STEP 100 LAYER m1 ;\n"
    write(2, LEFT, {}, more=halves)
    found = snapped(fe.load_design("top.def"), [fe.Position(0, 2), fe.Position(0, 20)])
    assert [(spot[1] + 525) % 100 for spot in found.values()] == [0, 40]


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(FLIPS), min_size=12, max_size=12),
    st.booleans(),
    st.sampled_from([0, 0.25]),
)
def test_abutting_macros_make_way_for_each_other(flips, at_far_corner, halo):
    write(12)
    across, up = WIDTH / 1e3 + 2 * halo, HEIGHT / 1e3 + 2 * halo
    x, y = (40 - 3 * across + 2 * halo, 30 - 4 * up + 2 * halo) if at_far_corner else (0, 0)
    block = [fe.Position(x + i % 3 * across, y + i // 3 * up, flip) for i, flip in enumerate(flips)]
    found = snapped(fe.load_design("top.def", halo=halo), block)
    assert [on_track(spot) for spot in found.values()] == [len(MIXED)] * 12


@pytest.mark.parametrize("top", range(10_000, 10_100, 25))
@pytest.mark.parametrize("kind", ["blockage", "fence"])
def test_snapping_keeps_off_walls(kind, top):
    wall = f"BLOCKAGES 1 ; - PLACEMENT RECT ( 0 0 ) ( 42000 {top} ) ; END BLOCKAGES\n"
    fence = f"REGIONS 1 ; - f ( 0 {top} ) ( 42000 30000 ) + TYPE FENCE ; END REGIONS\n"
    write(
        1,
        LEFT,
        more=fence if kind == "fence" else wall,
        status={0: "+ REGION f" * (kind == "fence")},
    )
    (spot,) = snapped(fe.load_design("top.def"), [fe.Position(3, (top - CORE[1]) / 1e3)]).values()
    assert on_track(spot, LEFT) == 10


def test_a_macro_with_no_room_stays_and_is_named():
    write(1, LEFT, core=(40_000, HEIGHT))
    with pytest.warns(fe.FloorplanWarning, match="1 macros have pins off .* no room.*'r0'"):
        assert snapped(fe.load_design("top.def"), [fe.Position(3, 0)])["r0"][1] == CORE[1]


def test_pins_that_cannot_all_be_on_tracks_are_reported_once(call):
    pins = [*LEFT, ("m1", 20, 3_560)]
    write(pins=pins)
    with warnings.catch_warnings(action="always"):
        status, _, said = call("place top.def --agent greedy --out o.def --out o.tcl")
    assert (status, said.count("warning"), "'RAM', with 10 of 11" in said) == (0, 1, True)
    assert [on_track(spot, pins) for spot in spots("o.def").values()] == [10] * 4


def test_an_unmoved_macro_stays_off_its_tracks(printed):
    write(2, status={0: "+ PLACED ( 2000 2000 ) N", 1: "+ PLACED ( 3000 3000 ) N"})
    assert printed("legalise top.def top.def --only r1 --out o.def --json")["legal"]
    found = spots("o.def")
    assert (found["r0"], on_track(found["r0"])) == ((2_000, 2_000, "N"), 0)
    assert on_track(found["r1"]) == len(MIXED)


@pytest.mark.parametrize("agent", AGENTS)
def test_every_agent_gives_files_that_can_be_routed(agent, printed):
    wall = 15_000, 0, 17_000, 20_000
    write(more="BLOCKAGES 1 ; - PLACEMENT RECT ( 15000 0 ) ( 17000 20000 ) ; END BLOCKAGES\n")
    placed = printed(f"place top.def --agent {agent} --out o.tcl --out o.def --out o.json --json")
    found = spots("o.def")
    assert found == spots("o.tcl")
    assert [on_track(spot) for spot in found.values()] == [len(MIXED)] * 4
    assert has_channels(found, 2 * len(LEFT) * 120, walls=[wall])
    for name in ("o.def", "o.json"):
        assert printed(f"score top.def {name} --json")["hpwl"] == pytest.approx(placed["hpwl"])


def test_the_figures_are_those_of_a_script(printed):
    write()
    with_script = printed("place top.def --agent random --out o.tcl --json")
    pins = [[point(spot, *pin[1:]) for pin in MIXED[:2]] for spot in spots("o.tcl").values()]
    nets = zip(pins, [*pins[1:], pins[0]], strict=True)
    length = sum(abs(a[0][axis] - b[1][axis]) for a, b in nets for axis in (0, 1))
    assert with_script["hpwl"] == pytest.approx(length / 1e3)


@pytest.mark.parametrize(
    "command",
    ["compact top.def p.json", "plan 'reduce wirelength' top.def --execute --hard 'work<=100000'"],
)
def test_other_commands_give_files_that_can_be_routed(command, call, printed):
    write(pins=LEFT)
    printed("place top.def --agent greedy --orientations flip --out p.json")
    call(f"{command} --out o.def")
    assert [on_track(spot, LEFT) for spot in spots("o.def").values()] == [10] * 4
    assert has_channels(spots("o.def"), 2_000)


def test_a_checkpoint_knows_its_design_through_the_margins(printed):
    write(status=FIXED)
    printed("train top.def --move-fixed --steps 64 --envs 8 --out run")
    assert printed("place top.def --move-fixed --agent run --json")["legal"]


def test_a_workspace_remembers_a_halo_and_that_fixed_macros_may_move(call, printed):
    write(pins=LEFT, status=FIXED)
    printed("workspace create top.def ws --view macros --move-fixed --halo 0")
    call("plan 'reduce wirelength' ws --execute --hard 'work<=100000' --out o.def")
    assert spots("o.def")["r0"] != (30_000, 22_000, "FS")
    assert not has_channels(spots("o.def"), 400)


def test_a_halo_has_the_last_word_on_channels(printed):
    write(pins=LEFT)
    command = "place top.def --moves 50000 --objective hpwl --out o.def"
    for option, least, most in (("--halo 0", 0, 300), ("--halo 0.5", 1_000, 1_300)):
        printed(f"{command} {option}")
        found = spots("o.def")
        assert [on_track(spot, LEFT) for spot in found.values()] == [10] * 4
        pairs = list(combinations(found.values(), 2))
        assert not any(meet(box(a, least, least), box(b)) for a, b in pairs)
        assert any(meet(box(a, most, most), box(b)) for a, b in pairs)


@pytest.mark.parametrize("option", ["", "--halo 0"])
def test_macros_keep_off_io_pins(option, printed):
    places = [(CORE[0], 10_000 + 100 * i) for i in range(30)] + [(20_000, 16_000)]
    entries = "".join(
        f"- p{i} + NET n{i % 4} + LAYER m1 ( -20 -20 ) ( 20 20 ) + FIXED ( {x} {y} ) N ;\n"
        for i, (x, y) in enumerate(places)
    )
    write(more=f"PINS {len(places)} ;\n{entries}END PINS\n")
    printed(f"place top.def --moves 50000 --objective hpwl --out o.def {option}")
    depths = [2 * 30 * 120 - 150] * 30 + [400]
    for spot in spots("o.def").values():
        for (x, y), depth in zip(places, depths, strict=True):
            assert not meet(box(spot), (x - depth, y - depth, x + depth, y + depth))


@pytest.mark.parametrize("agent", ["anneal --moves 20000", "greedy"])
@pytest.mark.parametrize(
    ("core", "words", "channel"),
    [((22_000, 13_000), "channels of 50%", 1_200), ((16_400, 10_800), "no channels", 0)],
)
def test_margins_narrow_in_a_tight_core(core, words, channel, agent, call):
    write(pins=LEFT, core=core)
    with warnings.catch_warnings(action="always"):
        status, _, said = call(f"place top.def --agent {agent} --out o.def")
    found = spots("o.def")
    assert (status, words in said, has_channels(found, channel, core)) == (0, True, True)
    assert [on_track(spot, LEFT) for spot in found.values()] == [10] * 4


def test_a_core_with_no_room_to_spare_is_still_placed(call):
    write(pins=LEFT, core=(2 * WIDTH, 2 * HEIGHT))
    with warnings.catch_warnings(action="always"):
        status, _, said = call("place top.def --moves 20000 --out o.def")
    assert (status, len(spots("o.def")), "no room" in said) == (0, 4, True)


def test_the_legaliser_finishes_what_margins_keep_an_agent_from():
    class Heap:
        def place(self, design, **_):
            return fe.Placement(design, {m.name: fe.Position(9, 9) for m in design.macros})

    write()
    design = fe.load_design("top.def")
    with pytest.warns(fe.FloorplanWarning, match="the legaliser finished it"):
        placement = place_with_margins(Heap(), design, objective="hpwl")
    assert placement.design is design
    assert has_channels(snapped(design, placement.macros.values()), 2_400)


def test_a_legal_result_that_ignores_the_margins_stands():
    stack = {f"r{i}": fe.Position(0, 6 * i) for i in range(4)}

    class Stack:
        def place(self, design, **_):
            return fe.Placement(design, stack)

    write()
    with pytest.warns(fe.FloorplanWarning, match="legal, but lacks room for routing"):
        placement = place_with_margins(Stack(), fe.load_design("top.def"), objective="hpwl")
    assert placement.macros == stack


def test_an_agent_that_refuses_the_margins_gets_the_design_itself():
    class Fussy:
        def place(self, design, **options):
            if design.blockages:
                raise InputError("too many blockages")
            return as_placer(load_agent("greedy")).place(design, **options)

    write()
    design = fe.load_design("top.def")
    with pytest.warns(fe.FloorplanWarning, match="without room for routing.*too many blockages"):
        assert fe.grade(design, place_with_margins(Fussy(), design, objective="hpwl")).legal


def test_the_exact_bound_holds_without_margins(printed):
    write(2, LEFT)
    report = printed("place top.def --agent exact --seconds 20 --json")
    design = fe.load_design("top.def")
    facing = {"r0": fe.Position(0, 0, "FN"), "r1": fe.Position(WIDTH / 1e3, 0)}
    abutting = fe.grade(design, fe.Placement(design, facing))
    assert abutting.legal
    assert report["bound"] <= abutting.hpwl + 1e-9 < report["hpwl"]
    assert not report["proven"]


corners = st.sampled_from([0.0, 0.3, 2.0])


@settings(max_examples=25)
@given(st.lists(st.sampled_from(ALL), min_size=4, max_size=4), corners, corners, corners)
def test_margins_give_way_to_a_legal_start(orientations, x, y, gap):
    write(more="BLOCKAGES 1 ; - PLACEMENT RECT ( 20000 0 ) ( 21000 9000 ) ; END BLOCKAGES\n")
    design = fe.load_design("top.def")
    step = WIDTH / 1e3 + gap / 4
    macros = {
        f"r{i}": fe.Position(x + i % 2 * step, y + i // 2 * step, orientation)
        for i, orientation in enumerate(orientations)
    }
    for margins in MARGINS:
        roomy = with_margins(fe.Placement(design, macros), margins)
        assert as_loaded(roomy.design) is design is not roomy.design
        assert fe.grade(roomy.design, roomy).legal
        blocked = fe.Placement(roomy.design, macros | {"r3": fe.Position(19.5, 1)})
        assert "r3 is on a blockage" in fe.grade(roomy.design, blocked).reasons


def test_refining_keeps_the_channels_and_the_macros_that_may_not_move(printed):
    write()
    printed("place top.def --agent random --out first.def")
    printed("place top.def --start first.def --only r0 --only r1 --moves 20000 --out o.def")
    before, after = spots("first.def"), spots("o.def")
    assert [before[name] == after[name] for name in before] == [False, False, True, True]
    assert has_channels(after, 2_400)


def test_margins_keep_an_intent():
    write()
    anchor = fe.Anchor("r0", fe.Position(15, 15))
    design = fe.load_design(
        "top.def", intent=fe.Intent(constraints=fe.Constraints(anchors=[anchor]))
    )
    placement = place_with_margins(as_placer(load_agent("greedy")), design, objective="hpwl")
    fe.save_placement(fe.snap_to_tracks(placement), "o.def")
    assert placement.design is design
    assert spots("o.def")["r0"] == (15_000, 15_000, "N")
    assert has_channels(spots("o.def"), 2_400)


def test_a_script_of_another_chip_says_that_it_has_no_tracks(call, printed):
    write()
    printed("convert top.def --out top.json")
    status, _, said = call("place top.json --agent greedy --out o.tcl")
    assert (status, "cannot put its pins on tracks" in said) == (0, True)


FIXED = {0: "+ FIXED ( 30000 22000 ) FS"}


@pytest.mark.parametrize("view", ["clustered", "macros"])
def test_fixed_macros_move_only_when_asked(view, printed):
    write(status=FIXED)
    for out in ("o.def", "o.tcl"):
        printed(f"place top.def --view {view} --agent greedy --out {out}")
        assert spots(out)["r0"] == (30_000, 22_000, "FS")
    printed(f"place top.def --view {view} --agent greedy --move-fixed --out o.def")
    assert spots("o.def")["r0"] != (30_000, 22_000, "FS")
    assert on_track(spots("o.def")["r0"]) == len(MIXED)


def test_the_macros_view_still_frees_macros_for_other_uses(printed):
    write(status=FIXED)
    options = "", "--move-fixed", "--keep-fixed"
    plain, moved, kept = (printed(f"info top.def --view macros {o} --json") for o in options)
    assert (plain["fixed_macros"], kept["fixed_macros"]) == (0, 1)
    assert plain["hash"] == moved["hash"] != kept["hash"]


def test_a_workspace_that_freed_macros_unasked_is_refused_a_def_at_once(call, printed):
    write(status=FIXED)
    printed("workspace create top.def ws --view macros")
    status, _, said = call("plan 'reduce wirelength' ws --execute --out o.def")
    assert (status, "--keep-fixed or --move-fixed" in said) == (2, True)
    assert printed("workspace show ws --json")["runs"] == 0


def test_an_illegal_placement_reaches_no_flow(samples, folder, call):
    shutil.copytree(samples / "cases/files/cannot-pack", folder, dirs_exist_ok=True)
    status, _, said = call("place top.def --agent greedy --out o.def --out o.tcl --out o.json")
    assert (status, "No legal packing" in said) == (1, True)
    assert [path.name for path in Path().glob("o.*")] == ["o.json"]
    call("workspace create top.def ws --placement top.def")
    for command in ("legalise top.def o.json", "workspace show ws"):
        status, _, said = call(f"{command} --out o.def")
        assert (status, "Did not write o.def" in said, Path("o.def").exists()) == (1, True, False)
