from dataclasses import replace

import gymnasium as gym
import pytest

import floorplan_env as fe
from floorplan_agents.task import Task, TaskSet
from floorplan_env.errors import InputError


@pytest.mark.parametrize(
    "sources", [["easy:3"], ["easy:3", "hard:1"], ["easy:3", "hard", "medium"]]
)
def test_an_environment_plays_the_sets_design_of_each_seed(sources):
    tasks = TaskSet.load(sources, False, {})
    with gym.make("Floorplan/Design-v1", **tasks.env_options()) as env:
        for seed in range(4):
            assert env.reset(seed=seed)[1]["design"] == tasks.design_of(seed).name


def test_no_design_of_a_family_has_more_macros_than_it_says():
    task = Task.load("soc", False, {})
    assert max(len(task.design_of(seed).macros) for seed in range(12)) == task.most_macros


def test_a_design_is_known_by_its_content_and_not_by_its_name():
    copy = replace(fe.load_design("hard:1"), name="copy")
    with pytest.raises(InputError, match="copy is the same design as hard:1"):
        TaskSet.load(["hard:1", copy], False, {})
    trained = TaskSet.load(["easy:1", "hard:1"], False, {})
    TaskSet.load(["hard:2", "hard"], False, {}).check_apart_from(trained)
    with pytest.raises(InputError, match="copy is the same design as hard:1, so it cannot be held"):
        TaskSet.load(copy, False, {}).check_apart_from(trained)

    namesake = replace(fe.load_design("hard:2"), name="copy")
    assert TaskSet.load([copy, namesake], False, {}).names == ("copy", "copy#2")


@pytest.mark.parametrize(("sources", "text"), [([], "is empty"), (["hard", "HARD"], "given twice")])
def test_an_empty_set_and_a_repeated_family_are_refused(sources, text):
    with pytest.raises(InputError, match=text):
        TaskSet.load(sources, False, {})
