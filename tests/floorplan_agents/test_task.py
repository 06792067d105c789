from dataclasses import replace

import gymnasium as gym
import pytest

import floorplan_env as fe
from floorplan_agents.task import Task, TaskSet, is_family
from floorplan_env.errors import InputError


@pytest.mark.parametrize(
    "sources",
    [
        ["easy:3"],
        ["chip::10-30"],
        ["chip::12", "easy:1"],
        ["easy:3", "hard:1"],
        ["easy:3", "hard", "medium"],
    ],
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


@pytest.mark.filterwarnings("ignore:.*soft blocks get no halo")
def test_a_family_of_chips_is_named_by_its_macros():
    task = Task.load("Chip::10-12", False, {"halo": 1})
    designs = [task.design_of(seed) for seed in range(8)]
    assert (task.name, task.most_macros) == ("chip::10-12", 12)
    assert {len(design.macros) for design in designs} == {10, 11, 12}
    assert designs[3] == fe.load_design(designs[3].name, halo=1)
    assert Task.load("chip", False, {}).design_of(7) == fe.load_design("chip:7")
    assert all(map(is_family, ["chip", "chip::20", "soc", "hard"]))
    assert not any(map(is_family, ["chip:7", "chip:7:20", "hard:1", "chip.json"]))


@pytest.mark.parametrize("name", ["chip::", "chip::30-20", "chip::x", "chip::5", "chip::20-"])
def test_a_malformed_family_is_refused(name):
    with pytest.raises(InputError, match=f"{name}: .*give"):
        Task.load(name, False, {})
