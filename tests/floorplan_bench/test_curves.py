"""`bench curves` scores what the environments and the grader say, and repeats itself."""

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

import floorplan_env as fe
from floorplan_agents import load_agent
from floorplan_bench import curves

MOVES = 20_000


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(curves, "EPISODES", 4)
    monkeypatch.setattr(curves, "ANNEAL_MOVES", MOVES)
    monkeypatch.setattr(curves, "PPO_SETTINGS", {"n_steps": 4, "batch_size": 64, "n_epochs": 1})
    monkeypatch.setattr(curves, "ROLLOUT", 64)


def test_a_score_is_the_mean_ratio_to_the_annealer_on_each_design():
    scorer = curves.Scorer(curves.EXPERIMENTS["candidates"])
    ratios = []
    for design in scorer.designs:
        env = gym.make(
            "Floorplan/Design-v1", design=design, action_mode="candidates", objective="hpwl"
        )
        env.reset()
        info = {}
        while "legal" not in info:
            info = env.step(0)[-1]
        annealed = load_agent("anneal", moves=MOVES).place(design, objective="hpwl")
        ratios.append(info["hpwl"] / fe.grade(design, annealed).hpwl)
    assert len(set(ratios)) == 4
    assert scorer.play(lambda *_: np.zeros(4, int)).hpwl == pytest.approx(np.mean(ratios))


def test_scoring_more_often_does_not_change_the_training(monkeypatch):
    def last_point(points):
        monkeypatch.setattr(curves, "POINTS", points)
        return curves.measure(curves.EXPERIMENTS["continuous"], 1, 128, lambda *_: None).runs[0][-1]

    assert last_point(1) == last_point(2)


def test_the_command_reports_every_run_and_draws_them(printed, folder):
    experiments = printed("bench curves --seeds 2 --steps 100 --json")["experiments"]
    assert list(experiments) == ["continuous", "candidates", "refine"]
    for experiment in experiments.values():
        first, second = experiment["runs"]
        assert [point["steps"] for point in first] == [0, 64, 128]
        assert first != second
        assert experiment["baselines"]["annealer"]["hpwl"] == 1
    baselines = experiments["candidates"]["baselines"]
    assert baselines["greedy"]["hpwl"] < baselines["random"]["hpwl"]
    assert Image.open("curves.png").width == 1_200
    assert "PPO, sampled" in printed("bench curves --only continuous --seeds 1 --steps 1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--only ppo", "choose from continuous, candidates, refine"),
        ("--seeds 0", "--seeds is 0"),
        ("--out curves.svg", "ends in .png"),
    ],
)
def test_bad_input_is_refused_before_any_training(call, folder, arguments, message):
    status, _, err = call(f"bench curves {arguments}")
    assert status == 2
    assert message in err
