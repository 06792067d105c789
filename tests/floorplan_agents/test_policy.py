"""The network and what it reads, the shipped policies, samples, and checkpoints."""

import hashlib
import json
import pickle
import shutil

import gymnasium as gym
import numpy as np
import pytest
import safetensors
import safetensors.numpy
import torch

import floorplan_env as fe
from floorplan_agents import as_placer, evaluate, load_agent, pretrained
from floorplan_agents.deadline import NEVER
from floorplan_agents.learned import graph
from floorplan_agents.learned.checkpoint import LATEST, Checkpoint, Run
from floorplan_agents.learned.episodes import Episodes
from floorplan_agents.learned.network import NUMPY, encode
from floorplan_agents.learned.policy import LearnedPolicy
from floorplan_agents.learned.settings import Settings
from floorplan_agents.training.ppo import TORCH
from floorplan_bench.policies import paired_lead
from support.designs import random_design

TIERS = ["easy", "medium", "hard", "expert"]


def untrained(head):
    settings, rng = Settings(head=head, width=8), np.random.default_rng(0)
    shapes = settings.network().shapes
    weights = {name: rng.normal(0, 0.2, shape).astype(np.float32) for name, shape in shapes.items()}
    run = Run(task="hard", design_hash=None, settings=settings, steps=0, updates=0)
    return Checkpoint(run, weights)


def step_by_step(policy, **options):
    env = gym.make("Floorplan/Design-v0", obs_keys=policy.obs_keys, **options)
    (observation, _), terminated = env.reset(), False
    while not terminated:
        observation, _, terminated, _, _ = env.step(policy.act(observation))
    assert policy.act(observation) == 0
    return env.unwrapped.placement


def test_effective_ties_are_the_schur_complement():
    rng = np.random.default_rng(0)
    netlist = np.triu(rng.random((7, 7)) * (rng.random((7, 7)) < 0.5), 1)
    netlist, grounded, places = netlist + netlist.T, rng.random(7), rng.random((7, 2))
    found = graph._effective_ties(netlist[None], grounded[None], places[None], NEVER)
    ties, anchored, terminals = (array[0] for array in found)
    whole = np.diag((netlist.sum(axis=1) + grounded) * (1 + graph.LEAK) + 1e-6) - netlist
    for step in range(7):
        later = slice(step + 1, None)
        through = netlist[step, later] @ np.linalg.inv(whole[later, later])
        expected = netlist[step, :step] + through @ netlist[later, :step]
        np.testing.assert_allclose(ties[step], np.pad(expected, (0, 7 - step)), atol=1e-12)
        weights = np.append(1, through) * grounded[step:]
        assert anchored[step] == pytest.approx(weights.sum())
        assert terminals[step] == pytest.approx(weights @ places[step:] / weights.sum())


