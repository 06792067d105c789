"""Generated chips: fixed for ever, as their settings say, solvable, and played as real designs."""

import math
import pickle
from collections import Counter
from dataclasses import FrozenInstanceError, fields, replace

import gymnasium as gym
import numpy as np
import pytest

import floorplan_env as fe
from floorplan_bench.design_statistics import statistics_of
from floorplan_bench.leaderboard.plain.score import figures
from floorplan_env.chips import kernel
from floorplan_env.chips.settings import SETTINGS
from floorplan_env.envs.exact.blueprints import blueprint_of
from floorplan_env.limits import MAX_SEED
from floorplan_env.measures import episode_objective
from floorplan_env.model.design import deferral_of
from floorplan_env.model.orientation import is_turned, oriented

HASHES = {
    "chip:0:10": "69e9d8fd5c8f718d",
    "chip:7": "9922e4a4e0baa0dd",
    "chip:12:333": "0386540fdfd495f8",
    "chip:18446744073709551615:40": "470fd867aec32271",
}
EXTREMES = [
    {name: value}
    for name, setting in SETTINGS.items()
    for value in (setting.least, setting.most)
    if (name, value) != ("hierarchy", 5)
]
HARD_CASES = [
    {"repeats": 1, "size_spread": 0},
    {"repeats": 1, "size_spread": 2, "die_aspect": 4},
    {"repeats": 0.9, "size_spread": 2, "die_aspect": 0.25, "orientations": 1},
    {"repeats": 0.5, "soft": 0.5, "fixed": 0.5},
    {"soft": 1, "size_spread": 2},
]
FEW_NETS = {"nets_per_macro": 1, "net_degree": 2}


def modules_of(net):
    return {pin.node.rpartition("/")[0] for pin in net.pins}


def centres_of(placement):
    """Of the movable macros, as shares of the die."""
    design = placement.design
    centres = []
    for macro in design.macros:
        at = placement.macros[macro.name]
        width, height = oriented(macro.width, macro.height, at.orientation)
        centres.append((at.x + width / 2, at.y + height / 2))
    return np.array(centres) / (design.die.width, design.die.height)


@pytest.mark.parametrize("name", HASHES)
def test_a_name_means_the_same_design_for_ever(name):
    assert fe.load_design(name).hash[:16] == HASHES[name]


def test_given_settings_mean_the_same_design_for_ever():
    design = fe.generate(3, (20, 60), utilisation=0.85, repeats=0.5, soft=(0.1, 0.4), fixed=0.1)
    assert (design.name, design.hash[:16]) == ("chip-3-55-ba49ba", "e6eba36f32107deb")


def test_python_draws_the_designs_that_the_compiled_kernels_do(monkeypatch):
    """So nothing depends on the compiler, and no index is out of bounds."""
    chips = fe.ChipGenerator((10, 20))
    compiled = [chips.legal_placement(seed) for seed in range(12)]
    monkeypatch.setattr(kernel, "_draw_plan", kernel.draw_plan)
    monkeypatch.setattr(kernel, "_draw_design", kernel.draw_design)
    with np.errstate(over="ignore"):
        assert [chips.legal_placement(seed) for seed in range(12)] == compiled


def test_a_name_is_the_generator_with_no_settings():
    assert fe.load_design("chip:7:30") == fe.generate(7, macros=30) == fe.ChipGenerator(30)(7)
    assert fe.load_design("chip:7") == fe.generate(7) == fe.load_design("CHIP:7:100")
    assert fe.generate(np.uint64(MAX_SEED), np.int64(10)).name == f"chip:{MAX_SEED}:10"


def test_a_range_of_macros_draws_each_count_and_gives_the_named_designs():
    chips = fe.ChipGenerator(range(10, 14))
    designs = [chips(seed) for seed in range(20)]
    assert chips == fe.ChipGenerator([10, 13])
    assert chips.most_macros == 13
    assert {len(design.macros) for design in designs} == {10, 11, 12, 13}
    assert all(fe.load_design(design.name) == design for design in designs)


def test_other_settings_give_another_name():
    names = {fe.generate(1, 10, **given).name for given in ({}, {"fixed": 0}, {"fixed": 0.2})}
    assert len(names) == 3


def test_a_generator_is_an_immutable_value():
    chips = fe.ChipGenerator((10, 20), utilisation=[0.5, 0.8], hierarchy=1)
    design = chips(5)
    copy = pickle.loads(pickle.dumps(chips))
    assert copy == chips
    assert hash(copy) == hash(chips)
    assert copy(5) == design
    assert repr(chips) == "ChipGenerator(macros=(10, 20), utilisation=(0.5, 0.8), hierarchy=1)"
    assert replace(chips, macros=40).most_macros == 40
    assert [field.name for field in fields(chips)] == ["macros", *SETTINGS]
    with pytest.raises(FrozenInstanceError):
        chips.macros = 30


