"""With no further option, environments and agents play the `maskplace` view as the papers do."""

import gymnasium as gym
import pytest

import floorplan_env as fe
from floorplan_env.envs.grid import default_cells, finer_grids
from support.placement_sets import write_small_set


@pytest.fixture
def design(folder):
    return fe.load_design(write_small_set(folder), view="maskplace")


def test_the_environments_have_maskplaces_options(design):
    papers = {"grid": 224, "order": "given", "orientations": "fixed", "objective": "hpwl"}
    usual, stated = (gym.make("Floorplan/Design-v0", design=design, **own) for own in ({}, papers))
    batch = gym.make_vec("Floorplan/Design-v0", 2, design=design)
    assert usual.action_space.n == batch.single_action_space.n == 224 * 224
    for env in usual, stated, batch:
        env.reset(seed=0)
    for action in (0, 100, 200):
        reward = stated.step(action)[1]
        assert [usual.step(action)[1], *batch.step([action] * 2)[1]] == pytest.approx([reward] * 3)
    assert usual.unwrapped.placement == stated.unwrapped.placement


def test_agents_search_no_other_grid(design):
    assert (default_cells(design), finer_grids(design)) == (224, [])
