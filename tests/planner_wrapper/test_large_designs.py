"""The options for large designs, and the planner's use of them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import floorplan_env as fe
from floorplan_agents.groups import are_whole, macro_arrays
from floorplan_env.drawing import palette
from floorplan_env.measures import usual_objective
from planner_wrapper import Animation, Goal, Planner, Step, TypedPlan, placing_option
from planner_wrapper.execution.starts import greedy_start
from planner_wrapper.options import hierarchical, searches

LARGE = "soc:7:120"
CLOSE = Goal("Optimize timing", quality={"timing_slack_ps": 0})
FAR = Goal("Optimize timing", quality={"timing_slack_ps": 30})


@pytest.fixture(scope="module")
def start():
    return greedy_start(fe.load_design(LARGE), None)


def once(option, start, goal=FAR, planner=None, **inputs):
    plan = TypedPlan(goal, [Step("only", option, inputs=inputs)])
    return (planner or Planner(recovery=False)).execute(plan, start)


def options_of(result):
    return {entry.option for entry in result.execution_trace}


def test_coarse_to_fine_nearly_closes_timing_in_one_call(start):
    result = once("coarse-to-fine", start)
    assert result.baseline["timing_slack_ps"] < -500
    assert result.metrics["timing_slack_ps"] > -120
    assert result.metrics["hpwl"] < result.baseline["hpwl"] / 1.5


def test_a_draft_is_brought_back_within_a_hard_budget_for_the_area(start, monkeypatch):
    goal = FAR.constrained({"area_budget_pct": 0})
    small = once("refine-area", start, Goal("reduce area by 4%")).placement
    monkeypatch.setattr(hierarchical, "AREA_SHARE", 1.02)  # so that every draft is too large
    result = once("coarse-to-fine", small, goal)
    assert result.metrics["area"] <= result.baseline["area"]
    assert result.metrics["timing_slack_ps"] > result.baseline["timing_slack_ps"] / 2


@pytest.mark.parametrize("policy", ["auto", "plan", "learned"])
def test_a_large_design_is_placed_coarse_to_fine_and_then_in_parts(policy):
    planner = Planner(policy=policy)
    goal = Goal("Optimize timing", quality={"timing_slack_ps": -8})
    result = planner.execute(planner.plan(goal), LARGE)
    assert (result.status, result.verdict.grade.legal) == ("completed", True)
    assert "coarse-to-fine" in options_of(result)


@pytest.mark.parametrize(
    ("goal", "hard"),
    [
        ("WNS >= -3000 ps", "tool_calls <= 9"),
        ("close timing", "tool_calls <= 1"),
        ("optimise timing", "work <= 30000"),
        ("WNS >= -3000 ps and minimise congestion", "tool_calls <= 3"),
    ],
)
def test_the_start_of_a_large_design_is_a_draft_whatever_the_goal_and_budget(goal, hard):
    result = Planner().execute(Planner().plan(goal, stop={"hard": hard}), LARGE)
    assert result.execution_trace[0].option == "coarse-to-fine"
    assert result.baseline["timing_slack_ps"] > -200  # a packing has -2,000
    assert result.metrics["timing_slack_ps"] > -200


def test_the_first_draft_keeps_the_intent_s_budget():
    design = fe.load_design("soc:7:100", intent=fe.Intent(goals=fe.Goals(area=4_500_000)))
    result = Planner().execute(Planner().plan("WNS >= -20 ps"), design)
    assert result.goal_met
    assert result.metrics["area"] <= 4_500_000


def test_a_step_with_inputs_runs_as_it_is_written(start):
    step = Step("mine", "refine-critical", inputs={"heat": 0.2}, repeat=True)
    plan = TypedPlan(FAR, [step], {"hard": "tool_calls <= 2"})
    assert options_of(Planner().execute(plan, start)) == {"refine-critical"}


def test_calls_share_one_search(start, monkeypatch):
    made = []
    new_search = searches.Searches.new_search
    monkeypatch.setattr(
        searches.Searches, "new_search", lambda *given: made.append(1) or new_search(*given)
    )
    planner = Planner()
    result = planner.execute(planner.plan(FAR, stop={"hard": "work <= 500000"}), start)
    assert (len(result.execution_trace) > 3, made) == (True, [1])


def test_parts_side_by_side_give_one_legal_and_repeatable_result(start):
    one, two, again = (
        once("refine-part", start, planner=Planner(threads=n, recovery=False)) for n in (1, 2, 2)
    )
    moved = [result.execution_trace[0].outputs["moved"] for result in (one, two)]
    assert two.placement.macros == again.placement.macros != one.placement.macros
    assert two.verdict.grade.legal
    assert two.metrics["timing_slack_ps"] > two.baseline["timing_slack_ps"]
    assert min(moved) > 0


def test_a_run_that_is_cut_off_resumes_with_its_recorded_choices(start, folder):
    plan = Planner().plan(FAR, stop={"hard": "work <= 500000"})
    whole = Planner().execute(plan, start, trace="whole.jsonl")
    lines = (folder / "whole.jsonl").read_text().splitlines(keepends=True)
    answers = [i for i, line in enumerate(lines) if json.loads(line).get("kind") == "answers"]
    (folder / "cut.jsonl").write_text("".join(lines[: answers[3] + 1]))
    resumed = Planner(policy="plan").execute(plan, start, trace="cut.jsonl", resume=True)
    for ours, theirs in zip(resumed.execution_trace[:4], whole.execution_trace, strict=False):
        assert (ours.option, ours.inputs, ours.metrics) == (
            theirs.option,
            theirs.inputs,
            theirs.metrics,
        )
    assert resumed.work >= 500_000


class FirstRow:
    def act(self, observation):
        return int(observation["action_mask"].argmax())


class Masked:
    def act(self, observation):
        return 10_000


def test_a_user_s_inner_policy_plays_the_part(start):
    def planner(policy):
        return Planner([placing_option("mine", policy, like="refine-part")], recovery=False)

    result = once("mine", start, planner=planner(FirstRow()), target="paths:3")
    assert result.metrics["timing_slack_ps"] > result.baseline["timing_slack_ps"]
    assert "the policy's action is 10,000" in once(
        "mine", start, planner=planner(Masked())
    ).reason.replace("10000", "10,000")


def chip_with_arrays():
    """Two rows of four memories, wired to pads in the reverse order, and a loose macro."""
    rams = [fe.Macro(f"ram{i}", 10, 6) for i in range(8)]
    cells = [fe.Cluster(f"c{i}", 3, 3) for i in range(4)]
    pads = [fe.Terminal(f"p{i}", 100 - 12 * i, 100) for i in range(8)]
    nets = [fe.Net([fe.Pin(f"ram{i}"), fe.Pin(f"p{i}")]) for i in range(8)]
    nets += [fe.Net([fe.Pin(f"c{i}"), fe.Pin(f"ram{2 * i}"), fe.Pin("rom")]) for i in range(4)]
    design = fe.Design(
        "arrays",
        fe.Die(100, 100),
        [*rams, fe.Macro("rom", 7, 9)],
        nets,
        terminals=pads,
        clusters=cells,
        view="clustered",
    )
    macros = {f"ram{i}": fe.Position(11 * (i % 4), 7 * (i // 4)) for i in range(8)}
    return fe.place_clusters(fe.Placement(design, macros | {"rom": fe.Position(80, 5)}))


@pytest.mark.parametrize("policy", ["auto", "plan"])
def test_a_chip_s_arrays_stay_whole_unless_they_are_released(policy):
    start = chip_with_arrays()
    arrays = macro_arrays(start)
    assert (usual_objective(start.design), arrays) == ("tidy", (list(range(8)),))
    plan = Planner().plan("reduce wirelength by 90%", stop={"hard": "work <= 400000"})
    kept = Planner(policy=policy).execute(plan, start)
    free = Planner(policy=policy, keep_arrays=False).execute(plan, start)
    assert free.metrics["hpwl"] < kept.metrics["hpwl"] < 0.95 * kept.baseline["hpwl"]
    assert (are_whole(arrays, kept.placement), are_whole(arrays, free.placement)) == (True, False)


def test_an_array_is_broken_by_a_macro_that_leaves_its_row():
    start = chip_with_arrays()
    astray = replace(start, macros={**start.macros, "ram7": fe.Position(35, 8)})
    assert macro_arrays(astray) == (list(range(7)),)
    assert not are_whole(macro_arrays(start), astray)


def test_the_animation_lights_each_part_and_then_what_moved(start, folder):
    steps = [
        Step("first", "refine-part", inputs={"target": "region:0,0,1500,1200"}),
        Step("second", "refine-part", inputs={"target": "paths:1"}, depends_on=["first"]),
    ]
    animation = Animation()
    with pytest.raises(fe.FloorplanError, match="no placement is recorded"):
        animation.save("run.gif")
    Planner(recovery=False).execute(TypedPlan(FAR, steps), start, progress=animation)
    animation.save("run.gif", size=400)

    def lit(frame):
        gif.seek(frame)
        pixels = np.asarray(gif.convert("RGB"))
        shares = [
            (pixels == s.fill[:3]).all(axis=2).mean() for s in (palette.CHOSEN, palette.ACTIVE)
        ]
        return [share > 0.001 for share in shares]

    with Image.open("run.gif") as gif:
        assert gif.n_frames == 6
        assert [lit(0), lit(1), lit(5)] == [[False, False], [True, False], [False, False]]
        assert lit(2)[1]


def test_a_released_trace_replays_its_choices_under_any_policy(samples, folder):
    lines = (samples / "trace-v3.jsonl").read_text().splitlines(keepends=True)
    (folder / "t.jsonl").write_text("".join(lines[:-1]))
    plan = TypedPlan.from_dict(json.loads(lines[0])["plan"])
    result = Planner(policy="random").execute(plan, "soc:7:24", trace="t.jsonl", resume=True)
    noted = [line for line in map(json.loads, lines) if line.get("kind") == "step"]
    assert "coarse-to-fine" in options_of(result)
    assert [entry.inputs for entry in result.execution_trace] == [line["inputs"] for line in noted]
