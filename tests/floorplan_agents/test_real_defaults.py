"""With no options, agents suit a design that is not generated, and a policy states its own."""

from dataclasses import replace
from itertools import count

import gymnasium as gym
import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents import as_placer, deadline, evaluate, load_agent
from floorplan_agents.advice import adviser
from floorplan_agents.objectives import objective_for
from floorplan_env.game.game import Game


def real(name):
    """A generated design's content, as a file of the user's would hold it."""
    return replace(fe.load_design(name), name="chip", generated=False)


def corridor():
    """In `connected` order, the small macros cut the die in two before the large one comes."""
    macros = [fe.Macro("large", 5, 4, ("N",)), *(fe.Macro(name, 1, 4, ("N",)) for name in "ab")]
    nets = [fe.Net((fe.Pin(name), fe.Pin("port"))) for name in "ab"]
    first = fe.Macro("first", 1, 1, fixed=fe.Position(0, 4))
    nets.append(fe.Net((fe.Pin("first"), fe.Pin("a"), fe.Pin("b")), weight=0.01))
    port, ceiling = fe.Terminal("port", 5, 2), fe.Blockage(1, 4, 9, 1)
    return fe.Design("corridor", fe.Die(10, 5), (*macros, first), nets, [port], [ceiling])


def grade_of(agent, design, **options):
    return evaluate(agent, design, **options).grades[0]


class ShortWires:
    obs_keys = ("action_mask", "hint")
    episodes = 0

    def reset(self, seed):
        self.episodes += 1

    def act(self, observation):
        return np.where(observation["action_mask"], observation["hint"].ravel(), np.inf).argmin()


class FirstOnTheList:
    def __init__(self, **options):
        self.env_options = {"action_mode": "candidates", **options}

    def act(self, observation):
        assert observation["action_mask"].shape == (32,)
        return 0


@pytest.mark.parametrize("agent", ["random", "greedy", "pretrained", "anneal"])
def test_the_default_objective_is_what_the_design_is_ranked_by(agent):
    agent = load_agent(agent)
    assert objective_for(agent, fe.load_design("hard:7")) == "score"
    assert objective_for(agent, real("hard:7")) == "hpwl"
    assert objective_for(agent, real("soc:7")) == "timing"
    assert objective_for(agent, replace(real("hard:7"), nets=())) == "score"


def test_a_placement_set_without_cells_is_ranked_by_hpwl(catalogue_data):
    assert objective_for(load_agent("anneal"), fe.load_design("umpack:saurabh1")) == "hpwl"


def test_a_def_without_cells_is_ranked_by_the_proxy_cost(samples):
    design = fe.load_design(samples / "cases/intent/top.def")
    assert objective_for(load_agent("anneal"), design) == "proxy"


def test_the_annealer_beats_greedy_on_a_netlist_without_cells(catalogue_data):
    annealed, greedy = (
        evaluate(agent, "ct:macro_tiles_10x10").summary()["mean_proxy"]["total"]
        for agent in (load_agent("anneal", moves=50_000), "greedy")
    )
    assert annealed < 0.8 * greedy


@pytest.mark.parametrize("agent", ["greedy", "pretrained"])
@pytest.mark.parametrize("name", ["hard:1", "hard:2", "expert:3", "expert:4:60"])
def test_no_stated_order_beats_the_default(agent, name):
    design = real(name)
    chosen = grade_of(agent, design)
    for order in ("area", "connected"):
        stated = grade_of(agent, design, objective="hpwl", order=order)
        assert (chosen.violations, chosen.hpwl) <= (stated.violations, stated.hpwl)


@pytest.mark.parametrize("agent", ["greedy", "pretrained"])
def test_only_a_tuned_agent_leaves_a_tiers_order(agent):
    orders = ("given", "area", "connected")
    scores = [grade_of(agent, "expert:3", order=order, draft=False).score for order in orders]
    assert grade_of(agent, "expert:3", draft=False).score == scores[0] < max(scores)
    assert grade_of(f"{agent}:tuned", "expert:3").score >= max(scores)


@pytest.mark.parametrize(
    ("name", "view", "most"),
    [
        ("ibm:ibm01-cells", "macros", 150_000),  # 657,805 in `area` order
        ("mcnc:hp", None, 169_402),  # `connected` is longer
        ("mcnc:ami49-course", None, 1_413_644),  # `connected` has dead ends
        ("gsrc:n100-course", None, 225_000),  # both have, on the default grid
        ("gsrc:n100-course-soft", None, 280_000),  # both have, on every grid
    ],
)
def test_greedy_is_legal_and_short_on_real_designs(catalogue_data, name, view, most):
    result = grade_of("greedy", name, view=view)
    assert result.legal
    assert result.hpwl < most


