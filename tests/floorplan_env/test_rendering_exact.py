"""The frames of `Design-v1` and `Refine-v0`."""

import gymnasium as gym
import numpy as np
import pytest

import floorplan_env as fe
from floorplan_env.drawing import palette

IDS = ["Floorplan/Design-v1", "Floorplan/Refine-v0"]


def pair(width=20, height=20):
    macros = [fe.Macro("hard", 6, 4), fe.Macro.soft("soft", 16, (0.25, 4))]
    return fe.Design("pair", fe.Die(width, height), macros, [fe.Net(map(fe.Pin, ["hard", "soft"]))])


def extent(frame, style):
    """The left, top, width and height of what has that fill."""
    rows, columns = np.nonzero((frame == style.fill[:3]).all(axis=2))
    return np.array([columns.min(), rows.min(), np.ptp(columns), np.ptp(rows)])


@pytest.mark.parametrize("name", IDS)
def test_frames_have_one_shape_on_any_die(name):
    designs = [pair(), pair(200, 9), pair(9, 200)]
    envs = gym.make_vec(name, 3, design=designs, render_mode="rgb_array")
    envs.reset(seed=0)
    frames = envs.render()
    env = gym.make(name, design=designs[0], render_mode="rgb_array")
    for design, frame in zip(designs, frames, strict=True):
        env.reset(options={"design": design})
        assert np.array_equal(env.render(), frame)
    assert len({frame.shape for frame in frames}) == 1


@pytest.mark.parametrize("name", IDS)
def test_the_window_shows_the_frame(name):
    with gym.make(name, design=pair(), render_mode="human") as env:
        env.reset()
        window = env.unwrapped._viewer._window._native
        assert window.size[0] == 800
    envs = gym.make_vec(name, 2, design=pair(), render_mode="human")
    envs.reset()
    assert envs.render() is None
    envs.close()


def test_the_macro_that_the_agent_picked_is_next():
    options = {"design": pair(), "action_mode": "candidates", "order": "agent"}
    frames, texts = (gym.make(IDS[0], render_mode=m, **options) for m in ("rgb_array", "ansi"))
    for row, (name, aspect) in enumerate([("hard", 1.5), ("soft", 1)]):
        for env in (frames, texts):
            env.reset()
            env.step(32 + row)
        _, _, width, height = extent(frames.render(), palette.ACTIVE)
        assert width / height == pytest.approx(aspect, rel=0.05)
        assert f"next: {name}" in texts.render()


def test_a_soft_block_has_its_chosen_shape():
    env = gym.make(IDS[0], design=pair(), action_mode="exact", render_mode="rgb_array")
    env.reset()
    env.step({"position": (0, 0)})
    env.step({"position": (1, 1), "aspect": 1})
    _, _, width, height = extent(env.render()[:-60], palette.SOFT)  # without the legend
    assert width / height == pytest.approx(4, rel=0.1)
    assert not (env.render() == palette.ACTIVE.fill[:3]).all(axis=2).any()


def test_a_refinement_shows_its_last_move_and_its_best():
    start = fe.Placement(pair(), {"hard": fe.Position(0, 0), "soft": fe.Position(6, 0)})
    options = {"design": start, "action_mode": "exact", "steps": 9}
    frames, texts = (gym.make(IDS[1], render_mode=m, **options) for m in ("rgb_array", "ansi"))
    for env in (frames, texts):
        env.reset()
        env.step({"macro": [0], "position": [(1, 1)]})
    lines = texts.render().splitlines()
    assert lines[0] == "legal, step 1 of 9 | pair"
    assert lines[1].startswith("hpwl 25 | gain -")
    assert lines[1].endswith("best: hpwl 5, gain +0.0000")
    assert lines[-1] == "hard moved from (0, 0) N to (14, 16) N"
    frame = frames.render()
    assert extent(frame, palette.ACTIVE)[0] > 500
    assert (frame[500:, :300] == palette.ACTIVE.edge[:3]).all(axis=2).any()

    texts.unwrapped.restore(texts.unwrapped.snapshot())
    assert " moved " not in texts.render()
    assert " stayed " not in texts.render()