@pytest.mark.parametrize("given", EXTREMES + HARD_CASES, ids=str)
def test_the_known_placement_is_legal_at_every_extreme(given):
    for seed, macros in enumerate((10, 11, 13, 17, 37)):
        chips = fe.ChipGenerator(macros, **{"utilisation": 0.85} | FEW_NETS | given)
        placement = chips.legal_placement(seed)
        assert placement.design == chips(seed)
        assert fe.grade(placement.design, placement).legal
        assert figures(placement)["legal"]


@pytest.mark.parametrize("given", HARD_CASES, ids=str)
def test_the_largest_designs_have_a_legal_placement(given):
    chips = fe.ChipGenerator(2000, utilisation=0.85, hierarchy=5, **FEW_NETS, **given)
    placement = chips.legal_placement(MAX_SEED)
    assert fe.grade(placement.design, placement).legal


@pytest.mark.parametrize("given", EXTREMES + HARD_CASES, ids=str)
def test_a_design_has_the_figures_that_were_set(given):
    measured = statistics_of(fe.generate(1, 40, **{"terminals": 0.3} | given))._asdict()
    for name in given.keys() & measured.keys():
        assert measured[name] == pytest.approx(given[name], rel=0.01, abs=0.006), name


def test_all_settings_hold_together():
    given = {
        "utilisation": 0.85,
        "die_aspect": 1.5,
        "size_spread": 1.2,
        "repeats": 0.4,
        "fixed": 0.1,
        "soft": 0.3,
        "nets_per_macro": 6,
        "net_degree": 3.5,
        "terminals": 0.25,
        "pad_ring": 1.5,
        "pin_offsets": 0.5,
    }
    for seed in range(5):
        design = fe.generate(seed, 100, hierarchy=2, locality=0.7, buses=0.5, **given)
        measured = statistics_of(design)._asdict()
        assert {name: measured[name] for name in given} == pytest.approx(given, rel=0.01)
        assert measured["utilisation"] <= 0.85
        assert {macro.name.count("/") for macro in design.macros} == {2}
        inner = [net for net in design.nets if not net.pins[-1].node.startswith("pad")]
        assert np.mean([len(modules_of(net)) == 1 for net in inner]) == pytest.approx(0.7, abs=0.01)
        nodes = [[pin.node for pin in net.pins if "/" in pin.node] for net in design.nets]
        copies = sum(nodes[i] == nodes[i - 1] for i in range(1, len(nodes)))
        assert copies / len(nodes) == pytest.approx(0.5, abs=0.03)
        assert {node for net in nodes for node in net} == {macro.name for macro in design.macros}
        assert len({(pad.x, pad.y) for pad in design.terminals}) == len(design.terminals)


@pytest.mark.parametrize("count", [1, 4, 8])
def test_macros_allow_so_many_orientations(count):
    design = fe.generate(0, 10, orientations=count)
    assert {len(macro.orientations) for macro in design.macros} == {count}
    assert any(map(is_turned, design.macros[0].orientations)) == (count == 8)


def test_a_pair_is_drawn_from_end_to_end():
    chips = fe.ChipGenerator(32, utilisation=(0.4, 0.6), hierarchy=(1, 3), **FEW_NETS)
    designs = [chips(seed) for seed in range(90)]
    shares = [one.macro_area / (one.die.width * one.die.height) for one in designs]
    assert 0.399 < min(shares) < 0.42
    assert 0.58 < max(shares) <= 0.6
    levels = Counter(design.macros[0].name.count("/") for design in designs)
    assert levels.keys() == {1, 2, 3}
    assert min(levels.values()) > 20


def test_giving_a_setting_of_the_nets_leaves_the_macros_alone():
    assert fe.generate(4, 20, net_degree=5, terminals=0).macros == fe.generate(4, 20).macros


def test_the_sizes_on_a_full_die_are_not_cut_to_fit():
    design = fe.generate(0, 60, utilisation=0.85, repeats=0, soft=0)
    sides = [side for macro in design.macros for side in (macro.width, macro.height)]
    assert len(set(sides)) > 0.9 * len(sides)