@pytest.mark.parametrize("head", ["list", "grid"])
def test_numpy_and_torch_give_the_same_scores(head):
    checkpoint = untrained(head)
    network = checkpoint.run.settings.network()
    episodes = Episodes(network.head, "medium", {}, 4, group=2)
    inputs = episodes.reset([1, 2])
    for _ in range(3):
        inputs = episodes.step(inputs["allowed"].argmax(axis=1))

    def scores(ops, convert):
        weights, seen = ({k: convert(v) for k, v in d.items()} for d in (checkpoint.arrays, inputs))
        encoding = encode(ops, weights, graph.NetlistGraph(*map(convert, episodes.graph)))
        return np.asarray(network.scores(ops, weights, encoding, seen)[0])

    ours = scores(NUMPY, np.array)
    assert ours.dtype == np.float32
    assert ours.std() > 0.1
    precise = TORCH._replace(dense=torch.matmul)
    np.testing.assert_allclose(ours, scores(precise, torch.tensor), rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(ours, scores(TORCH, torch.tensor), atol=0.03 * ours.std())


def test_the_first_move_depends_on_nets_among_macros_still_to_come():
    checkpoint, design = pretrained.shipped("hard"), fe.load_design("hard:0")
    network, encodings = checkpoint.run.settings.network(), []
    others = [net for net in design.nets if all(pin.node != "A" for pin in net.pins)]
    for nets in (design.nets, [net for net in design.nets if net is not others[0]]):
        options = {"design": fe.Design("d", design.die, design.macros, nets), "order": "given"}
        encodings.append(
            encode(NUMPY, checkpoint.arrays, Episodes(network.head, None, options, 1).graph)
        )
    assert abs(encodings[0].context[0] - encodings[1].context[0]).max() > 0.01


@pytest.mark.parametrize("head", ["list", "grid"])
def test_any_design_plays_alike_by_steps_and_in_a_batch(head):
    policy = LearnedPolicy(untrained(head))
    for seed in range(10):
        rng = np.random.default_rng(seed)
        design = random_design(rng)
        options = {
            "grid": int(rng.integers(1, 20)),
            "orientations": str(rng.choice(["rotate", "fixed", "flip", "all"])),
            "order": "area",
        }
        with np.errstate(all="raise", under="ignore"):
            placement = as_placer(policy, **options).place(design, objective="score")
        assert placement == step_by_step(policy, design=design, **options)


def test_a_policy_plays_in_either_action_mode_or_names_the_mismatch():
    policy, grid = load_agent("pretrained"), LearnedPolicy(untrained("grid"))
    numbered = step_by_step(policy, design="hard:2", action_mode="candidates")
    assert numbered == step_by_step(policy, design="hard:2")
    with pytest.raises(fe.FloorplanError, match=r'grid head.*action_mode="candidates"'):
        step_by_step(grid, design="hard:2", action_mode="candidates")
    with pytest.raises(fe.FloorplanError, match="needs the observation 'candidates'"):
        policy.act(gym.make("Floorplan/Hard-v0").reset()[0])
    with pytest.raises(fe.FloorplanError, match="acts on one observation"):
        policy.act(gym.make_vec("Floorplan/Hard-v0", 2, obs_keys=policy.obs_keys).reset()[0])
    macros = [fe.Macro(f"m{i}", 1, 1) for i in range(4_097)]
    with pytest.raises(fe.FloorplanError, match="4,097 macros, and a learned policy takes 4,096"):
        as_placer(policy).place(fe.Design("many", fe.Die(99, 99), macros))


@pytest.mark.parametrize("tier", TIERS)
def test_shipped_policies_beat_greedy_beyond_doubt(tier):
    ours, greedy = (
        evaluate(name, tier, episodes=20, seed=500) for name in ("pretrained", "greedy")
    )
    lead, margin = paired_lead(*([one.score for one in r.grades] for r in (ours, greedy)))
    assert ours.legal_rate == 1
    assert lead > 2 * margin > 0
    assert ours.grades[:2] == evaluate(f"pretrained:{tier}", tier, episodes=2, seed=500).grades


def test_the_paired_interval():
    assert paired_lead([3, 5, 10], [2, 3, 7]) == pytest.approx((2, 1.959964 / 3**0.5))


@pytest.mark.parametrize("name", pretrained.NAMES)
def test_each_shipped_policy_is_what_its_description_says(name):
    about = json.loads((pretrained.FOLDER / f"{name}.json").read_text())
    content = (pretrained.FOLDER / about["weights"]).read_bytes()
    assert len(content) < 2_000_000
    assert hashlib.sha256(content).hexdigest() == about["sha256"]
    run = pretrained.shipped(name).run
    last = about["command"].split(" && ")[-1]
    task, *flags = last.removeprefix("floorplan train ").split(" --")
    stored = {"steps": run.steps, "threads": 1} | run.settings.model_dump()
    assert (task, run.design_hash) == (run.task, None)
    for key, _, value in (flag.partition(" ") for flag in flags):
        assert str(stored[key.replace("-", "_")]) == (value or "True")


def test_samples_never_lose_to_one_episode_and_follow_the_seed():
    sampling = load_agent("pretrained", samples=8)
    one, many = (evaluate(agent, "hard", episodes=6) for agent in ("pretrained", sampling))
    assert many.grades[:2] == evaluate(sampling, "hard", episodes=2).grades
    assert all(a.score >= b.score for a, b in zip(many.grades, one.grades, strict=True))
    assert many.mean_score > one.mean_score + 0.002
    seeds = evaluate(load_agent("pretrained", samples=2), "hard:0", episodes=4)
    assert len({result.score for result in seeds.grades}) > 1


@pytest.mark.parametrize(
    ("name", "samples", "message"),
    [
        ("greedy", 2, "takes no samples"),
        ("pretrained", 0, "samples is 0"),
        ("pretrained:harder", None, "choose from easy, medium, hard, expert"),
    ],
)
def test_refused_agents(name, samples, message):
    with pytest.raises(fe.FloorplanError, match=message):
        load_agent(name, samples=samples)


def rewritten(path, fields=None, **arrays):
    with safetensors.safe_open(path, "numpy") as file:
        description = json.loads(file.metadata()["floorplan"]) | (fields or {})
    arrays = safetensors.numpy.load_file(path) | arrays
    return safetensors.numpy.save(arrays, {"floorplan": json.dumps(description)})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: b"", "not a whole checkpoint"),
        (lambda path: path.read_bytes()[:-10], "not a whole checkpoint"),
        (lambda path: pickle.dumps({"policy": 1}), "pickled ones are never opened"),
        (lambda path: safetensors.numpy.save({"w": np.ones(1)}), "floorplan-checkpoint"),
        (lambda path: rewritten(path, {"version": 2}), "upgrade"),
        (lambda path: rewritten(path, {"policy": "later-9"}), "upgrade"),
        (lambda path: rewritten(path, {"steps": -1}), "steps"),
        (lambda path: rewritten(path, {"settings": {"width": 5}}), r"its network needs \(64, 5\)"),
        (lambda path: rewritten(path, value=np.full(64, np.nan, "f")), "'value' is not all finite"),
    ],
)
def test_damaged_checkpoints(samples, tmp_path, damage, message):
    path = shutil.copy(samples / "checkpoint-v1.safetensors", tmp_path / LATEST)
    path.write_bytes(damage(path))
    with pytest.raises(fe.FloorplanError, match=f"{LATEST}.*{message}"):
        load_agent(tmp_path)
