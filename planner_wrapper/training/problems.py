"""The designs, starts, goals and budgets that training draws."""

import math
from typing import NamedTuple

import numpy as np

import floorplan_env as fe
from floorplan_agents.drafting.coarse import CoarseToFine
from floorplan_agents.outline import outline_within
from floorplan_agents.repair import legalise
from floorplan_agents.task import DRAWN_SEEDS
from floorplan_env.measures import measure
from planner_wrapper.execution.env import greedy_start
from planner_wrapper.goals.goal import Goal

# Each of these pairs is a range, which is drawn evenly in its logarithm.
MACROS = (40, 500)
WORK_PER_MACRO = (2_000, 12_000)
MOST_WORK = 1_600_000
# The ranges of thresholds, as shares of a draft's figures. Many cannot be reached.
SHARES = {"hpwl": (0.86, 1.0), "area": (0.93, 1.0), "congestion": (0.75, 0.98)}
SLACKS_PS = (0.0, 30.0)

SOC_SHARE = 0.75  # of the designs. The others are chips, which have no timing
DRAFTED_SHARE = 0.2  # of the starts. The others are greedy's
OPEN_ENDED_SHARE = 0.15  # of the goals, which have no threshold
WORDS = {"hpwl": "wirelength", "area": "area", "congestion": "congestion"}


class Problem(NamedTuple):
    start: fe.Placement
    goal: Goal
    budget: int


def draw_problem(random: np.random.Generator) -> Problem:
    """On a design that no evaluation meets."""
    macros = round(_log_uniform(random, *MACROS))
    seed = int(random.integers(*DRAWN_SEEDS))
    is_soc = random.random() < SOC_SHARE
    design = fe.load_design(f"{'soc' if is_soc else 'chip'}:{seed}:{macros}")
    slack_ps = random.uniform(*SLACKS_PS) if is_soc else None
    drafter = CoarseToFine(design, outline_within(design, math.inf), slack_ps and slack_ps / 1e3, 3)
    draft = next(drafter.drafts(0))
    is_drafted = random.random() < (DRAFTED_SHARE if is_soc else 0.5)
    start = legalise(draft) if is_drafted else greedy_start(design, None)

    metric = str(random.choice(list(SHARES), p=[0.45, 0.25, 0.3] if is_soc else [0.6, 0.1, 0.3]))
    if random.random() < OPEN_ENDED_SHARE:
        goal = Goal("Optimize timing" if is_soc else f"Minimise {WORDS[metric]}")
    else:
        share = random.uniform(*SHARES[metric])
        quality = {metric: measure(draft)[metric] * (share if is_soc else math.sqrt(share))}
        if slack_ps is not None:
            quality["timing_slack_ps"] = slack_ps
        goal = Goal("Optimize timing" if is_soc else f"Reduce {WORDS[metric]}", quality=quality)
    budget = min(macros * _log_uniform(random, *WORK_PER_MACRO), MOST_WORK)
    return Problem(start, goal, round(budget))


def _log_uniform(random: np.random.Generator, least: float, most: float) -> float:
    return math.exp(random.uniform(math.log(least), math.log(most)))