@pytest.mark.parametrize("repeats", [0, 1])
def test_neither_order_nor_shape_tells_of_the_known_placement(repeats):
    chips = fe.ChipGenerator(100, repeats=repeats, fixed=0, soft=0, orientations=8, **FEW_NETS)
    steps = []
    turns = []
    for seed in range(30):
        placement = chips.legal_placement(seed)
        macros = placement.design.macros
        centres = centres_of(placement)
        # Within a bank, or among all the single macros, the next in the list is no nearer.
        kinds = [(macro.width, macro.height) if repeats else None for macro in macros]
        own = centres[[kind == Counter(kinds).most_common(1)[0][0] for kind in kinds]]
        to_next = np.abs(np.diff(own, axis=0)).sum(axis=1).mean()
        steps.append(to_next / np.abs(own[:, None] - own).sum(axis=2).mean())
        turned = {(m.width, m.height): placement.macros[m.name].orientation != "N" for m in macros}
        turns += [(width > height) == is_so for (width, height), is_so in turned.items()]
    assert np.mean(steps) == pytest.approx(1, abs=0.05)
    assert np.mean(turns) == pytest.approx(0.5, abs=2 / math.sqrt(len(turns)))


def test_a_design_is_treated_as_a_real_one_even_from_its_file(tmp_path):
    for design in (fe.generate(2, 20), fe.generate(2, 20, soft=0.3, fixed=0.2, pin_offsets=1)):
        fe.save_design(design, tmp_path / "chip.json")
        loaded = fe.load_design(tmp_path / "chip.json")
        assert loaded == design
        assert loaded.hash == design.hash
        assert not design.generated
        assert not loaded.generated
        assert episode_objective(loaded) == "hpwl"


def test_an_episode_builds_no_part_of_a_generated_design():
    env = gym.make("Floorplan/Design-v1", design=lambda seed: fe.generate(seed, macros=12))
    env.reset(seed=3)
    while not env.step(0)[2]:
        pass
    assert "nets" not in vars(env.design)
    assert (
        pickle.loads(pickle.dumps(env.design)) == replace(env.design) == fe.load_design("chip:3:12")
    )


def test_a_blueprint_is_that_of_the_design():
    chips = fe.ChipGenerator((10, 30))
    for seed in range(60):
        expected = blueprint_of(fe.Placement(chips(seed), {}))
        for direct, array in zip(deferral_of(chips(seed)).blueprint, expected, strict=True):
            assert direct.dtype == array.dtype
            assert direct.tolist() == array.tolist()


@pytest.mark.parametrize("action_mode", ["candidates", "exact"])
def test_an_episode_without_the_design_is_the_same_as_one_on_it(action_mode):
    chips = fe.ChipGenerator((10, 20))
    options = {"action_mode": action_mode, "max_macros": 20}
    direct = gym.make("Floorplan/Design-v1", design=chips, **options)
    plain = gym.make("Floorplan/Design-v1", design=lambda seed: replace(chips(seed)), **options)
    direct.action_space.seed(0)
    for seed in range(25):
        np.testing.assert_equal(direct.reset(seed=seed), plain.reset(seed=seed))
        is_done = False
        while not is_done:
            action = direct.action_space.sample()
            step = direct.step(action)
            np.testing.assert_equal(step, plain.step(action))
            is_done = step[2]
        assert direct.unwrapped.placement == plain.unwrapped.placement


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"macros": 9}, "from 10 to 2,000"),
        ({"macros": (10, 2001)}, "from 10 to 2,000"),
        ({"macros": 20.5}, "a whole number"),
        ({"macros": (50, 20)}, "smaller number first"),
        ({"macros": range(10, 50, 5)}, "a pair"),
        ({"macros": None}, "a pair"),
        ({"utilisation": 85}, "from 0.05 to 0.85"),
        ({"utilisation": math.nan}, "from 0.05 to 0.85"),
        ({"utilization": 0.5}, "did you mean 'utilisation'"),
        ({"soft": True}, "from 0 to 1"),
        ({"soft": "0.5"}, "give a number"),
        ({"soft": 0.6, "repeats": 0.6}, "repeats and soft add up"),
        ({"soft": 0.6, "fixed": 0.5}, "fixed and soft add up"),
        ({"orientations": 2}, "give 8, 4"),
        ({"macros": (10, 500), "hierarchy": 2}, "needs 16 macros"),
        ({"hierarchy": 0, "locality": 0.5}, "leave out locality"),
        ({"seed": -1}, "seed is -1"),
        ({"seed": MAX_SEED + 1}, "give a whole number"),
    ],
    ids=str,
)
def test_bad_settings_are_refused(given, message):
    with pytest.raises(fe.FloorplanError, match=message):
        fe.generate(**{"seed": 0} | given)


@pytest.mark.parametrize("name", ["chip:", "chip:x", "chip:1:9", "chip:1:2001", "chip:1:20:3"])
def test_a_bad_name_is_refused_with_an_example(name):
    with pytest.raises(fe.FloorplanError, match="as in chip:7"):
        fe.load_design(name)
