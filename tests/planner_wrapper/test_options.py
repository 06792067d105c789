"""The built-in options, sub-environments, and the library's checks."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import floorplan_env as fe
from floorplan_agents import load_agent
from floorplan_agents.baselines import GreedyPolicy, RandomPolicy
from floorplan_env.errors import InputError
from floorplan_env.model.geometry import geometry
from planner_wrapper.execution.starts import greedy_start
from planner_wrapper.goals.metrics import GOAL_SUBJECTS, Bound
from planner_wrapper.goals.resolved import ResolvedGoal
from planner_wrapper.options.contract import Call, Option, Outcome, Situation
from planner_wrapper.options.library import allowed_tools, library
from planner_wrapper.options.placing import placing_option
from planner_wrapper.options.subenv import sub_environment

OPTIONS = library()
MOVERS = [name for name, o in OPTIONS.items() if o.improves and "legality" not in o.improves]
AREA = Bound("area", "area", 5, relative=True, hard=True)
SLACK = Bound("slack", "timing_slack_ps", -50)


@cache
def start_of(name):
    return greedy_start(fe.load_design(name), None)


def situation_of(start, objective="timing", bounds=(AREA, SLACK), now=None):
    mission = ResolvedGoal.of(start, [objective], bounds)
    situation = Situation(mission, mission.evaluate(now or start))
    return replace(situation, facts=run("cluster-netlist", situation).outputs)


def call_of(option, situation, seed=0, **inputs):
    return Call(situation, {**option.inputs, **inputs}, option.work(situation.mission.design), seed)


def run(name, situation, seed=0, **inputs):
    option = OPTIONS.get(name, name)
    assert option.starts(situation)
    outcome = option.run(call_of(option, situation, seed, **inputs))
    outputs = json.loads(json.dumps(outcome.outputs, allow_nan=False))
    assert {key: type(value) for key, value in outputs.items()} == option.outputs
    return outcome


def after(situation, outcome):
    standing = situation.mission.evaluate(outcome.placement or situation.placement)
    return replace(situation, standing=standing, facts={**situation.facts, **outcome.outputs})


def changed(before, now):
    return {name for name, at in now.macros.items() if before.macros.get(name) != at}


@pytest.mark.parametrize("seed", range(5))
def test_refining_critical_paths_alone_meets_the_usual_goal(seed):
    situation = situation_of(start_of(f"soc:{seed}"))
    assert not situation.standing.met
    for call in range(15):
        situation = after(situation, run("refine-critical", situation, call))
        if situation.standing.met:
            break
    assert situation.standing.met


def test_refining_critical_paths_widens_while_it_stalls():
    situation = situation_of(start_of("soc:0"))
    narrow = run("refine-critical", situation, paths=1)
    wide = run("refine-critical", replace(situation, facts={"stalls": 3}), paths=1)
    assert 0 < narrow.outputs["moved"] < wide.outputs["moved"]
    assert narrow.outputs["moved"] == len(changed(situation.placement, narrow.placement))
    shapes = [
        {n: at.width for n, at in p.macros.items()} for p in (wide.placement, start_of("soc:0"))
    ]
    assert shapes[0] != shapes[1]


@pytest.mark.parametrize("objective", ["wirelength", "area", "power", "congestion"])
def test_each_objective_has_options_that_improve_it(objective):
    situation, metric = situation_of(start_of("soc:1"), objective, ()), GOAL_SUBJECTS[objective]
    for name in (f"refine-{objective}".replace("power", "wirelength"), "anneal"):
        now = after(situation, run(name, situation)).standing
        assert now.metrics[metric] < 0.97 * situation.standing.metrics[metric]


@pytest.mark.parametrize(
    ("objective", "metric"),
    [
        ("timing", "area"),
        ("timing", "congestion"),
        ("wirelength", "area"),
        ("area", "power_mw"),
        ("area", "hpwl"),
        ("area", "timing_slack_ps"),
    ],
)
def test_caps_bind_inside_the_search(objective, metric):
    cap = Bound("cap", metric, 0, relative=True, hard=True)
    situation = situation_of(start_of("soc:1"), objective, [cap])
    now = after(situation, run("anneal", situation)).standing
    assert not now.broken
    assert now.rank.loss < situation.standing.rank.loss - 0.01


@pytest.mark.parametrize("agent", ["ripup", "pretrained+anneal"])
def test_an_inner_search_gets_its_moves_from_the_work(agent, monkeypatch):
    budgets = []

    def load(name, moves):
        budgets.append(moves)
        return load_agent(name, moves=moves)

    monkeypatch.setattr("floorplan_agents.catalogue.load_agent", load)
    run("rip-up", situation_of(start_of("soc:0"), "wirelength", ()), agent=agent)
    assert 0 < budgets[0] < 10_000


def test_no_option_takes_a_step_back():
    random = np.random.default_rng(0)
    design = fe.load_design("soc:2", intent=fe.Intent())
    power = Bound("power", "power_mw", 0, relative=True, hard=True)
    first = situation = situation_of(greedy_start(design, None), bounds=(AREA, SLACK, power))
    for seed, name in enumerate(random.permutation(MOVERS * 3).tolist()):
        before, situation = situation, after(situation, run(name, situation, seed))
        assert not situation.standing.broken
        assert situation.standing.rank <= before.standing.rank
    assert situation.standing.rank < first.standing.rank


@pytest.mark.parametrize("name", MOVERS)
def test_a_seed_fixes_the_result(name):
    first, second = (run(name, situation_of(start_of("soc:3")), 5) for _ in range(2))
    assert vars(first) == vars(second)


def test_a_cancelled_search_ends_whatever_its_work():
    for objective, bounds in (("timing", (AREA,)), ("wirelength", ())):
        situation, option = situation_of(start_of("soc:0"), objective, bounds), OPTIONS["anneal"]
        call = replace(call_of(option, situation), work=10**13)
        call.cancelled.set()
        assert not after(situation, option.run(call)).standing.broken


@pytest.mark.parametrize("agent", ["greedy", "anneal", "pretrained"])
def test_place_completes_a_partial_placement(agent):
    whole = start_of("hard:3")
    part = fe.Placement(whole.design, dict(list(whole.macros.items())[:4]))
    situation = situation_of(part, "legality", ())
    assert not OPTIONS["rip-up"].starts(situation)
    assert not OPTIONS["place"].starts(situation_of(whole, bounds=()))
    found = run("place", situation, agent=agent).placement
    assert fe.grade(whole.design, found).legal
    assert changed(part, found) == whole.macros.keys() - part.macros.keys()


def test_legalise_keeps_within_a_cap():
    start = start_of("soc:0")
    first, second = list(start.macros)[:2]
    at = replace(start.macros[first], x=start.macros[second].x, y=start.macros[second].y)
    broken = fe.Placement(start.design, {**start.macros, first: at})
    situation = situation_of(broken, "legality", [replace(AREA, limit=0)])
    assert situation.standing.broken == ("legality",)
    assert not any(OPTIONS[name].starts(situation) for name in MOVERS)
    assert after(situation, run("legalise", situation)).standing.met


def test_placing_options_move_only_their_own_macros():
    situation = situation_of(start_of("soc:0"), "wirelength", ())
    ripped = run("rip-up", situation, count=4, agent="anneal")
    assert len(ripped.outputs["macros"]) == 4
    assert set() < changed(situation.placement, ripped.placement) <= set(ripped.outputs["macros"])
    placed = run("place-cluster", situation, group=0)
    assert (
        set() < changed(situation.placement, placed.placement) <= set(situation.facts["groups"][0])
    )


def test_a_policy_of_ones_own_drives_an_option():
    class Counting(GreedyPolicy):
        steps = 0

        def act(self, observation):
            self.steps += 1
            return super().act(observation)

    option = placing_option("mine", policy := Counting())
    assert list(library([option]))[-1] == "mine"
    run(option, situation_of(start_of("soc:0")), count=3, settle=False)
    assert policy.steps == 3
    with pytest.raises(InputError, match="not an agent"):
        placing_option("mine", object())


def test_groups_follow_the_connections():
    macros = tuple(fe.Macro(name, 1, 1) for name in "abcdef")
    wired = [("ac", 5), ("ce", 5), ("bd", 5), ("df", 5), ("ab", 1)]
    nets = tuple(fe.Net(tuple(map(fe.Pin, pair)), weight) for pair, weight in wired)
    empty = fe.Placement(fe.Design("six", fe.Die(9, 9), macros, nets), {})
    groups = run("cluster-netlist", situation_of(empty, "legality", ()), size=3).outputs["groups"]
    assert groups == [list("ace"), list("bdf")]


def test_the_skew_of_three_sinks_in_a_row():
    """The root is at 5. One branch runs 4 to the sink at 9, and one 2 to 3 and then 2 to each."""
    macros, timing = tuple(fe.Macro(n, 2, 2) for n in "abc"), fe.DesignTiming(wire_delay_ns=0.001)
    design = fe.Design("row", fe.Die(30, 30), macros, timing=timing)
    for xs, skew, length in (((0, 4, 8), 0, 10), ((0, 2, 10), 2, 11)):
        row = fe.Placement(design, {n: fe.Position(x, 0) for n, x in zip("abc", xs, strict=True)})
        found = run("estimate-skew", situation_of(row, bounds=())).outputs
        assert (found["skew_ps"], found["clock_length"]) == pytest.approx((skew, length))


def test_analysis_and_verification_report_the_timers_figures():
    situation = situation_of(start_of("soc:0"))
    timing, verdict = run("analyse-timing", situation, paths=2), run("verify", situation)
    worst = fe.analyse_timing(situation.placement).wns_ps
    assert timing.outputs["wns_ps"] == verdict.outputs["wns_ps"] == worst
    assert [path["slack_ps"] >= worst - 1e-6 for path in timing.outputs["paths"]] == [True] * 2
    assert (verdict.outputs["met"], verdict.outputs["missed"]) == (False, ["slack"])


def test_a_sub_environment_keeps_to_its_region_fences_and_halos():
    design = fe.load_design("soc:0", intent=fe.Intent())
    start = greedy_start(design, None)
    fence, fenced = design.fences[0], [m.name for m in design.macros if m.fence == "PD_CPU"]
    free = min((m for m in design.macros if not m.fence and not m.fixed), key=lambda m: m.area)
    left = fence.rectangles[0][0]
    names, region = [*fenced[:2], free.name], (left, 0, design.die.width - left, design.die.height)
    env, policy = sub_environment(start, names, region), RandomPolicy()
    observation, _ = env.reset(seed=0)
    assert (env.action_masks() == observation["action_mask"]).all()
    for step in (1, 2, 3):
        observation, _, ended, _, info = env.step(policy.act(observation))
        assert ended == (step == 3)
    merged = env.merged()
    result = fe.grade(design, merged)
    assert merged.design is design
    assert result.legal
    assert result.hpwl == pytest.approx(info["hpwl"])
    assert set() < changed(start, merged) <= set(names)
    assert min(merged.macros[name].x for name in names) >= left


@pytest.mark.filterwarnings("ignore:.*unwrapped")
def test_a_sub_environment_is_an_ordinary_one():
    start = start_of("hard:3")
    env = sub_environment(start, list(start.macros)[:3])
    check_env(env.unwrapped, skip_render_check=True)
    found = load_agent("anneal", moves=5_000).place(
        env.design, objective="hpwl", seconds=None, seed=0
    )
    assert fe.grade(start.design, env.merged(found)).legal


@pytest.mark.parametrize(
    ("macros", "region", "words"),
    [
        ([], None, "one or more"),
        ("A", None, "give a list"),
        (["nobody"], None, "no macro is named"),
        (["A"], (0, 0, 5), "x, y, width, height"),
        (["A"], (0, 0, 5, -1), "region"),
        (["A"], (900, 0, 5, 5), "off the die"),
    ],
)
def test_a_bad_sub_environment_is_refused(macros, region, words):
    with pytest.raises(InputError, match=words):
        sub_environment(start_of("hard:3"), macros, region)


def test_clusters_move_with_a_search_and_stay_in_a_sub_environment():
    design = start_of("hard:3").design
    cells = tuple(fe.Cluster(f"c{i}", 1, 1) for i in range(len(design.macros)))
    nets = (
        fe.Net((fe.Pin(m.name), fe.Pin(c.name))) for m, c in zip(design.macros, cells, strict=True)
    )
    design = replace(design, clusters=cells, nets=(*design.nets, *nets))
    start = run("place", situation_of(fe.Placement(design, {}), "legality", ())).placement
    assert geometry(start).placed.all()
    situation = situation_of(start, "wirelength", ())
    assert run("refine-wirelength", situation).placement.clusters != start.clusters
    assert sub_environment(start, ["A"]).merged(start).clusters == start.clusters


def test_a_real_design(data, monkeypatch):
    monkeypatch.setenv("FLOORPLAN_DATA", str(data))
    situation = situation_of(start_of("gsrc:n100"), "wirelength", ())
    assert after(situation, run("refine-wirelength", situation)).standing.rank.loss < 0.95


def test_the_library_keeps_its_order_and_replaces_in_place():
    mine = Option("compact", lambda call: Outcome())
    options = library([Option("extra", mine.run), mine])
    assert list(options) == [*OPTIONS, "extra"]
    assert options["compact"] is mine
    assert library(OPTIONS.values()) == OPTIONS
    assert allowed_tools(["iSTA", "placement"]) == {"timing", "placement"}
    with pytest.raises(InputError, match="no tool is named 'iRT'"):
        allowed_tools(["iRT"])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"name": "two words"}, "name is 'two words'; give one word"),
        ({"needs": (1,)}, "needs is .*; give a tuple of strings"),
        ({"inputs": ["depth"]}, "inputs is .*; give a dict"),
        ({"name": "roll-back"}, "environment's own"),
        ({"tool": "router"}, "tool"),
        ({"run": None}, "give a function"),
        ({"work": 0}, "work"),
        ({"improves": "timing"}, "give a tuple"),
        ({"improves": ("speed",)}, "speed"),
        ({"inputs": {"depth": None}}, "depth"),
        ({"outputs": {"found": set}}, "found"),
        ({"expects": ("found > 0",)}, "nothing gives found"),
    ],
)
def test_a_bad_option_is_refused(fields, words):
    with pytest.raises(InputError, match=words):
        library([replace(Option("mine", lambda call: Outcome()), **fields)])


PREPARED = """
import sys
import floorplan_env as fe
from planner_wrapper import Planner
from planner_wrapper.options.library import library
Planner().plan("close timing")
options = library()
assert not {"numba", "PIL", "safetensors"} & sys.modules.keys()
from numba.core import event
from numba.core.dispatcher import Dispatcher
from floorplan_agents.anneal import AnnealPlacer
from planner_wrapper.goals.resolved import ResolvedGoal
from planner_wrapper.options.contract import Call, Situation
empty = fe.Placement(fe.load_design("soc:1"), {})
mission = ResolvedGoal.of(empty, ["legality"], [])
large = fe.load_design("expert:7:600")
options["place"].prepare(Situation(mission, mission.evaluate(empty)))
with event.install_recorder("numba:compiler_lock") as recorder:
    AnnealPlacer().place(large, objective="hpwl", seconds=0.2)
assert not recorder.buffer, "a hurried run has loaded a kernel"
options["refine-part"].prepare(Situation(mission, mission.evaluate(empty)))
Dispatcher.compile = None
now, facts = empty, {}
for name, option in options.items():
    situation = Situation(mission, mission.evaluate(now), facts)
    inputs = {**option.inputs, **({"agent": "pretrained"} if name == "rip-up" else {})}
    outcome = option.run(Call(situation, inputs, 20_000, 0))
    now, facts = outcome.placement or now, {**facts, **outcome.outputs}
    mission = ResolvedGoal.of(now, ["timing"], [])
"""


def test_nothing_compiles_on_import_or_after_preparing():
    done = subprocess.run([sys.executable, "-c", PREPARED], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
