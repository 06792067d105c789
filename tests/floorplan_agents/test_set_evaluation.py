"""Evaluating an agent on several designs."""

import json
import math

import pytest
from typer.testing import CliRunner

import floorplan_env as fe
from floorplan_agents import as_placer, evaluate, load_agent
from floorplan_cli import app
from floorplan_env.errors import InputError

TASKS = ["easy", "hard:1"]


def ratio_of(task, episodes):
    own = evaluate("random", task, episodes=episodes).grades
    greedy = evaluate("greedy", task, episodes=episodes, action_mode="exact").grades
    return math.prod(a.hpwl / b.hpwl for a, b in zip(own, greedy, strict=True)) ** (1 / episodes)


def test_each_task_is_evaluated_as_by_itself_and_counts_once():
    counts = []
    result = evaluate(
        "random", TASKS, held_out="medium:2", episodes=3, progress=lambda *now: counts.append(now)
    )
    assert counts == [(done, 9) for done in range(9)]
    assert result.designs == {
        task: evaluate("random", task, episodes=3) for task in [*TASKS, "medium:2"]
    }
    summary = result.summary()
    expected = math.sqrt(ratio_of("easy", 3) * ratio_of("hard:1", 3))
    assert summary["overall"]["hpwl_ratio"] == pytest.approx(expected)
    assert summary["held_out"]["hpwl_ratio"] == pytest.approx(ratio_of("medium:2", 3))
    assert "mean_hpwl" not in summary["overall"]


def test_short_wires_of_an_illegal_placement_earn_no_ratio():
    class StacksOne:
        def place(self, design, **_):
            if design.name == "hard:1":
                return fe.Placement(design, {m.name: fe.Position(0, 0) for m in design.macros})
            return as_greedy.place(design)

    as_greedy = as_placer(load_agent("greedy"), action_mode="exact")
    summary = evaluate(StacksOne(), TASKS, episodes=2).summary()
    assert [row["hpwl_ratio"] for row in summary["designs"]] == [1, None]
    assert summary["overall"]["legal_rate"] == 0.5
    assert summary["overall"]["compared"] == 1


@pytest.mark.parametrize(
    ("tasks", "held_out", "message"),
    [
        ([], None, "empty"),
        (["hard:1", "hard:1"], None, "twice"),
        (TASKS, "hard:1", "cannot be held out"),
        (TASKS, "easy", "cannot be held out"),
    ],
)
def test_a_set_that_would_mislead_is_refused(tasks, held_out, message):
    with pytest.raises(InputError, match=message):
        evaluate("random", tasks, held_out=held_out)


def test_eval_prints_held_out_designs_apart():
    words = ["eval", *TASKS, "--held-out", "chip::10", "--agent", "random", "--episodes", "2"]
    summary = evaluate("random", TASKS, held_out="chip::10", episodes=2).summary()
    assert json.loads(CliRunner().invoke(app, [*words, "--json"]).stdout) == summary
    lines = CliRunner().invoke(app, words).stdout.splitlines()
    names = [line.split("  ")[0] for line in lines[3:8]]
    assert names == [*TASKS, "overall", "held out, chip::10", "held out, overall"]
    assert f"{summary['overall']['hpwl_ratio']:.3f}" in lines[5]
