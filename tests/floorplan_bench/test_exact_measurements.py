"""The `bench` commands that measure `Design-v1` and `Refine-v0`."""

from dataclasses import replace

import gymnasium as gym
import pytest

import floorplan_env as fe
from floorplan_bench import actions
from floorplan_bench.speed import exact, stepping
from floorplan_bench.speed.timing import Workload


@pytest.fixture
def small_sizes(monkeypatch, brief_turns):
    sizes = {
        "BATCH": 4,
        "DRAWS": 2,
        "MIXED_SIZES": (10,),
        "GENERATED_SIZES": (12,),
        "SCALING_SIZES": (10, 20),
    }
    for name, value in sizes.items():
        monkeypatch.setattr(exact, name, value)


def test_exact_speeds_are_ratios_of_one_run(printed, monkeypatch, small_sizes):
    monkeypatch.setitem(stepping.PEERS, "MaskPlace", lambda *_: Workload(dict, 1))
    report = printed("bench speed --only exact --design hard --maskplace . --rounds 1 --json")
    median = {key: measure["median"] for key, measure in report["measures"].items()}
    for key in ("exact_greedy", "exact_random", "refine_single", "refine_exact", "refine_group"):
        lead = median[key] / median["exact_maskplace"]
        assert median[f"{key}_to_maskplace"] == pytest.approx(lead)
    growth = median["chip_small"] / median["chip_large"]
    assert median["chip_large_to_small"] == pytest.approx(growth)
    assert {"mixed_random_to_separate", "generate_to_episode_12"} < median.keys()
    observation, _ = gym.make("Floorplan/Design-v1", design="hard", action_mode="exact").reset()
    assert median["step_bytes"] == sum(array.nbytes for array in observation.values())


def test_a_mixed_batch_is_set_beside_the_same_steps_apart(monkeypatch, small_sizes):
    """With 1 s for a step on Hard and 3 s on the chip, the time apart lies between the two."""
    seconds = {"mixed": [4.0], "netlist": [5.0], "only hard": [1.0], "only chip:0:10": [3.0]}
    monkeypatch.setattr(exact, "seconds_per_unit", lambda *_: seconds)
    designs = [fe.load_design(name) for name in ("hard", "chip:0:10")]
    _, counts = exact._batch(designs, "random")
    apart = (counts["hard"] + 3 * counts["chip:0:10"]) / counts.total()
    assert 1 < apart < 3
    medians = [measure.median for measure in exact.mixed_batch(1, designs[0], "random")]
    assert medians == pytest.approx([1 / 4, apart / 4, 5 / 4])


def test_a_batch_counts_placed_macros_and_not_resets(small_sizes):
    workload, counts = exact._batch([fe.load_design("hard")], "random")
    assert workload.work == counts["hard"] == 12 * exact.BATCH


def test_annealed_placements_are_replayed_and_refined(printed):
    command = "bench actions --design expert:7 --episodes 3 --moves 20000 --steps 300"
    report = printed(f"{command} --json")
    (replay,) = report["replay"]
    assert (replay["legal"], replay["replayed_legal"], replay["hpwl_error"]) == (True, True, 0)
    assert [row["order"] for row in report["short-list"]] == ["given", "area", "connected", "agent"]
    assert all(row["episodes"] <= row["moves"] <= 1 for row in report["short-list"])
    greedy, annealed = report["refine"]
    assert annealed["hpwl"] == replay["hpwl"]
    assert 0 <= greedy["single_gain"] < greedy["group_gain"]
    assert printed(f"{command} --only replay").split()[-3:] == ["yes", "yes", "0.0000%"]


def test_a_placement_that_is_not_replayed_shows_its_error():
    design = fe.load_design("easy")
    piled = fe.Placement(design, {macro.name: fe.Position(0, 0) for macro in design.macros})
    replay = actions.replay("easy", piled)
    assert (replay.legal, replay.replayed_legal) == (False, True)
    assert replay.hpwl_error > 0.1


def test_one_unlisted_move_loses_its_episode():
    env = gym.make("Floorplan/Design-v1", design="easy", action_mode="candidates", order="given")
    env.reset()
    for _ in range(4):
        env.step(0)
    listed = env.unwrapped.placement
    last = listed.design.macros[-1].name
    apart = {**listed.macros, last: replace(listed.macros[last], x=13, y=14)}
    shares = next(actions.listed_shares([listed, fe.Placement(listed.design, apart)]))
    assert shares == ("given", 1 / 2, 7 / 8)


@pytest.mark.parametrize("option", ["--only speed", "--steps 0", "--episodes 0", "--moves 0"])
def test_bad_options_are_refused_before_any_annealing(call, option):
    status, _, err = call(f"bench actions {option}")
    assert (status, err.count("\n")) == (2, 1)
