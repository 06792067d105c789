"""Policies on `Design-v1`, and the baselines in every action mode."""

import json

import pytest
from typer.testing import CliRunner

import floorplan_env as fe
from floorplan_agents import as_placer, evaluate, load_agent
from floorplan_agents.env_options import ACTION_MODES
from floorplan_cli import app
from floorplan_env.errors import InputError


class Spy:
    """Takes any action, and notes where it played."""

    def __init__(self, **env_options):
        self.env_options = env_options

    def attach(self, env):
        self.env = env
        env.action_space.seed(0)

    def act(self, observation):
        return self.env.action_space.sample()


@pytest.mark.parametrize(
    ("options", "played"),
    [
        ({}, "Design-v0"),
        ({"action_mode": "candidates"}, "Design-v0"),
        ({"action_mode": "candidates", "env": "Design-v1"}, "Design-v1"),
        ({"action_mode": "exact"}, "Design-v1"),
        ({"action_mode": "continuous"}, "Design-v1"),
        ({"order": "agent"}, "Design-v1"),
        ({"order": ["C", "A"]}, "Design-v1"),
        ({"max_macros": 9}, "Design-v1"),
        ({"obs_keys": ["wirelength"]}, "Design-v1"),
    ],
)
def test_a_policy_plays_the_environment_that_its_options_need(options, played):
    spy = Spy(**options)
    placement = as_placer(spy).place(fe.load_design("easy"))
    assert spy.env.spec.id == f"Floorplan/{played}"
    assert len(placement.macros) == 4


@pytest.mark.parametrize(
    ("own", "given", "message"),
    [
        ({"action_mode": "exact"}, {"env": "Design-v0"}, "Design-v0 has no action_mode 'exact'"),
        ({"action_mode": "candidates"}, {"action_mode": "exact"}, "would be misread"),
        ({"env": "Refine-v0"}, {}, "Design-v1"),
        ({}, {"action_mode": "exakt"}, "exact"),
    ],
)
def test_options_that_cannot_be_played_are_refused(own, given, message):
    with pytest.raises(InputError, match=message):
        evaluate(Spy(**own), "easy", episodes=1, **given)


@pytest.mark.parametrize("mode", ACTION_MODES)
def test_the_baselines_play_every_mode(mode):
    orders = [None] if mode == "coordinates" else [None, "agent"]
    for order in orders:
        options = {"episodes": 3, "action_mode": mode, "order": order, "env": "Design-v1"}
        greedy, random = (evaluate(name, "hard", **options) for name in ("greedy", "random"))
        assert greedy.legal_rate == random.legal_rate == 1
        assert greedy.mean_score > random.mean_score
        assert evaluate("random", "hard", **options) == random


@pytest.mark.parametrize(
    ("env", "modes"),
    [
        ("Design-v0", ("discrete", "coordinates")),
        ("Design-v1", ("discrete", "coordinates")),
        ("Design-v1", ("candidates", "exact", "continuous")),
    ],
)
def test_greedy_makes_the_same_moves_however_they_are_written(env, modes):
    greedy = load_agent("greedy")
    first, *others = (
        evaluate(greedy, "hard:3", action_mode=mode, env=env).grades[0].hpwl for mode in modes
    )
    assert others == pytest.approx([first] * len(others))


def test_eval_and_place_take_an_action_mode():
    def run(*words):
        words = [*words, "hard:3", "--agent", "random", "--action-mode", "exact", "--json"]
        return json.loads(CliRunner().invoke(app, words).stdout)

    expected = evaluate("random", "hard:3", action_mode="exact").grades[0].hpwl
    assert expected != evaluate("random", "hard:3").grades[0].hpwl
    assert run("eval")["mean_hpwl"] == run("place")["hpwl"] == expected


@pytest.mark.usefixtures("catalogue_data")
@pytest.mark.parametrize("name", ["gsrc:n10", "mcnc:apte", "mcnc:xerox", "mcnc:ami33"])
def test_greedy_keeps_room_on_tight_benchmarks(name):
    assert evaluate("greedy", name, dead_space=0.15, action_mode="exact").legal_rate == 1


def test_greedy_in_design_v1_plays_exact_positions_unless_it_is_given_a_grid():
    design = fe.generate(0, macros=20, utilisation=0.85)
    usual, listed, on_a_grid = (
        evaluate("greedy", design, env="Design-v1", **options).grades
        for options in ({}, {"action_mode": "candidates"}, {"grid": 64})
    )
    assert usual == listed != on_a_grid
