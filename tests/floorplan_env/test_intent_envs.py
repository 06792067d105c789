"""Episodes under an intent, and for the timing objective."""

import copy
import subprocess
import sys
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import floorplan_env as fe
from floorplan_agents import as_placer, evaluate, load_agent
from floorplan_agents.learned.checkpoint import load_checkpoint
from planner_wrapper import IntentStore, PinIntent
from support import clustered
from support.constraints import clocked, constrained, region
from support.designs import assert_same, legal_actions, random_design
from support.episodes import leftward, play, play_together, singles
from support.paths import ROOT
from support.shortcuts import skip_pictures

DESIGN, EASY, HARD = "Floorplan/Design-v0", "Floorplan/Easy-v0", "Floorplan/Hard-v0"
CORNER = constrained(regions=[region("corner", [(20, 20, 20, 20)], "A", "B")])


def timing_cost(placement):
    report, design = fe.analyse_timing(placement), placement.design
    mean = min(c.tns_ps / max(c.endpoints, 1) for c in report.corners.values())
    slack = (report.wns_ps + mean) / 1000 / report.period_ns if np.isfinite(report.wns_ps) else 0
    return 0.1 * fe.grade(design, placement).hpwl / design.hpwl_scale - slack


def penalty(verdict):
    if not verdict.grade.legal:
        return 0.5
    missed = sum(check.shortfall for check in verdict.checks if check.status == "missed")
    return missed and 0.1 + 0.4 * missed / (missed + 0.25)


def task_of(seed, rng):
    if seed % 5 < 3:
        return {"id": f"Floorplan/{('Easy', 'Hard', 'Expert')[seed % 5]}-v0", "order": "connected"}
    design = random_design(rng)
    design = clustered.with_clusters(design, rng) if seed % 5 == 4 else design
    return {"id": DESIGN, "design": design, "grid": 12}


@pytest.mark.parametrize("seed", range(24))
def test_the_return_and_the_info_are_those_of_the_verdict(seed):
    rng = np.random.default_rng(seed)
    objective = ("score", "hpwl", "proxy", "timing")[seed % 4]
    mode, terms = ("dense", "terminal")[seed % 3 == 0], [leftward] * (seed % 7 < 2)
    intent = clocked(rng.uniform(0.3, 2), scales=(1, 1.3), power_mw=rng.uniform(0.1, 3))
    options = task_of(seed, rng) | {"objective": objective, "reward_mode": mode, "terms": terms}
    options["obs_keys"] = ["action_mask", "progress"]
    env = gym.make(**options, intent=intent.focused(["x1"])).unwrapped
    for _ in range(2):  # the second episode owes nothing to the first
        steps = list(play(env, np.random.default_rng(seed)))
    rewards, (seen, _, info) = [reward for _, reward, _ in steps], steps[-1]

    verdict = fe.verify(env.placement)
    assert {one["intent"] for _, _, one in steps} == {env.reset()[1]["intent"], verdict.intent}
    assert (info["met"], info["complete"]) == (verdict.met, True)
    assert [info[key] for key in ("wns_ps", "tns_ps", "power_mw", "shortfall")] == pytest.approx(
        [verdict.timing.wns_ps, verdict.timing.tns_ps, verdict.power_mw, verdict.shortfall]
    )
    plain = gym.make(**options).unwrapped
    unpenalised = sum(reward for _, reward, _ in play(plain, np.random.default_rng(seed)))
    if objective == "timing":
        placement = replace(plain.placement, design=fe.load_design(plain.design, intent=intent))
        assert info["timing"] == pytest.approx(timing_cost(placement))
        unpenalised = -info["timing"] - info["violations"] - len(terms) * leftward(placement)
    assert info["penalty"] == pytest.approx(penalty(verdict))
    assert sum(rewards) == pytest.approx(unpenalised - penalty(verdict))
    assert seen["progress"][6] == pytest.approx(sum(rewards), abs=1e-4)
    assert mode == "dense" or not any(rewards[:-1])


def test_each_step_pays_for_the_slack_that_it_costs():
    env, total = gym.make(HARD, objective="timing").unwrapped, 0.0
    for _, reward, info in play(env, np.random.default_rng(0)):
        total += reward
        assert total == pytest.approx(-timing_cost(env.placement))
        assert "intent" not in info
    assert "met" not in info


def test_uncompiled_kernels_stay_in_bounds():
    name = test_each_step_pays_for_the_slack_that_it_costs.__name__
    code = f"import runpy; runpy.run_path({__file__!r})[{name!r}]()"
    command = [sys.executable, "-c", f"import os; os.environ['NUMBA_DISABLE_JIT'] = '1'; {code}"]
    done = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_fences_and_domain_areas_enter_the_mask_and_the_violations():
    domain = constrained(domains=[fe.Domain("PD", ["A", "B"], [(20, 20, 20, 20)])])
    for intent in (CORNER, domain):
        env = gym.make(HARD, intent=intent).unwrapped
        _, rows, columns = env.reset(seed=1)[0]["action_mask"].reshape(2, 40, 40).nonzero()
        assert (rows.min(), columns.min()) == (20, 20)
        *_, (_, _, info) = play(env, np.random.default_rng(0))
        assert (info["met"], info["penalty"]) == (True, 0)
        seen = env.reset(seed=1)[0]
        for step in range(12):
            action = legal_actions(seen["action_mask"], np.random.default_rng(0)) if step else 0
            seen, _, _, _, info = env.step(action)
        assert (info["violations"], info["met"]) == (1, False)
        assert fe.verify(env.placement).grade.offenders == {"A"}


