"""Policies that place against a draft: playing, searching, and training them."""

from dataclasses import replace
from itertools import count

import gymnasium as gym
import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents import Interrupted, as_placer, deadline, draft, evaluate, load_agent
from floorplan_agents.drafting import outward_order, placer
from floorplan_agents.learned.checkpoint import load_checkpoint
from floorplan_agents.objectives import objective_for
from floorplan_agents.pretrained import GENERAL, shipped
from floorplan_agents.training import train
from floorplan_agents.training.folder import compare_with_baselines
from floorplan_env.errors import InputError
from floorplan_env.measures import rank
from support.clustered import small_chip
from support.designs import chip
from support.naive_exact import playable_design
from support.shortcuts import give_up_early, skip_finer_grids, skip_pictures

ARRAYS = fe.ChipGenerator(40, repeats=1, pin_offsets=1, terminals=0)


def placed(agent, design, objective="hpwl", seconds=None, **options):
    own = as_placer(load_agent(agent), **options)
    return own.place(design, objective=objective, seconds=seconds, seed=0)


def hpwl_of(placement):
    grade = fe.grade(placement.design, placement)
    assert grade.legal
    return grade.hpwl


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    skip_pictures(monkeypatch)


@pytest.fixture
def ticking_clock(monkeypatch):
    """Each look at the clock takes a millisecond."""
    ticks = count()
    monkeypatch.setattr(deadline._STOPWATCH, "read", lambda: next(ticks) / 1_000)


@pytest.mark.parametrize("seed", range(3))
def test_the_general_policy_improves_its_draft_and_beats_the_grid(seed):
    design = ARRAYS(seed)
    own = hpwl_of(placed("pretrained", design))
    assert own < hpwl_of(draft(design))
    assert own < 0.97 * hpwl_of(placed("pretrained", design, draft=False))
    assert own == hpwl_of(placed("pretrained:general", design))


def test_it_keeps_to_fences_halos_and_blockages():
    design = chip(np.random.default_rng(1), 30, 0.5, fenced=True)
    assert hpwl_of(placed("pretrained", design)) <= hpwl_of(draft(design))


def test_it_places_clusters_for_the_proxy_cost():
    design = small_chip(np.random.default_rng(0))
    placement = placed("pretrained", design, "proxy")
    assert len(placement.clusters) == len(design.clusters)
    assert rank(placement, "proxy") <= rank(draft(design, objective="proxy"), "proxy")


def test_for_the_proxy_cost_it_is_never_behind_its_play_on_an_empty_die(monkeypatch):
    skip_finer_grids(monkeypatch)
    design = small_chip(np.random.default_rng(2))  # on which the draft is the worse
    usual, drafted, plain = (
        rank(placed("pretrained", design, "proxy", draft=one), "proxy")
        for one in (None, True, False)
    )
    assert usual == plain < drafted


def test_on_odd_designs_it_is_never_behind_its_draft(monkeypatch):
    give_up_early(monkeypatch)
    random = np.random.default_rng(0)
    for _ in range(12):
        design = playable_design(random)
        ours, given = placed("pretrained", design, "score"), draft(design, objective="score")
        assert rank(ours, "score") <= rank(given, "score")


def test_it_steps_through_a_drafted_environment_as_it_places():
    design = ARRAYS(0)
    policy = load_agent("pretrained")
    given = draft(design)
    options = {"action_mode": "candidates", "obs_keys": (*policy.obs_keys, "draft_features")}
    env = gym.make("Floorplan/Design-v1", draft=given, order=outward_order(given), **options)
    observation, _ = env.reset()
    terminated = False
    while not terminated:
        observation, _, terminated, _, _ = env.step(policy.act(observation))
    assert env.unwrapped.placement == placed("pretrained", design)


@pytest.mark.parametrize(
    "options", [{"grid": 64}, {"orientations": "rotate"}, {"env": "Design-v0"}], ids=str
)
def test_options_of_the_grid_leave_the_draft_out(options, monkeypatch):
    skip_finer_grids(monkeypatch)
    design = fe.generate(0, 12, utilisation=0.4)
    assert placed("pretrained", design, **options) == placed(
        "pretrained", design, draft=False, **options
    )


