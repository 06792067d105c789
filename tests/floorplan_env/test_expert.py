"""The Expert tier: the proof that its planted placement is optimal, and the play around it."""

import pickle
import re
from collections import Counter
from dataclasses import replace
from itertools import combinations, product

import gymnasium as gym
import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import floorplan_env as fe
from floorplan_env.kernels import planted as generator
from floorplan_env.planted import planted_placement
from support import naive
from support.designs import ALL_KEYS, assert_same, legal_actions

EXPERT = "Floorplan/Expert-v0"


def positions(design):
    return {n: (at.x, at.y, at.orientation) for n, at in planted_placement(design).macros.items()}


def outlines(design):
    placed = positions(design)
    return np.array([naive.outline(macro, placed[macro.name]) for macro in design.macros], int)


def planted_actions(design):
    side = design.die.width
    return [int(("NW".index(o) * side + y) * side + x) for x, y, o in positions(design).values()]


def least_span(depths):
    return sum(depths) + (min(depths) if len(depths) == 3 else 0)


def check_proof(design):
    side, boxes, placed = design.die.width, outlines(design), positions(design)
    cover = np.zeros(boxes[:, 2:].max(axis=0), int)
    for left, bottom, right, top in boxes:
        cover[left:right, bottom:top] += 1
    assert boxes.min() == 0
    assert (cover == 1).all()
    assert max(cover.shape) <= side
    assert 0.6 <= cover.size / side**2 <= 0.75

    macros, total = {macro.name: macro for macro in design.macros}, 0
    for net in design.nets:
        assert len({pin.node for pin in net.pins}) == len(net.pins) in (2, 3)
        depths, points = [], []
        for pin in net.pins:
            macro, at = macros[pin.node], placed[pin.node]
            depths.append(min(macro.width / 2 - abs(pin.dx), macro.height / 2 - abs(pin.dy)))
            centre = np.reshape(naive.outline(macro, at), (2, 2)).mean(axis=0)
            points.append(centre + naive.TURNS[at[2]](pin.dx, pin.dy))
        assert min(depths) >= 0.5
        assert np.ptp(points, axis=0).sum() == least_span(depths)
        total += net.weight * least_span(depths)

    grade = fe.grade(design, planted_placement(design))
    assert (grade.legal, grade.hpwl, grade.area) == (True, total, cover.size)
    assert total < naive.scale(design) / 2


@pytest.fixture(scope="module")
def designs():
    return [fe.load_design(f"expert:{seed}") for seed in range(40)]


def test_the_planted_placement_meets_every_bound(designs):
    for design in designs:
        check_proof(design)


@pytest.mark.parametrize(
    ("macros", "side", "seeds"),
    [(8, 32, 60), (9, 33, 20), (13, 40, 20), (100, 113, 3), (3000, 619, 1)],
)
def test_other_sizes(macros, side, seeds):
    for seed in range(seeds):
        design = fe.load_design(f"expert:{seed}:{macros}")
        assert (len(design.macros), design.die) == (macros, fe.Die(side, side))
        check_proof(design)


@pytest.mark.parametrize("depths", [(1, 1), (1, 3), (1, 1, 1), (1, 1, 3), (1, 2, 2), (1, 2, 3)])
def test_the_bound_is_the_least_span_of_any_arrangement(depths):
    """A pin of depth d is the centre of a square of side 2 d inside its macro."""
    others = product(product(range(-6, 7), repeat=2), repeat=len(depths) - 1)
    points = np.array([((0, 0), *rest) for rest in others])
    apart = np.ones(len(points), bool)
    for i, j in combinations(range(len(depths)), 2):
        apart &= abs(points[:, i] - points[:, j]).max(axis=1) >= depths[i] + depths[j]
    assert np.ptp(points[apart], axis=1).sum(axis=1).min() == least_span(depths)


def test_measures(designs):
    assert len({design.hash for design in designs}) == len(designs)
    for design in designs:
        assert (design.die, design.pitch) == (fe.Die(64, 64), 1)
        assert [macro.name for macro in design.macros] == [f"m{i}" for i in range(32)]
        assert [len(net.pins) for net in design.nets] == [2] * 40 + [3] * 8
        assert [net.weight for net in design.nets] == [1, 2, 3, 4] * 12
        assert min(min(macro.width, macro.height) for macro in design.macros) >= 3
        areas = [macro.area for macro in design.macros]
        assert max(areas) >= 3 * min(areas)
        reached = {"m0"}
        for net in design.nets * 32:
            if reached & (names := {pin.node for pin in net.pins}):
                reached |= names
        assert len(reached) == 32


def is_slicing(boxes):
    """Whether straight cuts alone take the outlines apart."""
    for low, high in (boxes[:, ::2].T, boxes[:, 1::2].T):
        for cut in set(low) - {low.min()}:
            if not ((low < cut) & (cut < high)).any():
                return is_slicing(boxes[low < cut]) and is_slicing(boxes[low >= cut])
    return len(boxes) == 1


def test_planted_placements_are_not_slicing(designs):
    assert is_slicing(np.array([(0, 0, 1, 2), (1, 0, 2, 1), (1, 1, 2, 2)]))
    assert not any(is_slicing(outlines(design)) for design in designs)