def test_a_users_policy_plays_again_only_after_a_dead_end():
    policy, design = ShortWires(), real("hard:7")
    assert grade_of(policy, design) == grade_of(ShortWires(), design, order="connected")
    assert policy.episodes == 1

    policy = ShortWires()
    assert not grade_of(ShortWires(), corridor(), order="connected").legal
    assert grade_of(policy, corridor()).legal
    assert policy.episodes == 2


def test_greedy_finds_the_orientations_that_a_macro_allows():
    design = real("easy")
    design = replace(design, macros=[replace(m, orientations=("FS",)) for m in design.macros])
    assert grade_of("greedy", design).legal


def test_the_environment_keeps_its_own_defaults():
    design = real("hard:7")
    env = gym.make("Floorplan/Design-v0", design=design)
    env.reset()
    assert "order area" in env.unwrapped.snapshot().task
    assert Game.of(design).options["order"] == "connected"


@pytest.mark.parametrize(
    "options",
    [{}, {"order": "connected", "grid": 20}, {"objective": "hpwl", "orientations": "all"}],
)
def test_a_policy_plays_the_environment_that_it_states(options):
    policy = FirstOnTheList(**options)
    env = gym.make(
        "Floorplan/Design-v0", design="hard:7", **{"order": "given"} | policy.env_options
    )
    (observation, _), terminated = env.reset(), False
    while not terminated:
        observation, _, terminated, _, _ = env.step(policy.act(observation))
    assert as_placer(policy).place(fe.load_design("hard:7")) == env.unwrapped.placement


def test_the_users_options_win_over_the_policys():
    stated = grade_of(FirstOnTheList(order="area"), "hard:7")
    assert grade_of(FirstOnTheList(order="connected"), "hard:7", order="area") == stated
    assert grade_of(FirstOnTheList(order="connected"), "hard:7") != stated


def test_a_policy_advises_a_game_in_its_own_action_mode():
    design, policy = fe.load_design("hard:7"), FirstOnTheList()
    game = Game.of(design)
    game.step(next(adviser(policy)(game)))
    for move in adviser(policy)(game):
        game.step(move)
    assert game.placement == as_placer(policy).place(design)
    with pytest.raises(fe.FloorplanError, match="start a game with --grid 20"):
        next(adviser(FirstOnTheList(grid=20))(Game.of(design)))


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"env_options": ["order"]}, "give a dict"),
        ({"env_options": {"oder": "area"}}, "did you mean 'order'"),
        ({"env_options": {"halo": 0}}, "has 'halo'"),
        ({"env_options": {"order": "best"}}, "order is 'best'"),
        ({"action_mode": "candidates"}, 'env_options = {"action_mode": "candidates"}'),
        ({"obs_keys": ("action_mask", "candidates")}, "were read as cells"),
    ],
)
def test_an_environment_that_is_stated_wrongly_is_refused(attributes, message):
    policy = type("Mine", (), {"act": lambda self, observation: 0, **attributes})()
    with pytest.raises(fe.FloorplanError, match=message):
        evaluate(policy, "hard:7")


def test_an_option_set_as_an_attribute_is_pointed_out():
    policy = ShortWires()
    policy.order = "connected"
    with pytest.warns(fe.FloorplanWarning, match='env_options = {"order": "connected"}'):
        as_placer(policy)


@pytest.fixture
def slow_clock(monkeypatch):
    """Each look at the clock takes a tenth of a second."""
    ticks = count()
    monkeypatch.setattr(deadline, "clock", lambda: next(ticks) / 10)


@pytest.mark.parametrize("agent", ["random", "greedy", "pretrained"])
def test_a_policy_stops_when_its_time_is_up(slow_clock, agent):
    placer, design = as_placer(load_agent(agent), draft=False), real("expert:7:100")
    with pytest.warns(fe.FloorplanWarning, match="needs more than 5 s"):
        placement = placer.place(design, seconds=5)
    assert 40 < len(placement.macros) < 70
    with pytest.warns(fe.FloorplanWarning, match="needs more than 0.01 s"):
        assert len(placer.place(design, seconds=0.01).macros) < 5


def test_greedy_keeps_a_whole_episode_when_time_is_short(slow_clock):
    design = real("hard:7")
    hurried = as_placer(load_agent("greedy")).place(design, seconds=2)
    assert fe.grade(design, hurried) == grade_of("greedy", design, order="connected")