@pytest.mark.parametrize("agent", ["pretrained", "greedy"])
@pytest.mark.parametrize("options", [{"grid": 64}, {"orientations": "fixed"}], ids=str)
def test_a_draft_is_refused_with_options_that_it_would_break(agent, options):
    with pytest.raises(InputError, match="would not hold"):
        placed(agent, ARRAYS(0), draft=True, **options)


def test_a_search_says_that_it_takes_no_samples():
    with pytest.warns(fe.FloorplanWarning, match="samples has no effect"):
        as_placer(load_agent("pretrained", samples=4)).place(ARRAYS(0), seconds=0.01)


def test_it_keeps_to_an_area_budget_while_it_shortens_wires():
    design = fe.generate(0, 40, utilisation=0.4, terminals=0.3, fixed=0)
    budget = 1.35 * design.macro_area
    limited = fe.load_design(design, intent=fe.Intent(goals=fe.Goals(area=budget)))
    free, bound = (fe.grade(one, placed("pretrained", one)) for one in (design, limited))
    assert bound.legal
    assert bound.area <= budget < free.area


def test_on_a_chip_ripup_takes_the_proxy_cost_and_the_annealer_no_draft():
    design = small_chip(np.random.default_rng(0))
    assert objective_for(load_agent("ripup"), design) == "proxy"
    drafted, plain = (
        load_agent(name, moves=2_000).place(design, objective="proxy")
        for name in ("pretrained+anneal", "anneal")
    )
    assert drafted == plain


def test_any_policy_may_ask_for_a_draft():
    class FirstPlace:
        env_options = {"draft": True}  # noqa: RUF012

        def act(self, observation):
            assert observation["draft_features"].any()
            return 0

    design = ARRAYS(0)
    own = as_placer(FirstPlace()).place(design)
    assert own == placed("greedy", design, draft=True)
    assert hpwl_of(own) < hpwl_of(draft(design))
    assert hpwl_of(placed("greedy", design, draft=True, action_mode="exact")) == pytest.approx(
        hpwl_of(own)
    )


def test_a_stored_checkpoint_plays_with_and_without_a_draft(samples):
    path = samples / "checkpoint-v1-draft.safetensors"
    drafted, plain = (evaluate(path, "hard", episodes=5, draft=one) for one in (None, False))
    assert plain.mean_score == pytest.approx(0.862802, abs=1e-6)
    assert drafted.mean_score > plain.mean_score + 0.01


def test_a_checkpoint_with_no_draft_is_refused_one():
    with pytest.raises(InputError, match="trained with no draft"):
        placed("pretrained:easy", ARRAYS(0), draft=True)


@pytest.mark.parametrize(
    ("agent", "seconds"), [("pretrained", 0.5), ("pretrained+anneal", 0.5), ("draft", 1.5)]
)
def test_seconds_buy_a_better_placement(ticking_clock, agent, seconds):
    design = ARRAYS(1)
    assert hpwl_of(placed(agent, design, seconds=seconds)) < hpwl_of(placed("pretrained", design))


@pytest.mark.parametrize("agent", ["pretrained", "pretrained+anneal"])
def test_with_next_to_no_time_a_search_is_still_legal(agent):
    assert hpwl_of(placed(agent, fe.generate(0, 60, utilisation=0.4), seconds=1e-4))


@pytest.mark.parametrize("stage", ["drafting", "groups"])
def test_ctrl_c_keeps_the_best_of_a_search(ticking_clock, stage):
    def interrupt(share, note):
        if stage in note:
            raise KeyboardInterrupt

    design = ARRAYS(0)
    with pytest.raises(Interrupted) as caught:
        as_placer(load_agent("pretrained", progress=interrupt)).place(design, seconds=3)
    assert hpwl_of(caught.value.placement)


def test_the_annealer_goes_on_from_the_draft():
    design = fe.generate(0, 200, utilisation=0.5)
    drafted, plain = (
        hpwl_of(load_agent(name, moves=20_000).place(design, objective="hpwl"))
        for name in ("pretrained+anneal", "anneal")
    )
    assert drafted <= hpwl_of(draft(design)) < plain


