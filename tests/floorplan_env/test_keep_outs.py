"""Keep-outs that bind only some orientations, in the grader and the action mask."""

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_env.envs.single import FloorplanEnv
from floorplan_env.model.arrays import arrays_of
from support import turning


@pytest.fixture(autouse=True)
def _constraints(monkeypatch):
    turning.add_constraints(monkeypatch)


def lone(name, **parts):
    return turning.pulled_design([fe.Macro(name, 4, 2, **parts)], (8, 8), {name: (8, 0)})


@pytest.mark.parametrize(
    ("name", "at", "reasons"),
    [
        ("left", (0, 1, "N"), ()),
        ("left", (0, 1, "W"), ()),
        ("left", (1, 1, "W"), ("left is off the left edge",)),
        ("flat", (0, 0, "N"), ()),
        ("flat", (4, 0, "W"), ()),
        ("flat", (3, 0, "W"), ("flat is turned in the left half",)),
    ],
)
def test_the_grader(name, at, reasons):
    design = lone(name)
    assert fe.grade(design, fe.Placement(design, {name: fe.Position(*at)})).reasons == reasons


@pytest.mark.parametrize("name", ["left", "top", "flat"])
def test_the_mask_offers_just_the_legal_actions(name):
    design = lone(name)
    env = FloorplanEnv(design=design)
    env.reset()
    offered = set()
    for action in np.flatnonzero(env.action_masks()):
        env.reset()
        env.step(action)
        offered.add(env.placement.macros[name])
    sizes = {"N": (4, 2), "W": (2, 4)}
    on_die = [
        fe.Position(x, y, orientation)
        for orientation, (width, height) in sizes.items()
        for x, y in np.ndindex(9 - width, 9 - height)
    ]
    assert offered == {at for at in on_die if turning.is_obeyed(design, name, at)}


def test_walls_without_an_orientation_are_those_that_always_bind():
    assert len(arrays_of(lone("flat")).walls_of("flat", "W")[0]) == 1
    assert len(arrays_of(lone("flat")).walls_of("flat")[0]) == 0
    assert len(arrays_of(lone("flat", orientations=("W", "E"))).walls_of("flat")[0]) == 1