def test_no_order_tells_where_a_macro_stands(designs):
    by_macro, by_net, steps, lower_first, turns = [], [], [], [], Counter()
    for design in designs:
        boxes = outlines(design)
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        by_macro += [(i, *centres[i], design.macros[i].area) for i in range(32)]
        for n, net in enumerate(design.nets):
            first, second = (centres[int(pin.node[1:])] for pin in net.pins[:2])
            by_net.append((n, *first))
            lower_first.append(first.sum() < second.sum())
        distances = abs(centres[:, None] - centres).sum(axis=2)
        steps.append(distances.diagonal(1).mean() / (distances.sum() / (32 * 31)))
        turns.update(o for _, _, o in positions(design).values())
    for rows in (by_macro, by_net):
        assert abs(np.corrcoef(np.transpose(rows))[0, 1:]).max() < 0.08
    assert np.mean(steps) == approx(1, abs=0.05)
    assert np.mean(lower_first) == approx(0.5, abs=0.05)
    assert [turns[o] / turns.total() for o in "NW"] == approx([0.5, 0.5], abs=0.05)


def test_a_batch_replays_its_planted_placements():
    envs = gym.make_vec(EXPERT, 12, threads=2)
    observation, _ = envs.reset(seed=0)
    for _ in range(2):
        played = envs.designs
        for actions in np.transpose([planted_actions(design) for design in played]):
            assert observation["action_mask"][range(12), actions].all()
            observation, _, terminated, _, info = envs.step(actions)
        assert terminated.all()
        assert envs.placements == tuple(map(planted_placement, played))
        assert info["score"] == approx([naive.running(d, positions(d))["score"] for d in played])
        assert info["gap"] == approx(0, abs=1e-12)
        observation = envs.step(actions)[0]
    envs.close()


def test_another_size_replays_at_one_unit_a_cell():
    env = gym.make("Floorplan/Design-v0", design="expert:7:200", order="given", grid=160)
    observation, _ = env.reset()
    for action in planted_actions(env.design):
        assert observation["action_mask"][action]
        observation = env.step(action)[0]
    assert env.placement == planted_placement(env.design)


@pytest.mark.parametrize("options", [{}, {"reference": True}, {"objective": "hpwl"}])
def test_the_gap_is_the_optimal_score_less_the_score(options):
    env, rng = gym.make(EXPERT, **options), np.random.default_rng(0)
    observation, info = env.reset(seed=3)
    for _ in range(32):
        assert "gap" not in info
        observation, _, _, _, info = env.step(legal_actions(observation["action_mask"], rng))
    best = naive.running(env.design, positions(env.design))["score"]
    assert info["gap"] == approx(best - info["score"], abs=1e-12)
    assert info["gap"] > 0.1


@pytest.mark.parametrize("corners", [(0, 0), (0, 8191), (63, 4032)])
def test_observations_stay_in_bounds_under_the_worst_actions(corners):
    envs = gym.make_vec(EXPERT, 24, obs_keys=[key for key in ALL_KEYS if key != "action_reward"])
    envs.reset(seed=100)
    for step in range(32):
        assert envs.step(np.full(24, corners[step % 2]))[0] in envs.observation_space


def test_the_observation_is_that_of_the_design_alone():
    env = gym.make(EXPERT, obs_keys=ALL_KEYS)
    for seed in (7, None, 2**64 - 1):
        observation, _ = env.reset(seed=seed)
        alone = gym.make("Floorplan/Design-v0", design=env.design, order="given", obs_keys=ALL_KEYS)
        assert_same(observation, alone.reset()[0])
        assert not observation["macros"][:, 2:5].any()


def test_a_copy_plays_on_alike():
    env = gym.make(EXPERT)
    env.reset()
    for action in range(20):
        env.step(300 * action)
    twin = pickle.loads(pickle.dumps(env))
    assert_same(*([one.step(0) for _ in range(12)] + [one.reset()] for one in (env, twin)))


def test_the_design_does_not_carry_its_solution():
    design = fe.load_design("expert:7")
    assert planted_placement(design).design is design
    assert b"Position" not in pickle.dumps(design)


@pytest.mark.parametrize("name", ["expert", "expert:7", "expert:7:50"])
def test_a_saved_design_keeps_its_solution(name, tmp_path):
    design = fe.load_design(name)
    fe.save_design(design, tmp_path / "copy.json")
    assert positions(fe.load_design(tmp_path / "copy.json")) == positions(design)


def test_any_other_design_has_none():
    design = fe.load_design("expert:7")
    names = ["chip", "expert", "expert:8", "expert:x", "expert:7:20000", "hard:7"]
    for other in (
        *(replace(design, name=name) for name in names),
        replace(design, nets=design.nets[1:]),
        fe.load_design(design, dead_space=0.2),
        fe.load_design("hard:7"),
    ):
        assert planted_placement(other) is None


def test_a_large_design_is_the_same_compiled_and_uncompiled(monkeypatch):
    draw = generator.planted.__wrapped__
    uncompiled = draw("large", 7, 300, 195)
    monkeypatch.setattr(generator, "FEWEST_TO_COMPILE", 300)
    assert draw("large", 7, 300, 195) == uncompiled


def test_names():
    assert fe.load_design("Expert:07:32") == fe.load_design("expert:7")
    assert fe.load_design("expert:7:9").name == "expert:7:9"
    assert fe.load_design("expert") == replace(fe.load_design("expert:0"), name="expert")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("expert:", "give a seed from 0 to 2^64 - 1, as in expert:7"),
        (f"expert:{2**64}:32", "give a seed"),
        ("hard:7:32", "give a seed from 0 to 2^64 - 1, as in hard:7"),
        *((f"expert:7:{end}", "give from 8 to 20,000 macros") for end in (7, 20_001, "", "32:1")),
    ],
)
def test_bad_names(name, message):
    with pytest.raises(fe.FloorplanError, match=re.escape(f"{name}: {message}")):
        fe.load_design(name)