@pytest.mark.parametrize("fixed", [0, 0.15])
def test_a_large_draft_that_still_overlaps_ends_legal(fixed):
    design = fe.generate(0, 250, utilisation=0.7, fixed=fixed)
    start = placer.annealing_start(design, "hpwl", 0, deadline.Deadline(600), None)
    assert fe.grade(design, start).legal == bool(fixed)  # the legaliser clears a jam
    best = load_agent("anneal", moves=300_000).place(design, objective="hpwl", start=start)
    assert hpwl_of(best) < 1.1 * fe.grade(design, start).hpwl


def test_past_the_drafts_limit_the_annealer_begins_alone(monkeypatch):
    monkeypatch.setattr(placer, "MAX_BODIES", 10)
    design = ARRAYS(0)
    with pytest.raises(InputError, match="a draft takes 10; use anneal"):
        draft(design)
    drafted, plain = (load_agent(name, moves=2_000) for name in ("pretrained+anneal", "anneal"))
    assert drafted.place(design) == plain.place(design)


def test_a_real_design_is_trained_against_a_draft_by_default(tmp_path, monkeypatch):
    skip_finer_grids(monkeypatch)
    path = tmp_path / "chip.json"
    fe.save_design(ARRAYS(0), path)
    folder = train(path, tmp_path / "run", steps=600, envs=8)
    assert load_checkpoint(folder).run.settings.draft
    results = compare_with_baselines(folder, str(path))
    lengths = {name: result["mean_hpwl"] for name, result in results.items()}
    assert lengths["trained"] <= lengths["greedy --draft"] < lengths["greedy"] < lengths["random"]

    resumed = load_checkpoint(train(path, folder, steps=900, resume=True))
    whole = load_checkpoint(train(path, tmp_path / "whole", steps=900, envs=8))
    np.testing.assert_equal(resumed.arrays, whole.arrays)


@pytest.mark.parametrize("options", [{"draft": False}, {"order": "area"}, {"exact": True}], ids=str)
def test_its_settings_repeat_a_run_with_no_draft(tmp_path, options, monkeypatch):
    skip_finer_grids(monkeypatch)
    design = fe.generate(0, 12, utilisation=0.4)
    first = train(design, tmp_path / "first", steps=1, envs=8, **options)
    again = train(design, tmp_path / "again", config=first / "settings.toml")
    assert not load_checkpoint(again).run.settings.draft


def test_a_start_from_pretrained_is_the_general_policy(tmp_path):
    design = replace(ARRAYS(0), name="mine")
    folder = train(design, tmp_path, start="pretrained", steps=1, envs=8, learning_rate=1e-9)
    ours, theirs = load_checkpoint(folder).arrays, shipped(GENERAL).arrays
    np.testing.assert_allclose(ours["draft_first"], theirs["draft_first"], atol=1e-6)


def test_a_frozen_run_plays_without_a_draft_exactly_as_its_start(tmp_path, samples, monkeypatch):
    monkeypatch.setattr("floorplan_agents.training.validation.FAMILY_DESIGNS", (2, 2))
    start = samples / "checkpoint-v1.safetensors"
    folder = train("hard", tmp_path, start=start, draft=True, frozen=True, steps=1, envs=8)
    plain = evaluate(folder, "hard", episodes=5, draft=False)
    assert plain == evaluate(start, "hard", episodes=5)
    assert evaluate(folder, "hard", episodes=5).mean_score > plain.mean_score
    assert load_checkpoint(folder).arrays["draft_score"].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frozen": True, "draft": True}, "give draft and start"),
        ({"draft": True, "exact": False}, "leave exact unset"),
        ({"draft": True, "orientations": "fixed"}, "leave out orientations"),
        ({"draft": True, "head": "grid"}, "use the list head"),
    ],
)
def test_settings_that_do_not_suit_a_draft_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        train("easy:1", tmp_path / "run", steps=1, **options)
    assert not (tmp_path / "run").exists()
