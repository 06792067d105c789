"""The statistics of designs, and `bench designs`."""

import math

import pytest

import floorplan_env as fe
from floorplan_bench.design_statistics import rent_exponent, statistics_of
from floorplan_env.chips.settings import SETTINGS


def net(*nodes):
    return fe.Net([fe.Pin(node) if isinstance(node, str) else node for node in nodes])


def lattice(columns, rows):
    """Each macro has a net to its neighbours, around a torus."""
    names = [[f"m{x}_{y}" for y in range(rows)] for x in range(columns)]
    cells = [(x, y) for x in range(columns) for y in range(rows)]
    nets = [net(names[x][y], names[x - 1][y]) for x, y in cells]
    nets += [net(names[x][y], names[x][y - 1]) for x, y in cells if rows > 1]
    return fe.Design(
        "lattice", fe.Die(99, 99), [fe.Macro(names[x][y], 1, 1) for x, y in cells], nets
    )


def test_the_figures_of_a_small_design():
    macros = [
        fe.Macro("a", 4, 2),
        fe.Macro("b", 4, 2, fixed=fe.Position(0, 0)),
        fe.Macro("c", 8, 1),
        fe.Macro.soft("d", 8 * math.e**4, (0.5, 2)),
    ]
    edge = fe.Pin("a", 2, 0)
    halfway = fe.Pin("d", 0, 0.25, relative=True)
    nets = [net(edge, "b"), net("b", "a", "pad"), net("a", "b", "c", halfway), net("c", "pad")]
    design = fe.Design("small", fe.Die(60, 30), macros, nets, [fe.Terminal("pad", 30, 45)])
    figures = statistics_of(design)._asdict()
    del figures["rent_exponent"]
    assert figures == pytest.approx(
        {
            "macros": 4,
            "utilisation": (24 + 8 * math.e**4) / 1800,
            "die_aspect": 2,
            "size_spread": math.sqrt(3),
            "largest_share": math.e**4 / (3 + math.e**4),
            "macro_aspect": 2,
            "repeats": 0.5,
            "fixed": 0.25,
            "soft": 0.25,
            "nets_per_macro": 1,
            "pins_per_macro": 9 / 4,
            "net_degree": 11 / 4,
            "two_pin_nets": 0.5,
            "three_pin_nets": 0.25,
            "larger_nets": 0.25,
            "largest_net": 4,
            "parallel_nets": 1 / 3,
            "terminals": 0.5,
            "pad_ring": 1.5,
            "pin_offsets": 1.5 / 9,
        }
    )


def test_a_design_without_nets_has_no_figures_of_them():
    figures = statistics_of(
        fe.Design("bare", fe.Die(9, 9), [fe.Macro(n, 1, 1) for n in "abcdefgh"])
    )
    assert figures.net_degree is figures.pin_offsets is figures.rent_exponent is None


def test_rents_exponent_is_that_of_a_ring_and_of_a_mesh():
    assert rent_exponent(lattice(64, 1)) == pytest.approx(0, abs=0.02)
    assert rent_exponent(lattice(16, 16)) == pytest.approx(0.5, abs=0.08)


def test_local_nets_lower_rents_exponent():
    given = {"hierarchy": 3, "terminals": 0, "net_degree": 2.2, "nets_per_macro": 8, "buses": 0}
    loose, local = (rent_exponent(fe.generate(0, 128, locality=x, **given)) for x in (0.1, 0.8))
    assert local < 0.5 < 0.75 < loose


def test_the_command_shows_chips_beside_the_designs_named(printed):
    command = "bench designs hard:1 chip:3:20 --seeds 5 --macros 10-14"
    document = printed(f"{command} --json")
    assert 10 <= document["chips"]["macros"][0] < document["chips"]["macros"][-1] <= 14
    assert document["designs"]["chip:3:20"]["macros"] == 20
    row = next(line for line in printed(command).splitlines() if "pad ring" in line)
    assert row.split()[-2] == "-"


@pytest.mark.parametrize("option", ["--macros ten", "--macros 10-", "--macros 5", "--seeds 0"])
def test_the_command_refuses_bad_counts(call, option):
    status, _, error = call(f"bench designs easy {option}")
    assert status == 2
    assert "give a" in error


@pytest.mark.filterwarnings("ignore::floorplan_env.FloorplanWarning")
@pytest.mark.parametrize("name", ["gsrc:n100", "mcnc:ami49", "mcnc:xerox", "reduced:ibm01"])
def test_the_defaults_cover_the_public_benchmarks(catalogue_data, name):
    figures = statistics_of(fe.load_design(name))._asdict()
    for setting in SETTINGS.keys() & figures.keys():
        usual = SETTINGS[setting].usual
        assert figures[setting] is None or usual[0] <= figures[setting] <= usual[-1] + 1e-9, setting
