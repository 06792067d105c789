"""Parallel workers share the compilation of the kernels, and load each other's from disk."""

import gymnasium as gym

import floorplan_env as fe
from floorplan_agents import evaluate, load_agent
from floorplan_agents.anneal import AnnealPlacer
from floorplan_agents.repair import compact, legalise


def environments():
    gym.make("Floorplan/Expert-v0").reset(seed=0)
    gym.make("Floorplan/Easy-v0", action_mode="candidates", objective="timing").reset(seed=0)
    gym.make("Floorplan/Design-v1", design="easy").reset()
    evaluate(load_agent("pretrained", samples=2), "easy", episodes=1)


def placers():
    gym.make("Floorplan/Design-v1", design="easy", action_mode="exact", keep_room="all").reset()
    fe.generate(0, macros=10)
    gym.make("Floorplan/Refine-v0", design="easy").reset()
    design = fe.load_design("easy")
    for objective in ("hpwl", "proxy"):
        AnnealPlacer(moves=100, threads=1).place(design, objective=objective)
    load_agent("ripup", moves=1).place(design)
    compact(legalise(fe.Placement(design, {})))
    legalise(fe.Placement(design, {}), seconds=1e-9)


def compile_share(worker, workers):
    for share in (environments, placers)[worker::workers]:
        share()
