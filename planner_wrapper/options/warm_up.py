"""Loads the kernels of the options that move macros, by running each on a design of two macros."""

from functools import partial

import floorplan_env as fe
from floorplan_agents import as_placer, load_agent
from floorplan_agents.anneal import AnnealPlacer
from floorplan_agents.drafting import draft
from floorplan_agents.repair import compact, legalise
from floorplan_env.kernels.warm_up import warm_up
from floorplan_env.limits import SMALLEST
from planner_wrapper.goals.metrics import goal_metrics


def load_placing_kernels(clustered: bool) -> None:
    """A second process may begin at the end, so the quickest to compile are in the middle."""
    clusters = (fe.Cluster("c", 1, 1),) * clustered
    macros = fe.Macro("a", 2, 1), fe.Macro("b", 1, 2)
    net = fe.Net(tuple(fe.Pin(body.name) for body in macros + clusters))
    design = fe.Design("sample", fe.Die(8, 8), macros, (net,), clusters=clusters)
    inner = dict.fromkeys("c" * clustered, fe.Position(6, 6))
    apart = fe.Placement(design, {"a": fe.Position(0, 0), "b": fe.Position(3, 3)}, inner)
    stacked = fe.Placement(design, dict.fromkeys("ab", fe.Position(3, 3)), inner)
    warm_up(
        [
            partial(_play_pretrained, design),
            partial(_play_greedy, design),
            partial(compact, apart),
            partial(goal_metrics, apart),
            partial(legalise, stacked, seconds=SMALLEST),  # which packs on a skyline
            partial(legalise, stacked),
            partial(draft, design),
            partial(AnnealPlacer(moves=100).place, design, objective="tidy"),
            partial(AnnealPlacer(moves=100).place, design, objective="area", start=apart),
            partial(AnnealPlacer(moves=100).place, design, objective="timing", start=apart),
        ]
    )


def _play_pretrained(design: fe.Design) -> None:
    policy = as_placer(load_agent("pretrained"), draft=False)
    policy.place(design, objective="score", seconds=None, seed=0)


def _play_greedy(design: fe.Design) -> None:
    as_placer(load_agent("greedy")).place(design, objective="timing", seconds=None, seed=0)