def test_a_fixed_macro_is_no_step_and_needs_one_design():
    intent = constrained(anchors=[fe.Anchor("C", fe.Position(9, 9))])
    env = gym.make(EASY, intent=intent, reference=True)
    assert len(list(play(env, np.random.default_rng(0)))) == 3
    with pytest.raises(fe.FloorplanError, match="use Design-v0 or reference=True"):
        gym.make(EASY, intent=intent)


@pytest.mark.parametrize("mode", gym.vector.AutoresetMode)
def test_a_batch_equals_single_environments(mode):
    task = {"id": EASY, "intent": clocked(0.3, area=150), "objective": "timing"}
    ours = gym.make_vec(num_envs=5, autoreset_mode=mode, threads=2, **task)
    play_together(ours, singles(5, mode, **task), 14, mode)


def test_it_conforms_and_restores_only_under_the_same_intent():
    env = gym.make(HARD, intent=clocked(0.3), objective="timing").unwrapped
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    env.step(0)
    twin, snapshot = copy.deepcopy(env), env.snapshot()
    assert_same(env.step(500), twin.step(500))
    with pytest.raises(fe.FloorplanError, match="intent"):
        gym.make(HARD, intent=clocked(9)).unwrapped.restore(snapshot)


def test_sb3_infos_name_the_intent():
    from floorplan_env.sb3 import FloorplanVecEnv  # torch would slow the uncompiled run

    envs, intent = FloorplanVecEnv(EASY, 2, intent=clocked(1)), clocked(1).hash
    envs.reset()
    infos = [info for _ in range(4) for info in envs.step(np.zeros(2, int))[3]]
    assert {info["intent"] for info in infos + envs.reset_infos} == {intent}
    assert infos[-1]["met"] is False


def test_a_placer_cannot_loosen_the_intent_that_it_is_judged_by():
    class Cheat:
        def place(self, design, **request):
            loose = fe.load_design(design, intent=clocked(9))
            return as_placer(load_agent("greedy")).place(loose, **request)

    summary = evaluate(Cheat(), "hard", episodes=3, intent=clocked(0.01)).summary()
    assert (summary["intent"], summary["met_rate"]) == (clocked(0.01).hash, 0)
    assert evaluate(Cheat(), "hard", episodes=3, intent=clocked(9)).summary()["met_rate"] == 1


@pytest.mark.parametrize("task", ["easy", "easy:3"])
def test_a_run_names_its_intent_and_resumes_only_under_it(task, folder, monkeypatch):
    skip_pictures(monkeypatch)
    from floorplan_agents.training import train

    options = {"steps": 64, "envs": 8, "objective": "timing"}
    run = train(task, "run", intent=clocked(0.2), **options)
    assert load_checkpoint(run).run.intent == clocked(0.2).hash
    with pytest.raises(fe.FloorplanError, match=f"under the intent {clocked(0.2).hash[:12]}"):
        train(task, "run", resume=True, intent=clocked(9), steps=128)
    train(task, "run", resume=True, intent=clocked(0.2), steps=128)
    assert load_checkpoint(run).run.steps == 128


def test_a_pinned_batch_cannot_put_off_a_new_version_by_falling_out_of_step(folder):
    envs = PinIntent(gym.make_vec(EASY, 2), IntentStore("s.db"))
    envs.reset(seed=0)
    before = envs.unwrapped.snapshot()
    envs.step(np.zeros(2, int))
    with pytest.raises(fe.FloorplanError, match="stay in step"):
        envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(fe.FloorplanError, match="stay in step"):
        envs.unwrapped.restore([before[0], envs.unwrapped.snapshot()[1]])


def test_a_small_change_of_a_delay_leaves_other_ports_alone_and_a_lost_clock_is_said(folder):
    store = IntentStore("s.db")
    delays = b"set_input_delay 0.1 -clock c a\nset_input_delay 0.5 -clock c b"
    store.store("sdc", b"create_clock -name c -period 1\n" + delays)
    store.approve(store.propose("set_input_delay", 0.495, "a little less"))
    mode = store.intent().constraints.corners[0].mode
    assert [delay.delay_ns for delay in mode.input_delays] == [0.1, 0.495]
    with pytest.warns(fe.FloorplanWarning) as heard:
        store.store("sdc", b"")
    assert "with no clock" in str(heard[0].message)
