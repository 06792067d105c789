"""`Design-v1` with a draft, held to the grader and to a plain restatement of trading places."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import floorplan_env as fe
from floorplan_env.errors import InputError
from floorplan_env.kernels.exact.records import DRAFT_FEATURE_NAMES
from floorplan_env.model.geometry import geometry, hpwl

DESIGN = "Floorplan/Design-v1"
KEYS = ("action_mask", "action_reward", "candidate_actions", "draft_features", "macros")


def make(draft, **options):
    options = {"action_mode": "candidates", "objective": "hpwl", "obs_keys": KEYS} | options
    return gym.make(DESIGN, draft=draft, **options).unwrapped


def packed(seed, **settings):
    """A legal placement whose wires are not short."""
    return fe.ChipGenerator(20, **settings).legal_placement(seed)


def column(observation, name):
    return observation["draft_features"][:, DRAFT_FEATURE_NAMES.index(name)]


def row_of_three():
    """Squares that fill the die. The terminal draws `a` to the far end, where `c` is."""
    macros = [fe.Macro(name, 2, 2) for name in "abc"]
    nets = [fe.Net([fe.Pin("a"), fe.Pin("pad")])]
    design = fe.Design("row", fe.Die(6, 2), macros, nets, terminals=[fe.Terminal("pad", 6, 1)])
    return fe.Placement(design, {name: fe.Position(2 * i, 0) for i, name in enumerate("abc")})


def test_a_macro_trades_places_in_a_full_die():
    env = make(row_of_three(), order=list("abc"))
    observation, _ = env.reset()
    np.testing.assert_allclose(observation["macros"][:, 2], [0, 1 / 3, 2 / 3], atol=1e-6)
    assert column(observation, "displaces")[0] == 1
    assert column(observation, "misfits")[0] == 0

    observation, reward, *_ = env.step(0)
    np.testing.assert_allclose(observation["macros"][:, 2], [2 / 3, 1 / 3, 0], atol=1e-6)
    assert reward == pytest.approx(4 / env.placement.design.hpwl_scale)
    assert list(env.placement.macros) == ["a"]
    env.step(0)
    assert env.step(0)[4]["hpwl"] == 1
    assert {name: at.x for name, at in env.placement.macros.items()} == {"a": 4, "b": 2, "c": 0}


@pytest.mark.parametrize("objective", ["hpwl", "score"])
@pytest.mark.parametrize("seed", range(8))
def test_every_listed_reward_is_paid_and_the_return_is_the_gain_over_the_draft(seed, objective):
    draft = packed(seed, soft=0.3 * (seed % 2), utilisation=0.5)
    design = draft.design
    env = make(draft, objective=objective)
    random = np.random.default_rng(seed)
    observation, _ = env.reset()
    total = 0.0
    done = False
    while not done:
        choice = random.choice(np.flatnonzero(observation["action_mask"]))
        promised = observation["action_reward"][choice]
        observation, reward, done, _, info = env.step(choice)
        assert reward == pytest.approx(promised, abs=1e-6)
        total += reward
    grade = fe.grade(design, env.placement)
    assert info["hpwl"] == pytest.approx(grade.hpwl)
    gain = (fe.grade(design, draft).hpwl - grade.hpwl) / design.hpwl_scale - grade.violations
    assert total == pytest.approx(grade.score if objective == "score" else gain)


@pytest.mark.parametrize("halo", [None, 20])
@pytest.mark.parametrize("seed", range(8))
def test_the_first_place_keeps_a_legal_draft_legal_and_only_gains(seed, halo):
    from floorplan_agents.repair import legalise

    given = packed(seed, repeats=0.8, soft=0, utilisation=0.6 if halo else 0.85)
    design = fe.load_design(given.design, halo=halo)
    draft = legalise(fe.Placement(design, given.macros))
    env = make(draft)
    env.reset()
    done = False
    while not done:
        _, reward, done, _, info = env.step(0)
        assert reward >= -1e-9
    assert fe.grade(design, env.placement).legal
    assert info["hpwl"] < fe.grade(design, draft).hpwl


def test_exact_actions_trade_as_the_list_does():
    draft = packed(3, repeats=1)
    listed, exact = make(draft), make(draft, action_mode="exact")
    observation, _ = listed.reset()
    exact.reset()
    trades = 0
    done = False
    while not done:
        trades += column(observation, "displaces")[0]
        other = exact.step(observation["candidate_actions"][0])[0]
        observation, _, done, _, _ = listed.step(0)
        np.testing.assert_allclose(other["macros"], observation["macros"], atol=1e-6)
    assert trades


def test_a_snapshot_brings_back_the_displaced_macros():
    env = make(packed(3, repeats=1))
    env.reset()
    for _ in range(8):
        observation = env.step(0)[0]
    snapshot = env.snapshot()
    env.reset()
    np.testing.assert_equal(env.restore(snapshot), observation)


def test_a_heap_or_a_part_serves_as_a_draft():
    design = fe.generate(1, macros=20, fixed=0, utilisation=0.3)
    heap = fe.Placement(design, {macro.name: fe.Position(0, 0) for macro in design.macros[::2]})
    env = make(heap, order="area")
    env.reset()
    while not (step := env.step(0))[2]:
        pass
    assert step[4]["legal"]
    assert step[4]["hpwl"] == pytest.approx(hpwl(design, geometry(env.placement)))


def test_a_function_drafts_each_design():
    chips = fe.ChipGenerator(12)
    env = make(lambda design, seed: chips.legal_placement(seed), design=chips, obs_keys=None)
    check_env(env, skip_render_check=True)
    assert env.reset(seed=5)[0]["draft_features"].any()


def test_without_a_draft_its_features_are_zero():
    env = make(None, design="easy")
    assert not env.reset()[0]["draft_features"].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"action_mode": "discrete"}, "exact positions"),
        ({"keep_room": "all"}, "give one of them"),
        ({"design": "easy"}, "the placement is of row"),
    ],
)
def test_what_does_not_suit_a_draft_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        make(row_of_three(), **options)
    with pytest.raises(InputError, match="the draft is True"):
        make(True, design="easy")
